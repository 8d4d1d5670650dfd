"""What every table of a scenario or a bench is made from.

    class Line(Section):
        delay: Annotated[Time, NonNegative] = 0.0
        speed: Annotated[float, Unit("m/s"), Positive] | None = None

A validator raises ValueError, or `Refusal(message, key)` to name a key inside its table; the loader
adds the file and the rest of the key. A section's `model_dump(exclude_none=True)` must validate
back to an equal section, for that is how the resolved scenario is written.
"""

from __future__ import annotations

import contextlib
import dataclasses
import math
import re
import typing
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypeVar

import pydantic
from pydantic import AfterValidator, BeforeValidator, Strict
from pydantic_core import core_schema

from rt_sim.scenario.text import did_you_mean, path_from
from rt_sim.scenario.units import (
    Refusal,
    array_to_si,
    settings_to_si,
    shape_of,
    shown,
    to_si,
    unit_size,
    vector_to_si,
)

Entry = TypeVar("Entry")
Triple = tuple[float, float, float]
Quadruple = tuple[float, float, float, float]


class Section(pydantic.BaseModel):
    """A table: frozen, in SI, and with no key but its own."""

    model_config = pydantic.ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True
    )

    alternatives: ClassVar[tuple[tuple[str, ...], ...]] = ()
    """Sets of ways to say one thing, each way being one key or several with spaces between.

    A layer that gives one way removes the other ways that earlier layers gave.
    """

    importers: ClassVar[Mapping[str, Callable[[Path], dict[str, Any]]]] = {}
    """Keys that name a file of another format, whose keys go in beneath the table's own."""

    @classmethod
    def known_keys(cls) -> list[str]:
        return [*(field.alias or name for name, field in cls.model_fields.items()), *cls.importers]

    @classmethod
    def rivals_of(cls, key: str) -> list[str]:
        """The keys that cannot stand in one table with this one."""
        sets = [ways for ways in cls.alternatives if any(key in way.split() for way in ways)]
        others = [way.split() for ways in sets for way in ways if key not in way.split()]
        return [rival for way in others for rival in way]

    @classmethod
    def tables(cls, path: str = "") -> Iterator[tuple[str, type[Section]]]:
        """This table and all that can lie within it, by paths such as "vehicles.NAME.collider"."""
        yield path, cls
        for name, field in cls.model_fields.items():
            inner, held = f"{path}.{name}".lstrip("."), field.annotation
            while typing.get_origin(held) is dict:
                inner, held = f"{inner}.NAME", typing.get_args(held)[1]
            for kind in (held, *typing.get_args(held)):
                if isinstance(kind, type) and issubclass(kind, Section):
                    yield from kind.tables(inner)

    def as_written(self, table: dict[str, Any]) -> dict[str, Any]:
        """Amends this section's dump, where the plain one would not load back."""
        return table

    @pydantic.model_validator(mode="before")
    @classmethod
    def _refuse_wrong_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        if cls.model_config.get("extra") == "forbid":
            refuse_unknown_keys(table, cls.known_keys())
        given = [key for key, value in table.items() if value is not None and value is not False]
        for key in reversed(given):
            if rival := next((other for other in cls.rivals_of(key) if other in given), None):
                raise Refusal(f"give {rival} or {key}, but not both", key)
        return table

    @pydantic.model_serializer(mode="wrap")
    def _dump(self, plain_dump: Any) -> Any:
        table = plain_dump(self)
        for name, field in type(self).model_fields.items():
            key = field.alias or name
            if name not in self.model_fields_set and (self.rivals_of(key) or table.get(key) == {}):
                table.pop(key, None)
        return self.as_written(table)

    def __eq__(self, other: object) -> bool:
        """Equal in value, wherever each key came from."""
        return isinstance(other, type(self)) and dict(self) == dict(other)


def refuse_unknown_keys(table: dict[str, Any], keys: list[str]) -> None:
    for key in table:
        if key not in keys:
            raise Refusal(f"unknown key; {did_you_mean(key, keys)}", str(key))


@contextlib.contextmanager
def under(*keys: str) -> Iterator[None]:
    """Gives a key to a ValueError that is raised inside, before any key that it has already."""
    try:
        yield
    except ValueError as error:
        key = ".".join(filter(None, [*keys, getattr(error, "key", "")]))
        raise Refusal(str(error), key) from None


def look_up(name: str, entries: Mapping[str, Entry], what: str) -> Entry:
    if name not in entries:
        raise ValueError(f"there is no {what} named {shown(name)}; {did_you_mean(name, entries)}")
    return entries[name]


@dataclasses.dataclass(frozen=True)
class Unit:
    """Marks a float, or a tuple of floats, as a quantity in this SI unit ("" for none)."""

    symbol: str

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        size = len(typing.get_args(source)) if typing.get_origin(source) is tuple else 0

        def convert(value: Any) -> Any:
            if value is None:
                return None
            return vector_to_si(value, self.symbol, size) if size else to_si(value, self.symbol)

        return core_schema.no_info_before_validator_function(convert, handler(source))


def check_limits(
    value: Any,
    minimum: float | None = None,
    maximum: float | None = None,
    *,
    positive: bool = False,
    unit: str = "",
) -> Any:
    """The value, if each of its parts is within the limits."""
    if isinstance(value, tuple):
        for part in value:
            check_limits(part, minimum, maximum, positive=positive, unit=unit)
    elif value is not None:
        suffix = f" {unit}" if unit else ""
        if positive and value <= 0:
            raise ValueError(f"must be greater than zero, not {value:.9g}{suffix}")
        if minimum is not None and value < minimum:
            raise ValueError(f"must be at least {minimum:.9g}{suffix}, not {value:.9g}{suffix}")
        if maximum is not None and value > maximum:
            raise ValueError(f"must be at most {maximum:.9g}{suffix}, not {value:.9g}{suffix}")
    return value


