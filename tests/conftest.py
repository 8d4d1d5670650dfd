import os
import shutil
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared():
    """Finds a real file in ../shared/data, or skips the test."""

    def find(name):
        if not (SHARED / name).exists():
            pytest.skip(f"needs the real file ../shared/data/{name}")
        return SHARED / name

    return find


def lacking(reason):
    """Skip a test that lacks a program. CI installs them all, so there it is a failure."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def needs(*programs):
    for program in programs:
        if not shutil.which(program):
            lacking(f"needs the program {program}")


def some_slow(names, *endings):
    """Parameters, of which those with these endings are left to `make validate`."""
    return [pytest.param(n, marks=[pytest.mark.validate] * n.endswith(endings)) for n in names]
