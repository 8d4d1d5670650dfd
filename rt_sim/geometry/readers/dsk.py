"""SPICE digital shape kernels of type 2, the plate models."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rt_sim.core.errors import InputError
from rt_sim.geometry.readers.polygons import Polygons

SIGNATURE = b"DAS/DSK"

_PLATE_MODEL = 2


def read_dsk(content: bytes) -> Polygons:
    """All the segments, which must be tiles of one surface. The unit is the kilometre."""
    import spiceypy

    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "shape.bds"  # SPICE takes only a short, plain path.
        copy.write_bytes(content)
        try:
            handle = spiceypy.dasopr(str(copy))
            try:
                return _plates(spiceypy, handle)
            finally:
                spiceypy.dascls(handle)
        except spiceypy.SpiceyError as error:
            raise InputError(
                f"SPICE cannot read this DSK ({error.short}). It may be cut short or damaged: "
                "fetch it again, in binary mode"
            ) from None


def _plates(spice: Any, handle: int) -> Polygons:
    vertices, plates, surfaces = [np.zeros((0, 3))], [np.zeros((0, 3), int)], set()
    for segment in _segments(spice, handle):
        about = spice.dskgd(handle, segment)
        if about.dtype != _PLATE_MODEL:
            raise InputError(f"has a DSK segment of type {about.dtype}; only type 2 is a shape")
        surfaces.add(f"body {about.center} surface {about.surfce} frame {about.frmcde}")
        vertex_count, plate_count = spice.dskz02(handle, segment)
        plates.append(spice.dskp02(handle, segment, 1, plate_count) + sum(map(len, vertices)))
        vertices.append(spice.dskv02(handle, segment, 1, vertex_count))
    if len(surfaces) > 1:
        raise InputError(
            f"holds several surfaces ({'; '.join(sorted(surfaces))}). Export the one you want, "
            "as with NAIF's dskexp"
        )
    return Polygons.of(np.vstack(vertices), np.vstack(plates), 3, 1)


def _segments(spice: Any, handle: int) -> Iterator[Any]:
    try:
        segment = spice.dlabfs(handle)
        while True:
            yield segment
            segment = spice.dlafns(handle, segment)
    except spice.NotFoundError:
        return
