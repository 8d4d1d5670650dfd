"""Flight software that stops a tumble and turns to the world's axes.

Fly it with: neohil run examples/controller.toml
"""

import numpy as np

from fsw_bridge.client import Field, connect

with connect() as testbed:
    inertia = np.array(testbed.data_sheet["vehicles"]["satellite"]["inertia"])
    bandwidth = testbed.data_sheet["settings"]["bandwidth"]
    testbed.declare_telemetry("control", error=Field("rad", "The turn still to undo", count=3))

    for step in testbed.steps():
        gyro = step.samples["satellite.imu"]
        stars = step.latest.get("satellite.tracker")
        if not (gyro and stars and stars.valid):
            continue
        rate = np.mean([sample.delta_angle for sample in gyro], axis=0)
        rate *= testbed.data_sheet["devices"]["satellite.imu"]["rate"]
        w, *axis = stars.attitude
        error = np.copysign(2.0, w) * np.array(axis)
        torque = -inertia @ (bandwidth**2 * error + 2 * bandwidth * rate)
        for name, part in zip("xyz", torque, strict=True):
            step.command(f"satellite.wheel_{name}", torque=-part)  # The rotor turns the other way.
        step.telemetry("control", error=error)
        step.cycles = 50_000
