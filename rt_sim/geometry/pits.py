"""Pits in a shape, down to the bedrock under loose ground; and the rocks that lie in them."""

import dataclasses
import math

import numpy as np

from rt_sim.geometry import primitives
from rt_sim.geometry.mesh import Mesh, Reals, area_vectors, unit_vectors
from rt_sim.geometry.patches import refined

_LEAST_FACING = 0.1
_ROCK_POINTS = 28


@dataclasses.dataclass(frozen=True)
class Pit:
    """Its wall slopes from `inner` out to `outer`. `axes` has the rows east, north and up."""

    origin: Reals
    axes: Reals
    inner: float
    outer: float
    depth: float
    is_level: bool
    """Its floor is a plane; else it follows the ground."""


def dug(mesh: Mesh, pit: Pit) -> tuple[Mesh, Mesh]:
    """The mesh with the pit in it, and the ground that covered it. Raises ValueError to refuse."""
    width = pit.outer - pit.inner

    def place_of(points: Reals) -> tuple[Reals, Reals]:
        x, y, z = pit.axes @ (points - pit.origin).T
        return np.hypot(x, y), z

    def longest_at(middles: Reals, lengths: Reals) -> Reals:
        across, z = place_of(middles)
        gaps = np.hypot(across - pit.inner - width / 2, np.maximum(np.abs(z) - pit.outer, 0))
        return np.asarray(0.7 * width + 0.7 * np.maximum(gaps - (width + lengths) / 2, 0))

    mesh = refined(mesh, longest_at)
    across, z = place_of(mesh.vertices)
    share = np.clip((pit.outer - across) / width, 0, 1) * (np.abs(z) < pit.outer)
    cover = mesh.facets[share[mesh.facets].any(axis=1)]
    facing = unit_vectors(area_vectors(mesh.vertices[cover])) @ pit.axes[2]
    if not len(cover) or facing.min() < _LEAST_FACING:
        raise ValueError("the ground within it does not all face one way; give a smaller radius")
    lowered = mesh.vertices - np.outer(share * (pit.depth + z * pit.is_level), pit.axes[2])
    used, renumbered = np.unique(cover, return_inverse=True)
    return Mesh(lowered, mesh.facets), Mesh(mesh.vertices[used], renumbered)


def rock(extents: Reals, seed: int) -> Mesh:
    """A convex block about the origin, with these whole lengths."""
    rng, index = np.random.default_rng(seed), np.arange(_ROCK_POINTS) + 0.5
    z, turn = 1 - 2 * index / _ROCK_POINTS, index * math.pi * (3 - math.sqrt(5))
    even = np.column_stack(
        [np.sqrt(1 - z * z) * np.cos(turn), np.sqrt(1 - z * z) * np.sin(turn), z]
    )
    points = unit_vectors(even + rng.normal(0, 0.15, even.shape))
    points -= (points.min(axis=0) + points.max(axis=0)) / 2
    return primitives.hull(points * extents / np.ptp(points, axis=0))


def joined(*meshes: Mesh) -> Mesh:
    firsts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
    facets = [mesh.facets + first for mesh, first in zip(meshes, firsts, strict=False)]
    return Mesh(np.vstack([mesh.vertices for mesh in meshes]), np.vstack(facets))
