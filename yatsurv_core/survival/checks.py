"""Validation of arrays at the API boundary."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from yatsurv_core.exceptions import InputError

_MAX_LISTED_ROWS = 10


def check_times(times: ArrayLike, name: str = "times") -> np.ndarray:
    """Return ``times`` as a one-dimensional float64 array of finite values, none negative."""
    if np.asarray(times).dtype.kind in "mM":
        raise InputError(f"{name} holds dates or durations. Give it as a number, such as days of follow-up.")
    try:
        values = np.atleast_1d(np.asarray(times, dtype=np.float64))
    except TypeError, ValueError:
        raise InputError(f"{name} must be numbers.") from None
    if values.ndim != 1:
        raise InputError(f"{name} must be one-dimensional, not of shape {values.shape}.")
    if len(values) and not (values.min() >= 0 and values.max() < np.inf):
        index = np.argmin(np.isfinite(values) & (values >= 0))
        raise InputError(
            f"{name} must be finite and at least 0, but position {index} holds {values[index]:g}. "
            "Correct or remove such values."
        )
    return np.ascontiguousarray(values)


def check_events(event: ArrayLike, n_rows: int | None = None) -> np.ndarray:
    """Return one boolean per row. ``event`` is true or 1 for an event."""
    flags = np.asarray(event)
    if flags.ndim != 1 or n_rows not in (None, len(flags)):
        raise InputError(f"There are {n_rows or 'several'} times but the events have shape {flags.shape}.")
    if flags.dtype != bool and not pd.Series(flags).isin([0, 1]).all():
        raise InputError(
            "event must be true/false or 1/0, with 1 for an event. Recode it, for example `status == 2`."
        )
    return np.ascontiguousarray(flags, dtype=bool)


def check_numbers(values: ArrayLike, name: str, n_rows: int, *, dimensions: int = 1) -> np.ndarray:
    """Return ``values`` as a finite float64 array whose first axis has length ``n_rows``."""
    try:
        numbers = np.asarray(values, dtype=np.float64)
    except TypeError, ValueError:
        raise InputError(f"{name} must be numbers, with no text and no missing values.") from None
    if numbers.ndim != dimensions or len(numbers) != n_rows:
        expected_shape = f"({n_rows},)" if dimensions == 1 else f"({n_rows}, columns)"
        raise InputError(f"{name} must have shape {expected_shape} to match the times, not {numbers.shape}.")
    is_finite = np.isfinite(numbers)
    if not is_finite.all():
        index = ", ".join(map(str, np.argwhere(~is_finite)[0]))
        raise InputError(f"{name} is missing or infinite at position {index}. Fill in or remove such values.")
    return numbers


def check_probabilities(values: ArrayLike, name: str, shape: tuple[int, ...]) -> np.ndarray:
    """Return ``values`` as a float64 array of ``shape``, from 0 to 1. NaN denotes a time past follow-up."""
    try:
        numbers = np.asarray(values, dtype=np.float64)
    except TypeError, ValueError:
        raise InputError(f"{name} must be numbers.") from None
    if numbers.shape != shape:
        raise InputError(f"{name} must have shape {shape}, not {numbers.shape}.")
    out_of_range = numbers[(numbers < -1e-9) | (numbers > 1 + 1e-9)]
    if len(out_of_range):
        raise InputError(f"{name} must be probabilities from 0 to 1, but holds {out_of_range[0]:g}.")
    return numbers


def check_rows(is_invalid: np.ndarray, problem: str, remedy: str) -> None:
    """Raise ``InputError``, listing the first row indices, if ``is_invalid`` is true anywhere."""
    rows = np.flatnonzero(is_invalid)
    if not len(rows):
        return
    noun = "position" if len(rows) == 1 else "positions"
    row_list = ", ".join(map(str, rows[:_MAX_LISTED_ROWS]))
    if len(rows) > _MAX_LISTED_ROWS:
        row_list += f" and {len(rows) - _MAX_LISTED_ROWS:,} more"
    raise InputError(f"{problem} at {noun} {row_list}. {remedy}")
