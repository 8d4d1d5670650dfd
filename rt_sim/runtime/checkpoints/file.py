"""A checkpoint as a file: a zip of JSON, TOML, and each flight computer's own bytes."""

from __future__ import annotations

import contextlib
import dataclasses
import io
import json
import os
import pickle
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np

from rt_sim.core.errors import InputError
from rt_sim.core.files import drafted
from rt_sim.runtime.checkpoints.named import columns_of, named

FORMAT, VERSION = "neohil checkpoint", 1
SUFFIX = ".ckpt"
_DOCUMENT, _SCENARIO, _BENCH, _SOFTWARE = (
    "checkpoint.json",
    "scenario.toml",
    "bench.toml",
    "software/",
)
_LARGEST = 4 << 30

Place = tuple[np.dtype[Any], int, int]
"""Rows in the state buffer: their type, their count and where they begin."""


@dataclasses.dataclass
class Checkpoint:
    document: dict[str, Any]
    scenario_toml: str
    bench_toml: str
    software: dict[str, bytes] = dataclasses.field(default_factory=dict)
    """By the computer's label."""
    source: Path = Path("checkpoint")

    @property
    def time(self) -> float:
        return float(self.document["time"])

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        path = Path(path).expanduser()
        try:
            if path.is_dir():
                found = sorted(path.rglob(f"*{SUFFIX}"), key=os.path.getmtime)
                hint = f"its newest is {found[-1]}" if found else "it has none"
                raise InputError(f"is a folder; give a {SUFFIX} file ({hint})", file=path)
            with path.open("rb") as file:
                if file.read(2) != b"PK":
                    raise _foreign(path)
            return cls.decode(path.read_bytes(), path)
        except OSError as error:
            raise InputError(f"cannot read this checkpoint: {error.strerror}", file=path) from None

    @classmethod
    def decode(cls, content: bytes, source: Path) -> Self:
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                entries = archive.infolist()
                if _DOCUMENT not in archive.namelist():
                    raise _foreign(source)
                if sum(entry.file_size for entry in entries) > _LARGEST:
                    raise ValueError("it is far too large")
                files = {entry.filename: archive.read(entry) for entry in entries}
            document = json.loads(files[_DOCUMENT])
            if not isinstance(document, dict) or document.get("format") != FORMAT:
                raise _foreign(source)
            if document["version"] > VERSION:
                raise InputError(
                    f"this checkpoint has format version {document['version']}, and this neohil "
                    f"reads up to {VERSION}; install a newer neohil",
                    file=source,
                )
            float(document["time"])
            software = {name: files[_SOFTWARE + name] for name in document["software"]}
            return cls(
                document, files[_SCENARIO].decode(), files[_BENCH].decode(), software, source
            )
        except (
            *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError),
            *(ValueError, KeyError, TypeError, OSError),
        ) as error:
            message = f"this checkpoint is damaged or was not copied whole ({error}); use another"
            raise InputError(message, file=source) from None

    def encode(self) -> bytes:
        head = {"format": FORMAT, "version": VERSION}
        document = head | self.document | {"software": [*self.software]}
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(_DOCUMENT, json.dumps(document))
            archive.writestr(_SCENARIO, self.scenario_toml.encode(errors="replace"))
            archive.writestr(_BENCH, self.bench_toml.encode(errors="replace"))
            for name, state in self.software.items():
                archive.writestr(_SOFTWARE + name, state)
        return content.getvalue()

    def write(self, path: Path) -> None:
        """All or nothing."""
        path.parent.mkdir(parents=True, exist_ok=True)
        with drafted(path) as draft:
            draft.write_bytes(self.encode())

    def refusal(self, reason: str) -> InputError:
        return InputError(f"this checkpoint does not fit this run: {reason}", file=self.source)

    @contextlib.contextmanager
    def refusing(self) -> Iterator[None]:
        """Around any use of its contents, which someone may have edited."""
        try:
            yield
        except (KeyError, IndexError, TypeError, AttributeError, OverflowError) as error:
            raise self.refusal(f"its contents are not as expected ({error!r})") from None
        except ValueError as error:
            raise self.refusal(str(error)) from None


@dataclasses.dataclass
class Chart:
    """What never changes in a run, and tells how to read a draft of it."""

    scenario_toml: str
    bench_toml: str
    facts: dict[str, Any]
    places: dict[str, Place]
    first_memory: bytes
    tables: dict[str, np.dtype[Any]]


@dataclasses.dataclass
class Draft:
    """A checkpoint as the loop leaves it, in bare copies. Naming its fields takes far longer."""

    chart: bytes
    """Pickled once, for the pipe to our own recorder alone."""
    document: dict[str, Any]
    memory: bytes
    last_rows: dict[str, bytes]
    first_rows: dict[str, bytes] = dataclasses.field(default_factory=dict)
    software: dict[str, bytes] = dataclasses.field(default_factory=dict)
    pools: dict[str, Any] = dataclasses.field(default_factory=dict)
    """The tables that lie outside the state buffer, because they grow."""

    def finish(self) -> Checkpoint:
        chart: Chart = pickle.loads(self.chart)
        document = chart.facts | self.document
        document["state"], document["unchanged"] = {}, {}
        for name, (dtype, count, offset) in chart.places.items():
            now, first = (
                np.ndarray(count, dtype, m, offset) for m in (self.memory, chart.first_memory)
            )
            document["state"][name] = named(now)
            if name.endswith("/state"):
                pairs = zip(columns_of(now), columns_of(first), strict=True)
                same = [key for (key, a), (_, b) in pairs if a.tobytes() == b.tobytes()]
                document["unchanged"][name] = same
        document["pools"] = {name: named(rows) for name, rows in self.pools.items()}
        for key, rows in (("last_rows", self.last_rows), ("first_rows", self.first_rows)):
            document[key] = {
                p: named(np.frombuffer(data, chart.tables[p])) for p, data in rows.items()
            }
        return Checkpoint(document, chart.scenario_toml, chart.bench_toml, self.software)


def _foreign(path: Path) -> InputError:
    message = (
        f"this is not a neohil checkpoint; give a {SUFFIX} file from a run's checkpoints folder"
    )
    return InputError(message, file=path)
