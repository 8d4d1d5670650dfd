"""A simulation's part of a checkpoint: its state buffer, its waiting commands and its agenda."""

from __future__ import annotations

import importlib.metadata
import math
import operator
import pickle
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rt_sim.core.records import Pooled, State
from rt_sim.engine.model import Model
from rt_sim.runtime.checkpoints.file import Chart, Checkpoint, Draft
from rt_sim.runtime.checkpoints.named import Named, fill, named, rows_from
from rt_sim.runtime.checkpoints.overrides import HOME, Changes, changes_from

if TYPE_CHECKING:
    from rt_sim.runtime.simulation import Simulation

_KEPT_BY_NAME = ("hardware.words", "hardware.queue", "hardware.agenda", "hardware.faults")
"""Their rows' places depend on the scenario's events, which may change."""
_CACHES = ("expansions", "paces")
"""They can be found afresh, as they must be if another release laid them out otherwise."""
_POOLS = Model.names_of(Pooled)
_OF_A_FIXED_LENGTH = ("sandbox.bed.grains", "sandbox.bed.shelves")


class EngineState:
    """Make it while the simulation is at its start."""

    def __init__(self, sim: Simulation):
        self._sim, self._hardware = sim, sim.model.hardware
        self._first = sim.state.copy()
        arrays = sim.model.arrays()
        self._tables = {name: arrays[name] for name in Model.names_of(State)}
        self._views = {n: rows for n, rows in self._tables.items() if n not in _KEPT_BY_NAME}
        for (name, device), mount in zip(sim.devices.items(), self._hardware.mounts, strict=True):
            kind, output = device.kind, device.kind.Output.dtype
            layout = {"names": ["tick", "output"], "formats": [float, output], "offsets": [0, 8]}
            delayed = np.dtype({**layout, "itemsize": 8 + 8 * mount.output_words})  # type: ignore[call-overload]
            for part, dtype, place, count in (
                ("state", kind.State.dtype, mount.state, 1),
                ("received", kind.Command.dtype, mount.received, 1),
                ("command", kind.Command.dtype, mount.command, 1),
                ("output", output, mount.output, 1),
                ("reported", output, mount.reported, 1),
                ("delayed", delayed, mount.delayed, mount.delay_slots),
            ):
                if dtype.itemsize:
                    self._views[f"{name}/{part}"] = self._in_pool(dtype, place, count)

    def live_bytes(self) -> bytes:
        """The state, less what is left in the free places of the queue of commands."""
        hardware, queue = self._hardware, self._hardware.queue.array
        dead = ("hardware.words", "hardware.queue")
        parts = [rows.tobytes() for name, rows in self._tables.items() if name not in dead]
        parts.append(
            hardware.words.array[: queue["payload"].min(initial=hardware.pool.inbox)].tobytes()
        )
        parts += [rows.tobytes() for rows in self._pools().values()]
        return b"".join(parts) + repr(self._waiting_commands()).encode()

    def chart(self, bench_toml: str, tables: Mapping[str, np.dtype[Any]]) -> bytes:
        sim, start = self._sim, self._sim.state.ctypes.data
        places = {
            name: (rows.dtype, len(rows), rows.ctypes.data - start)
            for name, rows in self._views.items()
            if len(rows)
        }
        facts = {"neohil": importlib.metadata.version("neohil"), "home": HOME, **self._identity()}
        toml = sim.scenario.resolved_toml()
        return pickle.dumps(
            Chart(toml, bench_toml, facts, places, self._first.tobytes(), {**tables})
        )

    def draft(self, chart: bytes, unread: Mapping[str, int]) -> Draft:
        """Each ring's last row is kept, or as many as someone has left `unread`."""
        sim = self._sim
        rows = {path: s.last_bytes(max(1, unread.get(path, 0))) for path, s in sim.streams.items()}
        document = {
            "time": sim.time,
            "tick": sim.tick,
            "commands": self._waiting_commands(),
            "agenda": sim.agenda.save(),
        }
        draft = Draft(chart, document, sim.state.tobytes(), {p: r for p, r in rows.items() if r})
        draft.pools = {name: rows.copy() for name, rows in self._pools().items() if len(rows)}
        return draft

    def restore(self, checkpoint: Checkpoint) -> Changes:
        """If it raises, the simulation is left half restored."""
        sim, document = self._sim, checkpoint.document
        changes = changes_from(checkpoint, sim.scenario)
        with checkpoint.refusing():
            self._check_identity(document)
            sim.state[:] = self._first
            for name, values in document["state"].items():
                if name not in self._views:
                    raise ValueError(f"it has {name}, and this run has not")
                overruled = self._overruled(name, changes, document)
                fill(
                    self._views[name], {k: v for k, v in values.items() if k not in overruled}, name
                )
            self._restore_pools(document.get("pools", {}))
            self._restore_commands(document["commands"])
            sim.agenda.restore(document["agenda"], changes.events)
            for path, stream in sim.streams.items():
                stream.begin_with(
                    rows_from(document["last_rows"].get(path, {}), stream.dtype, path)
                )
            firsts = {p: rows for p, rows in document["first_rows"].items() if p in sim.streams}
            sim.agenda.latest.begin_with(
                {
                    path: rows_from(rows, sim.streams[path].dtype, path)
                    for path, rows in firsts.items()
                }
            )
        return changes

    def _pools(self) -> dict[str, NDArray[Any]]:
        return {name: operator.attrgetter(name)(self._sim.model).array for name in _POOLS}

    def _restore_pools(self, saved: Mapping[str, Named]) -> None:
        if unknown := saved.keys() - {*_POOLS}:
            raise ValueError(f"it has {min(unknown)}, and this run has not")
        for name in _POOLS:
            path, _, member = name.rpartition(".")
            pools, columns = operator.attrgetter(path)(self._sim.model), saved.get(name, {})
            if name not in _OF_A_FIXED_LENGTH:
                pools.resize(**{member: len(next(iter(columns.values()), ()))})
            fill(getattr(pools, member).array, columns, name)

    def _overruled(self, name: str, changes: Changes, document: dict[str, Any]) -> list[str]:
        """The columns in which this run's own values stand."""
        if name in _CACHES:
            columns = document["state"][name]
            is_resized = any(len(each) != len(self._views[name]) for each in columns.values())
            return [*columns] if changes.physics or is_resized else []
        if name == "hardware.sites" and changes.seed:
            return ["random.key"]
        is_changed = name.removesuffix("/state") in changes.devices
        return [*document["unchanged"][name]] if is_changed else []

    def _identity(self) -> dict[str, Any]:
        world = self._sim.world
        shape = {"facets": len(world.shape.facets), "radius": world.body.radius}
        return {"devices": [*self._sim.devices], "shape": shape}

    def _check_identity(self, document: dict[str, Any]) -> None:
        ours, theirs = self._identity(), document["shape"]
        if document["devices"] != ours["devices"]:
            raise ValueError("it has other devices, or has them in another order")
        if theirs["facets"] != ours["shape"]["facets"] or not math.isclose(
            theirs["radius"], ours["shape"]["radius"], rel_tol=1e-9
        ):
            raise ValueError("its central body has another shape; has the file changed?")

    def _in_pool(self, dtype: np.dtype[Any], place: int, count: int = 1) -> NDArray[Any]:
        return np.ndarray(count, dtype, self._hardware.words.array, 8 * place)

    def _waiting_commands(self) -> list[dict[str, Any]]:
        names, commands = [*self._sim.devices], []
        for at_ns, device, place in self._hardware.queue.array[
            : self._hardware.agenda.pending
        ].tolist():
            row = self._in_pool(self._sim.devices[names[device]].kind.Command.dtype, place)
            commands.append({"at_ns": at_ns, "device": names[device], "fields": named(row)})
        return commands

    def _restore_commands(self, commands: list[dict[str, Any]]) -> None:
        hardware, devices = self._hardware, self._sim.devices
        for index, command in enumerate(commands):
            entry, name = hardware.queue[index], command["device"]
            entry.at_ns, entry.device = command["at_ns"], [*devices].index(name)
            fill(
                self._in_pool(devices[name].kind.Command.dtype, entry.payload),
                command["fields"],
                name,
            )
        hardware.agenda.pending = len(commands)
        hardware.agenda.next_cue = int((hardware.cues.array["at_ns"] <= self._sim.time_ns).sum())
