"""What ejecta do to a picture: they hide what lies behind, shine, and return a lidar's beam.

A puff is a Gaussian ball of opaque grains. A ray's optical depth is the sum over the puffs of the
cross-section, for a unit of area, that lies along it before it meets a surface.
"""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rt_sim.core.device import Stream
from rt_sim.core.kernel import inline
from rt_sim.core.records import Record, field
from rt_sim.core.tables import Table
from rt_sim.core.threads import share_out, threaded
from rt_sim.core.vectors import Vec3
from rt_sim.environment.appearance import Puff
from rt_sim.environment.world import World
from rt_sim.geometry.mesh import Reals, unit_vectors
from rt_sim.maths.linear import norm
from rt_sim.maths.random import normal, uniform
from rt_sim.maths.rotations import matrix
from sensors.camera.pose import Pose

_WIDTHS = 4.5
"""Beyond so many of its widths from its centre, a puff has 4e-5 of its grains."""
_TILE = 8
_LEAST_WIDTH = 0.6
"""In spacings of the rays. A narrower puff is widened, so that the rays sum to its whole area."""


class Beam(Record):
    way: Vec3 = field("", "A unit vector, in the imager's frame")
    limit: float = field("m", "To the surface that it meets")
    random: Stream = field("", "For where it meets a grain")
    depth: float = field("", "Optical")
    glow: float = field("", "The sum, over the puffs, of optical depth times radiance factor")
    echo: float = field("m", "To the first grain that it meets", math.inf)


def has_dust(world: World) -> bool:
    return bool(world.puffs.array["area"].any())


def beams_through(
    world: World, pose: Pose, ways_S: Reals, limits: Reals, key: int | None = None
) -> NDArray[Any]:
    """A `Beam` for each row and column of directions. With a key, their echoes are drawn too."""
    height, width = ways_S.shape[:2]
    beams = Beam.rows(height * width)
    beams["way"], beams["limit"] = unit_vectors(ways_S).reshape(-1, 3), limits.ravel()
    beams["random"]["key"] = (key or 0) + np.arange(len(beams))
    ways = beams["way"].reshape(ways_S.shape)
    spacing = max(np.linalg.norm(np.diff(ways, axis=k), axis=2).max(initial=0.0) for k in (0, 1))

    puffs = world.puffs.array[world.puffs.array["area"] > 0]
    offsets = puffs["position"] - pose.position
    distances = np.linalg.norm(offsets, axis=1)
    puffs["position"] = offsets @ np.array(matrix(pose.attitude))
    puffs["width"] = np.maximum(puffs["width"], _LEAST_WIDTH * spacing * distances)
    puffs["albedo"] *= _lambert_sphere(-unit_vectors(offsets) @ pose.sun)
    tables = Table(Puff, puffs), Table(Beam, beams)
    share_out(functools.partial(_cross_puffs, *tables, width, key is not None), height // _TILE)
    return beams.reshape(height, width)


def _lambert_sphere(cosines: Reals) -> Reals:
    """The mean radiance factor of a white one's disc, at these cosines of the phase angle."""
    phase = np.arccos(cosines.clip(-1, 1))
    return np.asarray(2 / (3 * math.pi) * (np.sin(phase) + (math.pi - phase) * np.cos(phase)))


@threaded
def _cross_puffs(
    puffs: Table[Puff], beams: Table[Beam], width: int, echoes: bool, own: int, threads: int
) -> None:
    """Tile by tile, so that most puffs are passed over for many rays at once."""
    height = len(beams) // width
    for top in range(own * _TILE, height, threads * _TILE):
        for left in range(0, width, _TILE):
            rows, columns = (
                range(top, min(top + _TILE, height)),
                range(left, min(left + _TILE, width)),
            )
            middle = min(top + _TILE // 2, height - 1) * width + min(left + _TILE // 2, width - 1)
            axis, spread = beams[middle].way, 0.0
            for row in rows:
                for column in columns:
                    spread = max(spread, norm(beams[row * width + column].way - axis))
            for i in range(len(puffs)):
                puff = puffs[i]
                distance = norm(puff.position)
                aside = puff.position - axis * max(puff.position @ axis, 0.0)
                if aside @ aside < (_WIDTHS * puff.width + spread * distance) ** 2:
                    for row in rows:
                        for column in columns:
                            _cross(puff, beams[row * width + column], echoes)


@inline
def _cross(puff: Puff, beam: Beam, echoes: bool) -> None:
    along, width = puff.position @ beam.way, puff.width
    aside = (puff.position @ puff.position - along * along) / (width * width)
    if aside > _WIDTHS * _WIDTHS:
        return
    depth = puff.area / (2.0 * math.pi * width * width) * math.exp(-0.5 * aside)
    if echoes:
        # Grains lie on the whole line as a Poisson process; only those before the limit count.
        left = depth + math.log(uniform(beam.random))
        for _ in range(32):
            if left <= 0.0:
                break
            distance = along + width * normal(beam.random)
            if 0.0 < distance < min(beam.limit, beam.echo):
                beam.echo = distance
            left += math.log(uniform(beam.random))
    depth *= _share_before((beam.limit - along) / width) - _share_before(-along / width)
    beam.depth, beam.glow = beam.depth + depth, beam.glow + depth * puff.albedo


@inline
def _share_before(widths: float) -> float:
    if abs(widths) > _WIDTHS:
        return 1.0 if widths > 0.0 else 0.0
    return 0.5 + 0.5 * math.erf(widths * math.sqrt(0.5))
