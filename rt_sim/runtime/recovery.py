"""Mends a log whose recorder was killed, so that any HDF5 program opens it."""

import dataclasses
import os
from pathlib import Path

from rt_sim.core.errors import InputError
from rt_sim.core.files import drafted
from rt_sim.runtime.log_reader import Log


@dataclasses.dataclass(frozen=True)
class Recovery:
    log: Path
    mended: bool
    """False if it was whole already."""
    time: float
    rows: int
    original: Path | None
    """Where the file is kept as it was found."""


def recover(run: Path, out: Path | None = None) -> Recovery:
    with Log(run) as log:
        if log.is_growing:
            raise InputError("its run is still going; end that first", file=log.path)
        rows = sum(map(len, log.tables.values()))
        if out is None and not log.left_open:
            return Recovery(log.path, False, log.end_time, rows, None)
        if out is not None and os.path.lexists(out):
            raise InputError("is there already; choose another --out", file=out)
        target = out or log.path
        try:
            with drafted(target) as draft:
                log.copy_committed(draft)
                log.close()  # Windows renames no file that is open.
                original = None if out else _free_name(log.path)
                if original:
                    log.path.rename(original)
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno else str(error)
            message = f"cannot write the mended log: {reason}; choose another disk with --out"
            raise InputError(message, file=target) from None
        return Recovery(target, log.left_open, log.end_time, rows, original)


def _free_name(path: Path) -> Path:
    kept = path.with_name(f"{path.name}.unmended")
    while os.path.lexists(kept):
        kept = kept.with_name(f"{kept.name}_")
    return kept
