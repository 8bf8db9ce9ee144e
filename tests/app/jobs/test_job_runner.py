import threading

import pytest

from tests.app.pages import get_page_text, open_page
from tests.support import simulate
from yatsurv_app.jobs import job_runner
from yatsurv_app.jobs.job_runner import JobArgument, JobRunner
from yatsurv_app.jobs.scheduler import Job, Scheduler
from yatsurv_core import Cohort
from yatsurv_core.runtime.cache import ResultCache


class PrivateRunner(JobRunner):
    private_scheduler = Scheduler(ResultCache())


@pytest.fixture
def runner(monkeypatch):
    """Return a runner that waits for each job, and so renders no progress bar."""
    monkeypatch.setattr(job_runner, "_PROGRESS_TIMEOUT_SECONDS", 60)
    return PrivateRunner()


def collect_options(private_value, progress=None, store=None):
    return {"progress": progress, "store": store}


def count_steps(private_value, progress):
    for step in (1, 2, 3):
        progress(step, 3)
        yield step


class PrivateValue:
    """An opaque argument, which makes a call private."""


def test_a_function_receives_only_the_arguments_that_its_caller_passes(runner):
    options = runner.run(collect_options, PrivateValue(), progress_label="")
    assert options == {"progress": None, "store": None}


def test_placeholders_become_the_jobs_callback_and_the_clients_cache(runner):
    options = runner.run(
        collect_options,
        PrivateValue(),
        progress=JobArgument.PROGRESS,
        store=JobArgument.STORE,
        progress_label="",
    )
    assert callable(options["progress"])
    assert options["store"] is runner.private_scheduler.fit_cache


def test_a_finished_stream_returns_its_last_result(runner):
    assert (
        runner.stream_results(count_steps, PrivateValue(), progress=JobArgument.PROGRESS, progress_label="")
        == 3
    )


def test_a_page_opens_while_four_abandoned_jobs_run(monkeypatch):
    abandoned_jobs = []
    monkeypatch.setattr(Job, "is_awaited", property(lambda job: job not in abandoned_jobs))
    stop = threading.Event()
    scheduler = Scheduler(ResultCache())
    abandoned_jobs += [
        scheduler.submit_job((number,), lambda job: stop.wait(120), is_long=False) for number in range(4)
    ]
    try:
        text = get_page_text(open_page("cohort", uploaded_cohort=Cohort("mine", *simulate(60)[:2])))
        assert "60 patients, of whom" in text
        assert not any(job.finished.is_set() for job in abandoned_jobs)
    finally:
        stop.set()
