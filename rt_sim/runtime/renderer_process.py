"""The process that makes images, and the run's handle on it.

Scenery goes, and pixels come back, through shared memory, at the cost of one copy. Only
small messages cross the pipe, and they never fill it. A shape that is in the cache is mapped from
there, so that the system reads only the parts that are looked at, and keeps one copy.
"""

import contextlib
import dataclasses
import logging
import mmap
import os
import pickle
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rt_sim.core.errors import InputError
from rt_sim.core.records import Record
from rt_sim.environment.world import World
from rt_sim.geometry.store import place_in_cache
from rt_sim.runtime.children import PythonChild
from rt_sim.runtime.scenery import Scenery, seen_of
from rt_sim.runtime.system import system
from rt_sim.scenario.plugins import device_kind

SLOTS = 2
"""Images of one camera that can be on order at once."""

# Else glibc hands each large array back to the system, and every image faults its pages in anew.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}

Layout = dict[str, tuple[np.dtype[Any], tuple[int, ...], int, int]]
"""The type, shape, file and offset of each array. File 0 is the shared memory."""


@dataclasses.dataclass(frozen=True)
class CameraTerms:
    """What the renderer needs to know of a camera."""

    name: str
    type: str
    parameters: bytes
    shape: tuple[int, int]
    pixel: np.dtype[Any]


@dataclasses.dataclass(frozen=True)
class Notice:
    camera: str
    text: str


@dataclasses.dataclass(frozen=True)
class Failure:
    """A camera's imager has raised. With a key, it has refused that parameter."""

    camera: str
    text: str
    key: str | None


DONE = "done"
"""The answer to the start, and then to each order in turn."""


