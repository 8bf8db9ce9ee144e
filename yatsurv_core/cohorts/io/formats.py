"""Opening a user's file in any supported format. Everything happens in memory."""

import gzip
import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePath
from typing import BinaryIO

from narwhals.typing import IntoFrame

from yatsurv_core.cohorts import limits
from yatsurv_core.cohorts.messages import ReadOptionError
from yatsurv_core.exceptions import InputError

from .columnar import read_data_frame, read_parquet
from .delimited import read_delimited
from .statistical import read_statistical
from .table import Table
from .workbooks import list_visible_sheets, open_workbook, read_workbook

type Source = str | os.PathLike[str] | BinaryIO | IntoFrame | Table

_WORKBOOKS = ("xlsx", "xlsm", "xlsb", "xls", "ods")
_PARQUET = ("parquet", "pq")
_STATISTICAL = {"sas7bdat": "sas7bdat", "xpt": "xport", "sav": "sav", "zsav": "sav", "dta": "dta"}
_UNSUPPORTED = ("json", "jsonl", "xml", "html", "pdf", "zip", "rds", "rda", "rdata", "h5", "pkl", "feather")
FILE_EXTENSIONS = ("csv", "tsv", "txt", "dat", "gz", *_WORKBOOKS, *_PARQUET, *_STATISTICAL)


def open_table(
    source: Source,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    expected: Sequence[object] = (),
) -> Table:
    """Read the cells of ``source``. In a workbook, the ``expected`` column names identify the sheet."""
    if decimal not in (None, ".", ","):
        raise ReadOptionError(f"The decimal mark must be '.' or ',', not {decimal!r}.", "decimal")
    if isinstance(source, Table):
        table = source
    elif isinstance(source, str | os.PathLike | io.IOBase):
        table = _parse_file(*_read_bytes(source), sheet, encoding, expected)
    else:
        table = read_data_frame(source, expected)
    if not len(table.frame):
        raise InputError("The table has column names but no rows.")
    return replace(table, decimal=decimal) if decimal else table


def list_sheet_names(source: BinaryIO) -> list[str]:
    """List the visible sheets of a workbook. Any other file has none."""
    path, content = _read_bytes(source)
    with _convert_parser_errors(path):
        return list_visible_sheets(open_workbook(content)) if _get_extension(path) in _WORKBOOKS else []


def _read_bytes(source: str | os.PathLike[str] | BinaryIO) -> tuple[PurePath, bytes]:
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        if not path.exists() or path.is_dir():
            raise InputError(f"There is no file '{source}'.")
        with path.open("rb") as file:
            return _read_bytes(file)
    if isinstance(source, io.TextIOBase):
        raise InputError("The file was opened in text mode. Open it in binary mode, or give its path.")
    byte_count = limits.MAX_BYTES + 1
    if source.seekable():
        byte_count = source.seek(0, os.SEEK_END)
        limits.check_bytes(byte_count)
        source.seek(0)
    content = source.read(byte_count)
    limits.check_bytes(len(content))
    return PurePath(str(getattr(source, "name", "cohort"))), content


def _get_extension(path: PurePath) -> str:
    return path.suffix.lower().removeprefix(".")


def _parse_file(
    path: PurePath, content: bytes, sheet: str | None, encoding: str | None, expected: Sequence[object]
) -> Table:
    if _get_extension(path) == "gz":
        with _convert_parser_errors(path), gzip.open(io.BytesIO(content)) as file:
            content = file.read(limits.MAX_BYTES + 1)
        limits.check_bytes(len(content), unpacked=True)
        path = PurePath(path.stem)
    if not content:
        raise InputError("The file is empty.")
    extension = _get_extension(path)
    if extension in _UNSUPPORTED:
        raise InputError(f"A .{extension} file cannot be read. Save it as CSV, Excel or Parquet.")
    with _convert_parser_errors(path):
        if extension in _WORKBOOKS:
            return read_workbook(path.stem, content, sheet, expected)
        if extension in _PARQUET:
            return read_parquet(path.stem, content)
        if extension in _STATISTICAL:
            return read_statistical(path.stem, content, _STATISTICAL[extension], encoding)
    return read_delimited(path.stem, content, encoding=encoding)


@contextmanager
def _convert_parser_errors(path: PurePath) -> Iterator[None]:
    """Raise ``InputError`` for a corrupt file, for which each library has different exceptions."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"'{path.name}' is damaged, locked with a password, or not in the format that its name says. "
            f"Save it again, or as CSV. The reader said: {str(error)[:200]}"
        ) from error
