"""Shadows with soft edges: how much of the Sun's disc, which is uniformly bright, reaches a face.

Each of the face's points looks at one point of the disc, so that together they cover both.
"""

import math

import numpy as np

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.core.records import Record, Scratch, field
from rt_sim.core.tables import Bundle, Table
from rt_sim.core.vectors import Vec3
from rt_sim.environment.sky import place_of
from rt_sim.environment.sunlight import is_hidden_nearby, meets_sphere
from rt_sim.environment.world import World, body_rotation, toward_sun
from rt_sim.geometry.maps.skyline import skyline_between
from rt_sim.geometry.queries import is_near_ray
from rt_sim.maths.linear import clamp, cross, norm, perpendicular, transpose, unit

SUN_RADIUS = 6.957e8
"""In metres: the IAU's nominal value (2015, resolution B3)."""
BEAMS = 144
_STEPS = 1, 89, 119, 119 * 89
"""Of two Fibonacci lattices, in which no two points share a row or a column."""
_ASIDE = 0.7
"""In the disc's radii: how far to each side of its centre a map's skyline is also found."""


class Spot(Record):
    x: float = field("", "Across the face, from -0.5 to 0.5")
    y: float = field("", "Likewise")
    right: float = field("", "On the disc, in its radii")
    up: float = field("", "Likewise")


class Beam(Scratch):
    point: Vec3 = field("m", "Where it ends, in W")
    is_lit: bool = field("", "Whether nothing has yet been found in its way")


class Beams(Bundle):
    spots: Table[Spot]
    beams: Table[Beam]


def make_beams() -> Beams:
    """Each point of the disc has a level strip of equal area, since horizons are mostly level."""
    spots, k = Spot.rows(BEAMS), np.arange(BEAMS)
    x, y, below, across = ((k * step % BEAMS + 0.5) / BEAMS for step in _STEPS)
    angle = np.linspace(-math.pi / 2, math.pi / 2, 4001)
    tilt = np.interp(below, 0.5 + (angle + np.sin(2 * angle) / 2) / math.pi, angle)
    spots["x"], spots["y"] = x - 0.5, y - 0.5
    spots["right"], spots["up"] = (2 * across - 1) * np.cos(tilt), np.sin(tilt)
    return Beams(spots=Table(Spot, spots), beams=Table.blank(Beam, BEAMS))


@job
def shade_by_bodies(
    world: World, light: Beams, t: float, centre: Vec3, x_side: Vec3, y_side: Vec3
) -> None:
    """Lay the beams over a face that has these sides in W, and put out those that are hidden."""
    way, distance = toward_sun(world, t, centre)
    reach, size = 0.5 * norm(x_side + y_side), SUN_RADIUS / distance
    right = unit(cross(way, centre)) if norm(cross(way, centre)) > 0.0 else perpendicular(way)
    right, up = right * size, cross(right, way) * size
    is_lit, is_plain = world.sun.present, not _may_eclipse(world, t, centre, way, reach, size)
    if is_plain and _may_shade(world, t, centre, way, reach, size):
        is_plain = reach == 0.0
        if is_plain:  # Four points of a square round the disc tell whether an edge crosses it.
            is_lit &= not is_hidden_nearby(world, t, centre, way, distance)
            for corner in (right + up, right - up, up - right, -right - up):
                is_plain &= (
                    is_hidden_nearby(world, t, centre, unit(way + corner), distance) != is_lit
                )
    for k in range(BEAMS):
        spot, beam = light.spots[k], light.beams[k]
        beam.point = centre + x_side * spot.x + y_side * spot.y
        beam.is_lit = is_lit if is_plain else world.sun.present
    if world.relief.grid.row_count > 0:
        shade_by_map(world, light, t, centre, reach)
    for k in range(0 if is_plain else BEAMS):
        spot, beam = light.spots[k], light.beams[k]
        if beam.is_lit:
            toward = unit(way + right * spot.right + up * spot.up)
            beam.is_lit = not is_hidden_nearby(world, t, beam.point, toward, distance)


