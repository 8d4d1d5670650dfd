"""The same drops into the same crater, in three engines.

The ground is one height field, gravity is uniform, and restitution and friction are 0.25. Each
drop ends when the box has been under 1 mm/s and 0.001 deg/s for 10 s.
"""

import math
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np
import pybullet
from scipy.interpolate import RegularGridInterpolator
from scipy.spatial.transform import Rotation

from rt_sim.core.device import ForceModel, Load
from rt_sim.core.vectors import Quat, Vec3
from rt_sim.geometry.mesh import Reals
from rt_sim.geometry.relief import formed_crater
from rt_sim.runtime.simulation import Simulation
from rt_sim.scenario.loading import scenario_from

MASS, EDGES, GRAVITY, GRIP = 12.0, [0.366, 0.239, 0.116], 5e-5, 0.25
INERTIA = [MASS / 12 * (sum(e * e for e in EDGES) - edge * edge) for edge in EDGES]
LONGEST, SPEED, RATE, LASTING = 5000, 1e-3, math.radians(1e-3), 10
PEER_STEP = 0.01
AXIS = np.linspace(-20, 20, 81)
HEIGHTS = 4 * formed_crater("bowl", *np.meshgrid(AXIS / 10, AXIS / 10, indexing="ij"))
STARTS = [
    (np.array([x, y, 10.0]), Rotation.random(rng=seed).as_quat(scalar_first=True))
    for seed, (x, y) in enumerate([(1, 0.4), (-3, 2), (5, -4), (0.5, 8), (-12, -3), (2, 13)])
]


class End(NamedTuple):
    t: float
    clearance: float


def _end(t: float, position: Any) -> End:
    ground = RegularGridInterpolator((AXIS, AXIS), HEIGHTS, bounds_error=False)
    return End(t, float(position[2] - ground([position[:2]])[0]))


class Weight(ForceModel):
    @staticmethod
    def apply(parameters: Any, load: Load, world: Any) -> None:
        load.force = Vec3(0.0, 0.0, -GRAVITY * load.mass)


class Ours:
    def __init__(self, folder: Path):
        n = len(AXIS)
        lines = [f"v {AXIS[i]} {AXIS[j]} {HEIGHTS[i, j]}" for i, j in np.ndindex(n, n)]
        for a in (i * n + j + 1 for i, j in np.ndindex(n - 1, n - 1)):
            lines += [f"f {a} {a + n} {a + n + 1}", f"f {a} {a + n + 1} {a + 1}"]
        (folder / "ground.obj").write_text("\n".join(lines))
        ground = {"shape": str(folder / "ground.obj"), "shape_units": "m", "gravity": "none"}
        surface = {"restitution": GRIP, "friction": GRIP}
        box = {"mass": MASS, "inertia": INERTIA, "collider": {"box": EDGES}, "position": [0, 0, 10]}
        rest = {"when": "settled", "speed": SPEED, "rate": RATE, "lasting": LASTING}
        scenario = {
            "sim": {"rate": 1, "duration": LONGEST},
            "central_body": ground | {"spin_period": "none", "surface": surface},
            "contact": {"law": "rigid"},
            "vehicles": {"box": box | {"forces": {"weight": {"type": f"{__file__}:Weight"}}}},
            "endings": {"rest": {"vehicle": "box", **rest}},
        }
        self._sim = Simulation(scenario_from(scenario))
        self._first = self._sim.state.copy()

    def drop(self, position: Reals, attitude: Reals) -> End:
        sim = self._sim
        sim.state[:] = self._first
        at = sim.model.forest.states[0].at
        at.position, at.attitude = Vec3(*position), Quat(*attitude)
        sim.step(LONGEST)
        return _end(sim.time, at.position)


