"""Finding a cell, and laying the tile that holds it when it is first needed."""

import math

from rt_sim.core.errors import RunError
from rt_sim.core.jobs import call_address, job
from rt_sim.core.kernel import inline, kernel
from rt_sim.core.vectors import Vec3
from rt_sim.environment.regolith import Plot
from rt_sim.environment.world import World
from rt_sim.geometry.queries import ray
from rt_sim.geometry.shape import Shape
from rt_sim.maths.linear import transpose
from rt_sim.surface.soil.records import NONE, SIDE, SIDE_BITS, Cell, Patchwork, Soils, Tile

CELLS_A_TILE = SIDE * SIDE
MOST_CELLS = 8_000_000
FEWEST_SLOTS = 64
_THINNEST = 1e-9
"""In metres: less soil than this over the bedrock is only rounding."""


def grow(patchwork: Patchwork) -> None:
    """By one tile. If the hash table grows too, it is left empty."""
    tiles = len(patchwork.tiles) + 1
    if tiles * CELLS_A_TILE > MOST_CELLS:
        raise RunError(f"it has touched over {MOST_CELLS:,} cells of soil; give a larger cell")
    patchwork.resize(tiles=tiles, cells=tiles * CELLS_A_TILE, prints=tiles * CELLS_A_TILE)
    if 2 * tiles > len(patchwork.slots):
        patchwork.resize(slots=2 * len(patchwork.slots))
        patchwork.slots.array["tile"] = NONE


@inline
def _slot_of(patchwork: Patchwork, soil: int, column: int, row: int) -> int:
    """Where that tile is, or would go."""
    slots = patchwork.slots
    place = (column * 73856093 ^ row * 19349663 ^ soil * 83492791) >> 3 & len(slots) - 1
    while slots[place].tile != NONE:
        tile = patchwork.tiles[slots[place].tile]
        if tile.column == column and tile.row == row and tile.soil == soil:
            break
        place = place + 1 & len(slots) - 1
    return place


@inline
def find_tile(patchwork: Patchwork, soil: int, column: int, row: int) -> int:
    return patchwork.slots[_slot_of(patchwork, soil, column, row)].tile


@kernel
def find_cell(patchwork: Patchwork, soil: int, column: int, row: int) -> int:
    tile = find_tile(patchwork, soil, column >> SIDE_BITS, row >> SIDE_BITS)
    within = (column & SIDE - 1) * SIDE + (row & SIDE - 1)
    return NONE if tile == NONE else tile * CELLS_A_TILE + within


@inline
def cell_at(world: World, soils: Soils, soil: int, column: int, row: int) -> int:
    """It may move the pools, so hold no cell, tile or print across it."""
    index = find_cell(soils.patchwork, soil, column, row)
    return lay_tile(world, soils, soil, column, row) if index == NONE else index


@inline
def tile_of(patchwork: Patchwork, cell: int) -> Tile:
    return patchwork.tiles[cell >> 2 * SIDE_BITS]


@inline
def is_soft(cell: Cell) -> bool:
    return cell.height > cell.floor + _THINNEST


@inline
def shift_surface(soils: Soils, index: int, rise: float) -> None:
    cell, tile = soils.patchwork.cells[index], tile_of(soils.patchwork, index)
    cell.height += rise
    cell.loose, cell.is_changed, tile.is_restless = max(cell.loose + rise, 0.0), True, True
    if rise > 0.0:
        ledger = soils.ledgers[tile.soil]
        cell.sunk, tile.top = max(cell.sunk - rise, 0.0), max(tile.top, cell.height)
        ledger.highest = max(ledger.highest, cell.height - cell.ground)


@inline
def height_of(shape: Shape, plot: Plot, x: float, y: float) -> float:
    above = plot.origin + transpose(plot.axes) @ Vec3(x, y, plot.radius)
    return plot.radius - ray(shape, above, -plot.axes.z, 2.0 * plot.radius + plot.depth)[0]


@job
def lay_tile(world: World, soils: Soils, soil: int, column: int, row: int) -> int:
    """That which holds a cell. Gives the cell."""
    patchwork, plot, spacing = soils.patchwork, world.soils[soil].plot, world.soils[soil].cell
    slots, index = len(patchwork.slots), len(patchwork.tiles)
    call_address(soils.calls.grow, ())
    tile = patchwork.tiles[index]
    tile.soil, tile.column, tile.row = soil, column >> SIDE_BITS, row >> SIDE_BITS
    tile.top = -math.inf
    for k in range(CELLS_A_TILE):
        cell = patchwork.cells[index * CELLS_A_TILE + k]
        x = (tile.column * SIDE + (k >> SIDE_BITS) + 0.5) * spacing
        y = (tile.row * SIDE + (k & SIDE - 1) + 0.5) * spacing
        cell.ground = cell.height = max(height_of(world.shape, plot, x, y), -plot.radius)
        cell.floor = height_of(world.bedrock, plot, x, y)
        cell.floor = cell.floor if cell.floor > -math.inf else cell.ground
        tile.top = max(tile.top, cell.height)
    for k in range(index if slots == len(patchwork.slots) else 0, index + 1):
        tile = patchwork.tiles[k]
        patchwork.slots[_slot_of(patchwork, tile.soil, tile.column, tile.row)].tile = k
    return find_cell(patchwork, soil, column, row)
