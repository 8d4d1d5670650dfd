"""A triangle mesh, and what can be measured from it."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Reals = NDArray[np.float64]
Indices = NDArray[np.signedinteger[Any]]

_FACETS_AT_ONCE = 1 << 17


@dataclasses.dataclass(frozen=True)
class Solid:
    """The uniform solid that a closed mesh bounds."""

    volume: float
    centroid: Reals
    inertia: Reals
    """About the centroid, at unit density."""


class Mesh:
    """Vertices in metres, and facets that run anticlockwise as seen from outside."""

    def __init__(self, vertices: ArrayLike, facets: ArrayLike):
        self.vertices: Reals = np.ascontiguousarray(vertices, np.float64).reshape(-1, 3)
        self.facets: NDArray[np.int32] = np.ascontiguousarray(facets, np.int32).reshape(-1, 3)

    @functools.cached_property
    def twins(self) -> NDArray[np.int32]:
        """For side k of facet f, at 3f + k, the side that runs back along it; -1 if none does."""
        order, firsts, counts = shared_sides(self.facets)
        one, other = order[firsts[counts == 2]], order[firsts[counts == 2] + 1]
        opposed = self.facets.ravel()[one] != self.facets.ravel()[other]
        twins = np.full(self.facets.size, -1, np.int32)
        twins[one[opposed]], twins[other[opposed]] = other[opposed], one[opposed]
        return twins

    @functools.cached_property
    def closed(self) -> bool:
        """Whether every edge is run as often one way as the other, so that there is no rim."""
        start, end = (ends[self.twins < 0].astype(np.int64) for ends in side_ends(self.facets))
        forward, backward = np.sort(start << 32 | end), np.sort(end << 32 | start)
        return len(self.facets) > 0 and np.array_equal(forward, backward)

    @property
    def area(self) -> float:
        return sum(float(np.linalg.norm(area_vectors(c), axis=1).sum()) for c in self.corners())

    @property
    def extents(self) -> Reals:
        return np.asarray(np.ptp(self.vertices, axis=0))

    @functools.cached_property
    def solid(self) -> Solid:
        """Summed over the tetrahedra that join each facet to a point amid the vertices."""
        apex = self.vertices.mean(axis=0)
        volume, first, second = 0.0, np.zeros(3), np.zeros((3, 3))
        for corners in self.corners():
            corners -= apex
            volumes = np.einsum("fi,fi->f", corners[:, 0], area_vectors(corners)) / 3
            sums = corners.sum(axis=1)
            volume += float(volumes.sum())
            first += np.einsum("f,fi->i", volumes, sums) / 4
            for points in (sums, *corners.swapaxes(0, 1)):
                second += np.einsum("fi,fj->ij", volumes[:, None] * points, points) / 20
        offset = first / volume
        second = (second + second.T) / 2 - volume * np.outer(offset, offset)
        return Solid(volume, apex + offset, np.trace(second) * np.eye(3) - second)

    def corners(self) -> Iterator[Reals]:
        """The (facet, corner, axis) coordinates, in batches that keep a huge mesh in memory."""
        for start in range(0, len(self.facets), _FACETS_AT_ONCE):
            yield self.vertices[self.facets[start : start + _FACETS_AT_ONCE]]

    def subdivided(self) -> Mesh:
        """The same surface, with each facet cut into four."""
        order, firsts, counts = shared_sides(self.facets)
        middles = np.empty(self.facets.size, np.int32)
        middles[order] = len(self.vertices) + np.repeat(np.arange(len(firsts)), counts)
        start, end = (self.vertices[ends[order[firsts]]] for ends in side_ends(self.facets))
        (a, b, c), (ab, bc, ca) = self.facets.T, middles.reshape(-1, 3).T
        facets = np.column_stack([a, ab, ca, ab, b, bc, ca, bc, c, ab, bc, ca])
        return Mesh(np.vstack([self.vertices, (start + end) / 2]), facets)


def area_vectors(corners: Reals) -> Reals:
    """Each triangle's area times its normal."""
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2


def unit_vectors(vectors: Reals) -> Reals:
    """Each row's direction; zero if it has none."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1.0))


def side_ends(facets: Indices) -> tuple[Indices, Indices]:
    """The vertex at which each side starts, and that at which it ends."""
    return facets.ravel(), np.roll(facets, -1, axis=1).ravel()


def shared_sides(facets: Indices) -> tuple[Indices, Indices, Indices]:
    """The sides in order of their edge, and each edge's first place and count in that order."""
    start, end = side_ends(facets)
    edges = np.minimum(start, end).astype(np.int64) << 32 | np.maximum(start, end)
    order = np.argsort(edges, kind="stable").astype(np.int32)
    edges = edges[order]
    firsts = np.flatnonzero(np.diff(edges, prepend=-1)).astype(np.int32)
    return order, firsts, np.diff(firsts, append=np.int32(len(order)))
