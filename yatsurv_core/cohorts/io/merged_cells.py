"""Merged cells. A workbook stores the value of a merged range only in its top-left cell."""

import io
import zipfile
from collections import Counter
from typing import Any, NamedTuple
from xml.etree import ElementTree

from .layout import HEAD_ROWS, find_header, has_number, is_blank

type Corners = tuple[tuple[int, int], tuple[int, int]]
"""The zero-based (row, column) of the first and the last cell of a range."""

_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


class MergedRange(NamedTuple):
    rows: range
    columns: range


def read_merged_header(rows: list[list[Any]], ranges: list[MergedRange]) -> tuple[list[Any], int]:
    """Return the column names and the index of the header's last row.

    A header may have several rows, with group labels merged across their columns. Each column takes its lowest
    name, prefixed by the labels above it only where that name is repeated.
    """
    head = [list(row) for row in rows[:HEAD_ROWS]]
    ranges = [merged for merged in ranges if merged.rows.stop <= len(head)]
    for merged in ranges:
        for index in merged.rows:
            head[index][merged.columns.start] = head[merged.rows.start][merged.columns.start]
    last = find_header(head)
    while last + 1 < len(head) and _is_header_continuation(head, last + 1, ranges):
        last += 1
    first = last
    while first and _is_header_continuation(head, first, ranges):
        first -= 1
    for merged in ranges:
        if first <= merged.rows.start and merged.rows.stop <= last:
            for column in merged.columns:
                head[merged.rows.start][column] = head[merged.rows.start][merged.columns.start]
    labels = [
        list(dict.fromkeys(cell for cell in cells if not is_blank(cell))) or [None]
        for cells in zip(*head[first : last + 1], strict=True)
    ]
    counts = Counter(path[-1] for path in labels)
    names = [" ".join(map(str, path)) if path[1:] and counts[path[-1]] > 1 else path[-1] for path in labels]
    return names, last


def fill_merged_cells(rows: list[list[Any]], ranges: list[MergedRange], header: list[Any]) -> None:
    """Copy each range's value to its other cells, in place.

    A row with no value outside the range is left alone: it is a heading, a footnote, or spacing within one
    patient's row. So is a column with no name, which only widens its neighbour.
    """
    value_counts = [len(row) - row.count(None) for row in rows] if ranges else []
    for merged in ranges:
        left = merged.columns.start
        value = rows[merged.rows.start][left]
        columns = [column for column in merged.columns if column == left or header[column] is not None]
        for index in merged.rows:
            if value_counts[index] > int(index == merged.rows.start and value is not None):
                for column in columns:
                    rows[index][column] = value


def read_ods_corners(content: bytes, sheet_name: str) -> list[Corners]:
    """Read the merged ranges of an OpenDocument sheet, which python-calamine does not report."""
    corners = []
    is_selected = False
    row = 0
    with zipfile.ZipFile(io.BytesIO(content)) as archive, archive.open("content.xml") as file:
        for event, element in ElementTree.iterparse(file, ("start", "end")):
            if event == "start" and element.tag == f"{_ODS}table":
                is_selected = element.get(f"{_ODS}name") == sheet_name
            elif event == "end" and element.tag == f"{_ODS}table-row":
                if is_selected:
                    corners += _read_row_corners(element, row)
                    row += _get_count(element, "rows-repeated")
                element.clear()
    return corners


def _read_row_corners(row_element: ElementTree.Element, row: int) -> list[Corners]:
    corners = []
    column = 0
    for cell in row_element:
        last = (row + _get_count(cell, "rows-spanned") - 1, column + _get_count(cell, "columns-spanned") - 1)
        if last != (row, column):
            corners.append(((row, column), last))
        column += _get_count(cell, "columns-repeated")
    return corners


def _get_count(element: ElementTree.Element, attribute: str) -> int:
    return int(element.get(f"{_ODS}number-{attribute}", 1))


def _is_header_continuation(head: list[list[Any]], index: int, ranges: list[MergedRange]) -> bool:
    """Return whether row ``index`` names the columns under a group label, or shares a range with the row above."""
    row = head[index]
    for merged in ranges:
        if index - 1 not in merged.rows or is_blank(head[merged.rows.start][merged.columns.start]):
            continue
        if index in merged.rows:
            return True
        name_count = sum(not is_blank(row[column]) for column in merged.columns)
        is_title = all(map(is_blank, head[merged.rows.start][1:]))
        if name_count > 1 and not is_title and not has_number(row):
            return True
    return False
