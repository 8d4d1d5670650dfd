"""`touch_and_go`, judged from the truth."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import rt_sim
from tests.scenarios.sampling import NEAR, PHASES, fly, on_ground_of

ARMS = ["sampler_boom", "sampler_truss", "sampler_continuum"]
DESCENDING = (
    f"{{ when = 'telemetry.sampling.phase == {PHASES.index('descend')}', checkpoint = true }}"
)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    return fly(
        folder, {"events.descending": DESCENDING}
    ), folder / "run/checkpoints/descending.ckpt"


def test_as_shipped_it_samples_its_site_and_misses_no_deadline(whole):
    flight = whole[0]
    assert list(flight.checks.values()) == [True] * 5
    assert (flight.abort, flight.misses) == ("none", 0)
    miss, sideways = flight.miss_and_sideways_speed()
    assert miss < 1 and sideways < 0.02
    starts = [flight.start_of(phase) for phase in PHASES[1:]]
    assert starts == sorted(starts)
    touched = flight.tables["truth/spacecraft"]["t"][flight.touch]
    assert 0 < flight.start_of("collect") - touched < 1.5
    assert (
        flight.start_of("back_away") - flight.start_of("collect") < 10
    )  # By its mass, not its time.
    assert flight.normalised_error_at(touched) < stats.chi2.ppf(0.999, 6)


def troubled(whole, folder, fault, seconds=200):
    start = whole[0].start_of("descend")
    event = f"{{ at = {start + 40}, {fault} }}"
    return fly(folder, {"events.trouble": event, "sim.duration": start + seconds}, origin=whole[1])


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("device = 'spacecraft.camera', fault = 'off'", "blind"),
        pytest.param(
            "device = 'spacecraft.camera', fault = 'bias', value = 300",
            "blind",
            marks=pytest.mark.validate,
        ),
        pytest.param(
            "device = 'spacecraft.wrist', fault = 'off'", "arm", marks=pytest.mark.validate
        ),
        pytest.param("ground = 'abort'", "ordered", marks=pytest.mark.validate),
    ],
    ids=["camera off", "camera dazzled", "no sense of touch", "ordered"],
)
def test_it_aborts_the_descent_and_climbs_away(whole, tmp_path, fault, reason):
    assert_left_safely(troubled(whole, tmp_path, fault), reason)


@pytest.mark.validate
def test_with_a_weak_sampler_it_leaves_when_its_time_is_up(whole, tmp_path):
    seconds = whole[0].start_of("collect") - whole[0].start_of("descend") + 30
    clog = "device = 'spacecraft.head', fault = 'clogged', value = 0.8"
    flight = troubled(whole, tmp_path, clog, seconds)
    assert flight.start_of("back_away") - flight.start_of("collect") == pytest.approx(15, abs=1)
    assert flight.tables["telemetry/sampling"]["mass"][-1] == pytest.approx(
        0.2 * 0.02 * 15, rel=0.1
    )


def assert_left_safely(flight, reason):
    last = flight.tables["truth/spacecraft"][-1]
    assert (flight.abort, flight.touch) == (reason, None)
    assert flight.least_height() > 1
    assert last["velocity"] @ last["position"] / np.linalg.norm(last["position"]) > 0.2


@pytest.mark.parametrize("arm", ARMS)
def test_every_other_arm_opens_straight(arm):
    with rt_sim.start("touch_and_go", settings={"vehicles.spacecraft.extends": arm}) as bed:
        reach = "norm(links.spacecraft.head.position - truth.spacecraft.position)"
        assert bed.value(reach) < 2
        bed.wait_until("telemetry.sampling.arm_ready", timeout="4 min")
        bed.run_for(10)
        assert bed.value(reach) == pytest.approx(3.1, abs=0.02)


@pytest.mark.validate
@pytest.mark.parametrize("arm", ARMS)
def test_every_other_arm_takes_its_sample(arm, tmp_path):
    flight = fly(tmp_path, {"vehicles.spacecraft.extends": arm})
    assert list(flight.checks.values()) == [True] * 5


@pytest.mark.validate
@pytest.mark.parametrize(
    ("limit", "reason"), [("tilt = '0.1 deg'", "tilt"), ("tolerance = 0", "navigation")]
)
def test_it_aborts_beyond_the_limit_that_it_was_given(limit, reason, tmp_path):
    orders = {"events.go.arguments": f"{{ speed = 2, height = 15, {limit} }}", "sim.duration": 1300}
    flight = fly(tmp_path, NEAR | orders)
    assert (flight.abort, flight.touch) == (reason, None)


@pytest.mark.validate
@pytest.mark.parametrize("shape", [None, "shapes/ItokawaHayabusa.obj"])
def test_twenty_seeds_touch_their_site_with_a_consistent_filter(shape, tmp_path, shared):
    def fly_seed(seed):
        return fly(tmp_path / str(seed), on_ground_of(seed, shape and shared(shape)))

    with ThreadPoolExecutor(2) as pool:
        flights = list(pool.map(fly_seed, range(21, 41)))
    touched = [flight for flight in flights if flight.touch is not None]
    results = np.array([flight.miss_and_sideways_speed() for flight in touched])
    print(f"{len(touched)} touch; median {np.median(results, axis=0)}, worst {results.max(axis=0)}")
    means = {
        phase: np.mean(
            [flight.normalised_error_at(flight.start_of(phase) - 2) for flight in touched]
        )
        for phase in ("match", "descend", "collect")
    }
    # Two-sided, at 5% for the three instants together.
    low, high = stats.chi2.interval(1 - 0.05 / len(means), 6 * len(touched))
    print(f"mean normalised errors {means}; bounds {low / len(touched)}, {high / len(touched)}")
    assert (results < [1, 0.02]).all(axis=1).sum() >= 19
    assert all(low < mean * len(touched) < high for mean in means.values())
