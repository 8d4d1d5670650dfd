"""STL, binary or text. Each facet has its own three vertices, which mending joins."""

import array

import numpy as np

from rt_sim.core.errors import InputError
from rt_sim.geometry.readers import text
from rt_sim.geometry.readers.polygons import Polygons

_HEADER = 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attributes", "<u2")])


def is_binary_stl(content: bytes) -> bool:
    """By its length, since its header may say anything, even "solid". A few bytes may trail."""
    count = _count(content)
    return count > 0 and 0 <= len(content) - _HEADER - count * _FACET.itemsize < _FACET.itemsize


def read_binary_stl(content: bytes) -> Polygons:
    corners = np.frombuffer(content, _FACET, _count(content), _HEADER)["corners"]
    return Polygons.of(corners, np.arange(3 * len(corners)), 3, 0)


def read_text_stl(content: bytes) -> Polygons:
    vertices, sizes, size = array.array("d"), array.array("q"), 0
    ended = False
    for line_number, line in text.lines(content):
        keyword = text.plain(line).lstrip()[:8].lower()
        if keyword.startswith("vertex"):
            coordinates = text.numbers(text.words(line)[1:], line_number)
            if len(coordinates) != 3:
                raise InputError("expected three numbers after vertex", key=f"line {line_number}")
            vertices.extend(coordinates)
            size, ended = size + 1, False
        elif keyword.startswith("end"):
            ended = keyword in ("endsolid", "end soli")
            if size:
                sizes.append(size)
                size = 0
    if not ended:
        raise InputError("it has no endsolid line, so may be cut short: fetch or export it again")
    return Polygons.of(np.asarray(vertices), np.arange(len(vertices) // 3), np.asarray(sizes), 0)


def _count(content: bytes) -> int:
    return int.from_bytes(content[_HEADER - 4 : _HEADER], "little")
