"""Gathers the report from a log alone, and fills in page.html."""

import collections
import dataclasses
import re
import tomllib
from pathlib import Path
from typing import Any

from rt_sim.runtime.checks import CheckResult, checks_of, judge
from rt_sim.runtime.log_reader import Event, Log
from rt_sim.runtime.recording import Recording
from rt_sim.scenario.schema.checks import Check
from tools.report import charts, scene_analysis
from tools.report.budgets import budgets_of, sights_of
from tools.report.charts import Chart
from tools.report.gallery import gallery_of
from tools.report.packing import pack
from tools.report.regolith import figures_of
from tools.report.rendering import duration, save, template
from tools.report.scene import scene_of
from tools.report.surface import surfaces_of
from tools.report.timeline import timelines

MOST_EVENTS_OF_A_KIND = 200
_SECTIONS = {
    "truth": "Truth",
    "links": "Joints",
    "touches": "Touches",
    "ejecta": "Ejecta",
    "soils": "Soil",
    "sandbox": "Sandbox",
    "modes": "Flexing",
    "tanks": "Tanks",
    "routes": "Routes",
    "power": "Power",
    "heat": "Heat",
    "sight": "Eclipse and sight",
    "light": "Light on panels",
    "tethers": "Tethers",
    "bodies": "The Sun and other bodies",
    "devices": "Devices",
    "commands": "Commands",
    "telemetry": "Telemetry",
    "ground": "Ground commands",
    "computers": "Further computers",
}
_SHOWN_ELSEWHERE = ("events", "images", "timing", "processor", "tasks")
_OF_EVERY_PIECE = re.compile("ejecta/particles|sandbox/(grains|chains)|soils/.+/cells")


@dataclasses.dataclass(frozen=True)
class Group:
    """The charts of one table, or of several like tables."""

    title: str
    rows: int
    charts: list[Chart]


def write_report(log_path: str | Path, html_path: str | Path) -> list[CheckResult]:
    """Write the report of a run's folder or run.h5, and give its checks as judged from the log."""
    drawn: list[Chart] = []

    def number_of(chart: Chart) -> int:
        drawn.append(chart)
        return len(drawn) - 1

    with Recording(log_path) as log:
        context = _gather(log)
        scene = scene_of(log)
        page = template("page").render(
            context,
            log=log,
            when=_when,
            number_of=number_of,
            # The template asks for this last, once every chart has its number.
            data=lambda: pack({"charts": drawn, "scene": scene, "end": log.end_time}),
        )
    save(Path(html_path), page)
    return [row["result"] for row in context["checks"]]


def _gather(log: Log) -> dict[str, Any]:
    checks: list[dict[str, Any]] = []
    for name, check in checks_of(log).items():
        result = judge(log, name, check)
        chart = charts.check_chart(log, check, result)
        checks.append({"check": check, "result": result, "chart": chart})
    events, event_counts = _events(log)
    shape, scenario = log.shape(), tomllib.loads(log.scenario_toml)
    surfaces = surfaces_of(log, scenario)
    speed = tomllib.loads(log.bench_toml).get("speed")
    speed = speed if isinstance(speed, int | float) else None
    return {
        "run": log.attributes,
        "scenario": scenario,
        "speed": speed,
        "summary": log.summary or {},
        "checks": checks,
        "tally": collections.Counter(row["result"].passed for row in checks),
        "shape": shape and {"facets": len(shape[1]), **shape[2]},
        "last_rows": {
            path.removeprefix("truth/"): table.read(-1)[0]
            for path, table in log.tables.items()
            if path.startswith("truth/") and len(table)
        },
        "budgets": budgets_of(log),
        "sights": sights_of(log),
        "scenes": scene_analysis.of(log, [each["vehicle"] for each in surfaces]),
        "surfaces": surfaces,
        "galleries": [gallery_of(log, camera) for camera in log.cameras],
        "regolith": figures_of(log),
        "sections": _sections(log),
        "events": events,
        "event_counts": event_counts,
        "timing_charts": charts.timing_charts(log, speed),
        "processors": _processors(log),
    }


def _processors(log: Log) -> list[dict[str, Any]]:
    """A run that was killed has its tables, and no summary."""
    summary = log.summary or {}
    known = summary.get("processors", {"main": summary.get("processor", {})})
    entries = []
    for name, processor in known.items():
        tasks = processor.get("tasks", {})
        paths = {task: entry["table"] for task, entry in tasks.items()} or {"step": "processor"}
        if drawn := charts.processor_charts(log, paths):
            views = timelines(log, tasks)
            entries.append(
                {"name": name, "summary": processor, "charts": drawn, "timelines": views}
            )
    return entries


def _sections(log: Log) -> dict[str, list[Group]]:
    roots = dict.fromkeys([*_SECTIONS, *(path.split("/")[0] for path in log.tables)])
    sections = {}
    processors = (log.summary or {}).get("processors", {}).values()
    of_tasks = {task["table"] for processor in processors for task in processor["tasks"].values()}
    others = [
        table
        for path, table in log.tables.items()
        if path not in of_tasks and not _OF_EVERY_PIECE.fullmatch(path)
    ]
    for root in roots:
        tables = [table for table in others if table.path.split("/")[0] == root]
        if not tables or root in _SHOWN_ELSEWHERE:
            continue
        share = root in ("devices", "commands", "light", "heat")
        groups = []
        for like in charts.like_tables(tables) if share else [[table] for table in tables]:
            names = [table.path.removeprefix(f"{root}/").replace("/", ".") for table in like]
            names[1:] = [name.rpartition(".")[2] for name in names[1:]]
            title = ", ".join(names if len(names) <= 4 else [names[0], "…", names[-1]])
            groups.append(Group(title, sum(map(len, like)), charts.table_charts(log, like)))
        sections[_SECTIONS.get(root, root)] = groups
    return sections


def _events(log: Log) -> tuple[list[Event], collections.Counter[str]]:
    """The first events of each kind, so that a flood of one cannot hide another."""
    counts: collections.Counter[str] = collections.Counter()
    shown = []
    for event in log.events():
        counts[event.kind] += 1
        if counts[event.kind] <= MOST_EVENTS_OF_A_KIND:
            shown.append(event)
    return sorted(shown, key=lambda event: event.t), counts


def _when(check: Check) -> str:
    if check.mode == "at_end":
        return "at the end" if check.until is None else f"at {duration(check.until)}"
    after = f", after {duration(check.after)}" if check.after else ""
    until = "" if check.until is None else f", until {duration(check.until)}"
    return f"{check.mode}{after}{until}"
