"""A user's table with its header found, and its cells not yet interpreted."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from yatsurv_core.cohorts.limits import check_shape
from yatsurv_core.cohorts.messages import format_list, format_value
from yatsurv_core.cohorts.names import normalize_name, normalize_text
from yatsurv_core.exceptions import InputError
from yatsurv_core.frames import to_list

TEXT = pd.StringDtype("pyarrow")
UNNAMED_PREFIX = "Unnamed: "

# Dates and durations are later stored as int64 microseconds, which overflow at about 292,000 years.
_MAX_TIME_SECONDS = 9e12


@dataclass(frozen=True, eq=False)
class Table:
    """Cells as the source holds them.

    Attributes
    ----------
    frame : DataFrame
        The readable columns, indexed by the row numbers that a spreadsheet would show, or by a DataFrame's own index.
    column_errors : mapping
        Name -> error message, for each column that cannot be read. These are in ``columns`` but not in ``frame``.
    labels, value_labels : mapping
        From SAS, SPSS and Stata: column -> its description, and column -> code -> meaning.
    decimal : {".", ","} or None
        The decimal mark, where it was given or the file shows it.
    point_is_decimal : bool
        With no ``decimal``, ``1.234`` can still be trusted not to mean 1234.
    notes : tuple of str
        Warnings about how the source was read.
    """

    name: str
    frame: pd.DataFrame
    column_errors: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    value_labels: Mapping[str, Mapping[object, str]] = field(default_factory=dict)
    decimal: str | None = None
    point_is_decimal: bool = True
    from_file: bool = True
    notes: tuple[str, ...] = ()

    @cached_property
    def columns(self) -> list[str]:
        return [*self.frame.columns, *self.column_errors]

    def get_column(self, name: str) -> pd.Series:
        """Return the cells of column ``name``, or raise ``InputError`` if it cannot be read."""
        if name in self.column_errors:
            raise InputError(self.column_errors[name])
        return self.frame[name]

    def find_column(self, name: object) -> str | None:
        """Return the column called ``name``, or else the only one that differs from it in case or spacing."""
        if name is None:
            return None
        if str(name) in self.frame.columns or str(name) in self.column_errors:
            return str(name)
        return self._columns_by_normalized_name.get(normalize_name(name))

    def require_column(self, name: object) -> str:
        """Return the result of ``find_column``, or raise ``InputError`` if there is none."""
        if (column := self.find_column(name)) is not None:
            return column
        if similar_names := difflib.get_close_matches(str(name), self.columns, n=1):
            raise InputError(f"There is no column '{name}'. Did you mean '{similar_names[0]}'?")
        raise InputError(
            f"There is no column '{name}'. The columns are {format_list(self.columns, max_count=20)}."
        )

    def match_columns(self, names: str | Iterable[Any]) -> dict[str, Any]:
        """Map the table's spelling to the caller's, for those of ``names`` that the table has."""
        return {column: name for name in to_list(names) if (column := self.find_column(name)) is not None}

    @cached_property
    def _columns_by_normalized_name(self) -> dict[str, str]:
        counts = Counter(map(normalize_name, self.columns))
        return {
            normalize_name(column): column for column in self.columns if counts[normalize_name(column)] == 1
        }


def make_table(
    name: str, frame: pd.DataFrame, column_errors: Mapping[str, str] | None = None, **attributes: Any
) -> Table:
    """Build a ``Table`` with one column per name. Move the columns that cannot be read to ``column_errors``."""
    check_shape(*frame.shape)
    names = make_column_names(frame.columns)
    frame = frame.set_axis(names, axis=1, copy=False)
    # Building a Series for each of 25,000 columns is slow, so select by name and dtype first.
    may_fail = np.array([dtype == "object" or dtype.kind in "mM" for dtype in frame.dtypes], dtype=bool)
    errors = dict(column_errors or {})
    for column_name in frame.columns[may_fail | frame.columns.duplicated()].unique():
        columns = [frame.iloc[:, index] for index in frame.columns.get_indexer_for([column_name])]
        if error := _find_column_error(column_name, columns):
            errors[column_name] = error
    excluded = frame.columns.duplicated() | frame.columns.isin(errors)
    return Table(name, frame.loc[:, ~excluded] if excluded.any() else frame, errors, **attributes)


def make_column_names(header: Iterable[object]) -> list[str]:
    """Convert header cells to normalized names. An empty cell is named after its index."""
    return [_format_header_cell(cell) or f"{UNNAMED_PREFIX}{index}" for index, cell in enumerate(header)]


def describe_nested_column(name: str) -> str:
    return f"'{name}' holds lists or records. Give each patient one value per column."


def convert_to_text(column: pd.Series) -> pd.Series:
    """Convert ``column`` to ``TEXT``, with each cell as ``format_value`` writes it."""
    if column.dtype == TEXT:
        return column
    return column.astype(object).map(format_value, na_action="ignore").astype(TEXT)


def get_arrow_cells(column: pd.Series | pd.Index) -> pa.ChunkedArray:
    """Return the Arrow array of a ``TEXT`` column, without a copy."""
    cells = pa.array(column.array)
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


def _find_column_error(name: str, columns: list[pd.Series]) -> str | None:
    """Return why the ``columns`` that are all called ``name`` cannot be read as one, or None if they can."""
    first, *duplicates = columns
    if first.dtype == object and any(
        isinstance(cell, list | dict | set | np.ndarray) for cell in first.array[:100]
    ):
        return describe_nested_column(name)
    if not all(_has_equal_cells(first, duplicate) for duplicate in duplicates):
        return f"More than one column is called '{name}', and their values differ. Give each its own name."
    if isinstance(first.dtype, np.dtype) and first.dtype.kind in "mM":
        seconds = first.dropna().to_numpy().astype(f"{first.dtype.kind}8[s]").view(np.int64)
        if (np.abs(seconds) > _MAX_TIME_SECONDS).any():
            return (
                f"'{name}' holds a date or duration that is out of range. Correct it or leave the cell empty."
            )
    return None


def _format_header_cell(cell: object) -> str:
    if cell is None:
        return ""
    text = format_value(cell) if isinstance(cell, float) else cell
    return re.sub(r'^"(.*)"$', r"\1", normalize_text(text))


def _has_equal_cells(first: pd.Series, second: pd.Series) -> bool:
    """Compare two columns as text, so that 1 equals 1.0 and padding is ignored."""
    first, second = (convert_to_text(column).str.strip().fillna("") for column in (first, second))
    return first.equals(second)
