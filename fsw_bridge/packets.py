"""CCSDS space packets (CCSDS 133.0-B-2), each with a time stamp and a CRC.

    primary header (6 bytes) | time (8) | payload | CRC-16 (2)

A packet's `identity` is the first two bytes of its header: version, type, secondary-header flag
and APID.
"""

import struct
from binascii import crc_hqx
from collections import Counter, defaultdict
from collections.abc import Iterator

MIDDLE, FIRST, LAST, WHOLE = range(4)
"""The sequence flags."""

_HEADER = struct.Struct(">HHHQ")
_CRC_START = 0xFFFF
_COUNT_MASK = 0x3FFF
_SECOND = 1_000_000_000

OVERHEAD = _HEADER.size + 2
LARGEST_PACKET = 65_542
LARGEST_PAYLOAD = LARGEST_PACKET - OVERHEAD
IDLE_APID = 0x7FF

Packet = tuple[int, int, int, bytes]
"""Identity, sequence flags, time in nanoseconds, payload."""


def identity_of(apid: int, is_command: bool = False) -> int:
    return is_command << 12 | 1 << 11 | apid


class Encoder:
    """Makes packets, and keeps the sequence count of each APID."""

    def __init__(self) -> None:
        self._counts: defaultdict[int, int] = defaultdict(int)

    def packet(self, identity: int, t_ns: int, payload: bytes, flags: int = WHOLE) -> bytes:
        count = self._counts[identity]
        self._counts[identity] = (count + 1) & _COUNT_MASK
        # An unsegmented time code (CCSDS 301.0-B-4): 32 bits of seconds and 32 of fraction,
        # which is fine enough to give back every nanosecond.
        stamp = ((t_ns << 32) + _SECOND // 2) // _SECOND
        length = len(payload) + OVERHEAD - 7
        body = _HEADER.pack(identity, flags << 14 | count, length, stamp) + payload
        return body + crc_hqx(body, _CRC_START).to_bytes(2, "big")

    def segments(self, identity: int, t_ns: int, data: bytes, size: int) -> Iterator[bytes]:
        """The packets that carry `data`, `size` bytes in each. Each is made when asked for."""
        for start in range(0, len(data) or 1, size):
            flags = FIRST * (start == 0) | LAST * (start + size >= len(data))
            yield self.packet(identity, t_ns, data[start : start + size], flags)


class Decoder:
    """Checks packets, and counts those that are `damaged` or `missing`."""

    def __init__(self, counts: Counter[str]):
        self._counts = counts
        self._expected: dict[int, int] = {}

    def decode(self, raw: bytes) -> Packet | None:
        # The CRC of a packet that ends in its own CRC is zero.
        if len(raw) < OVERHEAD or crc_hqx(raw, _CRC_START):
            self._counts["damaged"] += 1
            return None
        identity, sequence, length, stamp = _HEADER.unpack_from(raw)
        if length + 7 != len(raw):
            self._counts["damaged"] += 1
            return None
        gap = (sequence - self._expected.get(identity, sequence)) & _COUNT_MASK
        if 0 < gap < _COUNT_MASK // 2:  # Any larger, and it is a repeat or a restart.
            self._counts["missing"] += gap
        self._expected[identity] = sequence + 1
        return identity, sequence >> 14, (stamp * _SECOND + (1 << 31)) >> 32, raw[14:-2]

    def restart(self) -> None:
        """The sender is new, and so are its counts."""
        self._expected.clear()


class Reassembler:
    """Joins the segments of one APID, which arrive in order."""

    def __init__(self, limit: int):
        self._limit = limit
        self._data: bytearray | None = None

    def add(self, flags: int, payload: bytes) -> bytearray | None:
        """The whole, once its last segment has come. Its reader must notice a lost middle."""
        if flags & FIRST:
            self._data = bytearray()
        if self._data is None or len(self._data) + len(payload) > self._limit:
            self._data = None
            return None
        self._data += payload
        if not flags & LAST:
            return None
        whole, self._data = self._data, None
        return whole


def split(message: bytes) -> list[bytes]:
    """The packets that lie end to end in a message. A cut one is returned as far as it goes."""
    packets, start, size = [], 0, len(message)
    while start + OVERHEAD <= size:
        length = message[start + 4] * 256 + message[start + 5] + 7
        end = start + (length if length > OVERHEAD else OVERHEAD)
        packets.append(message[start:end])
        start = end
    if start < size:
        packets.append(message[start:])
    return packets
