import mujoco
import numpy as np
import pytest

from rt_sim.core.errors import InputError
from rt_sim.scenario.loading import event_from
from tests.physics.test_joints_against_mujoco import in_mujoco, random_vehicle
from tests.rigs import SKEW_INERTIA, quaternion, record, rotation, simulate, totals

WALL = {"mass": 1e12, "inertia": [1e12] * 3}
BAR = {"joint": "revolute", "mass": 2, "inertia": [0.1, 0.3, 0.3], "center_of_mass": [0.5, 0, 0]}
LOAD = 0.3 + 2 * 0.5**2
MOTOR = {"type": "joint_motor", "link": "bar", "gear_ratio": 50, "rotor_inertia": 8e-5}
SHAFT = 8e-5 * 50**2


def rig(motor=(), link=(), base=WALL, rate=100, **devices):
    devices = devices or {"motor": MOTOR | dict(motor)}
    sim = simulate(
        rate, vehicles={"v": base | {"links": {"bar": BAR | dict(link)}, "devices": devices}}
    )
    return sim, next(iter(sim.devices.values()))


def joint(sim, seconds):
    return record(sim, "links/v/bar", round(seconds * sim.scenario.sim.rate))


def test_geared_motors_move_a_free_tree_as_in_mujoco():
    rng = np.random.default_rng(5)
    vehicle = random_vehicle(rng, 6, ["revolute", "prismatic"], False)
    model, data = in_mujoco(vehicle, 5e-5)
    vehicle["devices"], efforts = {}, rng.normal(0, 1, 6)
    for (name, link), effort in zip(vehicle["links"].items(), efforts, strict=True):
        kind = "joint_motor" if link["joint"] == "revolute" else "linear_motor"
        keys = {"gear_ratio": 30, "rotor_inertia": 2e-4, "viscous_friction": 0.2}
        vehicle["devices"][name] = {"type": kind, "link": name, **keys}
        freedom = model.joint(name).dofadr
        model.dof_armature[freedom], data.qfrc_applied[freedom] = 2e-4 * 900, effort
        model.dof_damping[freedom] += 0.2
    mujoco.mj_setConst(model, mujoco.MjData(model))
    sim = simulate(1000, vehicles={"v": vehicle})
    for device, effort in zip(sim.devices.values(), efforts, strict=True):
        device.command(mode="torque", effort=effort)
    sim.step(1000)
    mujoco.mj_step(model, data, 20_000)
    for name in vehicle["links"]:
        assert sim.devices[f"v.{name}"].output.position == pytest.approx(
            data.joint(name).qpos[0], abs=1e-9
        )


def test_a_torque_is_limited_and_meets_dry_friction():
    sim, motor = rig({"max_torque": 0.02, "coulomb_friction": 0.2}, {"friction": 0.1})
    motor.command(mode="torque", effort=-0.29)
    assert np.abs(joint(sim, 5)["joint"]).max() < 1e-12
    motor.command(mode="torque", effort=7)
    assert joint(sim, 2)["joint_rate"][-1] == pytest.approx(0.7 / (LOAD + SHAFT) * 2, rel=1e-9)
    assert motor.output.effort == pytest.approx(1.0)
    motor.command(mode="torque")
    rows = joint(sim, 10)
    assert rows["joint"][-1] == pytest.approx(1.4 + 1.4**2 / 0.6, rel=1e-5)
    assert np.abs(rows["joint_rate"][-400:]).max() < 1e-12


def test_a_step_of_position_is_critically_damped_even_at_a_slow_frame_rate():
    sim, motor = rig({"bandwidth": 0.8}, rate=4)
    motor.command(mode="position", position=0.3)
    rows = joint(sim, 3)
    phase = 2 * np.pi * 0.8 * rows["t"]
    assert rows["joint"] == pytest.approx(0.3 * (1 - (1 + phase) * np.exp(-phase)), abs=1e-5)


