"""What flight software prints, as lines of text: from its process, or from PRINT packets."""

import contextlib
import math
import os
import re
import select
import tty
from collections import deque

KIND = "print"
"""Of these lines, among the log's events."""

_LONGEST_LINE = 4096
_READ = 4096
_MOST_READS, _MOST_LINES = 16, 4096
_TERMINAL_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0a-\x1f\x7f-\x9f]")


class Printout:
    """Lines are copied to the run's standard error as they are taken."""

    def __init__(self) -> None:
        self._ends: tuple[int, int] | None = None
        self._poller = select.poll()
        self._unfinished = b""
        self._lines: deque[bytes] = deque(maxlen=2 * _MOST_LINES)

    def outlet(self) -> int:
        """A descriptor for a child to print to.

        It is a terminal, because C and Python hold back what they print to a pipe: the lines
        would be logged long after their step, and the last ones lost in a crash.
        """
        if self._ends is None:
            try:
                self._ends = os.openpty()
                tty.setraw(self._ends[1])
            except (AttributeError, OSError):
                self._ends = os.pipe()
            os.set_blocking(self._ends[0], False)
            self._poller.register(self._ends[0], select.POLLIN)
        return self._ends[1]

    def hear(self, payload: bytes) -> None:
        """Take in a PRINT packet, which holds whole lines."""
        self._lines += payload.removesuffix(b"\n").split(b"\n")

    def take(self, most: float = math.inf, *, finished: bool = False) -> list[str]:
        """The lines since the last call. `finished` gives the last one even if it has no end.

        No more is read than is wanted, so a flood holds up the program and not the frame.
        """
        if not (self._lines or self._unfinished or self._poller.poll(0)):
            return []
        for _ in range(_MOST_READS if self._ends else 0):
            if len(self._lines) >= min(most, _MOST_LINES) or not self._poller.poll(0):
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
        for end in self._ends or ():
            os.close(end)
        self._ends = None

    def _read(self) -> None:
        assert self._ends
        data = self._unfinished
        with contextlib.suppress(BlockingIOError):
            data += os.read(self._ends[0], _READ)
        *whole, self._unfinished = data.split(b"\n")
        self._lines += whole
