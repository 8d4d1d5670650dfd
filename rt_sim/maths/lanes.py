"""Eight numbers at once, for kernels only: vector instructions written as ordinary arithmetic.

`Lanes` have `+ - * /`, with one another and with floats. A `Vec3` of them has `+ - * @`, and the
functions of `rt_sim.maths.linear` that do not branch. LLVM maps each operation to whatever vector
width the processor has, and may fuse a product with a sum. A mask is an integer, a bit a lane.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from rt_sim.core.kernel import inline
from rt_sim.core.records import table_type
from rt_sim.core.tables import Table
from rt_sim.core.vectors import VEC3, Vec3

WIDTH = 8
ALL = 2**WIDTH - 1
"""The mask of every lane."""

Lanes: TypeAlias = float
"""To a type checker, lanes are one float."""

_DOUBLE, _WORD, _INDEX = ir.DoubleType(), ir.IntType(64), ir.IntType(32)
_DOUBLES, _WORDS = ir.VectorType(_DOUBLE, WIDTH), ir.VectorType(_WORD, WIDTH)
_FUSED = ("contract",)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any):
        super().__init__(manager, kind, _DOUBLES)


_LANES = _LanesType("Lanes")
_LANES3 = types.NamedUniTuple(_LANES, 3, Vec3)
_REAL, _INT, _TABLE = types.float64, types.int64, table_type(float)


def _widen(builder: Any, value: Any) -> Any:
    if value.type == _DOUBLES:
        return value
    first = builder.insert_element(_DOUBLES(None), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, WIDTH)(None))


def _parts(builder: Any, value: Any) -> list[Any]:
    """The x, y and z lanes of a vector, or the same lanes three times."""
    if isinstance(value.type, ir.ArrayType):
        return [_widen(builder, builder.extract_value(value, axis)) for axis in range(3)]
    return [_widen(builder, value)] * 3


def _define(operators: list[Any], instruction: str, signatures: list[Any]) -> None:
    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, args: Any, kws: Any) -> Any:
            wanted = tuple(_REAL if isinstance(arg, types.Integer) else arg for arg in args)
            return next((s for s in signatures if s.args == wanted), None)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        emit = getattr(builder, instruction)
        if _LANES3 not in signature.args:
            return emit(*(_widen(builder, value) for value in values), flags=_FUSED)
        operands = zip(*(_parts(builder, value) for value in values), strict=True)
        x, y, z = (emit(*each, flags=_FUSED) for each in operands)
        if signature.return_type == _LANES3:
            return context.make_tuple(builder, _LANES3, [x, y, z])
        return builder.fadd(builder.fadd(x, y, flags=_FUSED), z, flags=_FUSED)

    for function in operators:
        infer_global(function)(Typing)
        for signature in signatures:
            lower_builtin(function, *signature.args)(lower)


_SCALARS = [_LANES(_LANES, _LANES), _LANES(_LANES, _REAL), _LANES(_REAL, _LANES)]
_VECTORS = [_LANES3(_LANES3, _LANES3), _LANES3(_LANES3, VEC3)]
_define([operator.add, operator.iadd], "fadd", _SCALARS + _VECTORS)
_define([operator.sub, operator.isub], "fsub", _SCALARS + _VECTORS)
_define([operator.mul, operator.imul], "fmul", [*_SCALARS, _LANES3(_LANES3, _LANES)])
_define([operator.truediv], "fdiv", _SCALARS)
_define([operator.neg], "fneg", [_LANES(_LANES), _LANES3(_LANES3)])
_define([operator.matmul], "fmul", [_LANES(_LANES3, _LANES3)])


def _primitive(signature: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make a function of kernels from one that emits its instructions. Floats widen to lanes."""

    def decorate(emit: Callable[..., Any]) -> Callable[..., Any]:
        def lower(context: Any, builder: Any, given: Any, values: Any) -> Any:
            pairs = zip(signature.args, values, strict=True)
            result = emit(builder, *(_widen(builder, v) if k == _LANES else v for k, v in pairs))
            return context.get_dummy_value() if result is None else result

        class Typing(AbstractTemplate):  # type: ignore[misc]
            key = emit

            def generic(self, args: Any, kws: Any) -> Any:
                pairs = zip(signature.args, args, strict=True)
                kinds = (_REAL if (k, a) == (_LANES, _REAL) else k for k, a in pairs)
                return signature.return_type(*kinds)

        vars(emit)["_numba_type_"] = types.Function(Typing)
        lower_builtin(emit, types.VarArg(types.Any))(lower)
        return emit

    return decorate


def _call(builder: Any, name: str, *values: Any) -> Any:
    shape = ir.FunctionType(_DOUBLES, [_DOUBLES] * len(values))
    function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, values)


def _row(builder: Any, table: Any, row: Any) -> Any:
    start = builder.bitcast(builder.extract_value(table, 0), _DOUBLES.as_pointer())
    return builder.gep(start, [row], inbounds=True)


@_primitive(_LANES(_LANES))
def _spread(builder: Any, value: Any) -> Any:
    return value


