"""ZeroMQ: the testbed binds a ROUTER, and flight software connects a DEALER.

A message is one frame of packets, end to end.
"""

import contextlib
import os
import socket
import stat
from collections.abc import Sequence
from pathlib import Path

import zmq

from fsw_bridge import packets as space_packets
from fsw_bridge.errors import AddressError, LinkError
from fsw_bridge.transports.base import Transport

_LARGEST_ANSWER = 1 << 20
_LINGER_MS = 100
"""Long enough for a goodbye to leave. The default would hang the exit for ever."""

# pyzmq's enumerations cost a microsecond each time that they are combined.
_EVENTS, _READABLE, _WRITABLE = zmq.EVENTS, int(zmq.POLLIN), int(zmq.POLLOUT)
_MORE = zmq.RCVMORE
_AT_ONCE, _MORE_AT_ONCE = int(zmq.DONTWAIT), int(zmq.DONTWAIT | zmq.SNDMORE)


class _Socket(Transport):
    def __init__(self, kind: int):
        # A context of its own has a thread of its own, so an image never queues before a step.
        self._context = zmq.Context()
        self._socket: zmq.Socket[bytes] = self._context.socket(kind)
        self._socket.linger = _LINGER_MS
        self._timeout = -1.0

    def _events(self) -> int:
        return int(self._socket.get(_EVENTS))

    def _frame(self, timeout: float) -> bytes | None:
        if timeout <= 0:
            return self._socket.recv() if self._events() & _READABLE else None
        if timeout != self._timeout:
            self._timeout, self._socket.rcvtimeo = timeout, max(1, round(timeout * 1e3))
        try:
            return self._socket.recv()
        except zmq.Again:
            return None

    def close(self) -> None:
        self._socket.close()
        self._context.term()


class Listener(_Socket):
    def __init__(self, address: str):
        path = Path(address.removeprefix("ipc://")) if address.startswith("ipc://") else None
        if path:
            _refuse_if_taken(path)
        super().__init__(zmq.ROUTER)
        self._socket.router_mandatory = 1  # Say so when the peer has gone.
        self._socket.router_handover = 1
        self._socket.maxmsgsize = _LARGEST_ANSWER
        self._socket.rcvhwm = 64
        self._peer = self._sender = b""
        self._unreachable = True
        self._path = path
        try:
            self._socket.bind(address)
        except zmq.ZMQError as error:
            super().close()
            raise AddressError(f"cannot listen at {address}: {_reason(error)}") from None
        self.address = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)

    def send(self, packets: Sequence[bytes], timeout: float = 0.0) -> bool:
        return self._send_to(self._peer, b"".join(packets))

    def reply(self, packets: Sequence[bytes]) -> None:
        self._send_to(self._sender, b"".join(packets))

    def _send_to(self, peer: bytes, message: bytes) -> bool:
        self._unreachable = not peer
        try:
            if peer:
                self._socket.send(peer, _MORE_AT_ONCE)
                self._socket.send(message, _AT_ONCE)
        except zmq.ZMQError as error:
            self._unreachable = error.errno == zmq.EHOSTUNREACH
            return False
        return bool(peer)

    def receive(self, timeout: float) -> list[bytes]:
        if (sender := self._frame(timeout)) is None:
            return []
        self._sender = sender
        frames = [self._socket.recv()]
        while self._socket.get(_MORE):
            frames.append(self._socket.recv())
        return space_packets.split(b"".join(frames))

    @property
    def connected(self) -> bool:
        self._send_to(self._peer, b"")
        return not self._unreachable

    @property
    def sender_is_peer(self) -> bool:
        return self._sender == self._peer

    def adopt_sender(self) -> None:
        self._peer = self._sender

    def close(self) -> None:
        super().close()
        if self._path:
            self._path.unlink(missing_ok=True)


class Caller(_Socket):
    def __init__(self, address: str, timeout: float):
        super().__init__(zmq.DEALER)
        self.address = address
        self._socket.immediate = 1  # Keep nothing for a testbed that is not there.
        self._socket.routing_id = os.urandom(8).hex().encode()
        self._socket.reconnect_ivl = 20
        try:
            self._socket.connect(address)
            if not self._socket.poll(round(timeout * 1e3), zmq.POLLOUT):
                raise LinkError(f"no testbed listened at {address} within {timeout:g} s")
            self.send([])  # A ROUTER can send only to those who have spoken.
        except BaseException as error:
            self.close()
            if isinstance(error, zmq.ZMQError):
                raise AddressError(f"cannot connect to {address}: {_reason(error)}") from None
            raise

    def send(self, packets: Sequence[bytes], timeout: float = 0.0) -> bool:
        try:
            self._socket.send(b"".join(packets), _AT_ONCE)
        except zmq.Again:
            ready = timeout > 0 and self._socket.poll(round(timeout * 1e3), zmq.POLLOUT)
            return bool(ready) and self.send(packets)
        return True

    def receive(self, timeout: float) -> list[bytes]:
        while (message := self._frame(timeout)) == b"":
            pass  # The testbed was only asking whether we are here.
        return space_packets.split(message or b"")

    @property
    def connected(self) -> bool:
        return bool(self._events() & (_READABLE | _WRITABLE))


def _refuse_if_taken(path: Path) -> None:
    """ZeroMQ deletes whatever lies at an ipc path, be it a live testbed's socket or a file."""
    with contextlib.suppress(OSError):
        if not stat.S_ISSOCK(path.lstat().st_mode):
            raise AddressError(f"cannot listen at ipc://{path}: a file is there")
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(1.0)
            probe.connect(str(path))
        raise AddressError(f"cannot listen at ipc://{path}: another program is listening there")


def _reason(error: zmq.ZMQError) -> str:
    return zmq.strerror(error.errno).lower() if error.errno else str(error)
