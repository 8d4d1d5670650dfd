"""`neohil debrief`: an exercise's score and timeline, from its log alone."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from tools.cli import output
from tools.cli.report import Page, page_of_run
from tools.cli.run import CHECK_FAILED, VERDICTS

if TYPE_CHECKING:
    from rt_sim.training.score import Result


def debrief(
    run: output.RunName,
    out: Page = None,
    overwrite: output.Overwrite = False,
    json: output.Json = False,
) -> int:
    """Write an exercise's debrief. The exit status is 1 if the exercise was failed."""
    from rt_sim.runtime.run_folder import DEBRIEF_FILE
    from tools.report.debrief import write_debrief

    page = page_of_run(run, out, DEBRIEF_FILE, overwrite)
    result = write_debrief(run, page)
    if json:
        output.print_json({"debrief": page.absolute(), **result.summary()})
    else:
        say_result(result, page)
    return CHECK_FAILED * (result.passed is False)


def say_result(result: Result, page: Path) -> None:
    output.say(f"{result.verdict}: {result.percent}")
    rows = [(VERDICTS[r.passed], r.name, r.text) for _, r in result.objectives]
    rows += [("late", alarm.name, "not acknowledged in time") for alarm in result.late_alarms]
    output.say_table(rows, indent="  ")
    output.say(f"Debrief: {page}")
