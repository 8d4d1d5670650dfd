"""What there is to draw of a run, and where it all was at some time. It needs only the log."""

from __future__ import annotations

import dataclasses
import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rt_sim.geometry import primitives
from rt_sim.runtime.log_format import SAME_TIME
from rt_sim.scenario.schema.base import UNTURNED

if TYPE_CHECKING:
    from rt_sim.runtime.log_reader import Table
    from rt_sim.training.archive import Archive

Floats = NDArray[np.float64]
_AFTERGLOW = 0.3
"""Seconds for which a firing shows, so that a pulse between two views is not missed."""
_TRAIL_POINTS, _MOST_PARTICLES = 2000, 5000


@dataclasses.dataclass(frozen=True)
class Body:
    """A vehicle or a link."""

    name: str
    table: str
    parent: str | None
    triangles: Floats
    """Its colliders', in its own frame; with none, those of a box of the same inertia."""

    @property
    def size(self) -> float:
        return math.hypot(*np.ptp(self.triangles, axis=(0, 1)))


@dataclasses.dataclass(frozen=True)
class Mount:
    """A device whose output has a `thrust`, or that takes images."""

    name: str
    body: str
    position: list[float]
    attitude: list[float]
    half_view: list[float] | None
    """The tangents of half a camera's field of view, across and down."""


@dataclasses.dataclass(frozen=True)
class Moment:
    t: float
    body_attitude: Floats
    sun: Floats | None
    poses: dict[str, Floats]
    """A position and an attitude, in the world."""
    firing: list[str]
    tethers: dict[str, Floats]
    ejecta: Floats
    """In the central body's frame."""


