import numpy as np
import pytest

from rt_sim.core.errors import InputError
from tests.rigs import simulate, totals
from tests.surface.ground import BOX, ball, local, placed
from tests.surface.test_laws import CUP, foundation

LAWS = {"compliant": {}, "rigid": {"law": "rigid"}, "foundation": foundation(3e8, 3e6)}
SHAPES = [{"sphere": 0.12}, BOX["collider"], {"cylinder": [0.1, 0.3], "sides": 9}]
SHAPES += [{"profile": CUP, "sides": 7}]


def meeting(law, vehicles, rate=100, **surface):
    return simulate(rate, vehicles=vehicles, contact=LAWS[law] | {"between_vehicles": surface})


@pytest.mark.parametrize("law", ["compliant", "rigid"])
@pytest.mark.parametrize("speed", [0.001, 3.0])
@pytest.mark.parametrize(
    ("body", "apart"), [(ball(0.07), 0.14), (BOX, 0.3)], ids=["balls", "boxes"]
)
def test_a_central_impact_shares_out_its_momentum(law, speed, body, apart):
    heavy = body | {"mass": 3 * body["mass"], "inertia": [3 * i for i in body["inertia"]]}
    vehicles = {"a": placed(body, [-apart - 0.137 * speed, 0, 0], [speed, 0, 0])}
    sim = meeting(law, vehicles | {"b": placed(heavy, [0, 0, 0])}, restitution=0.6)
    sim.step(50)
    ends = [local(sim.vehicles[name].velocity) / speed for name in "ab"]
    assert np.array(ends) == pytest.approx(np.array([[-0.2, 0, 0], [0.4, 0, 0]]), abs=0.005)
    ours, theirs = (sim.streams[f"touches/{name}"].read() for name in "ab")
    assert ours["impulse"].sum(axis=0) == pytest.approx(-theirs["impulse"].sum(axis=0))
    assert sim.streams["touches/a"].choices["other"][ours["other"][0]] == "b.body"


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("seed", range(16))
def test_any_two_shapes_keep_their_momentum_and_gain_no_energy(law, seed):
    rng, vehicles = np.random.default_rng(seed), {}
    for name, side, shape in (("a", -1, SHAPES[seed % 4]), ("b", 1, SHAPES[seed // 4])):
        body = {"mass": rng.uniform(2, 9), "inertia": rng.uniform(0.1, 0.15, 3).tolist()}
        place, velocity = [0.45 * side, *rng.normal(0, 0.02, 2)], [-0.1 * side, 0, 0]
        spin = rng.normal(0, 0.2, 3).tolist()
        vehicles[name] = placed(
            body | {"collider": shape}, place, velocity, rng.normal(size=3), spin
        )
    sim = meeting(law, vehicles, restitution=0.8, friction=0.4)
    before = totals(sim)
    sim.step(700)
    after = totals(sim)
    assert sim.streams["touches/a"].count > 0
    assert after["linear"] == pytest.approx(before["linear"], abs=1e-9)
    # A force is held through a step, while its two points slide apart.
    lever = 2e-4 if law == "foundation" else 2e-5
    assert after["angular"] == pytest.approx(before["angular"], abs=lever)
    assert after["kinetic"] < before["kinetic"]


@pytest.mark.parametrize("law", ["compliant", "rigid"])
def test_a_ball_goes_into_a_cup_and_bounces_from_its_floor(law):
    cup = {"mass": 1e6, "inertia": [1e5] * 3, "collider": {"profile": CUP}}
    vehicles = {
        "a": placed(ball(0.03), [0.02, 0.01, 0.3], [0, 0, -0.1]),
        "b": placed(cup, [0, 0, 0]),
    }
    sim = meeting(law, vehicles)
    sim.step(400)
    (touch,) = sim.streams["touches/a"].read()
    assert local(touch["position"]) == pytest.approx([0.02, 0.01, -0.05], abs=1e-4)


def test_they_pass_through_each_other_if_asked_to():
    vehicles = {"a": placed(BOX, [-0.5, 0, 0], [1, 0, 0]), "b": placed(BOX, [0, 0, 0])}
    sim = simulate(vehicles=vehicles, contact={"vehicles_collide": False})
    sim.step(100)
    assert local(sim.vehicles["a"].position) == pytest.approx([0.5, 0, 0])


def test_a_start_inside_another_is_refused():
    with pytest.raises(InputError, match="vehicles_collide"):
        simulate(vehicles={"a": placed(BOX, [0.1, 0.05, 0.02]), "b": placed(BOX, [0, 0, 0])})


@pytest.mark.parametrize("law", LAWS)
def test_a_stowed_payload_leaves_its_hosts_hull_freely_and_then_collides_with_it(law):
    latch = {"type": "latch", "payload": "b", "speed": 0.1}
    push = {"type": "thruster", "thrust": 0.1, "direction": [0, 0, -1]}
    payload = ball(0.02) | {"stowed_on": "a", "devices": {"push": push}}
    sim = meeting(law, {"a": BOX | {"devices": {"latch": latch}}, "b": payload})
    sim.devices["a.latch"].command(release=True)
    sim.step(100)
    assert (sim.vehicles["b"].velocity - sim.vehicles["a"].velocity)[2] == pytest.approx(0.1)
    sim.devices["b.push"].command(on_time=1)
    sim.step(200)
    assert sim.streams["touches/b"].read()["speed"][0] == pytest.approx(0.1, rel=0.01)


@pytest.mark.parametrize("self_contact", [False, True])
def test_a_link_strikes_its_own_vehicle_if_asked_to(self_contact):
    small = {"mass": 0.1, "inertia": [1e-3] * 3}
    links = {"mount": small | {"joint": "fixed", "position": [0, 0, 0.2]}}
    links["slide"] = ball(0.02) | {"joint": "prismatic", "parent": "mount", "initial_rate": -0.1}
    sim = meeting("rigid", {"a": BOX | {"links": links, "self_contact": self_contact}})
    sim.step(200)
    rate = sim.streams["links/a/slide"].read()["joint_rate"][-1]
    assert rate == pytest.approx(0.05 if self_contact else -0.1)
