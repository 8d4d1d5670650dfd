import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from rt_sim.geometry import store
from rt_sim.geometry.shape import Facet


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "cache_folder", lambda name: tmp_path)
    return tmp_path


def example():
    facets = Facet.rows(3)
    facets["normal"] = [0.5, -1.0, 2.0]
    words = np.array(["", "é"])
    return {
        "odd": np.arange(3, dtype="u1"),
        "facets": facets,
        "words": words,
        "none": np.zeros((0, 3)),
    }


def assert_whole(arrays):
    assert arrays.keys() == example().keys()
    for name, wanted in example().items():
        assert arrays[name].dtype == wanted.dtype
        assert np.array_equal(arrays[name], wanted)


def test_an_entry_is_made_once_and_writes_do_not_reach_it():
    store.stored("a", example)["odd"][:] = 9
    arrays = store.stored("a", lambda: pytest.fail("made again"))
    assert_whole(arrays)
    assert arrays["facets"].ctypes.data % 64 == 0


def test_a_damaged_entry_is_made_again(folder):
    store.stored("a", example)
    (entry,) = folder.iterdir()
    good = entry.read_bytes()
    flips = [good[:i] + bytes([good[i] ^ 4]) + good[i + 1 :] for i in range(len(good))]
    for bad in (b"", good[:5], good[:-1], bytes(len(good)), *flips):
        entry.write_bytes(bad)
        assert_whole(store.stored("a", example))
        assert entry.read_bytes() == good


def test_two_cold_starts_at_once(folder):
    barrier = threading.Barrier(2, timeout=60)

    def make():
        barrier.wait()
        return example()

    with ThreadPoolExecutor(2) as pool:
        for arrays in pool.map(store.stored, "aa", [make, make]):
            assert_whole(arrays)
    assert len(list(folder.iterdir())) == 1


def test_a_cache_that_cannot_be_written_costs_only_time(folder, monkeypatch):
    (folder / "file").touch()
    monkeypatch.setattr(store, "cache_folder", lambda name: folder / "file" / name)
    assert_whole(store.stored("a", example))


def test_the_entry_used_longest_ago_goes_first(folder, monkeypatch):
    for recipe in "ab":
        store.stored(recipe, example)
    for entry in folder.iterdir():
        os.utime(entry, (0, 0))
    monkeypatch.setattr(store, "CAPACITY", 2 * entry.stat().st_size)
    for recipe in "ac":
        store.stored(recipe, example)
    assert len(list(folder.iterdir())) == 2
    assert_whole(store.stored("a", lambda: pytest.fail("made again")))
