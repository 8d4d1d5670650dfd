"""The packets of a run or of a capture, one by one, with their gaps and their damage."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from fsw_bridge.framing import framing_of
from fsw_bridge.icd.document import LinkDocument, tail_of
from fsw_bridge.packets import COUNT_MASK, IDLE_APID, gap_between
from fsw_bridge.protocol import HELLO
from fsw_bridge.wire import COMMAND_BIT, PRIMARY_SIZE
from rt_sim.core.errors import InputError
from rt_sim.runtime import traffic
from rt_sim.runtime.log_reader import Log
from rt_sim.scenario.text import did_you_mean

Row = dict[str, Any]
_BLOCK = 1 << 16


def of_run(log: Log, link: str | None = None) -> Iterator[Row]:
    """Those of one link, or else of all."""
    if not log.links:
        raise InputError("this run had no links, so it has no packets", file=log.path)
    readers = [_Reader(LinkDocument.from_json(entry)) for entry in log.links]
    names = [reader.link.name for reader in readers]
    if link not in (None, *names):
        hint = did_you_mean(str(link), names)
        raise InputError(f"this run had no link {link}; {hint}", key="--link")
    for entry in traffic.entries(log.traffic()):
        reader = readers[entry.link]
        if link not in (None, reader.link.name):
            continue
        place = {"t": entry.t_ns / 1e9, "link": reader.link.name}
        place["direction"] = "in" if entry.inward else "out"
        yield place | reader.read(entry.packet, entry.inward)


def of_capture(file: Path, link: LinkDocument) -> Iterator[Row]:
    reader = _Reader(link)
    return (reader.read(frame, False) for frame in _frames(file, link))


def _frames(file: Path, link: LinkDocument) -> Iterator[bytes]:
    assert link.wire
    framing = framing_of(link.wire)
    with file.open("rb") as capture:
        while block := capture.read(_BLOCK):
            yield from framing.feed(block)
    if rest := framing.unfinished:
        yield rest


class _Reader:
    def __init__(self, link: LinkDocument):
        self.link = link
        self._layouts = {layout.identity: layout for layout in link.packets}
        self._expected: dict[tuple[bool, int], int] = {}

    def read(self, raw: bytes, inward: bool) -> Row:
        if self.link.wire is None:
            return {"length": len(raw), "intact": True, "payload": raw.hex()}
        if (packet := self.link.wire.unpack(raw)) is None:
            return {"length": len(raw), "intact": False, "error": _damage(raw), "bytes": raw.hex()}
        identity, sequence, stamp_ns, payload = packet
        if identity == HELLO.identity and not self.link.raw:  # Its sender counts anew.
            self._expected = {key: n for key, n in self._expected.items() if key[0] != inward}
        key, count = (inward, identity & 0xFFFF), sequence & COUNT_MASK
        is_idle = identity & IDLE_APID == IDLE_APID
        row: Row = {
            "apid": identity & IDLE_APID,
            "type": int(bool(identity & COMMAND_BIT)),
            "sequence_flags": sequence >> 14,
            "sequence_count": count,
            "length": len(raw),
            "intact": True,
            "gap": 0 if is_idle else gap_between(self._expected.get(key, count), count),
            "stamp": None if stamp_ns is None else stamp_ns / 1e9,
        }
        self._expected[key] = count + 1
        if (layout := self._layouts.get(identity)) is None:
            return row | {"payload": payload.hex()}
        row |= {"name": layout.name, "role": layout.role}
        tail, head = tail_of(layout), payload[: layout.size]
        if not layout.accepts(head if tail else payload):
            return row | {"error": "it does not fit its layout", "payload": payload.hex()}
        rest = payload[layout.size :]
        more = {} if tail is None else {tail: len(rest)}
        text = {"text": rest.decode(errors="replace")} if tail == "text" else {}
        return row | {"fields": layout.unpack(head) | more | text}


def _damage(raw: bytes) -> str:
    if len(raw) <= PRIMARY_SIZE or raw[0] >> 5:
        return "it is not a space packet"
    if (stated := int.from_bytes(raw[4:6]) + 7) != len(raw):
        return f"its header says {stated} bytes"
    return "its CRC or checksum is wrong"


@dataclasses.dataclass
class Totals:
    count: int = 0
    """Of the intact packets."""
    damaged: int = 0
    missing: int = 0
    kinds: dict[tuple[Any, ...], Row] = dataclasses.field(default_factory=dict)

    def counting(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            if row["intact"]:
                key = {k: row[k] for k in ("link", "direction", "apid", "type", "name") if k in row}
                kind = self.kinds.setdefault(tuple(key.values()), key | {"count": 0, "missing": 0})
                kind["count"] += 1
                kind["missing"] += row.get("gap", 0)
            self.count += row["intact"]
            self.damaged += not row["intact"]
            self.missing += row.get("gap", 0)
            yield row
