"""What flight software prints, as lines of text: from its process, or from PRINT packets."""

import contextlib
import math
import os
import re
from collections import deque

from rt_sim.runtime.system import system

KIND = "print"
"""Of these lines, among the log's events."""

_LONGEST_LINE = 4096
_READ = 4096
_MOST_READS, _MOST_LINES = 16, 4096
_TERMINAL_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0a-\x1f\x7f-\x9f]")


class Printout:
    """Lines are copied to the run's standard error as they are taken."""

    def __init__(self) -> None:
        self._terminal: system.Terminal | None = None
        self._unfinished = b""
        self._lines: deque[bytes] = deque(maxlen=2 * _MOST_LINES)

    def outlet(self) -> int:
        """A descriptor for a child to print to."""
        self._terminal = self._terminal or system.Terminal()
        return self._terminal.far

    def hear(self, payload: bytes) -> None:
        """Take in a PRINT packet, which holds whole lines."""
        self._lines += payload.removesuffix(b"\n").split(b"\n")

    def take(self, most: float = math.inf, *, finished: bool = False) -> list[str]:
        """The lines since the last call. `finished` gives the last one even if it has no end.

        No more is read than is wanted, so a flood holds up the program and not the frame.
        """
        if not (self._lines or self._unfinished or self._has_words()):
            return []
        for _ in range(_MOST_READS):
            if len(self._lines) >= min(most, _MOST_LINES) or not self._has_words():
                break
            self._read()
        if self._unfinished and (finished or len(self._unfinished) > _LONGEST_LINE):
            self._lines.append(self._unfinished)
            self._unfinished = b""
        if not self._lines:
            return []
        taken = [self._lines.popleft() for _ in range(int(min(most, len(self._lines))))]
        lines = [_TERMINAL_CODES.sub("", line.decode(errors="replace")) for line in taken]
        with contextlib.suppress(OSError):
            os.write(2, "".join(f"{line}\n" for line in lines).encode())
        return [line for line in lines if line.strip()]

    def close(self) -> None:
        self.take(finished=True)
        if self._terminal:
            os.close(self._terminal.near)
            os.close(self._terminal.far)
        self._terminal = None

    def _has_words(self) -> bool:
        return self._terminal is not None and self._terminal.has_words()

    def _read(self) -> None:
        assert self._terminal
        data = self._unfinished
        with contextlib.suppress(BlockingIOError):
            data += os.read(self._terminal.near, _READ)
        *whole, self._unfinished = data.split(b"\n")
        self._lines += whole
