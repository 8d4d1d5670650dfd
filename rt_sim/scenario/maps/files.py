"""The files that make up a map. Importing this loads no compiler."""

import re
from pathlib import Path

LARGE_FILE = 256 << 20
"""Beyond so many bytes, a file is known by its path, size and date, and not by its content."""
LABELS = (".lbl", ".xml")
_LABEL_BYTES = 1 << 20
_BESIDE = (*LABELS, ".img", ".prj", ".tfw", ".aux.xml", ".tif.aux.xml")


def files_beside(path: Path) -> list[Path]:
    """The file, those of its name that may go with it, and any that it names if it is a label."""
    names = {(path.stem + suffix).lower() for suffix in _BESIDE}
    if path.suffix.lower() in LABELS:
        with path.open("rb") as label:
            names |= {*re.findall(r"[\w.+-]+", label.read(_LABEL_BYTES).decode("latin-1").lower())}
    return sorted(
        {path, *(p for p in path.parent.iterdir() if p.name.lower() in names and p.is_file())}
    )
