"""Thins a long series to what a plot can show, and keeps every peak."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
BINS = 1000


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


def highest_and_mean(
    blocks: Iterable[tuple[Floats, Floats]], duration: float, bins: int = 200
) -> tuple[Floats, Floats, Floats]:
    """For each bin of time that has rows: their mean time, highest value and mean value."""
    counts, times, totals = np.zeros((3, bins))
    highest = np.full(bins, -np.inf)
    for t, values in blocks:
        places = np.clip(t * bins / max(duration, 1e-9), 0, bins - 1).astype(int)
        for sums, weights in ((counts, None), (times, t), (totals, values)):
            sums += np.bincount(places, weights, bins)
        np.fmax.at(highest, places, values)
    used = counts > 0
    return times[used] / counts[used], highest[used], totals[used] / counts[used]


class Curves:
    """Some columns against time, gathered a block at a time."""

    def __init__(self, count: int, duration: float, bins: int = BINS):
        self._bin_width = max(duration, 1e-9) / bins
        self._pieces: list[list[Any]] = [[np.empty((2, 0))] for _ in range(count)]
        self._period = 0.0

    def add(self, t: Floats, columns: Floats) -> None:
        if len(t) > 1:
            self._period = max(self._period, float(np.median(np.diff(t))))
        kept = peak_rows(t, columns, self._bin_width)
        for pieces, column, rows in zip(self._pieces, columns, kept, strict=True):
            pieces.append(np.stack([t[rows], column[rows]]))

    def curve(self, index: int, regular: bool = True) -> tuple[Floats, Floats]:
        """Times and values, with a break wherever the rows stop for a while.

        Rows that come at a `regular` rate are joined however slow that is.
        """
        t, y = self.points(index)
        longest_step = max(3 * self._bin_width, 5 * self._period * regular)
        gaps = np.flatnonzero(np.diff(t) > longest_step) + 1
        return _without_repeats(np.insert(t, gaps, t[gaps]), np.insert(y, gaps, np.nan))

    def points(self, index: int) -> tuple[Floats, Floats]:
        t, y = np.concatenate(self._pieces[index], axis=1)
        order = np.argsort(t, kind="stable")
        return t[order], np.where(np.isfinite(y), y, np.nan)[order]


def _without_repeats(t: Floats, y: Floats) -> tuple[Floats, Floats]:
    needed = np.ones(len(t), bool)
    needed[1:-1] = (y[1:-1] != y[:-2]) | (y[1:-1] != y[2:])
    return t[needed], y[needed]
