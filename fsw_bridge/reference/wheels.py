"""Attitude control on reaction wheels: an angle loop around a rate loop."""

import math

import numpy as np

from fsw_bridge.reference.maths import ZERO, Vector, approach_speed
from fsw_bridge.reference.sheet import Craft, Part

# The rate loop keeps its phase margin with over a second of delay.
_RATE_GAIN = 0.6
_ANGLE_TIME_CONSTANT = 6.0
_BRAKING_SHARE = 0.7
_IDEAL_WHEEL_ACCELERATION, _IDEAL_WHEEL_SPEED = 0.02, 600.0
_NULL_SPACE_GAIN = 0.01
_STILL = 1.0
"""rad/s: the sign of a slower wheel's friction is not trusted."""


class Wheels:
    def __init__(self, craft: Craft, parts: list[Part]):
        self._craft, self.parts = craft, parts
        self.speeds = [0.0] * len(parts)
        axes = np.array([part.axis for part in parts])
        self._shares = [Vector(row) for row in np.linalg.pinv(axes.T).tolist()]
        self._limits = [part["max_torque"] or math.inf for part in parts]
        self._inertias = [part["inertia"] for part in parts]
        self._friction = [(part["coulomb_friction"], part["viscous_friction"]) for part in parts]
        self.capacity = self._weakest(
            [part["inertia"] * (part["max_speed"] or _IDEAL_WHEEL_SPEED) for part in parts]
        )
        """The momentum that they can hold about any axis."""
        self.affordable_rate = 0.5 * self.capacity / craft.largest_inertia
        self.torque = self._weakest(self._limits)
        """That they can give about any axis."""
        acceleration = self.torque / craft.largest_inertia
        self._braking = _BRAKING_SHARE * min(acceleration, _IDEAL_WHEEL_ACCELERATION)

    def momentum(self) -> Vector:
        total = ZERO
        for part, inertia, speed in zip(self.parts, self._inertias, self.speeds, strict=True):
            total += part.axis * (inertia * speed)
        return total

    def rate_for(self, error: Vector) -> Vector:
        """The rate at which to close an error, given as axis times angle."""
        return error.unit() * approach_speed(error.norm(), self._braking, _ANGLE_TIME_CONSTANT)

    def torques(self, rate: Vector, wanted_rate: Vector, stored: Vector) -> list[float]:
        """Motor torques, scaled together when one saturates so that the axis of turn is kept."""
        momentum_of = self._craft.momentum_of
        on_vehicle = momentum_of(wanted_rate - rate) * _RATE_GAIN
        on_vehicle += rate.cross(momentum_of(rate) + stored)
        torques, excess = [], 1.0
        for index, share in enumerate(self._shares):
            speed, (dry, viscous) = self.speeds[index], self._friction[index]
            # Momentum that the other wheels cancel is useless, so it is bled away.
            useless = self._inertias[index] * speed - share @ stored
            friction = dry * max(-1.0, min(speed / _STILL, 1.0)) + viscous * speed
            torques.append(friction - share @ on_vehicle - _NULL_SPACE_GAIN * useless)
            excess = max(excess, abs(torques[-1]) / self._limits[index])
        return [torque / excess for torque in torques]

    def _weakest(self, limits: list[float]) -> float:
        return min(limit / s.norm() for limit, s in zip(limits, self._shares, strict=True))
