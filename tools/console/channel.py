"""Between the run and the console's server: datagrams of JSON, for which neither ever waits."""

import contextlib
import json
import select
import socket
from typing import Any, Self

from rt_sim.runtime.system import system

LARGEST = 1 << 16
Message = dict[str, Any]


class Channel:
    def __init__(self, end: socket.socket):
        self.socket = end
        end.setblocking(False)
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4 * LARGEST)

    @classmethod
    def pair(cls) -> tuple[Self, Self]:
        ours, theirs = system.datagram_pair()
        return cls(ours), cls(theirs)

    def send(self, message: Message) -> bool:
        """False if there was no room for it, or nobody is there."""
        with contextlib.suppress(OSError):
            return len(text := json.dumps(message).encode()) <= LARGEST and bool(
                self.socket.send(text)
            )
        return False

    def receive(self, timeout: float = 0.0) -> Message | None:
        if timeout:
            select.select([self.socket], [], [], timeout)
        try:
            message: Message = json.loads(self.socket.recv(LARGEST))
        except OSError:
            return None
        return message

    def close(self) -> None:
        self.socket.close()
