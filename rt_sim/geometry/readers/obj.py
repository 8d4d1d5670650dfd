"""Wavefront OBJ, and the PDS plate models that borrow its `v` and `f` lines."""

import array
from collections.abc import Iterator

import numpy as np

from rt_sim.core.errors import InputError
from rt_sim.geometry.readers import text
from rt_sim.geometry.readers.polygons import Polygons

_IGNORED = {"vt", "vn", "#"}


def is_vertex_line(line: str) -> bool:
    found = text.words(line)
    return len(found) > 3 and found[0] in ("v", "V") and text.number(found[1]) is not None


def read_obj(content: bytes) -> Polygons:
    vertices, corners, sizes = array.array("d"), array.array("d"), array.array("q")
    base: int | None = None
    for line_number, line in _joined(text.lines(content)):
        statement = _statement(line_number, line)
        if statement is None:
            continue
        keyword, values = statement
        if len(values) < 3:
            raise InputError(f"expected three numbers after {keyword}", key=f"line {line_number}")
        if keyword == "v":
            vertices.extend(values[:3])
            continue
        if min(values) < 0:  # Counted back from the latest vertex.
            values, base = [v + 1 + len(vertices) // 3 if v < 0 else v for v in values], 1
        corners.extend(values)
        sizes.append(len(values))
    return Polygons.of(np.asarray(vertices), np.asarray(corners), np.asarray(sizes), base)


def _statement(line_number: int, line: str) -> tuple[str, list[float]] | None:
    """A vertex's coordinates, or a polygon's vertex numbers without those of texture and normal."""
    found = line.split()
    if not found or found[0] in _IGNORED:
        return None
    if found[0] in ("v", "f"):
        try:
            return found[0], [float(word.partition("/")[0]) for word in found[1:]]
        except ValueError:
            pass
    found = text.words(line)
    if not found or found[0].lower() not in ("v", "f"):
        return None
    values = text.numbers((word.partition("/")[0] for word in found[1:]), line_number)
    return found[0].lower(), values


def _joined(numbered: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """A backslash at the end of a vertex or a polygon continues it on the next line."""
    for line_number, line in numbered:
        while "\\" in line and line.rstrip().endswith("\\") and line.split()[0] in ("v", "f"):
            line = f"{line.rstrip()[:-1]} {next(numbered, (0, ''))[1]}"
        yield line_number, line
