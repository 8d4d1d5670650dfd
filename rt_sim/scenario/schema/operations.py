"""A vehicle's route over the ground, and its thermal nodes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import pydantic

from rt_sim.scenario.schema.base import (
    ORIGIN,
    Direction,
    Latitude,
    Longitude,
    Name,
    NonNegative,
    Number,
    Position,
    Positive,
    Section,
    Share,
    Unit,
    look_up,
    under,
    within,
)
from rt_sim.scenario.schema.parts import Power
from rt_sim.scenario.schema.time import Moment
from rt_sim.scenario.units import Refusal

if TYPE_CHECKING:
    from rt_sim.scenario.schema.scenario import Scenario
    from rt_sim.scenario.schema.vehicles import Vehicle

GROUND_NODE = "ground"
"""In the log, the name of the ground under a vehicle."""
_MOST_NODES = 200
_Temperature = Annotated[float, Unit("K"), Positive, within(0, 5000, "K")]
_Area = Annotated[float, Unit("m^2"), Positive]


class Waypoint(Section):
    """In the file's order.

    - latitude, longitude
    - wait: How long it stays there.
    """

    latitude: Latitude
    longitude: Longitude
    wait: Moment = 0.0


class Route(Section):
    """Of a [prescribed](surface-operations.md#long-runs) vehicle.

    - speed: Along the ground.
    - rolling_resistance: The pull that it needs, over the normal force.
    - efficiency: The work done, over the energy drawn.
    - node [the first]: The thermal node that takes the loss.
    """

    speed: Annotated[float, Unit("m/s"), Positive, within(0, 100, "m/s")]
    rolling_resistance: Annotated[Number, NonNegative] = 0.15
    efficiency: Annotated[Share, Positive] = 0.6
    node: str | None = None
    waypoints: dict[Name, Waypoint] = pydantic.Field(default_factory=dict)


class Heater(Section):
    """It draws from the battery, if there is one.

    - power, below: Its most; and the temperature at which it begins.
    """

    power: Annotated[Power, Positive]
    below: _Temperature


class Face(Section):
    """A flat surface, open to the sky and the ground.

    - link, position [the vehicle, origin]: Where it is.
    - direction, area: Its outward normal, and its size.
    - absorptivity, emissivity: For sunlight, and for infrared.
    """

    link: str | None = None
    position: Position = ORIGIN
    direction: Direction
    area: _Area
    absorptivity: Share
    emissivity: Share


class Node(Section):
    """A [thermal node](heat.md). A vehicle may have 200.

    - capacity, temperature: In J/K; and at the start.
    - dissipation: Steady heat that is not from the battery, as a crew's.
    - conductors, radiative: For other nodes by name: the conductance, in W/K; the area of exchange.
      State each on one of its two nodes.
    """

    capacity: Annotated[float, Unit("J/K"), Positive]
    temperature: _Temperature
    dissipation: Power = 0.0
    heater: Heater | None = None
    conductors: dict[Name, Annotated[float, Unit("W/K"), Positive]] = pydantic.Field(
        default_factory=dict
    )
    radiative: dict[Name, _Area] = pydantic.Field(default_factory=dict)
    faces: dict[Name, Face] = pydantic.Field(default_factory=dict)


def check_nodes(vehicle: Vehicle) -> None:
    nodes = vehicle.thermal
    if GROUND_NODE in nodes:
        raise Refusal("names the ground under it; choose another name", f"thermal.{GROUND_NODE}")
    if len(nodes) > _MOST_NODES:
        raise Refusal(f"has {len(nodes)} nodes, and {_MOST_NODES} is the most", "thermal")
    for name, node in nodes.items():
        for table in ("conductors", "radiative"):
            for other in getattr(node, table):
                with under("thermal", name, table, other):
                    if other == name or name in getattr(look_up(other, nodes, "node"), table):
                        raise ValueError("joins two nodes, and is stated on only one of them")
        for key, face in node.faces.items():
            if face.link is not None:
                with under("thermal", name, "faces", key, "link"):
                    look_up(face.link, vehicle.links, "link")
    owners = {f"devices.{name}": device for name, device in vehicle.devices.items()}
    for key, owner in {**owners, "battery": vehicle.battery, "route": vehicle.route}.items():
        with under(key, "node"):
            if (named := getattr(owner, "node", None)) is not None:
                look_up(named, nodes, "thermal node")
            elif key in owners and owners[key].kind.feels_heat and not nodes:
                raise ValueError("its vehicle has no thermal node; give it one")


def check_motion(vehicle: Vehicle) -> None:
    if vehicle.motion == "dynamic":
        for key in ("route", "upright"):
            if getattr(vehicle, key):
                raise Refusal('goes with motion = "prescribed"', key)
        return
    if vehicle.height is None:
        raise Refusal(
            "is required for prescribed motion, with a latitude and a longitude", "height"
        )
    for key in ("velocity", "angular_velocity"):
        if any(getattr(vehicle, key)):
            raise Refusal("must be zero, since its motion is prescribed", key)
    for key in ("modes", "forces", "tanks", "propellant"):
        if getattr(vehicle, key):
            raise Refusal("would do nothing, since its motion is prescribed; leave it out", key)
    for name, link in vehicle.links.items():
        if link.joint == "free":
            raise Refusal("cannot be free, since its motion is prescribed", f"links.{name}.joint")
    for name, device in vehicle.devices.items():
        if device.tether or device.payload:
            raise Refusal(
                'holds a tether or a payload, so needs motion = "dynamic"', f"devices.{name}"
            )


def check_prescribed_alone(scenario: Scenario) -> None:
    """Nothing could push back on what is tied to one."""
    for name, vehicle in scenario.vehicles.items():
        if vehicle.motion == "prescribed" and scenario.sandbox:
            raise Refusal(
                'must be "dynamic" in a scenario that has a sandbox', f"vehicles.{name}.motion"
            )
    ties = {f"vehicles.{n}.stowed_on": v.stowed_on for n, v in scenario.vehicles.items()}
    for name, tether in scenario.tethers.items():
        ties |= {f"tethers.{name}.host": tether.host, f"tethers.{name}.payload": tether.payload}
    for name, device in scenario.devices.items():
        ties[f"vehicles.{name.replace('.', '.devices.')}.payload"] = device.payload
    for key, body in ties.items():
        if body and scenario.vehicles[body.split(".")[0]].motion == "prescribed":
            raise Refusal(f'ties it to {body}, which then needs motion = "dynamic"', key)
