"""What the log holds of soil and grains. Places are in each one's own frame."""

from rt_sim.core.records import Int32, Record, field
from rt_sim.core.vectors import Vec3


class SoilRow(Record):
    t: float = field("s", "Time")
    cells: int = field("", "Those that have been laid")
    deepest: float = field("m", "The most by which the surface has sunk")
    sunken: float = field("m^3", "The volume of the ruts")
    heaped: float = field("m^3", "That of the soil above the old surface, or on its way there")
    compacted: float = field("m^3", "That which has been lost by packing")


class CellRow(Record):
    t: float = field("s", "Time")
    column: Int32 = field("", "Counted to the east, from the middle")
    row: Int32 = field("", "Counted to the north")
    ground: float = field("m", "The height of its undisturbed surface")
    rise: float = field("m", "Its height now, above that")


class SandboxRow(Record):
    t: float = field("s", "Time")
    visitors: int = field("", "The vehicles that have been handed over")
    grains: int = field("", "Those that are in the bed")
    thrown: int = field("", "Those that have become ejecta")
    gathered: int = field("", "Those that a sampler has taken")
    contacts: int = field("", "Those that bear a load")
    step: float = field("s", "The last")
    iterations: int = field("", "The sweeps of that step")
    residual: float = field("m/s", "The most that its last sweep changed any contact's velocity")
    unconverged: int = field("", "The steps so far that ended above the tolerance")
    overlap: float = field("m", "The deepest")
    energy: float = field("J", "That of the grains' travel")
    floor_force: Vec3 = field("N", "Of the grains on the floor: the mean since the last row")
    wall_force: Vec3 = field("N", "That on the wall")


class BallRow(Record):
    t: float = field("s", "Time")
    grain: int = field("", "Its number; a clump has a row for each lobe")
    radius: float = field("m", "Of the ball")
    position: Vec3 = field("m", "Of its centre")


class ChainRow(Record):
    t: float = field("s", "Time")
    force: float = field("N", "Through the contact")
    start: Vec3 = field("m", "The centre of one ball")
    end: Vec3 = field("m", "That of the other, or the place of contact")
