"""What a reader finds in a map's file; and its place on the body, from that and from the keys."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from rt_sim.core.vectors import Vec3
from rt_sim.geometry.maps.heights import CYLINDRICAL, Grid
from rt_sim.scenario.schema.maps import Terrain
from rt_sim.scenario.units import Refusal

POLES = {"cylindrical": CYLINDRICAL, "north_polar": 1.0, "south_polar": -1.0}
_ROUNDING = 0.02
"""In cells. Labels round their scales, so a map this near to going right round is made to."""


@dataclasses.dataclass
class Placing:
    """Of the first cell's outer corner, and the steps: in radians, or in metres at the pole."""

    pole: float
    x: float
    y: float
    x_step: float
    y_step: float
    meridian: float = 0.0


@dataclasses.dataclass
class Source:
    """Its numbers are raw: a height is (number × scale + offset) × unit."""

    rows: int
    columns: int
    read: Callable[[slice, slice], NDArray[Any]]
    is_in_blocks: bool = False
    """Else whole rows are the quickest to read."""
    scale: float = 1.0
    offset: float = 0.0
    unit: float | None = None
    missing: float | None = None
    radius: float | None = None
    are_radii: bool = False
    """Else they are told from heights by their size."""
    placing: Placing | None = None
    unplaced: str = "states no projection"
    """Why there is no placing."""
    bare_corner: tuple[float, float, float, float] | None = None
    """The x, y and steps of a file that has them with no projection."""


def with_keys(source: Source, given: Terrain) -> Source:
    """A key overrules the file. Raises Refusal for what neither gives."""
    stated = {"unit": given.units, "radius": given.radius, "missing": given.missing}
    stated |= {"scale": given.scale, "offset": given.offset}
    source = dataclasses.replace(source, **{k: v for k, v in stated.items() if v is not None})  # type: ignore[arg-type]
    name = given.file.name if given.file else "the map"
    if min(source.rows, source.columns) < 2:
        raise Refusal(f"{name} needs at least two rows and two columns", "file")
    if given.projection:
        source.placing = _placing_by_keys(source, given)
    if source.placing is None:
        cure = 'give "cylindrical", "north_polar" or "south_polar"'
        raise Refusal(f"is required, for {name} {source.unplaced}; {cure}", "projection")
    if source.unit is None:
        message = f'is required, and never guessed, for {name} states none: give "m" or "km"'
        raise Refusal(message, "units")
    return source


def _placing_by_keys(source: Source, given: Terrain) -> Placing:
    pole, corner = POLES[str(given.projection)], source.bare_corner
    if given.latitudes and given.longitudes:
        (top, bottom), (west, east) = given.latitudes, given.longitudes
        return Placing(
            pole, west, top, (east - west) / source.columns, (bottom - top) / source.rows
        )
    if given.cell:
        x, y = given.centre or (0.0, 0.0)
        x, y = x - given.cell * source.columns / 2, y + given.cell * source.rows / 2
        return Placing(pole, x, y, given.cell, -given.cell, given.meridian)
    if corner is None and pole == CYLINDRICAL:
        cure = "those of its first row's edge and its last row's, as \"[90, -90] deg\""
        raise Refusal(f"is required, with longitudes: {cure}", "latitudes")
    if corner is None:
        raise Refusal('is required: the size of a cell at the pole, as "40 m"', "cell")
    if pole == CYLINDRICAL:
        return Placing(pole, *map(math.radians, corner))
    return Placing(pole, *corner, given.meridian)


def grid_of(source: Source, radius: float) -> Grid:
    assert source.placing
    at, size = source.placing, 1.0 if source.placing.pole == CYLINDRICAL else radius
    grid = Grid(row_count=source.rows, column_count=source.columns, pole=at.pole, radius=radius)
    grid.meridian = Vec3(math.cos(at.meridian), math.sin(at.meridian), 0.0)
    grid.x_step, grid.y_step = at.x_step / size, at.y_step / size
    grid.x, grid.y = at.x / size + grid.x_step / 2, at.y / size + grid.y_step / 2
    if not (grid.x_step and grid.y_step):
        raise Refusal("its cells have no size", "file")
    if at.pole == CYLINDRICAL:
        _close_round(grid)
        _close_poles(grid)
    elif max(abs(grid.x), abs(grid.y)) > 100:
        raise Refusal("it would reach far past the body; check the cell's size", "radius")
    return grid


def _close_round(grid: Grid) -> None:
    period = math.tau / abs(grid.x_step)
    if grid.column_count > period + 1 + _ROUNDING:
        span = math.degrees(grid.column_count * abs(grid.x_step))
        raise Refusal(f"the map would span {span:.6g} deg of longitude; check its place", "file")
    if grid.column_count > period - _ROUNDING and abs(period - round(period)) < _ROUNDING:
        middle = grid.x + grid.x_step * (round(period) - 1) / 2
        grid.wraps, grid.column_count = True, round(period)  # A last column may repeat the first.
        grid.x_step = math.copysign(math.tau / grid.column_count, grid.x_step)
        grid.x = middle - grid.x_step * (grid.column_count - 1) / 2


def _close_poles(grid: Grid) -> None:
    """A row's centre may lie at a pole, or half of a row from it."""
    ends, step = [grid.y, grid.y + grid.y_step * (grid.row_count - 1)], abs(grid.y_step)
    for k, cap in enumerate((grid.first_cap, grid.last_cap)):
        gap = (math.pi / 2 - abs(ends[k])) / step
        if gap < -_ROUNDING:
            reach = math.degrees(ends[k])
            raise Refusal(
                f"the map would reach {reach:.6g} deg of latitude; check its place", "file"
            )
        if grid.wraps and min(abs(gap), abs(gap - 0.5)) < _ROUNDING:
            cap.gap = round(2 * gap) / 2
            ends[k] = math.copysign(math.pi / 2 - cap.gap * step, ends[k])
    grid.y, grid.y_step = ends[0], (ends[1] - ends[0]) / (grid.row_count - 1)
