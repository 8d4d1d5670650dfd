"""Questions about a scene: its horizon, its limb, the light on a panel, and what was imaged.

docs/scene-analysis.md describes them. Places and directions are in the central body's frame.
"""

from rt_sim.analysis.coverage import Coverage, coverage, shape_of
from rt_sim.analysis.gravity import gravity_field
from rt_sim.analysis.light import PanelLight, panel_light
from rt_sim.analysis.outline import Horizon, Limb, horizon, limb
from rt_sim.analysis.sites import Chart, Survey

__all__ = [
    "Chart",
    "Coverage",
    "Horizon",
    "Limb",
    "PanelLight",
    "Survey",
    "coverage",
    "gravity_field",
    "horizon",
    "limb",
    "panel_light",
    "shape_of",
]
