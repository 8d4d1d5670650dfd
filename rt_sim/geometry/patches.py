"""Fine ground, set into a shape. The result is one mesh, as closed as the shape was."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from rt_sim.geometry import relief
from rt_sim.geometry.mesh import (
    Indices,
    Mesh,
    Reals,
    area_vectors,
    shared_sides,
    side_ends,
    unit_vectors,
)
from rt_sim.geometry.packets import cast
from rt_sim.geometry.shape import prepare_shape

MOST_NEW_FACETS, MOST_FEATURES = 8_000_000, 200_000
_GROWTH = 0.5
"""Of an edge's length, for each metre beyond the rim."""
_FADE = 0.2
"""The outer share of the radius, over which the relief dies away."""
_LEAST_EDGES = 1.5
"""Across the radius of the smallest crater or boulder."""
_LARGEST_CRATER, _LARGEST_BOULDER = 0.25, 0.08
"""As shares of the patch's radius."""


@dataclasses.dataclass(frozen=True)
class Crater:
    form: str
    diameter: float
    depth: float | None = None

    def heights_at(self, flat: Reals) -> Reals:
        depth = self.depth or relief.CRATER_FORMS[self.form] * self.diameter
        return depth * relief.formed_crater(self.form, *(2 * flat.T / self.diameter))


@dataclasses.dataclass(frozen=True)
class Patch:
    """docs/asteroid.md says what each means."""

    latitude: float
    longitude: float
    radius: float
    resolution: float
    rim_resolution: float
    seed: int = 0
    roughness: float = 0.0
    craters: float = 0.0
    boulders: float = 0.0
    clearing: float = 0.0
    crater: Crater | None = None

    def edge_at(self, distance: Reals) -> Reals:
        within = np.interp(distance, [0, self.radius], [self.resolution, self.rim_resolution])
        return np.asarray(within + _GROWTH * np.maximum(distance - self.radius, 0))


def radial(latitude: float, longitude: float) -> Reals:
    across = math.cos(latitude)
    return np.array(
        [across * math.cos(longitude), across * math.sin(longitude), math.sin(latitude)]
    )


def tangents(up: Reals) -> Reals:
    """Two unit rows, which make a right-handed frame with it: east and north, off the poles."""
    east = unit_vectors(np.cross([0, 0, 1] if abs(up[2]) < 0.99 else [0, 1, 0], up))
    return np.array([east, np.cross(up, east)])


def with_patch(mesh: Mesh, patch: Patch, measured: Mesh | None = None) -> Mesh:
    """The ground follows `measured`, where that covers it. Raises ValueError to refuse."""
    outward, reach = radial(patch.latitude, patch.longitude), 2 * np.abs(mesh.vertices).max() + 1
    distance = cast(prepare_shape(mesh), outward * reach, -outward)[0][0]
    if not distance <= reach:
        raise ValueError("the shape has no ground at this latitude and longitude")
    centre = outward * (reach - distance)

    def longest_at(middles: Reals, lengths: Reals) -> Reals:
        gaps = np.maximum(np.linalg.norm(middles - centre, axis=1) - lengths / 2, 0)
        return math.sqrt(2) * patch.edge_at(gaps)

    mesh = refined(mesh, longest_at)
    inside = np.linalg.norm(mesh.vertices - centre, axis=1) < patch.radius
    up = unit_vectors(area_vectors(mesh.vertices[mesh.facets[inside[mesh.facets[:, 0]]]]).sum(0))
    points = mesh.vertices[inside] - centre
    heights = _made_heights(points, up, patch)
    if measured is not None:
        heights += _heights_of(measured, points + centre, up, patch.radius)
    fade = np.minimum((1 - np.linalg.norm(points, axis=1) / patch.radius) / _FADE, 1)
    vertices = mesh.vertices.copy()
    # All move one way, so ground that faces that way cannot come to cross itself.
    vertices[inside] += np.outer(heights * fade**2 * (3 - 2 * fade), up)
    return Mesh(vertices, mesh.facets)


def refined(mesh: Mesh, longest_at: Callable[[Reals, Reals], Reals]) -> Mesh:
    """Halve each edge, in both of its facets, until none is too long for its middle and length."""
    vertices, facets, done = mesh.vertices, mesh.facets, []
    while len(facets):
        order, firsts, counts = shared_sides(facets)
        start, end = (vertices[ends[order[firsts]]] for ends in side_ends(facets))
        lengths, middles = np.linalg.norm(end - start, axis=1), (start + end) / 2
        is_long = lengths > longest_at(middles, lengths)
        new = np.empty(facets.size, np.int32)
        new[order] = np.where(is_long, len(vertices) + is_long.cumsum() - 1, -1).repeat(counts)
        vertices, is_split = (
            np.vstack([vertices, middles[is_long]]),
            (new >= 0).reshape(-1, 3).any(1),
        )
        if 2 * (len(vertices) - len(mesh.vertices)) > MOST_NEW_FACETS:
            raise ValueError(
                f"it would add over {MOST_NEW_FACETS:,} facets; give a larger resolution or "
                "rim_resolution, or a smaller radius"
            )
        done.append(facets[~is_split])
        facets = _split(vertices, facets[is_split], new.reshape(-1, 3)[is_split])
    return Mesh(vertices, np.vstack(done))


