"""What the compliant and the rigid law must both do on the ground."""

import functools

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from rt_sim.core.errors import InputError, RunError
from tests.rigs import record, simulate, terrain, totals
from tests.surface import ground as ground_tests
from tests.surface.ground import (
    BOX,
    CORNERS,
    MICRO_G,
    TURN,
    ball,
    corners_of,
    flat,
    local,
    placed,
    rough,
    valley,
)


@pytest.fixture(params=["compliant", "rigid"])
def law(request):
    return request.param


@pytest.fixture
def over(law):
    return functools.partial(ground_tests.over, law=law)


@pytest.mark.parametrize("restitution", [0.05, 0.25, 0.6, 0.9, 1.0])
@pytest.mark.parametrize("speed", [0.001, 0.05, 3.0])
@pytest.mark.parametrize(("body", "height"), [(ball(0.07), 0.07), (BOX, 0.05)], ids=["ball", "box"])
def test_restitution_is_that_asked_for(tmp_path, over, body, height, speed, restitution):
    ground = terrain(tmp_path, flat, turn=TURN, restitution=restitution, friction=0.5)
    sim = over(ground, body, [0.13, 0.02, height + 0.0437 * speed], [0, 0, -speed])
    sim.step(100)
    assert local(sim.vehicles["a"].velocity) / speed == pytest.approx(
        [0, 0, restitution], abs=0.005
    )
    assert totals(sim)["kinetic"] < body["mass"] * speed**2 / 2


def test_the_colliders_coefficients_multiply_the_surfaces(tmp_path, over):
    body = ball(0.07) | {"collider": {"sphere": 0.07, "restitution": 0.5, "friction": 0.5}}
    ground = terrain(tmp_path, flat, turn=TURN, restitution=0.5, friction=0.1)
    sim = over(ground, body, [0, 0, 0.08], [0.3, 0, -0.1])
    sim.step(50)
    assert local(sim.vehicles["a"].velocity) == pytest.approx(
        [0.3 - 0.05 * 0.125, 0, 0.025], abs=4e-4
    )


def test_a_corner_strike_follows_the_impulse_of_rigid_body_theory(tmp_path, over):
    tilt, restitution = [0.5, 0.3, 0.1], 0.6
    arms = Rotation.from_rotvec(tilt).apply(CORNERS)
    arm = arms[np.argmin(arms[:, 2])]
    ground = terrain(tmp_path, flat, turn=TURN, restitution=restitution, friction=0)
    sim = over(ground, BOX, [0.1, 0.2, 1e-4 - arm[2]], [0, 0, -0.02], tilt)
    sim.step(10)
    lever = Rotation.from_rotvec(tilt).inv().apply(np.cross(arm, [0, 0, 1]))
    impulse = (1 + restitution) * 0.02 / (1 / 12 + lever @ (lever / BOX["inertia"]))
    assert local(sim.vehicles["a"].velocity)[2] == pytest.approx(impulse / 12 - 0.02, abs=1e-4)
    assert sim.vehicles["a"].angular_velocity == pytest.approx(
        impulse * lever / BOX["inertia"], abs=2e-3
    )


@pytest.mark.parametrize("rate", [1, 100])
def test_a_small_fast_sphere_neither_sinks_nor_tunnels(tmp_path, over, rate):
    ground = terrain(tmp_path, flat, turn=TURN, restitution=0.5, friction=0.5)
    sim = over(ground, ball(0.01), [0.2, 0.3, 1.0], [0, 0, -3], rate=rate)
    sim.step(rate)
    assert local(sim.vehicles["a"].position)[2] == pytest.approx(0.01 + 1.5 * 0.67, abs=0.015)
    assert local(sim.vehicles["a"].velocity)[2] == pytest.approx(1.5, abs=0.015)


