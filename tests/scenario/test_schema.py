import datetime
import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from rt_sim.core.errors import InputError
from rt_sim.scenario.loading import load_scenario, scenario_from

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)
BODY = {"mass": "2 kg", "inertia": [0.013, 0.01, 0.005]}
EVERYTHING = {
    "description": 'Quotes " and, \n    lines [\n  ] survive',
    "sim": {"rate": "60 Hz", "duration": "1 min", "epoch": "2005-10-01T09:00:00+09:00"},
    "log": {"rate": "6 Hz"},
    "central_body": {"density": "1.9 g/cm^3", "spin_period": "none", "pole": [1, 2, 3]},
    "sun": {"direction": [3, -1, 2], "distance": "1.3 au"},
    "vehicles": {
        "ship": {
            "mass": "500 kg",
            "propellant": "60 kg",
            "inertia": [[300, 5, -8], [5, 260, 11], [-8, 11, 200]],
            "position": "[1, 0.2, -0.3] km",
            "attitude": {"axis": [1, 2, 3], "angle": "50 deg"},
            "links": {
                "tip": {**BODY, "parent": "boom", "joint": "ball", "limits": "30 deg"},
                "boom": {**BODY, "joint": "revolute", "limits": "[-10, 90] deg", "rest": "5 deg"},
                "ram": {**BODY, "joint": "prismatic", "initial": "5 cm", "stiffness": "2 N/mm"},
                "lump": {**BODY, "joint": "fixed", "collider": {"box": "[1, 2, 3] cm"}},
            },
            "devices": {
                "imu": {"type": "imu", "gyro_bias": "1 deg/h", "link": "tip"},
                "tracker": {"type": "star_tracker", "rate": "4 Hz", "direction": [1, -2, 3]},
                "laser": {"type": "altimeter"},
                "eye": {"type": "camera", "renderer": "rays", "shot_noise": True},
                "wheel": {"type": "reaction_wheel", "inertia": 0.01},
                "jet": {"type": "thruster", "thrust": "1 N"},
                "winch": {"type": "winch", "tether": "line"},
            },
        },
        "probe": {**BODY, "stowed_on": "ship"},
        "hopper": {
            **BODY,
            "latitude": "20 deg",
            "longitude": "-40 deg",
            "on_surface": True,
            "collider": {"sphere": "10 cm"},
        },
    },
    "tethers": {
        "line": {
            "host": "ship",
            "payload": "probe",
            "length": "20 m",
            "deployed": 0,
            "linear_density": "2 g/m",
            "axial_stiffness": "5 kN",
        }
    },
    "events": {
        "drift": {"at": 1, "device": "ship.laser", "fault": "bias", "value": "30 cm"},
        "fire": {"at": 2, "device": "ship.jet", "command": {"on_time": "20 ms"}},
        "go": {"at": 3, "ground": "hop", "arguments": {"speed": "5 cm/s"}},
    },
    "flight_software": {"rate": "10 Hz", "settings": {"range": "1.5 km"}},
    "checks": {"far": {"always": "norm(truth.ship.position)", "above": "500 m"}},
}


def test_values_are_in_si():
    scenario = scenario_from(EVERYTHING)
    ship = scenario.vehicles["ship"]
    assert scenario.sim.epoch == "2005-10-01T00:00:00Z"
    assert scenario.central_body.spin_period is None
    assert scenario.central_body.pole == pytest.approx(np.array([1, 2, 3]) / math.sqrt(14))
    turn = Rotation.from_rotvec(np.array([1, 2, 3]) * math.radians(50) / math.sqrt(14))
    assert ship.attitude == pytest.approx(turn.as_quat(scalar_first=True))
    assert list(ship.links) == ["boom", "tip", "ram", "lump"]
    assert ship.links["boom"].limits == pytest.approx((math.radians(-10), math.pi / 2))
    assert ship.links["tip"].limits == pytest.approx((0, math.pi / 6))
    assert ship.links["tip"].initial == ship.links["tip"].initial_rate == (0, 0, 0)
    assert (ship.links["ram"].initial, ship.links["ram"].stiffness) == (0.05, 2000)
    assert ship.links["ram"].inertia == ((0.013, 0, 0), (0, 0.01, 0), (0, 0, 0.005))
    assert ship.devices["imu"].parameters.gyro_bias == pytest.approx([math.radians(1) / 3600] * 3)
    assert (ship.devices["imu"].rate, ship.devices["eye"].rate) == (None, 1.0)
    assert (scenario.events["drift"].field, scenario.events["drift"].value) == ("range", 0.3)
    assert scenario.events["fire"].command.on_time == 0.02
    assert scenario.flight_software.settings == {"range": 1500}


