"""Sunlight at a point: where it comes from, how strong it is, and what shades it."""

import math

from rt_sim.core.constants import ASTRONOMICAL_UNIT
from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.core.vectors import Vec3
from rt_sim.environment.sky import NOBODY, place_of
from rt_sim.environment.world import World, body_rotation, cast_at_companion, cast_ray, toward_sun
from rt_sim.geometry.maps.skyline import skyline
from rt_sim.geometry.queries import ray
from rt_sim.maths.linear import norm, transpose, unit
from rt_sim.maths.rotations import angle_between

SOLAR_CONSTANT = 1361.0
"""In W/m² at 1 au: the IAU's nominal value (2015, resolution B3)."""


@job
def sunlight(world: World, t: float, p_W: Vec3) -> tuple[Vec3, float]:
    """The unit vector toward the Sun, and the flux in W/m². Here the Sun is a point."""
    direction, distance = toward_sun(world, t, p_W)
    if not world.sun.present or is_hidden(world, t, p_W, direction, distance):
        return direction, 0.0
    return full_sunlight(world, t, p_W)


@inline
def full_sunlight(world: World, t: float, p_W: Vec3) -> tuple[Vec3, float]:
    """The same, with no shadows."""
    direction, distance = toward_sun(world, t, p_W)
    return direction, SOLAR_CONSTANT * (ASTRONOMICAL_UNIT / distance) ** 2


@job
def is_hidden(world: World, t: float, p_W: Vec3, direction: Vec3, distance: float) -> bool:
    """Whether a shape, or a body that has a radius, lies within a distance along a unit vector."""
    if is_hidden_nearby(world, t, p_W, direction, distance):
        return True
    return world.relief.grid.row_count > 0 and is_hidden_by_map(world, t, p_W, direction, distance)


@job
def is_hidden_nearby(world: World, t: float, p_W: Vec3, direction: Vec3, distance: float) -> bool:
    """The same; but of ground that has a map, only that which is near counts."""
    sky = world.sky
    if len(world.shape.facets) == 0 and meets_sphere(-p_W, direction, world.body.radius, distance):
        return True
    for index in range(len(sky.bodies)):
        radius = sky.bodies[index].radius
        is_sphere = radius > 0.0 and index != sky.parts.companion
        if is_sphere and meets_sphere(
            place_of(sky, index, t)[0] - p_W, direction, radius, distance
        ):
            return True
    if world.relief.grid.row_count > 0 and distance > world.relief.grid.near:
        is_second = sky.parts.companion != NOBODY
        if is_second and cast_at_companion(world, t, p_W, direction, distance)[0] < math.inf:
            return True
        distance = world.relief.grid.near
    return cast_ray(world, t, p_W, direction, distance)[0] < math.inf


@job
def is_hidden_by_map(world: World, t: float, p_W: Vec3, direction: Vec3, distance: float) -> bool:
    """Near each end the shape decides, as it has detail that the map lacks."""
    grid, R_AW = world.relief.grid, transpose(body_rotation(world, t))
    eye, way = R_AW @ p_W, R_AW @ direction
    end = eye + way * min(distance, 1e6 * grid.radius)
    if distance <= grid.near:
        return False
    is_low = norm(end) < grid.radius + grid.highest + grid.near
    if is_low and ray(world.shape, end, -way, grid.near)[1] >= 0:
        return True
    if distance <= 2.0 * grid.near:
        return False
    if norm(end) < norm(eye):  # From the lower end, the line is the less steep.
        eye, end, way = end, eye, -way
    rise = way @ unit(eye)
    level = way - unit(eye) * rise
    if norm(level) < 1e-9:
        return rise < 0.0
    nearest = angle_between(eye, eye + way * grid.near)
    farthest, slope = angle_between(eye, end - way * grid.near), rise / norm(level)
    return skyline(world.relief, eye, unit(level), (nearest, farthest), (slope, slope)) > slope


SUNLIGHT_JOBS = (sunlight, is_hidden, is_hidden_nearby, ray)
"""For the `jobs` of a device or a force model that calls `sunlight`."""


@inline
def meets_sphere(centre: Vec3, direction: Vec3, radius: float, limit: float) -> bool:
    aside = centre - direction * min(max(centre @ direction, 0.0), limit)
    return aside @ aside < radius * radius
