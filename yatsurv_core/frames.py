"""Conversion of any table of covariates to a pandas DataFrame."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import narwhals
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from yatsurv_core.exceptions import InputError

_MAX_LISTED_COLUMNS = 20

type Covariates = pd.DataFrame | ArrayLike
"""A data frame of any library, matched by name; or an array or sparse matrix, matched by position."""


def to_list(values: Any) -> list[Any]:
    """Convert None, one value or an iterable of values to a list. A string is one value."""
    if values is None:
        return []
    if isinstance(values, Iterable) and not isinstance(values, str):
        return list(values)
    return [values]


def has_column_names(X: Any) -> bool:
    """Test whether the columns of ``X`` have names."""
    if isinstance(X, np.ndarray):
        return X.dtype.names is not None
    if isinstance(X, pd.DataFrame | pd.Series):
        return True
    return isinstance(narwhals.from_native(X, pass_through=True), narwhals.DataFrame | narwhals.LazyFrame)


def to_data_frame(X: Any) -> pd.DataFrame:
    """Convert ``X`` to a DataFrame with distinct column names. A Series is one patient."""
    if isinstance(X, pd.Series):
        return X.to_frame().T.infer_objects()
    if not has_column_names(X):
        if np.ndim(X) != 2:
            raise InputError("X must be a data frame or a two-dimensional array, with one row per patient.")
        return pd.DataFrame(X.toarray() if issparse(X) else X)
    if isinstance(X, np.ndarray):
        return pd.DataFrame(X)
    if not isinstance(X, pd.DataFrame):
        return narwhals.from_native(X).lazy().collect().to_pandas()
    if X.columns.has_duplicates:
        raise InputError(f"Column '{X.columns[X.columns.duplicated()][0]}' appears twice. Rename one.")
    return X


def select_columns(X: Covariates, names: Sequence[Hashable]) -> pd.DataFrame:
    """Select the columns ``names`` of ``X``, in that order. Unnamed columns are matched by position."""
    frame = to_data_frame(X)
    if not has_column_names(X):
        if frame.shape[1] != len(names):
            raise InputError(f"Expected {len(names)} columns, but X has {frame.shape[1]}.")
        return frame.set_axis(names, axis=1)
    if frame.columns.tolist() == names:
        return frame
    missing_names = [name for name in names if name not in frame.columns]
    if missing_names:
        name_list = ", ".join(map(repr, missing_names[:_MAX_LISTED_COLUMNS]))
        if len(missing_names) > _MAX_LISTED_COLUMNS:
            name_list += f" and {len(missing_names) - _MAX_LISTED_COLUMNS:,} more"
        raise InputError(
            f"The model needs {name_list}, which the table lacks. "
            "Add or rename those columns; a value that is unknown may be left empty."
        )
    return frame[names]
