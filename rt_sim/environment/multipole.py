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
    LEAF_STRIPS,
    MOMENT_ROWS,
    ORDER,
    PATCH_ROWS,
    REACH,
    TOP_GROUPS,
    TOTALS,
    Gravity,
)
from rt_sim.environment.polyhedron import STRIP_ROWS, sum_strips
from rt_sim.maths import lanes
from rt_sim.maths.lanes import WIDTH, Lanes, load, load3, spread3, store, total, total3
from rt_sim.maths.linear import symmetric

# The harmonics lie in columns, one for each order from -1 up, with two rows for each degree.
_COLUMN = 2 * (ORDER + 2)
_HARMONIC_ROWS = (ORDER + 3) * _COLUMN


@job
def sum_group(gravity: Gravity, index: int, p: Vec3) -> tuple[float, Vec3, Mat3]:
    """The field of a group: by expansion where p is out of a patch's reach, else by its parts."""
    group, row = gravity.groups[index], index * PATCH_ROWS
    to_centre, reach = load3(gravity.patches, row + CENTRE) - p, load(gravity.patches, row + REACH)
    distant = group.present & lanes.below(reach * reach, to_centre @ to_centre)
    field = 0.0, ZERO, ZERO_MATRIX
    if distant and index < TOP_GROUPS:
        field = _expand(gravity, gravity.top_moments, index, to_centre, distant)
    elif distant:
        lanes.prefetch(gravity.moments, index * MOMENT_ROWS, (index + 1) * MOMENT_ROWS, 4)
        field = _expand(gravity, gravity.moments, index, to_centre, distant)
    strips = len(gravity.strips) // (STRIP_ROWS * WIDTH)
    near, lane = group.present & ~distant, 0
    while near >> lane:
        if near >> lane & 1:
            if group.leaves:
                start = group.first_child + lane * LEAF_STRIPS
                while near >> lane & 2:  # Neighbours in the group are neighbours in memory.
                    lane += 1
                stop = min(group.first_child + (lane + 1) * LEAF_STRIPS, strips)
                lanes.prefetch(gravity.strips, start * STRIP_ROWS, stop * STRIP_ROWS, 8)
                part = sum_strips(gravity.strips, start, stop, p)
            else:
                part = sum_group(gravity, group.first_child + lane, p)
            field = field[0] + part[0], field[1] + part[1], field[2] + part[2]
        lane += 1
    return field


@inline
def _expand(
    gravity: Gravity, moments: Table[float], index: int, to_centre: Vec3, mask: int
) -> tuple[float, Vec3, Mat3]:
    """The field of the patches in the mask. Degree 0 is always in double precision."""
    row = index * PATCH_ROWS
    inverse = lanes.select(mask, 1.0 / lanes.root(to_centre @ to_centre), 0.0)
    nearness = inverse * load(gravity.patches, row + REACH)
    harmonics = lanes.scratch(moments, _HARMONIC_ROWS)
    _irregular(harmonics, to_centre * (-inverse * nearness), nearness)
    offsets, layers, along_x, along_y, along_z = _contract(moments, index * MOMENT_ROWS, harmonics)
    normals = load3(gravity.patches, row + TOTALS)
    offsets = (lanes.spread(offsets) + load(gravity.patches, row + TOTALS + 3)) * inverse
    layers = (spread3(layers) + normals) * inverse
    fall = to_centre * (-inverse * inverse * inverse)
    scale = lanes.select(mask, inverse / load(gravity.patches, row + REACH), 0.0)
    gradient = Mat3(
        total3(_halved(along_x) * scale + fall * normals.x),
        total3(_halved(along_y) * scale + fall * normals.y),
        total3(_halved(along_z) * scale + fall * normals.z),
    )
    return 0.5 * total(offsets + to_centre @ layers), -total3(layers), symmetric(gradient)


@inline
def _contract(
    moments: Table[float], row: int, harmonics: Table[float]
) -> tuple[Lanes, Vec3, Vec3, Vec3, Vec3]:
    """The four potentials, and minus the gradients of the first three with x and y doubled."""
    offsets = lanes.as_in(moments, 0.0)
    layers = along_x = along_y = along_z = Vec3(offsets, offsets, offsets)
    row += MOMENT_ROWS
    for m in range(ORDER, -1, -1):  # The small terms first, so that less is lost to rounding.
        for n in range(ORDER, m - 1 if m > 0 else 0, -1):
            here = (m + 1) * _COLUMN + 2 * n
            lower, upper = here + 2 - _COLUMN, here + 2 + _COLUMN
            for sine in range(1, -1, -1):
                if sine and m == 0:
                    continue
                row -= 4
                value, normal = load(harmonics, here + sine), load3(moments, row)
                layers += normal * value
                offsets += load(moments, row + 3) * value
                across = load(harmonics, upper + 1 - sine) + load(harmonics, lower + 1 - sine)
                fall = Vec3(
                    load(harmonics, upper + sine) - load(harmonics, lower + sine),
                    -across if sine else across,
                    load(harmonics, here + 2 + sine),
                )
                along_x += fall * normal.x
                along_y += fall * normal.y
                along_z += fall * normal.z
    return offsets, layers, along_x, along_y, along_z


@inline
def _halved(v: Vec3) -> Vec3:
    return spread3(Vec3(0.5 * v.x, 0.5 * v.y, v.z))


@inline
def _irregular(harmonics: Table[float], inverted: Vec3, nearness: Lanes) -> None:
    """Fill in |r| Iₙᵐ(r), up to one degree above the moments', given r / |r|² and 1 / |r|."""
    x, y = lanes.as_in(harmonics, inverted.x), lanes.as_in(harmonics, inverted.y)
    z, square = lanes.as_in(harmonics, inverted.z), lanes.as_in(harmonics, nearness * nearness)
    zero = lanes.as_in(harmonics, 0.0)
    first_cos, first_sin, first_odd = zero + 1.0, zero, zero + 1.0
    for m in range(ORDER + 2):
        cos, sin, last_cos, last_sin = first_cos, first_sin, zero, zero
        up, back = first_odd * z, zero  # (2n + 1) z and (n² - m²) square, by running sums.
        step = first_odd * square
        for n in range(m, ORDER + 2):
            store(harmonics, (m + 1) * _COLUMN + 2 * n, cos)
            store(harmonics, (m + 1) * _COLUMN + 2 * n + 1, sin)
            cos, last_cos = up * cos - back * last_cos, cos
            sin, last_sin = up * sin - back * last_sin, sin
            up, back, step = up + 2.0 * z, back + step, step + 2.0 * square
        first_cos, first_sin, first_odd = (
            first_odd * (x * first_cos - y * first_sin),
            first_odd * (x * first_sin + y * first_cos),
            first_odd + 2.0,
        )
    for n in range(1, ORDER + 2):  # Iₙ⁻¹ = -conj(Iₙ¹)
        store(harmonics, 2 * n, -load(harmonics, 2 * _COLUMN + 2 * n))
        store(harmonics, 2 * n + 1, load(harmonics, 2 * _COLUMN + 2 * n + 1))
