"""The stage, as web/scene.js takes it."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from tools.loose_ground import Tracks, plots_of, sweep_at
from tools.stage import Stage

if TYPE_CHECKING:
    from rt_sim.training.archive import Archive

_MOST_CELLS, _MOST_BALLS = 30_000, 8000
"""That a page is sent. Of more cells it gets squares of several, and of more balls a share."""


class Scene:
    def __init__(self, archive: Archive):
        self._stage, self._tables = Stage(archive), archive.log.tables
        self._plots = plots_of(archive.log)
        soils = self._plots.keys() - {"sandbox"}
        self._tracks = {path: Tracks(self._tables[f"{path}/cells"]) for path in soils}

    def description(self) -> dict[str, Any]:
        stage = self._stage
        return {
            "vertices": len(stage.shape[0]) if stage.shape else 0,
            "origin": stage.origin,
            "radius": stage.radius,
            "sun": stage.sun,
            "bodies": [dataclasses.asdict(body) | {"size": body.size} for body in stage.bodies],
            "mounts": [dataclasses.asdict(mount) for mount in stage.mounts],
            "plots": [{"name": path, **vars(plot)} for path, plot in self._plots.items()],
            "markers": [{"name": name, **dict(marker)} for name, marker in stage.markers.items()],
        }

    def shape(self) -> bytes:
        """Its vertices from `origin` as float32, and then its facets as uint32; little-endian."""
        if (shape := self._stage.shape) is None:
            return b""
        vertices = shape[0] - self._stage.origin
        return bytes(vertices.astype("<f4").tobytes() + shape[1].astype("<u4").tobytes())

    def moment(self, t: float) -> dict[str, Any] | None:
        moment = self._stage.moment(t)
        return vars(moment) if moment else None

    def trails(self, t: float, have: Mapping[str, int]) -> dict[str, Any]:
        stage = self._stage
        return {v.name: stage.trail(v, t, have.get(v.name, 0)) for v in stage.vehicles}

    def plots(self, t: float, have: Mapping[str, int | None]) -> dict[str, Any]:
        """Those of which the page has another version."""
        news = {}
        for path in self._plots:
            table = self._tables[f"{path}/cells" if path in self._tracks else "sandbox/grains"]
            if (version := table.rows_until(t)) != have.get(path):
                contents = self._cells(path, t) if path in self._tracks else self._grains(t)
                news[path] = {"version": version, **contents}
        return news

    def _cells(self, path: str, t: float) -> dict[str, Any]:
        cells = self._tracks[path].at(t)
        every = math.ceil(math.sqrt(max(len(cells), 1) / _MOST_CELLS))
        cells = cells[(cells["column"] % every == 0) & (cells["row"] % every == 0)]
        places = [(cells[key] + 0.5) * self._plots[path].cell for key in ("column", "row")]
        rows = np.column_stack([*places, cells["ground"], cells["rise"]]).round(5)
        return {"cell": every * self._plots[path].cell, "cells": rows}

    def _grains(self, t: float) -> dict[str, Any]:
        balls, chains = (sweep_at(self._tables[f"sandbox/{n}"], t) for n in ("grains", "chains"))
        chains = chains[np.isin(chains["t"], balls["t"][:1])]
        shown = balls[balls["grain"] % (1 + len(balls) // _MOST_BALLS) == 0]
        shares = chains["force"] / chains["force"].max(initial=1e-300)
        return {
            "grains": len(np.unique(balls["grain"])),
            "balls": np.column_stack([shown["position"], shown["radius"]]).round(5),
            "chains": np.column_stack([chains["start"], chains["end"], shares]).round(5),
        }
