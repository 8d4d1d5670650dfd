"""Where the lit asteroid is in an image, and where the on-board shape says that it should be.

Both are given on the plane z = 1 of the camera's frame. The outline of the lit part is used, not
its brightness, so that neither the albedo nor the law of reflectance need be known.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fsw_bridge.reference.maths import Rotation, Vector

Array = NDArray[np.float64]

_LEAST_PIXELS = 12
_LIT_SHARE_OF_PEAK = 0.1
_LEAST_SHARE_OF_FULL_SCALE = 0.02
_NOISE_MARGIN = 6.0
# Real ground is rough, so it fades into shadow over about this much of the Sun's elevation (sine).
_TERMINATOR_WIDTH = 0.1
_SAMPLES = np.array([[4, 1, 1], [1, 4, 1], [1, 1, 4], [2, 2, 2]]) / 6
"""Points on each facet that are tried for shadow and for sight, as weights of its corners."""


class Blob(NamedTuple):
    x: float
    y: float
    area: float
    clipped: bool = False
    """Whether it runs off the image, so that its centre and area mislead."""

    @property
    def direction(self) -> Vector:
        return Vector((self.x, self.y, 1.0)).unit()


def lit_pixels(pixels: NDArray[Any], bit_depth: int) -> NDArray[np.bool_]:
    """Those that stand clear of the image's own sky."""
    sparse = pixels[::8, ::8].astype(np.int32).ravel()
    sky, peak = float(np.sort(sparse)[len(sparse) // 10]), float(pixels.max())
    # Sky pixels differ from their neighbours by noise alone, and they are the majority.
    noise = float(np.sort(np.abs(sparse - np.roll(sparse, 1)))[len(sparse) // 2])
    margin = max(
        _LIT_SHARE_OF_PEAK * (peak - sky),
        _NOISE_MARGIN * noise,
        _LEAST_SHARE_OF_FULL_SCALE * 2**bit_depth,
    )
    return pixels > int(min(sky + margin, peak))


def find_blob(pixels: NDArray[Any], pitch: float, bit_depth: int) -> Blob | None:
    (height, width), lit = pixels.shape, lit_pixels(pixels, bit_depth)
    columns, rows = lit.sum(axis=0, dtype=np.int32), lit.sum(axis=1, dtype=np.int32)
    count = int(columns.sum())
    if count < _LEAST_PIXELS:
        return None
    return Blob(
        x=(float(columns @ np.arange(width)) / count - 0.5 * (width - 1)) * pitch,
        y=(float(rows @ np.arange(height)) / count - 0.5 * (height - 1)) * pitch,
        area=count * pitch**2,
        clipped=bool(columns[0] + columns[-1] + rows[0] + rows[-1] > 2),
    )


class CoarseShape:
    """A few hundred facets in the body's frame. Every argument is in that frame too."""

    def __init__(self, vertices: list[list[float]], facets: list[list[int]]):
        corners = np.array(vertices, float)[np.array(facets)]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        areas = np.linalg.norm(normals, axis=1)
        self._corners = corners[areas > 0.0]
        self._normals = normals[areas > 0.0] / areas[areas > 0.0, None]
        self._heights = np.einsum("fi,fi->f", self._normals, self._corners[:, 0])
        # For each facet's three edges: the plane through the edge that faces into the facet.
        edges = np.roll(self._corners, -1, axis=1) - self._corners
        self._inward = np.cross(self._normals[:, None], edges)
        self._edge_heights = np.einsum("fki,fki->fk", self._inward, self._corners)
        self._areas = 0.5 * areas[areas > 0.0]
        self._centres = self._corners.mean(axis=1)
        self.radius = float(np.linalg.norm(corners, axis=2).max())
        self.mean_outline = float(areas.sum()) / 8.0
        """The area that it shows, over all directions: a quarter of its surface, by Cauchy."""

    def __len__(self) -> int:
        return len(self._corners)

    def cast(self, origin: Vector, direction: Vector) -> tuple[float, float] | None:
        """The distance to the surface, and the cosine of the ray's incidence there."""
        hit = self.first_facet(origin, direction)
        return hit and (hit[0], -(hit[1] @ direction))

    def first_facet(self, origin: Vector, direction: Vector) -> tuple[float, Vector] | None:
        """Its distance and its normal. One that is seen from behind does not count."""
        start, along = np.array(origin), np.array(direction)
        facing = -(self._normals @ along)
        distances = (self._normals @ start - self._heights) / np.maximum(facing, 1e-9)
        inside = self._inward @ start + (self._inward @ along) * distances[:, None]
        hit = (inside >= self._edge_heights).all(axis=1) & (facing > 1e-9) & (distances > 0.0)
        if not hit.any():
            return None
        first = np.where(hit, distances, np.inf).argmin()
        return float(distances[first]), Vector(self._normals[first].tolist())

    def pull_at(self, position: Vector) -> Vector:
        return Vector(self.pulls_at(np.array(position)).tolist())

    def pulls_at(self, positions: Array) -> Array:
        """Of the uniform solid with a GM of one, as a sum of its facets' potentials."""
        squared = positions @ (-2.0 * self._centres.T) + (positions**2).sum(axis=-1, keepdims=True)
        squared += (self._centres**2).sum(axis=1) + self._areas / 12.0
        weights = self._normals * (self._areas * -3.0 / (self._areas @ self._heights))[:, None]
        return np.asarray(1.0 / np.sqrt(squared) @ weights)

    def lit_points(self, position: Vector, attitude: Rotation, sun: Vector) -> Array | None:
        """Where the corners of sunward facets lie for a camera, if all are in front of it."""
        corners = self._corners[self._normals @ np.array(sun) > _TERMINATOR_WIDTH].reshape(-1, 3)
        seen = (corners - np.array(position)) @ np.array(attitude.axes()).T
        return seen[:, :2] / seen[:, 2:] if seen[:, 2].min() > 0.0 else None

    def expect(self, position: Vector, attitude: Rotation, sun: Vector) -> Blob | None:
        """The blob that a camera at this pose would see if its image had no edges."""
        seen = (self._corners - np.array(position)) @ np.array(attitude.axes()).T
        if seen[..., 2].min() <= 0.0:
            return None
        flat = seen[..., :2] / seen[..., 2:]
        side = sun.perpendicular()
        from_sun = self._corners @ np.array((side, side.cross(sun), -sun)).T
        lit = np.clip(self._normals @ np.array(sun) / _TERMINATOR_WIDTH, 0.0, 1.0)
        facing = _facing_areas(flat)
        wanted = np.flatnonzero((lit > 0.0) & (facing > 0.0))
        shows = _unhidden(flat, seen[..., 2], wanted)
        shows &= _unhidden(from_sun[..., :2], from_sun[..., 2], wanted)
        weights = shows * (lit * facing / len(_SAMPLES))[wanted, None]
        area = float(weights.sum())
        if area <= 0.0:
            return None
        x, y = np.tensordot(weights, _SAMPLES @ flat[wanted]) / area
        return Blob(float(x), float(y), area)


def _facing_areas(flat: Array) -> Array:
    """The areas of projected facets: negative for those that face away."""
    first, second = flat[:, 1] - flat[:, 0], flat[:, 2] - flat[:, 0]
    return 0.5 * (first[:, 1] * second[:, 0] - first[:, 0] * second[:, 1])


def _unhidden(flat: Array, depths: Array, wanted: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Which sample points of the wanted facets have no nearer facet in front of them."""
    front = _facing_areas(flat) > 0.0
    corners = flat[front]
    edges = np.roll(corners, -1, axis=1) - corners
    inward = np.stack((edges[..., 1], -edges[..., 0]), axis=-1)
    limits = (inward * corners).sum(axis=-1)
    points = (_SAMPLES @ flat[wanted]).reshape(-1, 2).T
    middles = depths.mean(axis=1)
    hidden = middles[front, None] < np.repeat(middles[wanted], len(_SAMPLES))
    for edge in range(3):
        hidden &= inward[:, edge] @ points > limits[:, edge, None]
    return ~np.reshape(hidden.any(axis=0), (-1, len(_SAMPLES)))
