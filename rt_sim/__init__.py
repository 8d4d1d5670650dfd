"""The simulator.

import rt_sim

sim = rt_sim.load("prox_ops", {"sim.seed": 7})
sim.step(1000)
sim.vehicles["spacecraft"].position
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Mapping
    from pathlib import Path

    from rt_sim.runtime.simulation import Simulation


def load(scenario: str | Path, overrides: Mapping[str, Any] | None = None) -> Simulation:
    """Build a scenario, given by shipped name or by path, with values set by dotted key."""
    # Imported here, so that the recorder's process can use this package without numba.
    from rt_sim.runtime.simulation import Simulation
    from rt_sim.scenario.loading import load_scenario

    return Simulation(load_scenario(scenario, overrides))