class Stage:
    def __init__(self, archive: Archive):
        self._log = log = archive.log
        self.shape = log.shape()
        self.radius = float(np.linalg.norm(self.shape[0], axis=1).max()) if self.shape else 0.0
        self.origin = np.zeros(3)
        """Of a map's ground, its finest place: near that, single precision is then enough."""
        if self.shape and self.shape[0].dtype == np.float64:
            a, b = self.shape[0][self.shape[1][:, :2].T]
            self.origin = a[np.linalg.norm(a - b, axis=1).argmin()]
        self.sun: list[float] | None = log.attributes.get("sun_direction")
        self.markers = archive.lesson.markers
        self.bodies: list[Body] = []
        self.mounts: list[Mount] = []
        for name, vehicle in archive.scenario["vehicles"].items():
            self._add_body(name, f"truth/{name}", None, vehicle)
            for key, link in vehicle.get("links", {}).items():
                parent = ".".join(filter(None, (name, link.get("parent"))))
                self._add_body(f"{name}.{key}", f"links/{name}/{key}", parent, link)
            for key, device in vehicle.get("devices", {}).items():
                self._add_mount(name, key, device)
        vehicles = archive.scenario["vehicles"].items()
        self._prescribed = {name for name, v in vehicles if v.get("motion") == "prescribed"}
        self._tethers = {p.split("/")[1]: t for p, t in log.tables.items() if p[:8] == "tethers/"}
        rate = archive.scenario.get("log", {}).get("rate", log.attributes["rate"])
        self._stride = max(1, math.ceil(rate * log.attributes["planned_end"] / _TRAIL_POINTS))

    @property
    def vehicles(self) -> list[Body]:
        return [body for body in self.bodies if body.parent is None]

    def moment(self, t: float) -> Moment | None:
        """Between two rows of truth, a straight line. None before the first."""
        tables = self._log.tables
        if not (self.bodies and all(len(tables[body.table]) for body in self.bodies)):
            return None
        t = min(t, *(tables[b.table].time_of(len(tables[b.table]) - 1) for b in self.bodies))
        poses = {body.name: self._pose_of(body, t) for body in self.bodies}
        tethers = {name: _path(*_around(each, t)) for name, each in self._tethers.items() if each}
        firing = [m.name for m in self.mounts if not m.half_view and self._fires(m.name, t)]
        attitude, sun = self.body_attitude(t), self.sun_at(t)
        return Moment(t, attitude, sun, poses, firing, tethers, self.ejecta_at(t))

    def _pose_of(self, body: Body, t: float) -> Floats:
        """Between rows that are hours apart, what stands on the ground turns with it."""
        *rows, share = _around(self._log.tables[body.table], t)
        if body.name.partition(".")[0] in self._prescribed:
            rows = [
                _turned(row, self.body_attitude(row["t"]), self.body_attitude(t)) for row in rows
            ]
        return _pose(rows[0], rows[1], share)

    def body_attitude(self, t: float) -> Floats:
        if sampled := self._log.tables.get("bodies/central_body"):
            return _pose(*_around(sampled, t))[3:]
        if self.shape is None:
            return np.array(UNTURNED)
        facts = self.shape[2]
        half = facts["spin_rate"] * t / 2
        w, v = math.cos(half), math.sin(half) * np.array(facts["pole"])
        first_w, first_v = facts["initial_attitude"][0], np.array(facts["initial_attitude"][1:])
        return np.append(
            w * first_w - v @ first_v, w * first_v + first_w * v + np.cross(v, first_v)
        )

    def sun_at(self, t: float) -> Floats | None:
        """The unit vector toward it."""
        if sampled := self._log.tables.get("bodies/sun"):
            place = _pose(*_around(sampled, t))[:3]
            return np.asarray(place / np.linalg.norm(place))
        return None if self.sun is None else np.array(self.sun)

    def trail(self, vehicle: Body, t: float, skipping: int = 0) -> tuple[int, Floats]:
        """How many points it has by then; and those after so many, each in both frames."""
        table = self._log.tables[vehicle.table]
        end = table.rows_until(t)
        rows = table.read(min(skipping * self._stride, end), end, self._stride)
        return -(-end // self._stride), np.hstack([rows["position"], rows["body_fixed.position"]])

    def ejecta_at(self, t: float) -> Floats:
        """Each goes straight on from its last row."""
        counts = self._log.tables.get("ejecta/counts")
        if not counts or not (seen := counts.rows_until(t)):
            return np.zeros((0, 3))
        last, particles = counts.read(seen - 1, seen)[0], self._log.tables["ejecta/particles"]
        end, stride = particles.rows_until(last["t"]), 1 + (last["flying"] - 1) // _MOST_PARTICLES
        rows = particles.read(max(end - last["flying"], 0), end)
        rows = rows[rows["particle"] % max(stride, 1) == 0]
        return np.asarray(rows["position"] + rows["velocity"] * (t - last["t"])).round(2)

    def _add_body(self, name: str, path: str, parent: str | None, table: dict[str, Any]) -> None:
        own = self._log.triangles_of(name)
        triangles = _box_like(table) if own is None else own.astype(float)
        self.bodies.append(Body(name, path, parent, triangles))

    def _add_mount(self, vehicle: str, key: str, device: dict[str, Any]) -> None:
        name, half_view = f"{vehicle}.{key}", None
        output = self._log.tables.get(f"devices/{vehicle}/{key}")
        if "field_of_view" in (imager := self._log.imagers.get(name, {})):
            across = math.tan(imager["field_of_view"] / 2)
            half_view = [across, across * imager["height"] / imager["width"]]
        elif output is None or "thrust" not in (output.dtype.names or ()):
            return
        body = ".".join(filter(None, (vehicle, device.get("link"))))
        self.mounts.append(Mount(name, body, *_placing(device), half_view))

    def _fires(self, device: str, t: float) -> bool:
        table = self._log.tables["devices/" + device.replace(".", "/")]
        first = max(0, table.rows_until(t - _AFTERGLOW) - 1)
        rows = table.read(first, table.rows_until(t))
        if len(rows) > 1 and "impulse" in (rows.dtype.names or ()):
            return bool(rows["impulse"][-1] - rows["impulse"][0] > 1e-9 * rows["impulse"][-1])
        return bool(rows["thrust"].any())


def _placing(table: dict[str, Any]) -> tuple[list[float], list[float]]:
    return table.get("position", [0.0] * 3), table.get("attitude", [*UNTURNED])


def _box_like(body: dict[str, Any]) -> Floats:
    moments = np.diag(body["inertia"])
    edges = np.sqrt(np.maximum(6 * (moments.sum() - 2 * moments) / body["mass"], 0))
    box = primitives.box(np.maximum(edges, 0.02 * edges.max()))
    return np.asarray(box.vertices[box.facets] + body["center_of_mass"])


def _around(table: Table, t: float) -> tuple[Any, Any, float]:
    """The rows before and after a time, and the share of the way between them."""
    first = max(0, table.rows_until(t) - 1)
    rows = table.read(first, first + 2)
    span = rows["t"][-1] - rows["t"][0]
    return rows[0], rows[-1], max(0.0, (t - rows["t"][0]) / span) if span > SAME_TIME else 0.0


def _pose(before: Any, after: Any, share: float) -> Floats:
    start, end = before["attitude"], after["attitude"]
    turn = start + share * (end * math.copysign(1, start @ end) - start)
    position = before["position"] + share * (after["position"] - before["position"])
    return np.concatenate([position, turn / math.sqrt(turn @ turn)])


def _turned(row: Any, then: Floats, now: Floats) -> Any:
    """As the central body has turned."""
    from scipy.spatial.transform import Rotation

    start, end, own = Rotation.from_quat([then, now, row["attitude"]], scalar_first=True)
    turn = end * start.inv()
    attitude = (turn * own).as_quat(scalar_first=True)
    return {"position": turn.apply(row["position"].tolist()), "attitude": attitude}


def _path(before: Any, after: Any, share: float) -> Floats:
    columns = [name for name in before.dtype.names if name.startswith("path.")]
    start, end = (np.array([row[name] for name in columns]) for row in (before, after))
    return np.asarray(start + share * (end - start))