@pytest.mark.parametrize("g", [MICRO_G, 9.81])
@pytest.mark.parametrize("excess", [-0.1, 0.1])
def test_a_box_holds_just_under_its_friction_angle_and_slides_just_over(tmp_path, over, g, excess):
    slope, downhill = np.arctan(0.5) + np.radians(excess), np.array([0.6, 0.8, 0])
    ground = terrain(tmp_path, flat, turn=TURN, restitution=0.25, friction=0.5)
    pull = g * (np.sin(slope) * downhill - [0, 0, np.cos(slope)])
    sim, frames = over(ground, BOX, [-0.5, -0.6, 0.05], g=pull), 500 if g > 1 else 20_000
    sim.step(frames)
    before = local(sim.vehicles["a"].velocity), local(sim.vehicles["a"].position)
    sim.step(frames)
    if excess < 0:
        assert local(sim.vehicles["a"].position) == pytest.approx(before[1], abs=1e-10)
    else:
        gained = g * (np.sin(slope) - 0.5 * np.cos(slope)) * frames / 100
        change = local(sim.vehicles["a"].velocity) - before[0]
        assert change == pytest.approx(gained * downhill, abs=1e-3 * gained)


def test_a_sliding_ball_ends_rolling_at_five_sevenths_of_its_speed(tmp_path, over):
    ground = terrain(tmp_path, flat, turn=TURN, restitution=0.25, friction=0.4)
    sim = over(ground, ball(0.07), [-1, -0.7, 0.07], [0.004, 0.003, 0], g=[0, 0, -MICRO_G])
    sim.step(30_000)
    assert local(sim.vehicles["a"].velocity) == pytest.approx(
        np.array([0.004, 0.003, 0]) * 5 / 7, abs=1e-7
    )


def test_a_frictionless_box_slides_over_the_seams_of_flat_ground(tmp_path, over):
    ground = terrain(tmp_path, flat, cells=40, turn=TURN, restitution=0.5, friction=0)
    sim = over(ground, BOX, [-1, -0.7, 0.05], [0.4, 0.3, 0], spin=[0, 0, 0.5], g=[0, 0, -9.81])
    sim.step(500)
    assert local(sim.vehicles["a"].velocity) == pytest.approx([0.4, 0.3, 0], abs=1e-6)


def test_a_ball_rests_against_both_walls_of_a_valley(tmp_path, over):
    ground = terrain(tmp_path, valley, turn=TURN, restitution=0.25, friction=0)
    sim = over(ground, ball(0.1), [0.2, 0.1, 0.5], g=[0, 0, -MICRO_G], rate=10)
    sim.step(30_000)
    assert local(sim.vehicles["a"].position) == pytest.approx(
        [0, 0.1, 0.1 * np.hypot(1, 0.7)], abs=1e-6
    )


def test_a_box_dropped_into_a_hollow_rests_on_the_true_surface(tmp_path, over):
    ground = terrain(tmp_path, valley, turn=TURN, restitution=0.25, friction=0.3)
    sim = over(ground, BOX, [0.1, 0.1, 0.8], tilt=[0.4, 0.2, 0.9], g=[0, 0, -MICRO_G], rate=10)
    sim.step(20_000)
    corners = corners_of(sim)
    gaps = np.sort(corners[:, 2] - 0.7 * np.abs(corners[:, 0]))
    assert gaps[:3] == pytest.approx(0, abs=1e-6)
    assert np.linalg.norm(sim.vehicles["a"].velocity) < 1e-12


def test_a_box_rests_on_peaks_and_ridges_that_none_of_its_corners_touch(tmp_path, over):
    def spikes(x, y):
        return 0.2 if (round(x / 0.05), round(y / 0.05)) in {(-2, -1), (2, -1), (0, 1)} else 0.0

    def ridges(x, y):
        return 0.2 if abs(round(x / 0.05)) == 2 else 0.0

    for height in (spikes, ridges):
        ground = terrain(tmp_path, height, size=0.4, turn=TURN, restitution=0.3, friction=0.6)
        sim = over(ground, BOX, [0.003, -0.01, 0.26], tilt=[0.02, 0.01, 0.05], g=[0, 0, -MICRO_G])
        sim.step(30_000)
        assert np.sort(corners_of(sim)[:, 2])[:4] == pytest.approx(0.2, abs=1e-6)
        assert np.linalg.norm(sim.vehicles["a"].velocity) < 1e-12


