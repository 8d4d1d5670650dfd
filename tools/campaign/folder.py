"""What a campaign's folder holds."""

from pathlib import Path

RESULTS, JOURNAL = "results.h5", "cases.journal"
CASES_TABLE, MAP_TABLE = "cases.csv", "map.csv"


def results_in(path: Path) -> Path | None:
    """Of a campaign's folder, or that file itself."""
    file = path / RESULTS if path.is_dir() else path
    return file if file.name == RESULTS and file.is_file() else None
