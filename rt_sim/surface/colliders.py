"""The records of colliders, of those that can meet, and of the places where they touch."""

from rt_sim.core.records import Record, Scratch, State, field
from rt_sim.core.tables import Bundle, Table
from rt_sim.core.vectors import Vec3
from rt_sim.geometry.shape import Shape

LAWS = ("compliant", "rigid", "foundation")
COMPLIANT, RIGID, FOUNDATION = range(len(LAWS))
GROUND = -1
"""In place of a collider's index."""


class Collider(Record):
    """A sphere or a polyhedron. Its geometry is in its body's frame; ranges are half open."""

    body: int = field("", "The body that carries it")
    vehicle: int = field("", "The vehicle of that body")
    center: Vec3 = field("m", "Of a ball that holds it")
    reach: float = field("m", "That ball's radius")
    inner: Vec3 = field("m", "A point inside it")
    thickness: float = field("m", "Half of its least width")
    first_corner: int = field("", "Its first corner; a sphere has none")
    last_corner: int = field("", "The end of its corners")
    first_face: int = field("", "Its first face; only a convex polyhedron has any")
    last_face: int = field("", "The end of its faces")
    first_edge: int = field("", "Its first convex edge")
    last_edge: int = field("", "The end of those")
    first_triangle: int = field("", "Its first triangle")
    last_triangle: int = field("", "The end of its triangles")
    shift: Vec3 = field("m", "Where its body's origin is in the atlas")


class Corner(Record):
    at: Vec3 = field("m", "Its place")
    first_way: int = field("", "The first of the directions in which edges leave it")
    last_way: int = field("", "The end of those")


class Face(Record):
    normal: Vec3 = field("", "Outward")
    offset: float = field("m", "normal @ p for any point p of it")


class Edge(Record):
    start: Vec3 = field("m", "One end")
    end: Vec3 = field("m", "The other")
    left: Vec3 = field("", "The direction away from the edge in one of its faces")
    right: Vec3 = field("", "That in the other")


class Grip(Record):
    """A surface's coefficients, or the factors by which colliders multiply them."""

    restitution: float = field("", "The root of the share of an impact's work that is returned")
    friction: float = field("", "Coulomb's")
    rolling_resistance: float = field("", "The torque, over the normal force and the radius")
    spinning_resistance: float = field("", "Likewise, about the normal")


class Region(Record):
    center: Vec3 = field("m", "In A")
    radius: float = field("m", "Of the ball within which the ground has this grip")
    grip: Grip = field("", "That grip")


class Rules(Record):
    law: int = field("", "Of every contact", choices=LAWS)
    least_speed: float = field("m/s", "A slower touch is no event, and if rigid has no bounce")
    ground: Grip = field("", "Outside every region")
    between_vehicles: Grip = field("", "That of one vehicle on another")


class Meeting(Record):
    """A collider, and the ground or another collider. The first has the simpler shape."""

    collider: int = field("", "The first")
    other: int = field("", "The second", GROUND)
    grip: Grip = field("", "The product of their factors")
    adhesion: float = field("N", "The pull that each point of contact can bear")
    radius: float = field("m", "The lever of the resistance to rolling and spinning")
    thickness: float = field("m", "That of the thinner")
    skin: float = field("m", "Within this gap, rigid bodies touch")
    stiffness: float = field("", "At a depth d, a soft contact pushes with at most this d^power")
    power: float = field("", "That power")
    least_mass: float = field("kg", "The least mass that a point of contact can feel")
    bed_stiffness: float = field("N/m^3", "The foundation's pressure for a unit of depth")
    bed_damping: float = field("N*s/m^3", "That for a unit of speed")
    first_memory: int = field("", "Where the forces of its last contacts are kept")
    last_memory: int = field("", "The end of that room")


class Touch(Record):
    """An impact that is under way. Vectors are in W."""

    is_on: bool = field("", "Whether there is one")
    is_event: bool = field("", "Whether it is to be among the run's events")
    began: float = field("s", "When")
    place: Vec3 = field("m", "Where")
    speed: float = field("m/s", "At which the two closed")
    sliding_speed: float = field("m/s", "At which they slid")
    closing: float = field("m/s", "At which they closed a step ago")
    impulse: Vec3 = field("N*s", "On the first collider, so far")


