import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.robustness.parsers import SEEDS

WORDS = [b"nan", b"1e999", b"-1", b"9" * 25, b"\n", b" ", b",", b"0", b"[", b"**", b"'", b"\xc0"]
EDITS = st.tuples(
    st.floats(0, 1), st.integers(0, 12), st.binary(max_size=6) | st.sampled_from(WORDS)
)
each_parser = pytest.mark.parametrize("parser", SEEDS, ids=lambda parser: parser.__name__)


@each_parser
@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(seed=st.integers(0, 999), edits=st.lists(EDITS, max_size=4))
def test_it_holds_for_a_damaged_input(parser, seed, edits):
    data = bytearray(SEEDS[parser][seed % len(SEEDS[parser])])
    for share, length, put in edits:
        start = int(share * len(data))
        data[start : start + length] = put
    parser(bytes(data))


@pytest.mark.validate
@each_parser
def test_it_holds_under_atheris(parser, tmp_path):
    pytest.importorskip("atheris", reason="needs `make peers`")
    words = [sys.executable, "-m", "tests.robustness.fuzz", parser.__name__, "120", tmp_path]
    done = subprocess.run(words, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout + done.stderr)[-3000:]
