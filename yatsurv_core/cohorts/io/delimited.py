"""Delimited text files, read with every cell as text."""

import io
import itertools

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from yatsurv_core.cohorts.limits import MAX_ROWS, check_shape
from yatsurv_core.cohorts.messages import ReadOptionError, format_list
from yatsurv_core.exceptions import InputError

from . import dialects
from .encoding import decode_text, detect_encoding
from .layout import HEAD_ROWS, check_header, describe_skipped_rows, is_footnote, remove_non_data_rows
from .name_patterns import is_serial_name
from .numbers import detect_decimal_mark
from .table import TEXT, Table, get_arrow_cells, make_column_names, make_table

# A row should fit in one block. This leaves 160 bytes for each cell of the widest table.
_BLOCK_BYTES = 4 * 2**20


def read_delimited(name: str, content: bytes, *, encoding: str | None = None) -> Table:
    """Find the separator and the header, and read the rows below it."""
    notes: tuple[str, ...] = ()
    if not encoding:
        encoding, notes = detect_encoding(content)
    content = decode_text(content, encoding).removeprefix("\ufeff").encode()
    if b"\0" in content[:100]:
        raise ReadOptionError(
            "The file is not plain text. Check its file extension, or name its encoding.", "encoding"
        )
    content = dialects.convert_escaped_quotes(content)
    start = io.StringIO(content[:_BLOCK_BYTES].decode(errors="ignore"), newline="")
    lines = list(itertools.islice(start, HEAD_ROWS))
    separator, records, header_index = dialects.detect_layout(lines)
    header, header_line = records[header_index]
    first_rows = [record.cells for record in records[header_index + 1 :]]
    body_start = sum(len(line.encode()) for line in lines[:header_line])
    if body_start == len(content):
        raise InputError("The file has column names but no rows below them.")
    first_line = "".join(lines[header_line : header_line + 1])
    header = _align_header(header, first_rows, lines[header_line - 1], first_line.strip())
    check_shape(0, len(header))
    check_header(header, header_index + 1)
    body = memoryview(content)[body_start:]
    if separator == dialects.SPACE or dialects.has_padded_quote(content, separator):
        body = dialects.remove_padding(body, separator)
    frame, row_notes = _read_rows(body, make_column_names(header), separator, first_row=header_index + 2)
    if b'"' in content:
        _check_unclosed_quotes(frame, separator)
    decimal = detect_decimal_mark([cell for cells in first_rows for cell in cells])
    return make_table(
        name, frame, decimal=decimal, point_is_decimal=separator == ",", notes=notes + row_notes
    )


