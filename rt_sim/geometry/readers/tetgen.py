"""TetGen: a .node file of points, with a .face file of triangles or an .ele file of tetrahedra."""

import itertools
from pathlib import Path

import numpy as np

from rt_sim.core.errors import InputError
from rt_sim.geometry.mesh import Indices, Reals
from rt_sim.geometry.readers import text
from rt_sim.geometry.readers.polygons import Polygons
from rt_sim.geometry.readers.text import Rows

_FACES_OF_TETRAHEDRON = [[0, 2, 1], [0, 1, 3], [1, 2, 3], [0, 3, 2]]


def tetgen_files(path: Path, head: bytes) -> tuple[Path, Path] | None:
    """If this is the start of any of the three files: the points' file and the surface's."""
    try:
        first, second = (
            row for _, row in itertools.islice(text.numeric_lines(text.lines(head)), 2)
        )
    except (ValueError, InputError):
        return None
    if not text.are_counts(first) or first[0] < 1 or len(second) < 4 or second[0] not in (0, 1):
        return None
    if len(first) == 4 and first[1] == 3 and first[0] > 3:
        return path, _beside(path, ".face", ".ele")
    faces = len(first) == 2 and first[1] in (0, 1)
    tetrahedra = len(first) == 3 and first[1] in (4, 10) and len(second) == 1 + first[1] + first[2]
    return (_beside(path, ".node"), path) if faces or tetrahedra else None


def read_tetgen(node_file: bytes, surface_file: bytes) -> Polygons:
    _, nodes = _table(node_file, "points in the .node file")
    numbers = nodes.columns(0, 1)[:, 0]
    base = int(numbers[0] != 0)
    nodes.require(numbers == np.arange(len(nodes)) + base, "the .node file is out of sequence")
    vertices = nodes.columns(1, 3)
    header, rows = _table(surface_file, "rows in the .face or .ele file")
    if len(header) == 3:
        solid = Polygons.of(vertices, rows.columns(1, 4), 4, base)
        outside = (solid.corners < base) | (solid.corners >= base + len(vertices))
        rows.require(~outside.reshape(-1, 4).any(axis=1), "the .node file has no such point")
        return Polygons.of(vertices, _skin(vertices, solid.corners.reshape(-1, 4) - base), 3, 0)
    faces = rows.columns(1, 3)
    if header[1:] == [1]:  # With `tetgen -f` the inner faces are listed too, marked 0.
        marked = rows.columns(4, 1)[:, 0] != 0
        faces = faces[marked] if marked.any() else faces
    return Polygons.of(vertices, faces, 3, base)


def _beside(path: Path, *suffixes: str) -> Path:
    for suffix in suffixes:
        for candidate in (path.with_suffix(suffix), path.with_suffix(suffix.upper())):
            if candidate != path and candidate.is_file():
                return candidate
    wanted = " or ".join(path.with_suffix(suffix).name for suffix in suffixes)
    raise InputError(f"this is part of a TetGen mesh; put {wanted} beside it", file=path)


def _table(content: bytes, what: str) -> tuple[list[float], Rows]:
    rows = Rows.of(text.lines(content))
    if len(rows) < 2 or not text.are_counts(rows.row(0)) or rows.row(0)[0] < 1:
        raise InputError(f"there are no {what}")
    count = int(rows.row(0)[0])
    rows.require(np.arange(len(rows)) <= count, f"the header counts only {count} {what}")
    return rows.row(0), rows.take(1, count, what)


def _skin(vertices: Reals, tetrahedra: Indices) -> Indices:
    """The faces that only one tetrahedron has, wound outward."""
    inverted = np.linalg.det(vertices[tetrahedra[:, 1:]] - vertices[tetrahedra[:, :1]]) < 0
    tetrahedra[inverted] = tetrahedra[inverted][:, [0, 2, 1, 3]]
    faces = tetrahedra[:, _FACES_OF_TETRAHEDRON].reshape(-1, 3)
    _, firsts, counts = np.unique(np.sort(faces), axis=0, return_index=True, return_counts=True)
    return faces.take(np.sort(firsts[counts == 1]), axis=0)
