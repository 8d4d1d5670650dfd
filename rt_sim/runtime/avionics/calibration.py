"""How many of a flight processor's instructions this machine does in a second of CPU time.

It is timed on a workload whose instructions on a Cortex-M7 are known by count.
"""

from __future__ import annotations

import contextlib
import json
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from rt_sim.core.cache import cache_folder
from rt_sim.runtime.avionics.firmware import (
    C_FOLDER,
    HOST_LIBRARIES,
    HOST_PORT,
    SAME_BITS,
    compile_c,
)

if TYPE_CHECKING:
    from rt_sim.runtime.avionics.plan import ComputerPlan
    from rt_sim.scenario.schema.bench import Bench

WORKLOAD = C_FOLDER / "calibration.c"
WORKLOAD_INSTRUCTIONS = 334_535
"""In one pass, by QEMU's count, from gcc 12 at -O2. A test counts them again."""
_FORMAT = 1


def calibrate() -> float:
    """Measure it, and keep it for later runs. Raises ValueError if it cannot be measured."""
    if not shutil.which("cc"):
        raise ValueError("it needs a C compiler, as from `apt install gcc`")
    with tempfile.TemporaryDirectory() as folder:
        program = str(Path(folder) / "calibration")
        sources = [f"-I{C_FOLDER}", str(WORKLOAD), str(HOST_PORT), *HOST_LIBRARIES]
        if complaint := compile_c(["cc", "-O2", SAME_BITS, *sources, "-o", program]):
            raise ValueError(f"cc could not build its workload: {complaint}")
        try:
            nanoseconds = int(subprocess.run([program], capture_output=True, check=True).stdout)
        except (OSError, subprocess.CalledProcessError) as error:
            raise ValueError(f"its workload did not run: {error}") from None
    speed = WORKLOAD_INSTRUCTIONS / nanoseconds * 1e9
    kept = {"format": _FORMAT, "cpu": _cpu(), "host_speed": speed}
    _file().write_text(json.dumps(kept), encoding="utf-8")
    return speed


def cycles_a_unit(bench: Bench, computer: ComputerPlan) -> float:
    """For each cycle, instruction or nanosecond that the flight software reports."""
    terms = computer.processor
    if terms.cycles != "measured":
        return terms.cycles_per_instruction if terms.cycles == "counted" else 1.0
    if (speed := terms.host_speed or _kept()) is None:
        cure = "run `neohil doctor` once, or give host_speed"
        message = f"this machine has not been calibrated; {cure}"
        raise bench.error(f"{computer.processor_key}.cycles", message)
    return speed * terms.cycles_per_instruction / 1e9


def _kept() -> float | None:
    """A home folder may be shared by unlike machines."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        kept = json.loads(_file().read_bytes())
        if (kept["format"], kept["cpu"]) == (_FORMAT, _cpu()) and 0 < kept["host_speed"] < 1e15:
            return float(kept["host_speed"])
    return None


def _file() -> Path:
    return cache_folder("calibration") / "host.json"


def _cpu() -> str:
    with contextlib.suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines()
        return next(line for line in lines if line.startswith("model name"))
    return platform.processor() if sys.platform == "win32" else platform.machine()
