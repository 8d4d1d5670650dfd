"""Where the ground meets the sky, from the edges of the facets and so with no sampling error."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rt_sim.core.errors import InputError
from rt_sim.core.vectors import Vec3
from rt_sim.geometry.mesh import Indices, Reals, unit_vectors
from rt_sim.geometry.packets import cast
from rt_sim.geometry.queries import is_inside
from rt_sim.geometry.shape import Shape, is_closed
from rt_sim.maths.compass import compass

_PIECES = 8
_CLEAR = 1e-8
"""Of the distances in play: a ray that should graze the ground passes so far above it."""


class Horizon(NamedTuple):
    azimuth: Reals
    """From north toward east."""
    elevation: Reals
    """Of the highest ground that way."""
    axes: Reals
    """East, north and up, as rows."""

    @property
    def sky_share(self) -> float:
        """Of all directions."""
        return float(1 - np.sin(self.elevation).mean()) / 2

    def angles_of(self, direction: ArrayLike) -> tuple[float, float]:
        """Its azimuth and its elevation."""
        east, north, up = self.axes @ np.asarray(direction, float)
        return math.atan2(east, north) % math.tau, math.atan2(up, math.hypot(east, north))


class Limb(NamedTuple):
    edges: Reals
    """The two ends of each that is seen against the sky, in no order."""
    lit: np.typing.NDArray[np.bool_]
    """Whether the ground just inside each has the Sun."""


def horizon(
    shape: Shape, position: ArrayLike, up: ArrayLike | None = None, count: int = 360
) -> Horizon:
    """At so many even azimuths. `up` is by default away from the origin."""
    eye = _outside(shape, position)
    zenith = unit_vectors(eye if up is None else _direction(up, "up"))
    if not zenith.any() or count < 3:
        raise InputError("needs a direction for up, and three azimuths or more", key="horizon")
    axes = np.array(compass(Vec3(*zenith.tolist())))
    local = (shape.vertices.array - eye) @ axes.T
    bearings = np.arctan2(local[:, 0], local[:, 1]) * (count / math.tau)
    start, end, _, _ = _edges_of(shape)
    sweep = (bearings[end] - bearings[start] + count / 2) % count - count / 2
    least = bearings[start] + np.minimum(sweep, 0)
    first = np.ceil(least - 1e-9).astype(int)
    crossed = np.floor(least + np.abs(sweep) + 1e-9).astype(int) - first + 1
    edge = np.repeat(np.arange(len(start)), crossed)
    step = (np.repeat(first - crossed.cumsum() + crossed, crossed) + np.arange(len(edge))) % count
    azimuth = np.linspace(0.0, math.tau, count, endpoint=False)
    a, b = local[start[edge]], local[end[edge]]
    sine, cosine = np.sin(azimuth)[step], np.cos(azimuth)[step]
    off_a, off_b = (np.abs(p[:, :1].T * cosine - p[:, 1:2].T * sine).T + 1e-300 for p in (a, b))
    met = a + (b - a) * (off_a / (off_a + off_b))
    elevation = np.full(count, -math.pi / 2)
    np.maximum.at(elevation, step, np.arctan2(met[:, 2], np.hypot(met[:, 0], met[:, 1])))
    return Horizon(azimuth, elevation, axes)


def limb(shape: Shape, position: ArrayLike, sun: ArrayLike | None = None) -> Limb:
    """Each edge is cut in eight, and each piece goes by its middle. With no `sun`, none is lit."""
    eye, vertices, facets = _outside(shape, position), shape.vertices.array, shape.facets.array
    to_sun = None if sun is None else _direction(sun, "sun")
    faces = ((eye - vertices[facets["a"]]) * facets["normal"]).sum(axis=1) > 0
    start, end, one, other = _edges_of(shape)
    kept = np.where(other < 0, faces[one], faces[one] != faces[other])
    cuts = np.linspace(vertices[start[kept]], vertices[end[kept]], _PIECES + 1, axis=1)
    edges = np.stack([cuts[:, :-1], cuts[:, 1:]], axis=2).reshape(-1, 2, 3)
    front = facets[np.where(faces[one], one, other)[kept]].repeat(_PIECES)
    middles, centres = edges.mean(axis=1), sum(vertices[front[k]] for k in "abc") / 3
    outward = unit_vectors(np.cross(edges[:, 1] - edges[:, 0], middles - eye))
    outward *= np.sign((outward * (middles - centres)).sum(axis=1))[:, None]
    clearance = _CLEAR * (np.abs(eye).max() + np.abs(vertices).max())
    is_open = cast(shape, eye, middles + clearance * outward - eye)[1] < 0
    lit = np.zeros(len(edges), bool)
    if to_sun is not None and len(edges):
        inside = middles + 1e-3 * (centres - middles) + clearance * front["normal"]
        lit = (front["normal"] @ to_sun > 0) & (cast(shape, inside, to_sun)[1] < 0)
    return Limb(edges[is_open], lit[is_open])


def _outside(shape: Shape, position: ArrayLike) -> Reals:
    eye = np.asarray(position, float)
    if not len(shape.facets):
        raise InputError("has no facets, as a point mass has none", key="shape")
    if eye.shape != (3,) or not np.isfinite(eye).all():
        raise InputError("must be three finite numbers, in metres", key="position")
    if is_closed(shape) and is_inside(shape, Vec3(*eye.tolist()), math.inf):
        raise InputError("lies inside the body; give a point above the ground", key="position")
    return eye


def _direction(given: ArrayLike, key: str) -> Reals:
    way = np.asarray(given, float)
    if way.shape != (3,) or not (np.isfinite(way).all() and way.any()):
        raise InputError("must be a direction: three finite numbers, not all zero", key=key)
    return way


def _edges_of(shape: Shape) -> Indices:
    """Each once: its two vertices, its facet, and the facet beyond it or -1."""
    facets, own = shape.facets.array, np.arange(len(shape.facets), dtype=np.int32)
    sides = [(facets[a], facets[b], own, facets[f"across_{a}{b}"]) for a, b in ("ab", "bc", "ca")]
    return np.hstack([np.array(side)[:, side[3] < own] for side in sides])
