"""The model: everything that a frame reads and writes, as one bundle.

What a table is follows from its record. A `State` lies in the state buffer, a `Scratch` is
rewritten before it is read, and any other is constant, or is the log.
"""

from rt_sim.core.device import Load
from rt_sim.core.kernel import inline
from rt_sim.core.records import Record, Scratch, State, field
from rt_sim.core.tables import Bundle, Table
from rt_sim.core.vectors import Mat3, Vec3
from rt_sim.dynamics.bodies import Forest, Group
from rt_sim.dynamics.stops import Stops
from rt_sim.dynamics.tether import Tethers
from rt_sim.engine.hardware import Hardware
from rt_sim.engine.operations import Courses, Heat
from rt_sim.engine.rows import Rows
from rt_sim.engine.visits import Sandbox
from rt_sim.environment.penumbra import Beams
from rt_sim.environment.sky import NOBODY
from rt_sim.environment.world import World
from rt_sim.resources.battery import Battery, Charge
from rt_sim.surface.colliders import Collisions
from rt_sim.surface.ejecta import Ejecta
from rt_sim.surface.presses import Foot, Sole
from rt_sim.surface.soil.records import Soils

NANOSECONDS = 1e9
CULPRITS = ("device", "force", "group")
DEVICE, FORCE, GROUP = range(len(CULPRITS))
ENDINGS = ("settled", "escaped")
SETTLES, ESCAPES = range(len(ENDINGS))


class Settings(Record):
    period_numerator: int = field("ns", "A frame lasts this long, over the denominator")
    period_denominator: int = field("", "More than 1 only for a rate such as 60 Hz")
    last_tick: int = field("", "The scenario's last, at which the truth is always logged")
    log_period: int = field("", "The frames between rows of truth")
    max_substeps: int = field("", "The most steps that a group may take in a span")
    gravity_tolerance: float = field("", "The relative error allowed to an expansion of gravity")


class Clock(State):
    tick: int = field("", "The frames that have passed")
    now_ns: int = field("ns", "The time")
    ended_at: int = field("", "The tick at which an ending came, or 0")
    ending: int = field("", "Which that was")


class Ending(Record):
    kind: int = field("", "What it waits for", choices=ENDINGS)
    vehicle: int = field("", "The vehicle that it watches")
    speed: float = field("m/s", "Settled: the most speed over the ground")
    rate: float = field("rad/s", "Settled: the most turning on it")
    lasting: float = field("s", "Settled: how long those, and contact, must last")
    range: float = field("m", "Escaped: the distance; 0 to judge by the energy")


class Calm(State):
    since: float = field("s", "From when an ending's vehicle has been slow and in contact", -1.0)


class Running(Scratch):
    """Who is at work, so that a failure can name them."""

    kind: int = field("", "What kind of thing", choices=CULPRITS)
    index: int = field("", "Which one")


class Vehicle(Record):
    first: int = field("", "Its own body; its links follow")
    last: int = field("", "The end of its bodies")
    first_collider: int = field("", "Its first collider")
    last_collider: int = field("", "The end of its colliders")
    ring: int = field("", "Where its truth is logged; its links' rings follow")
    touch_ring: int = field("", "Where its touches are logged")
    group: int = field("", "The group in which it moves")
    first_tank: int = field("", "Its first tank")
    last_tank: int = field("", "The end of its tanks")
    relative_to: int = field("", "The sky's body from which it is seen, if not the central", NOBODY)
    sight_from: Vec3 = field("m", "Where its lines of sight begin, in B")


class VehicleState(State):
    propellant: float = field("kg", "What is left in its common supply")
    delta_v: float = field("m/s", "What its engines have given")
    touching: bool = field("", "Whether it touched the ground in the last frame")
    touched: bool = field("", "Whether it has in this frame")
    held_since: float = field("s", "When its last unbroken contact with the ground began")
    held_until: float = field("s", "Until when that has lasted", -1e9)
    met_at: float = field("s", "When it last touched a vehicle", -1e9)
    touches: int = field("", "How many it has had")
    resting: bool = field("", "Whether it has come to rest")
    buried: bool = field("", "Whether it is inside the central body")
    too_near: bool = field("", "Whether it is within the sphere of the harmonics")
    in_other_body: bool = field("", "Whether it is inside a further body")


class Crowd(Record):
    """Groups whose colliders can meet. They step as one through each span in which any may."""

    whole: Group = field("", "All of them")
    first_group: int = field("", "The first")
    last_group: int = field("", "The end of them; zero if there is no crowd")
    first_meeting: int = field("", "The first between two groups; the rest follow")


class Pace(State):
    """A group's limit on its step from springs, which is costly and changes slowly."""

    spring_step: float = field("s", "The limit")
    steps_left: int = field("", "The steps until it is found again")


class Expansion(State):
    """Gravity about a point, to first order, in the central body's frame."""

    point: Vec3 = field("m", "Where it was evaluated")
    acceleration: Vec3 = field("m/s^2", "The field there")
    gradient: Mat3 = field("1/s^2", "Its gradient")
    reach_squared: float = field("m^2", "How far from there it is within tolerance", -1.0)


class Force(Record):
    body: int = field("", "The body that it acts on")
    apply: int = field("", "The address of its function")
    parameters: int = field("", "The address of its parameters")


class Sightline(Record):
    """From a vehicle to the Sun, unless one of the two others is given."""

    vehicle: int = field("", "Which looks")
    other_vehicle: int = field("", "At which it looks", NOBODY)
    sky_body: int = field("", "At which it looks", NOBODY)
    is_to_a_disc: bool = field("", "Whether the share of the Sun that is seen is worked out")
    ring: int = field("", "Where it is logged")


class Model(Bundle):
    settings: Settings
    clock: Clock
    running: Running
    world: World
    forest: Forest
    groups: Table[Group]
    crowd: Crowd
    paces: Table[Pace]
    """One for each group, then one for the crowd."""
    endings: Table[Ending]
    calms: Table[Calm]
    vehicles: Table[Vehicle]
    vehicle_states: Table[VehicleState]
    tethers: Tethers
    collisions: Collisions
    stops: Stops
    ejecta: Ejecta
    feet: Table[Foot]
    soles: Table[Sole]
    """There are none of these two unless some ground is loose."""
    soils: Soils
    sandbox: Sandbox
    expansions: Table[Expansion]
    """One for each body, then one for each node of a tether."""
    forces: Table[Force]
    load: Load
    hardware: Hardware
    batteries: Table[Battery]
    charges: Table[Charge]
    courses: Courses
    heat: Heat
    light: Beams
    sightlines: Table[Sightline]
    rows: Rows
    tether_rings: Table[int]
    sky_rings: Table[int]
    mode_rings: Table[int]
    tank_rings: Table[int]


@inline
def time_of_tick(settings: Settings, tick: int) -> int:
    """In nanoseconds, from the tick alone, so that nothing accumulates."""
    whole, part = divmod(settings.period_numerator, settings.period_denominator)
    return tick * whole + tick * part // settings.period_denominator


@inline
def now(model: Model) -> float:
    return model.clock.now_ns / NANOSECONDS
