"""Normalisation of one column's cells. Text is processed by its distinct values, which are usually few."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from yatsurv_core.cohorts.limits import MAX_ENCODED_COLUMNS
from yatsurv_core.cohorts.messages import format_value
from yatsurv_core.cohorts.names import make_natural_sort_key, normalize_text

from .table import TEXT, convert_to_text, get_arrow_cells

type ColumnValues = np.ndarray | pd.Categorical

BLANK_LEVEL = "(blank)"
"""The level of an empty tick box."""

_MISSING_PATTERN = (
    r"|n\.?/?a\.?|#n/?a|<na>|nan|nat|null|\\n|missing|\.[a-z]?|\?+|#(div/0|value|ref|num|null)!|#name\?"
    r"|'--|\[(not [a-z ]+|unknown|discrepancy|pending)\]|blank\(s\)"
)
_DASH_PATTERN = r"[-–—]+"
NO_VALUE_PATTERN = (
    rf"none|unknown|unk|n\.?/?[dk]\.?|refused|don'?t know|{_DASH_PATTERN}|\*|no (data|answer)"
    r"|not (available|applicable|known|done|recorded|measured|reported|assessed|stated)"
)
"""Missing among numbers, dates and outcomes. In a category, "none", "unknown" and "-" are ordinary levels."""

_UNKNOWN_LABEL = re.compile(f"(?!none)(?:{NO_VALUE_PATTERN}|missing|n/?a)", re.IGNORECASE)
_DASH = re.compile(_DASH_PATTERN)
_POSITIVE_RESULT = re.compile(r"\+|^pos", re.IGNORECASE)
_WHOLE_NUMBER = re.compile(r"^(-?\d+)(?:[.,]0+)?(?:e\+0+)?$")
_LITERAL = re.compile(r"true|false|-?\d+")
_DOUBLED_LETTER = re.compile(r"([a-z])\1")


@dataclass(frozen=True, eq=False)
class TextColumn:
    """Dictionary-encoded text: row ``i`` holds ``values[codes[i]]``. Null is missing, and is the last value."""

    values: pa.Array
    codes: np.ndarray

    @property
    def is_present(self) -> np.ndarray:
        """The mask of ``values`` that are not missing."""
        return self.values.is_valid().to_numpy(zero_copy_only=False)

    @property
    def counts(self) -> np.ndarray:
        """The number of rows that hold each of ``values``."""
        return np.bincount(self.codes, minlength=len(self.values))

    def match_pattern(self, pattern: str) -> np.ndarray:
        """Mask the values that match ``pattern`` in full, in any letter case."""
        matches = pc.match_substring_regex(self.values, f"^(?:{pattern})$", ignore_case=True)
        return pc.fill_null(matches, False).to_numpy(zero_copy_only=False)

    def mask_values(self, mask: np.ndarray) -> Self:
        """Return the column with the values in ``mask`` missing."""
        return replace(self, values=pc.if_else(mask, None, self.values)) if mask.any() else self

    def mask_pattern(self, pattern: str) -> Self:
        """Return the column with the values that match ``pattern`` missing."""
        return self.mask_values(self.match_pattern(pattern))

    def list_values(self, mask: np.ndarray) -> list[str]:
        """List the distinct values in ``mask``."""
        return list(dict.fromkeys(self.values.filter(mask).to_pylist()))


def normalize_dtype(column: pd.Series) -> pd.Series:
    """Convert ``column`` to numbers, dates, durations, a categorical, or else text."""
    if column.dtype == object:
        kind = pd.api.types.infer_dtype(column, skipna=True)
        if kind in ("integer", "floating", "mixed-integer-float", "decimal", "empty"):
            return column.where(column.notna(), np.nan).astype(float)
        if kind in ("date", "datetime", "datetime64"):
            column = pd.to_datetime(column, utc=True, errors="coerce")
        elif kind == "timedelta":
            column = pd.to_timedelta(column)
        elif kind != "string":
            return convert_to_text(column)
    if column.dtype.kind == "M":
        return pd.to_datetime(column, utc=True).dt.tz_localize(None)
    if column.dtype.kind in "iufm" or column.dtype in ("category", TEXT):
        return column
    return column.astype(TEXT)


def normalize_text_column(column: pd.Series, missing_codes: Iterable[str] = ()) -> TextColumn:
    """Convert cells to text without padding. Usual spellings of missing, and ``missing_codes``, become null."""
    if column.dtype == "category":
        codes = column.cat.codes.to_numpy(dtype=np.int64)
        distinct = column.cat.categories
    else:
        codes, distinct = pd.factorize(column, sort=column.dtype != TEXT)
    if distinct.dtype != TEXT:
        distinct = pd.Index(map(format_value, distinct.tolist()), dtype=TEXT)
    values = get_arrow_cells(distinct).combine_chunks()
    values = pa.concat_arrays([values, pa.nulls(1, values.type)])
    if pc.any(pc.match_substring_regex(values, r"[^!#-~]")).as_py():
        values = pc.replace_substring_regex(pc.utf8_normalize(values, "NFC"), r"[\x{200b}\x{feff}\x00]", "")
        values = pc.utf8_trim_whitespace(pc.replace_substring_regex(values, r"[\s\p{Z}]+", " "))
        values = pc.replace_substring_regex(values, r'^"(.*)"$', r"\1")
    patterns = (re.escape(normalize_text(code)).replace("\\ ", " ") + r"([.,]0+)?" for code in missing_codes)
    text = TextColumn(values, np.where(codes < 0, len(distinct), codes))
    return text.mask_pattern("|".join([_MISSING_PATTERN, *patterns]))


def add_blank_level(values: ColumnValues) -> pd.Categorical:
    """Convert the missing values of a column to a first level, ``BLANK_LEVEL``."""
    levels = pd.Categorical(values)
    return pd.Categorical.from_codes(levels.codes + 1, [BLANK_LEVEL, *map(format_value, levels.categories)])


def is_unknown_label(label: str) -> bool:
    """Return whether ``label`` says that there is no value, as "not done" does. "None" is a result."""
    return _UNKNOWN_LABEL.fullmatch(label) is not None


def find_ambiguous_dashes(levels: pd.Index) -> list[str]:
    """List the levels that are dashes and may mean missing. Beside a positive result, a dash is a negative one."""
    if len(levels) > MAX_ENCODED_COLUMNS or any(_POSITIVE_RESULT.search(str(level)) for level in levels):
        return []
    return [level for level in levels if _DASH.fullmatch(str(level))]


def find_unknown_levels(levels: pd.Index) -> list[int]:
    """List the indices of the levels that say there is no value."""
    empty_levels = {BLANK_LEVEL, *find_ambiguous_dashes(levels)}
    return [
        index
        for index, level in enumerate(levels[:MAX_ENCODED_COLUMNS])
        if level in empty_levels or (is_unknown_label(level) and not _DASH.match(level))
    ]


def make_categorical(
    text: TextColumn, *, keep_order: bool = False, keep_case: bool = False
) -> tuple[pd.Categorical, list[str]]:
    """Convert ``text`` to levels, merging spellings that differ only in case. Also list the replaced spellings.

    A level takes its most common spelling. Levels are sorted, "2" before "10", unless ``keep_order``.
    With ``keep_case``, only true and false are merged, so that no cell's level depends on another cell.
    """
    counts = text.counts
    used_indices = np.flatnonzero(text.is_present & (counts > 0))
    spellings = text.values.take(used_indices).to_pylist()
    keys = _make_level_keys(spellings, keep_case=keep_case)
    levels = dict.fromkeys(keys, "")
    for index in np.argsort(-counts[used_indices], kind="stable")[::-1].tolist():
        levels[keys[index]] = spellings[index]
    levels |= {key: key for key in levels if _LITERAL.fullmatch(key)}
    if not keep_order and len(levels) <= MAX_ENCODED_COLUMNS:
        levels = {key: levels[key] for key in sorted(levels, key=make_natural_sort_key)}
    key_codes = {key: code for code, key in enumerate(levels)}
    codes = np.full(len(counts), -1, dtype=np.int32)
    codes[used_indices] = [key_codes[key] for key in keys]
    categories = pd.Index(list(levels.values()), dtype=object)
    replaced = dict.fromkeys(
        spelling
        for spelling, key in zip(spellings, keys, strict=True)
        if spelling != levels[key] and not _LITERAL.fullmatch(key)
    )
    return pd.Categorical.from_codes(codes[text.codes], categories, validate=False), list(replaced)


def _make_level_keys(spellings: list[str], *, keep_case: bool) -> list[str]:
    """Give the spellings of one level the same key. Genotypes such as AA, Aa and aa keep their case."""
    keys = [_WHOLE_NUMBER.sub(r"\1", spelling.lower()) for spelling in spellings]
    genotypes = {key for key in set(filter(_DOUBLED_LETTER.fullmatch, keys)) if keys.count(key) >= 3}
    if not (keep_case or genotypes):
        return keys
    return [
        spelling if key in genotypes or (keep_case and not _LITERAL.fullmatch(key)) else key
        for spelling, key in zip(spellings, keys, strict=True)
    ]
