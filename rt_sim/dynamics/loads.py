"""The loads on each body, and the accelerations that they give."""

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.core.vectors import ZERO, ZERO_MATRIX, Mat3, Vec3
from rt_sim.dynamics.articulated import respond
from rt_sim.dynamics.bodies import BALL, PRISMATIC, REVOLUTE, Forest, Group, Held, Motion
from rt_sim.maths.linear import cross, outer, skew, transpose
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
        if body.stiffness == 0.0 and body.damping == 0.0:
            continue

        effort = -body.stiffness * (at.position.x - body.rest) - body.damping * at.velocity.x
        force = torque = ZERO
        if state.joint == REVOLUTE:
            torque = motion.axis * effort
        elif state.joint == PRISMATIC:
            force = motion.axis * effort
        elif state.joint == BALL:
            twist = rotation_vector(at.attitude)
            torque = rotation @ (-body.stiffness * twist - body.damping * at.angular_velocity)
        else:
            continue
        parent = forest.motions[state.parent]
        motion.force += force
        motion.torque += torque
        parent.force -= force
        parent.torque -= torque + cross(motion.offset, force)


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