class Watch(State):
    """What is known of a meeting."""

    measured_at: Vec3 = field("m", "The first's centre, in the second's frame, when last measured")
    distance: float = field("m", "From there to the second, at least; negative if unknown", -1.0)
    is_apart: bool = field("", "Two colliders touch only once they have been clear of each other")
    remembered: int = field("", "How many contact forces it remembers")
    touch: Touch = field("", "Its impact")


class Memory(State):
    key: int = field("", "Which pair of features touched")
    force: Vec3 = field("N", "Their force, in W, to start the next solve")
    couple: Vec3 = field("N*m", "Their resistance to rolling and spinning")


class Pressed(State):
    impulse: float = field("N*s", "All the normal impulse that a collider has ever taken")


class Patch(Scratch):
    """A facet that is near a collider, in the frame of the collider's body."""

    facet: int = field("", "Its index in its shape")
    a: Vec3 = field("m", "Its first vertex")
    b: Vec3 = field("m", "Its second vertex")
    c: Vec3 = field("m", "Its third vertex")
    normal: Vec3 = field("", "Outward")
    is_close: bool = field("", "Whether the collider may come within the margin of it")
    closest: Vec3 = field("m", "Its point nearest to the point in question")
    distance: float = field("m", "From there to that point")
    height: float = field("m", "Of that point above its plane")


class Triangle(Record):
    """One of a collider's own."""

    a: Vec3 = field("m", "Its first vertex")
    b: Vec3 = field("m", "Its second vertex")
    c: Vec3 = field("m", "Its third vertex")
    normal: Vec3 = field("", "Outward")
    cell: int = field("", "The foundation's pressure on one cell acts as one force")


class Pair(Scratch):
    """Two features that touch, or soon may. Vectors are in W."""

    meeting: int = field("", "Whose they are")
    body: int = field("", "The first collider's")
    other: int = field("", "The second's; none for the ground")
    key: int = field("", "Names the two features, from step to step")
    arm: Vec3 = field("m", "From the body's origin to the point, fixed in it, that is pushed")
    lever: Vec3 = field("m", "From there to the place of contact: a sphere's radius")
    normal: Vec3 = field("", "The direction in which the first is pushed")
    gap: float = field("m", "Negative where they overlap")
    aside: float = field("m", "How far they must also move across the normal, to touch")
    bears: bool = field("", "Whether they stop each other, and do not only limit the step")
    share: float = field("", "Of the compliant law's stiffness")
    area: float = field("m^2", "Of the foundation that is pressed; zero for two features")
    swerve: float = field("", "The gap's acceleration, at most, for a unit of slip and of turning")
    bend: float = field("1/m", "The curvature of the path of a sphere's centre")
    grip: Grip = field("", "The coefficients at this place")

    closing: float = field("m/s", "The speed at which the gap shrinks")
    sliding: float = field("m/s", "That across the normal")
    is_known: bool = field("", "Whether it bore a load in the last step")
    is_sudden: bool = field("", "Whether it is new, and closes fast enough to be an impact")
    is_lasting: bool = field("", "Whether the rigid law holds it with a force")
    row: int = field("", "Its normal row in the constraint stage, or -1")
    last_row: int = field("", "The end of its rows")
    force: Vec3 = field("N", "On the first; in a rigid impact, the impulse")
    couple: Vec3 = field("N*m", "Its resistance to rolling and spinning")


class Tally(Scratch):
    patches: int = field("", "The patches in use")
    pairs: int = field("", "The pairs in use")
    lasting: int = field("", "Those that the rigid law holds")
    meeting: int = field("", "That which is being searched")
    margin: float = field("m", "The widest gap that matters in it")
    swing: float = field("rad", "The most by which its two may turn on each other in the step")


class Collisions(Bundle):
    rules: Rules
    regions: Table[Region]
    colliders: Table[Collider]
    corners: Table[Corner]
    ways: Table[Vec3]
    faces: Table[Face]
    edges: Table[Edge]
    triangles: Table[Triangle]
    atlas: Shape
    """Every polyhedron, each far along x from the last, so that one tree serves for them all."""
    meetings: Table[Meeting]
    watches: Table[Watch]
    memories: Table[Memory]
    pressed: Table[Pressed]
    nearby: Table[int]
    patches: Table[Patch]
    pairs: Table[Pair]
    polygon: Table[Vec3]
    tally: Tally
