"""Reads spherical harmonics from PDS SHADR and ICGEM files."""

import logging
import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rt_sim.core.errors import InputError
from rt_sim.core.files import read_bytes
from rt_sim.environment.harmonics_setup import HIGHEST_DEGREE, Coefficients
from rt_sim.geometry.readers.text import lines as lines_of

Line = tuple[int, list[str]]
"""Its number and its words."""
_OF_TIME = ("trnd", "dot", "acos", "asin")


def read_field(path: Path, degree: int | None = None) -> Coefficients:
    """Up to that degree, or else the file's own."""
    content = read_bytes(path)
    split = ((n, re.findall(r"[^\s,\x1a]+", line)) for n, line in lines_of(content))
    lines = [(number, words) for number, words in split if words]
    end = next((i for i, (_, each) in enumerate(lines) if each[0][:11] == "end_of_head"), None)
    try:
        return (
            _shadr(lines, degree) if end is None else _icgem(lines[:end], lines[end + 1 :], degree)
        )
    except ValueError as error:
        raise InputError(str(error), file=path) from None


def _shadr(lines: list[Line], degree: int | None) -> Coefficients:
    if lines and lines[0][1][0].startswith("PDS_VERSION"):
        raise ValueError("is a PDS label; give the table that it describes, as NAME.sha or .tab")
    try:
        radius, gm, _, most, most_order, normalised = _numbers(lines[0], 6)
    except (ValueError, IndexError):
        raise ValueError("is neither ICGEM nor a SHADR table, whose first line has radius, GM, "
                         "its error, degree, order and normalisation") from None  # fmt: skip
    if normalised not in (0, 1):
        raise ValueError(f"its normalisation is {normalised:g}; only 0 and 1 are known")
    if lines[0][1][6:] and any(_numbers(lines[0], min(8, len(lines[0][1])))[6:]):
        raise ValueError("its reference longitude or latitude is not zero, which is not supported")
    limits = int(most), int(most_order)
    return _gathered(iter(lines[1:]), radius * 1e3, gm * 1e9, limits, degree, normalised == 1)


def _icgem(head: list[Line], body: list[Line], degree: int | None) -> Coefficients:
    begin = next((i for i, (_, words) in enumerate(head) if words[0][:13] == "begin_of_head"), 0)
    keys = {
        words[0].lower().removeprefix("earth_"): (number, words[1:])
        for number, words in head[begin:]
    }
    if missing := next(
        (k for k in ("gravity_constant", "radius", "max_degree") if k not in keys), 0
    ):
        raise ValueError(f"its ICGEM header has no {missing}")
    gm, radius, most = (
        _numbers(keys[k], 1)[0] for k in ("gravity_constant", "radius", "max_degree")
    )
    norm = "".join(keys.get("norm", (0, ["fully_normalized"]))[1][:1])
    if norm not in ("fully_normalized", "unnormalized"):
        raise ValueError(f"its norm is {norm!r}; only fully_normalized and unnormalized are known")
    if any(words[0] in _OF_TIME for _, words in body):
        logging.getLogger("neohil").warning("a gravity field's changes with time are left out")
    if odd := next((n for n, words in body if words[0] not in ("gfc", "gfct", *_OF_TIME)), None):
        raise ValueError(f"line {odd} does not begin with gfc")
    rows = ((number, words[1:]) for number, words in body if words[0] not in _OF_TIME)
    return _gathered(rows, radius, gm, (int(most), int(most)), degree, norm != "unnormalized")


def _gathered(
    rows: Iterator[Line],
    radius: float,
    gm: float,
    stated: tuple[int, int],
    degree: int | None,
    normalised: bool,
) -> Coefficients:
    """`stated` are the degree and the order of the header."""
    degree = stated[0] if degree is None else degree
    if not (radius > 0 and gm > 0):
        raise ValueError("its radius and GM must be above zero")
    if not 0 <= degree <= min(stated[0], HIGHEST_DEGREE):
        most = min(stated[0], HIGHEST_DEGREE)
        raise ValueError(f"it goes to degree {stated[0]}; give a `degree` of at most {most}")
    values = np.full((2, degree + 1, degree + 1), np.nan)
    for line in rows:
        n, m, *pair = _numbers(line, 4)
        if not (n.is_integer() and m.is_integer() and 0 <= m <= n <= stated[0]):
            raise ValueError(f"line {line[0]} has the degree {n:g} and the order {m:g}")
        if n <= degree:
            if not np.isnan(values[0, int(n), int(m)]):
                raise ValueError(f"line {line[0]} gives degree {n:g} and order {m:g} again")
            values[:, int(n), int(m)] = pair if normalised else np.divide(pair, _norm(n, m))
    degrees, orders = np.indices(values.shape[1:])
    lacking = np.isnan(values[0]) & (degrees >= 2) & (orders <= np.minimum(degrees, stated[1]))
    for n, m in np.argwhere(lacking)[:1]:
        raise ValueError(f"it lacks degree {n} and order {m}; was it cut short?")
    values[0, 0, 0] = 1.0 if np.isnan(values[0, 0, 0]) else values[0, 0, 0]
    if abs(values[0, 0, 0] - 1) > 0.01:
        raise ValueError(
            f"its coefficient of degree 0 is {values[0, 0, 0]:g}, so the body would not pull with "
            "its GM; if it is a whole field of gravity, delete that line"
        )
    cosines, sines = np.nan_to_num(values)
    return Coefficients(cosines, sines, radius, gm)


def _norm(n: float, m: float) -> float:
    ratio = math.exp((math.lgamma(n - m + 1) - math.lgamma(n + m + 1)) / 2)
    return math.sqrt((2 - (m == 0)) * (2 * n + 1)) * ratio


def _numbers(line: Line, count: int) -> list[float]:
    try:
        numbers = [float(word.upper().replace("D", "E")) for word in line[1][:count]]
    except ValueError:
        numbers = []
    if len(numbers) < count or not all(map(math.isfinite, numbers)):
        raise ValueError(f"line {line[0]} must begin with {count} numbers")
    return numbers
