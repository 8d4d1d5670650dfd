"""`[events.NAME]`: a fault, a command or a checkpoint, at a time or on a condition."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any, Self

import pydantic

from rt_sim.scenario import plugins
from rt_sim.scenario.schema.base import (
    Flag,
    Positive,
    Section,
    Share,
    check_limits,
    refuse_unknown_keys,
    under,
)
from rt_sim.scenario.schema.checks import Expression
from rt_sim.scenario.schema.devices import DeviceSpec
from rt_sim.scenario.schema.link_faults import KINDS as LINK_FAULTS
from rt_sim.scenario.schema.link_faults import LinkFault
from rt_sim.scenario.schema.records import make_record, read_value, read_values
from rt_sim.scenario.schema.time import Moment
from rt_sim.scenario.text import did_you_mean
from rt_sim.scenario.units import Refusal, array_to_si, shown, to_si, vector_to_si

if TYPE_CHECKING:
    from rt_sim.core.device import Device


class Event(Section):
    """Each event is a fault, a command to a device, a ground command to the flight software, or a
    checkpoint. One that its device cannot have is refused when the scenario loads.

    - at, when []: One of them: a time, or a [condition](faults.md#conditions) on logged quantities.
    - device []: For a fault or a command: `"vehicle.device"`.
    - link: In place of `device`, for a [fault on a link](faults.md#on-a-link), which has further
      keys.
    - fault: `"off"`, `"stuck"`, `"bias"`, `"noise"`, `"dropout"`, or one of the device's own: see
      [faults](faults.md).
    - until, duration [for good]: When the fault clears, or how long it lasts.
    - field [the only one]: For bias and noise: a number, vector or attitude in the device's
      command, or else in its output. A camera takes none.
    - value []: The bias, or the deviation of the noise, in that field's unit. One number counts for
      each axis. For an attitude, a rotation vector in the device's frame; for a camera, counts. For
      a device's own fault, its size.
    - probability: For a dropout: the chance that each sample, or an actuator's command, is lost.
    - command: The fields of the device's command, as `{ on_time = "20 ms" }`.
    - ground: The name of a ground command that the flight software declares.
    - arguments: That command's fields. They are checked when the flight software connects.
    - computer [the main or only one]: The vehicle whose flight software gets the ground command.
    - checkpoint: Save a [checkpoint](checkpoints.md) that has the event's name.
    """

    model_config = pydantic.ConfigDict(extra="allow")
    alternatives = (
        ("at", "when"),
        ("until", "duration"),
        (
            "fault link until duration field value probability",
            "command",
            "ground arguments computer",
            "checkpoint",
        ),
        ("device field value", "link", "ground arguments computer", "checkpoint"),
        *LinkFault.alternatives,
    )

    at: Moment | None = None
    when: Expression | None = None
    device: str | None = None
    link: str | None = None
    fault: str | None = None
    until: Moment | None = None
    duration: Annotated[Moment, Positive] | None = None
    field: str | None = None
    value: Any = None
    """In SI: a float, or three."""
    probability: Share = 1.0
    command_values: dict[str, Any] | None = pydantic.Field(None, alias="command")
    ground: str | None = None
    arguments: dict[str, Any] = pydantic.Field(default_factory=dict)
    """As written: the flight software declares each one's unit when it connects."""
    computer: str | None = None
    """The vehicle whose own flight software gets the ground command."""
    checkpoint: Flag = False

    _device_type: str = ""

    @property
    def is_for_avionics(self) -> bool:
        return self.link is not None or self.ground is not None

    def as_table(self) -> dict[str, Any]:
        """As `[events.NAME]` would hold it, in SI."""
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)

    @property
    def command(self) -> Any:
        """A new record of the device's Command; None for any other kind of event."""
        if self.command_values is None:
            return None
        return make_record(plugins.device_kind(self._device_type).Command, self.command_values)

    @property
    def link_fault(self) -> LinkFault | None:
        if self.link is None:
            return None
        given = {key: getattr(self, key) for key in LinkFault.known_keys() if key in self._given}
        return LinkFault.model_validate(given)

    def end_after(self, start: float) -> float | None:
        """When a fault that begins at `start` clears; None for never."""
        return self.until if self.duration is None else start + self.duration

    @property
    def _given(self) -> set[str]:
        return {key for key in self.model_fields_set if getattr(self, key) is not None}

    @pydantic.model_validator(mode="before")
    @classmethod
    def _read_further_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        own = cls.known_keys()
        if table.get("link") is None:
            if table.get("device") is None and table.get("fault") in LINK_FAULTS:
                raise Refusal('is required: the link\'s name, as "main"; or "all"', "link")
            refuse_unknown_keys(table, own)
            return table
        keys = LinkFault.known_keys()
        refuse_unknown_keys(table, [*dict.fromkeys([*own, *keys])])
        fault = LinkFault.model_validate({key: table[key] for key in keys if key in table})
        return table | fault.model_dump(exclude_unset=True)

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        needs_target = self.fault is not None or self.command_values is not None
        if not (needs_target or self.ground is not None or self.checkpoint):
            raise ValueError("say what happens: give one of fault, command, ground and checkpoint")
        if self.at is None and self.when is None:
            raise Refusal('is required, as "2 min"; or give a condition as when', "at")
        if needs_target and self.device is None and self.link is None:
            raise Refusal('is required, as "vehicle.device"', "device")
        if self.until is not None and self.at is not None and self.until <= self.at:
            raise Refusal(f"must come after the fault begins, at {self.at:g} s", "until")
        return self

    def fitted_to(self, device: DeviceSpec) -> Event:
        """This event in the units of its device; refused if that device cannot do it."""
        kind = device.kind
        changes: dict[str, Any]
        if self.command_values is not None:
            with under("command"):
                if not kind.Command.fields:
                    raise ValueError(f"{self.device} takes no commands")
                changes = {"command_values": read_values(kind.Command, self.command_values)}
        else:
            changes = self._read_fault(kind)
        fitted = self.model_copy(update=changes)
        fitted._device_type = device.type
        return fitted

    def _read_fault(self, kind: type[Device]) -> dict[str, Any]:
        from rt_sim.core.device import FAULTS

        if self.fault not in (known := (*FAULTS, *kind.faults)):
            hint = did_you_mean(str(self.fault), known)
            raise Refusal(f"{self.device} has no fault {shown(self.fault)}; {hint}", "fault")
        if self.fault in FAULTS and not (kind.Command.fields or kind.Output.fields):
            raise Refusal(f"{self.device} has neither an output nor a command to fail", "fault")
        if self.fault != "dropout" and self.probability != 1:
            raise Refusal(f'is for a dropout, not for the fault "{self.fault}"', "probability")
        if self.fault in kind.faults:
            return self._read_own_fault(kind, str(self.fault))
        if self.fault in ("bias", "noise"):
            if self.value is None:
                raise Refusal(f"is required: the size of the {self.fault}", "value")
            return self._read_error(kind)
        if key := next((key for key in ("value", "field") if key in self._given), None):
            raise Refusal(f'is for bias and noise, not for the fault "{self.fault}"', key)
        return {}

    def _read_own_fault(self, kind: type[Device], fault: str) -> dict[str, Any]:
        declared = kind.State.fields[fault]
        if self.field is not None:
            raise Refusal(f'is for bias and noise, not for the fault "{fault}"', "field")
        if (value := kind.faults[fault] if self.value is None else self.value) is None:
            unit = f", in {declared.unit}" if declared.unit else ""
            raise Refusal(f"is required{unit} ({declared.meaning})", "value")
        with under("value"):
            return {"value": read_value(declared, kind.State.dtype[fault], value)}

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
        able = kind.fields_that_can_err()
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
