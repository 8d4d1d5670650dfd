"""The log's record of every packet on the links. docs/log.md describes it."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rt_sim.runtime.log_format import headed_records

ENTRY = struct.Struct("<qHI")
"""Before each packet: the simulated nanosecond, twice the link's number plus 1 if inward, size."""


class Entry(NamedTuple):
    t_ns: int
    link: int
    inward: bool
    packet: bytes


Batch = tuple[int, int, Sequence[bytes]]
"""The first two parts of an ENTRY, and the packets that share them."""


def encoded(batches: Iterable[Batch]) -> bytes:
    head = ENTRY.pack
    return b"".join([head(t, lane, len(p)) + p for t, lane, packets in batches for p in packets])


def entries(blocks: Iterable[bytes]) -> Iterator[Entry]:
    for (t_ns, lane), packet in headed_records(ENTRY, blocks):
        yield Entry(t_ns, lane >> 1, bool(lane & 1), packet)
