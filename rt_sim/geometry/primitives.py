"""Closed meshes of simple solids, about their own origins."""

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

from rt_sim.geometry.mesh import Mesh, Reals, area_vectors

_BOX_FACES = ((0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3))


def box(edges: ArrayLike) -> Mesh:
    corners = np.array([*itertools.product((-0.5, 0.5), repeat=3)]) * edges
    return Mesh(corners, [half for a, b, c, d in _BOX_FACES for half in ((a, b, c), (a, c, d))])


def revolved(profile: ArrayLike, sides: int) -> Mesh:
    """A polygon of (radius, z), in either order, turned about z. Its vertices lie on the solid."""
    radii, heights = np.asarray(profile, float).T
    turns = np.arange(sides) * math.tau / sides
    rings = np.stack(
        np.broadcast_arrays(
            np.outer(radii, np.cos(turns)), np.outer(radii, np.sin(turns)), heights[:, None]
        ),
        axis=-1,
    )
    # All of a ring on the axis is its first vertex.
    a = np.arange(len(radii))[:, None] * sides + np.arange(sides) * (radii > 0)[:, None]
    b, d = np.roll(a, -1, axis=1), np.roll(a, -1, axis=0)
    c = np.roll(d, -1, axis=1)
    facets = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
    facets = facets[(facets != np.roll(facets, 1, axis=1)).all(axis=1)]
    used, facets = np.unique(facets, return_inverse=True)
    mesh = Mesh(rings.reshape(-1, 3)[used], facets)
    return mesh if mesh.solid.volume > 0 else Mesh(mesh.vertices, mesh.facets[:, ::-1])


def cylinder(radius: float, length: float, sides: int) -> Mesh:
    half = length / 2
    return revolved([(0, -half), (radius, -half), (radius, half), (0, half)], sides)


def sphere(radius: float, sides: int) -> Mesh:
    angles = np.linspace(0, math.pi, max(sides // 2, 2) + 1)
    radii = np.r_[0, np.sin(angles[1:-1]), 0]
    return revolved(radius * np.column_stack([radii, -np.cos(angles)]), sides)


def helix(
    radii: tuple[float, float], pitch: float, turns: float, thickness: float, sides: int
) -> Mesh:
    """A right-handed flight about z, whose section is a rectangle."""
    angles = np.linspace(0, math.tau * turns, math.ceil(sides * turns) + 1)[:, None]
    radius, lift = np.array(radii)[[0, 1, 1, 0]], thickness * np.array([-0.5, -0.5, 0.5, 0.5])
    heights = pitch * (angles / math.tau - turns / 2) + lift
    vertices = np.stack([radius * np.cos(angles), radius * np.sin(angles), heights], axis=-1)
    a = np.arange(4 * len(angles) - 4).reshape(-1, 4)
    b, last = np.roll(a, -1, axis=1), a.size
    walls = np.stack([a, a + 4, b + 4, a, b + 4, b], axis=-1)
    # The top is twisted as the bottom is: split along the same diagonal, the two stay parallel.
    walls[:, 2] = np.stack([a, a + 4, b, b, a + 4, b + 4], axis=-1)[:, 2]
    ends = [(0, 1, 2), (0, 2, 3), (last, last + 2, last + 1), (last, last + 3, last + 2)]
    return Mesh(vertices, np.vstack([walls.reshape(-1, 3), ends]))


def hull(points: Reals) -> Mesh:
    """Raises ValueError if they lie in one plane."""
    from scipy.spatial import ConvexHull, QhullError

    try:
        found = ConvexHull(points)
    except QhullError:
        raise ValueError("is flat, and so has no volume") from None
    facets = found.simplices
    is_inward = (area_vectors(points[facets]) * found.equations[:, :3]).sum(axis=1) < 0
    facets = np.where(is_inward[:, None], facets[:, ::-1], facets)
    used, renumbered = np.unique(facets, return_inverse=True)
    return Mesh(points[used], renumbered)
