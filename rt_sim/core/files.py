"""Reading a file within a limit, and writing one so that no reader ever finds a part."""

import contextlib
import gzip
import os
import shutil
import time
import uuid
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from rt_sim.core.errors import InputError

LARGEST_FILE = 2 << 30
_BLOCK = 16 << 20
_TRIES, _PAUSE = 40, 0.05


def read_bytes(path: Path) -> bytes:
    """The file's content, unpacked if it is gzipped."""
    too_large = InputError(
        f"holds over {LARGEST_FILE / 2**30:g} GB, the most that is read", file=path
    )
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise too_large
        with path.open("rb") as file:
            is_packed, blocks = file.peek(3).startswith(b"\x1f\x8b\x08"), list[bytes]()
            source = gzip.GzipFile(fileobj=file) if is_packed else file
            while block := source.read(_BLOCK):
                if len(blocks) * _BLOCK + len(block) > LARGEST_FILE:
                    raise too_large
                blocks.append(block)
        return b"".join(blocks)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError("is a damaged gzip file; fetch it again", file=path) from None
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", file=path) from None


@contextlib.contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """A draft to write, which then takes the path's place. Raises OSError."""
    if path.is_char_device() or path.is_fifo():  # As /dev/stdout, which must not be replaced.
        yield path
        return
    path = Path(os.path.realpath(path))  # A link goes on leading to it.
    draft = path.parent / f".{path.name[:60]}.{uuid.uuid4().hex[:12]}"  # Two writers may race.
    try:
        yield draft
        with contextlib.suppress(OSError):
            shutil.copymode(path, draft)
        patiently(lambda: draft.replace(path))
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def patiently(change: Callable[[], object]) -> None:
    """Windows refuses to replace or delete a file while anyone is reading it."""
    for _ in range(_TRIES if os.name == "nt" else 0):
        with contextlib.suppress(PermissionError):
            change()
            return
        time.sleep(_PAUSE)
    change()


@contextlib.contextmanager
def written_whole(path: Path, what: str = "it") -> Iterator[Path]:
    """The same, for a path that the user chose. Raises InputError."""
    try:
        with drafted(path) as draft:
            yield draft
    except OSError as error:
        raise InputError(f"cannot write {what}: {error.strerror or error}", file=path) from None
