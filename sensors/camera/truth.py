"""What each pixel really sees, for judging the software that reads the picture."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rt_sim.geometry.mesh import Reals
from rt_sim.geometry.packets import cast
from sensors.camera.scene import (
    BODY,
    HULL,
    LOOSE,
    NOTHING,
    Scene,
    first_hits,
    rays_in,
    surface_at,
    thing_of,
)

Truth = dict[str, NDArray[Any]]
"""docs/camera.md lists the maps."""
_LIFT = 1e-11
"""Of the distances in play: shadow rays start so far above their facets."""


def truth_of(scene: Scene, ways_S: Reals, later: Reals | None, has_sun: bool) -> Truth:
    """`ways_S` has a direction for each row and column, and `later` their times, flat."""
    size, ways, placed = ways_S.shape[:2], ways_S.reshape(-1, 3), scene.body.placed
    distances, owners, _ = hits = first_hits(scene, ways, later)
    distances = np.where(owners == NOTHING, np.nan, distances)
    normals_S = surface_at(scene, ways, later, hits)[2]
    origins, ways_A = rays_in(placed, ways, later)
    normals_A = normals_S @ np.transpose(placed.rotation)
    lit = has_sun & (normals_A @ np.array(placed.sun) > 0) & ((normals_S * ways).sum(axis=1) < 0)
    for thing in (thing_of(scene, which) for which in range(HULL + 1)):
        if len(thing.shape.facets) and lit.any():
            eyes, sights = rays_in(thing.placed, ways[lit], None if later is None else later[lit])
            lift = _LIFT * (np.abs(thing.placed.eye).sum() + distances[lit, None])
            ups = normals_S[lit] @ np.transpose(thing.placed.rotation)
            starts = eyes + sights * distances[lit, None] + ups * lift
            lit[lit] = cast(thing.shape, starts, np.array(thing.placed.sun))[1] < 0
    maps = {
        "depth": distances * ways[:, 2],
        "position": origins + ways_A * distances[:, None],
        "normal": normals_A,
        "object": (np.where(owners == LOOSE, BODY, owners) + 1).astype(np.uint8),
        "lit": lit,
    }
    return {name: values.reshape(size + values.shape[1:]) for name, values in maps.items()}
