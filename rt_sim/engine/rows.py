"""The rings that a frame writes its log rows into, and the rows that are not a device's."""

from rt_sim.core.kernel import inline, kernel
from rt_sim.core.records import Record, field
from rt_sim.core.tables import Bundle, Table
from rt_sim.core.vectors import Mat3, Quat, Vec3
from rt_sim.engine.ejecta_rows import CountRow, ParticleRow
from rt_sim.engine.operations import HeatRow, RouteRow
from rt_sim.engine.regolith_rows import BallRow, CellRow, ChainRow, SandboxRow, SoilRow

EVENTS = (
    *("fault", "fault_cleared", "release", "touch", "rest", "empty", "buried", "tether_buried"),
    *(
        "too_near",
        "in_other_body",
        "separation",
        "latch",
        "broken",
        "cut",
        "brown_out",
        "power_back",
    ),
    *("settled", "escaped", "handed_over", "handed_back", "unconverged", "arrived"),
)
FAULT, FAULT_CLEARED, RELEASE, TOUCH, REST, EMPTY, BURIED, TETHER_BURIED = range(8)
TOO_NEAR, IN_OTHER_BODY, SEPARATION, LATCH, BROKEN, CUT, BROWN_OUT, POWER_BACK = range(8, 16)
SETTLED, ESCAPED, HANDED_OVER, HANDED_BACK, UNCONVERGED, ARRIVED = range(16, len(EVENTS))
EVENT_RING = 0


class BodyFixed(Record):
    position: Vec3 = field("m", "Position in the frame of the central body, or of `relative_to`")
    velocity: Vec3 = field("m/s", "Velocity over the ground, in that frame")


class TruthRow(Record):
    t: float = field("s", "Time")
    position: Vec3 = field("m", "Position of the frame's origin, in the world")
    velocity: Vec3 = field("m/s", "Its velocity, in the world")
    attitude: Quat = field("", "Body to world")
    angular_velocity: Vec3 = field("rad/s", "Angular velocity, in the body's own axes")
    mass: float = field("kg", "Mass, with links, propellant and the tether that is aboard")
    propellant: float = field("kg", "What is left of it")
    delta_v: float = field("m/s", "The integral of the engines' net thrust over the mass")
    body_fixed: BodyFixed = field("", "As seen from the central body")
    touching: bool = field("", "Whether it touched the ground in the last frame")


class OverCentralBody(Record):
    position: Vec3 = field("m", "Position in the frame of the central body")


class LinkRow(Record):
    t: float = field("s", "Time")
    position: Vec3 = field("m", "Position of the link's origin, in the world")
    velocity: Vec3 = field("m/s", "Its velocity, in the world")
    attitude: Quat = field("", "Link to world")
    angular_velocity: Vec3 = field("rad/s", "Angular velocity, in the link's own axes")
    joint: float = field("", "The joint's angle or displacement; a ball joint's whole angle")
    joint_rate: float = field("", "Its rate; a ball joint's angular speed")
    body_fixed: OverCentralBody = field("", "As seen from the central body")


class TetherPath(Record):
    host: Vec3 = field("m", "The end at the host, in the world")
    quarter: Vec3 = field("m", "The bead a quarter of the way out")
    middle: Vec3 = field("m", "The bead half of the way out")
    three_quarters: Vec3 = field("m", "The bead three quarters of the way out")
    payload: Vec3 = field("m", "The end at the payload")


class TetherRow(Record):
    t: float = field("s", "Time")
    length: float = field("m", "Unstretched length that is out")
    span: float = field("m", "Distance from end to end")
    tension: float = field("N", "Tension at the host")
    payload_tension: float = field("N", "Tension at the payload")
    segments: int = field("", "Segments that are out")
    path: TetherPath = field("", "Where it lies")


class SkyRow(Record):
    t: float = field("s", "Time")
    position: Vec3 = field("m", "In the world")
    velocity: Vec3 = field("m/s", "In the world")
    attitude: Quat = field("", "Body to world")
    angular_velocity: Vec3 = field("rad/s", "In the body's own axes")


class ModeRow(Record):
    t: float = field("s", "Time")
    displacement: float = field("kg^0.5*m", "The modal coordinate")
    rate: float = field("kg^0.5*m/s", "Its rate")


