"""Giving a model the addresses of its devices' and force models' functions."""

import functools
import inspect
import re
from collections.abc import Callable

from rt_sim.core import jobs
from rt_sim.core.device import Load, Site
from rt_sim.core.errors import InputError
from rt_sim.core.records import Record, row_of
from rt_sim.engine.model import Model
from rt_sim.environment.world import World
from rt_sim.scenario.assembly.hardware import in_pool
from rt_sim.scenario.assembly.layout import Layout
from rt_sim.scenario.assembly.linking import Progress
from rt_sim.scenario.schema.devices import DeviceSpec, ForceSpec
from rt_sim.scenario.schema.scenario import Scenario


class Plugins:
    """The devices' and force models' functions and parameters, kept alive for the model."""

    def __init__(self, scenario: Scenario, layout: Layout, model: Model, progress: Progress):
        self._scenario, self._model, self._progress = scenario, model, progress
        self._kept: list[object] = []
        self.parameters = {name: spec.parameters for name, spec in scenario.devices.items()}
        hardware = model.hardware
        hardware.pool.address = hardware.words.array.ctypes.data
        for index, (name, spec) in enumerate(scenario.devices.items()):
            mount, kind, parameters = hardware.mounts[index], spec.kind, self.parameters[name]
            key = "vehicles.{}.devices.{}".format(*name.split("."))
            state, site = in_pool(hardware, kind.State, mount.state), hardware.sites[index]
            mount.parameters = row_of(parameters).ctypes.data
            if kind.sample is not None:
                output = in_pool(hardware, kind.Output, mount.output)
                mount.sample = self._address(
                    key, spec, kind.sample, parameters, state, output, site
                )
            if kind.act is not None:
                command = in_pool(hardware, kind.Command, mount.command)
                mount.act = self._address(key, spec, kind.act, parameters, state, command, site)
        for force, (vehicle, name) in zip(model.forces, layout.forces, strict=True):
            law = scenario.vehicles[vehicle].forces[name]
            key, parameters = f"vehicles.{vehicle}.forces.{name}", law.parameters
            force.parameters = row_of(parameters).ctypes.data
            force.apply = self._address(key, law, law.kind.apply, parameters, model.load)
            self._kept.append(parameters)

    def _address(
        self,
        key: str,
        spec: DeviceSpec | ForceSpec,
        function: Callable[..., None],
        *records: Record | Site | Load,
    ) -> int:
        if not spec.kind.compiled:
            address, kept = jobs.python_address(
                functools.partial(function, *records, self._model.world)
            )
        else:
            self._progress(f"Compiling {spec.kind.__name__}")
            jobs.link(*spec.kind.jobs)
            try:
                address, kept = jobs.compiled_address(function, [*map(type, records), World])
            except Exception as error:  # numba refuses code with many kinds of exception.
                raise self._uncompilable(key, function, error) from error
        self._kept.append(kept)
        return address

    def _uncompilable(
        self, key: str, function: Callable[..., None], error: Exception
    ) -> InputError:
        text = re.sub(r"\x1b\[[\d;]*m", "", str(error))  # numba colours its messages.
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        reason = next((line for line in lines if not line.startswith("Failed in")), repr(error))
        line = (
            getattr(getattr(error, "loc", None), "line", None) or function.__code__.co_firstlineno
        )
        return self._scenario.error(
            f"{key}.type",
            f"{inspect.getfile(function)}, line {line}: `{function.__name__}` does not compile: "
            f"{reason}\nSet `compiled = False` on the class to run it as plain Python.",
        )
