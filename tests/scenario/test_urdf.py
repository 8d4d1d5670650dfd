import re
import tomllib

import mujoco
import numpy as np
import pytest

from rt_sim.core.errors import InputError
from rt_sim.scenario.loading import scenario_from
from tests.rigs import rotation, simulate

INERTIAL = """<inertial><origin xyz="0.1 -0.2 0.3" rpy="0.3 -0.5 1.1"/><mass value="{}"/>
<inertia ixx="0.4" ixy="0.02" ixz="-0.03" iyy="0.5" iyz="0.04" izz="0.6"/></inertial>"""
JOINT = """<joint name="to_{1}" type="{2}"><parent link="{0}"/><child link="{1}"/>
<origin xyz="0.5 0.1 -0.3" rpy="-0.7 0.2 0.4"/>{3}</joint>"""
ROBOT = f"""<?xml version="1.0" encoding="UTF-8"?>
<robot name="café">
<link name="bus">{INERTIAL.format(9)}
<collision><origin xyz="0 0 1"/><geometry><box size="1 2 3"/></geometry></collision></link>
<link name="mount"/>
<link name="arm">{INERTIAL.format(2)}</link>
<link name="hub"/>
<link name="boom">{INERTIAL.format(3)}</link>
<link name="tool">{INERTIAL.format(1)}</link>
{JOINT.format("bus", "mount", "fixed", "")}
{JOINT.format("mount", "arm", "continuous", '<dynamics damping="0.3"/>')}
{JOINT.format("arm", "hub", "prismatic", '<axis xyz="0 0.6 0.8"/><limit lower="-9" upper="9"/>')}
{JOINT.format("hub", "boom", "fixed", "")}
{JOINT.format("boom", "tool", "fixed", "")}
</robot>"""


def vehicle(tmp_path, text=ROBOT, encoding="utf-8", **keys):
    (path := tmp_path / "robot.urdf").write_bytes(text.encode(encoding))
    table = {"sim": {"duration": 1}, "vehicles": {"v": {"urdf": str(path), **keys}}}
    return scenario_from(table).vehicles["v"]


def assert_moves_as_in_mujoco(path, root, joints, tolerance):
    """`joints` has, for each of our links, the name of its joint. MuJoCo reads the file itself."""
    text = re.sub(r"<(visual|collision)>.*?</\1>", "", path.read_text("utf-8"), flags=re.DOTALL)
    text = (
        text.replace("<limit lower", '<limit effort="1" velocity="1" lower')
        if "café" in text
        else text
    )
    spec = mujoco.MjSpec.from_string(text.replace('"world"', '"origin"'))
    spec.compiler.fusestatic = False
    spec.body(root).add_freejoint()
    spec.option.gravity, spec.option.timestep = [0, 0, 0], 1e-4
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_RK4
    model = spec.compile()
    data, rng, links = mujoco.MjData(model), np.random.default_rng(2), {}
    data.qvel[:6] = 0.1, -0.2, 0.05, 0.02, 0.03, -0.04
    for link, joint in joints.items():
        start, rate = rng.uniform(-1, 1), rng.uniform(-0.2, 0.2)
        data.joint(joint).qpos, data.joint(joint).qvel = start, rate
        links[link] = {"initial": start, "initial_rate": rate}
    moving = {"velocity": data.qvel[:3].tolist(), "angular_velocity": data.qvel[3:6].tolist()}
    sim = simulate(500, vehicles={"v": {"urdf": str(path), "links": links, **moving}})
    sim.step(2500)
    mujoco.mj_step(model, data, 50_000)
    mujoco.mj_forward(model, data)
    assert sim.vehicles["v"].position == pytest.approx(data.qpos[:3], abs=tolerance)
    for link, joint in joints.items():
        last = sim.streams[f"links/v/{link}"].read(2500)[0]
        assert last["joint"] == pytest.approx(data.joint(joint).qpos[0], abs=tolerance)
        assert last["position"] == pytest.approx(data.body(link).xpos, abs=tolerance)
        assert rotation(last["attitude"]).ravel() == pytest.approx(
            data.body(link).xmat, abs=tolerance
        )


