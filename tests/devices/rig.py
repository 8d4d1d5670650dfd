"""Small scenarios for the tests of devices."""

import numpy as np
from scipy.spatial.transform import Rotation

from rt_sim.runtime.simulation import Simulation
from rt_sim.scenario.loading import scenario_from

MASS = 12.0
INERTIA = np.array([[0.9, 0.05, -0.02], [0.05, 0.7, 0.03], [-0.02, 0.03, 0.5]])
SKEW = Rotation.from_rotvec(np.array([1.0, -2.0, 0.5]) / np.sqrt(5.25) * np.pi / 2)


def quaternion(rotation):
    return rotation.as_quat(scalar_first=True).tolist()


def rotation(quaternions):
    return Rotation.from_quat(quaternions, scalar_first=True)


def probe(devices, *, rate=100, seed=0, tables=None, **vehicle):
    """A simulation of one vehicle, named probe, in free space unless `tables` has a body."""
    tables = dict(tables or {})
    body = {"mass": MASS, "inertia": INERTIA.tolist(), "devices": devices, **vehicle}
    vehicles = {"probe": body, **tables.pop("vehicles", {})}
    sim = {"rate": rate, "duration": 1e6, "seed": seed}
    return Simulation(scenario_from({"sim": sim, "vehicles": vehicles, **tables}))


def record(sim, seconds, *paths):
    """Run on, and give all that the streams have held since their last reading here."""
    read = vars(sim).setdefault("rows_read", {})
    blocks = {path: [] for path in paths}
    left = round(seconds * sim.scenario.sim.rate)
    while True:
        for path in paths:
            stream = sim.streams[path if "/" in path else f"devices/probe/{path}"]
            blocks[path].append(stream.read(read.get(path, 0)))
            read[path] = stream.count
        if not left:
            break
        sim.step(frames := min(left, sim.max_unread_frames // 2))
        left -= frames
    tables = [np.concatenate(blocks[path]) for path in paths]
    return tables[0] if len(tables) == 1 else tables


def block(folder, half=(100.0, 80.0, 50.0), **keys):
    """The table of a central body that is a box, so that its geometry has closed forms."""
    corners = [(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)]
    faces = ["1 2 4 3", "5 7 8 6", "1 5 6 2", "3 4 8 7", "1 3 7 5", "2 6 8 4"]
    lines = ["v {} {} {}".format(*np.multiply(corner, half)) for corner in corners]
    path = folder / "block.obj"
    path.write_text("\n".join(lines + [f"f {face}" for face in faces]) + "\n")
    body = {"shape": str(path), "shape_units": "m", "density": 2000, "spin_period": "none"}
    return {"central_body": body | keys}
