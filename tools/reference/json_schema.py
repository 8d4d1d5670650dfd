"""JSON Schemas, with which an editor completes keys and marks wrong ones.

They describe a file as it is written: nothing is required, since `extends` may give it; any key
may be false, to remove it; and a quantity may be text. `neohil check` judges the rest.
"""

import re
import types
import typing
from collections.abc import Callable
from typing import Annotated, Any, Literal

from rt_sim.core.records import Record
from rt_sim.scenario import plugins
from rt_sim.scenario.layers import shelf_of
from rt_sim.scenario.schema.base import Section
from rt_sim.scenario.schema.devices import DeviceSpec, ForceSpec
from rt_sim.scenario.toml_files import shipped
from tools.reference.keys import entries_of
from tools.reference.pages import meaning_of

Schema = dict[str, Any]

_REMOVED: Schema = {"const": False}
_PLUGGED: dict[type[Section], tuple[str, Callable[[str], Any]]] = {
    DeviceSpec: (plugins.DEVICES, plugins.device_kind),
    ForceSpec: (plugins.FORCES, plugins.force_kind),
}


def schema_of(document: type[Section]) -> Schema:
    tables = {_name(table): _table(table) for _, table in document.tables()}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": f"neohil {document.__name__.lower()}",
        **tables[_name(document)],
        "definitions": tables,
    }


def _name(table: type[Section]) -> str:
    return f"{table.__module__.rpartition('.')[2]}.{table.__name__}"


def _table(table: type[Section]) -> Schema:
    kinds = {field.alias or name: field.annotation for name, field in table.model_fields.items()}
    keys = {key: _value(kinds.get(key)) for key in table.known_keys()}
    keys["extends"] = _text([*shipped(shelf)] if (shelf := shelf_of(table)) else [])
    for entry in entries_of(table):
        for key in entry.keys:
            keys[key] |= _description(entry.meaning, entry.unit, entry.default)
    schema: Schema = {"type": "object", "properties": keys}
    if table not in _PLUGGED:
        return schema | {"additionalProperties": table.model_config.get("extra") == "allow"}
    group, kind_of = _PLUGGED[table]
    keys["type"] |= _text([*plugins.installed(group)])
    schema["allOf"] = [
        {
            "if": {"properties": {"type": {"const": name}}, "required": ["type"]},
            "then": {
                "properties": (own := _parameters(kind_of(name).Parameters)),
                "propertyNames": {"enum": [*keys, *own]},
            },
        }
        for name in plugins.installed(group)
    ]
    return schema


def _value(kind: Any) -> Schema:
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin is Annotated:
        return _value(parts[0])
    if origin in (typing.Union, types.UnionType):
        choices = [_value(part) for part in parts if part is not type(None)]
        return choices[0] if len(choices) == 1 else {"anyOf": choices}
    if origin is Literal:
        return {"enum": [*parts, False]}
    if origin is dict:
        return {"anyOf": [{"type": "object", "additionalProperties": _value(parts[1])}, _REMOVED]}
    if isinstance(kind, type) and issubclass(kind, Section):
        named = [_text([*shipped(shelf)])] if (shelf := shelf_of(kind)) else []
        return {"anyOf": [{"$ref": f"#/definitions/{_name(kind)}"}, *named, _REMOVED]}
    return {"type": "boolean"} if kind is bool else {}


def _parameters(record: type[Record]) -> Schema:
    keys: Schema = {}
    for name, field in record.fields.items():
        keys[name] = _description(meaning_of(field), field.unit)
        if record.dtype[name].names is not None:
            keys[name] |= {"properties": _parameters(field.kind)}
        elif field.choices:
            keys[name] |= {"enum": [*field.choices, False]}
    return keys


def _text(offered: list[str]) -> Schema:
    """Any, with some to offer."""
    return {"anyOf": [{"enum": offered}, {"type": "string"}]} if offered else {"type": "string"}


def _description(meaning: str, unit: str, default: str = "") -> Schema:
    parts = meaning.rstrip("."), unit and f"In {unit}", default and f"By default {default}"
    text = re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", ". ".join(filter(None, parts)))
    return {"description": f"{text}."} if text else {}
