"""What `neohil survey` writes: a page, and two tables."""

from __future__ import annotations

import dataclasses
import io
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from rt_sim.analysis import Horizon
from rt_sim.analysis.sites import Chart, Survey
from rt_sim.geometry.mesh import Reals
from tools.report.relief import shaded, sky_figure
from tools.report.rendering import template

if TYPE_CHECKING:
    from rt_sim.scenario.schema.scenario import Scenario

_AZIMUTHS, _TRACK_POINTS = 720, 1440


@dataclasses.dataclass(frozen=True)
class Findings:
    site: tuple[float, float, float]
    """Its latitude, its longitude and the eye's height."""
    horizon: Horizon
    chart: Chart
    tracks: dict[str, tuple[Reals, Reals]]
    shares: dict[str, float]
    """Of the time in which each is seen from the site itself."""

    @classmethod
    def of(
        cls, survey: Survey, site: tuple[float, float, float], size: float, pixels: int, times: int
    ) -> Findings:
        eye = survey.eye(*site)
        moments = (np.arange(_TRACK_POINTS) + 0.5) * survey.duration / _TRACK_POINTS
        return cls(
            site,
            survey.horizon(*site, _AZIMUTHS),
            survey.chart(*site, size, pixels, times),
            {name: survey.track(name, eye, moments) for name in survey.targets},
            {n: float(survey.shares_seen(n, eye[None], moments)[0]) for n in survey.targets},
        )

    def horizon_csv(self) -> str:
        angles = np.degrees([self.horizon.azimuth, self.horizon.elevation])
        return _csv({"azimuth (deg)": angles[0], "elevation (deg)": angles[1]})

    def maps_csv(self) -> str:
        chart = self.chart
        columns = {
            "latitude (deg)": np.degrees(chart.latitude),
            "longitude (deg)": np.degrees(chart.longitude),
            "altitude (m)": chart.altitude,
            "filled": chart.is_filled,
            "lit": chart.lit,
            "earth": chart.earth,
        }
        is_ground = np.isfinite(chart.altitude)
        return _csv({name: each[is_ground] for name, each in columns.items() if each is not None})


def _csv(columns: dict[str, Any]) -> str:
    text, rows = io.StringIO(), np.column_stack([*columns.values()])
    np.savetxt(text, rows, "%.10g", ",", header=",".join(columns), comments="")
    return text.getvalue()


def page(scenario: Scenario, found: Findings) -> str:
    chart, body = found.chart, scenario.central_body
    assert body
    layers = {"altitude": chart.altitude, "lit": chart.lit, "earth": chart.earth}
    data = {
        "pixel": chart.pixel,
        "relief": shaded(chart.altitude, chart.pixel, chart.is_filled),
        "latitude": np.degrees(chart.latitude).round(5).tolist(),
        "longitude": np.degrees(chart.longitude).round(4).tolist(),
        "layers": {
            name: np.where(np.isfinite(each), each.round(3), np.array(None)).tolist()
            for name, each in layers.items()
            if each is not None
        },
    }
    return template("survey").render(
        scenario=scenario,
        source=body.source,
        found=found,
        place=[math.degrees(angle) for angle in found.site[:2]],
        sky=sky_figure(found.horizon, found.tracks),
        data=data,
    )
