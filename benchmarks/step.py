"""One step of a spacecraft with 4 wheels, 12 thrusters, an IMU and a star tracker, beside Basilisk.

Both fly the same vehicle by fourth-order Runge-Kutta at 100 Hz, with every wheel driven, every
thruster firing and both sensors noisy. Ours also logs the truth and every device at each step.
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from Basilisk.architecture import messaging
from Basilisk.simulation import (
    gravityEffector,
    imuSensor,
    reactionWheelStateEffector,
    spacecraft,
    starTracker,
    thrusterDynamicEffector,
)
from Basilisk.utilities import SimulationBaseClass, simIncludeRW, simIncludeThruster

from benchmarks.rows import Row, best_times, cost_row
from rt_sim.core.errors import RunError
from rt_sim.geometry.made import rubble_pile
from rt_sim.runtime.simulation import Simulation
from rt_sim.scenario.loading import scenario_from

STEP_NS, GM, MASS, INERTIA = 10_000_000, 2.39, 500.0, [300.0, 350.0, 400.0]
POSITION, VELOCITY, TUMBLE = [330.0, 240.0, 110.0], [-0.04, 0.06, 0.02], [0.01, -0.02, 0.015]
WHEEL_AXES = np.array([[1, 1, 1], [-1, 1, 1], [-1, -1, 1], [1, -1, 1]]) / np.sqrt(3)
WHEEL_INERTIA, WHEEL_TORQUES = 0.08, [0.004, -0.002, 0.001, 0.003]
# Opposed pairs: all fire, and their forces cancel, so that the path is gravity's alone.
THRUSTERS = [
    (side * np.roll([0.0, 0.8, 0.0], axis), sense * np.roll([1.0, 0.0, 0.0], axis))
    for axis in range(3)
    for side in (-1, 1)
    for sense in (-1, 1)
]
GYRO_NOISE, TRACKER_NOISE = 2e-5, 1e-4


def our_spacecraft(shape: Path | None) -> Simulation:
    devices: dict[str, Any] = {
        "imu": {"type": "imu", "gyro_white_noise": GYRO_NOISE, "accel_white_noise": GYRO_NOISE},
        "tracker": {
            "type": "star_tracker",
            "cross_noise": TRACKER_NOISE,
            "roll_noise": TRACKER_NOISE,
        },
    }
    for index, axis in enumerate(WHEEL_AXES.tolist()):
        wheel = {"type": "reaction_wheel", "inertia": WHEEL_INERTIA, "direction": axis}
        devices[f"wheel{index}"] = wheel
    for index, (place, direction) in enumerate(THRUSTERS):
        mounting = {"position": place.tolist(), "direction": direction.tolist()}
        devices[f"thruster{index}"] = {"type": "thruster", "thrust": 1.0, **mounting}
    body = {"shape": str(shape), "shape_units": "km"} if shape else {"shape": "point"}
    start = {"position": POSITION, "velocity": VELOCITY, "angular_velocity": TUMBLE}
    scenario = {
        "sim": {"rate": 1e9 / STEP_NS, "duration": 1e5},
        "central_body": {**body, "gm": GM, "spin_period": "none"},
        "vehicles": {"craft": {"mass": MASS, "inertia": INERTIA, **start, "devices": devices}},
    }
    sim = Simulation(scenario_from(scenario))
    for index, torque in enumerate(WHEEL_TORQUES):
        sim.devices[f"craft.wheel{index}"].command(torque=torque)
    for index in range(len(THRUSTERS)):
        sim.devices[f"craft.thruster{index}"].command(throttle=1.0)
    return sim


class BasiliskSpacecraft:
    def __init__(self, shape: Path | None, gm: float = GM):
        self.sim, self.steps = SimulationBaseClass.SimBaseClass(), 0
        self.sim.CreateNewProcess("process").addTask(self.sim.CreateNewTask("task", STEP_NS))
        self.craft = craft = spacecraft.Spacecraft()
        craft.hub.mHub, craft.hub.IHubPntBc_B = MASS, np.diag(INERTIA).tolist()
        craft.hub.r_CN_NInit, craft.hub.v_CN_NInit, craft.hub.omega_BN_BInit = (
            POSITION,
            VELOCITY,
            TUMBLE,
        )
        self.body = gravityEffector.GravBodyData()
        self.body.planetName, self.body.mu, self.body.isCentralBody = "asteroid", gm, True
        if shape:
            self.body.usePolyhedralGravityModel(str(shape))
        craft.gravField.gravBodies = spacecraft.GravBodyVector([self.body])

        self.wheel_factory = simIncludeRW.rwFactory()
        for axis in WHEEL_AXES.tolist():
            self.wheel_factory.create("custom", axis, Js=WHEEL_INERTIA, useMaxTorque=False)
        wheels = reactionWheelStateEffector.ReactionWheelStateEffector()
        self.wheel_factory.addToSpacecraft("wheels", wheels, craft)
        self.torques = messaging.ArrayMotorTorqueMsgPayload(motorTorque=WHEEL_TORQUES)
        self.torque_message = messaging.ArrayMotorTorqueMsg().write(self.torques)
        wheels.rwMotorCmdInMsg.subscribeTo(self.torque_message)

        self.thruster_factory = simIncludeThruster.thrusterFactory()
        for place, direction in THRUSTERS:
            self.thruster_factory.create(
                "Blank_Thruster", place.tolist(), direction.tolist(), MaxThrust=1.0
            )
        thrusters = thrusterDynamicEffector.ThrusterDynamicEffector()
        self.thruster_factory.addToSpacecraft("thrusters", thrusters, craft)
        firing = messaging.THRArrayOnTimeCmdMsgPayload(OnTimeRequest=[1e5] * len(THRUSTERS))
        self.firing_message = messaging.THRArrayOnTimeCmdMsg().write(firing)
        thrusters.cmdsInMsg.subscribeTo(self.firing_message)

        self.imu, self.tracker = imuSensor.ImuSensor(), starTracker.StarTracker()
        self.imu.PMatrixGyro = self.imu.PMatrixAccel = (GYRO_NOISE * np.eye(3)).tolist()
        self.tracker.PMatrix = (TRACKER_NOISE * np.eye(3)).tolist()
        for sensor in (self.imu, self.tracker):
            sensor.scStateInMsg.subscribeTo(craft.scStateOutMsg)
        self.models = (wheels, thrusters, craft, self.imu, self.tracker)
        for model in self.models:
            self.sim.AddModelToTask("task", model)
        self.sim.InitializeSimulation()

    def step(self, count: int) -> None:
        self.steps += count
        self.sim.ConfigureStopTime(self.steps * STEP_NS)
        self.sim.ExecuteSimulation()


def _batched() -> Row:
    ours, theirs, steps = our_spacecraft(None), BasiliskSpacecraft(None), 10_000
    times = best_times(lambda: ours.step(steps), lambda: theirs.step(steps))
    # They differ by the gravity-gradient torque, which only ours pays for.
    their_rate = theirs.craft.scStateOutMsg.read().omega_BN_B
    _require_agreement("body rates", ours.vehicles["craft"].angular_velocity, their_rate, 1e-3)
    return _row("point mass", times, steps, 2)


def _from_python() -> Row:
    ours, theirs, steps = our_spacecraft(None), BasiliskSpacecraft(None), 2000
    imu, tracker, wheel = (ours.devices[f"craft.{name}"] for name in ("imu", "tracker", "wheel0"))

    def our_loop() -> None:
        for _ in range(steps):
            ours.step(1)
            torque = imu.output.delta_angle[0] * tracker.output.attitude[0]
            wheel.command(torque=-torque)

    def their_loop() -> None:
        for _ in range(steps):
            theirs.step(1)
            turn = theirs.imu.sensorOutMsg.read().DRFramePlatform[0]
            torque = turn * theirs.tracker.sensorOutMsg.read().qInrtl2Case[0]
            theirs.torques.motorTorque = [-torque, *WHEEL_TORQUES[1:]]
            theirs.torque_message.write(theirs.torques)

    case = "point mass, stepped from Python with two reads and a write"
    return _row(case, best_times(our_loop, their_loop), steps, 5)


def _around_a_shape(folder: Path) -> Row:
    mesh, shape, steps = rubble_pile(facets=20_480), folder / "shape.obj", 500
    lines = ["v {!r} {!r} {!r}".format(*vertex) for vertex in (mesh.vertices / 1000).tolist()]
    lines += ["f {} {} {}".format(*facet) for facet in (mesh.facets + 1).tolist()]
    shape.write_text("\n".join(lines))
    # Basilisk's density is its GM over a sum of unsigned volumes, which is too large for a shape
    # with an overhang. Its GM is raised to match, so that both have one density.
    volumes = np.linalg.det(mesh.vertices[mesh.facets])
    ours = our_spacecraft(shape)
    theirs = BasiliskSpacecraft(shape, GM * np.abs(volumes).sum() / volumes.sum())
    times = best_times(lambda: ours.step(steps), lambda: theirs.step(steps))
    # Held to the distance by which gravity has bent the path, which is far less than its length.
    straight = np.add(POSITION, np.multiply(VELOCITY, ours.time))
    their_position = theirs.craft.scStateOutMsg.read().r_BN_N
    _require_agreement(
        "paths", ours.vehicles["craft"].position - straight, their_position - straight, 1e-6
    )
    return _row(f"{len(mesh.facets):,} facets", times, steps, 200)


def _require_agreement(what: str, ours: Any, theirs: Any, tolerance: float) -> None:
    error = np.linalg.norm(np.subtract(ours, theirs)) / np.linalg.norm(theirs)
    print(f"The {what} agree with Basilisk's to {error:.1e}")
    if not error <= tolerance:
        raise RunError(f"the {what} differ from Basilisk's by {error:.1e}: this is not equal work")


def _row(case: str, times: list[float], steps: int, goal: float) -> Row:
    return cost_row(
        case, 1e6 * times[0] / steps, 1e6 * times[1] / steps, "Basilisk", "µs a step", goal
    )


def run() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        return [_batched(), _from_python(), _around_a_shape(Path(folder))]
