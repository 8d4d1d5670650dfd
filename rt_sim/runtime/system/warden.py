"""Stands between a run and one of its children, and leaves none of that child's family alive.

`posix.py` runs this file as a script, on the standard library alone so that it starts in
milliseconds. It holds one end of a socket, the lifeline, which closes however the run ends.
"""

import contextlib
import ctypes
import os
import select
import signal
import sys
import time

_SET_PARENT_DEATH_SIGNAL = 1
_SET_CHILD_SUBREAPER = 36
_TIME_TO_OBEY = 1.0
"""Seconds between SIGTERM and SIGKILL."""
CANNOT_START = 127


def main(lifeline: int, grace: float, cores: set[int], command: list[str]) -> int:
    os.set_inheritable(lifeline, False)
    _leave_real_time(cores)
    # Orphans come to us and not to init, so that even a daemon can be found and ended.
    _prctl(_SET_CHILD_SUBREAPER, 1)
    signals, signalled = os.pipe()
    os.set_blocking(signalled, False)
    signal.set_wakeup_fd(signalled, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)

    child = _start(command)
    with contextlib.suppress(OSError):
        os.write(lifeline, child.to_bytes(4, "big"))
    _close_all_but({0, 1, 2, lifeline, signals, signalled})
    status = _watch(child, lifeline, signals, grace)
    return _end_family(child, status)


def _start(command: list[str]) -> int:
    child = os.fork()
    if child:
        return child
    try:
        os.setpgid(0, 0)
        _prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execvp(command[0], command)
    except OSError as error:
        os.write(2, os.fsencode(f"cannot start {command[0]}: {error.strerror}\n"))
    finally:
        os._exit(CANNOT_START)


def _watch(child: int, lifeline: int, signals: int, grace: float) -> int | None:
    """Wait for the child's wait status; None once it is time to end the child."""
    poller = select.poll()
    poller.register(lifeline, select.POLLIN)
    poller.register(signals, select.POLLIN)
    deadline = None
    while (status := _reap(child)) is None:
        wait = None if deadline is None else max(0.0, deadline - time.monotonic()) * 1e3
        ready = dict(poller.poll(wait))
        if not ready or (signals in ready and set(os.read(signals, 256)) != {signal.SIGCHLD}):
            break
        if lifeline in ready:
            poller.unregister(lifeline)
            deadline = time.monotonic() + grace
    return status


def _end_family(child: int, status: int | None) -> int:
    _signal_family(child, signal.SIGTERM)
    deadline = time.monotonic() + _TIME_TO_OBEY
    while True:
        if (reaped := _reap(child)) is not None:
            status = reaped
        if not _has_children():
            break
        if time.monotonic() > deadline:
            _signal_family(child, signal.SIGKILL)
        time.sleep(0.005)
    _signal_family(child, signal.SIGKILL)  # Where there is no subreaper, only the group is known.
    code = os.waitstatus_to_exitcode(status or 0)
    return code if code >= 0 else 128 - code


def _reap(child: int) -> int | None:
    """Collect all who have ended; the child's wait status if it is one of them."""
    found = None
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child:
                found = ended[1]
    return found


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _signal_family(child: int, number: int) -> None:
    for target in (-child, *_descendants()):
        with contextlib.suppress(OSError):
            os.kill(target, number)


def _descendants() -> list[int]:
    if not (_has_children() and os.path.isdir("/proc/self")):  # noqa: PTH112
        return []
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:  # noqa: PTH123
            parent = int(stat.read().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(name))
    family = [os.getpid()]
    for member in family:
        family += children.get(member, [])
    return family[1:]


def _close_all_but(kept: set[int]) -> None:
    """The child's channels must close when the child dies, so we keep no copy of them."""
    for descriptor in set(map(int, os.listdir("/dev/fd"))) - kept:  # noqa: PTH208
        with contextlib.suppress(OSError):
            os.close(descriptor)


def _leave_real_time(cores: set[int]) -> None:
    with contextlib.suppress(AttributeError, OSError):
        if os.sched_getscheduler(0) in (os.SCHED_FIFO, os.SCHED_RR):
            os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
        os.sched_setaffinity(0, cores)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)


if __name__ == "__main__":
    _, lifeline, grace, cores, *command = sys.argv
    sys.exit(main(int(lifeline), float(grace), set(map(int, cores.split())), command))
