"""The infrared and the reflected sunlight that reach a place from the central body's ground."""

import math

from rt_sim.core.constants import STEFAN_BOLTZMANN
from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.core.records import Scratch, field
from rt_sim.core.tables import Table
from rt_sim.core.vectors import ZERO, Vec3
from rt_sim.environment.sunlight import is_hidden
from rt_sim.environment.world import World, body_rotation, spin
from rt_sim.geometry.queries import ray
from rt_sim.maths.linear import cross, norm, perpendicular, transpose, unit

GLIMPSES = 256
_GOLDEN_ANGLE = math.pi * (3.0 - math.sqrt(5.0))
_HALF_STORED = 1.8
"""The thermal parameter at which half of the day's heat is spread over the night; fitted to
conduction in depth."""


class Glimpse(Scratch):
    """The ground that lies one way. Its light is given as the flux on a face square to it."""

    direction: Vec3 = field("", "In W")
    distance: float = field("m", "To the ground; infinite for the sky")
    weight: float = field("", "Its solid angle, over pi")
    infrared: float = field("W/m^2", "From it")
    reflected: float = field("W/m^2", "From it")


@job
def look_round(
    world: World, t: float, eye: Vec3, to_sun: Vec3, flux: float, glimpses: Table[Glimpse]
) -> None:
    """Evenly over the cone that holds the body, which close to it is every direction."""
    radius, ground = world.body.radius, world.body.thermal
    R_WA, down = body_rotation(world, t), -unit(eye)
    depth = 1.0 - math.sqrt(1.0 - (radius / norm(eye)) ** 2) if norm(eye) > radius else 2.0
    across, turning = R_WA @ perpendicular(transpose(R_WA) @ down), spin(world, t)
    stored = _stored_share(world, flux, norm(turning))
    for k in range(len(glimpses)):
        glimpse, cosine = glimpses[k], 1.0 - depth * (k + 0.5) / len(glimpses)
        aside = across * math.cos(k * _GOLDEN_ANGLE) + cross(down, across) * math.sin(
            k * _GOLDEN_ANGLE
        )
        way = down * cosine + aside * math.sqrt(1.0 - cosine * cosine)
        glimpse.direction, glimpse.weight = way, 2.0 * depth / len(glimpses)
        glimpse.infrared = glimpse.reflected = 0.0
        glimpse.distance, normal = _ground_along(world, t, eye, way)
        if glimpse.distance < math.inf:
            light = flux * max(normal @ to_sun, 0.0)
            place = eye + way * glimpse.distance + normal * (1e-7 * radius)
            if light > 0.0 and is_hidden(world, t, place, to_sun, 1e3 * radius):
                light = 0.0
            usual = flux * _daily_mean(normal, to_sun, unit(turning))
            emitted = (1.0 - ground.bond_albedo) * (light + (usual - light) * stored)
            glimpse.infrared = (emitted + ground.heat_flow) * glimpse.weight
            glimpse.reflected = ground.bond_albedo * light * glimpse.weight


@inline
def _ground_along(world: World, t: float, eye: Vec3, way: Vec3) -> tuple[float, Vec3]:
    if len(world.shape.facets) > 0:
        R_WA = body_rotation(world, t)
        distance, facet = ray(world.shape, transpose(R_WA) @ eye, transpose(R_WA) @ way, math.inf)
        return distance, R_WA @ world.shape.facets[facet].normal if facet >= 0 else ZERO
    ahead = -(eye @ way)
    squared = world.body.radius**2 - (eye @ eye - ahead * ahead)
    if not (squared > 0.0 and ahead > math.sqrt(squared)):
        return math.inf, ZERO
    distance = ahead - math.sqrt(squared)
    return distance, unit(eye + way * distance)


@inline
def _stored_share(world: World, flux: float, rate: float) -> float:
    """By the thermal parameter of Spencer, Lebofsky and Sykes (Icarus 78, 1989)."""
    ground = world.body.thermal
    absorbed = (1.0 - ground.bond_albedo) * flux
    if absorbed == 0.0:
        return 0.0
    noon = math.pow(absorbed / (ground.emissivity * STEFAN_BOLTZMANN), 0.25)
    parameter = ground.inertia * math.sqrt(rate) * noon / absorbed
    return parameter / (parameter + _HALF_STORED)


@inline
def _daily_mean(normal: Vec3, to_sun: Vec3, pole: Vec3) -> float:
    """Of the cosine of the Sun's incidence, with no shadows but the night."""
    steady = (normal @ pole) * (to_sun @ pole)
    swing = norm(cross(normal, pole)) * norm(cross(to_sun, pole))
    if swing <= abs(steady):
        return max(steady, 0.0)
    sunset = math.acos(-steady / swing)
    return (steady * sunset + swing * math.sin(sunset)) / math.pi
