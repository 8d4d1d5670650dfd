"""One body of a scenario: its shape, its mass and its own gravity."""

from __future__ import annotations

import contextlib
import dataclasses
import logging
import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from rt_sim.core.vectors import X_AXIS, Z_AXIS, Quat, Vec3
from rt_sim.environment.field_files import read_field
from rt_sim.environment.gravity import GRAVITATIONAL_CONSTANT
from rt_sim.environment.gravity_setup import with_exact_sum
from rt_sim.environment.gravity_tables import Gravity
from rt_sim.environment.harmonics_setup import Coefficients, coefficients_of
from rt_sim.environment.prepared import (
    OpenMeshError,
    Prepared,
    prepared_box,
    prepared_ellipsoid,
    prepared_file,
    prepared_patch,
    prepared_rubble_pile,
    prepared_subdivision,
)
from rt_sim.geometry.maps.heights import HeightMap
from rt_sim.geometry.patches import Crater, Patch
from rt_sim.geometry.shape import mesh_of
from rt_sim.maths.linear import norm
from rt_sim.maths.rotations import compose, from_rotation_vector
from rt_sim.scenario.schema.celestial import Celestial
from rt_sim.scenario.schema.central_body import CentralBody
from rt_sim.scenario.schema.sky import CENTRAL, SUN
from rt_sim.scenario.sky import planets

if TYPE_CHECKING:
    from rt_sim.scenario.schema.scenario import Scenario
    from rt_sim.scenario.sky.kernels import Kernels

EXACT_FACETS = 4096
"""With gravity = "auto", a shape of more facets than this takes the tree method."""

_FAR_CENTROID = 0.05  # Of the radius of a sphere of the same volume.
_DENSITIES = (100.0, 25_000.0)  # From under the fluffiest comet's to over the densest metal's.
_UNLIKE = 0.1  # Shapes or masses that differ by this share are probably not of one body.

_log = logging.getLogger("neohil")


@dataclasses.dataclass(frozen=True)
class Solid:
    prepared: Prepared
    coarser: Prepared | None
    """The shape of its gravity, if that is another."""
    coefficients: Coefficients | None
    gravity: Gravity
    gm: float
    """With its mass concentrations."""
    radius: float
    relief: HeightMap


def key_of(name: str) -> str:
    return name if name in (CENTRAL, SUN) else f"bodies.{name}"


