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
from rt_sim.maths.lanes import Lanes, below, greater, load, load3, root, select, total, total3
from rt_sim.maths.linear import cross, symmetric

# A strip is eight facets, as rows of lanes. These are the rows at which its parts start.
CORNER_A, CORNER_B, CORNER_C, NORMAL, TWICE_AREA, STRIP_ROWS = 0, 3, 6, 9, 12, 13

# Where no side is longer than this share of the distances to its two ends, short series give
# the logarithms and the solid angle to rounding.
_SMALL = 0.14
_LOG_TERMS, _ANGLE_TERMS = 8, 4


@job
def sum_strips(strips: Table[float], start: int, stop: int, p: Vec3) -> tuple[float, Vec3, Mat3]:
    """The potential, the acceleration, and the upper triangle of the gradient mirrored."""
    potential = lanes.spread(0.0)
    pull = along_x = along_y = along_z = Vec3(potential, potential, potential)
    for strip in range(start, stop):
        row = strip * STRIP_ROWS
        a = load3(strips, row + CORNER_A)
        b = load3(strips, row + CORNER_B)
        c = load3(strips, row + CORNER_C)
        normal, twice_area = load3(strips, row + NORMAL), load(strips, row + TWICE_AREA)
        ab, bc, ca = b - a, c - b, a - c
        a, b, c = a - p, b - p, c - p
        ra, rb, rc = root(a @ a), root(b @ b), root(c @ c)
        ab2, bc2, ca2 = ab @ ab, bc @ bc, ca @ ca
        height = normal @ a
        # tan(solid angle / 2) = rise / run (Van Oosterom and Strackee, 1983).
        s_ab, s_bc, s_ca = ra + rb, rb + rc, rc + ra
        product = s_ab * s_bc * s_ca
        rise, run = 2.0 * twice_area * height, product - ra * bc2 - rb * ca2 - rc * ab2
        inverse = 1.0 / (product * run)  # One division does for four.
        per_product = inverse * run
        i_ab, i_bc = per_product * s_ca * s_bc, per_product * s_ca * s_ab
        i_ca = per_product * s_ab * s_bc
        x_ab, x_bc, x_ca = ab2 * i_ab * i_ab, bc2 * i_bc * i_bc, ca2 * i_ca * i_ca
        # Each k is the mean of 1/2r along a side, and the angle is half the solid angle.
        if below(x_ab + x_bc + x_ca, 1.5 * _SMALL**2) == lanes.ALL:
            k_ab = i_ab * lanes.atanh_ratio(x_ab, _LOG_TERMS)
            k_bc = i_bc * lanes.atanh_ratio(x_bc, _LOG_TERMS)
            k_ca = i_ca * lanes.atanh_ratio(x_ca, _LOG_TERMS)
            slope = rise * product * inverse
            angle = slope * lanes.atanh_ratio(-slope * slope, _ANGLE_TERMS)
        else:
            k_ab = _near_side(a, b, ab, ra, rb)
            k_bc = _near_side(b, c, bc, rb, rc)
            k_ca = _near_side(c, a, ca, rc, ra)
            angle = lanes.atan2(rise, run)
        # Half of I, and half of minus its gradient.
        fall = cross(ab * k_ab + bc * k_bc + ca * k_ca, normal) - normal * angle
        integral = fall @ a + twice_area * k_bc
        potential += height * integral
        pull += normal * integral
        along_x += fall * normal.x
        along_y += fall * normal.y
        along_z += fall * normal.z
    gradient = symmetric(Mat3(total3(along_x), total3(along_y), total3(along_z)))
    return total(potential), total3(pull) * -2.0, gradient * 2.0


@inline
def _near_side(a: Vec3, b: Vec3, side: Vec3, ra: Lanes, rb: Lanes) -> Lanes:
    """The mean of 1/2r along a side, however near. On the side it is finite, and weighs nothing."""
    squared = side @ side + 1e-200
    length, inner, swept = root(squared), a @ b, cross(a, side)
    # Half of (ra + rb)² - length², in whichever form does not cancel.
    gap = select(below(inner, 0.0), (swept @ swept) / (ra * rb - inner), ra * rb + inner)
    perimeter = ra + rb + length
    return lanes.log(perimeter * perimeter / greater(2.0 * gap, 1e-32 * squared)) / (2.0 * length)
