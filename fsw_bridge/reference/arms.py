"""Arms: each joint holds its place, or follows a path that was planned in joint or in tip space."""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from fsw_bridge.client import Step
from fsw_bridge.reference.cycles import Meter
from fsw_bridge.reference.maths import UNTURNED, ZERO, Rotation, Vector
from fsw_bridge.reference.sheet import Sheet
from fsw_bridge.reference.vision import Array

_MOTORS = ("joint_motor", "linear_motor")
_STRIDE = 0.01
"""Between the points of a tip's path, in metres or radians."""
_TOLERANCE, _DAMPING, _MOST_ITERATIONS = 1e-6, 1e-3, 30
_LARGEST_JUMP = 0.3
"""Of a joint in one stride. More means that the path runs through a singularity."""
_PEAK = 1.5
"""A smooth step's greatest speed, over its mean."""
_SPEED_SHARE = 0.8


class Move(NamedTuple):
    start_t: float
    duration: float
    motors: list[str]
    path: Array
    """A row of the motors' positions at each of some even shares of the way."""

    def at(self, t: float) -> Array:
        s = min(max((t - self.start_t) / self.duration, 0.0), 1.0)
        place = s * s * (3.0 - 2.0 * s) * (len(self.path) - 1)
        row = min(int(place), len(self.path) - 2)
        return np.asarray(self.path[row] + (place - row) * (self.path[row + 1] - self.path[row]))


class Linkage:
    """One vehicle's links and motors. An arm ends in a link with no child, and has its name."""

    def __init__(self, sheet: Sheet, vehicle: str, taken: Collection[str] = ()):
        """The motors that are `taken` have other work."""
        self._links: dict[str, dict[str, Any]] = sheet["vehicles"][vehicle]["links"]
        devices = {
            name: device
            for name, device in sheet["devices"].items()
            if device["vehicle"] == vehicle and device["type"] in _MOTORS and name not in taken
        }
        self._motor_of = {device["link"]: name for name, device in devices.items()}
        self.limits = {
            name: self._links[d["link"]]["limits"] or (-math.inf, math.inf)
            for name, d in devices.items()
        }
        self.speeds = {
            name: (d["parameters"]["max_speed"] or math.inf) / d["parameters"]["gear_ratio"]
            for name, d in devices.items()
        }
        self._chains: dict[str, list[str]] = {}
        parents = {link["parent"] for link in self._links.values()}
        for tip in (name for name in self._links if name not in parents):
            chain = [tip]
            while parent := self._links[chain[0]]["parent"]:
                chain.insert(0, parent)
            moving = [name for name in chain if self._links[name]["joint"] != "fixed"]
            if moving and all(name in self._motor_of for name in moving):
                self._chains[tip] = chain
        self.arms = {
            tip: [self._motor_of[name] for name in chain if name in self._motor_of]
            for tip, chain in self._chains.items()
        }

    def pose(self, arm: str, joints: Array) -> tuple[Vector, Rotation, Array]:
        """The tip's place and attitude in the vehicle's frame, and their Jacobian."""
        place, turn, values, axes = ZERO, UNTURNED, iter(joints.tolist()), []
        for link in map(self._links.__getitem__, self._chains[arm]):
            place, turn = place + turn(Vector(link["position"])), turn * Rotation(link["attitude"])
            if link["joint"] != "fixed":
                axis, slides = turn(Vector(link["axis"])), link["joint"] == "prismatic"
                axes.append((place, axis, slides))
                if slides:
                    place += axis * next(values)
                else:
                    turn = Rotation.about(axis * next(values)) * turn
        columns = [(*a, *ZERO) if slides else (*a.cross(place - at), *a) for at, a, slides in axes]
        return place, turn, np.array(columns).T

    def straight_path(self, arm: str, joints: Array, goal: Vector, turn: Vector) -> Array:
        """By damped least squares. An arm of under six joints cannot also hold its attitude."""
        start, attitude, _ = self.pose(arm, joints)
        rows = 6 if len(joints) >= 6 else 3
        if rows == 3 and any(turn):
            raise ValueError("an arm of under six joints cannot turn its tip as well")
        reach = sum(math.hypot(*self._links[name]["position"]) for name in self._chains[arm])
        strides = math.ceil(
            max(min((goal - start).norm(), 2.0 * reach + 10.0), turn.norm()) / _STRIDE
        )
        path = [joints]
        for share in np.linspace(0.0, 1.0, strides + 2)[1:].tolist():
            place, wanted = start + (goal - start) * share, Rotation.about(turn * share) * attitude
            for _ in range(_MOST_ITERATIONS):
                tip, turned, jacobian = self.pose(arm, joints)
                error = np.array([*place - tip, *(wanted * turned.inverse()).turn()])[:rows]
                if np.abs(error).max() < _TOLERANCE:
                    break
                J = jacobian[:rows]
                joints = joints + J.T @ np.linalg.solve(J @ J.T + _DAMPING**2 * np.eye(rows), error)
            if np.abs(error).max() >= _TOLERANCE or np.abs(joints - path[-1]).max() > _LARGEST_JUMP:
                raise ValueError(f"the tip can go only {share:.0%} of the way along that line")
            path.append(joints)
        return np.array(path)


