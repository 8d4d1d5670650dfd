"""What happened in an exercise, as its log's events tell it."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from rt_sim.training.outages import Outages

if TYPE_CHECKING:
    from rt_sim.runtime.log_reader import Event

Tell = Callable[[str, str, str], None]
"""Logs an event, from its source, its kind and its text."""

# The sources of events, each with its kinds. Alarms and commands are numbered, as "alarm 3".
ALARM, WARNING, CAUTION = "alarm", "warning", "caution"
ACKNOWLEDGED, CLEARED = "acknowledged", "cleared"
COMMAND, SENT, LOST = "command", "sent", "lost"
INSTRUCTOR, MESSAGE = "instructor", "message"
STATION, OUTAGE, SIGNAL = "ground station", "outage", "signal"
STICK, TAKEN, RELEASED = "stick", "taken", "released"
TESTBED, REWOUND = "testbed", "rewound"
FAULT, FAULT_CLEARED = "fault", "fault_cleared"

LONGEST_MESSAGE = 1000

_PAIRS = {(INSTRUCTOR, MESSAGE), (STATION, OUTAGE), (STATION, SIGNAL)}
_PAIRS |= {(STICK, TAKEN), (STICK, RELEASED), (TESTBED, REWOUND)}


@dataclasses.dataclass
class Alarm:
    number: int
    name: str
    level: str
    text: str
    raised: float
    acknowledged: float | None = None
    cleared: float | None = None

    @property
    def is_up(self) -> bool:
        return self.acknowledged is None or self.cleared is None


@dataclasses.dataclass
class Command:
    number: int
    text: str
    stages: dict[str, float]
    """When the ground knew of each: sent, and then as the flight software said."""

    @property
    def status(self) -> str:
        return [*self.stages][-1]


@dataclasses.dataclass
class Fault:
    name: str
    place: str
    kind: str
    began: float
    ended: float | None = None


@dataclasses.dataclass
class Story:
    alarms: dict[int, Alarm] = dataclasses.field(default_factory=dict)
    commands: dict[int, Command] = dataclasses.field(default_factory=dict)
    messages: list[tuple[float, str]] = dataclasses.field(default_factory=list)
    outages: Outages = dataclasses.field(default_factory=Outages)
    by_hand: list[list[float]] = dataclasses.field(default_factory=list)
    """When the stick was taken, and let go."""
    faults: list[Fault] = dataclasses.field(default_factory=list)

    @classmethod
    def of(cls, events: Iterable[Event]) -> Story:
        story = cls()
        for event in events:
            story._take(event)
        return story

    def as_the_ground_knows_it(self) -> Story:
        return dataclasses.replace(self, faults=[])

    def _take(self, event: Event) -> None:
        t, kind = event.t, event.kind
        source, number = _numbered(event)
        name, _, text = event.text.partition(": ")
        if source == ALARM and kind in (WARNING, CAUTION):
            alarm = self.alarms.setdefault(number, Alarm(number, name, kind, text, t))
            alarm.text, alarm.cleared = text, None
        elif source == ALARM and number in self.alarms and kind in (ACKNOWLEDGED, CLEARED):
            setattr(self.alarms[number], kind, t)
        elif source == COMMAND:
            self.commands.setdefault(number, Command(number, event.text, {})).stages[kind] = t
        elif kind == MESSAGE:
            self.messages.append((t, event.text))
        elif kind in (OUTAGE, SIGNAL) and self.outages.is_on == (kind == SIGNAL):
            self.outages.switch(t)
        elif kind == TAKEN:
            self.by_hand.append([t])
        elif kind in (RELEASED, REWOUND) and self.by_hand and len(self.by_hand[-1]) == 1:
            self.by_hand[-1].append(t)
        elif kind == FAULT:
            self.faults.append(Fault(name, event.source, text.removesuffix(" begins"), t))
        elif kind == FAULT_CLEARED:
            for fault in self.faults:
                if fault.name == name and fault.ended is None:
                    fault.ended = t


def is_of_the_story(event: Event) -> bool:
    is_known = (event.source, event.kind) in _PAIRS or event.kind in (FAULT, FAULT_CLEARED)
    return is_known or _numbered(event)[0] in (ALARM, COMMAND)


def _numbered(event: Event) -> tuple[str, int]:
    source, _, number = event.source.partition(" ")
    return (source, int(number)) if number.isdecimal() else ("", 0)
