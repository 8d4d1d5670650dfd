"""Processes, pipes and locks on Linux and its kin."""

import contextlib
import errno
import fcntl
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import tty
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle
from pathlib import Path
from typing import Any

CORES = frozenset(os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ())
"""The cores that this process could use before any pinning."""
ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
"""The signals that ask a process to end."""

_WARDEN = Path(__file__).with_name("warden.py")
_WRITER_LOCK = 1 << 62
"""The byte, far past the end of any file, that a writer holds locked."""
_NICENESS = 10


class Family:
    """A command and its descendants, under a warden that ends them once we have gone."""

    def __init__(
        self,
        command: Sequence[str],
        grace: float,
        environment: Mapping[str, str],
        folder: Path | None,
        handles: Sequence[int],
        output: int,
    ):
        self._pid: int | None = None
        self._lifeline, theirs = socket.socketpair()
        with theirs:
            terms = [str(theirs.fileno()), str(grace), " ".join(map(str, CORES))]
            self.head = subprocess.Popen(
                [sys.executable, "-I", "-S", str(_WARDEN), *terms, *command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=environment,
                cwd=folder,
                pass_fds=[theirs.fileno(), *handles],
                start_new_session=True,
            )
            """It ends with the command, and with its status."""

    @property
    def pid(self) -> int:
        if self._pid is None:
            word = self._lifeline.recv(4, socket.MSG_WAITALL)
            self._pid = int.from_bytes(word, "big") or self.head.pid
        return self._pid

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)

    def end(self) -> int:
        self.head.terminate()
        status = self.head.wait()
        self._pid = self.pid
        self._lifeline.close()
        return status


def stand_back() -> None:
    """Let other processes have the cores first."""
    os.nice(_NICENESS)


def handle_of(descriptor: int) -> int:
    return descriptor


def descriptor_of(handle: int) -> int:
    return handle


def connection_of(handle: int) -> "Connection[Any, Any]":
    return Connection(handle)


def watcher_of(connection: "Connection[Any, Any]") -> Callable[[float], object]:
    """Its `poll`, at a tenth of the cost."""
    poller = select.poll()
    poller.register(connection, select.POLLIN)
    return lambda timeout: poller.poll(timeout * 1e3)


def nameless_file() -> int:
    """With no name, it cannot be left behind by a run that is killed."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("neohil")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def send_file(connection: "Connection[Any, Any]", path: str, descriptor: int) -> None:
    """One that we hold open, and that may have been deleted since."""
    send_handle(connection, descriptor, 0)


def receive_file(connection: "Connection[Any, Any]") -> int:
    return recv_handle(connection)


def send_socket(connection: "Connection[Any, Any]", sent: socket.socket, to: Family) -> None:
    send_handle(connection, sent.fileno(), 0)


def receive_socket(connection: "Connection[Any, Any]") -> socket.socket:
    return socket.socket(fileno=recv_handle(connection))


class PipeInlet:
    """The writing end of a new pipe that never blocks."""

    def __init__(self, size: int):
        self._far, self._near = os.pipe()
        with contextlib.suppress(AttributeError, OSError):
            fcntl.fcntl(self._near, fcntl.F_SETPIPE_SZ, size)
        os.set_blocking(self._near, False)

    def write(self, pieces: Sequence[bytes | memoryview]) -> int:
        """Raises BlockingIOError if it is full, and ConnectionError if the reader has gone."""
        return os.writev(self._near, pieces)

    def has_room(self, within: float) -> bool:
        writable = select.poll()
        writable.register(self._near, select.POLLOUT)
        return bool(writable.poll(int(within * 1e3)))

    def send_far_end(self, connection: "Connection[Any, Any]", to: Family) -> None:
        """For `pipe_reader`."""
        send_handle(connection, self._far, 0)

    def close_far_end(self) -> None:
        os.close(self._far)

    def close(self) -> None:
        os.close(self._near)


def pipe_reader(connection: "Connection[Any, Any]") -> Callable[[memoryview], int]:
    """It fills a buffer and gives the count, which is 0 at the end; or raises BlockingIOError."""
    far = recv_handle(connection)
    os.set_blocking(far, False)
    return lambda block: os.readv(far, [block])


class Terminal:
    """A child prints to the descriptor `far`.

    C and Python hold back what they print to a pipe: the lines would be logged long after their
    step, and the last ones lost in a crash.
    """

    def __init__(self) -> None:
        try:
            self.near, self.far = os.openpty()
            tty.setraw(self.far)
        except (AttributeError, OSError):
            self.near, self.far = os.pipe()
        os.set_blocking(self.near, False)
        self._poller = select.poll()
        self._poller.register(self.near, select.POLLIN)

    def has_words(self) -> bool:
        return bool(self._poller.poll(0))


def takes_at_once(descriptor: int) -> bool:
    """Whether a short write would not wait."""
    return bool(select.select([], [descriptor], [], 0)[1])


def datagram_pair() -> tuple[socket.socket, socket.socket]:
    return socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)


def claim(folder: Path) -> Callable[[], None] | None:
    """Hold it against other processes. Gives what releases it, or None if one has it."""
    lock = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(lock)
        return None
    except OSError:
        pass  # Some network file systems have no locks.
    return lambda: os.close(lock)


def mark_as_written(path: Path, descriptor: int) -> None:
    """Until the file is closed, or this process ends."""
    with contextlib.suppress(OSError):
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, _WRITER_LOCK)


def is_being_written(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB, 1, _WRITER_LOCK)
    except OSError as error:
        return error.errno in (errno.EACCES, errno.EAGAIN)
    return False
