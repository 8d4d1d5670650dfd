"""The contract between a device or a force model and the engine. See docs/devices.md."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from rt_sim.core.records import Empty, Record, Scratch, State, UInt64, field
from rt_sim.core.vectors import Mat3, Quat, Vec3

FAULTS = ("off", "stuck", "bias", "noise", "dropout")


class Stream(Record):
    """A stream of random numbers; `rt_sim.maths.random` draws from it."""

    key: UInt64 = field("", "Which stream this is")
    draws: UInt64 = field("", "How many numbers it has given")


class Gear(Record):
    """What never changes about a joint's drive. All is as the joint feels it, past any gearing.

    Units are those of the joint: of an angle and a torque, or of a length and a force.
    """

    prescribed: bool = field("", "The joint moves as it is told, whatever effort that takes")
    inertia: float = field("", "Of the motor's shaft")
    drag: float = field("", "The effort that opposes a unit of the shaft's rate")
    position_gain: float = field("", "The servo's effort for a unit of error")
    rate_gain: float = field("", "That for a unit of error in the rate")
    mesh_stiffness: float = field("", "Between the shaft and the link; 0 if they are one")
    mesh_damping: float = field("", "Likewise")
    play: float = field("", "Half of the backlash")


class JointDrive(Record):
    """What a joint's drive does through one span."""

    effort: float = field("", "The motor's, or what it adds to the servo's")
    most_effort: float = field("", "The limit of their sum")
    servo: bool = field("", "Whether the servo pulls the shaft toward the target")
    target: float = field("", "At the start of the span")
    target_rate: float = field("", "At which the target moves")
    friction: float = field("", "The dry friction on the shaft")
    acceleration: float = field("", "Of a prescribed joint, at the start of the span")
    jerk: float = field("", "The rate of that")


class JointTruth(Record):
    position: float = field("", "The angle or the displacement")
    rate: float = field("", "Its rate")
    shaft_position: float = field("", "That of the motor's shaft, which backlash lets differ")
    shaft_rate: float = field("", "Its rate")
    low: float = field("", "The lower limit, which may be infinite")
    high: float = field("", "The upper limit")
    axis: Vec3 = field("", "The joint's, in S")
    root: Mat3 = field("", "From the frame of its vehicle's own body to the world")
    effort: float = field("", "What the motor gave, at the end of the last span")
    impulse: Vec3 = field("N*s", "If `integrates`: what the parent gave over dt, in S")
    angular_impulse: Vec3 = field("N*m*s", "Likewise, about the site")
    carried: float = field("", "The part of those that is along the joint's own freedom")


class PayloadTruth(Record):
    """Another vehicle, as seen from a site."""

    position: Vec3 = field("m", "Of its origin, in S")
    velocity: Vec3 = field("m/s", "The rate of that")
    rotation: Mat3 = field("", "From its frame to S")
    angular_velocity: Vec3 = field("rad/s", "Relative to S, in S")


class Chamber(Record):
    """A cylinder behind a site, whose mouth faces +z."""

    radius: float = field("m", "Zero while it is shut")
    length: float = field("m", "Back from the site")
    capacity: float = field("kg", "The most that it may hold")


