"""Finding what each ball may touch in a step: other balls, the container and colliders."""

import math

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline, kernel
from rt_sim.core.tables import Table
from rt_sim.core.threads import threaded
from rt_sim.core.vectors import Z_AXIS, ZERO, Vec3
from rt_sim.geometry.queries import closest_on_facet, facets_near
from rt_sim.maths.linear import norm, transpose, unit
from rt_sim.surface.colliders import Collisions
from rt_sim.surface.grains.records import (
    CONTAINER,
    FIRST_PROBE,
    FLOOR,
    MOST_AT_A_PROBE,
    WALL,
    Ball,
    Bed,
    Grid,
)

_FLAT = 1e-6
"""Of a ball's radius. A point that rises less above a contact's plane is part of that contact."""


@inline
def _cell_along(grid: Grid, offset: float, count: int) -> int:
    return min(max(int(offset / grid.spacing), 0), count - 1)


@inline
def _cell_of(grid: Grid, position: Vec3) -> tuple[int, int, int]:
    x, y, z = position - grid.corner
    return (
        _cell_along(grid, x, grid.columns),
        _cell_along(grid, y, grid.ranks),
        _cell_along(grid, z, grid.layers),
    )


@inline
def _number_of(grid: Grid, column: int, row: int, layer: int) -> int:
    return (column * grid.ranks + row) * grid.layers + layer


@kernel
def sort_balls(bed: Bed) -> None:
    """By a counting sort, into cells that are wider than any two balls which could meet."""
    grid, balls, starts = bed.grid, bed.balls, bed.cell_starts
    low = high = Vec3(0.0, 0.0, -bed.recipe.depth)
    for i in range(len(balls)):
        if balls[i].radius > 0.0:
            x, y, z = balls[i].position
            low = Vec3(min(low.x, x), min(low.y, y), min(low.z, z))
            high = Vec3(max(high.x, x), max(high.y, y), max(high.z, z))
    grid.corner, grid.spacing, cells = low, 2.0 * bed.recipe.largest + grid.margin, len(starts)
    while cells + 2 > len(starts):
        x, y, z = (high - low) / grid.spacing
        grid.columns, grid.ranks, grid.layers = int(x) + 1, int(y) + 1, int(z) + 1
        cells = grid.columns * grid.ranks * grid.layers
        grid.spacing *= 1.25 if cells + 2 > len(starts) else 1.0
    for k in range(cells + 2):
        starts[k] = 0
    for is_placing in (False, True):
        for i in range(len(balls)):
            if balls[i].radius > 0.0:
                column, row, layer = _cell_of(grid, balls[i].position)
                cell = _number_of(grid, column, row, layer)
                if is_placing:
                    bed.sorted_balls[starts[cell + 1]] = balls[i]
                starts[cell + 2 - is_placing] += 1
        for k in range(1, 0 if is_placing else cells + 2):
            starts[k] += starts[k - 1]


