"""A rigid impact, at all the points that touch at once.

The impulse is built up in small parts, each within Coulomb's cone, so that friction follows a slip
that turns or stops (Keller, 1986). Once nothing closes, each point pushes on until e² of the work
of its compression is returned (Stronge, 1990). That is the compliant law's limit as it stiffens.
"""

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline, kernel
from rt_sim.core.vectors import ZERO, Vec3
from rt_sim.dynamics.bodies import Forest, Group
from rt_sim.dynamics.constraints import find_mobility, load_rows
from rt_sim.dynamics.integrator import apply_impulses
from rt_sim.dynamics.joint_stops import add_limits_reached
from rt_sim.dynamics.kinematics import place_bodies
from rt_sim.dynamics.relaxation import relax
from rt_sim.dynamics.stops import Stops
from rt_sim.surface.colliders import Collisions
from rt_sim.surface.collision import time_to_cover
from rt_sim.surface.contacts import add_rows, read_forces

_PARTS = 16
"""Of the compression; and about as many of the rebound."""
_MOST_RETURNED = 1.0 - 1e-9
"""Of the work, so that rounding is never a gain."""


@job
def strike(
    forest: Forest, group: Group, collisions: Collisions, stops: Stops, turning: Vec3
) -> None:
    """Change the velocities, and leave each pair's impulse as its force."""
    rows, pairs = stops.rows, collisions.pairs
    count = add_limits_reached(forest, group, stops) if group.limited else 0
    for i in range(collisions.tally.pairs):
        pair = pairs[i]
        if pair.is_lasting or (pair.bears and pair.gap <= collisions.meetings[pair.meeting].skin):
            pair.force = pair.couple = ZERO
            count = add_rows(forest, collisions, stops, pair, turning, count, 0.0)
    find_mobility(forest, group, stops, count, 1.0)
    for j in range(count):
        rows[j].rate, rows[j].total = rows[j].excess, 0.0

    gained = owed = 0.0
    for part in range(1, _PARTS + 1):
        _solve_part(collisions, stops, count, 1.0 - part / _PARTS)
        for i in range(collisions.tally.pairs):
            if pairs[i].row >= 0:
                first, second = _work(stops, pairs[i].row, pairs[i].row + 1)
                owed -= min(pairs[i].grip.restitution ** 2, _MOST_RETURNED) * (first + 0.5 * second)
        gained += _take_part(stops, count, 1.0)

    for i in range(collisions.tally.pairs):
        if pairs[i].row >= 0:
            row = rows[pairs[i].row]
            row.low = row.effort = pairs[i].grip.restitution * row.total / _PARTS
    for _ in range(8 * _PARTS if owed > 0.0 else 0):
        _solve_part(collisions, stops, count, 0.0)
        first = second = 0.0
        for i in range(collisions.tally.pairs):
            if pairs[i].row >= 0:
                more = _work(stops, pairs[i].row, pairs[i].row + 1)
                first, second = first + more[0], second + more[1]
        # The second bound is for the error of finite parts: no impact may add energy.
        whole = _work(stops, 0, count)
        share = min(time_to_cover(owed, first, second), time_to_cover(-gained, whole[0], whole[1]))
        gained += _take_part(stops, count, min(share, 1.0))
        owed -= first + 0.5 * second
        if share <= 1.0:
            break

    for j in range(count):
        rows[j].effort = rows[j].total
    read_forces(collisions, stops)
    load_rows(forest, group, stops, count)
    apply_impulses(forest, group)
    place_bodies(forest, group)


@kernel
def _solve_part(collisions: Collisions, stops: Stops, count: int, left: float) -> None:
    """The impulses that leave each point with at most this share of its first closing speed."""
    for j in range(count):
        stops.rows[j].excess, stops.rows[j].applied = stops.rows[j].rate, 0.0
    _shift_targets(collisions, stops, left)
    relax(stops, count)
    _shift_targets(collisions, stops, -left)


@inline
def _shift_targets(collisions: Collisions, stops: Stops, share: float) -> None:
    for i in range(collisions.tally.pairs):
        pair = collisions.pairs[i]
        if pair.row >= 0:
            stops.rows[pair.row].excess += share * max(pair.closing, 0.0)


@inline
def _work(stops: Stops, first: int, last: int) -> tuple[float, float]:
    """For a share s of the part in hand, these rows do the work a s + b s²/2. Gives a and b."""
    a = b = 0.0
    for j in range(first, last):
        row = stops.rows[j]
        a, b = a + row.effort * row.rate, b + row.effort * (row.excess - row.rate)
    return a, b


@inline
def _take_part(stops: Stops, count: int, share: float) -> float:
    """Gives the energy that it adds."""
    a, b = _work(stops, 0, count)
    for j in range(count):
        row = stops.rows[j]
        row.total += share * row.effort
        row.rate += share * (row.excess - row.rate)
    return share * (a + 0.5 * share * b)
