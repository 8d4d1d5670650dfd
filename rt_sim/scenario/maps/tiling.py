"""A map's copy in the cache: its tiles, its filled cells, its blocks' tops, and then its grid.

It is written a piece at a time, so no map need fit in memory.
"""

import itertools
import math
import mmap
import os
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from rt_sim.core.records import Float32, row_of
from rt_sim.core.tables import Table
from rt_sim.geometry.maps.heights import CYLINDRICAL, TILE, Grid, HeightMap, Level, release
from rt_sim.geometry.mesh import Indices, Reals
from rt_sim.scenario.maps.filling import block_means, spanned
from rt_sim.scenario.maps.source import Source, grid_of
from rt_sim.scenario.units import Refusal

_BLOCKS = (16, 64, 256, 1024)
_PIECE = (256, 2048)
_WINDOW = 8
"""In tiles: holes are filled in squares of this side, with one tile more all round."""


def _levels_of(grid: Grid) -> tuple[list[Level], int]:
    """And the count of their blocks."""
    levels, count = [], 0
    for size in _BLOCKS:
        levels.append(Level(size=size, first=count, across=-(-grid.column_count // size)))
        count += levels[-1].across * -(-grid.row_count // size)
    return levels, count


def _starts_of(grid: Grid) -> list[int]:
    """In bytes: of the heights, the bits, the tops and the grid; and the end."""
    cells = -(-grid.row_count // TILE) * -(-grid.column_count // TILE) * TILE**2
    sizes = 0, 4 * cells, cells // 8, 8 * (_levels_of(grid)[1] // 2 + 1), Grid.dtype.itemsize
    return [*itertools.accumulate(sizes)]


def _laid_over(memory: mmap.mmap, grid: Grid) -> HeightMap:
    heights, bits, tops, _ = np.split(np.frombuffer(memory, np.uint8), _starts_of(grid)[1:-1])
    return HeightMap(
        grid=grid,
        heights=Table(Float32, heights.view(np.float32)),
        filled=Table(int, bits.view(np.int64)),
        tops=Table(Float32, tops.view(np.float32)),
        levels=Table.of(Level, _levels_of(grid)[0]),
    )


def read_tiles(file: BinaryIO) -> HeightMap:
    """Raises ValueError if it is not whole."""
    memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    grid = Grid.view(np.frombuffer(bytearray(memory[-Grid.dtype.itemsize :]), Grid.dtype))
    if grid.row_count < 1 or _starts_of(grid)[-1] != len(memory):
        raise ValueError("it is not whole")
    return _laid_over(memory, grid)


def write_tiles(source: Source, file: BinaryIO) -> None:
    """Raises Refusal for a bad map."""
    typical = _typical_value(source)
    if source.radius is None and not source.are_radii:
        raise Refusal('is required: that of the sphere under the map, as "1737.4 km"', "radius")
    grid = grid_of(source, source.radius or typical)
    are_radii = source.are_radii or typical > grid.radius / 2
    file.truncate(size := _starts_of(grid)[-1])
    if hasattr(os, "posix_fallocate"):  # Else a full disk would be a bus error.
        os.posix_fallocate(file.fileno(), 0, size)
    memory = mmap.mmap(file.fileno(), 0)
    writer = _Writer(_laid_over(memory, grid))
    for rows, columns in _pieces(source, grid.column_count):
        writer.take(
            rows.start, columns.start, _metres(source, rows, columns) - are_radii * grid.radius
        )
    if not -grid.radius < grid.lowest <= writer.highest < 10 * grid.radius:
        raise Refusal(
            f"its heights would run from {grid.lowest:.6g} to {writer.highest:.6g} m, on a radius "
            f"of {grid.radius:.6g} m; check units, scale, missing and byte_order",
            "file",
        )
    writer.finish()
    memory[-Grid.dtype.itemsize :] = row_of(grid).tobytes()


def _pieces(source: Source, columns: int) -> Iterator[tuple[slice, slice]]:
    down, across = _PIECE if source.is_in_blocks else (TILE, columns)
    for top, left in itertools.product(range(0, source.rows, down), range(0, columns, across)):
        yield slice(top, min(top + down, source.rows)), slice(left, min(left + across, columns))


def _metres(source: Source, rows: slice, columns: slice) -> Reals:
    raw = source.read(rows, columns)
    with np.errstate(all="ignore"):
        # The least number of a type is how most programs mark a hole, whether they say so or not.
        is_hole = raw == np.iinfo(raw.dtype).min if raw.dtype.kind == "i" else ~(abs(raw) < 1e30)
        if source.missing is not None:
            is_hole |= raw == source.missing
        values = raw.astype(float)
        values *= source.scale * (source.unit or 1.0)
        values += source.offset * (source.unit or 1.0)
    values[is_hole] = np.nan
    return values


def _typical_value(source: Source) -> float:
    """Enough to tell radii from heights."""
    whole = [(slice(0, source.rows), slice(0, source.columns))]
    for piece in whole if source.are_radii else _pieces(source, source.columns):
        if not np.isnan(values := _metres(source, *piece)).all():
            return float(np.nanmedian(values))
    raise Refusal("every cell of it is missing", "file")


class _Writer:
    def __init__(self, relief: HeightMap):
        self._relief, self._grid = relief, relief.grid
        shape = -(-relief.grid.row_count // TILE), -(-relief.grid.column_count // TILE)
        self._tiles = relief.heights.array.reshape(*shape, TILE, TILE)
        self._bits = relief.filled.array.view(np.uint8).reshape(*shape, -1)
        self._means, self._has_holes = np.zeros(shape), np.zeros(shape, bool)
        self._tops = np.full(np.multiply(shape, TILE // _BLOCKS[0]), -np.inf, np.float32)
        self._grid.lowest = math.inf

    @property
    def highest(self) -> float:
        return float(self._tops.max())

    def take(self, top: int, left: int, values: Reals) -> None:
        holes = int(np.isnan(values).sum())
        values = np.pad(values, [(0, -side % TILE) for side in values.shape], "edge")
        place = self._put(top, left, values)
        tiles = self._tiles[place]
        self._means[place] = block_means(values, TILE) if holes else tiles.mean((2, 3))
        if holes:
            flags = np.isnan(tiles).reshape(*tiles.shape[:2], -1)
            self._bits[place] = np.packbits(flags, axis=-1, bitorder="little")
            self._has_holes[place] = flags.any(axis=-1)
            self._grid.holes += holes
        release(self._tiles)

    def finish(self) -> None:
        if self._grid.holes:
            self._fill()
        self._close_poles()
        grid = self._grid
        grid.outside = float(self._edge().mean())
        grid.highest = self.highest
        self._write_tops()

    def _put(self, top: int, left: int, values: Reals) -> tuple[slice, slice]:
        """Whole tiles. Gives which."""
        single, (rows, columns), block = values.astype(np.float32), values.shape, _BLOCKS[0]
        place = np.s_[top // TILE : (top + rows) // TILE, left // TILE : (left + columns) // TILE]
        self._tiles[place] = single.reshape(rows // TILE, TILE, -1, TILE).swapaxes(1, 2)
        tops = np.fmax.reduce(single.reshape(-1, block, columns), axis=1, initial=-np.inf)
        self._tops[top // block :, left // block :][: len(tops), : columns // block] = tops.reshape(
            len(tops), -1, block
        ).max(axis=2)
        self._grid.lowest = float(np.fmin.reduce(single, axis=None, initial=self._grid.lowest))
        return place

    def _cells(self, rows: Indices, columns: Indices) -> Reals:
        """Past an edge, those of that edge; or of the other, where the map goes right round."""
        grid = self._grid
        columns = (
            columns % grid.column_count if grid.wraps else columns.clip(0, grid.column_count - 1)
        )
        rows = rows.clip(0, grid.row_count - 1)[:, None]
        values = self._tiles[rows // TILE, columns // TILE, rows % TILE, columns % TILE]
        release(self._tiles)
        return np.asarray(values, float)

    def _fill(self) -> None:
        """Where a window's border is itself in a hole, it is held at the tiles' spanned means."""
        means, (down, across) = spanned(self._means), self._has_holes.shape
        for top, left in itertools.product(range(0, down, _WINDOW), range(0, across, _WINDOW)):
            if not (inner := self._has_holes[top : top + _WINDOW, left : left + _WINDOW]).any():
                continue
            rows, columns = (
                np.arange((first - 1) * TILE, (first + count + 1) * TILE)
                for first, count in zip((top, left), inner.shape, strict=True)
            )
            values = self._cells(rows, columns)
            is_held = np.isnan(values)
            is_held[1:-1, 1:-1] = False
            row, column = np.nonzero(is_held)
            places = (np.array([rows[row], columns[column]]) + 0.5) / TILE - 0.5
            values[is_held] = ndimage.map_coordinates(means, places, order=1, mode="nearest")
            self._put(top * TILE, left * TILE, spanned(values)[TILE:-TILE, TILE:-TILE])

    def _close_poles(self) -> None:
        """A pole has one height, the mean of the row that is nearest."""
        grid, columns = self._grid, np.arange(self._tiles.shape[1] * TILE)
        for cap, row in ((grid.first_cap, 0), (grid.last_cap, grid.row_count - 1)):
            cap.height = float(self._cells(np.array([row]), columns[: grid.column_count]).mean())
            is_polar = abs(grid.y + row * grid.y_step) > math.pi / 2 - 1e-9
            if grid.wraps and is_polar:
                self._tiles[row // TILE, :, row % TILE] = cap.height
            if grid.wraps and (is_polar or cap.gap):
                tops = self._tops[row // _BLOCKS[0]]
                np.maximum(tops, cap.height, out=tops)

    def _edge(self) -> Reals:
        grid = self._grid
        rows, columns = (
            np.linspace(0, n - 1, 200).astype(int) for n in (grid.row_count, grid.column_count)
        )
        sides = [self._cells(rows[[k]], columns) for k in (0, -1)]
        if not grid.wraps:
            sides += [self._cells(rows[k : k + 20], columns[[0, -1]]) for k in range(0, 200, 20)]
        elif grid.pole == CYLINDRICAL and (grid.first_cap.gap or grid.last_cap.gap):
            sides = [sides[1 if grid.first_cap.gap else 0]]
        return np.concatenate([side.ravel() for side in sides])

    def _write_tops(self) -> None:
        grid, finest = self._grid, self._tops
        for level in self._relief.levels:
            tops: NDArray[Any] = finest
            for axis, cells in enumerate((grid.row_count, grid.column_count)):
                starts = np.arange(0, cells, level.size) // _BLOCKS[0]
                tops = np.maximum.reduceat(tops, starts, axis)
            tops = ndimage.maximum_filter(tops, 3, mode="constant", cval=grid.outside)
            # The last block may be narrow, so the one before it is near the edge too.
            for rim in (tops[-2:], tops[:, -2:]):
                np.maximum(rim, grid.outside, out=rim)
            if grid.wraps:
                seam = np.maximum(tops[:, :1], tops[:, -1:])
                tops[:, :1], tops[:, -2:] = seam, np.maximum(tops[:, -2:], seam)
            self._relief.tops.array[level.first :][: tops.size] = tops.ravel()
            release(self._tiles)
