"""The report's plots against time, as data that page.js draws. Any table of the log gets some."""

import dataclasses
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from rt_sim.runtime.checks import CheckResult, window_of
from rt_sim.runtime.log_reader import Log, Table
from rt_sim.runtime.log_series import is_held, series
from rt_sim.scenario.criteria import criterion_of
from rt_sim.scenario.expressions import PART_NAMES
from rt_sim.scenario.schema.checks import Check
from rt_sim.scenario.terms import Term
from rt_sim.scenario.unit_names import measure_of
from tools.report.thinning import BINS, Curves, Floats, highest_and_mean

_TRUTH = ["false", "true"]
_UNRELATED = ("touches/", "ejecta/fates")
"""Their rows are not samples of one quantity, so no line joins them."""
_MOST_DOTS = 2500
_MOST_SEARCHES, _MOST_ITERATIONS = 12, 10_000
FINELY_DRAWN_COLUMNS = 500
MOST_PARTS = 36
"""A column with more parts than this is plotted only in part."""


@dataclasses.dataclass
class Line:
    name: str
    t: Floats
    y: Floats
    steps: bool = False
    is_whole: bool = False
    """Its table has rows from the run's start to its end, near enough."""
    dots: bool = False


@dataclasses.dataclass
class Chart:
    title: str
    meaning: str
    unit: str
    lines: list[Line]
    words: list[str] = dataclasses.field(default_factory=list)
    """What the values 0, 1, 2, ... stand for, if they are not numbers."""
    limits: list[float] = dataclasses.field(default_factory=list)
    window: tuple[float, float] | None = None
    """Where the limits apply; the plot is scaled to what lies in it."""
    mark: tuple[float, float] | None = None
    logarithmic: bool = False
    across: str = ""
    """What its lines' `t` counts, if that is not the time."""

    @property
    def constant(self) -> list[float | str] | None:
        """The value of each line, if each has just one from the run's start to its end."""
        steady = all(len(line.y) == 2 and line.y[0] == line.y[1] for line in self.lines)
        whole = steady and all(line.is_whole for line in self.lines)
        if not whole:
            return None
        named: dict[float, str] = dict(enumerate(self.words))
        return [named.get(line.y[0], line.y[0]) for line in self.lines]


def table_charts(log: Log, tables: list[Table]) -> list[Chart]:
    """A chart for each column. Several like tables, such as thrusters, share each chart."""
    if len(tables) == 1 and "iteration" in tables[0].units and len(tables[0]):
        return _search_charts(tables[0])
    charts: dict[tuple[str, str], Chart] = {}
    for table in tables:
        owner = table.path.rpartition("/")[2]
        for column, lines in _table_lines(log, table):
            shared = len(tables) > 1 and len(lines) == 1
            title = column if shared or len(tables) == 1 else f"{owner}: {column}"
            if shared:
                lines[0].name = owner
            blank = Chart(title, table.meanings[column], table.units[column], [])
            is_logical = table.dtype[column].base.kind == "b"
            blank.words = _TRUTH if is_logical else table.choices.get(column, [])
            charts.setdefault((column, title), blank).lines += lines
    return list(charts.values())


def _search_charts(table: Table) -> list[Chart]:
    """Against the iteration, with a line for each time that its count begins again."""
    rows, charts = table.read(0, _MOST_ITERATIONS), []
    counts = rows["iteration"].astype(float)
    searches = np.split(rows, np.flatnonzero(np.diff(counts) <= 0) + 1)[:_MOST_SEARCHES]
    for name in table.units:
        if name not in ("t", "iteration") and not table.dtype[name].shape:
            lines = [
                Line(f"from {each['t'][0]:g} s", 1.0 * each["iteration"], 1.0 * each[name])
                for each in searches
            ]
            chart = Chart(name, table.meanings[name], table.units[name], lines, across="iteration")
            chart.logarithmic = bool(0 < 1e3 * float(rows[name].min()) < rows[name].max())
            charts.append(chart)
    return charts


