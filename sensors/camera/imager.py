"""Turns a camera's exposures into images."""

import logging
import math
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from rt_sim.environment.world import World
from rt_sim.geometry.lens import sight_of
from rt_sim.geometry.mesh import Reals, unit_vectors
from rt_sim.geometry.queries import is_inside
from rt_sim.maths.linear import transpose
from rt_sim.maths.rotations import matrix
from sensors.camera.detector import Detector
from sensors.camera.device import Exposure
from sensors.camera.dust import beams_through, has_dust
from sensors.camera.parameters import CameraParameters, derive
from sensors.camera.renderer import Renderer
from sensors.camera.scene import first_hits
from sensors.camera.truth import Truth, truth_of
from sensors.camera.view import Picture

_BLINDING = 1e30  # Electrons: more than any well holds, and fewer than overflow a float32.
_HAZE_SAMPLES = 192
"""Along the picture's longer side."""

_notices = logging.getLogger("neohil")


class Imager:
    """Once made, it has nothing left to compile."""

    def __init__(self, camera: CameraParameters, world: World):
        derive(camera)
        self._camera, self._world = camera, world
        self.renderer, self._detector = Renderer(camera, world), Detector(camera)
        self._buried = False
        self._vignette: Picture | None = None
        if camera.vignetting:
            ways = sight_of(self.renderer.lens, *np.ogrid[: camera.height, : camera.width][::-1])
            self._vignette = (np.linalg.norm(ways, axis=2) ** -camera.vignetting).astype(np.float32)
        if not world.sun.present:
            _notices.warning("its images are dark but for stars, since the scenario has no [sun]")
        elif not (len(world.shape.facets) or len(world.props)):
            _notices.warning("its images are dark but for stars, since nothing has a shape")
        self._warm_up()

    def __call__(self, exposure: Exposure) -> NDArray[Any]:
        """The whole detector, with zeros outside the window."""
        camera, window = self._camera, self.renderer.window_of(exposure)
        part = np.s_[
            window.row : window.row + window.height, window.column : window.column + window.width
        ]
        electrons = self.radiance(exposure)
        electrons *= (white := min(exposure.white_level, _BLINDING))
        if camera.stars and not self._buried:
            self.renderer.add_stars(electrons, exposure)
        if has_dust(self._world) and not self._buried:
            passed, glow = self.haze(exposure)
            electrons = electrons * passed[part] + glow[part] * np.float32(white)
        if self._vignette is not None:
            electrons *= self._vignette[part]
        counts = self._detector.read_out(electrons, exposure, part)
        if counts.shape == (camera.height, camera.width):
            return counts
        whole = np.zeros((camera.height, camera.width), counts.dtype)
        whole[part] = counts
        return whole

    def radiance(self, exposure: Exposure) -> Picture:
        """The radiance factor, I/F, in each pixel of the window."""
        eye = transpose(matrix(exposure.body_attitude)) @ exposure.position
        was_buried, self._buried = (
            self._buried,
            self.renderer.is_closed and is_inside(self._world.shape, eye, np.inf),
        )
        if not self._buried:
            return np.ascontiguousarray(self.renderer.radiance(exposure))
        if not was_buried:
            _notices.warning(
                "it is inside the central body, so its images are dark; "
                "check its position and that of its vehicle"
            )
        window = self.renderer.window_of(exposure)
        return np.zeros((window.height, window.width), np.float32)

    def haze(self, exposure: Exposure) -> tuple[Picture, Picture]:
        """For each pixel of the detector: the share of light that dust passes, and its own I/F."""
        size = self._camera.width, self._camera.height
        coarse = [math.ceil(each * min(_HAZE_SAMPLES / max(size), 1)) for each in size]
        columns, rows = (
            (np.arange(few) + 0.5) * many / few - 0.5
            for few, many in zip(coarse, size, strict=True)
        )
        ways = unit_vectors(sight_of(self.renderer.lens, columns, rows[:, None]))
        limits = first_hits(self.renderer.scene_of(exposure), ways.reshape(-1, 3))[0]
        beams = beams_through(self._world, exposure, ways, limits)
        passed = np.exp(-beams["depth"])
        glow = (1 - passed) * beams["glow"] / beams["depth"].clip(1e-300)
        return _enlarged(passed, size), _enlarged(glow, size)

    def truth(self, exposure: Exposure) -> Truth:
        """At the centre of each pixel of the whole detector."""
        rows, columns = np.indices((self._camera.height, self._camera.width), float)
        ways = sight_of(self.renderer.lens, columns, rows)
        scene, later = self.renderer.scene_of(exposure), self.renderer.delays_of(rows.ravel())
        return truth_of(scene, ways, later, self._world.sun.present)

    def _warm_up(self) -> None:
        """A small window of a far view calls all that a picture can."""
        trial = Exposure(
            position=(0, 0, -1e9), attitude=(1, 0, 0, 0), exposure=1e9 / self._camera.sensitivity
        )
        trial.window.width = trial.window.height = 1
        self(trial)
        if len(self._world.puffs):
            self.haze(trial)


def _enlarged(values: Reals, size: tuple[int, int]) -> Picture:
    picture = PIL.Image.fromarray(values.astype(np.float32))
    return np.asarray(picture.resize(size, PIL.Image.Resampling.BILINEAR))
