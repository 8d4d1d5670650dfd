"""The keys of a table, from its class.

Its docstring is Markdown: some prose, and then an entry for each key or group of keys.

    - stiffness, damping: What they mean.
    - step [chosen]: In brackets is a default that is worked out later, so no field can state it.
"""

import inspect
import math
import re
import typing
from collections.abc import Iterator
from typing import Any, NamedTuple

from rt_sim.scenario.schema.base import ORIGIN, UNTURNED, Section, Unit

_ENTRY = re.compile(r"(?P<keys>\w+(?:, \w+)*)(?: \[(?P<default>.*?)\])?(?:: (?P<meaning>.*))?")
_NAMED: dict[object, str] = {None: "none", (): "none", ORIGIN: "zero", UNTURNED: "identity"}


class Entry(NamedTuple):
    keys: list[str]
    unit: str
    default: str
    meaning: str


def prose_of(table: type[Section]) -> str:
    return _parts(table)[0]


def entries_of(table: type[Section]) -> Iterator[Entry]:
    fields = {field.alias or name: field for name, field in table.model_fields.items()}
    for part in _parts(table)[1:]:
        if (found := _ENTRY.fullmatch(part)) is None:
            raise ValueError(f"the docstring of {table.__name__} has a bad entry: {part}")
        keys = found["keys"].split(", ")
        own = [fields[key] for key in keys if key in fields]
        units = [_unit_in([field.annotation, *field.metadata]) for field in own]
        defaults = [
            "" if field.is_required() else shown(field.get_default(call_default_factory=True), unit)
            for field, unit in zip(own, units, strict=True)
        ]
        default = _listed(defaults) if found["default"] is None else found["default"]
        yield Entry(keys, _listed(units), default, found["meaning"] or "")


def shown(value: Any, unit: str) -> str:
    """A default, as the manual gives it."""
    if isinstance(value, dict | Section):
        return "none"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return f'`"{value}"`' if value else "none"
    if isinstance(value, int | float):
        is_angle = unit in ("rad", "rad/s") and value != 0
        return f"{math.degrees(value):.6g}°{unit[3:]}" if is_angle else f"{value:.6g}"
    return _NAMED.get(value) or f"[{', '.join(shown(part, unit) for part in value)}]"


def _parts(table: type[Section]) -> list[str]:
    text = inspect.cleandoc(table.__doc__ or "")
    return [" ".join(part.split()) for part in re.split(r"^- ", text, flags=re.MULTILINE)]


def _unit_in(parts: list[Any]) -> str:
    for part in parts:
        if unit := part.symbol if isinstance(part, Unit) else _unit_in([*typing.get_args(part)]):
            return unit
    return ""


def _listed(texts: list[str]) -> str:
    return texts[0] if len(set(texts)) == 1 else "; ".join(text or "–" for text in texts)
