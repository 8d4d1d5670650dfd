"""Each role's page."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from nicegui import ui

from rt_sim.training.feed import Feed
from tools.console import forms
from tools.console.command_form import CommandForm
from tools.console.fault_form import FaultForm
from tools.console.roles import ENGINEER, INSTRUCTOR, SEE_THE_TRUTH
from tools.console.widgets import Hands, Live, box, button, column, row, sheet, tabbed

if TYPE_CHECKING:
    from tools.console.desk import Desk

_STYLE = (Path(__file__).with_name("web") / "console.css").read_text("utf-8")
_SLOWLY = 0.5


def build(desk: Desk, role: str) -> None:
    archive, hands = desk.archive, Hands(desk, role)
    lesson, sees_all = archive.lesson, role in SEE_THE_TRUTH
    ui.add_css(_STYLE)
    ui.colors(primary="#6cb2eb")
    ui.page_title(f"neohil {role}")
    with ui.element("header").classes("top"):
        ui.label(role).classes("role")
        # A lesson's name may give its fault away.
        ui.label(archive.log.attributes["name"] if sees_all else lesson.title).classes("name")
        Live("Header").classes("status")
        if hands.may("run"):
            forms.clock_controls(hands, archive.log.attributes["rate"])
        if sees_all:
            button("Debrief").props('href="debrief" target="_blank"')
    with ui.element("div").classes(f"columns {role}"):
        {ENGINEER: _engineer, INSTRUCTOR: _instructor}.get(role, _trainee)(hands)
    if sees_all or not desk.is_live:
        Live("Scrubber").classes("scrubber")


def _engineer(hands: Hands) -> None:
    feed = hands.desk.archive.truth
    with column("left"), tabbed("Quantities", "Telemetry", "Checks", grow=1) as tabs:
        with tabs["Quantities"]:
            forms.quantity_tree(feed)
        with tabs["Telemetry"]:
            sheet("telemetry")
        with tabs["Checks"]:
            sheet("objectives", _SLOWLY)
    with column("middle"):
        _scene_and_charts(hands)
    with column("right"):
        _cameras(feed, grow=5)
        with box("Timing, processor and links"):
            sheet("health", _SLOWLY)
        with tabbed("Events", "Checkpoints", grow=4) as tabs:
            with tabs["Events"]:
                sheet("events")
            with tabs["Checkpoints"]:
                _checkpoints(hands)


def _instructor(hands: Hands) -> None:
    archive = hands.desk.archive
    with column("left"):
        with tabbed("Estimate", "Telemetry", "Quantities", "Lesson", grow=1) as tabs:
            with tabs["Estimate"]:
                sheet("estimates", 0.2)
            with tabs["Telemetry"]:
                sheet("telemetry")
            with tabs["Quantities"]:
                forms.quantity_tree(archive.truth)
            with tabs["Lesson"]:
                _prose(archive.lesson.briefing or "This run has no briefing.")
                if archive.lesson.solution:
                    ui.label("Solution").classes("box-title")
                    _prose(archive.lesson.solution)
        with box("Objectives", grow=0.8):
            sheet("objectives", _SLOWLY)
    with column("middle"):
        _scene_and_charts(hands)
    with column("right"):
        with tabbed("Faults", "Checkpoints", "Messages", "Camera", grow=2.2) as tabs:
            with tabs["Faults"]:
                if hands.may("inject"):
                    FaultForm(hands)
                sheet("faults")
            with tabs["Checkpoints"]:
                _checkpoints(hands)
            with tabs["Messages"]:
                if hands.may("say"):
                    forms.message_form(hands)
                sheet("messages")
            with tabs["Camera"]:
                Live("Picture", cameras=[*archive.truth.cameras]).classes("picture")
        with box("The trainees' alarms", grow=0.9):
            sheet("alarms")
        with tabbed("Commands", "Events", "Health", grow=1.2) as tabs:
            for name, panel in (("Commands", "history"), ("Events", "events")):
                with tabs[name]:
                    sheet(panel)
            with tabs["Health"]:
                sheet("health", _SLOWLY)


def _trainee(hands: Hands) -> None:
    archive = hands.desk.archive
    feed, lesson, can_fly = archive.downlink, archive.lesson, hands.may("command")
    with column("left"), box("Telemetry · click a row to plot it", grow=1):
        sheet("telemetry")
    with column("middle"):
        with box("Alarms", grow=1):
            sheet("alarms")
        with ui.element("div").classes("beside"):
            _cameras(feed, grow=1)
            with box("Briefing", grow=1.4):
                _prose(lesson.briefing or "This run has no briefing.")
        with box(grow=2):
            Live("Charts", first=[*lesson.charts] or [*feed.quantities][:1]).classes("charts")
    with column("right"):
        if can_fly:
            has_stick = archive.catalogue.stick is not None
            with tabbed("Command", *["Stick"] * has_stick, grow=2.2) as tabs:
                with tabs["Command"]:
                    CommandForm(hands)
                if has_stick:
                    with tabs["Stick"]:
                        Live("Stick").classes("stick")
        with box("Command history", grow=1.2):
            sheet("history")
        with box("From the instructor", grow=0.8):
            sheet("messages")


def _scene_and_charts(hands: Hands) -> None:
    archive = hands.desk.archive
    vehicle = next(iter(archive.scenario["vehicles"]), "")
    usual = [f"truth.{vehicle}.{name}" for name in ("angular_velocity", "velocity")]
    first = [name for name in archive.lesson.charts or usual if name in archive.truth.quantities]
    with box(grow=3):
        Live("Scene").classes("scene")
    with box(grow=2):
        Live("Charts", first=first).classes("charts")


def _cameras(feed: Feed, grow: float) -> None:
    if feed.cameras:
        with box(grow=grow):
            Live("Picture", cameras=[*feed.cameras]).classes("picture")


def _checkpoints(hands: Hands) -> None:
    if hands.may("checkpoint"):
        with row():
            forms.checkpoint_form(hands)
    sheet("checkpoints", _SLOWLY)


def _prose(text: str) -> None:
    ui.label(text.strip()).classes("prose")
