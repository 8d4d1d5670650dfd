"""What the run, the recorder's process and the reader agree on. docs/log.md describes the file."""

import dataclasses
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

FORMAT = "neohil log"
VERSION = 1
FILE_NAME = "run.h5"

COMMITTED_ROWS = "committed/rows"
COMMITTED_TIME = "committed/time"
SUMMARY = "summary"
EVENTS = "events"
WIRING, TRAFFIC, JOURNAL = "wiring", "traffic", "journal"
IMAGERS, COLLIDERS = "imagers", "colliders"
ORIGIN, PARENT, INITIAL = "origin", "parent", "initial"
"""What a log has if it goes on from a checkpoint."""
LESSON, CATALOGUE = "lesson", "catalogue"
"""And if it was flown from a console."""
OF_THE_RUN = ("telemetry", "ground", "processor", "tasks", "computers", "timing", "images")
"""The roots of the tables that a run has, and a simulation alone has not."""
SAME_TIME = 4e-10
"""Times are whole nanoseconds, so two that differ by less than this are one."""
CONTINUED = "continued"
"""The kind of an event row that carries on the text of the row before it."""


@dataclasses.dataclass(frozen=True)
class TableSpec:
    """A table of the log. Its first column is `t`, in seconds, and never decreases."""

    dtype: np.dtype[Any]
    units: Mapping[str, str]
    meanings: Mapping[str, str]
    choices: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)
    """For a column such as a mode, the words that 0, 1, 2, ... stand for."""


def table_of(*columns: tuple[str, Any, str, str]) -> TableSpec:
    """A table from each column's name, type, unit and meaning."""
    return TableSpec(
        np.dtype([column[:2] for column in columns]),
        {name: unit for name, _, unit, _ in columns},
        {name: meaning for name, _, _, meaning in columns},
    )


# A file that can be read while it is written cannot hold text of varying length.
EVENT_TABLE = table_of(
    ("t", "f8", "s", "When it happened"),
    ("source", "S136", "", "Who says so, in UTF-8"),
    ("kind", "S32", "", "What sort of event it is"),
    ("text", "S336", "", "What happened; a long text goes on in rows of the kind 'continued'"),
)
IMAGE_INDEX = table_of(
    ("t", "f8", "s", "The exposure's time stamp"),
    ("exposure", "f8", "s", "How long it was"),
    ("late", "?", "", "It came after its stated latency"),
    ("lost", "?", "", "It never came"),
    ("row", "i8", "", "Its row in `pixels`, or -1 if the picture was not kept"),
)


@dataclasses.dataclass(frozen=True)
class Header:
    """All that the recorder's process needs to make the file."""

    attributes: dict[str, Any]
    texts: dict[str, str]
    tables: dict[str, TableSpec]
    pictures: dict[str, np.dtype[Any]]
    """For each dataset of pictures, the shape and type of one."""
    shape: tuple[NDArray[Any], NDArray[Any]] | None
    shape_attributes: dict[str, Any]
    arrays: dict[str, NDArray[Any]] = dataclasses.field(default_factory=dict)
    commit_seconds: float = 0.25

    @property
    def channels(self) -> list[str]:
        """The datasets that grow. A message names one by its place in this list."""
        return [*self.tables, *self.pictures, SUMMARY, TRAFFIC, JOURNAL]


MESSAGE = struct.Struct("=iI")
"""What comes before each message on the pipe: its channel, and its length in bytes."""
CLOCK = -1
"""The channel of a TIME up to which every row has been sent."""
CHECKPOINT = -2
"""That of a pickled draft of a checkpoint, and its path."""
SYNC = -3
"""That of an order to commit at once, and say so."""
TIME = struct.Struct("=d")
PIPE_BYTES = 1 << 20


def headed_records(
    head: struct.Struct, blocks: Iterable[bytes]
) -> Iterator[tuple[list[int], bytes]]:
    """The fields and the body of each, from blocks that end anywhere. A head ends with the size."""
    data = b""
    for block in blocks:
        data, start = data + block, 0
        while start + head.size <= len(data):
            *fields, size = head.unpack_from(data, start)
            end = start + head.size + size
            if end > len(data):
                break
            yield fields, data[end - size : end]
            start = end
        data = data[start:]
