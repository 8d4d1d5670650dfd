"""What a run leaves of a user's files, and finds of its own after a move."""

import tomllib
from pathlib import Path

import pytest
import tomli_w

from rt_sim.core.files import drafted
from rt_sim.runtime.checkpoints.overrides import HOME, moved_here
from rt_sim.runtime.run_folder import RunFolder


def test_a_draft_keeps_a_link_and_the_mode_of_what_it_replaces(tmp_path):
    (kept := tmp_path / "kept").touch(0o640)
    (link := tmp_path / "link").symlink_to(kept)
    with drafted(link) as draft:
        draft.write_text("new")
    assert link.is_symlink() and kept.read_text() == "new" and kept.stat().st_mode & 0o777 == 0o640


def test_a_run_that_never_begins_deletes_nothing_that_it_found(tmp_path):
    (tmp_path / "neohil-build").mkdir()
    (tmp_path / "dictionary.json").write_text("mine")
    with RunFolder(tmp_path, "", overwrite=True):
        pass
    assert {path.name for path in tmp_path.iterdir()} == {"neohil-build", "dictionary.json"}


@pytest.mark.parametrize(("home", "separator"), [("/opt/é (1)", "/"), (r"C:\Users\né", "\\")])
def test_shipped_files_are_found_from_any_other_installation(home, separator):
    shipped, own = ("fsw_bridge", "c", "a.c"), separator.join([home, "mine", "fsw_bridge", "b.c"])
    stored = tomli_w.dumps({"sources": [separator.join([home, *shipped]), own]})
    assert tomllib.loads(moved_here(stored, home))["sources"] == [str(Path(HOME, *shipped)), own]
