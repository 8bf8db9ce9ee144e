"""Validation of scalar arguments."""

from numbers import Real
from typing import Any

import numpy as np

from .exceptions import InputError


def check_count(name: str, value: object, *, minimum: int = 1) -> None:
    """Raise ``InputError`` unless ``value`` is an integer of at least ``minimum``."""
    if not isinstance(value, int | np.integer) or value < minimum:
        raise InputError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")


def check_number(name: str, value: Any, low: float, high: float = np.inf, *, closed: bool = False) -> None:
    """Raise ``InputError`` unless ``value`` is finite and between ``low`` and ``high``, inclusive if ``closed``."""
    number = float(value) if isinstance(value, Real) else np.nan
    is_in_range = low <= number <= high if closed else low < number < high
    if np.isfinite(number) and is_in_range:
        return
    bounds = f"at least {low:g}" if closed else f"above {low:g}"
    if np.isfinite(high):
        bounds += f" and at most {high:g}" if closed else f" and below {high:g}"
    raise InputError(f"{name} must be a number {bounds}, not {value!r}.")


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    """Raise ``InputError`` unless ``value`` is one of ``choices``."""
    if value not in choices:
        raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")
