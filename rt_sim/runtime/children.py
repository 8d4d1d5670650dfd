"""Child processes that cannot outlive the run, however it ends.

A child is deaf to the terminal's Ctrl-C, has ordinary priority on every core that the run began
with, and prints to the run's standard error. Each has a warden (`warden.py`) that ends it and all
of its descendants once the run has gone.
"""

import os
import pickle
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

CORES = frozenset(os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ())
"""The cores that this process could use before any pinning."""

# -P keeps a user's folder named `tools` or `sensors` from hiding ours.
PYTHON = (sys.executable, "-P")
# A pool of linear-algebra threads only slows the start and spins on cores that the loop needs.
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}

_WARDEN = Path(__file__).with_name("warden.py")
_CALL_FUNCTION = """\
import gc, pickle, sys
from multiprocessing.connection import Connection
gc.set_threshold(20_000)
with open(int(sys.argv[1]), "rb") as orders:
    sys.path[:] = pickle.load(orders)
    function, arguments = pickle.load(orders)
function(Connection(int(sys.argv[2])), *arguments)
"""


def search_path() -> str:
    """As if our virtual environment were active, so that `python` and `neohil` are ours."""
    path = os.environ.get("PATH", os.defpath)
    return path if sys.prefix == sys.base_prefix else f"{Path(sys.executable).parent}:{path}"


class Child:
    """Any command, as a list of words. It starts at once, and never through a shell.

    If the run is killed, the child has `grace` seconds to end by itself before it is ended.
    `environment` adds to ours, and the descriptors in `pass_fds` keep their numbers.
    `output` is the descriptor to which it prints.
    """

    def __init__(
        self,
        command: Sequence[str],
        *,
        grace: float = 0.0,
        environment: Mapping[str, str] | None = None,
        folder: Path | None = None,
        pass_fds: Sequence[int] = (),
        output: int = 2,
    ):
        self._pid: int | None = None
        self._lifeline, theirs = socket.socketpair()
        with theirs:
            terms = [str(theirs.fileno()), str(grace), " ".join(map(str, CORES))]
            self._warden = subprocess.Popen(
                [sys.executable, "-I", "-S", str(_WARDEN), *terms, *command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={**os.environ, **(environment or {})},
                cwd=folder,
                pass_fds=[theirs.fileno(), *pass_fds],
                start_new_session=True,
            )

    @property
    def pid(self) -> int:
        """The process id of the command itself."""
        if self._pid is None:
            word = self._lifeline.recv(4, socket.MSG_WAITALL)
            self._pid = int.from_bytes(word, "big") or self._warden.pid
        return self._pid

    def poll(self) -> int | None:
        """The exit status (128 + the number of a fatal signal), or None while it runs."""
        return self._warden.poll()

    def wait(self, timeout: float) -> int | None:
        """As `poll`, after waiting up to `timeout` seconds for the child to end."""
        try:
            return self._warden.wait(timeout)
        except subprocess.TimeoutExpired:
            return None

    def stop(self, patience: float = 0.0) -> int:
        """Give the child `patience` seconds to end, then end it and all its descendants."""
        if self.wait(patience) is None:
            self._warden.terminate()
        status = self._warden.wait()
        self._pid = self.pid
        self._lifeline.close()
        return status


class PythonChild(Child):
    """Calls `function(connection, *arguments)` in a fresh interpreter, without waiting for it.

    The function and its arguments are pickled. `self.connection` is our end of a two-way pipe;
    either end reads EOFError once the other's process has gone.
    """

    def __init__(
        self,
        function: Callable[..., object],
        *arguments: object,
        grace: float = 0.0,
        environment: Mapping[str, str] | None = None,
        pass_fds: Sequence[int] = (),
    ):
        self.connection: Connection[Any, Any]
        self.connection, theirs = Pipe()
        with theirs, tempfile.TemporaryFile() as orders:
            pickle.dump(sys.path, orders)
            pickle.dump((function, arguments), orders)
            orders.seek(0)
            channels = [orders.fileno(), theirs.fileno()]
            super().__init__(
                [*PYTHON, "-c", _CALL_FUNCTION, *map(str, channels)],
                grace=grace,
                environment={**ONE_THREAD, **(environment or {})},
                pass_fds=[*channels, *pass_fds],
            )

    def stop(self, patience: float = 0.0) -> int:
        self.connection.close()
        return super().stop(patience)
