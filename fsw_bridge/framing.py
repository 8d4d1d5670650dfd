"""Marks where packets begin and end on a byte stream.

SLIP (RFC 1055) does not rely on a packet's own length, so damage costs only the frame it hits.
"""

from collections.abc import Iterable

from fsw_bridge.packets import LARGEST_PACKET

_END, _ESCAPE = b"\xc0", b"\xdb"
_ESCAPED_END, _ESCAPED_ESCAPE = b"\xdb\xdc", b"\xdb\xdd"
_LONGEST_FRAME = 2 * LARGEST_PACKET


class Slip:
    OVERHEAD = 2
    """Bytes a frame, escapes aside. With a delimiter at both ends, losing one costs no other."""

    def __init__(self) -> None:
        self._partial = bytearray()

    @staticmethod
    def frame(packets: Iterable[bytes]) -> bytes:
        return b"".join(
            _END + packet.replace(_ESCAPE, _ESCAPED_ESCAPE).replace(_END, _ESCAPED_END) + _END
            for packet in packets
        )

    def feed(self, data: bytes) -> list[bytes]:
        """The frames that these bytes complete, intact or not."""
        *frames, rest = data.split(_END)
        if frames and self._partial:
            frames[0] = bytes(self._partial) + frames[0]
            self._partial.clear()
        if len(self._partial) <= _LONGEST_FRAME:
            self._partial += rest
        return [
            frame.replace(_ESCAPED_END, _END).replace(_ESCAPED_ESCAPE, _ESCAPE)
            for frame in frames
            if frame
        ]
