"""Child processes that cannot outlive the run, however it ends.

A child is deaf to the terminal's Ctrl-C, has ordinary priority on every core that the run began
with, and prints to the run's standard error. It and all of its descendants are ended once the run
has gone.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

from rt_sim.runtime.system import system

# -P keeps a user's folder named `tools` or `sensors` from hiding ours.
PYTHON = (sys.executable, "-P")
# A pool of linear-algebra threads only slows the start and spins on cores that the loop needs.
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}

_CALL_FUNCTION = """\
import gc, pickle, sys
gc.set_threshold(20_000)
sys.path[:] = sys.argv[3:]
from rt_sim.runtime.system import system
with open(system.descriptor_of(int(sys.argv[1])), "rb") as orders:
    function, arguments = pickle.load(orders)
function(system.connection_of(int(sys.argv[2])), *arguments)
"""


def search_path() -> str:
    """As if our virtual environment were active, so that `python` and `neohil` are ours."""
    path = os.environ.get("PATH", os.defpath)
    return (
        path
        if sys.prefix == sys.base_prefix
        else f"{Path(sys.executable).parent}{os.pathsep}{path}"
    )


class Child:
    """Any command, as a list of words. It starts at once, and never through a shell.

    If the run is killed, the child has `grace` seconds to end by itself before it is ended.
    `environment` adds to ours, and it inherits `handles` under their own numbers.
    `output` is the descriptor to which it prints.
    """

    def __init__(
        self,
        command: Sequence[str],
        *,
        grace: float = 0.0,
        environment: Mapping[str, str] | None = None,
        folder: Path | None = None,
        handles: Sequence[int] = (),
        output: int = 2,
    ):
        environment = {**os.environ, **(environment or {})}
        self.family = system.Family(command, grace, environment, folder, handles, output)

    @property
    def pid(self) -> int:
        """The process id of the command itself."""
        return self.family.pid

    def poll(self) -> int | None:
        """The exit status (128 + the number of a fatal signal), or None while it runs."""
        return self.family.head.poll()

    def wait(self, timeout: float) -> int | None:
        """As `poll`, after waiting up to `timeout` seconds for the child to end."""
        try:
            return self.family.head.wait(timeout)
        except subprocess.TimeoutExpired:
            return None

    def stop(self, patience: float = 0.0) -> int:
        """Give the child `patience` seconds to end, then end it and all its descendants."""
        self.wait(patience)
        return self.family.end()

    def kill(self) -> None:
        """At once, and without waiting."""
        self.family.kill()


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
        handles: Sequence[int] = (),
    ):
        self.connection: Connection[Any, Any]
        self.connection, theirs = Pipe()
        with theirs, tempfile.TemporaryFile() as orders:
            pickle.dump((function, arguments), orders)
            orders.seek(0)
            channels = [system.handle_of(orders.fileno()), theirs.fileno()]
            super().__init__(
                [*PYTHON, "-c", _CALL_FUNCTION, *map(str, [*channels, *sys.path])],
                grace=grace,
                environment={**ONE_THREAD, **(environment or {})},
                handles=[*channels, *handles],
            )

    def stop(self, patience: float = 0.0) -> int:
        self.connection.close()
        return super().stop(patience)
