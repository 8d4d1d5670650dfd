"""The terms of an expression, and the operators and functions that combine them.

A term knows its shape and dimension before any run, so a mistake is a ValueError at load. Its
values are arrays with one row for each instant. Truth is 1 or 0, or NaN where it rests on a NaN.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from fractions import Fraction
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from rt_sim.scenario.unit_names import Measure, describe, measure_of

Values = NDArray[np.float64]
PLAIN = Measure()
_LENGTH, _ANGLE = 1, 3  # places in Measure.powers


class Instants(Protocol):
    """Some instants of a run, and what was logged at them."""

    @property
    def t(self) -> Values: ...

    def column(self, table: str, name: str) -> NDArray[Any]: ...

    def initial(self, term: Term) -> Values:
        """The term at the first instant of the run at which it has a value, as one row."""


@dataclasses.dataclass(frozen=True, eq=False)
class Term:
    compute: Callable[[Instants], Values]
    shape: tuple[int, ...] = ()
    dimension: Measure | None = None
    """None for a bare number, which is SI and fits any dimension."""
    logical: bool = False
    tables: frozenset[str] = frozenset()
    """The tables that it follows through time."""


def constant(value: float, dimension: Measure | None = None, logical: bool = False) -> Term:
    return Term(
        lambda _: np.array([value]), (), dimension and Measure(1.0, dimension.powers), logical
    )


def derived(
    function: Callable[..., Any],
    parts: tuple[Term, ...],
    shape: tuple[int, ...],
    dimension: Measure | None,
    logical: bool = False,
) -> Term:
    def compute(instants: Instants) -> Any:
        return function(*(part.compute(instants) for part in parts))

    tables = frozenset().union(*(part.tables for part in parts))
    return Term(compute, shape, dimension, logical, tables)


def described(term: Term) -> str:
    if term.shape:
        return f"{' by '.join(map(str, term.shape))} numbers"
    return "true or false" if term.logical else "one number"


def common_dimension(*terms: Term) -> Measure | None:
    known = [term.dimension for term in terms if term.dimension is not None]
    for other in known[1:]:
        if other.powers != known[0].powers:
            raise ValueError(f"{describe(known[0])} does not go with {describe(other)}")
    return known[0] if known else None


def _product_dimension(a: Term, b: Term, power: int = 1) -> Measure | None:
    if a.dimension is None and b.dimension is None:
        return None
    powers = list(((a.dimension or PLAIN) * (b.dimension or PLAIN) ** Fraction(power)).powers)
    if powers[_LENGTH] > 0 and powers[_ANGLE] > 0:  # An angular rate times an arm is a speed.
        powers[_ANGLE] = Fraction(0)
    return Measure(1.0, tuple(powers))


def _expect(term: Term, *shapes: tuple[int, ...]) -> None:
    if term.shape not in shapes:
        wanted = " or ".join(described(Term(term.compute, shape)) for shape in shapes)
        cure = "; use norm(...), or pick one part with [0]" if shapes == ((),) else ""
        raise ValueError(f"expected {wanted}, not {described(term)}{cure}")


def _expect_vectors(a: Term, b: Term) -> None:
    if len(a.shape) != 1 or a.shape != b.shape:
        raise ValueError(f"expected two like vectors, not {described(a)} and {described(b)}")


def _expect_logical(*terms: Term) -> None:
    for term in terms:
        if term.shape or not term.logical:
            raise ValueError(f"expected true or false, not {described(term)}; compare it with <")


def _by_parts(function: Callable[..., Any], dimension: Measure | None, *terms: Term) -> Term:
    """Apply a function part by part. One number goes with every part of a vector."""
    shape = max((term.shape for term in terms), key=len)
    for term in terms:
        _expect(term, *dict.fromkeys([shape, ()]))

    def spread(*values: Values) -> Any:
        return function(*(v.reshape(v.shape + (1,) * (1 + len(shape) - v.ndim)) for v in values))

    return derived(spread, terms, shape, dimension)


def add(a: Term, b: Term) -> Term:
    _expect(b, a.shape)
    return _by_parts(np.add, common_dimension(a, b), a, b)


def subtract(a: Term, b: Term) -> Term:
    return add(a, negate(b))


def negate(a: Term) -> Term:
    return _by_parts(np.negative, a.dimension, a)


def multiply(a: Term, b: Term) -> Term:
    return _by_parts(np.multiply, _product_dimension(a, b), a, b)


def divide(a: Term, b: Term) -> Term:
    return _by_parts(np.divide, _product_dimension(a, b, -1), a, b)


def power(a: Term, exponent: float) -> Term:
    dimension = a.dimension and a.dimension ** Fraction(exponent).limit_denominator(1000)
    return _by_parts(lambda x: x**exponent, dimension, a)


def compare(relation: Callable[..., Any], a: Term, b: Term) -> Term:
    _expect(a, ())
    _expect(b, ())
    common_dimension(a, b)

    def holds(x: Values, y: Values) -> Any:
        return np.where(np.isnan(x) | np.isnan(y), np.nan, relation(x, y))

    return derived(holds, (a, b), (), PLAIN, logical=True)


def logical_not(a: Term) -> Term:
    _expect_logical(a)
    return derived(lambda x: 1 - x, (a,), (), PLAIN, logical=True)


def logical_and(a: Term, b: Term) -> Term:
    """False if either side is, even when the other is NaN: `valid and range < 50` is safe."""
    _expect_logical(a, b)
    return derived(lambda x, y: np.where((x == 0) | (y == 0), 0.0, x * y), (a, b), (), PLAIN, True)


def logical_or(a: Term, b: Term) -> Term:
    return logical_not(logical_and(logical_not(a), logical_not(b)))


def vector(*parts: Term) -> Term:
    if not parts:
        raise ValueError("a list needs something in it")
    for part in parts:
        _expect(part, parts[0].shape)
    shape = (len(parts), *parts[0].shape)
    dimension = common_dimension(*parts)
    return derived(lambda *x: np.stack(np.broadcast_arrays(*x), 1), parts, shape, dimension)


def pick(a: Term, index: int | slice) -> Term:
    if not a.shape:
        raise ValueError(f"{described(a)} has no parts")
    size = a.shape[0]
    if isinstance(index, int) and -size <= index < size:
        shape = a.shape[1:]
    elif isinstance(index, slice) and 0 <= (index.start or 0) < (index.stop or size) <= size:
        shape = (len(range(size)[index]), *a.shape[1:])
    else:
        shape = (0,)
    if 0 in shape:
        raise ValueError(f"the parts are numbered from 0 to {size - 1}")
    return derived(lambda x: x[:, index], (a,), shape, a.dimension, a.logical)


def _dot(x: Values, y: Values) -> Any:
    return np.einsum("...i,...i->...", x, y)


def _length(x: Values) -> Any:
    return np.sqrt(_dot(x, x))


def _direction(x: Values) -> Any:
    return x / _length(x)[:, None]


def norm(v: Term) -> Term:
    return derived(lambda x: _length(x.reshape(len(x), -1)), (v,), (), v.dimension)


def unit(v: Term) -> Term:
    return divide(v, norm(v))


def dot(a: Term, b: Term) -> Term:
    _expect_vectors(a, b)
    return derived(_dot, (a, b), (), _product_dimension(a, b))


def cross(a: Term, b: Term) -> Term:
    _expect(a, (3,))
    _expect(b, (3,))
    return derived(np.cross, (a, b), (3,), _product_dimension(a, b))


def angle(a: Term, b: Term) -> Term:
    """Between two vectors, or of the turn between two attitudes. NaN if either is zero."""
    _expect(a, (3,), (4,))
    _expect(b, a.shape)

    def between(x: Values, y: Values) -> Any:
        x, y = _direction(x), _direction(y)
        apart = 2 * np.arctan2(_length(x - y), _length(x + y))  # Kahan's: exact near 0 and pi
        return apart if a.shape == (3,) else 2 * np.minimum(apart, np.pi - apart)

    return derived(between, (a, b), (), measure_of("rad"))


def rotate(q: Term, v: Term) -> Term:
    _expect(q, (4,))
    _expect(v, (3,))

    def turned(attitude: Values, x: Values) -> Any:
        attitude = _direction(attitude)
        twice = 2 * np.cross(attitude[:, 1:], x)
        return x + attitude[:, :1] * twice + np.cross(attitude[:, 1:], twice)

    return derived(turned, (q, v), (3,), v.dimension)


def inverse(q: Term) -> Term:
    _expect(q, (4,))
    return derived(lambda x: x * (1.0, -1.0, -1.0, -1.0), (q,), (4,), q.dimension)


def compose(q: Term, r: Term) -> Term:
    _expect(q, (4,))
    _expect(r, (4,))

    def product(x: Values, y: Values) -> Any:
        axis = x[:, :1] * y[:, 1:] + y[:, :1] * x[:, 1:] + np.cross(x[:, 1:], y[:, 1:])
        return np.column_stack([x[:, 0] * y[:, 0] - _dot(x[:, 1:], y[:, 1:]), axis])

    return derived(product, (q, r), (4,), PLAIN)


def initial(x: Term) -> Term:
    if not x.tables:
        raise ValueError("expected a logged quantity")
    return dataclasses.replace(x, compute=lambda at: at.initial(x), tables=frozenset())


def where(condition: Term, a: Term, b: Term) -> Term:
    _expect_logical(condition)

    def choose(c: Values, x: Values, y: Values) -> Any:
        return np.where(c == 1, x, np.where(c == 0, y, np.nan))

    return _by_parts(choose, common_dimension(a, b), condition, a, b)


def _extreme(function: np.ufunc) -> Callable[..., Term]:
    """Of the parts of one vector, or of several arguments."""

    def extreme(x: Term, *others: Term) -> Term:
        if not others:
            if not x.shape:
                raise ValueError(
                    "expected a vector, or several numbers; it does not look over time"
                )
            return derived(
                lambda v: function.reduce(v.reshape(len(v), -1), 1), (x,), (), x.dimension
            )
        dimension = common_dimension(x, *others)
        return _by_parts(lambda *v: functools.reduce(function, v), dimension, x, *others)

    return extreme


def _mapping(function: np.ufunc, takes: str, gives: str) -> Callable[[Term], Term]:
    def mapped(x: Term) -> Term:
        common_dimension(x, constant(0.0, measure_of(takes)))
        return _by_parts(function, measure_of(gives), x)

    return mapped


def atan2(y: Term, x: Term) -> Term:
    common_dimension(y, x)
    return _by_parts(np.arctan2, measure_of("rad"), y, x)


FUNCTIONS: dict[str, Callable[..., Term]] = {
    "abs": lambda x: _by_parts(np.abs, x.dimension, x),
    "sqrt": lambda x: power(x, 0.5),
    "min": _extreme(np.minimum),
    "max": _extreme(np.maximum),
    "sin": _mapping(np.sin, "rad", ""),
    "cos": _mapping(np.cos, "rad", ""),
    "tan": _mapping(np.tan, "rad", ""),
    "asin": _mapping(np.arcsin, "", "rad"),
    "acos": _mapping(np.arccos, "", "rad"),
    "exp": _mapping(np.exp, "", ""),
    "log": _mapping(np.log, "", ""),
    **{
        function.__name__: function
        for function in (
            *(atan2, norm, unit, dot, cross, angle),
            *(rotate, inverse, compose, initial, where),
        )
    },
}
