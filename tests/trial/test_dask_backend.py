"""A real scheduler and two worker processes, on loopback."""

import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import pandas as pd
import pytest
from distributed import Client

from yatsurv_app.cli import main
from yatsurv_core import InputError, run_trial
from yatsurv_core.runtime.cache import ResultCache

SETTINGS = {"models": ["cox", "yat", "forest"], "seeds": 4, "n_bootstrap": 50}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Yield the scheduler's address, and the worker processes."""
    directory = tmp_path_factory.mktemp("dask")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    address = f"tcp://127.0.0.1:{port}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", address, *local, "--nthreads", "1", "--no-nanny", "--local-directory", str(directory)]
    with ExitStack() as stack:
        processes = []
        for arguments in (["scheduler", *local, "--port", port], worker, worker):
            command = [sys.executable, "-m", "dask", *arguments]
            processes.append(
                stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL, cwd=directory))
            )
            stack.callback(processes[-1].kill)
        with Client(address, timeout=90, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=90)
        yield address, processes[1:]


@pytest.fixture(scope="module")
def local_result(whas500):
    return run_trial(whas500, **SETTINGS, n_jobs=1, store=ResultCache())


def test_the_command_gives_the_local_result(cluster, local_result, tmp_path, capsys):
    options = [
        "--models",
        "yat",
        "--seeds",
        "4",
        "--scheduler",
        cluster[0],
        "--store",
        str(tmp_path),
        "--json",
    ]
    assert main(["trial", "whas500", *options]) == 0
    value = json.loads(capsys.readouterr().out)["models"]["yat"]["concordance"]["value"]
    assert value == local_result.estimate("yat").value


def test_a_worker_with_other_code_is_rejected(cluster, whas500, monkeypatch):
    monkeypatch.setattr(Client, "run", lambda *_, **__: {"a worker": "another digest"})
    with pytest.raises(InputError, match="other versions"):
        run_trial(whas500, ["cox"], scheduler=cluster[0], store=ResultCache())


def test_the_result_is_the_same_after_a_worker_is_killed(cluster, whas500, local_result):
    address, workers = cluster

    def kill_worker(done, total):
        if done == 2:
            workers[0].kill()
            time.sleep(0.1)

    result = run_trial(whas500, **SETTINGS, scheduler=address, store=ResultCache(), progress=kill_worker)
    assert workers[0].poll() is not None
    assert not result.failures
    pd.testing.assert_frame_equal(result.to_frame(), local_result.to_frame(), rtol=1e-12)
