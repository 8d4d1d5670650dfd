"""Writes run.h5 so that it can be read at any moment: while it grows, or after a kill.

HDF5's single-writer mode (SWMR) keeps the file sound between any two writes, but allows no new
dataset or attribute, so all are made first. Tables may differ in how far they got, so a count of
each one's rows is written last, once they are all in the file.
"""

import errno
import json
import math
import os
import shutil
import zlib
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from rt_sim.runtime.log_format import (
    COMMITTED_ROWS,
    COMMITTED_TIME,
    FORMAT,
    JOURNAL,
    SUMMARY,
    TRAFFIC,
    VERSION,
    Header,
)
from rt_sim.runtime.system import system

RESERVE_BYTES = 2 << 20
"""The log is closed while the disk still has this much room, for HDF5 cannot close on none."""
_CHUNK_BYTES = 16 << 10


class LogWriter:
    def __init__(self, path: Path, header: Header):
        self.whole_until = 0.0
        self.uncommitted = 0
        """Bytes that wait for the next commit."""
        self._folder = path.parent
        if not self._has_room():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        # With no chunk cache, a commit writes the new rows alone and not their whole chunks again.
        file = self._file = h5py.File(path, "w", libver=("v110", "v110"), rdcc_nbytes=0)
        file.attrs.update({"format": FORMAT, "version": VERSION, **header.attributes})
        for name, text in header.texts.items():
            file[name] = text
        for name, values in header.arrays.items():
            file[name] = values
        if header.shape is not None:
            shape = file.create_group("shape")
            shape.attrs.update(header.shape_attributes)
            for name, values in zip(("vertices", "facets"), header.shape, strict=True):
                shape.create_dataset(name, data=values, compression="gzip", compression_opts=1)

        self._channels: list[_Rows] = []
        for name, table in header.tables.items():
            self._channels.append(_Rows(file, name, table.dtype))
            for key, words in (("units", table.units), ("meanings", table.meanings)):
                by_column = {column: words.get(column, "") for column in table.dtype.names or ()}
                file[name].attrs[key] = json.dumps(by_column)
            if table.choices:
                file[name].attrs["choices"] = json.dumps(table.choices)
        self._channels += [_Pictures(file, *picture) for picture in header.pictures.items()]
        self._channels += [
            _Rows(file, name, np.dtype("u1")) for name in (SUMMARY, TRAFFIC, JOURNAL)
        ]

        self._rows = file.create_dataset(COMMITTED_ROWS, data=[0] * len(self._channels), dtype="i8")
        self._rows.attrs["paths"] = json.dumps(header.channels)
        self._time = file.create_dataset(COMMITTED_TIME, data=0.0)
        self._committed_time = 0.0
        file.swmr_mode = True
        system.mark_as_written(path, file.id.get_vfd_handle())

    def add(self, channel: int, payload: bytes) -> None:
        self._channels[channel].waiting.append(payload)
        self.uncommitted += len(payload)

    def commit(self) -> None:
        if not self.uncommitted and self.whole_until == self._committed_time:
            return
        if not self._has_room():
            self._file.close()
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        for channel in self._channels:
            if channel.waiting:
                channel.write()
                channel.waiting.clear()
        self._file.flush()
        everything = (h5py.h5s.ALL, h5py.h5s.ALL)
        self._rows.id.write(*everything, np.array([channel.count for channel in self._channels]))
        self._rows.id.flush()
        self._time.id.write(*everything, np.array(self.whole_until))
        self._time.id.flush()
        self._committed_time, self.uncommitted = self.whole_until, 0

    def close(self) -> None:
        self.commit()
        self._file.close()

    def _has_room(self) -> bool:
        disk = shutil.disk_usage(self._folder)
        return disk.total == 0 or disk.free > self.uncommitted + RESERVE_BYTES


class _Rows:
    """A dataset that grows. h5py's low-level calls cost a tenth of its slicing."""

    def __init__(self, file: Any, name: str, row: np.dtype[Any], **options: Any):
        self.count = 0
        self.waiting: list[bytes] = []
        self._row = row
        self._id = file.create_dataset(
            name,
            shape=(0, *row.shape),
            maxshape=(None, *row.shape),
            dtype=row.base,
            chunks=(1 if row.shape else math.ceil(_CHUNK_BYTES / row.itemsize), *row.shape),
            **options,
        ).id
        self._type = self._id.get_type()

    def write(self) -> None:
        data = np.frombuffer(b"".join(self.waiting), "u1")
        new = len(data) // self._row.itemsize
        self._id.set_extent((self.count + new,))
        place = self._id.get_space()
        place.select_hyperslab((self.count,), (new,))
        self._id.write(h5py.h5s.create_simple((new,)), place, data, self._type)
        self.count += new


class _Pictures(_Rows):
    """Pictures under HDF5's standard shuffle and gzip filters, which we apply ourselves.

    On a noisy picture, zlib's run-length strategy is several times quicker than its default,
    and no larger.
    """

    def __init__(self, file: Any, name: str, picture: np.dtype[Any]):
        super().__init__(file, name, picture, compression="gzip", shuffle=picture.base.itemsize > 1)

    def write(self) -> None:
        self._id.set_extent((self.count + len(self.waiting), *self._row.shape))
        for picture in self.waiting:
            planes = np.frombuffer(picture, "u1").reshape(-1, self._row.base.itemsize).T
            deflate = zlib.compressobj(1, strategy=zlib.Z_RLE)
            chunk = deflate.compress(planes.tobytes()) + deflate.flush()
            self._id.write_direct_chunk((self.count, 0, 0), chunk)
            self.count += 1
