"""Draws a scene: what each sample sees, and whether that sees the Sun.

The central body is scanned where the camera is a pinhole with one shutter for all rows. Otherwise,
and for all other things, each sample casts a ray. Both ways are exact.
"""

import functools
import math

from rt_sim.core.jobs import link
from rt_sim.core.kernel import inline
from rt_sim.core.records import Float32
from rt_sim.core.tables import Bundle, Table
from rt_sim.core.threads import share_out, threaded
from rt_sim.core.vectors import Mat3, Vec3
from rt_sim.environment.albedo import albedo_factor
from rt_sim.environment.appearance import HAPKE
from rt_sim.geometry.lens import Lens
from rt_sim.geometry.packets import (
    DIRECTION,
    GROUP_ROWS,
    GROUPS,
    LIMIT,
    PACKET_ROWS,
    RAYS,
    place_of_ray,
    trace,
)
from rt_sim.geometry.shape import Box
from rt_sim.maths.lanes import below, load, load3, scratch, select, store, store3
from sensors.camera import scan, sunward, tiles
from sensors.camera.facing import Facing
from sensors.camera.reflectance import hapke
from sensors.camera.scan import BLOCK, BLOCK_ROWS
from sensors.camera.scene import BODY, HULL, OTHER, Scene, thing_of
from sensors.camera.tiles import OWNER, RADIANCE, SIDE, Grid, column_of, row_of

_POINT_ROWS = 3 * GROUPS


class Aids(Bundle):
    """For drawing the central body."""

    facing: Facing
    casters: Table[Box]
    """Room for twice as many as `facing` has parts."""
    hints: Table[Float32]
    """If there are any: its lit facet, or -1, for each pixel."""


