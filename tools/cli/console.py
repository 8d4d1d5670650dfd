"""`neohil console`: fly a scenario or a lesson from a browser, or play back a run."""

from __future__ import annotations

import contextlib
import dataclasses
import logging
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rt_sim.core.errors import InputError, RunError
from rt_sim.runtime.interrupts import Interrupts
from tools.cli import output
from tools.cli import run as running
from tools.cli.misplaced import unless_a_campaign
from tools.cli.output import INTERRUPTED

if TYPE_CHECKING:
    from rt_sim.runtime.checkpoints.file import Checkpoint
    from rt_sim.runtime.run_folder import RunFolder
    from rt_sim.scenario.schema.bench import Bench
    from rt_sim.scenario.schema.scenario import Scenario
    from rt_sim.training.lesson import Lesson
    from tools.console.launch import Console

DEFAULT_BENCH = "console"


@dataclasses.dataclass
class _Plan:
    lesson: Lesson
    scenario: Scenario
    bench: Bench
    origin: Checkpoint | None


def console(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="SCENARIO",
            help="A scenario or a lesson, by name or file; or a run or a campaign, to view.",
            autocompletion=output.shipped_names("scenarios", "lessons"),
        ),
    ] = None,
    bench: Annotated[
        str | None,
        typer.Option(
            "--bench",
            metavar="BENCH",
            help=f"By default {DEFAULT_BENCH}.",
            autocompletion=output.shipped_names("benches"),
        ),
    ] = None,
    settings: output.Settings = None,
    duration: running.Duration = None,
    seed: running.Seed = None,
    origin: running.Origin = None,
    out: running.Out = None,
    overwrite: running.Overwrite = False,
    start: Annotated[
        bool | None,
        typer.Option("--running/--frozen", help="How it starts; by default a lesson is frozen."),
    ] = None,
    exit_at_end: Annotated[
        bool, typer.Option("--exit-at-end", help="Close when the run is over.")
    ] = False,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen; 0.0.0.0 is everywhere.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="By default, any free one.")
    ] = 0,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A further name by which browsers know this machine."),
    ] = None,
    json: output.Json = False,
) -> int:
    """Start the operator console, and print a link for each role. Ctrl-C closes it."""
    from tools.console.launch import Console

    is_playback = name is not None and _is_a_run(name)
    if is_playback and (bench or settings or duration or origin or out or seed is not None):
        raise InputError("this is a run, which is played as it was; --from flies on", file=name)
    with (
        Interrupts() as interrupts,
        contextlib.closing(Console(host, port, allow_host or [], not is_playback)) as server,
    ):

        def show(run: Path, note: str) -> None:
            server.show(run, interrupts.check)
            _say_links(server, run, note, json)

        if is_playback:
            show(Path(str(name)).expanduser().absolute(), "")
            _wait_for_the_end(server)
            return 0
        options = {"duration": duration, "seed": seed}
        plan = _load(name, bench, settings, options, running.read_origin(origin))
        from rt_sim.runtime.run_folder import RunFolder

        with RunFolder(out, plan.scenario.name, overwrite=overwrite) as folder:
            is_running = plan.lesson.is_blank if start is None else start
            summary = _fly(plan, folder, server, interrupts, show, is_running, exit_at_end)
            if summary["outcome"] == "cut short" and not exit_at_end:
                output.tell(f"The run was cut short: {summary['reason']}\nThe links still show it.")
                _wait_for_the_end(server)
            server.close()
            with Interrupts():
                return _conclude(plan, folder, summary)


def _is_a_run(name: str) -> bool:
    from rt_sim.scenario.toml_files import shipped

    is_shipped = name in (*shipped("scenarios"), *shipped("lessons"))
    path = Path(name).expanduser()
    return bool(name) and not is_shipped and (path.suffix.lower() == ".h5" or path.is_dir())


def _load(
    name: str | None,
    bench: str | None,
    settings: list[str] | None,
    options: dict[str, Any],
    origin: Checkpoint | None,
) -> _Plan:
    from rt_sim.runtime.checkpoints.overrides import scenario_of
    from rt_sim.scenario.loading import keys_under, load_bench, parse_settings
    from rt_sim.training.lesson import lesson_in, load_lesson

    overrides, of_bench = parse_settings(settings)
    with running.sim_options(overrides, options) as overrides:
        if name is not None:
            loaded = load_lesson(unless_a_campaign(name), overrides)
        elif origin is not None:
            overrides, of_lesson = keys_under("lesson.", overrides)
            loaded = lesson_in(origin, of_lesson), scenario_of(origin, overrides)
        else:
            raise InputError("give a scenario, as prox_ops; a lesson, as stuck_thruster; or a run")
    return _Plan(*loaded, load_bench(bench or DEFAULT_BENCH, of_bench), origin)


def _fly(
    plan: _Plan,
    folder: RunFolder,
    server: Console,
    interrupts: Interrupts,
    show: Callable[[Path, str], None],
    is_running: bool,
    exit_at_end: bool,
) -> dict[str, Any]:
    from rt_sim.runtime.run import Run
    from tools.cli.progress import Progress
    from tools.console.flight import Flight

    class Quiet(Progress):
        def flying(self, *_: object) -> None:
            """The pages show how it is getting on."""

    def idle() -> None:
        interrupts.check()
        if server.has_died:
            raise RunError("the console's server has ended, so nobody can fly the run")

    with contextlib.ExitStack() as stack:
        with Quiet() as progress, contextlib.redirect_stdout(sys.stderr):
            run = Run(plan.scenario, plan.bench, folder, progress, interrupts, stack, plan.origin)
            flight = Flight(run, plan.bench, plan.lesson, server.channel)
            flight.open()
        show(folder.path, "" if is_running else "It is frozen until the instructor presses Run. ")
        with interrupts.deferred(), stack.pop_all(), contextlib.redirect_stdout(sys.stderr):
            return flight.fly(is_running, exit_at_end, idle)


def _say_links(server: Console, run: Path, note: str, as_json: bool) -> None:
    if not server.is_loopback:
        logging.getLogger("neohil").warning(
            "the console is open to the network, unencrypted: whoever has a link has its role"
        )
    if as_json:
        output.print_json({"links": server.links, "run": run})
    else:
        output.say_table([(role.title(), link) for role, link in server.links.items()])
        output.say(f"{note}Ctrl-C closes the console.")
        sys.stdout.flush()


def _wait_for_the_end(server: Console) -> None:
    with contextlib.suppress(KeyboardInterrupt), Interrupts():
        while not server.has_died:
            time.sleep(0.1)


def _conclude(plan: _Plan, folder: RunFolder, summary: dict[str, Any]) -> int:
    from rt_sim.runtime.run_folder import DEBRIEF_FILE
    from tools.cli.debrief import say_result
    from tools.report.debrief import write_debrief

    results = running.conclude(plan.scenario, folder, summary, with_report=True)
    result = write_debrief(folder.path, folder.path / DEBRIEF_FILE)
    if plan.lesson.is_blank:
        running.say_summary(summary, results)
        status = running.status_of(summary, results)
    else:
        say_result(result, folder.path / DEBRIEF_FILE)
        status = running.status_of(summary, []) or running.CHECK_FAILED * (result.passed is False)
    if status == INTERRUPTED:
        raise KeyboardInterrupt
    if status > running.CHECK_FAILED:
        raise RunError(summary["reason"])
    return status
