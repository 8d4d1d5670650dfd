"""Soil and grains as triangles, for the renderer.

The soil is the ground that covers its pit, divided finely only where its height has changed.
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING

import numpy as np

from rt_sim.environment.regolith import Plot, Soil
from rt_sim.environment.world import World
from rt_sim.geometry import primitives
from rt_sim.geometry.mesh import Mesh, Reals
from rt_sim.geometry.patches import refined
from rt_sim.geometry.pits import joined
from rt_sim.geometry.shape import Shape, mesh_of, prepare_shape

if TYPE_CHECKING:
    from rt_sim.runtime.simulation import Simulation

MOST_CELLS = 250_000
"""Of a soil. Past these, those that were laid first are drawn as if untouched."""
_SEEN_DEPTH = 6.0
"""In radii: a ball that lies deeper under its neighbours is not drawn."""
_BALLS = -1.0


def most_bytes(sim: Simulation) -> int:
    balls = len(sim.model.sandbox.bed.shelves)
    return 40 * (MOST_CELLS * len(sim.scenario.soils) + balls)


def snapshot(sim: Simulation) -> bytes:
    """Rows of five: a soil, a column, a row and a rise; or a ball's mark, radius and place in A."""
    parts = []
    for index, name in enumerate(sim.scenario.soils):
        assert sim.soil
        cells = sim.soil.cells(name)[-MOST_CELLS:]
        rows = np.zeros((len(cells), 5))
        rows[:, :4] = np.column_stack(
            [np.full(len(cells), index), cells["column"], cells["row"], cells["rise"]]
        )
        parts.append(rows)
    if sim.sandbox:
        balls, plot = sim.sandbox.balls(), sim.model.sandbox.venue.plot
        radii, places = balls["radius"], balls["position"]
        keys = _key(*np.floor(places[:, :2] / (3 * sim.sandbox.bed.recipe.largest)).T)
        piles = np.unique(keys, return_inverse=True)[1]
        np.maximum.at(tops := np.full(len(piles), -np.inf), piles, places[:, 2])
        seen = places[:, 2] > tops[piles] - _SEEN_DEPTH * radii.max(initial=0.0)
        seen |= places[:, 2] > -_SEEN_DEPTH * radii  # Whatever is in flight over it.
        marks = np.full(seen.sum(), _BALLS)
        parts.append(np.column_stack([marks, radii[seen], _in_body(plot, places[seen])]))
    return b"".join(part.tobytes() for part in parts)


class Sculptor:
    """It keeps its last work, for the ground seldom changes between two exposures."""

    def __init__(self) -> None:
        self._last: bytes | None = None

    def pose(self, snapshot: bytes, world: World) -> None:
        if snapshot != self._last and (snapshot or len(world.cover.facets)):
            world.loose.replace(shape=_shape_of(np.frombuffer(snapshot).reshape(-1, 5), world))
        self._last = snapshot


def _in_body(plot: Plot, places: Reals) -> Reals:
    return np.asarray(places @ np.array(plot.axes) + plot.origin)


def _key(columns: Reals, rows: Reals) -> Reals:
    return np.asarray((columns.astype(np.int64) << 32) + rows.astype(np.int64))


def _shape_of(rows: Reals, world: World) -> Shape:
    surface = mesh_of(world.cover)
    for index, soil in enumerate(world.soils):
        if len(cells := rows[rows[:, 0] == index, 1:4]):
            surface = _deformed(surface, soil, cells)
    balls, unit = rows[rows[:, 0] == _BALLS], _icosahedron()
    vertices = balls[:, None, 2:] + balls[:, None, 1:2] * unit.vertices
    facets = unit.facets + len(unit.vertices) * np.arange(len(balls))[:, None, None]
    return prepare_shape(joined(surface, Mesh(vertices, facets)))


def _deformed(surface: Mesh, soil: Soil, cells: Reals) -> Mesh:
    from scipy.spatial import KDTree

    plot, spacing, tree = soil.plot, soil.cell, KDTree((cells[:, :2] + 0.5) * soil.cell)

    def places_of(points: Reals) -> tuple[Reals, Reals]:
        """Across the plot, and how far off it."""
        places = (points - plot.origin) @ np.transpose(plot.axes)
        return places[:, :2], np.maximum(np.abs(places[:, 2]) - plot.radius, 0)

    def longest_at(middles: Reals, lengths: Reals) -> Reals:
        longest, long = np.full(len(lengths), math.inf), lengths > math.sqrt(2) * spacing
        across, off = places_of(middles[long])
        gaps = np.maximum(tree.query(across)[0] + off - lengths[long] / 2 - spacing, 0)
        longest[long] = math.sqrt(2) * spacing + gaps
        return longest

    surface = refined(surface, longest_at)
    across, off = places_of(surface.vertices)
    corner, share = np.divmod(across / spacing - 0.5, 1)
    order = np.argsort(keys := _key(*cells[:, :2].T))
    rises = np.zeros(len(across))
    for step in np.ndindex(2, 2):
        wanted = _key(*(corner + step).T)
        found = order[np.searchsorted(keys, wanted, sorter=order) % len(keys)]
        weight = np.where(step, share, 1 - share).prod(axis=1)
        rises += cells[found, 2] * weight * ((keys[found] == wanted) & (off == 0))
    return Mesh(surface.vertices + np.outer(rises, plot.axes.z), surface.facets)


@functools.cache
def _icosahedron() -> Mesh:
    """With the volume of a ball of unit radius."""
    golden = (1 + math.sqrt(5)) / 2
    corners = [np.roll((0, a, b * golden), k) for a in (-1, 1) for b in (-1, 1) for k in range(3)]
    mesh = primitives.hull(np.array(corners, float))
    return Mesh(mesh.vertices * (4 * math.pi / 3 / mesh.solid.volume) ** (1 / 3), mesh.facets)
