"""All that a user's device or force model is written with. See docs/devices.md."""

from rt_sim.core.constants import SPEED_OF_LIGHT
from rt_sim.core.device import Device, ForceModel, Gear, Load, Site
from rt_sim.core.errors import InputError
from rt_sim.core.kernel import inline
from rt_sim.core.records import Empty, Record, field
from rt_sim.core.vectors import X_AXIS, Y_AXIS, Z_AXIS, ZERO, Mat3, Quat, Vec3
from rt_sim.environment.gravity import field_at
from rt_sim.environment.sunlight import SUNLIGHT_JOBS, sunlight
from rt_sim.environment.world import World, body_attitude, body_rotation, cast_ray, spin
from rt_sim.geometry.queries import facets_near, nearest, ray
from rt_sim.maths.linear import clamp, cross, norm, transpose, unit
from rt_sim.maths.random import normal, normal3, uniform
from rt_sim.maths.rotations import (
    about,
    angle_between,
    compose,
    conjugate,
    from_rotation_vector,
    matrix,
    rotation_vector,
)

__all__ = [
    "SPEED_OF_LIGHT", "SUNLIGHT_JOBS", "X_AXIS", "Y_AXIS", "ZERO",
    "Z_AXIS", "Device", "Empty", "ForceModel", "Gear", "InputError", "Load", "Mat3", "Quat",
    "Record", "Site", "Vec3", "World", "about", "angle_between", "body_attitude", "body_rotation",
    "cast_ray", "clamp", "compose", "conjugate", "cross", "facets_near", "field", "field_at",
    "from_rotation_vector", "inline", "matrix", "nearest", "norm", "normal", "normal3", "ray",
    "rotation_vector", "spin", "sunlight", "transpose", "uniform", "unit",
]  # fmt: skip