class RendererProcess:
    def __init__(self) -> None:
        """The process starts now, so that its imports are done by the time that it is shown."""
        self._file = system.nameless_file()
        self._cached: dict[str, int] = {}
        self._children: list[PythonChild] = []
        self._status: int | None = None
        self._spawn()

    def show(self, cameras: Sequence[CameraTerms], world: World, scenery: Scenery) -> None:
        """Give it the cameras and what they look at. It answers once it is ready for orders."""
        self._cameras, self._scenery = list(cameras), scenery
        scene = seen_of(world, scenery).arrays()
        kinds = {name: (array.dtype, array.shape) for name, array in scene.items()}
        kinds |= {_slots_of(each.name): (each.pixel, (SLOTS, *each.shape)) for each in cameras}
        snapshots = np.dtype(np.uint8), (SLOTS, scenery.snapshot_bytes)
        kinds |= {_snapshots_of(each.name): snapshots for each in cameras}
        self._layout: Layout = {}
        size = 0
        for name, (dtype, shape) in kinds.items():
            place = self._open_in_cache(scene[name]) if name in scene else None
            self._layout[name] = (dtype, shape, *(place or (0, size)))
            size += 0 if place else (dtype.itemsize * int(np.prod(shape)) // 64 + 1) * 64
        os.ftruncate(self._file, size)
        self._arrays = _mapped([self._file], {n: p for n, p in self._layout.items() if not p[2]})
        for name, array in self._arrays.items():
            array[...] = scene.get(name, 0)  # Every page is touched now, not in a frame.
        self._send_terms()

    def _open_in_cache(self, array: NDArray[Any]) -> tuple[int, int] | None:
        """It is kept open, for the cache may be emptied before a restart."""
        if (place := place_in_cache(array)) is None:
            return None
        path, offset = place
        try:
            self._cached[path] = self._cached.get(path) or os.open(path, os.O_RDONLY)
        except OSError:
            return None
        return 1 + list(self._cached).index(path), offset

    @property
    def pid(self) -> int:
        return self._children[-1].pid

    def restart(self) -> None:
        """Start a process in place of one that has gone. Nothing is waited for."""
        self._spawn()
        self._send_terms()

    def _send_terms(self) -> None:
        with contextlib.suppress(OSError):  # If it has died, the next answer says so.
            self._connection.send((self._cameras, self._scenery, self._layout, len(self._cached)))
            for path, file in self._cached.items():
                system.send_file(self._connection, path, file)

    def _spawn(self) -> None:
        handle = system.handle_of(self._file)
        child = PythonChild(_serve, handle, environment=_KEEP_MEMORY, handles=[handle])
        self._children.append(child)
        self._connection, self._has_answer = child.connection, system.watcher_of(child.connection)

    def order(self, camera: str, slot: int, exposure: bytes, snapshot: bytes) -> None:
        """Raises OSError if the process has gone."""
        self._arrays[_snapshots_of(camera)][slot, : len(snapshot)] = np.frombuffer(
            snapshot, np.uint8
        )
        message = pickle.dumps((camera, slot, exposure, len(snapshot)))
        self._connection.send_bytes(message)  # Quicker than send.

    def answer(self, timeout: float) -> str | Notice | Failure | None:
        """The next answer, if one comes in time. Raises EOFError or OSError if none ever will."""
        return self._connection.recv() if self._has_answer(timeout) else None

    def pixels(self, camera: str, slot: int) -> NDArray[Any]:
        return np.array(self._arrays[_slots_of(camera)][slot])

    def kill(self) -> None:
        self._children[-1].kill()

    def close(self, patience: float = 0.0) -> int:
        """Gives the last process's exit status. Safe to call twice."""
        if self._status is None:
            self._status = [child.stop(patience) for child in self._children][-1]
            for file in (self._file, *self._cached.values()):
                os.close(file)
        return self._status


def _slots_of(camera: str) -> str:
    return f"images/{camera}"


def _snapshots_of(camera: str) -> str:
    return f"snapshots/{camera}"


def _mapped(files: list[int], layout: Layout) -> dict[str, NDArray[Any]]:
    memories = [
        mmap.mmap(files[0], 0),
        *(mmap.mmap(f, 0, access=mmap.ACCESS_COPY) for f in files[1:]),
    ]
    return {
        name: np.ndarray(shape, dtype, memories[file], offset)
        for name, (dtype, shape, file, offset) in layout.items()
    }


class _Voice(logging.Handler):
    """Sends the run what an imager logs or raises, under its camera's name."""

    def __init__(self, connection: Connection):
        super().__init__()
        self._connection = connection
        self._camera = ""

    def emit(self, record: logging.LogRecord) -> None:
        self._connection.send(Notice(self._camera, record.getMessage()))

    @contextlib.contextmanager
    def of(self, camera: str) -> Iterator[None]:
        self._camera = camera
        try:
            yield
        except InputError as error:
            self._fail(error.message, error.key)
        except Exception as error:
            self._fail(f"{type(error).__name__}: {error}", None)

    def _fail(self, text: str, key: str | None) -> None:
        self._connection.send(Failure(self._camera, text, key))
        raise SystemExit(1)


def _serve(connection: Connection, handle: int) -> None:
    voice = _Voice(connection)
    logging.getLogger("neohil").addHandler(voice)
    imagers = {}
    with contextlib.suppress(EOFError, ConnectionError):
        cameras, scenery, layout, cached = connection.recv()
        files = [system.receive_file(connection) for _ in range(cached)]
        arrays = _mapped([system.descriptor_of(handle), *files], layout)
        world = World.from_arrays(arrays)
        for camera in cameras:
            with voice.of(camera.name):
                kind = device_kind(camera.type)
                assert kind.imager is not None
                parameters = _record(kind.Parameters, camera.parameters)
                imagers[camera.name] = kind.imager(parameters, world), kind.Output
        while True:
            connection.send(DONE)
            name, slot, exposure, size = connection.recv()
            scenery.pose(arrays[_snapshots_of(name)][slot, :size].tobytes(), world)
            imager, output = imagers[name]
            with voice.of(name):
                arrays[_slots_of(name)][slot] = imager(_record(output, exposure))


def _record(kind: type[Record], memory: bytes) -> Record:
    return kind.view(np.frombuffer(bytearray(memory), kind.dtype))
