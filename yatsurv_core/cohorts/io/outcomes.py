"""Reading follow-up times, and selecting the rows that have an outcome."""

from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from yatsurv_core.cohorts.messages import ReadOptionError, format_list
from yatsurv_core.cohorts.names import DAYS_PER_UNIT, normalize_time_unit, parse_time_unit
from yatsurv_core.cohorts.read_options import ReadOptions
from yatsurv_core.exceptions import InputError

from .columns import ColumnReader

type RowSelection = np.ndarray | slice
"""A mask or indices of a table's rows. A slice selects all of them without a copy."""

_TIE_TOLERANCE = np.sqrt(np.finfo(float).eps)  # R's, relative to the mean distinct time.
_DAY_NUMBER_RANGE = (
    3000,
    80000,
)  # Where dates of recent decades fall as Excel, SAS, Stata or R numbers them.
_COMPACT_DATE_RANGE = (19000101, 20991231)
_SECOND_COLUMN_REMEDY = (
    "If their time is in a second column, name both: the first filled counts. If not, remove them."
)


def read_follow_up(
    reader: ColumnReader, roles: ReadOptions, unit: str | None
) -> tuple[np.ndarray, str | None]:
    """Read times from the first filled column of ``roles.time`` or ``roles.end``. Also return their unit."""
    names = roles.time or roles.end
    unit = unit and normalize_time_unit(unit)
    if any(map(reader.has_dates, roles.time)):
        message = f"{format_list(names)} holds dates. Give a start and an end date instead."
        raise ReadOptionError(message, "start", "end")
    columns = _read_days_since(reader, roles.start, names) if roles.start else map(reader.read_times, names)
    times = coalesce_columns(columns)
    is_negative = times < 0
    if is_negative.any():
        problem = f"is before '{roles.start}'" if roles.start else "has a negative time"
        location = reader.format_rows(is_negative)
        raise InputError(f"{format_list(names)} {problem} in {location}. Correct or remove these.")
    if roles.start or reader.get_column(names[0]).dtype.kind == "m":
        unit = unit or reader.date_unit
        if unit not in DAYS_PER_UNIT:
            message = f"With dates, the time unit must be one of {', '.join(DAYS_PER_UNIT)}, not {unit!r}."
            raise ReadOptionError(message, "time_unit")
        return times / DAYS_PER_UNIT[unit], unit
    units = {parse_time_unit(name) or parse_time_unit(reader.table.labels.get(name, "")) for name in names}
    units.discard(None)
    if len(units) > 1:
        raise InputError(f"{format_list(names)} are named for different units. Give them in one unit.")
    return times, unit or next(iter(units), None)


def coalesce_columns(columns: Iterable[np.ndarray]) -> np.ndarray:
    """Take each row's first value that is not NaN or NaT."""
    return reduce(lambda first, fallback: np.where(np.isnan(first), fallback, first), columns)


def _read_days_since(reader: ColumnReader, start: str, ends: Sequence[str]) -> np.ndarray:
    """Return the days from column ``start`` to each of ``ends``, with shape (ends, rows)."""
    names = [start, *ends]
    if not any(map(reader.has_dates, names)):
        numbers = np.array([reader.read_numbers(name) for name in names])
        if not _has_value_outside(numbers, *_DAY_NUMBER_RANGE) and not np.isnan(numbers).all():
            reader.notes.append(
                f"{format_list(names)} were read as dates in numbers of days, as Excel and SAS hold them."
            )
            return numbers[1:] - numbers[0]
        if _has_value_outside(numbers, *_COMPACT_DATE_RANGE):
            raise ReadOptionError(
                f"{format_list(names)} hold numbers, not dates. For delayed entry or start/stop rows, "
                "name the end as the time and the start as the entry.",
                "time",
                "entry",
            )
    start_dates, *end_dates = reader.read_dates(names)
    return (np.array(end_dates) - start_dates) / np.timedelta64(1, "D")


def _has_value_outside(numbers: np.ndarray, minimum: float, maximum: float) -> bool:
    return bool(((numbers < minimum) | (numbers > maximum)).any())


def tie_rounded_times(times: np.ndarray) -> np.ndarray:
    """Replace times that differ only by rounding error with the smallest of them, as R's ``timefix`` does."""
    distinct = np.unique(times)
    starts_group = np.append(True, np.diff(distinct) > _TIE_TOLERANCE * distinct.mean())
    if starts_group.all():
        return times
    smallest = distinct[starts_group]
    is_replaced = pd.Index(times).isin(distinct[~starts_group])
    tied = times.copy()
    tied[is_replaced] = smallest[np.searchsorted(smallest, times[is_replaced]) - 1]
    return tied


def select_rows_with_outcome(
    reader: ColumnReader, times: np.ndarray, status: pd.Categorical, event: np.ndarray
) -> tuple[RowSelection, dict[str, int]]:
    """Return the rows that have a time and a status, and the number of dropped rows for each reason."""
    has_time = ~np.isnan(times)
    has_status = status.codes >= 0
    keep_mask = has_status & has_time
    dropped_count = np.sum(~keep_mask)
    if not keep_mask.any():
        raise InputError("No row has both a follow-up time and an event status. Check the choice of columns.")
    if event[keep_mask].all() and keep_mask.mean() < 0.9:
        raise ReadOptionError(
            f"{dropped_count:,} rows lack a time or a status, and everyone else had the event. "
            f"Censored patients need both. {_SECOND_COLUMN_REMEDY}",
            "time",
            "end",
        )
    if dropped_count:
        _check_missing_times(reader, has_status & ~has_time, has_status, event)
    if not event[keep_mask].any():
        raise ReadOptionError(
            f"No patient has an event: the event column holds {format_list(status[keep_mask].unique().tolist())}. "
            "Check the column, and which value is the event.",
            "event_value",
        )
    if not dropped_count:
        return slice(None), {}
    reader.notes.append(
        f"Left out for having no outcome ({dropped_count:,}): {reader.format_rows(~keep_mask)}."
    )
    masks = {"No follow-up time": ~has_time, "No event status": has_time & ~has_status}
    return keep_mask, {reason: int(mask.sum()) for reason, mask in masks.items() if mask.any()}


def _check_missing_times(
    reader: ColumnReader, lacks_time: np.ndarray, has_status: np.ndarray, event: np.ndarray
) -> None:
    """Raise if the rows in ``lacks_time`` mostly have one outcome, since dropping them would bias every result."""
    missing_count = lacks_time.sum()
    for description, group in (("had the event", event), ("are censored", has_status & ~event)):
        count = np.sum(lacks_time & group)
        # Dropping under a twentieth of one outcome moves a survival curve by about a point.
        is_material = count > max(missing_count / 2, group.sum() / 20)
        if is_material and hypergeom.sf(count - 1, has_status.sum(), group.sum(), missing_count) < 0.01:
            raise ReadOptionError(
                f"{missing_count:,} rows have no follow-up time, and {count:,} of them {description}: "
                f"{reader.format_rows(lacks_time & group)}. That biases survival. {_SECOND_COLUMN_REMEDY}",
                "time",
                "end",
            )
