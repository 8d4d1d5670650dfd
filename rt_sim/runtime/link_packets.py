"""The simulation's side of the packet dictionary, all derived from the devices' records."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from fsw_bridge.dictionary import TYPE_CODES, Dictionary, Field, Layout
from fsw_bridge.framing import Slip
from fsw_bridge.images import HEADER_FIELDS
from fsw_bridge.packets import OVERHEAD, Encoder
from fsw_bridge.processor import Line
from fsw_bridge.protocol import STEP
from rt_sim.core.records import Record, dtype_of
from rt_sim.scenario.text import did_you_mean
from rt_sim.scenario.units import array_to_si, shown

if TYPE_CHECKING:
    from rt_sim.runtime.simulation import Simulation
    from rt_sim.scenario.schema.bench import Bench
    from rt_sim.scenario.schema.scenario import Scenario


def dictionary_of(scenario: Scenario) -> Dictionary:
    dictionary = Dictionary()
    for name, device in scenario.devices.items():
        kind = device.kind
        try:
            if kind.imager is not None:  # Its Output is the truth from which images are drawn.
                dictionary.define("image", name, HEADER_FIELDS)
            elif kind.Output.fields:
                dictionary.define("sample", name, dict(_fields_of(kind.Output)))
            if kind.Command.fields:
                dictionary.define("command", name, dict(_fields_of(kind.Command)))
        except ValueError as error:
            key = "vehicles." + name.replace(".", ".devices.")
            raise scenario.error(key, f"cannot be given a packet: {error}") from None
    return dictionary


def _fields_of(record: type[Record], prefix: str = "") -> Iterator[tuple[str, Field]]:
    for name, field in record.fields.items():
        dtype = dtype_of(field.kind)
        if dtype.names is not None:
            yield from _fields_of(field.kind, f"{prefix}{name}.")
            continue
        count = math.prod(dtype.shape)
        default = None if field.default is None else record.rows(1)[name].ravel().tolist()
        yield (
            prefix + name,
            Field(
                field.unit,
                field.meaning,
                count,
                dtype.base.name,
                default[0] if default and count == 1 else default,
                max(math.ulp(0.0), field.minimum or 0.0) if field.positive else field.minimum,
                field.maximum,
                field.choices,
            ),
        )


def native_struct(dtype: np.dtype[Any]) -> struct.Struct:
    """Reads and writes a row of that layout as flat values."""
    codes, position = "=", 0
    for offset, leaf in _leaves(dtype, 0):
        codes += f"{offset - position}x{math.prod(leaf.shape)}{TYPE_CODES[leaf.base.name]}"
        position = offset + leaf.itemsize
    return struct.Struct(f"{codes}{dtype.itemsize - position}x")


def _leaves(dtype: np.dtype[Any], start: int) -> Iterator[tuple[int, np.dtype[Any]]]:
    if dtype.fields is None:
        yield start, dtype
    else:
        for part, offset, *_ in dtype.fields.values():
            yield from _leaves(part, start + offset)


class Sensor:
    """Turns the new rows of one device's stream into packets."""

    def __init__(self, sim: Simulation, layout: Layout):
        device = sim.devices[layout.name]
        stream = device.stream
        assert stream is not None
        self.index = stream.index
        self.sent = 0
        self._latency_ns = device.latency_ns
        self._identity, self._pack = layout.identity, layout.struct.pack
        self._memory, self._rows = stream.ring.view(np.uint8).data, len(stream.ring)
        self._unpack, self._row_size = (
            native_struct(stream.dtype).unpack_from,
            stream.dtype.itemsize,
        )

    def packets(self, count: int, encoder: Encoder) -> list[tuple[int, bytes]]:
        """Those up to row `count`, each with the time at which the device gives it out."""
        packets = []
        for row in range(self.sent, count):
            values = self._unpack(self._memory, row % self._rows * self._row_size)
            t_ns = round(values[0] * 1e9)
            packet = encoder.packet(self._identity, t_ns, self._pack(*values[1:]))
            packets.append((t_ns + self._latency_ns, packet))
        self.sent = count
        return packets


def serial_line(bench: Bench) -> Line | None:
    """A model of one direction of the bench's line, if it has one."""
    baud = bench.link.main.baud
    return Line(baud, Slip.OVERHEAD) if baud else None


def check_capacity(scenario: Scenario, bench: Bench) -> None:
    """Refuse a serial line that cannot carry the sensors' packets."""
    if (line := serial_line(bench)) is None or scenario.flight_software is None:
        return
    devices = scenario.devices
    rates = {
        layout: devices[name].rate or scenario.sim.rate
        for name, layout in dictionary_of(scenario).by_role["sample"].items()
    } | {STEP: scenario.flight_software.rate}
    bits = {p: rate * line.bits_in(p.struct.size + OVERHEAD) for p, rate in rates.items()}
    if sum(bits.values()) > line.baud:
        most = max(bits, key=bits.__getitem__)
        raise bench.error(
            "link.baud",
            f"{line.baud} baud cannot carry the sensors' {sum(bits.values()):.0f} bits a second, "
            f"of which {most.name} takes {bits[most]:.0f} ({rates[most]:g} packets of "
            f"{line.bits_in(most.struct.size + OVERHEAD)} bits); raise it, or lower the rates",
        )


def ground_commands(scenario: Scenario, declared: Dictionary) -> list[tuple[int, Layout, bytes]]:
    """The scenario's ground commands in order of time, as the flight software declared them."""
    commands = []
    known = declared.by_role["ground"]
    for name, event in scenario.events.items():
        if event.ground is None:
            continue
        if (layout := known.get(event.ground)) is None:
            hint = did_you_mean(event.ground, known)
            message = f"the flight software has no ground command {shown(event.ground)}; {hint}"
            raise scenario.error(f"events.{name}.ground", message)
        key = f"events.{name}.arguments"
        values = {}
        try:
            for argument, value in event.arguments.items():
                key = f"events.{name}.arguments.{argument}"
                if argument not in layout.fields:
                    raise ValueError(f"unknown argument; {did_you_mean(argument, layout.fields)}")
                values[argument] = _argument(value, layout.fields[argument])
            key = f"events.{name}.arguments"
            payload = layout.pack(values)
            if fault := layout.fault_in(layout.struct.unpack(payload)):
                raise ValueError(fault)
        except ValueError as error:
            raise scenario.error(key, str(error)) from None
        commands.append((round(event.at * 1e9), layout, payload))
    return sorted(commands, key=lambda command: command[0])


def _argument(value: Any, field: Field) -> Any:
    if field.type.startswith("float"):
        return array_to_si(value, field.unit)
    if field.type == "bool" and np.asarray(value).dtype != bool:
        raise ValueError(f"expected true or false, not {shown(value)}")
    return value
