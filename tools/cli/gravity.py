"""`neohil gravity`: the field of a uniform shape at a list of points, or as a map."""

import enum
import logging
from pathlib import Path
from typing import Annotated

import typer

from rt_sim.core.errors import InputError
from tools.cli import output
from tools.cli.report import page_at
from tools.cli.shape_options import length_unit

_COLUMNS = "x (m),y (m),z (m),potential (m^2/s^2),ax (m/s^2),ay (m/s^2),az (m/s^2)"
_HUDDLE = 0.05  # Points that all lie within this share of the radius may be in the shape's unit.


class Method(enum.StrEnum):
    EXACT = "exact"
    TREE = "tree"


def gravity(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A shape file. For a map, also a shipped body.")
    ],
    units: Annotated[
        str | None,
        typer.Option(metavar="U", help='The unit of the shape file, as km, m or "1.11 km".'),
    ] = None,
    density: Annotated[
        str | None, typer.Option(metavar="D", help='In kg/m^3, or with its unit, as "1.95 g/cm^3".')
    ] = None,
    points: Annotated[
        Path | None,
        typer.Option(
            metavar="CSV",
            help="Rows of x, y, z in the shape file's frame. They are in METRES, whatever the "
            'shape\'s unit, unless --points-units or a heading such as "x (km)" says otherwise.',
        ),
    ] = None,
    method: Annotated[
        Method | None,
        typer.Option(
            help="The exact sum, or the tree: much quicker, and within 1e-6.  "
            "[default: exact; for a map of many facets, tree]"
        ),
    ] = None,
    points_units: Annotated[
        str | None, typer.Option(metavar="U", help="The unit of the points.  [default: m]")
    ] = None,
    as_map: Annotated[
        bool, typer.Option("--map", help="Draw the ground and the field, and find the equilibria.")
    ] = False,
    spin_period: Annotated[
        str | None, typer.Option(metavar="T", help='For a map: about +z, as "12.132 h"; or none.')
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The map's page.  [default: NAME-gravity.html]"),
    ] = None,
    overwrite: output.Overwrite = False,
    as_json: output.Json = False,
) -> None:
    """Find the potential (positive) and the acceleration of a uniform shape at each point.

    Prints CSV in SI units, to which the body's spin adds nothing. Or, with --map, writes a page.
    """
    if as_map:
        if points or points_units:
            raise InputError("give --points or --map, but not both", key="--points")
        keys = {"shape_units": units, "density": density, "spin_period": spin_period}
        page = page_at(out or Path(), f"{file.stem}-gravity.html", overwrite)
        _draw(file, keys | {"gravity": method and method.value}, page, as_json)
    elif spin_period or out:
        raise InputError("goes with --map", key="--out" if out else "--spin-period")
    elif not (units and density and points):
        lacking = "--units" if not units else "--density" if not density else "--points"
        raise InputError("is required\nSee: neohil gravity --help", key=lacking)
    else:
        _tabulate(file, units, density, points, method or Method.EXACT, points_units, as_json)


def _draw(file: Path, keys: dict[str, str | None], page: Path, as_json: bool) -> None:
    from rt_sim.scenario.loading import scenario_from
    from rt_sim.scenario.toml_files import shipped
    from rt_sim.scenario.world import build_world
    from tools.report.gravity_map import write_gravity_map

    is_shipped = str(file) in shipped("bodies") and not file.exists()
    if not is_shipped and keys["density"] is None:
        raise InputError('is required for a shape file, as "1950 kg/m^3"', key="--density")
    body = {"extends" if is_shipped else "shape": str(file)} | {k: v for k, v in keys.items() if v}
    probe = {"mass": 1, "inertia": [1, 1, 1], "position": [0, 0, 0]}
    try:
        world = build_world(
            scenario_from(
                {"sim": {"duration": 1}, "central_body": body, "vehicles": {"probe": probe}}
            )
        )
    except InputError as error:
        option = str(error.key).removeprefix("central_body.").removeprefix("shape_")
        if option in ("units", "density", "spin_period"):
            error.file, error.key = None, f"--{option.replace('_', '-')}"
        raise
    figures = write_gravity_map(world, file.name, is_shipped, page)
    if as_json:
        output.print_json({"map": page.absolute(), **figures})
        return
    felt = figures["surface_acceleration"]
    output.say(f"Surface acceleration: {felt['min']:.4g} to {felt['max']:.4g} m/s^2")
    for point in figures["equilibria"]:
        place = ", ".join(f"{part:.6g}" for part in point["position"])
        nature = ("stable" if point["stable"] else "unstable") + ", inside" * point["inside"]
        output.say(f"Equilibrium at {place} m: {nature}")
    output.say(f"Map: {page}")


def _tabulate(
    file: Path,
    units: str,
    density: str,
    points: Path,
    method: Method,
    points_units: str | None,
    as_json: bool,
) -> None:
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
    density = output.quantity(text, "kg/m^3", "--density")
    if density <= 0:
        raise InputError(f"must be positive, not {text}", key="--density")
    return density
