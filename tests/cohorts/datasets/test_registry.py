import dataclasses
import functools
import hashlib
import http.server
import threading
import types

import h5py
import pytest

from tests.support import get_shared_path
from yatsurv_core import InputError, load_cohort
from yatsurv_core.cohorts.datasets import sources

ROWS = {"whas500": 500, "flchain": 6521, "gbsg2": 686, "veterans": 137}
DOWNLOADED_ROWS = {
    "metabric": 1903,
    "gbsg": 2232,
    "support": 8873,
    "gbsg-rotterdam": 1546,
    "gbsg-german": 686,
}


@pytest.fixture
def error_statuses():
    """Return the HTTP statuses with which ``mirror`` answers its next requests."""
    return []


@pytest.fixture
def mirror(tmp_path, monkeypatch, error_statuses):
    """Serve a local mock of the DeepSurv repository, with an empty cache."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if error_statuses:
                self.send_error(error_statuses.pop())
            else:
                super().do_GET()

        def log_message(self, *_):
            pass

    monkeypatch.setattr("pooch.core.time", types.SimpleNamespace(sleep=lambda _: None))
    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setattr(sources, "_DEEPSURV_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.delenv("YATSURV_DATA")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("YATSURV_CACHE", str(tmp_path / "cache"))
        (tmp_path / "gbsg").mkdir()
        yield tmp_path / "gbsg" / "gbsg_cancer_train_test.h5"
        server.shutdown()


@pytest.mark.parametrize(("name", "rows"), (ROWS | DOWNLOADED_ROWS).items())
def test_cohorts_are_complete_and_labelled(name, rows):
    if name in DOWNLOADED_ROWS:
        get_shared_path("data")
    cohort = load_cohort(name)
    assert len(cohort) == rows
    assert cohort.X.notna().all(axis=None)
    assert cohort.time.min() > 0
    assert set(cohort.X.columns) <= set(cohort.labels)
    assert cohort.credit
    assert cohort.time_unit in ("days", "months")


@pytest.mark.parametrize(("name", "leak"), [("whas500", "los"), ("flchain", "chapter")])
def test_leaks_are_kept_only_as_published(name, leak):
    default = load_cohort(name)
    published = load_cohort(name, as_published=True)
    assert list(default.excluded) == [leak]
    assert not default.X.columns.str.startswith(leak).any()
    assert published.X.columns.str.startswith(leak).any()
    assert (published.X.dtypes == "float64").all()
    assert leak in published.warnings[0]


def test_support_codes_are_categories_by_default():
    get_shared_path("data")
    assert set(load_cohort("support").X["cancer"]) == {"no", "yes", "metastatic"}


def test_a_download_is_verified_and_cached(mirror):
    mirror.write_bytes(get_shared_path(f"data/{mirror.name}").read_bytes())
    assert len(load_cohort("gbsg")) == 2232
    mirror.unlink()
    assert len(load_cohort("gbsg")) == 2232


@pytest.mark.parametrize("statuses", [[503], [429, 502]])
def test_a_download_is_retried_after_a_server_error(mirror, error_statuses, statuses, monkeypatch):
    with h5py.File(mirror, "w") as file:
        file.update({"train/x": [[1.0], [2.0]], "train/t": [3.0, 4.0], "train/e": [1, 0]})
    checksum = hashlib.sha256(mirror.read_bytes()).hexdigest()
    monkeypatch.setitem(sources._DEEPSURV_FILES, "gbsg", (mirror.name, checksum))
    error_statuses.extend(statuses)
    _, time, _ = sources.load_deepsurv_table("gbsg", ("train",))
    assert time.tolist() == [3, 4]
    assert error_statuses == []


@pytest.mark.parametrize("served", [None, b"not the file"])
def test_a_failed_download_says_which_file_to_put_where(mirror, served):
    if served:
        mirror.write_bytes(served)
    with pytest.raises(InputError, match=r"put gbsg_cancer_train_test\.h5 in .*cache.*YATSURV_DATA"):
        load_cohort("gbsg")


def test_a_corrupt_local_file_is_rejected(tmp_path, monkeypatch):
    (tmp_path / "support_train_test.h5").write_bytes(b"damaged")
    monkeypatch.setenv("YATSURV_DATA", str(tmp_path))
    with pytest.raises(InputError, match="checksum"):
        load_cohort("support")


def test_the_digest_depends_on_one_changed_cell(whas500):
    X = whas500.X.copy()
    assert dataclasses.replace(whas500, X=X).digest == whas500.digest
    X.iloc[250, 0] += 1e-9
    assert dataclasses.replace(whas500, X=X).digest != whas500.digest
