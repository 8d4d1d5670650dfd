import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from rt_sim.core.errors import InputError
from rt_sim.core.vectors import Vec3
from rt_sim.environment.gravity import field_at
from rt_sim.geometry.queries import nearest
from tests.rigs import box_inertia, quaternion, record, rotation, simulate

PILE = {
    "spin_period": "12.132 h",
    "pole": [0.2, -0.3, 1],
    "surface": {"restitution": 0.25, "friction": 0.8},
}
EDGES = [0.3, 0.2, 0.1]
BOX = {"mass": 12, "inertia": box_inertia(12, EDGES), "collider": {"box": EDGES}}
SITE = {"latitude": "62 deg", "longitude": "-40 deg"}


def height_of(sim, name="a"):
    point = Vec3(*sim.vehicles[name].body_fixed.position)
    return np.linalg.norm(nearest(sim.world.shape, point)[0] - point)


def test_a_start_in_the_body_fixed_frame_moves_with_the_ground():
    start = {"frame": "body_fixed", "position": [400, -100, 50], "velocity": [0.01, 0.02, -0.03]}
    start |= {"attitude": quaternion([0.3, 0.2, -0.7]), "angular_velocity": [0.001, 0, 0]}
    body = {
        "shape": "point",
        "gm": 2,
        "spin_period": 1000,
        "pole": [2, -1, 2],
        "prime_meridian": 0.7,
    }
    sim = simulate(central_body=body, vehicles={"a": BOX | start})
    vehicle, spin = sim.vehicles["a"], 2 * np.pi / 1000 * np.array([2, -1, 2]) / 3
    R_WA = rotation(sim.world.body.initial_attitude)
    assert vehicle.body_fixed.position == pytest.approx(start["position"])
    assert vehicle.body_fixed.velocity == pytest.approx(start["velocity"])
    assert vehicle.velocity == pytest.approx(
        R_WA @ start["velocity"] + np.cross(spin, vehicle.position)
    )
    assert rotation(vehicle.attitude) == pytest.approx(R_WA @ rotation(start["attitude"]))
    assert vehicle.angular_velocity == pytest.approx(
        [0.001, 0, 0] + spin @ rotation(vehicle.attitude)
    )
    sim.step(10_000)
    turned = Rotation.from_rotvec(100 * spin).as_matrix() @ R_WA
    assert turned @ vehicle.body_fixed.position == pytest.approx(vehicle.position)


def test_a_height_is_above_the_ground_at_that_latitude_and_longitude():
    bare = {"mass": 1, "inertia": [1, 1, 1]} | SITE
    sim = simulate(
        central_body=PILE, vehicles={"a": bare | {"height": 0}, "b": bare | {"height": 25}}
    )
    low, high = (sim.vehicles[name].body_fixed.position for name in "ab")
    assert height_of(sim) == pytest.approx(0, abs=1e-9)
    assert high == pytest.approx(low * (1 + 25 / np.linalg.norm(low)))
    assert np.degrees(
        [np.arcsin(low[2] / np.linalg.norm(low)), np.arctan2(low[1], low[0])]
    ) == pytest.approx([62, -40])
    sim.step(30_000)
    assert [(event.source, event.kind) for event in sim.take_events()] == [("a", "buried")]


@pytest.mark.parametrize("shape", ["made", "shapes/ItokawaHayabusa.obj"])
def test_a_box_left_on_the_turning_surface_for_1000_s_does_not_move(shared, shape):
    body = (
        PILE
        if shape == "made"
        else PILE | {"shape": str(shared(shape)), "shape_units": "km", "density": 1950}
    )
    imu = {"imu": {"type": "imu", "position": [0.1, -0.05, 0.02]}}
    sim = simulate(
        central_body=body, vehicles={"a": BOX | SITE | {"on_surface": True, "devices": imu}}
    )
    start = sim.vehicles["a"].body_fixed.position
    assert sim.vehicles["a"].touching
    assert height_of(sim) == pytest.approx(0.05, abs=0.005)
    rows = record(sim, "devices/a/imu", 100_000)[100:]
    assert sim.vehicles["a"].body_fixed.position == pytest.approx(start, abs=2e-8)
    assert np.linalg.norm(sim.vehicles["a"].body_fixed.velocity) < 1e-11
    assert sim.vehicles["a"].touching and not sim.take_events()
    support = field_at(sim.world, Vec3(*start))[1] + (2 * np.pi / 43675.2) ** 2 * Vec3(
        *start[:2], 0
    )
    felt = np.linalg.norm(rows["delta_velocity"], axis=1) * 100
    assert felt == pytest.approx(np.linalg.norm(support), rel=1e-3)
    assert felt.std() < 1e-6 * felt.mean()


def test_a_box_dropped_on_the_turning_surface_bounces_and_comes_to_rest():
    falling = (
        BOX | SITE | {"height": 2, "frame": "body_fixed", "angular_velocity": [0.01, -0.02, 0.005]}
    )
    sim = simulate(central_body=PILE, vehicles={"a": falling})
    sim.step(200_000)
    events = sim.take_events()
    assert [events[0].kind, events[-1].kind] == ["touch", "rest"]
    assert 0.049 < height_of(sim) < 0.151


def test_a_start_deep_inside_the_body_is_refused():
    with pytest.raises(InputError, match=r"vehicles\.a\.position: a would start in the ground"):
        simulate(central_body=PILE, vehicles={"a": BOX | {"position": [30, 10, -5]}})


def test_ground_that_cannot_hold_a_vehicle_is_refused():
    with pytest.raises(InputError, match=r"vehicles\.a\.on_surface: it does not come to rest"):
        simulate(
            central_body=PILE | {"spin_period": "20 min"},
            vehicles={"a": BOX | SITE | {"on_surface": True}},
        )
