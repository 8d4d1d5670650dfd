"""From `[central_body.terrain]` to a map, through the cache."""

import contextlib
import functools
import hashlib
import logging
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from rt_sim.core.cache import cache_folder, source_digest
from rt_sim.core.errors import InputError
from rt_sim.geometry.maps.heights import HeightMap
from rt_sim.geometry.store import trim
from rt_sim.scenario.maps import plain
from rt_sim.scenario.maps.files import LABELS, LARGE_FILE, files_beside
from rt_sim.scenario.maps.source import Source, with_keys
from rt_sim.scenario.maps.tiling import read_tiles, write_tiles
from rt_sim.scenario.schema.maps import Terrain
from rt_sim.scenario.units import Refusal

_CAPACITY = 16 << 30


def recipe_of(given: Terrain) -> str:
    """Equal for equal maps."""
    files = files_beside(given.file) if given.file else []
    stamps = [(path, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    terms = given.model_dump(exclude={"file", "detail", "grading"})
    return f"{terms} {[_digest(*stamp) for stamp in stamps]} {source_digest(Path(__file__))}"


@functools.cache
def _digest(path: Path, size: int, changed: int) -> str:
    if size > LARGE_FILE:
        return f"{path} {size} {changed}"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def load_map(given: Terrain) -> HeightMap:
    """Raises Refusal, with one of the table's keys."""
    try:
        recipe = recipe_of(given)
    except OSError as error:
        raise Refusal(f"cannot read {error.filename}: {error.strerror}", "file") from None
    path = cache_folder("maps") / hashlib.sha256(recipe.encode()).hexdigest()[:32]
    relief = _cached(path) or _import(given, path)
    if (grid := relief.grid).holes and given.file:
        logging.getLogger("neohil").warning(
            f"{given.file.name}: {grid.holes:,} of its {grid.row_count * grid.column_count:,} "
            "cells were missing, and are filled from those around them; `neohil survey` shows where"
        )
    return relief


def _cached(path: Path) -> HeightMap | None:
    with contextlib.suppress(OSError):
        os.utime(path)
    with contextlib.suppress(OSError, ValueError), path.open("rb") as file:
        return read_tiles(file)
    return None


def _import(given: Terrain, path: Path) -> HeightMap:
    """Under another name first, so that no reader sees half a map and two writers can race.

    Windows neither moves, replaces nor deletes a file that is mapped.
    """
    draft = None
    try:
        with (
            _opened(given) as source,
            tempfile.NamedTemporaryFile(dir=path.parent, suffix=".draft", delete=False) as file,
        ):
            draft = Path(file.name)
            write_tiles(with_keys(source, given), file.file)  # type: ignore[arg-type]
        try:
            draft.replace(path)
        except PermissionError:
            if _cached(path) is None:  # Else another writer won, and is using its copy.
                raise
        with path.open("rb") as tiles:
            relief = read_tiles(tiles)
    except InputError as error:
        place = ", ".join(filter(None, [given.file.name if given.file else "", error.key]))
        raise Refusal(f"{place}: {error.message}", "file") from None
    except OSError as error:
        problem = f"cannot be copied to {path.parent}: {error.strerror}"
        cure = "its tiles need 4 bytes a cell, in the folder that NEOHIL_CACHE names"
        raise Refusal(f"{problem}; {cure}", "file") from None
    finally:
        if draft:
            with contextlib.suppress(OSError):
                draft.unlink()
    with contextlib.suppress(OSError):
        trim(path, _CAPACITY)
    return relief


@contextlib.contextmanager
def _opened(given: Terrain) -> Iterator[Source]:
    if (path := given.file) is None:
        from rt_sim.scenario.maps.made import polar_terrain

        yield polar_terrain(given.seed)
    elif given.table:
        yield plain.radius_table(path, given)
    elif given.sample:
        with plain.raw_raster(path, given) as source:
            yield source
    elif plain.is_ascii_grid(path):
        yield plain.ascii_grid(path)
    else:
        from rt_sim.scenario.maps import labelled

        is_image = path.suffix.lower() == ".img"
        labels = [
            p for p in files_beside(path) if is_image and p.name[len(path.stem) :].lower() in LABELS
        ]
        with labelled.opened([*labels, path][0]) as source:
            yield source
