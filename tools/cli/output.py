"""What the commands share: their common options, and how they print.

Results go to standard output, and everything else to standard error. Users' text is never markup.
"""

import contextlib
import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, TextIO

import typer

from rt_sim.core.errors import InputError
from tools.cli.misplaced import unless_a_campaign, unless_results

INTERRUPTED = 130
"""The exit status after Ctrl-C."""


def shipped_names(*shelves: str) -> Callable[[str], list[str]]:
    """For the shell's completion."""

    def beginning_with(incomplete: str) -> list[str]:
        from rt_sim.scenario.toml_files import shipped

        return [name for shelf in shelves for name in shipped(shelf) if name.startswith(incomplete)]

    return beginning_with


Json = Annotated[bool, typer.Option("--json", help="Print one JSON object, in SI units.")]
ScenarioName = Annotated[
    str,
    typer.Argument(
        metavar="SCENARIO",
        help="A shipped scenario's name, or a TOML file.",
        autocompletion=shipped_names("scenarios"),
        callback=unless_a_campaign,
    ),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what is there.")]
RunName = Annotated[
    Path,
    typer.Argument(metavar="RUN", help="A run's folder, or its run.h5.", callback=unless_results),
]
BenchName = Annotated[
    str,
    typer.Option(
        "--bench",
        metavar="BENCH",
        help="A shipped bench's name, or a TOML file.",
        autocompletion=shipped_names("benches"),
    ),
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change a key, as in sim.rate=200Hz. Bench keys start with bench. Repeatable.",
    ),
]

_json_stream: TextIO | None = None
"""Standard output, while it is kept for a JSON object that is not yet printed."""


@contextlib.contextmanager
def only_json() -> Iterator[None]:
    """Keeps standard output for one JSON object. Anything else goes to standard error."""
    global _json_stream
    _json_stream = sys.stdout
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        _json_stream = None


def print_json(result: dict[str, Any]) -> None:
    """Print the command's one JSON object. Arrays become lists, and NaN and infinity null."""
    global _json_stream
    text, stream, _json_stream = json.dumps(_plain(result), allow_nan=False), _json_stream, None
    print(text, file=stream, flush=True)


def owes_json() -> bool:
    return _json_stream is not None


def say(text: str = "") -> None:
    """Print a line of the result."""
    print(printable(text))


def tell(text: str) -> None:
    """Print a line that is not the result, on standard error."""
    print(printable(text), file=sys.stderr, flush=True)


def say_table(rows: Iterable[Sequence[object]], indent: str = "") -> None:
    """Print rows in aligned columns."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print(indent + "  ".join(map(str.ljust, row, widths)).rstrip())


def printable(text: str) -> str:
    """The text, with anything that a terminal would obey written out as an escape."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else str(value)


def folder_of(run: Path) -> Path:
    return run if run.is_dir() else run.parent


def refuse_to_replace(paths: Iterable[Path], overwrite: bool) -> None:
    for path in paths:
        if path.exists() and not overwrite:
            raise InputError("this exists; choose another --out, or add --overwrite", file=path)


def speed_text(speed: float) -> str:
    return f"{speed:,.0f}x real time" if speed >= 100 else f"{speed:.3g}x real time"


def quantity(text: str, unit: str, option: str) -> float:
    """An option's value, in SI."""
    from rt_sim.scenario.units import to_si

    try:
        return to_si(text, unit)
    except ValueError as error:
        raise InputError(str(error), key=option) from None
