"""Safety maps: a grid of drops, laid over the ground beneath it."""

from __future__ import annotations

import numpy as np

from rt_sim.geometry.mesh import Reals, unit_vectors
from rt_sim.geometry.packets import cast
from rt_sim.geometry.shape import Shape
from rt_sim.scenario.units import Refusal
from tools.campaign.results import Results

_POINTS, _MARGIN = 121, 0.15


def check_map(results: Results) -> None:
    metrics = results.sheets["metrics"].columns
    for key, name in results.facts["campaign"].get("map", {}).items():
        if key in ("start", "touch", "rest") and (metrics[name].unit, metrics[name].shape) != (
            "m",
            (3,),
        ):
            raise Refusal("must name a metric that is a body-fixed position", f"map.{key}")
        if key == "time" and metrics[name].shape:
            raise Refusal("must name a metric that is one number", f"map.{key}")


def terrain_under(results: Results, shape: Shape) -> dict[str, Reals]:
    """The plane of the starts, and the ground's height from it. Empty until there is one."""
    if not (names := results.facts["campaign"].get("map")):
        return {}
    grid = np.column_stack([results.column("inputs", names[key]) for key in ("across", "up")])
    starts = results.column("metrics", names["start"])
    known = np.isfinite(starts).all(axis=1)
    terms = np.column_stack([grid, np.ones(len(grid))])[known]
    if len(terms) < 3 or np.linalg.matrix_rank(terms) < 3:
        return {}
    plane = np.linalg.lstsq(terms, starts[known])[0]
    down = unit_vectors(np.cross(plane[0], plane[1]))
    down *= -1 if down @ starts[known].mean(axis=0) > 0 else 1
    room = _MARGIN * np.ptp(grid, axis=0)
    across, up = np.linspace(grid.min(axis=0) - room, grid.max(axis=0) + room, _POINTS).T
    origins = plane[2] + across[None, :, None] * plane[0] + up[:, None, None] * plane[1]
    depths = cast(shape, origins.reshape(-1, 3), down)[0].reshape(_POINTS, _POINTS)
    heights = np.where(np.isfinite(depths), -depths, np.nan)
    return {"plane": plane, "across": across, "up": up, "heights": heights}


def on_the_map(results: Results, which: str) -> Reals:
    """Each case's start, touch or rest, in the two inputs of the grid."""
    plane, name = results.terrain["plane"], results.facts["campaign"]["map"][which]
    return np.asarray((results.column("metrics", name) - plane[2]) @ np.linalg.pinv(plane[:2]))


def displacements(results: Results) -> Reals:
    """From its start to its rest, along the map's plane."""
    moved = on_the_map(results, "rest") - on_the_map(results, "start")
    return np.asarray(np.linalg.norm(moved @ results.terrain["plane"][:2], axis=1))