def draw(scene: Scene, lens: Lens, grid: Grid, aids: Aids, cells: Table[Float32]) -> None:
    """Add to the cells."""
    sunward.fit_casters(scene.body.shape, aids.facing, scene.body.placed.sun, aids.casters)
    work = functools.partial(_draw_squares, scene, lens, grid, aids, cells)
    share_out(work, 1 + grid.width * grid.height * grid.per_cell**2 // 20_000)


def link_for(scene: Scene) -> None:
    """Compile now what `draw` will call, and not in two threads at once."""
    looks = [thing_of(scene, which).appearance.look for which in (BODY, OTHER)]
    link(trace, tiles.meet, scan.scan, sunward.cast_shadows)
    link(*[hapke] * any(look.law == HAPKE for look in looks))
    link(*[albedo_factor] * any(look.mottling or look.map_columns for look in looks))
    draw(scene, Lens(), Grid(), Aids(), Table.blank(Float32, 0))


@threaded
def _draw_squares(
    scene: Scene, lens: Lens, grid: Grid, aids: Aids, cells: Table[Float32], own: int, threads: int
) -> None:
    """A square is whole cells, so the sums do not depend on the number of threads."""
    body, side = scene.body, grid.per_cell
    tile, packet = scratch(body.albedos, PACKET_ROWS), scratch(body.albedos, PACKET_ROWS)
    block, offsets = scratch(body.albedos, BLOCK_ROWS), scratch(body.albedos, 16)
    for ray in range(RAYS):
        offsets[ray], offsets[RAYS + ray] = column_of(ray), row_of(ray)
    has_body, axes = len(body.shape.facets) > 0, sunward.axes_toward(body.placed.sun)
    scans = has_body and not (lens.distorts or grid.line_time or len(aids.hints))
    is_alone = len(scene.other.shape.facets) + len(scene.vehicles.shape.facets) == 0
    is_alone &= len(scene.loose.shape.facets) == 0
    for top in range(0, grid.height * side, BLOCK):
        for left in range(0, grid.width * side, BLOCK):
            if (top // (BLOCK * side) + left // (BLOCK * side)) % threads != own:
                continue
            sights = body.placed.rotation @ _sights_of(lens, grid, left, top)
            scanned = scans and scan.scan(body.shape, aids.facing, body.placed.eye, sights, block)
            if scans and is_alone and not scanned:
                continue
            for y in range(top, min(top + BLOCK, grid.height * side), SIDE):
                for x in range(left, min(left + BLOCK, grid.width * side), SIDE):
                    tiles.look(lens, grid, offsets, tile, x, y)
                    seen = _meet_others(scene, tile, packet, HULL, False)
                    hinted = not seen and _take_hints(scene, grid, aids.hints, tile, x, y)
                    if scanned:
                        seen |= _take_scan(block, tile, x - left, y - top) << BODY
                    elif has_body and not scans:
                        seen |= int(hinted or tiles.meet(scene, BODY, tile, packet, False)) << BODY
                    if seen & grid.counted and _shade(scene, seen & grid.counted, lens, grid, tile):
                        if has_body and not hinted:
                            _shadow_by_body(scene, aids, axes, tile)
                        _meet_others(scene, tile, packet, HULL + 1, True)
                        _add(tile, grid, cells, x, y)


@inline
def _sights_of(lens: Lens, grid: Grid, left: int, top: int) -> Mat3:
    """From a sample's (column, row, 1) in a block, to its line of sight."""
    column, row = grid.column + left * grid.spacing, grid.row + top * grid.spacing
    return Mat3(
        Vec3(grid.spacing / lens.fx, 0.0, (column - lens.cx) / lens.fx),
        Vec3(0.0, grid.spacing / lens.fy, (row - lens.cy) / lens.fy),
        Vec3(0.0, 0.0, 1.0),
    )


@inline
def _meet_others(
    scene: Scene, tile: Table[float], packet: Table[float], end: int, to_sun: bool
) -> int:
    """A bit for each thing that was met."""
    seen = 0
    for which in range(OTHER, end):
        if len(thing_of(scene, which).shape.facets) > 0:
            seen |= int(tiles.meet(scene, which, tile, packet, to_sun)) << which
    return seen


@inline
def _take_scan(block: Table[float], tile: Table[float], left: int, top: int) -> int:
    """Gives 1 if any sample sees the body."""
    seen = 0
    for group in range(GROUPS):
        at, across, down = group * GROUP_ROWS, left // scan.GROUP_WIDTH, top // scan.GROUP_HEIGHT
        row = scan.row_of_group(across + (group & 1), down + (group >> 1))
        distance, limit = 1.0 / load(block, row + scan.NEARNESS), load(tile, at + LIMIT)
        shows = below(distance, limit)
        seen |= shows
        store(tile, at + LIMIT, select(shows, distance, limit))
        store(tile, at + OWNER, select(shows, float(BODY), load(tile, at + OWNER)))
        store(tile, at + RADIANCE, select(shows, 1.0, load(tile, at + RADIANCE)))
        normal, earlier = load3(block, row + scan.NORMAL), load3(tile, at + tiles.NORMAL)
        for k in range(3):
            store(tile, at + tiles.NORMAL + k, select(shows, normal[k], earlier[k]))
    return int(seen != 0)


@inline
def _take_hints(
    scene: Scene, grid: Grid, hints: Table[Float32], tile: Table[float], left: int, top: int
) -> bool:
    column, row, width = round(grid.column) + left, round(grid.row) + top, grid.hint_columns
    if min(column, row) < 0 or column + SIDE > width or (row + SIDE) * width > len(hints):
        return False
    shape, placed = scene.body.shape, scene.body.placed
    for ray in range(RAYS):
        index = int(hints[(row + row_of(ray)) * width + column + column_of(ray)])
        if index >= 0 and tile[place_of_ray(ray, LIMIT)] > 0.0:
            facet = shape.facets[index]
            way = placed.rotation @ tiles.vector_at(tile, place_of_ray(ray, DIRECTION))
            height = (shape.vertices[facet.a] - placed.eye) @ facet.normal
            tile[place_of_ray(ray, LIMIT)] = height / (way @ facet.normal)
            tiles.note_facet(scene.body, BODY, index, tile, ray)
    return True


@inline
def _shade(scene: Scene, drawn: int, lens: Lens, grid: Grid, tile: Table[float]) -> bool:
    """Only the samples on a day side go on. Gives whether there are any."""
    any_lit = 0
    for group in range(GROUPS):
        lit = 0
        for which in range(HULL):
            if drawn >> which & 1:
                lit |= tiles.shade(thing_of(scene, which), which, lens, grid, tile, group)
        store(tile, group * GROUP_ROWS + LIMIT, select(lit, math.inf, -1.0))
        any_lit |= lit
    return any_lit != 0


@inline
def _shadow_by_body(scene: Scene, aids: Aids, axes: Mat3, tile: Table[float]) -> None:
    points = scratch(tile, _POINT_ROWS)
    for group in range(GROUPS):
        at = group * GROUP_ROWS
        x, y, z = tiles.times(axes, tiles.shadow_start(scene.body.placed, tile, at))
        is_live = below(0.0, load(tile, at + LIMIT))
        store3(points, 3 * group, Vec3(x, y, select(is_live, z, sunward.SHADED)))
    sunward.cast_shadows(scene.body.shape, aids.facing, aids.casters, axes, points)
    for group in range(GROUPS):
        is_lit = below(load(points, 3 * group + 2), sunward.SHADED)
        store(tile, group * GROUP_ROWS + LIMIT, select(is_lit, math.inf, -1.0))


@inline
def _add(tile: Table[float], grid: Grid, cells: Table[Float32], left: int, top: int) -> None:
    side, width = grid.per_cell, grid.width
    for ray in range(RAYS):
        if tile[place_of_ray(ray, LIMIT)] > 0.0:
            row, column = top + row_of(ray), left + column_of(ray)
            if side > 1:
                row, column = row // side, column // side
            cells[row * width + column] += tile[place_of_ray(ray, RADIANCE)]
