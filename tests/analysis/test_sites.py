import math

import pytest

import rt_sim
from rt_sim.analysis import Survey


@pytest.mark.parametrize(("height", "size"), [(-3, 80), (math.nan, 80), (2, -80)])
def test_a_chart_under_the_ground_or_of_no_size_is_refused(height, size):
    body = {"shape": "ellipsoid", "extents": [200] * 3, "gravity": "none", "spin_period": 60}
    probe = {"mass": 1, "inertia": [1, 1, 1], "position": [0, 0, 900]}
    tables = {"sim": {"duration": 60}, "central_body": body, "vehicles": {"probe": probe}}
    with pytest.raises(rt_sim.InputError, match="a height of zero or more"):
        Survey(rt_sim.scenario_from(tables)).chart(0.4, 1.0, height, size, 3)
