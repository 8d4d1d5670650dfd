"""The classical fourth-order Runge-Kutta step, and the step lengths that it can carry.

A quaternion is integrated as four numbers and normalised at the end, which keeps the order.
"""

import math

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.core.vectors import X_AXIS, Y_AXIS, Z_AXIS, ZERO, Quat, Vec3
from rt_sim.dynamics.articulated import add_load, clear_loads, respond
from rt_sim.dynamics.bodies import (
    BALL,
    FREE,
    PRISMATIC,
    REVOLUTE,
    Articulated,
    BodyState,
    Forest,
    Group,
    Motion,
)
from rt_sim.maths.linear import cross, diagonal, norm, outer, skew, transpose
from rt_sim.maths.rotations import normalised, rate_of

STAGE_TIMES = (0.0, 0.5, 0.5, 1.0, 1.0)
"""The fraction of the step at which each stage is evaluated, and then the step's end."""
_WEIGHTS = (1.0 / 6.0, 1.0 / 3.0, 1.0 / 3.0, 1.0 / 6.0)

_LARGEST_TURN = 0.5
"""The angle, in radians, through which a body or its nutation may turn in one step."""
_LARGEST_PHASE = 0.25
"""The same for a joint's spring; its amplitude then falls by 2e-6 a step."""
_LARGEST_DECAY = 1.0


@inline
def joint_accelerations(state: BodyState, motion: Motion, own: Articulated) -> tuple[Vec3, Vec3]:
    """The solver's answer, as the rates of the joint's velocity and angular velocity."""
    if state.joint == FREE:
        return own.acceleration, transpose(motion.rotation) @ own.angular_acceleration
    if state.joint == BALL:
        return ZERO, transpose(motion.rotation) @ own.joint_acceleration
    return X_AXIS * (motion.axis @ own.joint_acceleration), ZERO


@job
def finish_stage(forest: Forest, group: Group, stage: int, h: float) -> None:
    """Take in this stage's accelerations, and set the joints for the next, or for the end."""
    weight = _WEIGHTS[stage] * h
    ahead = STAGE_TIMES[stage + 1] * h
    elapsed = ahead - STAGE_TIMES[stage] * h
    for i in range(group.first, group.last):
        state, motion = forest.states[i], forest.motions[i]
        at, start, slope = state.at, motion.start, motion.slope
        if stage == 0:
            motion.start = at
            slope.position = slope.velocity = slope.angular_velocity = ZERO
            slope.attitude = Quat(0.0, 0.0, 0.0, 0.0)
        if forest.bodies[i].senses:
            _sense(state, motion, weight)

        moving, turning = at.velocity, rate_of(at.attitude, at.angular_velocity)
        linear, angular = joint_accelerations(state, motion, forest.inertias[i])
        slope.position += moving * weight
        slope.attitude += turning * weight
        slope.velocity += linear * weight
        slope.angular_velocity += angular * weight
        if stage < 3:
            at.position = start.position + moving * ahead
            at.attitude = start.attitude + turning * ahead
            at.velocity = start.velocity + linear * ahead
            at.angular_velocity = start.angular_velocity + angular * ahead
        else:
            at.position = start.position + slope.position
            at.attitude = normalised(start.attitude + slope.attitude)
            at.velocity = start.velocity + slope.velocity
            at.angular_velocity = start.angular_velocity + slope.angular_velocity
        state.mass -= motion.drive.mass_flow * elapsed
        motion.drive.rotor_momentum += motion.drive.rotor_torque * elapsed


@inline
def _sense(state: BodyState, motion: Motion, weight: float) -> None:
    to_body, sensed = transpose(motion.rotation), state.sensed
    w = to_body @ motion.angular_velocity
    force = to_body @ (motion.acceleration - motion.gravity) + motion.gradient @ state.center
    lever = skew(to_body @ motion.angular_acceleration) + outer(w, w) - diagonal(w @ w)
    sensed.turn += w * weight
    sensed.push += force * weight
    sensed.lever += (lever - motion.gradient) * weight


@job
def apply_impulses(forest: Forest, group: Group) -> None:
    """Change the velocities at once, by the impulses in `forest.inertias`."""
    respond(forest, group)
    for i in range(group.first, group.last):
        state, motion, own = forest.states[i], forest.motions[i], forest.inertias[i]
        linear, angular = joint_accelerations(state, motion, own)
        state.at.velocity += linear
        state.at.angular_velocity += angular
        state.sensed.push += transpose(motion.rotation) @ own.acceleration
        state.sensed.lever += skew(transpose(motion.rotation) @ own.angular_acceleration)


@inline
def turning_step(forest: Forest, group: Group) -> float:
    """The longest step that follows every body's rotation."""
    fastest = 0.0
    for i in range(group.first, group.last):
        motion = forest.motions[i]
        nutation = norm(motion.drive.rotor_momentum) / forest.bodies[i].least_inertia
        fastest = max(fastest, norm(motion.angular_velocity), nutation)
    return _LARGEST_TURN / fastest


@job
def spring_step(forest: Forest, group: Group) -> tuple[float, int]:
    """The longest step that follows the springs and dampers, and the body with the quickest.

    The highest frequency is bounded by the trace of stiffness over inertia. It needs `factorise`.
    """
    squared = decay = worst = 0.0
    quickest = group.first
    for i in range(group.first, group.last):
        body, state, motion = forest.bodies[i], forest.states[i], forest.motions[i]
        if body.stiffness == 0.0 and body.damping == 0.0:
            continue
        mobility = 0.0
        for k in range(3 if state.joint == BALL else 1):
            axis = (X_AXIS, Y_AXIS, Z_AXIS)[k] if state.joint == BALL else motion.axis
            force = axis if state.joint == PRISMATIC else ZERO
            couple = axis if state.joint == BALL or state.joint == REVOLUTE else ZERO
            if state.joint != FREE:
                clear_loads(forest, group)
                add_load(forest.inertias[i], ZERO, force, couple)
                reaction = -couple - cross(motion.offset, force)
                add_load(forest.inertias[state.parent], ZERO, -force, reaction)
                respond(forest, group)
                mobility += axis @ forest.inertias[i].joint_acceleration
        squared += body.stiffness * mobility
        decay += body.damping * mobility
        rate = math.sqrt(body.stiffness * mobility) + body.damping * mobility
        if rate > worst:
            worst, quickest = rate, i
    return min(_LARGEST_PHASE / math.sqrt(squared), _LARGEST_DECAY / decay), quickest
