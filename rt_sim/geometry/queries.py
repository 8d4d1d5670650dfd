"""Rays and nearest points, through a shape's tree and in the shape's frame.

The walks need no stack: the bits of `trail` say, level by level, which siblings still wait.
"""

import math

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.core.tables import Table
from rt_sim.core.vectors import X_AXIS, Vec3
from rt_sim.geometry.shape import LEAF_FACETS, Box, Shape
from rt_sim.geometry.triangles import closest_on_triangle
from rt_sim.maths.linear import cross, perpendicular, unit

_SLAB_SLACK = 1.0 + 1e-14  # Rounding must not let a ray from afar slip past a box that it grazes.


@job
def ray(shape: Shape, origin: Vec3, direction: Vec3, limit: float) -> tuple[float, int]:
    """The distance to the first facet hit, from either side, and that facet; else (inf, -1).

    No ray slips between two facets: both judge their common edge by the same two products
    (Woop, Benthin and Wald, "Watertight ray/triangle intersection", 2013).
    """
    ahead = unit(direction)
    right = perpendicular(ahead)
    up = cross(ahead, right)
    slowness = Vec3(_reciprocal(ahead.x), _reciprocal(ahead.y), _reciprocal(ahead.z))
    leaves, hit = len(shape.nodes) // 2, -1
    node, trail = 1 if leaves > 0 and ahead @ ahead > 0.0 else 0, 0
    while node > 0:
        if node < leaves:
            first = _entry(shape.nodes[2 * node], origin, slowness)
            second = _entry(shape.nodes[2 * node + 1], origin, slowness)
            node, trail = _descend(node, trail, first, second, limit * _SLAB_SLACK)
            continue
        start = (node - leaves) * LEAF_FACETS
        for index in range(start, min(start + LEAF_FACETS, len(shape.facets))):
            facet = shape.facets[index]
            a = shape.vertices[facet.a] - origin
            b = shape.vertices[facet.b] - origin
            c = shape.vertices[facet.c] - origin
            ax, ay, bx, by, cx, cy = a @ right, a @ up, b @ right, b @ up, c @ right, c @ up
            u, v, w = bx * cy - by * cx, cx * ay - cy * ax, ax * by - ay * bx
            if (u >= 0.0 and v >= 0.0 and w >= 0.0) or (u <= 0.0 and v <= 0.0 and w <= 0.0):
                distance = ((a * u + b * v + c * w) @ ahead) / (u + v + w)
                if 0.0 <= distance <= limit:
                    limit, hit = distance, index
        node, trail = _backtrack(node, trail)
    return limit if hit >= 0 else math.inf, hit


@job
def is_near_ray(shape: Shape, origin: Vec3, direction: Vec3, limit: float, radius: float) -> bool:
    """False only if no facet comes within the radius of a ray along a unit vector."""
    slowness = Vec3(_reciprocal(direction.x), _reciprocal(direction.y), _reciprocal(direction.z))
    leaves, margin = len(shape.nodes) // 2, Vec3(radius, radius, radius)
    node, trail = min(leaves, 1), 0
    while node > 0:
        box = shape.nodes[node]
        if _entry_between(box.low - margin - origin, box.high + margin - origin, slowness) > limit:
            node, trail = _backtrack(node, trail)
        elif node < leaves:
            node, trail = 2 * node, 2 * trail + 1
        else:
            return True
    return False


@job
def is_inside(shape: Shape, p: Vec3, radius: float) -> bool:
    """From within a closed shape of this radius, the first facet any way is seen from behind."""
    if p @ p > radius * radius:
        return False
    outward = unit(p) if p @ p > 0.0 else X_AXIS
    facet = ray(shape, p, outward, math.inf)[1]
    return facet >= 0 and shape.facets[facet].normal @ outward > 0.0


