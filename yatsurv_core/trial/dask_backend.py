"""Run a trial's fits on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence

from yatsurv_core.cohorts import Cohort
from yatsurv_core.exceptions import InputError
from yatsurv_core.runtime import ResultCache, get_code_version

# Long enough for a worker to start.
_WORKER_TIMEOUT_SECONDS = 60


def run_on_cluster[Job, Result](
    work: Callable[[Cohort, Job, ResultCache], Result], cohort: Cohort, jobs: Sequence[Job], scheduler: str
) -> Iterator[Result]:
    """Yield ``work(cohort, job, cache)`` for each job as it finishes. A worker's cache is in memory.

    The cohort is sent once, as a task of its own, so the scheduler can supply it again when a worker dies.
    """
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError as error:
        raise InputError(
            "A scheduler needs Dask. Install yatsurv with its extra: pip install '.[cluster]'"
        ) from error
    try:
        client = Client(scheduler, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}. Give it as tcp://HOST:PORT.") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_TIMEOUT_SECONDS)
        except TimeoutError as error:
            raise InputError(
                f"The cluster at {scheduler} has no workers. Start some with `dask worker`."
            ) from error
        if set(client.run(get_code_version, on_error="return").values()) != {get_code_version()}:
            raise InputError(
                "A worker has other versions of yatsurv or its libraries, and would give other results. "
                "Install the same requirements.txt and the same yatsurv on every worker."
            )
        cohort_future = client.submit(_return_cohort, cohort, pure=False)
        futures = [client.submit(work, cohort_future, job, ResultCache(), pure=False) for job in jobs]
        try:
            for future in as_completed(futures, loop=client.loop):
                yield future.result()
        except KilledWorker as error:
            raise InputError("One fit killed several workers in turn. Give them more memory.") from error


def _return_cohort(cohort: Cohort) -> Cohort:
    return cohort
