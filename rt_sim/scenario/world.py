"""Builds the world of a scenario: its central body, with shape and gravity, and its Sun."""

import logging
import math
from pathlib import Path

from rt_sim.core.vectors import X_AXIS, Z_AXIS, Quat, Vec3
from rt_sim.environment.gravity import GRAVITATIONAL_CONSTANT
from rt_sim.environment.gravity_setup import with_exact_sum
from rt_sim.environment.gravity_tables import Gravity
from rt_sim.environment.prepared import OpenMeshError, Prepared, prepared_file, prepared_rubble_pile
from rt_sim.environment.world import CentralBody, Sun, World
from rt_sim.maths.linear import as_vec3, norm, unit
from rt_sim.maths.rotations import compose, from_rotation_vector
from rt_sim.scenario.schema import world as schema
from rt_sim.scenario.schema.scenario import Scenario

EXACT_FACETS = 4096
"""With gravity = "auto", a shape of more facets than this takes the tree method."""

_FAR_CENTROID = 0.05  # Of the radius of a sphere of the same volume.
_DENSITIES = (100.0, 25_000.0)  # From under the fluffiest comet's to over the densest metal's.

_log = logging.getLogger("neohil")


def build_world(scenario: Scenario) -> World:
    """Quick once the shape is in the cache, and its memory is shared between processes."""
    sun = Sun()
    if scenario.sun is not None:
        direction = unit(as_vec3(scenario.sun.direction))
        sun = Sun(present=True, direction=direction, distance=scenario.sun.distance)
    given = scenario.central_body
    if given is None:
        return World(sun=sun)
    prepared = _prepared(scenario, given)
    _check_shape(scenario, given, prepared)
    pole = unit(as_vec3(given.pole))
    body = CentralBody(
        present=True,
        gm=_gm(given, prepared.measures.volume),
        pole=pole,
        spin_rate=2 * math.pi / given.spin_period if given.spin_period else 0.0,
        initial_attitude=_initial_attitude(pole, given.prime_meridian),
        centroid=prepared.measures.centroid,
        radius=prepared.measures.radius,
        albedo=given.albedo,
        restitution=given.surface.restitution,
        friction=given.surface.friction,
    )
    return World(body=body, shape=prepared.shape, gravity=_gravity(given, prepared), sun=sun)


def _prepared(scenario: Scenario, given: schema.CentralBody) -> Prepared:
    if not isinstance(given.shape, Path):
        return Prepared() if given.shape == "point" else prepared_rubble_pile(given.seed)
    assert given.shape_units is not None
    terrain = given.gravity == "none"
    try:
        return prepared_file(given.shape, given.shape_units, given.recentre, terrain=terrain)
    except OpenMeshError as error:
        message = f'{error}, or set central_body.gravity = "none"'
        raise scenario.error("central_body.shape", message) from None


def _check_shape(scenario: Scenario, given: schema.CentralBody, prepared: Prepared) -> None:
    measures = prepared.measures
    if not isinstance(given.shape, Path):
        return
    if not measures.closed:
        if given.recentre:
            raise scenario.error("central_body.recentre", "an open mesh has no centroid")
        return
    offset = norm(measures.centroid)
    if offset > _FAR_CENTROID * (3 * measures.volume / (4 * math.pi)) ** (1 / 3):
        _log.warning(
            f"{given.shape}: the centroid is {offset:.4g} m from the origin, about which the body "
            "turns; central_body.recentre = true moves the shape onto it"
        )
    density = _gm(given, measures.volume) / (GRAVITATIONAL_CONSTANT * measures.volume)
    if density > 0.0 and given.density is None and not _DENSITIES[0] < density < _DENSITIES[1]:
        _log.warning(
            f"{given.shape}: the mass given and a volume of {measures.volume:.4g} m^3 make a "
            f"density of {density:.4g} kg/m^3; check central_body.shape_units and the mass"
        )


def _gm(given: schema.CentralBody, volume: float) -> float:
    if given.gravity == "none":
        return 0.0
    return given.gm or GRAVITATIONAL_CONSTANT * (given.mass or (given.density or 0.0) * volume)


def _gravity(given: schema.CentralBody, prepared: Prepared) -> Gravity:
    if given.gravity == "none":
        return Gravity()
    small = len(prepared.shape.facets) <= EXACT_FACETS
    exact = given.gravity == "exact" or (given.gravity == "auto" and small)
    return with_exact_sum(prepared.gravity) if exact else prepared.gravity


def _initial_attitude(pole: Vec3, prime_meridian: float) -> Quat:
    """As the IAU has it: the meridian is counted from the equator's ascending node on x-y.

    A pole along z leaves no node, and the world's x stands in for it.
    """
    off_axis = math.hypot(pole.x, pole.y)
    node = math.atan2(pole.x, -pole.y) if off_axis > 1e-12 else 0.0
    tilted = compose(
        from_rotation_vector(Z_AXIS * node),
        from_rotation_vector(X_AXIS * math.atan2(off_axis, pole.z)),
    )
    return compose(tilted, from_rotation_vector(Z_AXIS * prime_meridian))
