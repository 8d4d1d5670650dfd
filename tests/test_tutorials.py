"""Each tutorial's files are saved and its commands are run, as its reader would."""

import importlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"(?:Save this as `(\S+)`:\n\n)?```(\w+)\n(.*?)```", re.DOTALL)


@pytest.mark.parametrize("name", ["flight-software", "board", "operator"])
def test_a_tutorial(name, tmp_path):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    for file, language, text in BLOCK.findall((ROOT / f"docs/tutorials/{name}.md").read_text()):
        if file:
            (tmp_path / file).write_text(text)
            continue
        assert language == "sh"
        done = subprocess.run(["sh", "-ec", text], cwd=tmp_path, env={**os.environ, "PATH": path})
        assert done.returncode == ("# exit status 1" in text), text
    assert [*tmp_path.glob("*/*.html")]


def public_names():
    names = {}
    for module, cell in re.findall(r"^\| `([\w.]+)` \| (`.*?) \|", _api_table(), re.MULTILINE):
        names.setdefault(module, set()).update(re.findall(r"\w+", cell))
    return names


def _api_table():
    return (ROOT / "docs/api.md").read_text().partition("\n## ")[0]


def test_the_api_page_names_what_each_module_offers():
    for name, listed in public_names().items():
        module = importlib.import_module(name)
        assert all(hasattr(module, each) for each in listed)
        assert set(getattr(module, "__all__", listed)) == listed


def test_the_manual_and_the_examples_import_nothing_private():
    public = public_names()
    public["rt_sim"].add("analysis")
    pattern = r"^from ((?:rt_sim|fsw_bridge|sensors|actuators|tools)\S*) import (\([^)]*|.*)"
    for file in [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.py")]:
        for module, names in re.findall(pattern, file.read_text(), re.MULTILINE):
            assert set(re.findall(r"\w+", names)) <= public.get(module, set()), file.name
