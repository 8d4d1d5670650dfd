"""A controller that flies a unit in FMPy, as a model in Simulink would.

neohil fmu examples/controller.toml
python examples/fmu_loop.py controller.fmu
"""

import sys
from typing import Any

import numpy as np
from fmpy import read_model_description, simulate_fmu

INERTIA, BANDWIDTH, STEP = np.array([0.13, 0.10, 0.05]), 0.5, 0.01

places = {v.name: v.valueReference for v in read_model_description(sys.argv[1]).modelVariables}
gyro = [places[f"satellite.imu.delta_angle[{k}]"] for k in (1, 2, 3)]
stars = [places[f"satellite.tracker.attitude[{k}]"] for k in (1, 2, 3, 4)]
wheels = [places[f"satellite.wheel_{axis}.command.torque"] for axis in "xyz"]


def control(time: float, recorder: Any) -> bool:
    unit = recorder.fmu
    rate = np.array(unit.getReal(gyro)) / STEP
    w, *axis = unit.getReal(stars)
    error = np.copysign(2.0, w) * np.array(axis)
    unit.setReal(wheels, INERTIA * (BANDWIDTH**2 * error + 2 * BANDWIDTH * rate))
    return True


rows = simulate_fmu(sys.argv[1], output_interval=STEP, step_finished=control)
left = np.linalg.norm([rows[f"satellite.tracker.attitude[{k}]"][-1] for k in (2, 3, 4)])
print(f"{np.degrees(2 * np.arcsin(left)):.6f} deg from the world's axes")
