"""The field of a shape file, at any points."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from rt_sim.core.errors import InputError
from rt_sim.environment.field_map import FieldMap, field_map, uniform_body
from rt_sim.environment.prepared import prepared_file
from rt_sim.scenario.units import unit_size


def gravity_field(
    shape: str | Path, units: str, density: float, points: ArrayLike, *, exact: bool = False
) -> FieldMap:
    """`units` is the file's, as "km". The density and the points are in SI."""
    places = np.array(points, float, ndmin=2)
    if places.size and not (places.shape[-1] == 3 and np.isfinite(places).all()):
        raise InputError("must be rows of three finite numbers, in metres", key="points")
    if not 0 < density < math.inf:
        raise InputError("must be above zero, in kg/m^3", key="density")
    try:
        prepared = prepared_file(Path(shape), unit_size(units, "m"))
    except ValueError as error:
        raise InputError(str(error), file=shape) from None
    return field_map(uniform_body(prepared, density, exact=exact), places)
