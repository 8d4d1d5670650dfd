"""Opens the links' ports, and starts each computer's software or says how to."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import logging
import os
import tempfile
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from fsw_bridge import protocol
from fsw_bridge.errors import AddressError
from fsw_bridge.framing import Unframed
from fsw_bridge.images import IMAGE_CHANNEL
from fsw_bridge.transports import addresses, curve
from fsw_bridge.transports.base import Transport
from rt_sim.core.files import drafted
from rt_sim.runtime.avionics.calibration import cycles_a_unit
from rt_sim.runtime.avionics.launcher import Launcher
from rt_sim.runtime.avionics.raw_links import make_codec
from rt_sim.runtime.data_sheet import data_sheet
from rt_sim.runtime.run_folder import dictionary_name
from rt_sim.scenario import plugins

if TYPE_CHECKING:
    from rt_sim.runtime.avionics.plan import ComputerPlan, LinkPlan, Plan
    from rt_sim.runtime.simulation import Simulation

_LONGEST_SOCKET_FOLDER = 70
_notices = logging.getLogger("neohil")


@dataclasses.dataclass
class Socket:
    """Where one computer plugs in."""

    plan: ComputerPlan
    launcher: Launcher
    images: Transport | None
    cycles_a_unit: float
    description: protocol.Description = dataclasses.field(init=False)


class Wiring:
    """Made before the simulation is, so that the flight software starts while that compiles."""

    def __init__(self, plan: Plan, folder: Path, stack: contextlib.ExitStack):
        """`stack` undoes all of it."""
        self._plan, self._bench, self._stack = plan, plan.bench, stack
        self._folder = folder.absolute()
        self._private = Path(stack.enter_context(_private_folder()))
        self._own_key: Path | None = None
        self.counts: dict[str, Counter[str]] = {name: Counter() for name in plan.links}
        self.codecs = {n: make_codec(plan.bench, p) for n, p in plan.links.items() if p.terms.codec}
        self.transports = {name: self._open(link) for name, link in plan.links.items()}
        self.sockets = [self._socket(computer) for computer in plan.computers.values()]
        for link in plan.links.values():
            if link.computer is None and not link.terms.is_remote:
                _notices.warning("the link %s is at %s", link.name, self._address_of(link))

    def publish(self, sim: Simulation) -> None:
        """Write each dictionary.json, which software with no handshake needs before it starts."""
        for socket in self.sockets:
            plan, link = socket.plan, socket.plan.links[0]
            sheet = data_sheet(sim, plan.name)
            wired = {layout.name for layout in plan.dictionary}
            sheet["devices"] = {n: entry for n, entry in sheet["devices"].items() if n in wired}
            socket.description = protocol.Description(
                plan.dictionary,
                sheet,
                plan.software.rate,
                self._bench.lockstep,
                link.terms.handshake and not link.terms.is_raw,
                plan.processor.described(),
                socket.images.address if socket.images else None,
                link.name,
                {
                    side.name: {"address": self._address_of(side), "raw": side.terms.is_raw}
                    for side in plan.links[1:]
                },
            )
            text = socket.description.encode(indent=1)
            for file in filter(
                None, (self._folder / dictionary_name(plan.name), link.terms.dictionary)
            ):
                self._write(file, text, link)
            socket.launcher.start_or_say_how()

    def _write(self, file: Path, text: bytes, link: LinkPlan) -> None:
        try:
            with drafted(file) as draft:
                draft.write_bytes(text)
        except OSError as error:
            message = f"cannot write {file}: {error.strerror}"
            raise self._bench.error(f"{link.key}.dictionary", message) from None

    def _socket(self, plan: ComputerPlan) -> Socket:
        link, images = plan.links[0], None
        if plan.dictionary.on_link(IMAGE_CHANNEL, "image"):
            images = self._listen(link, link.terms.images, "image_address")
        scale = cycles_a_unit(self._bench, plan)
        reached = {each.name: self._address_from_here(each) for each in plan.links}
        launcher = Launcher(self._plan, plan, self._folder, reached, self._own_key)
        self._stack.callback(launcher.close)
        return Socket(plan, launcher, images, scale)

    def _address_of(self, link: LinkPlan) -> str:
        """As the far end reaches it."""
        if link.terms.far_end:
            return str(link.address.reached_at(link.terms.far_end))
        return self.transports[link.name].address

    def _address_from_here(self, link: LinkPlan) -> str:
        address = self._address_of(link)
        return address if link.terms.adapter else addresses.beside("zmq", address)

    def _open(self, link: LinkPlan) -> Transport:
        if link.terms.adapter is None:
            return self._listen(link, link.address, "address")
        key = f"{link.key}.adapter"
        try:
            kind = plugins.class_in_file(link.terms.adapter, Transport)  # type: ignore[type-abstract]
        except ValueError as error:
            raise self._bench.error(key, str(error)) from None
        try:
            transport = kind(**link.terms.adapter_settings)
        except Exception as error:
            what = plugins.where_raised(error, inspect.getfile(kind))
            raise self._bench.error(key, what) from None
        self._stack.callback(transport.close)
        transport.address = transport.address or kind.__name__
        return transport

    def _listen(self, link: LinkPlan, address: addresses.Address, key: str) -> Transport:
        terms, is_the_link = link.terms, key == "address"
        keys = self._keys(link)
        try:
            transport = addresses.listen(
                address,
                self._private / f"{list(self._plan.links).index(link.name)}-{key}",
                self.counts[link.name],
                framing=Unframed() if terms.codec and is_the_link else None,
                peer=terms.peer if is_the_link else None,
                keys=keys,
                raw=terms.is_raw,
            )
        except AddressError as error:
            raise self._bench.error(f"{link.key}.{key}", str(error)) from None
        self._stack.callback(transport.close)
        if address.host and not address.host.startswith("127.") and not keys:
            _notices.warning("anyone who can reach %s can take part in this run", transport.address)
        return transport

    def _keys(self, link: LinkPlan) -> curve.Keys | None:
        """Flight software that we start is allowed too, by a key that lasts for one run."""
        if (terms := link.terms.curve) is None:
            return None
        if self._own_key is None:
            from fsw_bridge.transports.zeromq import make_certificate

            self._own_key = make_certificate(self._private, "software")
        key = "allowed"
        try:
            allowed = [curve.read_certificate(file)[0] for file in (*terms.allowed, self._own_key)]
            key = "key"
            return curve.read_keys(terms.key, frozenset(allowed))
        except AddressError as error:
            raise self._bench.error(f"{link.key}.curve.{key}", str(error)) from None


def _private_folder() -> tempfile.TemporaryDirectory[str]:
    """For sockets that only this user can reach. A socket's path must be short."""
    short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_SOCKET_FOLDER or os.name == "nt"
    return tempfile.TemporaryDirectory(prefix="neohil-", dir=None if short else "/tmp")
