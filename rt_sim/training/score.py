"""An exercise's result, from its log alone."""

from __future__ import annotations

import dataclasses
import math
from typing import TYPE_CHECKING, Any

from rt_sim.runtime import checks
from rt_sim.runtime.log_format import SAME_TIME
from rt_sim.training.lesson import Objective
from rt_sim.training.story import SENT, Alarm, Fault, Story

if TYPE_CHECKING:
    from rt_sim.training.archive import Archive


@dataclasses.dataclass(frozen=True)
class Reaction:
    """What followed a fault, before the next one began. Each is a time, or None if it never did."""

    fault: Fault
    alarm: float | None
    acknowledged: float | None
    command: float | None
    """The first after the alarm, or after the fault if there was none. The stick counts."""
    cleared: float | None


@dataclasses.dataclass(frozen=True)
class Result:
    objectives: list[tuple[Objective, checks.CheckResult]]
    late_alarms: list[Alarm]
    score: float
    """The share of the points, less the penalties."""
    passed: bool | None
    """None until the exercise has been flown to its end, or if it has no objectives."""
    reactions: list[Reaction]
    propellant: dict[str, float]
    """Used, by vehicle."""

    @property
    def verdict(self) -> str:
        if self.passed is None:
            return "Unfinished" if self.objectives else "Not scored"
        return "Passed" if self.passed else "Failed"

    @property
    def percent(self) -> str:
        """It is cut, so that it never rounds up to the pass mark."""
        return f"{math.floor(round(1000 * self.score, 6)) / 10:g}%"

    def summary(self) -> dict[str, Any]:
        return {
            "score": self.score,
            "passed": self.passed,
            "objectives": [
                result.summary() | {"points": objective.points, "required": objective.required}
                for objective, result in self.objectives
            ],
            "late_alarms": [alarm.name for alarm in self.late_alarms],
            "reactions": [dataclasses.asdict(reaction) for reaction in self.reactions],
            "propellant": self.propellant,
        }


def objectives_of(archive: Archive) -> dict[str, Objective]:
    """With no lesson, the scenario's checks, all of which are required."""
    if archive.lesson.objectives or not archive.lesson.is_blank:
        return archive.lesson.objectives
    tables = archive.scenario.get("checks", {})
    return {name: Objective.model_validate(t | {"required": True}) for name, t in tables.items()}


def result_of(archive: Archive) -> Result:
    log, terms, story = archive.log, archive.lesson.score, archive.story_at(archive.now)
    judged = [(o, checks.judge(log, name, o)) for name, o in objectives_of(archive).items()]
    late = [
        alarm
        for alarm in story.alarms.values()
        if (archive.now if alarm.acknowledged is None else alarm.acknowledged) - alarm.raised
        > terms.acknowledge_within + SAME_TIME
        and not archive.lesson.is_blank
    ]
    total = sum(objective.points for objective, _ in judged)
    earned = sum(o.points for o, result in judged if result.passed) / total if total else 0.0
    score = max(0.0, round(earned - terms.penalty * len(late), 12))
    passed = None
    if judged and checks.is_flown(log, archive.now, log.planned_end):
        passed = score >= terms.pass_mark and all(r.passed for o, r in judged if o.required)
    return Result(judged, late, score, passed, _reactions(story), _propellant(archive))


def _reactions(story: Story) -> list[Reaction]:
    acts = [command.stages[SENT] for command in story.commands.values() if SENT in command.stages]
    acts += [span[0] for span in story.by_hand]
    reactions = []
    for fault in story.faults:
        end = min((f.began for f in story.faults if f.began > fault.began), default=math.inf)
        alarm = next((a for a in story.alarms.values() if fault.began <= a.raised < end), None)
        since = alarm.raised if alarm else fault.began
        command = min((t for t in acts if since <= t < end), default=None)
        raised, acknowledged, cleared = (
            (alarm.raised, alarm.acknowledged, alarm.cleared) if alarm else (None, None, None)
        )
        reactions.append(Reaction(fault, raised, acknowledged, command, cleared))
    return reactions


def _propellant(archive: Archive) -> dict[str, float]:
    used = {}
    for name, vehicle in archive.scenario["vehicles"].items():
        row = archive.truth.latest(f"truth/{name}", archive.now)
        stores = [vehicle, *vehicle.get("tanks", {}).values()]
        loaded = sum(store.get("propellant", 0.0) for store in stores)
        if loaded and row is not None and "propellant" in row.dtype.names:
            used[name] = loaded - float(row["propellant"])
    return used
