"""Samples the motion of every body that needs it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from rt_sim.environment.sky import Parts, Sky, SkyBody
from rt_sim.geometry.shape import mesh_of
from rt_sim.maths.linear import as_vec3, unit
from rt_sim.scenario.bodies import Solid, blaming, initial_attitude, key_of, sky_names
from rt_sim.scenario.epochs import ephemeris_time
from rt_sim.scenario.schema.sky import CENTRAL, SUN
from rt_sim.scenario.sky import turning
from rt_sim.scenario.sky.ephemeris import Ephemeris
from rt_sim.scenario.sky.planets import SUN_GM
from rt_sim.scenario.sky.sampling import Sampler
from rt_sim.surface.ejecta import LONGEST_STEP

if TYPE_CHECKING:
    from rt_sim.scenario.schema.scenario import Scenario
    from rt_sim.scenario.sky.kernels import Kernels


def build_sky(scenario: Scenario, solids: Mapping[str, Solid], kernels: Kernels | None) -> Sky:
    # A run that is cut shorter has the same samples, and so the same bits.
    span = max(scenario.stated_duration, scenario.sim.duration) + 1 / scenario.sim.rate
    span += LONGEST_STEP if scenario.all_ejecta else 0.0
    ephemeris = Ephemeris(scenario, kernels, {n: solid.gm for n, solid in solids.items()}, span)
    sampler, parts, bodies = Sampler(span), Parts(), []
    for index, name in enumerate(sky_names(scenario)):
        body = SkyBody()
        with blaming(scenario, key_of(name)):
            if name == SUN:
                parts.sun, body.path = index, sampler.path(_path_of_sun(scenario, ephemeris))
                body.gm = SUN_GM * (scenario.sun is not None and scenario.sun.pulls is not False)
            elif name == CENTRAL:
                parts.central = index
            else:
                body.gm, body.radius = solids[name].gm, solids[name].radius
                body.path = sampler.path(ephemeris.seen_from_centre(name))
                if len(solids[name].prepared.shape.facets):
                    parts.companion = index
            if name != SUN and scenario.celestials[name].has_spin:
                body.turning = sampler.turning(
                    _turning(scenario, name, solids[name], ephemeris, span)
                )
        parts.pulls |= body.gm > 0
        bodies.append(body)
    return sampler.sky(parts, bodies)


def _path_of_sun(scenario: Scenario, ephemeris: Ephemeris) -> turning.Motion:
    assert scenario.sun
    if scenario.sun.direction is None:
        return ephemeris.seen_from_centre(SUN)
    fixed = np.append(scenario.sun.distance * np.array(scenario.sun.direction), np.zeros(3))
    return lambda times: np.tile(fixed, (len(times), 1))


def _turning(
    scenario: Scenario, name: str, solid: Solid, ephemeris: Ephemeris, span: float
) -> turning.Motion:
    given = scenario.celestials[name]
    if given.spice_frame:
        return ephemeris.frame_of(name)
    if given.spin_period == "lunar":
        return turning.lunar(ephemeris_time(str(scenario.sim.epoch)))
    if given.spin_period == "locked":
        return turning.locked(ephemeris.leg(name))
    pole = unit(as_vec3(given.pole))
    first = initial_attitude(pole, given.prime_meridian)
    if given.tumble is None:
        return turning.uniform(
            first, pole * (math.tau / given.spin_period if given.spin_period else 0)
        )
    if not solid.prepared.measures.closed:
        raise ValueError("an open mesh has no inertia, so it cannot tumble")
    inertia = mesh_of(solid.prepared.shape).solid.inertia
    return turning.tumbling(first, np.array(given.tumble), inertia, span)
