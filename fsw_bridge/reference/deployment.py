"""Paying out the tether."""

import enum
import math
from typing import Any

from fsw_bridge.client import Step
from fsw_bridge.reference.maths import ZERO, Vector, approach_speed
from fsw_bridge.reference.sheet import Part

_UNPUSHED_SPEED = 0.05
_EASING_TIME = 15.0
_CLOSE_ENOUGH = 0.005
_STALE_LENGTH = 5.0
_SWING_SMOOTHING = 10.0


class Reel(enum.IntEnum):
    STOWED = 0
    RELEASING = 1
    REELING = 2
    HOLDING = 3


class Deployment:
    """Ejects the payload, and brakes it steadily all the way out.

    The line then stays taut under a small, even tension, and the payload arrives with no speed
    left to rebound with.
    """

    def __init__(self, winch: Part, capacity: float):
        self.winch, self._capacity = winch, capacity
        self._speed = winch["ejection_speed"] or _UNPUSHED_SPEED
        self.state = Reel.STOWED
        self.target: float | None = None
        self._braking = 0.0
        self._by_hand = False
        self.swing = ZERO
        """The payload's velocity across the line, in the vehicle's frame."""
        self._seen: tuple[float, Vector] | None = None

    def reel_to(self, length: float) -> bool:
        if not 0.0 < length <= self._capacity:
            return False
        self.target, self._braking = length, 0.0
        return True

    def step(self, step: Step, stick: float, rate: Vector) -> None:
        """Commands go every step, so that a lost one costs nothing. `rate` is the vehicle's."""
        if (reading := step.latest.get(self.winch.name)) is None:
            return
        self._follow_swing(reading, rate)
        if (stick or self._by_hand) and not reading.latched:
            self._by_hand, self.target = bool(stick), reading.length
            self.state, self._braking = Reel.REELING if stick else Reel.HOLDING, math.inf
            step.command(self.winch.name, speed=stick * self._speed)
            return
        if self.target is None:
            return
        left = self.target - reading.length
        if not self._braking:
            # Such that `approach_speed` starts at the speed of ejection.
            room = max(abs(left) - self._speed * _EASING_TIME, self._speed * _EASING_TIME)
            self._braking = self._speed**2 / (2.0 * room)
            self.state = Reel.RELEASING
        elif abs(left) < _CLOSE_ENOUGH and not reading.latched:
            self.state = Reel.HOLDING
        if self.state is Reel.RELEASING and not reading.latched:
            self.state = Reel.REELING
        blind = step.t - reading.t > _STALE_LENGTH + 1.0 / self.winch.rate
        speed = 0.0
        if not (self.state is Reel.HOLDING or blind):
            speed = min(approach_speed(abs(left), self._braking, _EASING_TIME), self._speed)
        step.command(
            self.winch.name, speed=math.copysign(speed, left), release=self.state is Reel.RELEASING
        )

    def _follow_swing(self, reading: Any, rate: Vector) -> None:
        bearing = self.winch.attitude(Vector(reading.bearing))
        if self._seen and (dt := reading.t - self._seen[0]) > 0.0 and not reading.latched:
            turning = (bearing - self._seen[1]) * (1.0 / dt) + rate.cross(bearing)
            self.swing += (turning * reading.length - self.swing) * (dt / (dt + _SWING_SMOOTHING))
        self._seen = reading.t, bearing
