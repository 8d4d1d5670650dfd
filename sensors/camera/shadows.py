"""Fits shadow maps to the ground that a picture shows.

One map cannot serve both the ground under the camera and the horizon. So the picture is cut into
slices by depth, and each gets a map that just covers it, with texels smaller than its pixels
(sample distribution shadow maps: Lauritzen, Salvi and Lefohn, 2011).
"""

import dataclasses
import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rt_sim.geometry.mesh import Reals
from rt_sim.maths.linear import as_vec3, perpendicular
from sensors.camera.view import View

TILE = 16
"""The side, in pixels, of the squares over which the depth is bounded."""

_DEPTH_RATIO = 2.0
_MOST_SLICES = 8
_TEXELS_A_PIXEL = 3.0
_FEWEST_TEXELS = 512  # A distant body has many facets in a pixel, and the map must tell them apart.


@dataclasses.dataclass(frozen=True)
class Slice:
    near: float
    far: float
    pixels: tuple[int, int, int, int]
    """The part of the picture that holds it: first column, first row, width, height."""
    axes: Reals
    """Rows: along the map's width, along its height, and toward the Sun."""
    low: Reals
    high: Reals
    """The corners, on those axes, of a box around the slice."""
    texels: tuple[int, int]


def fit_slices(view: View, depths: NDArray[np.float32], start: float, largest: int) -> list[Slice]:
    """`depths` is measured from `start`, fills whole tiles, and is -1 where nothing is lit."""
    farthest = _by_tile(np.maximum, depths)
    rows, columns = np.nonzero(farthest > 0.0)
    if not len(rows):
        return []
    # Read as unsigned integers, depths keep their order and -1 comes last.
    nearest = _by_tile(np.minimum, depths.view(np.uint32)).view(np.float32)
    near, far = (start + bound[rows, columns].astype(float) for bound in (nearest, farthest))
    tiles = np.array([columns, rows]) * TILE
    ratio = far.max() / near.min()
    count = min(1 + int(math.log(ratio, _DEPTH_RATIO)), _MOST_SLICES)
    slices = []
    cuts = near.min() * ratio ** (np.arange(1, count) / count)
    for first, last in itertools.pairwise([start, *cuts, 2 * far.max()]):
        held = (near <= last) & (far >= first)
        if held.any():
            spans = np.clip([near[held], far[held]], first, last)
            slices.append(Slice(first, last, *_fit(view, tiles[:, held], spans, largest)))
    return slices


def _by_tile(extreme: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
    # Twice down the rows, since numpy is slow to reduce short runs along them.
    for _ in range(2):
        values = extreme.reduce(values.reshape(-1, TILE, values.shape[1]), axis=1).T
    return values


def _fit(
    view: View, tiles: NDArray[np.intp], spans: Reals, largest: int
) -> tuple[tuple[int, int, int, int], Reals, Reals, Reals, tuple[int, int]]:
    # A slice is longest along the boresight, so a map that is turned that way wastes least.
    across = np.cross(view.sun, view.rotation[:, 2])
    if np.linalg.norm(across) < 1e-6:
        across = np.array(perpendicular(as_vec3(view.sun)))
    across /= np.linalg.norm(across)
    axes = np.array([across, np.cross(view.sun, across), view.sun])

    ends = np.minimum(tiles + TILE, [[view.width], [view.height]])
    ones = np.ones(tiles.shape[1])
    corners = [[x, y, ones] for x in (tiles[0], ends[0]) for y in (tiles[1], ends[1])]
    points = (axes @ view.rays @ corners) * spans[:, None, None, :]
    low, high = points.min(axis=(0, 1, 3)), points.max(axis=(0, 1, 3))

    texel = spans.min() / view.focal_length / _TEXELS_A_PIXEL
    texel = min(texel, (high - low)[:2].max() / _FEWEST_TEXELS)
    origin = axes @ view.eye
    low, high = origin + low - texel, origin + high + texel
    width, height = np.minimum(np.ceil((high - low)[:2] / texel), largest).astype(int).tolist()
    first, last = tiles.min(axis=1), ends.max(axis=1)
    return (*first.tolist(), *(last - first).tolist()), axes, low, high, (width, height)
