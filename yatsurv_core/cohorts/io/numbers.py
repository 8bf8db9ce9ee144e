"""Parsing of numbers with a decimal point or comma, and optional thousands separators."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .cells import NO_VALUE_PATTERN, TextColumn

OTHER_MARK = {".": ",", ",": "."}

_NUMBER = r"^[-+−]?((\d+|[1-9]\d{0,2}([GROUP '’]\d{3})+)([MARK]\d*)?|[MARK]\d+)([eE][-+]?\d+)?$"
# As East Asian keyboards type it. Normalizing any other text would turn 10² into 102.
_FULL_WIDTH_NUMBER = r"^[-+.,\d]*[－＋．，０-９][-+.,\d－＋．，０-９]*$"
# A number with an optional bound or unit, such as "<5" or "12 mg".
_MEASUREMENT = r"[<>≤≥=~(+−$€£¥ -]*\p{Nd}+([.,' ]\p{Nd}{3})*([.,]\p{Nd}*)? ?([\pL%°)€$£+]\P{Nd}{0,13}[23]?)?"
_MAX_CODES = 12  # So few whole numbers, beside text such as 4a or ALP, are codes.
_MAX_DOSES = 8  # So few values such as "5 mg" are arms of a trial, not measurements.


def parse_numbers(texts: pa.Array, mark: str) -> np.ndarray:
    """Parse ``texts`` as float64 with the decimal mark ``mark``. Whatever is not a number becomes NaN."""
    is_full_width = pc.match_substring_regex(texts, _FULL_WIDTH_NUMBER)
    if pc.any(is_full_width).as_py():
        texts = pc.if_else(is_full_width, pc.utf8_normalize(texts, "NFKC"), texts)
    numbers = pc.if_else(_is_number(texts, mark), texts, None)
    ungrouped = pc.replace_substring_regex(numbers, f"[{OTHER_MARK[mark]} '’]", "")
    normalized = pc.replace_substring(pc.replace_substring(ungrouped, ",", "."), "−", "-")
    return pc.cast(normalized, pa.float64()).to_numpy(zero_copy_only=False, writable=True)


def cast_plain_numbers(cells: pa.ChunkedArray) -> np.ndarray | None:
    """Cast a column of only nulls and numbers with a decimal point, which is fast. Return None for any other."""
    try:
        pc.cast(cells[:200], pa.float64())  # Failing is slow, so let a column of words fail on its first few.
        return np.require(pc.cast(cells, pa.float64()).to_numpy(), requirements="W")
    except pa.ArrowInvalid:
        return None


def detect_decimal_mark(cells: list[str]) -> str | None:
    """Return the decimal mark of the unambiguous ``cells``, such as ``1,5``, or None if they disagree."""
    texts = pc.utf8_trim_whitespace(pa.array(cells, pa.string()))
    fits_point, fits_comma = (_is_number(texts, mark).to_numpy(zero_copy_only=False) for mark in ".,")
    point_count = np.sum(fits_point & ~fits_comma)
    comma_count = np.sum(fits_comma & ~fits_point)
    if point_count > 10 * comma_count:
        return "."
    return "," if comma_count > 10 * point_count else None


def detect_numeric_column(text: TextColumn) -> tuple[bool, list[str]]:
    """Return whether ``text`` holds measurements rather than levels.

    For levels that are mostly a few whole numbers, also return the other values, which may mean missing.
    """
    text = text.mask_pattern(NO_VALUE_PATTERN)
    numbers = np.fmax(parse_numbers(text.values, "."), parse_numbers(text.values, ","))
    is_number = ~np.isnan(numbers)
    is_present = text.is_present
    counts = text.counts
    numeric_row_count = counts @ is_number
    is_minority = 2 * is_number.sum() < is_present.sum() and 2 * numeric_row_count < counts @ is_present
    if is_minority or not is_number.any():
        # Measurements have a common unit, which ids such as 12AB do not.
        measurements = text.values.filter(text.match_pattern(_MEASUREMENT))
        units = pc.replace_substring_regex(measurements, r"[\d.,]", "")
        return pd.Series(units).value_counts().max() > max(_MAX_DOSES, is_present.sum() / 3), []
    is_other = is_present & ~is_number
    if not is_other.any():
        return True, []
    distinct = np.unique(numbers[is_number])
    are_grades = np.isin(distinct, np.arange(_MAX_CODES + 1)).all()
    # A bound or a unit marks a measurement, however few its values.
    has_measurement = (text.match_pattern(_MEASUREMENT) & ~is_number).any()
    are_repeated = len(distinct) <= min(_MAX_CODES, numeric_row_count / 3)
    if are_grades or (are_repeated and not has_measurement and not (distinct % 1).any()):
        return False, text.list_values(is_other)
    return True, []


def _is_number(texts: pa.Array, mark: str) -> pa.Array:
    return pc.match_substring_regex(texts, _NUMBER.replace("GROUP", OTHER_MARK[mark]).replace("MARK", mark))
