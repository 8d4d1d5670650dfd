"""Each device's packets: derived from its records, and laid out as the bench says."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from fsw_bridge.dictionary import APIDS, Layout
from fsw_bridge.fields import Field
from fsw_bridge.images import HEADER_FIELDS, IMAGE_CHANNEL
from rt_sim.runtime.avionics.records import fields_of
from rt_sim.scenario.schema.packets import PacketFormat
from rt_sim.scenario.units import Refusal

if TYPE_CHECKING:
    from rt_sim.runtime.avionics.plan import LinkPlan
    from rt_sim.scenario.schema.bench import Bench
    from rt_sim.scenario.schema.scenario import Scenario


class _Wanted(NamedTuple):
    role: str
    device: str
    fields: Mapping[str, Field]
    terms: PacketFormat
    link: LinkPlan | None
    """None for the image channel."""
    key: str


def layouts_of(
    scenario: Scenario,
    bench: Bench,
    routes: Mapping[str, LinkPlan | None],
    *,
    real: bool,
    first: LinkPlan | None = None,
) -> Iterator[Layout]:
    """Of the devices in `routes`: towards the flight software, or else the real hardware.

    A packet with no APID of its own has the next of its role that none has asked for.
    A camera on no link takes its commands on the `first`.
    """
    wanted = [
        p for name, link in routes.items() for p in _wanted(scenario, bench, name, link, real)
    ]
    wanted = [
        p._replace(link=first) if p.link is None and p.role == "command" else p
        for p in wanted
        if first or p.link or p.role == "image"
    ]
    asked = {packet.terms.apid for packet in wanted}
    numbers: Counter[str] = Counter()
    taken: dict[tuple[str, int], str] = {}
    for packet in wanted:
        free = (n for n in itertools.count(APIDS[packet.role].start) if n not in asked)
        apid = packet.terms.apid
        if apid is None:
            apid = next(itertools.islice(free, numbers[packet.role], None))
            numbers[packet.role] += 1
        if packet.terms.omit:
            continue
        try:
            layout = _layout(packet, apid)
            if other := taken.get((layout.link, layout.identity)):
                raise Refusal(f"{other} has the APID {apid:#05x} on this link already", "apid")
        except ValueError as error:
            key = f"{packet.key}.{getattr(error, 'key', '')}".rstrip(".")
            raise bench.error(key, str(error)) from None
        taken[layout.link, layout.identity] = packet.device
        yield layout


def _wanted(
    scenario: Scenario, bench: Bench, name: str, link: LinkPlan | None, real: bool
) -> Iterator[_Wanted]:
    kind, wiring = scenario.devices[name].kind, bench.wiring_of(name)
    tables, key = (wiring.real, f"devices.{name}.real") if real else (wiring, f"devices.{name}")
    assert tables is not None
    if wiring.image and kind.imager is None:
        raise bench.error(f"devices.{name}.image", f"{name} is not a camera")
    if kind.imager is not None:  # Its Output is the truth from which images are drawn.
        yield _Wanted("image", name, HEADER_FIELDS, PacketFormat(), link, f"{key}.image")
    samples = {} if kind.imager is not None else dict(fields_of(kind.Output))
    for role, fields in (("sample", samples), ("command", dict(fields_of(kind.Command)))):
        terms = getattr(tables, role)
        if fields:
            yield _Wanted(role, name, fields, terms, link, f"{key}.{role}")
        elif terms != PacketFormat():
            raise bench.error(f"{key}.{role}", f"{name} has no {role} packet")


def _layout(packet: _Wanted, apid: int) -> Layout:
    role, terms, link = packet.role, packet.terms, packet.link
    if link is None:
        return Layout(role, packet.device, apid, packet.fields, link=IMAGE_CHANNEL)
    if link.terms.codec and terms != PacketFormat():
        raise ValueError(f"the codec of the link {link.name} lays out its own bytes; remove this")
    if terms.function_code and not (role == "command" and link.terms.header == "cfs"):
        raise Refusal('is for a command, on a link with header = "cfs"', "function_code")
    if terms.rate and role != "command":
        raise Refusal("a sample is sent at the device's own rate, in the scenario", "rate")
    if role == "sample" and not link.terms.is_raw and apid in APIDS["control"]:
        raise Refusal("APIDs up to 0x07F are the protocol's, except on a raw link", "apid")
    for what, number in _signals(link).items():
        if number == apid:
            raise Refusal(f"the link's {what} is {apid:#05x} too; change either", "apid")
    slots = terms.slots(packet.fields, role == "command")
    order = terms.byte_order or link.terms.byte_order
    return Layout(
        role, packet.device, apid, packet.fields, slots, order, link.name, terms.function_code
    )


def _signals(link: LinkPlan) -> dict[str, int]:
    """The APIDs with which a raw link keeps time."""
    if not (link.terms.is_raw and link.terms.time_rate):
        return {}
    return {"time_apid": link.terms.time_apid, "clock_apid": link.terms.clock_apid}
