"""The results as single columns: for CSV, and for plots."""

from __future__ import annotations

import csv
import dataclasses
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rt_sim.core.files import written_whole
from rt_sim.geometry.mesh import Reals
from rt_sim.scenario.expressions import PART_NAMES
from tools.campaign.results import OUTCOMES, Results
from tools.export.tables import as_text

_VERDICTS = ("false", "true")


@dataclasses.dataclass(frozen=True)
class Series:
    name: str
    values: Reals
    unit: str = ""
    choices: tuple[str, ...] = ()
    meaning: str = ""


def series_of(results: Results, kinds: Iterable[str]) -> Iterator[Series]:
    for kind in kinds:
        sheet = results.sheets[kind]
        for name, column in sheet.columns.items():
            parts = PART_NAMES.get(column.shape, range(math.prod(column.shape)))
            choices = _VERDICTS if kind in ("checks", "criteria") else column.choices
            for part, values in zip(
                parts, sheet.values[name].reshape(-1, len(parts)).T, strict=True
            ):
                label = f"{kind}.{name}" + (f".{part}" if column.shape else "")
                yield Series(label, values, column.unit, choices, column.meaning)


def all_series(results: Results) -> list[Series]:
    success = np.where(results.is_flown, results.succeeded, np.nan)
    return [
        Series("case", np.arange(len(success), dtype=float)),
        Series("success", success, choices=_VERDICTS),
        Series("outcome", results.cases["outcome"].astype(float), choices=OUTCOMES),
        *series_of(results, ("inputs", "metrics", "checks", "criteria")),
    ]


def write_cases(results: Results, path: Path) -> None:
    reasons = [results.reasons.get(case, "") for case in range(len(results.cases))]
    _write(path, all_series(results), {"reason": reasons})


def write_map(results: Results, path: Path) -> None:
    """A row for each point of the grid, with `across` changing fastest. Numbers only."""
    names = results.facts["campaign"]["map"]
    grid = [results.column("inputs", names[key]) for key in ("up", "across")]
    points, cell = np.unique(np.column_stack(grid), axis=0, return_inverse=True)
    flown, good = (
        np.bincount(cell.ravel(), each) for each in (results.is_flown, results.succeeded)
    )
    columns = [
        Series(names[key], points[:, k], results.sheets["inputs"].columns[names[key]].unit)
        for key, k in (("across", 1), ("up", 0))
    ]
    touches = results.column("metrics", names["touch"])
    known = np.isfinite(touches).all(axis=1)
    with np.errstate(invalid="ignore"):
        for axis, values in zip("xyz", np.nan_to_num(touches).T, strict=True):
            mean = np.bincount(cell.ravel(), values) / np.bincount(cell.ravel(), known)
            columns.append(Series(f"touch.{axis}", mean, "m"))
        columns += [
            Series("cases", flown.astype(float)),
            Series("safe", np.nan_to_num(good / flown)),
        ]
    _write(path, columns, {})


def _write(path: Path, columns: list[Series], texts: dict[str, list[str]]) -> None:
    with (
        written_whole(path) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)
        headings = [f"{c.name} ({c.unit})" if c.unit else c.name for c in columns]
        writer.writerow(map(as_text, [*headings, *texts]))
        cells = [*map(_cells, columns), *(map(as_text, each) for each in texts.values())]
        writer.writerows(zip(*cells, strict=True))


def _cells(column: Series) -> Iterator[Any]:
    for value in column.values.tolist():
        if math.isnan(value):
            yield ""
        elif column.choices:
            yield as_text(column.choices[int(value)])
        else:
            yield int(value) if value.is_integer() and abs(value) < 2**53 else value
