"""Encode a table of covariates as a numeric matrix, with every parameter learned from training rows."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from yatsurv_core.cohorts import MAX_ENCODED_COLUMNS, ReadOptions, compute_max_encoded_columns
from yatsurv_core.exceptions import InputError
from yatsurv_core.frames import Covariates, select_columns, to_data_frame

from .disclosure import DisclosureControl
from .tick_boxes import find_blank_level, normalise_tick_box
from .variables import (
    CategoricalVariable,
    NumericBlock,
    NumericVariable,
    Scaling,
    Variable,
    fit_variable,
    is_among,
)

# A fit holds about five copies of the encoded matrix, so this keeps a small file from needing over 4 GB.
_MAX_INDICATOR_ELEMENTS = 100_000_000
# Up to here, taking a column from pandas costs more than encoding it, so all numbers are encoded at once.
_MAX_BLOCK_ENCODING_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Encoder:
    """Encodes each variable separately, so a block of encoded columns can be swapped between patients."""

    variables: tuple[Variable, ...]
    reading: ReadOptions = field(default_factory=ReadOptions)

    @cached_property
    def names(self) -> list[str | int]:
        return [variable.name for variable in self.variables]

    @property
    def column_names(self) -> list[str]:
        return [name for variable in self.variables for name in variable.column_names]

    @cached_property
    def width(self) -> int:
        """The number of encoded columns."""
        return sum(variable.width for variable in self.variables)

    @property
    def column_scales(self) -> np.ndarray:
        """The divisor of each z-scored column. A coefficient divided by it is per unit or per level."""
        return np.concatenate(
            [
                [variable.sd] if isinstance(variable, NumericVariable) else variable.scale
                for variable in self.variables
            ]
        )

    @cached_property
    def blocks(self) -> list[slice]:
        """Each variable's encoded columns."""
        ends = np.cumsum([variable.width for variable in self.variables]).tolist()
        return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]

    @cached_property
    def variable_indices(self) -> np.ndarray:
        """For each encoded column, the index of its variable."""
        return np.repeat(np.arange(len(self.variables)), [variable.width for variable in self.variables])

    @property
    def columns_by_width(self) -> np.ndarray:
        """The encoded columns in an order that keeps a category rather than a number that repeats it."""
        return np.argsort(
            [-variable.width for variable in self.variables for _ in range(variable.width)], kind="stable"
        )

    @property
    def notes(self) -> tuple[str, ...]:
        """Warnings about the encoding, for a reader of the model's results."""
        return tuple(
            f"'{variable.name}' has values far from all others. Anything outside {variable.low:.4g} to "
            f"{variable.high:.4g} is treated as the nearer of those two; check it for typing errors."
            for variable in self.variables
            if isinstance(variable, NumericVariable) and variable.capped
        )

    def select_columns(self, X: Covariates) -> pd.DataFrame:
        """Return the training variables of ``X``, with the training file's codes for missing values as NaN."""
        frame = select_columns(X, self.names)
        missing_masks = {}
        for name in self.names:
            if codes := self.reading.get_missing_codes(name):
                mask = is_among(frame[name], codes)
                if mask.any():
                    missing_masks[name] = mask
        if missing_masks or self._tick_boxes:
            frame = frame.copy(deep=False)
        for name, mask in missing_masks.items():
            frame[name] = frame[name].mask(mask)
        # An empty tick box is a level of its own, as it was in training, and not a missing value.
        for variable in self._tick_boxes:
            frame[variable.name] = normalise_tick_box(variable, frame[variable.name])
        return frame

    @cached_property
    def _tick_boxes(self) -> list[CategoricalVariable]:
        categories = (variable for variable in self.variables if isinstance(variable, CategoricalVariable))
        return [variable for variable in categories if find_blank_level(variable) is not None]

    def check_not_recoded(self, frame: pd.DataFrame) -> None:
        """Reject selected columns in which a category has values, but none that the model knows."""
        for variable in self.variables:
            if isinstance(variable, CategoricalVariable) and variable.is_recoded(frame[variable.name]):
                raise InputError(
                    f"No value of '{variable.name}' is a level that the model knows. Recode it to "
                    f"{', '.join(map(str, variable.levels[:10]))}, or leave it empty where it is unknown."
                )

    def transform(self, X: Covariates) -> np.ndarray:
        """Return a float64 matrix of shape ``(patients, encoded columns)``, with missing values imputed."""
        frame = self.select_columns(X)
        encoded = np.empty((len(frame), self.width))
        remaining_indices = np.arange(len(self.variables))
        numbers = self._read_numeric_block(frame)
        if numbers is not None:
            encoded[:, self._numeric_block.columns] = self._numeric_block.encode(numbers)
            remaining_indices = np.setdiff1d(remaining_indices, self._numeric_block.variable_indices)
        for index in remaining_indices:
            variable = self.variables[index]
            encoded[:, self.blocks[index]] = variable.encode(frame[variable.name])
        return encoded

    def _read_numeric_block(self, frame: pd.DataFrame) -> np.ndarray | None:
        """Return the numeric variables as one matrix, or None if they must be read and checked one at a time."""
        indices = self._numeric_block.variable_indices
        is_numeric = np.array([isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in frame.dtypes])
        if len(frame) > _MAX_BLOCK_ENCODING_ROWS or not is_numeric[indices].all():
            return None
        numbers = frame.iloc[:, indices].to_numpy(np.float64)
        return None if np.isinf(numbers).any() else numbers

    def undo_power_transform(self, encoded: np.ndarray) -> np.ndarray:
        """Return encoded rows with every number as it was before its Yeo-Johnson transform: a plain z-score."""
        columns = self._numeric_block.columns
        untransformed = encoded.copy()
        untransformed[:, columns] = self._numeric_block.undo_power_transform(encoded[:, columns])
        return untransformed

    @cached_property
    def _numeric_block(self) -> NumericBlock:
        return NumericBlock(self.variables, self.blocks)

    def transform_to_frame(self, X: Covariates) -> pd.DataFrame:
        """Return ``transform(X)`` with column names that any library accepts."""
        return pd.DataFrame(self.transform(X), columns=[f"x{column}" for column in range(self.width)])

    def inverse_transform(self, encoded: np.ndarray) -> pd.DataFrame:
        """Return the original variables, in their units. A category takes its nearest level."""
        pairs = zip(self.variables, self.blocks, strict=True)
        return pd.DataFrame({variable.name: variable.decode(encoded[:, block]) for variable, block in pairs})

    def flag_unseen(self, X: Covariates) -> pd.DataFrame:
        """Flag levels never seen in training, and other values of a variable that was constant there."""
        frame = self.select_columns(X)
        flags = {variable.name: variable.flag_unseen(frame[variable.name]) for variable in self.variables}
        return pd.DataFrame(flags, index=frame.index)


