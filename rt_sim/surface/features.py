"""Which features of a collider and of the true, concave ground touch or are about to.

A pair carries load only where the overlap is locally deepest, so a body slides over the seams
between facets without catching on them. Other near pairs are kept with no share of the stiffness:
they shorten the step, so that no feature is ever found deep in the ground. All is worked out in
the frame of the collider's body.
"""

import math

from rt_sim.core.errors import RunError
from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline, kernel
from rt_sim.core.vectors import ZERO, Vec3
from rt_sim.geometry.shape import Shape
from rt_sim.geometry.triangles import closest_on_triangle
from rt_sim.maths.linear import cross, norm, unit
from rt_sim.maths.rotations import angle_between
from rt_sim.surface.colliders import Collisions, Patch

DEEPEST = 0.5
"""The share of its thickness by which a collider may sink before the run is stopped."""
_CONE_SLACK = 0.05
"""By this angle a feature may miss being the deepest, so that a flat face rests on several."""
_LEAST_FOLD = 1e-6
_CORNER, _PEAK, _CROSSING = range(3)


@kernel
def _add(
    collisions: Collisions, index: int, key: int, at: Vec3, normal: Vec3, gap: float, share: float
) -> None:
    if collisions.tally.pairs == len(collisions.pairs):
        raise RunError("its collider is near too many features of the ground; use a simpler one")
    pair = collisions.pairs[collisions.tally.pairs]
    collisions.tally.pairs += 1
    pair.collider, pair.key, pair.arm, pair.lever = index, key, at, ZERO
    pair.normal, pair.gap, pair.share, pair.row = normal, gap, share, -1


@inline
def _key(kind: int, own: int, ground: int) -> int:
    return (ground << 22) + (own << 2) + kind


@kernel
def _measure(collisions: Collisions, point: Vec3, search: float) -> float:
    """Find how far each patch is from a point, if within `search`. Gives the least distance."""
    least = math.inf
    for i in range(collisions.tally.patches):
        patch = collisions.patches[i]
        patch.height, patch.distance = patch.normal @ (point - patch.a), math.inf
        if abs(patch.height) <= search:
            patch.closest = closest_on_triangle(point, patch.a, patch.b, patch.c)
            patch.distance = norm(point - patch.closest)
            least = min(least, patch.distance)
    return least


@job
def pair_sphere(collisions: Collisions, index: int, margin: float) -> None:
    collider, patches = collisions.colliders[index], collisions.patches
    center, radius = collider.center, collider.reach
    _measure(collisions, center, radius + margin)
    for i in range(collisions.tally.patches):
        patch = patches[i]
        if patch.distance > radius + margin:
            continue
        share = 1.0
        for j in range(collisions.tally.patches):
            nearer = patches[j]
            if nearer.distance < patch.distance or (nearer.distance == patch.distance and j < i):
                rise = (patch.closest - nearer.closest) @ (center - nearer.closest)
                if rise <= 1e-9 * radius * radius:
                    share = 0.0
        normal = (center - patch.closest) / patch.distance
        key = _key(_CORNER, 0, patch.facet)
        _add(collisions, index, key, center, normal, patch.distance - radius, share)
        collisions.pairs[collisions.tally.pairs - 1].lever = normal * -radius


@inline
def _angle_at_closest(patch: Patch) -> float:
    a, b, c = patch.a, patch.b, patch.c
    for _ in range(3):
        if norm(patch.closest - a) < 1e-9 * norm(b - a):
            return angle_between(b - a, c - a)
        a, b, c = b, c, a
    return math.pi


@job
def pair_corners(collisions: Collisions, index: int, margin: float) -> None:
    """The collider's corners against the ground's facets."""
    collider, patches = collisions.colliders[index], collisions.patches
    count, search = collisions.tally.patches, margin + collider.thickness
    for own in range(collider.first_corner, collider.last_corner):
        corner = collisions.corners[own]
        least = _measure(collisions, corner, search)
        if least > search:
            continue
        # Inside or out is told by the angle-weighted normal (Baerentzen and Aanaes, 2005).
        tied, side = least * (1.0 + 1e-6) + 1e-13, 0.0
        for i in range(count):
            if patches[i].distance <= tied:
                side += _angle_at_closest(patches[i]) * patches[i].height
        depth = least if side < 0.0 else 0.0
        for i in range(count):
            patch, gap, share = patches[i], patches[i].height, 0.0
            if depth > 0.0 and patch.distance <= tied and gap < 0.0:
                # Facets that face alike share one corner's stiffness.
                for j in range(count):
                    if patches[j].distance <= tied:
                        share += max(patch.normal @ patches[j].normal, 0.0) ** 2
                share = 1.0 / share
            elif patch.distance > margin + depth or gap < -1.001 * depth:
                continue
            elif gap < 0.0:
                gap = -depth
            key = _key(_CORNER, own, patch.facet)
            _add(collisions, index, key, corner, patch.normal, gap, share)


