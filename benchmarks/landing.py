"""Contact: drops beside MuJoCo and PyBullet, a step on a fine shape, and scenarios' frames."""

import functools
import math
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import drops
from benchmarks.rows import Row, best_times, cost_row
from benchmarks.shapes import itokawa_table
from rt_sim.core.errors import RunError
from rt_sim.runtime.run import COMPLETED, fly
from rt_sim.runtime.run_folder import RunFolder
from rt_sim.runtime.simulation import Simulation
from rt_sim.scenario.loading import load_bench, load_scenario, scenario_from

_SITES = [(88, 0), (75, 100), (70, 200), (-60, 290), (80, 300), (-75, 20)]
_FRAMES = 2000
_PACES = {"philae": 1, "docking": 2, "hopper": 300}
"""Multiples of the wall clock, so that the benchmark takes minutes. A frame's cost is the same."""


def run() -> list[Row]:
    return [_drops(), *map(_fine_shape, ("rigid", "compliant")), *map(_frames, _PACES)]


def _drops() -> Row:
    with tempfile.TemporaryDirectory() as folder:
        engines: dict[str, drops.Ours | drops.MuJoCo | drops.PyBullet] = {
            "neohil": drops.Ours(Path(folder)),
            "MuJoCo": drops.MuJoCo(),
            "PyBullet": drops.PyBullet(),
        }
    ends: dict[str, list[drops.End]] = {}

    def drop_all(name: str) -> None:
        ends[name] = [engines[name].drop(*start) for start in drops.STARTS]

    times = best_times(*(functools.partial(drop_all, name) for name in engines), passes=2)
    costs = {name: 1e3 * t / len(drops.STARTS) for name, t in zip(engines, times, strict=True)}
    for name, cost in costs.items():
        rested = sum(end.t < drops.LONGEST for end in ends[name])
        heights = " ".join(f"{end.clearance:.2f}" for end in ends[name])
        print(f"{name}: {cost:.1f} ms a drop; {rested} rest; centres end {heights} m up")
    peer = min(("MuJoCo", "PyBullet"), key=costs.__getitem__)
    case = f"a 6U box, from 10 m until it rests or {drops.LONGEST} s pass"
    return cost_row(case, costs["neohil"], costs[peer], peer, "ms a drop", 20)


def _fine_shape(law: str) -> Row:
    name, body = itokawa_table()
    box: dict[str, Any] = {"mass": drops.MASS, "inertia": drops.INERTIA, "on_surface": True}
    vehicles = {
        f"box_{k}": box
        | {"collider": {"box": drops.EDGES}}
        | {"latitude": math.radians(north), "longitude": math.radians(east)}
        for k, (north, east) in enumerate(_SITES)
    }
    sims = [
        Simulation(
            scenario_from(
                {
                    "sim": {"duration": 1e4},
                    "central_body": body | {"subdivisions": times, "surface": {"friction": 1}},
                    "contact": {"law": law, "vehicles_collide": False},
                    "vehicles": vehicles,
                }
            )
        )
        for times in (3, 0)
    ]
    times = best_times(*(functools.partial(sim.step, _FRAMES) for sim in sims))
    if not all(sim.model.vehicle_states.array["touching"].all() for sim in sims):
        raise RunError("a box has left the ground")
    fine, coarse = 1e6 * np.array(times) / (_FRAMES * len(_SITES))
    case = f"a {law} step of a box on {name}, at {len(sims[0].world.shape.facets):,} facets"
    return cost_row(case, fine, coarse, f"ours at {len(sims[1].world.shape.facets):,}", "µs", 0.5)


def _frames(name: str) -> Row:
    scenario = load_scenario(name)
    bench = load_bench("realtime", {"overrun.policy": "catch_up", "speed": _PACES[name]})
    with tempfile.TemporaryDirectory() as path, RunFolder(Path(path), "realtime") as folder:
        summary = fly(scenario, bench, folder)
    if summary["outcome"] != COMPLETED:
        raise RunError(summary["reason"])
    costs = {key: 1e3 * value for key, value in summary["timing"]["frame"].items()}
    print(f"{name}:", *(f"{key} {value:.3f} ms" for key, value in costs.items()))
    case = f"{name} at {scenario.sim.rate:g} Hz: the 99th percentile of a frame"
    return cost_row(case, costs["p99"], 1e3 / scenario.sim.rate, "its period", "ms", 1)
