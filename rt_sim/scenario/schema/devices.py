"""A vehicle's devices and force models: the keys that all have, and those of each one's class."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Self

import pydantic

from rt_sim.core.errors import InputError
from rt_sim.scenario import plugins
from rt_sim.scenario.schema.base import (
    ORIGIN,
    UNTURNED,
    Attitude,
    Frequency,
    Position,
    Section,
    read_direction,
    refuse_unknown_keys,
    under,
)
from rt_sim.scenario.schema.parts import Power
from rt_sim.scenario.schema.records import make_record, read_values
from rt_sim.scenario.schema.time import Moment
from rt_sim.scenario.units import Refusal

if TYPE_CHECKING:
    import builtins

    from rt_sim.core.device import Device, ForceModel


class _Plugged(Section):
    """A table whose `type` names a class, and whose further keys are that class's Parameters.

    It keeps names and numbers only, so that it can be pickled whatever file the class is in.
    """

    model_config = pydantic.ConfigDict(extra="allow")

    type: str
    link: str | None = None

    @classmethod
    def _kind_of(cls, type_name: str) -> Any:
        raise NotImplementedError

    @property
    def parameters(self) -> Any:
        """A new record of the class's Parameters, filled from this table."""
        return make_record(self._kind_of(self.type).Parameters, self.model_extra or {})

    @pydantic.model_validator(mode="before")
    @classmethod
    def _read_parameters(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        if "type" not in table:
            raise Refusal('is required: a name from `neohil list`, or "my_file.py:MyClass"', "type")
        own = cls.known_keys()
        with under("type"):
            type_name = plugins.absolute_type(table["type"])
            record = cls._kind_of(type_name).Parameters
            if taken := sorted(record.fields.keys() & {*own, "extends"}):
                raise ValueError(f"{record.__name__} cannot have a field named {taken[0]}")
        refuse_unknown_keys(table, [*own, *record.fields])
        values = read_values(record, {key: table[key] for key in table if key not in own})
        return {**table, **values, "type": type_name}


class DeviceSpec(_Plugged):
    """Further keys are the parameters of its type, listed in [devices](devices.md). One number may
    stand for all three parts of a vector. A device with no error keys is ideal.

    - type: A name from `neohil list`, or `"my_lab.py:Rangefinder"`. That file is run when the
      scenario loads.
    - link [the vehicle]: The body that carries it.
    - rate [every frame]: Of its samples; a camera's default is about 1 Hz.
    - latency: Before a sample is delivered, or a command acts.
    - position: On that body.
    - attitude: Device to body. A boresight, thrust or spin axis is +z.
    - direction [none]: In place of `attitude`: the shortest turn that points +z this way.
    - power: What it draws whenever it is on.
    - node [the first]: The [thermal node](heat.md) that it warms, or reads.
    - tank [the common supply]: For an engine: a tank that only those which name it draw from.
    - tether []: For a winch, which is on that tether's host; or for a cutter, at either end.
    - payload []: For a latch: the vehicle that it holds.
    - collider [all on its body]: For a contact switch: one of the named `colliders`.
    """

    alternatives = (("attitude", "direction"),)

    rate: Frequency | None = None
    latency: Moment = 0.0
    position: Position = ORIGIN
    attitude: Attitude = UNTURNED
    tether: str | None = None
    payload: str | None = None
    tank: str | None = None
    collider: str | None = None
    power: Power = 0.0
    node: str | None = None

    @classmethod
    def _kind_of(cls, type_name: str) -> Any:
        return plugins.device_kind(type_name)

    @classmethod
    def known_keys(cls) -> list[str]:
        return [*super().known_keys(), "direction"]

    @property
    def parameters(self) -> Any:
        self.kind.derive(parameters := super().parameters)
        return parameters

    @property
    def kind(self) -> builtins.type[Device]:
        return plugins.device_kind(self.type)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _point_along_direction(cls, table: Any) -> Any:
        """Turns `direction` into the shortest rotation that takes +z there."""
        if not isinstance(table, dict) or "direction" not in table or "attitude" in table:
            return table
        table = dict(table)
        with under("direction"):
            x, y, z = read_direction(table.pop("direction"))
        across = math.hypot(x, y)
        half = math.atan2(across, z) / 2
        if across:
            sine = math.sin(half) / across
            return {**table, "attitude": (math.cos(half), 0.0 - y * sine, x * sine, 0.0)}
        return {**table, "attitude": UNTURNED if z > 0 else (0.0, 1.0, 0.0, 0.0)}

    @pydantic.model_validator(mode="after")
    def _name_what_it_works_on(self) -> Self:
        kind = self.kind
        for key, is_needed, what in (
            ("tether", kind.reels or kind.cuts, "the tether that it reels or cuts"),
            ("payload", kind.latches, "the vehicle that it holds"),
        ):
            if is_needed and getattr(self, key) is None:
                raise Refusal(f"is required: the name of {what}", key)
            if getattr(self, key) is not None and not is_needed:
                raise Refusal(f'a device of type "{self.type}" has no {key}', key)
        if self.collider is not None and not kind.feels:
            raise Refusal(f'a device of type "{self.type}" has no collider', "collider")
        if kind.joints and self.link is None:
            raise Refusal("is required: the name of the link on whose joint it works", "link")
        if self.tank is not None and not kind.burns_propellant(self.parameters):
            raise Refusal("this device burns no propellant", "tank")
        return self


class ForceSpec(_Plugged):
    """Further keys are the force model's parameters.

    - type: As `"my_lab.py:Outgassing"`, or an entry point in the group `neohil.forces`.
    - link [the vehicle]: The body on which it acts.
    """

    @classmethod
    def _kind_of(cls, type_name: str) -> Any:
        return plugins.force_kind(type_name)

    @property
    def kind(self) -> builtins.type[ForceModel]:
        return plugins.force_kind(self.type)

    @pydantic.model_validator(mode="after")
    def _let_it_refuse(self) -> Self:
        try:
            self.kind.check(self.parameters)
        except InputError as error:
            raise Refusal(error.message, error.key or "") from None
        return self
