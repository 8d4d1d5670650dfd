"""What every law does with a pair: its motion, its rows, and its force from step to step."""

import math

from rt_sim.core.errors import RunError
from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline, kernel
from rt_sim.core.vectors import ZERO, Vec3
from rt_sim.dynamics.bodies import NO_BODY, Forest, Group
from rt_sim.dynamics.constraints import start_row
from rt_sim.dynamics.kinematics import acceleration_at, velocity_at
from rt_sim.dynamics.stops import Stops
from rt_sim.maths.linear import cross, norm, perpendicular
from rt_sim.surface.colliders import FOUNDATION, RIGID, Collisions, Pair

MOST_CONTACTS = 128
"""The points at which one collider may touch the ground at once."""
_KEPT_SKINS = 3.0
"""A lasting rigid contact may drift open by so many."""


@kernel
def slip(forest: Forest, pair: Pair, turning: Vec3) -> tuple[Vec3, Vec3]:
    """The contact's velocity over the other surface, and its rate as that surface sees it.

    `turning` is the ground's.
    """
    motion = forest.motions[pair.body]
    place, carried = motion.position + pair.arm + pair.lever, velocity_at(motion, pair.arm)
    rate = acceleration_at(motion, pair.arm) + cross(motion.angular_acceleration, pair.lever)
    if pair.other != NO_BODY:
        other = forest.motions[pair.other]
        place, carried = place - other.position, carried - other.velocity
        rate -= other.acceleration + cross(other.angular_acceleration, place)
        turning = other.angular_velocity
    velocity = carried + cross(motion.angular_velocity, pair.lever) - cross(turning, place)
    rolling = cross(motion.angular_velocity, cross(turning, pair.lever))
    return velocity, rate + rolling - cross(
        turning, carried + cross(turning, pair.lever) + velocity
    )


@inline
def roll(forest: Forest, pair: Pair, turning: Vec3) -> tuple[Vec3, Vec3]:
    """The first's angular velocity on the other surface, and its rate."""
    motion = forest.motions[pair.body]
    if pair.other == NO_BODY:
        return motion.angular_velocity - turning, motion.angular_acceleration
    other = forest.motions[pair.other]
    return (
        motion.angular_velocity - other.angular_velocity,
        motion.angular_acceleration - other.angular_acceleration,
    )


@job
def recall_contacts(forest: Forest, collisions: Collisions, turning: Vec3) -> bool:
    """Tell lasting contacts from impacts, by the free motion. True if a rigid impact is due."""
    rules, is_due = collisions.rules, False
    collisions.tally.lasting = 0
    for i in range(collisions.tally.pairs):
        pair = collisions.pairs[i]
        meeting, watch = collisions.meetings[pair.meeting], collisions.watches[pair.meeting]
        pair.is_known = pair.is_sudden = pair.is_lasting = False
        pair.force = pair.couple = ZERO
        if pair.gap > _KEPT_SKINS * meeting.skin:
            continue
        for k in range(meeting.first_memory, meeting.first_memory + watch.remembered):
            memory = collisions.memories[k]
            if memory.key == pair.key:
                pair.is_known, pair.force, pair.couple = True, memory.force, memory.couple
        velocity, rate = slip(forest, pair, turning)
        pair.closing = -(pair.normal @ velocity)
        pair.sliding = norm(velocity + pair.normal * pair.closing)
        # A bounce that would not rise above the skin is none.
        pressing = max(-(pair.normal @ rate), 0.0)
        least = max(rules.least_speed, math.sqrt(2.0 * pressing * meeting.skin))
        is_new = watch.remembered == 0 if rules.law == FOUNDATION else not pair.is_known
        pair.is_sudden = is_new and pair.closing > least
        if rules.law == RIGID and pair.bears:
            is_touching = pair.gap <= meeting.skin
            pair.is_lasting = pair.is_known or (is_touching and abs(pair.closing) <= least)
            collisions.tally.lasting += pair.is_lasting
            is_due |= is_touching and pair.is_sudden
    return is_due


@kernel
def add_rows(
    forest: Forest,
    collisions: Collisions,
    stops: Stops,
    pair: Pair,
    turning: Vec3,
    count: int,
    h: float,
) -> int:
    """A normal row that only pushes, and those that it bounds. Gives the new count."""
    if count + 6 > len(stops.rows):
        raise RunError("it touches at too many points; use a simpler collider")
    meeting, grip = collisions.meetings[pair.meeting], pair.grip
    (velocity, rate), (rolling, rolling_rate) = (
        slip(forest, pair, turning),
        roll(forest, pair, turning),
    )
    tangent = perpendicular(pair.normal)
    axes = (pair.normal, tangent, cross(pair.normal, tangent))
    spinning, resisting = (
        grip.spinning_resistance * meeting.radius,
        grip.rolling_resistance * meeting.radius,
    )
    pair.row = count
    for k in range(6):
        axis, coefficient = (
            axes[k % 3],
            (1.0, grip.friction, grip.friction, spinning, resisting, resisting)[k],
        )
        if coefficient == 0.0:
            continue
        row = stops.rows[count]
        count += 1
        if k < 3:
            start_row(row, pair.body, pair.other, pair.arm, axis, cross(pair.lever, axis))
            row.excess, row.effort = axis @ (velocity + rate * h), axis @ pair.force
        else:
            start_row(row, pair.body, pair.other, pair.arm, ZERO, axis)
            row.excess, row.effort = axis @ (rolling + rolling_rate * h), axis @ pair.couple
        if k > 0:
            row.normal, row.friction, row.is_paired = pair.row, coefficient, k % 3 == 1
    pair.last_row = count
    return count


@job
def read_forces(collisions: Collisions, stops: Stops) -> None:
    """Give each pair what its rows have carried."""
    for i in range(collisions.tally.pairs):
        pair = collisions.pairs[i]
        if pair.row >= 0:
            pair.force = pair.couple = ZERO
            for k in range(pair.row, pair.last_row):
                pair.force += stops.rows[k].direction * stops.rows[k].effort
                pair.couple += stops.rows[k].couple * stops.rows[k].effort
            pair.couple -= cross(pair.lever, pair.force)


@job
def remember_contacts(collisions: Collisions, group: Group, are_forces: bool) -> None:
    """Keep the forces, from which the next solve starts; or forget them, after an impact."""
    for index in range(group.first_meeting, group.last_meeting):
        collisions.watches[index].remembered = 0
    for i in range(collisions.tally.pairs if are_forces else 0):
        pair = collisions.pairs[i]
        meeting, watch = collisions.meetings[pair.meeting], collisions.watches[pair.meeting]
        place = meeting.first_memory + watch.remembered
        is_slack = collisions.rules.law == RIGID and pair.force @ pair.force == 0.0
        if pair.row >= 0 and not is_slack and place < meeting.last_memory:
            memory = collisions.memories[place]
            memory.key, memory.force, memory.couple = pair.key, pair.force, pair.couple
            watch.remembered += 1
