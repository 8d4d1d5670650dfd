"""Reads TOML files as people save them, and finds the ones that ship."""

import re
import tomllib
from pathlib import Path
from typing import Any

from rt_sim.core.constants import BYTE_ORDER_MARKS
from rt_sim.core.errors import InputError
from rt_sim.scenario.text import did_you_mean, path_from
from rt_sim.scenario.units import shown

SHIPPED = Path(__file__).resolve().parents[2] / "hil_configs"
SHELVES = {
    "scenarios": "scenario",
    "lessons": "lesson",
    "campaigns": "campaign",
    "benches": "bench",
    "bodies": "body",
    "soils": "soil",
    "vehicles": "vehicle",
    "hardware": "device",
    "processors": "processor",
}
"""The folders of shipped files, and what one file in each describes."""

_LARGEST_FILE = 16 << 20
# A double-quoted path with backslashes, as Windows gives it: "C:\data\new.obj", "..\lab.py:Name".
_WINDOWS_PATH = re.compile(r'(=\s*)"([^"\'\n]*\\[^"\'\n]*\.[A-Za-z]\w{0,4}(?::\w+)?)"')
_NO_BREAK_SPACE = re.compile("(\"[^\"\n]*\"|'[^'\n]*')|\u00a0")
_HINTS = (
    ("^```", "it is a Markdown fence; delete it, and the one at the end"),
    ("[“”‘’„]", 'it has curly quotes; use straight ones (")'),
    ("[\u202f\u200b\ufeff]", "it has an invisible character; type its spaces again"),
    (r'"[^"]*\\', "between double quotes a backslash is an escape; write / in a path"),
    (r"=\s*[-+]?\d+,\d+\s*(#|$)", "write a decimal with a point"),
    (r"=\s*[-+]?[\d.]+([eE][-+]?\d+)?\s*[^\d\s.,#eE\]}]", 'put a quantity in quotes: "12 kg"'),
    (r"=\s*\[[^\"]*\]\s*[^\s#,\]}]", 'put a list and its unit in quotes: "[1, 2, 3] m"'),
    (r"[=\[,]\s*[-+]?(\.\d|\d+\.(?!\d))", "a point needs a digit on each side: 0.5"),
    (r"=\s*(True|False|TRUE|FALSE)\b", "write true and false in small letters"),
    (r"=\s*(?!true|false)[A-Za-z]", 'put text in quotes: "imu"'),
    (r"^\s*[\w.]+\s*:", "write key = value"),
)


def shipped(shelf: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted((SHIPPED / shelf).glob("*.toml"))}


def find(name_or_path: str | Path, shelf: str | None) -> Path:
    """The file that a shipped name or a path stands for. A shipped name wins over a file's."""
    names = shipped(shelf) if shelf else {}
    if isinstance(name_or_path, str) and name_or_path in names:
        return names[name_or_path]
    if not str(name_or_path).strip():
        raise ValueError("expected a shipped name or the path of a file, but this is empty")
    path = path_from(name_or_path)
    try:
        if path.is_dir():
            raise ValueError(f"{path} is a folder, not a TOML file")
        if path.exists():
            return path
        beside = [other.name for other in path.parent.glob("*.toml")]
    except OSError as error:
        raise ValueError(f"cannot read {shown(str(path))}: {error.strerror}") from None
    if f"{path.name}.toml" in beside:
        raise ValueError(f'there is no file {path}; did you mean "{name_or_path}.toml"?')
    if shelf is None or re.search(r"[./\\]", str(name_or_path)):
        hint = did_you_mean(path.name, beside, "") or did_you_mean(path.stem, names, "")
        raise ValueError(f"there is no file {path}" + (f"; {hint}" if hint else ""))
    hint = did_you_mean(str(name_or_path), [*names, *beside], "") or did_you_mean("", names)
    raise ValueError(f"no shipped {SHELVES[shelf]} or file is named {shown(name_or_path)}; {hint}")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", file=path) from None
    text = re.sub("\r+\n|\r", "\n", decode_text(content)).lstrip("\ufeff").rstrip("\x1a")
    if "\0" in text or len(content) > _LARGEST_FILE:
        raise InputError("is not a TOML file: it is binary, or far too long", file=path)
    # Text copied from a web page has no-break spaces, which TOML allows only inside quotes.
    text = _NO_BREAK_SPACE.sub(lambda match: match[1] or " ", text)
    if not text.strip():
        raise InputError("is empty; `neohil new FILE` writes a scenario to start from", file=path)
    try:
        return parse_toml(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(_explain(error, text), file=path) from None
    except (ValueError, RecursionError):
        raise InputError("has a number too long or tables too deep to read", file=path) from None


def parse_toml(text: str) -> dict[str, Any]:
    """As tomllib does, but a Windows path between double quotes keeps its backslashes."""

    def literal(match: re.Match[str]) -> str:
        escaped = re.search(r"\\\\|\\u[0-9a-fA-F]{4}", match[2])
        return match[0] if escaped else f"{match[1]}'{match[2]}'"

    return tomllib.loads(_WINDOWS_PATH.sub(literal, text))


def decode_text(content: bytes) -> str:
    encoding = next((name for mark, name in BYTE_ORDER_MARKS if content.startswith(mark)), "utf-8")
    if encoding == "utf-8" and content[:2].count(0) == 1:
        encoding = "utf-16-be" if content[0] == 0 else "utf-16-le"
    try:
        return content.decode(encoding)
    except UnicodeDecodeError:
        return content.decode("cp1252", errors="replace")


def _explain(error: tomllib.TOMLDecodeError, text: str) -> str:
    problem, _, place = str(error).partition(" (at ")
    lines = text.split("\n")
    found = re.search(r"line (\d+)", place)
    number = int(found[1]) if found else len(text.rstrip().split("\n"))
    line = lines[number - 1]
    hint = next((hint for pattern, hint in _HINTS if re.search(pattern, line)), None)
    if problem.startswith(("Cannot overwrite", "Cannot declare", "Duplicate")):
        hint = "this key or table is given twice"
    return f"line {number} is not valid TOML: {hint or problem}\n    {line.strip()[:120]}"
