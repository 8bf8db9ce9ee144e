"""Progress callbacks for long computations."""

from collections.abc import Callable

Progress = Callable[[int, int], None]
"""Called with the number of finished steps and the total."""

# An estimate from less elapsed time is unreliable.
_MIN_ELAPSED_SECONDS = 2


def ignore_progress(done: int, total: int) -> None:
    """Report nothing."""


def format_time_remaining(done: int, total: int, elapsed_seconds: float) -> str:
    """Return a clause such as ", about 40 s left", or "" if there is no estimate yet."""
    if elapsed_seconds < _MIN_ELAPSED_SECONDS or not 0 < done < total:
        return ""
    remaining_seconds = elapsed_seconds * (total - done) / done
    if remaining_seconds > 90:
        return f", about {remaining_seconds / 60:.0f} min left"
    return f", about {max(remaining_seconds, 1):.0f} s left"
