import threading
import time

import pytest

from yatsurv_app.jobs.scheduler import Scheduler
from yatsurv_core import InputError
from yatsurv_core.runtime.cache import ResultCache

TIMEOUT_SECONDS = 10


@pytest.fixture
def scheduler():
    return Scheduler(ResultCache())


def test_requests_with_the_same_key_share_one_job(scheduler):
    release = threading.Event()
    calls = []

    def compute(job):
        calls.append(release.wait(TIMEOUT_SECONDS))
        return "result"

    first_job = scheduler.submit_job(("key",), compute, is_long=False)
    second_job = scheduler.submit_job(("key",), compute, is_long=False)
    release.set()
    assert first_job is second_job
    assert first_job.finished.wait(TIMEOUT_SECONDS)
    assert scheduler.submit_job(("key",), compute, is_long=False).result == "result"
    assert len(calls) == 1


def test_an_input_error_becomes_the_jobs_message(scheduler):
    def raise_input_error(job):
        raise InputError("Too few patients.")

    job = scheduler.submit_job(("key",), raise_input_error, is_long=False)
    assert job.finished.wait(TIMEOUT_SECONDS)
    assert job.error == "Too few patients."


@pytest.mark.parametrize("is_long", [False, True])
@pytest.mark.parametrize("is_cancellable", [False, True], ids=["silent", "reporting"])
def test_four_abandoned_jobs_do_not_block_another_client(scheduler, is_long, is_cancellable, monkeypatch):
    monkeypatch.setattr("yatsurv_app.jobs.scheduler._POLL_TIMEOUT_SECONDS", 0.2)
    stop = threading.Event()

    def run_until_stopped(job):
        while not stop.wait(0.01):
            job.report_progress(0 if is_cancellable else 1, 1)
        return "stopped"

    def run_briefly(job):
        time.sleep(0.3)
        return "done"

    abandoned_jobs = [
        scheduler.submit_job((number,), run_until_stopped, is_long=is_long) for number in range(4)
    ]
    awaited_job = Scheduler(ResultCache()).submit_job(("awaited",), run_briefly, is_long=is_long)
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not awaited_job.finished.wait(0.01) and time.monotonic() < deadline:
        awaited_job.record_poll()
    result = awaited_job.result
    stop.set()
    assert all(job.finished.wait(TIMEOUT_SECONDS) for job in abandoned_jobs)
    assert result == "done"
    if is_cancellable:
        assert any(job.is_cancelled for job in abandoned_jobs)


def test_closing_cancels_running_jobs(scheduler):
    def run_forever(job):
        while True:
            time.sleep(0.01)
            job.report_progress(0, 1)

    job = scheduler.submit_job(("key",), run_forever, is_long=False)
    scheduler.close()
    assert job.finished.wait(TIMEOUT_SECONDS)
    assert job.is_cancelled


def test_sleeping_does_not_count_as_active_time(scheduler):
    job = scheduler.submit_job(("key",), lambda job: job.sleep(1.0), is_long=False)
    time.sleep(0.6)
    assert job.active_seconds < 0.4
    assert job.finished.wait(TIMEOUT_SECONDS)
    assert job.active_seconds < 0.4
