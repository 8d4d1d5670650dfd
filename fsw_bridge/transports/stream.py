"""Packets on a socket or a descriptor that carries a stream of bytes."""

import os
import socket
import time
from collections.abc import Callable, Sequence
from functools import partial

from fsw_bridge.errors import LinkError
from fsw_bridge.framing import Framing
from fsw_bridge.transports.base import Transport
from fsw_bridge.transports.polling import POLLIN, POLLOUT, poller_of
from fsw_bridge.transports.spinning import Spinner

_MOST_UNSENT = 1 << 18
_READ = 4096
"""Bytes at a time, so that a flood can be left unread."""


class Stream(Transport):
    """It does not close what it is given."""

    slow = True

    def __init__(self, end: socket.socket | int, address: str, framing: Framing):
        self._take: Callable[[int], bytes]
        self._give: Callable[[bytearray], int]
        if isinstance(end, socket.socket):
            end.setblocking(False)
            self._take, self._give = end.recv, end.send
        else:
            os.set_blocking(end, False)
            self._take, self._give = partial(os.read, end), partial(os.write, end)
        self.address, self._framing = address, framing
        self._unsent, self._spinner = bytearray(), Spinner()
        self._readable, self._writable = poller_of(end, POLLIN), poller_of(end, POLLOUT)
        self._either = poller_of(end, POLLIN | POLLOUT)

    def send(self, packets: Sequence[bytes], timeout: float = 0.0) -> bool:
        """What the port will not take in time goes out during later calls."""
        if self._unsent:
            self._write()
            if len(self._unsent) > _MOST_UNSENT:
                return False
        self._unsent += self._framing.frame(packets)
        self._write()
        if self._unsent and timeout:
            writable, deadline = self._writable, time.monotonic() + timeout
            while self._unsent and writable.poll(max(0.0, deadline - time.monotonic()) * 1e3):
                self._write()
        return True

    def receive(self, timeout: float) -> list[bytes]:
        is_ready = timeout and not self._unsent and self._spinner.spin(self._readable.poll, 0)
        if is_ready and (packets := self._framing.feed(self._read())):
            return packets
        deadline = time.monotonic() + timeout
        while ready := (self._either if self._unsent else self._readable).poll(timeout * 1e3):
            if ready[0][1] & ~POLLOUT and (packets := self._framing.feed(self._read())):
                return packets
            self._write()
            if (timeout := deadline - time.monotonic()) <= 0:
                break
        return []

    def close(self) -> None:
        self._unsent.clear()

    @property
    def backlog(self) -> int:
        return len(self._unsent)

    def drop_unsent(self) -> None:
        self._unsent.clear()

    def _read(self) -> bytes:
        try:
            if data := self._take(_READ):
                return data
        except BlockingIOError:
            return b""
        except OSError:
            pass
        raise self._gone()

    def _write(self) -> None:
        try:
            if self._unsent:
                del self._unsent[: self._give(self._unsent)]
        except BlockingIOError:
            pass
        except OSError:
            raise self._gone() from None

    def _gone(self) -> LinkError:
        return LinkError(f"{self.address} was closed or unplugged")
