"""Starts the console's server, and knows its links."""

from __future__ import annotations

import contextlib
import dataclasses
import gc
import ipaddress
import os
import secrets
import socket
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from rt_sim.core.errors import InputError, NeohilError, RunError
from rt_sim.runtime.children import PythonChild
from rt_sim.runtime.system import system
from tools.campaign.folder import results_in
from tools.console.channel import Channel
from tools.console.roles import ROLES


@dataclasses.dataclass(frozen=True)
class Terms:
    listener: socket.socket
    channel: socket.socket | None
    tokens: dict[str, str]
    names: list[str]
    loopback: bool


class Console:
    """It starts to load at once, and serves from `show`."""

    def __init__(self, host: str, port: int, names: Sequence[str], live: bool):
        with _listen(host, port) as listener:
            address, port = listener.getsockname()[:2]
            self.is_loopback = ipaddress.ip_address(address.partition("%")[0]).is_loopback
            own = [] if self.is_loopback else [socket.gethostname()]
            tokens = {role: secrets.token_urlsafe(18) for role in ROLES}
            self.channel, theirs = Channel.pair()
            with contextlib.closing(theirs):
                names_served = [*names, host, *own]
                child = self._child = PythonChild(
                    _serve, tokens, names_served, self.is_loopback, live
                )
                with contextlib.suppress(OSError):  # If it has died, `show` says so.
                    for sent in (listener, theirs.socket):
                        system.send_socket(child.connection, sent, child.family)
        name = [*names, *own][0] if address in ("0.0.0.0", "::") else host
        site = f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}"
        self.links = {role: f"{site}/{token}/" for role, token in tokens.items()}

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def has_died(self) -> bool:
        return self._child.poll() is not None

    def show(self, run: Path, idle: Callable[[], None]) -> None:
        """Returns once the links work."""
        connection = self._child.connection
        try:
            connection.send(run)
            while not connection.poll(0.05):
                idle()
            refusal = connection.recv()
        except (EOFError, OSError):
            raise RunError("the console's server could not start, as it says above") from None
        if refusal:
            raise InputError(refusal)

    def close(self) -> None:
        self._child.stop()
        self.channel.close()


def _listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(address[:2], family=family, backlog=256)
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        reason = os.strerror(number) if number > 0 else "no such host"
        raise InputError(
            f"cannot listen on {host}, port {port}: {reason}; choose another --host or --port"
        ) from None


def _serve(
    connection: Connection[Any, Any],
    tokens: dict[str, str],
    names: list[str],
    loopback: bool,
    live: bool,
) -> None:
    system.stand_back()
    gc.disable()  # Until it serves: collections take a quarter of the time of these imports.
    from tools.console.server import serve

    with contextlib.suppress(EOFError):
        listener, channel = (system.receive_socket(connection) for _ in range(2))
        terms = Terms(listener, channel if live else None, tokens, names, loopback)
        try:
            run, ready = connection.recv(), lambda: connection.send(None)
            if results := results_in(run):
                from tools.campaign import browser

                gc.enable()
                browser.serve(results, terms, ready)
            else:
                serve(run, terms, ready)
        except NeohilError as error:
            connection.send(str(error))
