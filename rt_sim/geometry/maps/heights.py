"""An elevation map over a sphere. It is bilinear between the centres of its cells.

Places on it are (column, row), in cells from the centre of the first.
"""

import math
import mmap
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rt_sim.core.kernel import inline, kernel
from rt_sim.core.records import Float32, Record, field
from rt_sim.core.tables import Bundle, Table
from rt_sim.core.vectors import Vec3
from rt_sim.geometry.mesh import Reals, unit_vectors
from rt_sim.maths.linear import clamp

TILE = 32
"""The side of a tile, which then fills one page of memory."""
CYLINDRICAL = 0.0
_POINTS_AT_ONCE = 4096


class Cap(Record):
    """Between a cylindrical map's outermost row and a pole."""

    gap: float = field("", "In rows, from that row to the pole; zero if there is no cap")
    height: float = field("m", "At the pole")


class Grid(Record):
    """Cylindrical x and y are longitude and latitude; stereographic ones are in radii."""

    row_count: int = field("", "Zero if there is no map")
    column_count: int = field("", "Likewise")
    wraps: bool = field("", "Whether its columns go right round")
    pole: float = field("", "Of the stereographic projection: 1 north, -1 south; 0 cylindrical")
    meridian: Vec3 = field("", "On the equator, at the stereographic projection's longitude")
    x: float = field("", "Of the first cell's centre")
    y: float = field("", "Likewise")
    x_step: float = field("", "From one column to the next")
    y_step: float = field("", "From one row to the next")
    radius: float = field("m", "From which heights count")
    lowest: float = field("m", "Of all its heights")
    highest: float = field("m", "Likewise, with that outside")
    outside: float = field("m", "The height that is taken beyond it: the mean of its edge")
    first_cap: Cap = field("", "Before the first row")
    last_cap: Cap = field("", "After the last")
    holes: int = field("", "The cells that were filled")
    near: float = field("m", "Within this of an eye, the mesh decides what is hidden")


class Level(Record):
    """Of blocks, each with the highest ground within a block's width of it."""

    size: int = field("", "The side of a block, in cells")
    first: int = field("", "In `tops`")
    across: int = field("", "The blocks in a row")


class HeightMap(Bundle):
    """Its large tables are mapped from a file, so only the tiles that are read are in memory."""

    grid: Grid
    heights: Table[Float32]
    levels: Table[Level]
    tops: Table[Float32]
    filled: Table[int]
    """A bit for each cell, in the order of `heights`."""


@inline
def place_on(grid: Grid, way: Vec3) -> tuple[float, float]:
    """Of a unit vector."""
    if grid.pole == CYLINDRICAL:
        middle = 0.5 * (grid.column_count - 1)
        east = math.atan2(way.y, way.x) - grid.x - middle * grid.x_step
        east -= math.tau * math.floor(east / math.tau + 0.5)
        north = math.atan2(way.z, math.sqrt(way.x * way.x + way.y * way.y))
        return middle + east / grid.x_step, (north - grid.y) / grid.y_step
    scale, meridian = 2.0 / max(1.0 + grid.pole * way.z, 1e-12), grid.meridian
    x = scale * (way.y * meridian.x - way.x * meridian.y)
    y = -grid.pole * scale * (way.x * meridian.x + way.y * meridian.y)
    return (x - grid.x) / grid.x_step, (y - grid.y) / grid.y_step


@inline
def cells_outside(grid: Grid, column: float, row: float) -> float:
    """How far a place is from the map; zero or less on it."""
    down = abs(row - 0.5 * (grid.row_count - 1)) - 0.5 * grid.row_count - 1e-6
    across = abs(column - 0.5 * (grid.column_count - 1)) - 0.5 * grid.column_count - 1e-6
    return down if grid.wraps else max(down, across)


@inline
def _index_of(grid: Grid, column: int, row: int) -> int:
    tile = row // TILE * ((grid.column_count + TILE - 1) // TILE) + column // TILE
    return (tile * TILE + row % TILE) * TILE + column % TILE