class Site(State):
    """A device's place on its vehicle: the truth there, and what the device does to it.

    S is the device's frame. Its boresight, thrust or spin axis is +z.
    """

    t: float = field("s", "Now")
    t_ns: int = field("ns", "Now, exactly")
    dt: float = field("s", "In `act`, the span that starts now; in `sample`, since the last")
    random: Stream = field("", "The device's own random stream")
    mass: float = field("kg", "Mass of the body that carries the device")

    position: Vec3 = field("m", "p_WS")
    velocity: Vec3 = field("m/s", "v_WS")
    attitude: Quat = field("", "Device to world")
    rotation: Mat3 = field("", "R_WS")
    angular_velocity: Vec3 = field("rad/s", "w_WS_S")
    delta_angle: Vec3 = field("rad", "If `integrates`: the integral of w_WS_S over dt")
    delta_velocity: Vec3 = field("m/s", "If `integrates`: that of the specific force, in S")
    rotor_momentum: float = field("N*m*s", "The rotor's absolute angular momentum about +z")
    propellant: float = field("kg", "What is left for it to burn")
    line_length: float = field("m", "If `reels`: the unstretched length of tether that is out")
    line_capacity: float = field("m", "If `reels`: the whole length of the tether")
    line_tension: float = field("N", "If `reels`: the tension at the winch")
    line_chord: Vec3 = field("m", "If `reels`: from the winch to the tether's far end, in S")
    latched: bool = field("", "If `reels` or `latches`: whether the payload is aboard")
    payload: PayloadTruth = field("", "If `latches`: where the payload is")
    joint: JointTruth = field("", "If it has `joints`: that of its link")
    pressed: float = field("N*s", "If it `feels`: all the normal impulse that its colliders took")
    gathered: float = field("kg", "If it `gathers`: the grains of the sandbox that it has taken")
    is_in_sandbox: bool = field("", "If it `gathers`: whether its vehicle has been handed over")
    to_sun: Vec3 = field("", "If it has a `face`: the unit vector toward the Sun, in S")
    sunlight: float = field("W/m^2", "If it has a `face`: the flux, times the share that is lit")
    charge: float = field("J", "What the vehicle's battery holds")
    charging: float = field("W", "The power that the vehicle made, less what it drew")
    temperature: float = field("K", "Of its thermal node, if its vehicle has any")
    image_bias: float = field("", "For an imager: counts that a bias fault adds to each pixel")
    image_noise: float = field("", "For an imager: the deviation, in counts, of a noise fault")

    # What `act` sets. Each is the mean over dt, and is cleared before every call.
    force: Vec3 = field("N", "On the vehicle, at the site, in S")
    torque: Vec3 = field("N*m", "On the vehicle, in S")
    rotor_torque: float = field("N*m", "On the rotor about +z; the vehicle takes the reaction")
    mass_flow: float = field("kg/s", "Propellant that leaves the vehicle")
    reel_speed: float = field("m/s", "Tether that is paid out; negative to reel in")
    release: bool = field("", "Unlatch the stowed payload now")
    release_speed: float = field("m/s", "The speed at which it then parts, along +z")
    release_impulse: float = field("N*s", "A further push along +z, at the site")
    tip_off: Vec3 = field("rad/s", "A further relative turning, in S")
    capture: bool = field("", "Latch the free payload now, where it is")
    cut: bool = field("", "Cut the tether now")
    intake: Chamber = field("", "If it `gathers`: it keeps the grains whose centres enter this")
    drive: JointDrive = field("", "If it has a `gear`: what it does to the joint")
    power: float = field("W", "Drawn beyond its `power` key; below zero, made. `sample` may set it")
    work: float = field("W", "The part of its power that does not warm its thermal node")

    fresh: bool = field("", "True in the one call of `act`, with dt = 0, that brings a command")
    wake_ns: int = field("ns", "Set by `act`: a time at which a span must end, for an edge")


