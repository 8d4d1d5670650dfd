"""`neohil survey`: a site's horizon, and maps of the light and the Earth around it."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rt_sim.core.errors import InputError
from tools.cli import output

if TYPE_CHECKING:
    from rt_sim.scenario.schema.scenario import Scenario

_FILES = "survey.html", "horizon.csv", "maps.csv"
_WIDEST = 30e3
"""In metres, by default."""


def survey(
    scenario: output.ScenarioName,
    latitude: Annotated[
        str | None, typer.Option(metavar="ANGLE", help="As -89.7deg; by default a vehicle's.")
    ] = None,
    longitude: Annotated[str | None, typer.Option(metavar="ANGLE", help="East.")] = None,
    height: Annotated[
        str, typer.Option(metavar="LENGTH", help="Of the eye, above the ground.")
    ] = "2 m",
    size: Annotated[
        str | None,
        typer.Option(metavar="LENGTH", help="Across the maps; by default 30 km, or less."),
    ] = None,
    pixels: Annotated[int, typer.Option(min=2, max=2000, help="Across the maps.")] = 160,
    times: Annotated[
        int, typer.Option(min=1, max=100_000, help="Looks at the sky, through the duration.")
    ] = 180,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="For its three files.")] = Path(
        "survey"
    ),
    settings: output.Settings = None,
    overwrite: output.Overwrite = False,
    json: output.Json = False,
) -> None:
    """Write a site's horizon, and maps of relief, lit time and sight of the Earth."""
    from rt_sim.analysis.sites import Survey
    from rt_sim.scenario.loading import load_scenario, parse_settings
    from tools.report import survey_page
    from tools.report.rendering import save

    output.refuse_to_replace([out / name for name in _FILES], overwrite)
    loaded = load_scenario(scenario, parse_settings(settings)[0])
    site = *_place(loaded, latitude, longitude), output.quantity(height, "m", "--height")
    across = output.quantity(size, "m", "--size") if size else None
    if across is not None and across <= 0:
        raise InputError("must be above zero", key="--size")
    ground = Survey(loaded)
    across = across or min(_WIDEST, ground.world.body.radius / 2)
    found = survey_page.Findings.of(ground, site, across, pixels, times)
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot be made: {error.strerror}", file=out) from None
    texts = survey_page.page(loaded, found), found.horizon_csv(), found.maps_csv()
    for name, text in zip(_FILES, texts, strict=True):
        save(out / name, text)
    if json:
        output.print_json({"files": [(out / name).absolute() for name in _FILES], **found.shares})
    else:
        rows = [(f"{name} seen", f"{share:.1%}") for name, share in found.shares.items()]
        output.say_table([*rows, ("page", str(out / _FILES[0]))], "")


def _place(scenario: Scenario, latitude: str | None, longitude: str | None) -> tuple[float, float]:
    if latitude is not None and longitude is not None:
        north = output.quantity(latitude, "rad", "--latitude")
        if abs(north) > math.pi / 2 + 1e-12:
            raise InputError(
                "must lie within 90 deg; a bare number is in radians", key="--latitude"
            )
        return north, output.quantity(longitude, "rad", "--longitude")
    for vehicle in scenario.vehicles.values() if latitude is None and longitude is None else ():
        if vehicle.latitude is not None and vehicle.longitude is not None:
            return vehicle.latitude, vehicle.longitude
    raise InputError("give both --latitude and --longitude, as -89.7deg and 120deg")
