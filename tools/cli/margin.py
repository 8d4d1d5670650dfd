"""`neohil margin`: the slowest clock, the longest latency or the lowest baud that passes."""

from __future__ import annotations

import contextlib
import dataclasses
import logging
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from rt_sim.core.errors import InputError
from tools.cli import output
from tools.cli.icd import LinkName
from tools.cli.run import CHECK_FAILED, Duration, Seed, load

PAGE = "margin.html"


def margin(
    scenario: output.ScenarioName,
    vary: Annotated[
        Literal["clock", "latency", "baud"], typer.Option(help="What to make harder.")
    ] = "clock",
    bench: output.BenchName = "sil",
    settings: output.Settings = None,
    link: LinkName = None,
    tolerance: Annotated[
        float, typer.Option(min=1e-4, max=1, metavar="SHARE", help="How finely to find it.")
    ] = 0.02,
    duration: Duration = None,
    seed: Seed = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Its folder; by default new, in runs/.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an earlier search in that folder.")
    ] = False,
    as_json: output.Json = False,
) -> int:
    """Find the slowest clock, the longest latency or the lowest baud at which the checks pass."""
    from rt_sim.runtime.run_folder import RunFolder
    from rt_sim.scenario.loading import parse_settings
    from tools import margin as margins
    from tools.report.margin_page import write_margin_page

    loaded, wiring = load(scenario, bench, settings, {"duration": duration, "seed": seed})
    if link and vary != "baud":
        raise InputError("is for --vary baud", file="--link")
    if not wiring.lockstep:
        logging.getLogger("neohil").warning("free-running flights differ, and so will this margin")

    def tell(trial: margins.Trial) -> None:
        words = "pass" if trial.passed else f"FAIL  {trial.reason}"
        output.tell(f"{margins.shown(trial.value, vary):>14}  {words}")

    with (
        contextlib.redirect_stdout(sys.stderr),
        RunFolder(out, f"{loaded.name}-margin", overwrite=overwrite) as folder,
    ):
        names = PAGE, margins.PASSING, margins.FAILING, margins.TRIAL
        output.refuse_to_replace([folder.path / name for name in names], overwrite)
        search = margins.Search(loaded, bench, parse_settings(settings)[1], vary, link, folder.path)
        logging.disable(logging.WARNING)  # Missed deadlines are what a search is for.
        try:
            found = search.run(tolerance, tell)
        finally:
            logging.disable(logging.NOTSET)
        write_margin_page(loaded, wiring.name, found, folder.path / PAGE)

    if as_json:
        result = {"scenario": loaded.name, "bench": wiring.name, "unit": margins.UNITS[vary]}
        result |= {"margin": found.passing, **dataclasses.asdict(found)}  # type: ignore[dict-item]
        output.print_json(result | {"report": folder.path / PAGE})
    else:
        output.say(margins.verdict(found))
        output.say(f"Plots  {folder.path / PAGE}")
    return 0 if found.trials[0].passed else CHECK_FAILED
