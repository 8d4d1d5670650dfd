"""Marks where packets begin and end among bytes.

Each framing costs time in proportion to the bytes that it is fed, whatever they are, and keeps a
bounded number of them.
"""

import abc
from collections.abc import Sequence

from fsw_bridge.packets import LARGEST_PACKET, split
from fsw_bridge.wire import PRIMARY_SIZE, Wire

_LONGEST_FRAME = 2 * LARGEST_PACKET


class Framing(abc.ABC):
    @abc.abstractmethod
    def frame(self, packets: Sequence[bytes]) -> bytes: ...

    @abc.abstractmethod
    def feed(self, data: bytes) -> list[bytes]:
        """The frames that these bytes complete, intact or not."""

    def size_of(self, packet_size: int) -> int:
        """The bytes that a packet takes on the line, less any that depend on its values."""
        return packet_size

    @property
    def unfinished(self) -> bytes:
        """The start of a frame whose end has not come."""
        return b""

    def forget(self) -> None:  # noqa: B027
        """The sender is new, so what it sends continues nothing."""


class _Delimited(Framing):
    """With a delimiter at both ends of each frame, losing one costs no other frame."""

    DELIMITER: bytes

    def __init__(self) -> None:
        self._partial = bytearray()

    @property
    def unfinished(self) -> bytes:
        return bytes(self._partial)

    def forget(self) -> None:
        self._partial.clear()

    def _between_delimiters(self, data: bytes) -> list[bytes]:
        *frames, rest = data.split(self.DELIMITER)
        if frames and self._partial:
            frames[0] = bytes(self._partial) + frames[0]
            self._partial.clear()
        if len(self._partial) <= _LONGEST_FRAME:
            self._partial += rest
        return frames


class Slip(_Delimited):
    """RFC 1055."""

    DELIMITER = b"\xc0"

    def frame(self, packets: Sequence[bytes]) -> bytes:
        escaped = [p.replace(b"\xdb", b"\xdb\xdd").replace(b"\xc0", b"\xdb\xdc") for p in packets]
        return b"\xc0%b\xc0" % b"\xc0\xc0".join(escaped) if escaped else b""

    def feed(self, data: bytes) -> list[bytes]:
        return [
            frame.replace(b"\xdb\xdc", b"\xc0").replace(b"\xdb\xdd", b"\xdb")
            for frame in self._between_delimiters(data)
            if frame
        ]

    def size_of(self, packet_size: int) -> int:
        return packet_size + 3  # The flags of a whole packet, 0xC0, are nearly always escaped.


class Cobs(_Delimited):
    """Consistent overhead byte stuffing (Cheshire and Baker, 1999)."""

    DELIMITER = b"\0"

    def __init__(self) -> None:
        from cobs import cobs

        super().__init__()
        self._cobs = cobs

    def frame(self, packets: Sequence[bytes]) -> bytes:
        return b"\0%b\0" % b"\0\0".join(map(self._cobs.encode, packets)) if packets else b""

    def feed(self, data: bytes) -> list[bytes]:
        frames = []
        for frame in filter(None, self._between_delimiters(data)):
            try:
                frames.append(self._cobs.decode(frame))
            except self._cobs.DecodeError:
                frames.append(b"")
        return frames

    def size_of(self, packet_size: int) -> int:
        return packet_size + 3 + packet_size // 254