def _split(vertices: Reals, facets: Indices, middles: Indices) -> Indices:
    """Cut each from the middle of its longest marked side, and then its halves likewise."""
    pieces = [facets[:0]]
    while len(facets):
        sides = np.roll(vertices[facets], -1, axis=1) - vertices[facets]
        first = np.where(middles >= 0, (sides**2).sum(axis=2), -1).argmax(axis=1)
        turned = (first[:, None] + np.arange(3)) % 3
        (a, b, c), (ab, bc, ca) = (np.take_along_axis(x, turned, 1).T for x in (facets, middles))
        none = np.full_like(a, -1)
        facets = np.column_stack([a, ab, c, ab, b, c]).reshape(-1, 3)
        middles = np.column_stack([none, none, ca, none, bc, none]).reshape(-1, 3)
        is_whole = (middles < 0).all(axis=1)
        pieces.append(facets[is_whole])
        facets, middles = facets[~is_whole], middles[~is_whole]
    return np.vstack(pieces)


def _heights_of(measured: Mesh, points: Reals, up: Reals, reach: float) -> Reals:
    distances = cast(prepare_shape(measured), points + up * reach, -up)[0]
    if not (distances < 2 * reach).all():
        raise ValueError(
            f"its shape covers only {np.mean(distances < 2 * reach):.0%} of it; that must be in "
            "the body's frame and in shape_units, and reach past the radius"
        )
    return reach - distances


def _made_heights(points: Reals, up: Reals, patch: Patch) -> Reals:
    from scipy.spatial import KDTree

    hills, craters, boulders = np.random.default_rng(patch.seed).spawn(3)
    flat, heights = points @ tangents(up).T, np.zeros(len(points))
    edges, tree = patch.edge_at(np.linalg.norm(points, axis=1)), KDTree(flat)
    wavelength = patch.radius / 4
    while patch.roughness and wavelength > 3 * patch.resolution:
        shows = np.clip(wavelength / (3 * edges) - 1, 0, 1)
        height = patch.roughness * wavelength / math.tau
        heights[shows > 0] += shows[shows > 0] * relief.waves(
            hills, points[shows > 0], wavelength, height
        )
        wavelength /= 2
    for place, radius in _scattered(craters, patch, patch.craters, _LARGEST_CRATER):
        near = tree.query_ball_point(place, 2 * radius)
        bowl = relief.crater(np.linalg.norm(flat[near] - place, axis=1) / radius)
        heights[near] += bowl * radius * craters.uniform(*relief.CRATER_DEPTHS)
    blocks = np.zeros(len(points))
    for place, radius in _scattered(boulders, patch, patch.boulders, _LARGEST_BOULDER):
        near, turn = tree.query_ball_point(place, 2 * radius), boulders.uniform(0, math.tau)
        offsets = (flat[near] - place) @ [1, 1j] * np.exp(1j * turn) / radius
        block = relief.boulder(boulders, offsets.real, offsets.imag)
        blocks[near] = np.maximum(blocks[near], block * radius)
    return heights + blocks + (patch.crater.heights_at(flat) if patch.crater else 0.0)


def _scattered(
    rng: np.random.Generator, patch: Patch, density: float, largest: float
) -> list[tuple[Reals, float]]:
    """`density` counts those over a metre across; those over D are D² times fewer."""
    found: list[tuple[Reals, float]] = []
    most = largest * patch.radius
    while density and most > _LEAST_EDGES * patch.resolution:
        # Each octave of sizes is drawn only as far out as the mesh can show it.
        limits = [patch.resolution, patch.rim_resolution]
        reach = np.interp(most / _LEAST_EDGES, limits, [0, patch.radius])
        expected = density * math.pi * reach**2 * (most**-2 - (2 * most) ** -2)
        if len(found) + expected > MOST_FEATURES:
            raise ValueError(
                f"it would have over {MOST_FEATURES:,} craters or boulders; ask for fewer"
            )
        count = rng.poisson(expected)
        radii = relief.sizes(rng, count, most / 2, most, 2.0)
        distances, turns = reach * np.sqrt(rng.random(count)), rng.uniform(0, math.tau, count)
        places = np.column_stack([np.cos(turns), np.sin(turns)]) * distances[:, None]
        kept = radii > _LEAST_EDGES * patch.edge_at(distances)
        kept &= (distances > patch.clearing + 2 * radii) | (patch.clearing == 0)
        found += zip(places[kept], radii[kept].tolist(), strict=True)
        most /= 2
    return found
