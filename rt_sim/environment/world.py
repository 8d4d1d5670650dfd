"""The world that vehicles move in: the central body and the Sun.

W is the world frame, which does not turn. A is the body-fixed frame. They share their origin.
"""

import math

from rt_sim.core.constants import ASTRONOMICAL_UNIT
from rt_sim.core.kernel import inline
from rt_sim.core.records import Record, field
from rt_sim.core.tables import Bundle
from rt_sim.core.vectors import NO_ROTATION, X_AXIS, Z_AXIS, ZERO, Mat3, Quat, Vec3
from rt_sim.environment.gravity_tables import Gravity
from rt_sim.geometry.queries import ray
from rt_sim.geometry.shape import Shape
from rt_sim.maths.linear import transpose
from rt_sim.maths.rotations import compose, matrix


class CentralBody(Record):
    present: bool = field("", "Whether there is a central body")
    gm: float = field("m^3/s^2", "The gravitational parameter; zero if the body does not pull")
    pole: Vec3 = field("", "The axis of spin, in W", Z_AXIS)
    spin_rate: float = field("rad/s", "The rate of turning about the pole")
    initial_attitude: Quat = field("", "q_WA at t = 0", NO_ROTATION)
    centroid: Vec3 = field("m", "The centre of mass, in A")
    radius: float = field("m", "The greatest distance of the surface from the origin")
    albedo: float = field("", "The surface's albedo")
    restitution: float = field("", "The surface's coefficient of restitution")
    friction: float = field("", "The surface's coefficient of friction")


class Sun(Record):
    present: bool = field("", "Whether there is sunlight")
    direction: Vec3 = field("", "The unit vector toward the Sun, in W", X_AXIS)
    distance: float = field("m", "The distance to the Sun", ASTRONOMICAL_UNIT)


class World(Bundle):
    """`World()` is free space."""

    body: CentralBody
    shape: Shape
    gravity: Gravity
    sun: Sun


@inline
def body_attitude(world: World, t: float) -> Quat:
    """q_WA."""
    half = 0.5 * world.body.spin_rate * t
    axis = world.body.pole * math.sin(half)
    return compose(Quat(math.cos(half), axis.x, axis.y, axis.z), world.body.initial_attitude)


@inline
def body_rotation(world: World, t: float) -> Mat3:
    """R_WA."""
    return matrix(body_attitude(world, t))


@inline
def spin(world: World) -> Vec3:
    """w_WA_W."""
    return world.body.pole * world.body.spin_rate


@inline
def cast_ray(
    world: World, t: float, origin_W: Vec3, direction_W: Vec3, limit: float
) -> tuple[float, Vec3]:
    """The distance to the surface, and its normal there in W; (inf, zero) for a miss."""
    R_WA = body_rotation(world, t)
    R_AW = transpose(R_WA)
    distance, facet = ray(world.shape, R_AW @ origin_W, R_AW @ direction_W, limit)
    return distance, R_WA @ world.shape.facets[facet].normal if facet >= 0 else ZERO
