"""The world that vehicles move in: the central body, the Sun and any other bodies.

W is the world frame, which does not turn. A is the body-fixed frame. They share their origin.
"""

import math

from rt_sim.core.constants import ASTRONOMICAL_UNIT
from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.core.records import Record, field
from rt_sim.core.tables import Bundle, Table
from rt_sim.core.vectors import NO_ROTATION, X_AXIS, Z_AXIS, ZERO, Mat3, Quat, Vec3
from rt_sim.environment.appearance import Appearance, Prop, Puff
from rt_sim.environment.gravity_tables import Gravity
from rt_sim.environment.harmonics import Harmonics
from rt_sim.environment.regolith import LooseGround, Soil
from rt_sim.environment.sky import NOBODY, Sky, place_of, turn_of
from rt_sim.geometry.maps.heights import HeightMap
from rt_sim.geometry.queries import ray
from rt_sim.geometry.shape import Shape
from rt_sim.maths.linear import cross, norm, transpose
from rt_sim.maths.rotations import about, compose, matrix


class GroundHeat(Record):
    inertia: float = field("J/(m^2*K*s^0.5)", "The thermal inertia")
    emissivity: float = field("", "In the infrared")
    bond_albedo: float = field("", "The share of all sunlight that is reflected")
    heat_flow: float = field("W/m^2", "From the interior")


class CentralBody(Record):
    present: bool = field("", "Whether there is a central body")
    gm: float = field("m^3/s^2", "The gravitational parameter; zero if the body does not pull")
    concentrated_gm: float = field("m^3/s^2", "The part of that which is in its mascons")
    pole: Vec3 = field("", "The axis of spin at t = 0, in W", Z_AXIS)
    spin_rate: float = field("rad/s", "The rate of turning about it then")
    initial_attitude: Quat = field("", "q_WA at t = 0", NO_ROTATION)
    centroid: Vec3 = field("m", "The centre of mass, in A")
    radius: float = field("m", "The greatest distance of the surface from the origin")
    thermal: GroundHeat = field("", "Of its ground")


class Sun(Record):
    present: bool = field("", "Whether there is sunlight")
    direction: Vec3 = field("", "The unit vector toward the Sun at t = 0, in W", X_AXIS)
    distance: float = field("m", "The distance to the Sun then", ASTRONOMICAL_UNIT)
    epoch: float = field("s", "t = 0, in TDB since J2000; zero if the run has no date")


class Mascon(Record):
    """A uniform ball."""

    position: Vec3 = field("m", "In A")
    gm: float = field("m^3/s^2", "Below zero for a void")
    radius: float = field("m", "Above zero")


class Companion(Bundle):
    """A second body's shape and gravity, in its own frame. The sky has its motion."""

    shape: Shape
    gravity: Gravity
    appearance: Appearance


class World(Bundle):
    """`World()` is free space."""

    body: CentralBody
    shape: Shape
    relief: HeightMap
    """The map on which the shape lies, if there is one. It is finer than the shape, far away."""
    gravity: Gravity
    gravity_shape: Shape
    """Empty, unless `gravity` is that of another shape than `shape`."""
    harmonics: Harmonics
    """In place of `gravity`, if it has any terms."""
    mascons: Table[Mascon]
    sun: Sun
    sky: Sky
    companion: Companion
    appearance: Appearance
    soils: Table[Soil]
    bedrock: Shape
    """If any ground is loose: the shape, with pits under the soils and the sandbox."""
    cover: Shape
    """The part of the shape that lies over the soils' pits."""
    props: Table[Prop]
    puffs: Table[Puff]
    loose: LooseGround
    """Only the renderer's world has any of these three."""


@inline
def hard_ground(world: World) -> Shape:
    return world.bedrock if len(world.bedrock.facets) > 0 else world.shape


@inline
def body_attitude(world: World, t: float) -> Quat:
    """q_WA."""
    if world.sky.parts.central != NOBODY:
        return turn_of(world.sky, world.sky.parts.central, t)[0]
    return compose(about(world.body.pole, world.body.spin_rate * t), world.body.initial_attitude)


@inline
def body_rotation(world: World, t: float) -> Mat3:
    """R_WA."""
    return matrix(body_attitude(world, t))


@inline
def spin(world: World, t: float) -> Vec3:
    """w_WA_W."""
    if world.sky.parts.central != NOBODY:
        return turn_of(world.sky, world.sky.parts.central, t)[1]
    return world.body.pole * world.body.spin_rate


@inline
def toward_sun(world: World, t: float, p_W: Vec3) -> tuple[Vec3, float]:
    """The unit vector, and the distance. It takes no account of shadows, or of light's travel."""
    if world.sky.parts.sun == NOBODY:
        return world.sun.direction, world.sun.distance
    way = place_of(world.sky, world.sky.parts.sun, t)[0] - p_W
    return way / norm(way), norm(way)


@inline
def cast_ray(
    world: World, t: float, origin_W: Vec3, direction_W: Vec3, limit: float
) -> tuple[float, Vec3]:
    """The distance to either shaped body, and the normal there in W; (inf, zero) for a miss."""
    found = _cast(world.shape, body_rotation(world, t), origin_W, direction_W, limit)
    if world.sky.parts.companion == NOBODY:
        return found
    other = cast_at_companion(world, t, origin_W, direction_W, limit)
    return other if other[0] < found[0] else found


@inline
def ground_velocity(world: World, t: float, origin_W: Vec3, direction_W: Vec3) -> Vec3:
    """That of the body which a ray meets, carried rigidly to the ray's origin."""
    other = world.sky.parts.companion
    if other != NOBODY:
        distance = _cast(world.shape, body_rotation(world, t), origin_W, direction_W, math.inf)[0]
        if cast_at_companion(world, t, origin_W, direction_W, distance)[0] < distance:
            place, velocity = place_of(world.sky, other, t)
            return velocity + cross(turn_of(world.sky, other, t)[1], origin_W - place)
    return cross(spin(world, t), origin_W)


@job
def cast_at_companion(
    world: World, t: float, origin_W: Vec3, direction_W: Vec3, limit: float
) -> tuple[float, Vec3]:
    sky, index = world.sky, world.sky.parts.companion
    origin, rotation = origin_W - place_of(sky, index, t)[0], matrix(turn_of(sky, index, t)[0])
    return _cast(world.companion.shape, rotation, origin, direction_W, limit)


@inline
def _cast(
    shape: Shape, rotation: Mat3, origin_W: Vec3, direction_W: Vec3, limit: float
) -> tuple[float, Vec3]:
    back = transpose(rotation)
    distance, facet = ray(shape, back @ origin_W, back @ direction_W, limit)
    return distance, rotation @ shape.facets[facet].normal if facet >= 0 else ZERO


def with_uniform_spin(world: World) -> World:
    """The central body alone, turning for ever as it does at t = 0."""
    return _without(world, "sky", "companion")


def hardened(world: World) -> World:
    """With ground that is all rigid, at the height of the undisturbed soil."""
    return _without(world, "soils", "bedrock", "cover")


def _without(world: World, *names: str) -> World:
    return World(**{name: getattr(world, name) for name in World.members if name not in names})
