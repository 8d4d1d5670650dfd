import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.devices.rig import SKEW, block, probe, quaternion, record, rotation


def tracker(**keys):
    return {"tracker": {"type": "star_tracker", **keys}}


def test_a_skew_mounting_through_two_whole_turns_is_right_and_continuous():
    spin, start = np.array([0.6, 0.9, -0.7]), Rotation.from_rotvec([0.2, 1.1, 0.4])
    sim = probe(
        tracker(attitude=quaternion(SKEW)),
        inertia=[0.5, 0.5, 0.5],
        attitude=quaternion(start),
        angular_velocity=spin.tolist(),
    )
    rows = record(sim, 10, "tracker")
    expected = start * Rotation.from_rotvec(np.outer(rows["t"], spin)) * SKEW
    assert rows["valid"].all()
    assert (rotation(rows["attitude"]) * expected.inv()).magnitude().max() < 1e-8
    assert np.abs(np.diff(rows["attitude"], axis=0)).max() < 0.01


def test_cross_and_roll_noise_lie_in_the_trackers_own_frame():
    sim = probe(tracker(attitude=quaternion(SKEW), cross_noise="5 arcsec", roll_noise="40 arcsec"))
    errors = (SKEW.inv() * rotation(record(sim, 100, "tracker")["attitude"])).as_rotvec()
    assert np.degrees(errors.std(axis=0)) * 3600 == pytest.approx([5, 5, 40], rel=0.03)
    assert np.abs(np.corrcoef(errors.T) - np.eye(3)).max() < 0.04


def sweep(keys, tables, position=(0, 0, 0)):
    """The tracker's validity as its boresight swings from +z toward +x, a degree a second."""
    sim = probe(
        tracker(rate=10, **keys),
        inertia=[0.5, 0.5, 0.5],
        position=list(position),
        angular_velocity=[0, "1 deg/s", 0],
        tables=tables,
    )
    rows = record(sim, 180, "tracker")
    return rows["t"][~rows["valid"]], rows


def test_the_sun_blinds_it_within_the_exclusion_angle():
    blind, rows = sweep({"sun_exclusion": "30 deg"}, {"sun": {"direction": [1, 0, 0]}})
    assert (blind.min(), blind.max()) == pytest.approx((60, 120), abs=0.11)
    assert (rows["attitude"][~rows["valid"]] == [1, 0, 0, 0]).all()


def test_a_sun_behind_the_body_does_not_blind_it(tmp_path):
    tables = block(tmp_path, gravity="none") | {"sun": {"direction": [1, 0, 0]}}
    assert not sweep({"sun_exclusion": "30 deg"}, tables, (-400, 10, 5))[0].size


@pytest.mark.parametrize("distance", [101, 400, 20_000])
def test_the_true_limb_blinds_it_from_near_and_far(tmp_path, distance):
    tables = block(tmp_path, gravity="none")
    blind, _ = sweep({"body_exclusion": "20 deg"}, tables, (-distance, 0, 0))
    limb = np.degrees(np.arctan2(50, distance - 100))
    edges = (max(70 - limb, 0), min(110 + limb, 180))
    assert (blind.min(), blind.max()) == pytest.approx(edges, abs=0.3)
    assert np.diff(blind).max() < 0.11


def test_on_the_ground_it_sees_the_sky(tmp_path):
    blind, _ = sweep({"body_exclusion": "25 deg"}, block(tmp_path, gravity="none"), (0, 0, 50.5))
    assert blind.min() == pytest.approx(65.3, abs=0.3)


@pytest.mark.parametrize(("limit", "valid"), [("0.99 deg/s", False), ("1.01 deg/s", True)])
def test_a_high_rate_blinds_it(limit, valid):
    assert (sweep({"max_rate": limit}, {})[1]["valid"] == valid).all()


def test_with_no_error_keys_nothing_blinds_it(tmp_path):
    tables = block(tmp_path, gravity="none") | {"sun": {"direction": [0, 0, 1]}}
    assert not sweep({}, tables, (-400, 0, 0))[0].size
