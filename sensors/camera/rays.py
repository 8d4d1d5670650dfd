"""Draws the body on the CPU: a ray through each pixel, and another from there to the Sun."""

import math

import numpy as np

from rt_sim.core.kernel import kernel
from rt_sim.core.vectors import Mat3, Vec3
from rt_sim.geometry.queries import ray
from rt_sim.geometry.shape import Shape
from rt_sim.maths.linear import as_mat3, as_vec3, norm, unit
from sensors.camera.reflectance import lunar_lambert
from sensors.camera.view import Picture, View

# A shadow ray starts this share of the distances in play above its facet, clear of rounding.
_LIFT = 1e-12


def trace(shape: Shape, view: View) -> Picture:
    picture = np.zeros((view.height, view.width), np.float32)
    _trace(shape, as_vec3(view.eye), as_mat3(view.rays), as_vec3(view.sun), picture)
    return picture


@kernel
def _trace(shape: Shape, eye: Vec3, rays: Mat3, sun: Vec3, picture: Picture) -> None:
    for row in range(picture.shape[0]):
        for column in range(picture.shape[1]):
            sight = unit(rays @ Vec3(column + 0.5, row + 0.5, 1.0))
            distance, facet = ray(shape, eye, sight, math.inf)
            if facet < 0:
                continue
            normal = shape.facets[facet].normal
            incidence, emission = normal @ sun, -(normal @ sight)
            if incidence > 0.0 and emission > 0.0:
                point = eye + sight * distance + normal * (_LIFT * (norm(eye) + distance))
                if ray(shape, point, sun, math.inf)[1] < 0:
                    picture[row, column] = lunar_lambert(incidence, emission, -(sun @ sight))
