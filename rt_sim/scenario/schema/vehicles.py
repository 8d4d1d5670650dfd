"""`[vehicles.NAME]` and `[tethers.NAME]`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Annotated, Any, Literal, Self

import pydantic

from rt_sim.scenario.schema.base import (
    ORIGIN,
    UNTURNED,
    Attitude,
    File,
    Flag,
    Integer,
    Latitude,
    Length,
    Longitude,
    Name,
    NonNegative,
    Place,
    Position,
    Positive,
    Section,
    Triple,
    Unit,
    look_up,
    under,
    within,
)
from rt_sim.scenario.schema.bodies import Body, Link
from rt_sim.scenario.schema.devices import DeviceSpec, ForceSpec
from rt_sim.scenario.schema.fitting import (
    check_couplings,
    check_inertias,
    check_joint_devices,
    check_supplies,
)
from rt_sim.scenario.schema.flight_software import FlightSoftware
from rt_sim.scenario.schema.operations import Node, Route, check_motion, check_nodes
from rt_sim.scenario.schema.parts import Battery, Mode, Tank
from rt_sim.scenario.schema.rings import with_rings_made
from rt_sim.scenario.units import Refusal

OWN_BODY = "body"
"""As a part that touches, the name of a vehicle's own `collider`."""
_OVER_THE_GROUND = "latitude longitude height on_surface"


def _read_urdf(path: Path) -> dict[str, Any]:
    from rt_sim.scenario.urdf.tree import vehicle_keys

    return vehicle_keys(path)


class Vehicle(Body):
    """A spacecraft, a lander, a rover or a payload.

    - urdf [none]: A [URDF file](vehicles.md#from-urdf), which gives its mass and its links.
    - mass: Of its own body, with its `propellant` and wheels but not its links or what is in its
      tanks.
    - inertia: Likewise. No principal moment may exceed the sum of the other two.
    - center_of_mass: In the vehicle's frame.
    - propellant: The part of `mass` that thrusters can burn. It leaves from the centre of mass.
      This or tanks are required if a thruster has a specific impulse.
    - frame: Or `"body_fixed"`: the frame of the next four keys.
    - position: Required near a central body, unless the vehicle is placed in one of the ways below.
    - velocity
    - attitude: Vehicle to frame.
    - angular_velocity: In the vehicle's own axes.
    - oem: In place of `position` and `velocity`: an [orbit ephemeris
      message](export.md#starting-from-an-oem).
    - latitude, longitude: Planetocentric, east positive. In place of `position`, with one of the
      next two keys, they suit any shape.
    - relative_to [the central body]: One of the `[bodies]`, from which the start is given, and in
      whose frame `body_fixed` is logged.
    - height: Above the outermost ground there, along the radius.
    - on_surface: At rest on the ground there. Needs a collider. `attitude` is then from a frame
      with +z along the ground's normal and +x east.
    - stowed_on: Another vehicle, to which this is latched until a winch or a latch releases it.
      `position` and `attitude` are then in that vehicle's frame.
    - motion: Or [`"prescribed"`](surface-operations.md#long-runs), which needs a `height`.
      `attitude` is then from a frame with +z up and +x east, or along its route.
    - upright: If prescribed: it does not tilt with the ground.
    - sight_from: The place of its eye or its antenna, for lines of sight.
    - self_contact: Its own links collide, unless one joint joins them.
    - flight_software [the scenario's]: A program that flies this vehicle alone, on a computer of
      its own. Its keys are those of `[flight_software]`.
    """

    importers = MappingProxyType({"urdf": _read_urdf})
    alternatives = (
        ("position stowed_on", _OVER_THE_GROUND),
        ("position stowed_on latitude", "oem"),
        ("height", "on_surface"),
        ("propellant", "tanks"),
    )

    propellant: Annotated[float, Unit("kg"), NonNegative] | None = None
    frame: Literal["world", "body_fixed"] = "world"
    relative_to: str | None = None
    position: Position = ORIGIN
    velocity: Annotated[Triple, Unit("m/s")] = ORIGIN
    attitude: Attitude = UNTURNED
    angular_velocity: Annotated[Triple, Unit("rad/s")] = ORIGIN
    latitude: Latitude | None = None
    longitude: Longitude | None = None
    height: Annotated[Length, NonNegative] | None = None
    on_surface: Flag = False
    motion: Literal["dynamic", "prescribed"] = "dynamic"
    upright: Flag = False
    route: Route | None = None
    sight_from: Position = ORIGIN
    stowed_on: str | None = None
    self_contact: Flag = False
    oem: File | None = None
    """The scenario puts a position and a velocity in its place."""
    links: dict[Name, Link] = pydantic.Field(default_factory=dict)
    modes: dict[Name, Mode] = pydantic.Field(default_factory=dict)
    tanks: dict[Name, Tank] = pydantic.Field(default_factory=dict)
    battery: Battery | None = None
    thermal: dict[Name, Node] = pydantic.Field(default_factory=dict)
    devices: dict[Name, DeviceSpec] = pydantic.Field(default_factory=dict)
    forces: dict[Name, ForceSpec] = pydantic.Field(default_factory=dict)
    flight_software: FlightSoftware | None = None
    """On a computer of its own, in place of the scenario's."""

    @pydantic.field_validator("links")
    @classmethod
    def _parents_first(cls, links: dict[str, Link]) -> dict[str, Link]:
        links = with_rings_made(links)
        parents = {name: link.parent for name, link in links.items()}
        return {name: links[name] for name in parents_first(parents, "link", "parent")}

    @pydantic.model_validator(mode="after")
    def _check_start(self) -> Self:
        if self.relative_to is not None and (self.latitude is not None or self.stowed_on):
            cure = "to start on or over another body, make it the central body"
            raise Refusal(f"goes with a position; {cure}", "relative_to")
        if self.oem and (any(self.velocity) or self.frame != "world"):
            raise Refusal('gives the position and the velocity, with frame = "world"', "oem")
        above = self.height is not None or self.on_surface
        if above or self.latitude is not None or self.longitude is not None:
            for key in ("latitude", "longitude"):
                if getattr(self, key) is None:
                    raise Refusal('is required to start over the ground, as "30 deg"', key)
            if not above:
                raise Refusal("is required with a latitude, unless on_surface = true", "height")
        if self.on_surface or self.stowed_on is not None:
            place = "on the surface" if self.on_surface else f"on {self.stowed_on}"
            for key in ("velocity", "angular_velocity"):
                if any(getattr(self, key)):
                    raise Refusal(f"must be zero, since the vehicle starts at rest {place}", key)
        return self

    @pydantic.model_validator(mode="after")
    def _check_parts(self) -> Self:
        if self.propellant is not None and self.propellant >= self.mass:
            raise Refusal(f"is part of the mass, so must be under {self.mass:g} kg", "propellant")
        for group in ("devices", "forces", "modes", "tanks"):
            for name, part in getattr(self, group).items():
                if part.link is not None:
                    with under(group, name, "link"):
                        look_up(part.link, self.links, "link")
        for name in self.colliders.keys() & {*self.links, *([OWN_BODY] if self.collider else [])}:
            raise Refusal("names another part of the vehicle too; rename it", f"colliders.{name}")
        for name, device in self.devices.items():
            self._check_feeling(name, device)
        check_couplings(self)
        check_joint_devices(self)
        check_supplies(self)
        check_inertias(self)
        check_nodes(self)
        check_motion(self)
        return self

    def _check_feeling(self, name: str, device: DeviceSpec) -> None:
        body = self.body(device.link)
        with under("devices", name, "collider"):
            if device.collider is not None:
                look_up(device.collider, body.colliders, "collider on its body")
            elif device.kind.feels and not body.all_colliders:
                raise ValueError("its body has none to feel with; give that a collider")

    @property
    def has_collider(self) -> bool:
        return any(body.all_colliders for body in (self, *self.links.values()))

    def body(self, link: str | None) -> Body:
        return self if link is None else self.links[link]

    @property
    def common_tanks(self) -> dict[str, Tank]:
        """Those that no device names as its own."""
        named = {device.tank for device in self.devices.values()}
        return {name: tank for name, tank in self.tanks.items() if name not in named}

    @property
    def common_propellant(self) -> float:
        return self.propellant or sum(tank.propellant for tank in self.common_tanks.values())


