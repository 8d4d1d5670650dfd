"""A rover: it counts its wheels' turns to know where it is, and drives from waypoint to waypoint.

Its frame has x forward and z up. Places are in that frame as it was at the start.
"""

import dataclasses
import math

from fsw_bridge.client import Field, Step
from fsw_bridge.reference.interface import Command
from fsw_bridge.reference.maths import UNTURNED, ZERO, Rotation, Vector, X, Z
from fsw_bridge.reference.settings import Settings
from fsw_bridge.reference.sheet import Craft, Part, Sheet

TELEMETRY = {
    "odometry": {
        "position": Field("m", "Estimated, in its own frame at the start", 3),
        "heading": Field("rad", "Estimated, from its first"),
        "distance": Field("m", "That its wheels have rolled"),
        "waypoints": Field("", "Those that are still to be reached", type="uint16"),
    }
}
COMMANDS = {
    "drive_to": Command(
        "Drive to a place, and forget any others",
        {"x": Field("m", "Ahead of its start"), "y": Field("m", "To the left of that")},
        "Nothing looks out for what is in the way",
    ),
    "halt": Command("Stop driving, and forget the waypoints"),
}
_ALIGNED = 0.99
_PIVOT_ABOVE, _PIVOT_UNTIL, _STEERED = math.radians(50), math.radians(5), math.radians(12)


@dataclasses.dataclass(frozen=True)
class Wheel:
    name: str
    """Its motor's."""
    position: Vector
    sense: float
    """1 if the motor's positive turning rolls it forward, else -1."""
    steering: str | None
    steering_sense: float


def wheels_of(sheet: Sheet, craft: Craft) -> list[Wheel]:
    """Driven joints along y that have no limits. One steers if its parent is driven about z."""
    links = sheet["vehicles"][craft.name]["links"]
    motors = {sheet["devices"][p.name]["link"]: p.name for p in craft.carried("joint_motor")}
    joints = {link: craft.joint_of(link, Vector(links[link]["axis"])) for link in motors}
    wheels = []
    for link, (place, axis) in joints.items():
        if abs(axis[1]) > _ALIGNED and not links[link]["limits"]:
            parent = links[link]["parent"]
            upright = joints[parent][1][2] if parent in joints else 0.0
            steering = motors[parent] if abs(upright) > _ALIGNED else None
            wheels.append(Wheel(motors[link], place, round(axis[1]), steering, round(upright)))
    return wheels


class Rover:
    """A wheel that does not steer must skid, unless it is abreast of the centre of turning."""

    def __init__(self, wheels: list[Wheel], imu: Part | None, settings: Settings):
        self.wheels, self._imu, self._settings = wheels, imu, settings
        self._radius = settings.wheel_radius or math.nan
        fixed = [wheel for wheel in wheels if not wheel.steering] or wheels
        self._pivot = X * (sum(wheel.position[0] for wheel in fixed) / len(fixed))
        self._reach = max(math.hypot(*(wheel.position - self._pivot)[:2]) for wheel in wheels)
        self.route = [[*waypoint] for waypoint in settings.waypoints]
        self.position, self.attitude, self.distance = ZERO, UNTURNED, 0.0
        self._turned: dict[str, float] = {}
        self._is_pivoting = False

    @property
    def motors(self) -> list[str]:
        return [name for wheel in self.wheels for name in (wheel.name, wheel.steering) if name]

    def step(self, step: Step) -> None:
        if all(name in step.latest for name in self.motors):
            self._reckon(step)
            self._drive(step, *self._pace())

    def report(self, step: Step) -> None:
        x, y, _ = self.attitude(X)
        place = {"position": self.position, "heading": math.atan2(y, x)}
        step.telemetry("odometry", **place, distance=self.distance, waypoints=len(self.route))

    def _angle_of(self, step: Step, wheel: Wheel) -> float:
        return step.latest[wheel.steering].position * wheel.steering_sense if wheel.steering else 0

    def _reckon(self, step: Step) -> None:
        """Slip is not seen. The gyros give the turning; with none, the wheels do."""
        rolled, turning, leverage = [], 0.0, 0.0
        for wheel in self.wheels:
            turned, angle = step.latest[wheel.name].position, self._angle_of(step, wheel)
            way = Vector((math.cos(angle), math.sin(angle), 0.0))
            length = (turned - self._turned.get(wheel.name, turned)) * wheel.sense
            length *= self._radius
            self._turned[wheel.name], lever = turned, (wheel.position - self._pivot).cross(way)[2]
            rolled.append((wheel, way, length))
            turning, leverage = turning + lever * length, leverage + lever**2
        turn = Z * (turning / leverage if leverage else 0.0)
        if imu := self._imu:
            turn = imu.attitude(sum((Vector(s.delta_angle) for s in step.samples[imu.name]), ZERO))
        moves = [way * length - turn.cross(wheel.position) for wheel, way, length in rolled]
        move = sum(moves, ZERO) * (1 / len(moves))
        self.position += (self.attitude * Rotation.about(turn * 0.5))(move)
        self.attitude = self.attitude * Rotation.about(turn)
        self.distance += sum(abs(length) for _, _, length in rolled) / len(rolled)

    def _pace(self) -> tuple[float, float]:
        """The speed and the rate of turning, on an arc through the next waypoint."""
        while self.route:
            x, y = self.route[0][0] - self.position[0], self.route[0][1] - self.position[1]
            if (distance := math.hypot(x, y)) > self._settings.waypoint_tolerance:
                break
            self.route.pop(0)
        if not self.route:
            return 0.0, 0.0
        ahead, speed = self.attitude(X), self._settings.drive_speed
        bearing = math.remainder(math.atan2(y, x) - math.atan2(ahead[1], ahead[0]), math.tau)
        curvature = 2 * math.sin(bearing) / min(distance, 2 * self._reach)
        is_sharp = abs(bearing) > _PIVOT_ABOVE or abs(curvature) * self._reach > 1
        self._is_pivoting = is_sharp or (self._is_pivoting and abs(bearing) > _PIVOT_UNTIL)
        if self._is_pivoting:
            return 0.0, math.copysign(speed / self._reach, bearing)
        return speed, speed * curvature

    def _drive(self, step: Step, speed: float, turning: float) -> None:
        """The wheels wait for the steering."""
        rates, is_steered = {}, True
        for wheel in self.wheels:
            x, y, _ = X * speed + (Z * turning).cross(wheel.position - self._pivot)
            if wheel.steering and (x or y):
                angle = math.remainder(math.atan2(y, x), math.pi)
                step.command(wheel.steering, mode="position", position=angle * wheel.steering_sense)
                is_steered &= abs(angle - self._angle_of(step, wheel)) < _STEERED
                x = x * math.cos(angle) + y * math.sin(angle)
            rates[wheel.name] = x * wheel.sense / self._radius
        for name, rate in rates.items():
            step.command(name, mode="rate", rate=rate if is_steered else 0.0)