@threaded
def find_meetings(
    bed: Bed, collisions: Collisions, nearby: Table[int], is_listing: bool, own: int, threads: int
) -> None:
    """Count each ball's into `firsts`; or list them, once those have been summed."""
    count = len(bed.balls)
    for i in range(count * own // threads, count * (own + 1) // threads):
        ball, place = bed.balls[i], bed.firsts[i] if is_listing else 0
        if ball.radius > 0.0:
            place = _meet_balls(bed, ball, place, is_listing)
            place = _meet_container(bed, ball, place, is_listing)
            for k in range(len(bed.probes) if bed.party.guests > 0 else 0):
                probe = bed.probes[k]
                reach = collisions.colliders[k].reach + ball.radius + bed.grid.margin
                if probe.guest >= 0 and norm(ball.position - probe.center) < reach:
                    place = meet_probe(bed, collisions, nearby, ball, k, place, is_listing)
        if not is_listing:
            bed.firsts[i + 1] = place


@inline
def _note(
    bed: Bed, place: int, ball: Ball, other: int, second: int, normal: Vec3, gap: float
) -> None:
    meeting = bed.meetings[place]
    meeting.ball, meeting.other, meeting.first = ball.number, other, ball.grain
    meeting.second, meeting.normal, meeting.gap = second, normal, gap


@inline
def _meet_balls(bed: Bed, ball: Ball, place: int, is_listing: bool) -> int:
    grid, starts, sorted_balls = bed.grid, bed.cell_starts, bed.sorted_balls
    position, reach, grain = ball.position, ball.radius + grid.margin, ball.grain
    column, row, layer = _cell_of(grid, position)
    bottom, top = max(layer - 1, 0), min(layer + 2, grid.layers)
    for x in range(max(column - 1, 0), min(column + 2, grid.columns)):
        for y in range(max(row - 1, 0), min(row + 2, grid.ranks)):
            pile = _number_of(grid, x, y, 0)
            for k in range(starts[pile + bottom], starts[pile + top]):
                other = sorted_balls[k]
                apart, most = position - other.position, reach + other.radius
                if (apart @ apart < most * most) & (other.grain > grain):
                    if is_listing:
                        distance = norm(apart)
                        normal = apart / distance if distance > 0.0 else Z_AXIS
                        gap = distance - ball.radius - other.radius
                        _note(bed, place, ball, other.number, other.grain, normal, gap)
                    place += 1
    return place


@inline
def _meet_container(bed: Bed, ball: Ball, place: int, is_listing: bool) -> int:
    recipe, (x, y, z) = bed.recipe, ball.position - bed.grid.offset
    inward, rise = unit(Vec3(-x, -y, 0.0)), max(z - recipe.rim, 0.0)
    room = recipe.radius - math.sqrt(x * x + y * y)
    from_rim = inward * room + Z_AXIS * rise
    for other in (WALL, FLOOR):
        normal, distance = Z_AXIS, z + recipe.depth
        if other == WALL:
            normal, distance = (unit(from_rim), norm(from_rim)) if rise > 0.0 else (inward, room)
        if distance < ball.radius + bed.grid.margin:
            if is_listing:
                _note(bed, place, ball, other, CONTAINER, normal, distance - ball.radius)
            place += 1
    return place


@job
def meet_probe(
    bed: Bed,
    collisions: Collisions,
    nearby: Table[int],
    ball: Ball,
    index: int,
    place: int,
    is_listing: bool,
) -> int:
    """At its nearest point; and in a hollow, at each next that stands out of those contacts."""
    collider, probe, atlas = collisions.colliders[index], bed.probes[index], collisions.atlas
    guest, second = bed.guests[probe.guest], len(bed.grains) + probe.guest
    key, apart = FIRST_PROBE - MOST_AT_A_PROBE * index, ball.position - probe.center
    if collider.last_corner == collider.first_corner:
        if is_listing:
            gap = norm(apart) - collider.reach - ball.radius
            _note(bed, place, ball, key, second, unit(apart), gap)
        return place + 1

    p = transpose(guest.rotation) @ apart + collider.center + collider.shift
    left = min(facets_near(atlas, p, ball.radius + bed.grid.margin, nearby), len(nearby))
    for number in range(MOST_AT_A_PROBE):
        least, way, facing = math.inf, ZERO, 0.0
        for k in range(left):
            offset = p - closest_on_facet(atlas, nearby[k], p)
            distance, height = norm(offset), atlas.facets[nearby[k]].normal @ offset
            # Of the facets at an edge, the one that faces the point most tells its side.
            is_tied = abs(distance - least) < _FLAT * ball.radius
            if abs(height) > abs(facing) if is_tied else distance < least:
                least, way, facing = distance, unit(offset), height
        if least == math.inf or (facing < 0.0 and number > 0):
            break
        side = -1.0 if facing < 0.0 else 1.0
        if is_listing:
            normal = guest.rotation @ way * side
            _note(bed, place, ball, key - number, second, normal, side * least - ball.radius)
        place, kept = place + 1, 0
        for k in range(left if facing >= 0.0 else 0):
            offset = p - closest_on_facet(atlas, nearby[k], p)
            if way @ offset < least - _FLAT * ball.radius:
                nearby[kept] = nearby[k]
                kept += 1
        left = kept
    return place