class Tether(Section):
    """A [line](dynamics.md) from a vehicle to a payload or an anchor.

    - host, payload []: Its ends: `"vehicle"` or `"vehicle.link"`. An `anchor` takes the payload's
      place.
    - host_point, payload_point: Where it is tied, in those bodies' frames. A winch's position
      replaces `host_point`.
    - length: Whole, and unstretched.
    - deployed [all]: How much is out at the start.
    - segments: In the whole length.
    - linear_density: In kg/m.
    - axial_stiffness: EA, in N.
    - axial_damping: Force per rate of strain, in N·s.
    - bending_stiffness, bending_damping: EI, in N·m²; and the moment per rate of curvature, in
      N·m²·s. For a chain of links, the figures of a joint times the length of a link.
    - diameter: As cameras see it; 0 hides it.
    - breaking_tension: Above this, the tautest segment parts.
    """

    alternatives = (("payload payload_point", "anchor"),)

    host: str
    payload: str | None = None
    anchor: Place | None = None
    host_point: Position = ORIGIN
    payload_point: Position = ORIGIN
    length: Annotated[Length, Positive]
    deployed: Annotated[Length, NonNegative] | None = None
    segments: Annotated[Integer, within(1, 100_000)] = 20
    linear_density: Annotated[float, Unit("kg/m"), Positive]
    axial_stiffness: Annotated[float, Unit("N"), Positive]
    axial_damping: Annotated[float, Unit("N*s"), NonNegative] = 0.0
    bending_stiffness: Annotated[float, Unit("N*m^2"), NonNegative] = 0.0
    bending_damping: Annotated[float, Unit("N*m^2*s"), NonNegative] = 0.0
    diameter: Annotated[Length, NonNegative] = 0.005
    breaking_tension: Annotated[float, Unit("N"), Positive] | None = None

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if self.payload is None and self.anchor is None:
            raise Refusal('is required, as "vehicle"; or an anchor on the ground', "payload")
        if self.deployed is not None and self.deployed > self.length:
            raise Refusal(f"cannot exceed the tether's length, {self.length:g} m", "deployed")
        if self.host == self.payload:
            raise Refusal("must be another body than the host", "payload")
        return self


def parents_first(parents: Mapping[str, str | None], what: str, key: str) -> list[str]:
    """The names, each after its parent. A parent that is missing, or a loop, is refused."""
    order: dict[str, None] = {}
    for start in parents:
        chain = [start]
        while (parent := parents[chain[-1]]) is not None and parent not in order:
            with under(chain[-1], key):
                look_up(parent, parents, what)
                if parent in chain:
                    loop = [*chain[chain.index(parent) :], parent]
                    raise ValueError(f"makes a loop: {' on '.join(loop)}")
            chain.append(parent)
        order |= dict.fromkeys(reversed(chain))
    return list(order)
