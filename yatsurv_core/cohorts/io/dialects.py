"""Detecting the separator of a text file, and converting its rows to standard CSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from yatsurv_core.exceptions import InputError

from .layout import find_header, has_number, is_blank

if TYPE_CHECKING:
    from _csv import Reader

SPACE = " "
UNCLOSED_QUOTE_MESSAGE = "The file cannot be split into rows. Look for an unclosed quotation."

_SEPARATORS = "\t;|,"
_QUOTED = re.compile(r'"[^"]*"')
# Every quotation mark opens a cell, closes one, or is doubled inside one.
_STANDARD_QUOTING = re.compile(rb'(?:[^"]++|(?<![^\s,;|])"(?:[^"]++|"")*+"(?![^\s,;|]))*+')
_ESCAPED_QUOTE = re.compile(rb'(?<!\\)((?:\\\\)*)\\"')
# R does not quote a timestamp, even where spaces separate the cells.
_TIMESTAMP_SPACE = re.compile(r"(?<=\d{4}-\d\d-\d\d) (?=\d\d:\d\d)")


class Record(NamedTuple):
    """The cells of one row, and the number of the line on which it ends."""

    cells: list[str]
    last_line: int


def detect_layout(lines: list[str]) -> tuple[str, list[Record], int]:
    """Return the separator of a file's first ``lines``, their records, and the index of the header."""
    candidates = {separator: _split_records(lines, separator) for separator in _SEPARATORS}
    separator = max(candidates, key=lambda candidate: _count_regular_rows(candidates[candidate]))
    if not _count_regular_rows(candidates[separator]):
        separator = ","
    records = candidates[separator]
    # Spaces also occur within cells, so they separate only if they give as many columns and a header of their own.
    words = _split_records(lines, SPACE)
    if _get_modal_width(words) >= max(_get_modal_width(records), 2):
        header_index = _find_space_header(words, lines)
        if header_index is not None:
            return SPACE, words, header_index
    return separator, records, find_header([record.cells for record in records])


def convert_escaped_quotes(content: bytes) -> bytes:
    """Double each backslash-escaped quotation mark, unless ``content`` is already valid with standard quoting."""
    if b"\\" not in content or b'\\"' not in content or _STANDARD_QUOTING.fullmatch(content):
        return content
    converted = _ESCAPED_QUOTE.sub(rb'\1""', content)
    if not _STANDARD_QUOTING.fullmatch(converted):
        line_number = content.count(b"\n", 0, content.index(b'\\"')) + 1
        raise InputError(
            f"Line {line_number} has a backslash before a quotation mark, but the file's quotation marks do not "
            'pair up. Enclose each cell that holds one in quotation marks, and write it as "".'
        )
    return converted


def has_padded_quote(content: bytes, separator: str) -> bool:
    """Return whether spaces precede the opening quotation mark of any cell."""
    # The substring searches are much faster than the pattern, and exclude most files.
    if b'"' not in content or b' "' not in content:
        return False
    return re.search(f'[{separator}\r\n] +"'.encode(), content) is not None


def remove_padding(body: memoryview, separator: str) -> memoryview:
    """Remove the spaces that Arrow's parser does not skip: in runs of separators, and before an opening quote."""
    lines = io.TextIOWrapper(io.BytesIO(body), "utf-8", newline="")
    # A comment is kept as one cell, since it may have as many words as the table has columns.
    rows = ([SPACE.join(cells)] if cells[:1] == ["#"] else cells for cells in _make_reader(lines, separator))
    output = io.StringIO()
    try:
        csv.writer(output, delimiter=separator).writerows(rows)
    except csv.Error:
        raise InputError(UNCLOSED_QUOTE_MESSAGE) from None
    return memoryview(output.getvalue().encode())


def _make_reader(lines: Iterable[str], separator: str) -> Reader:
    lines = (line.removeprefix("\ufeff") for line in lines)
    if separator == SPACE:
        lines = (_TIMESTAMP_SPACE.sub("T", line.replace("\t", SPACE).strip()) + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _split_records(lines: list[str], separator: str) -> list[Record]:
    reader = _make_reader(lines, separator)
    records: list[Record] = []
    with suppress(csv.Error):  # A cell too long for that module. The rows before it show the layout.
        records.extend(Record(cells, reader.line_num) for cells in reader)
    return records


def _count_regular_rows(records: list[Record]) -> int:
    """Count the rows that share the most common number of cells, above one."""
    widths = Counter(len(record.cells) for record in records if len(record.cells) > 1)
    return max(widths.values(), default=0)


def _get_modal_width(records: list[Record]) -> int:
    widths = Counter(len(record.cells) for record in records if record.cells)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _find_space_header(records: list[Record], lines: list[str]) -> int | None:
    """Return the index of the last row above the first patient, if only spaces separate its names.

    A title can have as many words as the table has columns, so fullness does not identify the header.
    """
    width = _get_modal_width(records)
    header_index = None
    header_fits = False
    for index, (cells, last_line) in enumerate(records):
        is_comment = bool(cells) and cells[0].startswith("#")
        is_patient = has_number(cells) and not is_comment
        if header_index is not None and is_patient and len(cells) == width:
            header = records[header_index]
            header_line = _QUOTED.sub("", lines[header.last_line - 1].strip())
            patient_line = _QUOTED.sub("", lines[last_line - 1].strip())
            # A comma between digits is a decimal mark.
            has_other_separator = re.search(f"[{_SEPARATORS}]", header_line) or re.search(
                r"[\t;|]|,\D", patient_line
            )
            return None if has_other_separator or len(header.cells) < 2 else header_index
        if not all(map(is_blank, cells)) and not (header_fits and (is_patient or is_comment)):
            header_index = index
            header_fits = len(cells) in (width - 1, width) and not is_comment
    return None
