"""A campaign's results, as tables with a row for each case."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rt_sim.geometry.mesh import Reals
from rt_sim.scenario.expressions import compile_expression
from rt_sim.scenario.schema.base import under
from rt_sim.scenario.terms import Term
from tools.campaign.sampling import Column

OUTCOMES = ("pending", "completed", "broken")
PENDING, COMPLETED, BROKEN = range(len(OUTCOMES))
MEASURED = ("metrics", "checks", "envelopes")
CASE = np.dtype([("outcome", "u1"), ("time", "f8"), ("wall", "f8"), ("digest", "S64")])
_Z_95 = 1.959963984540054


@dataclasses.dataclass
class Sheet:
    """Named columns of numbers. One that is not known is NaN."""

    columns: dict[str, Column]
    values: dict[str, Reals]

    @classmethod
    def blank(cls, columns: Mapping[str, Column], count: int) -> Sheet:
        return cls(
            dict(columns), {n: np.full((count, *c.shape), np.nan) for n, c in columns.items()}
        )

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype([(name, float, column.shape) for name, column in self.columns.items()])

    @property
    def units(self) -> dict[str, str]:
        return {name: column.unit for name, column in self.columns.items()}


@dataclasses.dataclass
class Results:
    facts: dict[str, Any]
    """The `campaign` as a table, its `origin`, its `fingerprint`, and the envelopes' `span`."""
    cases: NDArray[Any]
    sheets: dict[str, Sheet]
    """The inputs, the metrics, the checks, the envelopes and the criteria."""
    reasons: dict[int, str] = dataclasses.field(default_factory=dict)
    terrain: dict[str, Reals] = dataclasses.field(default_factory=dict)

    @property
    def is_flown(self) -> NDArray[np.bool_]:
        return np.asarray(self.cases["outcome"] != PENDING)

    @property
    def succeeded(self) -> NDArray[np.bool_]:
        """As for a run, a check that was not reached fails nothing."""
        good = self.cases["outcome"] == COMPLETED
        for passed in self.sheets["checks"].values.values():
            good &= passed != 0
        for met in self.sheets["criteria"].values.values():
            good &= met == 1
        return np.asarray(good)

    def enter(self, row: Mapping[str, Any]) -> None:
        number = row["case"]
        outcome = BROKEN if "reason" in row else COMPLETED
        self.cases[number] = outcome, row.get("time", np.nan), row["wall"], row.get("digest", "")
        if outcome == BROKEN:
            self.reasons[number] = row["reason"]
        for sheet in MEASURED:
            for name, values in self.sheets[sheet].values.items():
                value = row.get(sheet, {}).get(name)
                values[number] = np.nan if value is None else value

    def take_over(self, earlier: Results) -> None:
        """It has no more cases than this."""
        count = len(earlier.cases)
        self.cases[:count], self.reasons = earlier.cases, earlier.reasons
        for sheet in MEASURED:
            for name, values in self.sheets[sheet].values.items():
                values[:count] = earlier.sheets[sheet].values[name]

    def judge(self, criteria: Mapping[str, str]) -> None:
        """Raises Refusal for a criterion that makes no sense."""
        columns = {name: Column(meaning=text) for name, text in criteria.items()}
        verdicts = self.sheets["criteria"] = Sheet.blank(columns, len(self.cases))
        tables = {name: self.sheets[name] for name in ("inputs", "metrics", "checks")}
        for name, text in criteria.items():
            with under("criteria", name), np.errstate(all="ignore"):
                term = compile_expression(text, {k: t for k, t in tables.items() if t.columns})
                if term.shape or not term.logical:
                    raise ValueError("must be true or false, as a comparison is")
                verdicts.values[name][:] = term.compute(self)

    def column(self, table: str, name: str) -> Reals:
        return self.sheets[table].values[name]

    def initial(self, term: Term) -> Reals:
        raise ValueError("initial is for a metric; a criterion has one value for each case")

    @property
    def t(self) -> Reals:
        return np.asarray(self.cases["time"])

    def summary(self) -> dict[str, Any]:
        flown, good = int(self.is_flown.sum()), int(self.succeeded.sum())
        return {
            "cases": len(self.cases),
            "flown": flown,
            "succeeded": good,
            "broken": len(self.reasons),
            "success_rate": good / flown if flown else math.nan,
            "interval": wilson_interval(good, flown),
        }


def wilson_interval(successes: int, count: int) -> tuple[float, float]:
    """At 95%."""
    if not count:
        return 0.0, 1.0
    middle, square = successes + _Z_95**2 / 2, _Z_95**2
    half = _Z_95 * math.sqrt(successes * (count - successes) / count + square / 4)
    return max((middle - half) / (count + square), 0.0), min(
        (middle + half) / (count + square), 1.0
    )
