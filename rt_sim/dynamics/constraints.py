"""The implicit stage for joints' stops and contacts: forces to hold through the coming step.

Each stop has a bounded normal force, and friction within Coulomb's cone. The solve finds the forces
for which the velocities at the step's end obey those laws. The integrator then carries them as
ordinary loads, so a body in balance does not move at all.
"""

import math

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.core.vectors import Vec3
from rt_sim.dynamics.articulated import clear_loads, respond
from rt_sim.dynamics.bodies import BALL, NO_BODY, Forest, Group
from rt_sim.dynamics.inertia import add_load, response_at
from rt_sim.dynamics.loads import hold, let_go
from rt_sim.dynamics.relaxation import relax
from rt_sim.dynamics.stops import NO_ROW, Row, Stops


@inline
def start_row(row: Row, body: int, other: int, arm: Vec3, direction: Vec3, couple: Vec3) -> None:
    """One that can push with any effort, and cannot pull."""
    row.body, row.other, row.arm, row.direction, row.couple = body, other, arm, direction, couple
    row.low, row.high, row.normal = 0.0, math.inf, NO_ROW
    row.softness = row.effort = row.applied = 0.0
    row.of_joint = row.is_paired = False


@inline
def _other_arm(forest: Forest, row: Row) -> Vec3:
    return forest.motions[row.body].position - forest.motions[row.other].position + row.arm


@inline
def _response_of(forest: Forest, row: Row) -> float:
    own = forest.inertias[row.body]
    rate = row.direction @ response_at(own, row.arm) + row.couple @ own.angular_acceleration
    if row.other != NO_BODY:
        own = forest.inertias[row.other]
        rate -= row.direction @ response_at(own, _other_arm(forest, row))
        rate -= row.couple @ own.angular_acceleration
    return rate


@inline
def _load(forest: Forest, row: Row, effort: float) -> None:
    force, couple = row.direction * effort, row.couple * effort
    add_load(forest.inertias[row.body], row.arm, force, couple)
    if row.other != NO_BODY:
        add_load(forest.inertias[row.other], _other_arm(forest, row), -force, -couple)


@job
def find_mobility(forest: Forest, group: Group, stops: Stops, count: int, h: float) -> None:
    """Of the first `count` rows, for efforts that are held for h."""
    rows, mobility = stops.rows, stops.mobility
    for j in range(count):
        clear_loads(forest, group)
        _load(forest, rows[j], 1.0)
        respond(forest, group)
        for k in range(j, count):
            mobility[j * count + k].value = h * _response_of(forest, rows[k])
            mobility[k * count + j].value = mobility[j * count + k].value
        mobility[j * count + j].value += rows[j].softness


@job
def load_rows(forest: Forest, group: Group, stops: Stops, count: int) -> None:
    """Make their efforts the only loads in `forest.inertias`."""
    clear_loads(forest, group)
    for j in range(count):
        _load(forest, stops.rows[j], stops.rows[j].effort)


@job
def solve_stops(forest: Forest, group: Group, stops: Stops, count: int, h: float) -> None:
    """Find the first `count` rows' efforts, and hold them on the bodies."""
    find_mobility(forest, group, stops, count, h)
    relax(stops, count)
    for i in range(group.first, group.last):
        let_go(forest.motions[i].by_stops)
    for j in range(count):
        row = stops.rows[j]
        force, couple = row.direction * row.effort, row.couple * row.effort
        motion = forest.motions[row.body]
        hold(motion.by_stops, motion, row.arm, force, couple)
        if row.other != NO_BODY:
            motion = forest.motions[row.other]
            hold(motion.by_stops, motion, _other_arm(forest, row), -force, -couple)
        if row.of_joint:
            state = forest.states[row.body]
            if row.high < math.inf:
                state.friction_effort = row.effort
            else:
                state.limit_effort = row.effort
            # A held force would let it creep as a servo's effort changes within the step.
            state.pinned |= row.low < row.effort < row.high and state.joint != BALL
