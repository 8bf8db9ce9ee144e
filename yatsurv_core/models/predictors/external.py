"""The base of predictors for models from other libraries, every prediction of which is checked."""

from abc import abstractmethod
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from yatsurv_core.exceptions import InputError
from yatsurv_core.frames import Covariates, has_column_names, select_columns, to_data_frame
from yatsurv_core.models.prediction_functions import (
    EXTERNAL_BATCH_ELEMENTS,
    Output,
    PredictionFunction,
    check_predictions,
)
from yatsurv_core.survival import convert_survival_to_hazard

from .base import ModelPredictor
from .codec import ColumnCodec
from .inspection import Step


class ExternalPredictor(ModelPredictor):
    """Has one column per variable. The model is given a DataFrame, or an array if ``X`` was one, after ``steps``."""

    _batch_elements = EXTERNAL_BATCH_ELEMENTS
    _risk_sign = 1
    """-1 for a model whose score is a time."""

    def __init__(
        self, X: Covariates, names: Iterable[Hashable] | None = None, steps: Iterable[Step] = ()
    ) -> None:
        self._takes_array = not has_column_names(X)
        self._steps = list(steps)
        self.feature_names = list(to_data_frame(X).columns if names is None else names)
        self.blocks = [slice(index, index + 1) for index in range(len(self.feature_names))]
        self._codecs = [ColumnCodec(column) for _, column in self.select_columns(X).items()]

    def select_columns(self, rows: Covariates) -> pd.DataFrame:
        return select_columns(rows, self.feature_names).infer_objects()

    def encode_variable(self, index: int, values: pd.Series) -> np.ndarray:
        return self._codecs[index].encode(values)[:, None]

    def make_prediction_function(self, times: np.ndarray, output: Output) -> PredictionFunction:
        def predict(rows: np.ndarray) -> np.ndarray:
            try:
                return self._predict_output(self._decode_rows(rows), times.copy(), output)
            except InputError:
                raise
            except (ValueError, KeyError, TypeError) as error:
                # XGBoost appends a native stack trace. The chained exception keeps it.
                message = str(error).partition("Stack trace:")[0].strip()
                raise InputError(
                    f"The {self.label} model cannot predict from these columns ({type(error).__name__}: {message}). "
                    "Give it its training columns, or wrap it in a pipeline or function that converts the table."
                ) from error

        return PredictionFunction(predict, 1 if output == "risk" else len(times), self._batch_elements)

    def _decode_rows(self, rows: np.ndarray) -> Any:
        """Return encoded ``rows`` as the table that the model takes."""
        columns = zip(self.feature_names, self._codecs, rows.T, strict=True)
        table = pd.DataFrame({name: codec.decode(codes) for name, codec, codes in columns})
        if self._takes_array:
            table = table.to_numpy()
        for step in self._steps:
            table = step(table)
        return table

    def _predict_output(self, table: Any, times: np.ndarray, output: Output) -> np.ndarray:
        """Return checked predictions, with shape ``(rows, width)``."""
        row_count = table.shape[0]
        if output == "risk" and self._has_risk:
            return self._risk_sign * check_predictions(self._predict_score(table), row_count, times, output)
        survival = check_predictions(self._predict_survival(table, times), row_count, times, "survival")
        if output == "survival":
            return survival
        hazard = convert_survival_to_hazard(survival)
        return hazard.sum(axis=1, keepdims=True) if output == "risk" else hazard

    @abstractmethod
    def _predict_score(self, table: Any) -> Any:
        """Return the model's unchecked score for each row, which ``_risk_sign`` turns into a risk."""

    @abstractmethod
    def _predict_survival(self, table: Any, times: np.ndarray) -> Any:
        """Return the model's unchecked survival, with shape ``(rows, times)``."""


def evaluate_step_functions(
    knots: np.ndarray, curves: np.ndarray, times: np.ndarray, start: float = 1.0
) -> np.ndarray:
    """Evaluate step functions of shape ``(rows, knots)`` at ``times``. Before the first knot they equal ``start``."""
    knot_indices = np.searchsorted(knots, times, side="right") - 1
    return np.where(knot_indices < 0, start, curves[:, knot_indices])
