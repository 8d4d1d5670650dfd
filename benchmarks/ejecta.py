"""Particles over 3.1 million facets, with sunlight, by the wall clock."""

import time
from typing import Any

import rt_sim
from benchmarks.rows import Row, cost_row
from benchmarks.shapes import itokawa_table
from rt_sim.core.errors import RunError
from rt_sim.core.threads import cores

_SECONDS, _COUNT = 300, 5000
_ALOFT = {"ejecta.speeds": [0.04, 0.25], "vehicles.watcher": False}
"""So fast that all stay in flight."""


def run() -> list[Row]:
    name, body = itokawa_table()
    keys = _ALOFT | {f"central_body.{key}": value for key, value in body.items()}
    few, many = (_seconds(keys | {"ejecta.particles": n}) for n in (_COUNT, 10 * _COUNT))
    case = f"{_COUNT:,} particles in flight for {_SECONDS} s, on {name} and {cores()} cores"
    each = [1e6 * wall / count for wall, count in ((many, 10 * _COUNT), (few, _COUNT))]
    return [
        cost_row(case, few, _SECONDS, "real time", "s", 1),
        cost_row(f"each of {10 * _COUNT:,}", each[0], each[1], f"each of {_COUNT:,}", "µs", 0.8),
    ]


def _seconds(keys: dict[str, Any]) -> float:
    """The least of three passes, from just before the touch."""
    sim = rt_sim.load("ejecta", keys)
    rate, counts, passes = round(sim.scenario.sim.rate), sim.streams["ejecta/counts"], []
    sim.step(20 * rate)
    before = sim.state.copy()
    for _ in range(3):
        sim.state[:] = before
        began = time.perf_counter()
        sim.step(_SECONDS * rate)
        passes.append(time.perf_counter() - began)
    if counts.read()["flying"][-1] < 0.95 * keys["ejecta.particles"]:
        raise RunError("the particles did not stay in flight")
    return min(passes)
