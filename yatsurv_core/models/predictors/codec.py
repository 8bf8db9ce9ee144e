"""Convert columns to floats and back, for external models that must be given their original columns."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from yatsurv_core.exceptions import InputError
from yatsurv_core.preprocessing import to_numbers

_levels_lock = threading.Lock()


class ColumnCodec:
    """Encodes a number as itself, and any other value as its index among the values seen so far."""

    def __init__(self, column: pd.Series) -> None:
        self._name = column.name
        self._dtype = column.dtype
        self._levels = pd.Index([False, True] if column.dtype == np.bool_ else [], dtype=object)

    @property
    def is_number(self) -> bool:
        """Whether the code is the value itself."""
        return self._dtype.kind in "iuf" or self._dtype == np.bool_

    def encode(self, values: pd.Series) -> np.ndarray:
        """Return the float code of each of ``values``."""
        if self._dtype.kind in "iuf":
            return to_numbers(values)
        if isinstance(self._dtype, pd.CategoricalDtype):
            codes = self._dtype.categories.get_indexer(values.astype(object))
            unknown = values[(codes < 0) & values.notna().to_numpy()]
            if len(unknown):
                raise make_unknown_level_error(unknown.iloc[0], self._name, list(self._dtype.categories))
            return codes.astype(np.float64)
        labels = pd.Index(values.astype(object).where(values.notna(), np.nan), dtype=object)
        with _levels_lock:
            new_levels = labels[~labels.isin(self._levels)].unique()
            self._levels = pd.Index([*self._levels, *new_levels], dtype=object)
            return self._levels.get_indexer(labels).astype(np.float64)

    def decode(self, codes: np.ndarray) -> Any:
        """Return the values of ``codes``, in the column's original dtype wherever it can hold them."""
        if self._dtype.kind in "iuf":
            is_integer = self._dtype.kind != "f" and bool((codes == np.rint(codes)).all())
            return codes.astype(np.int64) if is_integer else codes
        if isinstance(self._dtype, pd.CategoricalDtype):
            return pd.Categorical.from_codes(codes.astype(np.intp), dtype=self._dtype)
        return pd.Series(self._levels).infer_objects().array.take(codes.astype(np.intp))


def make_unknown_level_error(level: object, variable: object, levels: Sequence[object]) -> InputError:
    """Return the error for a ``level`` that is not among the ``levels`` of ``variable``."""
    return InputError(
        f"'{level}' is not a level of '{variable}'. Use one of: {', '.join(map(str, levels[:12]))}."
    )
