"""Small maps and scenarios for the tests of surface operations."""

import numpy as np

from rt_sim.geometry.maps.heights import soundings
from rt_sim.geometry.patches import radial
from rt_sim.runtime.simulation import Simulation
from rt_sim.scenario.loading import scenario_from

RADIUS, GM = 1_737_400.0, 4.9e12
BODY = {"mass": 50, "inertia": [3, 4, 5]}
SMOOTH = {"radius": 4, "resolution": 1, "roughness": 0}


def raster(folder, heights, **keys):
    """The table of a terrain: by default a south polar map, with cells of 100 m."""
    heights = np.asarray(heights, "<f4")
    heights.tofile(path := folder / f"map-{len([*folder.iterdir()])}.raw")
    terrain = {"file": str(path), "rows": len(heights), "columns": heights.shape[1], "units": "m"}
    terrain |= {"sample": "float32", "byte_order": "little", "radius": RADIUS, "detail": SMOOTH}
    placing = {} if "latitudes" in keys else {"projection": "south_polar", "cell": 100}
    return terrain | placing | {"grading": 0.3} | keys


def globe(folder, heights=None, **keys):
    bounds = {"latitudes": "[90, -90] deg", "longitudes": "[0, 360] deg"}
    heights = np.zeros((18, 36)) if heights is None else heights
    return raster(folder, heights, projection="cylindrical", **bounds, **keys)


def standing(latitude, longitude, height=1.0, **keys):
    place = {"latitude": f"{latitude} deg", "longitude": f"{longitude} deg", "height": height}
    return BODY | place | {"motion": "prescribed", **keys}


def scenario(terrain, vehicles=None, body=None, step=3600, duration=3e6, **tables):
    central = {"terrain": terrain, "gravity": "point", "gm": GM, "spin_period": "none"}
    vehicles = vehicles or {"far": BODY | {"position": [0, 0, 9e6]}}
    tables["sim"] = {"step": step, "duration": duration} | tables.get("sim", {})
    central |= {"facets": 1280} | (body or {})
    return scenario_from({"central_body": central, "vehicles": vehicles, **tables})


def flown(*arguments, frames=0, **keys):
    sim = Simulation(scenario(*arguments, **keys))
    sim.step(frames)
    return sim


def rows(sim, path):
    return sim.streams[path].read()


def sounded(relief, latitudes, longitudes):
    places = np.radians(np.broadcast_arrays(latitudes, longitudes)).reshape(2, -1).T
    return soundings(relief, [radial(*place) for place in places])


def toward(latitude, longitude, azimuth, elevation):
    """A direction in the body's frame, from angles in degrees."""
    north, east, turn, rise = np.radians([latitude, longitude, azimuth, elevation])
    level = np.cos(turn) * radial(north + np.pi / 2, east) + np.sin(turn) * radial(
        0, east + np.pi / 2
    )
    return (np.cos(rise) * level + np.sin(rise) * radial(north, east)).tolist()
