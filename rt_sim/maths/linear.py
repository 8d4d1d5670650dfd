"""Linear algebra on `Vec3` and `Mat3`."""

import math

import numpy as np
from numpy.typing import ArrayLike

from rt_sim.core.kernel import inline
from rt_sim.core.vectors import X_AXIS, Y_AXIS, ZERO, Mat3, Vec3


def as_vec3(values: ArrayLike) -> Vec3:
    return Vec3(*np.asarray(values, float).tolist())


def as_mat3(values: ArrayLike) -> Mat3:
    return Mat3(*map(as_vec3, np.asarray(values, float)))


@inline
def clamp(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


@inline
def cross(a: Vec3, b: Vec3) -> Vec3:
    return Vec3(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)


@inline
def norm(v: Vec3) -> float:
    return math.sqrt(v @ v)


@inline
def unit(v: Vec3) -> Vec3:
    """The direction of a vector; zero if it has none."""
    length = math.sqrt(v @ v)
    return v * (1.0 / length) if length > 0.0 else ZERO


@inline
def perpendicular(direction: Vec3) -> Vec3:
    """A unit vector at right angles to the given one."""
    return unit(cross(direction, X_AXIS if abs(direction.x) < 0.6 else Y_AXIS))


@inline
def transpose(m: Mat3) -> Mat3:
    return Mat3(Vec3(m.x.x, m.y.x, m.z.x), Vec3(m.x.y, m.y.y, m.z.y), Vec3(m.x.z, m.y.z, m.z.z))


@inline
def symmetric(m: Mat3) -> Mat3:
    """The symmetric matrix that has this upper triangle."""
    return Mat3(m.x, Vec3(m.x.y, m.y.y, m.y.z), Vec3(m.x.z, m.y.z, m.z.z))


@inline
def outer(a: Vec3, b: Vec3) -> Mat3:
    return Mat3(b * a.x, b * a.y, b * a.z)


@inline
def skew(v: Vec3) -> Mat3:
    """The matrix of the cross product with v."""
    return Mat3(Vec3(0.0, -v.z, v.y), Vec3(v.z, 0.0, -v.x), Vec3(-v.y, v.x, 0.0))


@inline
def diagonal(k: float) -> Mat3:
    return Mat3(Vec3(k, 0.0, 0.0), Vec3(0.0, k, 0.0), Vec3(0.0, 0.0, k))


@inline
def trace(m: Mat3) -> float:
    return m.x.x + m.y.y + m.z.z


@inline
def inverse(m: Mat3) -> Mat3:
    adjugate = Mat3(cross(m.y, m.z), cross(m.z, m.x), cross(m.x, m.y))
    return transpose(adjugate) * (1.0 / (m.x @ adjugate.x))
