"""A campaign's report, with its browser."""

from __future__ import annotations

import collections
import math
import warnings
from typing import Any

import numpy as np

from tools.campaign import maps
from tools.campaign.influence import share_explained
from tools.campaign.results import Results
from tools.campaign.tables import all_series
from tools.report.rendering import template

_PERCENTILES = (0, 5, 25, 50, 75, 95, 100)
_MOST_REASONS, _MOST_DRAWN = 50, 50_000
_MOST_TRACED = 2_000_000
"""Of the points of all cases' histories, that a page holds."""


def campaign_page(results: Results, opens_cases: bool = False) -> str:
    series, flown = all_series(results), results.is_flown
    causes = [each for each in series if each.name.startswith("inputs.")]
    effects = [each for each in series if each.name.startswith(("success", "metrics."))]
    verdicts = [each for each in series if each.name.startswith(("checks.", "criteria."))]
    reasons = collections.defaultdict(list)
    for case, reason in sorted(results.reasons.items()):
        reasons[reason].append(case)
    drawn = np.flatnonzero(flown)[:_MOST_DRAWN]
    data = {
        "series": [vars(each) | {"values": _listed(each.values[drawn])} for each in series],
        "influence": {
            "causes": [each.name for each in causes],
            "effects": [each.name for each in effects],
            "shares": [[share_explained(c.values, e.values) for c in causes] for e in effects],
        },
        "envelopes": _envelopes(results, drawn),
        "map": _map(results, drawn) if results.terrain else None,
        "opens_cases": opens_cases,
    }
    return template("campaign").render(
        campaign=results.facts["campaign"],
        summary=results.summary(),
        verdicts=[(each, int((each.values[flown] == 1).sum())) for each in verdicts],
        reasons=[*reasons.items()][:_MOST_REASONS],
        histograms=effects[1:] + causes,
        drawn=len(drawn),
        data=data,
    )


def _listed(values: Any) -> Any:
    return np.where(np.isfinite(values), values, np.array(None)).tolist()


def _rounded(values: Any) -> Any:
    """To a ten-thousandth of their range, which is finer than a plot and keeps the page small."""
    finite = values[np.isfinite(values)]
    spread = float(np.ptp(finite)) if len(finite) else 0.0
    return _listed(values.round(4 - math.floor(math.log10(spread))) if spread else values)


def _envelopes(results: Results, drawn: Any) -> list[dict[str, Any]]:
    sheet, (start, end) = results.sheets["envelopes"], results.facts["span"]
    keeps_cases = len(drawn) * sum(c.shape[0] for c in sheet.columns.values()) <= _MOST_TRACED
    with warnings.catch_warnings(action="ignore"):  # Of a time at which no case has a value.
        return [
            {
                "name": name,
                "unit": column.unit,
                "meaning": column.meaning,
                "t": np.linspace(start, end, column.shape[0]).tolist(),
                "bands": _listed(np.nanpercentile(sheet.values[name], _PERCENTILES, axis=0)),
                "cases": _rounded(sheet.values[name][drawn]) if keeps_cases else None,
            }
            for name, column in sheet.columns.items()
        ]


def _map(results: Results, drawn: Any) -> dict[str, Any]:
    names, inputs = results.facts["campaign"]["map"], results.sheets["inputs"].columns
    return {
        **{key: _listed(results.terrain[key].round(4)) for key in ("across", "up", "heights")},
        **{key: _listed(maps.on_the_map(results, key)[drawn].T) for key in ("touch", "rest")},
        "displacement": _listed(maps.displacements(results)[drawn]),
        "time": f"metrics.{names['time']}",
        "axes": [f"{names[key]} ({inputs[names[key]].unit})" for key in ("across", "up")],
    }
