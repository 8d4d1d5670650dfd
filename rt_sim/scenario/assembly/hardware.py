"""Devices: their mounts, their places in the pool, their faults and the scenario's cues."""

import numpy as np

from rt_sim.core.device import FAULTS, Site
from rt_sim.core.records import Record, row_of
from rt_sim.core.tables import Table
from rt_sim.core.vectors import Quat
from rt_sim.engine.hardware import (
    CLEAR_CUE,
    COMMAND_CUE,
    FAULT_CUE,
    OWN,
    Cue,
    Fault,
    Hardware,
    Mount,
    Pending,
    Pool,
    Unit,
    Word,
)
from rt_sim.maths.random import named_stream
from rt_sim.maths.rotations import matrix
from rt_sim.scenario.assembly.layout import Layout, body_name, span_of
from rt_sim.scenario.schema.devices import DeviceSpec
from rt_sim.scenario.schema.events import Event
from rt_sim.scenario.schema.scenario import Scenario

SPARE_FAULTS = 4
"""For each device, to be injected while it runs."""
_QUEUE_FOR_AN_ACTUATOR = 256


def nanoseconds(seconds: float) -> int:
    return round(seconds * 1e9)


def words_of(record: type[Record]) -> int:
    return -(-record.dtype.itemsize // 8)


def in_pool(hardware: Hardware, record: type[Record], place: int) -> Record:
    """The device's record that lies at a place in the pool."""
    return record.view(np.ndarray(1, record.dtype, hardware.words.array, 8 * place))


def fault_slots(scenario: Scenario) -> list[tuple[str, str | None]]:
    """The device and the event of each row of the model's faults; a spare row has no event."""
    slots: list[tuple[str, str | None]] = []
    for device in scenario.devices:
        slots += [(device, n) for n, e in scenario.events.items() if e.fault and e.device == device]
        slots += [(device, None)] * SPARE_FAULTS
    return slots


class _Pool:
    def __init__(self) -> None:
        self.size = 0

    def reserve(self, words: int) -> int:
        self.size += words
        return self.size - words


def build_hardware(scenario: Scenario, layout: Layout) -> Hardware:
    pool, faults = _Pool(), fault_slots(scenario)
    devices = scenario.devices
    mounts = [_mount(scenario, layout, name, spec, pool) for name, spec in devices.items()]
    for name, mount in zip(devices, mounts, strict=True):
        mount.first_fault, mount.last_fault = span_of(device == name for device, _ in faults)

    cues, commands = [], {}
    for name, event in scenario.events.items():
        if event.at is None or event.device is None:
            continue
        if event.fault:
            subject = faults.index((event.device, name))
            cues.append(Cue(at_ns=nanoseconds(event.at), kind=FAULT_CUE, subject=subject))
            if (end := event.end_after(event.at)) is not None:
                cues.append(Cue(at_ns=nanoseconds(end), kind=CLEAR_CUE, subject=subject))
        else:
            subject = layout.devices.index(event.device)
            place = pool.reserve(mounts[subject].command_words)
            at_ns = nanoseconds(event.at) + mounts[subject].latency_ns
            cues.append(Cue(at_ns=at_ns, kind=COMMAND_CUE, subject=subject, payload=place))
            commands[place] = event.command

    widest = max((mount.command_words for mount in mounts), default=0)
    actuators = [mount for mount in mounts if mount.command_words]
    in_flight = sum(m.latency_ns * scenario.sim.rate / 1e9 for m in actuators)
    queue = Table.blank(Pending, _QUEUE_FOR_AN_ACTUATOR * len(actuators) + int(in_flight))
    queue.array["payload"] = pool.reserve(widest * len(queue)) + widest * np.arange(len(queue))
    inbox = pool.reserve(widest)
    hardware = Hardware(
        mounts=Table.of(Mount, mounts),
        sites=Table.of(Site, (Site(random=named_stream(scenario.sim.seed, n)) for n in devices)),
        units=Table.of(Unit, (Unit(next_tick=m.period if m.integrates else 0) for m in mounts)),
        faults=Table.of(
            Fault,
            (fault_of(scenario, n, scenario.events[n]) if n else Fault() for _, n in faults),
        ),
        # At one time, faults change before commands arrive.
        cues=Table.of(Cue, sorted(cues, key=lambda cue: (cue.at_ns, -cue.kind))),
        queue=queue,
        words=Table.blank(Word, pool.size + 1),
        pool=Pool(inbox=inbox),
    )
    for place, command in commands.items():
        target = row_of(in_pool(hardware, type(command), place))
        for column in command.fields:
            target[column] = row_of(command)[column]
    return hardware


def _mount(scenario: Scenario, layout: Layout, name: str, spec: DeviceSpec, pool: _Pool) -> Mount:
    kind, vehicle = spec.kind, name.split(".")[0]
    owner = scenario.vehicles[vehicle]
    if kind.burns_propellant(spec.parameters) and owner.propellant is None and not owner.tanks:
        raise scenario.error(
            f"vehicles.{vehicle}.propellant",
            f'is required, since {name} burns it: the part of the mass that is fuel, as "5 kg"; '
            "or else tanks",
        )
    payload = _payload_of(scenario, spec)
    mount = Mount(
        index=layout.devices.index(name),
        vehicle=layout.vehicles.index(vehicle),
        body=layout.body[body_name(vehicle, spec.link)],
        position=spec.position,
        attitude=spec.attitude,
        rotation=matrix(Quat(*spec.attitude)),
        tether=layout.tethers.index(spec.tether) if spec.tether else -1,
        reels=kind.reels,
        payload=layout.vehicles.index(payload) if payload else -1,
        tank=layout.tanks.index((vehicle, spec.tank)) if spec.tank else -1,
        battery=layout.battery_of(vehicle),
        node=layout.node_of(vehicle, spec.node),
        power=spec.power,
        needs_power=kind.needs_power,
        on_joint=bool(kind.joints),
        drives=kind.gear is not None,
        propels=kind.propels,
        period=round(scenario.sim.rate / spec.rate) if spec.rate else 1,
        latency_ns=nanoseconds(spec.latency),
        output_latency_ns=0 if kind.imager else nanoseconds(spec.latency),
        integrates=kind.integrates,
        imager=kind.imager is not None,
        command_words=words_of(kind.Command),
        output_words=words_of(kind.Output),
    )
    if kind.feels:
        mount.first_collider, mount.last_collider = span_of(
            layout.body[piece.part.name] == mount.body and spec.collider in (None, piece.label)
            for piece in layout.colliders
        )
    if kind.face is not None:
        mount.has_face, (mount.width, mount.height) = True, kind.face(spec.parameters)
    mount.delay_slots = int(spec.latency * scenario.sim.rate / mount.period) + 3
    mount.state = pool.reserve(words_of(kind.State))
    mount.received, mount.command = (pool.reserve(mount.command_words) for _ in range(2))
    mount.output, mount.reported = (pool.reserve(mount.output_words) for _ in range(2))
    mount.delayed = pool.reserve(mount.delay_slots * (1 + mount.output_words))
    return mount


def _payload_of(scenario: Scenario, spec: DeviceSpec) -> str | None:
    """A winch's is at its tether's far end, if it starts stowed."""
    if spec.tether and spec.kind.reels and (end := scenario.tethers[spec.tether].payload):
        vehicle = end.split(".")[0]
        return vehicle if scenario.vehicles[vehicle].stowed_on else None
    return spec.payload


def fault_of(scenario: Scenario, name: str, event: Event) -> Fault:
    assert event.device is not None and event.fault is not None
    kind = scenario.devices[event.device].kind
    fault = Fault(
        device=list(scenario.devices).index(event.device),
        kind=FAULTS.index(event.fault) if event.fault in FAULTS else OWN,
        on_command=bool(kind.Command.fields) and kind.imager is None,
        value=np.broadcast_to(0.0 if event.value is None else event.value, 3),
        probability=event.probability,
        random=named_stream(scenario.sim.seed, f"fault {name}"),
    )
    if fault.kind == OWN:
        fault.word, fault.parts = _place_of(kind.State, event.fault)
    elif event.field is not None:
        fault.on_command = event.field in kind.Command.fields
        record = kind.Command if fault.on_command else kind.Output
        fault.word, fault.parts = _place_of(record, event.field)
    return fault


def _place_of(record: type[Record], name: str) -> tuple[int, int]:
    """A field's first word, and how many it has."""
    dtype, offset = dict(record.dtype.fields or ())[name][:2]
    return offset // 8, dtype.itemsize // 8
