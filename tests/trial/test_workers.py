import os
import signal
import subprocess
import sys
import time

import joblib
import psutil
import pytest

from yatsurv_core import run_trial
from yatsurv_core.runtime.cache import ResultCache
from yatsurv_core.runtime.parallel import run_jobs


def test_a_job_whose_worker_is_killed_runs_again_and_one_that_always_kills_fails_alone(tmp_path):
    def run_job(job):
        if job == 4 or (job == 1 and not (tmp_path / "killed").exists()):
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return job

    results = run_jobs(run_job, range(7), n_jobs=2, on_killed=lambda job: -job)
    assert sorted(results) == [-4, 0, 1, 2, 3, 5, 6]


def test_an_error_in_a_job_is_raised():
    with pytest.raises(ZeroDivisionError):
        list(run_jobs(lambda job: 1 / job, [0], n_jobs=2, on_killed=str))


def test_a_trial_gives_the_same_result_after_a_worker_is_killed(whas500, tmp_path):
    marker = tmp_path / "killed"
    parent = os.getpid()

    def unpickle_cache():
        if os.getpid() != parent and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return ResultCache()

    class FatalCache(ResultCache):
        """Kills the first worker that receives it."""

        def __reduce__(self):
            return unpickle_cache, ()

    settings = {"models": ["cox"], "seeds": 3, "n_bootstrap": 20}
    result = run_trial(whas500, **settings, n_jobs=2, store=FatalCache())
    assert marker.exists()
    assert not result.failures
    assert result.estimate("cox") == run_trial(whas500, **settings, n_jobs=1, store=ResultCache()).estimate(
        "cox"
    )


def test_workers_end_with_a_killed_parent():
    program = """
import time
from yatsurv_core.runtime.parallel import run_jobs
list(run_jobs(lambda job: print(flush=True) or time.sleep(60), range(2), n_jobs=2, on_killed=str))
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as parent:
        assert [parent.stdout.readline() for _ in range(2)] == [b"\n"] * 2
        assert len(psutil.Process(parent.pid).children()) >= 2
        parent.kill()
        start = time.monotonic()
        # The output ends when the last process that inherited it does.
        parent.stdout.read()
        assert time.monotonic() - start < 20


@pytest.mark.parametrize(
    "config", [{"backend": "multiprocessing"}, {"backend": "threading", "require": "sharedmem"}], ids=str
)
def test_jobs_run_in_worker_processes_whatever_the_callers_joblib_config(config):
    with joblib.parallel_config(**config):
        process_ids = list(run_jobs(lambda job: os.getpid(), range(2), n_jobs=2, on_killed=str))
    assert len(process_ids) == 2
    assert os.getpid() not in process_ids


def test_jobs_stay_in_this_process_when_only_the_callers_joblib_config_asks_for_workers():
    with joblib.parallel_config(n_jobs=2):
        assert list(run_jobs(lambda job: os.getpid(), [0], n_jobs=None, on_killed=str)) == [os.getpid()]
