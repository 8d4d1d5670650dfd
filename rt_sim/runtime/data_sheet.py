"""What flight software is told before it flies: nominal values, and never the truth.

It holds no state of any vehicle, no unit's own errors, and only a coarse model of the shape.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from rt_sim.geometry.clustering import lighten
from rt_sim.geometry.mesh import Mesh, Reals, area_vectors, unit_vectors
from rt_sim.geometry.shape import mesh_of
from rt_sim.runtime.site_map import site_map
from rt_sim.scenario.schema.scenario import MAIN_COMPUTER, Scenario

if TYPE_CHECKING:
    from rt_sim.environment.world import World
    from rt_sim.runtime.simulation import Simulation
    from rt_sim.scenario.schema.devices import DeviceSpec
    from rt_sim.scenario.schema.vehicles import Vehicle

FORMAT = 1
_MOST_FACETS = 640
_FIT_POINTS, _FIT_PASSES = 4000, 5


def data_sheet(sim: Simulation, computer: str = MAIN_COMPUTER) -> dict[str, Any]:
    """Plain JSON in SI. docs/flight-software.md lists the keys."""
    world = sim.world
    sun = {"direction": list(world.sun.direction), "distance": world.sun.distance}
    software = sim.scenario.computers.get(computer)
    return vehicles_sheet(sim.scenario, computer) | {
        "map": site_map(sim.scenario, world, software.map) if software and software.map else None,
        "sun": sun if world.sun.present else None,
        "body": _body(sim.scenario, world) if world.body.present else None,
    }


def vehicles_sheet(scenario: Scenario, computer: str) -> dict[str, Any]:
    """The part that needs no simulation. It has the devices of that computer's vehicles alone."""
    software = scenario.computers.get(computer)
    return {
        "format": FORMAT,
        "vehicles": {name: _vehicle(vehicle) for name, vehicle in scenario.vehicles.items()},
        "devices": {
            f"{owner}.{name}": _device(owner, spec, scenario.sim.rate)
            for owner, vehicle in scenario.vehicles.items()
            for name, spec in vehicle.devices.items()
            if software is None or scenario.computer_of(owner) == computer
        },
        "tethers": {
            name: tether.model_dump(mode="json", exclude={"deployed", "segments"})
            for name, tether in scenario.tethers.items()
        },
        "settings": software.settings if software else {},
    }


def _vehicle(vehicle: Vehicle) -> dict[str, Any]:
    own = {"mass", "inertia", "center_of_mass", "stowed_on"}
    start = {"initial", "initial_rate"}
    left_out: dict[str, Any] = {
        "links": {*start, "collider", "colliders"},
        "modes": start,
        "tanks": {"slosh": start},
    }
    sheet = vehicle.model_dump(mode="json", include=own)
    for table, keys in left_out.items():
        parts = getattr(vehicle, table).items()
        sheet[table] = {name: part.model_dump(mode="json", exclude=keys) for name, part in parts}
    battery = vehicle.battery and vehicle.battery.model_dump(mode="json", exclude={"charge"})
    return sheet | {"battery": battery, "propellant": vehicle.propellant}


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
        "payload": spec.payload,
        "tank": spec.tank,
        "power": spec.power,
        "parameters": {
            name: np.asarray(getattr(parameters, name)).tolist()
            for name in parameters.fields
            if name not in spec.kind.unpublished
        },
    }


def _body(scenario: Scenario, world: World) -> dict[str, Any]:
    body, shape = world.body, None
    if len(world.shape.facets):
        # A fine patch would draw most of the facets to itself.
        is_refined = scenario.central_body and scenario.central_body.is_refined
        is_refined = is_refined or len(world.bedrock.facets) > 0
        coarse = _coarsen(mesh_of(world.gravity_shape if is_refined else world.shape))
        # Five figures of the body's size are ample, and keep the sheet short on a serial line.
        vertices = coarse.vertices.round(4 - math.floor(math.log10(body.radius)))
        shape = {"vertices": vertices.tolist(), "facets": coarse.facets.tolist()}
    return {
        "gm": body.gm,
        "radius": body.radius,
        "pole": list(body.pole),
        "spin_rate": body.spin_rate,
        "attitude": list(body.initial_attitude),
        "shape": shape,
    }


def _coarsen(true: Mesh) -> Mesh:
    """A few hundred facets that lie, on average, at the height of the ground around each.

    Merging vertices cuts every corner, which would bias each range and each outline the same way.
    """
    if len(true.facets) <= _MOST_FACETS:
        return true
    coarse = Mesh(*lighten(true.vertices, true.facets, _MOST_FACETS))
    ground = _points_on(true)
    centres = coarse.vertices[coarse.facets].mean(axis=1)
    half_squares = 0.5 * (centres**2).sum(axis=1)
    batches = np.array_split(ground, _FIT_POINTS // 100)  # Small enough to stay in the cache.
    nearest = np.concatenate([(part @ centres.T - half_squares).argmax(axis=1) for part in batches])
    under = coarse.facets[nearest]
    counts = np.bincount(under.ravel(), minlength=len(coarse.vertices)) + 1.0
    vertices = coarse.vertices
    for _ in range(_FIT_PASSES):
        normals = unit_vectors(area_vectors(vertices[under]))
        gaps = normals * ((ground - vertices[under[:, 0]]) * normals).sum(axis=1, keepdims=True)
        moves = [np.bincount(under.ravel(), part.repeat(3), len(counts)) for part in gaps.T]
        vertices = vertices + (moves / counts).T
    return Mesh(vertices, coarse.facets)


def _points_on(mesh: Mesh) -> Reals:
    """Centres of facets, spread evenly by area."""
    corners = mesh.vertices[mesh.facets[:: max(len(mesh.facets) // (4 * _FIT_POINTS), 1)]]
    areas = np.linalg.norm(area_vectors(corners), axis=1).cumsum()
    evenly = (np.arange(_FIT_POINTS) + 0.5) * areas[-1] / _FIT_POINTS
    return np.asarray(corners[np.searchsorted(areas, evenly)].mean(axis=1))
