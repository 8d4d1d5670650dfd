"""The body's facets as arrays, and the questions that spare a renderer needless work."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from rt_sim.geometry.mesh import Reals
from rt_sim.geometry.shape import Shape, is_closed

Mask = NDArray[np.bool_]


class Ground:
    """Points are measured from `centre`, to make the most of OpenGL's single precision."""

    def __init__(self, shape: Shape):
        vertices, facets = shape.vertices.array, shape.facets.array
        self.centre: Reals = (vertices.min(axis=0) + vertices.max(axis=0)) / 2
        self.points: Reals = np.ascontiguousarray((vertices - self.centre).T)
        self.radius = float(np.linalg.norm(self.points, axis=0).max())
        self.corners: NDArray[np.intp] = np.array([facets[name] for name in "abc"], np.intp)
        normals = facets["normal"].T
        offsets = (normals * self.points[:, self.corners[0]]).sum(axis=0)
        self.planes: Reals = np.vstack([normals, offsets])
        """A column for each facet: its normal n, then n·p for any point p on it."""
        self.closed = is_closed(shape)

    def facing_point(self, point: Reals) -> Mask:
        return np.asarray(np.append(point, -1.0) @ self.planes > 0.0)

    def facing_direction(self, direction: Reals) -> Mask:
        return np.asarray(direction @ self.planes[:3] > 0.0)

    def reaching(self, bounds: Iterable[Reals]) -> Mask:
        """The facets that are not wholly negative for any bound: up to 8 rows (a, b, c, d)."""
        outside = np.zeros(self.points.shape[1], np.uint8)
        for bit, bound in enumerate(bounds):
            outside |= (bound[:3] @ self.points < -bound[3]).view(np.uint8) << bit
        a, b, c = outside.take(self.corners)
        return np.asarray(a & b & c == 0)
