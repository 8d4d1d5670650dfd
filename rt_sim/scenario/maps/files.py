"""The files that make up a map. Importing this loads no compiler."""

from pathlib import Path

LARGE_FILE = 256 << 20
"""Beyond so many bytes, a file is known by its path, size and date, and not by its content."""
LABELS = (".lbl", ".xml")
_BESIDE = (*LABELS, ".img", ".prj", ".tfw", ".aux.xml", ".tif.aux.xml")


def files_beside(path: Path) -> list[Path]:
    """The file, and those of its name that may go with it."""
    names = {(path.stem + suffix).lower() for suffix in _BESIDE}
    return sorted({path, *(p for p in path.parent.iterdir() if p.name.lower() in names)})
