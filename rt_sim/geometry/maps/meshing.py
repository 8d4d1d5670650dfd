"""A closed mesh that lies on a map: even all over, and finer toward the places that matter."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rt_sim.geometry import primitives
from rt_sim.geometry.maps.heights import HeightMap, ground_points, is_whole, soundings
from rt_sim.geometry.mesh import Mesh, Reals, unit_vectors
from rt_sim.geometry.patches import refined

_ICOSAHEDRON_EDGE = 1.107
"""In radians."""
_EDGES_ACROSS = 60
"""At least, of a map that is not whole."""


class Focus(NamedTuple):
    ways: Reals
    """Unit vectors."""
    edge: float
    """In metres, there."""
    growth: float
    """An edge's length over its distance, farther off."""


def globe_on(relief: HeightMap, most_facets: int) -> Mesh:
    """No finer than half of a cell."""
    golden = (1 + 5**0.5) / 2
    corners = [np.roll([0, a, b * golden], k) for k in range(3) for a in (-1, 1) for b in (-1, 1)]
    mesh, edge = primitives.hull(unit_vectors(np.array(corners))), _ICOSAHEDRON_EDGE
    while 4 * len(mesh.facets) <= most_facets and edge > abs(relief.grid.y_step) / 2:
        mesh, edge = mesh.subdivided(), edge / 2
        mesh = Mesh(unit_vectors(mesh.vertices), mesh.facets)
    return Mesh(ground_points(relief, mesh.vertices), mesh.facets)


def graded_on(relief: HeightMap, globe: Mesh, foci: Sequence[Focus]) -> Mesh:
    from scipy.spatial import KDTree

    grid = relief.grid
    extent = max(grid.column_count * abs(grid.x_step), grid.row_count * abs(grid.y_step))
    on_the_map = math.inf if is_whole(grid) else extent / _EDGES_ACROSS
    trees = [(focus, KDTree(focus.ways)) for focus in foci if len(focus.ways)]

    def longest_at(middles: Reals, lengths: Reals) -> Reals:
        ways = unit_vectors(middles)
        longest = np.full(len(ways), math.inf)
        coarse = np.flatnonzero(lengths > on_the_map)
        longest[coarse[soundings(relief, ways[coarse])["is_on_map"]]] = on_the_map
        for focus, tree in trees:
            gaps = tree.query(ways, eps=0.2)[0] - lengths / 2
            longest = np.minimum(longest, np.maximum(focus.edge / grid.radius, focus.growth * gaps))
        return np.asarray(math.sqrt(2) * longest)

    mesh = refined(Mesh(unit_vectors(globe.vertices), globe.facets), longest_at)
    return Mesh(ground_points(relief, mesh.vertices), mesh.facets)