def within(minimum: float | None, maximum: float | None, unit: str = "") -> AfterValidator:
    return AfterValidator(lambda value: check_limits(value, minimum, maximum, unit=unit))


Positive = AfterValidator(lambda value: check_limits(value, positive=True))
NonNegative = within(0, None)


def whole_number(value: Any) -> int:
    """An integer, also when it is written as 1e4; never true or 1.5."""
    if isinstance(value, str) and re.fullmatch(r"\s*[-+]?[0-9]{1,30}\s*", value):
        return int(value)
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise ValueError(f"expected a whole number, not {shown(value)}")
    return int(value)


def _normalised(parts: tuple[float, ...]) -> tuple[float, ...]:
    """Of unit length; as it is when it already is, so that loading twice changes no bit."""
    length = math.hypot(*parts)
    return parts if abs(length - 1) < 1e-15 else tuple(part / length for part in parts)


def read_direction(value: Any) -> tuple[float, ...]:
    parts = vector_to_si(value, "")
    if not 1e-300 < math.hypot(*parts) < math.inf:
        raise ValueError("a direction cannot be zero; write it like [0, 0, 1]")
    return _normalised(parts)


def read_attitude(value: Any) -> tuple[float, ...]:
    """A quaternion, scalar first, or a table of an axis and an angle."""
    if isinstance(value, dict):
        if value.keys() != {"axis", "angle"}:
            raise ValueError('as a table, an attitude is { axis = [0, 1, 0], angle = "90 deg" }')
        half = to_si(value["angle"], "rad") / 2
        value = [math.cos(half), *(math.sin(half) * x for x in read_direction(value["axis"]))]
    parts = array_to_si(value, "")
    if shape_of(parts) != (4,):
        raise ValueError(
            "expected a quaternion, scalar first, as [1, 0, 0, 0], or "
            f'{{ axis = [0, 1, 0], angle = "90 deg" }}, not {shown(value)}'
        )
    length = math.hypot(*parts)
    if abs(length - 1) > 0.0101:
        raise ValueError(f"a quaternion has a length of 1, but this has {length:.4g}")
    return _normalised(parts)


def check_name(name: str) -> str:
    """Names become paths in the log, parts of dotted keys, and identifiers in packets."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name):
        raise ValueError(
            f"{shown(name)} cannot be a name: start with a letter, and use at most 64 letters "
            "(a to z), digits, _ and -"
        )
    return name


def existing_file(value: Any) -> Path:
    if not isinstance(value, str | Path):
        raise ValueError(f"expected the path of a file, not {shown(value)}")
    path = path_from(value)
    try:
        if path.is_file():
            return path
        if path.is_dir():
            raise ValueError(f"{path} is a folder, not a file")
        others = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    hint = did_you_mean(path.name, others, otherwise="")
    raise ValueError(f"there is no file {path}" + (f"; {hint}" if hint else ""))


def _read_length_unit(value: Any) -> float:
    return unit_size(value, "m") if isinstance(value, str) else to_si(value, "m")


def _within_degrees(most: int) -> AfterValidator:
    def check(angle: float) -> float:
        if abs(math.degrees(angle)) > most + 1e-9:
            raise ValueError(
                f"must lie between -{most} and {most} deg, not at {math.degrees(angle):.6g} deg "
                '(a bare number is in radians; write degrees as "30 deg")'
            )
        return angle

    return AfterValidator(check)


Number = Annotated[float, Unit("")]
Share = Annotated[float, Unit(""), within(0, 1)]
Time = Annotated[float, Unit("s")]
Frequency = Annotated[float, Unit("Hz"), Positive]
Length = Annotated[float, Unit("m")]
Mass = Annotated[float, Unit("kg"), Positive]
Angle = Annotated[float, Unit("rad")]
Latitude = Annotated[Angle, _within_degrees(90)]
Longitude = Annotated[Angle, _within_degrees(360)]
Position = Annotated[Triple, Unit("m")]
Direction = Annotated[Triple, BeforeValidator(read_direction)]
Attitude = Annotated[Quadruple, BeforeValidator(read_attitude)]
Integer = Annotated[int, BeforeValidator(whole_number)]
Seed = Annotated[Integer, within(0, 2**63 - 1)]
Flag = Annotated[bool, Strict()]
Name = Annotated[str, AfterValidator(check_name)]
File = Annotated[Path, BeforeValidator(existing_file)]
"""A file that exists, found from the folder of the file that names it."""
LengthUnit = Annotated[float, BeforeValidator(_read_length_unit), Positive]
"""Metres in one unit of a mesh file, written as "km" or as 1000."""
Settings = Annotated[dict[str, Any], AfterValidator(settings_to_si)]
"""A free-form table, with its quantities turned to SI."""

ORIGIN: Triple = (0.0, 0.0, 0.0)
UNTURNED: Quadruple = (1.0, 0.0, 0.0, 0.0)


class Place(Section):
    """Where its far end is tied to the central body.

    - latitude, longitude []: Of the outermost ground.
    - position []: In place of those: a point in the body's frame.
    """

    alternatives = (("position", "latitude longitude"),)

    position: Position | None = None
    latitude: Latitude | None = None
    longitude: Longitude | None = None

    @pydantic.model_validator(mode="after")
    def _require_a_place(self) -> Self:
        if self.position is None and (self.latitude is None or self.longitude is None):
            raise ValueError("give a latitude and a longitude, or a body-fixed position")
        return self
