"""The six-wheeled rover on soft soil and rocks, in closed loop and with its camera."""

import tempfile
from pathlib import Path

from benchmarks.rows import Row, cost_row
from rt_sim.core.errors import RunError
from rt_sim.runtime.run import COMPLETED, fly
from rt_sim.runtime.run_folder import RunFolder
from rt_sim.scenario.loading import load_bench, load_scenario


def run() -> list[Row]:
    return [
        _drive("the scenario rover", {}),
        _drive("the same with no rocks", {"soils.field.rocks": False, "checks.climbs": False}),
    ]


def _drive(case: str, keys: dict[str, object]) -> Row:
    scenario = load_scenario("rover", keys)
    with tempfile.TemporaryDirectory() as name, RunFolder(Path(name), scenario.name) as folder:
        summary = fly(scenario, load_bench("sil"), folder)
    if summary["outcome"] != COMPLETED:
        raise RunError(summary["reason"])
    return cost_row(case, summary["timing"]["wall"], summary["time"], "real time", "s", 2)
