"""`neohil gravity`: the field of a uniform shape at a list of points."""

import enum
import logging
from pathlib import Path
from typing import Annotated

import typer

from rt_sim.core.errors import InputError
from tools.cli import output
from tools.cli.shape_options import ShapeFile, ShapeUnits, length_unit

_COLUMNS = "x (m),y (m),z (m),potential (m^2/s^2),ax (m/s^2),ay (m/s^2),az (m/s^2)"
_HUDDLE = 0.05  # Points that all lie within this share of the radius may be in the shape's unit.


class Method(enum.StrEnum):
    EXACT = "exact"
    TREE = "tree"


def gravity(
    file: ShapeFile,
    units: ShapeUnits,
    density: Annotated[
        str, typer.Option(metavar="D", help='In kg/m^3, or with its unit, as "1.95 g/cm^3".')
    ],
    points: Annotated[
        Path,
        typer.Option(
            metavar="CSV",
            help="Rows of x, y, z in the shape file's frame. They are in METRES, whatever the "
            'shape\'s unit, unless --points-units or a heading such as "x (km)" says otherwise.',
        ),
    ],
    method: Annotated[
        Method, typer.Option(help="The exact sum, or the tree: much quicker, and within 1e-6.")
    ] = Method.EXACT,
    points_units: Annotated[
        str | None, typer.Option(metavar="U", help="The unit of the points.  [default: m]")
    ] = None,
    as_json: output.Json = False,
) -> None:
    """Find the potential (positive) and the acceleration of a uniform shape at each point.

    Prints CSV in SI units. The body's spin adds nothing here.
    """
    import numpy as np

    from rt_sim.environment.field_map import field_map, uniform_body
    from rt_sim.environment.prepared import prepared_file
    from tools.cli.points import read_points

    shape_unit, kg_per_m3 = length_unit(units, "--units"), _density(density)
    given_unit = None if points_units is None else length_unit(points_units, "--points-units")
    places, unit_stated = read_points(points, given_unit)
    prepared = prepared_file(file, shape_unit)
    farthest = np.linalg.norm(places, axis=1).max()
    if not unit_stated and shape_unit > 1 and 0 < farthest < _HUDDLE * prepared.measures.radius:
        logging.getLogger("neohil").warning(
            f"{points}: read in metres, every point is within {farthest:.3g} m of the origin of a "
            f"shape that reaches {prepared.measures.radius:.3g} m; if they are in the shape's "
            f"unit, add --points-units {units}"
        )
    field = field_map(uniform_body(prepared, kg_per_m3, exact=method is Method.EXACT), places)
    if as_json:
        output.print_json({"method": method.value, "points": places, **field._asdict()})
        return
    output.say(_COLUMNS)
    for row in np.column_stack([places, field.potential, field.acceleration]).tolist():
        output.say(",".join(map(repr, row)))


def _density(text: str) -> float:
    from rt_sim.scenario.units import to_si

    try:
        density = to_si(text, "kg/m^3")
    except ValueError as error:
        raise InputError(str(error), key="--density") from None
    if density <= 0:
        raise InputError(f"must be positive, not {text}", key="--density")
    return density
