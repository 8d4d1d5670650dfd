import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

from rt_sim.core.vectors import Vec3
from rt_sim.environment.gravity import field_at
from tests.physics.test_joints_against_mujoco import KINDS, random_vehicle
from tests.rigs import SKEW_INERTIA, quaternion, record, rotation, simulate, totals

SLUG_FOOT_SQUARED = 14.59390294 * 0.3048**2
BRICK = {
    "mass": 0.155404754 * 14.59390294,
    "inertia": [m * SLUG_FOOT_SQUARED for m in (0.00189422, 0.006211019, 0.007194665)],
    "angular_velocity": np.radians([10, 20, 30]).tolist(),
}
TUMBLER = {"mass": 7, "inertia": SKEW_INERTIA, "attitude": quaternion([0.3, -0.8, 0.5])}


def test_the_nesc_tumbling_brick(shared):
    table = np.genfromtxt(shared("trajectories/Atmos_02_sim_04.csv"), delimiter=",", names=True)
    theirs = [table[f"bodyAngularRateWrtEi_deg_s_{axis}"] for axis in ("Roll", "Pitch", "Yaw")]
    truth = record(simulate(vehicles={"brick": BRICK}), "truth/brick", 3000)[9::10]
    assert truth["t"] == pytest.approx(table["time"][1:])
    assert np.degrees(truth["angular_velocity"]) == pytest.approx(
        np.transpose(theirs)[1:], abs=1e-6
    )


def test_halving_the_step_of_a_tumbling_body_cuts_the_error_sixteenfold():
    inertia, start = np.array(SKEW_INERTIA), [1.1, -2.0, 0.7]

    def euler(t, y):
        R, w = y[:9].reshape(3, 3), y[9:]
        return np.r_[np.cross(R, w).ravel(), np.linalg.solve(inertia, np.cross(inertia @ w, w))]

    first = np.r_[rotation(TUMBLER["attitude"]).ravel(), start]
    exact = solve_ivp(euler, (0, 10), first, "DOP853", rtol=1e-13, atol=1e-14).y[:9, -1]
    errors = []
    for rate in (20, 40, 80):
        sim = simulate(rate, vehicles={"a": TUMBLER | {"angular_velocity": start}})
        sim.step(10 * rate)
        errors.append(np.linalg.norm(rotation(sim.vehicles["a"].attitude).ravel() - exact))
    assert np.divide(errors[:-1], errors[1:]) == pytest.approx([16, 16], rel=0.1)


def test_a_fast_spin_in_a_slow_frame_takes_substeps():
    sim = simulate(
        1, vehicles={"a": {"mass": 1, "inertia": [1, 1, 1], "angular_velocity": [3, -4, 12]}}
    )
    sim.step(2)
    exact = Rotation.from_rotvec([6, -8, 24]).as_matrix()
    assert rotation(sim.vehicles["a"].attitude) == pytest.approx(exact, abs=2e-3)


def test_a_sprung_tree_conserves_energy_and_momentum():
    vehicle = random_vehicle(np.random.default_rng(5), 7, list(KINDS), False)
    for link in vehicle["links"].values():
        link.pop("damping", None)
    sim = simulate(1000, vehicles={"tree": vehicle})

    def energy():
        stored = 0.0
        for name, link in vehicle["links"].items():
            stream = sim.streams[f"links/tree/{name}"]
            stretch = stream.read(stream.count - 1)["joint"][0] - link.get("rest", 0)
            stored += link.get("stiffness", 0) * stretch**2 / 2
        return stored + totals(sim)["kinetic"]

    before, first_energy = totals(sim), energy()
    sim.step(3000)
    assert energy() == pytest.approx(first_energy, rel=1e-9)
    for key in ("linear", "angular"):
        assert totals(sim)[key] == pytest.approx(before[key], abs=1e-8)


