"""The classical fourth-order Runge-Kutta step, and the jump that an impulse makes.

A quaternion is integrated as four numbers and normalised at the end, which keeps the order.
"""

from rt_sim.core.device import Gear
from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.core.vectors import X_AXIS, ZERO, Quat, Vec3
from rt_sim.dynamics.articulated import respond
from rt_sim.dynamics.bodies import (
    BALL,
    FREE,
    Articulated,
    BodyState,
    Forest,
    Group,
    Motion,
)
from rt_sim.dynamics.flex import finish_modes, shaking
from rt_sim.dynamics.inertia import effort_for
from rt_sim.dynamics.kinematics import place_bodies
from rt_sim.dynamics.stages import STAGE_TIMES, WEIGHTS, time_to_next
from rt_sim.dynamics.tanks import finish_tanks, jolting
from rt_sim.maths.linear import diagonal, outer, skew, transpose
from rt_sim.maths.rotations import compose, from_rotation_vector, normalised, rate_of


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
    weight, ahead = WEIGHTS[stage] * h, STAGE_TIMES[stage + 1] * h
    elapsed = time_to_next(stage, h)
    for i in range(group.first, group.last):
        state, motion = forest.states[i], forest.motions[i]
        at, start, slope = state.at, motion.start, motion.slope
        if stage == 0:
            motion.start = at
            slope.position = slope.velocity = slope.angular_velocity = ZERO
            slope.attitude = Quat(0.0, 0.0, 0.0, 0.0)
        if forest.bodies[i].senses:
            _sense(state, motion, weight)
            _feel_joint(state, motion, forest.inertias[i], weight)

        moving, turning = at.velocity, rate_of(at.attitude, at.angular_velocity)
        linear, angular = joint_accelerations(state, motion, forest.inertias[i])
        if state.pinned:
            if stage == 0:
                state.pinned_acceleration = linear.x
            linear, state.pinned = X_AXIS * state.pinned_acceleration, stage < 3
        if forest.bodies[i].driven:
            linear += _run_drive(forest.bodies[i].gear, state, motion, elapsed)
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
    if group.last_mode > group.first_mode:
        finish_modes(forest, group, stage, h)
    if group.last_tank > group.first_tank:
        finish_tanks(forest, group, stage, h)


@inline
def _run_drive(gear: Gear, state: BodyState, motion: Motion, elapsed: float) -> Vec3:
    """The joint's accelerations that are not the solver's. Moves the drive on to the next stage."""
    drive, shaft = motion.drive.joint, 0.0
    if gear.mesh_stiffness > 0.0:
        effort = 0.0 if state.shaft_sticks else motion.shaft_effort
        shaft = (effort + state.shaft_friction) / gear.inertia
    accelerations = Vec3(drive.acceleration, shaft, 0.0)
    drive.target += drive.target_rate * elapsed
    drive.acceleration += drive.jerk * elapsed
    return accelerations


@inline
def _feel_joint(state: BodyState, motion: Motion, own: Articulated, weight: float) -> None:
    """The joint carries whatever the loads leave lacking for the subtree's acceleration."""
    if state.joint != FREE:
        force, torque = effort_for(own, own.acceleration, own.angular_acceleration)
        state.sensed.force += transpose(motion.rotation) @ (force - own.force) * weight
        state.sensed.torque += transpose(motion.rotation) @ (torque - own.torque) * weight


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
def displace(forest: Forest, group: Group) -> None:
    """Move the bodies a little, as far as the loads in `forest.inertias` would speed them."""
    respond(forest, group)
    for i in range(group.first, group.last):
        at = forest.states[i].at
        linear, angular = joint_accelerations(
            forest.states[i], forest.motions[i], forest.inertias[i]
        )
        at.position += linear
        at.attitude = normalised(compose(at.attitude, from_rotation_vector(angular)))
    place_bodies(forest, group)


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
        _feel_joint(state, motion, own, 1.0)
    for k in range(group.first_mode, group.last_mode):
        forest.mode_states[k].rate += shaking(forest, forest.modes[k])
    for k in range(group.first_tank, group.last_tank):
        if forest.tanks[k].slosh_share > 0.0:
            forest.tank_states[k].slosh_velocity += jolting(forest, k)
