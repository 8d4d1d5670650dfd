"""`[flight_software]`: which program flies the scenario, and how often it steps."""

from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
from pydantic import BeforeValidator, PlainValidator

from rt_sim.scenario.schema.base import Frequency, Section, Settings
from rt_sim.scenario.text import folder_of, path_from
from rt_sim.scenario.units import shown

Command = tuple[str, ...] | Literal["reference", "manual"]


def _read_command(value: Any) -> Command:
    if value in ("reference", "manual"):
        return "manual" if value == "manual" else "reference"
    words = isinstance(value, list | tuple) and all(type(word) is not bool for word in value)
    if not (words and value and value[0] and all(isinstance(word, str | int) for word in value)):
        raise ValueError(
            'expected "reference", "manual", or a list of words such as '
            f'["{{python}}", "controller.py"] (no shell reads it), not {shown(value)}'
        )
    if any("\0" in str(word) for word in value):
        raise ValueError("a word of a command cannot hold a null character")
    return tuple("".join(str(word)) for word in value)


def _read_folder(value: Any) -> Path:
    if not isinstance(value, str | Path) or not path_from(value).is_dir():
        raise ValueError(f"expected a folder that exists, not {shown(value)}")
    return path_from(value)


class FlightSoftware(Section):
    rate: Frequency = 10.0
    command: Annotated[Command, PlainValidator(_read_command)] = "reference"
    """Words to start, with {python}, {address} and {dictionary} filled in; or "manual", to wait."""
    folder: Annotated[Path, BeforeValidator(_read_folder)] | None = None
    """Where the command runs; by default, beside the file that gives it."""
    settings: Settings = pydantic.Field(default_factory=dict)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _run_beside_the_file(cls, table: Any) -> Any:
        if isinstance(table, dict) and isinstance(words := table.get("command"), list | tuple):
            return {"folder": folder_of(words[0] if words else ""), **table}
        return table
