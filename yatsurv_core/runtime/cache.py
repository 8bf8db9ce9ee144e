"""A cache of results, keyed by a digest of their data, their settings and this library's code."""

import gc
import hashlib
import pickle
import sys
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, Protocol

import numpy as np

from yatsurv_core.exceptions import InputError

from .files import CACHE_ENTRY, get_cache_directory, make_private_directory, resolve_path, write_file
from .versions import LIBRARIES

CacheKey = tuple[Any, ...]
"""Strings, numbers and tuples of them: anything whose ``repr`` is complete and the same in every run."""

_CODE_TYPES = (type, ModuleType, FunctionType)
# Enough for every fit of the built-in cohorts' pages, and small compared with the imported libraries.
_DEFAULT_MAX_BYTES = 200_000_000
_CHECKSUM_BYTES = 32


class _Entry(NamedTuple):
    result: Any
    size: int
    access_time: float


class ResultCache:
    """A bounded in-memory cache, optionally backed by files. It is thread-safe.

    Parameters
    ----------
    directory : path, optional
        Where entries are stored, as pickles with a checksum. A corrupt entry is a cache miss. Use only a
        directory that you trust.
    grace_seconds : float
        An entry that was accessed this recently is never evicted, and does not count towards ``max_bytes``.
    max_bytes : int
        The memory limit.
    timer : callable
        Returns the current time in seconds.
    """

    def __init__(
        self,
        directory: str | PathLike[str] | None = None,
        *,
        grace_seconds: float = 0.0,
        max_bytes: int = _DEFAULT_MAX_BYTES,
        timer: Callable[[], float] = time.monotonic,
    ) -> None:
        self.directory = None if directory is None else resolve_path(directory)
        self._grace_seconds = grace_seconds
        self._max_bytes = max_bytes
        self._timer = timer
        self._entries: dict[str, _Entry] = {}
        self._lock = threading.Lock()
        self._key_locks: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()

    def __reduce__(self) -> tuple[type[ResultCache], tuple[Path | None]]:
        """Pickle only the directory, so that another process starts with no entries in memory."""
        return ResultCache, (self.directory,)

    @cached_property
    def in_memory(self) -> ResultCache:
        """A cache that never writes to disk: this one if it has no directory."""
        return self if self.directory is None else ResultCache()

    def get(self, key: CacheKey) -> Any | None:
        """Return the result stored under ``key``, or None."""
        digest = _hash_key(key)
        with self._lock:
            entry = self._entries.get(digest)
            if entry is not None:
                self._entries[digest] = entry._replace(access_time=self._timer())
                return entry.result
        if self.directory is None:
            return None
        try:
            content = (self.directory / digest).read_bytes()
        except OSError:
            return None
        payload = content[_CHECKSUM_BYTES:]
        if hashlib.sha256(payload).digest() != content[:_CHECKSUM_BYTES]:
            return None
        return self._put_in_memory(digest, pickle.loads(payload))

    def put[Result](self, key: CacheKey, result: Result) -> Result:
        """Store and return ``result``. A failure to write the file is ignored."""
        digest = _hash_key(key)
        if self.directory is not None:
            payload = pickle.dumps(result, pickle.HIGHEST_PROTOCOL)
            with suppress(OSError, InputError):
                make_private_directory(self.directory)
                content = hashlib.sha256(payload).digest() + payload
                write_file(self.directory / digest, content, CACHE_ENTRY, private=True)
        return self._put_in_memory(digest, result)

    def get_or_compute[Result](self, key: CacheKey, compute: Callable[[], Result]) -> Result:
        """Return the stored result, or else store ``compute()``. Concurrent calls for one key compute it once."""
        with self._lock:
            key_lock = self._key_locks.setdefault(_hash_key(key), threading.Semaphore())
        with key_lock:
            result = self.get(key)
            return self.put(key, compute()) if result is None else result

    def _put_in_memory[Result](self, digest: str, result: Result) -> Result:
        entry = _Entry(result, _measure_bytes(result), self._timer())
        with self._lock:
            self._entries[digest] = entry
            self._evict_entries(entry.access_time)
        return result

    def _evict_entries(self, current_time: float) -> None:
        """Evict idle entries, in decreasing order of size times idle time, until they fit in ``max_bytes``.

        Least-recently-used order would let one large result evict many small ones that were as slow to compute.
        """
        costs = {
            digest: entry.size * (current_time - entry.access_time)
            for digest, entry in self._entries.items()
            if current_time - entry.access_time > self._grace_seconds
        }
        excess_bytes = sum(self._entries[digest].size for digest in costs) - self._max_bytes
        while excess_bytes > 0:
            digest = max(costs, key=costs.__getitem__)
            del costs[digest]
            excess_bytes -= self._entries.pop(digest).size


def _measure_bytes(result: object) -> int:
    """Return the size of the objects that are reachable from ``result``, excluding code."""
    total_bytes = 0
    visited_ids = set()
    stack = [result]
    while stack:
        item = stack.pop()
        if id(item) in visited_ids or isinstance(item, _CODE_TYPES):
            continue
        visited_ids.add(id(item))
        # The size of a pandas object includes its arrays, which are visited too.
        if not hasattr(type(item), "memory_usage"):
            total_bytes += sys.getsizeof(item)
        stack += [item.base] if isinstance(item, np.ndarray) else gc.get_referents(item)
    return total_bytes


CacheLike = ResultCache | str | PathLike[str] | None


class _Dataset(Protocol):
    @property
    def is_builtin(self) -> bool: ...


def open_cache(cohort: _Dataset, store: CacheLike = None) -> ResultCache:
    """Open ``store``. By default, open the disk cache for a built-in cohort and a memory cache for any other."""
    if isinstance(store, ResultCache):
        return store
    if store is None:
        return open_builtin_cache() if cohort.is_builtin else ResultCache()
    try:
        make_private_directory(store)
    except OSError as error:
        raise InputError(f"The store directory {store} cannot be created: {error.strerror}.") from error
    return ResultCache(store)


def open_builtin_cache() -> ResultCache:
    """Open the disk cache for the built-in cohorts, whose data is public."""
    return ResultCache(get_cache_directory() / "fits")


def _hash_key(key: CacheKey) -> str:
    return hashlib.sha256(repr((get_code_version(), key)).encode()).hexdigest()


@cache
def get_code_version() -> str:
    """Return a digest of this library's source and of the versions of ``LIBRARIES``."""
    digest = hashlib.sha256(repr([version(library).split("+")[0] for library in LIBRARIES]).encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