def _align_header(header: list[str], rows: list[list[str]], header_line: str, first_line: str) -> list[str]:
    """Fit ``header`` to ``rows`` that have one cell fewer or more: a trailing separator, or a row name.

    ``header_line`` and ``first_line`` are the header and the first row as the file has them, with their quoting.
    """
    rows = [cells for cells in rows[: HEAD_ROWS // 4] if len(cells) > 1]
    rows = [cells for cells in rows if not is_footnote(cells)] or rows
    widths = {len(cells) for cells in rows}
    if widths == {len(header) - 1} and not header[-1].strip():
        return header[:-1]
    if widths == {len(header) - 1} and header[0] == "#":  # As numpy.savetxt writes it.
        return header[1:]
    if widths != {len(header) + 1}:
        return header
    row_names = [cells[0] for cells in rows]
    is_numbered = any(row_names == [str(first + index) for index in range(len(rows))] for first in (0, 1))
    # R's write.table quotes the header and the row names, but no number.
    is_r_style = header_line[:1] == first_line[:1] == '"' and first_line.count('"') <= 2 * len(header)
    if not any(cells[-1].strip() for cells in rows) and not (is_r_style and first_line.endswith('"')):
        # Quoted row numbers before an empty last column look the same as ids before a trailing separator.
        return header if is_r_style and is_numbered else [*header, ""]
    if is_r_style and len(set(row_names)) == len(rows):
        return ["", *header]
    # Under "id" the numbers may be the ids themselves, with a nameless column at the far end.
    are_ids = is_serial_name(header[0]) and not any(map(str.isalpha, rows[0][1]))
    return ["", *header] if is_numbered and len(rows) > 2 and not are_ids else header


def _read_rows(
    body: memoryview, names: list[str], separator: str, *, first_row: int
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Return the patients' rows, indexed by their row numbers in the file, and warnings about skipped rows."""
    skipped: dict[int, arrow_csv.InvalidRow] = {}

    def skip_row(row: arrow_csv.InvalidRow) -> str:
        skipped[row.number + first_row - 1] = row
        is_text = _is_comment(row) or is_footnote(row.text.split(separator))
        return "skip" if is_text and len(skipped) <= MAX_ROWS else "error"

    # Arrow needs distinct names, and ``names`` may repeat.
    schema = pa.schema((str(index), pa.large_string()) for index in range(len(names)))
    read_options = arrow_csv.ReadOptions(
        column_names=schema.names, use_threads=False, block_size=_BLOCK_BYTES
    )
    parse_options = arrow_csv.ParseOptions(
        delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=skip_row
    )
    convert_options = arrow_csv.ConvertOptions(
        column_types=schema, null_values=[""], strings_can_be_null=True, check_utf8=False
    )
    batches = []
    row_count = 0
    try:
        for batch in arrow_csv.open_csv(pa.py_buffer(body), read_options, parse_options, convert_options):
            batches.append(batch)
            row_count += len(batch)
            check_shape(row_count - HEAD_ROWS, len(names))
    except pa.ArrowInvalid:
        _check_row_widths(skipped, separator)
        raise InputError(dialects.UNCLOSED_QUOTE_MESSAGE) from None
    frame = pa.Table.from_batches(batches, schema).to_pandas(types_mapper=lambda _: TEXT)
    frame.columns = pd.Index(names)
    skipped_indices = [row.number - 1 for row in skipped.values()]
    frame.index = np.delete(np.arange(row_count + len(skipped)), skipped_indices) + first_row
    frame, notes = remove_non_data_rows(frame)
    # Footnotes begin after a blank row. Any earlier row of another width may be an incomplete patient.
    footer_start = frame.index[-1] + 2 if len(frame) else np.inf
    _check_row_widths({number: row for number, row in skipped.items() if number < footer_start}, separator)
    if text_rows := [number for number, row in skipped.items() if any(map(str.isalnum, row.text))]:
        notes = (describe_skipped_rows(text_rows), *notes)
    return frame, notes


def _is_comment(row: arrow_csv.InvalidRow) -> bool:
    return row.text.startswith("#") or (row.actual_columns == 1 and not row.text.strip().isdecimal())


def _check_row_widths(rows: dict[int, arrow_csv.InvalidRow], separator: str) -> None:
    """Raise for the first of ``rows`` (row number -> row of the wrong width) that is not a comment."""
    for number, row in rows.items():
        if not _is_comment(row):
            remedy = (
                "Write NA for a missing value"
                if separator == dialects.SPACE
                else "Give every row one cell per column"
            )
            raise InputError(
                f"Row {number} has {row.actual_columns} cells, but the header has {row.expected_columns}. "
                f"{remedy}, and put quotation marks around a cell that holds {separator!r}. "
                f"The row is {format_list([row.text])}."
            ) from None


def _check_unclosed_quotes(frame: pd.DataFrame, separator: str) -> None:
    """Raise if a cell contains a whole row, as the rows after an unclosed quotation mark become one cell."""
    row_pattern = rf"[\r\n]([^\r\n{separator}]*[{separator}]){{{min(frame.shape[1] - 1, 200)}}}"
    for name, column in frame.items():
        cells = get_arrow_cells(column)
        long_indices = np.flatnonzero(
            pc.fill_null(pc.greater(pc.binary_length(cells), frame.shape[1]), False)
        )
        invalid_indices = long_indices[
            pc.match_substring_regex(cells.take(long_indices), row_pattern).to_numpy()
        ]
        if len(invalid_indices):
            raise InputError(
                f"In column '{name}', row {frame.index[invalid_indices[0]]}, a quotation mark encloses the rows below. "
                "Close it or remove it."
            )