class Arms:
    def __init__(self, linkage: Linkage, meter: Meter):
        self.linkage, self._meter = linkage, meter
        self.targets: dict[str, float] = {}
        """For each motor that has reported."""
        self.moves: list[Move] = []
        self._turn = 0

    def move_joint(self, t: float, motor: str, position: float, speed: float) -> None:
        path = np.array([self._targets_of([motor]), [position]])
        self._begin(t, [motor], path, abs(position - path[0, 0]) / speed)

    def move_tip(self, t: float, arm: str, goal: Vector, turn: Vector, speed: float) -> None:
        """`speed` counts a radian of turning as a metre."""
        motors = self.linkage.arms[arm]
        joints = self._targets_of(motors)
        path = self.linkage.straight_path(arm, joints, goal, turn)
        self._meter.count("arm_joint", 3 * path.size)
        way = max((goal - self.linkage.pose(arm, joints)[0]).norm(), turn.norm())
        self._begin(t, motors, path, way / speed)

    def stop(self) -> None:
        self.moves = []

    def is_moving(self, motors: list[str]) -> bool:
        return any(motor in move.motors for move in self.moves for motor in motors)

    def tips(self, step: Step) -> dict[str, Vector]:
        """As the motors last reported."""
        return {
            arm: self.linkage.pose(arm, np.array([step.latest[m].position for m in motors]))[0]
            for arm, motors in self.linkage.arms.items()
            if all(motor in step.latest for motor in motors)
        }

    def step(self, step: Step) -> None:
        """Joints at rest are commanded in turn, so that a lost command costs little."""
        motors, rates = [*self.linkage.limits], {}
        for motor in motors:
            if motor not in self.targets and motor in step.latest:
                self.targets[motor], rates[motor] = step.latest[motor].position, 0.0
        self._turn = (self._turn + 1) % len(motors)
        if motors[self._turn] in self.targets:
            rates[motors[self._turn]] = 0.0
        for move in self.moves if step.dt else ():
            for motor, position in zip(
                move.motors, move.at(step.t + step.dt).tolist(), strict=True
            ):
                # A little over the mean, so that a late command is caught up with.
                rates[motor] = 1.02 * abs(position - self.targets[motor]) / step.dt
                self.targets[motor] = position
        self.moves = [move for move in self.moves if step.t < move.start_t + move.duration]
        for motor, rate in rates.items():
            step.command(motor, mode="position", position=self.targets[motor], rate=rate)
        self._meter.count("arm_joint", len(rates))

    def _targets_of(self, motors: list[str]) -> Array:
        if silent := [motor for motor in motors if motor not in self.targets]:
            raise ValueError(f"{silent[0]} has not reported")
        return np.array([self.targets[motor] for motor in motors])

    def _begin(self, t: float, motors: list[str], path: Array, duration: float) -> None:
        for motor, positions in zip(motors, path.T, strict=True):
            low, high = self.linkage.limits[motor]
            if positions.min() < min(low, positions[0]) or positions.max() > max(
                high, positions[0]
            ):
                raise ValueError(f"{motor} would pass its limit")
            travel = np.abs(np.diff(positions)).max() * (len(path) - 1)
            duration = max(duration, travel / (_SPEED_SHARE * self.linkage.speeds[motor]))
        self.moves = [move for move in self.moves if not set(move.motors) & set(motors)]
        self.moves.append(Move(t, max(_PEAK * float(duration), 1.0), motors, path))
