"""A model's predictions at fixed times. Every explanation is arithmetic on a ``PredictionFunction``."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from yatsurv_core.exceptions import InputError
from yatsurv_core.runtime import make_batch_slices

Output = Literal["survival", "incidence", "cumulative_hazard", "risk"]
OUTPUT_LABELS: dict[Output, str] = {
    "survival": "Survival probability",
    "incidence": "Probability of the event",
    "cumulative_hazard": "Cumulative hazard",
    "risk": "Risk",
}

type ArrayFunction = Callable[[np.ndarray], np.ndarray]
type MaskedPrediction = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""A function of ``(background, masked_rows, masks)``, as ``PredictionFunction.predict_masked`` describes them."""

NATIVE_BATCH_ELEMENTS = 2**17
"""Array elements per batch for this library's models, whose arithmetic is fastest inside the CPU cache."""
EXTERNAL_BATCH_ELEMENTS = 2**21
"""Array elements per batch for external models, which have a large overhead per call."""

# The rounding error of a model in single precision.
_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class ColumnSums:
    """A function of a row ``x`` in the form ``finish(x @ linear + x**2 @ square)``.

    Both matrices have shape ``(columns, sums)``. Changing one column of ``x`` then costs one update per sum.
    """

    linear: np.ndarray
    square: np.ndarray
    finish: ArrayFunction

    @property
    def width(self) -> int:
        """The number of sums."""
        return self.linear.shape[1]

    def compose(self, outer: ArrayFunction) -> Self:
        """Return the function whose result is ``outer`` of this one's."""
        return replace(self, finish=lambda sums: outer(self.finish(sums)))