def test_the_resolved_scenario_and_a_pickle_load_back_the_same(tmp_path):
    scenario = scenario_from(EVERYTHING, {"sim.duration": 10})
    (tmp_path / "resolved.toml").write_text(scenario.resolved_toml())
    for again in (load_scenario(tmp_path / "resolved.toml"), pickle.loads(pickle.dumps(scenario))):
        assert again == scenario
        assert again.resolved_toml() == scenario.resolved_toml()
        assert again.stated_duration == 60
        assert again.events["fire"].command.on_time == 0.02
    assert scenario != scenario_from(EVERYTHING, {"sim.duration": 10, f"{JET}.thrust": 2})


SHIP = "vehicles.ship"
JET = f"{SHIP}.devices.jet"
BOOM = f"{SHIP}.links.boom"


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("sim.duraton", 5, 'unknown key; did you mean "duration"'),
        ("duration", 5, r"belongs in \[sim\]"),
        ("vehicles.hopper.collider.mass", 5, r"belongs in .*\[vehicles.NAME\]"),
        ("lockstep", True, "a key of a bench"),
        ("ship", {"mass": 1}, 'did you mean "vehicles.ship"'),
        ("sim.extends", "prox_ops", "belongs at the top of the file"),
        ("central_body", "none", "set it to false"),
        (f"{SHIP}.position", "1,2,3", "expected 3 numbers"),
        (f"{JET}.type", "monarc1", 'write extends = "monarc1"'),
        ("vehicle", {"a": {}}, 'did you mean "vehicles"'),
        ("sim.duration", "5 m", r'expected a time \(s\), but "5 m" is a length'),
        ("sim.duration", 0, "greater than zero"),
        ("sim.duration", "500 year", "at most"),
        ("sim.duration", False, "is required"),
        ("sim.seed", 1.5, "whole number"),
        ("sim.seed", -1, "at least 0"),
        ("sim.seed", True, "whole number"),
        ("sim.epoch", "01/10/2005", "2005-10-01T00:00:00Z"),
        ("sim.epoch", "JD 53644.5 TDB", "JD 2453644.5 TDB"),
        ("sim.epoch", "JD 24536445 TDB", "JD 2453644.5 TDB"),
        ("log.rate", "7 Hz", "nearest rates that do are 6.666667 Hz and 7.5 Hz"),
        ("flight_software.rate", "100 Hz", "faster than the frame rate"),
        ("central_body.spin_period", False, 'never guessed.*"none"'),
        ("central_body.spin_period", 0, '"none"'),
        ("central_body.shape", "rubble-pile", 'did you mean "rubble_pile"'),
        ("central_body.shape_units", "km", "no shape is given"),
        ("central_body.extents", [90, 50, 40], "no shape is given"),
        ("central_body.gravity", "exakt", 'did you mean "exact"'),
        ("central_body.pole", [0, 0, 0], "cannot be zero"),
        ("central_body.recentre", "yes", "true or false"),
        ("central_body.surface.restitution", 1.2, "at most 1"),
        ("central_body.surface.friction", False, "expected a number, not false"),
        ("sun", 3, "expected a table"),
        ("vehicles", [{"mass": 1}], r"\[vehicles.NAME\]"),
        ("vehicles.mass", 3, r"put it under \[vehicles.NAME\]"),
        (f"{SHIP}.mass", 0, "greater than zero"),
        (f"{SHIP}.mass", -1, "greater than zero"),
        (f"{SHIP}.mass", math.nan, "finite"),
        (f"{SHIP}.propellant", 500, "part of the mass"),
        (f"{SHIP}.inertia", [1, 1, 3], "none can exceed the sum"),
        (f"{SHIP}.inertia", [1, 1, 0], "above zero"),
        (f"{SHIP}.inertia", [[1, 2, 0], [2, 1, 0], [0, 0, 1]], "above zero"),
        (f"{SHIP}.inertia", [[2, 0.1, 0], [-0.1, 2, 0], [0, 0, 2]], "symmetric"),
        (f"{SHIP}.inertia", [[1, 0], [0, 1, 0], 1], "3 rows of 3"),
        (f"{SHIP}.inertia", [0.009, 0.009, 0.009], "too small to hold .* of wheel"),
        (f"{SHIP}.attitude", [1, 1, 0, 0], "length of 1, but this has 1.414"),
        (f"{SHIP}.attitude", [0, 0, 90], "expected a quaternion"),
        (f"{SHIP}.angular_velocity", "[1, 0, 0] Hz", "angular rate"),
        (f"{SHIP}.position", False, "is required near a central body"),
        (f"{SHIP}.stowed_on", "probe", None),
        ("vehicles.probe.stowed_on", "shipp", 'did you mean "ship"'),
        ("vehicles.probe.velocity", [1, 0, 0], "at rest on ship"),
        ("vehicles.hopper.latitude", 30, "a bare number is in radians"),
        ("vehicles.hopper.longitude", False, "is required"),
        ("vehicles.hopper.collider", False, "is required to rest on the surface"),
        ("vehicles.hopper.collider.sphere", 0, "greater than zero"),
        (f"{BOOM}.parent", "boom", "makes a loop: boom on boom"),
        (f"{BOOM}.joint", "hinge", "choose from revolute, prismatic"),
        (f"{BOOM}.stiffness", "3 N/m", "expected a torsional stiffness"),
        (f"{BOOM}.limits", [1, -1], "low less than high"),
        (f"{BOOM}.initial", "100 deg", "outside its limits"),
        (f"{SHIP}.links.tip.limits", [-1, 1], "angle of its cone"),
        (f"{SHIP}.links.lump.damping", 1, "a fixed joint has no damping"),
        (f"{JET}.type", "thrustr", 'did you mean "thruster"'),
        (f"{JET}.type", False, "is required"),
        (f"{JET}.thrust", False, "is required, in N"),
        (f"{JET}.thrsut", 1, 'did you mean "thrust"'),
        (f"{JET}.latncy", 1, 'did you mean "latency"'),
        (f"{JET}.min_throttle", "120 %", "at most 1"),
        (f"{JET}.rate", "25 Hz", "nearest rates that do are 20 Hz and 30 Hz"),
        (f"{JET}.link", "bom", 'did you mean "boom"'),
        (f"{JET}.tether", "line", "has no tether"),
        (f"{SHIP}.devices.winch.tether", "rope", "no tether named .* choose from line"),
        (f"{SHIP}.devices.eye.renderer", "ray", 'did you mean "rays"'),
        (f"{SHIP}.devices.eye.width", 10.5, "whole number"),
        (f"{SHIP}.devices.eye.black_level", 300, None),
        ("tethers.line.payload", "ship.tipp", 'did you mean "ship.tip"'),
        ("tethers.line.payload", "ship", "another body"),
        ("tethers.line.deployed", "21 m", "cannot exceed"),
        ("events.drift.device", "laser", 'did you mean "ship.laser"'),
        ("events.drift.fault", "melt", "choose from off, stuck, bias, noise, dropout"),
        ("events.drift.field", "valid", 'cannot have a bias in "valid"'),
        ("events.drift.value", "1 deg", "expected a length"),
        ("events.drift.value", [1, 2, 3], "expected a length"),
        ("events.drift.value", False, "is required"),
        ("events.drift.until", 1, "must come after"),
        ("events.drift.probability", 0.5, "is for a dropout"),
        ("events.fire.command.on_tim", 1, 'did you mean "on_time"'),
        ("events.fire.command.throttle", 2, "at most 1"),
        ("checks.farr", False, 'not there to remove; did you mean "far"'),
    ],
)
def test_a_bad_value_is_refused_with_its_key(key, value, words):
    with pytest.raises(InputError, match=words) as refusal:
        scenario_from(EVERYTHING, {key: value})
    assert refusal.value.key in (key, "vehicles.probe.stowed_on" if value == "probe" else key)
    if value is not False and value != "probe":
        assert refusal.value.file == "--set"


