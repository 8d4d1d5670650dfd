"""The records of colliders, and of the places where they are about to touch the ground."""

from rt_sim.core.records import Record, Scratch, State, field
from rt_sim.core.tables import Bundle, Table
from rt_sim.core.vectors import Vec3


class Collider(Record):
    """A sphere, or a convex polytope. Its geometry is in its body's frame; ranges are half open."""

    body: int = field("", "The body that carries it")
    center: Vec3 = field("m", "A point inside it")
    reach: float = field("m", "The distance from there to its farthest point")
    thickness: float = field("m", "The distance from there to its nearest face")
    first_corner: int = field("", "Its first corner; a sphere has none")
    last_corner: int = field("", "The end of its corners")
    first_face: int = field("", "Its first face")
    last_face: int = field("", "The end of its faces")
    first_edge: int = field("", "Its first edge")
    last_edge: int = field("", "The end of its edges")
    restitution: float = field("", "Against the ground")
    friction: float = field("", "Against the ground")
    stiffness: float = field("N/m^1.5", "Hertz's coefficient, for each point of contact")
    least_mass: float = field("kg", "The least mass that a point of contact can feel")
    first_memory: int = field("", "Where the forces of its last contacts are kept")


class Face(Record):
    normal: Vec3 = field("", "Outward")
    offset: float = field("m", "normal @ p for any point p of it")


class Edge(Record):
    start: Vec3 = field("m", "One end")
    end: Vec3 = field("m", "The other")
    left: Vec3 = field("", "The direction away from the edge in one of its faces")
    right: Vec3 = field("", "That in the other")


class Watch(State):
    """What a collider knows of the ground."""

    measured_at: Vec3 = field("m", "Where its centre was, in A, when the distance was last found")
    distance: float = field("m", "From there to the ground; negative if never found", -1.0)
    remembered: int = field("", "How many contact forces it remembers")
    touched: bool = field("", "Whether it has touched the ground in this frame")


class Memory(State):
    key: int = field("", "Which pair of features touched")
    force: Vec3 = field("N", "Their force, in W, to start the next solve")


class Patch(Scratch):
    """A facet of the ground near a collider, in the frame of the collider's body."""

    facet: int = field("", "Its index in the shape")
    a: Vec3 = field("m", "Its first vertex")
    b: Vec3 = field("m", "Its second vertex")
    c: Vec3 = field("m", "Its third vertex")
    normal: Vec3 = field("", "Outward")
    closest: Vec3 = field("m", "Its point nearest to the point in question")
    distance: float = field("m", "From there to that point")
    height: float = field("m", "Of that point above its plane")


class Pair(Scratch):
    """A feature of a collider and one of the ground that touch, or soon may. Vectors are in W."""

    collider: int = field("", "The collider")
    key: int = field("", "Names the two features, from step to step")
    arm: Vec3 = field("m", "From the body's origin to the point, fixed in it, that is pushed")
    lever: Vec3 = field("m", "From there to the place of contact: a sphere's radius")
    normal: Vec3 = field("", "The direction in which the ground pushes")
    gap: float = field("m", "Negative where they overlap")
    share: float = field("", "Of the collider's stiffness; zero if it only limits the step")
    row: int = field("", "Its normal row in the constraint stage, or -1")


class Tally(Scratch):
    patches: int = field("", "The patches in use")
    pairs: int = field("", "The pairs in use")


class Collisions(Bundle):
    colliders: Table[Collider]
    corners: Table[Vec3]
    faces: Table[Face]
    edges: Table[Edge]
    watches: Table[Watch]
    memories: Table[Memory]
    nearby: Table[int]
    patches: Table[Patch]
    pairs: Table[Pair]
    tally: Tally
