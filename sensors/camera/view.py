"""One picture's geometry, for OpenGL, in the central body's frame."""

import dataclasses

import numpy as np
from numpy.typing import NDArray

from rt_sim.geometry.mesh import Reals

Picture = NDArray[np.float32]


@dataclasses.dataclass(frozen=True)
class View:
    width: int
    height: int
    focal_length: float
    """In pixels."""
    eye: Reals
    """p_AS, the pinhole."""
    rotation: Reals
    """R_AS."""
    sun: Reals
    """The unit vector toward the Sun."""

    @property
    def rays(self) -> Reals:
        """Takes (x, y, 1) to the line of sight that advances one unit along the boresight.

        x and y count pixels from the picture's outer corner, so a pixel's centre is at a half.
        """
        f = self.focal_length
        return self.rotation @ [[1, 0, -self.width / 2], [0, 1, -self.height / 2], [0, 0, f]] / f
