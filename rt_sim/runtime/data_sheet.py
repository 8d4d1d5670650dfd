"""What flight software is told before it flies: nominal values, and never the truth.

It holds no state of any vehicle, no unit's own errors, and only a coarse model of the shape.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from rt_sim.geometry.clustering import merge_cells
from rt_sim.geometry.mesh import Mesh, area_vectors, unit_vectors
from rt_sim.geometry.shape import Shape, mesh_of

if TYPE_CHECKING:
    from rt_sim.environment.world import World
    from rt_sim.runtime.simulation import Simulation
    from rt_sim.scenario.schema.devices import DeviceSpec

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
        coarse = _coarsen(world.shape)
        # Five figures of the body's size are ample, and keep the sheet short on a serial line.
        vertices = coarse.vertices.round(4 - math.floor(math.log10(body.radius)))
        shape = {"vertices": vertices.tolist(), "facets": coarse.facets.tolist()}
    return {
        "gm": body.gm,
        "pole": list(body.pole),
        "spin_rate": body.spin_rate,
        "attitude": list(body.initial_attitude),
        "shape": shape,
    }


def _coarsen(shape: Shape) -> Mesh:
    """A few hundred facets. Merging cuts every corner, so a solid is swollen back to its volume."""
    true = mesh_of(shape)
    # A surface crosses about 1.5 cells for each cell's face of its area.
    cell = math.sqrt(1.5 * true.area / _COARSE_VERTICES)
    coarse = Mesh(*merge_cells(true.vertices, true.facets, cell))
    if any((shape.facets.array[f"across_{edge}"] < 0).any() for edge in ("ab", "bc", "ca")):
        return coarse
    # The gradient of the volume with respect to a vertex is a third of its facets' area vectors.
    gradients = np.zeros_like(coarse.vertices)
    np.add.at(gradients, coarse.facets, area_vectors(coarse.vertices[coarse.facets])[:, None] / 3)
    rise = (_volume(true) - _volume(coarse)) / (np.linalg.norm(gradients, axis=1).sum() or math.inf)
    return Mesh(coarse.vertices + rise * unit_vectors(gradients), coarse.facets)


def _volume(mesh: Mesh) -> float:
    return sum(float((area_vectors(c) * c[:, 0]).sum()) for c in mesh.corners()) / 3.0
