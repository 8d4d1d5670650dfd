"""`neohil export`: a run's log as CSV, or its vehicles' paths as ephemerides."""

from __future__ import annotations

import enum
import functools
import logging
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rt_sim.core.errors import InputError
from rt_sim.core.files import written_whole
from tools.cli import output

if TYPE_CHECKING:
    from rt_sim.runtime.log_reader import Log

Writers = dict[str, Callable[[Path], None]]
"""By the name of each one's file."""


class Format(enum.StrEnum):
    CSV = "csv"
    OEM = "oem"
    AEM = "aem"
    SPK = "spk"


def export(
    run: output.RunName,
    form: Annotated[
        Format,
        typer.Option(
            "--format", case_sensitive=False, help="A file for each table; or each vehicle."
        ),
    ] = Format.CSV,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder.  [default: export, beside the log]"),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="A table or a folder of them, as truth; or a vehicle. Repeatable."
        ),
    ] = None,
    epoch: Annotated[
        str | None, typer.Option(metavar="DATE", help="Of t = 0, if the scenario has none.")
    ] = None,
    center: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The central body's name or NAIF number, if it has none."
        ),
    ] = None,
    first_id: Annotated[
        int, typer.Option("--id", help="The first vehicle's NAIF number. The others count down.")
    ] = -999001,
    overwrite: output.Overwrite = False,
    as_json: output.Json = False,
) -> None:
    """Write a run's tables as CSV, or its true paths as CCSDS OEM or AEM or a SPICE SPK."""
    from rt_sim.runtime.recording import Recording

    folder = out or output.folder_of(run) / "export"
    with Recording(run) as log:
        if form is Format.CSV:
            writers = _of_tables(log, only)
        else:
            writers = _of_vehicles(log, only, form, epoch, center, first_id)
        files = [folder / name for name in writers]
        output.refuse_to_replace(files, overwrite)
        if folder.exists() and not folder.is_dir():
            raise InputError("--out names a folder, and this is a file", file=folder)
        folder.mkdir(parents=True, exist_ok=True)
        for file, write in zip(files, writers.values(), strict=True):
            _whole_or_not(file, write)
    if as_json:
        output.print_json({"files": [file.absolute() for file in files]})
    else:
        output.say(str(files[0]) if len(files) == 1 else f"{len(files)} files in {folder}")


def _whole_or_not(file: Path, write: Callable[[Path], None]) -> None:
    try:
        with written_whole(file) as draft:
            write(draft)
    except ValueError as error:
        raise InputError(f"cannot write it: {error}", file=file) from None


def _chosen(names: Iterable[str], only: list[str] | None) -> list[str]:
    from rt_sim.scenario.text import did_you_mean

    names, chosen = [*names], []
    for wanted in only or ():
        start = wanted.replace(".", "/").strip("/") + "/"
        if not (found := [name for name in names if f"{name}/".startswith(start)]):
            raise InputError(
                f"the log has no {wanted}; {did_you_mean(wanted, names)}", key="--only"
            )
        chosen += found
    return chosen or names


def _of_tables(log: Log, only: list[str] | None) -> Writers:
    from tools.export.tables import write_csv

    return {
        f"{path.replace('/', '.')}.csv": functools.partial(write_csv, log, log.tables[path])
        for path in _chosen(log.tables, only)
    }


def _of_vehicles(
    log: Log,
    only: list[str] | None,
    form: Format,
    epoch: str | None,
    center: str | None,
    first_id: int,
) -> Writers:
    from tools.export import ephemerides

    scenario = tomllib.loads(log.scenario_toml)
    names = [*scenario["vehicles"]]
    epoch_ns, centre = _epoch_of(scenario, epoch), _centre_of(scenario, center, form)
    body = scenario.get("central_body", {})
    is_tilted = any(body.get("pole", ())[:2])
    if not (is_tilted or body.keys() & {"spice", "planet", "orbit", "spice_frame"}):
        logging.getLogger("neohil").warning(
            "nothing ties this scenario's axes to the sky; they are written as those of the ICRF"
        )
    write = {
        Format.OEM: ephemerides.write_oem,
        Format.AEM: ephemerides.write_aem,
        Format.SPK: ephemerides.write_spk,
    }[form]
    writers: Writers = {}
    for name in _chosen(names, only):
        if len(truth := log.tables[f"truth/{name}"]) < 2:
            raise InputError("an ephemeris needs two states, and this has fewer", file=log.path)
        flown = ephemerides.Flown(name, truth, epoch_ns, centre, first_id - names.index(name))
        writers[f"{name}.{'bsp' if form is Format.SPK else form}"] = functools.partial(write, flown)
    return writers


def _epoch_of(scenario: dict[str, Any], given: str | None) -> int:
    from rt_sim.scenario.epochs import ephemeris_ns, read_moment

    own = scenario["sim"].get("epoch")
    if own and given:
        raise InputError(f"the run has its own date, {own}; leave this out", key="--epoch")
    if not (own or given):
        raise InputError(
            'is required, since the run has no date; as "2005-10-01T00:00:00Z"', key="--epoch"
        )
    try:
        return ephemeris_ns(read_moment(own or given))
    except ValueError as error:
        raise InputError(str(error), key="--epoch") from None


def _centre_of(scenario: dict[str, Any], given: str | None, form: Format) -> str:
    from rt_sim.scenario.sky.kernels import Kernels

    body = scenario.get("central_body", {})
    centre = str(given or body.get("spice") or body.get("planet") or "").strip().upper()
    try:
        if not (centre and centre.isascii() and centre.isprintable()):
            raise ValueError("is required: what lies at the world's origin, as ITOKAWA or 2025143")
        if form is Format.SPK:
            Kernels.code_of(centre)
    except ValueError as error:
        raise InputError(str(error), key="--center") from None
    return centre
