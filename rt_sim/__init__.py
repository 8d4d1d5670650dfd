"""The simulator. docs/api.md names all that is public; the modules below are private."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Mapping
    from pathlib import Path

    from rt_sim.core.errors import InputError, NeohilError, RunError
    from rt_sim.runtime.imaging import Imaging
    from rt_sim.runtime.log_reader import Log
    from rt_sim.runtime.photograph import photograph
    from rt_sim.runtime.recording import Recording
    from rt_sim.runtime.simulation import Simulation
    from rt_sim.runtime.testbed import NotReached, Testbed
    from rt_sim.scenario.loading import load_scenario, scenario_from
    from rt_sim.training.rehearsal import Rehearsal

__all__ = [
    "Imaging", "InputError", "Log", "NeohilError", "NotReached", "Recording", "Rehearsal",
    "RunError", "Simulation", "Testbed", "load", "load_scenario", "photograph", "resume",
    "scenario_from", "start", "train",
]  # fmt: skip

_HOMES = {
    "core.errors": ("InputError", "NeohilError", "RunError"),
    "runtime.imaging": ("Imaging",),
    "runtime.log_reader": ("Log",),
    "runtime.photograph": ("photograph",),
    "runtime.recording": ("Recording",),
    "runtime.simulation": ("Simulation",),
    "runtime.testbed": ("NotReached", "Testbed"),
    "scenario.loading": ("load_scenario", "scenario_from"),
    "training.rehearsal": ("Rehearsal",),
}


def __getattr__(name: str) -> Any:
    """Each is imported on first use, so that the recorder's process can do without numba."""
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def load(scenario: str | Path, overrides: Mapping[str, Any] | None = None) -> Simulation:
    """Build a scenario, given by shipped name or by path, with values set by dotted key."""
    from rt_sim.runtime.simulation import Simulation
    from rt_sim.scenario.loading import load_scenario

    return Simulation(load_scenario(scenario, overrides))


def resume(checkpoint: str | Path, overrides: Mapping[str, Any] | None = None) -> Simulation:
    """As `load`, from a checkpoint. No flight software goes on with it."""
    from rt_sim.runtime.checkpoints.file import Checkpoint
    from rt_sim.runtime.checkpoints.overrides import scenario_of
    from rt_sim.runtime.simulation import Simulation

    origin = Checkpoint.read(checkpoint)
    sim = Simulation(scenario_of(origin, overrides))
    sim.restore(origin)
    return sim


def start(
    scenario: str | Path,
    bench: str | Path = "sil",
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
) -> Testbed:
    """Start a run with its flight software, its links and its log, for a program to step."""
    from rt_sim.runtime.testbed import Testbed

    return Testbed(scenario, bench, settings, out)


def train(
    lesson: str | Path,
    bench: str | Path = "sil",
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
) -> Rehearsal:
    """As `start`, for a lesson that a program flies as a trainee would."""
    from rt_sim.training.rehearsal import Rehearsal

    return Rehearsal(lesson, bench, settings, out)
