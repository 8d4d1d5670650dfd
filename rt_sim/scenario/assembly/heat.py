"""The tables of thermal networks, and the ground's temperatures at the start."""

import math

import numpy as np

from rt_sim.core.constants import STEFAN_BOLTZMANN
from rt_sim.core.tables import Table
from rt_sim.engine.heating import ground_under, load_ground
from rt_sim.engine.model import Model
from rt_sim.engine.operations import Climate, Heat
from rt_sim.engine.sight import eye_of
from rt_sim.environment.glow import GLIMPSES, Glimpse, look_round
from rt_sim.environment.sky import NOBODY, place_of
from rt_sim.environment.sunlight import full_sunlight, is_hidden
from rt_sim.environment.world import World
from rt_sim.maths.linear import cross
from rt_sim.maths.rotations import about, matrix
from rt_sim.resources.heat import (
    Balance,
    Coefficient,
    Face,
    Network,
    Networks,
    Node,
    Tie,
    Warmth,
    conduct,
)
from rt_sim.scenario.assembly.layout import Layout, body_name
from rt_sim.scenario.schema.operations import GROUND_NODE
from rt_sim.scenario.schema.scenario import Scenario

_LOOK_PERIOD = 1.0
"""In seconds, unless a frame is longer."""
_DEPTHS = 0.03 * (1.35 ** np.arange(16) - 1) / 0.35
"""Of the ground's nodes, in depths at which the day's wave falls by a factor of e."""
_LONGEST_DAY, _COLDEST = 1e8, 3.0
_HOURS, _DAYS = 240, 8


def build_heat(scenario: Scenario, layout: Layout, world: World, rings: dict[str, int]) -> Heat:
    nodes, warmths, ties, faces, climates = list[Node](), [], list[Tie](), list[Face](), []
    for name, vehicle in scenario.vehicles.items():
        if not vehicle.thermal:
            continue
        network = Network(first=len(nodes), first_tie=len(ties))
        for key, given in vehicle.thermal.items():
            node = Node(capacity=given.capacity, dissipation=given.dissipation)
            node.ring, node.first_face = rings[f"heat/{name}/{key}"], len(faces)
            if given.heater:
                node.heater_power, node.heater_below = given.heater.power, given.heater.below
            faces += [
                Face(
                    body=layout.body[body_name(name, face.link)],
                    position=face.position,
                    direction=face.direction,
                    absorbing_area=face.area * face.absorptivity,
                    emitting_area=face.area * face.emissivity,
                )
                for face in given.faces.values()
            ]
            node.last_face = len(faces)
            node.emitting_area = sum(face.emitting_area for face in faces[node.first_face :])
            ties += [
                Tie(
                    one=len(nodes),
                    other=layout.node_of(name, other),
                    conductance=given.conductors.get(other, 0.0),
                    radiative_area=given.radiative.get(other, 0.0),
                )
                for other in {**given.conductors, **given.radiative}
            ]
            nodes.append(node)
            warmths.append(Warmth(temperature=given.temperature))
        network.last, network.last_tie = len(nodes), len(ties)
        climates.append(
            Climate(
                vehicle=layout.vehicles.index(name),
                network=network,
                battery=layout.battery_of(name),
                period=max(1, round(_LOOK_PERIOD * scenario.sim.rate)),
            )
        )
    for climate in climates:
        if (
            ring := rings.get(f"heat/{layout.vehicles[climate.vehicle]}/{GROUND_NODE}")
        ) is not None:
            climate.column = _add_column(world, nodes, ties, ring)
    warmths += [Warmth(temperature=_COLDEST) for _ in nodes[len(warmths) :]]
    widest = max((n.last - n.first for c in climates for n in (c.network, c.column)), default=0)
    return Heat(
        climates=Table.of(Climate, climates),
        glimpses=Table.blank(Glimpse, GLIMPSES if climates and world.body.radius else 0),
        networks=Networks(
            nodes=Table.of(Node, nodes),
            warmths=Table.of(Warmth, warmths),
            ties=Table.of(Tie, ties),
            faces=Table.of(Face, faces),
            balances=Table.blank(Balance, len(nodes)),
            matrix=Table.blank(Coefficient, widest**2),
        ),
    )


