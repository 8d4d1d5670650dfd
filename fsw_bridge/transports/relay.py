"""A port that can only block, as those of Windows, made to look like a socket."""

import contextlib
import socket
import threading
from collections.abc import Callable

_BLOCK = 4096
_TIME_TO_DRAIN, _MOST_CANCELS = 1.0, 20


class Relay:
    """Two threads carry bytes between the port and `end`, which closes if the port fails."""

    def __init__(self, read: Callable[[], bytes], write: Callable[[bytes], object]):
        """Both may block, and raise OSError."""
        self.end, self._far = socket.socketpair()
        for each in (self.end, self._far):
            # Small, so that what a slow line has yet to take stays in its sender's backlog.
            each.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BLOCK)
            with contextlib.suppress(OSError):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._far.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BLOCK)
        self._is_open = True
        self._writer = threading.Thread(target=self._carry_out, args=(write,), daemon=True)
        self._reader = threading.Thread(target=self._carry_in, args=(read,), daemon=True)
        self._writer.start()
        self._reader.start()

    def close(self, cancel_read: Callable[[], None]) -> None:
        with contextlib.suppress(OSError):
            self.end.shutdown(socket.SHUT_WR)
        self._writer.join(_TIME_TO_DRAIN)
        self._is_open = False
        self.end.close()
        for _ in range(_MOST_CANCELS):  # One may fall between two reads.
            if self._reader.is_alive():
                cancel_read()
                self._reader.join(_TIME_TO_DRAIN / _MOST_CANCELS)
        self._far.close()

    def _carry_out(self, write: Callable[[bytes], object]) -> None:
        with contextlib.suppress(OSError):
            while data := self._far.recv(_BLOCK):
                write(data)
        self._hang_up()

    def _carry_in(self, read: Callable[[], bytes]) -> None:
        with contextlib.suppress(OSError):
            while self._is_open:
                self._far.sendall(read())
        self._hang_up()

    def _hang_up(self) -> None:
        with contextlib.suppress(OSError):
            self._far.shutdown(socket.SHUT_WR)
