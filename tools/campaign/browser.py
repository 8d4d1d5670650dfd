"""The console of a campaign: its report, from which a case opens."""

from __future__ import annotations

import subprocess
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from rt_sim.runtime.children import PYTHON
from rt_sim.runtime.run_folder import REPORT_FILE
from tools.campaign.store import read_results
from tools.console.guard import Guard
from tools.report.campaign_page import campaign_page

if TYPE_CHECKING:
    from tools.console.launch import Terms

_NEOHIL = (*PYTHON, "-c", "from tools.cli.main import main; main()")


def serve(file: Path, terms: Terms, ready: Callable[[], None]) -> None:
    count, flying = len(read_results(file).cases), threading.Lock()

    def page(request: Request) -> Response:
        return HTMLResponse(campaign_page(read_results(file), opens_cases=True))

    def case(request: Request) -> Response:
        """It is flown again, once, for its whole log."""
        if (number := request.path_params["number"]) >= count:
            return PlainTextResponse(f"There are only {count} cases.", 404)
        report = file.parent / "cases" / str(number) / REPORT_FILE
        with flying:
            if not report.exists():
                command = [*_NEOHIL, "campaign", str(file.parent), "--case", str(number)]
                done = subprocess.run([*command, "--overwrite"], capture_output=True)
                if not report.exists():
                    return PlainTextResponse(done.stderr[-2000:].decode(errors="replace"), 500)
        return HTMLResponse(report.read_bytes())

    site = Starlette(routes=[Route("/", page), Route("/case/{number:int}", case)])
    guarded = Guard(site, terms.tokens, terms.names, terms.loopback)
    config = uvicorn.Config(guarded, log_level="error", proxy_headers=False, server_header=False)
    ready()  # The socket listens already, so a request waits for the server.
    uvicorn.Server(config).run([terms.listener])
