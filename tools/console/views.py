"""Answers a page's pulse: the clock, and what each of its panels shows at one time.

A page asks again only when it has had its answer, so a slow one holds nothing up, and the server
keeps nothing for it.
"""

from __future__ import annotations

import dataclasses
import zlib
from collections.abc import Callable
from typing import Annotated, Any

import pydantic
import pydantic_core

from rt_sim.core.errors import InputError
from rt_sim.scenario.schema.base import Section, within
from rt_sim.training.feed import Feed
from tools.console import ground_sheets
from tools.console.desk import Desk
from tools.console.requests import table_checked
from tools.console.roles import SEE_THE_TRUTH, Forbidden
from tools.console.scene import Scene
from tools.console.sheets import Row
from tools.console.traces import trace_of
from tools.console.truth_sheets import TruthSheets

_MOST_PANELS, _MOST_REMEMBERED = 40, 64
Count = Annotated[int, within(0, 2**40)]


class _Want(Section):
    panel: str
    name: str = ""
    """Of a quantity or a camera."""
    have: int | None = None
    """The digest of the sheet that it shows now."""
    start: float = 0.0
    bin: Annotated[float, within(1e-6, 1e12)] = 1.0
    trails: dict[str, Count] = pydantic.Field(default_factory=dict)
    plots: dict[str, Count | None] = pydantic.Field(default_factory=dict)
    """The version of each soil, and of the sandbox, that it has."""


class _Pulse(Section):
    t: float | None = None
    """By default, the present."""
    wants: Annotated[list[_Want], pydantic.Field(max_length=_MOST_PANELS)] = pydantic.Field(
        default_factory=list
    )


@dataclasses.dataclass
class _OfAnEpoch:
    log: object
    scene: Scene
    sheets: TruthSheets


class Views:
    def __init__(self, desk: Desk):
        self._desk = desk
        self._made: _OfAnEpoch | None = None
        self._remembered: dict[tuple[Any, ...], Any] = {}

    @property
    def scene(self) -> Scene:
        return self._current().scene

    @property
    def mode(self) -> str:
        log = self._desk.archive.log
        return str(self._desk.status.get("mode", "recording" if log.is_growing else "recorded"))

    def feed_of(self, role: str) -> Feed:
        archive = self._desk.archive
        return archive.truth if role in SEE_THE_TRUTH else archive.downlink

    def answer(self, role: str, body: dict[str, Any]) -> dict[str, Any]:
        pulse, archive = table_checked(_Pulse, body), self._desk.archive
        first, now, made = archive.log.start_time, archive.now, self._current()
        t = now if pulse.t is None else min(max(pulse.t, first), now)
        sees_all, feed = role in SEE_THE_TRUTH, self.feed_of(role)
        clock = {
            "t": t,
            "first": first,
            "now": now,
            "end": archive.log.planned_end,
            "epoch": archive.epoch,
            "mode": self.mode,
            "speed": self._desk.status.get("speed"),
            "signal": not archive.story_at(t).outages.is_on,
            "delay": archive.lesson.light_time,
            "unacknowledged": ground_sheets.unacknowledged(archive, t),
            "reason": (archive.log.summary or {}).get("reason", "") if sees_all else "",
        }
        return {
            "clock": clock,
            "panels": [self._panel(made, role, feed, want, t) for want in pulse.wants],
        }

    def _current(self) -> _OfAnEpoch:
        archive = self._desk.archive
        if self._made is None or self._made.log is not archive.log:
            self._made = _OfAnEpoch(archive.log, Scene(archive), TruthSheets(self._desk))
            self._remembered.clear()
        return self._made

    def _panel(self, made: _OfAnEpoch, role: str, feed: Feed, want: _Want, t: float) -> Any:
        desk, panel = self._desk, want.panel
        if panel == "chart":
            return trace_of(feed, want.name, want.start, want.bin, t)
        if panel == "picture":
            return feed.newest_picture(want.name, t)
        if panel == "telemetry":
            rows = self._shared((panel, t), lambda: ground_sheets.telemetry(desk.archive, t))
        elif panel in ground_sheets.OF_THE_STORY:
            story = desk.archive.story_at(t).as_the_ground_knows_it()
            can_act = desk.is_live and role not in SEE_THE_TRUTH
            rows = ground_sheets.OF_THE_STORY[panel](story, can_act)
        elif role not in SEE_THE_TRUTH:
            raise Forbidden(f"this is not for the {role}")
        elif panel == "scene":
            moment = self._shared((panel, t), lambda: made.scene.moment(t))
            trails, plots = made.scene.trails(t, want.trails), made.scene.plots(t, want.plots)
            return moment and moment | {"trails": trails, "plots": plots}
        elif panel in made.sheets.by_name:
            rows = made.sheets.by_name[panel](t, role)
        else:
            raise InputError("there is no such panel")
        return _sheet(rows, want.have)

    def _shared(self, key: tuple[Any, ...], make: Callable[[], Any]) -> Any:
        """Pages that look at the same time share the work."""
        key = (*key, self._desk.archive.log.committed)
        if key not in self._remembered:
            if len(self._remembered) >= _MOST_REMEMBERED:
                self._remembered.clear()
            self._remembered[key] = make()
        return self._remembered[key]


def _sheet(rows: list[Row], have: int | None) -> dict[str, Any] | None:
    digest = zlib.crc32(pydantic_core.to_json(rows))
    return None if digest == have else {"digest": digest, "rows": rows}
