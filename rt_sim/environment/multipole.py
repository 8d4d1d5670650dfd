"""The tree method: a distant patch of surface acts through its expansion in solid harmonics.

The sums in `polyhedron` are four single-layer potentials, and each patch keeps the moments of all
four. With R and I the regular and irregular harmonics (Dehnen, "A fast multipole method for
stellar dynamics", 2014), 1/|p - x| = Σ conj(Rₙᵐ(x)) Iₙᵐ(p), and a derivative of Iₙᵐ is a sum of
harmonics of degree n + 1. Every result here is for Gρ = 1.
"""

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.core.tables import Table
from rt_sim.core.vectors import ZERO, ZERO_MATRIX, Mat3, Vec3
from rt_sim.environment.gravity_tables import (
    CENTRE,
    GROUP_ROWS,
    LEAF_STRIPS,
    MOMENTS,
    ORDER,
    REACH_SQUARED,
    Gravity,
)
from rt_sim.environment.polyhedron import STRIP_ROWS, sum_strips
from rt_sim.maths import lanes
from rt_sim.maths.lanes import WIDTH, Lanes, load, load3, store, total, total3
from rt_sim.maths.linear import symmetric

# The harmonics lie in columns, one for each order from -1 up, with two rows for each degree.
_COLUMN = 2 * (ORDER + 2)
_HARMONIC_ROWS = (ORDER + 3) * _COLUMN


@job
def sum_group(gravity: Gravity, index: int, p: Vec3) -> tuple[float, Vec3, Mat3]:
    """The field of a group: by expansion where p is out of a patch's reach, else by its parts."""
    group, row = gravity.groups[index], index * GROUP_ROWS
    to_centre = load3(gravity.expansions, row + CENTRE) - p
    reach_squared = load(gravity.expansions, row + REACH_SQUARED)
    distant = group.present & lanes.below(reach_squared, to_centre @ to_centre)
    potential, acceleration, gradient = 0.0, ZERO, ZERO_MATRIX
    if distant:
        potential, acceleration, gradient = _expand(gravity.expansions, row, to_centre, distant)
    strips = len(gravity.strips) // (STRIP_ROWS * WIDTH)
    near, lane = group.present & ~distant, 0
    while near >> lane:
        if near >> lane & 1:
            if group.leaves:
                start = group.first_child + lane * LEAF_STRIPS
                while near >> lane & 2:  # Neighbours in the group are neighbours in memory.
                    lane += 1
                stop = min(group.first_child + (lane + 1) * LEAF_STRIPS, strips)
                part = sum_strips(gravity.strips, start, stop, p)
            else:
                part = sum_group(gravity, group.first_child + lane, p)
            potential += part[0]
            acceleration += part[1]
            gradient += part[2]
        lane += 1
    return potential, acceleration, gradient


@inline
def _expand(table: Table[float], row: int, to_centre: Vec3, mask: int) -> tuple[float, Vec3, Mat3]:
    harmonics = lanes.scratch(_HARMONIC_ROWS)
    _irregular(harmonics, -to_centre, lanes.select(mask, 1.0 / (to_centre @ to_centre), 0.0))
    offsets = lanes.spread(0.0)
    layers = along_x = along_y = along_z = Vec3(offsets, offsets, offsets)
    row += MOMENTS
    for m in range(ORDER + 1):
        for n in range(m, ORDER + 1):
            here = (m + 1) * _COLUMN + 2 * n
            lower, upper = here + 2 - _COLUMN, here + 2 + _COLUMN
            for sine in range(2):
                value, normal = load(harmonics, here + sine), load3(table, row)
                layers += normal * value
                offsets += load(table, row + 3) * value
                # Minus the harmonic's gradient, with x and y doubled.
                across = load(harmonics, upper + 1 - sine) + load(harmonics, lower + 1 - sine)
                fall = Vec3(
                    load(harmonics, upper + sine) - load(harmonics, lower + sine),
                    -across if sine else across,
                    load(harmonics, here + 2 + sine),
                )
                along_x += fall * normal.x
                along_y += fall * normal.y
                along_z += fall * normal.z
                row += 4
    gradient = Mat3(_halved(total3(along_x)), _halved(total3(along_y)), _halved(total3(along_z)))
    return 0.5 * total(offsets + to_centre @ layers), -total3(layers), symmetric(gradient)


@inline
def _halved(v: Vec3) -> Vec3:
    return Vec3(0.5 * v.x, 0.5 * v.y, v.z)


@inline
def _irregular(harmonics: Table[float], r: Vec3, inverse_square: Lanes) -> None:
    """Fill in Iₙᵐ(r) up to one degree above the expansions'."""
    u = r * inverse_square
    zero = lanes.spread(0.0)
    first_cos, first_sin = lanes.root(inverse_square), zero
    for m in range(ORDER + 2):
        cos, sin, last_cos, last_sin = first_cos, first_sin, zero, zero
        for n in range(m, ORDER + 2):
            store(harmonics, (m + 1) * _COLUMN + 2 * n, cos)
            store(harmonics, (m + 1) * _COLUMN + 2 * n + 1, sin)
            up, back = (2 * n + 1) * u.z, (n * n - m * m) * inverse_square
            cos, last_cos = up * cos - back * last_cos, cos
            sin, last_sin = up * sin - back * last_sin, sin
        first_cos, first_sin = (
            (2 * m + 1) * (u.x * first_cos - u.y * first_sin),
            (2 * m + 1) * (u.x * first_sin + u.y * first_cos),
        )
    for n in range(1, ORDER + 2):  # Iₙ⁻¹ = -conj(Iₙ¹)
        store(harmonics, 2 * n, -load(harmonics, 2 * _COLUMN + 2 * n))
        store(harmonics, 2 * n + 1, load(harmonics, 2 * _COLUMN + 2 * n + 1))
