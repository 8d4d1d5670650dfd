"""A lesson in flight. It stands between a run and its operators, and logs all that they do."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from rt_sim.core import jobs
from rt_sim.core.errors import InputError
from rt_sim.runtime.log_format import CATALOGUE, LESSON, SAME_TIME
from rt_sim.scenario.assembly.linking import FAULT_JOBS
from rt_sim.scenario.loading import event_from
from rt_sim.scenario.text import did_you_mean
from rt_sim.scenario.units import shown
from rt_sim.training import story
from rt_sim.training.alarms import Alarms
from rt_sim.training.catalogue import Catalogue
from rt_sim.training.downlink import Downlink
from rt_sim.training.lesson import BLANK, PART
from rt_sim.training.stick import Stick
from rt_sim.training.uplink import Uplink
from rt_sim.training.validation import refuse_mistakes

if TYPE_CHECKING:
    from rt_sim.runtime.run import Run
    from rt_sim.training.lesson import Lesson


class Exercise:
    """Make it before the run's log opens, and `begin` it after."""

    def __init__(self, run: Run, lesson: Lesson):
        self.lesson, self._sim, self._tell = lesson, run.sim, run.events.write
        self.catalogue = catalogue = Catalogue.of(run)
        tables = {path: run.recorder.tables[path] for path in catalogue.telemetry}
        refuse_mistakes(lesson, run.recorder.tables)
        self._downlink = Downlink(run.sim, tables, lesson.light_time)
        self.alarms = Alarms(lesson, catalogue.telemetry, self._downlink.latest, self._tell)
        self.uplink = Uplink(run, catalogue, self._downlink.outages, lesson.light_time)
        self.stick = Stick(run.sim, catalogue, self.uplink, self._tell)
        self._is_cut, self._next_edge = False, 0.0
        self._lesson_toml = lesson.resolved_toml()

        jobs.link(*FAULT_JOBS)
        run.recorder.texts |= {LESSON: self._lesson_toml, CATALOGUE: catalogue.encode()}
        run.recorder.taps |= {path: functools.partial(self._downlink.send, path) for path in tables}
        run.keeper.parts[PART] = self
        run.executive.attendants.insert(0, self)

    def begin(self) -> None:
        """Cue the hidden faults. After a checkpoint, tell the new log what is still going on."""
        agenda = self._sim.agenda
        for name in [name for name in agenda.events if agenda.faults.is_active(name)]:
            event = agenda.events[name]
            if self._sim.tick:
                self._tell(str(event.device), story.FAULT, f"{name}: {event.fault} begins")
        for name in self.lesson.faults:
            fault = self.lesson.fault_for(self._sim.scenario, name)
            try:
                if name not in agenda.events:
                    agenda.add(name, fault)
            except InputError as error:
                key = str(error.key).replace("events.", "faults.", 1)
                raise self.lesson.error(key, error.message) from None
        self.alarms.retell()
        self.uplink.retell()
        if self._downlink.outages.is_on:
            self._tell(story.STATION, story.OUTAGE, "the signal is lost")

    # Between frames.

    @property
    def next_tick(self) -> float:
        due = min(self._downlink.next_arrival, self.stick.next_time, self._next_edge)
        if self.alarms.follow_time:
            return self._sim.tick + 1
        return due if due == math.inf else self._sim.tick_at(math.floor(due * 1e9))

    def attend(self) -> None:
        now = self._sim.time + SAME_TIME
        if now >= self._downlink.next_arrival:
            for path, row in self._downlink.receive(self._sim.time):
                self.alarms.check_limits(path, row)
                self.uplink.hear(path, row)
            self.alarms.check_conditions()
        elif self.alarms.follow_time:
            self.alarms.check_conditions()
        if now >= self._next_edge:
            self._mind_the_signal()
        if now >= self.stick.next_time:
            self.stick.attend()

    # What the instructor does.

    def inject(self, keys: Mapping[str, Any]) -> str:
        """A fault, with the keys of `[events.NAME]`; by default, now. Gives its name."""
        sim = self._sim
        now = {} if keys.keys() & {"at", "when"} else {"at": sim.time}
        event = event_from(sim.scenario, now | {**keys})
        if event.fault is None:
            raise InputError("is required", key="fault")
        names = (f"injected_{number}" for number in itertools.count(1))
        name = next(name for name in names if name not in sim.agenda.events)
        sim.agenda.add(name, event)
        return name

    def clear(self, name: str) -> None:
        """End a fault, or call off one that has not begun."""
        faults = [name for name, event in self._sim.agenda.events.items() if event.fault]
        if name not in faults:
            raise InputError(f"there is no fault {shown(name)}; {did_you_mean(name, faults)}")
        self._sim.agenda.clear(name)

    def coming_faults(self) -> list[dict[str, Any]]:
        agenda, now = self._sim.agenda, self._sim.time
        return [
            {
                "name": name,
                "text": f"{event.device or f'link {event.link}'}: {event.fault}",
                "at": event.at,
                "when": event.when,
                "can_call_off": agenda.can_call_off(name),
            }
            for name, event in agenda.events.items()
            if event.fault
            and (
                agenda.can_call_off(name)
                or (name in self._sim.scenario.events and (event.at or 0.0) > now)
            )
        ]

    def cut_signal(self, cut: bool) -> None:
        """An outage that lasts until it is ended."""
        self._is_cut = cut
        self._mind_the_signal()

    def say(self, text: str) -> None:
        if not 0 < len(text.strip()) <= story.LONGEST_MESSAGE:
            raise InputError(f"has from 1 to {story.LONGEST_MESSAGE} characters", key="text")
        self._tell(story.INSTRUCTOR, story.MESSAGE, text.strip().replace("\0", ""))

    # Checkpoints.

    def save(self) -> dict[str, Any]:
        return {
            "lesson": self._lesson_toml,
            "name": self.lesson.name,
            "is_cut": self._is_cut,
            "downlink": self._downlink.save(),
            "alarms": self.alarms.save(),
            "uplink": self.uplink.save(),
        }

    def restore(self, saved: Any) -> None:
        saved = saved or {}
        if saved.get("name", self.lesson.name) not in (self.lesson.name, BLANK):
            raise ValueError(f"it is of the lesson {saved['name']}")
        self._is_cut, self._next_edge = bool(saved.get("is_cut")), 0.0
        self._downlink.restore(saved.get("downlink", {}))
        self.alarms.restore(saved.get("alarms", {}))
        self.uplink.restore(saved.get("uplink", {}))
        self.stick.let_go()

    def _mind_the_signal(self) -> None:
        now, outages = self._sim.time + SAME_TIME, self._downlink.outages
        spans = [(each.at, each.at + each.duration) for each in self.lesson.outages.values()]
        self._next_edge = min((t for span in spans for t in span if t > now), default=math.inf)
        if outages.is_on != (self._is_cut or any(start <= now < end for start, end in spans)):
            outages.switch(self._sim.time)
            kind, word = (story.OUTAGE, "lost") if outages.is_on else (story.SIGNAL, "back")
            self._tell(story.STATION, kind, f"the signal is {word}")
