"""What loose ground does to a collider, whether that ground is soil or grains."""

from rt_sim.core.records import Record, State, field
from rt_sim.core.vectors import Vec3
from rt_sim.surface.colliders import Touch


class Foot(Record):
    """A body that has colliders."""

    body: int = field("", "Which")
    first_collider: int = field("", "Its first")
    last_collider: int = field("", "The end of them")
    center: Vec3 = field("m", "Of a ball that holds them, in its frame")
    reach: float = field("m", "That ball's radius")
    least_mass: float = field("kg", "The least that a point of them can feel")


class Sole(Record):
    """A collider's surface."""

    friction: float = field(
        "", "Its factor on the soil's strength in shear, or the grains' friction"
    )
    adhesion: float = field("N", "The pull that its contact with a grain can bear")


class Press(State):
    """It is held through a step. Vectors are in W."""

    force: Vec3 = field("N", "On the collider")
    torque: Vec3 = field("N*m", "About its body's origin")
    load: float = field("N", "The sum of the normal forces")
    place: Vec3 = field("m", "Their mean place")
    until: float = field("s", "When it last bore a load", -1e9)
    touch: Touch = field("", "Its impact")
