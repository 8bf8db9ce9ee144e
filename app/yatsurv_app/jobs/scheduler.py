"""Background jobs, which outlive a Streamlit rerun. Nothing here may call Streamlit."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from cachetools import TTLCache

from yatsurv_core.exceptions import InputError
from yatsurv_core.runtime import CacheKey, ResultCache, release_free_memory

# A page that waits for a job polls it several times a second.
_POLL_TIMEOUT_SECONDS = 5.0
# Jobs that never report progress cannot be cancelled. Limit running jobs to this × max_workers, to bound memory.
_MAX_OVERSUBSCRIPTION = 4
# Without it, a page that needs several large results would evict and recompute them indefinitely.
_EVICTION_GRACE_SECONDS = 20.0
# A shorter job frees too little memory to be worth returning to the operating system.
_LARGE_JOB_SECONDS = 2.0
# A failed job is not retried for this long, so that each rerun of its page shows the error at once.
_FAILURE_TTL_SECONDS = 60
_MAX_CACHED_FAILURES = 64
_QUEUE_POLL_SECONDS = 0.25


class _JobCancelled(BaseException):
    """Unwinds a cancelled job. It is no ``Exception``, so that library code does not catch it."""


class _WorkerPool:
    """Slots for ``max_workers`` awaited jobs. Other jobs run only while there is spare capacity."""

    def __init__(self, max_workers: int) -> None:
        self._max_workers = max_workers
        self._running_jobs: set[Job] = set()
        self._condition = threading.Condition()

    @property
    def is_oversubscribed(self) -> bool:
        return len(self._running_jobs) > self._max_workers

    @contextmanager
    def acquire_slot(self, job: Job) -> Iterator[None]:
        with self._condition:
            while self._is_full():
                if not job.is_awaited:
                    raise _JobCancelled
                job.raise_if_cancelled()
                self._condition.wait(_QUEUE_POLL_SECONDS)
            self._running_jobs.add(job)
        try:
            yield
        finally:
            with self._condition:
                self._running_jobs.remove(job)
                self._condition.notify_all()

    def _is_full(self) -> bool:
        awaited_count = sum(job.is_awaited for job in self._running_jobs)
        max_running_count = _MAX_OVERSUBSCRIPTION * self._max_workers
        return awaited_count >= self._max_workers or len(self._running_jobs) >= max_running_count


_SHORT_JOB_POOL = _WorkerPool(4)
_LONG_JOB_POOL = _WorkerPool(2)


class Job:
    """One computation, and the status that a page can read while it runs."""

    def __init__(self, pool: _WorkerPool, scheduler_closed: threading.Event) -> None:
        self.pool = pool
        self.start_time = time.monotonic()
        self.finished = threading.Event()
        self.published = threading.Event()
        self.progress = (0, 0)
        self.result: Any = None
        self.revision = 0
        self.error = ""
        self.is_cancelled = False
        self._scheduler_closed = scheduler_closed
        self._sleep_seconds = 0.0
        self._wake_time = self.start_time
        self._last_poll_time = self.start_time

    @property
    def active_seconds(self) -> float:
        """The time since the start, excluding ``sleep``."""
        return max(time.monotonic(), self._wake_time) - self.start_time - self._sleep_seconds

    @property
    def is_awaited(self) -> bool:
        """Whether a page has polled the job recently."""
        return time.monotonic() - self._last_poll_time < _POLL_TIMEOUT_SECONDS

    def record_poll(self) -> None:
        """Record that a page is waiting for the result."""
        self._last_poll_time = time.monotonic()

    def report_progress(self, done: int, total: int) -> None:
        """Serve as the library's ``progress`` callback, which is also the job's cancellation point."""
        self.progress = (done, total)
        if done < total:
            self.raise_if_cancelled()

    def sleep(self, seconds: float) -> None:
        """Sleep without adding to ``active_seconds``, from which the remaining time is estimated."""
        self._sleep_seconds += seconds
        self._wake_time = time.monotonic() + seconds
        time.sleep(seconds)

    def publish_result(self, partial_result: Any) -> None:
        """Make ``partial_result`` available to the page."""
        self.result = partial_result
        self.revision += 1
        self.published.set()

    def raise_if_cancelled(self) -> None:
        """Cancel the job at shutdown, or if no page awaits it and its pool is oversubscribed.

        A restarted job resumes from the fits that it has cached.
        """
        is_preempted = not self.is_awaited and self.pool.is_oversubscribed
        if is_preempted or self._scheduler_closed.is_set() or not threading.main_thread().is_alive():
            raise _JobCancelled


class Scheduler:
    """The running jobs and cached results of one client, or those that all clients share.

    Attributes
    ----------
    fit_cache : ResultCache
        The cache that the library uses for fits.
    result_cache : ResultCache
        The results of background jobs.
    sync_cache : ResultCache
        Results that are quick to recompute but large, such as a split, which would evict those of jobs.
    """

    def __init__(self, fit_cache: ResultCache) -> None:
        self.fit_cache = fit_cache
        self.result_cache = ResultCache(grace_seconds=_EVICTION_GRACE_SECONDS)
        self.sync_cache = ResultCache(grace_seconds=_EVICTION_GRACE_SECONDS)
        self._running_jobs: dict[CacheKey, Job] = {}
        self._failed_jobs: TTLCache[CacheKey, Job] = TTLCache(_MAX_CACHED_FAILURES, ttl=_FAILURE_TTL_SECONDS)
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def submit_job(self, key: CacheKey, compute: Callable[[Job], Any], *, is_long: bool) -> Job:
        """Return the running, finished or recently failed job for ``key``, or else start ``compute`` in a new one."""
        with self._lock:
            if job := self._running_jobs.get(key) or self._failed_jobs.get(key):
                return job
            job = Job(_LONG_JOB_POOL if is_long else _SHORT_JOB_POOL, self._closed)
            job.result = self.result_cache.get(key)
            if job.result is not None:
                job.finished.set()
                return job
            self._running_jobs[key] = job
        # Not a daemon, since a process that exits in the middle of compiled code can crash.
        thread = threading.Thread(
            target=self._run_job, args=(key, job, compute), name="yatsurv-job", daemon=False
        )
        thread.start()
        return job

    def close(self) -> None:
        """Cancel every job at its next progress report."""
        self._closed.set()

    def _run_job(self, key: CacheKey, job: Job, compute: Callable[[Job], Any]) -> None:
        try:
            with job.pool.acquire_slot(job):
                job.result = self.result_cache.put(key, compute(job))
        except _JobCancelled:
            job.is_cancelled = True
        except InputError as error:
            job.error = str(error)
        except Exception as error:
            logging.getLogger(__name__).exception("A background job failed")
            job.error = f"This could not be computed ({type(error).__name__}: {error})."
        with self._lock:
            del self._running_jobs[key]
            if job.error:
                self._failed_jobs[key] = job
        job.finished.set()
        if job.active_seconds > _LARGE_JOB_SECONDS:
            release_free_memory()
