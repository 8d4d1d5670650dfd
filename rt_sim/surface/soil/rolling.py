"""Where the pressure peaks under a foot that rolls.

Soil flows back from under a wheel, so its pressure peaks ahead of the bottom, and behind that falls
as it rose (Wong and Reece, 1967). A foot that does not roll is left to Bekker's law.
"""

import math

from rt_sim.core.kernel import inline, kernel
from rt_sim.core.vectors import Z_AXIS, ZERO, Vec3
from rt_sim.environment.regolith import Soil
from rt_sim.maths.linear import clamp, cross, norm, unit
from rt_sim.surface.presses import Foot
from rt_sim.surface.soil.records import Footing, Print, Soils, Stance

_ROUND, _FLAT = 1.0, 1.3
"""Angles of entry, in radians: up to the first a foot is a wheel, and past the second a plate."""


@inline
def velocity_of(stance: Stance, point: Vec3) -> Vec3:
    return stance.velocity + cross(stance.spin, point - stance.position)


@inline
def point_of(mark: Print, spacing: float) -> Vec3:
    return Vec3((mark.column + 0.5) * spacing, (mark.row + 0.5) * spacing, mark.height)


@kernel
def follow_rolling(soils: Soils, soil: Soil, foot: Foot, footing: Footing) -> None:
    stance, roll = soils.stance, soils.stance.roll
    rolling = cross(stance.spin, Z_AXIS)
    footing.rolled += rolling * (stance.t - stance.since)
    roll.way, roll.hub = unit(footing.rolled), stance.position + stance.rotation @ foot.center
    roll.front, roll.share, radius = 0.0, 0.0, 0.0
    for k in range(stance.prints):
        mark = soils.patchwork.prints[k]
        if mark.is_on:
            arm = point_of(mark, soil.cell) - roll.hub
            roll.front, radius = (
                max(roll.front, arm @ roll.way + 0.5 * soil.cell),
                max(radius, -arm.z),
            )
    if radius == 0.0:
        footing.rolled = ZERO
        return
    entry, rolled = math.atan2(roll.front, radius), norm(footing.rolled)
    footing.rolled = roll.way * min(rolled, _FLAT)
    if entry > 0.0:  # A foot that only rocks never rolls so far.
        roll.share = clamp(2.0 * rolled / entry - 1.0, 0.0, 1.0)
        roll.share *= clamp((_FLAT - entry) / (_FLAT - _ROUND), 0.0, 1.0)
    rim_speed, ahead = radius * (rolling @ roll.way), velocity_of(stance, roll.hub) @ roll.way
    slip = clamp(1.0 - ahead / rim_speed, 0.0, 1.0) if rim_speed > 0.0 else 0.0
    # Slip is averaged over the rolling, for it has no value at rest.
    weight = min(norm(rolling) * (stance.t - stance.since) / max(entry, 0.1), 1.0)
    footing.slip += (slip - footing.slip) * weight
    roll.peak = soil.peak + soil.peak_by_slip * footing.slip


@inline
def eased(stance: Stance, point: Vec3) -> float:
    """The share of a place's sinkage that counts toward its pressure."""
    roll = stance.roll
    if roll.share == 0.0:
        return 1.0
    along = ((point - roll.hub) @ roll.way) / roll.front
    if along >= roll.peak:
        return 1.0
    alike = 1.0 - along * (1.0 - roll.peak) / roll.peak if along > 0.0 else 1.0
    left = (1.0 - alike * alike) / (1.0 - along * along) if along > 0.0 else 0.0
    return 1.0 - roll.share * (1.0 - left)
