"""Running jobs in worker processes that may be killed, and that never outlive this process."""

import ctypes
import os
import platform
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from functools import cache
from multiprocessing import Pipe
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs

WORKER_KILLED_MESSAGE = (
    "Its process was killed, even when it ran alone, most likely for lack of memory. "
    "Close other programs, or use fewer patients or columns."
)


def run_jobs[Job, Result](
    work: Callable[[Job], Result],
    jobs: Iterable[Job],
    *,
    n_jobs: int | None,
    on_killed: Callable[[Job], Result],
    threads: int = 1,
) -> Iterator[Result]:
    """Yield ``work(job)`` for each job, as it finishes.

    Workers are mostly killed for lack of memory, so each time the unfinished jobs are retried in half as many.

    Parameters
    ----------
    work : callable
        It may be called more than once for a job. Its exceptions propagate.
    jobs : iterable
        The argument of each call.
    n_jobs : int or None
        The number of processes, or -1 for one per core. With 1 or None the jobs run in this process.
    on_killed : callable
        Returns the result of a job whose worker is killed although no other job is running.
    threads : int
        The number of concurrent jobs if ``n_jobs`` is None.

    Yields
    ------
    object
        One result for each job, in any order.
    """
    n_processes = 1 if n_jobs is None else effective_n_jobs(n_jobs)
    if n_processes == 1:
        yield from _run_in_threads(work, list(jobs), threads if n_jobs is None else 1)
        return
    pending = dict(enumerate(jobs))
    while pending and n_processes > 1:
        with suppress(BrokenProcessPool):
            for index, result in _run_in_processes(work, pending, n_processes):
                del pending[index]
                yield result
        n_processes //= 2
    for index, job in pending.items():
        try:
            # With n_jobs=1, joblib would run the job in this process.
            [(_, result)] = _run_in_processes(work, {index: job}, 2)
        except BrokenProcessPool:
            result = on_killed(job)
        yield result


def release_free_memory() -> None:
    """Return freed memory to the system. After fits of a million rows, glibc retains almost a gigabyte."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _run_in_threads[Job, Result](
    work: Callable[[Job], Result], jobs: list[Job], n_threads: int
) -> Iterator[Result]:
    pool = Parallel(n_threads, "threading", "generator_unordered", pre_dispatch="n_jobs")
    for result in pool(map(delayed(work), jobs)):
        if n_threads > 1:
            release_free_memory()
        yield result


def _run_in_processes[Job, Result](
    work: Callable[[Job], Result], jobs: dict[int, Job], n_processes: int
) -> Iterator[tuple[int, Result]]:
    reader, _ = _get_parent_pipe()
    pool = Parallel(
        n_processes,
        # Otherwise a caller's parallel_config applies, and only loky reports a killed worker and runs locally.
        backend="loky",
        prefer=None,
        require=None,
        return_as="generator_unordered",
        batch_size=1,
        # Otherwise joblib writes large arrays, which are patient data, to temporary files.
        max_nbytes=None,
        initializer=_exit_with_parent,
        initargs=(reader,),
    )
    return pool([delayed(_run_indexed_job)(work, index, job) for index, job in jobs.items()])


def _run_indexed_job[Job, Result](work: Callable[[Job], Result], index: int, job: Job) -> tuple[int, Result]:
    return index, work(job)


@cache
def _get_parent_pipe() -> tuple[Any, Any]:
    """Return a pipe that is never written to. However this process ends, its readers then get end-of-file."""
    return Pipe(duplex=False)


def _exit_with_parent(reader: Any) -> None:
    def exit_on_end_of_file() -> None:
        with suppress(EOFError, OSError):
            reader.recv_bytes()
        os._exit(1)

    threading.Thread(target=exit_on_end_of_file, daemon=True).start()
