"""How much of the ground a camera saw in sunlight, and how finely."""

import math
from typing import NamedTuple

import numpy as np

from rt_sim.analysis.shots import shots_of
from rt_sim.core.errors import InputError
from rt_sim.geometry.lens import stretch_at
from rt_sim.geometry.mesh import Indices, Mesh, Reals, area_vectors
from rt_sim.geometry.packets import cast
from rt_sim.geometry.shape import Shape, mesh_of, prepare_shape
from rt_sim.runtime.log_reader import Log

_LIFT = 1e-7
"""Of the body's size: rays start so far above a facet."""


class Coverage(NamedTuple):
    """Each array has an entry for each of the shape's facets, which goes by its centre."""

    shape: Shape
    images: int
    areas: Reals
    looks: Indices
    """How many of the images show it."""
    resolution: Reals
    """The side of a square with the area of the finest pixel that fell on it; else infinite."""

    def share(self, finer_than: float = math.inf, looks: int = 1) -> float:
        """Of the whole area."""
        counted = (self.resolution <= finer_than) & (self.looks >= looks)
        return float(self.areas[counted].sum() / self.areas.sum())


def shape_of(log: Log) -> Shape:
    """The central body's, as the log keeps it: a large one has been thinned."""
    if (stored := log.shape()) is None:
        raise InputError("this run has no central body with a shape", file=log.path)
    return prepare_shape(Mesh(stored[0].astype(float), stored[1]))


def coverage(
    log: Log,
    camera: str,
    shape: Shape | None = None,
    max_angle: float = math.radians(80),
    most_images: int | None = None,
) -> Coverage:
    """Neither the camera nor the Sun may be further than `max_angle` from the ground's normal."""
    if not 0 < max_angle <= math.pi / 2:
        raise InputError("must be in radians, above 0 and at most pi/2", key="max_angle")
    shape = shape_of(log) if shape is None else shape
    shots, mesh = shots_of(log, camera, most_images), mesh_of(shape)
    corners, normals = mesh.vertices[mesh.facets], shape.facets.array["normal"].copy()
    centres = corners.mean(axis=1) + normals * (_LIFT * np.abs(mesh.vertices).max())
    looks, resolution = np.zeros(len(centres), int), np.full(len(centres), np.inf)
    least = math.cos(max_angle)
    for shot in shots if "sun_direction" in log.attributes else ():
        seen = np.flatnonzero(normals @ shot.sun >= least)
        seen = seen[shot.frames(centres[seen])]
        ways = centres[seen] - shot.eye
        ranges = np.linalg.norm(ways, axis=1)
        facing = -(normals[seen] * ways).sum(axis=1) / ranges
        shows = facing >= least
        if shows.any():
            is_in_sight = cast(shape, shot.eye, ways[shows])[0] >= 1.0
            shows[shows] = is_in_sight & (cast(shape, centres[seen[shows]], shot.sun)[1] < 0)
        seen, stretch = seen[shows], stretch_at(shot.lens, ways[shows] @ shot.rotation)
        sizes = ranges[shows] / np.sqrt(stretch * facing[shows])
        looks[seen], resolution[seen] = looks[seen] + 1, np.minimum(resolution[seen], sizes)
    areas = np.linalg.norm(area_vectors(corners), axis=1)
    return Coverage(shape, len(shots), areas * (mesh.area / areas.sum()), looks, resolution)