def fit_encoder(
    X: Covariates, scaling: Scaling, *, wide: bool = False, disclosure: DisclosureControl | None = None
) -> Encoder:
    """Learn imputation, levels and scales from these rows.

    ``wide`` allows more columns where rows are few. ``disclosure`` keeps single patients' values out of the result.
    """
    frame = to_data_frame(X)
    if frame.empty:
        raise InputError(f"X needs at least one patient and one covariate, but its shape is {frame.shape}.")
    variables = tuple(fit_variable(column, scaling, disclosure) for _, column in frame.items())
    widest = max(variables, key=lambda variable: variable.width)
    remedy = f"Drop '{widest.name}' or merge its levels." if widest.width > 1 else "Drop some covariates."
    width = sum(variable.width for variable in variables)
    max_wide_columns = compute_max_encoded_columns(len(frame), widest.width)
    max_columns = max_wide_columns if wide else MAX_ENCODED_COLUMNS
    if width > max_columns:
        if width <= max_wide_columns:
            remedy += f" The Yat and Coxnet models take {max_wide_columns:,}."
        raise InputError(f"X encodes to {width:,} columns, and the limit is {max_columns:,}. {remedy}")
    if len(frame) * (width - len(variables)) > _MAX_INDICATOR_ELEMENTS:
        raise InputError(
            f"The levels of X's categories, {widest.width:,} of them in '{widest.name}', take a column each. For "
            f"{len(frame):,} patients that passes the limit of {_MAX_INDICATOR_ELEMENTS:,} cells. {remedy}"
        )
    return Encoder(variables, ReadOptions.from_frame(frame))
