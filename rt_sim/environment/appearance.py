"""How things look: a body's reflectance and albedo, and the vehicles and dust in view."""

from rt_sim.core.records import Float32, Record, UInt64, field
from rt_sim.core.tables import Bundle, Table
from rt_sim.core.vectors import Mat3, Vec3

LAWS = ("lunar_lambert", "lambert", "lommel_seeliger", "hapke")
LUNAR_LAMBERT, LAMBERT, LOMMEL_SEELIGER, HAPKE = range(len(LAWS))


class Hapke(Record):
    scattering_albedo: float = field("", "w, of a single particle")
    asymmetry: float = field("", "g, of Henyey and Greenstein's function; below zero, backward")
    surge: float = field("", "B0, the size of the opposition effect")
    surge_width: float = field("", "h, its width")
    roughness: float = field("rad", "The mean slope of what the shape does not resolve")


class Look(Record):
    albedo: float = field("", "The mean radiance factor when it is lit and seen from overhead")
    law: int = field("", "Of reflectance", choices=LAWS)
    hapke: Hapke = field("", "For that law")
    mottling: float = field("", "The deviation of a made pattern in the albedo, as a share")
    mottling_size: float = field("m", "Its largest patches")
    mottling_key: UInt64 = field("", "Its seed")
    map_columns: int = field("", "Of the map")
    map_west: float = field("rad", "The longitude of its left edge")


class Appearance(Bundle):
    look: Look
    albedo_map: Table[Float32]
    """Factors with a mean of one, in rows of even latitude from the north."""


class Prop(Record):
    """A triangle of a vehicle or a tether, at the time of an exposure."""

    corners: Mat3 = field("m", "In W, anticlockwise as seen from outside")
    velocity: Vec3 = field("m/s", "Of its first corner")
    turning: Vec3 = field("rad/s", "In W")
    albedo: float = field("", "By Lambert's law; 0 for a triangle that is not in use")
    solid: int = field("", "Those of one convex solid have one number")


class Puff(Record):
    """The grains for which a particle of ejecta stands, at the time of an exposure."""

    position: Vec3 = field("m", "Of its centre, in W")
    width: float = field("m", "The deviation of its grains from there, along any axis")
    area: float = field("m^2", "Their cross-section; 0 for a puff that is not in flight")
    albedo: float = field("", "Theirs; 0 in shadow")
