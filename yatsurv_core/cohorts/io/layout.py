"""Locating the data in a text file or a sheet, between its titles and its footnotes."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from yatsurv_core.cohorts.messages import format_list, format_row_numbers
from yatsurv_core.cohorts.names import normalize_text
from yatsurv_core.exceptions import InputError

from .dates import DATE_PATTERN
from .table import TEXT, UNNAMED_PREFIX

# Titles above a header, and notes below a table, are never this long.
HEAD_ROWS = 200
_MAX_TRAILING_NOTES = 20

_BLANK = re.compile("[\\s\u00a0]*|\\s*[-=_*]{2,}\\s*")
_NUMBER_OR_DATE = re.compile(rf"\s*[-+−]?[.,]?\d[-.,:\d ]*(e[-+]?\d+)?|{DATE_PATTERN}", re.IGNORECASE)
_NOTE_LABEL = re.compile(r"\s*([*†‡§]|[^\W\d][^:]*:(\s|$))")
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|mean|median):?", re.IGNORECASE)


def is_blank(cell: object) -> bool:
    """Return whether ``cell`` is empty or part of a horizontal rule."""
    return cell is None or _BLANK.fullmatch(str(cell)) is not None


def has_number(cells: Iterable[object]) -> bool:
    """Return whether any cell is a number or a date."""
    return any(_NUMBER_OR_DATE.fullmatch(str(cell)) for cell in cells)


def is_footnote(cells: Sequence[object]) -> bool:
    """Return whether a row has no number, or begins with a label such as ``Note:`` or ``*``."""
    return not has_number(cells) or _NOTE_LABEL.match(str(cells[0])) is not None


def find_header(head: Sequence[Sequence[object]]) -> int:
    """Return the index of the first row that is about as full as any. Titles above a table are much emptier."""
    filled = [[not is_blank(cell) for cell in row] for row in head]
    # A column of row names often has no name of its own.
    counts = [1 + sum(row[1:]) if any(row) else 0 for row in filled]
    if not any(counts):
        raise InputError("The file is empty.")
    full_rows = [index for index, count in enumerate(counts) if count >= 0.75 * max(counts)]
    first = next((index for index in full_rows if not str(head[index][0]).startswith("#")), full_rows[0])
    # Lines that begin with # are comments, unless a patient comes next: then the last of them is the header.
    if first != full_rows[0] and has_number(head[first]):
        return full_rows[full_rows.index(first) - 1]
    return first


def check_header(header: Sequence[object], row_number: int) -> None:
    if all(is_blank(cell) or re.fullmatch(r"[-+.,\d]*", normalize_text(cell)) for cell in header):
        raise InputError(
            f"Row {row_number} holds numbers where the column names should be. Add a row of names."
        )


def remove_non_data_rows(frame: pd.DataFrame) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Drop blank rows, rules, closing totals, footnotes and empty unnamed columns. Also return the warnings.

    ``frame`` is indexed by row number.
    """
    blank_rows = np.arange(len(frame))
    for _, column in frame.items():
        if len(blank_rows):
            cells = column if len(blank_rows) == len(frame) else column.iloc[blank_rows]
            blank_rows = blank_rows[_find_blank_cells(cells)]
    keep_mask = np.ones(len(frame), dtype=bool)
    keep_mask[blank_rows] = False
    notes = []
    footnotes = _find_footnotes(frame, np.flatnonzero(keep_mask)[-HEAD_ROWS:])
    if len(footnotes):
        keep_mask[footnotes] = False
        notes.append(describe_skipped_rows(frame.index[footnotes]))
    for index in np.flatnonzero(keep_mask)[2:][::-1][:_MAX_TRAILING_NOTES]:
        first_cell = frame.iloc[index].dropna().iloc[0]
        if not _is_trailing_note(frame, index, first_cell):
            break
        keep_mask[index] = False
        notes.append(
            f"Row {frame.index[index]} begins with {format_list([normalize_text(first_cell)])} and is no patient."
        )
    if not keep_mask.all():
        frame = frame[keep_mask]
    return _remove_empty_unnamed_columns(frame), tuple(notes)


def _remove_empty_unnamed_columns(frame: pd.DataFrame) -> pd.DataFrame:
    is_unused = [
        name.startswith(UNNAMED_PREFIX) and _find_blank_cells(frame.iloc[:, index]).all()
        for index, name in enumerate(frame.columns)
    ]
    return frame.loc[:, np.logical_not(is_unused)] if any(is_unused) else frame


def describe_skipped_rows(row_numbers: Sequence[object]) -> str:
    return f"Text outside the table was skipped in {format_row_numbers(row_numbers)}."


def _find_blank_cells(column: pd.Series) -> np.ndarray:
    if column.dtype == object:
        column = column.astype(TEXT)
    if column.dtype == TEXT:
        return column.str.fullmatch(f"(?:{_BLANK.pattern})").fillna(True).to_numpy(dtype=bool)
    return column.isna().to_numpy()


def _find_footnotes(frame: pd.DataFrame, indices: np.ndarray) -> np.ndarray:
    """Return those of the non-blank row ``indices`` that follow the last patient and then a blank row."""
    for count in range(len(indices), 0, -1):
        if not is_footnote(frame.iloc[indices[count - 1]].dropna().tolist()):
            row_numbers = frame.index[indices[count - 1 :]]
            follows_blank_row = np.logical_or.accumulate(np.diff(row_numbers) > 1)
            return indices[count:][follows_blank_row]
    return indices[:0]


def _is_trailing_note(frame: pd.DataFrame, index: int, first_cell: object) -> bool:
    """Detect a total, or a phrase alone in its row. A level such as "total" (gastrectomy) also occurs above."""
    if not isinstance(first_cell, str):
        return False
    filled = frame.iloc[index].notna()
    is_alone = filled.sum() == 1 and len(filled) > 2 and filled.iloc[0]
    is_phrase = is_alone and re.search(r"[^\W\d]\S* \S+ |: ", first_cell)
    if not (is_phrase or _SUMMARY.fullmatch(first_cell.strip())):
        return False
    return not frame.iloc[:index, int(filled.argmax())].isin([first_cell]).any()
