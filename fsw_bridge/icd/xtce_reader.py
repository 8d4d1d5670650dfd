"""Telemetry and commands from someone's XTCE 1.1 or 1.2. docs/packets.md says what is read."""

import dataclasses
import math
import posixpath
import re
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from fsw_bridge.dictionary import Field, Layout, Slot
from fsw_bridge.fields import WIRE_TYPES
from fsw_bridge.wire import CRC_SIZES, ByteOrder, Wire

_DEEPEST = 32
_HARMLESS = ("normal", "none", "watch")
_SORTS = ("ParameterType", "ArgumentType", "Container", "Parameter", "MetaCommand")
_CRC_NAME = re.compile("crc|checksum|chksum|pec", re.IGNORECASE)


class _Unsupported(ValueError):
    """Of one packet, which is left out."""


@dataclasses.dataclass
class _Entry:
    name: str
    bits: int
    kind: Element | None = None
    value: int | None = None
    """If it is fixed."""
    meaning: str = ""
    default: str | None = None


def read_xtce(content: bytes, wire: Wire, leave_out: Callable[[str], object]) -> list[Layout]:
    """Raises ValueError. A packet that cannot be carried is told to `leave_out`."""
    try:
        root = ElementTree.fromstring(content)
    except ElementTree.ParseError as error:
        raise ValueError(f"it is not well-formed XML: {error}") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    if root.tag != "SpaceSystem":
        raise ValueError(f"it is XML, but its root is {root.tag} and not XTCE's SpaceSystem")
    reader, layouts = _Reader(root, wire), []
    for element in (*root.iter("SequenceContainer"), *root.iter("MetaCommand")):
        try:
            if element.get("abstract") not in ("true", "1"):
                layouts += reader.layouts_of(element)
        except _Unsupported as reason:
            leave_out(f"{element.get('name')} is left out: {reason}")
        except (ValueError, TypeError, KeyError, ArithmeticError) as error:
            raise ValueError(f"{element.get('name')}: {error}") from None
    return layouts


class _Index:
    """The named elements. Nested space systems may each use a name for a thing of their own."""

    def __init__(self, root: Element):
        self._homes: dict[Element, str] = {}
        """The path of the space system that each element is in."""
        for system in root.iter("SpaceSystem"):
            home = posixpath.join(self._homes.get(system, "/"), system.get("name", ""))
            for part in system:
                inside = [part] if part.tag == "SpaceSystem" else part.iter()
                self._homes |= dict.fromkeys(inside, home)
        self._named: dict[tuple[str, str], dict[str, Element]] = {}
        for element, home in self._homes.items():
            for sort in _SORTS:
                if element.tag.endswith(sort) and (name := element.get("name")):
                    self._named.setdefault((sort, name), {}).setdefault(home, element)

    def find(self, sort: str, referrer: Element, attribute: str) -> Element:
        """Among namesakes, by the reference's path, from the referrer's space system upward."""
        reference = referrer.get(attribute, "")
        folder, name = posixpath.split(reference)
        if not (namesakes := self._named.get((sort, name))):
            raise ValueError(f"it refers to the {sort} {name!r}, which is not in the file")
        if len(namesakes) == 1:
            return next(iter(namesakes.values()))
        home = PurePosixPath(self._homes[referrer])
        for start in (home, *home.parents):
            if (place := posixpath.normpath(start / folder)) in namesakes:
                return namesakes[place]
        places = " and ".join(namesakes)
        raise ValueError(f"{places} each have a {sort} {name!r}; {reference!r} leads to none")


