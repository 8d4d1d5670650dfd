"""The loads on each body, and the accelerations that they give."""

from rt_sim.core.device import Gear
from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.core.vectors import ZERO, ZERO_MATRIX, Mat3, Vec3
from rt_sim.dynamics.articulated import respond
from rt_sim.dynamics.bodies import BALL, PRISMATIC, Coordinates, Forest, Group, Held, Motion
from rt_sim.maths.linear import clamp, cross, outer, skew, transpose
from rt_sim.maths.rotations import rotation_vector


@job
def gather_loads(forest: Forest, group: Group) -> None:
    """Start each body's loads with gravity, its gradient, the actuators, springs and dampers."""
    for i in range(group.first, group.last):
        body, state, motion = forest.bodies[i], forest.states[i], forest.motions[i]
        rotation, drive, at = motion.rotation, motion.drive, state.at
        weight = motion.gravity * state.mass
        g, inertia = motion.gradient, state.inertia
        tidal = cross(g.x, inertia.x) + cross(g.y, inertia.y) + cross(g.z, inertia.z)
        motion.force = weight + rotation @ drive.force
        motion.torque = cross(rotation @ state.center, weight) + rotation @ (
            tidal + drive.torque - drive.rotor_torque
        )
        if body.coupling.stiffness > 0.0:
            tie, other = body.coupling, forest.states[body.coupling.body].at
            strain, rate = (
                at.position.x - tie.ratio * other.position.x,
                at.velocity.x - tie.ratio * other.velocity.x,
            )
            _push_joint(forest, i, -tie.stiffness * strain - tie.damping * rate)
        if body.stiffness == 0.0 and body.damping == 0.0:
            continue

        effort = -body.stiffness * (at.position.x - body.rest) - body.damping * at.velocity.x
        if state.joint == BALL:
            twist = rotation_vector(at.attitude)
            torque = rotation @ (-body.stiffness * twist - body.damping * at.angular_velocity)
            motion.torque += torque
            forest.motions[state.parent].torque -= torque
        else:
            _push_joint(forest, i, effort)
    if group.driven:
        drive_joints(forest, group)


@inline
def _push_joint(forest: Forest, i: int, effort: float) -> None:
    state, motion = forest.states[i], forest.motions[i]
    parent, push = forest.motions[state.parent], motion.axis * effort
    if state.joint == PRISMATIC:
        motion.force += push
        parent.force -= push
        parent.torque -= cross(motion.offset, push)
    else:
        motion.torque += push
        parent.torque -= push


@inline
def shaft_of(gear: Gear, at: Coordinates) -> tuple[float, float]:
    """The position and the rate of a motor's shaft."""
    if gear.mesh_stiffness > 0.0:
        return at.position.y, at.velocity.y
    return at.position.x, at.velocity.x


@job
def drive_joints(forest: Forest, group: Group) -> None:
    """Add the motors' efforts. A servo acts at every stage, as an analogue one would."""
    for i in range(group.first, group.last):
        gear, state, motion = forest.bodies[i].gear, forest.states[i], forest.motions[i]
        if not forest.bodies[i].driven or gear.prescribed:
            continue
        drive, at = motion.drive.joint, state.at
        (position, rate), effort = shaft_of(gear, at), drive.effort
        if drive.servo:
            effort += gear.position_gain * (drive.target - position)
            effort += gear.rate_gain * (drive.target_rate - rate)
        state.motor_effort = clamp(effort, -drive.most_effort, drive.most_effort)
        effort = state.motor_effort - gear.drag * rate
        if gear.mesh_stiffness > 0.0:
            twist = position - at.position.x
            wound = twist - clamp(twist, -gear.play, gear.play)
            carried = gear.mesh_stiffness * wound + gear.mesh_damping * (rate - at.velocity.x)
            if gear.play > 0.0 and carried * wound <= 0.0:  # Teeth push, and never pull.
                carried = 0.0
            motion.shaft_effort, effort = effort - carried, carried
        _push_joint(forest, i, effort)


@inline
def let_go(held: Held) -> None:
    held.force, held.moment, held.couple = ZERO, ZERO_MATRIX, ZERO


@inline
def hold(held: Held, motion: Motion, arm: Vec3, force: Vec3, couple: Vec3) -> None:
    """Hold a force through the step, at the body's point that is now at `arm` from its origin."""
    held.force += force
    held.moment += outer(transpose(motion.rotation) @ arm, force)
    held.couple += couple


@inline
def _torque_of(held: Held, rotation: Mat3) -> Vec3:
    m = rotation @ held.moment
    return Vec3(m.y.z - m.z.y, m.z.x - m.x.z, m.x.y - m.y.x) + held.couple


@job
def accelerate(forest: Forest, group: Group, holding: bool, turned: Vec3) -> None:
    """Solve for the accelerations, with the held forces if `holding`.

    The ground's push turns with the ground, by the small angle `turned` since the step began;
    held still, it would let a resting body creep.
    """
    for i in range(group.first, group.last):
        motion, own = forest.motions[i], forest.inertias[i]
        own.force, own.torque = motion.force, motion.torque
        if holding:
            rotation, stops = motion.rotation, motion.by_stops
            torque = _torque_of(stops, rotation - skew(turned) @ rotation)
            own.force += motion.by_tethers.force + stops.force + cross(turned, stops.force)
            own.torque += _torque_of(motion.by_tethers, rotation) + torque + cross(turned, torque)
    respond(forest, group)
    for i in range(group.first, group.last):
        motion, own = forest.motions[i], forest.inertias[i]
        motion.acceleration = motion.drift + own.acceleration
        motion.angular_acceleration = motion.angular_drift + own.angular_acceleration
