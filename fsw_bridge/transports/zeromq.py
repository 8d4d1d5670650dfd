"""ZeroMQ: the testbed binds a ROUTER, and flight software connects a DEALER.

A message is one frame of packets, end to end.
"""

import contextlib
import os
import socket
import stat
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import zmq
import zmq.backend

from fsw_bridge.errors import AddressError, LinkError
from fsw_bridge.framing import Framing
from fsw_bridge.transports.base import Transport
from fsw_bridge.transports.curve import Keys
from fsw_bridge.transports.spinning import Spinner

HAS_IPC = sys.platform != "win32"
_LARGEST_MESSAGE = 1 << 20
_LARGEST_TO_READ = 8 << 20
"""ZeroMQ hangs up on whoever begins a larger one, before it takes the memory."""
_LINGER_MS = 100
"""Long enough for a goodbye to leave. The default would hang the exit for ever."""

# pyzmq's enumerations cost a microsecond each time that they are combined, and its
# wrapper of `send` as much again.
_EVENTS, _READABLE, _WRITABLE = zmq.EVENTS, int(zmq.POLLIN), int(zmq.POLLOUT)
_send: Any = zmq.backend.Socket.send
_AT_ONCE, _MORE_AT_ONCE = int(zmq.DONTWAIT), int(zmq.DONTWAIT | zmq.SNDMORE)


def load_certificate(file: Path) -> tuple[bytes, bytes | None]:
    import zmq.auth

    return zmq.auth.load_certificate(file)


def make_certificate(folder: Path, name: str) -> Path:
    """The file of a new secret key."""
    import zmq.auth

    return Path(zmq.auth.create_certificates(folder, name)[1])


class _Socket(Transport):
    def __init__(self, kind: int, framing: Framing, keys: Keys | None):
        self._framing = framing
        # A context of its own has a thread of its own, so an image never queues before a step.
        self._context = zmq.Context()
        self._socket: zmq.Socket[bytes] = self._context.socket(kind)
        self._socket.linger = _LINGER_MS
        self._watched = [(self._socket, _READABLE)]
        self._timeout, self._spinner = -1.0, Spinner()
        if keys:
            self._socket.curve_publickey, self._socket.curve_secretkey = keys.public, keys.secret

    def _frame(self, timeout: float) -> bytes | None:
        if timeout <= 0:
            return self._socket.recv() if zmq.zmq_poll(self._watched, 0) else None
        if self._spinner.spin(zmq.zmq_poll, self._watched, 0):
            return self._socket.recv()
        if timeout != self._timeout:
            self._timeout, self._socket.rcvtimeo = timeout, max(1, round(timeout * 1e3))
        try:
            return self._socket.recv()
        except zmq.Again:
            return None

    def close(self) -> None:
        self._socket.close()
        self._context.term()


class _Doorman:
    """Answers the authenticator's thread, which runs only when somebody connects."""

    def __init__(self, allowed: frozenset[bytes], counts: Counter[str]):
        self._allowed, self._counts = allowed, counts

    def callback(self, domain: str, key: bytes) -> bool:
        self._counts["foreign"] += key not in self._allowed
        return key in self._allowed


