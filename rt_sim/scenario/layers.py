"""Lays files and `--set` over one another, and remembers where each key came from.

Tables merge by key. Any table may `extends` a shipped file or a path, whose keys go in beneath its
own. A key set to false is removed. The schema says which keys are alternatives to one another.
"""

from __future__ import annotations

import dataclasses
import types
import typing
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic.fields import FieldInfo

from rt_sim.core.errors import InputError
from rt_sim.scenario.schema.base import ORIGIN, UNTURNED, Section, existing_file
from rt_sim.scenario.schema.document import Sources
from rt_sim.scenario.text import did_you_mean, text_in
from rt_sim.scenario.toml_files import find, read_toml, shipped
from rt_sim.scenario.units import shown

Key = tuple[str, ...]

_SHELF_OF = {
    "Scenario": "scenarios",
    "Lesson": "lessons",
    "Campaign": "campaigns",
    "Bench": "benches",
    "CentralBody": "bodies",
    "Celestial": "bodies",
    "Vehicle": "vehicles",
    "DeviceSpec": "hardware",
    "Processor": "processors",
    "Soil": "soils",
}
"""Where `extends` looks for a shipped name, by the class of its table."""

_MISPLACED = "names a whole scenario, so belongs at the top of the file, before any [table]"
_DEEPEST = 32
_NOTHING: tuple[object, ...] = (None, 0, "", (), {}, ORIGIN, UNTURNED)


@dataclasses.dataclass(frozen=True)
class Layer:
    source: str
    """What a message calls it: a file, or "--set"."""
    folder: Path
    extended: tuple[tuple[Key, Path], ...] = ()
    """The `extends` that led here, outermost first: the key of each one's table, and its file."""
    imported_as: Key = ()
    """For a file of another format, the key that named it."""

    def error(self, key: Key, message: str) -> InputError:
        return InputError(message, file=self.source, key=".".join(key))


@dataclasses.dataclass
class _Node:
    layer: Layer
    value: Any
    """For a table, a dict of nodes."""

    @property
    def is_table(self) -> bool:
        return isinstance(self.value, dict)


class Stack:
    """The merged keys of one scenario or bench. The first layer is the file that was asked for."""

    def __init__(self, schema: type[Section], table: Mapping[str, Any], layer: Layer):
        self._schema = schema
        self._root = _Node(layer, {})
        self.lay(table, layer)

    def lay(self, table: Mapping[str, Any], layer: Layer) -> None:
        _merge_table(self._root, table, self._schema, (), layer)

    def table(self) -> dict[str, Any]:
        return typing.cast(dict[str, Any], _plain(self._root))

    def sources(self) -> Sources:
        return {".".join(key): node.layer.source for key, node in _walk(self._root, ())}


def _merge_table(
    node: _Node, table: Mapping[str, Any], schema: Any, key: Key, layer: Layer
) -> None:
    if len(key) > _DEEPEST:
        raise layer.error(key[:4], f"has tables nested too deeply; {_DEEPEST} is the most")
    table = {str(name): value for name, value in table.items()}
    if "extends" in table and schema is not None:
        _extend(node, table.pop("extends"), schema, key, layer)
    if _is_section(schema):
        for name in schema.importers.keys() & table.keys():
            _import(node, name, table.pop(name), schema, key, layer)
        for name in [name for name, value in table.items() if value is not False]:
            for rival in schema.rivals_of(name):
                if rival not in table:
                    node.value.pop(rival, None)
    for name, value in table.items():
        _merge_value(node, value, schema, (*key, name), layer)


def _merge_value(parent: _Node, value: Any, parent_schema: Any, key: Key, layer: Layer) -> None:
    name, schema = key[-1], _schema_of(parent_schema, key[-1])
    earlier = parent.value.get(name)
    if isinstance(value, str) and shelf_of(schema):
        value = {"extends": value}
    if isinstance(value, Mapping):
        if earlier is None or not earlier.is_table:
            earlier = parent.value[name] = _Node(layer, {})
        _merge_table(earlier, value, schema, key, layer)
    elif value is None or (value is False and _is_removal(earlier, parent_schema, name)):
        if earlier is None and typing.get_origin(parent_schema) is dict:
            raise layer.error(key, f"is not there to remove; {did_you_mean(name, parent.value)}")
        parent.value.pop(name, None)
    else:
        parent.value[name] = _Node(layer, _located(value, layer.folder))


