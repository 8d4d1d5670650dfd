"""A campaign's file."""

from __future__ import annotations

import math
import re
from typing import Annotated, Any, Literal, Self

import numpy as np
import pydantic
from pydantic import AfterValidator, BeforeValidator, WrapValidator

from rt_sim.scenario.expressions import quantity
from rt_sim.scenario.schema.base import (
    UNTURNED,
    Angle,
    Attitude,
    Direction,
    File,
    Integer,
    Name,
    NonNegative,
    Number,
    Positive,
    Section,
    Seed,
    Time,
    look_up,
    under,
    within,
)
from rt_sim.scenario.schema.checks import Expression
from rt_sim.scenario.schema.document import Document
from rt_sim.scenario.unit_names import measure_of
from rt_sim.scenario.units import Refusal, shown, to_si

MOST_CASES = 1_000_000
LAWS = (
    "uniform",
    "normal",
    "log_normal",
    "choice",
    "direction",
    "attitude",
    "grid",
    "each",
    "column",
)
MEASURES = ("at_end", "first", "most", "least", "mean", "count", "events", "event_time", "ending")
KEY = re.compile(r"([^\[\]]+)(?:\[(\d{1,3})\])?")
"""A dotted key, and perhaps the place of one part of its list."""


def unit_of(value: Any) -> str:
    return quantity(value)[1] if isinstance(value, str) else ""


def _read_amount(value: Any) -> Any:
    """It keeps its unit, which only the scenario can judge."""
    to_si(value, None)
    return value


def _of_one_dimension(pair: tuple[Any, ...]) -> tuple[Any, ...]:
    first, second = (measure_of(unit_of(each)).powers for each in pair[:2])
    if first != second and all(to_si(each, None) for each in pair[:2]):
        raise ValueError(f"{shown(pair[0])} and {shown(pair[1])} need units of one kind")
    return pair


def _rising(pair: tuple[Any, ...]) -> tuple[Any, ...]:
    if to_si(pair[0], None) >= to_si(pair[1], None):
        raise ValueError("the first must be less than the second")
    return pair


def _read_keys(value: Any) -> Any:
    keys = [value] if isinstance(value, str) else value
    if not (isinstance(keys, list) and keys and all(KEY.fullmatch(str(key)) for key in keys)):
        raise ValueError(
            'expected a dotted key, as "vehicles.probe.position[0]", or a list of them'
        )
    return keys


def _read_rows(value: Any, _: Any) -> Any:
    """A file, or else its columns."""
    if not isinstance(value, dict):
        return pydantic.TypeAdapter(File).validate_python(value)
    for name, column in value.items():
        if not (isinstance(column, list) and 0 < len(column) == len(next(iter(value.values())))):
            raise Refusal("must be a list, as long as every other column", name)
    return value


Amount = Annotated[Any, BeforeValidator(_read_amount)]
Pair = Annotated[tuple[Amount, Amount], AfterValidator(_of_one_dimension)]
Span = Annotated[Pair, AfterValidator(_rising)]
HalfTurn = Annotated[Angle, within(0, math.pi + 1e-12, "rad")]
Count = Annotated[Integer, within(1, MOST_CASES)]


class DirectionCone(Section):
    about: Direction = (0.0, 0.0, 1.0)
    within: HalfTurn = math.pi
    length: Amount = 1.0


class AttitudeBall(Section):
    about: Attitude = UNTURNED
    within: HalfTurn = math.pi


class Input(Section):
    alternatives = (tuple(f"{law} limits" if law == "normal" else law for law in LAWS),)

    key: Annotated[tuple[str, ...], BeforeValidator(_read_keys)] = ()
    uniform: Span | None = None
    normal: Pair | None = None
    limits: Span | None = None
    log_normal: tuple[Amount, Annotated[Number, Positive]] | None = None
    choice: Annotated[tuple[Any, ...], pydantic.Field(min_length=1)] | None = None
    each: Annotated[tuple[Any, ...], pydantic.Field(min_length=1)] | None = None
    weights: tuple[Annotated[Number, Positive], ...] | None = None
    direction: DirectionCone | None = None
    attitude: AttitudeBall | None = None
    grid: Annotated[tuple[Amount, Amount, Count], AfterValidator(_of_one_dimension)] | None = None
    column: str | None = None

    @property
    def points(self) -> int:
        """Those that it has on the grid of all cases; 0 if it is not on that."""
        return self.grid[2] if self.grid else len(self.each or ())

    @property
    def law(self) -> str:
        return next(law for law in LAWS if getattr(self, law) is not None)

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if all(getattr(self, law) is None for law in LAWS):
            raise ValueError(f"give one of {', '.join(LAWS)}")
        if not (self.key or self.column):
            raise Refusal("is required; only a column can go without, to label the cases", "key")
        if self.normal and to_si(self.normal[1], None) <= 0:
            raise Refusal("is [mean, deviation], and the second must be above zero", "normal")
        if self.log_normal and to_si(self.log_normal[0], None) <= 0:
            raise Refusal("is [median, deviation of the logarithm], both above zero", "log_normal")
        if self.limits and self.normal:
            with under("limits"):
                _of_one_dimension(
                    (self.normal[1], max(self.limits, key=lambda x: abs(to_si(x, None))))
                )
        if self.weights and len(self.weights) != len(self.choice or ()):
            raise Refusal("needs one number for each choice", "weights")
        return self


