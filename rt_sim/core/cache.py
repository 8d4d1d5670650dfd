"""The user's cache folder, and the digests that key what is kept there."""

import ast
import atexit
import functools
import hashlib
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import platformdirs

_INSTALL_ROOT = Path(__file__).resolve().parents[2]
_OUR_PACKAGES = ("rt_sim", "sensors", "actuators", "fsw_bridge")


@functools.cache
def cache_folder(name: str) -> Path:
    """A writable subfolder of the cache; a temporary one where the cache cannot be written."""
    root = os.environ.get("NEOHIL_CACHE") or platformdirs.user_cache_dir("neohil")
    folder = Path(root) / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        folder = Path(tempfile.mkdtemp(prefix="neohil-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


class _Source(NamedTuple):
    stamp: tuple[int, int]
    digest: bytes
    imports: frozenset[Path]


_sources: dict[Path, _Source] = {}


def source_digest(file: Path) -> str:
    """A digest of a source file and of all that it imports from us or from its own folders.

    Call it as the file is imported. The others count as they were when first seen, which is what
    this process runs, even if they have been edited since.
    """
    if file not in _sources or _sources[file].stamp != _stamp(file):
        _sources[file] = _read_source(file)
        _digest_of_closure.cache_clear()
    return _digest_of_closure(file)


@functools.cache
def _digest_of_closure(file: Path) -> str:
    closure, unread = {file}, [file]
    while unread:
        found = _sources[unread.pop()].imports - closure
        _sources.update((path, _read_source(path)) for path in found if path not in _sources)
        closure |= found
        unread += found
    parts = sorted(_sources[path].digest for path in closure)
    return hashlib.sha256(b"".join(parts)).hexdigest()[:20]


def _stamp(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_mtime_ns, status.st_size


def _read_source(file: Path) -> _Source:
    stamp, text = _stamp(file), file.read_bytes()
    imported = set()
    for root, name in _imports(file.resolve(), _head_of(text)):
        module = root.joinpath(*name.split("."))
        imported |= {module.with_suffix(".py"), module / "__init__.py"}
    return _Source(stamp, hashlib.sha256(text).digest(), frozenset(filter(Path.is_file, imported)))


def _head_of(text: bytes) -> ast.Module:
    """As far as its last import, since parsing all of every file would slow each start."""
    last = max((found.end() for found in re.finditer(rb"import\b", text)), default=0)
    end = re.compile(rb"\n\n\n(?=def |class |@)").search(text, last)
    try:
        return ast.parse(text[: end.start() if end else None])
    except SyntaxError:  # The cut fell inside a string.
        return ast.parse(text)


def _imports(file: Path, tree: ast.Module) -> list[tuple[Path, str]]:
    """Each dotted name that the file may import, with a folder in which it might be found."""
    package_root = file.parent
    while (package_root / "__init__.py").is_file():
        package_root = package_root.parent
    found = []
    statements: list[ast.AST] = list(tree.body)
    while statements:
        node = statements.pop()
        level = 0
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            level, stem = node.level, [node.module] if node.module else []
            names = stem + [".".join([*stem, alias.name]) for alias in node.names]
        else:
            # A kernel sees only its module's globals, so imports in functions do not count.
            if not isinstance(node, ast.FunctionDef | ast.ClassDef | ast.expr):
                statements += ast.iter_child_nodes(node)
            continue
        for name in names:
            if level:
                found.append((file.parents[level - 1], name))
            elif name.split(".")[0] in _OUR_PACKAGES:
                found.append((_INSTALL_ROOT, name))
            elif package_root != _INSTALL_ROOT:
                found.append((package_root, name))
    return found
