"""Lays a closed shape out for the exact sum, and finds the moments for the tree method."""

import numpy as np

from rt_sim.core.kernel import inline, kernel
from rt_sim.core.tables import Table
from rt_sim.core.vectors import Vec3
from rt_sim.environment.gravity_tables import (
    CENTRE,
    GROUP_ROWS,
    LEAF_STRIPS,
    MOMENTS,
    ORDER,
    REACH_SQUARED,
    TERMS,
    Gravity,
    Group,
    Polyhedron,
)
from rt_sim.environment.polyhedron import (
    CORNER_A,
    CORNER_B,
    CORNER_C,
    NORMAL,
    STRIP_ROWS,
    TWICE_AREA,
)
from rt_sim.geometry.mesh import Mesh, Reals, area_vectors, unit_vectors
from rt_sim.geometry.shape import Shape, mesh_of
from rt_sim.maths import lanes
from rt_sim.maths.lanes import WIDTH, Lanes, load, load3, store
from rt_sim.maths.linear import as_vec3

# Beyond this many radii the exact sum loses more to cancellation than the whole body's expansion
# does to truncation. Both are near 1e-13 there.
_EXACT_RADII = 64.0
# What a patch may leave out, as a share of the body's pull, by a bound that is some hundred times
# too cautious. The tests hold the sum of all that is left out under 1e-6.
_TOLERANCE = 4e-6
# A patch's radius over its distance is at most this, which keeps the gradient right as well.
_WIDEST = 0.55

_SPREAD = 8 * TERMS  # In a patch's sums, after the moments: ∫ distance^(ORDER + 1) dS.
_SUM_ROWS = _SPREAD + 1
_HARMONIC_ROWS = 2 * TERMS


