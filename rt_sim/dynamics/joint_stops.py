"""The rows that a joint gives the implicit stage: its nearer limit, and its dry friction."""

import math

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline, kernel
from rt_sim.core.vectors import ZERO, Vec3
from rt_sim.dynamics.bodies import BALL, PRISMATIC, Forest, Group
from rt_sim.dynamics.constraints import start_row
from rt_sim.dynamics.kinematics import acceleration_at, velocity_at
from rt_sim.dynamics.stops import Row, Stops
from rt_sim.maths.linear import clamp, norm, unit
from rt_sim.maths.rotations import rotation_vector

_RECOVERY = 0.1
"""The share of an overshoot past a joint's limit that one step takes back."""
_REACHED = 1e-6
"""Of a joint's range: so near a limit, an impact passes through it."""
_FAR_SHARE, _FAR_STEPS = 0.05, 20.0
"""A limit needs no row beyond both this share of the joint's range, and so many steps' travel."""


@job
def add_joint_stops(forest: Forest, group: Group, stops: Stops, count: int, h: float) -> int:
    """Add rows after `count` others. Gives the new count."""
    for i in range(group.first, group.last):
        body, state, motion = forest.bodies[i], forest.states[i], forest.motions[i]
        state.pinned = False
        if body.gear.prescribed:
            continue
        if body.limited and _add_limit(forest, i, stops.rows[count], h):
            count += 1
        on_shaft = motion.drive.joint.friction if body.driven else 0.0
        if body.gear.mesh_stiffness > 0.0:  # Only the mesh couples it, so it needs no row.
            stopping = -body.gear.inertia * state.at.velocity.y / h
            needed = stopping - motion.shaft_effort
            state.shaft_sticks = abs(needed) < on_shaft
            sliding = math.copysign(on_shaft, needed)
            state.shaft_friction = stopping if state.shaft_sticks else sliding
            on_shaft = 0.0
        if body.friction + body.friction_back + on_shaft > 0.0:
            row = stops.rows[count]
            count += 1
            _aim(forest, i, row, motion.axis, h)
            row.low, row.high = -body.friction - on_shaft, body.friction_back + on_shaft
            row.effort = clamp(state.friction_effort, row.low, row.high)
    return count


@job
def add_limits_reached(forest: Forest, group: Group, stops: Stops) -> int:
    """The first rows of an impact: the limits at which joints are. Gives their count."""
    count = 0
    for i in range(group.first, group.last):
        body = forest.bodies[i]
        if body.limited and not body.gear.prescribed:
            gap, away = _nearer_limit(forest, i, 0.0)
            if gap <= _REACHED * (body.high - body.low):
                _aim(forest, i, stops.rows[count], away, 0.0)
                count += 1
    return count


@kernel
def _nearer_limit(forest: Forest, i: int, h: float) -> tuple[float, Vec3]:
    """The gap to the limit that a joint will be nearer after h, and the way from it."""
    body, state, motion = forest.bodies[i], forest.states[i], forest.motions[i]
    if state.joint == BALL:
        twist = rotation_vector(state.at.attitude)
        outward = twist if norm(twist) > 0.5 * body.high else twist + state.at.angular_velocity * h
        gap, away = body.high - twist @ unit(outward), -(motion.rotation @ unit(outward))
        if away @ away == 0.0:
            away = motion.axis
    else:
        position = state.at.position.x
        if 2.0 * (position + state.at.velocity.x * h) < body.low + body.high:
            gap, away = position - body.low, motion.axis
        else:
            gap, away = body.high - position, -motion.axis
    return gap, away


@kernel
def _add_limit(forest: Forest, i: int, row: Row, h: float) -> bool:
    body, state, (gap, away) = forest.bodies[i], forest.states[i], _nearer_limit(forest, i, h)
    rate = _aim(forest, i, row, away, h)
    travel = h * max(abs(rate), abs(row.excess))
    if gap > max(_FAR_SHARE * (body.high - body.low), _FAR_STEPS * travel):
        state.limit_effort = 0.0
        return False
    # Aiming half a step ahead lets the next step end on the limit, at rest (Moreau, 1988).
    ahead = gap + 0.5 * h * rate
    row.excess -= -ahead / h if ahead > 0.0 else -_RECOVERY * min(gap, 0.0) / h
    row.effort = state.limit_effort
    return True


@inline
def _aim(forest: Forest, i: int, row: Row, way: Vec3, h: float) -> float:
    """Make a row that would bring a joint to rest along a direction. Gives its rate along that."""
    state, motion = forest.states[i], forest.motions[i]
    parent = forest.motions[state.parent]
    if state.joint == PRISMATIC:
        start_row(row, i, state.parent, ZERO, way, ZERO)
        rate = way @ (motion.velocity - velocity_at(parent, motion.offset))
        change = way @ (motion.acceleration - acceleration_at(parent, motion.offset))
    else:
        start_row(row, i, state.parent, ZERO, ZERO, way)
        rate = way @ (motion.angular_velocity - parent.angular_velocity)
        change = way @ (motion.angular_acceleration - parent.angular_acceleration)
    row.excess, row.of_joint = rate + h * change, True
    return rate
