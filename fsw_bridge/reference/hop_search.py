"""The search for a hop: Newton's method on flights over the coarse shape, in the body's frame.

Each of a range of flight times has one launch that ends on the target. They are all sought at
once, and the gentlest that keeps within the limits is taken.
"""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from fsw_bridge.reference.cycles import Meter
from fsw_bridge.reference.maths import Vector
from fsw_bridge.reference.sheet import Asteroid
from fsw_bridge.reference.vision import Array

_FLIGHT_TIMES = np.geomspace(0.6, 3.0, 24)
"""As multiples of that of the gentlest hop over level ground."""
_STEPS, _MOST_ITERATIONS = 24, 12
_CLOSE_ENOUGH, _NUDGE = 0.02, 1e-6
_TRUSTED_CHANGE = 0.3
"""Of a launch's speed, in one iteration."""
_UNKNOWN_GROUND = 10.0
"""So near to either end, the coarse shape is no guide to what is in the way."""


@dataclasses.dataclass
class Limits:
    axes: Array
    """The foot's, as rows."""
    speed: float
    """Along each of those."""
    up: Vector
    launch_cone: float
    target_up: Vector
    landing_cone: float


class Trial(NamedTuple):
    velocity: Vector
    flight_time: float
    miss: float
    miss_angle: float
    landing_angle: float
    axis_speed: float
    is_allowed: bool


class HopSearch:
    _path: list[Array]
    _velocities: Array

    def __init__(self, body: Asteroid, start: Vector, target: Vector, limits: Limits):
        self._body, self._limits = body, limits
        self._start, self._target = np.array(start), np.array(target)
        ends = np.array([start, target])
        weight, chord = self._acceleration(ends, 0 * ends).mean(axis=0), ends[1] - ends[0]
        self._times = _FLIGHT_TIMES * math.sqrt(2 * math.hypot(*chord) / math.hypot(*weight))
        self._launches = chord / self._times[:, None] - np.outer(self._times / 2, weight)
        self.iterations = 0
        self.is_over = False
        self._launch()

    def advance(self, meter: Meter) -> Trial | None:
        """One Runge-Kutta step of every flight. Gives the best, if they have ended."""
        p, v, h = self._path[-1], self._velocities, self._times[:, None, None] / _STEPS
        a = self._acceleration(p, v)
        b = self._acceleration(p + h / 2 * v, v + h / 2 * a)
        c = self._acceleration(p + h / 2 * v + h * h / 4 * a, v + h / 2 * b)
        d = self._acceleration(p + h * v + h * h / 2 * b, v + h * c)
        self._path.append(p + h * v + h * h / 6 * (a + b + c))
        self._velocities = v + h / 6 * (a + 2 * b + 2 * c + d)
        meter.count("facet_pull", 4 * len(self._body.shape) * v[..., 0].size)
        return self._correct() if len(self._path) > _STEPS else None

    def _launch(self) -> None:
        """Each as it is, and nudged along each axis."""
        self._velocities = self._launches[:, None] + _NUDGE * np.eye(4)[:, 1:]
        self._path = [self._start + 0 * self._velocities]

    def _correct(self) -> Trial:
        paths, arrivals = np.array(self._path), self._velocities
        misses = paths[-1, :, 0] - self._target
        trials = [self._judge(k, paths[:, k, 0], arrivals[k, 0]) for k in range(len(misses))]
        best = min(trials, key=self._cost)
        self.iterations += 1
        is_found = best.is_allowed and best.miss < _CLOSE_ENOUGH
        self.is_over = is_found or self.iterations == _MOST_ITERATIONS

        slopes = (paths[-1, :, 1:] - paths[-1, :, :1]).swapaxes(1, 2) / _NUDGE
        changes = -(np.linalg.pinv(slopes) @ misses[..., None])[..., 0]
        sizes, speeds = (np.linalg.norm(each, axis=1) for each in (changes, self._launches))
        self._launches += changes / np.maximum(sizes / (_TRUSTED_CHANGE * speeds), 1)[:, None]
        self._launch()
        return best._replace(is_allowed=is_found)

    def _cost(self, trial: Trial) -> tuple[bool, float]:
        distance = math.dist(self._start, self._target)
        return not trial.is_allowed, trial.velocity.norm() * (1 + trial.miss / distance)

    def _judge(self, k: int, path: Array, arrival: Array) -> Trial:
        limits, velocity = self._limits, Vector(self._launches[k].tolist())
        flown, wanted = (Vector((end - self._start).tolist()) for end in (path[-1], self._target))
        landing_angle = limits.target_up.angle_to(-Vector(arrival.tolist()))
        axis_speed = float(np.abs(limits.axes @ self._launches[k]).max())
        is_allowed = (
            axis_speed <= limits.speed
            and landing_angle <= limits.landing_cone
            and velocity.angle_to(limits.up) <= limits.launch_cone
            and self._is_clear(path)
        )
        miss, angle, time = (flown - wanted).norm(), flown.angle_to(wanted), float(self._times[k])
        return Trial(velocity, time, miss, angle, landing_angle, axis_speed, is_allowed)

    def _is_clear(self, path: Array) -> bool:
        for start, chord in zip(path, np.diff(path, axis=0), strict=False):
            way = Vector(chord.tolist())
            hit = self._body.shape.cast(Vector(start.tolist()), way.unit())
            if hit and hit[0] < way.norm():
                place = start + chord * hit[0] / way.norm()
                if min(math.dist(place, end) for end in path[[0, -1]]) > _UNKNOWN_GROUND:
                    return False
        return True

    def _acceleration(self, positions: Array, velocities: Array) -> Array:
        spin = np.array(self._body.spin_in_body)
        turning = np.cross(2 * velocities + np.cross(spin, positions), spin)
        return np.asarray(self._body.gm * self._body.shape.pulls_at(positions) + turning)
