"""One picture's geometry, in the frame of the body that it shows."""

import dataclasses
import math

import numpy as np
from numpy.typing import NDArray

from rt_sim.core.vectors import Vec3
from rt_sim.maths.rotations import matrix
from sensors.camera.device import CameraParameters, Exposure

Floats = NDArray[np.float64]
Picture = NDArray[np.float32]
"""A radiance factor, I/F, for each row and column, for an albedo of 1."""


@dataclasses.dataclass(frozen=True)
class View:
    width: int
    height: int
    focal_length: float
    """In pixels."""
    eye: Floats
    """p_AS, the pinhole."""
    rotation: Floats
    """R_AS."""
    sun: Floats
    """The unit vector toward the Sun."""

    @classmethod
    def of(cls, camera: CameraParameters, exposure: Exposure, sun_W: Vec3) -> "View":
        R_AW = np.array(matrix(exposure.body_attitude)).T
        return cls(
            camera.width,
            camera.height,
            focal_length=0.5 * camera.width / math.tan(0.5 * camera.field_of_view),
            eye=R_AW @ exposure.position,
            rotation=R_AW @ matrix(exposure.attitude),
            sun=R_AW @ sun_W,
        )

    @property
    def rays(self) -> Floats:
        """Takes (x, y, 1) to the line of sight that advances one unit along the boresight.

        x and y count pixels from the picture's outer corner, so a pixel's centre is at a half.
        """
        f = self.focal_length
        return self.rotation @ [[1, 0, -self.width / 2], [0, 1, -self.height / 2], [0, 0, f]] / f
