"""Numbers as spreadsheets write them, with either decimal mark."""

import re

from rt_sim.core.errors import InputError
from rt_sim.geometry.readers import text

Row = tuple[int, list[str]]
"""A line's number, and its cells."""

_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([, '’]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([. '’]\d{3})+(,\d*)?"),
}


def is_number(cell: str) -> bool:
    return any(text.number(with_point(cell, mark)) is not None for mark in _GROUPED)


def with_point(cell: str, mark: str) -> str:
    """The cell with a decimal point and no thousands marks; "" if it cannot have this mark."""
    if _GROUPED[mark].fullmatch(cell):
        cell = re.sub(f"[^-+0-9{mark}]", "", cell)
    return "" if {".": ",", ",": "."}[mark] in cell else cell.replace(mark, ".")


def decimal_mark(rows: list[Row], delimiter: str) -> str:
    cells = [(n, cell) for n, row in rows for cell in row if is_number(cell)]
    commas = [(n, cell) for n, cell in cells if "," in cell]
    fits = [m for m in _GROUPED if all(text.number(with_point(c, m)) is not None for _, c in cells)]
    if not commas or fits == ["."]:
        return "."
    if fits == [","] or (fits and delimiter == ";" and not any("." in cell for _, cell in cells)):
        return ","
    raise InputError(
        f"cannot tell whether the comma in {commas[0][1]!r} marks decimals or thousands; write "
        "all numbers with a decimal point and no other marks",
        key=f"line {commas[0][0]}",
    )
