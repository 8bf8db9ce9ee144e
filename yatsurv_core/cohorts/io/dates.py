"""Parsing of dates, without guessing which field is the day."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from yatsurv_core.cohorts.messages import ReadOptionError

_FORMATS_BY_ORDER = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y"), "ymd": ("%y %m %d",)}
_UNAMBIGUOUS_FORMATS = ("%Y %m %d", "%Y%m%d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_EPOCH = np.datetime64("1970-01-01")
DATE_PATTERN = (
    rf'^[\s"]*(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?(\d\d){{1,2}}'
    rf"|\d{{1,4}}\W*{_MONTH}\W*\d{{1,4}}|{_MONTH}\W*\d\d?[a-z]*\W+\d{{2,4}})"
    r'([ t:,]+\d\d?:\d\d.*)?[\s"]*$'
)


def has_date_format(texts: pa.Array | pa.ChunkedArray) -> bool:
    """Return whether most of the first ``texts`` that contain a digit match ``DATE_PATTERN``."""
    head = texts[:100] if texts[:100].null_count < 50 else pc.drop_null(texts)[:100]
    date_count = pc.sum(pc.match_substring_regex(head, DATE_PATTERN, ignore_case=True)).as_py()
    return bool(date_count) and 2 * date_count > pc.sum(pc.match_substring_regex(head, r"\d")).as_py()


def parse_dates(
    texts: pd.Series, order: str | None, preferred_order: str | None
) -> tuple[np.ndarray, str | None]:
    """Parse ``texts`` as UTC datetime64, with NaT for what is no date. Also return the order, if it is unique.

    Without ``order``, one order of day, month and year must fit best. ``preferred_order`` breaks a tie.
    """
    if order not in (None, *_FORMATS_BY_ORDER):
        raise ReadOptionError(f"The order of dates must be dmy, mdy or ymd, not {order!r}.", "date_order")
    dates = _parse_utc(texts.where(texts.str.match(r"\d{4}-\d\d-\d\d").fillna(False)), "ISO8601")
    is_unparsed = np.isnat(dates) & texts.notna().to_numpy()
    if not is_unparsed.any():
        return dates, None
    texts = texts[is_unparsed]
    fields = texts.astype(object).str.lower().str.extract(r"^(.*?)(?:[ t:,]+(\d\d?:\d\d.*))?$")
    day_codes, days = pd.factorize(fields[0])
    days = days.str.replace(_MONTH, r" \1 ", regex=True)
    days = days.str.replace(r"(?:[-/., ]|(?<=\d)(?:st|nd|rd|th))+", " ", regex=True).str.strip()
    candidates = {
        name: _parse_days(days, name)[day_codes] for name in ([order] if order else _FORMATS_BY_ORDER)
    }
    best_orders = _select_orders(texts, candidates, preferred_order)
    time_codes, times = pd.factorize(fields[1].fillna("0:00"))
    offsets = _parse_utc(f"{_EPOCH} " + times.str.upper(), "mixed") - _EPOCH
    dates[is_unparsed] = candidates[best_orders[0]] + offsets[time_codes]
    return dates, best_orders[0] if len(best_orders) == 1 else None


def convert_to_decimal_years(dates: np.ndarray) -> np.ndarray:
    """Convert ``dates`` to numbers that a model can use: the middle of 2020 is 2020.5."""
    return 1970 + (dates - _EPOCH) / np.timedelta64(1, "D") / 365.2425


def _select_orders(
    texts: pd.Series, candidates: dict[str, np.ndarray], preferred_order: str | None
) -> list[str]:
    """List the orders that parse the most ``texts``. Raise if their ``candidates`` differ in any date."""
    counts = {order: int(np.sum(~np.isnat(dates))) for order, dates in candidates.items()}
    best_orders = [order for order, count in counts.items() if count == max(counts.values())]
    if preferred_order in best_orders:
        return [preferred_order]
    first_dates, *alternatives = (candidates[order] for order in best_orders)
    for other_dates in alternatives:
        differs = np.abs(first_dates - other_dates) > np.timedelta64(0, "s")
        if differs.any():
            first, other = (pd.Timestamp(dates[differs][0]) for dates in (first_dates, other_dates))
            raise ReadOptionError(
                f"The date '{texts[differs].iloc[0]}' could be {first:%d %B %Y} or {other:%d %B %Y}. "
                "Give the order of day, month and year.",
                "date_order",
            )
    return best_orders


def _parse_days(days: pd.Index, order: str) -> np.ndarray:
    dates = np.full(len(days), np.datetime64("NaT", "us"))
    for date_format in (*_FORMATS_BY_ORDER[order], *_UNAMBIGUOUS_FORMATS):
        # A format without separators is unambiguous only for exactly eight digits.
        is_eligible = (days.str.len() == 8) | (" " in date_format)
        parsed = _parse_utc(days.where(np.isnat(dates) & is_eligible), date_format)
        dates = np.fmax(dates, _assign_centuries(parsed) if "%y" in date_format else parsed)
    return dates


def _assign_centuries(dates: np.ndarray) -> np.ndarray:
    """Move two-digit years into the shortest span that contains them all and ends no later than this year."""
    if np.isnat(dates).all():
        return dates
    years = dates.astype("M8[Y]").astype(np.int64) + 1970
    short_years = np.unique(years[~np.isnat(dates)] % 100)
    last_short_year = short_years[np.diff(short_years, append=short_years[0] + 100).argmax()]
    current_year = pd.Timestamp.now().year
    last_year = current_year - (current_year - last_short_year) % 100
    months = dates.astype("M8[M]")
    return months + ((last_year - years) // 100 * 1200).astype("m8[M]") + (dates - months)


def _parse_utc(texts: pd.Series | pd.Index, date_format: str) -> np.ndarray:
    dates = pd.DatetimeIndex(pd.to_datetime(texts, format=date_format, errors="coerce", utc=True))
    return dates.tz_localize(None).to_numpy(dtype="datetime64[us]", copy=True)
