"""Reads run.h5, whether its run ended, was killed or is still going. Only committed rows show.

with Log("runs/first") as log:
    rows = log.tables["truth/probe"].read()
"""

from __future__ import annotations

import bisect
import dataclasses
import errno
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np
from numpy.typing import NDArray

from rt_sim.core.errors import InputError
from rt_sim.runtime.log_format import (
    COLLIDERS,
    COMMITTED_ROWS,
    COMMITTED_TIME,
    CONTINUED,
    EVENTS,
    FILE_NAME,
    FORMAT,
    IMAGERS,
    INITIAL,
    JOURNAL,
    ORIGIN,
    PARENT,
    SAME_TIME,
    SUMMARY,
    TRAFFIC,
    VERSION,
    WIRING,
)
from rt_sim.runtime.system import system

BLOCK_ROWS = 1 << 14
_BLOCK_BYTES = 1 << 20
_NEARBY = 128
_SIGNATURE = b"\x89HDF\r\n\x1a\n"


@dataclasses.dataclass(frozen=True)
class Event:
    t: float
    source: str
    kind: str
    text: str


class Table:
    """A table on disk. Nothing is read until it is asked for."""

    _last_found = 0

    def __init__(self, dataset: Any, rows: int):
        self.path: str = dataset.name.lstrip("/")
        self.dtype: np.dtype[Any] = dataset.dtype
        self.units: dict[str, str] = json.loads(dataset.attrs["units"])
        self.meanings: dict[str, str] = json.loads(dataset.attrs["meanings"])
        self.choices: dict[str, list[str]] = json.loads(dataset.attrs.get("choices", "{}"))
        self._dataset = dataset
        self._rows = self._known_rows = min(rows, len(dataset))
        self._type = dataset.id.get_type()

    def __len__(self) -> int:
        return self._rows

    def read(self, start: int = 0, stop: int | None = None, step: int = 1) -> NDArray[Any]:
        """Rows, as a structured array. The bounds are those of a slice."""
        start, stop, _ = slice(start, stop).indices(self._rows)
        rows, dataset = np.empty(len(range(start, stop, step)), self.dtype), self._dataset.id
        if len(rows):  # h5py's low-level calls cost a tenth of its slicing.
            try:
                if stop > self._known_rows:
                    dataset.refresh()
                    self._known_rows = self._rows
                place = dataset.get_space()
                place.select_hyperslab((start,), (len(rows),), (step,))
                dataset.read(h5py.h5s.create_simple((len(rows),)), place, rows, self._type)
            except (OSError, RuntimeError) as error:
                raise _damaged(self._dataset.file.filename, error) from None
        return rows

    def grow(self, rows: int) -> None:
        """The log now has so many committed."""
        self._rows = rows

    def picture(self, row: int) -> NDArray[Any] | None:
        """Of a camera's index: that row's pixels, if they were kept."""
        if (kept := int(self.read(row, row + 1)["row"][0])) < 0:
            return None
        pixels = self._dataset.parent["pixels"]
        if kept >= pixels.id.shape[0]:
            pixels.id.refresh()
        picture: NDArray[Any] = _read(pixels, kept)
        return picture

    def blocks(self, rows: range | None = None) -> Iterator[NDArray[Any]]:
        """The rows a block at a time, so that memory does not grow with the run."""
        rows = range(len(self)) if rows is None else rows
        for start in rows[::BLOCK_ROWS]:
            yield self.read(start, min(start + BLOCK_ROWS, rows.stop))

    def time_of(self, row: int) -> float:
        return float(self.read(row, row + 1)["t"][0])

    def rows_until(self, t: float) -> int:
        """How many there are up to a time. It is quickest near the last time asked for."""
        t, low, high = t + SAME_TIME, 0, len(self)
        start = max(0, min(self._last_found, high) - _NEARBY // 4)
        times = self.read(start, start + _NEARBY)["t"]
        if found := int(times.searchsorted(t, "right")):
            low = start + found
        if found < len(times):
            high = start + found
        self._last_found = bisect.bisect_right(range(high), t, low, key=self.time_of)
        return self._last_found

    def rows_between(self, start: float, end: float) -> range:
        """The rows from one time to another, both included."""
        every = range(len(self))
        first = bisect.bisect_left(every, start - SAME_TIME, key=self.time_of)
        return range(first, bisect.bisect_right(every, end + SAME_TIME, first, key=self.time_of))

    def held_at(self, times: NDArray[np.float64]) -> NDArray[Any]:
        """The latest row at each of some rising times, none of which is before the first row."""
        held = np.zeros(len(times), self.dtype)
        span = self.rows_between(times[0], times[-1])
        for block in self.blocks(range(max(span.start - 1, 0), span.stop)):
            latest = np.searchsorted(block["t"], times + SAME_TIME, side="right") - 1
            held[latest >= 0] = block[latest[latest >= 0]]
        return held


class Log:
    """A run's folder or its run.h5, as it stood when it was opened or last refreshed."""

    def __init__(self, run: str | os.PathLike[str]):
        self.path = Path(run) / FILE_NAME if Path(run).is_dir() else Path(run)
        self.left_open = _is_left_open(self.path)
        """The recorder is still writing, or was itself killed."""
        try:
            self._file = h5py.File(self.path, "r", swmr=self.left_open)
        except OSError as error:
            raise _damaged(self.path, error) from None
        try:
            self._read_header()
        except (OSError, KeyError, ValueError, RuntimeError) as error:
            self.close()
            raise _damaged(self.path, error) from None
        except InputError:
            self.close()
            raise

    def _read_header(self) -> None:
        file = self._file
        self.attributes = _attributes(file)
        if self.attributes.get("format") != FORMAT:
            raise InputError("this HDF5 file is not the log of a neohil run", file=self.path)
        if self.attributes["version"] > VERSION:
            raise InputError(
                f"this log has format version {self.attributes['version']}, and this neohil reads "
                f"up to {VERSION}; install a newer neohil",
                file=self.path,
            )
        self.start_time: float = self.attributes.get("start_time", 0.0)
        """That of the checkpoint, if it goes on from one."""
        self._time, self._counts = file[COMMITTED_TIME], file[COMMITTED_ROWS]
        self._paths = json.loads(self._counts.attrs["paths"])
        self._read_counts()
        self.tables = {p: Table(file[p], n) for p, n in self._rows.items() if file[p].dtype.names}
        self.parent: dict[str, Any] | None = json.loads(self.text(PARENT) or "null")
        """The `id` of the log that it goes on from, and how many of its `rows` came before."""
        self.scenario_toml: str = file["scenario"].asstr()[()]
        self.bench_toml: str = file["bench"].asstr()[()]
        self.links: list[Any] = json.loads(self.text(WIRING) or "[]")
        """Each link's wire format and packets, in the order in which the traffic numbers them."""
        self.imagers: dict[str, dict[str, Any]] = json.loads(self.text(IMAGERS) or "{}")
        """The parameters of each camera and lidar, by "vehicle.device"."""
        self.has_journal = JOURNAL in self._rows

    def _read_counts(self) -> None:
        # These are read in the reverse of the order of writing, for the file may be growing.
        self.end_time = max(float(self._time[()]), self.attributes.get("start_time", 0.0))
        """The time up to which the log is whole."""
        self._rows = dict(zip(self._paths, self._counts[()].tolist(), strict=True))
        self.committed: int = sum(self._rows.values())
        """It grows whenever any table does."""
        summary = b"".join(self._bytes(SUMMARY))
        self.summary: dict[str, Any] | None = json.loads(summary) if summary else None
        """What the run said of itself at its end; None if it was killed or is still going."""

    def refresh(self) -> None:
        """Take in what has been committed since."""
        if self.left_open and self.summary is None:
            self._time.id.refresh()
            self._counts.id.refresh()
            self._read_counts()
            for path, table in self.tables.items():
                table.grow(self._rows[path])

    @property
    def planned_end(self) -> float:
        """When the scenario ends, if the run is not shortened."""
        has_ended = self.summary is not None and self.summary.get("ending")
        return self.end_time if has_ended else float(self.attributes["planned_end"])

    @property
    def is_growing(self) -> bool:
        """Whether a recorder still has it."""
        return self.left_open and system.is_being_written(self.path)

    def text(self, name: str) -> str:
        """A document that it holds; empty if it has none of that name."""
        return str(self._file[name].asstr()[()]) if name in self._file else ""

    def origin(self) -> bytes | None:
        """The checkpoint from which it goes on."""
        return _read(self._file[ORIGIN], ()).tobytes() if ORIGIN in self._file else None

    def initial_row(self, path: str) -> NDArray[Any] | None:
        """A table's first row before that checkpoint, if it had one."""
        name = f"{INITIAL}/{path}"
        return _read(self._file[name], ()) if name in self._file else None

    def traffic(self) -> Iterator[bytes]:
        """The record of the links' packets, in blocks that may end anywhere."""
        return self._bytes(TRAFFIC)

    def journal(self) -> Iterator[bytes]:
        """Likewise."""
        return self._bytes(JOURNAL)

    def _bytes(self, name: str) -> Iterator[bytes]:
        size = self._rows.get(name, 0)
        for start in range(0, size, _BLOCK_BYTES):
            dataset = self._file[name]
            if size > dataset.id.shape[0]:
                dataset.id.refresh()
            yield _read(dataset, slice(start, min(start + _BLOCK_BYTES, size))).tobytes()

    def events(self, rows: range | None = None) -> Iterator[Event]:
        """The events, in the order in which they were told."""
        pieces: list[Any] = []
        for block in self.tables[EVENTS].blocks(rows):
            for row in block.tolist():
                if pieces and row[2] != CONTINUED.encode():
                    yield _event(pieces)
                    pieces = []
                pieces.append(row)
        if pieces:
            yield _event(pieces)

    @property
    def cameras(self) -> dict[str, Table]:
        """The index of each camera's images, by "vehicle.device"."""
        indexes = {path: t for path, t in self.tables.items() if path.startswith("images/")}
        return {".".join(path.split("/")[1:3]): table for path, table in indexes.items()}

    def picture(self, camera: str, row: int) -> NDArray[Any]:
        """The pixels that an index's `row` column points to."""
        dataset = self._file[f"images/{camera.replace('.', '/')}/pixels"]
        if not 0 <= row < len(dataset):
            raise IndexError(f"{camera} has no picture {row}")
        pixels: NDArray[Any] = _read(dataset, row)
        return pixels

    def shape(self) -> tuple[NDArray[Any], NDArray[Any], dict[str, Any]] | None:
        """The central body's vertices, facets and attributes; None if it has no surface."""
        if "shape" not in self._file:
            return None
        group = self._file["shape"]
        return _read(group["vertices"], ()), _read(group["facets"], ()), _attributes(group)

    def triangles_of(self, body: str) -> NDArray[Any] | None:
        """Of the colliders of "vehicle" or "vehicle.link", in its frame."""
        name = f"{COLLIDERS}/{body}"
        return _read(self._file[name], ()) if name in self._file else None

    def copy_committed(self, path: Path) -> None:
        """Write a closed log that has the committed rows, and no others."""
        # HDF5 cannot survive a write that fails.
        if shutil.disk_usage(path.parent).free < 1.05 * self.path.stat().st_size + _BLOCK_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        with h5py.File(path, "w", libver=("v110", "v110")) as copy:
            copy.attrs.update(self._file.attrs)
            for name in self._file:
                _copy(self._file[name], copy, self._rows)

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _is_left_open(path: Path) -> bool:
    """Whether the superblock's flag for a SWMR writer is set (HDF5 file format, section II.A)."""
    try:
        with path.open("rb") as file:
            head = file.read(12)
    except OSError as error:
        cure = f"give a run's folder or its {FILE_NAME}"
        raise InputError(f"cannot read this log: {error.strerror}; {cure}", file=path) from None
    if len(head) < 12 or not head.startswith(_SIGNATURE):
        raise InputError(f"this is not HDF5; give a run's folder or its {FILE_NAME}", file=path)
    return head[8] >= 3 and bool(head[11] & 0b100)


def _copy(node: Any, file: Any, committed: dict[str, int]) -> None:
    if isinstance(node, h5py.Group):
        file.require_group(node.name).attrs.update(node.attrs)
        for name in node:
            _copy(node[name], file, committed)
    elif (rows := committed.get(node.name.lstrip("/"))) is None:
        file.copy(node, node.name)
    else:
        twin = file.create_dataset_like(
            node.name, node, shape=(rows, *node.shape[1:]), maxshape=node.maxshape
        )
        twin.attrs.update(node.attrs)
        step = max(1, _BLOCK_BYTES // node.dtype.itemsize) if node.ndim == 1 else 1
        for start in range(0, rows, step):
            part = slice(start, min(start + step, rows))
            twin[part] = _read(node, part)


def _read(dataset: Any, part: Any) -> Any:
    try:
        return dataset[part]
    except (OSError, RuntimeError) as error:
        raise _damaged(dataset.file.filename, error) from None


def _damaged(path: str | Path, error: Exception) -> InputError:
    return InputError(f"this log is damaged or was not copied whole ({error})", file=path)


def _attributes(node: Any) -> dict[str, Any]:
    return {key: np.asarray(value).tolist() for key, value in node.attrs.items()}


def _event(rows: list[Any]) -> Event:
    t, source, kind, _ = rows[0]
    parts = (source, kind, b"".join(row[3] for row in rows))
    return Event(t, *(part.decode(errors="replace") for part in parts))