@job
def nearest(shape: Shape, point: Vec3) -> tuple[Vec3, int]:
    """The nearest point of the surface, and its facet; (point, -1) if the shape is empty."""
    closest, hit, least = point, -1, math.inf
    leaves = len(shape.nodes) // 2
    node, trail = min(leaves, 1), 0
    while node > 0:
        if node < leaves:
            first = _squared_gap(shape.nodes[2 * node], point)
            second = _squared_gap(shape.nodes[2 * node + 1], point)
            node, trail = _descend(node, trail, first, second, least)
            continue
        if _squared_gap(shape.nodes[node], point) <= least:
            start = (node - leaves) * LEAF_FACETS
            for index in range(start, min(start + LEAF_FACETS, len(shape.facets))):
                candidate = closest_on_facet(shape, index, point)
                squared = (candidate - point) @ (candidate - point)
                if squared < least:
                    closest, hit, least = candidate, index, squared
        node, trail = _backtrack(node, trail)
    return closest, hit


@job
def facets_near(shape: Shape, centre: Vec3, radius: float, found: Table[int]) -> int:
    """Count the facets that come within the radius, and write as many as `found` has room for."""
    count, leaves = 0, len(shape.nodes) // 2
    node, trail = min(leaves, 1), 0
    while node > 0:
        if _squared_gap(shape.nodes[node], centre) <= radius * radius:
            if node < leaves:
                node, trail = 2 * node, 2 * trail + 1
                continue
            start = (node - leaves) * LEAF_FACETS
            for index in range(start, min(start + LEAF_FACETS, len(shape.facets))):
                gap = closest_on_facet(shape, index, centre) - centre
                if gap @ gap <= radius * radius:
                    if count < len(found):
                        found[count] = index
                    count += 1
        node, trail = _backtrack(node, trail)
    return count


@inline
def closest_on_facet(shape: Shape, index: int, point: Vec3) -> Vec3:
    facet, vertices = shape.facets[index], shape.vertices
    return closest_on_triangle(point, vertices[facet.a], vertices[facet.b], vertices[facet.c])


@inline
def _descend(node: int, trail: int, first: float, second: float, bound: float) -> tuple[int, int]:
    """Go to the nearer child, given how far each is, and note the other if it is in bound too."""
    child, near, far = (0, first, second) if first <= second else (1, second, first)
    if near <= bound and near < math.inf:
        return 2 * node + child, 2 * trail + (1 if far <= bound and far < math.inf else 0)
    return _backtrack(node, trail)


@inline
def _backtrack(node: int, trail: int) -> tuple[int, int]:
    """Go to the deepest sibling that waits; node 0 if none does."""
    if trail == 0:
        return 0, 0
    while trail & 1 == 0:
        node, trail = node >> 1, trail >> 1
    return node ^ 1, trail ^ 1


@inline
def _reciprocal(x: float) -> float:
    return 1.0 / x if abs(x) > 1e-200 else 1e200


@inline
def _entry(box: Box, origin: Vec3, slowness: Vec3) -> float:
    """How far along a ray it enters a box; inf if it never does."""
    return _entry_between(box.low - origin, box.high - origin, slowness)


@inline
def _entry_between(low: Vec3, high: Vec3, slowness: Vec3) -> float:
    near, far = _clip(0.0, math.inf, low.x, high.x, slowness.x)
    near, far = _clip(near, far, low.y, high.y, slowness.y)
    near, far = _clip(near, far, low.z, high.z, slowness.z)
    return near if near <= far * _SLAB_SLACK else math.inf


@inline
def _clip(near: float, far: float, low: float, high: float, slowness: float) -> tuple[float, float]:
    enter = (low if slowness > 0.0 else high) * slowness
    leave = (high if slowness > 0.0 else low) * slowness
    return near if near > enter else enter, far if far < leave else leave


@inline
def _squared_gap(box: Box, point: Vec3) -> float:
    below, above = box.low - point, point - box.high
    gap = Vec3(_excess(below.x, above.x), _excess(below.y, above.y), _excess(below.z, above.z))
    return gap @ gap


@inline
def _excess(below: float, above: float) -> float:
    greater = below if below > above else above
    return 0.0 if greater < 0.0 else greater
