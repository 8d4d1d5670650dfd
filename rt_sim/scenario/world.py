"""Builds the world of a scenario: its bodies, with their shapes and gravity, and its sky."""

import contextlib
import math

from rt_sim.core.tables import Table
from rt_sim.environment.appearance import Appearance
from rt_sim.environment.gravity import GRAVITATIONAL_CONSTANT
from rt_sim.environment.harmonics import Harmonics
from rt_sim.environment.harmonics_setup import prepare_harmonics
from rt_sim.environment.sky import NOBODY, Sky, place_of, turn_of
from rt_sim.environment.world import CentralBody, Companion, GroundHeat, Mascon, Sun, World
from rt_sim.geometry.shape import Shape
from rt_sim.maths.linear import as_vec3, norm, unit
from rt_sim.scenario.appearance import appearance_of
from rt_sim.scenario.bodies import Solid, blaming, initial_attitude, key_of, sky_names, solid_of
from rt_sim.scenario.epochs import ephemeris_time
from rt_sim.scenario.regolith import with_regolith
from rt_sim.scenario.schema.scenario import Scenario
from rt_sim.scenario.schema.sky import CENTRAL


def terms_of_world(scenario: Scenario) -> tuple[object, ...]:
    """All that `build_world` reads. Two scenarios whose terms are equal can share a world."""
    sim = scenario.sim
    times = sim.epoch, sim.rate, sim.duration, scenario.stated_duration, bool(scenario.all_ejecta)
    loose = [*scenario.soils.items()], scenario.sandbox
    sites = []
    if scenario.central_body and scenario.central_body.terrain:
        from rt_sim.scenario.maps.ground import sites_of

        sites = sites_of(scenario)
    return [*scenario.celestials.items()], scenario.sun, scenario.sky, times, loose, sites


def build_world(scenario: Scenario) -> World:
    """Quick once the shapes are in the cache, and their memory is shared between processes."""
    with contextlib.ExitStack() as stack:
        kernels = None
        if scenario.sky.kernels:
            from rt_sim.scenario.sky.kernels import loaded

            with blaming(scenario, "sky.kernels"):
                kernels = stack.enter_context(loaded(scenario.sky.kernels))
        solids = {name: solid_of(scenario, name, kernels) for name in scenario.celestials}
        sky = Sky()
        if sky_names(scenario):
            from rt_sim.scenario.sky.building import build_sky

            sky = build_sky(scenario, solids, kernels)
    if (central := solids.get(CENTRAL)) is None:
        return World(sun=_sun(scenario, sky), sky=sky)
    companion = Companion()
    if sky.parts.companion != NOBODY:
        name = sky_names(scenario)[sky.parts.companion]
        shape, gravity = solids[name].prepared.shape, solids[name].gravity
        companion = Companion(shape=shape, gravity=gravity, appearance=_appearance(scenario, name))
    world = World(
        body=_central_body(scenario, central, sky),
        shape=central.prepared.shape,
        relief=central.relief,
        gravity=central.gravity,
        gravity_shape=central.coarser.shape if central.coarser else Shape(),
        harmonics=_harmonics(central),
        mascons=_mascons(scenario),
        sun=_sun(scenario, sky),
        sky=sky,
        companion=companion,
        appearance=_appearance(scenario, CENTRAL),
    )
    return with_regolith(scenario, world) if scenario.soils or scenario.sandbox else world


def _appearance(scenario: Scenario, name: str) -> Appearance:
    with blaming(scenario, f"{key_of(name)}.albedo_map"):
        return appearance_of(scenario.celestials[name])


def _central_body(scenario: Scenario, solid: Solid, sky: Sky) -> CentralBody:
    given = scenario.central_body
    assert given
    pole = unit(as_vec3(given.pole))
    rate = 2 * math.pi / given.spin_period if isinstance(given.spin_period, float) else 0.0
    attitude = initial_attitude(pole, given.prime_meridian)
    if sky.parts.central != NOBODY:
        attitude, spin = turn_of(sky, sky.parts.central, 0.0)
        pole, rate = unit(spin) if any(spin) else pole, norm(spin)
    return CentralBody(
        present=True,
        gm=solid.gm,
        concentrated_gm=sum(mascon.gm for mascon in _mascons(scenario)),
        pole=pole,
        spin_rate=rate,
        initial_attitude=attitude,
        centroid=solid.prepared.measures.centroid,
        radius=solid.radius,
        thermal=GroundHeat(**dict(given.thermal)),
    )


def _harmonics(solid: Solid) -> Harmonics:
    if solid.coefficients is None:
        return Harmonics()
    return prepare_harmonics(solid.coefficients, solid.radius or solid.coefficients.radius)


def _mascons(scenario: Scenario) -> Table[Mascon]:
    given = scenario.central_body.mascons.values() if scenario.central_body else ()
    return Table.of(
        Mascon,
        (
            Mascon(
                position=as_vec3(m.position), gm=GRAVITATIONAL_CONSTANT * m.mass, radius=m.radius
            )
            for m in given
        ),
    )


def _sun(scenario: Scenario, sky: Sky) -> Sun:
    sun = Sun(epoch=ephemeris_time(scenario.sim.epoch) if scenario.sim.epoch else 0.0)
    if (given := scenario.sun) is not None:
        place = as_vec3(given.direction or place_of(sky, sky.parts.sun, 0.0)[0])
        sun.present, sun.direction = True, unit(place)
        sun.distance = given.distance if given.direction else norm(place)
    return sun
