"""`neohil render`: one image of a scenario's camera, with its truth."""

from __future__ import annotations

import contextlib
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import rt_sim
from rt_sim.core.errors import InputError
from rt_sim.core.files import written_whole
from tools.cli import output

if TYPE_CHECKING:
    from rt_sim.runtime.photograph import Photograph

_KINDS = (".png", ".fits", ".fit")


def render(
    scenario: output.ScenarioName,
    camera: Annotated[
        str | None, typer.Option(metavar="NAME", help="A camera or a lidar; by default the first.")
    ] = None,
    at: Annotated[
        str, typer.Option(metavar="T", help="Fly to its last image by this time, as 10min.")
    ] = "0 s",
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A .png or a .fits; by default VEHICLE.CAMERA.png."),
    ] = None,
    settings: output.Settings = None,
    overwrite: output.Overwrite = False,
    json: output.Json = False,
) -> None:
    """Write one image, with its depth, normals, body-fixed positions, masks and pose."""
    if out and out.suffix.lower() not in _KINDS:
        raise InputError("an image's name ends in .png or .fits", file=out)
    if out and not out.parent.is_dir():
        raise InputError("there is no such folder; make it first", file=out.parent)

    from rt_sim.runtime.photograph import camera_named
    from rt_sim.scenario.loading import load_scenario, parse_settings
    from tools.export.photographs import description_of, files_of, paths_of

    with contextlib.redirect_stdout(sys.stderr):  # A user's own device may print.
        given, of_bench = parse_settings(settings)
        loaded = load_scenario(scenario, given)
        name = camera_named(loaded, camera)
        paths = paths_of(out or Path(f"{name}.png"))
        output.refuse_to_replace(paths, overwrite)
        tick = math.floor(_time(at, loaded.sim.duration) * loaded.sim.rate + 1e-6)
        photo = _take(scenario, given, of_bench, name, tick)
    for path, content in files_of(photo, paths[0]).items():
        with written_whole(path) as draft:
            draft.write_bytes(content)
    if json:
        output.print_json({"files": [path.absolute() for path in paths], **description_of(photo)})
    else:
        output.say(f"{name} at {photo.t:g} s: {', '.join(map(str, paths))}")


def _time(text: str, duration: float) -> float:
    t = output.quantity(text, "s", "--at")
    if not 0 <= t <= duration:
        raise InputError(f"must lie within the run, from 0 to {duration:g} s", key="--at")
    return t


def _take(
    scenario: str, given: dict[str, object], of_bench: dict[str, object], name: str, tick: int
) -> Photograph:
    from rt_sim.runtime.photograph import photograph

    if tick == 0:
        return photograph(rt_sim.load(scenario, given), name)
    settings = given | {f"bench.{key}": value for key, value in of_bench.items()}
    with rt_sim.start(scenario, settings=settings) as testbed:
        testbed.step(tick - tick % testbed.sim.devices[name].period_ticks)
        return photograph(testbed.sim, name)
