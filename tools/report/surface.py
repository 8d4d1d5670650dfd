"""The report's account of vehicles whose motion is prescribed: each one's route, or its sky."""

import math
from typing import Any

import numpy as np

from rt_sim import analysis
from rt_sim.core.errors import InputError
from rt_sim.core.vectors import Quat, Vec3
from rt_sim.geometry.mesh import unit_vectors
from rt_sim.geometry.packets import cast
from rt_sim.geometry.shape import Shape
from rt_sim.maths.compass import compass
from rt_sim.maths.linear import as_vec3
from rt_sim.maths.rotations import matrix
from rt_sim.runtime.log_reader import Log
from tools.report.relief import shaded, sky_figure

_MOST_VEHICLES, _PIXELS, _MOST_ROWS = 4, 400, 3000


def surfaces_of(log: Log, scenario: dict[str, Any]) -> list[dict[str, Any]]:
    vehicles = scenario.get("vehicles", {})
    names = [
        n
        for n, v in vehicles.items()
        if v.get("motion") == "prescribed" and log.tables[f"truth/{n}"]
    ]
    shape = analysis.shape_of(log) if names else None
    return [
        {"vehicle": name}
        | (
            _route(log, name, shape)
            if f"routes/{name}" in log.tables
            else _sky(log, name, vehicles[name], shape)
        )
        for name in names[:_MOST_VEHICLES]
        if shape
    ]


def _rows(log: Log, path: str) -> Any:
    return log.tables[path].read(step=1 + len(log.tables[path]) // _MOST_ROWS)


def _sky(log: Log, name: str, vehicle: dict[str, Any], shape: Shape) -> dict[str, Any]:
    first = log.tables[f"truth/{name}"].read(0, 1)[0]
    place, R_WB = first["body_fixed.position"], matrix(Quat(*first["attitude"]))
    # The eye's height along the radius, which is the same in any frame.
    rise = unit_vectors(first["position"]) @ (R_WB @ Vec3(*vehicle.get("sight_from", (0, 0, 0))))
    try:
        found = analysis.horizon(shape, place + unit_vectors(place) * rise)
    except InputError:  # The log's ground is coarser, and may lie over a low eye.
        return {}
    sights = {
        n: _rows(log, p) for n in ("sun", "earth") if (p := f"sight/{n}/{name}") in log.tables
    }
    return {
        "sky": sky_figure(found, {n: (r["azimuth"], r["elevation"]) for n, r in sights.items()})
    }


def _route(log: Log, name: str, shape: Shape) -> dict[str, Any]:
    places = _rows(log, f"truth/{name}")["body_fixed.position"]
    centre = (places.min(axis=0) + places.max(axis=0)) / 2
    axes, radius = np.array(compass(as_vec3(centre))), np.linalg.norm(places, axis=1).mean()
    local = unit_vectors(places) @ axes.T
    if local[:, 2].min() < 0.5:  # It goes too far round the body for one flat picture.
        return {}
    flat = radius * local[:, :2] / local[:, 2:]
    size = max(2.4 * np.abs(flat).max(), 1e-5 * radius)
    steps = (np.arange(_PIXELS) - (_PIXELS - 1) / 2) * size / _PIXELS
    ways = unit_vectors(
        radius * axes[2] + steps[:, None] * axes[0] - steps[:, None, None] * axes[1]
    ).reshape(-1, 3)
    reach = 2 * np.abs(shape.vertices.array).max()
    radii = reach - cast(shape, ways * reach, -ways)[0].reshape(_PIXELS, _PIXELS)
    points = (_PIXELS * (0.5 + flat * (1, -1) / size)).round(1)
    is_dark = np.zeros(len(points), bool)
    if (path := f"sight/sun/{name}") in log.tables:
        is_dark = np.resize(~_rows(log, path)["visible"], len(points))
    last = log.tables[f"routes/{name}"].read(-1)[0]
    return {
        "address": shaded(np.where(radii > 0, radii, math.nan), size / _PIXELS),
        "size": size,
        "path": " ".join(f"{x},{y}" for x, y in points.tolist()),
        "dark": np.unique(points[is_dark].round(), axis=0).tolist(),
        "start": points[0].tolist(),
        "totals": {key: float(last[key]) for key in ("distance", "climbed", "energy")},
    }
