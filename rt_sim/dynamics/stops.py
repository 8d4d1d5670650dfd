"""The records of the implicit stage for joints' stops and contacts."""

from rt_sim.core.records import Scratch, field
from rt_sim.core.tables import Bundle, Table
from rt_sim.core.vectors import Vec3

NO_ROW = -1


class Row(Scratch):
    """One direction in which a stop can push."""

    body: int = field("", "The body that is pushed")
    other: int = field("", "The body that takes the reaction; none for the ground")
    arm: Vec3 = field("m", "From the body's origin to the point, fixed in it, that is pushed")
    direction: Vec3 = field("", "The force there, for a unit effort")
    couple: Vec3 = field("", "The pure torque, for a unit effort")
    of_joint: bool = field("", "Whether it is a limit or the dry friction of the body's joint")
    excess: float = field("", "The rate at the step's end with no stop acting, less its target")
    softness: float = field("", "What a unit of its own effort adds to that, beyond any motion")
    low: float = field("", "The least effort")
    high: float = field("", "The largest effort")
    normal: int = field("", "The row whose effort bounds this one's instead, if it is friction")
    friction: float = field("", "That bound, for a unit of the other's effort")
    is_paired: bool = field("", "Whether the bound is on this row and the next, as one vector")
    effort: float = field("", "The force, torque or impulse; it comes in as the first guess")
    applied: float = field("", "The effort so far in the solve; it comes in as zero")
    is_free: bool = field("", "Whether that is within its bounds")
    step: float = field("", "Its change, in a solve of the free rows alone")
    rate: float = field("", "In an impact: the rate so far")
    total: float = field("", "In an impact: the impulse so far")


class Entry(Scratch):
    value: float = field("", "One entry of a square matrix")


class Stops(Bundle):
    rows: Table[Row]
    mobility: Table[Entry]
    """One row's rate for a unit effort in another."""
    free: Table[int]
    factor: Table[Entry]
