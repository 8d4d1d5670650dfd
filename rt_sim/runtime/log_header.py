"""What a run's log holds from the start: its tables, its inputs and the body's shape."""

from __future__ import annotations

import datetime
import importlib.metadata
import json
import uuid
from typing import TYPE_CHECKING, Any

import numpy as np

from rt_sim.core.records import Record
from rt_sim.environment.regolith import Plot
from rt_sim.geometry.clustering import Triangles, lighten, lighten_in_proportion
from rt_sim.geometry.shape import mesh_of
from rt_sim.runtime.checkpoints.overrides import HOME
from rt_sim.runtime.log_format import (
    COLLIDERS,
    EVENT_TABLE,
    EVENTS,
    IMAGE_INDEX,
    IMAGERS,
    Header,
    TableSpec,
)
from rt_sim.runtime.scenery import triangles_of

if TYPE_CHECKING:
    from rt_sim.runtime.simulation import Simulation
    from rt_sim.scenario.schema.bench import Bench
    from rt_sim.scenario.schema.scenario import Scenario

MOST_FACETS = 100_000


def image_paths(camera: str) -> tuple[str, str]:
    """Where a camera's index and its pictures lie."""
    group = f"images/{camera.replace('.', '/')}"
    return f"{group}/index", f"{group}/pixels"


def planned_end(scenario: Scenario) -> float:
    """When the scenario ends, if the run is not shortened."""
    return max(scenario.stated_duration, scenario.sim.duration)


def tables_of(sim: Simulation) -> dict[str, TableSpec]:
    """The tables that a simulation has on any bench."""
    tables = {
        path: TableSpec(s.dtype, s.units, s.meanings, s.choices) for path, s in sim.streams.items()
    }
    indexes = {image_paths(camera)[0]: IMAGE_INDEX for camera in _cameras(sim)}
    return {**tables, **indexes, EVENTS: EVENT_TABLE}


def header_of(sim: Simulation, bench: Bench | None, tables: dict[str, TableSpec]) -> Header:
    scenario = sim.scenario
    attributes: dict[str, Any] = {
        "neohil": importlib.metadata.version("neohil"),
        "created": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "name": _storable(scenario.name),
        "seed": scenario.sim.seed,
        "rate": scenario.sim.rate,
        "planned_end": planned_end(scenario),
        "id": uuid.uuid4().hex,
        "start_time": sim.time,
        "real": json.dumps(sim.real),
        "home": _storable(HOME),
    }
    if plots := _plots_of(sim):
        attributes["plots"] = json.dumps(plots)
    if bench:
        attributes["bench"] = _storable(bench.name)
    if sim.world.sun.present:
        attributes["sun_direction"] = tuple(sim.world.sun.direction)
    texts = {"scenario": scenario.resolved_toml(), "bench": bench.resolved_toml() if bench else ""}
    texts[IMAGERS] = json.dumps({name: numbers_of(p) for name, p in _cameras(sim).items()})
    pictures = {
        image_paths(name)[1]: np.dtype(("u1" if p.bit_depth <= 8 else "u2", (p.height, p.width)))
        for name, p in _cameras(sim).items()
    }
    texts = {name: _storable(text) for name, text in texts.items()}
    return Header(attributes, texts, tables, pictures, *_shape_of(sim), _colliders_of(sim))


def numbers_of(parameters: Record) -> dict[str, float]:
    """Those that are single numbers, with the ones that follow from others filled in."""
    values = {key: np.asarray(getattr(parameters, key)) for key in parameters.fields}
    return {key: v.item() for key, v in values.items() if not v.shape and v.dtype.kind in "biuf"}


def _storable(text: str) -> str:
    """A file's name may not be UTF-8, which HDF5's strings must be."""
    return text.encode(errors="replace").decode()


def _cameras(sim: Simulation) -> dict[str, Any]:
    return {name: v.parameters for name, v in sim.devices.items() if v.kind.imager is not None}


def _plots_of(sim: Simulation) -> dict[str, Any]:
    def terms(plot: Plot) -> dict[str, Any]:
        return {key: getattr(plot, key) for key in ("origin", "axes", "radius", "depth")}

    soils = zip(sim.scenario.soils, sim.world.soils, strict=True)
    plots = {f"soils/{name}": terms(soil.plot) | {"cell": soil.cell} for name, soil in soils}
    return plots | ({"sandbox": terms(sim.model.sandbox.venue.plot)} if sim.sandbox else {})


def _colliders_of(sim: Simulation) -> dict[str, Any]:
    bodies: dict[str, list[Any]] = {}
    for index, piece in enumerate(sim.layout.colliders):
        bodies.setdefault(piece.part.name, []).append(triangles_of(sim.model.collisions, index))
    return {f"{COLLIDERS}/{name}": np.vstack(each, dtype="f4") for name, each in bodies.items()}


def _shape_of(sim: Simulation) -> tuple[Triangles | None, dict[str, Any]]:
    body = sim.scenario.central_body
    if body is None or len(sim.world.shape.facets) == 0:
        return None, {}
    world, facets = sim.world, sim.world.shape.facets
    # Reducing it again would only give a worse form of the shape that was subdivided.
    is_divided = body.subdivisions and not (body.patches or body.gravity_shape)
    mesh = mesh_of(world.gravity_shape if is_divided and len(facets) > MOST_FACETS else world.shape)
    thin = lighten_in_proportion if body.terrain else lighten
    vertices, corners = thin(mesh.vertices, mesh.facets, MOST_FACETS)
    attributes = {
        "made": body.source is None,
        "source": _storable(body.source.name if body.source else str(body.shape)),
        "simulated_facets": len(facets),
        "pole": tuple(sim.world.body.pole),
        "spin_rate": sim.world.body.spin_rate,
        "initial_attitude": tuple(sim.world.body.initial_attitude),
    }
    # Single precision is 12 cm on the Moon.
    return (vertices.astype("f8" if body.terrain else "f4"), corners.astype("i4")), attributes
