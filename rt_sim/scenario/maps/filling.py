"""Filling holes as a membrane would span them, from coarse to fine."""

import numpy as np

from rt_sim.geometry.mesh import Reals

_SWEEPS = 40


def spanned(values: Reals) -> Reals:
    """With each NaN replaced. Some value must be known."""
    holes = np.isnan(values)
    if not holes.any():
        return values
    rows, columns = values.shape
    coarse = spanned(block_means(np.pad(values, ((0, rows % 2), (0, columns % 2)), "edge"), 2))
    result = np.where(holes, coarse.repeat(2, 0).repeat(2, 1)[:rows, :columns], values)
    row, column = np.nonzero(holes)
    around = [
        (row + down).clip(0, rows - 1) * columns + (column + across).clip(0, columns - 1)
        for down, across in ((0, 0), (0, 1), (1, 0), (0, -1), (-1, 0))
    ]
    flat = result.reshape(-1)
    for _ in range(_SWEEPS):
        flat[around[0]] = sum(flat[each] for each in around) / len(around)
    return flat.reshape(rows, columns)


def block_means(values: Reals, size: int) -> Reals:
    """Of what is known in each; NaN where nothing is."""
    blocks = values.reshape(len(values) // size, size, -1, size)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(blocks, (1, 3)) / (~np.isnan(blocks)).sum((1, 3)))