def test_canadarm2_on_a_free_base_moves_as_in_mujoco(shared, caplog):
    names = "Base_Joint Shoulder_Roll Shoulder_Yaw Elbow_Pitch Wrist_Pitch Wrist_Yaw Wrist_Roll"
    links = [*(f"B{k}" for k in range(1, 7)), "EE_SSRMS"]
    joints = dict(zip(links, names.split(), strict=True))
    assert_moves_as_in_mujoco(shared("urdf/SSRMS_Canadarm2.urdf"), "origin", joints, 1e-9)
    assert "ignoring <gazebo>, <ros2_control>" in caplog.text
    assert "their meshes are absent" in caplog.text


def test_a_tree_with_massless_frames_moves_as_in_mujoco(tmp_path):
    (path := tmp_path / "robot.urdf").write_text(ROBOT, "utf-8")
    # MuJoCo's principal axes of a full tensor are good to about this.
    assert_moves_as_in_mujoco(path, "bus", {"arm": "to_arm", "hub": "to_hub"}, 1e-6)


def test_its_keys_go_in_beneath_the_tables_own_and_need_the_file_no_more(tmp_path):
    found = vehicle(tmp_path, mass=11, links={"arm": {"limits": "[-10, 20] deg"}})
    assert [*found.links] == ["arm", "hub", "tool"]
    assert (found.mass, found.collider.box, found.collider.position) == (11, (1, 2, 3), (0, 0, 1))
    assert found.links["arm"].axis == (1, 0, 0) and found.links["arm"].limits[1] == np.radians(20)
    scenario = scenario_from(
        {"sim": {"duration": 1}, "vehicles": {"v": {"urdf": str(tmp_path / "robot.urdf")}}}
    )
    (tmp_path / "robot.urdf").unlink()
    assert scenario_from(tomllib.loads(scenario.resolved_toml())) == scenario


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_it_reads_the_same_however_it_was_saved(tmp_path, encoding):
    saved = "\r\n" + ROBOT.replace("\n", "\r\n").replace('"0.5 0.1', '" 5e-1\t +.1')
    assert vehicle(tmp_path, saved, encoding) == vehicle(tmp_path)


def test_a_mesh_is_found_in_its_package_and_odd_names_are_mended(tmp_path, caplog):
    (tmp_path / "meshes").mkdir()
    (tmp_path / "meshes/bus.stl").touch()
    mesh = '<mesh filename="package://my_robot/meshes/bus.stl" scale="0.001 0.001 0.001"/>'
    found = vehicle(tmp_path, ROBOT.replace('<box size="1 2 3"/>', mesh).replace('"arm"', '"2/a"'))
    assert (found.collider.mesh.name, found.collider.mesh_units) == ("bus.stl", 0.001)
    assert "link_2_a" in found.links and "2/a as link_2_a" in caplog.text


def test_a_mesh_is_found_by_an_address_with_a_drive(tmp_path):
    file = tmp_path / ("" if tmp_path.drive else "C:") / "bus.stl"
    file.parent.mkdir(exist_ok=True)
    file.touch()
    address = file.as_uri() if tmp_path.drive else "file:///C:/bus.stl"
    text = ROBOT.replace('<box size="1 2 3"/>', f'<mesh filename="{address}"/>')
    assert vehicle(tmp_path, text).collider.mesh == file


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (INERTIAL.format(2), "", 'link "arm" can move, but has no mass'),
        ("continuous", "planar", 'joint "to_arm": the type "planar" cannot'),
        ('<parent link="arm"/>', '<parent link="arms"/>', 'did you mean "arm"'),
        ('<parent link="mount"/>', '<parent link="tool"/>', "make a loop"),
        ('<link name="hub"/>', '<link name="hub"/><link name="odd"/>', "have none: bus, odd"),
        ('value="9"', 'value="9,5"', 'link "bus": <mass value="9,5"> should be a number'),
        ('lower="-9" upper="9"', 'effort="3"', "leave it no room"),
        ("<robot ", '<robot xmlns:xacro="http://ros.org/wiki/xacro"><xacro:a/><b ', "xacro"),
        ("</robot>", "", "is not whole XML"),
        ('izz="0.6"', 'izz="6"', "inertia: impossible"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=r"robot.urdf: .*" + re.escape(message)):
        vehicle(tmp_path, ROBOT.replace(old, new))
