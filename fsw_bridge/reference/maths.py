"""Vectors and rotations in plain floats, which at this size are several times quicker than numpy.

Nothing here is shared with the simulator, so that a mistake in one cannot cancel in the other.
"""

from __future__ import annotations

import math


class Vector(tuple[float, float, float]):
    """`Vector((x, y, z))`, with `+`, `-`, `*` by a number, and `@` for the dot product."""

    __slots__ = ()

    def __add__(self, other: Vector) -> Vector:  # type: ignore[override]
        return Vector((self[0] + other[0], self[1] + other[1], self[2] + other[2]))

    def __sub__(self, other: Vector) -> Vector:
        return Vector((self[0] - other[0], self[1] - other[1], self[2] - other[2]))

    def __neg__(self) -> Vector:
        return Vector((-self[0], -self[1], -self[2]))

    def __mul__(self, k: float) -> Vector:  # type: ignore[override]
        return Vector((self[0] * k, self[1] * k, self[2] * k))

    def __matmul__(self, other: Vector) -> float:
        return self[0] * other[0] + self[1] * other[1] + self[2] * other[2]

    def cross(self, other: Vector) -> Vector:
        (a, b, c), (x, y, z) = self, other
        return Vector((b * z - c * y, c * x - a * z, a * y - b * x))

    def norm(self) -> float:
        return math.hypot(*self)

    def unit(self) -> Vector:
        length = math.hypot(*self)
        return self * (1.0 / length) if length > 0.0 else self

    def at_most(self, limit: float) -> Vector:
        length = math.hypot(*self)
        return self * (limit / length) if length > limit else self

    def across(self, axis: Vector) -> Vector:
        """The part at right angles to a unit vector."""
        return self - axis * (self @ axis)

    def perpendicular(self) -> Vector:
        return self.cross(X if abs(self.unit()[0]) < 0.7 else Y).unit()

    def angle_to(self, other: Vector) -> float:
        return math.atan2(self.cross(other).norm(), self @ other)


ZERO = Vector((0.0, 0.0, 0.0))
X, Y, Z = Vector((1.0, 0.0, 0.0)), Vector((0.0, 1.0, 0.0)), Vector((0.0, 0.0, 1.0))


class Rotation(tuple[float, float, float, float]):
    """A Hamilton quaternion, scalar first. `a * b` composes, and `a(v)` turns a vector."""

    __slots__ = ()

    @staticmethod
    def about(turn: Vector) -> Rotation:
        """From axis times angle."""
        angle = math.hypot(*turn)
        k = math.sin(0.5 * angle) / angle if angle > 0.0 else 0.5
        return Rotation((math.cos(0.5 * angle), k * turn[0], k * turn[1], k * turn[2]))

    def __mul__(self, other: Rotation) -> Rotation:  # type: ignore[override]
        (s, a, b, c), (w, x, y, z) = self, other
        return Rotation(
            (
                s * w - a * x - b * y - c * z,
                s * x + a * w + b * z - c * y,
                s * y + b * w + c * x - a * z,
                s * z + c * w + a * y - b * x,
            )
        )

    def __call__(self, vector: Vector) -> Vector:
        (w, a, b, c), (x, y, z) = self, vector
        p, q, r = 2.0 * (b * z - c * y), 2.0 * (c * x - a * z), 2.0 * (a * y - b * x)
        return Vector(
            (x + w * p + b * r - c * q, y + w * q + c * p - a * r, z + w * r + a * q - b * p)
        )

    def inverse(self) -> Rotation:
        return Rotation((self[0], -self[1], -self[2], -self[3]))

    def normalised(self) -> Rotation:
        k = 1.0 / math.hypot(*self)
        return Rotation((self[0] * k, self[1] * k, self[2] * k, self[3] * k))

    def turn(self) -> Vector:
        """Axis times angle, the short way round."""
        w, x, y, z = self
        angle = 2.0 * math.atan2(math.hypot(x, y, z), abs(w))
        return Vector((x, y, z)).unit() * math.copysign(angle, w)

    def axes(self) -> tuple[Vector, Vector, Vector]:
        """Where it takes x, y and z: the columns of its matrix."""
        return self(X), self(Y), self(Z)


UNTURNED = Rotation((1.0, 0.0, 0.0, 0.0))


def turn_between(start: Vector, end: Vector) -> Vector:
    """Axis times angle of the least rotation that takes one direction to another."""
    axis = start.cross(end)
    return (axis.unit() if axis.norm() > 0.0 else start.perpendicular()) * start.angle_to(end)


def approach_speed(distance: float, deceleration: float, time_constant: float) -> float:
    """The speed from which steady braking, easing into an exponential, stops in this distance."""
    ease = deceleration * time_constant
    return math.sqrt(2.0 * deceleration * distance + ease * ease) - ease
