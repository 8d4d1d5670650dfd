"""One 10 ms step of a whirling tether between two free bodies, beside MuJoCo's chain of links."""

import mujoco
import numpy as np

from benchmarks.rows import Row, best_times, cost_row
from rt_sim.core.errors import RunError
from rt_sim.runtime.simulation import Simulation
from rt_sim.scenario.loading import scenario_from

LINK_LENGTH, LINEAR_DENSITY, HOST, PAYLOAD, TIP_SPEED = 0.2, 0.1, 500.0, 5.0, 0.2


def our_tether(links: int) -> Simulation:
    length = links * LINK_LENGTH
    payload = {"position": [length, 0, 0], "velocity": [0, TIP_SPEED, 0]}
    line = {"length": length, "segments": links, "linear_density": LINEAR_DENSITY}
    line |= {"axial_stiffness": 1e5, "axial_damping": 10, "bending_stiffness": 1e-4}
    scenario = {
        "sim": {"rate": 100, "duration": 1e4},
        "vehicles": {
            "host": {"mass": HOST, "inertia": [300, 350, 400]},
            "payload": {"mass": PAYLOAD, "inertia": [0.1, 0.1, 0.1], **payload},
        },
        "tethers": {"line": {"host": "host", "payload": "payload", **line}},
    }
    return Simulation(scenario_from(scenario))


def mujoco_chain(links: int) -> tuple[mujoco.MjModel, mujoco.MjData]:
    """A free base and ball-jointed rods, by Runge-Kutta, with contact off."""
    spec = mujoco.MjSpec()
    spec.option.gravity, spec.option.timestep = [0, 0, 0], 0.01
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_RK4
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
    body = spec.worldbody.add_body()
    body.add_freejoint()
    body.add_geom(size=[1.3, 0, 0], mass=HOST)
    for index in range(links):
        body = body.add_body(pos=[LINK_LENGTH if index else 0, 0, 0])
        body.add_joint(type=mujoco.mjtJoint.mjJNT_BALL, stiffness=1e-4 / LINK_LENGTH)
        rod = {"fromto": [0, 0, 0, LINK_LENGTH, 0, 0], "size": [0.02, 0, 0]}
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_CAPSULE, mass=LINEAR_DENSITY * LINK_LENGTH, **rod)
    body.add_geom(pos=[LINK_LENGTH, 0, 0], size=[0.2, 0, 0], mass=PAYLOAD)
    model = spec.compile()
    data = mujoco.MjData(model)
    data.qvel[8] = TIP_SPEED / (links * LINK_LENGTH)
    return model, data


def run() -> list[Row]:
    short, long, (model, data), steps = our_tether(100), our_tether(1000), mujoco_chain(100), 500
    ours, ours_long, theirs = (
        1e6 * time / steps
        for time in best_times(
            lambda: short.step(steps),
            lambda: long.step(steps),
            lambda: mujoco.mj_step(model, data, steps),
        )
    )
    mujoco.mj_forward(model, data)
    apart = np.linalg.norm(short.vehicles["payload"].position - data.geom_xpos[-1])
    print(f"After {short.time:g} s the two payloads are {apart:.1e} m apart")
    if not apart < 0.01:
        raise RunError("the tether has not moved as MuJoCo's has: this is not equal work")
    return [
        cost_row("100 links", ours, theirs, "MuJoCo", "µs a step", 10),
        # Linear cost makes this 1; the goal allows for the longer line leaving the first cache.
        cost_row(
            "a link of 1,000", ours_long / 1000, ours / 100, "a link of our 100", "µs a step", 0.8
        ),
    ]
