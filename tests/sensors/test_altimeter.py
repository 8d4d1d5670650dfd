import numpy as np
import pytest

from rt_sim.core.errors import InputError
from tests.devices.rig import block, probe, record


def ranges(folder, seconds=0, direction=(3, 2, -6), **keys):
    """From 60 m above a flat top: 70 m along the usual beam, at 31 degrees of incidence."""
    device = {"type": "altimeter", "position": [1, 0, -2], "direction": list(direction), **keys}
    sim = probe({"laser": device}, position=[-9, 4, 112], tables=block(folder, gravity="none"))
    return record(sim, seconds, "laser")


def test_a_slant_range_from_its_mounting(tmp_path):
    assert ranges(tmp_path)[["range", "valid"]].tolist() == [(pytest.approx(70, abs=1e-10), True)]


def test_it_follows_a_turning_body(tmp_path):
    sim = probe(
        {"laser": {"type": "altimeter", "direction": [-1, 0, 0]}},
        position=[300, 0, 7],
        tables=block(tmp_path, gravity="none", spin_period="360 s"),
    )
    rows = record(sim, 30, "laser")
    assert rows["range"] == pytest.approx(300 - 100 / np.cos(np.radians(rows["t"])), abs=1e-9)


@pytest.mark.parametrize(
    ("key", "inside", "outside"),
    [("max_range", 70.1, 69.9), ("min_range", 69.9, 70.1), ("max_incidence", "32 deg", "30 deg")],
)
def test_its_limits(tmp_path, key, inside, outside):
    assert ranges(tmp_path, **{key: inside})["valid"].all()
    assert ranges(tmp_path, **{key: outside})[["range", "valid"]].tolist() == [(0, False)]


def test_a_beam_that_misses_is_not_valid(tmp_path):
    assert ranges(tmp_path, direction=(1, 0, 0))[["range", "valid"]].tolist() == [(0, False)]


def test_bias_noise_and_resolution(tmp_path):
    rows = ranges(tmp_path, 100, bias=1.5, noise=0.3, relative_noise=0.4 / 70, resolution=0.05)
    assert (rows["range"].mean(), rows["range"].std()) == pytest.approx((71.5, 0.5), abs=0.015)
    assert rows["range"] * 20 == pytest.approx((rows["range"] * 20).round())


def test_crossed_limits_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"laser\.max_range: must be more than min_range"):
        ranges(tmp_path, min_range=50, max_range=20)
