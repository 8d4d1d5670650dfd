"""The study `shackleton`, a horizon on a large map, and the memory that a larger one needs."""

import math
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.rows import Row, cost_row
from rt_sim.core.cache import cache_folder

_NEOHIL = Path(sys.executable).with_name("neohil")
_SIDE, _CELL, _SITES = 8000, 20.0, 12


def run() -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Kernels are kept, and maps and meshes are not, so that each is made within the time.
        (folder / "cache").mkdir()
        for kept in ("kernels", "units"):
            (folder / "cache" / kept).symlink_to(cache_folder(kept))
        os.environ["NEOHIL_CACHE"] = str(folder / "cache")
        _study(folder / "compiling", "--set", "cases=1")
        _measure(folder, 500)
        first, again = (_study(folder / out) for out in ("first", "again"))
        small, large = (_measure(folder, round(_SIDE * math.sqrt(k))) for k in (1, 10))
    return [
        cost_row("the study, with no mesh in the cache", first, 120, "the goal", "s", 1),
        cost_row("the study again", again, 120, "the goal", "s", 1),
        cost_row("a horizon of 360 azimuths, 8,000² cells", small[0], 0.2, "the goal", "s", 1),
        cost_row("the same on ten times the cells", large[0], 0.2, "the goal", "s", 1),
        cost_row("peak memory, ten times the cells", large[1], small[1], "8,000²", "MB", 0.5),
        cost_row("first reading, ten times the cells", large[2], small[2], "8,000²", "s", 0.1),
    ]


def _study(out: Path, *words: str) -> float:
    began = time.perf_counter()
    command = [str(_NEOHIL), "campaign", "shackleton", "--out", str(out), *words]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def _measure(folder: Path, side: int) -> tuple[float, float, float]:
    path = folder / "map.raw"
    _write_map(path, side)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        return child.submit(_use_map, path, side).result()


def _write_map(path: Path, side: int) -> None:
    """Hills whose slopes are alike at every wavelength, from 100 m to 100 km."""
    rng, axis = np.random.default_rng(1), _CELL * np.arange(side)
    lengths = np.geomspace(100, 1e5, 40)[:, None]
    across, down = (
        np.sin(math.tau * (axis / lengths * rng.uniform(0.5, 1.5, (40, 1)) + rng.random((40, 1))))
        for _ in range(2)
    )
    with path.open("wb") as file:
        for rows in np.array_split(down.T, side // 200):
            file.write((rows @ (across * lengths * 0.012)).astype("<i2").tobytes())


def _use_map(path: Path, side: int) -> tuple[float, float, float]:
    """The slowest of its horizons, the peak of its resident memory, and the time to read it."""
    from rt_sim.analysis import Survey
    from rt_sim.scenario.loading import load_scenario

    terrain = {"file": str(path), "rows": side, "columns": side, "sample": "int16", "scale": 0.5}
    terrain |= {"byte_order": "little", "units": "m", "radius": "1737.4 km"}
    keys = {"central_body.terrain": terrain | {"projection": "south_polar", "cell": _CELL}}
    began = time.perf_counter()
    survey = Survey(
        load_scenario("lunar_habitat", {**keys, "vehicles.habitat.latitude": "-90 deg"})
    )
    reading, times = time.perf_counter() - began, []
    survey.horizon(-math.pi / 2, 0.0, 2.0, 3)
    for k in range(_SITES):
        began = time.perf_counter()
        survey.horizon(-math.pi / 2 + k / _SITES * 0.3 * side * _CELL / 1737.4e3, k, 2.0)
        times.append(time.perf_counter() - began)
    status = Path("/proc/self/status").read_text()
    return max(times), int(status.split("VmHWM:")[1].split()[0]) / 1e3, reading
