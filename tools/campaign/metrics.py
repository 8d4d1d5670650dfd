"""What is measured of a case, from its log."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from rt_sim.engine.rows import EVENTS
from rt_sim.runtime.log_format import SAME_TIME
from rt_sim.runtime.log_reader import Log
from rt_sim.runtime.log_series import series
from rt_sim.scenario.criteria import si_unit_of
from rt_sim.scenario.expressions import Columns, compile_expression
from rt_sim.scenario.schema.base import look_up, under
from rt_sim.scenario.schema.scenario import Scenario
from rt_sim.scenario.terms import PLAIN, Term, Values
from rt_sim.scenario.text import did_you_mean
from tools.campaign.parcel import Parcel
from tools.campaign.sampling import Column
from tools.campaign.schema import Metric

_OTHER_KINDS = ("condition", "print", "deadline miss", "checkpoint", "joined", "notice")
_REDUCERS = {"most": np.max, "least": np.min, "mean": np.mean}


class Gauges:
    """A campaign's metrics and envelopes, for one set of tables. Raises Refusal for a mistake."""

    def __init__(self, parcel: Parcel, scenario: Scenario, tables: Mapping[str, Columns]):
        self._metrics = {name: Metric.model_validate(each) for name, each in parcel.metrics.items()}
        self._times = np.linspace(*parcel.span, parcel.envelope_points)
        self._terms: dict[str, Term] = {}
        self._envelopes: dict[str, Term] = {}
        self.columns: dict[str, dict[str, Column]] = {"metrics": {}, "envelopes": {}}
        for name, metric in self._metrics.items():
            with under("metrics", name):
                self.columns["metrics"][name] = self._prepare(name, metric, scenario, tables)
        for name, text in parcel.envelopes.items():
            with under("envelopes", name):
                term = self._envelopes[name] = _compiled(text, tables, is_single=True)
            self.columns["envelopes"][name] = Column(
                _unit(term, text, tables), self._times.shape, (), text
            )

    @property
    def paths(self) -> set[str]:
        terms = (*self._terms.values(), *self._envelopes.values())
        return {path for term in terms for path in term.tables}

    def read(self, log: Log) -> dict[str, dict[str, Any]]:
        return {
            "metrics": {name: self._measure(log, name) for name in self._metrics},
            "envelopes": {name: self._trace(log, term) for name, term in self._envelopes.items()},
        }

    def _prepare(
        self, name: str, metric: Metric, scenario: Scenario, tables: Mapping[str, Columns]
    ) -> Column:
        measure = metric.measure
        text = getattr(metric, measure)
        meaning = f"{measure.replace('_', ' ')} {text}"
        with under(measure):
            if measure == "ending":
                look_up(text, scenario.endings, "ending")
            elif not metric.is_expression and text not in (*EVENTS, *_OTHER_KINDS):
                raise ValueError(
                    f"is no kind of event; {did_you_mean(text, EVENTS + _OTHER_KINDS)}"
                )
            elif text == "deadline miss" and (metric.events or metric.after or metric.containing):
                raise ValueError(
                    'the log has an event for only some misses; use count = "processor.missed", '
                    'or first = "t" with where = "processor.missed"'
                )
            if not metric.is_expression:
                return Column("s" if measure == "event_time" else "", meaning=meaning)
        with under("where"):
            gate = _compiled(metric.where, tables, is_logical=True) if metric.where else None
        with under(measure):
            term = _compiled(text, tables, is_logical=measure == "count", beside=gate)
        self._terms[name] = _gated(term, gate)
        return Column(
            _unit(term, text, tables),
            term.shape,
            (),
            meaning + f" where {metric.where}" * bool(gate),
        )

    def _measure(self, log: Log, name: str) -> Any:
        metric = self._metrics[name]
        end = log.end_time if metric.until is None else min(metric.until, log.end_time)
        if metric.ending:
            return float((log.summary or {}).get("ending") == metric.ending)
        if not metric.is_expression:
            times = [
                event.t
                for event in log.events()
                if event.kind == (metric.events or metric.event_time)
                and metric.containing in f"{event.source} {event.text}"
                and metric.after <= event.t <= end
            ]
            return float(len(times)) if metric.events else min(times, default=math.nan)
        term, shape = self._terms[name], self.columns["metrics"][name].shape
        rows = _in_order(log, term, metric.after, end)[1]
        values = rows[rows[:, 0] == 1, 1:].reshape(-1, *shape)
        if metric.count:
            return float((values == 1).sum())
        if not len(values):
            return np.full(shape, np.nan).tolist()
        if reducer := _REDUCERS.get(metric.measure):
            return reducer(values, axis=0).tolist()  # type: ignore[operator]
        return values[0 if metric.first else -1].tolist()

    def _trace(self, log: Log, term: Term) -> list[float]:
        """Its latest value at each time. A run that an ending stopped keeps its last."""
        t, values = _in_order(log, term, 0.0, log.end_time)
        counts = np.searchsorted(t, self._times + SAME_TIME, "right")
        return [*map(float, np.append(np.nan, values)[counts])]


def _in_order(log: Log, term: Term, start: float, end: float) -> tuple[Values, Values]:
    """Its times and values. Of several tables of commands, a series gives one after another."""
    blocks = [(np.zeros(0), np.zeros((0, *term.shape))), *series(log, term, start, end)]
    t, values = (np.concatenate(each) for each in zip(*blocks, strict=True))
    order = np.argsort(t, kind="stable")
    return t[order], values[order]


def _compiled(
    text: str,
    tables: Mapping[str, Columns],
    *,
    is_single: bool = False,
    is_logical: bool = False,
    beside: Term | None = None,
) -> Term:
    term = compile_expression(text, tables)
    if not (term.tables or beside):
        raise ValueError("must follow some logged quantity")
    if is_logical and not term.logical:
        raise ValueError("must be true or false, as a comparison is")
    if term.shape and (is_single or is_logical or len(term.shape) > 1):
        raise ValueError("must be one number; use norm(...), or pick one part with [0]")
    return term


def _gated(term: Term, gate: Term | None) -> Term:
    """Its values, after one that says whether they count."""

    def compute(rows: Any) -> Values:
        values = np.broadcast_to(term.compute(rows), (len(rows.t), *term.shape))
        opens = np.broadcast_to(gate.compute(rows) if gate else 1.0, len(rows.t))
        return np.column_stack([opens, values])

    tables = term.tables | gate.tables if gate else term.tables
    return dataclasses.replace(
        term, compute=compute, shape=(1 + math.prod(term.shape),), tables=tables
    )


def _unit(term: Term, text: str, tables: Mapping[str, Columns]) -> str:
    """A column's own, since a dimension cannot tell J from N*m."""
    for path in term.tables:
        if unit := tables[path].units.get(text.strip().removeprefix(f"{path.replace('/', '.')}.")):
            return unit
    return si_unit_of(term.dimension or PLAIN)
