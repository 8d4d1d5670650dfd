"""The run's end of the pipe to the recorder's process. Any failure there is a RunError here."""

import collections
import contextlib
from pathlib import Path
from typing import NoReturn

from rt_sim.core.errors import RunError
from rt_sim.runtime.children import PythonChild
from rt_sim.runtime.log_format import MESSAGE, PIPE_BYTES, SYNC, Header
from rt_sim.runtime.recorder_process import record
from rt_sim.runtime.system import system

PATIENCE_SECONDS = 60.0
"""How long the recorder may take nothing from us before the run gives up on it."""


class Outbox:
    """The recorder's process, the pipe to it, and what has not yet fitted into the pipe."""

    def __init__(self, path: Path):
        """The process starts now, so that it is ready by the time that the header is."""
        self.backlog = 0
        self.closed = False
        self._path = path
        self._unsent: collections.deque[bytes | memoryview] = collections.deque()
        pipe = self._pipe = system.PipeInlet(PIPE_BYTES)
        try:
            self.child = PythonChild(record, path, grace=5.0)
            with contextlib.suppress(OSError):  # If it has died, `open` says so.
                pipe.send_far_end(self.child.connection, self.child.family)
        except OSError as error:
            pipe.close()
            raise RunError(f"cannot start the recorder for {path}: {error.strerror}") from None
        finally:
            pipe.close_far_end()

    def open(self, header: Header) -> None:
        with contextlib.suppress(OSError):  # If it has died, its silence is reported next.
            self.child.connection.send(header)
        self._await_word()

    def put(self, channel: int, payload: bytes | memoryview) -> None:
        self._unsent += MESSAGE.pack(channel, len(payload)), payload
        self.backlog += MESSAGE.size + len(payload)

    def send(self, budget: float) -> None:
        """Write about `budget` bytes, or as many as the pipe will take without waiting."""
        if self.closed:
            raise RunError(f"the log {self._path} is closed")
        room, pieces = int(max(budget, 4096)), []
        for piece in self._unsent:
            pieces.append(piece if len(piece) <= room else memoryview(piece)[:room])
            room -= len(piece)
            if room <= 0 or len(pieces) == 512:
                break
        try:
            written = self._pipe.write(pieces)
        except BlockingIOError:
            return
        except ConnectionError:
            self._await_word()
            self._fail("the recorder ended early")
        self.backlog -= written
        while self._unsent and written >= len(self._unsent[0]):
            written -= len(self._unsent.popleft())
        if written:
            self._unsent[0] = memoryview(self._unsent[0])[written:]

    def drain(self, leaving: int = 0) -> None:
        """Send, waiting for the recorder until no more than `leaving` bytes are unsent."""
        self.send(PIPE_BYTES)
        while self.backlog > leaving:
            if not self.has_room(PATIENCE_SECONDS):
                self._fail(f"the recorder took nothing for {PATIENCE_SECONDS:g} s")
            self.send(PIPE_BYTES)

    def has_room(self, within: float) -> bool:
        return within > 0 and self._pipe.has_room(within)

    def sync(self) -> None:
        """Wait until all that was put is in the files."""
        self.put(SYNC, b"")
        self.drain()
        self._await_word()

    def close(self) -> None:
        self.drain()
        self._hang_up()
        self._await_word()
        self.child.stop(PATIENCE_SECONDS)

    def abandon(self) -> None:
        self._hang_up()
        self.child.stop(1.0)

    def _await_word(self) -> None:
        """The recorder says None when the file is made and when it is whole, or what failed."""
        try:
            if not self.child.connection.poll(PATIENCE_SECONDS):
                self._fail(f"the recorder did not answer for {PATIENCE_SECONDS:g} s")
            problem = self.child.connection.recv()
        except (EOFError, OSError):
            status = self.child.stop(1.0)
            how = f"signal {status - 128}" if status > 128 else f"status {status}"
            problem = f"the recorder ended with {how}"
        if problem:
            self._fail(problem)

    def _fail(self, problem: str) -> NoReturn:
        self.abandon()
        raise RunError(f"cannot write the log {self._path}: {problem}")

    def _hang_up(self) -> None:
        if not self.closed:
            self.closed = True
            self._pipe.close()
