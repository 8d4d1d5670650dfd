"""`select.poll`, and a stand-in for sockets on Windows, which has none."""

import select
import socket
import sys

if sys.platform != "win32":
    from select import POLLIN, POLLOUT
    from select import poll as Poller
else:
    POLLIN, POLLOUT = 1, 4

    class Poller:
        """Of one socket."""

        def register(self, watched: socket.socket | int, events: int) -> None:
            self._reading, self._writing = ([watched] * bool(events & e) for e in (POLLIN, POLLOUT))

        def poll(self, milliseconds: float) -> list[tuple[int, int]]:
            # A call that has failed shows only in the third list.
            lists = self._reading, self._writing, self._writing
            readable, *others = select.select(*lists, milliseconds / 1e3)
            events = POLLIN * bool(readable) | POLLOUT * any(others)
            return [(0, events)] if events else []


__all__ = ["POLLIN", "POLLOUT", "Poller", "poller_of"]


def poller_of(watched: socket.socket | int, events: int = POLLIN) -> Poller:
    poller = Poller()
    poller.register(watched, events)
    return poller