def test_wheels_exchange_momentum_with_their_hub():
    axes = {"one": ([1, 2, 2], 0.03, 40.0, 0.02), "two": ([0, -3, 4], 0.05, -90.0, -0.035)}
    wheels = {
        name: {"type": "reaction_wheel", "direction": axis, "inertia": J, "initial_speed": speed}
        for name, (axis, J, speed, _) in axes.items()
    }
    sim = simulate(
        vehicles={"a": TUMBLER | {"angular_velocity": [0.1, 0.05, -0.2], "devices": wheels}}
    )
    hub = sim.vehicles["a"]

    def momentum():
        spun = sum(
            np.array(axis) / np.linalg.norm(axis) * J * hub.devices[name].output.speed
            for name, (axis, J, _, _) in axes.items()
        )
        return rotation(hub.attitude) @ (SKEW_INERTIA @ hub.angular_velocity + spun)

    before = momentum()
    assert hub.devices["two"].output.speed == pytest.approx(-90.0)
    for name, (*_, torque) in axes.items():
        hub.devices[name].command(torque=torque)
    sim.step(3000)
    assert hub.devices["one"].output.speed == pytest.approx(40 + 0.02 * 30 / 0.03, abs=0.5)
    assert momentum() == pytest.approx(before, abs=1e-8)


def test_a_kepler_orbit_closes():
    gm, periapsis, eccentricity = 5.0, 800.0, 0.4
    period = 2 * np.pi * np.sqrt((periapsis / (1 - eccentricity)) ** 3 / gm)
    turn = Rotation.from_rotvec([0.4, -0.9, 0.2])
    start = turn.apply([periapsis, 0, 0])
    velocity = turn.apply([0, np.sqrt(gm * (1 + eccentricity) / periapsis), 0])
    sim = simulate(
        20_000 / period,
        sim={"duration": 1e7},
        central_body={"shape": "point", "gm": gm, "spin_period": "3 h"},
        vehicles={"a": TUMBLER | {"position": start.tolist(), "velocity": velocity.tolist()}},
    )
    sim.step(20_000)
    assert sim.vehicles["a"].position == pytest.approx(start, abs=1e-7)


def test_the_gravity_gradient_makes_a_long_body_librate_at_the_textbook_rate():
    gm, radius, inertia, swing = 3.986e14, 7e6, (2.0, 9.0, 10.0), 1e-3
    n = np.sqrt(gm / radius**3)
    vehicle = {"mass": 50, "inertia": inertia, "attitude": quaternion([0, 0, swing])}
    vehicle |= {
        "position": [radius, 0, 0],
        "velocity": [0, n * radius, 0],
        "angular_velocity": [0, 0, n],
    }
    body = {"shape": "point", "gm": gm, "spin_period": "24 h", "pole": [1, 2, 3]}
    truth = record(simulate(1, central_body=body, vehicles={"a": vehicle}), "truth/a", 5000)
    pitch = (
        2 * np.unwrap(np.arctan2(truth["attitude"][:, 3], truth["attitude"][:, 0])) - n * truth["t"]
    )
    rate = n * np.sqrt(3 * (inertia[1] - inertia[0]) / inertia[2])
    assert pitch == pytest.approx(swing * np.cos(rate * truth["t"]), abs=1e-8)


@pytest.mark.parametrize(("tolerance", "drift"), [(0.0, 1e-11), (1e-7, 1e-7)])
def test_the_jacobi_constant_holds_around_a_turning_polyhedron(tmp_path, tolerance, drift):
    shape = tmp_path / "wedge.obj"
    shape.write_text(
        "v 300 0 -60\nv -200 170 -80\nv -150 -190 -50\nv 20 10 180\n"
        "f 1 3 2\nf 1 2 4\nf 2 3 4\nf 3 1 4"
    )
    body = {"shape": str(shape), "shape_units": "m", "density": 2500, "spin_period": "5 h"}
    vehicle = TUMBLER | {"position": [100, 450, 120], "velocity": [-0.04, 0.008, 0.015]}
    sim = simulate(
        1 if tolerance else 0.2,
        {"gravity_tolerance": tolerance},
        central_body=body | {"pole": [0.3, -0.2, 1]},
        vehicles={"a": vehicle},
    )

    def jacobi():
        position, velocity = sim.vehicles["a"].body_fixed
        carried = (2 * np.pi / 18_000) ** 2 * (position[:2] @ position[:2])
        return (velocity @ velocity - carried) / 2 - field_at(sim.world, Vec3(*position))[0]

    before, start = jacobi(), sim.vehicles["a"].body_fixed.position
    sim.step(round(30_000 * sim.scenario.sim.rate))
    assert np.linalg.norm(sim.vehicles["a"].body_fixed.position - start) > 100
    assert jacobi() == pytest.approx(before, rel=drift)
