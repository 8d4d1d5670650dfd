"""The records of a forest of rigid bodies.

Bodies are stored parents first. B is a body's frame; its origin is at its joint.
"""

from rt_sim.core.device import Gear, JointDrive
from rt_sim.core.kernel import inline
from rt_sim.core.records import Record, Scratch, State, field
from rt_sim.core.tables import Bundle, Table
from rt_sim.core.vectors import IDENTITY, NO_ROTATION, Z_AXIS, Mat3, Quat, Vec3

JOINTS = ("free", "fixed", "revolute", "prismatic", "ball", "latched")
FREE, FIXED, REVOLUTE, PRISMATIC, BALL, LATCHED = range(len(JOINTS))
NO_BODY = -1


class Coupling(Record):
    """A spring and a damper that hold a joint at a ratio to another's. Each of the two has one."""

    body: int = field("", "The other")
    ratio: float = field("", "This joint's angle, over the other's")
    stiffness: float = field("N*m/rad", "As this joint feels it; 0 if there is none")
    damping: float = field("N*m*s/rad", "Likewise")


class Body(Record):
    """What never changes about a body and its joint."""

    mount_position: Vec3 = field("m", "The joint frame's origin, in the parent's frame")
    mount_attitude: Quat = field("", "The joint frame to the parent's", NO_ROTATION)
    axis: Vec3 = field("", "Of a revolute or prismatic joint, in the joint frame", Z_AXIS)
    stiffness: float = field("", "Of the joint's spring, in N/m or N*m/rad")
    damping: float = field("", "Of the joint's damper")
    rest: float = field("", "Where the spring is relaxed")
    coupling: Coupling = field("", "To another joint")
    limited: bool = field("", "Whether the joint has limits")
    low: float = field("", "The joint's lower limit")
    high: float = field("", "Its upper limit; a ball joint's largest angle")
    friction: float = field("", "The joint's dry friction as it moves forward, in N or N*m")
    friction_back: float = field("", "That as it moves back")
    driven: bool = field("", "Whether a device drives the joint")
    gear: Gear = field("", "That drive")
    rotor_inertia: Mat3 = field("kg*m^2", "The share of the inertia that spins freely, in B")
    least_inertia: float = field("kg*m^2", "The least principal moment, for step limits")
    senses: bool = field("", "Whether it carries an inertial sensor")


class Coordinates(Record):
    """A joint's position and velocity.

    A joint with one freedom uses the two `.x`, and the two `.y` for a shaft that has a mesh. A
    latched joint keeps its pose on the parent.
    """

    position: Vec3 = field("", "Free: p_WB. Revolute: the angle. Prismatic: the displacement")
    attitude: Quat = field("", "Free: body to world. Ball: body to joint frame", NO_ROTATION)
    velocity: Vec3 = field("", "The derivative of the position")
    angular_velocity: Vec3 = field("rad/s", "The rate of the attitude, in B")


class Sensed(Record):
    """Integrals since the start, in B, from which an inertial sensor anywhere on it is served."""

    turn: Vec3 = field("rad", "Of the angular velocity")
    push: Vec3 = field("m/s", "Of the specific force at the origin")
    lever: Mat3 = field("1/s", "Of the specific force's gradient across the body")
    force: Vec3 = field("N*s", "Of the force with which its joint holds it")
    torque: Vec3 = field("N*m*s", "Of that torque, about its origin")


class BodyState(State):
    joint: int = field("", "The kind of joint; a release makes it free", choices=JOINTS)
    parent: int = field("", "The parent body; none for a free joint", NO_BODY)
    at: Coordinates = field("", "The joint's position and velocity")
    mass: float = field("kg", "With its propellant and its share of any tether")
    center: Vec3 = field("m", "The centre of mass, in B")
    inertia: Mat3 = field("kg*m^2", "About the centre of mass, in B, with the rotors locked")
    sensed: Sensed = field("", "What an inertial sensor on it has felt")
    limit_effort: float = field("", "What the joint's limit last carried, to start the next solve")
    friction_effort: float = field("", "What its dry friction last carried")
    shaft_friction: float = field("", "On a shaft that has a mesh; if it sticks, all on it")
    shaft_sticks: bool = field("", "Whether that friction holds the shaft through this step")
    pinned: bool = field("", "Whether friction or a limit holds the joint through this step")
    pinned_acceleration: float = field("", "The joint's, which then stays as the step began")
    motor_effort: float = field("", "What its motor last gave")


class Drive(Record):
    """What the actuators do to a body over a span of time, in B."""

    force: Vec3 = field("N", "At the origin")
    torque: Vec3 = field("N*m", "About the origin")
    rotor_momentum: Vec3 = field("N*m*s", "Of all its rotors about their axes")
    rotor_torque: Vec3 = field("N*m", "The rate of that momentum")
    mass_flow: float = field("kg/s", "Propellant that leaves from the centre of mass")
    joint: JointDrive = field("", "What the drive of its joint does")


class Held(Record):
    """Constraint forces that are held through one step, at points fixed in the body."""

    force: Vec3 = field("N", "Their sum, in W")
    moment: Mat3 = field("N*m", "The sum of each point in B times its force in W, as a dyad")
    couple: Vec3 = field("N*m", "A pure torque, in W")


