"""Flight software's own dictionary of telemetry and ground commands, from JSON or XTCE."""

from __future__ import annotations

import dataclasses
import json
import logging
import re
from typing import TYPE_CHECKING, Any

from fsw_bridge.dictionary import APIDS, Dictionary, Field, Layout
from fsw_bridge.icd.xtce_reader import read_xtce
from fsw_bridge.wire import PRIMARY_SIZE, Wire
from rt_sim.core.errors import InputError
from rt_sim.scenario.toml_files import decode_text
from rt_sim.scenario.unit_names import measure_of

if TYPE_CHECKING:
    from pathlib import Path

    from rt_sim.runtime.avionics.plan import ComputerPlan
    from rt_sim.scenario.schema.scenario import Scenario

_SI_UNITS = (
    *("", "m", "kg", "s", "Hz", "rad", "rad/s", "rad/s^2", "m/s", "m/s^2", "kg/s"),
    *("N", "N*s", "N*m", "N*m*s", "W", "Pa", "K", "A", "V"),
)
_notices = logging.getLogger("neohil")


def given_dictionary(scenario: Scenario, computer: ComputerPlan) -> Dictionary:
    """The devices' packets and the protocol's are the testbed's, so a file's are passed over."""
    if (path := computer.software.dictionary) is None:
        return Dictionary()
    link = computer.links[0]
    if link.terms.codec:
        message = "a codec makes this link's bytes, so no packet of a dictionary can travel on it"
        raise scenario.error(f"{computer.software_key}.dictionary", message)
    taken = {layout.identity for layout in link.layouts}
    try:
        given = Dictionary(
            _in_si(layout)
            for layout in _read(path, link.address.wire)
            if layout.identity not in taken
            and (link.terms.is_raw or layout.is_command or layout.apid not in APIDS["control"])
            and _makes_a_packet(layout, link.address.wire, path)
        )
    except ValueError as error:
        raise InputError(f"cannot be read as a dictionary: {error}", file=path) from None
    if not any(given):
        raise InputError(
            "has no telemetry and no ground command that this link can carry", file=path
        )
    return given


def _makes_a_packet(layout: Layout, wire: Wire, path: Path) -> bool:
    """A space packet's length cannot say that nothing follows its primary header."""
    if layout.is_command and layout.size + wire.overhead(True) == PRIMARY_SIZE:
        cure = "give it a field, or give the link a CRC"
        _notices.warning("%s: %s is left out: it has no bytes; %s", path.name, layout.name, cure)
        return False
    return True


def _read(path: Path, wire: Wire) -> list[Layout]:
    try:
        text = decode_text(path.read_bytes()).lstrip("\ufeff \t\r\n").rstrip("\x1a")
    except OSError as error:
        raise ValueError(error.strerror) from None
    if text.startswith("<"):
        content = re.sub(r"^<\?xml[^>]*>", "", text).encode()
        return read_xtce(
            content, wire, lambda reason: _notices.warning("%s: %s", path.name, reason)
        )
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is neither XTCE nor valid JSON: {error}") from None
    if isinstance(document, dict):
        document = document.get("dictionary", document)
    return [p for p in Dictionary.from_json(document) if p.role in ("telemetry", "ground")]


def _in_si(layout: Layout) -> Layout:
    """Expressions, forms and logs all take SI for granted."""
    converted = {name: _field_in_si(field) for name, field in layout.fields.items()}
    fields = {name: field for name, (field, _) in converted.items()}
    sizes = [converted[slot.field][1] if slot.field else 1.0 for slot in layout.slots]
    slots = [
        dataclasses.replace(slot, scale=slot.scale * size, offset=slot.offset * size)
        for slot, size in zip(layout.slots, sizes, strict=True)
    ]
    words: dict[str, Any] = {"meaning": layout.meaning, "hazard": layout.hazard}
    words["function_code"] = layout.function_code
    return Layout(layout.role, layout.name, layout.apid, fields, slots, layout.byte_order, **words)


def _field_in_si(field: Field) -> tuple[Field, float]:
    """With the size of its old unit. One that has no SI unit here becomes a bare number."""
    try:
        measure = measure_of(field.unit)
        alike = (unit for unit in _SI_UNITS if measure_of(unit).powers == measure.powers)
        unit, size = field.unit if measure.size == 1 else next(alike), measure.size
    except (ValueError, StopIteration):
        meaning = f"{field.meaning} (in {field.unit})".strip()
        return dataclasses.replace(field, unit="", meaning=meaning), 1.0
    if size == 1:
        return field, size

    def scaled(value: Any) -> Any:
        return tuple(map(scaled, value)) if isinstance(value, tuple) else value and value * size

    changes = {key: scaled(getattr(field, key)) for key in ("default", "minimum", "maximum")}
    return dataclasses.replace(field, unit=unit, type="float64", **changes), size
