"""The 3-D view: each vehicle's path around the shape, in the body's frame and in the world's."""

from typing import Any

import numpy as np

from rt_sim.runtime.log_reader import Log, Table
from tools.report.thinning import peak_rows

_PATH_BINS = 800


def scene_of(log: Log) -> dict[str, Any]:
    truths = {p.removeprefix("truth/"): t for p, t in log.tables.items() if p.startswith("truth/")}
    frames = {"world": "position"}
    scene: dict[str, Any] = {"shape": None, "sun": log.attributes.get("sun_direction")}
    if (shape := log.shape()) is not None:
        vertices, facets, attributes = shape
        scene["shape"] = {"vertices": list(vertices.T), "facets": list(facets.T)}
        if sampled := log.tables.get("bodies/central_body"):
            last = sampled.read(len(sampled) - 1)["attitude"][0]
            attributes = attributes | {"spin_rate": 0.0, "initial_attitude": last}
        scene["rotation"] = _rotation(attributes, log.end_time).tolist()
        scene["is_vast"] = vertices.dtype == np.float64
        frames = {"body": "body_fixed.position", **frames}
    scene["frames"] = {
        frame: [{"name": name, **_path(log, t, column)} for name, t in truths.items() if len(t)]
        for frame, column in frames.items()
    }
    return scene


def _path(log: Log, table: Table, column: str) -> dict[str, Any]:
    pieces = []
    for block in table.blocks():
        xyz = np.ascontiguousarray(block[column].T)
        kept = peak_rows(block["t"], xyz, max(log.end_time, 1e-9) / _PATH_BINS)
        rows = np.unique(np.concatenate(kept))
        pieces.append(np.vstack([block["t"][rows], xyz[:, rows]]))
    points = np.hstack(pieces)
    t, *position = points[:, np.isfinite(points).all(axis=0)]
    return {"t": t, "position": position}


def _rotation(body: dict[str, Any], t: float) -> Any:
    """R_WA at a time: the first attitude, then the turn about the pole."""
    turn = _about(np.array(body["pole"]), body["spin_rate"] * t)
    w, *axis = body["initial_attitude"]
    sine = float(np.linalg.norm(axis))
    return turn @ _about(np.array(axis) / (sine or 1), 2 * np.arctan2(sine, w))


def _about(axis: Any, angle: float) -> Any:
    """Rodrigues' formula."""
    skew = np.cross(np.eye(3), axis)
    return np.eye(3) + np.sin(angle) * skew + (1 - np.cos(angle)) * skew @ skew
