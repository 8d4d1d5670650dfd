"""Compiled loops for a survey of the ground: skylines, and how long the sky's bodies are seen."""

import math

from rt_sim.core.kernel import inline, kernel
from rt_sim.core.records import Record, field
from rt_sim.core.tables import Table
from rt_sim.core.threads import threaded
from rt_sim.core.vectors import Vec3
from rt_sim.environment.sky import NOBODY, place_of
from rt_sim.environment.sunlight import is_hidden
from rt_sim.environment.world import World, body_rotation, toward_sun
from rt_sim.geometry.maps.heights import HeightMap
from rt_sim.geometry.maps.skyline import skyline_between
from rt_sim.maths.compass import compass
from rt_sim.maths.linear import clamp, norm, transpose, unit

_NEAREST = 1e-3
"""Of the ground that counts, in cells."""


class Sighting(Record):
    t: float = field("s", "Time")
    place: Vec3 = field("m", "Of what is looked for, in A")
    radius: float = field("m", "Of its disc; zero if only its centre counts")
    size: float = field("m", "Within this of it, nothing hides it")


@kernel
def place_sightings(world: World, body: int, sightings: Table[Sighting]) -> None:
    """Of one of the sky's bodies; or with NOBODY, of the Sun."""
    for k in range(len(sightings)):
        t = sightings[k].t
        way, distance = toward_sun(world, t, Vec3(0.0, 0.0, 0.0))
        place = way * distance if body == NOBODY else place_of(world.sky, body, t)[0]
        sightings[k].place = transpose(body_rotation(world, t)) @ place


@inline
def _skyline(relief: HeightMap, eye: Vec3, level: Vec3, least: float, most: float) -> float:
    nearest = _NEAREST * abs(relief.grid.y_step)
    return skyline_between(relief, eye, level, nearest, least, most)


@kernel
def trace_skyline(relief: HeightMap, eye: Vec3, elevations: Table[float]) -> None:
    """At even azimuths, from north."""
    east, north, _ = compass(eye)
    for k in range(len(elevations)):
        azimuth = math.tau * k / len(elevations)
        level = north * math.cos(azimuth) + east * math.sin(azimuth)
        elevations[k] = _skyline(relief, eye, level, -0.5 * math.pi, 0.5 * math.pi)


@threaded
def mean_shares(
    world: World,
    eyes: Table[Vec3],
    sightings: Table[Sighting],
    shares: Table[float],
    own: int,
    threads: int,
) -> None:
    for index in range(own, len(eyes), threads):
        total = 0.0
        for k in range(len(sightings)):
            total += _share_seen(world, eyes[index], sightings[k])
        shares[index] = total / len(sightings)


@inline
def _share_seen(world: World, eye: Vec3, sighting: Sighting) -> float:
    """On a map, the skyline is taken to be level across the disc."""
    way, distance, up = unit(sighting.place - eye), norm(sighting.place - eye), unit(eye)
    if world.relief.grid.row_count == 0:
        R_WA = body_rotation(world, sighting.t)
        hidden = is_hidden(world, sighting.t, R_WA @ eye, R_WA @ way, distance - sighting.size)
        return 0.0 if hidden else 1.0
    level, size = way - up * (way @ up), sighting.radius / distance + 1e-12
    if norm(level) < 1e-9:
        return 1.0 if way @ up > 0.0 else 0.0
    elevation = math.atan2(way @ up, norm(level))
    ground = _skyline(world.relief, eye, unit(level), elevation - 1.001 * size, elevation + size)
    cut = clamp((ground - elevation) / size, -1.0, 1.0)
    return (math.acos(cut) - cut * math.sqrt(1.0 - cut * cut)) / math.pi
