"""Lays a closed shape out for the exact sum, and finds the moments for the tree method."""

import numpy as np

from rt_sim.core.kernel import inline, kernel
from rt_sim.core.records import Float32
from rt_sim.core.tables import Table
from rt_sim.core.vectors import Vec3
from rt_sim.environment.gravity_tables import (
    LEAF_STRIPS,
    MOMENT_ROWS,
    ORDER,
    PATCH_ROWS,
    TOP_GROUPS,
    TOTALS,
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
# does to truncation.
_EXACT_RADII = 32.0
# What a patch may leave out at the very most, as a share of the body's pull. All that the patches
# really leave out comes to about half of this, and the tests hold it under 1e-6.
_TOLERANCE = 6e-7
# A patch's radius over its distance is at most this, which keeps the gradient right as well.
_WIDEST = 0.7

_DEGREES = [n for m in range(ORDER + 1) for n in range(m, ORDER + 1) for _ in range(1 + (m > 0))]
_HARMONIC_ROWS = len(_DEGREES)
_SPREAD = 4 * _HARMONIC_ROWS  # In a patch's sums, after the moments: ∫ distance^(ORDER + 1) dS.
_SUM_ROWS = _SPREAD + 1


def prepare_gravity(shape: Shape) -> Gravity:
    """The tables of a closed shape, set to use the tree. They hold for any density."""
    mesh = mesh_of(shape)
    strips = _strips(mesh)
    middle = (mesh.vertices.min(axis=0) + mesh.vertices.max(axis=0)) / 2
    radius = float(np.linalg.norm(mesh.vertices - middle, axis=1).max())
    body = Polyhedron(volume=mesh.solid.volume, centre=as_vec3(middle), radius=radius)
    sizes = [LEAF_STRIPS]  # The strips in a patch, for each level from the top.
    while sizes[0] < len(strips):
        sizes.insert(0, sizes[0] * WIDTH)
    first_groups = np.cumsum([0, *(-(-len(strips) // (size * WIDTH)) for size in sizes)])
    groups = np.zeros(first_groups[-1], Group.dtype)
    patches = np.zeros((len(groups), PATCH_ROWS, WIDTH))
    moments = np.zeros((len(groups), MOMENT_ROWS, WIDTH), np.float32)
    top_moments = np.zeros((TOP_GROUPS, MOMENT_ROWS, WIDTH))
    for level, size in enumerate(sizes):
        rows = _patches(strips, size, body)
        places = np.arange(len(rows))
        group, lane = first_groups[level] + places // WIDTH, places % WIDTH
        patches[group, :, lane], moments[group, :, lane] = np.hsplit(rows, [PATCH_ROWS])
        np.bitwise_or.at(groups["present"], group, 1 << lane)
        children = places * size if size == LEAF_STRIPS else first_groups[level + 1] + places
        groups["leaves"][group] = size == LEAF_STRIPS
        groups["first_child"][group[::WIDTH]] = children[::WIDTH]
        top = group < TOP_GROUPS
        top_moments[group[top], :, lane[top]] = rows[top, PATCH_ROWS:]
    # A closed surface's normals sum to nothing. Their rounding would outlast the field far away.
    patches[0, TOTALS : TOTALS + 3] = 0.0
    return Gravity(
        polyhedron=body,
        strips=Table(float, strips.ravel()),
        groups=Table(Group, groups),
        patches=Table(float, patches.ravel()),
        moments=Table(Float32, moments.ravel()),
        top_moments=Table(float, top_moments.ravel()),
    )


def with_exact_sum(gravity: Gravity) -> Gravity:
    """The same tables, set to use the exact sum wherever that is the more accurate."""
    arrays = gravity.arrays()
    exact = Gravity.from_arrays({**arrays, "polyhedron": arrays["polyhedron"].copy()})
    exact.polyhedron.exact_within = _EXACT_RADII * gravity.polyhedron.radius
    return exact


def _strips(mesh: Mesh) -> Reals:
    """The last strip is filled up with facets that have no area."""
    filling = np.full((-len(mesh.facets) % WIDTH, 3), mesh.facets[-1, 0])
    filled = Mesh(mesh.vertices, np.vstack([mesh.facets, filling]))
    strips, start = np.empty((len(filled.facets) // WIDTH, STRIP_ROWS, WIDTH)), 0
    for corners in filled.corners():
        areas, sides = area_vectors(corners), np.roll(corners, -1, axis=1) - corners
        squares = np.einsum("fki,fki->fk", sides, sides)
        # A sliver's area is mostly rounding, but its normal must still be square to its length.
        along = unit_vectors(sides[np.arange(len(sides)), squares.argmax(axis=1)])
        areas = np.cross(along, np.cross(areas, along))
        twice_areas = 2 * np.linalg.norm(areas, axis=1)
        columns = corners.reshape(-1, 9), unit_vectors(areas), squares, twice_areas
        batch = np.column_stack(columns).reshape(-1, WIDTH, STRIP_ROWS).swapaxes(1, 2)
        strips[start : start + len(batch)] = batch
        start += len(batch)
    return strips


def _patches(strips: Reals, size: int, body: Polyhedron) -> Reals:
    """For each run of this many strips, its numbers for `patches` and then those for `moments`."""
    corners = strips[:, :NORMAL].reshape(len(strips), 3, 3, WIDTH)
    starts = np.arange(0, len(strips), size)
    low = np.minimum.reduceat(corners.min(axis=1), starts).min(axis=2)
    high = np.maximum.reduceat(corners.max(axis=1), starts).max(axis=2)
    centres = (low + high) / 2
    sums = _patch_sums(strips, size, centres)
    reaches = _reaches(_radii(corners, size, centres), sums[:, _SPREAD], body)
    sums[:, :_SPREAD] /= np.repeat(reaches[:, None] ** _DEGREES, 4, axis=1)
    return np.column_stack([centres, reaches, sums[:, :_SPREAD]])


def _radii(corners: Reals, size: int, centres: Reals) -> Reals:
    """The distance of each patch's farthest corner."""
    owners = centres[np.arange(len(corners)) // size]
    squares = np.zeros((len(corners), 3, WIDTH))
    for axis in range(3):
        squares += (corners[:, :, axis] - owners[:, axis, None, None]) ** 2
    return np.sqrt(np.maximum.reduceat(squares.max(axis=(1, 2)), np.arange(0, len(corners), size)))


def _reaches(radii: Reals, spreads: Reals, body: Polyhedron) -> Reals:
    """The distances beyond which the patches' expansions are good enough.

    At distance r, the first term left out is at most spread / r^(ORDER + 2). The body's pull is
    about volume / radius² near it, and volume / r² farther out.
    """
    share = spreads / (_TOLERANCE * body.volume)
    near, far = (share * body.radius**2) ** (1 / (ORDER + 2)), share ** (1 / ORDER)
    reaches = np.max([near, far, radii / _WIDEST], axis=0)
    return np.asarray(np.clip(reaches, 1e-12 * body.radius, _EXACT_RADII * body.radius))


def _patch_sums(strips: Reals, size: int, centres: Reals) -> Reals:
    # Gauss's rule on a square that is collapsed to a triangle, exact to degree ORDER.
    (s, s_weights), (t, t_weights) = (
        np.polynomial.legendre.leggauss(degree // 2 + 1) for degree in (ORDER + 1, ORDER)
    )
    u, v = np.meshgrid((1 + s) / 2, (1 + t) / 2, indexing="ij")
    rule = np.stack([u * (1 - v), u * v, u * np.outer(s_weights, t_weights) / 4], axis=-1)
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
    sums, harmonics = lanes.scratch(strips, _SUM_ROWS), lanes.scratch(strips, _HARMONIC_ROWS)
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
                distance = lanes.root(x @ x)
                for _ in range(ORDER + 1):
                    weight *= distance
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
            if m > 0:
                _add(harmonics, row + 1, sin)
            row += 2 if m > 0 else 1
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
        store(table, row, lanes.spread(0.0))