@contextlib.contextmanager
def blaming(scenario: Scenario, key: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise scenario.error(key, str(error)) from None


def sky_names(scenario: Scenario) -> list[str]:
    """Of the bodies that are sampled, in the order of the sky's table."""
    central, sun = scenario.central_body, scenario.sun
    names = [CENTRAL] if central and not central.turns_uniformly else []
    return (
        names + ([SUN] if sun and (sun.direction is None or sun.pulls) else []) + [*scenario.bodies]
    )


def earth_of(scenario: Scenario) -> int | None:
    """Its place among the sky's bodies."""
    names = [name for name, body in scenario.bodies.items() if body.is_earth]
    return sky_names(scenario).index(names[0]) if names else None


def solid_of(scenario: Scenario, name: str, kernels: Kernels | None) -> Solid:
    given, key = scenario.celestials[name], key_of(name)
    relief = HeightMap()
    if isinstance(given, CentralBody) and given.terrain:
        from rt_sim.scenario.maps.ground import globe_of, map_of

        relief = map_of(scenario)
        prepared = globe_of(given, relief)
    else:
        prepared = _prepared(scenario, key, given, "shape")
    coarser = coefficients = None
    concentrated = 0.0
    if isinstance(given, CentralBody):
        coarser = _coarser(scenario, given, prepared) if given.gravity_shape else None
        coefficients = _coefficients(given, coarser or prepared)
        concentrated = GRAVITATIONAL_CONSTANT * sum(each.mass for each in given.mascons.values())
    whole = prepared if prepared.measures.closed else coarser or prepared
    with blaming(scenario, f"{key}.spice" if given.spice else key):
        gm = _gm(given, whole.measures.volume, coefficients, kernels)
    if concentrated and not gm + concentrated > 0:
        raise scenario.error(f"{key}.mascons", "they take away more than the body's whole mass")
    _check_shape(scenario, key, given, prepared, gm)
    gravity = Gravity() if coefficients else _gravity(given, coarser or prepared)
    if isinstance(given, CentralBody) and given.is_refined:
        prepared, coarser = _refined(scenario, given, prepared, relief), coarser or prepared
    if given.gravity == "point" and key != CENTRAL:
        raise scenario.error(
            f"{key}.gravity", '"point" is for the central body; leave out the shape'
        )
    radius = given.radius or prepared.measures.radius
    return Solid(prepared, coarser, coefficients, gravity, gm + concentrated, radius, relief)


def _prepared(scenario: Scenario, key: str, given: Celestial, which: str) -> Prepared:
    match getattr(given, which):
        case "point":
            return Prepared()
        case "rubble_pile":
            return prepared_rubble_pile(given.seed, given.facets)
        case "ellipsoid":
            assert given.extents
            return prepared_ellipsoid(given.extents, given.facets)
        case "box":
            assert given.extents
            return prepared_box(given.extents)
    assert given.shape_units is not None
    terrain = given.gravity == "none" or (which == "shape" and _has_other_gravity(given))
    try:
        return prepared_file(
            getattr(given, which), given.shape_units, given.recentre, terrain=terrain
        )
    except OpenMeshError as error:
        raise scenario.error(f"{key}.{which}", f'{error}, or set {key}.gravity = "none"') from None


def _refined(
    scenario: Scenario, given: CentralBody, ground: Prepared, relief: HeightMap
) -> Prepared:
    if given.terrain:
        from rt_sim.scenario.maps.ground import ground_of

        with blaming(scenario, f"{CENTRAL}.terrain.detail"):
            ground = ground_of(scenario, relief, ground)
    if given.subdivisions:
        with blaming(scenario, f"{CENTRAL}.subdivisions"):
            ground = prepared_subdivision(ground, given.subdivisions, given.roughness, given.seed)
    for name, terms in given.patches.items():
        measured = None
        if terms.shape and given.shape_units:
            measured = prepared_file(terms.shape, given.shape_units, terrain=True).shape
        keys = {key: value for key, value in terms if key != "shape"}
        keys["rim_resolution"] = terms.rim_resolution or terms.resolution
        keys["crater"] = terms.crater and Crater(**dict(terms.crater))
        with blaming(scenario, f"{CENTRAL}.patches.{name}"):
            ground = prepared_patch(ground, Patch(**keys), measured)
    return ground


def _has_other_gravity(given: Celestial) -> bool:
    """Then a patch of terrain may stand for the surface."""
    return isinstance(given, CentralBody) and bool(
        given.gravity_shape or (given.harmonics and given.harmonics.file)
    )


def _coarser(scenario: Scenario, given: CentralBody, fine: Prepared) -> Prepared:
    coarser = _prepared(scenario, CENTRAL, given, "gravity_shape")
    if fine.measures.closed and abs(coarser.measures.volume / fine.measures.volume - 1) > _UNLIKE:
        volumes = f"{coarser.measures.volume:.4g} m^3, and the shape's {fine.measures.volume:.4g}"
        message = f"its volume is {volumes}; they must be one body, in one unit"
        raise scenario.error(f"{CENTRAL}.gravity_shape", message)
    return coarser


def _coefficients(given: CentralBody, prepared: Prepared) -> Coefficients | None:
    if given.harmonics is None:
        return None
    if given.harmonics.file:
        return read_field(given.harmonics.file, given.harmonics.degree)
    return coefficients_of(mesh_of(prepared.shape), given.harmonics.degree or 0)


def _check_shape(
    scenario: Scenario, key: str, given: Celestial, prepared: Prepared, gm: float
) -> None:
    measures = prepared.measures
    if not isinstance(given.shape, Path):
        return
    if not measures.closed:
        if given.recentre:
            raise scenario.error(f"{key}.recentre", "an open mesh has no centroid")
        return
    offset = norm(measures.centroid)
    if offset > _FAR_CENTROID * (3 * measures.volume / (4 * math.pi)) ** (1 / 3):
        _log.warning(
            f"{given.shape}: the centroid is {offset:.4g} m from the origin, about which the body "
            f"turns; {key}.recentre = true moves the shape onto it"
        )
    density = gm / (GRAVITATIONAL_CONSTANT * measures.volume)
    if density > 0.0 and given.density is None and not _DENSITIES[0] < density < _DENSITIES[1]:
        _log.warning(
            f"{given.shape}: the mass given and a volume of {measures.volume:.4g} m^3 make a "
            f"density of {density:.4g} kg/m^3; check {key}.shape_units and the mass"
        )


def _gm(
    given: Celestial, volume: float, field: Coefficients | None, kernels: Kernels | None
) -> float:
    """That which is given; or else a field's, a kernel's or a planet's."""
    if given.gravity == "none":
        return 0.0
    of_the_field = field.gm if field else None
    if gm := given.gm or GRAVITATIONAL_CONSTANT * (given.mass or (given.density or 0.0) * volume):
        if of_the_field and abs(gm / of_the_field - 1) > _UNLIKE:
            raise ValueError(
                f"its GM is {gm:.6g} m^3/s^2, and that of its harmonics {of_the_field:.6g}; "
                "they are not of one body"
            )
        return gm
    of_a_kernel = kernels.gm_of(given.spice) if kernels and given.spice else None
    if gm := of_the_field or of_a_kernel or planets.GM.get(str(given.planet), 0.0):
        return gm
    raise ValueError("its mass is not known; give its mass or gm, or a kernel that has its GM")


def _gravity(given: Celestial, prepared: Prepared) -> Gravity:
    if given.gravity in ("none", "point"):
        return Gravity()
    small = len(prepared.shape.facets) <= EXACT_FACETS
    exact = given.gravity == "exact" or (given.gravity == "auto" and small)
    return with_exact_sum(prepared.gravity) if exact else prepared.gravity


def initial_attitude(pole: Vec3, prime_meridian: float) -> Quat:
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
