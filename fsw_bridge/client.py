"""The flight software's end of the link.

    with connect() as testbed:
        for step in testbed.steps():
            for sample in step.samples["probe.imu"]:
                ...
            step.command("probe.wheel", torque=0.01)
            step.cycles = 20_000

The answer to a step is sent when the loop comes round for the next.
"""

import contextlib
import json
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from fsw_bridge import protocol
from fsw_bridge.channel import PATIENCE, Channel, SideChannel
from fsw_bridge.dictionary import Dictionary, Field, Layout
from fsw_bridge.errors import AddressError, LinkError, WatchdogReset
from fsw_bridge.image_channel import ImageReceiver
from fsw_bridge.images import Image
from fsw_bridge.inbox import Inbox
from fsw_bridge.memory import Keeping, Memory
from fsw_bridge.packets import Reassembler
from fsw_bridge.protocol import (
    DESCRIPTION,
    DONE,
    END,
    JUMP,
    READY,
    RESET,
    SAVE,
    STATE,
    STEP,
    TASK,
    WELCOME,
    Description,
)
from fsw_bridge.step import GroundCommand, Job, Step, work_ns
from fsw_bridge.tasks import Task, read_tasks
from fsw_bridge.transports import addresses

__all__ = [
    "Client", "Field", "GroundCommand", "Image", "Job", "LinkError", "Step", "WatchdogReset",
    "connect",
]  # fmt: skip

_SLICE = 0.25
"""Seconds between looks at whether the testbed is still there."""
_SIDE_SLICE = 0.01
"""Seconds between readings of further links, so that their buffers do not fill."""
_CALLS = {layout.identity.to_bytes(2) for layout in (STEP, END, RESET)}
_OF_CHECKPOINTS = {layout.identity for layout in (SAVE, STATE, JUMP)}

Call = tuple[int, int, int, int, int]
"""A STEP: its session, tick, time, image number and tasks."""


def connect(
    address: str | None = None, *, dictionary: str | Path | None = None, timeout: float = 30.0
) -> "Client":
    """Join a testbed, waiting up to `timeout` seconds for it to appear.

    A testbed that starts the flight software gives it both arguments through the environment.
    `dictionary` is a `dictionary.json` that a testbed wrote. With the handshake off it is all that
    the client learns; with it on, the testbed refuses us unless its own is the same version.
    """
    address = address or os.environ.get(protocol.ADDRESS_VARIABLE)
    if not address:
        raise AddressError(f"give the testbed's address, or set {protocol.ADDRESS_VARIABLE}")
    file = dictionary or os.environ.get(protocol.DICTIONARY_VARIABLE)
    return Client(address, _read_description(Path(file)) if file else None, timeout)


def _read_description(file: Path) -> Description:
    try:
        return Description.decode(file.read_bytes())
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise AddressError(f"{file}: cannot be read as a run's dictionary.json: {reason}") from None