@inline
def lit_share(light: Beams) -> float:
    count = 0
    for k in range(BEAMS):
        count += light.beams[k].is_lit
    return count / BEAMS


@inline
def _may_eclipse(world: World, t: float, p_W: Vec3, way: Vec3, reach: float, size: float) -> bool:
    """Whether a ball, or the ball that holds a second shape, is near the way to the Sun."""
    may = False
    for index in range(-1 if len(world.shape.facets) == 0 else 0, len(world.sky.bodies)):
        radius = world.body.radius if index < 0 else world.sky.bodies[index].radius
        if radius > 0.0:
            offset = -p_W if index < 0 else place_of(world.sky, index, t)[0] - p_W
            may |= meets_sphere(offset, way, radius + reach + size * norm(offset), math.inf)
    return may


@inline
def _may_shade(world: World, t: float, p_W: Vec3, way: Vec3, reach: float, size: float) -> bool:
    grid, R_AW = world.relief.grid, transpose(body_rotation(world, t))
    length = grid.near + reach if grid.row_count > 0 else norm(p_W) + world.body.radius
    return is_near_ray(world.shape, R_AW @ p_W, R_AW @ way, length, reach + size * length)


@job
def shade_by_map(world: World, light: Beams, t: float, centre: Vec3, reach: float) -> None:
    """From six skylines: at three azimuths, for the lowest and the highest that a point can be."""
    way, distance = toward_sun(world, t, centre)
    size, zenith, R_AW = SUN_RADIUS / distance, unit(centre), transpose(body_rotation(world, t))
    elevation, eye = math.asin(clamp(way @ zenith, -1.0, 1.0)), R_AW @ centre
    level = R_AW @ (way - zenith * (way @ zenith))
    if norm(level) < 2.0 * size:
        level = perpendicular(unit(eye)) * (2.0 * size)
    # These margins allow for a skyline that slopes by 45 degrees across the face or the disc.
    low, high = elevation - 1.5 * size, elevation + 1.5 * size
    if _skyline_from(world, eye, -1.5 * reach, level, low, low) <= low:
        return
    is_dark = _skyline_from(world, eye, 1.5 * reach, level, high, high) > high
    lows = highs = Vec3(high, high, high)
    if not is_dark:
        aside = unit(cross(level, eye)) * (_ASIDE * size)
        lows = highs = _three_skylines(world, eye, -reach, level, aside, low - 4.0 * size)
        if reach > 0.0:
            highs = _three_skylines(world, eye, reach, level, aside, low - 4.0 * size)
    for k in range(BEAMS):
        spot, beam = light.spots[k], light.beams[k]
        raised = 0.5 + 0.5 * ((beam.point - centre) @ zenith) / reach if reach > 0.0 else 0.0
        left, middle, right = lows + (highs - lows) * raised
        ground = (
            middle + ((right if spot.right > 0.0 else left) - middle) * abs(spot.right) / _ASIDE
        )
        beam.is_lit &= elevation + size * spot.up > ground


@inline
def _three_skylines(
    world: World, eye: Vec3, rise: float, level: Vec3, aside: Vec3, least: float
) -> Vec3:
    return Vec3(
        _skyline_from(world, eye, rise, level - aside, least, math.pi),
        _skyline_from(world, eye, rise, level, least, math.pi),
        _skyline_from(world, eye, rise, level + aside, least, math.pi),
    )


@inline
def _skyline_from(
    world: World, eye: Vec3, rise: float, level: Vec3, least: float, most: float
) -> float:
    """Of the ground beyond that which is near."""
    nearest, raised = world.relief.grid.near / norm(eye), eye + unit(eye) * rise
    return skyline_between(world.relief, raised, unit(level), nearest, least, most)
