"""Parquet files and in-memory data frames, whose columns already have names and types."""

from collections.abc import Sequence
from typing import Any

import narwhals
import pandas as pd
import pyarrow as pa

from yatsurv_core.cohorts import limits
from yatsurv_core.cohorts.names import make_natural_sort_key, normalize_text
from yatsurv_core.exceptions import InputError

from .table import Table, describe_nested_column, make_table


def read_data_frame(source: Any, expected: Sequence[object]) -> Table:
    """Read a data frame of any library. A pandas index level in ``expected`` becomes a column."""
    if isinstance(source, pd.DataFrame):
        levels = [name for name in source.index.names if name in expected and name not in source.columns]
        return make_table("cohort", source.reset_index(levels) if levels else source, from_file=False)
    if not isinstance(source, pa.Table):  # narwhals rejects the repeated names that Arrow allows.
        wrapped = narwhals.from_native(source, pass_through=True)
        if not isinstance(wrapped, narwhals.DataFrame | narwhals.LazyFrame):
            raise InputError("A cohort is read from a path, a data frame or a file opened in binary mode.")
        source = wrapped.lazy().collect().to_arrow()
    frame, column_errors = _convert_to_pandas(source, source.schema)
    # A Polars Categorical lists its levels in order of appearance, which would make the reference level arbitrary.
    _sort_categories(
        frame, [name for name, dtype in frame.dtypes.items() if dtype == "category" and not dtype.ordered]
    )
    return make_table("cohort", frame, column_errors, from_file=False)


def read_parquet(name: str, content: bytes) -> Table:
    from pyarrow import parquet

    metadata = parquet.read_metadata(pa.BufferReader(content))
    limits.check_shape(metadata.num_rows, metadata.num_columns)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    limits.check_bytes(sum(group.total_byte_size for group in groups), unpacked=True)
    schema = metadata.schema.to_arrow_schema()
    # Text stays packed as a dictionary, since one long value may be repeated in every row.
    file = parquet.ParquetFile(pa.BufferReader(content), read_dictionary=range(metadata.num_columns))
    flat_names = dict.fromkeys(field.name for field in schema if not pa.types.is_nested(field.type))
    frame, column_errors = _convert_to_pandas(file.read(list(flat_names)), schema)
    _sort_categories(frame, [field.name for field in schema if not pa.types.is_dictionary(field.type)])
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    return make_table(name, frame, column_errors)


def _convert_to_pandas(table: pa.Table, schema: pa.Schema) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return the columns of ``table`` that pandas can hold, and name -> error for the rest of ``schema``."""
    errors = {
        field.name: describe_nested_column(field.name) for field in schema if pa.types.is_nested(field.type)
    }
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_temporal(column.type):
            try:
                column.to_pandas(date_as_object=False)
            except (pa.ArrowException, ValueError, KeyError) as error:
                errors[name] = f"'{name}' holds a date or time that cannot be converted: {error}"
    readable = [index for index, name in enumerate(table.column_names) if name not in errors]
    frame = table.select(readable).to_pandas(date_as_object=False)
    return frame, {normalize_text(name): error for name, error in errors.items()}


def _sort_categories(frame: pd.DataFrame, names: Sequence[object]) -> None:
    """Sort, in place, the levels of each categorical column in ``names``."""
    selected = set(names)
    for index, (name, column) in enumerate(frame.items()):
        if column.dtype == "category" and name in selected:
            levels = sorted(column.cat.categories, key=make_natural_sort_key)
            frame.isetitem(index, column.cat.reorder_categories(levels))