@job
def pair_ridges(collisions: Collisions, shape: Shape, index: int, margin: float) -> None:
    """The ground's convex edges against the collider's edges, and their ends against its faces."""
    collider, patches = collisions.colliders[index], collisions.patches
    first_pair = collisions.tally.pairs
    for i in range(collisions.tally.patches):
        patch, facet = patches[i], shape.facets[patches[i].facet]
        corners, names = (patch.a, patch.b, patch.c), (facet.a, facet.b, facet.c)
        for side in range(3):
            across = (facet.across_ab, facet.across_bc, facet.across_ca)[side]
            start, end = corners[side], corners[(side + 1) % 3]
            along = unit(end - start)
            left = cross(patch.normal, along)
            right, convex = left, across < 0  # The rim of an open mesh is a ridge too.
            for j in range(collisions.tally.patches):
                if patches[j].facet == across and across > patch.facet:
                    right = cross(along, patches[j].normal)
                    convex = right @ patch.normal < -_LEAST_FOLD
            if not convex:
                continue
            ridge = 3 * patch.facet + side
            _pair_edges(collisions, index, ridge, start, end, left, right, margin)
            for k in (side, (side + 1) % 3):
                if norm(corners[k] - collider.center) <= collider.reach + margin:
                    _pair_peak(collisions, index, names[k], corners[k], margin, first_pair)


@kernel
def _pair_edges(
    collisions: Collisions,
    index: int,
    ridge: int,
    start: Vec3,
    end: Vec3,
    left: Vec3,
    right: Vec3,
    margin: float,
) -> None:
    collider, run = collisions.colliders[index], end - start
    for own in range(collider.first_edge, collider.last_edge):
        edge = collisions.edges[own]
        span, apart = edge.end - edge.start, start - edge.start
        across = cross(span, run)
        squared = across @ across
        if squared < 1e-6 * (span @ span) * (run @ run):
            continue  # Parallel edges meet at their ends.
        normal = across / math.sqrt(squared)
        if normal @ (edge.left + edge.right) < 0.0:
            normal = -normal
        gap = -(normal @ apart)
        if gap > margin or gap < -collider.thickness:
            continue
        if max(normal @ left, normal @ right, -(normal @ edge.left), -(normal @ edge.right)) > (
            _CONE_SLACK
        ):
            continue
        on_edge, on_ridge = (
            cross(apart, run) @ across / squared,
            cross(apart, span) @ across / squared,
        )
        beyond = max(
            (abs(on_edge - 0.5) - 0.5) * norm(span), (abs(on_ridge - 0.5) - 0.5) * norm(run)
        )
        if beyond <= 0.0 or (gap > 0.0 and beyond < margin):
            key, share = _key(_CROSSING, own, ridge), 1.0 if beyond <= 0.0 else 0.0
            _add(collisions, index, key, edge.start + span * on_edge, normal, gap, share)


@kernel
def _pair_peak(
    collisions: Collisions, index: int, vertex: int, peak: Vec3, margin: float, first_pair: int
) -> None:
    collider, key = collisions.colliders[index], _key(_PEAK, 0, vertex)
    for i in range(first_pair, collisions.tally.pairs):
        if collisions.pairs[i].key == key:
            return
    gap, normal = -math.inf, ZERO
    for i in range(collider.first_face, collider.last_face):
        face = collisions.faces[i]
        if face.normal @ peak - face.offset > gap:
            gap, normal = face.normal @ peak - face.offset, -face.normal
    if gap > margin:
        return
    share = 1.0
    for i in range(collisions.tally.patches):
        patch = collisions.patches[i]
        if min(norm(patch.a - peak), norm(patch.b - peak), norm(patch.c - peak)) == 0.0:
            for neighbour in (patch.a, patch.b, patch.c):
                if unit(neighbour - peak) @ normal > _CONE_SLACK:
                    share = 0.0
    if share > 0.0 or gap > 0.0:
        _add(collisions, index, key, peak, normal, gap, share)