def _table_lines(log: Log, table: Table) -> Iterator[tuple[str, list[Line]]]:
    kinds = {name: table.dtype[name] for name in table.dtype.names or () if name != "t"}
    parts = {n: _part_names(n, k.shape) for n, k in kinds.items() if k.base.kind in "biuf"}
    if not parts or not len(table):
        return
    if table.path.startswith(_UNRELATED):
        rows = table.read(0, None, 1 + len(table) // _MOST_DOTS)
        for name, labels in parts.items():
            each = zip(labels, rows[name].reshape(len(rows), -1).T.astype(float), strict=False)
            yield name, [Line(label, rows["t"], y, dots=True) for label, y in each]
        return
    curves = Curves(sum(map(len, parts.values())), log.end_time, _bins(log))
    for block in table.blocks():
        columns = [block[name].reshape(len(block), -1).T[:MOST_PARTS] for name in parts]
        curves.add(block["t"], np.ascontiguousarray(np.concatenate(columns, dtype=float)))
    # A command is drawn where it was given: held on, a pulse's length would look like a burn.
    regular = not table.path.startswith(("commands/", "ground/"))
    whole = table.time_of(len(table) - 1) - table.time_of(0) > 0.98 * log.end_time
    drawn = (curves.curve(index, regular) for index in itertools.count())
    for name, labels in parts.items():
        steps = not regular or kinds[name].base.kind != "f"
        yield name, [Line(label, *next(drawn), steps, whole) for label in labels]


def _bins(log: Log) -> int:
    """Fewer for a log of very many columns, such as a long chain's, so the page stays small."""
    columns = sum(table.dtype.itemsize // 8 for table in log.tables.values())
    return max(min(BINS, BINS * FINELY_DRAWN_COLUMNS // columns), BINS // 10)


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
    chart.unit, chart.words = criterion.unit, _TRUTH if criterion.term.logical else []
    chart.window = window_of(log, check)
    if check.limits:
        chart.limits = [x / size for x in (criterion.low, criterion.high) if math.isfinite(x)]
    if result.time is not None and result.value is not None and math.isfinite(result.value):
        chart.mark = (result.time, result.value / size)
    return chart if len(line.t) else None


def _term_line(log: Log, term: Term, name: str, scale: float) -> Line:
    curves = Curves(1, log.end_time)
    for t, values in series(log, term, 0.0, math.inf):
        curves.add(t, values[None] * scale)
    if not all(map(is_held, term.tables)):
        return Line(name, *curves.curve(0), term.logical)
    t, y = curves.points(0)
    return Line(name, np.append(t, np.maximum(t[-1:], log.end_time)), np.append(y, y[-1:]), True)


def timing_charts(log: Log, speed: float | None) -> list[Chart]:
    """`speed` is the bench's multiple of the wall clock, or None if it is unpaced."""
    period = [1e3 / (log.attributes["rate"] * speed)] if speed else []
    charts = _load_chart(log, "timing", "frame", "frame cost", "ms", period)
    if speed:
        charts += _load_chart(log, "timing", "lateness", "lateness", "ms", period)
    for chart in charts:
        chart.logarithmic = True
    return charts


def processor_charts(log: Log, tables: dict[str, str]) -> list[Chart]:
    """`tables` has the path of each task's. Several tasks share a chart, with their highest."""
    charts = []
    for column, title, unit, limits in (
        ("load", "load", "%", [100.0]),
        ("delay", "delay", "ms", []),
    ):
        each = {
            task: chart
            for task, path in tables.items()
            for chart in _load_chart(log, path, column, title, unit, limits)
        }
        charts += list(each.values())[:1]
        if len(each) > 1:
            charts[-1].lines = [dataclasses.replace(c.lines[0], name=n) for n, c in each.items()]
    return charts


def _load_chart(
    log: Log, path: str, column: str, title: str, unit: str, limits: list[float]
) -> list[Chart]:
    """The highest and the mean in each stretch of the run; no chart if the log lacks the column."""
    table = log.tables.get(path)
    if not table or column not in table.units:
        return []
    blocks = ((block["t"], block[column] / measure_of(unit).size) for block in table.blocks())
    t, highest, mean = highest_and_mean(blocks, log.end_time)
    lines = [Line("highest", t, highest), Line("mean", t, mean)]
    return [Chart(title, table.meanings[column], unit, lines, limits=limits)]


def like_tables(tables: list[Table]) -> list[list[Table]]:
    """Tables in groups that lie in one folder of the log and have the same columns."""
    groups: dict[Any, list[Table]] = {}
    for table in tables:
        key = (table.path.rpartition("/")[0], table.dtype, tuple(table.units.values()))
        groups.setdefault(key, []).append(table)
    return list(groups.values())
