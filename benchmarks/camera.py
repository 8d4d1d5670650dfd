"""Images a second at 1024², from the pose to the counts, with shadows and noise."""

import math
import time

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.rows import Row
from benchmarks.shapes import itokawa
from rt_sim.core.errors import RunError
from rt_sim.environment.world import CentralBody, Sun, World
from rt_sim.geometry.shape import prepare_shape
from sensors.camera.context import describe_opengl
from sensors.camera.device import RENDERERS, CameraParameters, Exposure
from sensors.camera.imager import Imager

GOAL = 10.0
POSES = 24
ALBEDO = 0.25


def run() -> list[Row]:
    available, driver = describe_opengl()
    if not available:
        raise RunError(driver)
    name, mesh = itokawa(stand_in_facets=81_920)
    # The camera looks along +y, with the Sun 50° round from it, so that shadows are long.
    phase = math.radians(50)
    world = World(
        body=CentralBody(present=True, albedo=ALBEDO),
        shape=prepare_shape(mesh),
        sun=Sun(present=True, direction=(math.sin(phase), -math.cos(phase), 0.0)),
    )
    camera = CameraParameters(
        width=1024, height=1024, bit_depth=12, shot_noise=True, read_noise=20.0
    )
    camera.renderer = RENDERERS.index("opengl")
    imager = Imager(camera, world)
    rows = []
    for framing, distance in (("across the width", 1200.0), ("filling the frame", 450.0)):
        exposures = [_exposure(distance, pose, camera) for pose in range(POSES)]
        rate = max(_images_a_second(imager, exposures) for _ in range(3))
        case = f"1024², shadows, {name} {framing}, {driver.split()[0]}"
        rows.append(Row(case, rate, GOAL, "10 images a second", "images/s", rate / GOAL, 1.0))
    return rows


def _exposure(distance: float, pose: int, camera: CameraParameters) -> Exposure:
    """The body turns once in the course of the poses."""
    turns = Rotation.from_rotvec([[-math.pi / 2, 0, 0], [0, 0, math.tau * pose / POSES]])
    attitude, body_attitude = np.roll(turns.as_quat(), 1, axis=1)
    return Exposure(
        position=(0.0, -distance, 0.0),
        attitude=attitude,
        body_attitude=body_attitude,
        white_level=0.6 * camera.full_well / ALBEDO,
        noise_key=pose,
    )


def _images_a_second(imager: Imager, exposures: list[Exposure]) -> float:
    # By the wall clock, since llvmpipe draws on every core and a GPU uses little of any.
    start = time.perf_counter()
    for exposure in exposures:
        imager(exposure)
    return len(exposures) / (time.perf_counter() - start)
