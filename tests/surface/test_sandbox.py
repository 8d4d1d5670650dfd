"""Vehicles among grains, within a run."""

import logging
import math

import numpy as np
import pytest

import rt_sim
from rt_sim.core.errors import InputError
from rt_sim.runtime.photograph import photograph
from rt_sim.surface.grains.records import GATHERED, LEFT_OUT
from tests.rigs import box_inertia, quaternion, record, simulate, totals
from tests.surface.yard import TOP, G, sled, yard

BED = {"radius": 0.09, "depth": 0.08, "grains": {"radii": [0.006, 0.009]}}
CUP = [[0, 0], [0.04, 0], [0.04, 0.05], [0.035, 0.05], [0.035, 0.005], [0, 0.005]]


def sandbox(**keys):
    return {"position": [0, 0, TOP], **BED, **keys}


def body(mass, edges, **keys):
    return {"mass": mass, "inertia": box_inertia(mass, edges), "collider": {"box": edges}, **keys}


def hammer():
    """It has a sprung head, strikes askew, and bounces off the spring."""
    head = body(0.3, [0.06, 0.05, 0.02], joint="prismatic", axis=[0.1, 0, 1], stiffness=60)
    start = {"position": [-0.04, 0.01, TOP + 0.25], "velocity": [0.04, -0.01, -0.4]}
    start |= {"attitude": quaternion([0.1, -0.15, 0.4]), "angular_velocity": [0.1, 0.2, -0.3]}
    return body(1, [0.04, 0.04, 0.04], links={"head": head | {"position": [0, 0, -0.1]}}, **start)


def momentum(sim):
    bed = sim.sandbox.bed
    grains = bed.grains.array[bed.grains.array["whereabouts"] != GATHERED]
    container = np.add(bed.progress.floor_impulse, bed.progress.wall_impulse)
    return totals(sim)["linear"] + grains["mass"] @ grains["velocity"] + container


def test_momentum_is_conserved_across_both_hand_offs():
    sim = yard(gravity=0, sandbox=sandbox(), vehicles={"hammer": hammer()})
    start, kinds = momentum(sim), []
    for _ in range(25):
        sim.step(10)
        assert momentum(sim) == pytest.approx(start, abs=1e-6)  # The error of its joint's steps
        kinds += [event.kind for event in sim.take_events()]
    assert [kind for kind in kinds if kind != "touch"] == ["handed_over", "handed_back"]
    assert "touch" in kinds and totals(sim)["linear"][2] > 0.05
    moved = sim.sandbox.bed.progress.t
    sim.step(10)
    assert sim.sandbox.bed.progress.t == moved < 2.4


def test_a_checkpoint_inside_the_sandbox_goes_on_with_equal_bits(tmp_path):
    grains = BED["grains"] | {"forms": {"sphere": 1, "pair": 1}, "rolling_resistance": 0.1}
    sim = yard(sandbox=sandbox(grains=grains), vehicles={"hammer": hammer()})
    while not sim.model.sandbox.presses.array["load"].any():
        sim.step(1)
    sim.save(tmp_path / "inside.ckpt")
    sim.step(20)
    again = rt_sim.resume(tmp_path / "inside.ckpt")
    again.step(20)
    assert again.digest() == sim.digest()


def test_a_box_rests_on_the_grains_and_the_floor_carries_both():
    box = body(
        0.8, [0.09, 0.07, 0.03], position=[0, 0, TOP + 0.025], devices={"imu": {"type": "imu"}}
    )
    sim = yard(sandbox=sandbox(wall_friction=0), vehicles={"box": box})
    sim.step(150)
    state, grains = sim.streams["sandbox/state"].read()[-20:], sim.sandbox.bed.grains.array
    weight = G * (0.8 + grains["mass"].sum())
    assert state["floor_force"][:, 2].mean() == pytest.approx(-weight, rel=0.01)
    felt = sim.streams["devices/box/imu"].read()["delta_velocity"][-20:].mean(axis=0) * 100
    assert np.linalg.norm(felt) == pytest.approx(G, rel=0.01)
    assert sim.streams["truth/box"].read()["touching"][-1]
    assert state["residual"].max() * state["step"].max() < 5e-3 * 0.006
    chains = sim.streams["sandbox/chains"].read()
    assert chains["force"].max() > 0.8 * G / 10


def test_grains_thrown_clear_on_itokawa_become_ejecta():
    place = {"latitude": "20 deg", "longitude": "90 deg"}
    ball = {"mass": 0.3, "inertia": [1e-4] * 3, "collider": {"sphere": 0.025}, "height": 0.06}
    ball |= {"frame": "body_fixed", "velocity": [0, -0.47, -0.17], **place}
    tables = {"central_body": {"extends": "made_itokawa"}, "sandbox": BED | place}
    sim = simulate(20, vehicles={"ball": ball}, **tables)
    sim.step(200)
    state, counts = (sim.streams[path].read()[-1] for path in ("sandbox/state", "ejecta/counts"))
    assert state["thrown"] == counts["flying"] + counts["landed"] and counts["flying"] > 3
    row = sim.streams["ejecta/particles"].read()[-1]
    grain, plot = sim.sandbox.bed.grains[row["particle"]], sim.model.sandbox.venue.plot
    assert row["radius"] == grain.size
    assert np.array(plot.axes) @ row["velocity"] == pytest.approx(grain.velocity, abs=1.5e-3)


