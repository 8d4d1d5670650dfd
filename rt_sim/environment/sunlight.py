"""Sunlight at a point: where it comes from, how strong it is, and what shades it."""

import math

from rt_sim.core.constants import ASTRONOMICAL_UNIT
from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.core.vectors import Vec3
from rt_sim.environment.sky import place_of
from rt_sim.environment.world import World, cast_ray, toward_sun
from rt_sim.geometry.queries import ray

SOLAR_CONSTANT = 1361.0
"""In W/m² at 1 au: the IAU's nominal value (2015, resolution B3)."""


@job
def sunlight(world: World, t: float, p_W: Vec3) -> tuple[Vec3, float]:
    """The unit vector toward the Sun, and the flux in W/m². Shadows are sharp."""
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
    sky = world.sky
    if len(world.shape.facets) == 0 and _meets_sphere(-p_W, direction, world.body.radius, distance):
        return True
    for index in range(len(sky.bodies)):
        radius = sky.bodies[index].radius
        is_sphere = radius > 0.0 and index != sky.parts.companion
        if is_sphere and _meets_sphere(
            place_of(sky, index, t)[0] - p_W, direction, radius, distance
        ):
            return True
    return cast_ray(world, t, p_W, direction, distance)[0] < math.inf


SUNLIGHT_JOBS = (sunlight, is_hidden, ray)
"""For the `jobs` of a device or a force model that calls `sunlight`."""


@inline
def _meets_sphere(centre: Vec3, direction: Vec3, radius: float, limit: float) -> bool:
    aside = centre - direction * min(max(centre @ direction, 0.0), limit)
    return aside @ aside < radius * radius
