"""The columns of a CSV file of cases, as spreadsheets save it."""

import csv
import io
import re
from collections.abc import Collection
from pathlib import Path

from rt_sim.core.errors import InputError
from rt_sim.core.files import read_bytes
from rt_sim.geometry.readers import text
from rt_sim.scenario.text import did_you_mean
from rt_sim.scenario.toml_files import decode_text
from rt_sim.scenario.unit_names import measure_of
from rt_sim.scenario.units import to_si
from tools.spreadsheet import Row, decimal_mark, is_number, with_point

_HEADING = re.compile(r"(.*?)\s*(?:[(\[]\s*(.*?)\s*[)\]])?", re.DOTALL)
_AMOUNT = re.compile(r"([-+]?[\d.,][\d.,' ]*(?:[eE][-+]?\d+)?)\s*(.*)")


def read_columns(path: Path, names: Collection[str]) -> dict[str, list[str]]:
    """Each cell as a scenario would have it: a number and its unit, or else its text."""
    content = text.plain(re.sub("\r+\n|\r", "\n", decode_text(read_bytes(path))))
    try:
        delimiter, headings, rows = _table(content, names)
        cells = {name: [(n, _cell(row, headings[name][0])) for n, row in rows] for name in names}
        amounts = {n: [(line, _split(cell)) for line, cell in each] for n, each in cells.items()}
        numbers = [(line, [parts[0]]) for each in amounts.values() for line, parts in each if parts]
        mark = decimal_mark(numbers, delimiter)
        return {n: _column(n, cells[n], headings[n][1], mark) for n in names}
    except csv.Error:
        raise InputError("is not a CSV file; save it as CSV", file=path) from None
    except InputError as error:
        raise InputError(error.message, file=path, key=error.key) from None


def _table(
    content: str, names: Collection[str]
) -> tuple[str, dict[str, tuple[int, str]], list[Row]]:
    """The headings are the first row that has every name. Each has its place and its unit."""
    seen: list[str] = []
    fits = []
    for delimiter in ";\t|,":
        reader = csv.reader(io.StringIO(content), delimiter=delimiter, skipinitialspace=True)
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        rows = [row for row in rows if any(row[1]) and not row[1][0].startswith("```")]
        for place, (line, row) in enumerate(rows[:50]):
            found = [match for cell in row if (match := _HEADING.fullmatch(cell))]
            labels = [match[1].casefold() for match in found]
            seen += [label for label in labels if label and not re.search(r"[;,\t|]|^[-\d]", label)]
            if all(name.casefold() in labels for name in names):
                places = {name: labels.index(name.casefold()) for name in names}
                if twice := [name for name in names if labels.count(name.casefold()) > 1]:
                    raise InputError(f"has two columns named {twice[0]}", key=f"line {line}")
                headings = {name: (k, _unit(found[k][2] or "")) for name, k in places.items()}
                data = [each for each in rows[place + 1 :] if each[1] != row]  # Page headings.
                spills = [n for n, cells in data if any(cells[len(row) :])]
                fits.append((len(row), delimiter, headings, data, spills))
                break
    if not fits:
        lacking = next((name for name in names if name.casefold() not in seen), next(iter(names)))
        raise InputError(f"has no column headed {lacking}; {did_you_mean(lacking, seen)}")
    _, delimiter, headings, data, spills = max(fits, key=lambda fit: fit[0])
    if spills:
        message = "has more cells than headings; is a decimal comma taken for a separator?"
        raise InputError(message, key=f"line {spills[0]}")
    if not data:
        raise InputError("has headings, and no cases")
    return delimiter, headings, data


def _unit(written: str) -> str:
    """Headings are often all in capitals."""
    try:
        measure_of(written)
    except ValueError:
        return written.lower() if written.isupper() else written
    return written


def _cell(row: list[str], place: int) -> str:
    return row[place] if place < len(row) else ""


def _split(cell: str) -> tuple[str, str] | None:
    """The number and the unit, if it begins with a number."""
    match = _AMOUNT.fullmatch(cell)
    return (match[1].strip(), match[2]) if match and is_number(match[1].strip()) else None


def _is_amount(parts: tuple[str, str]) -> bool:
    """A date, or a name such as 3U, begins with a number too."""
    try:
        to_si(f"1 {parts[1]}", None)
    except ValueError:
        return False
    return True


def _column(name: str, cells: list[tuple[int, str]], unit: str, mark: str) -> list[str]:
    is_numeric, values = bool(unit) or any(is_number(cell) for _, cell in cells), []
    for line, cell in cells:
        parts = _split(cell)
        try:
            if not cell or cell.startswith("#"):
                raise ValueError("has no value")
            if is_numeric and parts is None:
                raise ValueError(f"{cell[:40]!r} is not a number")
            if parts and (is_numeric or _is_amount(parts)):
                cell = f"{with_point(parts[0], mark)} {parts[1] or unit}".strip()
            if is_numeric:
                to_si(cell, None)
        except ValueError as error:
            raise InputError(f"{name}: {error}", key=f"line {line}") from None
        values.append(cell)
    return values
