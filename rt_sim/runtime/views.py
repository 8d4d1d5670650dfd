"""A running simulation's vehicles and devices, as a Python program sees them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rt_sim.core.direct import compiled_for
from rt_sim.core.errors import InputError, RunError
from rt_sim.core.records import row_of
from rt_sim.engine.actuation import queue_command
from rt_sim.engine.model import Model
from rt_sim.engine.rows import TruthRow
from rt_sim.engine.sensing import take_reading
from rt_sim.engine.sites import locate
from rt_sim.engine.truth import describe_vehicle
from rt_sim.runtime.journal import Journal, Kind
from rt_sim.runtime.streams import Stream
from rt_sim.scenario.assembly.hardware import in_pool
from rt_sim.scenario.build import Built
from rt_sim.scenario.schema.devices import DeviceSpec
from rt_sim.scenario.text import did_you_mean

Vector = NDArray[np.float64]


class DeviceView:
    def __init__(
        self,
        built: Built,
        name: str,
        spec: DeviceSpec,
        streams: dict[str, Stream],
        journal: Journal,
    ):
        self._model, self._index = built.model, built.layout.devices.index(name)
        self._journal, self._tick = journal, row_of(built.model.clock)["tick"].data
        hardware = built.model.hardware
        mount = hardware.mounts[self._index]
        self.vehicle, self.name = name.split(".")
        self.spec, self.kind = spec, spec.kind
        self.parameters = built.plugins.parameters[name]
        self.period_ticks, self.latency_ns = mount.period, mount.latency_ns
        self.stream = streams.get(f"devices/{self.vehicle}/{self.name}")
        inbox = hardware.words.array[hardware.pool.inbox :].view(np.uint8)
        self._inbox = inbox.data[: self.kind.Command.dtype.itemsize]
        self._queue = compiled_for(queue_command, built.model, 0, 0)
        self._staged = self.kind.Command()
        self._columns = {key: row_of(self._staged)[key] for key in self.kind.Command.fields}
        self._staged_bytes = row_of(self._staged).view(np.uint8).data if self._columns else b""
        self._limits = {
            key: (
                -np.inf if declared.minimum is None else declared.minimum,
                np.inf if declared.maximum is None else declared.maximum,
            )
            if not declared.choices
            else (0, len(declared.choices) - 1)
            for key, declared in self.kind.Command.fields.items()
        }

    @property
    def output(self) -> Any:
        """A copy of the latest output that has been delivered; None before the first."""
        if self.stream is None or self.stream.count == 0:
            return None
        ring = self.stream.ring
        start = (self.stream.count - 1) % len(ring) * ring.itemsize + 8
        return self.kind.Output.view(np.ndarray(1, self.kind.Output.dtype, ring, start).copy())

    def command(self, at_ns: int | None = None, **fields: Any) -> None:
        """Command the device, now or at a later time. A field that is left out is zero."""
        if not self._columns or not fields.keys() <= self._columns.keys():
            takes = ", ".join(self._columns) or "no commands"
            raise InputError(f"takes {takes}, not {', '.join(fields)}", key=self._path)
        for key, column in self._columns.items():
            value, (low, high) = fields.get(key, 0), self._limits[key]
            if isinstance(value, str):
                if value not in (choices := self.kind.Command.fields[key].choices):
                    hint = did_you_mean(value, choices, None if choices else "it is a number")
                    raise InputError(f"{key} cannot be {value!r}; {hint}", key=self._path)
                value = choices.index(value)
            for part in (value,) if isinstance(value, int | float) else np.ravel(value).tolist():
                if not low <= part <= high or part - part != 0:
                    problem = f"{key} must be finite and from {low:g} to {high:g}, not {value}"
                    raise InputError(problem, key=self._path)
                if column.dtype.kind in "biu" and part % 1:  # numpy would drop the fraction.
                    raise InputError(f"{key} must be a whole number, not {value}", key=self._path)
            # numpy would repeat one number along a vector.
            if column.ndim > 1 and key in fields and np.shape(value) != column.shape[1:]:
                raise InputError(f"{key} is {column[0].size} numbers, not {value}", key=self._path)
            column[0] = value
        self.command_bytes(self._staged_bytes, at_ns or 0)

    def command_bytes(self, payload: bytes | memoryview, at_ns: int) -> None:
        """Queue a command that the caller has checked, in the layout of `kind.Command.dtype`."""
        if not self.try_command(payload, at_ns):
            size = len(self._model.hardware.queue)
            raise RunError(f"{self._path}: more than {size} commands are waiting for their time")

    def try_command(self, payload: bytes | memoryview, at_ns: int) -> bool:
        """As `command_bytes`; but False, and no error, if the queue is full."""
        self._inbox[:] = payload
        is_queued: bool = self._queue(self._model, self._index, at_ns)
        if is_queued and (entries := self._journal.entries) is not None:
            entries.append((self._tick[0], Kind.COMMAND, self._index, at_ns, bytes(payload)))
        return is_queued

    def make_real(self) -> None:
        """Stop sampling the model, since hardware will give the readings."""
        hardware = self._model.hardware
        mount = hardware.mounts[self._index]
        mount.sample = 0
        self._reading = in_pool(hardware, self.kind.Output, mount.output)
        self._state = in_pool(hardware, self.kind.State, mount.state)
        self._take_reading = compiled_for(take_reading, self._model, 0)
        self._locate = compiled_for(locate, self._model, 0)

    def take_reading(self, payload: bytes) -> None:
        """Deliver a reading of real hardware, in the layout of `kind.Output.dtype`."""
        row_of(self._reading).view(np.uint8).data[:] = payload
        if (entries := self._journal.entries) is not None:
            entries.append((self._tick[0], Kind.READING, self._index, 0, payload))
        if self.kind.follow is not None:
            self._locate(self._model, self._index)
            site = self._model.hardware.sites[self._index]
            self.kind.follow(self.parameters, self._state, self._reading, site)
        self._take_reading(self._model, self._index)

    @property
    def _path(self) -> str:
        return f"{self.vehicle}.{self.name}"


class BodyFixedView(NamedTuple):
    position: Vector
    velocity: Vector


class VehicleView:
    """A vehicle's true state now. Each attribute is a copy, in SI units."""

    def __init__(self, model: Model, index: int, name: str, devices: dict[str, DeviceView]):
        self.name, self.devices = name, devices
        self._model, self._index, self._row = model, index, TruthRow()
        self._tick = row_of(model.clock)["tick"].data
        self._describe = compiled_for(describe_vehicle, model, index, self._row)
        self._described = -1
        row = row_of(self._row)
        self._columns = {key: row[key] for key in TruthRow.fields}

    def forget(self) -> None:
        """The state has been replaced, perhaps by another of the same tick."""
        self._described = -1

    def _now(self, key: str) -> NDArray[Any]:
        if self._described != self._tick[0]:
            self._describe(self._model, self._index, self._row)
            self._described = self._tick[0]
        return self._columns[key].copy()[0, ...]

    @property
    def position(self) -> Vector:
        return self._now("position")

    @property
    def velocity(self) -> Vector:
        return self._now("velocity")

    @property
    def attitude(self) -> Vector:
        """Body to world, scalar first."""
        return self._now("attitude")

    @property
    def angular_velocity(self) -> Vector:
        """In the vehicle's own axes."""
        return self._now("angular_velocity")

    @property
    def mass(self) -> float:
        return float(self._now("mass"))

    @property
    def touching(self) -> bool:
        return bool(self._now("touching"))

    @property
    def body_fixed(self) -> BodyFixedView:
        return BodyFixedView(*(self._now("body_fixed")[key] for key in BodyFixedView._fields))

    def summary(self) -> dict[str, Any]:
        keys = ("position", "velocity", "attitude", "angular_velocity", "mass")
        body_fixed = {key: value.tolist() for key, value in self.body_fixed._asdict().items()}
        return {key: self._now(key).tolist() for key in keys} | {"body_fixed": body_fixed}
