"""The search for the slowest clock, longest latency or lowest baud at which the checks pass."""

from __future__ import annotations

import dataclasses
import math
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from fsw_bridge.dictionary import MAIN_LINK
from rt_sim.core.errors import InputError, RunError
from rt_sim.runtime import checks
from rt_sim.runtime.avionics.capacity import check_capacity
from rt_sim.runtime.avionics.plan import Plan
from rt_sim.runtime.run import COMPLETED, INTERRUPTED, fly
from rt_sim.runtime.run_folder import RunFolder
from rt_sim.scenario.loading import load_bench
from rt_sim.scenario.schema.base import look_up
from rt_sim.scenario.schema.scenario import Scenario

Quantity = Literal["clock", "latency", "baud"]
UNITS = {"clock": "Hz", "latency": "s", "baud": "baud"}
EXTREMES = {"clock": "slowest clock", "latency": "longest latency", "baud": "lowest baud"}
PASSING, FAILING = "passing", "failing"
"""The folders that keep the nearest run on each side."""
TRIAL = "trial"
_STRIDE = 4.0


@dataclasses.dataclass(frozen=True)
class Trial:
    value: float
    passed: bool
    reason: str = ""
    """Why it failed."""
    checks: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    load: float | None = None
    misses: int | None = None


@dataclasses.dataclass(frozen=True)
class Margin:
    quantity: Quantity
    nominal: float
    passing: float | None
    """The hardest value that passed."""
    failing: float | None
    """The easiest that failed."""
    trials: list[Trial]


class Search:
    """It takes for granted that whatever passes, any easier value would pass too."""

    def __init__(
        self,
        scenario: Scenario,
        bench: str,
        overrides: dict[str, Any],
        quantity: Quantity,
        link: str | None,
        folder: Path,
    ):
        if not (scenario.checks and scenario.computers):
            lacking = "checks" if scenario.computers else "flight_software"
            raise scenario.error(lacking, "is required, for there to be a margin to find")
        self._scenario, self._bench, self._overrides = scenario, bench, overrides
        self._quantity, self._folder = quantity, folder
        loaded = load_bench(bench, overrides)
        plan = Plan(scenario, loaded)
        if plan.real:
            raise loaded.error("devices", "a search would drive real hardware unstable; remove it")
        computer = next(iter(plan.computers.values()))
        self._first_latency = 0.25 / computer.software.rate
        if quantity == "baud":
            try:
                line = look_up(link or computer.links[0].name, plan.links, "link in use")
            except ValueError as error:
                raise InputError(str(error), file="--link") from None
            if line.terms.is_physical or line.name not in (MAIN_LINK, *loaded.links):
                raise loaded.error(line.key, "its baud cannot be varied; give it a pty of its own")
            self._keys, self.nominal = [f"{line.key}.baud"], float(line.terms.baud)
            if not line.address.is_serial:
                self._overrides = overrides | {f"{line.key}.address": "pty"}
        else:
            self._keys = [*{f"{c.processor_key}.{quantity}" for c in plan.computers.values()}]
            self.nominal = float(getattr(computer.processor, quantity))
        duration = scenario.sim.duration
        bounds = {"clock": (1e12, 1.0), "baud": (1e9, 50.0), "latency": (0.0, duration)}
        self._easiest, self._hardest = bounds[quantity]

    def run(self, tolerance: float, tell: Callable[[Trial], None]) -> Margin:
        for name in (PASSING, FAILING):
            shutil.rmtree(self._folder / name, ignore_errors=True)
        trials: list[Trial] = []
        nearest: dict[bool, float] = {}
        value: float | None = self.nominal
        while value is not None:
            trials.append(trial := self._try(value))
            tell(trial)
            nearest[trial.passed] = value
            value = self._next(nearest.get(True), nearest.get(False), tolerance)
            if any(other.value == value for other in trials):
                break
        return Margin(self._quantity, self.nominal, nearest.get(True), nearest.get(False), trials)

    def _next(self, passing: float | None, failing: float | None, tolerance: float) -> float | None:
        is_latency = self._quantity == "latency"
        if passing is not None and failing is not None:
            low, high = sorted((passing, failing))
            if high <= low * (1 + tolerance) or high < 1e-6:
                return None
            value = math.sqrt(low * high) or high / _STRIDE
        elif passing is not None:
            value = (passing * _STRIDE or self._first_latency) if is_latency else passing / _STRIDE
        else:  # One trial at the easiest tells whether anything could pass.
            value = self._easiest
        low, high = sorted((self._easiest, self._hardest))
        value = min(max(value, low), high)
        return round(value) if self._quantity == "baud" else value

    def _try(self, value: float) -> Trial:
        bench = load_bench(self._bench, self._overrides | dict.fromkeys(self._keys, value))
        try:
            check_capacity(Plan(self._scenario, bench))
        except InputError as error:
            if self._quantity != "baud":
                raise
            return Trial(value, False, error.message)
        with RunFolder(self._folder / TRIAL, TRIAL, overwrite=True) as folder:
            summary = fly(self._scenario, bench, folder)
        if summary["outcome"] == INTERRUPTED:
            raise KeyboardInterrupt
        results = checks.evaluate(self._scenario, folder.log)
        failed = [result.name for result in results if result.passed is False]
        if summary["outcome"] != COMPLETED and value == self.nominal:
            raise RunError(summary["reason"])
        if not (failed or summary["reason"] or any(result.passed for result in results)):
            raise self._scenario.error("sim.duration", "the run ends before any check is judged")
        reason = summary["reason"] or ", ".join(failed)
        kept = self._folder / (FAILING if reason else PASSING)
        shutil.rmtree(kept, ignore_errors=True)
        folder.path.rename(kept)
        processor = summary.get("processor", {})
        figures = processor.get("mean_load"), processor.get("misses")
        return Trial(value, not reason, reason, [result.summary() for result in results], *figures)


def shown(value: float, quantity: Quantity) -> str:
    if quantity == "baud":
        return f"{value:.0f} baud"
    prefixes = (("G", 1e9), ("M", 1e6), ("k", 1e3), ("", 1.0), ("m", 1e-3), ("µ", 1e-6), ("", 0.0))
    prefix, size = next((prefix, size) for prefix, size in prefixes if value >= size)
    return f"{value / (size or 1.0):.4g} {prefix}{UNITS[quantity]}"


def verdict(margin: Margin) -> str:
    quantity, nominal = margin.quantity, shown(margin.nominal, margin.quantity)
    if margin.passing is None:
        return f"The checks fail at the bench's {nominal}, and no {quantity} mends that."
    passing = shown(margin.passing, quantity)
    if margin.failing is None:
        return f"The checks pass at every {quantity} that was tried, as far as {passing}."
    return (
        f"The {EXTREMES[quantity]} that passes is {passing}; {shown(margin.failing, quantity)} "
        f"fails. The bench has {nominal}."
    )
