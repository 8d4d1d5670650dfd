"""The testbed's end of the conversation: who may join, and which packets make up an answer.

It knows nothing of the simulation. What it hears it reports as Joined, Left, Refused or Answer.
"""

import contextlib
import json
import os
import time
from collections import Counter
from typing import NamedTuple

from fsw_bridge import protocol
from fsw_bridge.dictionary import Dictionary, Layout
from fsw_bridge.errors import LinkError
from fsw_bridge.packets import IDLE_APID, Decoder, Encoder, Packet, Reassembler
from fsw_bridge.protocol import DESCRIPTION, DONE, END, HELLO, READY, STEP, WELCOME, Description
from fsw_bridge.transports.base import Transport

_MOST_IN_AN_ANSWER = 1024
_LARGEST_DECLARATION = 1 << 20
_SECONDS_BETWEEN_WELCOMES = 1.0


class Joined(NamedTuple):
    """Flight software is ready for its first step."""


class Left(NamedTuple):
    """It said goodbye, or began again."""

    reason: str


class Refused(NamedTuple):
    reason: str


class Answer(NamedTuple):
    tick: int
    t_ns: int
    cycles: int
    packets: list[tuple[Layout, bytes]]
    """Commands and telemetry of the right size, in the order in which they came."""


News = Joined | Left | Refused | Answer


class Host:
    def __init__(self, transport: Transport, description: Description, counts: Counter[str]):
        self.transport, self.counts = transport, counts
        self.encoder = Encoder()
        self.ready = not description.handshake
        """Whether there is anybody to send steps to."""
        self.replaceable = False
        """Set while the flight software is given up for lost, so that another may replace it."""
        self.declared: Dictionary | None = None
        """The first flight software's telemetry and ground commands, which fix the log's tables."""
        self.session: int | None = None if description.handshake else _random_session()
        self._description = description
        self._document = description.encode()
        self._version = description.dictionary.version
        self._decoder = Decoder(counts)
        self._layouts = _sent_by_flight_software(description.dictionary)
        self._declaration = Reassembler(_LARGEST_DECLARATION)
        self._parts: list[tuple[int, Layout, bytes]] = []
        self._welcomed_at = 0.0

    def step_packet(self, tick: int, t_ns: int, image: int = 0) -> bytes:
        return self.encoder.packet(STEP.identity, t_ns, STEP.struct.pack(self.session, tick, image))

    def receive(self, timeout: float) -> list[News] | None:
        """What one message or one read brings; None if nothing came."""
        raws = self.transport.receive(timeout)
        from_peer = self.transport.sender_is_peer
        if not (from_peer or self._description.handshake) and self._is_vacant():
            self.transport.adopt_sender()
            from_peer = True
        news = []
        for raw in raws:
            if not (from_peer or raw[:2] == HELLO.identity.to_bytes(2, "big")):
                self.counts["foreign"] += 1
            elif (packet := self._decoder.decode(raw)) and (item := self._read(packet)) is not None:
                news.append(item)
        return news if raws else None

    def say_goodbye(self, t_ns: int, reason: str, patience: float) -> bool:
        """Whether it is answered. We wait, since closing a pty throws away what is unread."""
        deadline = time.monotonic() + patience
        with contextlib.suppress(LinkError):
            self.transport.send([self._end_packet(t_ns, reason)])
            while (left := deadline - time.monotonic()) > 0:
                if any(isinstance(item, Left) for item in self.receive(left) or ()):
                    return True
        return False

    def _read(self, packet: Packet) -> News | None:
        identity, flags, t_ns, payload = packet
        if (layout := self._layouts.get(identity)) is not None:
            if len(payload) == layout.struct.size and len(self._parts) < _MOST_IN_AN_ANSWER:
                self._parts.append((t_ns, layout, payload))
                return None
        elif identity == DONE.identity and len(payload) == DONE.struct.size:
            return self._close_answer(t_ns, *DONE.struct.unpack(payload))
        elif identity == HELLO.identity and len(payload) >= HELLO.struct.size:
            return self._greet(*HELLO.struct.unpack_from(payload))
        elif identity == READY.identity and self.session is not None:
            document = self._declaration.add(flags, payload)
            return None if document is None else self._admit(document)
        elif identity == END.identity:
            self._part()
            return Left(f"it left: {payload.decode(errors='replace')}" if payload else "it left")
        elif identity & IDLE_APID == IDLE_APID:
            return None
        self.counts["refused"] += 1
        return None

    def _close_answer(self, t_ns: int, session: int, tick: int, cycles: int) -> Answer | None:
        parts, self._parts = self._parts, []
        if session != self.session or not self.ready:
            self.counts["stale"] += 1
            return None
        packets = [(layout, payload) for stamp, layout, payload in parts if stamp == t_ns]
        if len(packets) < len(parts):
            self.counts["stale"] += len(parts) - len(packets)
        return Answer(tick, t_ns, cycles, packets)

    def _greet(self, version: int, session: int, dictionary: int) -> News | None:
        if not (self.transport.sender_is_peer or self._is_vacant()):
            self.counts["foreign"] += 1
            return None
        if not self._description.handshake:
            return self._refuse("this bench has no handshake; start from the run's dictionary.json")
        if version != protocol.VERSION:
            return self._refuse(f"it speaks protocol {version}, and the testbed {protocol.VERSION}")
        if dictionary not in (0, self._version):
            return self._refuse(
                f"its dictionary is version {dictionary}, and this scenario's is {self._version}; "
                "give it this run's dictionary.json"
            )
        again, was_ready = session == self.session, self.ready
        if again and (
            was_ready or time.monotonic() < self._welcomed_at + _SECONDS_BETWEEN_WELCOMES
        ):
            return None
        self._part()
        self.transport.drop_unsent()
        self.transport.adopt_sender()
        self.session, self._welcomed_at = session, time.monotonic()
        welcome = WELCOME.struct.pack(protocol.VERSION, session, self._version)
        document = self.encoder.segments(DESCRIPTION.identity, 0, self._document, protocol.SEGMENT)
        self.transport.send([self.encoder.packet(WELCOME.identity, 0, welcome), *document])
        return Left("it began again") if was_ready else None

    def _admit(self, document: bytearray) -> News | None:
        try:
            declared = Dictionary.from_json(json.loads(document or b"{}"))
            if any(layout.role not in ("telemetry", "ground") for layout in declared):
                raise ValueError("it may declare only telemetry and ground commands")
        except (ValueError, RecursionError) as error:
            return self._refuse(f"its declaration cannot be read: {error}")
        if self.declared is None:
            self.declared = declared
            self._layouts |= _sent_by_flight_software(declared)
        elif declared.version != self.declared.version:
            return self._refuse("its telemetry or ground commands differ from those at the start")
        was_ready, self.ready = self.ready, True
        return None if was_ready else Joined()

    def _is_vacant(self) -> bool:
        return self.replaceable or not self.transport.connected

    def _part(self) -> None:
        self._parts.clear()
        self._decoder.restart()
        if self._description.handshake:
            self.ready, self.session = False, None

    def _refuse(self, reason: str) -> Refused:
        self.transport.reply([self._end_packet(0, reason)])
        return Refused(reason)

    def _end_packet(self, t_ns: int, reason: str) -> bytes:
        return self.encoder.packet(END.identity, t_ns, protocol.end_text(reason))


def _sent_by_flight_software(dictionary: Dictionary) -> dict[int, Layout]:
    return {p.identity: p for p in dictionary if p.role in ("command", "telemetry")}


def _random_session() -> int:
    return int.from_bytes(os.urandom(4), "big")
