"""Which inputs matter most."""

import math

import numpy as np

from rt_sim.geometry.mesh import Reals


def share_explained(cause: Reals, effect: Reals) -> float:
    """The share of the effect's variance that this cause explains alone: its first-order index.

    It is the correlation ratio over bins of equal count, less that of chance (Kelley, 1935).
    """
    known = np.isfinite(cause) & np.isfinite(effect)
    cause, effect = cause[known], effect[known]
    if len(effect) < 4 or np.ptp(effect) == 0:
        return 0.0
    levels, bins = np.unique(cause, return_inverse=True)
    if len(levels) > (most := math.isqrt(len(cause))):
        edges = np.quantile(cause, np.arange(1, most) / most)
        bins = np.unique(np.searchsorted(edges, cause), return_inverse=True)[1]
    counts = np.bincount(bins)
    within = ((effect - (np.bincount(bins, effect) / counts)[bins]) ** 2).sum()
    return max(0.0, 1 - float(within / max(len(effect) - len(counts), 1) / effect.var(ddof=1)))
