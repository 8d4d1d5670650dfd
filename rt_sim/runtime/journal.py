"""All that reaches a simulation from outside, by tick, so that a log can be flown again."""

import enum
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rt_sim.runtime.log_format import headed_records

_HEAD = struct.Struct("<qBHqI")


class Kind(enum.IntEnum):
    COMMAND = 0
    READING = 1
    """Of real hardware."""
    FAULT = 2
    """JSON: one that takes a spare place, begins or ends."""


class Entry(NamedTuple):
    tick: int
    """It comes after the frame that led to this tick."""
    kind: int
    device: int
    """Its place among the scenario's devices."""
    at_ns: int
    payload: bytes


class Journal:
    """It keeps nothing until it is given a list."""

    entries: list[tuple[int, int, int, int, bytes]] | None = None


def encoded(entries: Iterable[tuple[int, int, int, int, bytes]]) -> bytes:
    head = _HEAD.pack
    return b"".join(
        [head(tick, kind, i, at, len(data)) + data for tick, kind, i, at, data in entries]
    )


def decoded(blocks: Iterable[bytes]) -> Iterator[Entry]:
    for (tick, kind, device, at_ns), payload in headed_records(_HEAD, blocks):
        yield Entry(tick, kind, device, at_ns, payload)
