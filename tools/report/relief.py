"""Drawings that a survey and a run's report share: shaded ground, and the sky over a horizon."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import PIL.Image

from rt_sim.analysis import Horizon
from rt_sim.geometry.mesh import Reals
from tools.report.gallery import address_of

_LIGHT = np.array([-0.5, 0.5, 0.5**0.5])
"""East, north and up: from the north-west, as on any map."""
_FILLED, _NO_GROUND = (230, 60, 50), (255, 255, 255)
_WIDTH, _HEIGHT, _MOST_DOTS = 720, 300, 1500


def shaded(altitude: Reals, pixel: float, is_filled: Any = False) -> str:
    """A picture's address. Rows run south."""
    south, east = np.nan_to_num(np.gradient(altitude, pixel))
    light = (
        np.dstack([-east, south, np.ones_like(east)]) @ _LIGHT / np.hypot(np.hypot(east, south), 1)
    )
    colours = (40 + 215 * light.clip(0) ** 1.6)[..., None] * np.ones(3)
    colours = np.where(np.asarray(is_filled)[..., None], (colours + _FILLED) / 2, colours)
    colours[np.isnan(altitude)] = _NO_GROUND
    return address_of(PIL.Image.fromarray(colours.astype(np.uint8)), "PNG")


def sky_figure(horizon: Horizon, tracks: Mapping[str, tuple[Reals, Reals]]) -> dict[str, Any]:
    """For sky.html. Its elevations span the horizon and the tracks, and no more."""
    angles = np.degrees(np.concatenate([horizon.elevation, *(e for _, e in tracks.values()), [0]]))
    step = next(size for size in (0.5, 1, 2, 5, 10, 15, 30) if np.ptp(angles) <= 7 * size)
    low, high = (math.floor(angles.min() / step - 0.1), math.ceil(angles.max() / step + 0.1))

    def points(azimuth: Reals, elevation: Reals) -> list[list[float]]:
        down = (high - np.degrees(elevation) / step) / (high - low)
        return list(
            np.column_stack([_WIDTH * azimuth / math.tau, _HEIGHT * down]).round(1).tolist()
        )

    ground = points(
        np.append(horizon.azimuth, math.tau), np.resize(horizon.elevation, len(horizon.azimuth) + 1)
    )
    return {
        "ground": " ".join(f"{x},{y}" for x, y in ground),
        "tracks": {
            n: points(*each)[:: 1 + len(each[0]) // _MOST_DOTS] for n, each in tracks.items()
        },
        "ticks": [(k * step, _HEIGHT * (high - k) / (high - low)) for k in range(low, high + 1)],
    }