@pytest.mark.parametrize(
    ("overrides", "key", "words"),
    [
        ({"central_body": {"mass": 1e10, "gm": 2}}, "central_body.gm", "mass or gm, but not both"),
        ({"central_body.shape": __file__}, "central_body.shape_units", "never guessed"),
        ({"central_body.shape": "point"}, "central_body.density", "no volume"),
        ({"central_body": False}, "vehicles.hopper.latitude", r"needs a \[central_body\]"),
        ({"vehicles.a/b": BODY}, "vehicles.a/b", "cannot be a name"),
        ({"vehicles.shipp.mass": 1}, "vehicles.shipp.inertia", 'new "shipp": did you mean "ship"'),
        ({"tethers.line.host": "hopper"}, f"{SHIP}.devices.winch.tether", "its tether's host"),
        ({"events.fire.device": "ship.imu"}, "events.fire.command", "takes no commands"),
        ({"events.drift.device": "ship.imu"}, "events.drift.field", "delta_angle, delta_velocity"),
        ({"events.drift.fault": "off"}, "events.drift.value", "is for bias and noise"),
        ({"events.drift": {"fault": "noise", "value": -1}}, "events.drift.value", "at least 0"),
        ({"events.drift": {"device": "ship.eye", "field": "x"}}, "events.drift.field", "pixel"),
        (
            {f"{JET}": {"attitude": [1, 0, 0, 0], "direction": [1, 0, 0]}},
            f"{JET}.direction",
            "both",
        ),
    ],
)
def test_keys_that_contradict_one_another_are_refused(overrides, key, words):
    with pytest.raises(InputError, match=words) as refusal:
        scenario_from(EVERYTHING, overrides)
    assert refusal.value.key == key


