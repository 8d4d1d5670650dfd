"""Gathers the report from a log alone, and fills in page.html, which escapes all text."""

import collections
import dataclasses
import importlib.resources
import importlib.util
import os
import tomllib
from pathlib import Path
from typing import Any

import jinja2

from rt_sim.core.errors import InputError
from rt_sim.runtime.checks import CheckResult, checks_of, judge
from rt_sim.runtime.log_reader import Event, Log
from rt_sim.scenario.schema.checks import Check
from tools.report import charts
from tools.report.charts import Chart
from tools.report.gallery import gallery_of
from tools.report.packing import pack
from tools.report.scene import scene_of

MOST_EVENTS_OF_A_KIND = 200
_SECTIONS = {
    "truth": "Truth",
    "links": "Joints",
    "tethers": "Tethers",
    "devices": "Devices",
    "commands": "Commands",
    "telemetry": "Telemetry",
    "ground": "Ground commands",
}
_SHOWN_ELSEWHERE = ("events", "images", "timing", "processor")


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

    with Log(log_path) as log:
        context = _gather(log)
        scene = scene_of(log)
        page = _template().render(
            context,
            log=log,
            number_of=number_of,
            # The template asks for this last, once every chart has its number.
            data=lambda: pack({"charts": drawn, "scene": scene, "end": log.end_time}),
        )
    _save(Path(html_path), page)
    return [row["result"] for row in context["checks"]]


def _gather(log: Log) -> dict[str, Any]:
    checks: list[dict[str, Any]] = []
    for name, check in checks_of(log).items():
        result = judge(log, name, check)
        chart = charts.check_chart(log, check, result)
        checks.append({"check": check, "result": result, "chart": chart})
    events, event_counts = _events(log)
    shape = log.shape()
    speed = tomllib.loads(log.bench_toml).get("speed")
    speed = speed if isinstance(speed, int | float) else None
    return {
        "run": log.attributes,
        "scenario": tomllib.loads(log.scenario_toml),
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
        "galleries": [gallery_of(log, camera) for camera in log.cameras],
        "sections": _sections(log),
        "events": events,
        "event_counts": event_counts,
        "timing_charts": charts.timing_charts(log, speed),
        "processor_charts": charts.processor_charts(log),
    }


def _sections(log: Log) -> dict[str, list[Group]]:
    roots = dict.fromkeys([*_SECTIONS, *(path.split("/")[0] for path in log.tables)])
    sections = {}
    for root in roots:
        tables = [table for path, table in log.tables.items() if path.split("/")[0] == root]
        if not tables or root in _SHOWN_ELSEWHERE:
            continue
        share = root in ("devices", "commands")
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


def _template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(number=_number, duration=_duration, vector=_vector, when=_when)
    ours = importlib.resources.files(__package__)
    # Only plotly's script is needed, and to import the package would take longer than the report.
    plotly = importlib.util.find_spec("plotly")
    assert plotly and plotly.origin
    script = Path(plotly.origin).parent / "package_data" / "plotly.min.js"
    assets = {name: (ours / f"page.{name}").read_text("utf-8") for name in ("css", "js")}
    source = (ours / "page.html").read_text("utf-8")
    return environment.from_string(source, {**assets, "plotly": script.read_text("utf-8")})


def _number(value: Any, digits: int = 4) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value or "–")


def _vector(parts: Any) -> str:
    return ", ".join(_number(part, 6) for part in parts)


def _when(check: Check) -> str:
    if check.mode == "at_end":
        return "at the end" if check.until is None else f"at {_duration(check.until)}"
    after = f", after {_duration(check.after)}" if check.after else ""
    until = "" if check.until is None else f", until {_duration(check.until)}"
    return f"{check.mode}{after}{until}"


def _duration(seconds: Any) -> str:
    if not isinstance(seconds, int | float):
        return "–"
    units = (("h", 3600, 2), ("min", 60, 2), ("s", 1, 1), ("ms", 1e-3, 1), ("µs", 1e-6, 0))
    unit, size = next((u, size) for u, size, least in units if abs(seconds) >= least * size)
    return f"{seconds / size:.4g} {unit}" if seconds else "0 s"


def _save(path: Path, page: str) -> None:
    """All or nothing, so that an earlier report survives a full disk."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_text(page, "utf-8", errors="backslashreplace")
        draft.replace(path)
    except OSError as error:
        if draft.exists():
            draft.unlink()
        raise InputError(f"cannot write the report: {error.strerror}", file=path) from None
