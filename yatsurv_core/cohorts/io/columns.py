"""Inferring the type of each column of a table, and reading it as that type."""

import re
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from yatsurv_core.cohorts.messages import ColumnError, Doubt, format_list, format_row_numbers, format_value
from yatsurv_core.frames import to_list

from .cells import (
    BLANK_LEVEL,
    NO_VALUE_PATTERN,
    ColumnValues,
    TextColumn,
    add_blank_level,
    find_ambiguous_dashes,
    is_unknown_label,
    make_categorical,
    normalize_dtype,
    normalize_text_column,
)
from .dates import convert_to_decimal_years, has_date_format, parse_dates
from .model_options import (
    get_model_levels,
    get_model_time_unit,
    iterate_model_missing_codes,
    match_model_options,
)
from .numbers import OTHER_MARK, cast_plain_numbers, detect_numeric_column, parse_numbers
from .table import TEXT, Table, convert_to_text, get_arrow_cells

ColumnNames = str | Iterable[Any]
MissingCodes = Mapping[Any, Any] | Iterable[Any] | str | float
"""Values that mean "missing" in every column, or column -> such values, where the key None is every column."""

_MAX_INVALID_VALUES = 10  # More distinct unreadable cells are a format, and not spellings of "missing".
_MAX_MAGNITUDE = 1e50  # Squares of anything larger can overflow.
_MAX_DATE = np.datetime64("2500")  # A later date is a code for "never".


def parse_missing_entries(table: Table, entries: Iterable[str]) -> dict[str | None, list[str]]:
    """Convert ``entries``, each ``VALUE`` or ``COLUMN=VALUE``, to the ``missing`` option of ``read_cohort``."""
    missing: dict[str | None, list[str]] = {}
    for entry in entries:
        name, _, value = entry.rpartition("=")
        column = table.require_column(name) if any(map(str.isalnum, name)) else None
        missing.setdefault(column, []).append(value if column else entry)
    return missing


