"""The records by which the engine runs devices, their faults and their commands.

A device's own records are opaque here: runs of eight-byte words in one pool.
"""

from rt_sim.core.device import FAULTS, Site, Stream
from rt_sim.core.kernel import kernel
from rt_sim.core.records import Record, State, field
from rt_sim.core.tables import Bundle, Table
from rt_sim.core.vectors import Mat3, Quat, Vec3
from rt_sim.dynamics.bodies import Sensed

FAULT_KINDS = (*FAULTS, "own")
OFF, STUCK, BIAS, NOISE, DROPOUT, OWN = range(len(FAULT_KINDS))
CUES = ("command", "fault", "clear")
COMMAND_CUE, FAULT_CUE, CLEAR_CUE = range(len(CUES))


class Word(State):
    bits: float = field("", "Eight bytes of a device's record")


class Mount(Record):
    """What never changes about a device. Places in the pool and sizes are in words."""

    index: int = field("", "Its place among the devices")
    vehicle: int = field("", "The vehicle that it is on")
    body: int = field("", "The body that it is on")
    position: Vec3 = field("m", "p_BS")
    attitude: Quat = field("", "Device to body")
    rotation: Mat3 = field("", "R_BS")
    tether: int = field("", "The tether that it reels or cuts, or -1", -1)
    reels: bool = field("", "Whether it reels that")
    payload: int = field("", "The vehicle that it can hold, or -1", -1)
    tank: int = field("", "The tank that is its own, or -1 for the common supply", -1)
    battery: int = field("", "Its vehicle's, or -1", -1)
    node: int = field("", "The thermal node that it warms, or -1", -1)
    power: float = field("W", "What it draws whenever it is on")
    needs_power: bool = field("", "Whether it goes off with a flat battery")
    on_joint: bool = field("", "Whether it is told of its body's joint")
    drives: bool = field("", "Whether it drives that")
    propels: bool = field("", "Whether its force counts toward delta-v")
    first_collider: int = field("", "The first collider that it feels with")
    last_collider: int = field("", "The end of those")
    has_face: bool = field("", "Whether it is told of the sunlight on it")
    width: float = field("m", "Of that face, along its x")
    height: float = field("m", "Along its y")
    light_ring: int = field("", "That of the light on its face, or -1", -1)
    period: int = field("", "The frames between samples")
    latency_ns: int = field("ns", "Of its commands")
    output_latency_ns: int = field("ns", "Of its samples")
    integrates: bool = field("", "Whether it needs the integrals of its motion")
    imager: bool = field("", "Whether bias and noise fall on its pixels")

    sample: int = field("", "The address of its `sample`, or 0")
    act: int = field("", "The address of its `act`, or 0")
    parameters: int = field("", "The address of its parameters")
    state: int = field("", "The place of its state")
    received: int = field("", "The place of its last command, as received")
    command: int = field("", "The place of that command as faults have left it")
    command_words: int = field("", "The size of a command")
    output: int = field("", "The place of the output that `sample` writes")
    reported: int = field("", "The place of the last output as faults have left it")
    output_words: int = field("", "The size of an output")
    delayed: int = field("", "The place of the outputs that wait out its latency")
    delay_slots: int = field("", "How many can wait")

    output_ring: int = field("", "Where its samples are logged")
    command_ring: int = field("", "Where its commands are logged")
    first_fault: int = field("", "Its first fault")
    last_fault: int = field("", "The end of its faults")


class Unit(State):
    """What the engine keeps for a device."""

    next_tick: int = field("", "When its next sample is due")
    sampled_ns: int = field("ns", "When it was last sampled")
    sensed: Sensed = field("", "Its body's integrals at that time")
    reported: bool = field("", "Whether it has given an output")
    queued: int = field("", "The outputs that have ever entered its delay")
    delivered: int = field("", "Those that have left it")
    faults: int = field("", "How many of its faults act now")
    unpowered: bool = field("", "Whether it is off for want of power")


class Fault(State):
    device: int = field("", "The device that has it")
    kind: int = field("", "What goes wrong", choices=FAULT_KINDS)
    active: bool = field("", "Whether it acts now")
    on_command: bool = field("", "Whether it falls on commands, rather than on outputs")
    word: int = field("", "The place, in its record, of the field that it changes")
    parts: int = field("", "The numbers in that field: 1, 3, or 4 for a quaternion")
    value: Vec3 = field("", "Its size, on each axis; of a noise, the deviation")
    probability: float = field("", "For dropout: that of losing each sample or command")
    random: Stream = field("", "Its own stream, so that the device's noise stays as it was")


class Cue(Record):
    """A timed event of the scenario. Cues are in order of time."""

    at_ns: int = field("ns", "When it acts")
    kind: int = field("", "What it does", choices=CUES)
    subject: int = field("", "The device that it commands, or the fault")
    payload: int = field("", "The place of a command in the pool")


class Pending(State):
    """A command that waits for its time. The queue holds the latest first."""

    at_ns: int = field("ns", "When it acts")
    device: int = field("", "The device that it is for")
    payload: int = field("", "Its place in the pool; past the queue's end, a free place")


class Agenda(State):
    next_cue: int = field("", "The first cue that has not acted")
    pending: int = field("", "The length of the queue of commands")


class Pool(Record):
    address: int = field("", "Where the pool's words start")
    inbox: int = field("", "The place where Python leaves a command")


class Hardware(Bundle):
    mounts: Table[Mount]
    sites: Table[Site]
    units: Table[Unit]
    faults: Table[Fault]
    cues: Table[Cue]
    queue: Table[Pending]
    agenda: Agenda
    words: Table[Word]
    pool: Pool


@kernel
def copy_words(hardware: Hardware, target: int, source: int, count: int) -> None:
    for i in range(count):
        hardware.words[target + i].bits = hardware.words[source + i].bits
