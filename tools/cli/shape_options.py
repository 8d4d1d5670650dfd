"""The arguments that the commands on a shape file share."""

from pathlib import Path
from typing import Annotated

import typer

from rt_sim.core.errors import InputError

ShapeFile = Annotated[
    Path,
    typer.Argument(
        metavar="FILE",
        help="OBJ, a PDS plate table, counts-first text, ICQ, TetGen, PLY, STL or a SPICE DSK.",
    ),
]
ShapeUnits = Annotated[
    str,
    typer.Option("--units", metavar="U", help='The unit of the shape file, as km, m or "1.11 km".'),
]


def length_unit(name: str, option: str) -> float:
    """The metres in a unit that is given by name, or as a number of metres."""
    from rt_sim.scenario.units import unit_size

    try:
        size = unit_size(name, "m")
    except ValueError as error:
        raise InputError(str(error), key=option) from None
    if not 1e-12 <= size <= 1e12:
        raise InputError(f"expected a unit of length, as km or m, not {name!r}", key=option)
    return size
