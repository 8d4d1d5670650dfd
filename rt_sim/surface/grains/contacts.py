"""From meetings to the solver's contacts: their colours, their terms and their first guesses."""

import math

from rt_sim.core.kernel import inline, kernel
from rt_sim.core.threads import threaded
from rt_sim.core.vectors import ZERO, Mat3, Vec3
from rt_sim.maths.linear import cross, diagonal, norm, outer, skew, trace
from rt_sim.surface.grains.records import (
    CONTAINER,
    FIRST_PROBE,
    FLOOR,
    MOST_AT_A_PROBE,
    MOST_COLOURS,
    WALL,
    Bed,
    Contact,
    Meeting,
)

STICKING = 0.01
"""Of the smallest radius: the gap within which cohesion acts."""
_SLOP, _RECOVERED = 2e-3, 0.2
"""The overlap that is left alone, over the smallest radius; the share of the rest that a step
may undo."""
_FLOOR_FRICTION, _FLOOR_ROLLING = 1.5, 1.0
"""It is rough, as if grains were glued to it."""


@kernel
def colour_meetings(bed: Bed) -> None:
    """Greedily, in their own order, so that the threads have no say in it."""
    starts, marks, meetings = bed.colour_starts, bed.marks, bed.meetings
    for i in range(len(marks)):
        marks[i] = 0
    for k in range(len(starts)):
        starts[k] = 0
    colours = 0
    for k in range(len(meetings)):
        meeting, colour = meetings[k], MOST_COLOURS
        if meeting.second < len(marks):
            is_pair = meeting.second != CONTAINER
            taken, colour = marks[meeting.first] | (marks[meeting.second] if is_pair else 0), 0
            while taken >> colour & 1:
                colour += 1
            if colour < MOST_COLOURS:
                colours = max(colours, colour + 1)
                marks[meeting.first] |= 1 << colour
                marks[meeting.second if is_pair else meeting.first] |= 1 << colour
        meeting.place = colour
        starts[colour + 2] += 1
    for k in range(1, len(starts)):
        starts[k] += starts[k - 1]
    for k in range(len(meetings)):
        colour = meetings[k].place
        meetings[k].place = starts[colour + 1]
        starts[colour + 1] += 1
    bed.grid.colours, starts[colours + 1] = colours, len(meetings)


@inline
def probe_of(other: int) -> int:
    return (FIRST_PROBE - other) // MOST_AT_A_PROBE


@threaded
def prepare_contacts(bed: Bed, own: int, threads: int) -> None:
    count, h, smallest = len(bed.meetings), bed.grid.step, bed.recipe.smallest
    for k in range(count * own // threads, count * (own + 1) // threads):
        meeting = bed.meetings[k]
        contact, ball, gap = bed.contacts[meeting.place], bed.balls[meeting.ball], meeting.gap
        contact.first, contact.second, contact.normal = (
            meeting.first,
            meeting.second,
            meeting.normal,
        )
        point = ball.position - meeting.normal * (ball.radius + 0.5 * gap * (meeting.other >= 0))
        contact.arm = point - bed.grains[meeting.first].position
        if meeting.second == CONTAINER:
            contact.other_arm = bed.grid.shaking
        elif meeting.other >= 0:
            contact.other_arm = point - bed.grains[meeting.second].position
        else:
            contact.other_arm = point - bed.guests[meeting.second - len(bed.grains)].position
        pushing = min(_RECOVERED * max(-gap - _SLOP * smallest, 0.0) / h, bed.grid.recovery)
        contact.slack = max(gap, 0.0) / h - pushing
        _set_grip(bed, meeting, contact)
        _set_masses(bed, contact)
        contact.impulse = contact.couple = ZERO
        for m in range(bed.shelves[meeting.ball].first, bed.shelves[meeting.ball + 1].first):
            if bed.memories[m].other == meeting.other:
                contact.impulse = bed.memories[m].force * h
                contact.couple = bed.memories[m].couple * (h if contact.rolling > 0.0 else 0.0)


@inline
def _set_grip(bed: Bed, meeting: Meeting, contact: Contact) -> None:
    recipe, radius = bed.recipe, bed.balls[meeting.ball].radius
    friction, rolling, cohesion = recipe.friction, recipe.rolling_resistance, recipe.cohesion
    if meeting.other >= 0:
        radius = min(radius, bed.balls[meeting.other].radius)
    elif meeting.other == WALL:
        friction, cohesion = recipe.wall_friction, 0.0
    elif meeting.other == FLOOR:
        friction, rolling = _FLOOR_FRICTION, _FLOOR_ROLLING
    else:
        probe = bed.probes[probe_of(meeting.other)]
        friction, cohesion = friction * probe.friction, probe.adhesion
    contact.friction, contact.rolling = friction, rolling * radius
    contact.cohesion = cohesion * bed.grid.step if meeting.gap < STICKING * recipe.smallest else 0.0


@inline
def _size(m: Mat3) -> float:
    """At least its largest eigenvalue."""
    return math.sqrt(m.x @ m.x + m.y @ m.y + m.z @ m.z)


@kernel
def _mobility_at(bed: Bed, index: int, arm: Vec3) -> tuple[Mat3, float]:
    """Of a mover's point, for an impulse there; and a bound on that of its spin, for a couple."""
    mover, lever = bed.movers[index], skew(arm)
    if index < len(bed.grains):
        agility = diagonal(mover.agility) if mover.agility > 0.0 else bed.agilities[index]
        most = mover.agility if mover.agility > 0.0 else _size(agility)
        return diagonal(mover.lightness) - lever @ agility @ lever, most
    own = bed.mobilities[(index - len(bed.grains)) * (bed.party.guests + 1)]
    spinning = own.spin_by_push + own.spin_by_twist @ lever
    return own.by_push + own.by_twist @ lever - lever @ spinning, _size(own.spin_by_twist)


@inline
def _set_masses(bed: Bed, contact: Contact) -> None:
    """Two numbers that bound the contact's own block of the problem. For spheres they are exact."""
    normal, first = contact.normal, bed.movers[contact.first]
    is_pair = contact.second != CONTAINER
    second = bed.movers[contact.second if is_pair else contact.first]
    if first.agility > 0.0 and second.agility > 0.0:
        along = first.lightness + second.lightness * is_pair
        across = along + first.agility * (contact.arm @ contact.arm)
        across += second.agility * (contact.other_arm @ contact.other_arm) * is_pair
        turning = first.agility + second.agility * is_pair
    else:
        block, turning = _mobility_at(bed, contact.first, contact.arm)
        if is_pair:
            other, other_turning = _mobility_at(bed, contact.second, contact.other_arm)
            block, turning = block + other, turning + other_turning
        along, mixed = normal @ (block @ normal), norm(cross(normal, block @ normal))
        flatten = diagonal(1.0) - outer(normal, normal)
        flat = flatten @ block @ flatten
        mean = 0.5 * trace(flat)
        across = mean + math.sqrt(max(0.5 * _size(flat) ** 2 - mean * mean, 0.0)) + mixed
        along += mixed
    contact.normal_mass, contact.sliding_mass = 1.0 / along, 1.0 / across
    contact.rolling_inertia = 1.0 / turning