class _Reader:
    def __init__(self, root: Element, wire: Wire):
        self._wire, self._find = wire, _Index(root).find

    def layouts_of(self, element: Element) -> list[Layout]:
        """None for a container that is not a whole packet of telemetry."""
        is_command = element.tag == "MetaCommand"
        entries = self._command_entries(element) if is_command else self._entries(element, {}, {})
        apid, function_code = _fixed_bits(entries, 5, 11), _fixed_bits(entries, 49, 7)
        if not is_command and (apid is None or _fixed_bits(entries, 3, 1)):
            return []
        if apid is None:
            raise _Unsupported("it does not begin with a CCSDS header that has a fixed APID")
        fields, slots, order = _payload(self._less_header_and_crc(entries, is_command), is_command)
        significance = element.find("DefaultSignificance")
        hazard = ""
        if (
            significance is not None
            and significance.get("consequenceLevel", "none") not in _HARMLESS
        ):
            hazard = (
                significance.get("reasonForWarning")
                or f"It is {significance.get('consequenceLevel')}"
            )
        code = (function_code or 0) if is_command and self._wire.header == "cfs" else 0
        role, name = "ground" if is_command else "telemetry", _identifier(element.get("name", ""))
        words: dict[str, Any] = {"meaning": _meaning(element), "hazard": hazard}
        return [Layout(role, name, apid, fields, slots, order, function_code=code, **words)]

    def _command_entries(self, command: Element) -> list[_Entry]:
        arguments: dict[str, Element] = {}
        assigned: dict[str, str] = {}
        chain = [command]
        while (base := chain[-1].find("BaseMetaCommand")) is not None and len(chain) < _DEEPEST:
            for entry in base.iter("ArgumentAssignment"):
                assigned.setdefault(entry.attrib["argumentName"], entry.attrib["argumentValue"])
            chain.append(self._find("MetaCommand", base, "metaCommandRef"))
        for each in chain:
            arguments |= {a.attrib["name"]: a for a in each.iterfind("ArgumentList/Argument")}
        containers = (each.find("CommandContainer") for each in chain)
        container = next((found for found in containers if found is not None), None)
        return [] if container is None else self._entries(container, arguments, assigned)

    def _entries(
        self,
        container: Element,
        arguments: dict[str, Element],
        fixed: dict[str, str],
        depth: int = 0,
    ) -> list[_Entry]:
        if depth > _DEEPEST:
            raise ValueError("its containers go round in a circle")
        entries = []
        if (base := container.find("BaseContainer")) is not None:
            equal = (
                c for c in base.iter("Comparison") if c.get("comparisonOperator", "==") == "=="
            )
            fixed = {
                c.attrib["parameterRef"].rpartition("/")[2]: c.attrib["value"] for c in equal
            } | fixed
            entries += self._entries(
                self._find("Container", base, "containerRef"), arguments, fixed, depth + 1
            )
        for entry in container.iterfind("EntryList/*"):
            if len(entry):
                raise _Unsupported(
                    f"it has a {entry[0].tag}; entries must lie end to end, once each"
                )
            if entry.tag == "ContainerRefEntry":
                inner = self._find("Container", entry, "containerRef")
                entries += self._entries(inner, arguments, fixed, depth + 1)
            else:
                entries.append(self._entry(entry, arguments, fixed))
        return entries

    def _entry(
        self, entry: Element, arguments: dict[str, Element], fixed: dict[str, str]
    ) -> _Entry:
        if entry.tag == "FixedValueEntry":
            bits, value = int(entry.attrib["sizeInBits"]), int(entry.attrib["binaryValue"], 16)
            return _Entry(entry.get("name", "fixed"), bits, value=value % (1 << bits))
        if entry.tag == "ArgumentRefEntry":
            owner = arguments[entry.attrib["argumentRef"].rpartition("/")[2]]
            kind = self._find("ArgumentType", owner, "argumentTypeRef")
        elif entry.tag == "ParameterRefEntry":
            owner = self._find("Parameter", entry, "parameterRef")
            kind = self._find("ParameterType", owner, "parameterTypeRef")
        else:
            raise _Unsupported(f"it has a {entry.tag}")
        name, bits = owner.attrib["name"], _bits(kind)
        if entry.tag == "ArgumentRefEntry" and name in fixed and not _is_its_own_count(kind):
            raise _Unsupported(f"it assigns {name}, which is a float or has a calibration")
        raw = _raw(kind, fixed[name]) % (1 << bits) if name in fixed else None
        default = owner.get("initialValue", kind.get("initialValue"))
        return _Entry(name, bits, kind, raw, _meaning(owner) or _meaning(kind), default)

    def _less_header_and_crc(self, entries: list[_Entry], is_command: bool) -> list[_Entry]:
        """The link makes those."""
        header, entries = 8 * self._wire.header_size(is_command), [*entries]
        while header > 0 and entries:
            header -= entries.pop(0).bits
        if header:
            size = self._wire.header_size(is_command)
            raise _Unsupported(f"no entry ends where the link's header does, after {size} bytes")
        crc = 8 * CRC_SIZES[self._wire.crc]
        has_crc = entries and entries[-1].bits == crc and _CRC_NAME.search(entries[-1].name)
        return entries[:-1] if has_crc else entries