class Motion(Scratch):
    """A body's place, loads and accelerations at one instant. Vectors are in W."""

    position: Vec3 = field("m", "p_WB")
    velocity: Vec3 = field("m/s", "v_WB")
    attitude: Quat = field("", "Body to world", NO_ROTATION)
    rotation: Mat3 = field("", "R_WB", IDENTITY)
    angular_velocity: Vec3 = field("rad/s", "w_WB_W")
    offset: Vec3 = field("m", "From the parent's origin to this one")
    axis: Vec3 = field("", "The joint's axis")
    drift: Vec3 = field("m/s^2", "The origin's acceleration if no free joint did")
    angular_drift: Vec3 = field("rad/s^2", "The angular acceleration likewise")

    drive: Drive = field("", "The actuators' loads")
    by_tethers: Held = field("", "The tethers' pull")
    by_stops: Held = field("", "The push of contacts and of joint limits")
    gravity: Vec3 = field("m/s^2", "At the centre of mass")
    gradient: Mat3 = field("1/s^2", "Of gravity, in B")
    force: Vec3 = field("N", "All but the held forces, less the inertial ones")
    torque: Vec3 = field("N*m", "Likewise, about the origin")

    shaft_effort: float = field("", "On a shaft that has a mesh, less its dry friction")
    acceleration: Vec3 = field("m/s^2", "Of the origin")
    angular_acceleration: Vec3 = field("rad/s^2", "Of the body")
    start: Coordinates = field("", "The joint at the start of the step")
    slope: Coordinates = field("", "The weighted sum of the stages' derivatives")


class Articulated(Scratch):
    """A subtree's inertia at its body's origin, in W, and the solver's input and output.

    torque = angular @ alpha + coupling @ a, and force = transpose(coupling) @ alpha + linear @ a.
    """

    angular: Mat3 = field("kg*m^2", "The angular block")
    coupling: Mat3 = field("kg*m", "The off-diagonal block")
    linear: Mat3 = field("kg", "The linear block")
    turning: Mat3 = field("", "The joint's angular acceleration for a torque")
    sliding: Mat3 = field("", "Its linear acceleration for a force")
    force: Vec3 = field("N", "In: the force on the body")
    torque: Vec3 = field("N*m", "In: the torque about its origin")
    acceleration: Vec3 = field("m/s^2", "Out: the origin's acceleration")
    angular_acceleration: Vec3 = field("rad/s^2", "Out: the angular acceleration")
    joint_acceleration: Vec3 = field("", "Out: the joint's share of either")


class Mode(Record):
    """A mode of a body that is clamped at its origin, normalised to unit modal mass."""

    body: int = field("", "The body that flexes")
    frequency: float = field("rad/s", "Undamped")
    damping_ratio: float = field("", "The share of critical damping")
    translation: Vec3 = field("kg^0.5", "The linear momentum for a unit rate, in B")
    rotation: Vec3 = field("kg^0.5*m", "The angular momentum likewise, about the origin")


class ModeState(State):
    displacement: float = field("kg^0.5*m", "The modal coordinate")
    rate: float = field("kg^0.5*m/s", "Its rate")


class Tank(Record):
    body: int = field("", "The body that carries it")
    position: Vec3 = field("m", "Of its propellant at rest, in B")
    radius: float = field("m", "Of the ball over which the propellant is spread")
    share: float = field("", "Of the flow from the vehicle's common supply")
    slosh_share: float = field("", "Of the propellant, that sloshes")
    frequency: float = field("rad/s", "Of the sloshing mass on its spring")
    damping_ratio: float = field("", "The share of critical damping")
    axis: Vec3 = field("", "Along which that mass is held, in B; zero if it is not")
    length: float = field("m", "Of the pendulum, whose pivot is along the axis; 0 for none")


class TankState(State):
    propellant: float = field("kg", "What it holds")
    unspent: float = field("kg", "What is left for the devices that name it; 0 if none does")
    slosh: Vec3 = field("m", "The sloshing mass, from its place of rest, in B")
    slosh_velocity: Vec3 = field("m/s", "The rate of that")
    swing: float = field("1/s^2", "The square of a pendulum's frequency, through this step")


class Oscillator(Scratch):
    """A mode, which uses each `.x`, or a sloshing mass, during a step."""

    flow: float = field("kg/s", "Of propellant, out of the tank")
    unforced: Vec3 = field("", "Its acceleration if the solver's answer for its body were zero")
    start: Vec3 = field("", "Its position at the start of the step")
    start_rate: Vec3 = field("", "Its rate then")
    slope: Vec3 = field("", "The weighted sum of the stages' rates")
    slope_rate: Vec3 = field("", "That of their accelerations")


class Group(Record):
    """Bodies that are coupled, and so take their substeps together. Ranges are half open."""

    first: int = field("", "Its first body")
    last: int = field("", "The end of its bodies")
    first_tether: int = field("", "Its first tether")
    last_tether: int = field("", "The end of its tethers")
    first_meeting: int = field("", "Its first meeting of a collider with the ground or another")
    last_meeting: int = field("", "The end of those")
    first_force: int = field("", "Its first force model")
    last_force: int = field("", "The end of its force models")
    first_mode: int = field("", "Its first flexible mode")
    last_mode: int = field("", "The end of its modes")
    first_tank: int = field("", "Its first tank")
    last_tank: int = field("", "The end of its tanks")
    limited: bool = field("", "Whether a joint in it may meet a limit or dry friction")
    sprung: bool = field("", "Whether it has a spring, a damper, a servo or a mode")
    driven: bool = field("", "Whether a device drives a joint in it")
    anchored: bool = field("", "Whether a tether ties it to the ground")
    prescribed: bool = field("", "Whether it follows a course, and not the forces on it")


class Forest(Bundle):
    bodies: Table[Body]
    states: Table[BodyState]
    motions: Table[Motion]
    inertias: Table[Articulated]
    modes: Table[Mode]
    mode_states: Table[ModeState]
    flexing: Table[Oscillator]
    tanks: Table[Tank]
    tank_states: Table[TankState]
    sloshing: Table[Oscillator]


@inline
def root_of(forest: Forest, body: int) -> int:
    while forest.states[body].parent != NO_BODY:
        body = forest.states[body].parent
    return body
