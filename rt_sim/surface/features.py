"""Which features of a collider and of a concave mesh touch or are about to.

A pair carries load only where the overlap is locally deepest, so a body slides over the seams
between facets without catching on them. Other near pairs only shorten the step, so that no feature
is ever found deep in the mesh. All is worked out in the frame of the collider's body.
"""

import math

from rt_sim.core.errors import RunError
from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline, kernel
from rt_sim.core.vectors import ZERO, Vec3
from rt_sim.geometry.triangles import closest_on_triangle
from rt_sim.maths.linear import norm
from rt_sim.maths.rotations import angle_between
from rt_sim.surface.colliders import Collisions, Corner, Pair, Patch

DEEPEST = 0.5
"""The share of its thickness by which a collider may sink before the run is stopped."""
CONE_SLACK = 0.05
"""By this angle a feature may miss being the deepest, so that a flat face rests on several."""
CORNER, PEAK, CROSSING, CELL = range(4)


@kernel
def add_pair(collisions: Collisions, key: int, at: Vec3, normal: Vec3, gap: float) -> Pair:
    """One that only limits the step, until the caller says more."""
    if collisions.tally.pairs == len(collisions.pairs):
        raise RunError("its colliders are near too many features; use simpler ones")
    pair = collisions.pairs[collisions.tally.pairs]
    collisions.tally.pairs += 1
    pair.meeting, pair.key, pair.arm, pair.lever = collisions.tally.meeting, key, at, ZERO
    pair.normal, pair.gap, pair.bears, pair.row = normal, gap, False, -1
    pair.aside = pair.share = pair.area = pair.swerve = pair.bend = 0.0
    return pair


@inline
def key_of(kind: int, own: int, other: int) -> int:
    return (other << 24) + (own << 2) + kind


@inline
def without_own(key: int) -> int:
    return (key >> 24 << 24) + (key & 3)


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
def pair_sphere(collisions: Collisions) -> None:
    meeting, patches = collisions.meetings[collisions.tally.meeting], collisions.patches
    collider, margin = collisions.colliders[meeting.collider], collisions.tally.margin
    center, radius = collider.center, collider.reach
    _measure(collisions, center, radius + margin)
    for i in range(collisions.tally.patches):
        patch = patches[i]
        if patch.distance > radius + margin:
            continue
        normal = (center - patch.closest) / patch.distance
        key = key_of(CORNER, 0, patch.facet)
        pair = add_pair(collisions, key, center, normal, patch.distance - radius)
        pair.lever, pair.bears = normal * -radius, True
        for j in range(collisions.tally.patches):
            nearer = patches[j]
            if nearer.distance < patch.distance or (nearer.distance == patch.distance and j < i):
                rise = (patch.closest - nearer.closest) @ (center - nearer.closest)
                pair.bears &= rise > 1e-9 * radius * radius
        pair.share = 1.0 if pair.bears else 0.0
        pair.bend = 1.0 / radius if normal @ patch.normal < 1.0 - 1e-12 else 0.0


@inline
def angle_at(closest: Vec3, a: Vec3, b: Vec3, c: Vec3) -> float:
    """A facet's weight in the normal that tells inside from out (Baerentzen and Aanaes, 2005)."""
    for _ in range(3):
        if (closest - a) @ (closest - a) < 1e-18 * ((b - a) @ (b - a)):
            return angle_between(b - a, c - a)
        a, b, c = b, c, a
    return math.pi


@inline
def _is_lowest(collisions: Collisions, corner: Corner, patch: Patch) -> bool:
    for k in range(corner.first_way, corner.last_way):
        if collisions.ways[k] @ patch.normal < -CONE_SLACK:
            return False
    return True


@inline
def _aside(patch: Patch) -> float:
    return math.sqrt(max(patch.distance**2 - patch.height**2, 0.0))


@job
def pair_corners(collisions: Collisions) -> None:
    """The collider's corners against the mesh's facets."""
    meeting, patches = collisions.meetings[collisions.tally.meeting], collisions.patches
    collider, margin = collisions.colliders[meeting.collider], collisions.tally.margin
    for own in range(collider.first_corner, collider.last_corner):
        corner, is_close = collisions.corners[own], False
        for i in range(collisions.tally.patches):
            is_close |= patches[i].normal @ (corner.at - patches[i].a) <= margin
        if is_close:
            _pair_corner(collisions, own)


@kernel
def _pair_corner(collisions: Collisions, own: int) -> None:
    meeting, patches = collisions.meetings[collisions.tally.meeting], collisions.patches
    corner, count, margin = (
        collisions.corners[own],
        collisions.tally.patches,
        collisions.tally.margin,
    )
    least = _measure(collisions, corner.at, max(margin, meeting.thickness))
    if least > max(margin, meeting.thickness):
        return
    side = 0.0
    for i in range(count):
        patch = patches[i]
        if patch.distance <= least * (1.0 + 1e-6) + 1e-13:
            side += angle_at(patch.closest, patch.a, patch.b, patch.c) * patch.height
    depth, is_picky = least if side < 0.0 else 0.0, False
    if least <= meeting.skin:
        # On the side of a block, a corner must still be held up by the top that it has sunk past.
        sunk = math.inf
        for i in range(count):
            patch = patches[i]
            is_under = patch.height < 0.0 and _aside(patch) <= meeting.skin
            if is_under and patch.distance < sunk and _is_lowest(collisions, corner, patch):
                sunk = patch.distance
        depth, is_picky = sunk if sunk < math.inf else 0.0, True

    tied = depth * (1.0 + 1e-6) + 1e-13
    for i in range(count):
        patch, gap, share = patches[i], patches[i].height, 0.0
        if patch.distance > margin + depth:
            continue
        is_lowest = _is_lowest(collisions, corner, patch)
        if depth > 0.0 and patch.distance <= tied and gap < 0.0 and (is_lowest or not is_picky):
            # Facets that face alike share one corner's stiffness.
            for j in range(count):
                if patches[j].distance <= tied:
                    share += max(patch.normal @ patches[j].normal, 0.0) ** 2
            share = 1.0 / share
        elif gap < -1.001 * depth or (gap < 0.0 and not is_lowest):
            continue
        pair = add_pair(collisions, key_of(CORNER, own, patch.facet), corner.at, patch.normal, gap)
        pair.share, pair.aside = share, _aside(patch)
        pair.bears = share > 0.0 or (is_lowest and pair.aside <= meeting.skin)
