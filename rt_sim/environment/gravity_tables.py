"""What the gravity kernels read. `gravity_setup` fills it."""

from rt_sim.core.records import Float32, Int32, Record, field
from rt_sim.core.tables import Bundle, Table
from rt_sim.core.vectors import Vec3

ORDER = 8
"""The highest degree of a patch's expansion."""
LEAF_STRIPS = 8
"""The strips in a patch that has no children."""
TOP_GROUPS = 2
"""The groups that are summed in double precision."""

# A patch carries four densities: the normal's x, y and z, and the facet's distance from the
# patch's centre along that normal. A group's rows in `patches` hold the integrals of the four, and
# the reach, beyond which the expansion is good enough.
CENTRE, REACH, TOTALS, PATCH_ROWS = 0, 3, 4, 8
# Its rows in `moments` hold the four for each real harmonic of degree 1 up: by order, then by
# degree, the cosine before the sine. Their lengths are in units of the reach.
MOMENT_ROWS = 4 * ((ORDER + 1) ** 2 - 1)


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
    patches: Table[float]
    moments: Table[Float32]
    """Single precision halves both the work and the memory, and errs far less than truncation."""
    top_moments: Table[float]
    """The first groups' again, in full: far from the body their patches' fields nearly cancel."""
