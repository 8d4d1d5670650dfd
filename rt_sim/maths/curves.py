"""Curves through samples."""

from rt_sim.core.kernel import inline
from rt_sim.core.vectors import Vec3


@inline
def hermite(p0: Vec3, v0: Vec3, p1: Vec3, v1: Vec3, h: float, s: float) -> tuple[Vec3, Vec3]:
    """The position and the velocity at a share s of a step h, on the cubic that meets both ends."""
    mean = (p1 - p0) / h
    square, cube = mean * 3.0 - v0 * 2.0 - v1, v0 + v1 - mean * 2.0
    return p0 + (v0 + (square + cube * s) * s) * (s * h), v0 + (square * 2.0 + cube * (3.0 * s)) * s
