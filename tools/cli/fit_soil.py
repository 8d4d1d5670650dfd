"""`neohil fit-soil`: soft soil that can stand for a sandbox where the clock must be kept."""

import dataclasses
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rt_sim.core.errors import InputError
from tools.cli import output
from tools.cli.new import write_anew

if TYPE_CHECKING:
    from tools.bevameter import Fit


def fit_soil(
    scenario: output.ScenarioName,
    settings: output.Settings = None,
    across: Annotated[
        int, typer.Option(min=10, max=60, metavar="GRAINS", help="The width of the test bed.")
    ] = 18,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the soil here, to be extended.")
    ] = None,
    as_json: output.Json = False,
) -> None:
    """Press and shear the grains of a scenario's sandbox, and give the soft soil that fits them."""
    from rt_sim.scenario.loading import load_scenario, parse_settings
    from tools.bevameter import Bevameter

    loaded = load_scenario(scenario, parse_settings(settings)[0])
    if out and out.exists():
        raise InputError("exists already, and is left as it is; choose a new name", file=out)
    fit = Bevameter(loaded, across).fit(output.tell)
    text = _as_toml(fit)
    if out:
        write_anew(out, text.encode())
    if as_json:
        output.print_json(dataclasses.asdict(fit) | {"file": out and out.resolve()})
    else:
        output.say(text + (f"Wrote {out}, for `extends` in [soils.NAME]" if out else ""))


def _as_toml(fit: "Fit") -> str:
    soil, power = fit.soil, fit.soil["exponent"]
    return f"""\
# Fitted to {fit.grains:,} grains under {fit.gravity:.3g} m/s^2, and good only near that gravity.
# The plates' pressures miss the curve by {fit.sinkage_error:.0%}.
# The strengths, under {fit.normal_stresses[0]:.3g} to {fit.normal_stresses[-1]:.3g} Pa, \
miss their line by {fit.strength_error:.0%}.
# The grains' solver ended above its tolerance in {fit.unconverged:.1%} of the frames.
density = "{soil["density"]:.4g} kg/m^3"
cohesion = "{soil["cohesion"]:.3g} Pa"
friction_angle = "{math.degrees(soil["friction_angle"]):.3g} deg"
exponent = {power:g}
cohesive_modulus = "{soil["cohesive_modulus"]:.3g} N/m^{power + 1:g}"
frictional_modulus = "{soil["frictional_modulus"]:.3g} N/m^{power + 2:g}"
shear_modulus = "{soil["shear_modulus"]:.3g} m"
"""
