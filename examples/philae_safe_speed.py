"""Prints Philae's highest safe speed of touchdown, with and without its tilt limiter."""

import numpy as np
from scipy.spatial.transform import Rotation

import rt_sim

TILTS = (0, 10, 17, 25)
SPEEDS = np.arange(0.5, 2.51, 0.1)


def failure(vehicle: str, tilt: float, speed: float) -> str | None:
    """What goes wrong, if anything does."""
    start = {
        "extends": vehicle,
        "velocity": [0.1, 0.1, -speed],
        "attitude": {"axis": [0, 1, 0], "angle": f"{tilt} deg"},
    }
    sim = rt_sim.load("philae", {f"vehicles.philae.{key}": value for key, value in start.items()})
    truth, damper = sim.streams["truth/philae"], sim.streams["links/philae/damper"]
    is_falling = True
    while sim.tick < sim.total_frames:
        seen = truth.count
        sim.step(10)
        if sim.devices["philae.body_switch"].output.closings:
            return "the body strikes a leg or the ground"
        if is_falling and damper.read(seen)["joint"].max() > 0.179:
            return "the stroke runs out"
        is_falling &= truth.read(seen)["body_fixed.velocity"][:, 2].min() < -0.06
    up = Rotation.from_quat(truth.read(seen)["attitude"][-1], scalar_first=True).apply([0, 0, 1])
    lines = [sim.devices[f"philae.harpoon_{k}"].output.tension for k in (1, 2)]
    return None if up @ sim.world.body.pole > 0.98 and min(lines) > 10 else "it is not held upright"


def highest_safe_speed(vehicle: str, tilt: float) -> tuple[float, str]:
    """The last before the first that fails, and how that one does."""
    safe = 0.0
    for speed in SPEEDS.tolist():
        if reason := failure(vehicle, tilt, speed):
            return safe, reason
        safe = speed
    return safe, "no faster one was tried"


if __name__ == "__main__":
    for vehicle in ("philae", "philae_free"):
        for tilt in TILTS:
            speed, reason = highest_safe_speed(vehicle, tilt)
            print(f"{vehicle:12} {tilt:2} deg  {speed:.2f} m/s; beyond that, {reason}")
