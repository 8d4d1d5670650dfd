"""`neohil campaign`: many runs, on this machine or a cluster."""

from __future__ import annotations

import contextlib
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rt_sim.core.errors import InputError, RunError
from tools.campaign.folder import CASES_TABLE, MAP_TABLE, RESULTS, results_in
from tools.cli import output
from tools.cli import run as running

if TYPE_CHECKING:
    from tools.campaign.plan import Plan
    from tools.campaign.results import Results


def campaign(
    name: Annotated[
        str,
        typer.Argument(
            metavar="CAMPAIGN",
            help="A shipped name or a TOML file; or a campaign's folder.",
            autocompletion=output.shipped_names("campaigns"),
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Its folder, in which it resumes; by default new."),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a key of the campaign."),
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, max=1024, metavar="N", help="By default, one a core.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Of a Dask cluster to use instead.")
    ] = None,
    dashboard: Annotated[bool, typer.Option("--dashboard", help="Serve Dask's.")] = False,
    case: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Fly only this one, with its whole log.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="With --case, replace its earlier log.")
    ] = False,
    as_json: output.Json = False,
) -> int:
    """Run a campaign, or go on with one, and write its results and report."""
    from rt_sim.core.threads import cores
    from rt_sim.runtime.interrupts import Interrupts
    from rt_sim.runtime.run_folder import RunFolder
    from tools.campaign.coordinator import Cluster, Coordinator

    if scheduler and workers:
        raise InputError("is for a local cluster; a scheduler has its own", file="--workers")
    if overwrite and case is None:
        raise InputError(
            "is for --case; for a fresh start, choose another --out", file="--overwrite"
        )
    with Interrupts():
        plan, out = _plan_of(name, settings or [], out)
        if case is not None:
            return _fly_one(plan, case, out, overwrite, as_json)
        with contextlib.redirect_stdout(sys.stderr):
            coordinator = Coordinator(plan)
            is_ours = out is not None and (out / RESULTS).exists()
            if out and not is_ours:
                _refuse_to_replace_other_work(out, has_map=plan.campaign.map is not None)
            with RunFolder(out, plan.campaign.name, overwrite=is_ours) as folder:
                coordinator.resume_from(folder.path)
                output.tell(f"Writing to {folder.path}; if it stops, give that folder to go on")
                cluster = Cluster(workers or cores(), scheduler, output.tell if dashboard else None)
                coordinator.fly(folder.path, cluster, _Progress().show)
                files = _write_views(coordinator.results, folder.path)
    summary = coordinator.results.summary()
    if as_json:
        output.print_json({"campaign": plan.campaign.name, **summary, **files})
    else:
        _say(plan.campaign.name, summary, files)
    return running.CHECK_FAILED if summary["broken"] else 0


def _plan_of(name: str, settings: list[str], out: Path | None) -> tuple[Plan, Path | None]:
    from rt_sim.scenario.toml_files import shipped
    from tools.campaign.plan import Plan
    from tools.campaign.store import read_results

    if name and name not in shipped("campaigns") and (file := results_in(Path(name).expanduser())):
        origin = read_results(file).facts["origin"]
        return Plan(origin["campaign"], [*origin["settings"], *settings]), out or file.parent
    return Plan(name, settings), out and out.expanduser()


def _refuse_to_replace_other_work(folder: Path, has_map: bool) -> None:
    """Such as the very sheet from which its cases are read."""
    from rt_sim.runtime.run_folder import REPORT_FILE

    for name in (REPORT_FILE, CASES_TABLE, *[MAP_TABLE] * has_map):
        if (folder / name).exists():
            message = "this exists, and a campaign writes its own; choose another --out"
            raise InputError(message, file=folder / name)


class _Progress:
    """The time that remains is reckoned from the first answer, which had to wait for the start."""

    def __init__(self) -> None:
        self._first: tuple[float, int] | None = None
        self._shown_at, self._period = 0.0, 0.5 if sys.stderr.isatty() else 10.0

    def show(self, results: Results) -> None:
        from tools.report.rendering import duration

        now, done, count = time.monotonic(), int(results.is_flown.sum()), len(results.cases)
        began, before = self._first = self._first or (now, done)
        if done > before and (now > max(self._shown_at + self._period, began + 2) or done == count):
            left = duration(round((count - done) * (now - began) / (done - before)))
            line = f"{done:,} of {count:,} cases, {len(results.reasons)} broken; {left} remain"
            end = "\r" if sys.stderr.isatty() and done < count else "\n"
            print(line.ljust(60), end=end, file=sys.stderr, flush=True)
            self._shown_at = now


def _write_views(results: Results, folder: Path) -> dict[str, Path]:
    from rt_sim.runtime.run_folder import REPORT_FILE
    from tools.campaign.tables import write_cases, write_map
    from tools.report.campaign_page import campaign_page
    from tools.report.rendering import save

    files = {"results": folder / RESULTS, "report": folder / REPORT_FILE}
    save(files["report"], campaign_page(results))
    write_cases(results, files.setdefault("csv", folder / CASES_TABLE))
    if "map" in results.facts["campaign"]:
        write_map(results, files.setdefault("map", folder / MAP_TABLE))
    return files


def _say(name: str, summary: dict[str, Any], files: dict[str, Path]) -> None:
    low, high = (100 * each for each in summary["interval"])
    output.say(
        f"{name}: {summary['succeeded']:,} of {summary['flown']:,} cases succeed, "
        f"{100 * summary['success_rate']:.2f}% ({low:.2f} to {high:.2f}% at 95%)"
    )
    if summary["broken"]:
        output.say(f"{summary['broken']:,} broke, and count as failures; the report says why")
    output.say_table(files.items(), indent="  ")


def _fly_one(plan: Plan, number: int, out: Path | None, overwrite: bool, as_json: bool) -> int:
    from rt_sim.runtime.run import fly
    from rt_sim.runtime.run_folder import RunFolder
    from tools.campaign.coordinator import refuse_changes
    from tools.campaign.flight import Pilot
    from tools.campaign.store import read_results

    if number >= plan.sampler.cases:
        raise InputError(f"the cases are 0 to {plan.sampler.cases - 1}", file="--case")
    stored = ""
    if out and (file := results_in(out)):
        results = read_results(file)
        refuse_changes(plan, results, out)
        stored = results.cases["digest"][number].decode() if number < len(results.cases) else ""
        out = out / "cases" / str(number)
    pilot = Pilot(plan.parcel)
    scenario, bench = pilot.load(plan.case(number))
    with (
        contextlib.redirect_stdout(sys.stderr),
        RunFolder(out, f"{plan.campaign.name}-{number}", overwrite=overwrite) as folder,
    ):
        summary = fly(scenario, bench, folder, None, pilot.origin)
        checks = running.conclude(scenario, folder, summary, True)
    is_equal = summary["state_digest"] == stored if stored else None
    if as_json:
        output.print_json(summary | {"case": number, "equals_campaign": is_equal})
    else:
        running.say_summary(summary, checks)
    if summary["outcome"] == "interrupted":
        raise KeyboardInterrupt
    if summary["outcome"] != "completed":
        raise RunError(summary["reason"])
    if is_equal is False:
        raise RunError("it differs from the campaign's: was that on another CPU, or free-running?")
    return running.status_of(summary, checks)