def test_a_move_keeps_to_the_limits_of_speed_and_acceleration_and_stops_there():
    sim, motor = rig({"max_speed": 10, "max_acceleration": 0.1, "bandwidth": 5})
    motor.command(mode="position", position=-1)
    rows = joint(sim, 9)
    assert rows["joint_rate"].min() == pytest.approx(-0.2, rel=0.01)
    assert rows["joint"][349] == pytest.approx(-0.5, abs=3e-3)  # Half way through 7 s.
    assert rows["joint"].min() > -1.001 and rows["joint"][-1] == pytest.approx(-1, abs=1e-6)


def test_a_rate_is_held_against_friction_and_a_stall_winds_nothing_up():
    keys = {"coulomb_friction": 0.3, "viscous_friction": 0.5, "max_torque": 0.1}
    sim, motor = rig(keys, {"limits": [-1, 1]})
    motor.command(mode="rate", rate=0.2)
    assert joint(sim, 4)["joint_rate"][-1] == pytest.approx(0.2, rel=1e-6)
    assert joint(sim, 60)["joint"][-1] == pytest.approx(1, abs=1e-6)
    motor.command(mode="rate", rate=-0.2)
    assert joint(sim, 3)["joint_rate"][-1] == pytest.approx(-0.2, rel=1e-3)


def test_the_shaft_crosses_the_backlash_alone_and_then_winds_the_gear():
    motor = MOTOR | {"backlash": 0.04, "gear_stiffness": 2e4, "gear_damping": 60}
    sim, device = rig(motor, rate=1000)
    device.command(mode="torque", effort=0.05)
    touches = (2 * 0.02 * SHAFT / 0.05) ** 0.5
    assert not joint(sim, 0.39)["joint"].any() and touches == pytest.approx(0.4)
    assert device.output.position == pytest.approx(0.05 / SHAFT * 0.39**2 / 2, rel=1e-9)
    last = joint(sim, 3.61)[-1]
    assert SHAFT * device.output.rate + LOAD * last["joint_rate"] == pytest.approx(0.2, rel=1e-9)
    wound = 0.05 * LOAD / (LOAD + SHAFT) / 2e4
    assert device.output.position - last["joint"] == pytest.approx(0.02 + wound, abs=1e-8)


def test_a_braked_shaft_leaves_the_link_ringing_on_the_gear():
    sim, _ = rig({"gear_stiffness": 500, "brake": 50}, {"initial_rate": 0}, rate=1000)
    sim.model.forest.states[1].at.velocity = (0.01, 0, 0)
    rows, frequency = joint(sim, 1), (500 / LOAD) ** 0.5
    assert rows["joint"] == pytest.approx(
        0.01 / frequency * np.sin(frequency * rows["t"]), abs=3e-7
    )


def test_a_seized_motor_holds_its_joint():
    sim, motor = rig({"max_torque": 1})
    sim.agenda.add(
        "jam", event_from(sim.scenario, {"at": 1, "device": "v.motor", "fault": "seized"})
    )
    motor.command(mode="rate", rate=0.2)
    rows = joint(sim, 3)
    assert rows["joint"][99] > 0.15 and np.ptp(rows["joint"][101:]) < 1e-9


@pytest.mark.parametrize(("kind", "type_"), [("revolute", "turn"), ("prismatic", "slide")])
def test_prescribed_motion_is_exact_and_the_vehicle_takes_the_reaction(kind, type_):
    base = {"mass": 9, "inertia": SKEW_INERTIA, "angular_velocity": [0.1, -0.2, 0.3]}
    link = {"joint": kind, "axis": [1, 2, -2], "position": [0.3, 0.1, -0.4], "initial": 0.2}
    sim, drive = rig(link=link, base=base, drive={"type": f"prescribed_{type_}", "link": "bar"})
    before = totals(sim)
    drive.command(position=-0.8, duration=4)
    rows = joint(sim, 5)
    s = np.minimum(rows["t"] / 4, 1)
    assert rows["joint"] == pytest.approx(0.2 - (10 * s**3 - 15 * s**4 + 6 * s**5), abs=1e-13)
    for key in ("linear", "angular"):
        assert totals(sim)[key] == pytest.approx(before[key], abs=1e-9)


