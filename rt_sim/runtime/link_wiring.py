"""Opens the link's ports, and starts the flight software or says how to."""

from __future__ import annotations

import contextlib
import logging
import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from fsw_bridge import protocol
from fsw_bridge.errors import AddressError
from fsw_bridge.transports import addresses
from fsw_bridge.transports.base import Transport
from rt_sim.core.errors import InputError
from rt_sim.runtime.children import ONE_THREAD, PYTHON, Child

if TYPE_CHECKING:
    from rt_sim.scenario.schema.bench import Bench
    from rt_sim.scenario.schema.scenario import Scenario

DICTIONARY_FILE = "dictionary.json"
_LONGEST_SOCKET_FOLDER = 70

_notices = logging.getLogger("neohil")


class Wiring:
    """Made before the simulation is, so that the flight software starts while that compiles."""

    def __init__(self, scenario: Scenario, bench: Bench, folder: Path, stack: contextlib.ExitStack):
        """`stack` undoes all of it."""
        assert scenario.flight_software
        self._scenario, self._software, self._bench = scenario, scenario.flight_software, bench
        self._stack = stack
        self._file = (folder / DICTIONARY_FILE).absolute()
        self.child: Child | None = None
        self._sockets = Path(stack.enter_context(_private_folder()))
        self.transport = self._listen(bench.link.main, "address")
        self.images: Transport | None = None
        if any(device.kind.imager is not None for device in scenario.devices.values()):
            self.images = self._listen(bench.link.images, "image_address")
        self._command = self._words()
        if bench.link.handshake:
            self._start()

    def publish(self, description: protocol.Description) -> None:
        """Write dictionary.json, which flight software with no handshake needs before it starts."""
        text = description.encode(indent=1)
        for file in filter(None, (self._file, self._bench.link.dictionary)):
            draft = file.with_name(f".{file.name}.{os.getpid()}")
            try:
                draft.write_bytes(text)
                draft.replace(file)
            except OSError as error:
                draft.unlink(missing_ok=True)
                message = f"cannot write {file}: {error.strerror}"
                raise self._bench.error("link.dictionary", message) from None
        if not self._bench.link.handshake:
            self._start()
        if self._command is None:
            words = ["neohil", "fsw", self.transport.address]
            words += [] if self._bench.link.handshake else ["--dictionary", str(self._file)]
            is_port = self._bench.link.main.scheme == "serial"
            _notices.warning(
                "waiting %g s for flight software at %s%s",
                self._bench.link.connect_timeout,
                self.transport.address,
                "" if is_port else f"; the reference starts with: {shlex.join(words)}",
            )

    def raise_if_settings_were_refused(self) -> None:
        """The reference flight software exits as we do, so we can tell bad input from a crash."""
        status = self.child.poll() if self.child else None
        if self._software.command == "reference" and status == InputError.exit_status:
            message = "the reference flight software cannot fly this scenario, as it says above"
            raise self._scenario.error("flight_software", message)

    def _listen(self, address: addresses.Address, key: str) -> Transport:
        try:
            transport = addresses.listen(address, self._sockets / key)
        except AddressError as error:
            raise self._bench.error(f"link.{key}", str(error)) from None
        self._stack.callback(transport.close)
        if address.host and not address.host.startswith("127."):
            _notices.warning("anyone who can reach %s can fly this run", transport.address)
        return transport

    def _address_for_child(self) -> str:
        link = self._bench.link
        if link.far_end:
            far_end = link.parsed(link.far_end)
            return f"serial://{far_end.place}?baud={far_end.baud}"
        return addresses.beside("tcp", self.transport.address)

    def _words(self) -> list[str] | None:
        command, link = self._software.command, self._bench.link
        if isinstance(command, str):
            # Whatever is at the far end of a real cable is not ours to start.
            if command == "manual" or (link.main.scheme == "serial" and not link.far_end):
                return None
            return [*PYTHON, "-m", "fsw_bridge.reference", self._address_for_child()]
        words = list(command)
        for mark, value in {
            "{python}": sys.executable,
            "{address}": self._address_for_child(),
            "{dictionary}": str(self._file),
        }.items():
            words = [word.replace(mark, value) for word in words]
        folder = self._software.folder or Path.cwd()
        program = str(folder / words[0]) if "/" in words[0] else words[0]
        if not shutil.which(program, path=_search_path()):
            cure = '; each word is an item of the list, as in ["{python}", "controller.py"]'
            message = f"{program} is not a program that can be run{cure}"
            raise self._scenario.error("flight_software.command", message)
        return words

    def _start(self) -> None:
        if self._command is None:
            return
        environment = {
            **(ONE_THREAD if self._software.command == "reference" else {}),
            "PATH": _search_path(),
            protocol.ADDRESS_VARIABLE: self._address_for_child(),
            protocol.DICTIONARY_VARIABLE: "" if self._bench.link.handshake else str(self._file),
        }
        self.child = Child(self._command, environment=environment, folder=self._software.folder)
        self._stack.callback(self.child.stop)


def _search_path() -> str:
    """As if our virtual environment were active, so that `python` and `neohil` are ours."""
    path = os.environ.get("PATH", os.defpath)
    return path if sys.prefix == sys.base_prefix else f"{Path(sys.executable).parent}:{path}"


def _private_folder() -> tempfile.TemporaryDirectory[str]:
    """For sockets that only this user can reach. A socket's path must be short."""
    short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_SOCKET_FOLDER
    return tempfile.TemporaryDirectory(prefix="neohil-", dir=None if short else "/tmp")
