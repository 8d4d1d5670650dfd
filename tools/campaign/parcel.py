"""All that a worker with no shared disk needs: texts, and the files that they name."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import os
import sys
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath, PureWindowsPath
from typing import Any, NamedTuple

import tomli_w

from rt_sim.scenario.maps.files import LARGE_FILE

_INSTALLED = ("/usr/", "/bin/", "/dev/", "/proc/", f"{sys.prefix}{os.sep}")
"""A worker is taken to have its own."""


class Base(NamedTuple):
    """A scenario and a bench, resolved, before any number in them is varied."""

    scenario: str
    bench: str


class Case(NamedTuple):
    number: int
    base: int
    settings: dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Parcel:
    bases: tuple[Base, ...]
    checkpoint: bytes
    metrics: dict[str, dict[str, Any]]
    envelopes: dict[str, str]
    span: tuple[float, float]
    """The times that the envelopes cover."""
    envelope_points: int
    home: str
    files: dict[str, tuple[int, bytes]]
    """The mode and the content of each, by its whole path."""
    folders: tuple[str, ...]
    left_behind: tuple[tuple[str, int, int], ...]
    """The path, the size and the date of each file that is too large to send."""
    root: str = ""
    """Under which those have been unpacked, if they have."""

    @functools.cached_property
    def digest(self) -> str:
        whole = hashlib.sha256(self.checkpoint)
        terms = self.bases, self.metrics, self.envelopes, self.span, self.envelope_points
        whole.update(repr((*terms, self.left_behind)).encode())
        for path, (_, content) in sorted(self.files.items()):
            whole.update(path.encode(errors="replace") + hashlib.sha256(content).digest())
        return whole.hexdigest()

    def unpacked(self, root: Path) -> Parcel:
        for folder in self.folders:
            Path(_under(str(root), folder)).mkdir(parents=True, exist_ok=True)
        for path, (mode, content) in self.files.items():
            (copy := Path(_under(str(root), path))).parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
            copy.chmod(mode | 0o600)
        return dataclasses.replace(self.without_contents(), root=str(root))

    def without_contents(self) -> Parcel:
        return dataclasses.replace(self, files=dict.fromkeys(self.files, (0, b"")))

    def localised(self, toml: str) -> str:
        """With its paths turned to where the files were unpacked."""

        def moved(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: moved(part) for key, part in value.items()}
            if isinstance(value, list):
                return [*map(moved, value)]
            is_ours = isinstance(value, str) and _path_in(value) in (*self.files, *self.folders)
            return _under(self.root, value) if is_ours else value

        return tomli_w.dumps(moved(tomllib.loads(toml))) if self.root else toml


def gathered(
    tomls: Iterable[str], more: Iterable[Path], home: str
) -> tuple[dict[str, tuple[int, bytes]], tuple[str, ...], tuple[tuple[str, int, int], ...]]:
    """The files and the folders that they name, with the files that a command names in one.

    A very large file is left where it is, with all that share its name, as a map's label does.
    """
    words = {word for toml in tomls for word in _strings(tomllib.loads(toml))}
    shipped = (*_INSTALLED, str(Path(home, "fsw_bridge")), str(Path(home, "hil_configs")))
    paths = {_path_in(w) for w in words if _is_whole(w) and not w.startswith(shipped)}
    folders = sorted(filter(os.path.isdir, paths))
    pieces = {piece for word in words for piece in (word, *word.split()) if not _is_whole(piece)}
    paths |= {os.path.normpath(f"{folder}/{piece}") for folder in folders for piece in pieces}
    named = filter(os.path.isfile, paths | {str(path) for path in more})
    files = {Path(path): Path(path).stat() for path in sorted(named)}
    large = {file.with_suffix("") for file, s in files.items() if s.st_size > LARGE_FILE}
    left = {file: s for file, s in files.items() if file.with_suffix("") in large}
    return (
        {str(f): (s.st_mode & 0o777, f.read_bytes()) for f, s in files.items() if f not in left},
        tuple(folders),
        tuple((str(file), s.st_size, s.st_mtime_ns) for file, s in left.items()),
    )


def _is_whole(word: str) -> bool:
    return PurePath(word).is_absolute()


def _under(root: str, path: str) -> str:
    """A drive becomes a folder, since the path may be of another system than the worker's."""
    if path.startswith("/"):
        return root + path
    drive, *rest = PureWindowsPath(path).parts
    return "/".join([root, drive.replace("\\", "/").strip(":/?"), *rest])


def _path_in(word: str) -> str:
    """Less the class of "lab.py:Name"."""
    return word.partition(".py:")[0] + ".py" if ".py:" in word else word


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _strings(part)
