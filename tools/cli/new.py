"""`neohil new`: start an editable scenario."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from rt_sim.core.errors import InputError
from tools.cli import output

TEMPLATE = Path(__file__).with_name("new_scenario.toml")


def new(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The TOML file to write.")],
    json: output.Json = False,
) -> None:
    """Write a commented scenario to edit and run. Never overwrites a file."""
    write_anew(file, TEMPLATE.read_bytes())
    if json:
        output.print_json({"file": file.resolve()})
        return
    # With no suffix it could be taken for a shipped name, and with a leading - for an option.
    plain = file.is_absolute() or (file.suffix and not str(file).startswith("-"))
    name = _quoted(str(file) if plain else f"./{file}")
    output.say(f"Wrote {file}. Edit it, then:\n  neohil check {name}\n  neohil run {name}")


def _quoted(word: str) -> str:
    """cmd.exe knows only double quotes."""
    return f'"{word}"' if sys.platform == "win32" else shlex.quote(word)


def write_anew(file: Path, content: bytes) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise InputError(f"cannot be written: {file.parent} is not a folder", file=file) from None
    try:
        with file.open("xb") as created:
            created.write(content)
    except FileExistsError:
        raise InputError(
            "exists already, and is left as it is; choose a new name", file=file
        ) from None
