"""`neohil packets`: list and decode a run's traffic or a raw capture."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fsw_bridge.framing import Slip, SyncWord
from fsw_bridge.icd.document import LinkDocument
from fsw_bridge.wire import Crc, FramingName, Header, Wire
from rt_sim.core.errors import InputError
from tools.cli import icd, output
from tools.cli.misplaced import unless_results

if TYPE_CHECKING:
    from tools.packet_listing import Row, Totals

_LISTED_BY_DEFAULT = 20


def packets(
    file: Annotated[Path, typer.Argument(help="A run's folder or run.h5, or a raw capture.")],
    only: Annotated[
        str | None,
        typer.Option(metavar="WHICH", help="List one name or APID, as sat.imu or 0x100."),
    ] = None,
    problems: Annotated[
        bool, typer.Option("--problems", help="List only damaged packets, and those after gaps.")
    ] = False,
    limit: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="List at most N; 0 for all. 20, or all with --json."),
    ] = None,
    scenario: Annotated[
        str | None,
        typer.Option("--scenario", metavar="SCENARIO", help="Decode a capture as its packets."),
    ] = None,
    bench: output.BenchName = "sil",
    settings: output.Settings = None,
    link: icd.LinkName = None,
    header: Annotated[Header | None, typer.Option(help="Of a capture's packets.")] = None,
    crc: Annotated[Crc | None, typer.Option(help="That ends a capture's packets.")] = None,
    framing: Annotated[FramingName | None, typer.Option(help="Of a capture.")] = None,
    as_json: output.Json = False,
) -> None:
    """List and decode a run's packets or a raw CCSDS capture, with gaps and CRC failures."""
    from rt_sim.runtime.log_reader import Log
    from tools import packet_listing

    choices = {"header": header, "crc": crc, "framing": framing}
    given: dict[str, Any] = {key: value for key, value in choices.items() if value}
    with contextlib.ExitStack() as stack:
        if unless_results(file).is_dir() or _start_of(file).startswith(b"\x89HDF"):
            if given or scenario:
                raise InputError("a run knows its own packets; these options are for a capture")
            rows = packet_listing.of_run(stack.enter_context(Log(file)), link)
        else:
            known = icd.link_of(scenario, bench, settings, link) if scenario else _guessed(file)
            assert known.wire
            wire = dataclasses.replace(known.wire, **given)
            rows = packet_listing.of_capture(file, dataclasses.replace(known, wire=wire))
        totals, listed, matches = packet_listing.Totals(), [], 0
        most = (0 if as_json else _LISTED_BY_DEFAULT) if limit is None else limit
        for row in _chosen(totals.counting(rows), only, problems):
            matches += 1
            if not most or matches <= most:
                listed.append(row)
    if totals.damaged and not totals.count:
        cure = "give its --framing, --header and --crc, or its --scenario and --bench"
        raise InputError(f"there is no intact space packet in it; {cure}", file=file)
    if as_json:
        output.print_json({**vars(totals), "kinds": [*totals.kinds.values()], "packets": listed})
    else:
        _say(listed, matches, totals)


def _start_of(file: Path) -> bytes:
    with file.open("rb") as opened:
        return opened.read(len(SyncWord.MARKER))


def _guessed(file: Path) -> LinkDocument:
    """No space packet begins as SLIP or a sync word does."""
    start, wire = _start_of(file), Wire("primary", "none")
    if start == SyncWord.MARKER or start.startswith(Slip.DELIMITER):
        wire = dataclasses.replace(wire, framing="sync" if start == SyncWord.MARKER else "slip")
    return LinkDocument("", wire, True, [])


def _chosen(rows: Iterator[Row], only: str | None, problems: bool) -> Iterator[Row]:
    apid = None
    with contextlib.suppress(ValueError):
        apid = int(only or "", 0)
    for row in rows:
        is_wanted = only is None or row.get("name") == only or row.get("apid", -1) == apid
        if is_wanted and (not problems or "error" in row or row.get("gap")):
            yield row


def _say(listed: list[Row], matches: int, totals: Totals) -> None:
    output.say_table(_cells(row) for row in listed)
    if matches > len(listed):
        output.say(f"… and {matches - len(listed)} more; --limit 0 lists them all")
    output.say(f"\n{totals.count} packets, {totals.damaged} damaged, {totals.missing} missing")
    output.say_table(
        (
            [*_place(kind), kind["count"], f"{kind['missing']} missing" * bool(kind["missing"])]
            for kind in totals.kinds.values()
        ),
        "  ",
    )


def _place(row: Row) -> list[str]:
    where = [f"{row['link']} {row['direction']}"] if "link" in row else []
    return [*where, f"0x{row['apid']:03X}" if "apid" in row else "", row.get("name", "")]


def _cells(row: Row) -> list[str]:
    notes = [f"[{row['gap']} missing before this]"] if row.get("gap") else []
    notes += [f"[DAMAGED: {row['error']}]"] if "error" in row else []
    notes += [f"{key}={_shown(value)}" for key, value in row.get("fields", {}).items()]
    data = row.get("payload") or row.get("bytes") or ""
    notes += [data[:48] + "…" * (len(data) > 48)] if data else []
    count = f"#{row['sequence_count']}" if "sequence_count" in row else ""
    time = [f"{row['t']:.3f} s"] if "t" in row else []
    return [*time, *_place(row), count, f"{row['length']} B", " ".join(notes)]


def _shown(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_shown, value))}]"
    return f"{value:.6g}" if isinstance(value, float) else repr(value)