@inline
def height_at(relief: HeightMap, column: float, row: float) -> float:
    """Of a place that is on the map."""
    grid, heights = relief.grid, relief.heights
    u = column if grid.wraps else clamp(column, 0.0, grid.column_count - 1.0)
    v = clamp(row, 0.0, grid.row_count - 1.0)
    left, top = math.floor(u), int(v)
    u, v, bottom = u - left, v - top, min(top + 1, grid.row_count - 1)
    if not 0 <= left < grid.column_count:
        left %= grid.column_count
    right = left + 1 if left + 1 < grid.column_count else 0
    upper = heights[_index_of(grid, left, top)] * (1.0 - u)
    upper += heights[_index_of(grid, right, top)] * u
    lower = heights[_index_of(grid, left, bottom)] * (1.0 - u)
    lower += heights[_index_of(grid, right, bottom)] * u
    height, beyond = upper + (lower - upper) * v, max(-row, row - grid.row_count + 1.0)
    if beyond > 0.0:
        cap = grid.first_cap if row < 0.0 else grid.last_cap
        height += (cap.height - height) * beyond / cap.gap if cap.gap > 0.0 else 0.0
    return height


class Sounding(Record):
    height: float = field("m", "Above the map's sphere")
    is_on_map: bool = field("", "If not, the height is the mean of the map's edge")
    is_filled: bool = field("", "Whether the nearest cell was a hole")


@kernel
def _sound(relief: HeightMap, ways: Table[Vec3], found: Table[Sounding]) -> None:
    grid = relief.grid
    for k in range(len(ways)):
        (column, row), sounding = place_on(grid, ways[k]), found[k]
        sounding.height, sounding.is_on_map = grid.outside, cells_outside(grid, column, row) <= 0.0
        if sounding.is_on_map:
            sounding.height = height_at(relief, column, row)
            index = _index_of(
                grid,
                min(int(column + 0.5), grid.column_count - 1),
                min(int(row + 0.5), grid.row_count - 1),
            )
            sounding.is_filled = relief.filled[index // 64] >> index % 64 & 1 == 1


def soundings(relief: HeightMap, directions: ArrayLike) -> np.typing.NDArray[Any]:
    """A row of `Sounding` for each direction from the body's origin."""
    ways = unit_vectors(np.array(directions, float, ndmin=2))
    found = Sounding.rows(len(ways))
    for start in range(0, len(ways), _POINTS_AT_ONCE):
        part = slice(start, start + _POINTS_AT_ONCE)
        _sound(relief, Table(Vec3, ways[part]), Table(Sounding, found[part]))
        release(relief.heights.array)
    return found


def ground_points(relief: HeightMap, directions: ArrayLike) -> Reals:
    ways = unit_vectors(np.array(directions, float, ndmin=2))
    return np.asarray(ways * (relief.grid.radius + soundings(relief, ways)["height"])[:, None])


def directions_of(grid: Grid, columns: ArrayLike, rows: ArrayLike) -> Reals:
    """The inverse of `place_on`."""
    x, y = np.broadcast_arrays(
        grid.x + grid.x_step * np.asarray(columns), grid.y + grid.y_step * np.asarray(rows)
    )
    if grid.pole == CYLINDRICAL:
        return np.stack([np.cos(y) * np.cos(x), np.cos(y) * np.sin(x), np.sin(y)], axis=-1)
    flat = (-grid.pole * y + 1j * x) * complex(grid.meridian.x, grid.meridian.y)
    return unit_vectors(np.stack([flat.real, flat.imag, grid.pole * (1 - abs(flat) ** 2 / 4)], -1))


def cell_size(grid: Grid) -> float:
    """In metres, down a column."""
    return abs(grid.y_step) * grid.radius


def is_whole(grid: Grid) -> bool:
    """Whether it covers all of its body."""
    return grid.wraps and grid.row_count * abs(grid.y_step) > math.pi - 1e-9


def release(mapped: Any) -> None:
    """Hand the tiles that were read back to the system's cache."""
    while isinstance(mapped, np.ndarray | memoryview):
        mapped = mapped.obj if isinstance(mapped, memoryview) else mapped.base
    if isinstance(mapped, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        mapped.madvise(mmap.MADV_DONTNEED)
