"""results.h5; and the journal that holds each case until that is next written.

HDF5 cannot survive a kill while it is written, so it is only ever replaced whole.
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from rt_sim.core.errors import InputError, RunError
from rt_sim.core.files import drafted, patiently
from tools.campaign.folder import JOURNAL, RESULTS
from tools.campaign.results import OUTCOMES, Results, Sheet
from tools.campaign.sampling import Column

FORMAT, VERSION = "neohil campaign", 1
_SHEETS = ("inputs", "metrics", "checks", "envelopes", "criteria")


def write_results(results: Results, path: Path) -> None:
    try:
        with drafted(path) as draft:
            with h5py.File(draft, "w", track_order=True) as file:
                _fill(file, results)
            with draft.open("r+b") as written:  # Windows syncs only what is open for writing.
                os.fsync(written.fileno())
    except (OSError, RuntimeError) as error:
        raise RunError(f"cannot write {path}: {error}; the cases so far are kept") from None


def _fill(file: Any, results: Results) -> None:
    file.attrs.update(format=FORMAT, version=VERSION)
    file["facts"], file["success"] = json.dumps(results.facts), results.succeeded
    file["cases"], file["reasons"] = results.cases, json.dumps(results.reasons)
    file["cases"].attrs["choices"] = json.dumps({"outcome": OUTCOMES})
    for kind, sheet in results.sheets.items():
        group = file.create_group(kind, track_order=True)
        for name, column in sheet.columns.items():
            group[name] = sheet.values[name]
            group[name].attrs.update(unit=column.unit, meaning=json.dumps(column.meaning))
            group[name].attrs["choices"] = json.dumps(column.choices)
    file.create_group("terrain").update(results.terrain)


def read_results(path: Path) -> Results:
    """With the cases that are still in the journal beside it."""
    try:
        with h5py.File(path, "r") as file:
            if file.attrs.get("format") != FORMAT:
                raise InputError("is not the results of a neohil campaign", file=path)
            if file.attrs["version"] > VERSION:
                raise InputError("has a later format than this neohil reads; upgrade", file=path)
            results = Results(
                json.loads(file["facts"][()]),
                file["cases"][()],
                {kind: _sheet_of(file[kind]) for kind in _SHEETS},
                {int(case): text for case, text in json.loads(file["reasons"][()]).items()},
                {name: dataset[()] for name, dataset in file["terrain"].items()},
            )
    except (OSError, KeyError, ValueError) as error:
        raise InputError(f"cannot be read as a campaign's results: {error}", file=path) from None
    for row in _rows_in(path.with_name(JOURNAL)):
        results.enter(row)
    results.judge(results.facts["campaign"].get("criteria", {}))
    return results


def _sheet_of(group: Any) -> Sheet:
    columns = {
        name: Column(
            each.attrs["unit"],
            each.shape[1:],
            tuple(json.loads(each.attrs["choices"])),
            json.loads(each.attrs["meaning"]),
        )
        for name, each in group.items()
    }
    return Sheet(columns, {name: np.asarray(each) for name, each in group.items()})


def _rows_in(journal: Path) -> Iterator[dict[str, Any]]:
    """A line that a kill has torn is left out, so its case is flown again."""
    with contextlib.suppress(FileNotFoundError), journal.open("rb") as file:
        for line in file:
            with contextlib.suppress(ValueError):
                yield json.loads(line)


@dataclasses.dataclass
class Journal:
    path: Path

    def add(self, rows: list[dict[str, Any]]) -> None:
        try:
            with self.path.open("a", encoding="utf-8", newline="") as file:
                file.write("".join(f"{json.dumps(row)}\n" for row in rows))
        except OSError as error:
            raise RunError(f"cannot write {self.path}: {error.strerror}") from None

    def fold_into(self, results: Results) -> None:
        write_results(results, self.path.with_name(RESULTS))
        patiently(lambda: self.path.unlink(missing_ok=True))
