"""The `neohil` command: finds the subcommand, and turns errors into a message and a status."""

import contextlib
import gc
import importlib
import io
import logging
import os
import sys
import traceback
from collections.abc import Sequence
from typing import Annotated

import typer

from rt_sim.core.errors import InputError, NeohilError, RunError
from tools.cli import output
from tools.cli.output import INTERRUPTED

COMMANDS = {
    "run": "run",
    "console": "console",
    "campaign": "campaign",
    "check": "check",
    "new": "new",
    "schema": "schema",
    "list": "list_shipped",
    "report": "report",
    "export": "export",
    "debrief": "debrief",
    "movie": "movie",
    "render": "render",
    "replay": "replay",
    "recover": "recover",
    "shape": "shape",
    "gravity": "gravity",
    "survey": "survey",
    "fmu": "fmu",
    "fsw": "fsw",
    "icd": "icd",
    "packets": "packets",
    "margin": "margin",
    "fit-soil": "fit_soil",
    "doctor": "doctor",
}
"""Each command, and the name of its function in tools/cli/COMMAND.py, with _ for -."""

BROKEN_PIPE = 141


def main() -> None:
    gc.set_threshold(20_000)  # At the usual 700, collections take a tenth of a start.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    sys.exit(execute(sys.argv[1:]))


def execute(arguments: Sequence[str]) -> int:
    """Run one command line, and give its exit status."""
    notices = _Notices(logging.WARNING)
    logging.getLogger("neohil").addHandler(notices)
    try:
        with output.only_json() if "--json" in arguments else contextlib.nullcontext():
            return _status_of(arguments)
    except BrokenPipeError:  # As after `| head`. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    finally:
        logging.getLogger("neohil").removeHandler(notices)


def _status_of(arguments: Sequence[str]) -> int:
    try:
        app = _app(arguments)
        status = app(list(arguments) or ["--help"], prog_name="neohil", standalone_mode=False)
        sys.stdout.flush()
        if status == INTERRUPTED:
            raise KeyboardInterrupt
        return status if isinstance(status, int) else 0
    except (KeyboardInterrupt, typer.Abort):
        return _fail(NeohilError("interrupted"), INTERRUPTED)
    except BrokenPipeError:
        raise
    except SystemExit as leaving:
        if isinstance(leaving.__context__, BrokenPipeError):
            return BROKEN_PIPE  # typer says 1, which here means that a check failed.
        raise
    except Exception as error:
        if os.environ.get("NEOHIL_DEBUG"):
            traceback.print_exc()
        explained = _explain(error, arguments)
        return _fail(explained, explained.exit_status)


def _app(arguments: Sequence[str]) -> typer.Typer:
    app = typer.Typer(
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_neohil)
    for name in [name for name in arguments[:1] if name in COMMANDS] or COMMANDS:
        app.command(name)(
            getattr(importlib.import_module(f"tools.cli.{name}".replace("-", "_")), COMMANDS[name])
        )
    return app


def _print_version(asked: bool) -> None:
    if asked:
        import importlib.metadata

        output.say(f"neohil {importlib.metadata.version('neohil')}")
        raise typer.Exit


def _neohil(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """A real-time, hardware-in-the-loop GNC testbed for asteroid missions.

    Start with: neohil run prox_ops

    Exit status: 0 success, 1 a check failed, 2 bad input, 3 the run was cut short, 130 interrupted.
    """


def _explain(error: Exception, arguments: Sequence[str]) -> NeohilError:
    if isinstance(error, NeohilError):
        return error
    if isinstance(error, typer.TyperException):
        command = " ".join(["neohil", *(name for name in arguments[:1] if name in COMMANDS)])
        message = error.format_message()
        if "extra argument" in message:
            message += '; put quotes around a value with spaces, as "5 s"'
        return InputError(f"{message}\nSee: {command} --help")
    if isinstance(error, OSError) and error.filename is not None:
        return InputError(error.strerror or str(error), file=str(error.filename))
    place = traceback.extract_tb(error.__traceback__)[-1]
    return RunError(
        f"unexpected {type(error).__name__} in {place.filename}, line {place.lineno}: {error}\n"
        "Set NEOHIL_DEBUG=1 to see how it got there."
    )


def _fail(error: NeohilError, status: int) -> int:
    output.tell(f"error: {error}")
    if output.owes_json():
        place = {"file": error.file, "key": error.key} if isinstance(error, InputError) else {}
        output.print_json({"error": str(error), **place, "exit_status": status})
    return status


class _Notices(logging.Handler):
    """Prints each notice once, on whatever standard error is at the time."""

    def __init__(self, level: int):
        super().__init__(level)
        self._last: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if text not in self._last:
            self._last = [*self._last[-50:], text]
            output.tell(f"notice: {text}")
