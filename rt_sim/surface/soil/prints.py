"""A foot's prints: for each cell that it is on or just over, its lowest surface there."""

import math

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline, kernel
from rt_sim.core.vectors import Vec3
from rt_sim.environment.regolith import in_plot
from rt_sim.environment.world import World
from rt_sim.geometry.queries import facets_near
from rt_sim.maths.linear import transpose
from rt_sim.surface.colliders import Collisions
from rt_sim.surface.presses import Foot
from rt_sim.surface.soil.grid import find_cell, find_tile, height_of, is_soft, lay_tile
from rt_sim.surface.soil.records import NONE, SIDE, Soils

NEAR = 1.5
"""In cells: a surface that is lower than this over the soil has a print."""
_UPRIGHT = 0.02
"""A triangle whose normal points down by less covers no cell."""


@job
def find_prints(world: World, collisions: Collisions, soils: Soils, foot: Foot) -> float:
    """Gives a height by which the foot clears the soil, wherever it has no print."""
    stance, near = soils.stance, NEAR * world.soils[soils.stance.soil].cell
    _find_heights(world, collisions, soils, stance.position + stance.rotation @ foot.center, foot)
    rotation, up, lowest = stance.rotation, stance.rotation.z, math.inf
    stance.prints = 0
    for index in range(foot.first_collider, foot.last_collider):
        collider = collisions.colliders[index]
        center = stance.position + rotation @ collider.center
        if center.z - collider.reach > stance.top + near:
            lowest = min(lowest, center.z - collider.reach)
            continue
        if collider.last_corner == collider.first_corner:
            lowest = min(lowest, center.z - collider.reach)
            _print_sphere(world, soils, index, center, collider.reach)
        for k in range(collider.first_triangle, collider.last_triangle):
            triangle = collisions.triangles[k]
            if up @ triangle.normal > -_UPRIGHT:
                continue
            low = stance.position.z + min(up @ triangle.a, up @ triangle.b, up @ triangle.c)
            lowest = min(lowest, low)
            if low < stance.top + near:
                a, b, c = rotation @ triangle.a, rotation @ triangle.b, rotation @ triangle.c
                normal, origin = rotation @ triangle.normal, stance.position
                _print_triangle(world, soils, index, origin + a, origin + b, origin + c, normal)
    return max(lowest - stance.top, near)


@inline
def _find_heights(
    world: World, collisions: Collisions, soils: Soils, center: Vec3, foot: Foot
) -> None:
    """Bounds on those of the ground and of the soil, under the foot's ball."""
    stance, shape, nearby = soils.stance, world.shape, collisions.nearby
    plot, spacing = world.soils[stance.soil].plot, world.soils[stance.soil].cell
    reach = foot.reach + 2.0 * NEAR * spacing
    found = facets_near(shape, plot.origin + transpose(plot.axes) @ center, reach, nearby)
    stance.ceiling = center.z - reach
    if found == 0 and height_of(shape, plot, center.x, center.y) > center.z:
        stance.ceiling = math.inf  # The ball is all under the ground's old level.
    for k in range(min(found, len(nearby))):
        facet = shape.facets[nearby[k]]
        a, normal = in_plot(plot, shape.vertices[facet.a]), plot.axes @ facet.normal
        high = max(a.z, in_plot(plot, shape.vertices[facet.b]).z)
        high = max(high, in_plot(plot, shape.vertices[facet.c]).z)
        if normal.z > 0.0:
            rise = normal @ (a - center) + reach * math.sqrt(normal.x**2 + normal.y**2)
            high = min(high, center.z + rise / normal.z)
        stance.ceiling = max(stance.ceiling, high if found <= len(nearby) else math.inf)
    stance.top, side = stance.ceiling, SIDE * spacing
    for column in range(_first(center.x - reach, side), _first(center.x + reach, side) + 1):
        for row in range(_first(center.y - reach, side), _first(center.y + reach, side) + 1):
            tile = find_tile(soils.patchwork, stance.soil, column, row)
            if tile != NONE:
                stance.top = max(stance.top, soils.patchwork.tiles[tile].top)


@inline
def _first(x: float, spacing: float) -> int:
    return math.floor(x / spacing)


@inline
def _centres(low: float, high: float, spacing: float) -> range:
    return range(math.ceil(low / spacing - 0.5), math.floor(high / spacing - 0.5) + 1)


@kernel
def _print_triangle(
    world: World, soils: Soils, collider: int, a: Vec3, b: Vec3, c: Vec3, normal: Vec3
) -> None:
    spacing = world.soils[soils.stance.soil].cell
    rounding = -1e-9 * spacing * spacing
    for column in _centres(min(a.x, b.x, c.x), max(a.x, b.x, c.x), spacing):
        for row in _centres(min(a.y, b.y, c.y), max(a.y, b.y, c.y), spacing):
            x, y = (column + 0.5) * spacing, (row + 0.5) * spacing
            if min(_beside(a, b, x, y), _beside(b, c, x, y), _beside(c, a, x, y)) >= rounding:
                z = a.z - (normal.x * (x - a.x) + normal.y * (y - a.y)) / normal.z
                _print(world, soils, collider, column, row, z, normal)


@inline
def _beside(a: Vec3, b: Vec3, x: float, y: float) -> float:
    """Above zero within a triangle that faces down."""
    return (b.y - a.y) * (x - a.x) - (b.x - a.x) * (y - a.y)


@inline
def _print_sphere(world: World, soils: Soils, collider: int, center: Vec3, radius: float) -> None:
    spacing = world.soils[soils.stance.soil].cell
    for column in _centres(center.x - radius, center.x + radius, spacing):
        for row in _centres(center.y - radius, center.y + radius, spacing):
            x, y = (column + 0.5) * spacing - center.x, (row + 0.5) * spacing - center.y
            if x * x + y * y < radius * radius:
                z = -math.sqrt(radius * radius - x * x - y * y)
                _print(world, soils, collider, column, row, center.z + z, Vec3(x, y, z) / radius)


@kernel
def _print(
    world: World, soils: Soils, collider: int, column: int, row: int, z: float, normal: Vec3
) -> None:
    stance, patchwork = soils.stance, soils.patchwork
    near = NEAR * world.soils[stance.soil].cell
    if z > stance.top + near:
        return
    index = find_cell(patchwork, stance.soil, column, row)
    if index == NONE:
        if z > stance.ceiling + near:
            return
        index = lay_tile(world, soils, stance.soil, column, row)
    cell = patchwork.cells[index]
    if z > cell.height + near or not is_soft(cell):
        return
    if cell.mark == NONE:
        cell.mark, stance.prints = stance.prints, stance.prints + 1
    elif patchwork.prints[cell.mark].height <= z:
        return
    mark = patchwork.prints[cell.mark]
    mark.cell, mark.column, mark.row, mark.collider = index, column, row, collider
    mark.height, mark.normal, mark.is_on = z, normal, z < cell.height
