"""The efforts of bounded rows, by projected Gauss-Seidel.

Its sweeps soon find which rows are at their bounds, but converge slowly where a light body carries
a heavy one. So the others are solved at once, between sweeps (Morales, Nocedal and Smelyanskiy,
2008).
"""

import math

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline, kernel
from rt_sim.dynamics.stops import NO_ROW, Row, Stops
from rt_sim.maths.linear import clamp

MOST_FREE = 96
"""With more free rows than this, the sweeps work alone."""
_MOST_SWEEPS, _SWEEPS_A_LEAP, _MOST_LEAPS, _MOST_BLOCKS = 300, 3, 20, 4
_TOLERANCE = 1e-10
_MOST_WORK, _FEWEST_SWEEPS = 600_000, 12
"""Sweeps times rows squared. Hundreds of rows stop short, and go on from there in the next step."""
_LEAST_PIVOT = 1e-9
"""Of its diagonal. Redundant rows that disagree then send a load to the first bound in its way."""


@job
def relax(stops: Stops, count: int) -> None:
    """Leaves each row's effort, and the excess that goes with it."""
    rows, scale = stops.rows, 0.0
    for j in range(count):
        _apply(stops, count, j, rows[j].effort)
    for sweep in range(1, min(_MOST_SWEEPS, _FEWEST_SWEEPS + _MOST_WORK // (1 + count * count))):
        change, j = 0.0, 0
        while j < count:
            row, own = rows[j], _mobility(stops, count, j, j)
            if row.normal != NO_ROW:
                change = max(change, _rub(stops, count, j))
            elif own > 0.0:
                effort = clamp(row.applied - row.excess / own, row.low, row.high)
                row.is_free = row.low < effort < row.high
                change = max(change, _apply(stops, count, j, effort))
                scale = max(scale, abs(effort) * own)
            else:
                row.is_free = False
            j += 2 if row.is_paired else 1
        if change <= _TOLERANCE * scale:
            break
        if sweep % _SWEEPS_A_LEAP == 0 and sweep <= _SWEEPS_A_LEAP * _MOST_LEAPS:
            _leap(stops, count)
    for j in range(count):
        rows[j].effort = rows[j].applied


@inline
def _mobility(stops: Stops, count: int, j: int, k: int) -> float:
    return stops.mobility[j * count + k].value


@inline
def _apply(stops: Stops, count: int, j: int, effort: float) -> float:
    """Set one row's effort. Gives how much that changed its own rate."""
    step = effort - stops.rows[j].applied
    if step != 0.0:
        stops.rows[j].applied = effort
        for k in range(count):
            stops.rows[k].excess += step * _mobility(stops, count, j, k)
    return abs(step) * _mobility(stops, count, j, j)


@inline
def _bound_of(stops: Stops, row: Row) -> float:
    """Adhesion presses a contact too."""
    normal = stops.rows[row.normal]
    return row.friction * max(normal.applied - min(normal.low, 0.0), 0.0)


@inline
def _rub(stops: Stops, count: int, j: int) -> float:
    """One step for a row of friction, or a pair. Equal gains make friction oppose the sliding."""
    first, k = stops.rows[j], j + 1 if stops.rows[j].is_paired else j
    second, limit = stops.rows[k], _bound_of(stops, first)
    most = max(_mobility(stops, count, j, j), _mobility(stops, count, k, k))
    most += abs(_mobility(stops, count, j, k)) if first.is_paired else 0.0
    gain = 1.0 / most if most > 0.0 else 0.0
    x = first.applied - gain * first.excess
    y = second.applied - gain * second.excess if first.is_paired else 0.0
    size = math.sqrt(x * x + y * y)
    share = limit / size if size > limit else 1.0
    first.is_free = second.is_free = size < limit and most > 0.0
    change = _apply(stops, count, j, x * share)
    return max(change, _apply(stops, count, k, y * share)) if first.is_paired else change


@kernel
def _leap(stops: Stops, count: int) -> None:
    """Toward the efforts that leave the free rows no excess. A row that blocks the way is bound."""
    rows = stops.rows
    for _ in range(_MOST_BLOCKS):
        if not _solve_free(stops, count):
            return
        share, blocker, j = 1.0, NO_ROW, 0
        while j < count:
            room = _room(stops, j) if rows[j].is_free else math.inf
            if room < share:
                share, blocker = room, j
            j += 2 if rows[j].is_paired else 1
        for j in range(count):
            _apply(stops, count, j, rows[j].applied + share * rows[j].step)
        if blocker == NO_ROW:
            return
        rows[blocker].is_free = False
        if rows[blocker].is_paired:
            rows[blocker + 1].is_free = False


@inline
def _room(stops: Stops, j: int) -> float:
    """The share of its step that takes a row, or a pair, to its bound."""
    row = stops.rows[j]
    if row.normal == NO_ROW:
        bound = row.high if row.step > 0.0 else row.low
        return max((bound - row.applied) / row.step, 0.0) if row.step != 0.0 else math.inf
    limit, growth = _bound_of(stops, row), row.friction * stops.rows[row.normal].step
    a, b, c = -growth * growth, -limit * growth, -limit * limit
    for k in range(j, j + 2 if row.is_paired else j + 1):
        effort, step = stops.rows[k].applied, stops.rows[k].step
        a, b, c = a + step * step, b + effort * step, c + effort * effort
    c = min(c, 0.0)
    root = b + math.sqrt(max(b * b - a * c, 0.0))
    return -c / root if root > 0.0 else math.inf


@kernel
def _solve_free(stops: Stops, count: int) -> bool:
    """Leave each row's step, by Cholesky's method. False if there is none to take."""
    rows, free, factor, n = stops.rows, stops.free, stops.factor, 0
    for j in range(count):
        rows[j].step = 0.0
        if rows[j].is_free:
            if n == len(free):
                return False
            free[n] = j
            n += 1
    for i in range(n):
        for k in range(i + 1):
            total = _mobility(stops, count, free[i], free[k])
            for m in range(k):
                total -= factor[i * n + m].value * factor[k * n + m].value
            if k < i:
                factor[i * n + k].value = total * factor[k * n + k].value
            else:  # The diagonal is kept as its reciprocal.
                least = _LEAST_PIVOT * _mobility(stops, count, free[i], free[i])
                factor[i * n + i].value = 1.0 / math.sqrt(max(total, 0.0) + least + 1e-300)
        total = -rows[free[i]].excess
        for m in range(i):
            total -= factor[i * n + m].value * rows[free[m]].step
        rows[free[i]].step = total * factor[i * n + i].value
    for i in range(n - 1, -1, -1):
        total = rows[free[i]].step
        for m in range(i + 1, n):
            total -= factor[m * n + i].value * rows[free[m]].step
        rows[free[i]].step = total * factor[i * n + i].value
    return n > 0
