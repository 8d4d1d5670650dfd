"""The two soft laws: Hertz's spring with hysteresis, and the elastic foundation.

A compliant contact pushes with K d^1.5 while its depth d grows, and with e² times that while it
shrinks (after Walton and Braun, 1986). It so gives back e² of the work, whatever the speed, the
mass or the number of points. While the depth holds still, the force is whatever between the two
keeps it so: rest is reached in finite time, and needs no short steps.

A polygon of the foundation pushes with a spring and a damper, and never pulls (Hippmann, 2004).
The trapezoidal rule carries both through a step, so that neither can make it unstable.
"""

import math

from rt_sim.core.errors import RunError
from rt_sim.core.jobs import job
from rt_sim.core.vectors import Vec3
from rt_sim.dynamics.bodies import Forest
from rt_sim.dynamics.stops import Stops
from rt_sim.surface.colliders import COMPLIANT, Collisions
from rt_sim.surface.collision import time_to_cover
from rt_sim.surface.contacts import add_rows, slip
from rt_sim.surface.features import DEEPEST

HERTZ_POWER = 1.5
_BY_SPEED, _BY_ACCELERATION = 0.04, 0.008
"""The shares of its peak by which speed and acceleration may change a depth in one step."""
_IMPLICIT_LEEWAY = 3.0
"""The foundation's rule allows so many times as much."""
_BY_RELAXATION = 0.05
"""Of a foundation's damping over its stiffness. What sinks unopposed for so long, by no more than
the skin, comes back at this share of its speed at most."""
_MOST_RETURNED = 0.999
"""Of the work. Stepping through an impact errs by 1e-4 of it, which must never be a gain."""


def stiffness_for(mass: float, thickness: float) -> float:
    """The default stiffness: a central hit at 1 m/s sinks by 2% of the collider's thickness."""
    return 1.25 * mass / math.pow(0.02 * thickness, 2.5)


@job
def soft_step(
    forest: Forest, collisions: Collisions, turning: Vec3, h: float, solved: bool
) -> float:
    """The longest step, up to h, that follows every depth. Accelerations count once `solved`."""
    leeway = 1.0 if collisions.rules.law == COMPLIANT else _IMPLICIT_LEEWAY
    for i in range(collisions.tally.pairs):
        pair = collisions.pairs[i]
        if pair.area > 0.0:  # The features that bound it are deeper.
            continue
        meeting = collisions.meetings[pair.meeting]
        velocity, rate = slip(forest, pair, turning)
        closing, gaining = -(pair.normal @ velocity), -(pair.normal @ rate) if solved else 0.0
        gap, depth = max(pair.gap, 0.0), max(-pair.gap, 0.0)
        by_speed, by_acceleration = abs(closing) * h, 0.5 * abs(gaining) * h * h
        if by_speed + by_acceleration < gap + _BY_ACCELERATION * leeway * depth:
            continue
        softness, power = meeting.least_mass / meeting.stiffness, meeting.power
        energy = (power + 1.0) * (0.5 * closing * closing + max(gaining, 0.0) * gap)
        peak = max(
            depth,
            (energy * softness) ** (1.0 / (power + 1.0)),
            (abs(gaining) * softness) ** (1.0 / power),
        )
        peak, limit = peak * leeway, h
        if gap > 0.0:
            limit = time_to_cover(gap + _BY_SPEED * peak, closing, gaining)
        elif peak > 0.0:
            by_speed = _BY_SPEED * peak / abs(closing)
            limit = min(by_speed, math.sqrt(2.0 * _BY_ACCELERATION * peak / abs(gaining)))
        if meeting.bed_damping > 0.0:
            damped = _BY_RELAXATION * meeting.bed_damping / meeting.bed_stiffness
            limit = max(limit, min(damped, time_to_cover(gap + meeting.skin, closing, gaining)))
        h = min(h, limit)
    return h


@job
def add_soft_contacts(
    forest: Forest, collisions: Collisions, stops: Stops, turning: Vec3, count: int, h: float
) -> int:
    """Add the rows of each pair that overlaps, after `count` rows. Gives the new count."""
    is_compliant = collisions.rules.law == COMPLIANT
    for i in range(collisions.tally.pairs):
        pair = collisions.pairs[i]
        meeting = collisions.meetings[pair.meeting]
        if pair.gap >= 0.0 or pair.share + pair.area == 0.0:
            continue
        # Features tell the depth. A sliver of a polygon may lie far behind a facet beside it.
        if pair.area == 0.0 and -pair.gap > DEEPEST * meeting.thickness:
            if is_compliant:
                raise RunError("its collider has sunk too far; raise collider.stiffness")
            raise RunError("its collider has sunk too far; raise contact.foundation.stiffness")
        if not is_compliant and pair.area == 0.0:
            continue
        count = add_rows(forest, collisions, stops, pair, turning, count, h)
        row = stops.rows[pair.row]
        if is_compliant:
            depth = max(-pair.gap + 0.5 * h * pair.closing, 0.0)
            row.high = pair.share * meeting.stiffness * depth * math.sqrt(depth)
            row.low = min(pair.grip.restitution**2, _MOST_RETURNED) * row.high - meeting.adhesion
        else:
            stiffness = meeting.bed_stiffness * pair.area
            row.softness = 2.0 / (0.5 * h * stiffness + meeting.bed_damping * pair.area)
            row.excess += row.softness * stiffness * pair.gap - pair.closing
    return count
