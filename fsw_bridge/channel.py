"""One link, as the flight software's client uses it."""

import struct
import time
from collections import Counter, deque
from collections.abc import Sequence
from typing import Any

from fsw_bridge.dictionary import Dictionary, Layout
from fsw_bridge.errors import LinkError
from fsw_bridge.images import Assembler, Image
from fsw_bridge.packets import Decoder, Encoder
from fsw_bridge.protocol import CLOCK, HELLO, JUMP, SAVE, STEP, TIME, VERSION, Payloads
from fsw_bridge.transports import addresses

PATIENCE = 10.0
"""Seconds to wait for a write to go, or for what the testbed is known to have sent."""
_MOST_SAMPLES = 1 << 17
"""Of one sensor, kept for a step that is long in coming. The oldest go first."""
_SLICE = 0.25
_MARKERS = {layout.identity: layout for layout in (STEP, SAVE, JUMP)}


class Channel:
    """It keeps samples and images, answers TIME, and leaves other packets to its caller."""

    def __init__(self, address: str, timeout: float, counts: Counter[str]):
        self.wire = wire = addresses.parse(address).wire
        self.transport = addresses.connect(address, timeout)
        self.encoder, self.decoder = Encoder(wire), Decoder(counts, wire)
        self.payloads = Payloads(wire.byte_order)
        self.sensors: dict[int, tuple[Layout, deque[Any]]] = {}
        self.images: list[Image] = []
        self.has_commands = False
        self._counts, self.assembler = counts, Assembler({}, counts)
        self._write_patience = PATIENCE if self.transport.slow else 0.0

    def carry(self, dictionary: Dictionary, name: str) -> None:
        """Learn which packets travel here."""
        for identity, layout in dictionary.on_link(name, "sample").items():
            self.sensors[identity] = layout, deque(maxlen=_MOST_SAMPLES)
        self.assembler = Assembler(dictionary.on_link(name, "image"), self._counts)
        self.has_commands = bool(dictionary.on_link(name, "command"))

    def send(self, packets: list[bytes]) -> None:
        self.transport.send(packets, self._write_patience)

    def say_hello(self, session: int, dictionary: int = 0) -> None:
        hello = self.payloads.hello.pack(VERSION, session, dictionary)
        self.transport.send([self.encoder.packet(HELLO.identity, 0, hello)])

    def keep(self, identity: int, t_ns: int | None, payload: bytes) -> None:
        if identity in self.sensors:
            layout, samples = self.sensors[identity]
            try:
                samples.append(layout.read((t_ns or 0) / 1e9, payload))
            except struct.error:
                self._counts["damaged"] += 1
        elif identity in self.assembler.layouts:
            self.images += filter(None, [self.assembler.add(identity, payload)])
        elif identity == TIME.identity and len(payload) == TIME.size:
            (told_ns,) = self.payloads.time.unpack(payload)
            reading = self.payloads.clock.pack(told_ns, time.perf_counter_ns())
            self.send([self.encoder.packet(CLOCK.identity, t_ns or 0, reading)])


class SideChannel(Channel):
    """A further link. In lockstep a STEP, SAVE or JUMP here comes after all that it concerns."""

    marker: tuple[int, int] | None = None
    """The identity of the last of those, and its tick or its number."""

    _unread: Sequence[bytes] = ()
    _awaits_saving = False

    def drain(self, timeout: float = 0.0, until: tuple[int, int] | None = None) -> bool:
        """Keep all that has come, or all up to a marker. Whether anything had."""
        heard = False
        if self._awaits_saving and until is None:
            return False
        while raws := self._unread or self.transport.receive(0.0 if heard else timeout):
            heard, self._unread = True, ()
            for index, raw in enumerate(raws):
                if (packet := self.decoder.decode(raw)) is None:
                    continue
                identity, _, t_ns, payload = packet
                if identity not in _MARKERS or len(payload) != _MARKERS[identity].size:
                    self.keep(identity, t_ns, payload)
                    continue
                if identity == STEP.identity:
                    self.marker = identity, self.payloads.step.unpack(payload)[1]
                else:
                    self.marker = identity, int.from_bytes(payload[:4], self.wire.byte_order)
                self._awaits_saving = identity == SAVE.identity
                if self.marker == until or self._awaits_saving:
                    self._unread = raws[index + 1 :]
                    return True
        return heard

    def drain_to(self, marker: tuple[int, int]) -> None:
        silent_since = time.monotonic()
        while self.marker != marker:
            if self.drain(_SLICE, marker):
                silent_since = time.monotonic()
            elif time.monotonic() > silent_since + PATIENCE or not self.transport.connected:
                raise LinkError(f"the testbed's link at {self.transport.address} is silent")
        self._awaits_saving = False
