"""A hopper's two ways to move: a stroke of its foot, and a flywheel that is braked."""

import enum
import math

from fsw_bridge.client import Step
from fsw_bridge.reference.maths import Rotation, Vector, X, Y
from fsw_bridge.reference.sheet import Part

_RETRY_TIME = 10.0
_REST_TIME = 60.0
_STILL_TILT = math.radians(0.5)
_SPUN_UP = 0.99

_Order = tuple[float, float, float]
"""A speed, an elevation and a heading; or, as a Vector, a velocity in the foot's frame."""


class Leap(enum.IntEnum):
    RESTING = 0
    PUSHING = 1
    FLYING = 2
    SETTLING = 3


class Hopper:
    """Hops once it is at rest, which it learns, like which way is up, from its foot."""

    def __init__(self, foot: Part, mass: float, wheels: list[Part]):
        self.foot, self.mass, self.wheels = foot, mass, wheels
        self._spinning: tuple[Part, float] | None = None
        self.state = Leap.RESTING
        self.hops = 0
        self._order: _Order | None = None
        self._attempt: _Order | None = None
        self._since = 0.0
        self._up = self._given_before = X

    @property
    def is_idle(self) -> bool:
        return self.state is Leap.RESTING and self._order is None and not self._spinning

    def hop(self, speed: float, elevation: float, heading: float) -> None:
        """The heading is about the local up, from the foot's own +x."""
        self._order = speed, elevation, heading

    def leap(self, velocity: Vector) -> None:
        self._order = velocity

    def tumble(self, wheel: int, speed: float) -> None:
        """Raises ValueError to refuse it."""
        if self._spinning or not speed:
            raise ValueError("a wheel is spinning up already" if speed else "it needs a speed")
        self._spinning = self.wheels[wheel], speed

    def step(self, step: Step) -> None:
        if not (samples := step.samples[self.foot.name]):
            return
        touching, up = samples[-1].touching, Vector(samples[-1].up)
        if not touching:
            self.hops += self.state is Leap.PUSHING
            self.state = Leap.FLYING
        elif self.state is Leap.FLYING or (
            self.state is Leap.SETTLING and up.angle_to(self._up) > _STILL_TILT
        ):
            self.state, self._since, self._up = Leap.SETTLING, step.t, up
        elif self.state is Leap.SETTLING:
            if step.t - self._since > _REST_TIME:
                self.state = Leap.RESTING
        elif self.state is Leap.PUSHING:
            self._await_lift_off(step.t, Vector(samples[-1].given))
        elif self._spinning:
            self._spin_up(step, *self._spinning)
        elif order := self._order:
            self._push(step, order if isinstance(order, Vector) else _aimed(up, *order))
            self._attempt, self._order = self._order, None

    def _spin_up(self, step: Step, wheel: Part, speed: float) -> None:
        reading = step.latest.get(wheel.name)
        if reading is None or reading.speed / speed < _SPUN_UP:
            step.command(wheel.name, speed=speed)
        else:
            step.command(wheel.name, brake=True)
            self.state, self._since, self._spinning = Leap.SETTLING, step.t, None

    def _push(self, step: Step, velocity: Vector) -> None:
        step.command(self.foot.name, impulse=velocity * self.mass)
        self.state, self._since = Leap.PUSHING, step.t
        self._given_before = Vector(step.latest[self.foot.name].given)

    def _await_lift_off(self, t: float, given: Vector) -> None:
        """Push again only if the foot reports no stroke: two would double the speed."""
        if t - self._since < _RETRY_TIME + 2.0 / self.foot.rate:
            return
        if given == self._given_before or not any(given):
            self.state, self._order = Leap.RESTING, self._order or self._attempt
        else:
            self.state, self._since, self.hops = Leap.SETTLING, t, self.hops + 1


def _aimed(up: Vector, speed: float, elevation: float, heading: float) -> Vector:
    forward = Rotation.about(up * heading)((X if abs(up @ X) < 0.9 else Y).across(up).unit())
    return (forward * math.cos(elevation) + up * math.sin(elevation)) * speed
