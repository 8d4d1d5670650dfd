import allantools
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.devices.rig import MASS, SKEW, block, probe, quaternion, record

SPHERE = [0.5, 0.5, 0.5]
SPIN = np.array([0.3, -0.2, 0.5])


def allan(rows, column, rate, taus):
    """By allantools, as the root mean square of the three axes."""
    rates = rows[column] * rate
    each = [allantools.oadev(axis, rate=rate, data_type="freq", taus=taus)[1] for axis in rates.T]
    return np.sqrt(np.mean(np.square(each), axis=0))


def still(rate, seconds, **errors):
    return record(probe({"imu": {"type": "imu", **errors}}, rate=rate), seconds, "imu")


@pytest.mark.parametrize("rate", [1, 200])
def test_white_noise_alone_has_no_random_walk(rate):
    rows = still(rate, 40_000 / rate, gyro_white_noise=2e-5, accel_white_noise=3e-4)
    taus = np.array([1, 10, 100]) / rate
    assert allan(rows, "delta_angle", rate, taus) == pytest.approx(2e-5 / np.sqrt(taus), rel=0.05)
    assert allan(rows, "delta_velocity", rate, taus) == pytest.approx(3e-4 / taus**0.5, rel=0.05)


@pytest.mark.parametrize("rate", [0.1, 50])
def test_random_walk_by_allantools_from_the_first_sample(rate):
    rows = still(rate, 40_000 / rate, gyro_random_walk=4e-7, accel_random_walk=1e-5)
    taus = np.array([1, 10, 100]) / rate
    assert allan(rows, "delta_angle", rate, taus) == pytest.approx(4e-7 * (taus / 3) ** 0.5, 0.06)
    assert allan(rows, "delta_velocity", rate, taus) == pytest.approx(
        1e-5 * (taus / 3) ** 0.5, 0.06
    )


@pytest.mark.parametrize(("rate", "taus"), [(0.1, [10, 100, 300, 1000]), (20, [1, 3, 10])])
def test_bias_instability_is_the_flat_floor_of_ieee_952(rate, taus):
    rows = still(rate, 400 * taus[-1], gyro_bias_instability=5e-6, accel_bias_instability=2e-4)
    floor = np.sqrt(2 * np.log(2) / np.pi)
    assert allan(rows, "delta_angle", rate, taus) == pytest.approx(floor * 5e-6, rel=0.07)
    assert allan(rows, "delta_velocity", rate, taus) == pytest.approx(floor * 2e-4, rel=0.07)


def test_all_three_noises_add_in_a_data_sheets_own_units():
    rows = still(
        1,
        200_000,
        gyro_white_noise="0.15 deg/sqrt(h)",
        gyro_bias_instability="2 deg/h",
        gyro_random_walk="8 deg/h/sqrt(h)",
    )
    hours = np.array([1, 30, 500]) / 3600
    expected = np.sqrt(0.15**2 / hours + (0.664 * 2) ** 2 + 8**2 * hours / 3)
    measured = np.degrees(allan(rows, "delta_angle", 1, hours * 3600)) * 3600
    assert measured == pytest.approx(expected, rel=0.06)


def spinning(**imu):
    sim = probe({"imu": {"type": "imu", **imu}}, inertia=SPHERE, angular_velocity=SPIN.tolist())
    return record(sim, 2, "imu")


def test_away_from_the_centre_of_mass_it_feels_the_lever_arm():
    arm = np.array([0.4, 0.1, -0.3])
    rows = spinning(rate=20, position=arm.tolist(), attitude=quaternion(SKEW))
    centripetal = np.cross(SPIN, np.cross(SPIN, arm))
    assert rows["t"] == pytest.approx(np.arange(1, 41) / 20)
    assert np.allclose(rows["delta_angle"], SKEW.inv().apply(SPIN) / 20, rtol=0, atol=1e-12)
    assert np.allclose(rows["delta_velocity"], SKEW.inv().apply(centripetal) / 20, 0, 1e-7)


