"""The tables of flexible modes, tanks and batteries."""

import math
from typing import Any

from rt_sim.core.tables import Table
from rt_sim.dynamics.bodies import Mode, ModeState, Oscillator, Tank, TankState
from rt_sim.maths.linear import as_vec3, norm
from rt_sim.resources.battery import Battery, Charge
from rt_sim.scenario.assembly.layout import Layout, body_name
from rt_sim.scenario.schema.scenario import Scenario

Tables = dict[str, Table[Any]]


def mode_tables(scenario: Scenario, layout: Layout) -> Tables:
    modes, states = [], []
    for name, key in layout.modes:
        spec = scenario.vehicles[name].modes[key]
        modes.append(
            Mode(
                body=layout.body[body_name(name, spec.link)],
                frequency=math.tau * spec.frequency,
                damping_ratio=spec.damping_ratio,
                translation=spec.translation,
                rotation=spec.rotation,
            )
        )
        states.append(ModeState(displacement=spec.initial, rate=spec.initial_rate))
    return {
        "modes": Table.of(Mode, modes),
        "mode_states": Table.of(ModeState, states),
        "flexing": Table.blank(Oscillator, len(modes)),
    }


def tank_tables(scenario: Scenario, layout: Layout) -> Tables:
    """The tanks are left empty, to be filled along with their bodies."""
    tanks, states = Table.blank(Tank, len(layout.tanks)), Table.blank(TankState, len(layout.tanks))
    for (name, key), tank, state in zip(layout.tanks, tanks, states, strict=True):
        vehicle = scenario.vehicles[name]
        spec = vehicle.tanks[key]
        tank.body = layout.body[body_name(name, spec.link)]
        tank.position, tank.radius = as_vec3(spec.position), spec.radius
        if key not in vehicle.common_tanks:
            state.unspent = spec.propellant
        elif spec.propellant:
            tank.share = spec.propellant / vehicle.common_propellant
        if slosh := spec.slosh:
            tank.slosh_share, tank.damping_ratio = slosh.share, slosh.damping_ratio
            tank.frequency, tank.length = math.tau * (slosh.frequency or 0.0), slosh.length or 0.0
            tank.axis, aside = as_vec3(slosh.axis or (0, 0, 0)), as_vec3(slosh.initial)
            rise = tank.length - math.sqrt(max(tank.length**2 - norm(aside) ** 2, 0.0))
            state.slosh = aside + tank.axis * (rise - tank.axis @ aside)
    return {"tanks": tanks, "tank_states": states, "sloshing": Table.blank(Oscillator, len(tanks))}


def battery_tables(scenario: Scenario, layout: Layout, rings: dict[str, int]) -> Tables:
    batteries, charges = [], []
    for name in layout.batteries:
        spec = scenario.vehicles[name].battery
        assert spec
        batteries.append(
            Battery(
                vehicle=layout.vehicles.index(name),
                capacity=spec.capacity,
                base_load=spec.base_load,
                efficiency=spec.efficiency,
                max_charging=spec.max_charging or math.inf,
                restart=spec.restart * spec.capacity,
                node=layout.node_of(name, spec.node),
                ring=rings[f"power/{name}"],
            )
        )
        charges.append(Charge(stored=spec.charge * spec.capacity))
    return {"batteries": Table.of(Battery, batteries), "charges": Table.of(Charge, charges)}