@dataclass(frozen=True, eq=False)
class PredictionFunction:
    """A function from a matrix of encoded rows to predictions of shape ``(rows, width)``.

    Attributes
    ----------
    predict_batch : callable
        The function itself, which is never given more than ``get_batch_size`` rows.
    width : int
        The number of times, or 1 for a risk.
    batch_elements : int
        The largest number of elements in a batch of rows or of predictions.
    fast_predict_masked : callable, optional
        Gives the result of ``predict_masked`` without building the rows.
    make_column_sums : callable
        Returns the same function as ``ColumnSums``, or None if it does not have that form.
    """

    predict_batch: ArrayFunction
    width: int
    batch_elements: int
    fast_predict_masked: MaskedPrediction | None = None
    make_column_sums: Callable[[], ColumnSums | None] = lambda: None

    @classmethod
    def from_risk(cls, predict_risk: ArrayFunction) -> Self:
        """Wrap a function of this library that returns one risk per row."""
        return cls(lambda rows: predict_risk(rows)[:, None], 1, NATIVE_BATCH_ELEMENTS)

    @classmethod
    def from_hazard(cls, predict_hazard: ArrayFunction, times: np.ndarray, output: Output) -> Self:
        """Return survival or the cumulative hazard at ``times``, from a function that gives the latter."""
        if output == "survival":
            return cls(lambda rows: np.exp(-predict_hazard(rows)), len(times), NATIVE_BATCH_ELEMENTS)
        return cls(predict_hazard, len(times), NATIVE_BATCH_ELEMENTS)

    def get_batch_size(self, column_count: int) -> int:
        """Return the number of rows of ``column_count`` columns to predict in one call."""
        return max(1, self.batch_elements // max(column_count, self.width, 32))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        values = np.empty((len(rows), self.width))
        for batch in make_batch_slices(len(rows), self.get_batch_size(rows.shape[1])):
            values[batch] = self.predict_batch(rows[batch])
        return check_finite(values)

    def predict_masked(
        self, background: np.ndarray, masked_rows: np.ndarray, masks: np.ndarray
    ) -> np.ndarray:
        """Return, for each mask, the mean prediction of ``background`` with the masked columns replaced.

        ``masks[i]`` selects the columns that take their values from ``masked_rows[i]``. Both have shape
        ``(masks, columns)``, and the result ``(masks, width)``. Partial dependence and Shapley values are both
        made of these means.
        """
        if self.fast_predict_masked:
            return self.fast_predict_masked(background, masked_rows, masks)
        totals = np.zeros((len(masks), self.width))
        for mask_batch, _, values in self._predict_masked_batches(background, masked_rows, masks):
            totals[mask_batch] += np.einsum("mrw->mw", values)
        return check_finite(totals) / len(background)

    def predict_masked_rows(
        self, background: np.ndarray, masked_rows: np.ndarray, masks: np.ndarray
    ) -> np.ndarray:
        """Return the values that ``predict_masked`` averages, with shape ``(masks, background rows)``.

        The function must have width 1.
        """
        risks = np.empty((len(masks), len(background)))
        for mask_batch, row_batch, values in self._predict_masked_batches(background, masked_rows, masks):
            risks[mask_batch, row_batch] = values[:, :, 0]
        return risks

    def complement(self) -> PredictionFunction:
        """Return 1 minus this function, with its fast paths."""

        def make_column_sums() -> ColumnSums | None:
            sums = self.make_column_sums()
            return None if sums is None else sums.compose(lambda values: 1 - values)

        return PredictionFunction(
            lambda rows: 1 - self.predict_batch(rows),
            self.width,
            self.batch_elements,
            lambda background, masked_rows, masks: 1 - self.predict_masked(background, masked_rows, masks),
            make_column_sums,
        )

    def _predict_masked_batches(
        self, background: np.ndarray, masked_rows: np.ndarray, masks: np.ndarray
    ) -> Iterator[tuple[slice, slice, np.ndarray]]:
        column_count = background.shape[1]
        batch_size = self.get_batch_size(column_count)
        for row_batch in make_batch_slices(len(background), batch_size):
            rows = background[row_batch]
            for mask_batch in make_batch_slices(len(masks), batch_size // len(rows)):
                synthetic = np.where(masks[mask_batch, None], masked_rows[mask_batch, None], rows)
                values = self.predict_batch(synthetic.reshape(-1, column_count))
                yield mask_batch, row_batch, values.reshape(len(synthetic), len(rows), -1)


def check_finite(values: np.ndarray) -> np.ndarray:
    """Return a model's predictions ``values``, or raise ``InputError`` if any is NaN or infinite."""
    if not np.isfinite(values).all():
        raise InputError(
            "The model returned NaN or infinite values. Check that it accepts missing and extreme values in the "
            "covariates, and that the times lie within its follow-up."
        )
    return values


def check_predictions(values: object, row_count: int, times: np.ndarray, output: Output) -> np.ndarray:
    """Return a model's predictions with shape ``(rows, times)``, or ``(rows, 1)`` for risk, if they are valid."""
    name = OUTPUT_LABELS[output].lower()
    try:
        array = np.asarray(values, dtype=np.float64)
    except TypeError, ValueError:
        raise InputError(
            f"The model's {name} is not an array of numbers. Return one row per patient."
        ) from None
    expected_shape = (row_count,) if output == "risk" else (row_count, len(times))
    if array.shape != expected_shape:
        remedy = "Return one number per patient." if output == "risk" else "Return (patients, times)."
        raise InputError(
            f"The model's {name} has the wrong shape: {array.shape} where {expected_shape} was expected. {remedy}"
        )
    check_finite(array)
    if output == "risk":
        return array[:, None]
    if array.min() < -_TOLERANCE or (output == "survival" and array.max() > 1 + _TOLERANCE):
        allowed = "between 0 and 1" if output == "survival" else "at least 0"
        raise InputError(
            f"The model's {name} runs from {array.min():g} to {array.max():g}, but must be {allowed}."
        )
    survival_rises = np.diff(array if output == "survival" else -array, axis=1) > _TOLERANCE
    if survival_rises.any():
        step = survival_rises.any(axis=0).argmax()
        raise InputError(
            f"The model gives a rising survival curve: it rises between times {times[step]:g} and "
            f"{times[step + 1]:g}. Return the probability of being event-free, not that of the event."
        )
    return array
