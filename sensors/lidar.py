"""Imaging lidars. A picture's pixels are ranges, in counts, and 0 where there was no return."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from rt_sim.core.device import Device, Site
from rt_sim.core.errors import InputError
from rt_sim.core.records import Empty, Record, field
from rt_sim.environment.world import World
from rt_sim.geometry.mesh import Reals, unit_vectors
from sensors.camera.dust import beams_through
from sensors.camera.pose import Pose, note_pose
from sensors.camera.scene import first_hits, scene_at, surface_at
from sensors.camera.truth import Truth, truth_of

_MOST_COUNTS = 2**16 - 1


class LidarParameters(Record):
    width: int = field("", "Columns of ranges", 128, minimum=1, maximum=4096)
    height: int = field("", "Rows of ranges", 128, minimum=1, maximum=4096)
    field_of_view: float = field(
        "rad", "Across the width", math.pi / 9, minimum=1e-5, maximum=math.radians(170)
    )
    resolution: float = field("m", "One count", 0.02, positive=True)
    bit_depth: int = field("", "Bits in a range", 16, minimum=16, maximum=16)
    noise: float = field("m", "Deviation of a range", minimum=0.0)
    relative_noise: float = field("", "A further deviation, as a share of the range", minimum=0.0)
    bias: float = field("m", "This unit's bias")
    min_range: float = field("m", "What is nearer gives no return", minimum=0.0)
    max_range: float = field("m", "Nor what is further; 0 for 65,535 counts", minimum=0.0)
    max_incidence: float = field(
        "rad", "Nor ground that leans further", math.pi / 2, positive=True, maximum=math.pi / 2
    )
    dropouts: float = field("", "The share of returns that are lost", minimum=0.0, maximum=1.0)


class ScanningParameters(LidarParameters):
    scan_time: float = field("s", "For a whole picture, row by row", 1.0, minimum=0.0)


class FlashLidar(Device):
    """A flash lidar: every range at one instant, through a pinhole."""

    Parameters: ClassVar[type[Record]] = LidarParameters
    Output = Pose
    default_rate = 1.0
    unpublished = ("bias",)

    @staticmethod
    def prepare(parameters: LidarParameters, state: Empty, site: Site) -> None:
        p = parameters
        if p.max_range > _MOST_COUNTS * p.resolution:
            least = p.max_range / _MOST_COUNTS
            raise InputError(f"16 bits reach max_range only from {least:.3g} m", key="resolution")
        if p.min_range >= (p.max_range or _MOST_COUNTS * p.resolution):
            raise InputError("must be less than the greatest range", key="min_range")

    @staticmethod
    def sample(
        parameters: LidarParameters, state: Empty, output: Pose, site: Site, world: World
    ) -> None:
        note_pose(output, site, world)

    @staticmethod
    def imager(parameters: LidarParameters, world: World) -> Callable[[Pose], NDArray[Any]]:
        p = parameters
        columns, rows = _offsets(p) * (2 * math.tan(p.field_of_view / 2) / p.width)
        return _Ranger(p, world, unit_vectors(np.column_stack([columns, rows, np.ones(len(rows))])))


class ScanningLidar(FlashLidar):
    """A scanning lidar: one range after another, at even steps of two angles."""

    Parameters = ScanningParameters

    @staticmethod
    def sample(
        parameters: Any,
        state: Empty,
        output: Pose,
        site: Site,
        world: World,
    ) -> None:
        note_pose(output, site, world)
        output.exposure = parameters.scan_time

    @staticmethod
    def imager(parameters: Any, world: World) -> Callable[[Pose], NDArray[Any]]:
        across, down = _offsets(parameters) * (parameters.field_of_view / parameters.width)
        ways = [np.sin(across) * np.cos(down), np.sin(down), np.cos(across) * np.cos(down)]
        return _Ranger(parameters, world, np.column_stack(ways))


def _offsets(p: LidarParameters) -> Reals:
    """Each pixel's column and row, from the middle."""
    rows, columns = np.indices((p.height, p.width)).reshape(2, -1)
    return np.array([columns - (p.width - 1) / 2, rows - (p.height - 1) / 2])


class _Ranger:
    def __init__(self, parameters: LidarParameters, world: World, ways: Reals):
        self._parameters, self._world, self._ways = parameters, world, ways
        self._shares = (np.arange(len(ways)) + 0.5) / len(ways) - 0.5
        self(Pose(attitude=(1, 0, 0, 0)))  # So that nothing is left to compile.

    def truth(self, pose: Pose) -> Truth:
        world, p = self._world, self._parameters
        later = self._shares * pose.exposure if pose.exposure else None
        scene = scene_at(world, pose, pose.sun)
        return truth_of(scene, self._ways.reshape(p.height, p.width, 3), later, world.sun.present)

    def __call__(self, pose: Pose) -> NDArray[np.uint16]:
        p, ways, scene = self._parameters, self._ways, scene_at(self._world, pose, pose.sun)
        later = self._shares * pose.exposure if pose.exposure else None
        ranges, owners, facets = first_hits(scene, ways, later)
        valid = np.ones(len(ways), bool)
        if p.max_incidence < math.pi / 2:
            normals = surface_at(scene, ways, later, (ranges, owners, facets))[2]
            valid &= np.abs((normals * ways).sum(axis=1)) >= math.cos(p.max_incidence)
        if len(self._world.puffs):
            grid = ways.reshape(p.height, p.width, 3)
            echoes = beams_through(self._world, pose, grid, ranges, pose.noise_key)["echo"].ravel()
            ranges, valid = np.minimum(ranges, echoes), valid | (echoes < ranges)
        valid &= (ranges >= p.min_range) & (ranges <= (p.max_range or _MOST_COUNTS * p.resolution))
        random, ranges = np.random.default_rng(pose.noise_key), np.where(valid, ranges, 0.0)
        noise = math.hypot(p.noise, pose.image_noise * p.resolution)
        if noise or p.relative_noise:
            ranges += np.hypot(noise, p.relative_noise * ranges) * random.standard_normal(len(ways))
        if p.dropouts:
            valid &= random.random(len(ways)) >= p.dropouts
        counts = np.rint((ranges + p.bias) / p.resolution + pose.image_bias).clip(1, _MOST_COUNTS)
        return np.asarray(counts * valid, np.uint16).reshape(p.height, p.width)
