"""What UDP and TCP share: turning HOST:PORT into a socket."""

import socket
import sys

from fsw_bridge.errors import AddressError


def resolved(place: str) -> tuple[str, int]:
    host, _, port = place.rpartition(":")
    try:
        number = socket.gethostbyname("0.0.0.0" if host == "*" else host)
    except (OSError, UnicodeError):
        raise AddressError(f"there is no host named {host}") from None
    return number, 0 if port == "*" else int(port)


def bound(scheme: str, place: str) -> tuple[socket.socket, str]:
    """A socket that never blocks, and its address with any free port filled in."""
    where = resolved(place)
    made = socket.socket(type=socket.SOCK_DGRAM if scheme == "udp" else socket.SOCK_STREAM)
    try:
        # So that one run can follow another at once. On Windows it would let two share the port.
        if scheme == "tcp" and sys.platform != "win32":
            made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        made.bind(where)
    except OSError as error:
        made.close()
        reason = str(error.strerror).lower()
        raise AddressError(f"cannot listen at {scheme}://{place}: {reason}") from None
    made.setblocking(False)
    return made, "{}://{}:{}".format(scheme, *made.getsockname())
