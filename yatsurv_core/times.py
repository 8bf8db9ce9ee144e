"""Parsing of typed lists of times, for the dashboard and the command line."""

import re
from itertools import pairwise

import numpy as np

from yatsurv_core.exceptions import InputError
from yatsurv_core.survival import check_times

# Two adjacent items that are also one number with a thousands separator, such as "1,825" or "10,950.5".
_GROUPED_DIGITS = re.compile(r"[1-9]\d{0,2},\d{3}(\.\d*)?")
# As a single number, "365,730" is over 100,000, which is 274 years in days.
_MIN_THREE_DIGIT_TIME = 100


def parse_times(text: str) -> np.ndarray:
    """Parse a comma-separated list of times, which may be empty.

    A comma that is followed by a space always separates two times. Without the space, a comma that could be a
    thousands separator, as in ``"1,825"``, raises ``InputError``. The exception is an increasing list that has
    three items or starts at 100 or more, such as ``"30,90,180"`` or ``"365,730"``.

    Examples
    --------
    >>> parse_times("365,1825").tolist()
    [365.0, 1825.0]
    """
    try:
        times = check_times([float(item) for item in text.split(",") if item.strip()])
    except ValueError:
        raise InputError(
            f"Times must be numbers of at least 0 with commas between, such as 365,1825, not '{text}'."
        ) from None
    for unspaced_list in text.split():
        _check_unambiguous([item for item in unspaced_list.split(",") if item])
    return times


def _check_unambiguous(items: list[str]) -> None:
    """Raise ``InputError`` if a comma between two of ``items`` could be a thousands separator."""
    values = [float(item) for item in items]
    is_increasing = all(earlier < later for earlier, later in pairwise(values))
    for left, right in pairwise(items):
        if not _GROUPED_DIGITS.fullmatch(f"{left},{right}"):
            continue
        is_list = is_increasing and (len(values) > 2 or values[0] >= _MIN_THREE_DIGIT_TIME)
        if right.startswith("0") or not is_list:
            raise InputError(
                f"'{left},{right}' is ambiguous: it could be one time or two. Write {left}{right} for one time, "
                f'or "{left}, {float(right):g}", with a space, for two.'
            )
