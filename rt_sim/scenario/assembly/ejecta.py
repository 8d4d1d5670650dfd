"""Drawing each particle's launch from the scenario's seed."""

import math

import numpy as np

from rt_sim.core.tables import Table
from rt_sim.environment.world import World
from rt_sim.geometry.mesh import Reals
from rt_sim.maths.random import stream_key
from rt_sim.scenario.schema.scenario import Scenario
from rt_sim.surface.ejecta import Ejecta, Launch, Particle, Spray, Throw
from rt_sim.surface.grains.records import Grain

_ESCAPE_RADII = 10.0


def build_ejecta(scenario: Scenario, world: World, grains: Table[Grain]) -> Ejecta:
    if (given := scenario.all_ejecta) is None:
        return Ejecta()
    if (given.range or math.inf) <= world.body.radius:
        raise scenario.error("ejecta.range", f"must lie beyond the body, {world.body.radius:.4g} m")
    count = given.particles * given.touches
    rng = np.random.default_rng(stream_key(scenario.sim.seed, "ejecta"))
    by_speed, by_angle, by_heading, by_radius, by_delay = rng.random((count, 5)).T
    speed = _power_law(by_speed, *given.speeds, given.speed_power)
    lean, heading = np.interp(by_angle, (0, 1), given.angles), math.tau * by_heading
    way = [np.sin(lean) * np.cos(heading), np.sin(lean) * np.sin(heading), np.cos(lean)]
    launches = Launch.rows(count)
    launches["delay"], launches["velocity"] = given.duration * by_delay, (way * speed).T
    launches["radius"] = _power_law(by_radius, *given.radii, 0.0)
    area_by_mass = 0.75 / (given.density * launches["radius"])
    launches["lightness"] = area_by_mass * given.pressure_coefficient
    launches["area"] = area_by_mass * given.mass / given.particles
    singles = Launch.rows(len(grains))
    singles["radius"], singles["area"] = grains.array["size"], math.pi * grains.array["size"] ** 2
    singles["lightness"] = singles["area"] / grains.array["mass"] * given.pressure_coefficient
    spray = Spray(
        count=given.particles,
        range=given.range or _ESCAPE_RADII * world.body.radius,
        **given.model_dump(include={*Spray.fields} - {"range"}),
    )
    return Ejecta(
        spray=spray,
        throws=Table.blank(Throw, given.touches),
        launches=Table(Launch, np.concatenate([launches, singles])),
        particles=Table.blank(Particle, count + len(grains)),
    )


def _power_law(shares: Reals, least: float, most: float, power: float) -> Reals:
    """The share that is above x falls as x to minus this power; or, for 0, as its logarithm."""
    if abs(power) < 1e-6:
        return np.asarray(least * (most / least) ** shares)
    return np.asarray(least * (1 + shares * ((most / least) ** -power - 1)) ** (-1 / power))
