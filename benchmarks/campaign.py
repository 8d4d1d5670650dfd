"""Campaigns by the wall clock: the safety map, a second worker, the overhead, and growth."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.rows import Row, cost_row
from rt_sim.core.errors import RunError
from tools.campaign.store import read_results

_NEOHIL = Path(sys.executable).with_name("neohil")
_COASTS = """
scenario = "coast.toml"
inputs.speed = { key = "vehicles.ball.velocity[0]", normal = [0, 1] }
metrics.range = { at_end = "norm(truth.ball.position)" }
"""
_COAST = """
sim = { rate = 100, duration = 0.1 }
log.rate = 10
vehicles.ball = { mass = 1, inertia = [1, 1.2, 1.5] }
"""


class Measured(NamedTuple):
    wall: float
    """Of the whole command."""
    flying: float
    """From its first results to its last."""
    in_cases: float
    """What the cases of that time took themselves."""
    cases: int
    memory: float


def run() -> list[Row]:
    _measure("cubesat_rain", 2, "cases=4")  # So that nothing is left to compile.
    whole = _measure("cubesat_rain", 2)
    turns = [_measure("cubesat_rain", workers, "cases=200") for workers in (1, 2, 1, 2)]
    one, two = (min(turns[k::2], key=lambda each: each.flying / each.cases) for k in (0, 1))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "coast.toml").write_text(_COAST)
        Path(folder, "coasts.toml").write_text(_COASTS)
        few, many = (_measure(f"{folder}/coasts.toml", 2, f"cases={n}") for n in (1000, 10_000))
    each = [1e3 * m.flying / m.cases for m in (two, one, many, few)]
    own = 1e3 * one.in_cases / one.cases
    return [
        cost_row("900 drops, from the command to its report", whole.wall, 60, "a minute", "s", 1),
        cost_row("a drop, on two workers", each[0], each[1], "on one", "ms", 1.7),
        cost_row("a drop, on one worker", each[1], own, "its own time there", "ms", 1 / 1.1),
        cost_row("each of 10,000 short cases", each[2], each[3], "each of 1,000", "ms", 0.9),
        cost_row("the coordinator, at 10,000", many.memory, few.memory, "at 1,000", "MB", 0.9),
    ]


def _measure(name: str, workers: int, *settings: str) -> Measured:
    with tempfile.TemporaryDirectory() as folder:
        words = ["--workers", str(workers), "--out", folder, *(f"--set={s}" for s in settings)]
        journal, began = Path(folder, "cases.journal"), time.perf_counter()
        process = psutil.Popen([_NEOHIL, "campaign", name, *words], stderr=subprocess.DEVNULL)
        first, last, size, memory, early = 0.0, 0.0, 0, 0, 0
        while process.poll() is None:
            try:
                memory = max(memory, process.memory_info().rss)
                if (grown := journal.stat().st_size) > size:
                    last, size = time.perf_counter(), grown
                    # Until each worker has answered, some are still starting.
                    if early < 2 * workers:
                        first, early = last, len(journal.read_bytes().splitlines())
            except (OSError, psutil.Error):
                pass
            time.sleep(0.05)
        wall = time.perf_counter() - began
        if process.returncode:
            raise RunError(f"{name} ended with status {process.returncode}")
        walls = read_results(Path(folder, "results.h5")).cases["wall"][early:]
    return Measured(wall, last - first, float(walls.sum()), len(walls), memory / 1e6)
