"""Maps with no label: raw rasters, ESRI's ASCII grids, and tables of places and radii."""

import contextlib
import itertools
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rt_sim.core.files import read_bytes
from rt_sim.geometry.maps.heights import CYLINDRICAL
from rt_sim.geometry.mesh import Indices, Reals
from rt_sim.geometry.readers import text
from rt_sim.scenario.maps.source import Placing, Source
from rt_sim.scenario.schema.maps import Terrain
from rt_sim.scenario.units import Refusal

_HEADINGS = "ncols nrows xllcorner yllcorner xllcenter yllcenter cellsize dx dy nodata_value"
_MOST_CELLS = 10**8


def in_memory(values: NDArray[Any]) -> Source:
    return Source(len(values), values.shape[1], lambda rows, columns: values[rows, columns])


@contextlib.contextmanager
def raw_raster(path: Path, given: Terrain) -> Iterator[Source]:
    assert given.rows and given.columns
    kind = np.dtype(given.sample).newbyteorder("<" if given.byte_order == "little" else ">")
    width, row_bytes = given.columns, given.columns * kind.itemsize
    with path.open("rb") as file:
        size, wanted = os.fstat(file.fileno()).st_size, given.skip + given.rows * row_bytes
        if size != wanted:
            cause = "It is cut short" if size < wanted else "It has a header, whose bytes are skip"
            raise Refusal(
                f"{path.name} has {size:,} bytes, and {given.rows} rows of {width} {given.sample} "
                f"need {wanted:,}. {cause}, or else rows, columns or sample is wrong",
                "file",
            )

        def read(rows: slice, columns: slice) -> NDArray[Any]:
            file.seek(given.skip + rows.start * row_bytes)
            content = file.read((rows.stop - rows.start) * row_bytes)
            return np.frombuffer(content, kind).reshape(-1, width)[:, columns]

        yield Source(given.rows, width, read)


def is_ascii_grid(path: Path) -> bool:
    with path.open("rb") as file:
        return b"ncols" in file.read(1024).replace(b"\0", b"").lower()


def ascii_grid(path: Path) -> Source:
    lines, header = text.lines(read_bytes(path)), dict[str, float]()
    for number, line in lines:
        name, _, rest = " ".join(text.plain(line).lower().split()).partition(" ")
        if name in _HEADINGS.split():
            header[name] = (text.numbers(rest.replace(",", ".").split(), number) or [math.nan])[0]
        elif header and name:
            lines = itertools.chain([(number, line)], lines)
            break
    try:
        rows, columns = int(header["nrows"]), int(header["ncols"])
        across, down = (header.get(key) or header["cellsize"] for key in ("dx", "dy"))
        x, y = (
            header[f"{axis}llcenter"] - step / 2
            if f"{axis}llcenter" in header
            else header[f"{axis}llcorner"]
            for axis, step in (("x", across), ("y", down))
        )
        if not math.isfinite(x + y + across + down):
            raise ValueError
    except (KeyError, ValueError, OverflowError):
        cure = "ncols, nrows, xllcorner, yllcorner and cellsize, each with its number"
        raise Refusal(f"{path.name} needs a header of {cure}", "file") from None
    values = text.Rows.of(lines).values
    if len(values) != rows * columns or min(rows, columns) < 1:
        cause = "it is cut short; fetch it again" if len(values) < rows * columns else "mend that"
        promise = f"promises {rows} rows of {columns}, and {len(values):,} numbers follow"
        raise Refusal(f"the header of {path.name} {promise}: {cause}", "file")
    source = in_memory(values.reshape(rows, columns))
    source.missing, source.bare_corner = (
        header.get("nodata_value"),
        (x, y + rows * down, across, -down),
    )
    for beside in (path.with_suffix(suffix) for suffix in (".prj", ".PRJ")):
        if beside.is_file():
            from rt_sim.scenario.maps.labelled import place_by_text

            place_by_text("".join(line for _, line in text.lines(read_bytes(beside))), source)
    return source


def radius_table(path: Path, given: Terrain) -> Source:
    """In degrees, and in any order. A node with no row is a hole."""
    assert given.table
    rows = text.Rows.of(text.lines(read_bytes(path)))
    rows = rows[1:] if len(rows) and rows.widths[0] == 1 else rows  # Some begin with their count.
    rows.require(rows.widths == len(given.table), f"`table` names {len(given.table)} columns")
    named = dict(zip(given.table, rows.columns(0, len(given.table)).T, strict=True))
    east = named["longitude"] if "longitude" in named else -named["west_longitude"]
    rows.require(np.abs(named["latitude"]) <= 90, "a latitude is beyond 90; check `table`")
    rows.require(np.abs(east) <= 360, "a longitude is beyond 360; check `table`")
    (row, south, down), (column, west, across) = (
        _nodes(angles, name) for angles, name in ((named["latitude"], "lat"), (east, "long"))
    )
    if (row.max() + 1) * (column.max() + 1) > _MOST_CELLS:
        raise Refusal(f"the places in {path.name} lie on no even grid", "file")
    values = np.full((row.max() + 1, column.max() + 1), np.nan)
    values[row, column] = named["radius"]
    if values.shape[1] * across < math.tau - across / 2 or len(values) * down < math.pi - down / 2:
        raise Refusal(f"{path.name} does not cover the whole body; is it cut short?", "file")
    source = in_memory(values)
    source.are_radii = True
    source.placing = Placing(CYLINDRICAL, west - across / 2, south - down / 2, across, down)
    return source


def _nodes(degrees: Reals, name: str) -> tuple[Indices, float, float]:
    """Each one's number on an even grid; and that grid's start and step, in radians."""
    distinct = np.unique(degrees.round(6))
    if len(distinct) < 2:
        raise Refusal(f"needs two {name}itudes or more; check `table`", "file")
    step = np.ptp(distinct) / round(np.ptp(distinct) / np.median(np.diff(distinct)))
    places = (degrees - distinct[0]) / step
    if np.abs(places - places.round()).max() > 0.02:
        raise Refusal(f"its {name}itudes are not evenly spaced; check `table`", "file")
    return places.round().astype(int), math.radians(distinct[0]), math.radians(step)
