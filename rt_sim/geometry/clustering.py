"""Coarser meshes by vertex clustering (Rossignac and Borrel, 1993), which opens no hole."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Triangles = tuple[NDArray[Any], NDArray[Any]]
"""Vertices, and three indices into them for each facet."""


def clusters(vertices: NDArray[Any], cell: float) -> tuple[NDArray[Any], NDArray[Any]]:
    """The mean of the vertices in each cell of a grid, and which of those each vertex joins."""
    cells = ((vertices - vertices.min(axis=0)) / cell).astype(np.int64)
    keys = np.ravel_multi_index(tuple(cells.T), tuple(cells.max(axis=0) + 1))
    _, cluster, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return np.column_stack([np.bincount(cluster, part) / counts for part in vertices.T]), cluster


def merge_cells(vertices: NDArray[Any], facets: NDArray[Any], cell: float) -> Triangles:
    """Facets that collapse are dropped."""
    means, cluster = clusters(vertices, cell)
    return means, _uncollapsed(cluster[facets])


def lighten(vertices: NDArray[Any], facets: NDArray[Any], most: int) -> Triangles:
    """The mesh with nearly `most` facets, or as it is if it has no more."""
    if len(facets) <= most:
        return vertices, facets
    a, b, c = vertices[facets[:: len(facets) // most].T]
    area = np.linalg.norm(np.cross(b - a, c - a), axis=1).mean() / 2 * len(facets)
    cell = np.sqrt(3 * area / most)
    while len((lighter := merge_cells(vertices, facets, cell))[1]) > most:
        cell *= 1.05 * np.sqrt(len(lighter[1]) / most)
    return lighter


def lighten_in_proportion(vertices: NDArray[Any], facets: NDArray[Any], most: int) -> Triangles:
    """For a mesh that is far finer in some places, which stay so."""
    edges = np.full(len(vertices), np.inf)
    for k in range(3):
        lengths = np.linalg.norm(vertices[facets[:, k]] - vertices[facets[:, k - 1]], axis=1)
        np.minimum.at(edges, facets[:, k], lengths)
    lighter, scale = (vertices, facets), 1.0
    while len(lighter[1]) > most:
        scale *= 1.15 * np.sqrt(len(lighter[1]) / most)
        level = np.round(np.log2(scale * edges))[:, None]
        cells = np.hstack([level, vertices // 2**level]).astype(np.int64)
        _, kept, cluster = np.unique(cells, True, True, axis=0)
        lighter = vertices[kept], _uncollapsed(cluster[facets])
    return lighter


def _uncollapsed(facets: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(facets[(facets != np.roll(facets, 1, axis=1)).all(axis=1)])
