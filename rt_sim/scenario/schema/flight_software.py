"""`[flight_software]`: which program flies the scenario, and how often it steps."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import BeforeValidator, PlainValidator

from rt_sim.scenario.schema.base import File, Frequency, Section, Settings
from rt_sim.scenario.schema.terrain import Map
from rt_sim.scenario.text import folder_of, path_from
from rt_sim.scenario.units import Refusal, shown

Command = tuple[str, ...] | Literal["reference", "manual"]


def read_words(value: Any, expected: str) -> tuple[str, ...]:
    """The words of a command line. `expected` says what else would have done, for the message."""
    words = isinstance(value, list | tuple) and all(type(word) is not bool for word in value)
    if not (words and all(isinstance(word, str | int) for word in value)):
        raise ValueError(f"expected {expected} (no shell reads it), not {shown(value)}")
    if any("\0" in str(word) for word in value):
        raise ValueError("a word of a command cannot hold a null character")
    return tuple("".join(str(word)) for word in value)


def read_program(value: Any, expected: str) -> tuple[str, ...]:
    """As `read_words`, and the first names a program."""
    words = read_words(value, expected)
    if not (words and words[0]):
        raise ValueError(f"expected {expected} (no shell reads it), not {shown(value)}")
    return words


def _read_command(value: Any) -> Command:
    if value in ("reference", "manual"):
        return "manual" if value == "manual" else "reference"
    expected = '"reference", "manual", or a list of words such as ["{python}", "controller.py"]'
    return read_program(value, expected)


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | Path) else value


def _read_folder(value: Any) -> Path:
    if not isinstance(value, str | Path) or not path_from(value).is_dir():
        raise ValueError(f"expected a folder that exists, not {shown(value)}")
    return path_from(value)


Folder = Annotated[Path, BeforeValidator(_read_folder)]
Folders = Annotated[tuple[Folder, ...], BeforeValidator(_as_list)]
Files = Annotated[tuple[File, ...], BeforeValidator(_as_list)]


class FlightSoftware(Section):
    """The [program](benches.md) that flies a vehicle, or the whole scenario.

    - rate: Of its steps. It must divide the frame rate.
    - command: `"reference"`; `"manual"`, to wait for it; or a list of words to start, with
      `{python}`, `{address}` and `{dictionary}` filled in.
    - folder [beside the file]: Where the command runs.
    - sources, include: In place of a command: [C files](c.md), and the folders of their headers.
    - dictionary: JSON or XTCE with its telemetry and ground commands, if it does not declare them.
    - settings: Anything. They arrive in its data sheet, in SI.
    """

    alternatives = (("command", "sources include"),)

    rate: Frequency = 10.0
    command: Annotated[Command, PlainValidator(_read_command)] = "reference"
    folder: Folder | None = None
    sources: Files = ()
    include: Folders = ()
    dictionary: File | None = None
    map: Map | None = None
    settings: Settings = pydantic.Field(default_factory=dict)

    @property
    def is_reference(self) -> bool:
        return self.command == "reference" and not self.sources

    @pydantic.model_validator(mode="before")
    @classmethod
    def _run_beside_the_file(cls, table: Any) -> Any:
        if isinstance(table, dict) and isinstance(words := table.get("command"), list | tuple):
            return {"folder": folder_of(words[0] if words else ""), **table}
        return table

    @pydantic.model_validator(mode="after")
    def _check_sources(self) -> Self:
        if not self.sources and {"sources", "include"} & self.model_fields_set:
            raise Refusal('name at least one C file, as in sources = ["main.c"]', "sources")
        return self