class _Peer:
    def drop(self, position: Reals, attitude: Reals) -> End:
        self._place(position, attitude)
        t = calm = 0
        while t < LONGEST and calm < 2:
            position, velocity, turning, is_touching = self._advance(round(LASTING / PEER_STEP))
            is_slow = math.hypot(*velocity) < SPEED and math.hypot(*turning) < RATE
            t, calm = t + LASTING, calm + 1 if is_slow and is_touching else 0
        return _end(t, position)

    def _place(self, position: Reals, attitude: Reals) -> None:
        raise NotImplementedError

    def _advance(self, steps: int) -> tuple[Any, Any, Any, bool]:
        raise NotImplementedError


class MuJoCo(_Peer):
    def __init__(self) -> None:
        n, depth, half = len(AXIS), np.ptp(HEIGHTS), " ".join(str(e / 2) for e in EDGES)
        damping = -math.log(GRIP) / math.hypot(math.pi, math.log(GRIP))
        self._model = mujoco.MjModel.from_xml_string(
            f"""<mujoco>
              <option timestep="{PEER_STEP}" gravity="0 0 {-GRAVITY}" cone="elliptic"/>
              <default><geom friction="{GRIP}" solref="0.1 {damping}"/></default>
              <asset><hfield name="h" nrow="{n}" ncol="{n}" size="20 20 {depth} 1"/></asset>
              <worldbody>
                <geom type="hfield" hfield="h" pos="0 0 {HEIGHTS.min()}"/>
                <body><freejoint/><geom type="box" size="{half}" mass="{MASS}"/></body>
              </worldbody>
            </mujoco>"""
        )
        self._model.hfield_data[:] = (HEIGHTS.T.ravel() - HEIGHTS.min()) / depth
        self._data = mujoco.MjData(self._model)

    def _place(self, position: Reals, attitude: Reals) -> None:
        mujoco.mj_resetData(self._model, self._data)
        self._data.qpos[:] = [*position, *attitude]

    def _advance(self, steps: int) -> tuple[Any, Any, Any, bool]:
        data = self._data
        mujoco.mj_step(self._model, data, steps)
        return data.qpos[:3].copy(), data.qvel[:3], data.qvel[3:], data.ncon > 0


class PyBullet(_Peer):
    def __init__(self) -> None:
        pybullet.connect(pybullet.DIRECT)
        pybullet.setGravity(0, 0, -GRAVITY)
        spacing = AXIS[1] - AXIS[0]
        field = pybullet.createCollisionShape(
            pybullet.GEOM_HEIGHTFIELD,
            meshScale=[spacing, spacing, 1],
            heightfieldData=HEIGHTS.T.ravel().tolist(),
            numHeightfieldRows=len(AXIS),
            numHeightfieldColumns=len(AXIS),
        )
        middle = [0, 0, (HEIGHTS.min() + HEIGHTS.max()) / 2]
        ground = pybullet.createMultiBody(0, field, basePosition=middle, useMaximalCoordinates=True)
        box = pybullet.createCollisionShape(pybullet.GEOM_BOX, halfExtents=np.divide(EDGES, 2))
        self._box = pybullet.createMultiBody(MASS, box, useMaximalCoordinates=True)
        pybullet.changeDynamics(ground, -1, restitution=1, lateralFriction=1)
        pybullet.changeDynamics(
            self._box, -1, restitution=GRIP, lateralFriction=GRIP, linearDamping=0, angularDamping=0
        )

    def _place(self, position: Reals, attitude: Reals) -> None:
        pybullet.resetBasePositionAndOrientation(self._box, position, np.roll(attitude, -1))
        pybullet.resetBaseVelocity(self._box, [0, 0, 0], [0, 0, 0])

    def _advance(self, steps: int) -> tuple[Any, Any, Any, bool]:
        # Substeps keep the loop in its own code.
        pybullet.setPhysicsEngineParameter(
            fixedTimeStep=steps * PEER_STEP, numSubSteps=steps, restitutionVelocityThreshold=0
        )
        pybullet.stepSimulation()
        velocity, turning = pybullet.getBaseVelocity(self._box)
        position = np.array(pybullet.getBasePositionAndOrientation(self._box)[0])
        return position, velocity, turning, bool(pybullet.getContactPoints())