@pytest.mark.parametrize("seed", range(12))
def test_no_bounce_on_rough_ground_gains_energy_and_none_jitters(tmp_path, over, seed):
    rng = np.random.default_rng(seed)
    ground = terrain(tmp_path, rough, cells=16, turn=TURN, restitution=0.6, friction=0.6)
    start, velocity = [*rng.uniform(-0.5, 0.5, 2), 0.7], rng.normal(0, 0.002, 3)
    sim = over(
        ground,
        BOX,
        start,
        velocity,
        rng.normal(size=3),
        rng.normal(0, 0.02, 3),
        [0, 0, -MICRO_G],
        rate=10,
    )
    lowest = np.inf
    for _ in range(400):
        sim.step(50)
        energy = totals(sim)["kinetic"] / 12 + MICRO_G * local(sim.vehicles["a"].position)[2]
        assert energy < lowest + 1e-6 * MICRO_G
        lowest = lowest if sim.vehicles["a"].touching else min(lowest, energy)
    # Nothing damps a body that swings from two points, as nothing would in a vacuum.
    swinging = sim.model.collisions.watches[0].remembered == 2
    assert swinging or np.linalg.norm(sim.vehicles["a"].velocity) < 1e-10


def test_a_convex_mesh_rests_on_one_of_its_faces(tmp_path, over):
    (tmp_path / "wedge.obj").write_text(
        "v 30 0 -6\nv -20 17 -6\nv -15 -19 -6\nv 2 1 18\nf 1 3 2\nf 1 2 4\nf 2 3 4\nf 3 1 4"
    )
    body = BOX | {"collider": {"mesh": str(tmp_path / "wedge.obj"), "mesh_units": "cm"}}
    ground = terrain(tmp_path, flat, turn=TURN, restitution=0.3, friction=0.5)
    sim = over(ground, body, [0, 0, 0.2], tilt=[0.2, -0.1, 0.5], g=[0, 0, -MICRO_G], rate=10)
    sim.step(10_000)
    assert local(sim.vehicles["a"].position)[2] == pytest.approx(0.06, abs=1e-6)


def test_a_sprung_leg_carries_its_vehicles_weight(tmp_path, over):
    leg = ball(0.05) | {
        "joint": "prismatic",
        "position": [0, 0, -0.5],
        "stiffness": 2000,
        "damping": 200,
    }
    body = {"mass": 12, "inertia": [1, 1, 1], "links": {"leg": leg}}
    ground = terrain(tmp_path, flat, turn=TURN, restitution=0.3, friction=0.5)
    sim = over(ground, body, [0.1, 0.2, 0.6], g=[0, 0, -9.81])
    assert record(sim, "links/a/leg", 200)["joint"][-1] == pytest.approx(12 * 9.81 / 2000, rel=1e-4)


def test_a_tether_drags_a_box_against_its_friction(tmp_path, law):
    line = {"host": "tug", "payload": "box", "length": 1, "segments": 5, "linear_density": 1e-3}
    for tug, acceleration in ((0.5, 0.0), (0.8, (0.8 - 0.6) / 13)):
        sim = simulate(
            contact={"law": law},
            central_body=terrain(tmp_path, flat, turn=TURN, restitution=0.3, friction=0.5),
            vehicles={
                "box": placed(BOX, [-1, 0, 0.05], g=[0, 0, -0.1]),
                "tug": placed({"mass": 1, "inertia": [1, 1, 1]}, [0, 0, 0.05], g=[tug, 0, 0]),
            },
            tethers={"line": line | {"axial_stiffness": 1e4, "axial_damping": 500}},
        )
        sim.step(200)
        before = local(sim.vehicles["box"].velocity)[0]
        sim.step(300)
        assert local(sim.vehicles["box"].velocity)[0] - before == pytest.approx(
            3 * acceleration, rel=2e-3, abs=1e-9
        )


def test_a_start_in_the_ground_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"vehicles\.a\.position: a would start in the ground"):
        ground_tests.over(terrain(tmp_path, flat, turn=TURN), BOX, [0, 0, 0.04])


def test_a_collider_too_soft_for_its_impact_ends_the_run_with_the_cure(tmp_path):
    body = ball(0.05) | {"collider": {"sphere": 0.05, "stiffness": 10}}
    sim = ground_tests.over(terrain(tmp_path, flat, turn=TURN), body, [0, 0, 0.1], [0, 0, -1])
    with pytest.raises(RunError, match=r"^a, at .* raise collider\.stiffness"):
        sim.step(100)
