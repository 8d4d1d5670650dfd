"""The records by which vehicles visit the sandbox."""

from rt_sim.core.records import Record, State, field
from rt_sim.core.tables import Bundle, Table
from rt_sim.core.vectors import Vec3
from rt_sim.environment.regolith import Plot
from rt_sim.surface.grains.records import Bed
from rt_sim.surface.presses import Press


class Venue(Record):
    present: bool = field("", "Whether there is a sandbox")
    plot: Plot = field("", "Where")
    range: float = field("m", "A vehicle that comes so near to it is handed over")
    step: int = field("", "The address of the function, in Python, that steps the grains")
    log: int = field("", "That of the one that logs them")


class Visit(State):
    is_on: bool = field("", "Whether a vehicle is in the sandbox's hands")


class Occupancy(State):
    visitors: int = field("", "The vehicles that are")


class Logged(State):
    t: float = field("s", "The grains' own time, at the last row")
    floor_impulse: Vec3 = field("N*s", "Its total then")
    wall_impulse: Vec3 = field("N*s", "Likewise")
    pictured_tick: int = field("", "When every grain was last logged", -1)


class Gait(State):
    """How a foot moved in the last step of the grains, in G."""

    velocity: Vec3 = field("m/s", "Of its origin, when that step began")
    spin: Vec3 = field("rad/s", "Likewise")
    acceleration: Vec3 = field("m/s^2", "Its mean through that step")
    angular_acceleration: Vec3 = field("rad/s^2", "Likewise")


class Sandbox(Bundle):
    venue: Venue
    occupancy: Occupancy
    logged: Logged
    visits: Table[Visit]
    gaits: Table[Gait]
    presses: Table[Press]
    samplers: Table[int]
    """The device of each of the bed's intakes."""
    bed: Bed
