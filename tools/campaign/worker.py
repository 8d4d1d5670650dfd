"""A Dask worker's part. It flies its cases in a child, so that none can crash it or hang it."""

from __future__ import annotations

import contextlib
import logging
import os
import threading
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from distributed import WorkerPlugin, get_worker

from rt_sim.runtime.children import PythonChild
from tools.campaign.parcel import Case, Parcel

_TO_PREPARE = 900.0
"""Seconds, for a first case may have everything to compile."""
_STARTING = "starting"
# Else glibc reuses the last case's memory, and must clear megabytes of room that is never touched.
_FRESH_PAGES = {"MALLOC_MMAP_THRESHOLD_": str(2**18)}


class Hangar(WorkerPlugin):  # type: ignore[misc]
    """Holds a campaign's parcel, and a child for each of the worker's threads."""

    def __init__(self, name: str, parcel: Parcel, timeout: float, is_local: bool):
        self.name, self._parcel, self._timeout, self._is_local = name, parcel, timeout, is_local
        self._children: dict[int, PythonChild] = {}
        self._is_closed = False

    def setup(self, worker: Any) -> None:
        root = Path(worker.local_directory, self.name)
        self._own = (
            self._parcel.without_contents() if self._is_local else self._parcel.unpacked(root)
        )
        self._folder = worker.local_directory

    def teardown(self, worker: Any) -> None:
        self._is_closed = True
        while self._children:
            self._children.popitem()[1].stop()

    def fly(self, case: Case) -> dict[str, Any]:
        """A child that dies may have been killed from outside, so its case has a second try."""
        for _ in range(2):
            if self._is_closed:
                raise RuntimeError("the worker is closing")
            child = self._child()
            try:
                child.connection.send(case)
                for patience in (max(_TO_PREPARE, self._timeout), self._timeout):
                    if not child.connection.poll(patience):
                        self._dismiss()
                        reason = f"it hung: it was still running after the timeout, {patience:g} s"
                        return {"case": case.number, "reason": reason, "wall": patience}
                    if (answer := child.connection.recv()) != _STARTING:
                        return dict(answer)
            except (EOFError, OSError):
                status = self._dismiss(patience=1.0)
        if self._is_closed:
            raise RuntimeError("the worker is closing")
        return {"case": case.number, "reason": f"it crashed, with status {status}", "wall": 0.0}

    def _child(self) -> PythonChild:
        if (own := threading.get_ident()) not in self._children:
            self._children[own] = PythonChild(_serve, self._own, environment=_FRESH_PAGES)
        return self._children[own]

    def _dismiss(self, patience: float = 0.0) -> int | None:
        child = self._children.pop(threading.get_ident(), None)
        return child.stop(patience) if child else None


def fly_batch(hangar: str, cases: list[Case]) -> list[dict[str, Any]]:
    own: Any = get_worker().plugins[hangar]
    return [own.fly(case) for case in cases]


def _serve(connection: Connection[Any, Any], parcel: Parcel) -> None:
    import gc

    from tools.campaign.flight import Pilot

    logging.disable(logging.WARNING)
    for stream in (1, 2):  # Else every case would repeat its flight software's words.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    pilot = Pilot(parcel)
    with contextlib.suppress(EOFError, ConnectionError):
        connection.send(pilot.fly(connection.recv(), lambda: connection.send(_STARTING)))
        gc.collect()
        gc.freeze()  # The compiler's objects would make every collection slow.
        while True:
            connection.send(pilot.fly(connection.recv(), lambda: connection.send(_STARTING)))