class ColumnReader:
    """Reads whole columns of one table. The parameters are those of ``read_cohort``.

    Attributes
    ----------
    notes : list of str
        Warnings for the user, to which reading a column may append.
    needed : dict
        The table's spelling -> the caller's, for ``needed`` and the columns of ``like``. These keep their
        letter case, since only the model knows whether Aa and aa are one level or two.
    declared_types : dict
        Column -> its type, where an argument or a model states it.
    model_options : ReadOptions
        The options of the first model in ``like``, which apply where no argument overrides them.
    missing_codes : dict
        Column, or None for every column -> the values that mean "missing".
    date_order : str or None
        The order that was given, or else the first that a column showed.
    date_unit : str
        The default unit of a time between two dates.
    """

    def __init__(
        self,
        table: Table,
        *,
        missing: MissingCodes = (),
        date_order: str | None = None,
        numeric: ColumnNames = (),
        categorical: ColumnNames = (),
        needed: ColumnNames = (),
        like: Any = None,
    ) -> None:
        models = to_list(like)
        model_levels = get_model_levels(models)
        model_columns = table.match_columns(model_levels)
        levels = {name: model_levels[model_name] for name, model_name in model_columns.items()}
        self.table = table
        self.notes = list(table.notes)
        self.needed = table.match_columns(needed) | model_columns
        self.declared_types: dict[str, Literal["numeric", "categorical"]] = {
            name: "categorical" if levels[name] else "numeric" for name in levels
        }
        self.declared_types |= dict.fromkeys(table.match_columns(numeric), "numeric")
        self.declared_types |= dict.fromkeys(table.match_columns(categorical), "categorical")
        self.model_options = match_model_options(table, models)
        self.missing_codes = _collect_missing_codes(table, missing, models)
        self.date_order = date_order
        self.date_unit = get_model_time_unit(models)
        self._declared_date_order = date_order
        self._tick_boxes = {name for name in levels if BLANK_LEVEL in levels[name]}

    def collect_notes(self, notes: list[str]) -> Self:
        """Return a copy of this reader that appends its notes to ``notes``."""
        reader = copy(self)
        reader.notes = notes
        return reader

    def get_column(self, name: str) -> pd.Series:
        return normalize_dtype(self.table.get_column(name))

    def get_value_labels(self, name: str) -> dict[str, str]:
        """Map each code to its label, for a labelled column of an SPSS or Stata file."""
        labels = self.table.value_labels.get(name, {})
        return {format_value(code): str(label).strip() for code, label in labels.items()}

    def format_rows(self, mask: np.ndarray) -> str:
        return format_row_numbers(self.table.frame.index[mask])

    def has_dates(self, name: str) -> bool:
        if name in self.table.column_errors:
            return False
        column = self.get_column(name)
        if column.dtype.kind in "iufmM":
            return column.dtype.kind == "M"
        is_text = column.dtype == TEXT
        return has_date_format(get_arrow_cells(column) if is_text else normalize_text_column(column).values)

    def read_text(self, name: str) -> TextColumn:
        return normalize_text_column(self.get_column(name), self._get_missing_codes(name))

    def read_covariate(self, name: str) -> ColumnValues:
        """Read a column as its declared type, or else as its inferred type. A date becomes a decimal year."""
        if self.declared_types.get(name) == "categorical":
            levels = self.read_categories(name)
            return add_blank_level(levels) if name in self._tick_boxes else levels
        column = self.get_column(name)
        numbers = self._cast_numbers(column)
        if numbers is None and self.has_dates(name):
            if name not in self.needed:
                self.notes.append(f"'{name}' is a date, used as a year. Later patients lie beyond its range.")
            return convert_to_decimal_years(self.read_dates([name])[0])
        if name in self.declared_types:
            return self.read_numbers(name)
        if self._is_fully_labelled(name) or (column.dtype == "category" and not self.table.from_file):
            return self.read_categories(name)
        if numbers is not None:
            return self._mask_missing_numbers(name, numbers)
        return self._infer_from_text(name, keep_order=column.dtype == "category")

    def read_numbers(self, name: str) -> np.ndarray:
        """Read float64 with NaN for missing values, and durations in days. Raise for any other cell."""
        numbers = self._cast_numbers(self.get_column(name))
        if numbers is None:
            return self._parse_numbers(name, self.read_text(name))
        return self._mask_missing_numbers(name, numbers)

    def read_times(self, name: str) -> np.ndarray:
        """Read numbers, treating a code given for every column as missing only if it cannot be a time."""
        global_codes = self.missing_codes.get(None, ())
        plausible_codes = [code for code in global_codes if re.fullmatch(r"\d+\.?\d*", code)]
        reader = copy(self)
        reader.missing_codes = self.missing_codes | {None: tuple(set(global_codes) - set(plausible_codes))}
        times = reader.read_numbers(name)
        is_code = np.isin(times, list(map(float, plausible_codes)))
        is_missing = is_code & (times > 2 * np.fmax.reduce(times[~is_code], initial=0))
        is_ambiguous = is_code & ~is_missing
        if is_ambiguous.any():
            self.notes.append(
                f"In '{name}', a code for missing was read as a time, in {self.format_rows(is_ambiguous)}. "
                "If it means missing there too, say so for that column."
            )
        return np.where(is_missing, np.nan, times)

    def read_categories(self, name: str) -> pd.Categorical:
        """Read text levels. Labelled codes become their labels, in the order of the codes."""
        text = self.read_text(name)
        if value_labels := self.get_value_labels(name):
            labels = pd.Series([value_labels.get(value, value) for value in text.values.to_pylist()])
            levels = pd.Categorical(labels, labels.dropna().unique())
            text = normalize_text_column(pd.Series(levels[text.codes]))
        return self._make_categorical(name, text, keep_order=self.get_column(name).dtype != TEXT)

    def read_dates(self, names: Sequence[str]) -> list[np.ndarray]:
        """Read each column as datetime64. All of ``names`` have one order of day and month."""
        dates = {
            name: self._read_datetimes(name) for name in names if self.get_column(name).dtype.kind == "M"
        }
        if text_names := [name for name in names if name not in dates]:
            dates |= self._parse_dates(text_names)
        return [dates[name] for name in names]

    def read_ids(self, name: str | None) -> pd.Index:
        """Read integers where that is lossless, and otherwise text, so that 007 stays 007. None numbers the rows."""
        if name is None:
            index = self.table.frame.index
            is_usable = not self.table.from_file and index.nlevels == 1 and index.is_unique
            return index if is_usable else pd.RangeIndex(1, len(index) + 1, name="patient")
        column = self.get_column(name)
        if column.dtype.kind in "iu" and not column.hasnans:
            return pd.Index(column.to_numpy(), name=name)
        cells = pc.utf8_trim_whitespace(get_arrow_cells(convert_to_text(column)))
        if pc.all(pc.match_substring_regex(cells, r"^(0|[1-9]\d{0,17})$"), skip_nulls=False).as_py():
            return pd.Index(pc.cast(cells, pa.int64()).to_numpy(), name=name)
        return pd.Index(pc.if_else(pc.is_in(cells, pa.array(["", "NA"])), None, cells).to_numpy(), name=name)

    def _get_missing_codes(self, name: str) -> list[str]:
        return [*self.missing_codes.get(None, ()), *self.missing_codes.get(name, ())]

    def _is_fully_labelled(self, name: str) -> bool:
        """Return whether every value has a label. Labels on only the ends of a scale leave it numeric."""
        labels = self.get_value_labels(name)
        if not labels:
            return False
        text = self.read_text(name)
        return all(value in labels for value in text.list_values(text.is_present))

    def _infer_from_text(self, name: str, *, keep_order: bool) -> ColumnValues:
        text = self.read_text(name)
        is_numeric, other_values = detect_numeric_column(text)
        if is_numeric:
            return self._parse_numbers(name, text)
        if other_values:
            self.notes.append(
                f"'{name}' was read as a category, since it holds {format_list(other_values)} "
                "beside a few whole numbers. If that means missing, say so."
            )
        levels = self._make_categorical(name, text, keep_order=keep_order)
        for dash in find_ambiguous_dashes(levels.categories):
            if dash == "--" and name not in self.needed:  # As older files of the GDC write a missing value.
                self.notes.append(f"In '{name}', '{dash}' was read as missing.")
                levels = levels.remove_categories(dash)
            else:
                self.notes.append(f"In '{name}', '{dash}' was read as a level.")
        return levels

    def _make_categorical(self, name: str, text: TextColumn, *, keep_order: bool) -> pd.Categorical:
        levels, replaced = make_categorical(text, keep_order=keep_order, keep_case=name in self.needed)
        if replaced:
            self.notes.append(
                f"In '{name}', levels that differ only in case are joined: {format_list(replaced)}."
            )
        return levels

    def _read_datetimes(self, name: str) -> np.ndarray:
        dates = self.get_column(name).to_numpy("M8[us]")
        is_code = dates > _MAX_DATE
        if is_code.any():
            self.notes.append(
                f"In '{name}', a date centuries ahead is missing, in {self.format_rows(is_code)}."
            )
        return np.where(is_code, np.datetime64("NaT", "us"), dates)

    def _parse_dates(self, names: Sequence[str]) -> dict[str, np.ndarray]:
        texts = {name: self.read_text(name).mask_pattern(NO_VALUE_PATTERN) for name in names}
        values = pd.Series(pa.concat_arrays([text.values for text in texts.values()]), dtype=TEXT)
        preferred_order = self.date_order or self.model_options.date_order
        remaining, order = parse_dates(values, self._declared_date_order, preferred_order)
        self.date_order = self.date_order or order
        dates = {}
        for name, text in texts.items():
            parsed, remaining = np.split(remaining, [len(text.values)])
            self._check_parsed(name, text, text.is_present & np.isnat(parsed), "dates, such as 2024-03-31")
            dates[name] = parsed[text.codes]
        return dates

    def _cast_numbers(self, column: pd.Series) -> np.ndarray | None:
        """Convert a column that needs no parsing to float64. Return None for any other."""
        if column.dtype.kind == "m":
            column = column / pd.Timedelta(1, "D")
        if column.dtype.kind in "iuf":
            return column.to_numpy(dtype=float, na_value=np.nan)
        has_point = self.table.decimal == "." or (not self.table.decimal and self.table.point_is_decimal)
        return cast_plain_numbers(get_arrow_cells(column)) if has_point and column.dtype == TEXT else None

    def _parse_numbers(self, name: str, text: TextColumn) -> np.ndarray:
        is_unknown = text.match_pattern(NO_VALUE_PATTERN)
        if is_unknown.any():
            self.notes.append(
                f"In '{name}', {format_list(text.list_values(is_unknown))} was read as missing."
            )
            text = text.mask_values(is_unknown)
        if "recode" in name.lower() and text.match_pattern(r"\d+\+? years").any():  # SEER's ages.
            self.notes.append(f"'{name}' was read as a number of years, with an age such as 90+ as 90.")
            text = replace(text, values=pc.replace_substring_regex(text.values, r"\+? years", ""))
        candidates = {mark: parse_numbers(text.values, mark) for mark in OTHER_MARK}
        numbers = candidates[self._select_decimal_mark(name, text, candidates)]
        self._check_parsed(name, text, text.is_present & np.isnan(numbers) & (text.counts > 0), "numbers")
        return self._mask_missing_numbers(name, numbers[text.codes])

    def _select_decimal_mark(self, name: str, text: TextColumn, candidates: Mapping[str, np.ndarray]) -> str:
        """Choose a key of ``candidates``, which maps each decimal mark to the values of ``text`` under it."""
        counts = {mark: int(np.sum(~np.isnan(numbers))) for mark, numbers in candidates.items()}
        if mark := self.table.decimal:
            if counts[OTHER_MARK[mark]] > counts[mark] and not text.match_pattern(f".*[{mark}].*").any():
                mark = OTHER_MARK[mark]
                self.notes.append(f"Unlike the rest of the file, '{name}' has '{mark}' as its decimal mark.")
            return mark
        if counts["."] != counts[","]:
            return max(counts, key=counts.__getitem__)
        differs = np.abs(candidates["."] - candidates[","]) > 0
        if not differs.any() or (self.table.point_is_decimal and not text.match_pattern(".*,.*").any()):
            return "."
        if self.model_options.decimal:
            return self.model_options.decimal
        low, high = sorted(format_value(numbers[differs][0]) for numbers in candidates.values())
        reason = (
            f"holds '{text.list_values(differs)[0]}', which could be {low} or {high}; "
            f"see {self.format_rows(differs[text.codes])}. Give the decimal mark."
        )
        raise ColumnError(name, Doubt(reason, role="decimal"))

    def _mask_missing_numbers(self, name: str, numbers: np.ndarray) -> np.ndarray:
        """Replace missing-value codes, also as float32 stores them, with NaN. Raise for an infinite value."""
        unknown_codes = [
            code for code, label in self.get_value_labels(name).items() if is_unknown_label(label)
        ]
        if codes := [*self._get_missing_codes(name), *unknown_codes]:
            exact = pd.to_numeric(codes, errors="coerce")
            rounded = exact[abs(exact) < 1e6].astype(np.float32)
            numbers = np.where(np.isin(numbers, [*exact, *rounded]), np.nan, numbers)
        is_infinite = np.abs(numbers) > _MAX_MAGNITUDE
        if is_infinite.any():
            values = tuple(map(format_value, np.unique(numbers[is_infinite])))
            reason = f"is infinite in {self.format_rows(is_infinite)}. Call that missing."
            raise ColumnError(name, Doubt(reason, values, "missing"))
        return numbers

    def _check_parsed(self, name: str, text: TextColumn, is_invalid: np.ndarray, expected_type: str) -> None:
        if is_invalid.any():
            values = tuple(text.list_values(is_invalid))
            reason = (
                f"should hold {expected_type}, but has {format_list(values)} in "
                f"{self.format_rows(is_invalid[text.codes])}. Correct it or call it missing."
            )
            missing_candidates = values if len(values) <= _MAX_INVALID_VALUES else ()
            raise ColumnError(name, Doubt(reason, missing_candidates, "categorical"))


def _collect_missing_codes(
    table: Table, missing: MissingCodes, models: Sequence[Any]
) -> dict[str | None, tuple[str, ...]]:
    """Merge the ``missing`` argument with the codes of ``models``."""
    declared = missing if isinstance(missing, Mapping) else {None: missing}
    entries = [
        (None if name is None else table.require_column(name), codes) for name, codes in declared.items()
    ]
    merged: dict[str | None, tuple[str, ...]] = {}
    for name, codes in (*entries, *iterate_model_missing_codes(table, models)):
        merged[name] = (*merged.get(name, ()), *map(format_value, to_list(codes)))
    return merged
