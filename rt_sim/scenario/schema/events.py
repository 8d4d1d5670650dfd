"""`[events.NAME]`: a fault, a command to a device, or a ground command, at a given time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, Self

import pydantic

from rt_sim.scenario import plugins
from rt_sim.scenario.schema.base import Section, Share, check_limits, under
from rt_sim.scenario.schema.devices import DeviceSpec
from rt_sim.scenario.schema.records import make_record, read_values
from rt_sim.scenario.schema.time import Moment
from rt_sim.scenario.text import did_you_mean
from rt_sim.scenario.units import Refusal, array_to_si, shown, to_si, vector_to_si

if TYPE_CHECKING:
    from rt_sim.core.device import Device


class Event(Section):
    alternatives = (
        ("fault until field value probability", "command", "ground arguments"),
        ("device", "ground arguments"),
    )

    at: Moment
    device: str | None = None
    fault: Literal["off", "stuck", "bias", "noise", "dropout"] | None = None
    until: Moment | None = None
    field: str | None = None
    value: Any = None
    """In SI: a float, or three."""
    probability: Share = 1.0
    command_values: dict[str, Any] | None = pydantic.Field(None, alias="command")
    ground: str | None = None
    arguments: dict[str, Any] = pydantic.Field(default_factory=dict)
    """As written: the flight software declares each one's unit when it connects."""

    _device_type: str = ""

    @property
    def command(self) -> Any:
        """A new record of the device's Command; None for any other kind of event."""
        if self.command_values is None:
            return None
        return make_record(plugins.device_kind(self._device_type).Command, self.command_values)

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if self.fault is None and self.command_values is None and self.ground is None:
            raise ValueError("say what happens: give one of fault, command and ground")
        if self.ground is None and self.device is None:
            raise Refusal('is required, as "vehicle.device"', "device")
        if self.until is not None and self.until <= self.at:
            raise Refusal(f"must come after the fault begins, at {self.at:g} s", "until")
        if self.fault != "dropout" and self.probability != 1:
            raise Refusal(f'is for a dropout, not for the fault "{self.fault}"', "probability")
        if self.fault in ("bias", "noise"):
            if self.value is None:
                raise Refusal(f"is required: the size of the {self.fault}", "value")
        elif key := next((k for k in ("value", "field") if getattr(self, k) is not None), None):
            raise Refusal(f'is for bias and noise, not for the fault "{self.fault}"', key)
        return self

    def fitted_to(self, device: DeviceSpec) -> Event:
        """This event in the units of its device; refused if that device cannot do it."""
        kind, changes = device.kind, {}
        if self.command_values is not None:
            with under("command"):
                if not kind.Command.fields:
                    raise ValueError(f"{self.device} takes no commands")
                changes = {"command_values": read_values(kind.Command, self.command_values)}
        elif not (kind.Command.fields or kind.Output.fields):
            raise Refusal(f"{self.device} has neither an output nor a command to fail", "fault")
        elif self.fault in ("bias", "noise"):
            changes = self._read_error(kind)
        fitted = self.model_copy(update=changes)
        fitted._device_type = device.type
        return fitted

    def _read_error(self, kind: type[Device]) -> dict[str, Any]:
        """The field and the value of a bias or a noise."""
        if kind.imager is not None:
            if self.field is not None:
                raise Refusal(f"leave it out: a camera's {self.fault} is in every pixel", "field")
            name, unit, single = None, "", True
        else:
            name = self._choose_field(kind)
            record = kind.Command if name in kind.Command.fields else kind.Output
            shape = record.dtype[name].shape
            unit, single = "rad" if shape == (4,) else record.fields[name].unit, not shape
        with under("value"):
            value: Any = to_si(self.value, unit) if single else array_to_si(self.value, unit)
            if isinstance(value, tuple):
                value = vector_to_si(self.value, unit)
            check_limits(value, 0 if self.fault == "noise" else None, unit=unit)
        return {"field": name, "value": value}

    def _choose_field(self, kind: type[Device]) -> str:
        dtypes = {
            name: record.dtype[name]
            for record in (kind.Output, kind.Command)
            for name in record.fields
        }
        able = [name for name, d in dtypes.items() if d.base == "float64" and len(d.shape) < 2]
        if not able:
            raise Refusal(f"{self.device} has no number that could take a {self.fault}", "fault")
        if self.field is None:
            if len(able) > 1:
                raise Refusal(f"is required; choose from {', '.join(able)}", "field")
            return able[0]
        if self.field not in able:
            raise Refusal(
                f"{self.device} cannot have a {self.fault} in {shown(self.field)}; "
                f"{did_you_mean(self.field, able)}",
                "field",
            )
        return self.field
