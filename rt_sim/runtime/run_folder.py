"""The folder of a run. An earlier run in it is replaced only if asked, and only by a new log."""

import contextlib
import itertools
import os
import re
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from rt_sim.core.errors import InputError
from rt_sim.runtime.log_format import FILE_NAME
from rt_sim.runtime.system import system

REPORT_FILE = "report.html"
BUILD_FOLDER = "neohil-build"
CHECKPOINTS, SEGMENTS = "checkpoints", "segments"
DEBRIEF_FILE = "debrief.html"
RUNS = Path("runs")
_NOT_IN_A_NAME = re.compile(r'[<>:"|?*]')
"""On Windows."""
_OF_AN_EARLIER_RUN = (
    *(REPORT_FILE, DEBRIEF_FILE, f"{CHECKPOINTS}/*.ckpt"),
    *(f"{SEGMENTS}/*/{FILE_NAME}", f"{SEGMENTS}/*/{CHECKPOINTS}/*.ckpt"),
)


def dictionary_name(computer: str = "") -> str:
    return f"dictionary-{computer}.json" if computer else "dictionary.json"


class RunFolder:
    """Holds the folder against other runs, and leaves nothing behind if no log is ever begun."""

    def __init__(self, path: Path | None, name: str, *, overwrite: bool = False):
        self._asked, self._name, self._overwrite = path, name, overwrite
        self._made: list[Path] = []

    def __enter__(self) -> Self:
        try:
            self.path = self._make(self._asked) if self._asked else self._make_new()
            release = system.claim(self.path)
        except OSError as error:
            reason = "a file is there" if isinstance(error, FileExistsError) else error.strerror
            message = f"cannot make the run's folder: {reason}; choose another with --out"
            raise InputError(message, file=self._asked or RUNS) from None
        if release is None:
            raise InputError("another run is writing here; choose another --out", file=self.path)
        self._release = release
        self.log, self.report = self.path / FILE_NAME, self.path / REPORT_FILE
        self._dictionary = self.path / dictionary_name()
        self._found = {p for p in (self._dictionary, self.path / BUILD_FOLDER) if p.exists()}
        try:
            self._check()
        except InputError:
            release()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if not self.log.exists():
            with contextlib.suppress(OSError):
                if self._dictionary not in self._found:
                    self._dictionary.unlink(missing_ok=True)
                for file in self.path.glob(dictionary_name("*")) if self._made else ():
                    file.unlink()
                if self.path / BUILD_FOLDER not in self._found:
                    shutil.rmtree(self.path / BUILD_FOLDER, ignore_errors=True)
                for folder in self._made:
                    folder.rmdir()
        self._release()

    @contextlib.contextmanager
    def replacing_log(self) -> Iterator[None]:
        """Around the making of the new log. If that fails, the old one is put back."""
        earlier = self.log.with_name(f"{FILE_NAME}.earlier-{os.getpid()}")
        with contextlib.suppress(FileNotFoundError):
            self.log.rename(earlier)
        try:
            yield
        except BaseException:
            with contextlib.suppress(FileNotFoundError):
                earlier.replace(self.log)
            raise
        earlier.unlink(missing_ok=True)
        if self._overwrite:
            for pattern in _OF_AN_EARLIER_RUN:
                for file in self.path.glob(pattern):
                    file.unlink()

    def next_segment(self) -> Path:
        """The place for the log that follows a rewind. The first is `log`, and counts as 1."""
        folders = (self.path / SEGMENTS / str(number) for number in itertools.count(2))
        folder = next(folder for folder in folders if not (folder / FILE_NAME).exists())
        folder.mkdir(parents=True, exist_ok=True)
        return folder / FILE_NAME

    def _make(self, path: Path, exist_ok: bool = True) -> Path:
        path = path.expanduser().absolute()
        self._made = [folder for folder in (path, *path.parents) if not folder.exists()]
        path.mkdir(parents=True, exist_ok=exist_ok)
        return path

    def _make_new(self) -> Path:
        stem = f"{_NOT_IN_A_NAME.sub('_', self._name[:100])}-{time.strftime('%Y%m%d-%H%M%S')}"
        for number in itertools.count(1):
            path = RUNS / (stem if number == 1 else f"{stem}-{number}")
            try:
                return self._make(path, exist_ok=False)
            except FileExistsError:
                if not os.path.lexists(path):
                    raise
        raise AssertionError

    def _check(self) -> None:
        if not os.access(self.path, os.W_OK | os.X_OK):
            raise InputError("cannot be written to; choose another --out", file=self.path)
        for file in (self.log, self.report, self._dictionary):
            if file.is_dir():
                raise InputError("is a folder; choose another --out", file=file)
            if os.path.lexists(file) and not self._overwrite:
                message = "is there already; choose another --out, or add --overwrite"
                raise InputError(message, file=file)
