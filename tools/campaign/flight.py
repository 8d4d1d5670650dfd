"""Flying one case."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rt_sim.core.errors import InputError, RunError
from rt_sim.environment.world import World
from rt_sim.runtime import checks
from rt_sim.runtime.checkpoints.file import Checkpoint
from rt_sim.runtime.checkpoints.overrides import moved_here
from rt_sim.runtime.interrupts import Interrupts
from rt_sim.runtime.log_reader import Log
from rt_sim.runtime.recording import Recording
from rt_sim.runtime.run import COMPLETED, Run, Watcher, fly
from rt_sim.runtime.run_folder import RunFolder
from rt_sim.runtime.simulation import Simulation
from rt_sim.scenario import loading
from rt_sim.scenario.criteria import criterion_of
from rt_sim.scenario.schema.bench import Bench
from rt_sim.scenario.schema.scenario import Scenario
from rt_sim.scenario.units import Refusal
from rt_sim.scenario.world import terms_of_world
from tools.campaign.memory_log import MemoryLog
from tools.campaign.metrics import Gauges
from tools.campaign.parcel import Case, Parcel
from tools.campaign.sampling import Column

Layout = dict[str, dict[str, Column]]
"""The columns of the metrics, the envelopes and the checks."""
_SOURCE = Path("the campaign's scenario")


class _Starter(Watcher):
    def __init__(self, call: Callable[[], None]):
        self._call = call

    def starting(self) -> None:
        self._call()


class Pilot:
    def __init__(self, parcel: Parcel):
        self._parcel, self.origin = parcel, None
        self._world: World | None = None
        self._world_terms: tuple[object, ...] = ()
        self._bases = [
            [moved_here(parcel.localised(toml), parcel.home) for toml in base]
            for base in parcel.bases
        ]
        if parcel.checkpoint:
            stored = Checkpoint.decode(parcel.checkpoint, Path("the campaign's checkpoint"))
            self.origin = dataclasses.replace(
                stored, scenario_toml=parcel.localised(stored.scenario_toml)
            )

    def load(self, case: Case) -> tuple[Scenario, Bench]:
        own, of_the_bench = loading.keys_under("bench.", case.settings)
        scenario, bench = self._bases[case.base]
        wiring = (
            loading.stored_bench(bench, _SOURCE, of_the_bench) if of_the_bench else _bench(bench)
        )
        return loading.stored_scenario(scenario, _SOURCE, own), wiring

    def inspect(self, case: Case) -> tuple[Layout, Simulation]:
        """Do all that comes before its first frame. Raises InputError, or Refusal for a metric."""
        scenario, bench = self.load(case)
        with contextlib.ExitStack() as stack:
            if self._needs_a_bench(scenario):
                folder = RunFolder(Path(stack.enter_context(tempfile.TemporaryDirectory())), "")
                stack.enter_context(folder)
                run = Run(scenario, bench, folder, Watcher(), Interrupts(), stack, self.origin)
                sim, tables = run.sim, dict[str, Any](run.recorder.tables)
            else:
                sim = Simulation(scenario)
                tables = sim.streams
            checks.validate_against(scenario, tables)
            layout = Gauges(self._parcel, scenario, tables).columns
        verdicts = {name: Column(meaning=c.description) for name, c in scenario.checks.items()}
        return layout | {"checks": verdicts}, sim

    def fly(self, case: Case, starting: Callable[[], None] = lambda: None) -> dict[str, Any]:
        """Its row of the results. Whatever goes wrong is its `reason`."""
        began, row = time.perf_counter(), dict[str, Any](case=case.number)
        try:
            scenario, bench = self.load(case)
            if self._needs_a_bench(scenario):
                row |= self._fly_on_a_bench(scenario, bench, starting)
            else:
                row |= self._fly_in_memory(scenario, starting)
        except InputError as error:
            row["reason"] = f"{error.key}: {error.message}" if error.key else error.message
        except Refusal as error:
            row["reason"] = f"{error.key}: {error}"
        except RunError as error:
            row["reason"] = str(error)
        except Exception as error:  # A user's own model may raise anything.
            row["reason"] = f"{type(error).__name__}: {error}"
        return row | {"wall": time.perf_counter() - began}

    def _needs_a_bench(self, scenario: Scenario) -> bool:
        of_timing = any("timing." in check.expression for check in scenario.checks.values())
        return bool(scenario.computers or self.origin or of_timing)

    def _fly_in_memory(self, scenario: Scenario, starting: Callable[[], None]) -> dict[str, Any]:
        terms_now = terms_of_world(scenario)
        sim = Simulation(scenario, world=self._world if terms_now == self._world_terms else None)
        self._world, self._world_terms = sim.world, terms_now
        gauges = Gauges(self._parcel, scenario, sim.streams)
        terms = [criterion_of(check, sim.streams).term for check in scenario.checks.values()]
        starting()
        log = MemoryLog(sim, gauges.paths.union(*(term.tables for term in terms)))
        return _row_of(log, scenario, gauges)

    def _fly_on_a_bench(
        self, scenario: Scenario, bench: Bench, starting: Callable[[], None]
    ) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as path, RunFolder(Path(path), "") as folder:
            summary = fly(scenario, bench, folder, _Starter(starting), self.origin)
            if summary["outcome"] != COMPLETED:
                raise RunError(summary["reason"])
            with Recording(path) as log:
                return _row_of(log, scenario, Gauges(self._parcel, scenario, log.tables))


@functools.cache
def _bench(toml: str) -> Bench:
    return loading.stored_bench(toml, _SOURCE)


def _row_of(log: Log, scenario: Scenario, gauges: Gauges) -> dict[str, Any]:
    assert log.summary
    verdicts = {name: checks.judge(log, name, c).passed for name, c in scenario.checks.items()}
    facts = {"time": log.end_time, "digest": log.summary["state_digest"], "checks": verdicts}
    return facts | gauges.read(log)
