"""Table output: formatted values, and CSV that is safe from formula injection."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def to_csv(frame: pd.DataFrame) -> str:
    """Return ``frame`` as CSV, with its index if named. Text that would run as a formula gets a leading ``'``."""
    table = frame.reset_index(allow_duplicates=True) if any(frame.index.names) else frame.copy(deep=False)
    for index, dtype in enumerate(table.dtypes):
        if dtype.kind in "OU":
            table.isetitem(index, table.iloc[:, index].astype(object).map(_escape_formula))
    header = [_escape_formula(str(name)) for name in table.columns]
    return table.to_csv(index=False, header=header, lineterminator="\n")


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_PREFIXES) else cell


def format_value(value: object) -> str:
    """Format a covariate's value to three significant digits, or to its whole integer part if that is longer."""
    if pd.isna(value):
        return "missing"
    if isinstance(value, float | np.floating):
        return f"{value:.0f}" if 100 <= abs(float(value)) < 1e15 else f"{value:.3g}"
    return str(value)


def stack_frames(frames: Mapping[str, pd.DataFrame], name: str) -> pd.DataFrame:
    """Concatenate tables, indexed by their keys under ``name``."""
    return pd.concat(frames, names=[name]).droplevel(1)


def make_long_frame(axes: dict[str, Any], **values: np.ndarray) -> pd.DataFrame:
    """Build a table with one row per element of arrays whose dimensions are labelled by ``axes``."""
    sizes = [len(labels) for labels in axes.values()]
    axis_indices = np.indices(sizes, dtype=np.int32).reshape(len(sizes), -1)
    columns = {
        name: pd.Index(labels, tupleize_cols=False).to_numpy()[indices]
        for (name, labels), indices in zip(axes.items(), axis_indices, strict=True)
    }
    return pd.DataFrame(columns | {name: array.ravel() for name, array in values.items()})
