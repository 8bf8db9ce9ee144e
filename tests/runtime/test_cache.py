import subprocess
import sys

import numpy as np
import pytest

from yatsurv_core.runtime.cache import ResultCache, get_code_version


class FakeTimer:
    """A timer that advances only when a test changes `seconds`."""

    seconds = 0.0

    def __call__(self):
        return self.seconds


@pytest.fixture
def timer():
    return FakeTimer()


def make_result(megabytes):
    return np.zeros(int(megabytes * 1e6), np.uint8)


def list_cached_names(cache, names):
    return [name for name in names if cache.get((name,)) is not None]


@pytest.mark.parametrize("grace_seconds", [0, 20])
def test_large_results_do_not_evict_a_small_one(timer, grace_seconds):
    cache = ResultCache(grace_seconds=grace_seconds, max_bytes=1_000_000, timer=timer)
    cache.put(("small",), make_result(megabytes=0.001))
    for name in "abc":
        timer.seconds += 100
        cache.put((name,), make_result(megabytes=2))
    assert list_cached_names(cache, ["small", *"abc"]) == ["small", "c"]


def test_among_equal_sizes_the_least_recently_used_is_evicted(timer):
    cache = ResultCache(max_bytes=1_000_000, timer=timer)
    for name in "abcd":
        timer.seconds += 1
        cache.put((name,), make_result(megabytes=0.4))
        cache.get(("a",))
    assert list_cached_names(cache, "abcd") == ["a", "c", "d"]


def test_no_entry_is_evicted_within_the_grace_period(timer):
    cache = ResultCache(grace_seconds=20, max_bytes=1_000_000, timer=timer)
    for name in "abc":
        timer.seconds += 5
        cache.put((name,), make_result(megabytes=2))
    assert list_cached_names(cache, "abc") == ["a", "b", "c"]
    timer.seconds += 21
    cache.put(("d",), "small")
    assert list_cached_names(cache, "abcd") == ["d"]


def test_the_code_version_changes_with_the_installed_lifelines(tmp_path):
    program = "from yatsurv_core.runtime.cache import get_code_version; print(get_code_version())"
    # The working directory comes first on sys.path, so its metadata shadows the installed package's.
    command = [sys.executable, "-c", f"import sys; sys.path.extend({sys.path!r}); {program}"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).strip() == get_code_version()
    metadata_directory = tmp_path / "lifelines-0.dist-info"
    metadata_directory.mkdir()
    (metadata_directory / "METADATA").write_text("Metadata-Version: 2.1\nName: lifelines\nVersion: 0\n")
    assert subprocess.check_output(command, cwd=tmp_path, text=True).strip() != get_code_version()