class Client:
    data_sheet: dict[str, Any]
    """What flight software may know of its vehicles and their world; `settings` is in it."""
    dictionary: Dictionary
    rate: float
    """Steps a second."""
    processor: dict[str, Any]
    """The bench's processor: `name`, `clock` in Hz, `budget`, `cycles` and `on_miss`."""
    counts: Counter[str]
    """Packets that were `damaged` or `missing`, and steps that were `overtaken` by a newer one."""

    def __init__(self, address: str, known: Description | None, timeout: float):
        self.counts = Counter()
        self._session = int.from_bytes(os.urandom(4))
        self._declared, self._tasks = Dictionary(), list[Task]()
        self._unread: list[bytes] = []
        self._images: ImageReceiver | None = None
        self._sides: dict[str, SideChannel] = {}
        self._started = self._closed = self._gone = False
        self._hello_due = 0.0
        self._keeping: Keeping | None = None
        self._jumped = False
        self._main = Channel(address, timeout, self.counts)
        self._transport = self._main.transport
        try:
            description = known if known and not known.handshake else self._shake_hands(known)
            self._description, self.data_sheet = description, description.data_sheet
            self.dictionary, self.rate = description.dictionary, description.rate
            self.processor = description.processor
            self._is_measured = self.processor.get("cycles") == "measured"
            self._main.carry(self.dictionary, description.link)
            self._open_further_links(address)
        except BaseException:
            self.close()
            raise
        self._channels = [*self._sides.values(), self._main]
        self._answering = [*(s for s in self._sides.values() if s.has_commands), self._main]
        self._is_spread = bool(description.links)

    def declare_telemetry(self, name: str, /, **fields: Field) -> None:
        """Declare a packet for `step.telemetry`. It is logged as the table /telemetry/NAME."""
        self._declare("telemetry", name, fields)

    def declare_ground_command(
        self, name: str, meaning: str = "", hazard: str = "", /, **fields: Field
    ) -> None:
        """Declare a command that events or an operator may send, to arrive in `step.ground`.

        An operator must confirm one that has a `hazard`, which says why.
        """
        self._declare("ground", name, fields, meaning, hazard)

    def declare_acknowledgements(self) -> None:
        """Declare the telemetry that `step.acknowledge` sends."""
        self.declare_telemetry(protocol.ACKNOWLEDGEMENT, **protocol.ACKNOWLEDGEMENT_FIELDS)

    def keep_state(self, save: Callable[[], Any], restore: Callable[[Any], object]) -> None:
        """Take part in checkpoints. `save` gives what JSON can hold, and `restore` gets it back.

        Both are called between steps.
        """
        self._refuse_once_started("keep_state")
        self._keeping = Keeping(save, restore)

    def declare_task(
        self, name: str, period: float, priority: int = 0, deadline: float | None = None
    ) -> None:
        """Declare a task for `step.jobs()`. Times are seconds; a larger priority is more urgent."""
        self._refuse_once_started(name)
        tasks = [*self._tasks, Task(name, period, priority, deadline)]
        self._tasks = list(read_tasks([task.to_json() for task in tasks], self.rate))

    def steps(self) -> Iterator[Step]:
        """Each step until the run ends. Raises LinkError if the run fails or the testbed goes."""
        self._started = True
        dictionary = Dictionary([*self.dictionary, *self._declared])
        inbox = self._inbox = Inbox(self._channels, self._declared)
        self._memory = Memory(self._main, inbox, self._keeping, self._description.lockstep)
        by_urgency = sorted(enumerate(self._tasks), key=lambda entry: -entry[1].priority)
        if self._description.handshake:
            self._send_declarations()
        last_session, last_tick, cycles = None, 0, 0
        while (call := self._next_call()) is not None:
            session, tick, t_ns, image, tasks = call
            if session == last_session and tick <= last_tick and not self._jumped:
                if tick == last_tick:  # Asked again: our answer is on its way, or its end was lost.
                    self._answer(call, cycles)
                continue
            if not self._description.handshake and last_session is None:
                self._send_declarations()
            last_session, last_tick = session, tick
            if tick == protocol.ROLL_CALL:
                self._answer(call, 0)
                continue
            last_ns, inbox.last_step_ns = inbox.last_step_ns, t_ns
            dt = 1 / self.rate if last_ns is None else (t_ns - last_ns) / 1e9
            due = {n: task for n, task in by_urgency if tasks >> n & 1} if tasks else {}
            self._catch_up((STEP.identity, tick), image)
            step = Step(tick, t_ns / 1e9, dt, *inbox.take(t_ns / 1e9), dictionary, due)
            if self._jumped:
                step.jumped, self._jumped = True, False
            began = work_ns() if self._is_measured else 0
            yield step
            if self._is_measured:
                step.cycles = work_ns() - began
                for job in step.finished:
                    job.cycles, step.cycles = job.cpu_ns, step.cycles - job.cpu_ns
            cycles = _whole_cycles(step.cycles)
            self._answer(call, cycles, step.finished, step.answer())

    def close(self, reason: str = "") -> None:
        """Leave. The testbed makes the actuators safe, and logs the reason."""
        if not self._closed:
            self._closed = True
            self._say_goodbye(reason)
            for end in (self._main, self._images, *self._sides.values()):
                if end:
                    end.transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close(repr(error) if error else "")

    def _declare(self, role: str, name: str, fields: dict[str, Field], *words: str) -> None:
        self._refuse_once_started(name)
        self._declared.define(role, name, fields, self._main.wire.byte_order, *words)

    def _refuse_once_started(self, name: str) -> None:
        if self._started:
            raise RuntimeError(f"declare {name!r} before the first step")

    # Joining and leaving.

    def _shake_hands(self, known: Description | None) -> Description:
        version = known.dictionary.version if known else 0
        document = Reassembler(protocol.LARGEST_DOCUMENT)
        packets: list[bytes] = []
        welcomed = False
        while True:
            # Until we are welcomed, all that arrives was meant for someone before us.
            if not (packets and welcomed) and time.monotonic() >= self._hello_due:
                self._hello_due = time.monotonic() + _SLICE / 2
                self._main.say_hello(self._session, version)
            packets = self._receive()
            for index, raw in enumerate(packets):
                if (packet := self._main.decoder.decode(raw)) is None:
                    continue
                identity, flags, _, payload = packet
                if identity == END.identity and payload:
                    raise LinkError(f"the testbed refused us: {payload.decode(errors='replace')}")
                if identity == WELCOME.identity and len(payload) == WELCOME.size:
                    welcomed = self._main.payloads.welcome.unpack(payload)[1] == self._session
                elif welcomed and identity == DESCRIPTION.identity:
                    try:
                        description = Description.decode(document.add(flags, payload) or b"")
                    except ValueError:
                        continue  # Not whole yet; or damaged, and the next hello brings another.
                    self._unread = packets[index + 1 :]
                    self.counts.clear()
                    return description

    def _open_further_links(self, address: str) -> None:
        for name, link in self._description.links.items():
            if not link["raw"]:
                side = SideChannel(
                    addresses.beside(address, link["address"]), PATIENCE, self.counts
                )
                self._sides[name] = side
                side.carry(self.dictionary, name)
                side.say_hello(self._session)
        if place := self._description.image_address:
            channel = addresses.connect(addresses.beside(address, place), PATIENCE)
            self._images = ImageReceiver(channel, self.dictionary, self.counts)
            self._images.say_hello(self._session, PATIENCE)

    def _send_declarations(self) -> None:
        document = self._declared.to_json() | {"tasks": [task.to_json() for task in self._tasks]}
        document["cycles"] = "measured" if self._is_measured else "declared"
        document["saves"] = self._keeping is not None
        text = json.dumps(document).encode()
        segments = self._main.encoder.segments(READY.identity, 0, text, protocol.SEGMENT)
        self._transport.send(list(segments), PATIENCE)

    def _say_goodbye(self, reason: str = "") -> None:
        if not self._gone:
            self._gone = True
            goodbye = self._main.encoder.packet(END.identity, 0, protocol.end_text(reason))
            with contextlib.suppress(LinkError):
                self._transport.send([goodbye])

    # Stepping.

    def _receive(self) -> list[bytes]:
        """What comes within a slice of time. A paused testbed is waited for, a dead one is not."""
        if self._unread:
            packets, self._unread = self._unread, []
            return packets
        packets = self._transport.receive(_SIDE_SLICE if self._sides else _SLICE)
        if not (packets or self._transport.connected):
            raise LinkError(f"the testbed at {self._transport.address} has gone")
        for side in self._sides.values() if not packets else ():
            side.drain()
        return packets

    def _next_call(self) -> Call | None:
        """Take packets in up to the newest step."""
        call: Call | None = None
        main = self._main
        decode, keep, ground_layouts = main.decoder.decode, main.keep, self._inbox.ground_layouts
        while not self._gone:
            if call is None:
                packets = self._receive()
            elif self._description.lockstep or not (packets := self._transport.receive(0.0)):
                return call
            for index, raw in enumerate(packets):
                if (packet := decode(raw)) is None:
                    continue
                identity, _, t_ns, payload = packet
                if identity == STEP.identity and len(payload) == STEP.size:
                    if call is not None:
                        self.counts["overtaken"] += 1
                    call = main.payloads.step.unpack(payload)
                    # Samples that follow the last step belong to the next.
                    rest = packets[index + 1 :]
                    if rest and not any(raw[:2] in _CALLS for raw in rest):
                        self._unread = rest
                        return call
                elif identity == END.identity:
                    self._say_goodbye()
                    if payload:
                        raise LinkError(f"the run failed: {payload.decode(errors='replace')}")
                elif identity == RESET.identity:
                    raise WatchdogReset("the watchdog has reset the flight software")
                elif identity in ground_layouts:
                    self._inbox.ground.append((ground_layouts[identity], payload))
                elif identity in _OF_CHECKPOINTS:
                    if call is not None:  # The step comes first.
                        self._unread = packets[index:]
                        return call
                    self._take_part(identity, payload)
                else:
                    keep(identity, t_ns, payload)
        return None

    def _catch_up(self, marker: tuple[int, int], image: int) -> None:
        """Take in what was sent, before that marker, on the other links and the image channel."""
        lockstep = self._description.lockstep
        for side in self._sides.values():
            side.drain_to(marker) if lockstep else side.drain()
        if self._images and (image or not lockstep):
            self._inbox.images += self._images.take(*(image, PATIENCE) if lockstep else ())

    def _take_part(self, identity: int, payload: bytes) -> None:
        payloads = self._main.payloads
        if identity == STATE.identity:
            self._memory.hear_state(payload)
        elif identity == SAVE.identity and len(payload) == SAVE.size:
            number, image = payloads.save.unpack(payload)
            self._catch_up((identity, number), image)
            self._memory.send_state(number)
        elif identity == JUMP.identity and len(payload) == JUMP.size:
            number, _, _, has_state = payloads.jump.unpack(payload)
            self._catch_up((identity, number), 0)
            if self._images:
                self._images.forget()
            self._jumped |= self._memory.jump(number, has_state)

    def _answer(
        self,
        call: Call,
        cycles: int,
        jobs: Sequence[Job] = (),
        own: Sequence[tuple[Layout, bytes]] = (),
    ) -> None:
        """Each link that carries commands gets its own part, and the first link's goes last."""
        session, tick, t_ns, _, _ = call
        for channel in self._answering:
            packet, packets = channel.encoder.packet, []
            for job in (*jobs, None):
                for layout, payload in job.payloads if job else own:
                    if not self._is_spread or self._channel_of(layout) is channel:
                        packets.append(packet(layout.identity, t_ns, payload))
                if job:
                    closing = channel.payloads.task.pack(job.number, _whole_cycles(job.cycles))
                    packets.append(packet(TASK.identity, t_ns, closing))
            done = channel.payloads.done.pack(session, tick, cycles)
            packets.append(packet(DONE.identity, t_ns, done))
            channel.send(packets)

    def _channel_of(self, layout: Layout) -> Channel:
        if layout.link == self._description.link or layout.role == "telemetry":
            return self._main
        if layout.link not in self._sides:
            raise ValueError(f"{layout.name} is on the raw link {layout.link}; command it there")
        return self._sides[layout.link]


def _whole_cycles(cycles: float) -> int:
    if not 0 <= cycles < 2**63:
        raise ValueError(f"`cycles` cannot be {cycles}")
    return round(cycles)
