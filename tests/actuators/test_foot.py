import numpy as np
import pytest

from rt_sim.core.errors import InputError
from tests.devices.rig import MASS, SKEW, block, probe, quaternion, record


def push(folder, impulse, height=0.1, seconds=1, **keys):
    """One stroke, given in the world, by a foot on a skew mounting. Gives the world's impulse."""
    foot = {"type": "foot", "max_force": 4, "reach": 0.3, "attitude": quaternion(SKEW), **keys}
    sim = probe({"foot": foot}, position=[5, 3, 50 + height], tables=block(folder, gravity="none"))
    sim.devices["probe.foot"].command(impulse=SKEW.inv().apply(impulse).tolist())
    rows = record(sim, seconds, "foot")
    given = np.array(sim.vehicles["probe"].velocity) * MASS
    assert SKEW.apply(rows["given"][-1]) == pytest.approx(given, abs=1e-12)
    return given, rows


def test_a_stroke_gives_its_impulse_at_the_limit_of_force(tmp_path):
    given, rows = push(tmp_path, [0.2, -0.3, 0.6])
    assert given == pytest.approx([0.2, -0.3, 0.6], rel=1e-12)
    so_far = np.linalg.norm(rows["given"], axis=1)
    assert so_far == pytest.approx(np.minimum(4 * rows["t"], 0.7), abs=1e-8)


@pytest.mark.parametrize(
    ("impulse", "height"), [([0, 0, 0.5], 0.31), ([0, 0, -0.5], 0.1), ([0.5, 0, 0.1], 0.1)]
)
def test_with_no_ground_behind_the_push_nothing_happens(tmp_path, impulse, height):
    assert not push(tmp_path, impulse, height)[0].any()


def test_the_push_ends_when_the_ground_is_out_of_reach(tmp_path):
    given, rows = push(tmp_path, [0, 0, 40], seconds=2)
    work = 4 * (0.3 - 0.1)
    assert given[2] == pytest.approx(np.sqrt(2 * MASS * work), abs=4 * 0.01)
    assert rows["touching"][:109].all() and not rows["touching"][111:].any()


def test_past_the_friction_cone_the_sole_skids(tmp_path):
    given, _ = push(tmp_path, [0.3, -0.4, 0.5], friction=0.6)
    assert given == pytest.approx([0.18, -0.24, 0.5])


def test_it_feels_which_way_is_up_only_while_touching(tmp_path):
    assert SKEW.apply(push(tmp_path, [0, 0, 0])[1]["up"][-1]) == pytest.approx([0, 0, 1])
    assert not push(tmp_path, [0, 0, 0], height=0.4)[1]["up"].any()


def test_each_axis_has_its_limit(tmp_path):
    wanted = SKEW.inv().apply([0.1, -0.2, 0.9])
    given, _ = push(tmp_path, [0.1, -0.2, 0.9], max_impulse=0.4, friction=9)
    assert SKEW.inv().apply(given) == pytest.approx(wanted.clip(-0.4, 0.4))


def test_strokes_err_by_the_stated_deviations(tmp_path):
    foot = {"type": "foot", "max_force": 1, "reach": 9, "scale_noise": 0.03, "aim_noise": 0.02}
    sim = probe({"foot": foot}, position=[5, 3, 50.1], tables=block(tmp_path, gravity="none"))
    strokes = []
    for _ in range(2000):
        sim.devices["probe.foot"].command(impulse=[0, 0, 1e-4])
        sim.step(1)
        strokes.append(sim.devices["probe.foot"].output.given)
    assert np.mean(strokes, axis=0) / 1e-4 == pytest.approx([0, 0, 1], abs=0.003)
    assert np.std(strokes, axis=0) / 1e-4 == pytest.approx([0.02, 0.02, 0.03], rel=0.06)


@pytest.mark.parametrize("impulse", [3.0, [3.0], [1, 2]])
def test_an_impulse_must_have_all_of_its_parts(tmp_path, impulse):
    foot = {"type": "foot", "max_force": 4, "reach": 0.3}
    sim = probe({"foot": foot}, position=[5, 3, 50.1], tables=block(tmp_path, gravity="none"))
    with pytest.raises(InputError, match="impulse is 3 numbers"):
        sim.devices["probe.foot"].command(impulse=impulse)
