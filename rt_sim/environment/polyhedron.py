"""The exact field of a uniform polyhedron, eight facets at a time.

With I = ∫dS/r over a facet, n its normal and h its plane's distance along n, the potential is
Gρ/2 Σ h I and the acceleration is -Gρ Σ n I. I has a closed form in one logarithm a side and the
facet's solid angle (Werner and Scheeres, 1997). Every result here is for Gρ = 1.
"""

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.core.tables import Table
from rt_sim.core.vectors import Mat3, Vec3
from rt_sim.maths import lanes
from rt_sim.maths.lanes import (
    Lanes,
    below,
    greater,
    load,
    load3,
    root,
    select,
    store,
    total,
    total3,
)
from rt_sim.maths.linear import cross, symmetric

# A strip is eight facets, as rows of lanes. These are the rows at which its parts start. SQUARES
# holds the squared lengths of the sides ab, bc and ca.
CORNER_A, CORNER_B, CORNER_C, NORMAL, SQUARES, TWICE_AREA, STRIP_ROWS = 0, 3, 6, 9, 12, 15, 16

# A side's series is in the square of its length over the sum of the distances to its ends. Where
# a facet's three squares sum to less than this, short series are good to rounding.
_SMALL = 0.03
_LOG_TERMS, _ANGLE_TERMS = 8, 4

# In one loop each step would wait for the last. So a batch of strips goes through four short
# loops, whose turns the processor can overlap. These are the rows that a strip keeps between them.
_BATCH = 16
_DISTANCES, _HEIGHT, _SIDES, _ANGLE, _KEPT_ROWS = 0, 3, 4, 7, 8
_BATCH_ROWS = _BATCH * _KEPT_ROWS


@job
def sum_strips(strips: Table[float], start: int, stop: int, p: Vec3) -> tuple[float, Vec3, Mat3]:
    """The potential, the acceleration, and the upper triangle of the gradient mirrored."""
    kept = lanes.scratch(strips, _BATCH_ROWS)
    potential = lanes.spread(0.0)
    pull = along_x = along_y = along_z = Vec3(potential, potential, potential)
    for first in range(start, stop, _BATCH):
        count = min(_BATCH, stop - first)
        for i in range(count):
            _measure(strips, (first + i) * STRIP_ROWS, p, kept, i * _KEPT_ROWS)
        for i in range(count):
            _divide(strips, (first + i) * STRIP_ROWS, kept, i * _KEPT_ROWS)
        for i in range(count):
            _integrate(strips, (first + i) * STRIP_ROWS, p, kept, i * _KEPT_ROWS)
        for i in range(count):
            row, own = (first + i) * STRIP_ROWS, i * _KEPT_ROWS
            a, b, c = _corners(strips, row)
            normal, k = load3(strips, row + NORMAL), load3(kept, own + _SIDES)
            # Half of minus the gradient of I, and half of I.
            fall = cross((b - a) * (k.x - k.y) + (a - c) * (k.z - k.y), normal)
            fall -= normal * load(kept, own + _ANGLE)
            integral = fall @ (a - p) + load(strips, row + TWICE_AREA) * k.y
            potential += load(kept, own + _HEIGHT) * integral
            pull += normal * integral
            along_x += fall * normal.x
            along_y += fall * normal.y
            along_z += fall * normal.z
    gradient = symmetric(Mat3(total3(along_x), total3(along_y), total3(along_z)))
    return total(potential), total3(pull) * -2.0, gradient * 2.0


@inline
def _corners(strips: Table[float], row: int) -> tuple[Vec3, Vec3, Vec3]:
    a, b = load3(strips, row + CORNER_A), load3(strips, row + CORNER_B)
    return a, b, load3(strips, row + CORNER_C)


@inline
def _measure(strips: Table[float], row: int, p: Vec3, kept: Table[float], own: int) -> None:
    """Keep the distances to the corners and to the plane."""
    a, b, c = _corners(strips, row)
    a, b, c = a - p, b - p, c - p
    store(kept, own + _HEIGHT, load3(strips, row + NORMAL) @ a)
    lanes.store3(kept, own + _DISTANCES, Vec3(root(a @ a), root(b @ b), root(c @ c)))


@inline
def _tangent(strips: Table[float], row: int, kept: Table[float], own: int) -> tuple[Lanes, Lanes]:
    """The rise and run of half the solid angle (Van Oosterom and Strackee, 1983)."""
    ra, rb, rc = load3(kept, own + _DISTANCES)
    ab, bc, ca = load3(strips, row + SQUARES)
    rise = 2.0 * load(strips, row + TWICE_AREA) * load(kept, own + _HEIGHT)
    return rise, (ra + rb) * (rb + rc) * (rc + ra) - (ra * bc + rb * ca + rc * ab)


@inline
def _divide(strips: Table[float], row: int, kept: Table[float], own: int) -> None:
    """Keep the first terms of the four series, for which one division does."""
    ra, rb, rc = load3(kept, own + _DISTANCES)
    ab, bc, ca = ra + rb, rb + rc, rc + ra
    rise, run = _tangent(strips, row, kept, own)
    product = ab * bc * ca
    inverse = 1.0 / (product * run)
    lanes.store3(kept, own + _SIDES, Vec3(bc * ca, ca * ab, ab * bc) * (inverse * run))
    store(kept, own + _ANGLE, rise * product * inverse)


@inline
def _integrate(strips: Table[float], row: int, p: Vec3, kept: Table[float], own: int) -> None:
    """Keep the mean of 1/2r along each side, and half the solid angle."""
    ab, bc, ca = load3(kept, own + _SIDES)
    squares = load3(strips, row + SQUARES)
    x_ab, x_bc, x_ca = squares.x * ab * ab, squares.y * bc * bc, squares.z * ca * ca
    if below(x_ab + x_bc + x_ca, _SMALL) == lanes.ALL:
        ab *= lanes.atanh_ratio(x_ab, _LOG_TERMS)
        bc *= lanes.atanh_ratio(x_bc, _LOG_TERMS)
        ca *= lanes.atanh_ratio(x_ca, _LOG_TERMS)
        slope = load(kept, own + _ANGLE)
        angle = slope * lanes.atanh_ratio(-slope * slope, _ANGLE_TERMS)
    else:
        a, b, c = _corners(strips, row)
        ra, rb, rc = load3(kept, own + _DISTANCES)
        ab = _near_side(a - p, b - p, b - a, ra, rb)
        bc = _near_side(b - p, c - p, c - b, rb, rc)
        ca = _near_side(c - p, a - p, a - c, rc, ra)
        rise, run = _tangent(strips, row, kept, own)
        angle = lanes.atan2(rise, run)
    lanes.store3(kept, own + _SIDES, Vec3(ab, bc, ca))
    store(kept, own + _ANGLE, angle)


@inline
def _near_side(a: Vec3, b: Vec3, side: Vec3, ra: Lanes, rb: Lanes) -> Lanes:
    """The mean of 1/2r along a side, however near. On the side it is finite, and weighs nothing."""
    squared = side @ side + 1e-200
    length, inner, swept = root(squared), a @ b, cross(a, side)
    # Half of (ra + rb)² - length², in whichever form does not cancel.
    gap = select(below(inner, 0.0), (swept @ swept) / (ra * rb - inner), ra * rb + inner)
    perimeter = ra + rb + length
    return lanes.log(perimeter * perimeter / greater(2.0 * gap, 1e-32 * squared)) / (2.0 * length)