def _payload(
    entries: list[_Entry], is_command: bool
) -> tuple[dict[str, Field], list[Slot], ByteOrder]:
    fields: dict[str, Field] = {}
    slots: list[Slot] = []
    orders = set()
    for run in _whole_bytes(entries):
        entry, bits, name = run[0], sum(each.bits for each in run), f"spare_{len(slots)}"
        wire_type = (
            _wire_type(entry.kind, bits) if len(run) == 1 and entry.kind is not None else None
        )
        if is_command and all(each.value is not None for each in run):
            data = (_fixed_bits(run, 0, bits) or 0).to_bytes(bits // 8)
            data = data[::-1] if wire_type and _is_little(entry.kind) else data
            slots += [Slot(f"{name}_{i}", "uint8", constant=byte) for i, byte in enumerate(data)]
        elif wire_type and entry.kind is not None:
            name = _identifier(entry.name)
            name += "_" * (name in fields or name == "t")
            fields[name], slot = _field(name, entry, entry.kind, wire_type, is_command)
            slots.append(slot)
            orders |= {_is_little(entry.kind)} if bits > 8 else set()
        elif is_command:
            raise _Unsupported(f"its {entry.name} is not a number of 1, 2, 3, 4 or 8 whole bytes")
        else:
            slots.append(Slot(name, "uint8", bits // 8))
    if len(orders) > 1:
        raise _Unsupported("its numbers have both byte orders")
    return fields, slots, "little" if True in orders else "big"


def _whole_bytes(entries: list[_Entry]) -> Iterator[list[_Entry]]:
    run: list[_Entry] = []
    for entry in entries:
        run.append(entry)
        if (bits := sum(each.bits for each in run)) % 8 == 0:
            yield from [run] if bits else []
            run = []
    if run:
        raise _Unsupported("it does not end on a whole byte")


def _field(
    name: str, entry: _Entry, kind: Element, wire_type: str, is_command: bool
) -> tuple[Field, Slot]:
    scale, offset = _calibration(kind)
    if is_command:  # An argument's calibrator leads from the value to its counts.
        scale, offset = 1 / scale, 0.0 - offset / scale
    labels = {int(e.attrib["value"]): e.attrib["label"] for e in kind.iter("Enumeration")}
    is_listed = labels and min(labels) >= 0 and max(labels) < 1 << 16
    choices = tuple(labels.get(n, "") for n in range(max(labels) + 1)) if is_listed else ()
    is_real = kind.tag.startswith("Float") or "float" in wire_type or (scale, offset) != (1, 0)
    field_type = "float64" if is_real else wire_type.replace("24", "32")
    field_type = "bool" if kind.tag.startswith("Boolean") else field_type
    default: Any = None
    if entry.default is not None and is_command:
        default = float(entry.default) if is_real else _raw(kind, entry.default)
    limits = kind.find(".//ValidRange" if is_command else ".//StaticAlarmRanges/*")
    if not is_command and kind.find(".//StaticAlarmRanges[@rangeForm='inside']") is not None:
        limits = None  # That range is the alarm itself, which a low and a high cannot say.
    low, high = (_limit(limits, end, is_real) for end in ("min", "max"))
    if is_command and "false" in (e.get("validRangeAppliesToCalibrated") for e in kind.iter()):
        low, high = (
            None if x is None else offset + scale * x
            for x in (low, high)[:: 1 if scale > 0 else -1]
        )
    unit = "*".join(_unit(unit) for unit in kind.iter("Unit") if unit.text and unit.text.strip())
    field = Field(unit, entry.meaning, 1, field_type, default, low, high, choices)
    return field, Slot(name, wire_type, 1, name, (0,), scale, offset)


def _limit(limits: Element | None, end: str, is_real: bool) -> float | None:
    if limits is not None and (text := limits.get(f"{end}Inclusive")):
        return float(text) if math.isfinite(float(text)) else None
    if limits is not None and (text := limits.get(f"{end}Exclusive")):
        inward = 1 if end == "min" else -1
        return math.nextafter(float(text), inward * math.inf) if is_real else float(text) + inward
    return None


def _calibration(kind: Element) -> tuple[float, float]:
    """The scale and the offset."""
    terms = {int(t.attrib["exponent"]): float(t.attrib["coefficient"]) for t in kind.iter("Term")}
    others = ("SplineCalibrator", "MathOperationCalibrator", "ContextCalibrator")
    if any(power > 1 and size for power, size in terms.items()) or any(
        e.tag in others for e in kind.iter()
    ):
        raise _Unsupported(f"the calibration of {kind.get('name')} is not a straight line")
    return (terms.get(1, 0.0), terms.get(0, 0.0)) if terms else (1.0, 0.0)


def _is_its_own_count(kind: Element) -> bool:
    return kind.find(".//FloatDataEncoding") is None and _calibration(kind) == (1, 0)


def _encoding(kind: Element) -> Element | None:
    return next((e for e in kind.iter() if e.tag.endswith("DataEncoding")), None)


def _bits(kind: Element) -> int:
    encoding = _encoding(kind)
    if encoding is not None and encoding.tag in ("IntegerDataEncoding", "FloatDataEncoding"):
        return int(encoding.get("sizeInBits", 8 if encoding.tag[0] == "I" else 32))
    if (size := kind.findtext(".//SizeInBits//FixedValue")) is None:
        raise _Unsupported(f"{kind.get('name')} has no fixed size")
    return int(size)


def _wire_type(kind: Element, bits: int) -> str | None:
    encoding = _encoding(kind)
    if encoding is not None and encoding.get("bitOrder") == "leastSignificantBitFirst":
        raise _Unsupported(f"the bits of {kind.get('name')} come least significant first")
    form = "" if encoding is None else encoding.get("encoding", "")
    if encoding is not None and encoding.tag == "FloatDataEncoding":
        stem = "float" if form == "" or form.startswith("IEEE754") else ""
    elif encoding is not None and encoding.tag == "IntegerDataEncoding":
        signed = {"twosComplement": "int", "twosCompliment": "int", "signed": "int"}
        stem = "uint" if form in ("", "unsigned") else signed.get(form, "")
    else:
        return None
    return f"{stem}{bits}" if f"{stem}{bits}" in WIRE_TYPES else None


def _is_little(kind: Element | None) -> bool:
    """XTCE 1.2 names the order, or lists each byte's significance; 1.1 lists them as elements."""
    if kind is None or (encoding := _encoding(kind)) is None:
        return False
    listed = ",".join(byte.attrib["byteSignificance"] for byte in kind.iter("Byte"))
    order = encoding.get("byteOrder", listed) or "mostSignificantByteFirst"
    if order in ("mostSignificantByteFirst", "leastSignificantByteFirst"):
        return order.startswith("least")
    significances = [int(number) for number in order.split(",")]
    rising = sorted(significances)
    if significances not in (rising, rising[::-1]):
        raise _Unsupported(f"the bytes of {kind.get('name')} are neither big- nor little-endian")
    return significances == rising


def _raw(kind: Element, text: str) -> int:
    """The number for a value as XTCE writes it: a label, a truth or an integer."""
    words = {e.attrib["label"]: int(e.attrib["value"]) for e in kind.iter("Enumeration")}
    if kind.tag.startswith("Boolean"):
        words = {kind.get("oneStringValue", "True"): 1, kind.get("zeroStringValue", "False"): 0}
        words |= {"true": 1, "false": 0}
    if text in words:
        return words[text]
    return int(text, 10 if text.isdigit() else 0)


def _fixed_bits(entries: list[_Entry], start: int, size: int) -> int | None:
    """The number in those bits of a packet, if all of them are fixed."""
    value = known = position = 0
    for entry in entries:
        if position >= start + size:
            break
        value = value << entry.bits | (entry.value or 0)
        known = known << entry.bits | ((1 << entry.bits) - 1) * (entry.value is not None)
        position += entry.bits
    shift, mask = position - start - size, (1 << size) - 1
    return value >> shift & mask if shift >= 0 and known >> shift & mask == mask else None


def _unit(unit: Element) -> str:
    text, power = (unit.text or "").strip(), float(unit.get("power", 1))
    return text if power == 1 else f"({text})^{power:g}"


def _meaning(element: Element) -> str:
    return " ".join(
        (element.get("shortDescription") or element.findtext("LongDescription") or "").split()
    )


def _identifier(name: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return name if name[:1].isalpha() else f"x{name}"
