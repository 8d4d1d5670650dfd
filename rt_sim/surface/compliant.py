"""The compliant contact law: Hertz's spring with hysteresis, and Coulomb's friction.

A contact pushes with K d^1.5 while its depth d grows, and with e² times that while it shrinks
(after Walton and Braun, 1986). It so gives back e² of the work, whatever the speed, the mass or the
number of points. While the depth holds still, the force is whatever between the two keeps it so:
rest is reached in finite time, and needs no short steps.
"""

import math

from rt_sim.core.errors import RunError
from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.core.vectors import ZERO, Vec3
from rt_sim.dynamics.bodies import NO_BODY, Forest, Group, Motion
from rt_sim.dynamics.constraints import Stops
from rt_sim.dynamics.kinematics import acceleration_at, velocity_at
from rt_sim.maths.linear import cross, perpendicular
from rt_sim.surface.colliders import Collisions, Pair
from rt_sim.surface.collision import time_to_cover
from rt_sim.surface.features import DEEPEST

MOST_CONTACTS = 128
"""The points at which one collider may touch at once."""
_BY_SPEED, _BY_ACCELERATION = 0.04, 0.008
"""The shares of its peak by which speed and acceleration may change a depth in one step."""
_MOST_RETURNED = 0.999
"""Of the work. Stepping through an impact errs by 1e-4 of it, which must never be a gain."""


def stiffness_for(mass: float, thickness: float) -> float:
    """The default stiffness: a central hit at 1 m/s sinks by 2% of the collider's thickness."""
    return 1.25 * mass / math.pow(0.02 * thickness, 2.5)


@inline
def _slip(motion: Motion, pair: Pair, turning: Vec3) -> tuple[Vec3, Vec3]:
    """The contact's velocity over the ground, and its rate as the turning ground sees it."""
    place = motion.position + pair.arm + pair.lever
    carried = velocity_at(motion, pair.arm)
    velocity = carried + cross(motion.angular_velocity, pair.lever) - cross(turning, place)
    rate = acceleration_at(motion, pair.arm) + cross(motion.angular_acceleration, pair.lever)
    rolling = cross(motion.angular_velocity, cross(turning, pair.lever))
    return velocity, rate + rolling - cross(
        turning, carried + cross(turning, pair.lever) + velocity
    )


@job
def contact_step(
    forest: Forest, collisions: Collisions, turning: Vec3, h: float, solved: bool
) -> float:
    """The longest step, up to h, that follows every depth. Accelerations count once `solved`."""
    for i in range(collisions.tally.pairs):
        pair = collisions.pairs[i]
        collider = collisions.colliders[pair.collider]
        velocity, rate = _slip(forest.motions[collider.body], pair, turning)
        closing, gaining = -(pair.normal @ velocity), -(pair.normal @ rate) if solved else 0.0
        gap, depth = max(pair.gap, 0.0), max(-pair.gap, 0.0)
        by_speed, by_acceleration = abs(closing) * h, 0.5 * abs(gaining) * h * h
        if by_speed + by_acceleration < gap + _BY_ACCELERATION * depth:
            continue
        softness = collider.least_mass / collider.stiffness
        energy = 1.25 * (closing * closing + 2.0 * max(gaining, 0.0) * gap)
        peak = max(depth, (energy * softness) ** 0.4, (abs(gaining) * softness) ** (2.0 / 3.0))
        if gap > 0.0:
            h = min(h, time_to_cover(gap + _BY_SPEED * peak, closing, gaining))
        elif peak > 0.0:
            h = min(h, _BY_SPEED * peak / abs(closing))
            h = min(h, math.sqrt(2.0 * _BY_ACCELERATION * peak / abs(gaining)))
    return h


@job
def add_contacts(
    forest: Forest, collisions: Collisions, stops: Stops, turning: Vec3, count: int, h: float
) -> int:
    """Add the rows of each pair that overlaps, after `count` rows. Gives the new count."""
    for i in range(collisions.tally.pairs):
        pair = collisions.pairs[i]
        pair.row = -1
        if pair.gap >= 0.0 or pair.share == 0.0:
            continue
        collider = collisions.colliders[pair.collider]
        if -pair.gap > DEEPEST * collider.thickness:
            raise RunError("its collider has sunk into the ground; raise collider.stiffness")
        if count + 3 > len(stops.rows):
            raise RunError("it touches the ground at too many points; use a simpler collider")
        velocity, rate = _slip(forest.motions[collider.body], pair, turning)
        depth = max(-pair.gap - 0.5 * h * (pair.normal @ velocity), 0.0)
        loading = pair.share * collider.stiffness * depth * math.sqrt(depth)
        guess = ZERO
        for k in range(collisions.watches[pair.collider].remembered):
            if collisions.memories[collider.first_memory + k].key == pair.key:
                guess = collisions.memories[collider.first_memory + k].force

        pair.row, tangent = count, perpendicular(pair.normal)
        for k in range(3 if collider.friction > 0.0 else 1):
            row, direction = (
                stops.rows[count],
                (pair.normal, tangent, cross(pair.normal, tangent))[k],
            )
            count += 1
            row.body, row.other, row.arm = collider.body, NO_BODY, pair.arm
            row.direction, row.couple = direction, cross(pair.lever, direction)
            row.excess = direction @ (velocity + rate * h)
            row.low, row.high = min(collider.restitution**2, _MOST_RETURNED) * loading, loading
            row.friction, row.effort, row.applied = collider.friction, direction @ guess, 0.0
    return count


@job
def remember_contacts(collisions: Collisions, stops: Stops, group: Group) -> None:
    """Keep the solved forces, from which the next solve starts."""
    for index in range(group.first_collider, group.last_collider):
        collisions.watches[index].remembered = 0
    for i in range(collisions.tally.pairs):
        pair = collisions.pairs[i]
        collider, watch = collisions.colliders[pair.collider], collisions.watches[pair.collider]
        if pair.row >= 0 and watch.remembered < MOST_CONTACTS:
            memory = collisions.memories[collider.first_memory + watch.remembered]
            memory.key, memory.force = pair.key, ZERO
            for k in range(pair.row, pair.row + (3 if collider.friction > 0.0 else 1)):
                memory.force += stops.rows[k].direction * stops.rows[k].effort
            watch.remembered += 1
            watch.touched = True
