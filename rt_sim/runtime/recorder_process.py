"""The recorder's process: it reads messages from the run's pipe and commits them to the file.

The pipe's end of file is the order to close, so a run that is killed leaves a whole file too.
"""

import os
import pickle
import signal
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rt_sim.runtime.log_format import CHECKPOINT, CLOCK, MESSAGE, PIPE_BYTES, SYNC, TIME
from rt_sim.runtime.system import system

if TYPE_CHECKING:
    from rt_sim.runtime.log_writer import LogWriter

COMMIT_BYTES = 2 << 20
_NAP_SECONDS = 0.01


def record(connection: "Connection[Any, Any]", path: Path) -> None:
    """Take the pipe and a Header. Say None when the file is made and when whole, or what failed."""
    # A signal to the whole job must not cut off the rows that the run sends as it ends.
    for ending in system.ENDINGS:
        signal.signal(ending, signal.SIG_IGN)
    from rt_sim.runtime.log_writer import LogWriter  # The run itself has no need of h5py.

    try:
        read_into = system.pipe_reader(connection)
        header = connection.recv()
    except (EOFError, OSError):  # The run never started.
        return
    problem = None
    try:
        writer = LogWriter(path, header)
        _tell(connection, None)
        _receive(read_into, writer, connection, header.commit_seconds)
        writer.close()
    except (OSError, RuntimeError) as error:
        number = getattr(error, "errno", None)
        problem = os.strerror(number) if number else str(error)
    _tell(connection, problem)
    os._exit(bool(problem))  # After a failed write, HDF5's own clean-up would crash.


def _tell(connection: "Connection[Any, Any]", problem: str | None) -> None:
    try:
        connection.send(problem)
    except OSError:
        if problem:
            os.write(2, f"the log could not be finished: {problem}\n".encode())


def _receive(
    read_into: Callable[[memoryview], int],
    writer: "LogWriter",
    connection: "Connection[Any, Any]",
    period: float,
) -> None:
    # We nap and look again, for to wake a waiting reader costs the run ten times its write.
    # One buffer for every read: `os.read` would take a large block and shrink it, and the
    # holes that this leaves in the heap add up over hours.
    unread, block = bytearray(), memoryview(bytearray(PIPE_BYTES))
    committed_at = time.monotonic()
    while True:
        try:
            data = block[: read_into(block)]
        except BlockingIOError:
            time.sleep(_NAP_SECONDS)
        else:
            if not data:
                return
            unread += data
            del unread[: _take_messages(unread, writer, connection)]
        if time.monotonic() - committed_at > period or writer.uncommitted > COMMIT_BYTES:
            committed_at = time.monotonic()
            writer.commit()


def _take_messages(
    unread: bytearray, writer: "LogWriter", connection: "Connection[Any, Any]"
) -> int:
    """Give the writer each whole message, and return the number of bytes that they took."""
    used = 0
    with memoryview(unread) as view:
        while used + MESSAGE.size <= len(view):
            channel, size = MESSAGE.unpack_from(view, used)
            start = used + MESSAGE.size
            if start + size > len(view):
                break
            if channel == CLOCK:
                writer.whole_until = TIME.unpack_from(view, start)[0]
            elif channel == CHECKPOINT:
                draft, path = pickle.loads(view[start : start + size])
                draft.finish().write(path)
            elif channel == SYNC:
                writer.commit()
                _tell(connection, None)
            else:
                writer.add(channel, bytes(view[start : start + size]))
            used = start + size
    return used
