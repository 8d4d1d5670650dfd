"""Thruster allocation: the pulses that give a wanted impulse and angular impulse."""

from typing import NamedTuple

import numpy as np

from fsw_bridge.reference.maths import Vector
from fsw_bridge.reference.sheet import Part
from fsw_bridge.reference.vision import Array


class Burn(NamedTuple):
    on_times: list[float]
    impulse: Vector
    """What those pulses should give, in the vehicle's frame."""


class Thrusters:
    def __init__(self, parts: list[Part]):
        self.parts = parts
        forces = np.array([part.axis * part["thrust"] for part in parts])
        torques = np.cross([part.position for part in parts], forces)
        # Torque is weighed against force at the thrusters' own lever arm.
        self._arm = float(np.linalg.norm(torques) / np.linalg.norm(forces)) or 1.0
        self._effects = np.hstack((forces, torques / self._arm)).T
        self._least = np.array([part["min_on_time"] for part in parts])
        self.least_impulse = float(np.max(self._least * np.linalg.norm(forces, axis=1)))
        self.least_angular_impulse = self.least_impulse * self._arm

    @property
    def push_every_way(self) -> bool:
        """Whether they can give any force with any torque."""
        if np.linalg.matrix_rank(self._effects) < 6:
            return False
        # Then it is enough that the sum of them all can be cancelled.
        total = self._effects.sum(axis=1)
        left = self._effects @ non_negative_least_squares(self._effects, -total) + total
        return bool(np.linalg.norm(left) <= 1e-6 * np.linalg.norm(self._effects))

    def allocate(self, impulse: Vector, angular_impulse: Vector, longest: float) -> Burn:
        """Both are in the vehicle's frame, and are scaled down together to fit the time."""
        wanted = np.array([*impulse, *angular_impulse * (1.0 / self._arm)])
        times = non_negative_least_squares(self._effects, wanted)
        times *= longest / max(times.max(), longest)
        times = np.where(times > 0.5 * self._least + 1e-6, np.maximum(times, self._least), 0.0)
        return Burn(times.tolist(), Vector((self._effects[:3] @ times).tolist()))


def non_negative_least_squares(A: Array, b: Array) -> Array:
    """The x >= 0 that brings A x nearest to b, by Lawson and Hanson's active sets (1974).

    The columns that it uses are independent, so it never fires one thruster against another.
    """
    x = np.zeros(A.shape[1])
    used = np.zeros(A.shape[1], bool)
    tolerance = 1e-9 * np.abs(A.T @ b).max()
    for _ in range(3 * len(x)):
        benefit = np.where(used, 0.0, A.T @ (b - A @ x))
        if benefit.max() <= tolerance:
            break
        used[benefit.argmax()] = True
        while used.any():
            trial = np.zeros_like(x)
            trial[used] = np.linalg.lstsq(A[:, used], b)[0]
            negative = np.flatnonzero(trial < 0.0)
            if not negative.size:
                x = trial
                break
            steps = x[negative] / (x[negative] - trial[negative])
            x += steps.min() * (trial - x)
            x[negative[steps.argmin()]] = 0.0
            used &= x > 0.0
    return x
