"""Plain TCP: one connection at a time, which either end may make."""

import contextlib
import select
import socket
import time
from collections import Counter
from collections.abc import Sequence

from fsw_bridge.errors import LinkError
from fsw_bridge.framing import Framing
from fsw_bridge.transports import sockets
from fsw_bridge.transports.base import Transport
from fsw_bridge.transports.polling import POLLOUT, poller_of
from fsw_bridge.transports.stream import Stream

_REDIAL = 0.05
_LOOK_FOR_CALLERS = 0.01
"""Seconds between turning away those who call while the line is taken."""


class _Connection(Transport):
    """It outlives its connection, so that the far end can restart."""

    slow = True

    def __init__(self, framing: Framing):
        self._framing = framing
        self._socket: socket.socket | None = None
        self._stream: Stream | None = None

    def send(self, packets: Sequence[bytes], timeout: float = 0.0) -> bool:
        if self._stream is None:
            self._seek(0.0)
        try:
            return self._stream is not None and self._stream.send(packets, timeout)
        except LinkError:
            self._hang_up()
            return False

    def receive(self, timeout: float) -> list[bytes]:
        if self._stream is None:
            self._seek(timeout)
            timeout = 0.0
        try:
            return self._stream.receive(timeout) if self._stream else []
        except LinkError:
            self._hang_up()
            return []

    def close(self) -> None:
        if self._socket:
            # To close with bytes unread resets the connection, and may lose our last ones.
            with contextlib.suppress(OSError):
                self._socket.recv(1 << 20)
        self._hang_up()

    @property
    def connected(self) -> bool:
        return self._stream is not None

    @property
    def backlog(self) -> int:
        return self._stream.backlog if self._stream else 0

    def _seek(self, timeout: float) -> None:
        """Try for that long to get a connection."""

    def _take(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._framing.forget()
        self._socket = connection
        self._stream = Stream(connection, self.address, self._framing)

    def _hang_up(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = self._stream = None


class Listener(_Connection):
    """While it has a caller, any other is counted as `foreign` and hung up on."""

    def __init__(self, place: str, framing: Framing, counts: Counter[str]):
        super().__init__(framing)
        self._counts, self._looked_at = counts, 0.0
        self._door, self.address = sockets.bound("tcp", place)
        self._door.listen()
        self._callers = poller_of(self._door)

    def receive(self, timeout: float) -> list[bytes]:
        packets = super().receive(timeout)
        if self._socket and (now := time.monotonic()) > self._looked_at + _LOOK_FOR_CALLERS:
            self._looked_at = now
            if self._callers.poll(0) and not _has_hung_up(self._socket):
                with contextlib.suppress(OSError):
                    self._door.accept()[0].close()
                self._counts["foreign"] += 1
                _keep_alive(self._socket)
        return packets

    def close(self) -> None:
        super().close()
        self._door.close()

    def _seek(self, timeout: float) -> None:
        if self._callers.poll(timeout * 1e3):
            with contextlib.suppress(OSError):
                self._take(self._door.accept()[0])


class Dialler(_Connection):
    """It calls until it is answered, and again whenever the connection is lost."""

    lossy = True  # Only by sending do we learn that a board has been switched off and on.

    def __init__(self, place: str, framing: Framing):
        super().__init__(framing)
        self.address, self._far_end = f"tcp://{place}", sockets.resolved(place)
        self._call: socket.socket | None = None
        self._called_at = -_REDIAL

    def close(self) -> None:
        super().close()
        if self._call:
            self._call.close()

    def _seek(self, timeout: float) -> None:
        if self._call is None:
            if (pause := self._called_at + _REDIAL - time.monotonic()) > 0:
                time.sleep(min(pause, timeout))
                return
            self._call, self._called_at = socket.socket(), time.monotonic()
            self._call.setblocking(False)
            self._call.connect_ex(self._far_end)
        if poller_of(self._call, POLLOUT).poll(timeout * 1e3):
            call, self._call = self._call, None
            try:
                # On loopback, a call to a port on which nobody listens can reach itself.
                if call.getpeername() != call.getsockname():
                    return self._take(call)
            except OSError:
                pass
            call.close()


class Caller(Dialler):
    """The flight software's end, for which a lost connection is a testbed that has gone."""

    def __init__(self, place: str, framing: Framing, timeout: float):
        super().__init__(place, framing)
        deadline = time.monotonic() + timeout
        while not self.connected:
            if (left := deadline - time.monotonic()) < 0:
                self.close()
                raise LinkError(f"no testbed listened at {self.address} within {timeout:g} s")
            super()._seek(left)

    def _seek(self, timeout: float) -> None:
        pass


def _keep_alive(connection: socket.socket) -> None:
    """The new caller may be the old one, which was switched off and so said no goodbye.

    Only then do we ask, for a board that is halted in a debugger would not answer either.
    """
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option in ("TCP_KEEPIDLE", "TCP_KEEPINTVL"):
        if hasattr(socket, option):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), 1)


def _has_hung_up(connection: socket.socket) -> bool:
    """Only Linux can tell while its last bytes are still to be read."""
    if hasattr(select, "POLLRDHUP"):
        return bool(poller_of(connection, select.POLLRDHUP).poll(0))
    try:
        return not connection.recv(1, socket.MSG_PEEK)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
