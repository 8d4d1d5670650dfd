"""A scenario's `[checks.NAME]` tables. See docs/checks.md."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import AfterValidator, BeforeValidator

from rt_sim.scenario.expressions import parse
from rt_sim.scenario.schema.base import NonNegative, Section, Time
from rt_sim.scenario.units import Refusal, to_si, unit_in

Mode = Literal["always", "eventually", "at_end"]
MODES: tuple[Mode, ...] = ("always", "eventually", "at_end")


def _read_expression(text: str) -> str:
    parse(text)
    return " ".join(text.split())


def _read_limit(value: Any) -> float | str:
    """A limit keeps its unit as written: its dimension is judged once the expression's is known."""
    number = to_si(value, None)
    return str(value).strip() if isinstance(value, str) and unit_in(value) else number


Expression = Annotated[str, AfterValidator(_read_expression)]
Limit = Annotated[float | str, BeforeValidator(_read_limit)]


class Check(Section):
    """One expression, when it must hold, and the limits between which it must lie.

    - always, eventually, at_end []: One of them: the [expression](checks.md), which must hold at
      every instant of the window, at one or more, or at the last.
    - above, below: Either limit or both.
    - near, within: A target and a tolerance, in place of those.
    - after, until [the whole run]: The window.
    - description: For the report.
    """

    alternatives = (MODES, ("above below", "near within"))

    description: str = ""
    always: Expression | None = None
    eventually: Expression | None = None
    at_end: Expression | None = None
    above: Limit | None = None
    below: Limit | None = None
    near: Limit | None = None
    within: Limit | None = None
    after: Annotated[Time, NonNegative] = 0.0
    until: Annotated[Time, NonNegative] | None = None

    @property
    def mode(self) -> Mode:
        return next(mode for mode in MODES if getattr(self, mode) is not None)

    @property
    def expression(self) -> str:
        return str(getattr(self, self.mode))

    @property
    def limits(self) -> dict[str, float | str]:
        """Those of above, below, near and within that are given, as they were written."""
        given = {key: getattr(self, key) for key in ("above", "below", "near", "within")}
        return {key: limit for key, limit in given.items() if limit is not None}

    @pydantic.model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        if sum(getattr(self, mode) is not None for mode in MODES) != 1:
            raise ValueError(
                'give one of always, eventually and at_end, as in always = "truth.probe.mass"'
            )
        if (self.near is None) != (self.within is None):
            raise ValueError('near and within go together, as in near = "2 km", within = "1 %"')
        limits = {key: to_si(limit, None) for key, limit in self.limits.items()}
        if self.near is not None and len(limits) > 2:
            raise ValueError("give near and within, or above and below, but not both")
        if limits.get("within", 0.0) < 0:
            raise Refusal("must be at least 0", "within")
        if self.above is not None and self.below is not None and limits["above"] > limits["below"]:
            raise Refusal(f"nothing is above {self.above} and below {self.below}", "above")
        if self.until is not None and self.until < self.after:
            raise Refusal(f"must not come before after, which is {self.after:g} s", "until")
        return self