def test_bias_scale_and_misalignment():
    bias, scale, lean = np.array([[1, -2, 3], [5, 2, -4], [-3, 1, 2]]) * 1e-3
    rows = spinning(
        gyro_bias=bias.tolist(), gyro_scale=scale.tolist(), gyro_misalignment=lean.tolist()
    )
    expected = (1 + scale) * Rotation.from_rotvec(lean).inv().apply(SPIN) + bias
    assert np.allclose(rows["delta_angle"] * 100, expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    ("key", "spread"),
    [
        ("gyro_bias_sigma", np.ones(3)),
        ("gyro_scale_sigma", abs(SPIN)),
        ("gyro_misalignment_sigma", np.sqrt(SPIN @ SPIN - SPIN**2)),
    ],
)
def test_drawn_errors_are_fixed_for_a_unit_and_have_their_deviation(key, spread):
    units = {f"imu{i}": {"type": "imu", key: 1e-3} for i in range(100)}
    sim = probe(units, inertia=SPHERE, angular_velocity=SPIN.tolist())
    errors = np.array([rows["delta_angle"] * 100 - SPIN for rows in record(sim, 0.02, *units)])
    assert np.allclose(errors[:, 0], errors[:, 1], rtol=0, atol=1e-10)
    assert np.std(errors[:, 0] / spread) == pytest.approx(1e-3, rel=0.12)


def test_quantisation_carries_its_remainder():
    rows = spinning(gyro_resolution=0.0137)  # Several samples to a count.
    counts = rows["delta_angle"] / 0.0137
    assert np.allclose(counts, counts.round(), rtol=0, atol=1e-9)
    lag = np.cumsum(rows["delta_angle"], axis=0) - np.outer(rows["t"], SPIN)
    assert np.abs(lag).max() <= 0.0137 / 2 + 1e-12


def test_each_axis_saturates_by_itself():
    assert np.allclose(spinning(gyro_range=0.25)["delta_angle"] * 100, [0.25, -0.2, 0.25])


def test_in_free_fall_it_feels_nothing(tmp_path):
    sim = probe({"imu": {"type": "imu"}}, position=[30, 20, 70], tables=block(tmp_path))
    rows = record(sim, 20, "imu")
    assert np.linalg.norm(sim.vehicles["probe"].velocity) > 1e-4
    assert np.abs(rows["delta_velocity"]).max() < 1e-15


def test_a_bounce_between_samples_is_whole_in_delta_velocity(tmp_path):
    sim = probe(
        {"imu": {"type": "imu", "rate": 1}},
        position=[3, 2, 50.3],
        velocity=[0, 0, -0.5],
        collider={"sphere": 0.1},
        tables=block(tmp_path, gravity="none", surface={"restitution": 0.6}),
    )
    rows = record(sim, 2, "imu")
    gained = sim.vehicles["probe"].velocity[2] + 0.5
    assert gained == pytest.approx(0.8, abs=0.01)
    assert np.allclose(rows["delta_velocity"], [[0, 0, gained], [0, 0, 0]], rtol=0, atol=1e-9)


def test_at_rest_on_the_surface_it_feels_a_quiet_support(tmp_path):
    sim = probe(
        {"imu": {"type": "imu"}},
        latitude="90 deg",
        longitude=0,
        on_surface=True,
        collider={"box": [0.3, 0.2, 0.1]},
        tables=block(tmp_path, half=(50, 50, 50), density=2000),
    )
    support = record(sim, 20, "imu")["delta_velocity"][500:] * 100
    # At the centre of a cube's face the pull is 5.1938 G rho times the half edge.
    weight = 3.46649336645396e-10 * 2000 * 50
    assert np.allclose(support, [0, 0, weight], rtol=0, atol=0.005 * weight)
    assert support.std(axis=0).max() < 1e-4 * weight


def test_a_pulse_is_felt_as_its_impulse_over_the_mass():
    sim = probe({"imu": {"type": "imu"}, "jet": {"type": "thruster", "thrust": 3}})
    sim.devices["probe.jet"].command(on_time=0.0042)
    felt = record(sim, 0.05, "imu")["delta_velocity"].sum(axis=0)
    assert felt == pytest.approx([0, 0, 3 * 0.0042 / MASS], abs=1e-14)
