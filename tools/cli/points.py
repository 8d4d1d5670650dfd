"""Reads a list of points from a CSV file, as spreadsheets and scripts save it."""

import csv
import re
from pathlib import Path

import numpy as np

from rt_sim.core.errors import InputError
from rt_sim.core.files import read_bytes
from rt_sim.geometry.mesh import Reals
from rt_sim.geometry.readers import text
from tools.cli.shape_options import length_unit
from tools.spreadsheet import Row, decimal_mark, is_number, with_point

_DELIMITERS = (";", "\t", "|", ",", " ")
_HEADING = re.compile(
    r"(?:(?:position|pos|point|p|r)[ _.]?)?([xyz])(?:[\s_/]*[(\[]\s*(.+?)\s*[)\]]|[\s_/]+(.+))?",
    re.I,
)
_SPREADSHEET_ERROR = re.compile(r"N/A|NV|[A-Z/0]+[!?]|#+[,;\t]")
_FARTHEST = 1e30


def read_points(path: Path, metres_per_unit: float | None) -> tuple[Reals, bool]:
    """The points in metres, and whether their unit was stated, by the caller or by a heading."""
    lines = [(n, text.plain(line)) for n, line in text.lines(read_bytes(path)) if "```" not in line]
    try:
        delimiter = max(_DELIMITERS, key=lambda mark: _fit(_split(lines[:200], mark)))
        rows, unit_names = _coordinates(_split(lines, delimiter))
        units = [_unit(name, metres_per_unit) for name in unit_names]
        mark = decimal_mark(rows, delimiter)
        points = np.array([[_value(cell, mark, n) for cell in cells] for n, cells in rows])
    except InputError as error:
        raise InputError(error.message, file=path, key=error.key) from None
    except csv.Error:
        raise InputError("is not a CSV file; save it as CSV", file=path) from None
    return points * units, metres_per_unit is not None or any(unit_names)


def _split(lines: list[tuple[int, str]], delimiter: str) -> list[Row]:
    """The rows that hold anything. A comment is dropped, unless it is the columns' headings."""
    rows = []
    for line_number, line in lines:
        content, _, comment = line.partition("#")
        if content.count('"') % 2 or _SPREADSHEET_ERROR.match(comment):
            content = line
        for part in (content, comment):
            if delimiter == " ":
                cells = re.sub(r"\s+(?=[(\[])", "", part).replace('"', "").split()
            else:
                cells = next(csv.reader([part], delimiter=delimiter, skipinitialspace=True), [])
                cells = [cell.strip() for cell in cells]
            if any(cells) and (part is content or _headings(cells)):
                rows.append((line_number, cells))
                break
    return rows


def _fit(rows: list[Row]) -> tuple[int, int]:
    counts = [sum(map(is_number, cells)) for _, cells in rows]
    return sum(count >= 3 for count in counts), sum(count >= 2 for count in counts)


def _headings(cells: list[str]) -> list[tuple[int, str]] | None:
    """The column and the unit of x, y and z, if the row names them."""
    matches = [(i, m) for i, cell in enumerate(cells) if (m := _HEADING.fullmatch(cell))]
    matches.sort(key=lambda found: found[1][1].lower())
    if [match[1].lower() for _, match in matches] != list("xyz"):
        return None
    return [(column, match[2] or match[3] or "") for column, match in matches]


def _coordinates(rows: list[Row]) -> tuple[list[Row], list[str]]:
    """The three cells of each point, and the units in their headings."""
    first = next((i for i, (_, cells) in enumerate(rows) if _is_data(cells)), None)
    if first is None:
        raise InputError("holds no points; write one a line, as x,y,z")
    above, data = rows[:first], rows[first:]
    headings = next(filter(None, (_headings(cells) for _, cells in reversed(above))), None)
    data = [row for row in data if all(row[1] != cells for _, cells in above)]  # Page headings.
    width = max(len(cells) for _, cells in data)
    if headings:
        columns, units = map(list, zip(*headings, strict=True))
        heading_row = next(cells for _, cells in reversed(above) if _headings(cells))
        below = [*above[-1][1], *[""] * width]
        if not any(units) and above[-1][1] is not heading_row:  # A row of units.
            units = [below[column].strip("()[]- ") for column in columns]
        width = len(heading_row)
    else:
        columns = sorted(
            {i for _, cells in data for i, cell in enumerate(cells) if is_number(cell)}
        )
        units = [""] * 3
        if len(columns) != 3:
            line_number = max(data, key=lambda row: sum(map(is_number, row[1])))[0]
            raise InputError(
                f"has {len(columns)} columns of numbers; give three, or head the right ones x, y "
                "and z",
                key=f"line {line_number}",
            )
        if above and len(above[-1][1]) == width and any(above[-1][1]):
            _refuse_other_coordinates(above[-1])
    for line_number, cells in data:
        if any(cells[width:]):
            raise InputError("has more cells than there are headings", key=f"line {line_number}")
    return [(n, [cells[i] if i < len(cells) else "" for i in columns]) for n, cells in data], units


def _is_data(cells: list[str]) -> bool:
    """A title may hold a number too, but a point with a slip in it must not pass for a title."""
    filled = [cell for cell in cells if cell]
    return sum(map(is_number, filled)) >= 2 or (len(filled) == 3 and is_number(filled[0]))


def _refuse_other_coordinates(row: Row) -> None:
    if any(re.match(r"lat|lon|radius|alt|height", cell, re.I) for cell in row[1]):
        raise InputError("the points must be Cartesian: x, y and z", key=f"line {row[0]}")


def _unit(name: str, given: float | None) -> float:
    if not name:
        return given or 1.0
    size = length_unit(name.lower() if name.isupper() else name, f"the heading's unit {name!r}")
    if given not in (None, size):
        raise InputError(f"its heading says {name}, but --points-units says otherwise; drop one")
    return size


def _value(cell: str, mark: str, line_number: int) -> float:
    value = text.number(with_point(cell, mark))
    if value is None or not abs(value) < _FARTHEST:
        problem = f"{cell[:40]!r} is not a finite number" if cell else "a coordinate is missing"
        raise InputError(f"{problem}; each point needs its x, y and z", key=f"line {line_number}")
    return value