class SyncWord(Framing):
    """The attached sync marker of CCSDS 131.0-B, and then the packet's own length.

    A payload may hold the marker too, and only a CRC tells that from a damaged length. So with no
    CRC a marker always begins a frame.
    """

    MARKER = b"\x1a\xcf\xfc\x1d"
    _MOST_MARKERS_INSIDE = 8
    """So that no byte is checked more than nine times."""

    def __init__(self, wire: Wire):
        self._unpack = wire.unpack
        self._reach = 0 if wire.crc == "none" else self._MOST_MARKERS_INSIDE
        self._unread = bytearray()
        self._wake = 0
        """Until there are this many unread bytes, or a new marker, nothing can have ended."""
        self._borrowed = b""
        """The end of the last frame, while it may yet prove to be the start of a marker."""

    def frame(self, packets: Sequence[bytes]) -> bytes:
        return self.MARKER.join([b"", *packets])

    def feed(self, data: bytes) -> list[bytes]:
        if self._borrowed:
            self._reclaim(data)
        unread, searched = self._unread, max(0, len(self._unread) - len(self.MARKER) + 1)
        unread += data
        if len(unread) < self._wake and unread.find(self.MARKER, searched) < 0:
            return []
        noise, *pieces = bytes(unread).split(self.MARKER)
        frames, index = [self._as_damaged(noise)] if noise and pieces else [], 0
        while index < len(pieces):
            piece, size = pieces[index], _stated_size(pieces[index])
            if len(piece) < size:
                piece, used = self._joined(pieces, index)
                if not used:
                    self._wait_for(pieces[index:])
                    return frames
                index, size = index + used - 1, _stated_size(piece)
            frames.append(piece[:size])
            index, noise = index + 1, piece[size:]
            if noise and index < len(pieces):
                frames.append(self._as_damaged(noise))
            elif index == len(pieces) and piece[-1] in self.MARKER:
                self._borrowed = self._start_of_a_marker(piece, size)
        self._unread, self._wake = bytearray(noise[-len(self.MARKER) :]), 0
        return frames

    def _as_damaged(self, noise: bytes) -> bytes:
        """A packet with no marker is never taken, or that would depend on how its bytes came."""
        return noise[:1] if self._unpack(noise) else noise

    def _start_of_a_marker(self, piece: bytes, size: int) -> bytes:
        """A frame that lost bytes may have made up its length from the next one's marker."""
        for length in range(len(piece) - size + 1, len(self.MARKER)):
            if piece.endswith(self.MARKER[:length]):
                return piece[-length:size]
        return b""

    def _reclaim(self, data: bytes) -> None:
        seen = (self._borrowed + self._unread + data[: len(self.MARKER)])[: len(self.MARKER)]
        if seen == self.MARKER:
            self._unread[:0] = self._borrowed
        elif self.MARKER.startswith(seen):
            return
        self._borrowed = b""

    def size_of(self, packet_size: int) -> int:
        return packet_size + len(self.MARKER)

    @property
    def unfinished(self) -> bytes:
        return bytes(self._unread).removeprefix(self.MARKER)

    def forget(self) -> None:
        self._unread, self._wake, self._borrowed = bytearray(), 0, b""

    def _joined(self, pieces: list[bytes], index: int) -> tuple[bytes, int]:
        """The frame that begins with a short piece, and the pieces that it uses; 0 to wait."""
        whole = pieces[index]
        later = pieces[index + 1 : index + 2 + self._reach]
        for used, piece in enumerate(later[: self._reach], 2):
            whole += self.MARKER + piece
            if len(whole) < (size := _stated_size(whole)):
                continue
            if not self._unpack(whole[:size]):
                return pieces[index], 1
            # If it ends within that marker, the marker still begins the next frame.
            return (whole[:size], used - 1) if size < len(whole) - len(piece) else (whole, used)
        # A later frame that is intact shows that this one's length is not.
        if len(later) > self._reach or any(self._unpack(p[: _stated_size(p)]) for p in later):
            return pieces[index], 1
        return b"", 0

    def _wait_for(self, pieces: list[bytes]) -> None:
        unread = self._unread = bytearray(self.frame(pieces))
        ends, start = [], 0
        for piece in pieces:
            start += len(self.MARKER)
            ends.append(start + _stated_size(unread[start : start + PRIMARY_SIZE]))
            start += len(piece)
        self._wake = min(end for end in ends if end > len(unread))


class ByLength(Framing):
    """Packets end to end on a stream that loses nothing, as TCP."""

    def __init__(self) -> None:
        self._partial = bytearray()

    def frame(self, packets: Sequence[bytes]) -> bytes:
        return b"".join(packets)

    def feed(self, data: bytes) -> list[bytes]:
        if self._partial:
            self._partial += data
            if len(self._partial) < _stated_size(self._partial):
                return []
            data, self._partial = bytes(self._partial), bytearray()
        packets = split(data)
        if packets and len(packets[-1]) < _stated_size(packets[-1]):
            self._partial += packets.pop()
        return packets

    @property
    def unfinished(self) -> bytes:
        return bytes(self._partial)

    def forget(self) -> None:
        self._partial.clear()


class InMessages(Framing):
    """Whole packets, end to end in a datagram or a message."""

    def __init__(self, most: int = -1):
        self._most = most

    def frame(self, packets: Sequence[bytes]) -> bytes:
        return b"".join(packets)

    def feed(self, data: bytes) -> list[bytes]:
        return split(data, self._most)


class Unframed(Framing):
    """Bytes as they come, for a codec."""

    def frame(self, packets: Sequence[bytes]) -> bytes:
        return b"".join(packets)

    def feed(self, data: bytes) -> list[bytes]:
        return [data] if data else []


def framing_of(wire: Wire, is_stream: bool = True, most_in_a_message: int = -1) -> Framing:
    if wire.framing == "none":
        return ByLength() if is_stream else InMessages(most_in_a_message)
    if wire.framing == "sync":
        return SyncWord(wire)
    return Slip() if wire.framing == "slip" else Cobs()


def _stated_size(start: bytes | bytearray) -> int:
    """Of the packet that begins so; that of a header, while even that is not whole."""
    return start[4] * 256 + start[5] + 7 if len(start) >= PRIMARY_SIZE else PRIMARY_SIZE