def test_prescribed_motion_reports_its_effort_goes_on_at_its_rate_and_stops_at_a_limit():
    sim, drive = rig(link={"limits": [-2, 3]}, drive={"type": "prescribed_turn", "link": "bar"})
    drive.command(position=1, rate=0.5, duration=3)
    rows = joint(sim, 4)
    efforts = sim.streams["devices/v/drive"].read()["effort"]
    assert efforts == pytest.approx(LOAD * np.diff(rows["joint_rate"], prepend=0) * 100, abs=1e-8)
    assert rows["joint"][-1] == pytest.approx(1.5)
    assert joint(sim, 5)["joint"][-1] == pytest.approx(3)


def test_an_encoder_counts_and_differences():
    encoder = {"type": "encoder", "link": "bar", "resolution": 1e-3, "bias": 0.01, "rate": 10}
    sim, _ = rig(link={"initial_rate": 1.2345}, encoder=encoder)
    rows = record(sim, "devices/v/encoder", 800)
    assert rows["position"] == pytest.approx(1.2345 * rows["t"] + 0.01, abs=5.1e-4)
    assert rows["position"] * 1e3 == pytest.approx(np.rint(rows["position"] * 1e3))
    assert rows["rate"].mean() == pytest.approx(1.2345, abs=2e-4)


def test_a_force_and_torque_sensor_reads_as_mujocos():
    vehicle = random_vehicle(np.random.default_rng(8), 4, ["revolute"], True)
    bolted = vehicle["links"]["link1"]
    for key in ("stiffness", "damping", "initial", "initial_rate", "axis", "rest"):
        del bolted[key]
    bolted["joint"], place, turn = "fixed", np.array([0.1, -0.2, 0.3]), quaternion([0.4, 1, -0.6])
    model, data = in_mujoco(vehicle, 5e-7)
    mujoco.mj_step(model, data)
    mujoco.mj_forward(model, data)
    mujoco.mj_rnePostConstraint(model, data)
    body = data.body("link1")
    R_WB = body.xmat.reshape(3, 3)
    torque, force = -body.cfrc_int.reshape(2, 3)
    torque = torque + np.cross(data.subtree_com[1] - body.xpos - R_WB @ place, force)
    sensor = {"type": "force_torque", "link": "link1", "position": place.tolist(), "attitude": turn}
    sim = simulate(1e6, {"duration": 1}, vehicles={"v": vehicle | {"devices": {"ft": sensor}}})
    sim.step()
    R_SW = (R_WB @ rotation(turn)).T
    assert sim.devices["v.ft"].output.force == pytest.approx(R_SW @ force, rel=1e-8)
    assert sim.devices["v.ft"].output.torque == pytest.approx(R_SW @ torque, rel=1e-8)


@pytest.mark.parametrize(
    ("devices", "message"),
    [
        ({"m": {"type": "joint_motor"}}, "m.link: is required"),
        ({"m": {"type": "linear_encoder", "link": "bar"}}, "needs a prismatic one"),
        ({"m": MOTOR, "n": {"type": "prescribed_turn", "link": "bar"}}, "has a drive already: m"),
        ({"m": MOTOR | {"backlash": 0.01}}, "gear_stiffness: is required"),
        ({"m": MOTOR | {"bandwidth": 1e6}}, "m.bandwidth: is too high"),
    ],
)
def test_what_cannot_be_is_refused(devices, message):
    with pytest.raises(InputError, match=message):
        rig(**devices)


def test_a_mode_must_be_one_of_the_choices():
    with pytest.raises(InputError, match='did you mean "position"'):
        rig()[1].command(mode="positon")


def test_a_fraction_is_refused_where_a_whole_number_is_wanted():
    _, motor = rig()
    motor.command(mode=1.0, rate=0.5)
    with pytest.raises(InputError, match=r"mode must be a whole number, not 1\.7"):
        motor.command(mode=1.7)