def test_a_sampler_keeps_the_grains_that_enter_it_with_their_mass_and_momentum():
    device = {"type": "sampler", "flow": 1, "position": [0, 0, 0.05]}
    device |= {"chamber_radius": 0.035, "chamber_length": 0.045}
    cup = {"mass": 2, "inertia": [0.01] * 3, "collider": {"profile": CUP, "sides": 12}}
    cup |= {"position": [0, 0, TOP + 0.07], "attitude": [0, 1, 0, 0], "velocity": [0.02, 0, -0.3]}
    sim = yard(gravity=0, sandbox=sandbox(), vehicles={"cup": cup | {"devices": {"head": device}}})
    start = momentum(sim)
    sim.devices["cup.head"].command(collect=True)
    sim.step(40)
    grains = sim.sandbox.bed.grains.array
    taken = grains["mass"][grains["whereabouts"] == GATHERED]
    assert len(taken) > 3
    assert sim.devices["cup.head"].output.mass == pytest.approx(taken.sum())
    assert sim.vehicles["cup"].mass == pytest.approx(2 + taken.sum())
    assert momentum(sim) == pytest.approx(start, abs=1e-9)


def nut_heights(changes):
    sim = rt_sim.load("brazil_nut", changes)
    assert 10 < (sim.sandbox.bed.grains.array["whereabouts"] == LEFT_OUT).sum() < 100
    return record(sim, "truth/nut", 350)["position"][:, 2] - (TOP - 0.2)


def test_the_large_grain_rises_when_shaken_and_not_when_still():
    assert nut_heights({})[-30:].min() > 0.075
    assert nut_heights({"sandbox.shake": False}).max() < 0.0351


def test_a_solver_that_does_not_converge_says_so(caplog):
    keys = sandbox(iterations=2, max_iterations=2, tolerance=1e-6)
    sim = yard(sandbox=keys, vehicles={"hammer": hammer()})
    with caplog.at_level(logging.WARNING, "neohil"):
        sim.step(40)
        told = [event.text for event in sim.take_events() if event.kind == "unconverged"]
    assert "in 1 step: its residual was" in told[0] and "in 10 steps" in told[1]
    assert "raise sandbox.max_iterations" in caplog.text
    assert sim.streams["sandbox/state"].read()["unconverged"][-1] > 10


def test_a_camera_sees_the_grains():
    camera = {"type": "camera", "width": 48, "height": 48, "field_of_view": "15 deg"}
    eye = sled(False, [0, 0, 0.4], [0, 0, 0]) | {
        "devices": {"c": camera | {"direction": [0, 0, -1]}}
    }
    sim = yard(sandbox=sandbox(), vehicles={"eye": eye}, sun={"direction": [1, 0, 2]})
    points, balls = photograph(sim).truth["position"].reshape(-1, 3), sim.sandbox.balls()
    gaps = (
        np.linalg.norm(points[:, None] - [0, 0, TOP] - balls["position"], axis=2) - balls["radius"]
    )
    assert np.mean(np.abs(gaps).min(axis=1) < 0.0015) > 0.95


def test_a_bed_too_large_for_memory_is_refused_with_the_estimate():
    grains = {"radii": ["0.1 mm", "0.1 mm"]}
    with pytest.raises(
        InputError, match=r"some [\d,]+ grains would need about [\d,.]+ GB"
    ) as refusal:
        yard(sandbox=sandbox(grains=grains), vehicles={"hammer": hammer()})
    count = 0.66 * math.pi * 0.09**2 * 0.08 / (4 / 3 * math.pi * 1e-12)
    assert refusal.value.key == "sandbox.grains.radii"
    assert f"{count // 1e6:.0f}," in str(refusal.value)


def test_a_wall_clock_bench_refuses_it(tmp_path):
    with (
        pytest.raises(InputError, match="neohil fit-soil brazil_nut"),
        rt_sim.start("brazil_nut", bench="realtime", out=tmp_path / "run"),
    ):
        pass


@pytest.mark.parametrize(
    ("keys", "key"),
    [
        ({"grains": {"radii": [0.001, 0.009]}}, "grains.radii"),
        ({"grains": {"radii": [0.006, 0.009], "forms": {"sphere": 0}}}, "grains.forms"),
        ({"grains": {"radii": [0.006, 0.009], "poured_friction": 2}}, "grains.poured_friction"),
        ({"radius": 0.02}, "radius"),
        ({"fill": 0.5}, "fill"),
        ({"iterations": 900}, "max_iterations"),
    ],
)
def test_a_bad_sandbox_is_refused_by_its_key(keys, key):
    with pytest.raises(InputError) as refusal:
        yard(sandbox=sandbox(**keys), vehicles={"hammer": hammer()})
    assert refusal.value.key == f"sandbox.{key}"
