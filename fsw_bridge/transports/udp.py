"""UDP. A datagram holds whole packets; an empty one only asks whether anybody is there.

That the far end has gone is learnt from the "port unreachable" with which its machine replies.
"""

import contextlib
import errno
import socket
import sys
import time
from collections.abc import Sequence

from fsw_bridge.framing import Framing
from fsw_bridge.transports import sockets
from fsw_bridge.transports.base import Transport
from fsw_bridge.transports.polling import poller_of
from fsw_bridge.transports.spinning import Spinner

_UNFRAGMENTED = 1400
_QUIET = 0.2
"""Seconds after our last datagram from which it is worth asking."""
_HELD_FOR = 2.0
_RECEIVE_BUFFER = 4 << 20
_IP_RECVERR = 11
"""Linux's option by which a socket that is not connected hears of such replies."""
_HAS_ERROR_QUEUE = hasattr(socket, "MSG_ERRQUEUE") and hasattr(socket.socket, "recvmsg")
"""Only Linux says who it was that could not be reached."""


class Endpoint(Transport):
    """The testbed's end. A stated `peer` may answer from any port, as cFS does, and stays."""

    lossy = True

    def __init__(
        self,
        place: str,
        framing: Framing,
        packed: bool,
        peer: str | None = None,
        *,
        asks: bool = True,
    ):
        """Unless `packed`, each packet has its own datagram. Unless it `asks`, none is empty."""
        self._asks = asks
        self._peer = sockets.resolved(peer) if peer else None
        self._socket, self.address = sockets.bound("udp", place)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER)
        if sys.platform == "linux":
            self._socket.setsockopt(socket.IPPROTO_IP, _IP_RECVERR, 1)
        self._framing, self._packed, self._is_stated = framing, packed, peer is not None
        self._sender: tuple[str, int] = ("", 0)
        self._speaker: tuple[str, int] | None = None
        self._spoke_at = -_HELD_FOR
        self._unreachable, self._sent_at = False, 0.0
        self._poller, self._spinner = poller_of(self._socket), Spinner()

    def send(self, packets: Sequence[bytes], timeout: float = 0.0) -> bool:
        return self._peer is not None and self._send_to(self._peer, packets)

    def reply(self, packets: Sequence[bytes]) -> None:
        self._send_to(self._peer if self._is_stated and self._peer else self._sender, packets)

    def receive(self, timeout: float) -> list[bytes]:
        poll = self._poller.poll
        if not ((timeout and self._spinner.spin(poll, 0)) or poll(timeout * 1e3)):
            return []
        try:
            datagram, self._sender = self._socket.recvfrom(1 << 16)
        except OSError as error:
            self._note_errors(error)
            return []
        if self._is_stated:
            self._note_speaker()
        elif self._unreachable and self._sender == self._peer:
            self._unreachable = False
        return self._framing.feed(datagram)

    def close(self) -> None:
        self._socket.close()

    @property
    def connected(self) -> bool:
        if self._peer and not self._is_stated:
            if self._asks and time.monotonic() > self._sent_at + _QUIET:
                self._send_datagram(self._peer, b"")
            self._note_errors()
        return self._is_stated or not (self._peer is None or self._unreachable)

    @property
    def sender_is_peer(self) -> bool:
        return self._sender == (self._speaker if self._is_stated else self._peer)

    def adopt_sender(self) -> None:
        if not self._is_stated and self._sender[1]:
            self._peer, self._unreachable = self._sender, False

    def _note_speaker(self) -> None:
        """One port of the peer's host is heard, until that falls silent."""
        now, sender = time.monotonic(), self._sender
        is_free = now > self._spoke_at + _HELD_FOR and self._peer and sender[0] == self._peer[0]
        if is_free or sender == self._speaker:
            self._speaker, self._spoke_at = sender, now

    def _send_to(self, peer: tuple[str, int], packets: Sequence[bytes]) -> bool:
        frame = self._framing.frame
        if self._packed and len(whole := frame(packets)) <= _UNFRAGMENTED:
            return self._send_datagram(peer, whole)
        datagrams: list[bytes] = []
        for packet in packets:
            framed = frame([packet])
            if self._packed and datagrams and len(datagrams[-1]) + len(framed) <= _UNFRAGMENTED:
                datagrams[-1] += framed
            else:
                datagrams.append(framed)
        # Once one has gone the rest count as sent, or the caller would send that one again.
        return any([self._send_datagram(peer, each) for each in datagrams])  # noqa: C419

    def _send_datagram(self, peer: tuple[str, int], datagram: bytes) -> bool:
        self._sent_at = time.monotonic()
        for _ in range(2):
            try:
                self._put(datagram, peer)
                return True
            except OSError as error:  # Perhaps only the news of an earlier one.
                self._note_errors(error)
        return False

    def _put(self, datagram: bytes, peer: tuple[str, int]) -> None:
        self._socket.sendto(datagram, peer)

    def _note_errors(self, raised: OSError | None = None) -> None:
        if not _HAS_ERROR_QUEUE:
            self._unreachable |= isinstance(raised, ConnectionError)
            return
        with contextlib.suppress(OSError):
            while True:
                _, notes, _, addressee = self._socket.recvmsg(1, 256, socket.MSG_ERRQUEUE)
                number = int.from_bytes(notes[0][2][:4], sys.byteorder) if notes else 0
                self._unreachable |= addressee == self._peer and number == errno.ECONNREFUSED


class Caller(Endpoint):
    """The flight software's end. Until `timeout` has passed, an absent testbed is yet to come."""

    def __init__(self, place: str, framing: Framing, packed: bool, timeout: float):
        peer = sockets.resolved(place)
        super().__init__("127.0.0.1:*" if peer[0].startswith("127.") else "*:*", framing, packed)
        self._socket.connect(peer)
        self._peer, self.address = peer, f"udp://{place}"
        self._patient_until = time.monotonic() + timeout
        self._send_datagram(peer, b"")

    @property
    def connected(self) -> bool:
        if not self._sender[1]:
            self._send_datagram(self._peer or self._sender, b"")
            return time.monotonic() < self._patient_until
        return super().connected

    def _put(self, datagram: bytes, peer: tuple[str, int]) -> None:
        self._socket.send(datagram)  # macOS refuses an address once the socket has one.
