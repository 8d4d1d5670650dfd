"""`neohil run`: fly a scenario on a bench, judge its checks, and write its report."""

from __future__ import annotations

import contextlib
import logging
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rt_sim.core.errors import InputError, NeohilError, RunError
from tools import junit
from tools.cli import output
from tools.cli.misplaced import unless_a_campaign
from tools.cli.output import INTERRUPTED, Json, Settings

if TYPE_CHECKING:
    from rt_sim.runtime.checkpoints.file import Checkpoint
    from rt_sim.runtime.checks import CheckResult
    from rt_sim.runtime.run_folder import RunFolder
    from rt_sim.scenario.schema.bench import Bench
    from rt_sim.scenario.schema.scenario import Scenario

Duration = Annotated[
    str | None, typer.Option(metavar="T", help="The time at which to end, as 60s or 10min.")
]
Seed = Annotated[int | None, typer.Option(metavar="N", help="The seed of all noise.")]
Origin = Annotated[
    Path | None, typer.Option("--from", metavar="CHECKPOINT", help="Go on from a checkpoint.")
]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The run's folder; by default new, in runs/.")
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace an earlier run in that folder.")
]

CHECK_FAILED = 1
VERDICTS = {True: "pass", False: "FAIL", None: "not reached"}


def run(
    scenario: Annotated[
        str | None,
        typer.Argument(
            metavar="SCENARIO",
            help="A shipped scenario's name, or a TOML file.",
            autocompletion=output.shipped_names("scenarios"),
        ),
    ] = None,
    bench: Annotated[
        str | None,
        typer.Option(
            "--bench",
            metavar="BENCH",
            help="A shipped bench's name or a TOML file; by default sil.",
            autocompletion=output.shipped_names("benches"),
        ),
    ] = None,
    settings: Settings = None,
    duration: Duration = None,
    seed: Seed = None,
    origin: Origin = None,
    out: Out = None,
    overwrite: Overwrite = False,
    no_report: Annotated[bool, typer.Option("--no-report", help="Write only the log.")] = False,
    junit_file: Annotated[
        Path | None, typer.Option("--junit", metavar="FILE", help="Write the checks as JUnit XML.")
    ] = None,
    as_json: Json = False,
) -> int:
    """Run a scenario, and write its log and report."""
    from rt_sim.runtime.interrupts import Interrupts

    with Interrupts(), _verdict_owed(junit_file, scenario or str(origin)):
        checkpoint = read_origin(origin)
        loaded = load(scenario, bench, settings, {"duration": duration, "seed": seed}, checkpoint)
        if checkpoint and checkpoint.time >= loaded[0].sim.duration:
            message = f"its run ends at {loaded[0].sim.duration:g} s; give a later --duration"
            raise InputError(
                f"this checkpoint is of {checkpoint.time:g} s, and {message}", file=origin
            )
        from rt_sim.runtime.run import fly
        from rt_sim.runtime.run_folder import RunFolder
        from tools.cli.progress import Progress

        # Whatever a user's own device prints is not part of the result.
        with (
            contextlib.redirect_stdout(sys.stderr),
            RunFolder(out, loaded[0].name, overwrite=overwrite) as folder,
            Progress() as progress,
        ):
            summary = fly(*loaded, folder, progress, checkpoint)
            progress.preparing("Judging the checks" if no_report else "Writing the report")
            results = conclude(loaded[0], folder, summary, with_report=not no_report)

    if junit_file:
        junit.write_verdict(junit_file, summary)
    status = status_of(summary, results)
    if status > CHECK_FAILED:
        summary.update(error=summary["reason"], exit_status=status)
    if as_json:
        output.print_json(summary)
    else:
        say_summary(summary, results)
    if status == INTERRUPTED:
        raise KeyboardInterrupt
    if status > CHECK_FAILED:
        raise RunError(summary["reason"])
    return status


@contextlib.contextmanager
def _verdict_owed(file: Path | None, scenario: str) -> Iterator[None]:
    """Until there is a verdict the JUnit file holds an error, even if we are killed."""
    if file:
        junit.write_unfinished(file, scenario, "the run did not finish")
    try:
        yield
    except NeohilError as error:
        if file:
            junit.write_unfinished(file, scenario, str(error))
        raise


def read_origin(path: Path | None) -> Checkpoint | None:
    from rt_sim.runtime.checkpoints.file import Checkpoint

    return Checkpoint.read(path) if path else None