@_primitive(_LANES(_TABLE, _INT))
def _load(builder: Any, table: Any, row: Any) -> Any:
    return builder.load(_row(builder, table, row), align=8)


@_primitive(types.none(_TABLE, _INT, _LANES))
def _store(builder: Any, table: Any, row: Any, value: Any) -> None:
    builder.store(value, _row(builder, table, row), align=8)


@_primitive(_LANES(_LANES))
def _root(builder: Any, value: Any) -> Any:
    return _call(builder, "sqrt", value)


@_primitive(_INT(_LANES, _LANES))
def _below(builder: Any, left: Any, right: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered("<", left, right), ir.IntType(WIDTH))
    return builder.zext(bits, _WORD)


@_primitive(_LANES(_INT, _LANES, _LANES))
def _select(builder: Any, mask: Any, chosen: Any, other: Any) -> Any:
    bits = builder.trunc(mask, ir.IntType(WIDTH))
    return builder.select(builder.bitcast(bits, ir.VectorType(ir.IntType(1), WIDTH)), chosen, other)


@_primitive(_REAL(_LANES))
def _total(builder: Any, value: Any) -> Any:
    for level in reversed(range(WIDTH.bit_length() - 1)):
        partners = ir.VectorType(_INDEX, WIDTH)([lane ^ 1 << level for lane in range(WIDTH)])
        value = builder.fadd(value, builder.shuffle_vector(value, value, partners))
    return builder.extract_element(value, _INDEX(0))


@_primitive(_LANES(_LANES))
def _exponent(builder: Any, value: Any) -> Any:
    """Of a positive number. Its bits become the fraction of 2⁵², so none is converted."""
    biased = builder.lshr(builder.bitcast(value, _WORDS), _WORDS([52] * WIDTH))
    shifted = builder.bitcast(builder.or_(biased, _WORDS([0x433 << 52] * WIDTH)), _DOUBLES)
    return builder.fsub(shifted, _DOUBLES([2.0**52 + 1023] * WIDTH))


@_primitive(_LANES(_LANES))
def _power_of_two(builder: Any, value: Any) -> Any:
    """The greatest that is no more than a positive number."""
    bits = builder.and_(builder.bitcast(value, _WORDS), _WORDS([0x7FF << 52] * WIDTH))
    return builder.bitcast(bits, _DOUBLES)


def _scratch(typing_context: Any, rows: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        memory = cgutils.alloca_once(builder, _DOUBLES, size=rows.literal_value)
        start = builder.bitcast(memory, ir.IntType(8).as_pointer())
        return cgutils.make_anonymous_struct(builder, [start, _WORD(rows.literal_value * WIDTH)])

    return (_TABLE(rows), lower) if isinstance(rows, types.IntegerLiteral) else None


spread: Callable[[float], Lanes] = _spread
"""One number in every lane."""
load: Callable[[Table[float], int], Lanes] = _load
"""A row of a table that is read as rows of `WIDTH` numbers."""
store: Callable[[Table[float], int, Lanes], None] = _store
root: Callable[[Lanes], Lanes] = _root
below: Callable[[Lanes, Lanes], int] = _below
"""The mask of the lanes in which the first is less than the second."""
select: Callable[[int, Lanes, Lanes], Lanes] = _select
"""The first where the mask is set, and the second elsewhere."""
total: Callable[[Lanes], float] = _total
scratch: Callable[[int], Table[float]] = intrinsic(prefer_literal=True)(_scratch)
"""A constant number of rows on the calling kernel's stack, not yet filled."""


@inline
def load3(table: Table[float], row: int) -> Vec3:
    return Vec3(load(table, row), load(table, row + 1), load(table, row + 2))


@inline
def total3(v: Vec3) -> Vec3:
    return Vec3(total(v.x), total(v.y), total(v.z))


@inline
def greater(a: Lanes, b: Lanes) -> Lanes:
    return select(below(a, b), b, a)


@inline
def atanh_ratio(square: Lanes, terms: int) -> Lanes:
    """atanh(x) / x by its series in x²; with -x² it is atan(x) / x."""
    result = spread(1.0 / (2 * terms - 1))
    while terms > 1:
        terms -= 1
        result = result * square + 1.0 / (2 * terms - 1)
    return result


@inline
def log(value: Lanes) -> Lanes:
    """Of a positive number, to rounding."""
    raised = value * math.sqrt(2.0)
    power = _power_of_two(raised)
    x = (value - power) / (value + power)  # At most 0.172.
    exponent: Lanes = _exponent(raised)
    return exponent * math.log(2.0) + 2.0 * x * atanh_ratio(x * x, 10)


@inline
def atan2(y: Lanes, x: Lanes) -> Lanes:
    """To rounding, unless both are under 1e-130."""
    run = greater(x, -x) + 1e-150
    for _ in range(3):  # Each turn halves the angle.
        run += root(run * run + y * y)
    slope = y / run
    angle = 8.0 * slope * atanh_ratio(-slope * slope, 11)
    return select(below(x, 0.0), select(below(y, 0.0), -math.pi, math.pi) - angle, angle)
