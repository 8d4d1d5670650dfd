"""Reads a mesh from a file, whose format is told by its content and never by its name."""

import dataclasses
import logging
from collections.abc import Iterable
from pathlib import Path

from rt_sim.core.errors import InputError
from rt_sim.core.files import read_bytes
from rt_sim.geometry.mending import Mended, mend
from rt_sim.geometry.mesh import Mesh
from rt_sim.geometry.readers import dsk, obj, ply, stl, tables, tetgen, text
from rt_sim.geometry.readers.polygons import Polygons

_HEAD = 1 << 18  # The bytes that tell the format; enough for a long label or comment.
_NOT_SHAPES = {
    b"version https://git-lfs": "is a Git LFS pointer, not the shape itself; run `git lfs pull`",
    b"<!doctype html": "is a web page, not a shape; download the raw file",
    b"<html": "is a web page, not a shape; download the raw file",
    b"pk\x03\x04": "is a zip archive; unpack it, and name the shape inside",
    b"dasetf": "is a SPICE transfer file; turn it into a DSK with NAIF's tobin",
    b"daf/": "is a SPICE kernel, but no DSK; name a .bds file",
}
_UNKNOWN = (
    "is no shape that can be read, or is cut short. The formats are OBJ, PDS plate tables, "
    "counts-first text (DAMIT), ICQ, TetGen, PLY, STL and SPICE DSK"
)


@dataclasses.dataclass(frozen=True)
class Source:
    path: Path
    contents: tuple[bytes, ...]
    """The file's bytes; for TetGen, those of the points and those of the surface."""


def read_mesh(path: str | Path, metres_per_unit: float) -> Mesh:
    """The mended mesh. What was mended goes to the log."""
    mended = mesh_from(read_source(path), metres_per_unit)
    report(path, mended.notices)
    return mended.mesh


def report(path: str | Path, notices: Iterable[str]) -> None:
    for notice in notices:
        logging.getLogger("neohil").warning("%s: %s", path, notice)


def read_source(path: str | Path) -> Source:
    path = Path(path)
    content = read_bytes(path)
    pair = tetgen.tetgen_files(path, content[:_HEAD]) if not _is_binary(content) else None
    return Source(path, tuple(map(read_bytes, pair)) if pair else (content,))


def mesh_from(source: Source, metres_per_unit: float) -> Mended:
    try:
        if source.contents[0].startswith(dsk.SIGNATURE) and metres_per_unit != 1000.0:
            raise InputError('a DSK is always in kilometres: give its units as "km"')
        return mend(_polygons(*source.contents), metres_per_unit)
    except InputError as error:
        raise InputError(error.message, file=source.path, key=error.key) from None


def _is_binary(content: bytes) -> bool:
    return content.startswith((dsk.SIGNATURE, b"ply")) or stl.is_binary_stl(content)


def _polygons(content: bytes, tetgen_surface: bytes | None = None) -> Polygons:
    if tetgen_surface is not None:
        return tetgen.read_tetgen(content, tetgen_surface)
    if content.startswith(dsk.SIGNATURE):
        return dsk.read_dsk(content)
    head = [text.plain(line).strip().lower() for _, line in text.lines(content[:_HEAD])]
    head = list(filter(None, head))
    if head[:1] == ["ply"]:
        return ply.read_ply(content)
    if stl.is_binary_stl(content):
        return stl.read_binary_stl(content)
    if not head:
        raise InputError("is empty")
    for start, message in _NOT_SHAPES.items():
        if content[:64].lstrip().lower().startswith(start):
            raise InputError(message)
    if any(line.startswith("outer") and "loop" in line for line in head):
        return stl.read_text_stl(content)
    if any(map(obj.is_vertex_line, head)):
        return obj.read_obj(content)
    if any(line[0] < " " for line in head):  # Binary, and so most likely an STL that is cut short.
        raise InputError(_UNKNOWN)
    rows = text.Rows.of(text.lines(content))
    polygons = tables.read_table(rows) if len(rows) > 0 else None
    if polygons is None:
        raise InputError(_UNKNOWN)
    return polygons
