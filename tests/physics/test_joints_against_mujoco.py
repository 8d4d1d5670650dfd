import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from rt_sim.core.vectors import ZERO
from rt_sim.dynamics.articulated import factorise
from rt_sim.dynamics.integrator import joint_accelerations
from rt_sim.dynamics.loads import accelerate, gather_loads
from tests.rigs import box_inertia, quaternion, rotation, simulate

KINDS = {"revolute": "hinge", "prismatic": "slide", "ball": "ball", "fixed": None}


def random_body(rng):
    mass, turn = rng.uniform(0.5, 5), Rotation.random(rng=rng).as_matrix()
    inertia = turn @ np.diag(box_inertia(mass, rng.uniform(0.3, 1, 3))) @ turn.T
    center = rng.normal(0, 0.2, 3).tolist()
    return {"mass": mass, "inertia": inertia.tolist(), "center_of_mass": center}


def random_vehicle(rng, count, kinds, chain):
    links = {}
    for index in range(count):
        joint = kinds[rng.integers(len(kinds))]
        link = random_body(rng) | {"joint": joint, "position": rng.normal(0, 0.4, 3).tolist()}
        link["attitude"] = quaternion(rng.normal(size=3))
        parent = index - 1 if chain else rng.integers(-1, index)
        if parent >= 0:
            link["parent"] = f"link{parent}"
        if joint != "fixed":
            shape = 3 if joint == "ball" else ()
            link |= {"stiffness": rng.uniform(0, 3), "damping": rng.uniform(0, 0.1)}
            link["initial"], link["initial_rate"] = (
                rng.normal(0, 0.5, shape).tolist() for _ in "qv"
            )
        if joint in ("revolute", "prismatic"):
            link |= {"axis": rng.normal(size=3).tolist(), "rest": rng.normal(0, 0.2)}
        links[f"link{index}"] = link
    motion = {
        key: rng.normal(size=3).tolist() for key in ("position", "velocity", "angular_velocity")
    }
    return random_body(rng) | motion | {"attitude": quaternion(rng.normal(size=3)), "links": links}


def in_mujoco(vehicle, step):
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    spec.option.gravity, spec.option.timestep = [0, 0, 0], step
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_RK4

    def add(parent, body, **pose):
        moments, axes = np.linalg.eigh(body["inertia"])
        axes *= np.linalg.det(axes)
        principal = Rotation.from_matrix(axes).as_quat(scalar_first=True)
        inertial = {"ipos": body["center_of_mass"], "iquat": principal, "inertia": moments}
        return parent.add_body(mass=body["mass"], explicitinertial=True, **inertial, **pose)

    bodies = {None: add(spec.worldbody, vehicle)}
    bodies[None].add_freejoint()
    for name, link in vehicle["links"].items():
        parent = bodies[link.get("parent")]
        bodies[name] = add(parent, link, name=name, pos=link["position"], quat=link["attitude"])
        if KINDS[link["joint"]]:
            bodies[name].add_joint(
                name=name,
                type=getattr(mujoco.mjtJoint, f"mjJNT_{KINDS[link['joint']].upper()}"),
                axis=link.get("axis", [0, 0, 1]),
                stiffness=link["stiffness"],
                damping=link["damping"],
                springref=link.get("rest", 0),
            )
    model = spec.compile()
    data = mujoco.MjData(model)
    data.qpos[:7] = vehicle["position"] + vehicle["attitude"]
    data.qvel[:6] = vehicle["velocity"] + vehicle["angular_velocity"]
    for name, link in vehicle["links"].items():
        if link["joint"] != "fixed":
            is_ball = link["joint"] == "ball"
            data.joint(name).qpos = quaternion(link["initial"]) if is_ball else link["initial"]
            data.joint(name).qvel = link["initial_rate"]
    mujoco.mj_forward(model, data)
    return model, data


def assert_equal_accelerations(vehicle, tolerance):
    sim, (_, data) = simulate(vehicles={"tree": vehicle}), in_mujoco(vehicle, 0.01)
    forest, group = sim.model.forest, sim.model.groups[0]
    gather_loads(forest, group)
    factorise(forest, group)
    accelerate(forest, group, False, ZERO)
    rates = [
        joint_accelerations(*body)
        for body in zip(forest.states, forest.motions, forest.inertias, strict=True)
    ]
    ours, theirs = [*rates[0][0], *rates[0][1]], list(data.qacc[:6])
    for (name, link), (linear, angular) in zip(
        sim.scenario.vehicles["tree"].links.items(), rates[1:], strict=True
    ):
        if link.joint != "fixed":
            ours += angular if link.joint == "ball" else linear[:1]
            theirs += list(data.joint(name).qacc)
    assert np.abs(np.subtract(ours, theirs)).max() < tolerance * np.abs(theirs).max()


@pytest.mark.parametrize("seed", range(12))
def test_random_trees_have_mujocos_accelerations(seed):
    rng = np.random.default_rng(seed)
    assert_equal_accelerations(random_vehicle(rng, 1 + 2 * seed, list(KINDS), False), 1e-11)


def test_a_chain_of_100_ball_joints_equals_mujocos_solve_of_the_whole_mass_matrix():
    assert_equal_accelerations(random_vehicle(np.random.default_rng(1), 100, ["ball"], True), 1e-9)


def test_a_tree_moves_as_in_mujoco():
    vehicle = random_vehicle(np.random.default_rng(3), 8, list(KINDS), False)
    sim, (model, data) = simulate(1000, vehicles={"tree": vehicle}), in_mujoco(vehicle, 2e-5)
    sim.step(1000)
    mujoco.mj_step(model, data, 50_000)
    mujoco.mj_forward(model, data)
    for name in vehicle["links"]:
        last = sim.streams[f"links/tree/{name}"].read(1000)[0]
        assert last["position"] == pytest.approx(data.body(name).xpos, abs=1e-8)
        assert rotation(last["attitude"]).ravel() == pytest.approx(data.body(name).xmat, abs=1e-8)
