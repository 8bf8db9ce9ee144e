"""Just-in-time compilation with numba."""

from collections.abc import Callable
from typing import Any

from numba import njit


def jit_compile(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return numba's ``njit``, set to release the GIL and to cache on disk if a directory is writable.

    A function that fills its arguments compiles in half the time of one that allocates arrays.

    Never pass ``parallel``: numba's thread pool aborts the process when two threads enter it.
    """
    options = {"nogil": True, "no_cfunc_wrapper": True, "error_model": "numpy", **options}

    def compile_function(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:
            # Neither the package nor the home directory is writable, so every process compiles.
            return njit(**options)(function)

    return compile_function
