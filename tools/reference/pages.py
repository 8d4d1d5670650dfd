"""Writes the manual's two reference pages: `python -m tools.reference.pages docs`."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from rt_sim.core.device import Device, ForceModel
from rt_sim.core.records import Field
from rt_sim.runtime.streams import flat_columns
from rt_sim.scenario import plugins
from rt_sim.scenario.schema.base import Section
from rt_sim.scenario.schema.scenario import Scenario
from tools.reference.keys import entries_of, prose_of, shown

_NOTE = "<!-- Generated from the declarations by `make docs`. -->"
_KEYS = """# Scenario keys

A key with no default is required. A bare number is in the unit that is shown, and a string may
have [any other](scenarios.md#values). [Conventions](conventions.md) defines the frames.
"""
_DEVICES = """# Device keys, commands and outputs

[Devices](devices.md) describes the models, and each also takes the
[keys of any device](keys.md#vehiclesnamedevicesname). A key with no default is required.
"""


def pages() -> dict[str, str]:
    parts = {"keys.md": [_KEYS, *_tables()], "device-keys.md": [_DEVICES, *_kinds()]}
    return {name: "\n".join([_NOTE, "", *lines]) for name, lines in parts.items()}


def _tables() -> Iterator[str]:
    """A class is given where it is first met, and a table that has no entries is elsewhere."""
    first: dict[type[Section], str] = {}
    for path, table in Scenario.tables():
        parent = path.removesuffix(".NAME").rpartition(".")[0]
        if not (prose := prose_of(table)) or first.setdefault(table, path) != path:
            if parent in first.values() and table in first and parent != "bodies.NAME":
                yield f"## `[{path}]`\n\nIt has the keys of `[{first[table]}]`.\n"
            continue
        yield f"## {f'`[{path}]`' if path else 'The top level'}\n\n{prose}\n"
        rows = [(_quoted(keys), *rest) for keys, *rest in entries_of(table)]
        yield from _table(("Key", "Unit", "Default", "Meaning"), rows)


def _kinds() -> Iterator[str]:
    kinds: dict[str, type[Device] | type[ForceModel]] = {}
    kinds |= {name: plugins.device_kind(name) for name in plugins.installed(plugins.DEVICES)}
    kinds |= {name: plugins.force_kind(name) for name in plugins.installed(plugins.FORCES)}
    for name, kind in kinds.items():
        yield f"## `{name}`\n\n{plugins.summary(kind)}\n"
        yield from _table(
            ("Key", "Unit", "Default", "Meaning"),
            [
                (f"`{k}`", f.unit, _default(f), meaning_of(f))
                for k, _, _, f in flat_columns(kind.Parameters)
            ],
        )
        if not issubclass(kind, Device):
            yield "It is a force model, for a vehicle's `forces`.\n"
            continue
        records = {"Command": kind.Command} | ({} if kind.imager else {"Output": kind.Output})
        for heading, record in records.items():
            rows = [(f"`{k}`", f.unit, meaning_of(f)) for k, _, _, f in flat_columns(record)]
            yield from _table((heading, "Unit", "Meaning"), rows)
        if kind.faults:
            yield f"Its own [faults](faults.md): {_quoted(kind.faults)}.\n"


def meaning_of(field: Field) -> str:
    words = ", ".join(f'`"{word}"`' for word in field.choices)
    return f"{field.meaning}: {words}" if words else field.meaning


def _default(field: Field) -> str:
    if field.required:
        return ""
    value = field.default or (False if field.kind is bool else 0)
    return shown(field.choices[value] if field.choices else value, field.unit)


def _quoted(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _table(headings: tuple[str, ...], rows: Iterable[Iterable[str]]) -> Iterator[str]:
    if cells := [[cell.replace("*", "·").replace("|", "\\|") for cell in row] for row in rows]:
        lines = [f"| {' | '.join(row)} |" for row in (headings, *cells)]
        yield "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:], ""])


if __name__ == "__main__":
    for name, text in pages().items():
        Path(sys.argv[1], name).write_text(text, "utf-8", newline="\n")
