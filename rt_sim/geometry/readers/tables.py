"""Shapes that are tables of numbers: counts-first text, PDS plate tables and Gaskell's ICQ."""

import numpy as np

from rt_sim.core.errors import InputError
from rt_sim.geometry.mesh import Indices, Reals, unit_vectors
from rt_sim.geometry.readers.polygons import Polygons, runs
from rt_sim.geometry.readers.text import Rows, are_counts, cut_short


def read_table(rows: Rows) -> Polygons | None:
    """None if the rows are no such table."""
    header = rows.row(0)
    if len(header) == 4 and header[0] in (0, 1):
        return _uncounted_plates(rows)
    if len(rows) < 2 or len(header) > 3 or not are_counts(header):
        return None
    count, start = int(header[0]), 1
    if len(header) == 1 and rows.widths[1] == 1:  # Each count has a line of its own.
        header, start = header + rows.row(1), 2
    if len(header) > 1:
        vertices = rows.take(start, count, "vertices")
        return _plates(vertices, header[1], rows[start + count :])
    if count + 1 < len(rows) and rows.widths[count + 1] == 1:
        return _plates(rows[1 : count + 1], rows.row(count + 1)[0], rows[count + 2 :])
    if _are_numbered(rows[1:][:count]):
        raise cut_short(count, min(count, len(rows) - 1), "vertices and then a count of facets")
    return _icq(count, rows[1:])


def _are_numbered(rows: Rows) -> bool:
    """Whether each row starts with its own number, before three others."""
    if len(rows) == 0 or np.any(rows.widths < 4):
        return False
    first = rows.values[rows.starts]
    return first[0] in (0, 1) and bool(np.all(np.diff(first) == 1))


def _uncounted_plates(rows: Rows) -> Polygons | None:
    """Numbered vertices, then facets whose numbers start again."""
    restarts = np.flatnonzero(np.diff(rows.values[rows.starts]) != 1) + 1
    if len(restarts) != 1 or not _are_numbered(rows[int(restarts[0]) :]):
        return None
    return _plates(rows[: int(restarts[0])], len(rows) - restarts[0], rows[int(restarts[0]) :])


def _plates(vertex_rows: Rows, promised: float, facet_rows: Rows) -> Polygons:
    if len(vertex_rows) == 0 or not are_counts([float(promised)]):
        raise InputError("its counts of vertices and facets are not positive whole numbers")
    count, numbered = int(promised), _are_numbered(vertex_rows)
    if not numbered and np.all(vertex_rows.widths == 4):
        first = vertex_rows.columns(0, 1)[:, 0]
        if np.all(first == np.round(first)) and 2 * np.sum(np.diff(first) == 1) >= len(first):
            vertex_rows.require(first == np.arange(len(first)) + (first[0] != 0), "out of sequence")
    width = int(np.median(vertex_rows.widths))
    vertex_rows.require(
        vertex_rows.widths == width,
        f"expected a vertex of {width} numbers; check this line, and the counts in the header",
    )
    if len(facet_rows) > 0 and facet_rows.widths[0] == 1:  # A line of size, then one of corners.
        sizes, facet_rows = facet_rows[::2], facet_rows[1::2]
        sizes.require(sizes.widths == 1, "expected the number of a polygon's corners")
    if len(facet_rows) < count:
        raise cut_short(count, len(facet_rows), "facets")
    facet_rows.require(np.arange(len(facet_rows)) < count, f"the header counts only {count} facets")
    corners, counts = _corners(facet_rows)
    # Some tables number their rows from 1 and yet count the facets' corners from 0.
    return Polygons.of(vertex_rows.columns(int(numbered), 3), corners, counts, None)


def _corners(rows: Rows) -> tuple[Reals, Indices]:
    """A row's corners may follow its own number, or how many they are."""
    first = rows.values[rows.starts]
    if _are_numbered(rows):
        return rows.columns(1, 3).ravel(), np.full(len(rows), 3)
    sized = np.all(rows.widths > 3) and np.array_equal(first, rows.widths - 1)
    if not sized and len(rows) > 0 and np.any(rows.widths > 3):
        steps = np.diff(first) == 1
        if len(rows) > 8 and steps.mean() > 0.95 and first[0] in (0, 1):
            rows[1:].require(steps, "this facet's number is out of sequence")
    rows.require(rows.widths >= 3, "expected the three vertex numbers of a facet")
    sizes = rows.widths - int(sized)
    return rows.values[runs(rows.starts + int(sized), sizes)], sizes


def _icq(q: int, rows: Rows) -> Polygons | None:
    """Six grids of (Q + 1)² vertices, with or without an albedo.

    Each cell is cut along the diagonal that looks the shorter from the origin, as in the plate
    models that are published beside these files.
    """
    count = 6 * (q + 1) ** 2
    if q == 0 or len(rows) > count or rows.widths[0] not in (3, 4):
        return None
    vertices = rows.take(0, count, f"vertices, as an ICQ model with Q = {q}").columns(0, 3)
    rows.require(rows.widths == rows.widths[0], f"expected {rows.widths[0]} numbers")
    grid = _joined_grids(q, vertices)
    corners = grid[:, :-1, :-1], grid[:, 1:, :-1], grid[:, 1:, 1:], grid[:, :-1, 1:]
    cells = np.stack(corners, axis=-1).reshape(-1, 4)
    a, b, c, d = unit_vectors(vertices)[cells.T]
    turned = np.linalg.norm(b - d, axis=1) < np.linalg.norm(a - c, axis=1)
    cells[turned] = np.roll(cells[turned], 1, axis=1)
    return Polygons.of(vertices, cells[:, [0, 1, 2, 0, 2, 3]], 3, 0)


def _joined_grids(q: int, vertices: Reals) -> Indices:
    """The vertex at each place of the grids. On a seam, whose copies differ, it is the first."""
    j, i = np.indices((q + 1, q + 1))
    low, high = np.zeros_like(i), np.full_like(i, q)
    on_cube = [
        (i, q - j, high),
        (i, low, q - j),
        (low, q - i, q - j),
        (q - i, high, q - j),
        (high, i, q - j),
        (i, j, low),
    ]
    places = np.ravel_multi_index(tuple(np.swapaxes(on_cube, 0, 1)), (q + 1,) * 3)
    _, firsts, which = np.unique(np.ravel(places), return_index=True, return_inverse=True)
    cell = np.linalg.norm(np.diff(vertices.reshape(6, q + 1, q + 1, 3), axis=1), axis=3).mean()
    if np.linalg.norm(vertices[firsts[which]] - vertices, axis=1).max() > cell:
        # The grids are not laid out in Gaskell's order, so mending must join them by position.
        return np.arange(len(vertices)).reshape(6, q + 1, q + 1)
    return firsts.take(which).reshape(6, q + 1, q + 1)
