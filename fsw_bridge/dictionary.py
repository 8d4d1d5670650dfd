"""The packet dictionary: what each APID carries, field by field, big-endian with no padding."""

import collections
import dataclasses
import functools
import json
import math
import operator
import re
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

from fsw_bridge.packets import LARGEST_PAYLOAD, identity_of

FORMAT = 1
"""The version of the JSON form."""

TYPE_CODES = {
    "float64": "d", "float32": "f", "bool": "?",
    "int8": "b", "int16": "h", "int32": "i", "int64": "q",
    "uint8": "B", "uint16": "H", "uint32": "I", "uint64": "Q",
}  # fmt: skip

APIDS = {
    "control": range(0x001, 0x080),
    "image": range(0x080, 0x100),
    "sample": range(0x100, 0x300),
    "command": range(0x300, 0x500),
    "telemetry": range(0x500, 0x600),
    "ground": range(0x600, 0x700),
}
"""The roles that a packet can have, and the APIDs of each."""

_DECLARED_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")


@dataclasses.dataclass(frozen=True)
class Field:
    """`count` numbers of one `type`. The limits hold for each; `choices` name 0, 1, 2, ..."""

    unit: str = ""
    meaning: str = ""
    count: int = 1
    type: str = "float64"
    default: Any = None
    minimum: float | None = None
    maximum: float | None = None
    choices: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.type not in TYPE_CODES:
            raise ValueError(f"a field's type is one of {', '.join(TYPE_CODES)}, not {self.type!r}")
        if type(self.count) is not int or not 1 <= self.count <= LARGEST_PAYLOAD:
            raise ValueError(f"a field's count is a positive whole number, not {self.count!r}")
        if not all(isinstance(text, str) for text in (self.unit, self.meaning, *self.choices)):
            raise ValueError("a field's unit, meaning and choices are text")
        if not all(isinstance(x, int | float | None) for x in (self.minimum, self.maximum)):
            raise ValueError("a field's minimum and maximum are numbers")
        object.__setattr__(self, "choices", tuple(self.choices))
        if isinstance(self.default, list):
            object.__setattr__(self, "default", tuple(self.default))

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and greatest values allowed, which are always finite."""
        largest = math.nextafter(math.inf, 0)
        low, high = (0, len(self.choices) - 1) if self.choices else (-largest, largest)
        return (
            low if self.minimum is None else self.minimum,
            high if self.maximum is None else self.maximum,
        )


class Layout:
    """One kind of packet. Values are flat: a vector's parts lie side by side."""

    def __init__(self, role: str, name: str, apid: int, fields: Mapping[str, Field]):
        if apid not in APIDS[role]:
            first, last = APIDS[role][0], APIDS[role][-1]
            raise ValueError(f"{name}: the APID of a {role} packet lies from {first} to {last}")
        self.role, self.name, self.apid, self.fields = role, name, apid, dict(fields)
        self.identity = identity_of(apid, is_command=role in ("command", "ground"))
        self.codes = "".join(f"{f.count}{TYPE_CODES[f.type]}" for f in fields.values())
        self.struct = struct.Struct(">" + self.codes)
        if self.struct.size > LARGEST_PAYLOAD:
            raise ValueError(f"{name}: a packet holds at most {LARGEST_PAYLOAD} bytes")
        self._names = frozenset(fields)
        self._bounds = [(n, *f.bounds) for n, f in fields.items() for _ in range(f.count)]

    def pack(self, values: Mapping[str, Any]) -> bytes:
        """The payload. A field that is left out has its default, or else is zero."""
        if not values.keys() <= self._names:
            unknown = min(values.keys() - self.fields.keys())
            raise ValueError(f"{self.name} has no field {unknown!r}; it has {[*self.fields]}")
        flat: list[Any] = []
        try:
            for name, field in self.fields.items():
                value = values.get(name, field.default)
                if value is None:
                    flat += [0] * field.count
                elif field.count == 1:
                    flat.append(_choice(field, value) if isinstance(value, str) else value)
                elif len(value) == field.count:
                    flat.extend(value.tolist() if hasattr(value, "tolist") else value)
                else:
                    raise ValueError(f"{name} has {field.count} parts, not {len(value)}")
            return self.struct.pack(*flat)
        except (struct.error, TypeError, ValueError, OverflowError) as error:
            wanted = ", ".join(f"{n}: {f.count} {f.type}" for n, f in self.fields.items())
            raise ValueError(f"{self.name} takes ({wanted}): {error}") from None

    def fault_in(self, flat: Sequence[float]) -> str | None:
        """Says which value is out of range or not a number, if any is."""
        for value, (name, low, high) in zip(flat, self._bounds, strict=True):
            if not low <= value <= high:
                limit = f"below {low:g}" if value < low else f"above {high:g}"
                return f"{name} = {value:g} is {limit if math.isfinite(value) else 'not finite'}"
        return None

    @functools.cached_property
    def read(self) -> Callable[[float, bytes], Any]:
        """Makes a named tuple of `t` and the fields from a time in seconds and a payload."""
        names = ["t", *(name.replace(".", "_") for name in self.fields)]
        kind: Any = collections.namedtuple("Sample", names, rename=True)  # type: ignore[misc]
        places: list[int | slice] = [0]
        start = 1
        for field in self.fields.values():
            places.append(start if field.count == 1 else slice(start, start + field.count))
            start += field.count
        group = operator.itemgetter(*places) if self.fields else tuple
        unpack, new = self.struct.unpack, tuple.__new__
        return lambda t, payload: new(kind, group((t, *unpack(payload))))

    def to_json(self) -> dict[str, Any]:
        fields, offset = [], 0
        for name, field in self.fields.items():
            given = {k: v for k, v in vars(field).items() if v is not None and v != ()}
            fields.append({"name": name, "offset": offset, **given})
            offset += field.count * struct.calcsize(">" + TYPE_CODES[field.type])
        return {"role": self.role, "name": self.name, "apid": self.apid, "fields": fields}

    @classmethod
    def from_json(cls, entry: Mapping[str, Any]) -> Self:
        keys = [key.name for key in dataclasses.fields(Field)]
        fields = {
            field["name"]: Field(**{key: field[key] for key in keys if key in field})
            for field in entry["fields"]
        }
        return cls(entry["role"], entry["name"], entry["apid"], fields)


