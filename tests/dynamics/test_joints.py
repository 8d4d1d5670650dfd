import numpy as np
import pytest

from rt_sim.core.errors import InputError
from tests.rigs import SKEW_INERTIA, record, simulate, totals

HUB = {"mass": 20, "inertia": SKEW_INERTIA}
LINK = {"mass": 2, "inertia": [0.1, 0.15, 0.2]}
OFFSET = {"position": [0.3, -0.2, 0.4], "center_of_mass": [0.1, 0.2, -0.1]}


def with_link(rate=100, hub=HUB, **link):
    return simulate(rate, vehicles={"a": hub | {"links": {"arm": LINK | link}}})


def test_a_spring_much_quicker_than_the_frame_keeps_its_frequency_and_damping():
    stiffness, damping, reduced = 2e6, 3.0, 20 * 2 / 22
    sim = with_link(
        joint="prismatic", axis=[1, 2, 2], stiffness=stiffness, damping=damping, initial=1e-3
    )
    rows = record(sim, "links/a/arm", 20)
    decay = damping / (2 * reduced)
    phase = np.sqrt(stiffness / reduced - decay**2) * rows["t"]
    assert rows["joint"] == pytest.approx(
        1e-3 * np.exp(-decay * rows["t"]) * np.cos(phase), abs=1e-5
    )


@pytest.mark.parametrize("key", ["stiffness", "damping"])
def test_a_spring_or_damper_too_stiff_for_any_substep_is_refused(key):
    with pytest.raises(InputError, match=rf"vehicles\.a\.links\.arm\.{key}: is too high"):
        with_link(joint="revolute", **{key: 1e15})


@pytest.mark.parametrize("joint", ["revolute", "prismatic"])
@pytest.mark.parametrize(("rate", "limit"), [(0.7, 0.4), (-1.3, -0.25)])
def test_a_joint_stops_at_its_limit_and_conserves_momentum(joint, rate, limit):
    sim = with_link(joint=joint, axis=[2, -1, 2], limits=[-0.25, 0.4], initial_rate=rate, **OFFSET)
    before, rows = totals(sim), record(sim, "links/a/arm", 150)
    reached = rows["joint"][np.argmax(rows["joint"] * np.sign(rate))]
    assert reached == pytest.approx(limit, abs=2e-5)
    assert abs(rows["joint_rate"][np.argmax(rows["joint"] * np.sign(rate))]) < 0.01
    assert totals(sim)["kinetic"] < before["kinetic"]
    assert totals(sim)["linear"] == pytest.approx(before["linear"], abs=1e-6)
    assert totals(sim)["angular"] == pytest.approx(before["angular"], abs=1e-5)


def test_a_spring_that_presses_on_a_limit_holds_still_there():
    sim = with_link(joint="revolute", limits=[-0.2, 0.3], stiffness=5, rest=1.0, **OFFSET)
    rows = record(sim, "links/a/arm", 1000)[200:]
    assert rows["joint"] == pytest.approx(0.3, abs=1e-5)
    assert np.abs(rows["joint_rate"]).max() < 1e-5


def test_a_ball_joint_stays_in_its_cone():
    sim = with_link(joint="ball", limits="30 deg", initial_rate=[0.5, -0.8, 0.3], **OFFSET)
    assert record(sim, "links/a/arm", 1000)["joint"].max() == pytest.approx(
        np.radians(30), abs=2e-4
    )


def test_a_free_link_leaves_with_the_velocity_of_its_place():
    sim = with_link(
        hub=HUB | {"angular_velocity": [0.1, 0.2, -0.3]}, joint="free", position=[1, 2, 0.5]
    )
    expected = np.add([1, 2, 0.5], 5 * np.cross([0.1, 0.2, -0.3], [1, 2, 0.5]))
    assert record(sim, "links/a/arm", 500)["position"][-1] == pytest.approx(expected)