class Listener(_Socket):
    def __init__(self, address: str, framing: Framing, counts: Counter[str], keys: Keys | None):
        path = Path(address.removeprefix("ipc://")) if address.startswith("ipc://") else None
        if path and not HAS_IPC:
            raise AddressError(
                "ZeroMQ has no ipc paths on Windows; write ipc alone, or zmq://:PORT"
            )
        if path:
            _refuse_if_taken(path)
        super().__init__(zmq.ROUTER, framing, keys)
        self._counts = counts
        self._authenticator: Any = None
        if keys:
            self._admit_only(keys.others)
        self._socket.router_mandatory = 1  # Say so when the peer has gone.
        self._socket.maxmsgsize = _LARGEST_TO_READ
        self._socket.rcvhwm = 32
        self._peer = self._sender = b""
        self._unreachable = True
        self._path: Path | None = None
        try:
            self._socket.bind(_endpoint(address))
        except zmq.ZMQError as error:
            self.close()
            raise AddressError(f"cannot listen at {address}: {_reason(error)}") from None
        self._path = path
        self.address = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)
        if not path:
            self.address = f"zmq{self.address[3:]}"

    def _admit_only(self, allowed: frozenset[bytes]) -> None:
        from zmq.auth.thread import ThreadAuthenticator

        self._authenticator = ThreadAuthenticator(self._context)
        self._authenticator.start()
        self._authenticator.configure_curve_callback("*", _Doorman(allowed, self._counts))
        self._socket.curve_server = True

    def send(self, packets: Sequence[bytes], timeout: float = 0.0) -> bool:
        return self._send_to(self._peer, self._framing.frame(packets))

    def reply(self, packets: Sequence[bytes]) -> None:
        self._send_to(self._sender, self._framing.frame(packets))

    def _send_to(self, peer: bytes, message: bytes) -> bool:
        self._unreachable = not peer
        try:
            if peer:
                _send(self._socket, peer, _MORE_AT_ONCE)
                _send(self._socket, message, _AT_ONCE)
        except zmq.ZMQError as error:
            self._unreachable = error.errno == zmq.EHOSTUNREACH
            return False
        return bool(peer)

    def receive(self, timeout: float) -> list[bytes]:
        if (sender := self._frame(timeout)) is None:
            return []
        self._sender = sender
        message, size, has_more = b"", 0, True
        while has_more:
            part = self._socket.recv(0, False)  # With no copy, in case it is huge.
            size, has_more = size + len(part), part.more
            message += part.bytes if size <= _LARGEST_MESSAGE else b""
        if size > _LARGEST_MESSAGE:
            self._counts["oversized"] += 1
            return []
        return self._framing.feed(message)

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
        if self._authenticator:
            self._authenticator.stop()
        super().close()
        if self._path:
            self._path.unlink(missing_ok=True)


class Caller(_Socket):
    def __init__(self, address: str, framing: Framing, timeout: float, keys: Keys | None):
        super().__init__(zmq.DEALER, framing, keys)
        if keys:
            (self._socket.curve_serverkey,) = keys.others
        self.address = address
        self._socket.immediate = 1  # Keep nothing for a testbed that is not there.
        self._socket.routing_id = os.urandom(8).hex().encode()
        self._socket.reconnect_ivl = 20
        try:
            self._socket.connect(_endpoint(address))
            if not self._socket.poll(round(timeout * 1e3), zmq.POLLOUT):
                what = "admitted our key" if keys else "listened"
                raise LinkError(f"no testbed {what} at {address} within {timeout:g} s")
            self.send([])  # A ROUTER can send only to those who have spoken.
        except BaseException as error:
            self.close()
            if isinstance(error, zmq.ZMQError):
                raise AddressError(f"cannot connect to {address}: {_reason(error)}") from None
            raise

    def send(self, packets: Sequence[bytes], timeout: float = 0.0) -> bool:
        try:
            _send(self._socket, self._framing.frame(packets), _AT_ONCE)
        except zmq.Again:
            ready = timeout > 0 and self._socket.poll(round(timeout * 1e3), zmq.POLLOUT)
            return bool(ready) and self.send(packets)
        return True

    def receive(self, timeout: float) -> list[bytes]:
        while (message := self._frame(timeout)) == b"":
            pass  # The testbed was only asking whether we are here.
        return self._framing.feed(message or b"")

    @property
    def connected(self) -> bool:
        return bool(int(self._socket.get(_EVENTS)) & (_READABLE | _WRITABLE))


def _endpoint(address: str) -> str:
    return f"tcp{address[3:]}" if address.startswith("zmq:") else address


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
