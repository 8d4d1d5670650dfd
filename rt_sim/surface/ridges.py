"""A mesh's convex edges against a collider's edges, and their ends against its faces."""

import math

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline, kernel
from rt_sim.core.vectors import ZERO, Mat3, Vec3
from rt_sim.geometry.shape import Shape
from rt_sim.geometry.triangles import closest_on_triangle
from rt_sim.maths.linear import cross, norm, unit
from rt_sim.surface.colliders import Collider, Collisions
from rt_sim.surface.features import (
    CONE_SLACK,
    CROSSING,
    PEAK,
    add_pair,
    angle_at,
    key_of,
    without_own,
)

_LEAST_FOLD = 1e-6
_MOST_SWERVE = 20.0


@inline
def is_beyond_a_face(
    collisions: Collisions, collider: Collider, a: Vec3, b: Vec3, c: Vec3, margin: float
) -> bool:
    for i in range(collider.first_face, collider.last_face):
        face = collisions.faces[i]
        if min(face.normal @ a, face.normal @ b, face.normal @ c) - face.offset > margin:
            return True
    return False


@job
def pair_ridges(collisions: Collisions, shape: Shape, R_BA: Mat3) -> None:
    tally = collisions.tally
    collider = collisions.colliders[collisions.meetings[tally.meeting].collider]
    first_pair, margin = tally.pairs, tally.margin
    for i in range(tally.patches):
        patch, facet = collisions.patches[i], shape.facets[collisions.patches[i].facet]
        corners, names = (patch.a, patch.b, patch.c), (facet.a, facet.b, facet.c)
        for side in range(3 if patch.is_close else 0):
            across = (facet.across_ab, facet.across_bc, facet.across_ca)[side]
            start, end = corners[side], corners[(side + 1) % 3]
            if 0 <= across < patch.facet or is_beyond_a_face(
                collisions, collider, start, end, end, margin
            ):
                continue
            along = unit(end - start)
            left = right = cross(patch.normal, along)
            if across >= 0:  # The rim of an open mesh is a ridge too.
                right = cross(along, R_BA @ shape.facets[across].normal)
                if not right @ patch.normal < -_LEAST_FOLD:
                    continue
            _pair_edges(collisions, 3 * patch.facet + side, start, end, left, right)
            for k in (side, (side + 1) % 3):
                if norm(corners[k] - collider.center) <= collider.reach + margin:
                    _pair_peak(collisions, names[k], corners[k], first_pair)


@kernel
def _pair_edges(
    collisions: Collisions, ridge: int, start: Vec3, end: Vec3, left: Vec3, right: Vec3
) -> None:
    tally, run = collisions.tally, end - start
    meeting = collisions.meetings[tally.meeting]
    collider = collisions.colliders[meeting.collider]
    for own in range(collider.first_edge, collider.last_edge):
        edge = collisions.edges[own]
        span, apart = edge.end - edge.start, start - edge.start
        across = cross(span, run)
        squared, both = across @ across, (span @ span) * (run @ run)
        if squared < 1e-6 * both:
            continue  # Parallel edges meet at their ends.
        normal = across / math.sqrt(squared)
        if normal @ (edge.left + edge.right) < 0.0:
            normal = -normal
        gap = -(normal @ apart)
        if gap > tally.margin or gap < -meeting.thickness:
            continue
        lean = max(normal @ left, normal @ right, -(normal @ edge.left), -(normal @ edge.right))
        if lean > CONE_SLACK + (tally.swing if gap > 0.0 else 0.0):
            continue
        on_edge, on_ridge = (
            cross(apart, run) @ across / squared,
            cross(apart, span) @ across / squared,
        )
        beyond = max(
            (abs(on_edge - 0.5) - 0.5) * norm(span), (abs(on_ridge - 0.5) - 0.5) * norm(run)
        )
        # Else rounding would decide whether two faces of one size touch at their corners.
        crosses = beyond <= meeting.skin
        if crosses or (gap > 0.0 and beyond < tally.margin):
            key, sine = key_of(CROSSING, own, ridge), math.sqrt(squared / both)
            pair = add_pair(collisions, key, edge.start + span * on_edge, normal, gap)
            pair.bears = crosses and lean <= CONE_SLACK
            pair.share, pair.aside = 1.0 if pair.bears else 0.0, max(beyond, 0.0) * sine
            pair.swerve = min(2.0 / sine, _MOST_SWERVE)


