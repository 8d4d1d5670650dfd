"""Made ground about the Moon's south pole, with a crater of Shackleton's size and place.

It is drawn from a seed, and is no measured terrain.
"""

import math

import numpy as np
from scipy import fft, ndimage

from rt_sim.geometry.mesh import Reals
from rt_sim.geometry.relief import crater, sizes
from rt_sim.scenario.maps.plain import in_memory
from rt_sim.scenario.maps.source import POLES, Placing, Source

RADIUS = 1_737_400.0
_CELLS, _CELL = 2048, 125.0
# Shackleton: its place is the IAU's, and its size from Zuber et al., Nature 486, 2012.
_LATITUDE, _LONGITUDE = math.radians(-89.67), math.radians(129.78)
_RIM, _FLOOR, _DEPTH, _RIM_HEIGHT = 10_500.0, 3_300.0, 4_100.0, 1_300.0
_CREST = 160.0
"""Over which the rim is rounded. A sharper one would be a saw of cells."""
_HILLS, _LONGEST_HILL = 520.0, 60_000.0


def polar_terrain(seed: int) -> Source:
    hills, pits = np.random.default_rng(seed).spawn(2)
    axis = _CELL * (np.arange(_CELLS) - (_CELLS - 1) / 2)
    away = 2 * RADIUS * math.tan((math.pi / 2 + _LATITUDE) / 2)
    r = np.hypot(axis - away * math.sin(_LONGITUDE), -axis[:, None] - away * math.cos(_LONGITUDE))
    wall = np.clip((r - _FLOOR) / (_RIM - _FLOOR), 0, 1) ** 1.15
    form = _RIM_HEIGHT * np.minimum(_RIM / r, 1) ** 2.5 - _DEPTH * (1 - wall)
    form = ndimage.gaussian_filter(form, _CREST / _CELL)
    # The impact has smoothed most of the older relief.
    kept = 0.35 + 0.65 * np.clip(r / _RIM - 1, 0, 2) / 2
    heights = form + kept * (_hills(hills) + _craters(pits, axis))
    inside = np.clip((axis[-1] - np.abs(axis)) / 15e3, 0, 1)
    source = in_memory(heights * inside * inside[:, None])
    half = _CELL * _CELLS / 2
    source.placing = Placing(POLES["south_polar"], -half, half, _CELL, -_CELL)
    source.unit, source.radius = 1.0, RADIUS
    return source


def _hills(rng: np.random.Generator) -> Reals:
    """Their slopes are alike at every wavelength, down from the longest."""
    waves = np.hypot(fft.fftfreq(_CELLS, _CELL)[:, None], fft.rfftfreq(_CELLS, _CELL))
    spectrum = fft.rfft2(rng.standard_normal((_CELLS, _CELLS)))
    heights = fft.irfft2(spectrum / (waves**2 + _LONGEST_HILL**-2) ** 1.05)
    return np.asarray(_HILLS * (heights - heights.mean()) / heights.std())


def _craters(rng: np.random.Generator, axis: Reals) -> Reals:
    heights = np.zeros((_CELLS, _CELLS))
    for radius in sizes(rng, 2500, 3 * _CELL, 14e3, 1.8):
        centre = rng.uniform(axis[0], axis[-1], 2)
        rows, columns = (
            slice(*np.searchsorted(axis, [middle - 2 * radius, middle + 2 * radius]))
            for middle in centre
        )
        r = np.hypot(axis[rows, None] - centre[0], axis[columns] - centre[1]) / radius
        heights[rows, columns] += crater(r) * radius * rng.uniform(0.05, 0.2)
    return heights
