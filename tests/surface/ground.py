"""Bodies over a square of ground, which is turned so that no axis is special."""

import itertools

import numpy as np
from scipy.spatial.transform import Rotation

from tests.rigs import box_inertia, pulled, quaternion, rotation, simulate

TURN = (0.3, -0.5, 0.2)
TO_WORLD = Rotation.from_rotvec(TURN)
EDGES = np.array([0.3, 0.2, 0.1])
CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3))) * EDGES
BOX = {"mass": 12, "inertia": box_inertia(12, EDGES), "collider": {"box": EDGES.tolist()}}
MICRO_G = 1e-4


def ball(radius):
    return {"mass": 0.5, "inertia": [0.2 * radius**2] * 3, "collider": {"sphere": radius}}


def flat(x, y):
    return 0.0


def placed(body, position, velocity=(0, 0, 0), tilt=(0, 0, 0), spin=(0, 0, 0), g=None):
    """With every vector in the ground's own axes."""
    vehicle = body | {
        "position": TO_WORLD.apply(position).tolist(),
        "velocity": TO_WORLD.apply(velocity).tolist(),
        "attitude": quaternion((TO_WORLD * Rotation.from_rotvec(tilt)).as_rotvec()),
        "angular_velocity": list(spin),
    }
    if g is not None:
        vehicle["forces"] = pulled(TO_WORLD.apply(g))
    return vehicle


def over(ground, *start, rate=100, law="compliant", tables=(), **more):
    contact = {"law": law} if isinstance(law, str) else law
    vehicles = {"a": placed(*start, **more)}
    return simulate(rate, central_body=ground, vehicles=vehicles, contact=contact, **dict(tables))


def local(vector):
    return TO_WORLD.inv().apply(np.array(vector))


def corners_of(sim):
    return local(sim.vehicles["a"].position + CORNERS @ rotation(sim.vehicles["a"].attitude).T)


def valley(x, y):
    return 0.7 * abs(x)


def rough(x, y):
    return 0.25 * (x * x + y * y) + 0.08 * np.sin(37 * x + 11 * y) * np.cos(23 * y)
