"""Permissions do not stop root, so here a regular file blocks each path where a directory would be created."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT
from yatsurv_core import InputError
from yatsurv_core.cohorts.datasets import sources

PROGRAM = """
import http.client, importlib, pathlib, socket
import lifelines, yatsurv_core
from yatsurv_app.cli import main
from yatsurv_app.launch import start_server

package = pathlib.Path(yatsurv_core.__file__).parent
assert package.parent == pathlib.Path.cwd()
for path in package.rglob("[a-z]*.py"):
    importlib.import_module(".".join(path.relative_to(package.parent).with_suffix("").parts))
assert main(["trial", "veterans", "--models", "cox", "--seeds", "2", "--jobs", "1"]) == 0
with socket.create_server(("127.0.0.1", 0)) as probe:
    port = probe.getsockname()[1]
start_server(port=port, open_browser=False)
client = http.client.HTTPConnection("127.0.0.1", port)
client.request("GET", "/")
assert client.getresponse().status == 200
"""


def test_everything_works_when_neither_the_package_nor_home_can_be_written(tmp_path):
    for package in (ROOT / "yatsurv_core", ROOT / "app" / "yatsurv_app"):
        shutil.copytree(package, tmp_path / package.name, ignore=shutil.ignore_patterns("__pycache__"))
    for directory in {path.parent for path in tmp_path.rglob("*.py")}:
        (directory / "__pycache__").touch()
    (tmp_path / "home").touch()
    environment = {"HOME": str(tmp_path / "home"), "PATH": os.environ["PATH"], "OMP_NUM_THREADS": "1"}
    result = subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert "Traceback" not in result.stderr


def test_a_download_without_a_writable_directory_names_the_remedy(tmp_path, monkeypatch):
    (tmp_path / "home").touch()
    monkeypatch.setattr("pooch.Pooch.fetch", lambda *_, **__: pytest.fail("nothing should be fetched"))
    monkeypatch.delenv("YATSURV_DATA")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("YATSURV_CACHE", "~/cache")
    with pytest.raises(InputError, match="home/cache/data cannot be written.*YATSURV_CACHE"):
        sources.load_deepsurv_table("gbsg")