class Correlation(Section):
    inputs: tuple[str, ...]
    matrix: tuple[tuple[Number, ...], ...]

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        size = len(self.inputs)
        if len(self.matrix) != size or any(len(row) != size for row in self.matrix):
            raise Refusal(f"must be {size} rows of {size}, one for each input", "matrix")
        matrix = np.array(self.matrix).reshape(size, size)
        is_shaped = (matrix == matrix.T).all() and (matrix.diagonal() == 1).all()
        if not (size and is_shaped and np.linalg.eigvalsh(matrix)[0] > 1e-12):
            raise Refusal("must be symmetric and positive definite, with ones along it", "matrix")
        return self


class Metric(Section):
    alternatives = (MEASURES,)

    at_end: Expression | None = None
    first: Expression | None = None
    most: Expression | None = None
    least: Expression | None = None
    mean: Expression | None = None
    count: Expression | None = None
    events: str | None = None
    event_time: str | None = None
    ending: str | None = None
    where: Expression | None = None
    containing: str = ""
    after: Annotated[Time, NonNegative] = 0.0
    until: Annotated[Time, NonNegative] | None = None

    @property
    def measure(self) -> str:
        return next(key for key in MEASURES if getattr(self, key) is not None)

    @property
    def is_expression(self) -> bool:
        return self.measure not in ("events", "event_time", "ending")

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if all(getattr(self, key) is None for key in MEASURES):
            raise ValueError(f"give one of {', '.join(MEASURES)}")
        if self.where and not self.is_expression:
            raise Refusal("is for a metric of logged quantities", "where")
        if self.containing and not self.measure.startswith("event"):
            raise Refusal("is for a metric of events", "containing")
        return self


class Map(Section):
    across: str
    up: str
    start: str
    touch: str
    rest: str
    time: str


class Campaign(Document):
    scenario: str | None = None
    bench: str | None = None
    checkpoint: File | None = None
    changes: dict[str, Any] = pydantic.Field(default_factory=dict)
    files: tuple[File, ...] = ()
    seed: Seed = 0
    cases: Count | None = None
    sampling: Literal["random", "latin_hypercube", "sobol"] = "random"
    strata: Annotated[Integer, within(2, 100_000)] = 100
    rows: Annotated[File | dict[str, list[Any]] | None, WrapValidator(_read_rows)] = None
    envelope_points: Annotated[Integer, within(2, 100_000)] = 101
    timeout: Annotated[Time, Positive] = 1800.0
    inputs: dict[Name, Input] = pydantic.Field(default_factory=dict)
    correlations: dict[Name, Correlation] = pydantic.Field(default_factory=dict)
    metrics: dict[Name, Metric] = pydantic.Field(default_factory=dict)
    envelopes: dict[Name, Expression] = pydantic.Field(default_factory=dict)
    criteria: dict[Name, Expression] = pydantic.Field(default_factory=dict)
    map: Map | None = None

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.scenario or self.checkpoint):
            raise Refusal("is required, as a shipped name or a file; or a checkpoint", "scenario")
        columns = [name for name, each in self.inputs.items() if each.column]
        if bool(columns) != bool(self.rows):
            raise Refusal("and inputs that each name a column of it go together", "rows")
        for name in columns:
            with under("inputs", name, "column"):
                if isinstance(self.rows, dict):
                    look_up(str(self.inputs[name].column), self.rows, "column of rows")
        if not (self.cases or columns or any(each.points for each in self.inputs.values())):
            raise Refusal("is required, unless a grid or the rows of a file set it", "cases")
        keys = [key for each in self.inputs.values() for key in each.key]
        for name, each in self.inputs.items():
            if twice := next((key for key in each.key if keys.count(key) > 1), None):
                raise Refusal(f"{twice} is varied twice", f"inputs.{name}.key")
        self._check_correlations()
        for key, name in self.map or ():
            with under("map", key):
                if key not in ("across", "up"):
                    look_up(name, self.metrics, "metric")
                elif not look_up(name, self.inputs, "input").grid:
                    raise ValueError("must name an input that is a grid")
        return self

    def _check_correlations(self) -> None:
        taken = [name for group in self.correlations.values() for name in group.inputs]
        for group_name, group in self.correlations.items():
            with under("correlations", group_name, "inputs"):
                for name in group.inputs:
                    if look_up(name, self.inputs, "input").law not in LAWS[:4]:
                        raise ValueError(f"{name} must be one of {', '.join(LAWS[:4])}")
                    if taken.count(name) > 1:
                        raise ValueError(f"{name} can be in only one group, once")
