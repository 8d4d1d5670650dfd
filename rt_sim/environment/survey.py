"""What is felt around a body that turns evenly: on its ground, and at its equilibria.

Everything is in the body's own frame, with the centrifugal acceleration.
"""

from typing import NamedTuple

import numpy as np

from rt_sim.environment.field_map import FieldMap, field_map
from rt_sim.environment.world import World, body_rotation, spin
from rt_sim.geometry.mesh import Mesh, Reals, area_vectors, unit_vectors

_BEARINGS, _MOST_STEPS = 24, 60
_BALANCED = 1e-6
"""As a share of the pull at the body's radius; the tree method is as good as this."""


class Ground(NamedTuple):
    """For each facet."""

    acceleration: Reals
    slope: Reals
    """Above a right angle, what lies there falls off."""
    area: Reals
    """As a share of the whole."""


class Equilibrium(NamedTuple):
    position: Reals
    is_inside: bool
    growth_time: float
    """In which a small departure grows by a factor of e; infinite if it is linearly stable."""


def spin_in_body(world: World) -> Reals:
    return np.asarray(np.transpose(body_rotation(world, 0.0)) @ spin(world, 0.0))


def felt_at(world: World, points: Reals) -> FieldMap:
    turning = spin_in_body(world)
    outward = turning @ turning * np.eye(3) - np.outer(turning, turning)
    field, flung = field_map(world, points), points @ outward
    potential = field.potential + 0.5 * (flung * points).sum(axis=1)
    return FieldMap(potential, field.acceleration + flung, field.gradient + outward)


def on_ground(world: World, mesh: Mesh) -> Ground:
    corners = mesh.vertices[mesh.facets]
    areas, felt = area_vectors(corners), felt_at(world, corners.mean(axis=1)).acceleration
    normals = unit_vectors(areas)
    across, into = np.linalg.norm(np.cross(felt, normals), axis=1), -(felt * normals).sum(axis=1)
    sizes = np.linalg.norm(areas, axis=1)
    return Ground(np.linalg.norm(felt, axis=1), np.arctan2(across, into), sizes / sizes.sum())


def synchronous_radius(world: World) -> float:
    rate = world.body.spin_rate
    return float((world.body.gm / rate**2) ** (1 / 3)) if rate else np.inf


def equilibria(world: World) -> list[Equilibrium]:
    """By Newton's method, from rings in the equator. Outermost first."""
    radius, turning = world.body.radius, spin_in_body(world)
    rings = [0.2 * radius, 0.5 * radius, 0.8 * radius, 1.1 * radius]
    rings += [synchronous_radius(world)] if world.body.spin_rate else []
    angles = (np.arange(_BEARINGS) + 0.25) * 2 * np.pi / _BEARINGS
    circle = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(_BEARINGS)])
    points = np.vstack([np.full(3, 1e-3 * radius), *(ring * circle for ring in rings)])
    for _ in range(_MOST_STEPS):
        field = felt_at(world, points)
        steps = -(np.linalg.pinv(field.gradient) @ field.acceleration[..., None])[..., 0]
        most = 0.1 * np.maximum(np.linalg.norm(points, axis=1), radius)
        points += steps * (most / np.maximum(np.linalg.norm(steps, axis=1), most))[:, None]
    field, found = felt_at(world, points), list[Equilibrium]()
    scale = world.body.gm / np.maximum(np.linalg.norm(points, axis=1), radius) ** 2
    for index in np.flatnonzero(np.linalg.norm(field.acceleration, axis=1) < _BALANCED * scale):
        point, gradient = points[index], field.gradient[index]
        if all(np.linalg.norm(point - other.position) > 0.01 * radius for other in found):
            # By Poisson's equation the trace is zero outside, and under -3 GM/R³ inside.
            is_inside = (np.trace(gradient) - 2 * turning @ turning) * radius**3 < -world.body.gm
            found.append(Equilibrium(point, bool(is_inside), _growth_time(gradient, turning)))
    return sorted(found, key=lambda each: -np.linalg.norm(each.position))


def _growth_time(gradient: Reals, turning: Reals) -> float:
    coriolis = 2 * np.cross(turning, np.eye(3))
    roots = np.linalg.eigvals(np.block([[np.zeros((3, 3)), np.eye(3)], [gradient, coriolis]]))
    return float(1 / roots.real.max()) if roots.real.max() > 1e-4 * np.abs(roots).max() else np.inf
