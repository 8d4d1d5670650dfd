"""Lines and numbers, as editors, spreadsheets and Fortran programs save them."""

import array
import csv
import dataclasses
import io
import re
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from rt_sim.core.constants import BYTE_ORDER_MARKS
from rt_sim.core.errors import InputError
from rt_sim.geometry.mesh import Indices, Reals

_TYPOGRAPHY = str.maketrans("−–\xa0\u2009\u202f", "--   ", "\ufeff\u200b\x1a\0")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([ed][-+]?\d+)?|[-+]?(nan|inf|infinity)", re.I)
_DECIMAL_COMMA = re.compile(r"[^,.]*\d,\d[^,.]*|[^,]*")
_GROUPED = re.compile(r'(?:^|(?<=[;"\t]))-?\d{1,3}(?:(?:,\d{3})+\.|(?:[. ]\d{3})+,)\d+(?=[;"\t])')
"""A whole cell with its thousands marked, which its decimal mark makes plain."""
_RUN_TOGETHER = re.compile(r"(?<=\d)(?=-\d*\.)")  # Full fixed-width columns: 1.0E+00-2.0E+00.
_ERROR_NAME = r"(?:N/[AD]|NV|[¡¿]?[A-Z/0]+[!?])"
_CELL_ERROR = re.compile(f"#{_ERROR_NAME}")
"""A spreadsheet's, as #N/A or #DIV/0!, in any of its languages."""
_COMMENT = re.compile(f"#(?!{_ERROR_NAME}(?![^#]*[A-Za-z]{{2}})).*", re.S)
"""What looks like such an error begins a comment only if words follow it."""


def lines(content: bytes) -> Iterator[tuple[int, str]]:
    """Each line with its number, whatever the encoding and the line ends."""
    return enumerate(io.TextIOWrapper(io.BytesIO(content), _encoding(content), errors="replace"), 1)


def _encoding(content: bytes) -> str:
    for mark, name in BYTE_ORDER_MARKS:
        if content.startswith(mark):
            return name
    even, odd = content[:64:2], content[1:64:2]
    if odd and all(even) and not any(odd):
        return "utf-16-le"
    return "utf-16-be" if all(odd) and not any(even) else "utf-8-sig"


def plain(text: str) -> str:
    """With plain signs and spaces. Tabs stay, since they may stand for empty cells."""
    return text.translate(_TYPOGRAPHY).strip(" \n")


def number(word: str) -> float | None:
    return float(word.lower().replace("d", "e")) if _NUMBER.fullmatch(word) else None


def words(line: str) -> list[str]:
    """Split at spaces, commas or semicolons, with no comment, and with decimal commas as points."""
    line = _RUN_TOGETHER.sub(" ", plain(_COMMENT.sub("", line)))
    if any(mark in line for mark in ';"\t'):
        line = _GROUPED.sub(lambda cell: re.sub(r"[,. ](?=.*[,.])", "", cell[0]), line + "\t")
    found = line.replace(";", " ").replace("|", " ").replace('"', "").split()
    if len(found) == 1 and '"' in line:
        found = next(csv.reader([line.strip()]))
    if len(found) > 2 and all(map(_DECIMAL_COMMA.fullmatch, found)):
        return [word.replace(",", ".") for word in found if word]
    return " ".join(found).replace(",", " ").split()


def numbers(found: Iterable[str], line_number: int) -> list[float]:
    values = []
    for word in found:
        value = number(word)
        if value is None:
            raise InputError(f"{word[:40]!r} is not a number", key=f"line {line_number}")
        values.append(value)
    return values


def numeric_lines(numbered: Iterable[tuple[int, str]]) -> Iterator[tuple[int, list[float]]]:
    """The lines of numbers. Any label before the first is skipped, and so are column headings."""
    started, label = False, (0, "")
    for line_number, line in numbered:
        try:
            values = list(map(float, line.split()))
        except ValueError:
            found = words(line)
            is_row = all(map(_NUMBER.fullmatch, found))
            if not (is_row or (started and any(map(_is_value, found)))):
                label = line_number, line
                continue
            values = numbers(found, line_number)
        if values:
            if not started:
                _refuse_a_bad_first_row(*label, len(values))
            started = True
            yield line_number, values


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _CELL_ERROR.fullmatch(cell))


def _refuse_a_bad_first_row(line_number: int, line: str, width: int) -> None:
    """What passed for the last heading is one, if it is as wide as a row and mostly values."""
    cells = [cell.strip(' "') for cell in re.split(r"[,;|\t]", plain(line))]
    for found in (words(line), [*filter(None, cells)]):  # A cell may hold several words.
        if len(found) == width and 2 * sum(map(_is_value, found)) > width:
            numbers(found, line_number)


@dataclasses.dataclass(frozen=True)
class Rows:
    """Rows of numbers, which may differ in width."""

    values: Reals
    starts: Indices
    widths: Indices
    line_numbers: Indices

    @classmethod
    def of(cls, numbered: Iterable[tuple[int, str]]) -> "Rows":
        values, widths, line_numbers = array.array("d"), array.array("q"), array.array("q")
        for line_number, row in numeric_lines(numbered):
            values.extend(row)
            widths.append(len(row))
            line_numbers.append(line_number)
        starts = np.cumsum(widths, dtype=np.int64) - np.asarray(widths)
        return cls(np.asarray(values), starts, np.asarray(widths), np.asarray(line_numbers))

    def __len__(self) -> int:
        return len(self.widths)

    def __getitem__(self, which: slice) -> "Rows":
        return Rows(self.values, self.starts[which], self.widths[which], self.line_numbers[which])

    def row(self, index: int) -> list[float]:
        return list(self.values[self.starts[index] :][: self.widths[index]].tolist())

    def columns(self, first: int, count: int) -> Reals:
        self.require(self.widths >= first + count, f"expected {first + count} numbers")
        return self.values.take(np.add.outer(self.starts, np.arange(first, first + count)))

    def take(self, start: int, count: int, what: str) -> "Rows":
        """As many rows as the file's own count promises."""
        if start + count > len(self):
            raise cut_short(count, max(len(self) - start, 0), what)
        return self[start : start + count]

    def require(self, good: ArrayLike, message: str) -> None:
        if not np.all(good):
            raise InputError(message, key=f"line {self.line_numbers[np.argmin(good)]}")


def cut_short(promised: int, found: int, what: str) -> InputError:
    return InputError(
        f"its header promises {promised} {what}, but {found} follow. The file may be cut short: "
        "fetch or export it again"
    )


def are_counts(values: Iterable[float]) -> bool:
    return all(value >= 0 and value.is_integer() for value in values)
