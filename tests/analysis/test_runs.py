"""Coverage and the light on panels, from a log."""

import math

import numpy as np
import pytest
import tomli_w

import rt_sim
from rt_sim import analysis
from rt_sim.core.errors import InputError
from rt_sim.runtime.recording import Recording
from tools.report.page import write_report

PANEL = {"type": "solar_panel", "width": 2, "height": 1, "efficiency": 0.3}
PROBE = {
    "mass": 10,
    "inertia": [1, 1, 1],
    "position": [1e5, 0, 0],
    # The box stands between the Sun and a quarter of the first panel.
    "collider": {"box": [0.2, 3, 0.5], "position": [2, 0, 0.75]},
    "devices": {
        "eye": {"type": "camera", "direction": [-1, 0, 0], "width": 60, "height": 60, "fx": 25_000},
        "wing": PANEL | {"direction": [1, 0, 0]},
        "tail": PANEL | {"position": [0, 5, 0], "direction": [3, 4, 0]},
    },
}
SCENARIO = {
    "sim": {"rate": 10, "duration": 60},
    "central_body": {
        "shape": "ellipsoid",
        "extents": [200] * 3,
        "gravity": "none",
        "spin_period": 60,
    },
    "sun": {"direction": [1, 0, 0], "distance": "1.4 au"},
    "vehicles": {"probe": PROBE},
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("survey")
    (folder / "survey.toml").write_text(tomli_w.dumps(SCENARIO))
    with rt_sim.start(folder / "survey.toml", out=folder / "run") as testbed:
        testbed.run_for(60)
    return folder / "run"


def test_one_image_covers_a_cap_and_a_whole_turn_covers_a_belt(run):
    angle = math.radians(50)
    with Recording(run) as log:
        one, turn = (analysis.coverage(log, "probe.eye", None, angle, n) for n in (1, None))
        with pytest.raises(InputError, match=r"no camera 'probe\.ey'; did you mean .*probe\.eye"):
            analysis.coverage(log, "probe.ey")
        with pytest.raises(InputError, match="max_angle: must be in radians"):
            analysis.coverage(log, "probe.eye", max_angle=50)
    assert one.areas.sum() == pytest.approx(4e4 * math.pi, rel=1e-3)
    assert (one.share(), turn.share()) == pytest.approx(
        ((1 - math.cos(angle)) / 2, math.sin(angle)), rel=0.01
    )
    assert one.resolution.min() == pytest.approx(99_900 / 25_000, rel=1e-3)
    assert one.share(finer_than=4 / math.sqrt(0.8)) == pytest.approx(0.1, rel=0.03)
    assert (turn.images, turn.looks.max()) == (61, 18)
    assert np.isinf(turn.resolution[turn.looks == 0]).all()


def test_a_panels_lit_share(run):
    with Recording(run) as log:
        panels = analysis.panel_light(log)
    assert panels["probe.wing"] == pytest.approx([0.75] * 3)
    assert panels["probe.tail"] == pytest.approx([1, 1, 0.6])


def test_the_report_has_them_all(run):
    write_report(run, run / "report.html")
    page = (run / "report.html").read_text()
    for words in (
        "probe.eye: coverage",
        "probe.eye: limb",
        "probe: horizon",
        "probe.wing</b><td>75<",
    ):
        assert words in page
