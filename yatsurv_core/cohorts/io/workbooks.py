"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from collections.abc import Sequence

import pandas as pd
from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from yatsurv_core.cohorts.limits import check_bytes, check_shape
from yatsurv_core.cohorts.messages import ReadOptionError, format_list
from yatsurv_core.cohorts.names import normalize_name
from yatsurv_core.exceptions import InputError

from .layout import HEAD_ROWS, check_header, remove_non_data_rows
from .merged_cells import Corners, MergedRange, fill_merged_cells, read_merged_header, read_ods_corners
from .numbers import detect_decimal_mark
from .table import Table, make_column_names, make_table

# A sheet's cells arrive as Python objects, which take far more memory than a column.
_MAX_SHEET_ELEMENTS = 40_000_000
_LAST_CELL = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')


def open_workbook(content: bytes) -> CalamineWorkbook:
    """Open a workbook, having checked that it unpacks to no more than the limits."""
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_bytes(sum(member.file_size for member in archive.infolist()), unpacked=True)
            for member in archive.infolist():
                with archive.open(member) as file:
                    _check_extent(file.read(4096))
                    # Reading to the end proves the size that the archive claims.
                    while file.read(2**20):
                        pass
    return CalamineWorkbook.from_filelike(io.BytesIO(content))


def list_visible_sheets(workbook: CalamineWorkbook) -> list[str]:
    visible_worksheet = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    return [
        sheet.name for sheet in workbook.sheets_metadata if (sheet.typ, sheet.visible) == visible_worksheet
    ]


def read_workbook(name: str, content: bytes, sheet: str | None, expected: Sequence[object]) -> Table:
    """Read ``sheet``, or else the only one that has the ``expected`` columns."""
    workbook = open_workbook(content)
    if sheet is not None and sheet not in workbook.sheet_names:
        raise InputError(f"There is no sheet '{sheet}'. The sheets are {format_list(workbook.sheet_names)}.")
    titles = list_visible_sheets(workbook) if sheet is None else [sheet]
    sheets = (_load_sheet(workbook, title) for title in titles)
    non_empty = [candidate for candidate in sheets if candidate.height]
    if not non_empty:
        raise InputError("The sheet is empty." if sheet else "The workbook is empty.")
    candidates = (
        non_empty
        if len(non_empty) == 1
        else [candidate for candidate in non_empty if _has_columns(candidate, expected)]
    )
    if len(candidates) != 1:
        choices = format_list([candidate.name for candidate in candidates or non_empty])
        raise ReadOptionError(f"The workbook has several sheets: {choices}. Say which to read.", "sheet")
    worksheet = candidates[0]
    notes = (f"Only the sheet '{worksheet.name}' was read.",) if len(non_empty) > 1 else ()
    try:
        corners = worksheet.merged_cell_ranges
    except MergedCellsNotSupported:
        corners = read_ods_corners(content, worksheet.name)
    frame, footer_notes = remove_non_data_rows(_read_cells(worksheet, corners))
    # Cells that are numbers have no mark. Only numbers stored as text can be in doubt.
    mark = detect_decimal_mark(
        [cell for cell in frame.iloc[:HEAD_ROWS].to_numpy().flat if isinstance(cell, str)]
    )
    decimal = "." if mark == "." else None
    return make_table(name, frame, decimal=decimal, point_is_decimal=mark != ",", notes=notes + footer_notes)


def _load_sheet(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # OpenDocument
        return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _check_extent(head: bytes) -> None:
    """Check the dimensions in the ``head`` of a sheet's XML. Calamine allocates every cell within them."""
    match = _LAST_CELL.search(head)
    if not match:
        return
    letters, digits = match.groups()
    column_count = sum(26**power * (letter - ord("A") + 1) for power, letter in enumerate(reversed(letters)))
    if column_count * int(digits) > _MAX_SHEET_ELEMENTS:
        raise InputError(
            f"A sheet reaches to cell {(letters + digits).decode()}, and the limit is "
            f"{_MAX_SHEET_ELEMENTS:,} cells. Delete the rows and columns outside the table, or save it as CSV."
        )


def _has_columns(sheet: CalamineSheet, expected: Sequence[object]) -> bool:
    head = sheet.to_python(nrows=HEAD_ROWS)
    return set(map(normalize_name, expected)) <= {normalize_name(cell) for row in head for cell in row}


def _read_cells(sheet: CalamineSheet, corners: list[Corners]) -> pd.DataFrame:
    """Return the rows below the header, indexed by their row numbers in the sheet."""
    check_shape(sheet.height, sheet.width)
    rows = sheet.to_python(empty_as_none=True)
    # ``rows`` spans only the cells with values, while a range counts from A1 and may extend past them.
    row_offset, column_offset = sheet.start or (0, 0)
    ranges = [
        MergedRange(
            range(top - row_offset, min(bottom - row_offset + 1, sheet.height)),
            range(left - column_offset, min(right - column_offset + 1, sheet.width)),
        )
        for (top, left), (bottom, right) in corners
        if 0 <= top - row_offset < sheet.height and 0 <= left - column_offset < sheet.width
    ]
    header, header_index = read_merged_header(rows, ranges)
    header_number = row_offset + header_index + 1
    check_header(header, header_number)
    fill_merged_cells(rows, [merged for merged in ranges if merged.rows.start > header_index], header)
    index = pd.RangeIndex(header_number + 1, row_offset + len(rows) + 1)
    return pd.DataFrame(rows[header_index + 1 :], index, make_column_names(header))
