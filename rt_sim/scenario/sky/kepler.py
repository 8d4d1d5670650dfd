"""Motion on a conic, from its elements."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial.transform import Rotation

from rt_sim.geometry.mesh import Reals

if TYPE_CHECKING:
    from rt_sim.scenario.schema.sky import Orbit

OBLIQUITY = np.radians(84381.448 / 3600)
"""Of the ecliptic of J2000, as JPL's elements and SPICE's ECLIPJ2000 have it."""


def states_on(orbit: Orbit, gm: float, since_epoch: Reals) -> Reals:
    """Rows of a position and a velocity, in the world's axes."""
    a, e = orbit.semi_major_axis, orbit.eccentricity
    motion = np.sqrt(gm / a**3)
    mean = np.mod(orbit.mean_anomaly + motion * since_epoch, 2 * np.pi)
    anomaly = np.full_like(mean, np.pi)  # From here Newton's method always converges.
    for _ in range(60):
        anomaly -= (anomaly - e * np.sin(anomaly) - mean) / (1 - e * np.cos(anomaly))
    cosine, sine, flat, zero = np.cos(anomaly), np.sin(anomaly), np.sqrt(1 - e * e), 0 * mean
    position = a * np.column_stack([cosine - e, flat * sine, zero])
    speed = a * motion / (1 - e * cosine)
    velocity = speed[:, None] * np.column_stack([-sine, flat * cosine, zero])
    turn = Rotation.from_euler("ZXZ", [orbit.node, orbit.inclination, orbit.periapsis])
    if orbit.plane == "ecliptic":
        turn = Rotation.from_euler("X", OBLIQUITY) * turn
    return np.hstack([turn.apply(position), turn.apply(velocity)])
