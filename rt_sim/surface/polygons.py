"""The polygons in which a collider presses on a mesh's elastic foundation.

Each facet of the mesh owns the prism beneath it, mitred against its neighbours' so that no volume
is counted twice. The collider's triangles are clipped to that, and the depth is integrated over
them exactly. The polygons of one cell of the collider are summed into one pair.
"""

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline, kernel
from rt_sim.core.tables import Table
from rt_sim.core.vectors import ZERO, Mat3, Vec3
from rt_sim.geometry.shape import Shape
from rt_sim.maths.linear import cross, norm, unit
from rt_sim.surface.colliders import Collisions, Patch
from rt_sim.surface.features import CELL, add_pair, key_of

MOST_VERTICES = 8
"""Of a triangle that five planes have clipped."""
_ALIKE = 0.95
"""The least cosine between the normals of polygons that are summed."""
_SLIVER = 1e-5
"""A smaller share of the area is not worth its rows."""


@kernel
def _clip(polygon: Table[Vec3], count: int, point: Vec3, inward: Vec3) -> int:
    """Keep what is on the inner side of a plane (Sutherland and Hodgman, 1974)."""
    kept = 0
    for i in range(count):
        start, end = polygon[i], polygon[(i + 1) % count]
        before, after = inward @ (start - point), inward @ (end - point)
        if before >= 0.0 and kept < MOST_VERTICES:
            polygon[MOST_VERTICES + kept] = start
            kept += 1
        if before * after < 0.0 and kept < MOST_VERTICES:
            polygon[MOST_VERTICES + kept] = start + (end - start) * (before / (before - after))
            kept += 1
    for i in range(kept):
        polygon[i] = polygon[MOST_VERTICES + i]
    return kept


@inline
def _mitre(shape: Shape, R_BA: Mat3, normal: Vec3, across: int, side: Vec3) -> Vec3:
    return cross(normal + R_BA @ shape.facets[across].normal if across >= 0 else normal, side)


@job
def press_polygons(collisions: Collisions, shape: Shape, R_BA: Mat3) -> None:
    tally, polygon, first = collisions.tally, collisions.polygon, collisions.tally.pairs
    meeting = collisions.meetings[tally.meeting]
    collider = collisions.colliders[meeting.collider]
    for i in range(tally.patches):
        patch, facet = collisions.patches[i], shape.facets[collisions.patches[i].facet]
        normal, level = patch.normal, patch.normal @ patch.a
        inward_ab = _mitre(shape, R_BA, normal, facet.across_ab, patch.b - patch.a)
        inward_bc = _mitre(shape, R_BA, normal, facet.across_bc, patch.c - patch.b)
        inward_ca = _mitre(shape, R_BA, normal, facet.across_ca, patch.a - patch.c)
        for k in range(collider.first_triangle, collider.last_triangle if patch.is_close else 0):
            own = collisions.triangles[k]
            if (
                own.normal @ normal >= 0.0
                or min(normal @ own.a, normal @ own.b, normal @ own.c) >= level
            ):
                continue
            polygon[0], polygon[1], polygon[2] = own.a, own.b, own.c
            count = _clip(polygon, 3, patch.a, -normal)
            count = _clip(polygon, count, patch.a, inward_ab)
            count = _clip(polygon, count, patch.b, inward_bc)
            count = _clip(polygon, count, patch.c, inward_ca)
            count = _clip(polygon, count, patch.a - normal * meeting.thickness, normal)
            if count > 2:
                _add_polygon(collisions, patch, count, own.cell, first)
    whole, last = 0.0, tally.pairs
    for i in range(first, last):
        whole += collisions.pairs[i].area
    tally.pairs = first
    for i in range(first, last):
        # Until now these held the volume, its moment, and the volume times the normal.
        pair = collisions.pairs[i]
        pair.arm, pair.gap = pair.arm / pair.gap, -norm(pair.normal) / pair.area
        pair.normal = unit(pair.normal)
        if pair.area > _SLIVER * whole:
            collisions.pairs[tally.pairs] = pair
            tally.pairs += 1


@kernel
def _add_polygon(collisions: Collisions, patch: Patch, count: int, cell: int, first: int) -> None:
    polygon, normal = collisions.polygon, patch.normal
    area, volume, moment = 0.0, 0.0, ZERO
    for i in range(1, count - 1):
        a, b, c = polygon[0], polygon[i], polygon[i + 1]
        piece = -0.5 * (cross(b - a, c - a) @ normal)
        da, db, dc = normal @ (patch.a - a), normal @ (patch.a - b), normal @ (patch.a - c)
        area += piece
        volume += piece * (da + db + dc) / 3.0
        moment += (a * da + b * db + c * dc + (a + b + c) * (da + db + dc)) * (piece / 12.0)
    if not (volume > 0.0 and area > 0.0):
        return
    others = 0
    for i in range(first, collisions.tally.pairs):
        pair = collisions.pairs[i]
        if pair.key == key_of(CELL, cell, others):
            if pair.normal @ normal > _ALIKE * norm(pair.normal):
                pair.arm, pair.normal = pair.arm + moment, pair.normal + normal * volume
                pair.gap, pair.area = pair.gap + volume, pair.area + area
                return
            others += 1
    key = key_of(CELL, cell, others)
    add_pair(collisions, key, moment, normal * volume, volume).area = area
