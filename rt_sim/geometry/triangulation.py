"""From a file's polygons to triangles that count their vertices from 0."""

import numpy as np

from rt_sim.geometry.mesh import Indices, Mesh, Reals, area_vectors
from rt_sim.geometry.readers.polygons import Polygons, runs
from rt_sim.geometry.shells import crosses_itself

_FEW_FACETS = 200


def triangulate(polygons: Polygons, notices: list[str]) -> tuple[Indices, Indices]:
    """The triangles, and the polygon that each came from."""
    owners = np.repeat(np.arange(len(polygons.sizes), dtype=np.int32), polygons.sizes - 2)
    starts = np.cumsum(polygons.sizes) - polygons.sizes
    seconds = runs(starts + 1, polygons.sizes - 2)
    fans = np.column_stack([polygons.corners[at] for at in (starts[owners], seconds, seconds + 1)])
    base = _base(polygons, fans, notices)
    _check_corners(polygons, base)
    fans -= base
    if len(fans) > len(polygons.sizes):
        firsts = starts - 2 * np.arange(len(starts))
        areas = np.vstack([area_vectors(c) for c in Mesh(polygons.vertices, fans).corners()])
        normals = np.add.reduceat(areas, firsts)
        for bent in np.unique(owners[np.einsum("fi,fi->f", areas, normals[owners]) < 0]):
            ring = polygons.corners[starts[bent] :][: polygons.sizes[bent]] - base
            ears = _ears(polygons.vertices[ring], normals[bent])
            fans[firsts[bent] :][: len(ears)] = ring[ears]
    return fans, owners


def _base(polygons: Polygons, facets: Indices, notices: list[str]) -> int:
    """Whether the file counts from 0 or from 1. An unused first or last vertex can hide which."""
    if polygons.base is not None:
        return polygons.base
    if facets.max() >= len(polygons.vertices):
        return 1
    if facets.min() <= 0:
        return 0
    # Both readings are in range. The wrong one joins the wrong vertices, and is a tangle.
    readings = [Mesh(polygons.vertices, facets - base) for base in (0, 1)]
    usable = [bool(np.isfinite(mesh.vertices[mesh.facets]).all()) for mesh in readings]
    if all(usable) and len(facets) <= _FEW_FACETS and readings[0].closed:
        usable = [not crosses_itself(mesh) for mesh in readings]
    if usable[0] != usable[1]:
        return int(usable[1])
    if len(facets) > _FEW_FACETS or not usable[0] or not readings[0].closed:
        from_zero, from_one = map(_squared_sides, readings)
        if abs(from_zero - from_one) > 0.1 * from_one:
            return int(from_one < from_zero)
    notices.append(
        "the facets make sense whether they count the vertices from 0 or from 1, and were read "
        "as counting from 1; delete the unused vertices to settle it"
    )
    return 1


def _squared_sides(mesh: Mesh) -> float:
    return sum(float(np.sum((c - np.roll(c, 1, axis=1)) ** 2)) for c in mesh.corners())


def _check_corners(polygons: Polygons, base: int) -> None:
    count, corners = len(polygons.vertices), polygons.corners
    outside = (corners < base) | (corners >= base + count)
    if outside.any():
        place = int(outside.argmax())
        raise polygons.error(
            place,
            f"names vertex {corners[place]}, but the file's {count} vertices are numbered from "
            f"{base} to {base + count - 1}",
        )
    finite = np.abs(polygons.vertices).max(axis=1)[corners - base] < 1e30
    if not finite.all():
        place = int(finite.argmin())
        raise polygons.error(place, f"its vertex {corners[place]} is not a finite point")


def _ears(points: Reals, normal: Reals) -> Indices:
    """Cut a polygon that a fan would overlap, by clipping one empty corner after another."""
    ring, ears = list(range(len(points))), []
    while len(ring) >= 3:
        for turn in range(len(ring)):
            ear = [ring[turn - 2], ring[turn - 1], ring[turn]]
            corners, others = points[ear], points[[i for i in ring if i not in ear]]
            sides = np.roll(corners, -1, axis=0) - corners
            inside = (np.cross(sides, others[:, None] - corners) @ normal >= 0).all(axis=1)
            if np.cross(sides[0], sides[1]) @ normal > 0 and not inside.any():
                break
        ears.append(ear)
        ring.remove(ear[1])
    return np.array(ears)