class Device:
    """A sensor or an actuator. A subclass declares its records and one or both functions:

        sample(parameters, state, output, site, world)   at the device's rate
        act(parameters, state, command, site, world)     for every span of time

    Both are static methods that return nothing. A command of all zeros must be safe.
    """

    Parameters: ClassVar[type[Record]] = Empty
    State: ClassVar[type[Record]] = Empty
    Command: ClassVar[type[Record]] = Empty
    Output: ClassVar[type[Record]] = Empty

    sample: ClassVar[Callable[..., None] | None] = None
    act: ClassVar[Callable[..., None] | None] = None
    follow: ClassVar[Callable[..., None] | None] = None
    """For real hardware: `follow(parameters, state, reading, site)`, in Python, at each reading."""
    faults: ClassVar[Mapping[str, Any]] = {}
    """Its own faults, each with the `value` that it has by default, or None.

    Each names a float or a Vec3 of the State, which holds the value while the fault lasts, and
    zero otherwise.
    """

    compiled: ClassVar[bool] = True
    """False runs the functions as plain Python, where `print` and a debugger work."""
    integrates: ClassVar[bool] = False
    """The site gives `delta_angle` and `delta_velocity`, and there is no sample at t = 0."""
    reels: ClassVar[bool] = False
    """The device names a `tether`, whose near end is at the site."""
    cuts: ClassVar[bool] = False
    """The device names a `tether`, at either end of which it lies."""
    latches: ClassVar[bool] = False
    """The device names a `payload`, which it can hold and let go."""
    feels: ClassVar[bool] = False
    """It is told of the contacts of its body's colliders, or of the `collider` that it names."""
    feels_heat: ClassVar[bool] = False
    """It reads `site.temperature`, so its vehicle must have a thermal node."""
    gathers: ClassVar[bool] = False
    """It can take grains from the sandbox, if its body has a collider."""
    joints: ClassVar[tuple[str, ...]] = ()
    """It works on the joint of its `link`, which must be of one of these kinds."""
    gear: ClassVar[Callable[..., Gear] | None] = None
    """For a joint's drive: `gear(parameters, load)`, for the inertia of all that it moves."""
    posture: ClassVar[Callable[..., float] | None] = None
    """For a drive: `posture(parameters, site, world)`, in Python, is where its joint starts."""
    face: ClassVar[Callable[..., tuple[float, float]] | None] = None
    """`face(parameters)`: the width and height, perhaps zero, on which `site.sunlight` is found."""
    propels: ClassVar[bool] = False
    """Its force counts toward the vehicle's `delta_v`."""
    needs_power: ClassVar[bool] = True
    """It goes off while the vehicle's battery is flat."""
    jobs: ClassVar[tuple[Callable[..., Any], ...]] = ()
    """The jobs that its functions call, to be linked before the clock starts."""
    default_rate: ClassVar[float | None] = None
    """In Hz, for a device too costly to sample at every frame when no `rate` is given."""
    unpublished: ClassVar[tuple[str, ...]] = ()
    """Parameters that are this unit's own errors or first state, which no data sheet has."""
    imager: ClassVar[Callable[..., Any] | None] = None
    """For a camera: what turns its outputs, which flight software never sees, into images."""

    @classmethod
    def fields_that_can_err(cls) -> list[str]:
        """Those that can take a bias or a noise."""
        dtypes = {name: r.dtype[name] for r in (cls.Output, cls.Command) for name in r.fields}
        return [name for name, d in dtypes.items() if d.base == "float64" and len(d.shape) < 2]

    @staticmethod
    def derive(parameters: Any) -> None:
        """Fill in the parameters that follow from others. Flight software is told the result."""

    @staticmethod
    def prepare(parameters: Any, state: Any, site: Site) -> None:
        """Set the first state, in Python. Raise `InputError(..., key=NAME)` for bad parameters."""

    @staticmethod
    def rotor_inertia(parameters: Any) -> float:
        """The inertia about +z of a balanced rotor, which the vehicle's own inertia includes."""
        return 0.0

    @staticmethod
    def burns_propellant(parameters: Any) -> bool:
        return False


class Load(Scratch):
    """The body on which a force model acts, at one stage of the integrator. B is its frame."""

    t: float = field("s", "The stage's time")
    mass: float = field("kg", "The body's mass")
    position: Vec3 = field("m", "Its centre of mass, in the world")
    velocity: Vec3 = field("m/s", "The velocity of that point")
    center: Vec3 = field("m", "That point, in B")
    rotation: Mat3 = field("", "R_WB")
    angular_velocity: Vec3 = field("rad/s", "w_WB_W")
    force: Vec3 = field("N", "Set by the model: at the centre of mass, in the world")
    torque: Vec3 = field("N*m", "Set by the model: in the world")


class ForceModel:
    """A force that depends on the state alone: a static `apply(parameters, load, world)`."""

    Parameters: ClassVar[type[Record]] = Empty
    apply: ClassVar[Callable[..., None]]
    compiled: ClassVar[bool] = True
    jobs: ClassVar[tuple[Callable[..., Any], ...]] = ()

    @staticmethod
    def check(parameters: Any) -> None:
        """At load. Raise `InputError(..., key=NAME)` for bad parameters."""
