"""Images as segmented packets, on a channel of their own so that they delay nothing else."""

import struct
import time
from collections import Counter, deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from fsw_bridge.dictionary import Dictionary, Field, Layout
from fsw_bridge.packets import FIRST, LAST, MIDDLE, Decoder, Encoder, Reassembler
from fsw_bridge.protocol import HELLO, VERSION
from fsw_bridge.step import Image
from fsw_bridge.transports.base import Transport

if TYPE_CHECKING:
    from numpy.typing import NDArray

HEADER_FIELDS = {
    "number": Field("", "Counts the run's images from 1", type="uint32"),
    "width": Field("", "Columns", type="uint32"),
    "height": Field("", "Rows", type="uint32"),
    "pixel_size": Field("", "Bytes in each of the pixels that follow, row by row", type="uint8"),
    "exposure": Field("s", "Length of the exposure"),
}
SEGMENT = 16_384
_LARGEST_IMAGE = 1 << 30


class ImageSender:
    """The testbed's end. It sends a few segments at a time, so that no frame pays for them all."""

    def __init__(self, transport: Transport, counts: Counter[str], backlog: int):
        """Images that would wait behind more than about `backlog` bytes are dropped."""
        self._transport, self._counts, self._backlog = transport, counts, backlog
        self._encoder, self._decoder = Encoder(), Decoder(counts)
        self._waiting: deque[Iterator[bytes]] = deque()
        self._segment: bytes | None = None
        self._number = 0
        self._session: int | None = None

    @property
    def busy(self) -> bool:
        return bool(self._waiting)

    def serves(self, session: int | None, timeout: float = 0.0) -> bool:
        """Whether that session, or with None any, has said hello on this channel."""
        deadline = time.monotonic() + timeout
        while True:
            # A hello can lie behind the empty message with which a ZeroMQ client announces itself.
            for _ in range(2):
                self._hear_hello(session)
            served = self._session is not None and session in (None, self._session)
            if served or time.monotonic() >= deadline:
                return served
            time.sleep(0.002)

    def _hear_hello(self, session: int | None) -> None:
        packets = map(self._decoder.decode, self._transport.receive(0.0))
        for identity, _, _, payload in filter(None, packets):
            if identity == HELLO.identity and len(payload) == HELLO.struct.size:
                caller = HELLO.struct.unpack(payload)[1]
                if session in (None, caller):
                    self.drop_unsent()
                    self._transport.adopt_sender()
                    self._session = caller

    def queue(self, layout: Layout, t_ns: int, exposure: float, pixels: "NDArray[Any]") -> int:
        """The image's number, or 0 if the channel is too far behind to take it."""
        if len(self._waiting) * pixels.nbytes > self._backlog:
            self._counts["unsent"] += 1
            return 0
        self._number += 1
        height, width = pixels.shape
        header = layout.struct.pack(self._number, width, height, pixels.itemsize, exposure)
        self._waiting.append(self._segments(layout.identity, t_ns, header, pixels.ravel()))
        return self._number

    def _segments(
        self, identity: int, t_ns: int, header: bytes, pixels: "NDArray[Any]"
    ) -> Iterator[bytes]:
        yield self._encoder.packet(identity, t_ns, header, FIRST)
        count, big_endian = SEGMENT // pixels.itemsize, pixels.dtype.newbyteorder(">")
        for start in range(0, len(pixels), count):
            data = pixels[start : start + count].astype(big_endian, copy=False).tobytes()
            flags = LAST if start + count >= len(pixels) else MIDDLE
            yield self._encoder.packet(identity, t_ns, data, flags)

    def send(self, seconds: float) -> None:
        """Send for about that long, or until the channel is full."""
        deadline = time.perf_counter() + seconds
        while self._waiting:
            self._segment = self._segment or next(self._waiting[0], None)
            if self._segment is None:
                self._waiting.popleft()
                continue
            if not self._transport.send([self._segment]):
                if not self._transport.connected:
                    self.drop_unsent()
                return
            self._segment = None
            if time.perf_counter() > deadline:
                return

    def drop_unsent(self) -> None:
        """Drop what was meant for flight software that has gone."""
        self._waiting.clear()
        self._segment = None


class ImageReceiver:
    """The flight software's end."""

    def __init__(self, transport: Transport, dictionary: Dictionary, counts: Counter[str]):
        import numpy  # Here, so that flight software with no camera starts without it.

        self._numpy = numpy
        self.transport, self._counts = transport, counts
        self._decoder = Decoder(counts)
        self._cameras = {
            layout.identity: (layout, Reassembler(_LARGEST_IMAGE))
            for layout in dictionary.by_role["image"].values()
        }
        self._newest = 0

    def say_hello(self, session: int, timeout: float) -> bool:
        hello = Encoder().packet(HELLO.identity, 0, HELLO.struct.pack(VERSION, session, 0))
        return self.transport.send([hello], timeout)

    def take(self, number: int, timeout: float) -> list[Image]:
        """All that have come. While segments keep coming, it waits for the one of that number."""
        images = []
        while packets := self.transport.receive(timeout if self._newest < number else 0.0):
            for identity, flags, t_ns, payload in filter(None, map(self._decoder.decode, packets)):
                if identity in self._cameras:
                    layout, segments = self._cameras[identity]
                    if (data := segments.add(flags, payload)) is not None:
                        images += self._read(layout, t_ns, data)
        return images

    def _read(self, layout: Layout, t_ns: int, data: bytearray) -> list[Image]:
        try:
            self._newest, width, height, size, exposure = layout.struct.unpack_from(data)
            pixels = self._numpy.frombuffer(data, f">u{size}", offset=layout.struct.size)
            pixels = pixels.reshape(height, width).astype(f"u{size}")
        except (struct.error, TypeError, ValueError):
            self._counts["damaged"] += 1
            return []
        return [Image(layout.name, t_ns / 1e9, exposure, pixels)]