def _is_removal(earlier: _Node | None, table: Any, name: str) -> bool:
    """Whether false means "leave this out", and is not a value or a mistake."""
    schema, field = _schema_of(table, name), _field_of(table, name)
    # Whoever writes `friction = false` or `gravity = false` wants none, and not the default.
    if (
        field
        and not field.is_required()
        and field.get_default(call_default_factory=True) not in _NOTHING
    ):
        return False
    if earlier is not None:
        return schema is not bool and not isinstance(earlier.value, bool)
    return _is_section(schema) or typing.get_origin(schema) is dict


def _extend(node: _Node, name: Any, schema: Any, key: Key, layer: Layer) -> None:
    here = (*key, "extends")
    if not isinstance(name, str | Path):
        raise layer.error(here, f"expected a shipped name or a path, not {shown(name)}")
    try:
        path = find(_located(name, layer.folder), shelf_of(schema))
    except ValueError as error:
        if key and name in shipped("scenarios"):
            raise layer.error(here, _MISPLACED) from None
        if name in ("none", "off"):
            raise layer.error(key, "to leave it out, set it to false") from None
        raise layer.error(here, str(error)) from None
    files = [file for _, file in layer.extended]
    if len(files) > _DEEPEST:
        raise layer.error(here, f"files may extend one another {_DEEPEST} deep; merge some")
    if path in files:
        chain = " extends ".join(file.name for file in [*files, path])
        raise layer.error(here, f"goes round in a circle: {chain}")
    table = read_toml(path)
    table.pop("description", None)
    if not key:
        table.pop("name", None)
    elif isinstance(table.get("sim"), dict):
        raise layer.error(here, _MISPLACED)
    else:
        _drop_part(node, key, layer)
    part = Layer(str(path), path.parent, (*layer.extended, (key, path)))
    _merge_table(node, table, schema, key, part)


def _import(node: _Node, name: str, file: Any, schema: Any, key: Key, layer: Layer) -> None:
    try:
        path = existing_file(_located(file, layer.folder))
    except ValueError as error:
        raise layer.error((*key, name), str(error)) from None
    for earlier, child in list(node.value.items()):
        if child.layer.imported_as == (*key, name):
            del node.value[earlier]
    imported = Layer(str(path), path.parent, layer.extended, (*key, name))
    _merge_table(node, schema.importers[name](path), schema, key, imported)


def _drop_part(node: _Node, key: Key, layer: Layer) -> None:
    """Takes out what an earlier `extends` of this table gave, for the new one replaces it."""
    for name, child in list(node.value.items()):
        if child.is_table:
            _drop_part(child, key, layer)
        brought = any(table == key for table, _ in child.layer.extended)
        if brought and not (child.is_table and child.value):
            del node.value[name]


def _is_section(schema: Any) -> bool:
    return isinstance(schema, type) and issubclass(schema, Section)


def shelf_of(schema: Any) -> str | None:
    return _SHELF_OF.get(schema.__name__) if _is_section(schema) else None


def _field_of(table: Any, name: str) -> FieldInfo | None:
    fields = table.model_fields if _is_section(table) else {}
    return next((field for key, field in fields.items() if (field.alias or key) == name), None)


def _schema_of(table: Any, name: str) -> Any:
    """The type of a key in a table of this type, less its None; or None if it is not known."""
    if typing.get_origin(table) is dict:
        schema = typing.get_args(table)[1]
    else:
        schema = getattr(_field_of(table, name), "annotation", None)
    while typing.get_origin(schema) in (Annotated, typing.Union, types.UnionType):
        schema = typing.get_args(schema)[0]
    return None if schema is Any else schema


def _located(value: Any, folder: Path) -> Any:
    if isinstance(value, list | tuple):
        return [_located(part, folder) for part in value]
    return text_in(folder, value) if isinstance(value, str) else value


def _plain(node: _Node) -> Any:
    if node.is_table:
        return {name: _plain(child) for name, child in node.value.items()}
    return node.value


def _walk(node: _Node, key: Key) -> Iterator[tuple[Key, _Node]]:
    yield key, node
    if node.is_table:
        for name, child in node.value.items():
            yield from _walk(child, (*key, name))
