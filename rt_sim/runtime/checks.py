"""Judges a scenario's checks against its log. See docs/checks.md."""

from __future__ import annotations

import dataclasses
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rt_sim.runtime.log_format import OF_THE_RUN, SAME_TIME
from rt_sim.runtime.log_series import is_held, series
from rt_sim.scenario.criteria import Criterion, criterion_of
from rt_sim.scenario.expressions import Columns
from rt_sim.scenario.schema.checks import Check
from rt_sim.scenario.units import Refusal

if TYPE_CHECKING:
    from rt_sim.runtime.log_reader import Log
    from rt_sim.runtime.simulation import Simulation
    from rt_sim.scenario.schema.scenario import Scenario

_OF_THE_RUN = tuple(root for root in OF_THE_RUN if root != "images")


@dataclasses.dataclass(frozen=True)
class CheckResult:
    name: str
    value: float | None
    """In SI: the worst for `always`; the first to pass, or else the best, for `eventually`."""
    passed: bool | None
    """None if the run did not get far enough to tell."""
    text: str
    """What was found and what was wanted, in a line."""
    unit: str = ""
    """The SI unit of the value."""
    time: float | None = None
    """When the expression had that value."""

    def summary(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("name", "value", "passed", "unit", "text")}


def validate(sim: Simulation) -> None:
    """Refuse a check on a quantity that does not exist, or with a limit of the wrong dimension.

    Tables that only a run can name, such as the flight software's telemetry, are left until then.
    """
    # Imported here, as it brings numba, which the console's server does without.
    from rt_sim.runtime.log_header import tables_of

    _refuse_mistakes(sim.scenario, tables_of(sim), _OF_THE_RUN)


def validate_against(scenario: Scenario, tables: Mapping[str, Columns]) -> None:
    """As `validate`, with all of a run's tables. Silent flight software fails checks instead."""
    roots = {path.split("/")[0] for path in tables}
    _refuse_mistakes(scenario, tables, tuple(root for root in _OF_THE_RUN if root not in roots))


def _refuse_mistakes(
    scenario: Scenario, tables: Mapping[str, Columns], unknown_yet: tuple[str, ...]
) -> None:
    for name, check in scenario.checks.items():
        try:
            criterion_of(check, tables)
        except Refusal as refusal:
            root = getattr(refusal.__cause__, "root", None)
            if root in unknown_yet and (scenario.computers or root == "timing"):
                continue
            raise scenario.error(f"checks.{name}.{refusal.key}", str(refusal)) from None


def evaluate(scenario: Scenario, log_path: str | Path) -> list[CheckResult]:
    from rt_sim.runtime.recording import Recording

    with Recording(log_path) as log:
        return [judge(log, name, check) for name, check in scenario.checks.items()]


def checks_of(log: Log) -> dict[str, Check]:
    """The checks of the scenario that a log holds."""
    tables = tomllib.loads(log.scenario_toml).get("checks", {})
    return {name: Check.model_validate(table) for name, table in tables.items()}


def window_of(log: Log, check: Check) -> tuple[float, float]:
    if check.until is not None:
        return check.after, check.until
    return check.after, max(log.planned_end, log.end_time, check.after)


def is_flown(log: Log, now: float, end: float) -> bool:
    """A window is, once the run has done the last frame that lies in it."""
    return bool(now + 1 / log.attributes["rate"] > end + 10 * SAME_TIME)


def judge(log: Log, name: str, check: Check) -> CheckResult:
    start, end = window_of(log, check)
    flown = is_flown(log, log.end_time, end)
    short = f"the run ended at {log.end_time:.9g} s"
    if log.end_time < start - SAME_TIME and not flown:
        return CheckResult(name, None, None, f"{short}, before this check begins at {start:.9g} s")
    began = f"this log begins at {log.start_time:.9g} s"
    if end < log.start_time - SAME_TIME:
        return CheckResult(name, None, None, f"{began}, after this check ends at {end:.9g} s")
    try:
        criterion = criterion_of(check, log.tables)
    except Refusal as refusal:
        return CheckResult(name, None, False if flown else None, str(refusal))

    found = _search(log, criterion, start, min(end, log.end_time))
    words = found.words(criterion) if found else "nothing was logged"
    passed = found is not None and found.margin >= 0
    decided_early = {
        "always": found is not None and (not passed or check.until is None),
        "eventually": passed,
        "at_end": False,
    }[check.mode]
    if not (flown or decided_early):
        return CheckResult(name, None, None, f"{short}, before {end:.9g} s; so far, {words}")
    if check.mode == "eventually" and not passed and start < log.start_time - SAME_TIME:
        return CheckResult(
            name, None, None, f"{began}, so it may have passed before; since, {words}"
        )
    if found is None:
        return CheckResult(name, None, False, f"{words} from {start:.9g} s to {end:.9g} s")
    # A pass says so if it rests on only a part of its window.
    partly = not flown or found.last - found.first < 0.9 * (end - start)
    if passed and check.mode == "always" and partly:
        words += f", judged from {found.first:.9g} s to {found.last:.9g} s"
    text = f"{words}; wanted {criterion.wanted}" if check.limits else words
    return CheckResult(name, found.value, passed, text, criterion.si_unit, found.time)


@dataclasses.dataclass(frozen=True)
class _Finding:
    """The one instant that decides a check, and the first and last that were looked at."""

    time: float
    value: float
    margin: float
    first: float
    last: float

    def words(self, criterion: Criterion) -> str:
        check, passed = criterion.check, self.margin >= 0
        what = f"{criterion.shown(self.value)} at {self.time:.9g} s"
        match check.mode, passed, bool(check.limits):
            case "always", True, False:
                return "true throughout"
            case "always", _, True:
                return f"at worst {what}"
            case "eventually", True, _:
                return f"first {what}"
            case "eventually", False, limited:
                return f"at best {what}" if limited else "never true"
        return what


def _search(log: Log, criterion: Criterion, start: float, end: float) -> _Finding | None:
    """Each block offers one instant, and that of least rank decides."""
    best = None
    first, last = end, start
    for t, values in series(log, criterion.term, start, end):
        margins = criterion.margins(values)
        match criterion.check.mode:
            case "always":
                row = int(np.argmin(margins))
                rank = (margins[row], t[row])
            case "eventually":
                row = int(np.argmax(np.minimum(margins, 0)))
                rank = (-min(margins[row], 0), t[row])
            case "at_end":
                row = len(t) - 1
                rank = (0.0, -t[row])
        if best is None or rank <= best[0]:
            best = rank, float(t[row]), float(values[row]), float(margins[row])
        first, last = min(first, float(t[0])), max(last, float(t[-1]))
    if all(map(is_held, criterion.term.tables)):
        last = end
    return best and _Finding(*best[1:], first, last)