def prepare_gravity(shape: Shape) -> Gravity:
    """The tables of a closed shape, set to use the tree. They hold for any density."""
    mesh = mesh_of(shape)
    strips, volume = _strips(mesh), mesh.solid.volume
    corners = strips[:, :NORMAL].reshape(len(strips), 3, 3, WIDTH)
    low, high = corners.min(axis=(1, 3)), corners.max(axis=(1, 3))
    sizes = [LEAF_STRIPS]
    while sizes[0] < len(strips):
        sizes.insert(0, sizes[0] * WIDTH)
    counts = [-(-len(strips) // size) for size in sizes]
    first_groups = np.cumsum([0, *(-(-count // WIDTH) for count in counts)])
    groups = np.zeros(first_groups[-1], Group.dtype)
    expansions = _aligned_zeros(len(groups), GROUP_ROWS)
    middle = (low.min(axis=0) + high.max(axis=0)) / 2
    radius = float(np.linalg.norm(mesh.vertices - middle, axis=1).max())
    for level, size in enumerate(sizes):
        starts = np.arange(0, len(strips), size)
        centres = (np.minimum.reduceat(low, starts) + np.maximum.reduceat(high, starts)) / 2
        sums = _patch_sums(strips, size, centres)
        reaches = _reaches(_radii(corners, size, centres), sums[:, _SPREAD], radius, volume)
        patches = np.arange(len(starts))
        group, lane = first_groups[level] + patches // WIDTH, patches % WIDTH
        expansions[group, CENTRE : CENTRE + 3, lane] = centres
        expansions[group, REACH_SQUARED, lane] = np.minimum(reaches, _EXACT_RADII * radius) ** 2
        expansions[group, MOMENTS:, lane] = sums[:, :_SPREAD]
        np.bitwise_or.at(groups["present"], group, 1 << lane)
        children = starts if size == LEAF_STRIPS else first_groups[level + 1] + patches
        groups["leaves"][group] = size == LEAF_STRIPS
        groups["first_child"][group[::WIDTH]] = children[::WIDTH]
    # A closed surface's normals sum to nothing. Their rounding would outlast the field far away.
    expansions[0, MOMENTS : MOMENTS + 3] = 0.0
    return Gravity(
        polyhedron=Polyhedron(volume=volume, centre=as_vec3(middle), radius=radius),
        strips=Table(float, strips.ravel()),
        groups=Table(Group, groups),
        expansions=Table(float, expansions.ravel()),
    )


def with_exact_sum(gravity: Gravity) -> Gravity:
    """The same tables, set to use the exact sum wherever that is the more accurate."""
    arrays = gravity.arrays()
    exact = Gravity.from_arrays({**arrays, "polyhedron": arrays["polyhedron"].copy()})
    exact.polyhedron.exact_within = _EXACT_RADII * gravity.polyhedron.radius
    return exact


def _aligned_zeros(count: int, rows: int) -> Reals:
    """Rows of lanes, none of which straddles two cache lines."""
    memory = np.zeros((count * rows + 1) * WIDTH)
    start = -memory.ctypes.data % (8 * WIDTH) // 8
    return memory[start : start + count * rows * WIDTH].reshape(count, rows, WIDTH)


def _strips(mesh: Mesh) -> Reals:
    """The last strip is filled up with facets that have no area."""
    filling = np.full((-len(mesh.facets) % WIDTH, 3), mesh.facets[-1, 0])
    filled = Mesh(mesh.vertices, np.vstack([mesh.facets, filling]))
    strips, start = _aligned_zeros(len(filled.facets) // WIDTH, STRIP_ROWS), 0
    for corners in filled.corners():
        areas = area_vectors(corners)
        columns = corners.reshape(-1, 9), unit_vectors(areas), 2 * np.linalg.norm(areas, axis=1)
        batch = np.column_stack(columns).reshape(-1, WIDTH, STRIP_ROWS).swapaxes(1, 2)
        strips[start : start + len(batch)] = batch
        start += len(batch)
    return strips


def _radii(corners: Reals, size: int, centres: Reals) -> Reals:
    """The distance of each patch's farthest corner."""
    owners = centres[np.arange(len(corners)) // size]
    squares = np.zeros((len(corners), 3, WIDTH))
    for axis in range(3):
        squares += (corners[:, :, axis] - owners[:, axis, None, None]) ** 2
    return np.sqrt(np.maximum.reduceat(squares.max(axis=(1, 2)), np.arange(0, len(corners), size)))


def _reaches(radii: Reals, spreads: Reals, body_radius: float, volume: float) -> Reals:
    """The distances beyond which the patches' expansions are good enough.

    At distance r, the first term left out is at most spread / r^(ORDER + 2). The body's pull is
    about volume / body_radius² near it, and volume / r² farther out.
    """
    share = spreads / (_TOLERANCE * volume)
    near, far = (share * body_radius**2) ** (1 / (ORDER + 2)), share ** (1 / ORDER)
    return np.asarray(np.max([near, far, radii / _WIDEST], axis=0))


def _patch_sums(strips: Reals, size: int, centres: Reals) -> Reals:
    # Gauss's rule on a square that is collapsed to a triangle, exact to degree ORDER.
    (s, s_weights), (t, t_weights) = (
        np.polynomial.legendre.leggauss(degree // 2 + 1) for degree in (ORDER + 1, ORDER)
    )
    s, t = np.meshgrid((1 + s) / 2, (1 + t) / 2, indexing="ij")
    rule = np.stack([s * (1 - t), s * t, s * np.outer(s_weights, t_weights) / 4], axis=-1)
    sums = np.empty((len(centres), _SUM_ROWS))
    _integrate(
        Table(float, strips.ravel()),
        size,
        Table(Vec3, centres),
        Table(Vec3, rule.reshape(-1, 3)),
        Table(float, sums.ravel()),
    )
    return sums


@kernel
def _integrate(
    strips: Table[float], size: int, centres: Table[Vec3], rule: Table[Vec3], results: Table[float]
) -> None:
    """A point of the rule is its shares of the sides ab and ac, and its weight."""
    sums, harmonics = lanes.scratch(_SUM_ROWS), lanes.scratch(_HARMONIC_ROWS)
    count = len(strips) // (STRIP_ROWS * WIDTH)
    for patch in range(len(centres)):
        _clear(sums)
        for strip in range(patch * size, min((patch + 1) * size, count)):
            row = strip * STRIP_ROWS
            a, normal = load3(strips, row + CORNER_A), load3(strips, row + NORMAL)
            ab, ac = load3(strips, row + CORNER_B) - a, load3(strips, row + CORNER_C) - a
            a -= centres[patch]
            _clear(harmonics)
            for index in range(len(rule)):
                x = a + ab * lanes.spread(rule[index].x) + ac * lanes.spread(rule[index].y)
                weight = load(strips, row + TWICE_AREA) * rule[index].z
                _add_regular(harmonics, x, weight)
                for _ in range((ORDER + 1) // 2):
                    weight *= x @ x
                _add(sums, _SPREAD, weight)
            for part in range(_HARMONIC_ROWS):
                harmonic = load(harmonics, part)
                _add(sums, 4 * part, harmonic * normal.x)
                _add(sums, 4 * part + 1, harmonic * normal.y)
                _add(sums, 4 * part + 2, harmonic * normal.z)
                _add(sums, 4 * part + 3, harmonic * (normal @ a))
        for row in range(_SUM_ROWS):
            results[patch * _SUM_ROWS + row] = lanes.total(load(sums, row))


@inline
def _add_regular(harmonics: Table[float], x: Vec3, weight: Lanes) -> None:
    """Add weight × Rₙᵐ(x), twice over where m > 0, to stand for the order -m as well."""
    squared, zero, row = x @ x, lanes.spread(0.0), 0
    first_cos, first_sin = weight, zero
    for m in range(ORDER + 1):
        cos, sin, last_cos, last_sin = first_cos, first_sin, zero, zero
        for n in range(m, ORDER + 1):
            _add(harmonics, row, cos)
            _add(harmonics, row + 1, sin)
            row += 2
            scale = 1.0 / ((n + 1) * (n + 1) - m * m)
            up, back = (2 * n + 1) * scale * x.z, scale * squared
            cos, last_cos = up * cos - back * last_cos, cos
            sin, last_sin = up * sin - back * last_sin, sin
        scale = 0.5 / (m + 1) if m > 0 else 1.0
        first_cos, first_sin = (
            scale * (x.x * first_cos - x.y * first_sin),
            scale * (x.x * first_sin + x.y * first_cos),
        )


@inline
def _add(table: Table[float], row: int, value: Lanes) -> None:
    store(table, row, load(table, row) + value)


@inline
def _clear(table: Table[float]) -> None:
    for row in range(len(table) // WIDTH):
        store(table, row, 0.0)