@kernel
def _is_highest(collisions: Collisions, peak: Vec3, normal: Vec3) -> bool:
    for i in range(collisions.tally.patches):
        patch = collisions.patches[i]
        a, b, c = patch.a - peak, patch.b - peak, patch.c - peak
        if min(a @ a, b @ b, c @ c) == 0.0:
            for side in (a, b, c):
                if side @ normal > CONE_SLACK * norm(side):
                    return False
    return True


@kernel
def _pair_peak(collisions: Collisions, vertex: int, peak: Vec3, first_pair: int) -> None:
    tally, key = collisions.tally, key_of(PEAK, 0, vertex)
    meeting = collisions.meetings[tally.meeting]
    collider = collisions.colliders[meeting.collider]
    for i in range(first_pair, tally.pairs):
        if without_own(collisions.pairs[i].key) == key:
            return
    if collider.last_face == collider.first_face:
        _pair_peak_with_triangles(collisions, key, peak)
        return
    gap, normal = -math.inf, ZERO
    for i in range(collider.first_face, collider.last_face):
        face = collisions.faces[i]
        if face.normal @ peak - face.offset > gap:
            gap, normal = face.normal @ peak - face.offset, -face.normal
    if gap > tally.margin:
        return
    bears = _is_highest(collisions, peak, normal)
    if bears or gap > 0.0:
        pair = add_pair(collisions, key, peak, normal, gap)
        pair.bears, pair.share, pair.swerve = bears, 1.0 if bears else 0.0, 2.0


@kernel
def _pair_peak_with_triangles(collisions: Collisions, key: int, peak: Vec3) -> None:
    """For a collider that is not convex, and so may meet a peak with several of its facets."""
    tally = collisions.tally
    meeting = collisions.meetings[tally.meeting]
    collider, search = collisions.colliders[meeting.collider], max(tally.margin, meeting.thickness)
    least, side = search, 0.0
    for i in range(collider.first_triangle, collider.last_triangle):
        own = collisions.triangles[i]
        height = own.normal @ (peak - own.a)
        if abs(height) <= least * (1.0 + 1e-6):
            closest = closest_on_triangle(peak, own.a, own.b, own.c)
            distance = norm(peak - closest)
            if distance < least * (1.0 - 1e-6):
                least, side = distance, 0.0
            if distance <= least * (1.0 + 1e-6):
                side += angle_at(closest, own.a, own.b, own.c) * height
    depth, has_load = least if side < 0.0 else 0.0, False
    for i in range(collider.first_triangle, collider.last_triangle):
        own = collisions.triangles[i]
        gap = own.normal @ (peak - own.a)
        if not -1.001 * depth <= gap <= tally.margin:
            continue
        distance = norm(peak - closest_on_triangle(peak, own.a, own.b, own.c))
        if distance > tally.margin + depth:
            continue
        is_highest = _is_highest(collisions, peak, -own.normal)
        if is_highest or gap > 0.0:
            pair = add_pair(collisions, key + (i << 2), peak, -own.normal, gap)
            pair.aside, pair.swerve = math.sqrt(max(distance**2 - gap**2, 0.0)), 2.0
            if gap < 0.0 and distance <= depth * (1.0 + 1e-6) and not has_load:
                pair.share, has_load = 1.0, True
            pair.bears = is_highest and (pair.share > 0.0 or pair.aside <= meeting.skin)
