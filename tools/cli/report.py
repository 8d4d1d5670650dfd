"""`neohil report`: the HTML report of a run, from its log alone."""

from pathlib import Path
from typing import Annotated

import typer

from rt_sim.core.errors import InputError
from tools.cli import output

Page = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Where to write it, if not beside the log.")
]


def page_for(run: Path, out: Path | None, name: str) -> Path:
    if out is None or out.is_dir():
        return (out or (run if run.is_dir() else run.parent)) / name
    if out.exists() and out.suffix.lower() not in (".html", ".htm"):
        raise InputError("this exists and is not an HTML file; choose another --out", file=out)
    return out


def report(run: output.RunName, out: Page = None, json: output.Json = False) -> None:
    """Write a run's HTML report, also if the run was killed or is still going."""
    from tools.report.page import write_report

    page = page_for(run, out, "report.html")
    results = write_report(run, page)
    if json:
        checks = [{"name": r.name, "value": r.value, "passed": r.passed} for r in results]
        output.print_json({"report": page.absolute(), "checks": checks})
    else:
        output.say(f"Report: {page}")
