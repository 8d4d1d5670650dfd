"""Thins a long series to what a plot can show, and keeps every peak."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
BINS = 500


def peak_rows(t: Floats, columns: Floats, bin_width: float) -> list[NDArray[np.intp]]:
    """For each column, the rows that are the lowest, highest or last of a bin of time.

    The first row is kept too, and in each bin one that is not finite, so that the plot has a gap.
    `columns` is indexed by column, then by row.
    """
    starts = np.flatnonzero(np.diff(np.floor(t / bin_width), prepend=np.nan))
    sizes = np.diff(starts, append=len(t))
    last = len(t) - 1
    if sizes.max() <= 3:
        return [np.arange(len(t))] * len(columns)

    def first_where(wanted: NDArray[np.bool_]) -> NDArray[np.intp]:
        rows = np.append(np.flatnonzero(wanted), last)
        return rows[np.searchsorted(rows, starts)]

    kept = []
    for column in columns:
        rows = [np.array([0]), starts + sizes - 1]
        if (unknown := ~np.isfinite(column)).any():
            column = np.where(unknown, np.nan, column)
            rows.append(first_where(unknown))
        for extreme in (np.fmin, np.fmax):
            rows.append(first_where(column == np.repeat(extreme.reduceat(column, starts), sizes)))
        kept.append(np.unique(np.concatenate(rows)))
    return kept


class Curves:
    """Some columns against time, gathered a block at a time."""

    def __init__(self, count: int, duration: float):
        self._bin_width = max(duration, 1e-9) / BINS
        self._pieces: list[list[Any]] = [[np.empty((2, 0))] for _ in range(count)]
        self._period = 0.0

    def add(self, t: Floats, columns: Floats) -> None:
        if len(t) > 1:
            self._period = max(self._period, float(np.median(np.diff(t))))
        kept = peak_rows(t, columns, self._bin_width)
        for pieces, column, rows in zip(self._pieces, columns, kept, strict=True):
            pieces.append(np.stack([t[rows], column[rows]]))

    def curve(self, index: int, held_until: float | None = None) -> tuple[Floats, Floats]:
        """Times and values. A sampled curve breaks where its rows stop for a while."""
        t, y = np.concatenate(self._pieces[index], axis=1)
        order = np.argsort(t, kind="stable")
        t, y = t[order], np.where(np.isfinite(y), y, np.nan)[order]
        if held_until is None:
            gaps = np.flatnonzero(np.diff(t) > max(3 * self._bin_width, 5 * self._period)) + 1
            t, y = np.insert(t, gaps, t[gaps]), np.insert(y, gaps, np.nan)
        elif len(t) and held_until > t[-1]:
            t, y = np.append(t, held_until), np.append(y, y[-1])
        needed = np.ones(len(t), bool)
        needed[1:-1] = (y[1:-1] != y[:-2]) | (y[1:-1] != y[2:])
        return t[needed], y[needed]
