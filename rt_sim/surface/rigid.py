"""The rigid law between impacts: steps that end on each touch, and forces for lasting contact."""

import math

from rt_sim.core.errors import RunError
from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.core.vectors import Vec3
from rt_sim.dynamics.bodies import Forest, Group
from rt_sim.dynamics.constraints import find_mobility, load_rows, start_row
from rt_sim.dynamics.integrator import displace
from rt_sim.dynamics.relaxation import relax
from rt_sim.dynamics.stops import Stops
from rt_sim.maths.linear import cross, norm
from rt_sim.surface.colliders import Collisions, Pair
from rt_sim.surface.collision import time_to_cover
from rt_sim.surface.contacts import add_rows, roll, slip
from rt_sim.surface.features import DEEPEST

_DEEP_SKINS = 2.0
"""A contact that has drifted in by so many is moved out."""


@job
def rigid_step(
    forest: Forest, collisions: Collisions, turning: Vec3, h: float, solved: bool
) -> float:
    """The longest step, up to h, in which no gap closes and no lasting contact drifts.

    Accelerations count once `solved`.
    """
    for i in range(collisions.tally.pairs):
        pair = collisions.pairs[i]
        skin, motion = collisions.meetings[pair.meeting].skin, forest.motions[pair.body]
        # A corner that has sunk a little into a valley's floor is behind its far wall too.
        if not pair.bears and pair.gap < -2.0 * _DEEP_SKINS * skin:
            continue
        (velocity, rate), (rolling, rolling_rate) = (
            slip(forest, pair, turning),
            roll(forest, pair, turning),
        )
        rate, w = rate * (1.0 if solved else 0.0), norm(rolling)
        alpha, speed = norm(rolling_rate) if solved else 0.0, norm(velocity)
        radius = norm(pair.arm - motion.rotation @ forest.states[pair.body].center)
        if pair.other >= 0:
            radius += norm(motion.position + pair.arm - forest.motions[pair.other].position)
        # What the point's own acceleration leaves out of the gap's.
        swerve, jerk = pair.swerve * w * speed, radius * w * (w * w + 3.0 * alpha)
        if pair.is_lasting:
            center = velocity - cross(rolling, pair.lever)
            swerve += pair.bend * (center @ center)
            h = min(h, 4.0 * skin / abs(pair.closing), math.sqrt(2.0 * skin / swerve))
            turn = (1.5 * skin / radius) ** (1.0 / 3.0)
            h = min(h, turn / w, math.sqrt(turn / alpha))
            if solved:
                h = min(h, _time_to_stick(pair, skin, h))
            continue
        closing, gaining = -(pair.normal @ velocity), swerve - pair.normal @ rate
        way = max(pair.gap - 0.5 * skin, 0.0) if pair.bears else max(pair.gap + skin, 0.5 * skin)
        soonest = time_to_cover(way, closing, gaining + jerk * h / 3.0)
        if soonest < h:
            # The bound on the jerk's part falls with the step, so odd rounds are on the safe side.
            latest = min(time_to_cover(way, closing, gaining + jerk * soonest / 3.0), h)
            soonest = time_to_cover(way, closing, gaining + jerk * latest / 3.0)
            across = time_to_cover(pair.aside, speed, norm(rate) + swerve + jerk * h)
            h = min(h, max(soonest, across) if pair.aside > 0.0 else soonest)
    return h


@inline
def _time_to_stick(pair: Pair, skin: float, h: float) -> float:
    """A force that is held would bring a slip to rest at the step's end, and so too far on."""
    pressure = pair.normal @ pair.force
    used, most = norm(pair.force - pair.normal * pressure), pair.grip.friction * pressure
    if used >= 0.8 * most or pair.sliding * h <= 8.0 * skin:
        return math.inf
    return max(h * used / most, 4.0 * skin / pair.sliding)


@job
def add_lasting_contacts(
    forest: Forest, collisions: Collisions, stops: Stops, turning: Vec3, count: int, h: float
) -> int:
    """Add their rows after `count` rows. Gives the new count."""
    for i in range(collisions.tally.pairs):
        pair = collisions.pairs[i]
        if pair.is_lasting:
            count = add_rows(forest, collisions, stops, pair, turning, count, h)
            row = stops.rows[pair.row]
            # Aiming half a step ahead lets the next step end in touch, at rest (Moreau, 1988).
            row.excess += max(pair.gap - 0.5 * h * pair.closing, 0.0) / h
            row.low = -collisions.meetings[pair.meeting].adhesion
    return count


@job
def push_out(forest: Forest, group: Group, collisions: Collisions, stops: Stops) -> bool:
    """Undo any drift into a surface by a move, and not a push, which would add speed."""
    count, is_deep = 0, False
    for i in range(collisions.tally.pairs):
        pair = collisions.pairs[i]
        meeting = collisions.meetings[pair.meeting]
        if pair.bears and pair.gap <= meeting.skin and count < len(stops.rows):
            if -pair.gap > DEEPEST * meeting.thickness:
                raise RunError("its collider has been forced into another, or into the ground")
            is_deep |= pair.gap < -_DEEP_SKINS * meeting.skin
            row, couple = stops.rows[count], cross(pair.lever, pair.normal)
            start_row(row, pair.body, pair.other, pair.arm, pair.normal, couple)
            row.excess, pair.row = pair.gap, count
            count += 1
    if is_deep:
        find_mobility(forest, group, stops, count, 1.0)
        relax(stops, count)
        load_rows(forest, group, stops, count)
        displace(forest, group)
    for i in range(collisions.tally.pairs):
        pair = collisions.pairs[i]
        if pair.row >= 0:
            pair.gap, pair.row = stops.rows[pair.row].excess, -1
    return is_deep
