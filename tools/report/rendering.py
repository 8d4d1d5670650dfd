"""What the pages share: their templates, which escape all text, and how they are saved."""

import importlib.resources
import importlib.util
from pathlib import Path
from typing import Any

import jinja2

from rt_sim.core.files import written_whole


def environment() -> jinja2.Environment:
    loader = jinja2.PackageLoader(__package__, "")
    made = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    made.filters.update(number=_number, duration=duration, vector=_vector)
    return made


def template(name: str) -> jinja2.Template:
    """One that has plots."""
    ours = importlib.resources.files(__package__)
    # Only plotly's script is needed, and to import the package would take longer than the report.
    plotly = importlib.util.find_spec("plotly")
    assert plotly and plotly.origin
    script = Path(plotly.origin).parent / "package_data" / "plotly.min.js"
    files = {"css": ours / "page.css", "js": ours / f"{name}.js", "plotly": script}
    assets = {key: file.read_text("utf-8") for key, file in files.items()}
    return environment().get_template(f"{name}.html", globals=assets)


def _number(value: Any, digits: int = 4) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value or "–")


def _vector(parts: Any) -> str:
    return ", ".join(_number(part, 6) for part in parts)


def duration(seconds: Any) -> str:
    if not isinstance(seconds, int | float):
        return "–"
    units = (("h", 3600, 2), ("min", 60, 2), ("s", 1, 1), ("ms", 1e-3, 1), ("µs", 1e-6, 0))
    unit, size = next((u, size) for u, size, least in units if abs(seconds) >= least * size)
    return f"{seconds / size:.4g} {unit}" if seconds else "0 s"


def save(path: Path, page: str) -> None:
    """All or nothing, so that an earlier report survives a full disk."""
    with written_whole(path, "the report") as draft:
        draft.write_text(page, "utf-8", errors="backslashreplace", newline="")