def _solar_rate(world: World) -> float:
    """At which the body turns under the Sun, at t = 0."""
    rate = world.body.spin_rate
    if world.sky.parts.sun != NOBODY:
        place, velocity = place_of(world.sky, world.sky.parts.sun, 0.0)
        rate -= cross(place, velocity) @ world.body.pole / (place @ place)
    return math.copysign(max(abs(rate), math.tau / _LONGEST_DAY), rate)


def _add_column(world: World, nodes: list[Node], ties: list[Tie], ring: int) -> Network:
    """The top node lies at the surface itself."""
    ground, pace = world.body.thermal, math.sqrt(abs(_solar_rate(world)) / 2)
    column, gaps = Network(first=len(nodes), first_tie=len(ties)), np.diff(_DEPTHS)
    nodes += [Node(capacity=ground.inertia * size / pace) for size in np.convolve(gaps, [0.5, 0.5])]
    ties += [
        Tie(one=i, other=i + 1, conductance=ground.inertia * pace / gap)
        for i, gap in enumerate(gaps, column.first)
    ]
    column.last, column.last_tie = len(nodes), len(ties)
    nodes[column.first].emitting_area, nodes[column.first].ring = ground.emissivity, ring
    nodes[-1].dissipation = ground.heat_flow
    return column


def warm_ground(model: Model) -> None:
    """Give each column the temperatures that days like the first would have left in it."""
    heat, day = model.heat.networks, math.tau / abs(_solar_rate(model.world))
    for climate in model.heat.climates:
        if climate.column.last == 0:
            continue
        top, layers = (
            heat.warmths[climate.column.first],
            slice(climate.column.first, climate.column.last),
        )
        loads, states = _loads_of_a_day(model, climate), heat.warmths.array[layers]
        states["dissipated"] = heat.nodes.array["dissipation"][layers]
        income, node = np.mean(loads) + states["dissipated"].sum(), heat.nodes[climate.column.first]
        even = (income / (STEFAN_BOLTZMANN * node.emitting_area)) ** 0.25
        states["temperature"] = max(even, _COLDEST)
        for days_left in reversed(range(_DAYS)):
            history = []
            for top.sunlight in loads:
                top.surroundings = 0.0
                conduct(heat, climate.column, day / _HOURS, False)
                history.append(states["temperature"].copy())
            if days_left > 1:  # In the end, every depth has the same mean as the surface.
                means = np.mean(history, axis=0)
                states["temperature"] = np.maximum(
                    states["temperature"] + means[0] - means, _COLDEST
                )
        states["gained"] = 0.0


def _loads_of_a_day(model: Model, climate: Climate) -> list[float]:
    """The day that ends at t = 0, with the Sun as high above the equator as it is then."""
    world, top = model.world, model.heat.networks.warmths[climate.column.first]
    eye = eye_of(model, climate.vehicle)
    (_, place, normal), (now, flux) = ground_under(model, eye), full_sunlight(world, 0.0, eye)
    rate, flux, loads = _solar_rate(world), flux * world.sun.present, []
    for hour in range(_HOURS):
        angle = math.copysign(math.tau, rate) * (1 - (hour + 1) / _HOURS)
        to_sun = matrix(about(world.body.pole, angle if world.body.spin_rate else 0.0)) @ now
        is_lit = not is_hidden(world, 0.0, place, to_sun, 1e3 * world.body.radius)
        look_round(world, 0.0, eye, to_sun, flux, model.heat.glimpses)
        load_ground(model, climate, normal, flux * max(normal @ to_sun, 0.0) * is_lit)
        loads.append(top.sunlight + top.surroundings)
    return loads
