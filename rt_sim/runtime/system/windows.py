"""Processes, pipes and locks on Windows. `posix.py` says what each name does."""

import _winapi
import contextlib
import ctypes
import msvcrt
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from ctypes import wintypes
from multiprocessing import connection as connections
from pathlib import Path
from typing import Any

assert sys.platform == "win32"

CORES: frozenset[int] = frozenset()
ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK)

_KERNEL = ctypes.WinDLL("kernel32", use_last_error=True)
_KERNEL.CreateJobObjectW.restype = _KERNEL.CreateMutexW.restype = wintypes.HANDLE
_KERNEL.OpenMutexW.restype = wintypes.HANDLE
_SUSPENDED, _EXTENDED_LIMITS, _KILL_ON_CLOSE = 0x4, 9, 0x2000
_ACCESS_DENIED = 5
_KILLED = 128 + 9
"""The status that POSIX gives."""
_LOOPBACK = "127.0.0.1"
_BUFFER_BYTES = 1 << 20


class _JobLimits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, on 64 bits."""

    _fields_ = (
        ("times", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("others", ctypes.c_int64 * 15),
    )


class Family:
    """A job object, which Windows ends once we have gone. One with grace is left to end itself."""

    def __init__(
        self,
        command: Sequence[str],
        grace: float,
        environment: Mapping[str, str],
        folder: Path | None,
        handles: Sequence[int],
        output: int,
    ):
        for handle in handles:
            os.set_handle_inheritable(handle, True)
        # Windows would seek it on our own path, and from our own folder.
        named = Path(folder or "", command[0]) if Path(command[0]).name != command[0] else None
        program = shutil.which(named or command[0], path=environment.get("PATH"))
        if command[0] == sys.executable and sys.prefix != sys.base_prefix:
            # An environment's python.exe only starts the real one, whose id we need.
            program = sys._base_executable  # type: ignore[attr-defined]
            environment = {**environment, "__PYVENV_LAUNCHER__": sys.executable}
        self.head = subprocess.Popen(
            [program or command[0], *command[1:]],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env={"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8", **environment},
            cwd=folder,
            startupinfo=subprocess.STARTUPINFO(lpAttributeList={"handle_list": list(handles)}),
            # Suspended, so that it is in the job before it can start another.
            creationflags=subprocess.CREATE_NEW_PROCESS_GROUP | _SUSPENDED,
        )
        self.pid = self.head.pid
        self._job: int | None = _KERNEL.CreateJobObjectW(None, None)
        job, limits = wintypes.HANDLE(self._job), _JobLimits(flags=0 if grace else _KILL_ON_CLOSE)
        _KERNEL.SetInformationJobObject(
            job, _EXTENDED_LIMITS, ctypes.byref(limits), ctypes.sizeof(limits)
        )
        process = _winapi.OpenProcess(_winapi.PROCESS_ALL_ACCESS, False, self.pid)
        _KERNEL.AssignProcessToJobObject(job, wintypes.HANDLE(process))
        ctypes.WinDLL("ntdll").NtResumeProcess(wintypes.HANDLE(process))
        _winapi.CloseHandle(process)

    def kill(self) -> None:
        if self._job and not _KERNEL.TerminateJobObject(wintypes.HANDLE(self._job), _KILLED):
            self.head.kill()

    def end(self) -> int:
        self.kill()
        if self._job:
            _winapi.CloseHandle(self._job)
            self._job = None
        return self.head.wait()


def stand_back() -> None:
    own = wintypes.HANDLE(_winapi.GetCurrentProcess())
    _KERNEL.SetPriorityClass(own, subprocess.BELOW_NORMAL_PRIORITY_CLASS)


def handle_of(descriptor: int) -> int:
    return msvcrt.get_osfhandle(descriptor)


def descriptor_of(handle: int) -> int:
    return msvcrt.open_osfhandle(handle, 0)


def connection_of(handle: int) -> Any:
    return connections.PipeConnection(handle)


def watcher_of(connection: Any) -> Callable[[float], object]:
    return lambda timeout: connection.poll(timeout)


def nameless_file() -> int:
    """Windows deletes it with its last handle."""
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def send_file(connection: Any, path: str, descriptor: int) -> None:
    """The path will do, for nobody can delete what we hold open."""
    connection.send(path)


def receive_file(connection: Any) -> int:
    return os.open(connection.recv(), os.O_RDONLY)


def send_socket(connection: Any, sent: socket.socket, to: Family) -> None:
    connection.send_bytes(sent.share(to.pid))


def receive_socket(connection: Any) -> socket.socket:
    return socket.fromshare(connection.recv_bytes())


class PipeInlet:
    """A pair of sockets, since a pipe here cannot say whether it has room."""

    def __init__(self, size: int):
        self._far, self._near = socket.socketpair()
        self._near.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, size)
        self._near.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._far.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, size)
        self._near.setblocking(False)

    def write(self, pieces: Sequence[bytes | memoryview]) -> int:
        return self._near.send(b"".join(pieces))

    def has_room(self, within: float) -> bool:
        return any(select.select([], [self._near], [self._near], within))

    def send_far_end(self, connection: Any, to: Family) -> None:
        send_socket(connection, self._far, to)

    def close_far_end(self) -> None:
        self._far.close()

    def close(self) -> None:
        self._near.close()


def pipe_reader(connection: Any) -> Callable[[memoryview], int]:
    end = receive_socket(connection)
    end.setblocking(False)

    def read(block: memoryview) -> int:
        try:
            return end.recv_into(block)
        except ConnectionError:  # The writer was killed.
            return 0

    return read


class Terminal:
    """Only a pipe. Python is told not to hold its lines back, and our C port does not."""

    def __init__(self) -> None:
        self.near, self.far = os.pipe()

    def has_words(self) -> bool:
        return bool(_winapi.PeekNamedPipe(handle_of(self.near))[0])


def takes_at_once(descriptor: int) -> bool:
    """Windows cannot say."""
    return True


def datagram_pair() -> tuple[socket.socket, socket.socket]:
    """Each is connected to the other, and so hears no one else."""
    one, other = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(2))
    for end in (one, other):
        end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
        end.bind((_LOOPBACK, 0))
    one.connect(other.getsockname())
    other.connect(one.getsockname())
    return one, other


def claim(folder: Path) -> Callable[[], None] | None:
    mutex = _KERNEL.CreateMutexW(None, False, _mutex_name(folder))
    is_taken = ctypes.get_last_error() in (_winapi.ERROR_ALREADY_EXISTS, _ACCESS_DENIED)

    def release() -> None:
        if mutex:
            _winapi.CloseHandle(mutex)

    return release() if is_taken else release


def mark_as_written(path: Path, descriptor: int) -> None:
    claim(path)


def is_being_written(path: Path) -> bool:
    with contextlib.suppress(OSError):
        if mutex := _KERNEL.OpenMutexW(_winapi.SYNCHRONIZE, False, _mutex_name(path)):
            _winapi.CloseHandle(mutex)
        return bool(mutex) or ctypes.get_last_error() == _ACCESS_DENIED
    return False


def _mutex_name(path: Path) -> str:
    """A mutex lasts as long as a handle to it, so a killed run leaves no lock behind."""
    status = path.stat()
    return f"Global\\neohil-{status.st_dev}-{status.st_ino}"
