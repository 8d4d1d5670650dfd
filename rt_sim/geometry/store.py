"""Arrays kept in the user's cache folder, under a digest of all that they were made from.

An entry is one file: its arrays, each on a cache line, then their index, then the index's place
and a checksum of all before it. It is mapped, so processes that use one shape share its memory.
"""

import ast
import contextlib
import hashlib
import os
import struct
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rt_sim.core.cache import cache_folder
from rt_sim.core.files import drafted

Arrays = dict[str, NDArray[Any]]

CAPACITY = 4 << 30
"""The bytes beyond which the entries that were used longest ago are deleted."""

_ALIGNMENT = 64
_TRAILER = struct.Struct("<QI")


def stored(recipe: str, make: Callable[[], Arrays]) -> Arrays:
    """What `make` gives, from the cache if it is there whole. Writes to it stay private."""
    path = cache_folder("shapes") / hashlib.sha256(recipe.encode()).hexdigest()[:32]
    if (arrays := _read(path)) is not None:
        return arrays
    arrays = make()
    try:
        _write(path, arrays)
    except OSError:  # A full disk costs the next start only time.
        return arrays
    del arrays  # Else a huge shape would be in memory twice.
    with contextlib.suppress(OSError):
        trim(path, CAPACITY)
    return _read(path) or make()


def place_in_cache(array: NDArray[Any]) -> tuple[str, int] | None:
    """The file and the offset from which an array is mapped, if it is."""
    owner: Any = array
    while isinstance(owner, np.ndarray) and not isinstance(owner, np.memmap):
        owner = owner.base
    if not (isinstance(owner, np.memmap) and array.size and array.flags.c_contiguous):
        return None
    return str(owner.filename), array.ctypes.data - owner.ctypes.data


def _read(path: Path) -> Arrays | None:
    try:
        memory = np.asarray(np.memmap(path, np.uint8, "c"))
        index_start, checksum = _TRAILER.unpack(memory[-_TRAILER.size :].tobytes())
        if zlib.crc32(memory[: -_TRAILER.size].data) != checksum:
            return None
        index = ast.literal_eval(memory[index_start : -_TRAILER.size].tobytes().decode())
        with contextlib.suppress(OSError):
            os.utime(path)
        return {
            name: np.ndarray(shape, np.lib.format.descr_to_dtype(layout), memory, start)
            for name, layout, shape, start in index
        }
    except (OSError, ValueError, SyntaxError, struct.error):
        return None


def _write(path: Path, arrays: Arrays) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with drafted(path) as draft, draft.open("wb") as file:
        index, checksum = [], 0
        for name, array in arrays.items():
            layout = np.lib.format.dtype_to_descr(array.dtype)
            index.append((name, layout, array.shape, file.tell()))
            for part in (array.ravel().view(np.uint8).data, bytes(-array.nbytes % _ALIGNMENT)):
                file.write(part)
                checksum = zlib.crc32(part, checksum)
        text = repr(index).encode()
        file.write(text + _TRAILER.pack(file.tell(), zlib.crc32(text, checksum)))


def trim(newest: Path, capacity: int) -> None:
    """Delete the files beside it that were used longest ago."""
    others = [(path.stat(), path) for path in newest.parent.iterdir() if path != newest]
    size = newest.stat().st_size
    for status, path in sorted(others, key=lambda other: -other[0].st_mtime):
        size += status.st_size
        if size > capacity:
            path.unlink()
