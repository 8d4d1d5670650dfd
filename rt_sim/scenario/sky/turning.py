"""How a body turns. Each way gives rows of an attitude and an angular velocity in the world."""

import math
from collections.abc import Callable

import numpy as np
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

from rt_sim.core.vectors import Quat, Vec3
from rt_sim.geometry.mesh import Reals
from rt_sim.maths.rotations import rate_of

Motion = Callable[[Reals], Reals]
"""A row for each time of the run."""


# The IAU's series for the Moon (Archinal et al., 2011), in degrees and Julian centuries. Each row
# is an angle and its rate, and then its terms in the pole's right ascension, its declination and
# the prime meridian.
_LUNAR_TERMS = np.array(
    [
        (125.045, -1935.5364525, -3.8787, 1.5419, 3.5610),
        (250.089, -3871.072905, -0.1204, 0.0239, 0.1208),
        (260.008, 475263.3328725, 0.0700, -0.0278, -0.0642),
        (176.625, 487269.629985, -0.0172, 0.0068, 0.0158),
        (357.529, 35999.0509575, 0.0, 0.0, 0.0252),
        (311.589, 964468.49931, 0.0072, -0.0029, -0.0066),
        (134.963, 477198.869325, 0.0, 0.0009, -0.0047),
        (276.617, 12006.300765, 0.0, 0.0, -0.0046),
        (34.226, 63863.5132425, 0.0, 0.0, 0.0028),
        (15.134, -5806.6093575, -0.0052, 0.0008, 0.0052),
        (119.743, 131.84064, 0.0, 0.0, 0.0040),
        (239.961, 6003.1503825, 0.0, 0.0, 0.0019),
        (25.053, 473327.79642, 0.0043, -0.0009, -0.0044),
    ]
)
_DAY, _CENTURY, _NUDGE = 86400.0, 36525.0, 30.0


def lunar(epoch: float) -> Motion:
    """The Moon's frame of the mean Earth, in which its maps are made. `epoch` is from J2000."""

    def turn(times: Reals) -> Rotation:
        days = (epoch + times) / _DAY
        start, rate, around, up, meridian = _LUNAR_TERMS.T
        angles = np.radians(start + np.outer(days / _CENTURY, rate))
        euler = [
            90 + 269.9949 + 0.0031 * days / _CENTURY + np.sin(angles) @ around,
            90 - 66.5392 - 0.0130 * days / _CENTURY - np.cos(angles) @ up,
            38.3213 + 13.17635815 * days - 1.4e-12 * days**2 + np.sin(angles) @ meridian,
        ]
        return Rotation.from_euler("ZXZ", np.transpose(euler), degrees=True)

    def sample(times: Reals) -> Reals:
        swept = turn(times + _NUDGE) * turn(times - _NUDGE).inv()
        return _rows(turn(times), swept.as_rotvec() / (2 * _NUDGE))

    return sample


def uniform(first: Quat, spin_W: Vec3) -> Motion:
    def sample(times: Reals) -> Reals:
        turn = Rotation.from_rotvec(np.outer(times, spin_W)) * _rotation(np.array(first))
        return _rows(turn, np.tile(spin_W, (len(times), 1)))

    return sample


def tumbling(first: Quat, rate_A: Reals, inertia: Reals, span: float) -> Motion:
    """By Euler's equations, with no torque."""
    inverse = np.linalg.inv(inertia)
    scale = math.hypot(*rate_A) or 1.0

    def slope(_: float, state: Reals) -> Reals:
        rate = scale * state[4:]
        turning = rate_of(Quat(*state[:4]), Vec3(*rate))
        return np.append(turning, inverse @ np.cross(inertia @ rate, rate) / scale)

    start = np.append(first, rate_A / scale)
    path = solve_ivp(slope, (0, span), start, "DOP853", dense_output=True, rtol=1e-13, atol=1e-13)

    def sample(times: Reals) -> Reals:
        assert path.sol
        states = path.sol(times).T
        turn = _rotation(states[:, :4])
        return _rows(turn, turn.apply(scale * states[:, 4:]))

    return sample


def locked(orbit: Motion) -> Motion:
    """Its +x points at what it goes round, and its +z along the orbit's normal."""

    def sample(times: Reals) -> Reals:
        position, velocity = np.hsplit(orbit(times), 2)
        rate = np.cross(position, velocity) / (position**2).sum(axis=1, keepdims=True)
        x, z = (v / np.linalg.norm(v, axis=1, keepdims=True) for v in (-position, rate))
        return _rows(Rotation.from_matrix(np.stack([x, np.cross(z, x), z], axis=2)), rate)

    return sample


def _rotation(attitudes: Reals) -> Rotation:
    return Rotation.from_quat(np.roll(attitudes, -1, axis=-1))


def _rows(turn: Rotation, rates: Reals) -> Reals:
    return np.hstack([np.roll(turn.as_quat(), 1, axis=1), rates])