@pytest.mark.parametrize(
    ("event", "field", "value"),
    [
        ({"device": "ship.tracker", "value": "[0, 0, 1] mrad"}, "attitude", (0, 0, 1e-3)),
        ({"device": "ship.wheel", "field": "torque", "value": "2 mNm"}, "torque", 0.002),
        (
            {"device": "ship.imu", "field": "delta_velocity", "value": "1 mm/s"},
            "delta_velocity",
            1e-3,
        ),
        ({"device": "ship.eye", "value": "12 counts"}, None, 12),
    ],
)
def test_a_bias_is_in_its_fields_unit(event, field, value):
    drift = scenario_from(EVERYTHING, {"events.drift": event}).events["drift"]
    assert (drift.field, drift.value) == (field, value)


def test_a_toml_date_is_an_epoch():
    overrides = {"sim.epoch": datetime.date(2005, 10, 1)}
    assert scenario_from(EVERYTHING, overrides).sim.epoch == "2005-10-01T00:00:00Z"


def test_a_rounded_quaternion_and_a_rounded_plate_are_accepted():
    overrides = {f"{SHIP}.attitude": [0.707, 0, 0.707, 0], f"{SHIP}.inertia": [83.3, 83.3, 166.7]}
    ship = scenario_from(EVERYTHING, overrides).vehicles["ship"]
    assert ship.attitude == pytest.approx((math.sqrt(0.5), 0, math.sqrt(0.5), 0), abs=1e-15)


@seeded
@given(st.floats(1, 5000), st.floats(0.001, 0.999))
def test_the_rates_that_a_refusal_offers_are_accepted(frame_rate, share):
    sim = scenario_from({"sim": {"rate": frame_rate, "duration": 1}, "vehicles": {"a": BODY}}).sim
    try:
        offered = [sim.dividing(frame_rate * share)]
    except ValueError as error:
        offered = [float(word) for word in str(error).split("are ")[1].split()[::3]]
        assert offered[0] < frame_rate * share < offered[1]
    for rate in offered:
        frames = frame_rate / sim.dividing(rate)
        assert frames == pytest.approx(round(frames), rel=1e-15)


@seeded
@given(st.tuples(*[st.sampled_from([0.0, 1e-9, -1.0]) | st.floats(0.1, 9)] * 3).filter(any))
def test_a_direction_is_where_the_devices_z_axis_points(direction):
    jet = scenario_from(EVERYTHING, {f"{JET}.direction": direction}).devices["ship.jet"]
    boresight = Rotation.from_quat(jet.attitude, scalar_first=True).apply([0, 0, 1])
    assert boresight == pytest.approx(np.array(direction) / np.linalg.norm(direction), abs=1e-14)


@seeded
@given(st.integers(0, 2**32))
def test_the_inertia_of_any_real_cloud_of_masses_is_possible(seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(rng.integers(3, 8), 3)) * rng.uniform(0.1, 10, 3)
    points -= points.mean(axis=0)
    inertia = np.sum(points**2) * np.eye(3) - points.T @ points
    probe = scenario_from(EVERYTHING, {"vehicles.probe.inertia": inertia}).vehicles["probe"]
    assert np.array(probe.inertia) == pytest.approx(inertia)


def every_key(table, prefix=""):
    for name, value in table.items():
        yield prefix + name
        if isinstance(value, dict):
            yield from every_key(value, f"{prefix}{name}.")


ODD_VALUES = [
    *(0, -1, 1e308, 5e-324, 10**30, math.inf, True, False, "", "x", "\0", "ship", "1 m", "[1] m"),
    *([], [[]], [1, 2], [1e308] * 3, ["a"] * 4, [{}], {}, {"x": 1}, datetime.time(1, 2)),
]


@settings(seeded, max_examples=400)
@given(st.sampled_from(list(every_key(EVERYTHING))), st.sampled_from(ODD_VALUES))
def test_any_value_in_any_key_loads_and_resolves_or_is_refused(tmp_path_factory, key, value):
    try:
        scenario = scenario_from(EVERYTHING, {key: value})
    except InputError as error:
        assert error.key
        return
    file = tmp_path_factory.getbasetemp() / "odd.toml"
    file.write_text(scenario.resolved_toml())
    assert load_scenario(file) == scenario
