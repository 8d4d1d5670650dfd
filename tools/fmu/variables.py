"""A unit's variables. Each one's value reference is its place in this list."""

import hashlib
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from rt_sim.core.records import Record
from rt_sim.runtime.streams import flat_columns
from rt_sim.scenario.schema.scenario import Scenario

SEED = 0
"""The place of that parameter."""
_TYPES = {"f": "Real", "i": "Integer", "u": "Integer", "b": "Boolean"}


class Variable(NamedTuple):
    name: str
    causality: Literal["parameter", "input", "output"]
    type: str
    unit: str
    meaning: str


class Port(NamedTuple):
    """The places of a device's fields, and then of its `send` or its `t`."""

    device: str
    fields: slice
    last: int


class Interface:
    def __init__(self, scenario: Scenario):
        self.variables = [
            Variable("seed", "parameter", "Integer", "", "Of all noise; -1 for the scenario's")
        ]
        self.commands: list[Port] = []
        self.samples: list[Port] = []
        for name, device in scenario.devices.items():
            kind = device.kind
            if kind.imager:  # Its output is a note of the truth, from which pixels are made.
                continue
            if kind.Command.fields:
                again = "Change it to send the same command again"
                send = Variable(f"{name}.send", "input", "Integer", "", again)
                self.commands.append(self._add(name, f"{name}.command", kind.Command, send))
            if kind.Output.fields:
                taken = "When the sample was taken; -1 before the first"
                stamp = Variable(f"{name}.t", "output", "Real", "s", taken)
                self.samples.append(self._add(name, name, kind.Output, stamp))

    @property
    def guid(self) -> str:
        return hashlib.sha256(repr([v[:4] for v in self.variables]).encode()).hexdigest()[:32]

    def _add(self, device: str, prefix: str, record: type[Record], last: Variable) -> Port:
        start = len(self.variables)
        self.variables += [Variable(n, last.causality, *rest) for n, *rest in _flat(prefix, record)]
        self.variables.append(last)
        return Port(device, slice(start, len(self.variables) - 1), len(self.variables) - 1)


def _flat(prefix: str, record: type[Record]) -> Iterator[tuple[str, str, str, str]]:
    for name, dtype, _, field in flat_columns(record):
        choices = "".join(f"; {number} {word}" for number, word in enumerate(field.choices))
        for index in np.ndindex(dtype.shape):
            part = f"[{','.join(str(i + 1) for i in index)}]" if index else ""
            kind = _TYPES[dtype.base.kind]
            yield f"{prefix}.{name}{part}", kind, field.unit, field.meaning + choices
