"""`neohil report`: the HTML report of a run, from its log alone."""

from pathlib import Path
from typing import Annotated

import typer

from rt_sim.core.errors import InputError
from tools.cli import output

Page = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Where to write it, if not beside the log.")
]


def page_at(out: Path, name: str, overwrite: bool) -> Path:
    """`out` is the page, or a folder in which it is to have that name."""
    page = out / name if out.is_dir() else out
    if page.exists() and page.suffix.lower() not in (".html", ".htm"):
        raise InputError("this exists and is not an HTML file; choose another --out", file=page)
    output.refuse_to_replace([page], overwrite)
    return page


def page_of_run(run: Path, out: Path | None, name: str, overwrite: bool) -> Path:
    """The page in a run's own folder is made from its log alone, so nothing is lost with it."""
    from rt_sim.runtime.log_format import FILE_NAME

    is_its_own = out is None and (run.is_dir() or run.name == FILE_NAME or not run.exists())
    return page_at(out or output.folder_of(run), name, overwrite or is_its_own)


def report(
    run: output.RunName,
    out: Page = None,
    overwrite: output.Overwrite = False,
    json: output.Json = False,
) -> None:
    """Write a run's HTML report, also if the run was killed or is still going."""
    from rt_sim.runtime.run_folder import REPORT_FILE
    from tools.report.page import write_report

    page = page_of_run(run, out, REPORT_FILE, overwrite)
    results = write_report(run, page)
    if json:
        checks = [{"name": r.name, "value": r.value, "passed": r.passed} for r in results]
        output.print_json({"report": page.absolute(), "checks": checks})
    else:
        output.say(f"Report: {page}")
