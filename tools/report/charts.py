"""The report's plots against time, as data that page.js draws. Any table of the log gets some."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from rt_sim.runtime.checks import CheckResult, window_of
from rt_sim.runtime.log_reader import Log, Table
from rt_sim.runtime.log_series import is_held, series
from rt_sim.scenario.criteria import criterion_of
from rt_sim.scenario.expressions import PART_NAMES, compile_expression
from rt_sim.scenario.schema.checks import Check
from rt_sim.scenario.terms import Term
from tools.report.thinning import Curves, Floats

MOST_PARTS = 36
"""A column with more parts than this is plotted only in part."""


@dataclasses.dataclass
class Line:
    name: str
    t: Floats
    y: Floats
    steps: bool = False


@dataclasses.dataclass
class Chart:
    title: str
    meaning: str
    unit: str
    lines: list[Line]
    logical: bool = False
    limits: list[float] = dataclasses.field(default_factory=list)
    window: tuple[float, float] | None = None
    """Where the limits apply; the plot is scaled to what lies in it."""
    mark: tuple[float, float] | None = None


def table_charts(log: Log, tables: list[Table]) -> list[Chart]:
    """A chart for each column. Several like tables, such as thrusters, share each chart."""
    charts: dict[tuple[str, str], Chart] = {}
    for table in tables:
        owner = table.path.rpartition("/")[2]
        for column, lines in _table_lines(log, table):
            shared = len(tables) > 1 and len(lines) == 1
            title = column if shared or len(tables) == 1 else f"{owner}: {column}"
            if shared:
                lines[0].name = owner
            blank = Chart(title, table.meanings[column], table.units[column], [])
            blank.logical = table.dtype[column].base.kind == "b"
            charts.setdefault((column, title), blank).lines += lines
    return list(charts.values())


def _table_lines(log: Log, table: Table) -> Iterator[tuple[str, list[Line]]]:
    kinds = {name: table.dtype[name] for name in table.dtype.names or () if name != "t"}
    parts = {n: _part_names(n, k.shape) for n, k in kinds.items() if k.base.kind in "biuf"}
    if not parts or not len(table):
        return
    curves = Curves(sum(map(len, parts.values())), log.end_time)
    for block in table.blocks():
        columns = [block[name].reshape(len(block), -1).T[:MOST_PARTS] for name in parts]
        curves.add(block["t"], np.ascontiguousarray(np.concatenate(columns, dtype=float)))
    held, first = is_held(table.path), 0
    for name, labels in parts.items():
        steps = held or kinds[name].base.kind != "f"
        drawn = (
            curves.curve(first + i, log.end_time if held else None) for i in range(len(labels))
        )
        yield name, [Line(label, *curve, steps) for label, curve in zip(labels, drawn, strict=True)]
        first += len(labels)


def _part_names(name: str, shape: tuple[int, ...]) -> list[str]:
    if shape == (3,) or (shape == (4,) and "attitude" in name):
        return list(PART_NAMES[shape])
    return ["".join(f"[{i}]" for i in index) or name for index in np.ndindex(shape)][:MOST_PARTS]


def check_chart(log: Log, check: Check, result: CheckResult) -> Chart | None:
    """The check's expression through the whole run, with its limits and window."""
    try:
        criterion = criterion_of(check, log.tables)
    except ValueError:
        return None
    size = criterion.unit_size
    line = _term_line(log, criterion.term, result.name, 1 / size)
    chart = Chart(result.name, f"{check.mode.replace('_', ' ')} {criterion.wanted}", "", [line])
    chart.unit, chart.logical = criterion.unit, criterion.term.logical
    chart.window = window_of(log, check)
    if check.limits:
        chart.limits = [x / size for x in (criterion.low, criterion.high) if math.isfinite(x)]
    if result.time is not None and result.value is not None and math.isfinite(result.value):
        chart.mark = (result.time, result.value / size)
    return chart if len(line.t) else None


def timing_charts(log: Log, speed: float | None) -> list[Chart]:
    period = speed and 1e3 / (log.attributes["rate"] * speed)
    cost = _rescaled(log, "frame cost", "timing.frame", "ms", 1e3, period)
    late = _rescaled(log, "lateness", "timing.lateness", "ms", 1e3)
    overrun = _rescaled(log, "overrun", "timing.overrun", "", 1)
    return [*cost, *(chart for chart in late + overrun if chart.lines[0].y.any())]


def processor_charts(log: Log) -> list[Chart]:
    return [
        *_rescaled(log, "load", "processor.load", "%", 100, limit=100),
        *_rescaled(log, "command delay", "processor.delay", "ms", 1e3),
        *(
            chart
            for column in ("missed", "skipped")
            for chart in _rescaled(log, column, f"processor.{column}", "", 1)
            if chart.lines[0].y.any()
        ),
    ]


def _rescaled(
    log: Log, title: str, name: str, unit: str, scale: float, limit: float | None = None
) -> list[Chart]:
    """A chart of one quantity in a handier unit, or none if the log lacks it."""
    try:
        term = compile_expression(name, log.tables)
    except ValueError:
        return []
    table, column = name.split(".")
    line = _term_line(log, term, title, scale)
    meaning = log.tables[table].meanings[column]
    chart = Chart(title, meaning, unit, [line], term.logical, [limit] if limit else [])
    return [chart] if len(line.t) else []


def _term_line(log: Log, term: Term, name: str, scale: float) -> Line:
    curves = Curves(1, log.end_time)
    for t, values in series(log, term, 0.0, math.inf):
        curves.add(t, values[None] * scale)
    held = all(map(is_held, term.tables))
    return Line(name, *curves.curve(0, log.end_time if held else None), held or term.logical)


def like_tables(tables: list[Table]) -> list[list[Table]]:
    """Tables in groups that lie in one folder of the log and have the same columns."""
    groups: dict[Any, list[Table]] = {}
    for table in tables:
        key = (table.path.rpartition("/")[0], table.dtype, tuple(table.units.values()))
        groups.setdefault(key, []).append(table)
    return list(groups.values())
