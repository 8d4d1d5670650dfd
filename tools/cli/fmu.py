"""`neohil fmu`: a scenario as a unit for Simulink and its kin."""

from pathlib import Path
from typing import Annotated

import typer

from tools.cli import output


def fmu(
    scenario: output.ScenarioName,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default the scenario's name, with .fmu.")
    ] = None,
    settings: output.Settings = None,
    overwrite: output.Overwrite = False,
    json: output.Json = False,
) -> None:
    """Write an FMI co-simulation unit, with commands as inputs and sensors as outputs."""
    from rt_sim.core.files import written_whole
    from rt_sim.scenario.loading import load_scenario, parse_settings
    from tools.fmu.packing import unit_of

    loaded = load_scenario(scenario, parse_settings(settings)[0])
    out = out or Path(f"{loaded.name}.fmu")
    output.refuse_to_replace([out], overwrite)
    content, interface = unit_of(loaded)
    with written_whole(out) as draft:
        draft.write_bytes(content)
    inputs, outputs = (
        [v.name for v in interface.variables if v.causality == way] for way in ("input", "output")
    )
    if json:
        output.print_json({"file": out.absolute(), "inputs": inputs, "outputs": outputs})
    else:
        output.say(f"Wrote {out}, with {len(inputs)} inputs and {len(outputs)} outputs")
