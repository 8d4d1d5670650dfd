"""The process behind a unit. Its messages are the struct `Message` of unit.c."""

import contextlib
import os
import struct
import sys
import urllib.parse
import urllib.request
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured, unstructured_to_structured

from rt_sim.core.errors import InputError, NeohilError
from rt_sim.core.records import row_of
from rt_sim.runtime.simulation import Simulation
from rt_sim.runtime.testbed import Testbed
from rt_sim.scenario.loading import load_scenario
from tools.fmu.variables import SEED, Interface, Port

SCENARIO_FILE = "scenario.toml"
TEXT_BYTES = 1024
_OK, _WARNING, _DISCARD, _ERROR = range(4)
_SLACK = 1e-4
"""In frames: importers add up their times in floating point."""


class Unit:
    def __init__(self, path: Path, guid: str, seed: int, log: str, stack: contextlib.ExitStack):
        settings = {"sim.seed": seed} if seed >= 0 else {}
        self._stepper: Testbed | Simulation
        if log:
            self._stepper = stack.enter_context(Testbed(path, settings=settings, out=log))
            self.sim = self._stepper.sim
        else:
            self._stepper = self.sim = Simulation(load_scenario(path, settings))
        self._interface = Interface(self.sim.scenario)
        if self._interface.guid != guid:
            raise InputError("its devices have changed since this unit was made; export it again")
        self._sent = [0.0] * len(self._interface.variables)
        self._counts: dict[str, int] = {}
        self._is_warned = False

    def advance(self, until: float, values: list[float]) -> tuple[int, str]:
        """Takes the inputs from `values`, and puts the outputs there."""
        sim, rate = self.sim, self.sim.scenario.sim.rate
        tick = round(until * rate)
        if abs(until * rate - tick) > _SLACK or tick < sim.tick:
            raise InputError(
                f"a step cannot end at {until:.9g} s; make it a whole number of frames of "
                f"{1 / rate:.9g} s, or export with another sim.rate"
            )
        if tick > sim.tick:
            for port in self._interface.commands:
                self._command(port, values)
        while sim.tick < min(tick, sim.total_frames):
            self._stepper.step(min(tick, sim.total_frames) - sim.tick)
        skipped = [port.device for port in self._interface.samples if self._read(port, values)]
        if sim.tick < tick:
            return _DISCARD, f"the scenario ended at {sim.time:g} s"
        if skipped and not self._is_warned:
            self._is_warned = True
            return _WARNING, f"this step passed over increments of {skipped[0]}; shorten it"
        return _OK, ""

    def _command(self, port: Port, values: list[float]) -> None:
        inputs = slice(port.fields.start, port.last + 1)
        if values[inputs] != self._sent[inputs]:
            device = self.sim.devices[port.device]
            row = unstructured_to_structured(
                np.array(values[port.fields]), device.kind.Command.dtype
            )
            device.command(None, **{key: row[key].tolist() for key in device.kind.Command.fields})
            self._sent[inputs] = values[inputs]

    def _read(self, port: Port, values: list[float]) -> bool:
        """Gives whether a sample that adds to the last went unseen."""
        device = self.sim.devices[port.device]
        stream, seen = device.stream, self._counts.get(port.device, 0)
        if stream is None or stream.count == 0:
            values[port.last] = -1.0
        if stream is None or stream.count == seen:
            return False
        self._counts[port.device] = stream.count
        values[port.fields] = structured_to_unstructured(row_of(device.output), float)[0].tolist()
        values[port.last] = float(stream.read(stream.count - 1)["t"][0])
        return device.kind.integrates and stream.count > seen + 1


def serve(resources: str, guid: str, count: int) -> None:
    """On standard input and output, until they close."""
    path = Path(urllib.request.url2pathname(urllib.parse.urlparse(resources).path), SCENARIO_FILE)
    message, unit = struct.Struct(f"=dd{count}d{TEXT_BYTES}s"), None
    with open(0, "rb") as requests, _replies() as replies, contextlib.ExitStack() as stack:
        while len(request := requests.read(message.size)) == message.size:
            _, until, *values, text = message.unpack(request)
            try:
                log = text.partition(b"\0")[0].decode(errors="surrogateescape")
                unit = unit or Unit(path, guid, int(values[SEED]), log, stack)
                status, words = unit.advance(until, values)
            except NeohilError as error:
                status, words = _ERROR, str(error)
            said = words.encode(errors="replace")[: TEXT_BYTES - 1]
            replies.write(message.pack(status, unit.sim.time if unit else 0.0, *values, said))
            replies.flush()


def _replies() -> BinaryIO:
    """Standard output. What a plugin prints goes to standard error instead, if there is one."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2 if sys.stderr else os.open(os.devnull, os.O_WRONLY), 1)
    return replies


if __name__ == "__main__":
    serve(sys.argv[1], sys.argv[2], int(sys.argv[3]))
