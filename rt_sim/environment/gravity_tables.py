"""What the gravity kernels read. `gravity_setup` fills it."""

from rt_sim.core.records import Int32, Record, field
from rt_sim.core.tables import Bundle, Table
from rt_sim.core.vectors import Vec3

ORDER = 7
"""The highest degree of a patch's expansion."""
LEAF_STRIPS = 8
"""The strips in a patch that has no children."""

# A group's rows of lanes. Each term of the expansions, by order m and then by degree n, has a
# cosine and a sine part, and each part has the moments of four densities: the normal's x, y and z,
# and the facet's distance from the patch's centre along its normal.
CENTRE, REACH_SQUARED, MOMENTS = 0, 3, 4
TERMS = (ORDER + 1) * (ORDER + 2) // 2
GROUP_ROWS = MOMENTS + 8 * TERMS


class Group(Record):
    """Up to eight patches of the surface that have one parent, one in each lane."""

    present: Int32 = field("", "The mask of the lanes that hold a patch")
    leaves: bool = field("", "Whether the patches' children are strips, rather than a group")
    first_child: Int32 = field("", "The first patch's group or strip; the others' follow")


class Polyhedron(Record):
    volume: float = field("m^3", "The volume that the shape bounds")
    centre: Vec3 = field("m", "The middle of the shape's box")
    radius: float = field("m", "The greatest distance of the surface from that middle")
    exact_within: float = field("m", "The distance from that middle out to which no tree is used")


class Gravity(Bundle):
    """The field of a uniform shape. `Gravity()` leaves the body a point mass."""

    polyhedron: Polyhedron
    strips: Table[float]
    groups: Table[Group]
    """Group 0 has one patch, which is the whole surface."""
    expansions: Table[float]
