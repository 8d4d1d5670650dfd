"""What flight software is told before it flies: nominal values, and never the truth.

It holds no state of any vehicle, no unit's own errors, and only a coarse model of the shape.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from rt_sim.environment.world import World
    from rt_sim.runtime.simulation import Simulation
    from rt_sim.scenario.schema.devices import DeviceSpec

Points = NDArray[np.float64]

FORMAT = 1
_COARSE_VERTICES = 220


def data_sheet(sim: Simulation) -> dict[str, Any]:
    """Plain JSON in SI. docs/flight-software.md lists the keys."""
    scenario, world = sim.scenario, sim.world
    software = scenario.flight_software
    vehicle_keys = {"mass", "inertia", "center_of_mass", "propellant", "stowed_on"}
    return {
        "format": FORMAT,
        "vehicles": {
            name: vehicle.model_dump(mode="json", include=vehicle_keys)
            for name, vehicle in scenario.vehicles.items()
        },
        "devices": {
            f"{owner}.{name}": _device(owner, spec, scenario.sim.rate)
            for owner, vehicle in scenario.vehicles.items()
            for name, spec in vehicle.devices.items()
        },
        "tethers": {
            name: tether.model_dump(mode="json", exclude={"deployed", "segments"})
            for name, tether in scenario.tethers.items()
        },
        "sun": (
            {"direction": list(world.sun.direction), "distance": world.sun.distance}
            if world.sun.present
            else None
        ),
        "body": _body(world) if world.body.present else None,
        "settings": software.settings if software else {},
    }


def _device(vehicle: str, spec: DeviceSpec, frame_rate: float) -> dict[str, Any]:
    parameters = spec.parameters
    return {
        # A user's type is "file.py:Name", whose path means nothing on a flight computer.
        "type": spec.type.rpartition(":")[2],
        "vehicle": vehicle,
        "link": spec.link,
        "rate": spec.rate or frame_rate,
        "latency": spec.latency,
        "position": list(spec.position),
        "attitude": list(spec.attitude),
        "tether": spec.tether,
        "parameters": {
            name: np.asarray(getattr(parameters, name)).tolist()
            for name in parameters.fields
            if name not in spec.kind.unpublished
        },
    }


def _body(world: World) -> dict[str, Any]:
    body, shape = world.body, None
    if len(world.shape.facets):
        corners = np.column_stack([world.shape.facets.array[corner] for corner in "abc"])
        vertices, facets = coarsen(world.shape.vertices.array, corners)
        if all((world.shape.facets.array[f"across_{e}"] >= 0).all() for e in ("ab", "bc", "ca")):
            vertices = _swollen(vertices, facets, _volume(world.shape.vertices.array, corners))
        # Five figures of the body's size are ample, and keep the sheet short on a serial line.
        decimals = 4 - math.floor(math.log10(body.radius))
        shape = {"vertices": vertices.round(decimals).tolist(), "facets": facets.tolist()}
    return {
        "gm": body.gm,
        "pole": list(body.pole),
        "spin_rate": body.spin_rate,
        "attitude": list(body.initial_attitude),
        "shape": shape,
    }


def coarsen(vertices: Points, facets: NDArray[Any]) -> tuple[Points, NDArray[np.int64]]:
    """A few hundred facets, by merging the vertices in each cell of a grid.

    This is Rossignac and Borrel's vertex clustering (1993). It keeps hollows and opens no hole.
    """
    area = np.linalg.norm(_area_vectors(vertices, facets), axis=1).sum()
    # A surface crosses about 1.5 cells for each cell's face of its area.
    cell = math.sqrt(1.5 * area / _COARSE_VERTICES)
    cells = ((vertices - vertices.min(axis=0)) / cell).astype(np.int64)
    keys = np.ravel_multi_index(tuple(cells.T), tuple(cells.max(axis=0) + 1))
    _, cluster, counts = np.unique(keys, return_inverse=True, return_counts=True)
    means = np.column_stack([np.bincount(cluster, part) / counts for part in vertices.T])
    merged = cluster[facets]
    return means, merged[(merged != np.roll(merged, 1, axis=1)).all(axis=1)]


def _swollen(vertices: Points, facets: NDArray[Any], volume: float) -> Points:
    """Merging cuts every corner; this moves the surface out evenly to enclose the true volume."""
    areas = _area_vectors(vertices, facets)
    normals = np.zeros_like(vertices)
    np.add.at(normals, facets, areas[:, None])
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    if not lengths.any():
        return vertices
    # The gradient of the volume with respect to a vertex is a third of its summed area vectors.
    rise = (volume - _volume(vertices, facets)) / (lengths.sum() / 3.0)
    return vertices + rise * np.divide(normals, lengths, out=normals, where=lengths > 0.0)


def _area_vectors(vertices: Points, facets: NDArray[Any]) -> Points:
    a, b, c = (vertices[facets[:, corner]] for corner in range(3))
    return 0.5 * np.cross(b - a, c - a)


def _volume(vertices: Points, facets: NDArray[Any]) -> float:
    return float((_area_vectors(vertices, facets) * vertices[facets[:, 0]]).sum() / 3.0)
