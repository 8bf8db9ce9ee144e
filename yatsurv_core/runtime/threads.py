"""Fits run on one thread, so that a seed gives one result however many jobs share the machine."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController


@cache
def _get_controller() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def limit_to_one_thread() -> Iterator[None]:
    """Limit BLAS and OpenMP inside the block, and restore both after it.

    OpenMP's limit belongs to the calling thread. BLAS has one for the whole process, which overlapping fits
    would restore wrongly, so only the main thread touches it.
    """
    pools = ["openmp", "blas"] if threading.current_thread() is threading.main_thread() else ["openmp"]
    with _get_controller().select(user_api=pools).limit(limits=1):
        yield
