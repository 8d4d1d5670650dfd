"""The data sheet, as the types that the rest of the flight software works with."""

import dataclasses
from typing import Any

import numpy as np

from fsw_bridge.reference.maths import UNTURNED, ZERO, Rotation, Vector, Z
from fsw_bridge.reference.vision import CoarseShape

Sheet = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Part:
    """A device. `part["thrust"]` is one of its nominal parameters."""

    name: str
    rate: float
    position: Vector
    """From the vehicle's centre of mass."""
    attitude: Rotation
    axis: Vector
    parameters: dict[str, Any]

    def __getitem__(self, parameter: str) -> float:
        return float(self.parameters[parameter])

    @property
    def pixel_angle(self) -> float:
        """For a camera."""
        return 1.0 / self["fx"]


class Craft:
    """A vehicle. Its `parts` are the devices on its own body."""

    def __init__(self, sheet: Sheet, name: str):
        self.name = name
        self.mass, self._centre, self._inertia = _mass_properties(sheet["vehicles"][name])
        self.largest_inertia = max(row.norm() for row in self._inertia)
        self._poses = _poses_of(sheet["vehicles"][name])
        self._devices = {key: d for key, d in sheet["devices"].items() if d["vehicle"] == name}
        self._parts: dict[str, list[Part]] = {}

    @property
    def origin(self) -> Vector:
        """From the centre of mass."""
        return -self._centre

    def parts(self, kind: str) -> list[Part]:
        return [part for part in self.carried(kind) if self._devices[part.name]["link"] is None]

    def carried(self, kind: str) -> list[Part]:
        """With those on its links, which are placed as if every joint were at zero."""
        if kind not in self._parts:
            devices = self._devices.items()
            self._parts[kind] = [self._placed(name, d) for name, d in devices if d["type"] == kind]
        return self._parts[kind]

    def _placed(self, name: str, device: dict[str, Any]) -> Part:
        place, turn = self._poses[device["link"]]
        position = place + turn(Vector(device["position"])) - self._centre
        attitude = turn * Rotation(device["attitude"])
        return Part(name, device["rate"], position, attitude, attitude(Z), device["parameters"])

    def joint_of(self, link: str, axis: Vector) -> tuple[Vector, Vector]:
        """Its place and its axis in the vehicle's frame, with every joint at zero."""
        place, turn = self._poses[link]
        return place, turn(axis)

    def part(self, kind: str) -> Part | None:
        """The first of its kind, if there is any."""
        return next(iter(self.parts(kind)), None)

    def momentum_of(self, rate: Vector) -> Vector:
        x, y, z = self._inertia
        return Vector((x @ rate, y @ rate, z @ rate))


class Attractor:
    """The central body, as a point mass that turns evenly."""

    def __init__(self, body: dict[str, Any]):
        self.gm: float = body["gm"]
        self.radius: float = body["radius"]
        self.spin_rate: float = body["spin_rate"]
        self.pole = Vector(body["pole"])
        self._first_attitude = Rotation(body["attitude"])
        self.spin_in_body = self._first_attitude.inverse()(self.pole * self.spin_rate)

    def attitude_at(self, t: float) -> Rotation:
        return Rotation.about(self.pole * (self.spin_rate * t)) * self._first_attitude

    def pull_at(self, position: Vector) -> Vector:
        return position * (-self.gm / max(position.norm(), self.radius, 1e-9) ** 3)


class Asteroid(Attractor):
    def __init__(self, body: dict[str, Any]):
        super().__init__(body)
        self.shape = CoarseShape(body["shape"]["vertices"], body["shape"]["facets"])

    def shape_pull_at(self, t: float, position: Vector) -> Vector:
        to_world = self.attitude_at(t)
        return to_world(self.shape.pull_at(to_world.inverse()(position))) * self.gm


def _poses_of(vehicle: dict[str, Any]) -> dict[str | None, tuple[Vector, Rotation]]:
    """Of its links, with each joint at zero."""
    poses: dict[str | None, tuple[Vector, Rotation]] = {None: (ZERO, UNTURNED)}
    for name, link in vehicle["links"].items():
        place, turn = poses[link["parent"]]
        poses[name] = place + turn(Vector(link["position"])), turn * Rotation(link["attitude"])
    return poses


def _mass_properties(vehicle: dict[str, Any]) -> tuple[float, Vector, list[Vector]]:
    """Of the whole, with its tanks as filled and each joint at zero."""
    poses = _poses_of(vehicle)
    pieces = [
        (name, body["mass"], body["center_of_mass"], np.array(body["inertia"]))
        for name, body in {None: vehicle, **vehicle["links"]}.items()
    ]
    for tank in vehicle["tanks"].values():
        ball = np.eye(3) * (0.4 * tank["propellant"] * tank["radius"] ** 2)
        pieces.append((tank["link"], tank["propellant"], tank["position"], ball))
    masses = np.array([piece[1] for piece in pieces])
    places = np.array([poses[link][0] + poses[link][1](Vector(at)) for link, _, at, _ in pieces])
    centre = masses / masses.sum() @ places
    inertia = np.zeros((3, 3))
    for (link, mass, _, own), arm in zip(pieces, places - centre, strict=True):
        axes = np.array(poses[link][1].axes())
        inertia += axes.T @ own @ axes + mass * (arm @ arm * np.eye(3) - np.outer(arm, arm))
    return float(masses.sum()), Vector(centre.tolist()), [*map(Vector, inertia.tolist())]
