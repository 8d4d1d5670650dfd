"""The step lengths that the integrator can carry."""

import math

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline, kernel
from rt_sim.core.vectors import X_AXIS, Y_AXIS, Z_AXIS, ZERO
from rt_sim.dynamics.articulated import clear_loads, respond
from rt_sim.dynamics.bodies import BALL, PRISMATIC, Body, Forest, Group
from rt_sim.dynamics.flex import shaking
from rt_sim.dynamics.inertia import add_load
from rt_sim.dynamics.stages import LARGEST_DECAY, LARGEST_PHASE
from rt_sim.maths.linear import cross, norm

_LARGEST_TURN = 0.5
"""The angle, in radians, through which a body or its nutation may turn in one step."""
_LARGEST_ARC = 0.02
"""That of a circular orbit."""


@inline
def turning_step(forest: Forest, group: Group) -> float:
    """The longest step that follows every body's rotation."""
    fastest = 0.0
    for i in range(group.first, group.last):
        motion = forest.motions[i]
        nutation = norm(motion.drive.rotor_momentum) / forest.bodies[i].least_inertia
        fastest = max(fastest, norm(motion.angular_velocity), nutation)
    return _LARGEST_TURN / fastest


@inline
def orbital_step(forest: Forest, group: Group) -> float:
    """The longest step that follows the curve of an orbit. It needs the gravity on the bodies."""
    gradient = forest.motions[group.first].gradient
    squares = gradient.x @ gradient.x + gradient.y @ gradient.y + gradient.z @ gradient.z
    return _LARGEST_ARC / math.sqrt(math.sqrt(squares / 6.0))  # A point mass's is 6 n⁴.


@job
def spring_step(forest: Forest, group: Group) -> tuple[float, int]:
    """The longest step that follows the springs, dampers, servos and modes; and the quickest.

    That is a body; or a mode, counted on from the last body of the forest. The highest frequency
    is bounded by the trace of stiffness over inertia, and the joints' quickest decay by that or by
    Gershgorin's circles. It needs `factorise`.
    """
    squared = decay = joints_decay = widest = worst = 0.0
    quickest, bodies = group.first, group.last - group.first
    for n in range(bodies + group.last_mode - group.first_mode):
        if n < bodies:
            which = group.first + n
            stiff, damped, circle = _rates_of_joint(forest, group, which)
            joints_decay, widest = joints_decay + damped, max(widest, circle)
            gear = forest.bodies[which].gear
            if gear.mesh_stiffness > 0.0:
                stiff += (gear.position_gain + gear.mesh_stiffness) / gear.inertia
                decay += (gear.rate_gain + gear.drag + gear.mesh_damping) / gear.inertia
        else:
            which = len(forest.bodies) + group.first_mode + n - bodies
            stiff, damped = _rates_of_mode(forest, group, which - len(forest.bodies))
            decay += damped
        squared += stiff
        if math.sqrt(stiff) + damped > worst:
            worst, quickest = math.sqrt(stiff) + damped, which
    decay += min(joints_decay, widest)
    return min(LARGEST_PHASE / math.sqrt(squared), LARGEST_DECAY / decay), quickest


@inline
def _spring_of(body: Body) -> tuple[float, float]:
    """The stiffness and the damping across a joint."""
    gear, tie = body.gear, body.coupling
    # Two joints that strain a coupling together feel it twice.
    stiffness, damping = body.stiffness + 2.0 * tie.stiffness, body.damping + 2.0 * tie.damping
    if gear.mesh_stiffness > 0.0:
        return stiffness + gear.mesh_stiffness, damping + gear.mesh_damping
    return stiffness + gear.position_gain, damping + gear.rate_gain + gear.drag


@kernel
def _rates_of_joint(forest: Forest, group: Group, i: int) -> tuple[float, float, float]:
    """Its stiffness and its damping, over the inertia that they move; and that damping's circle."""
    state, motion = forest.states[i], forest.motions[i]
    (stiffness, damping), mobility, widest = _spring_of(forest.bodies[i]), 0.0, 0.0
    if stiffness == 0.0 and damping == 0.0:
        return 0.0, 0.0, 0.0
    for k in range(3 if state.joint == BALL else 1):
        axis = (X_AXIS, Y_AXIS, Z_AXIS)[k] if state.joint == BALL else motion.axis
        force, couple = (axis, ZERO) if state.joint == PRISMATIC else (ZERO, axis)
        clear_loads(forest, group)
        add_load(forest.inertias[i], ZERO, force, couple)
        add_load(forest.inertias[state.parent], ZERO, -force, -couple - cross(motion.offset, force))
        respond(forest, group)
        mobility += axis @ forest.inertias[i].joint_acceleration
        circle = 0.0
        for j in range(group.first, group.last if damping > 0.0 else 0):
            x, y, z = forest.inertias[j].joint_acceleration
            size = math.sqrt(x * x + y * y + z * z)
            size = abs(x) + abs(y) + abs(z) if forest.states[j].joint == BALL else size
            circle += size * math.sqrt(damping * _spring_of(forest.bodies[j])[1])
        widest = max(widest, circle)
    return stiffness * mobility, damping * mobility, widest


@kernel
def _rates_of_mode(forest: Forest, group: Group, k: int) -> tuple[float, float]:
    mode = forest.modes[k]
    rotation, own = forest.motions[mode.body].rotation, forest.inertias[mode.body]
    clear_loads(forest, group)
    add_load(own, ZERO, rotation @ -mode.translation, rotation @ -mode.rotation)
    respond(forest, group)
    mobility = 1.0 + shaking(forest, mode)
    return mode.frequency**2 * mobility, 2.0 * mode.damping_ratio * mode.frequency * mobility
