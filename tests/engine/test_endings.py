import json

import pytest
import tomli_w

from rt_sim.core.errors import InputError
from tests.rigs import simulate, terrain
from tests.surface.ground import BOX, TURN, ball, flat, over
from tools.cli.main import execute

SETTLED = {"endings": {"down": {"vehicle": "a", "when": "settled", "lasting": 2}}}
POINT = {"shape": "point", "gm": 2.0, "radius": 100, "spin_period": "none"}


def test_a_run_ends_when_the_bounces_have_summed_and_the_rest_has_lasted(tmp_path):
    ground = terrain(tmp_path, flat, turn=TURN, restitution=0.5)
    sim = over(ground, ball(0.07), [0, 0, 0.57], g=[0, 0, -1], law="rigid", tables=SETTLED)
    sim.step(10_000)
    assert sim.ending == "down" and sim.time == pytest.approx(1.5 / 0.5 + 2, abs=0.03)
    sim.step(7)
    assert sim.tick == sim.total_frames + 7


def test_the_slow_top_of_a_bounce_is_no_rest(tmp_path):
    ground = terrain(tmp_path, flat, turn=TURN, restitution=1)
    sim = over(ground, BOX, [0, 0, 0.051], g=[0, 0, -1e-4], law="rigid", rate=1, tables=SETTLED)
    sim.step(500)
    assert sim.ending is None and sim.streams["touches/a"].count > 20


@pytest.mark.parametrize(("share", "escapes"), [(0.98, False), (1.02, True)])
def test_an_escape_is_judged_by_the_energy(share, escapes):
    body = ball(0.1) | {"position": [120, 160, 0], "velocity": [0, share * (4 / 200) ** 0.5, 0]}
    endings = {"gone": {"vehicle": "a", "when": "escaped"}}
    sim = simulate(0.1, central_body=POINT, vehicles={"a": body}, endings=endings)
    sim.step(900)
    assert (sim.ending == "gone") == escapes


def test_an_ending_is_the_end_for_the_summary_and_the_checks(tmp_path, capfd):
    scenario = {
        "sim": {"duration": 100},
        "vehicles": {"a": ball(0.1) | {"velocity": [0.3, 0.4, 0]}},
        "endings": {"gone": {"vehicle": "a", "when": "escaped", "range": 2.001}},
        "checks": {"near": {"at_end": "norm(truth.a.position)", "below": 1}},
        "log": {"rate": 1},
    }
    (tmp_path / "s.toml").write_text(tomli_w.dumps(scenario))
    assert execute(["run", str(tmp_path / "s.toml"), "--out", str(tmp_path / "r"), "--json"]) == 1
    result = json.loads(capfd.readouterr().out)
    assert (result["ending"], result["time"]) == ("gone", 4.01)
    assert result["checks"][0]["value"] == pytest.approx(2.005)


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        ({"vehicle": "b", "when": "settled"}, r"endings\.e\.vehicle"),
        ({"vehicle": "a", "when": "settled"}, "a body with a shape"),
        ({"vehicle": "a", "when": "escaped"}, r"endings\.e\.range: is required"),
        ({"vehicle": "a", "when": "escaped", "range": 5, "speed": 1}, "does nothing"),
    ],
)
def test_an_ending_that_could_never_come_is_refused(ending, words):
    with pytest.raises(InputError, match=words):
        simulate(vehicles={"a": ball(0.1)}, endings={"e": ending})
