"""PLY, as text or as binary of either byte order.

trimesh cannot read a binary file that mixes triangles and quads, as Blender writes them, and
rounds the numbers of a text file to single precision.
"""

import dataclasses
import re
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from rt_sim.core.errors import InputError
from rt_sim.geometry.mesh import Indices, Reals
from rt_sim.geometry.readers import text
from rt_sim.geometry.readers.polygons import Polygons, runs
from rt_sim.geometry.readers.text import Rows

_TYPE_NAMES = "char int8 uchar uint8 short int16 ushort uint16 int int32 uint uint32 float float32"
_TYPES = dict(zip([*_TYPE_NAMES.split(), "double", "float64"], "bbBBhhHHiiIIffdd", strict=True))
_BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}

_Columns = dict[str, tuple[Reals, Indices]]
"""For each property, its values end to end, and how many each row has."""


@dataclasses.dataclass(frozen=True)
class _Element:
    name: str
    count: int
    properties: list[tuple[str, str, str]]
    """The name, the type of a list's length ("" for a single value) and the values' type."""


def read_ply(content: bytes) -> Polygons:
    numbered = text.lines(content)
    byte_order, elements = _header(numbered)
    found: dict[str, _Columns] = {}
    if byte_order:
        end = re.search(rb"end_header[ \t]*\r?\n", content)
        offset = end.end() if end else len(content)
        for element in elements:
            found[element.name], offset = _binary(content, offset, byte_order, element)
    else:
        rows, start = Rows.of(numbered), 0
        for element in elements:
            found[element.name] = _text(rows.take(start, element.count, _plural(element)), element)
            start += element.count
        rows.require(np.arange(len(rows)) < start, "there are more rows than the header counts")
    vertex, face = found.get("vertex", {}), found.get("face", {})
    corners = face.get("vertex_indices") or face.get("vertex_index")
    if corners is None or not vertex.keys() >= set("xyz"):
        raise InputError(
            "a PLY shape needs vertices with x, y and z, and faces with vertex_indices"
        )
    return Polygons.of(np.column_stack([vertex[axis][0] for axis in "xyz"]), *corners, 0)


def _header(numbered: Iterator[tuple[int, str]]) -> tuple[str, list[_Element]]:
    byte_order, elements = "", list[_Element]()
    for line_number, line in numbered:
        try:
            match text.plain(line).lower().split():
                case ["end_header"]:
                    return byte_order, [element for element in elements if element.properties]
                case ["format", name, *_]:
                    byte_order = _BYTE_ORDERS[name]
                case ["element", name, count] if int(count) >= 0:
                    elements.append(_Element(name, int(count), []))
                case ["property", "list", length, kind, name]:
                    elements[-1].properties.append((name, _TYPES[length], _TYPES[kind]))
                case ["property", kind, name]:
                    elements[-1].properties.append((name, "", _TYPES[kind]))
                case ["element" | "property", *_]:
                    raise ValueError
        except (LookupError, ValueError):
            message = f"{line.strip()[:60]!r} is no line of a PLY header"
            raise InputError(message, key=f"line {line_number}") from None
    raise InputError("the PLY header has no end_header, so the file may be cut short")


def _plural(element: _Element) -> str:
    return f"rows of {element.name}"


def _text(rows: Rows, element: _Element) -> _Columns:
    columns, places, ends = {}, rows.starts, rows.starts + rows.widths
    mismatch = f"this {element.name} does not have the properties that the header lists"
    for name, length, _ in element.properties:
        sizes = np.ones(len(rows), np.int64)
        if length:
            rows.require(places < ends, mismatch)
            rows.require((rows.values[places] >= 0) & (rows.values[places] < rows.widths), mismatch)
            sizes, places = rows.values[places].astype(np.int64), places + 1
        rows.require(places + sizes <= ends, mismatch)
        columns[name], places = (rows.values[runs(places, sizes)], sizes), places + sizes
    rows.require(places == ends, mismatch)
    return columns


def _binary(content: bytes, offset: int, order: str, element: _Element) -> tuple[_Columns, int]:
    """All at once if every row is laid out as the first is; else row by row."""
    first, end = _binary_rows(content, offset, order, element, min(element.count, 1))
    stride = end - offset
    if element.count == 0 or offset + stride * element.count > len(content):
        return _binary_rows(content, offset, order, element, element.count)
    columns, place = {}, offset

    def column(kind: str, width: int) -> Any:
        size = struct.calcsize(order + kind)
        shape = element.count, width
        return np.ndarray(shape, order + kind, content, place, (stride, size)), place + width * size

    for name, length, kind in element.properties:
        width = int(first[name][1][0])
        if length:
            sizes, place = column(length, 1)
            if np.any(sizes != width):
                return _binary_rows(content, offset, order, element, element.count)
        values, place = column(kind, width)
        columns[name] = values.astype(float).ravel(), np.full(element.count, width)
    return columns, offset + stride * element.count


def _binary_rows(
    content: bytes, offset: int, order: str, element: _Element, count: int
) -> tuple[_Columns, int]:
    found: dict[str, tuple[list[float], list[int]]] = {p[0]: ([], []) for p in element.properties}
    for row in range(count):
        try:
            for name, length, kind in element.properties:
                size = struct.unpack_from(order + length, content, offset)[0] if length else 1
                offset += struct.calcsize(order + length)
                found[name][0].extend(struct.unpack_from(f"{order}{size}{kind}", content, offset))
                found[name][1].append(size)
                offset += size * struct.calcsize(order + kind)
        except struct.error:
            raise text.cut_short(element.count, row, _plural(element)) from None
    return {n: (np.array(v, float), np.array(s, np.int64)) for n, (v, s) in found.items()}, offset