def _choice(field: Field, word: str) -> int:
    if word not in field.choices:
        raise ValueError(f"{word!r} is not one of {list(field.choices)}")
    return field.choices.index(word)


class Dictionary:
    """Layouts, found by role and name or by a packet's identity."""

    def __init__(self, layouts: Iterable[Layout] = ()):
        self.by_identity: dict[int, Layout] = {}
        self.by_role: dict[str, dict[str, Layout]] = {role: {} for role in APIDS}
        for layout in layouts:
            self._add(layout)

    def __iter__(self) -> Iterator[Layout]:
        return iter(self.by_identity.values())

    def define(self, role: str, name: str, fields: Mapping[str, Field]) -> Layout:
        """Add a packet, under the next APID of its role."""
        return self._add(Layout(role, name, APIDS[role].start + len(self.by_role[role]), fields))

    def _add(self, layout: Layout) -> Layout:
        if layout.name in self.by_role[layout.role] or layout.identity in self.by_identity:
            raise ValueError(f"{layout.name}: two {layout.role} packets share a name or an APID")
        if layout.role in ("telemetry", "ground"):  # These names become tables and columns.
            for name in (layout.name, *layout.fields):
                if not _DECLARED_NAME.fullmatch(name) or name == "t":
                    raise ValueError(
                        f"{name!r} cannot be a name: use letters, digits, _ and -, "
                        "begin with a letter, and leave `t` for the time stamp"
                    )
        self.by_identity[layout.identity] = self.by_role[layout.role][layout.name] = layout
        return layout

    def find(self, role: str, name: str) -> Layout:
        try:
            return self.by_role[role][name]
        except KeyError:
            known = ", ".join(self.by_role[role]) or "none"
            raise KeyError(f"no {role} packet is named {name!r}; there are: {known}") from None

    @property
    def version(self) -> int:
        """A digest of all that gives the bytes their meaning. It is never zero."""
        essence = [
            [p.apid, p.name, [[n, f.type, f.count, f.unit, f.choices] for n, f in p.fields.items()]]
            for p in sorted(self, key=lambda layout: layout.apid)
        ]
        return zlib.crc32(json.dumps(essence).encode()) or 1

    def to_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "version": self.version,
            "byte_order": "big",
            "packets": [layout.to_json() for layout in self],
        }

    @classmethod
    def from_json(cls, document: Any) -> Self:
        """Raises ValueError for anything that is not a dictionary."""
        try:
            if document.get("format", FORMAT) != FORMAT:
                raise ValueError(f"its format is {document['format']}, and we read only {FORMAT}")
            return cls(map(Layout.from_json, document.get("packets", ())))
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"it is not a packet dictionary ({error!r})") from None