class TankRow(Record):
    t: float = field("s", "Time")
    propellant: float = field("kg", "What is left in it")
    slosh: Vec3 = field("m", "The sloshing mass, from its place of rest, in the body's axes")
    slosh_velocity: Vec3 = field("m/s", "The rate of that")
    center_of_mass: Vec3 = field("m", "Of the body that carries it, with the propellant at rest")
    inertia: Mat3 = field("kg*m^2", "Of that body, about that point")


class PowerRow(Record):
    t: float = field("s", "Time")
    made: float = field("W", "By the panels")
    drawn: float = field("W", "By the devices and the base load")
    energy: float = field("J", "In the battery")
    charge: float = field("", "That energy, as a share of the capacity")
    brown_out: bool = field("", "Whether the loads are off for want of charge")
    generated: float = field("J", "All that has been made")
    consumed: float = field("J", "All that the loads have been given")
    wasted: float = field("J", "All that was made, and neither used nor stored")


class SightRow(Record):
    t: float = field("s", "Time")
    visible: bool = field("", "Whether no asteroid, moon or planet lies between")
    range: float = field("m", "The distance")
    azimuth: float = field("rad", "From north toward east")
    elevation: float = field("rad", "Above the plane that is square to the radial")
    share: float = field(
        "", "Seen of the Sun's disc, if prescribed or at 1 Hz or less; else 0 or 1"
    )


class LightRow(Record):
    t: float = field("s", "Time")
    lit_share: float = field("", "Of the face, that nothing hides from the Sun")
    incidence: float = field("rad", "Of the Sun, from the face's normal")


class TouchRow(Record):
    t: float = field("s", "When the impact was over")
    duration: float = field("s", "How long it took; zero under the rigid law")
    number: int = field("", "The vehicle's touches so far")
    part: int = field("", "The collider that touched")
    other: int = field("", "What it touched")
    position: Vec3 = field("m", "Where, in the central body's frame")
    speed: float = field("m/s", "At which the two closed")
    sliding_speed: float = field("m/s", "At which they slid, as they met")
    impulse: Vec3 = field("N*s", "On the vehicle, in the central body's frame")


class EventRow(Record):
    t: float = field("s", "Time")
    kind: int = field("", "What happened", choices=EVENTS)
    subject: int = field("", "The index of the fault, the vehicle or the tether; or a count")
    value: float = field("", "A speed or a tension, where there is one")
    part: int = field("", "Of a touch: the collider")
    other: int = field("", "Of a touch: the other collider, or the ground")
    place: Vec3 = field("m", "Of a touch: where, in the central body's frame")
    impulse: float = field("N*s", "Of a touch: its size")


class Ring(Record):
    start: int = field("", "Its first entry in its table")
    stride: int = field("", "The entries in a row")
    capacity: int = field("", "The rows that it holds")


class Rows(Bundle):
    rings: Table[Ring]
    counts: Table[int]
    truth: Table[TruthRow]
    links: Table[LinkRow]
    tethers: Table[TetherRow]
    sky: Table[SkyRow]
    modes: Table[ModeRow]
    tanks: Table[TankRow]
    power: Table[PowerRow]
    sights: Table[SightRow]
    lights: Table[LightRow]
    routes: Table[RouteRow]
    heat: Table[HeatRow]
    touches: Table[TouchRow]
    counts_of_ejecta: Table[CountRow]
    particles: Table[ParticleRow]
    soil: Table[SoilRow]
    cells: Table[CellRow]
    sandbox: Table[SandboxRow]
    balls: Table[BallRow]
    chains: Table[ChainRow]
    events: Table[EventRow]
    words: Table[float]


@inline
def next_row(rows: Rows, index: int) -> int:
    """Count one more row in a ring, and give where it goes."""
    ring, count = rows.rings[index], rows.counts[index]
    rows.counts[index] = count + 1
    return ring.start + count % ring.capacity * ring.stride


@kernel
def note_event(rows: Rows, t: float, kind: int, subject: int, value: float) -> EventRow:
    row = rows.events[next_row(rows, EVENT_RING)]
    row.t, row.kind, row.subject, row.value = t, kind, subject, value
    return row
