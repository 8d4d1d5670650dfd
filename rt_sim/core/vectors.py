"""Small vectors and matrices as tuples, with the same operators in kernels as in Python.

Vectors and matrices have `+`, `-`, `*` and `/` by a number, and `@`. Their parts are floats.
"""

from __future__ import annotations

import operator
from typing import Any, NamedTuple, overload

from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, lower_cast


class Vec3(NamedTuple):
    x: float
    y: float
    z: float

    def __add__(self, other: Vec3) -> Vec3:  # type: ignore[override]
        return Vec3(self[0] + other[0], self[1] + other[1], self[2] + other[2])

    def __sub__(self, other: Vec3) -> Vec3:
        return Vec3(self[0] - other[0], self[1] - other[1], self[2] - other[2])

    def __neg__(self) -> Vec3:
        return self * -1.0

    def __mul__(self, k: float) -> Vec3:  # type: ignore[override]
        return Vec3(self[0] * k, self[1] * k, self[2] * k)

    def __rmul__(self, k: float) -> Vec3:  # type: ignore[override]
        return self * k

    def __truediv__(self, k: float) -> Vec3:
        return Vec3(self[0] / k, self[1] / k, self[2] / k)

    def __matmul__(self, other: Vec3) -> float:
        return self[0] * other[0] + self[1] * other[1] + self[2] * other[2]


class Mat3(NamedTuple):
    """Three rows."""

    x: Vec3
    y: Vec3
    z: Vec3

    def __add__(self, other: Mat3) -> Mat3:  # type: ignore[override]
        return Mat3(self[0] + other[0], self[1] + other[1], self[2] + other[2])

    def __sub__(self, other: Mat3) -> Mat3:
        return Mat3(self[0] - other[0], self[1] - other[1], self[2] - other[2])

    def __neg__(self) -> Mat3:
        return self * -1.0

    def __mul__(self, k: float) -> Mat3:  # type: ignore[override]
        return Mat3(self[0] * k, self[1] * k, self[2] * k)

    def __rmul__(self, k: float) -> Mat3:  # type: ignore[override]
        return self * k

    def __truediv__(self, k: float) -> Mat3:
        return Mat3(self[0] / k, self[1] / k, self[2] / k)

    @overload
    def __matmul__(self, other: Vec3) -> Vec3: ...
    @overload
    def __matmul__(self, other: Mat3) -> Mat3: ...
    def __matmul__(self, other: Vec3 | Mat3) -> Vec3 | Mat3:
        if isinstance(other, Mat3):
            return Mat3(*(other.x * row.x + other.y * row.y + other.z * row.z for row in self))
        return Vec3(self[0] @ other, self[1] @ other, self[2] @ other)


class Quat(NamedTuple):
    """A Hamilton quaternion, scalar first. `+` and `*` by a number work part by part."""

    w: float
    x: float
    y: float
    z: float

    def __add__(self, other: Quat) -> Quat:  # type: ignore[override]
        return Quat(*(a + b for a, b in zip(self, other, strict=True)))

    def __mul__(self, k: float) -> Quat:  # type: ignore[override]
        return Quat(*(a * k for a in self))

    def __rmul__(self, k: float) -> Quat:  # type: ignore[override]
        return self * k


ZERO = Vec3(0.0, 0.0, 0.0)
X_AXIS = Vec3(1.0, 0.0, 0.0)
Y_AXIS = Vec3(0.0, 1.0, 0.0)
Z_AXIS = Vec3(0.0, 0.0, 1.0)
ZERO_MATRIX = Mat3(ZERO, ZERO, ZERO)
IDENTITY = Mat3(X_AXIS, Y_AXIS, Z_AXIS)
NO_ROTATION = Quat(1.0, 0.0, 0.0, 0.0)

VEC3 = types.NamedUniTuple(types.float64, 3, Vec3)
MAT3 = types.NamedUniTuple(VEC3, 3, Mat3)
QUAT = types.NamedUniTuple(types.float64, 4, Quat)

# The operators below emit their instructions directly. Written as kernels, each would be a
# function for LLVM to compile and inline, in every caller.


def _flatten(builder: Any, kind: Any, value: Any) -> list[Any]:
    if not isinstance(kind, types.BaseTuple):
        return [value]
    parts = [builder.extract_value(value, i) for i in range(len(kind))]
    return [leaf for part in parts for leaf in _flatten(builder, kind.dtype, part)]


def _assemble(context: Any, builder: Any, kind: Any, leaves: list[Any]) -> Any:
    if not isinstance(kind, types.BaseTuple):
        return leaves[0]
    size = len(leaves) // len(kind)
    parts = [
        _assemble(context, builder, kind.dtype, leaves[i * size :][:size]) for i in range(len(kind))
    ]
    return context.make_tuple(builder, kind, parts)


def _define(operators: list[Any], signatures: list[Any], compute: Any) -> None:
    """Give the operators these signatures; `compute` works on the arguments' flattened parts."""

    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, args: Any, kws: Any) -> Any:
            real = (types.Integer, types.Float)
            wanted = tuple(types.float64 if isinstance(arg, real) else arg for arg in args)
            return next((s for s in signatures if s.args == wanted), None)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parts = [_flatten(builder, *pair) for pair in zip(signature.args, values, strict=True)]
        return _assemble(context, builder, signature.return_type, compute(builder, *parts))

    for function in operators:
        infer_global(function)(Typing)
        for signature in signatures:
            lower_builtin(function, *signature.args)(lower)


def _by_parts(instruction: str) -> Any:
    def compute(builder: Any, left: list[Any], right: list[Any]) -> list[Any]:
        size = max(len(left), len(right))
        emit = getattr(builder, instruction)
        return [emit(left[i % len(left)], right[i % len(right)]) for i in range(size)]

    return compute


def _product(builder: Any, left: list[Any], right: list[Any]) -> list[Any]:
    columns = len(right) // 3
    entries = []
    for row in range(0, len(left), 3):
        for column in range(columns):
            a, b, c = (builder.fmul(left[row + k], right[k * columns + column]) for k in range(3))
            entries.append(builder.fadd(builder.fadd(a, b), c))
    return entries


_KINDS, _REAL = (VEC3, MAT3), types.float64
_define([operator.add, operator.iadd], [k(k, k) for k in (*_KINDS, QUAT)], _by_parts("fadd"))
_define([operator.sub, operator.isub], [k(k, k) for k in _KINDS], _by_parts("fsub"))
_define(
    [operator.mul, operator.imul],
    [s for k in (*_KINDS, QUAT) for s in (k(k, _REAL), k(_REAL, k))],
    _by_parts("fmul"),
)
_define([operator.truediv, operator.itruediv], [k(k, _REAL) for k in _KINDS], _by_parts("fdiv"))
_define([operator.neg], [k(k) for k in _KINDS], lambda builder, v: [builder.fneg(x) for x in v])
_define([operator.matmul], [_REAL(VEC3, VEC3), VEC3(MAT3, VEC3), MAT3(MAT3, MAT3)], _product)


@lower_cast(types.BaseTuple, VEC3)
@lower_cast(types.BaseTuple, MAT3)
@lower_cast(types.BaseTuple, QUAT)
def _from_any_tuple(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    """Lets a field be set from a plain tuple, or from one that holds integers."""
    parts = [
        context.cast(builder, builder.extract_value(value, i), part, target.dtype)
        for i, part in enumerate(source)
    ]
    return context.make_tuple(builder, target, parts)
