"""Size limits of a table."""

from yatsurv_core.exceptions import InputError

# A table is held in memory several times over while it is read and fitted.
MAX_BYTES = 500 * 2**20
# Twice the size that the benchmarks measure.
MAX_ROWS = 2_000_000
# A Cox fit's cost grows with the square of the columns.
MAX_ENCODED_COLUMNS = 5000
# With few rows, for a model whose cost is linear in the columns.
MAX_WIDE_COLUMNS = 25_000
# The widest table, plus its ids and outcomes.
MAX_COLUMNS = 26_000
# As many cells as the largest CSV file can hold. A compressed format could hold far more.
MAX_ELEMENTS = 250_000_000
# A fit holds about five copies of the encoded matrix, so this keeps a wide table within 2 GB.
_MAX_WIDE_ELEMENTS = 50_000_000


def compute_max_rows(column_count: int) -> int:
    """Return the limit on the rows of a table with ``column_count`` columns."""
    return min(MAX_ROWS, MAX_ELEMENTS // max(column_count, 1))


def compute_max_encoded_columns(row_count: int, level_count: int) -> int:
    """Return the limit on encoded columns, where the widest category has ``level_count`` levels."""
    if level_count > MAX_ENCODED_COLUMNS:  # Such a category is an id, and does not make the table wide.
        return MAX_ENCODED_COLUMNS
    return min(max(_MAX_WIDE_ELEMENTS // max(row_count, 1), MAX_ENCODED_COLUMNS), MAX_WIDE_COLUMNS)


def check_bytes(byte_count: int, *, unpacked: bool = False) -> None:
    if byte_count > MAX_BYTES:
        raise InputError(
            f"The file {'unpacks to' if unpacked else 'holds'} more than the limit of {MAX_BYTES / 2**20:,.0f} MB. "
            "Remove columns that you do not need, or take a sample of the rows."
        )


def check_shape(row_count: int, column_count: int) -> None:
    if row_count > MAX_ROWS:
        raise InputError(f"The table has more than the limit of {MAX_ROWS:,} rows. Take a sample of them.")
    if column_count > MAX_COLUMNS:
        raise InputError(
            f"The table has {column_count:,} columns. The limit is {MAX_COLUMNS:,} in a table, and "
            f"{MAX_WIDE_COLUMNS:,} encoded columns in a cohort. Remove those that you do not need."
        )
    if row_count * column_count > MAX_ELEMENTS:
        raise InputError(
            f"The table has more than the limit of {MAX_ELEMENTS:,} cells. Remove rows or columns."
        )
