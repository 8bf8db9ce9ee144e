"""The interface through which a page computes a result."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from enum import Enum, auto
from typing import Any

import streamlit as st

from yatsurv_app.jobs.cache_keys import ResultKey, make_cache_key, register_cache_key
from yatsurv_app.jobs.scheduler import Job, Scheduler
from yatsurv_app.markdown import escape_markdown
from yatsurv_core.runtime import format_time_remaining, open_builtin_cache

# A wait this short is less distracting than a progress bar that flashes.
_PROGRESS_TIMEOUT_SECONDS = 0.3
# Rendering the page without a partial result that is this close would only delay that result.
_FIRST_RESULT_TIMEOUT_SECONDS = 1.0
_POLL_INTERVAL_SECONDS = 0.4


class JobArgument(Enum):
    """A placeholder for a keyword argument's value, which exists only once the job runs."""

    PROGRESS = auto()
    """The callback that updates the progress bar. A job without it cannot be cancelled."""
    SLEEP = auto()
    """A replacement for ``time.sleep`` that the estimate of the remaining time ignores."""
    STORE = auto()
    """The cache for the library's fits, which is as private as the job's result."""


class JobRunner(ABC):
    """Calls a function once for any given arguments. Results are shared, so never mutate one.

    The cache key derives from the function and its arguments, which may include earlier results. A result is
    private to the client unless every argument is built in. The function must be defined at the top level of a
    module, and must not call Streamlit.
    """

    @property
    @abstractmethod
    def private_scheduler(self) -> Scheduler:
        """The scheduler for results that only this client may see."""

    def run[Result](
        self,
        function: Callable[..., Result],
        /,
        *arguments: Any,
        progress_label: str,
        is_long: bool = False,
        **options: Any,
    ) -> Result | None:
        """Call ``function`` in the background, and rerun the page when it returns.

        Parameters
        ----------
        function : callable
            Called with ``arguments`` and ``options``. Each ``JobArgument`` in ``options`` is replaced by its value.
        progress_label : str
            The text of the progress bar.
        is_long : bool
            Whether the job has many fits or one large fit. Such jobs have a separate, smaller pool.

        Returns
        -------
        object or None
            The result; or None, in which case a progress bar or the error has been rendered.
        """
        key, scheduler = self._select_scheduler(function, arguments, options)

        def compute(job: Job) -> Result:
            return function(*arguments, **_resolve_placeholders(options, job, scheduler))

        job = scheduler.submit_job((key.digest,), compute, is_long=is_long)
        return _poll_job(job, key, progress_label, is_stream=False)

    def require_result[Result](
        self, function: Callable[..., Result], /, *arguments: Any, progress_label: str, **options: Any
    ) -> Result:
        """Return the result of ``run``, and stop the script run if there is none yet."""
        result = self.run(function, *arguments, progress_label=progress_label, **options)
        if result is None:
            st.stop()
        return result

    def stream_results[Result](
        self,
        function: Callable[..., Iterator[Result]],
        /,
        *arguments: Any,
        progress_label: str,
        **options: Any,
    ) -> Result | None:
        """Run a generator of partial results as a long job, and return its latest result. See ``run``."""
        key, scheduler = self._select_scheduler(function, arguments, options)

        def compute(job: Job) -> Result:
            for partial_result in function(*arguments, **_resolve_placeholders(options, job, scheduler)):
                job.publish_result(partial_result)
            return job.result

        job = scheduler.submit_job((key.digest,), compute, is_long=True)
        return _poll_job(job, key, progress_label, is_stream=True)

    def run_sync[Result](self, function: Callable[..., Result], /, *arguments: Any, **options: Any) -> Result:
        """Call a quick ``function`` in the page's thread, with the same caching as ``run``."""
        key, scheduler = self._select_scheduler(function, arguments, options)
        result = scheduler.sync_cache.get_or_compute((key.digest,), lambda: function(*arguments, **options))
        register_cache_key(result, key)
        return result

    def _select_scheduler(self, *call: Any) -> tuple[ResultKey, Scheduler]:
        key = make_cache_key(call)
        scheduler = get_shared_scheduler() if key.is_public else self.private_scheduler
        return key, scheduler


@st.cache_resource(show_spinner=False)
def get_shared_scheduler() -> Scheduler:
    """Return the scheduler for built-in cohorts, whose fits are cached on disk."""
    return Scheduler(open_builtin_cache())


def _resolve_placeholders(options: Mapping[str, Any], job: Job, scheduler: Scheduler) -> dict[str, Any]:
    values = {
        JobArgument.PROGRESS: job.report_progress,
        JobArgument.SLEEP: job.sleep,
        JobArgument.STORE: scheduler.fit_cache,
    }
    return {
        name: values[value] if isinstance(value, JobArgument) else value for name, value in options.items()
    }


def _poll_job(job: Job, key: ResultKey, progress_label: str, *, is_stream: bool) -> Any:
    """Wait briefly for ``job``, render its progress or error, and return its current result."""
    job.record_poll()
    is_finished = job.finished.wait(job.start_time + _PROGRESS_TIMEOUT_SECONDS - time.monotonic())
    if is_stream and not is_finished:
        job.published.wait(job.start_time + _FIRST_RESULT_TIMEOUT_SECONDS - time.monotonic())
    # The revision is read first, so that a result published in between triggers another rerun.
    revision = job.revision
    result = job.result
    if not is_finished or job.is_cancelled:
        _render_progress(job, progress_label, revision)
    elif job.error:
        st.warning(escape_markdown(job.error))
    else:
        register_cache_key(result, key)
    return result


@st.fragment(run_every=_POLL_INTERVAL_SECONDS)
def _render_progress(job: Job, label: str, revision: int) -> None:
    job.record_poll()
    if job.finished.is_set() or job.revision != revision:
        st.rerun()
    done, total = job.progress
    status = (
        f": {done:,} of {total:,}{format_time_remaining(done, total, job.active_seconds)}" if total else "…"
    )
    st.progress(done / total if total else 0.0, text=f"{escape_markdown(label)}{status}")
