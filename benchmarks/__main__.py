"""Runs one benchmark and prints its rows."""

import argparse
import contextlib
import ctypes
import dataclasses
import importlib
import json
import os
import sys
from collections.abc import Iterator

from rich.console import Console
from rich.table import Table

from rt_sim.core.errors import NeohilError

NAMES = (
    *("camera", "campaign", "console", "ejecta", "grains", "gravity", "landing", "link"),
    *("multibody", "rays", "realtime", "soil", "step", "surface", "tether"),
)


@contextlib.contextmanager
def _output_to_stderr() -> Iterator[None]:
    """Keeps standard output for the rows, even from a peer that prints from C."""
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        ctypes.CDLL(None).fflush(None)
        os.dup2(kept, 1)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("name", choices=NAMES)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    arguments = parser.parse_args()
    try:
        with _output_to_stderr():
            rows = importlib.import_module(f"benchmarks.{arguments.name}").run()
    except ModuleNotFoundError as error:
        parser.exit(2, f"{error}: run `make peers` to install the benchmarks' peers\n")
    except NeohilError as error:
        parser.exit(error.exit_status, f"{error}\n")
    if arguments.json:
        print(json.dumps({"rows": [dataclasses.asdict(row) for row in rows]}))
        return
    table = Table("case", "ours", "peer", "unit", "peer's name", "ratio", "goal")
    for row in rows:
        ours, peer, ratio, goal = (f"{x:.4g}" for x in (row.ours, row.peer, row.ratio, row.goal))
        table.add_row(row.case, ours, peer, row.unit, row.peer_name, ratio, goal)
    Console(markup=False).print(table)


if __name__ == "__main__":
    main()
