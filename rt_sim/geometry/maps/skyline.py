"""The highest ground of a map along a great circle, at the map's full resolution.

The walk stops at each line of the grid, where the ground bends, and strides over blocks that are
too low to matter. A distance is s, the tangent of half of its angle at the body's origin, in
which the circle and the elevation are both rational.
"""

import math

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.core.vectors import Vec3
from rt_sim.geometry.maps.heights import (
    CYLINDRICAL,
    Grid,
    HeightMap,
    cells_outside,
    height_at,
    place_on,
)
from rt_sim.maths.linear import clamp, norm

_SHORTEST = 1e-5
"""In cells. Near a pole a cylindrical map's columns crowd without end."""
_FIRST_TURN = 2e-4
"""Of longitude, in the step from the eye. A great circle bends on a cylindrical map, and later
steps are as long as keeps their bend as small, seen from the eye."""
_AT_LINE = 5e-5
"""In cells: so near to a line of the grid is on it."""
_UPRIGHT, _FARTHEST = 1.5707, 3.1


@job
def skyline(
    relief: HeightMap,
    eye: Vec3,
    way: Vec3,
    angles: tuple[float, float],
    wanted: tuple[float, float],
) -> float:
    """The tangent of its elevation, if that is within `wanted`; else the least, or above the most.

    `way` is a level unit vector. Ground counts between two angles from the eye.
    """
    grid, r = relief.grid, norm(eye)
    up, cell = eye / r, 0.5 * abs(grid.y_step)
    s, end, (best, most) = math.tan(0.5 * angles[0]), math.tan(0.5 * angles[1]), wanted
    u, v = place_on(grid, _along(up, way, s))
    du, dv = _rates(grid, u, v, place_on(grid, _along(up, way, s + 1e-3 * cell)), 1e-3 * cell)
    while s < end and best <= most and _steepest(grid.radius + grid.highest, r, s, end) > best:
        pace, room = max(abs(du), abs(dv), 1e-9), cells_outside(grid, u, v)
        if room > 0.0:
            room = max(room, _AT_LINE)
            step = clamp(0.7 * room / pace, _SHORTEST * cell, 0.05 * (1.0 + s * s))
        else:
            room, step = _clear_stride(relief, u, v, r, s, pace, best)
        is_close = room == 0.0
        if is_close:
            step = max(min(_to_line(u, du), _to_line(v, dv)), _SHORTEST * cell)
            if grid.pole == CYLINDRICAL:
                first = _FIRST_TURN / max(abs(du * grid.x_step), 1e-9)
                step = min(step, max(math.sqrt(first * (first + s)), _SHORTEST * cell))
        step = min(step, 1.000001 * end - s)
        while True:
            ahead = place_on(grid, _along(up, way, s + step))
            du, dv = _rates(grid, u, v, ahead, step)
            pace, to_line = max(abs(du), abs(dv)), min(_to_line(u, du), _to_line(v, dv))
            is_too_long = (step - to_line) * pace > _AT_LINE if is_close else pace * step > room
            if step <= _SHORTEST * cell or not is_too_long:
                break
            step = min(to_line, 0.99999 * step) if is_close else 0.5 * step
        if is_close:
            best = max(best, _steepest_in_cell(relief, r, s, step, u, v, du, dv))
        elif cells_outside(grid, u, v) > 0.0:
            best = max(best, _steepest(grid.radius + grid.outside, r, s, s + step))
        s, (u, v) = s + step, ahead
    return best


@inline
def skyline_between(
    relief: HeightMap, eye: Vec3, way: Vec3, nearest: float, least: float, most: float
) -> float:
    """The same in angles of elevation, for all ground beyond an angle from the eye."""
    low, high = (
        math.tan(clamp(least, -_UPRIGHT, _UPRIGHT)),
        math.tan(clamp(most, -_UPRIGHT, _UPRIGHT)),
    )
    found = skyline(relief, eye, way, (nearest, _FARTHEST), (low, high))
    return math.atan(found) if found > low else least


@inline
def _steepest_in_cell(
    relief: HeightMap, eye: float, s: float, step: float, u: float, v: float, du: float, dv: float
) -> float:
    """Along a line, a cell's height is a parabola; and so, closely, is the slope times s."""
    radius, half = relief.grid.radius, 0.5 * step
    first = _slope(radius + height_at(relief, u, v), eye, s) * s
    middle = _slope(radius + height_at(relief, u + du * half, v + dv * half), eye, s + half)
    last = _slope(radius + height_at(relief, u + du * step, v + dv * step), eye, s + step)
    best = max(first / s, middle, last)
    middle, last = middle * (s + half), last * (s + step)
    bend = (first - 2.0 * middle + last) / (2.0 * half * half)
    at_eye = first - (middle - first) * s / half + bend * s * (s + half)
    if bend < 0.0 and s * s < at_eye / bend < (s + step) ** 2:
        on = math.sqrt(at_eye / bend) - s
        best = max(best, _slope(radius + height_at(relief, u + du * on, v + dv * on), eye, s + on))
    return best


@inline
def _along(up: Vec3, way: Vec3, s: float) -> Vec3:
    return (up * (1.0 - s * s) + way * (2.0 * s)) * (1.0 / (1.0 + s * s))


@inline
def _slope(ground: float, eye: float, s: float) -> float:
    """The tangent of the elevation of ground at one radius, from an eye at another."""
    return (ground - eye - (ground + eye) * s * s) / (2.0 * ground * s)


@inline
def _steepest(ground: float, eye: float, start: float, end: float) -> float:
    """The most of that over a stretch of a sphere."""
    s = start
    if eye - ground > (eye + ground) * s * s:
        s = min(math.sqrt((eye - ground) / (eye + ground)), end)
    return _slope(ground, eye, s)


@inline
def _rates(
    grid: Grid, u: float, v: float, ahead: tuple[float, float], step: float
) -> tuple[float, float]:
    moved = ahead[0] - u
    if grid.wraps and 2.0 * abs(moved) > grid.column_count:
        moved -= math.copysign(grid.column_count, moved)
    return moved / step, (ahead[1] - v) / step


@inline
def _to_line(place: float, rate: float) -> float:
    ahead = place if rate > 0.0 else -place
    return (math.floor(ahead + _AT_LINE) + 1.0 - ahead) / max(abs(rate), 1e-9)


@inline
def _clear_stride(
    relief: HeightMap, u: float, v: float, eye: float, s: float, pace: float, best: float
) -> tuple[float, float]:
    """The longest over which no ground can be higher than the best: in cells, and in s."""
    grid, room, step = relief.grid, 0.0, 0.0
    column, row = (
        int(clamp(u, 0.0, grid.column_count - 1.0)),
        int(clamp(v, 0.0, grid.row_count - 1.0)),
    )
    for k in range(len(relief.levels)):
        level = relief.levels[k]
        top = relief.tops[level.first + row // level.size * level.across + column // level.size]
        stride = 0.95 * (level.size - 2.0) / pace
        if _steepest(grid.radius + top, eye, s, s + stride) > best:
            break
        room, step = level.size - 2.0, stride
    return room, step