def load(
    scenario: str | None,
    bench: str | None,
    settings: list[str] | None,
    options: dict[str, Any],
    origin: Checkpoint | None = None,
) -> tuple[Scenario, Bench]:
    """`options` are the keys of [sim] that have options of their own.

    A scenario or a bench that is not named is the checkpoint's.
    """
    from rt_sim.runtime.checkpoints.overrides import bench_of, scenario_of
    from rt_sim.scenario.loading import load_bench, load_scenario, parse_settings
    from rt_sim.training.lesson import refuse_a_lesson

    overrides, bench_overrides = parse_settings(settings)
    stored_bench = bench_of(origin, bench_overrides) if origin and bench is None else None
    loaded_bench = stored_bench or load_bench("sil" if bench is None else bench, bench_overrides)
    with sim_options(overrides, options) as overrides:
        if scenario is not None:
            refuse_a_lesson(unless_a_campaign(scenario))
            return load_scenario(scenario, overrides), loaded_bench
        if origin is None:
            raise InputError("give a SCENARIO, as prox_ops; or a checkpoint, with --from")
        return scenario_of(origin, overrides), loaded_bench


@contextlib.contextmanager
def sim_options(overrides: dict[str, Any], options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Gives the overrides with those keys of [sim] on top. An error in one names its option."""
    given = {f"sim.{name}": value for name, value in options.items() if value is not None}
    try:
        yield {key: value for key, value in overrides.items() if key not in given} | given
    except InputError as error:
        if error.key in given:
            error.file, error.key = "--" + error.key.removeprefix("sim."), None
        raise


def conclude(
    scenario: Scenario, folder: RunFolder, summary: dict[str, Any], with_report: bool
) -> list[CheckResult]:
    """Add the checks and the report to the summary. If they fail, the log is still pointed to."""
    from rt_sim.runtime import checks

    summary.update(checks=[], report=None)
    results = []
    try:
        results = checks.evaluate(scenario, folder.path)
        summary["checks"] = [result.summary() for result in results]
        if with_report:
            from tools.report.page import write_report

            write_report(folder.path, folder.report)
            summary["report"] = str(folder.report)
    except KeyboardInterrupt:
        summary.update(outcome="interrupted", reason="interrupted before the report was written")
    except (NeohilError, OSError) as error:
        if summary["outcome"] == "completed":
            summary.update(outcome="cut short", reason=f"the run could not be concluded: {error}")
        else:
            logging.getLogger("neohil").warning("there is no report: %s", error)
    return results


def status_of(summary: dict[str, Any], results: list[CheckResult]) -> int:
    if summary["outcome"] != "completed":
        return INTERRUPTED if summary["outcome"] == "interrupted" else RunError.exit_status
    return CHECK_FAILED if any(result.passed is False for result in results) else 0


def say_summary(summary: dict[str, Any], results: list[CheckResult]) -> None:
    timing, flown = summary["timing"], summary["time"] - summary["start_time"]
    since = f" from {summary['start_time']:g} s" if summary["start_time"] else ""
    speed = f", {output.speed_text(flown / timing['wall'])}" if flown and timing["wall"] else ""
    output.say(
        f"{summary['scenario']} on {summary['bench']}: {summary['outcome']}, "
        f"{flown:g} s{since} in {timing['wall']:.2f} s{speed}"
    )
    output.say_table([(VERDICTS[r.passed], r.name, r.text) for r in results], indent="  ")
    rows = []
    if timing["speed"] != "unpaced":
        late, cost = (f"{timing[key]['p99'] * 1e6:.0f} µs" for key in ("lateness", "frame"))
        frames = f"{timing['overruns']} overruns in {summary['frames']} frames"
        frozen = f"; frozen for {timing['frozen']:.3g} s" if timing["frozen"] else ""
        rows.append(("Timing", f"{frames}; 99% began within {late} and took under {cost}{frozen}"))
    for name, cpu in summary.get("processors", {}).items():
        load = f"load {100 * cpu['mean_load']:.3g}% by {cpu['cycles']} cycles"
        misses = f"{cpu['misses']} deadlines missed and {cpu['skipped']} jobs skipped"
        label = "Processor" if name == "main" else f"Processor of {name}"
        rows.append((label, f"{cpu['name']} at {cpu['clock'] / 1e6:g} MHz: {load}; {misses}"))
    for name, link in summary.get("links", {}).items():
        words = [f"{count} {kind}" for kind, count in link.items() if type(count) is int and count]
        words += [f"{count} struck by {fault}" for fault, count in link.get("faults", {}).items()]
        if (drift := link.get("clock", {}).get("drift")) is not None:
            words.append(f"its clock drifts by {drift * 1e6:+.1f} ppm")
        if words:
            rows.append((f"Link {name}", ", ".join(words)))
    if saved := len([*Path(summary["log"]).parent.glob("checkpoints/*.ckpt")]):
        rows.append(
            ("Checkpoints", f"{saved} in {_near(str(Path(summary['log']).parent / 'checkpoints'))}")
        )
    rows += [(key.title(), _near(summary[key])) for key in ("log", "report") if summary[key]]
    output.say_table(rows)


def _near(path: str) -> str:
    """The path from here, if it lies below here."""
    with contextlib.suppress(ValueError, OSError):
        return str(Path(path).relative_to(Path.cwd()))
    return path
