"""Predictors that wrap others: under delayed entry, or as the causes of competing risks."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from yatsurv_core.exceptions import InputError
from yatsurv_core.frames import Covariates, to_data_frame
from yatsurv_core.models.competing_risks import CauseSpecificHazards
from yatsurv_core.models.prediction_functions import EXTERNAL_BATCH_ELEMENTS, Output, PredictionFunction
from yatsurv_core.preprocessing import to_numbers

from .base import ModelPredictor


class DelayedEntryPredictor(ModelPredictor):
    """Counts times from each patient's entry, which becomes one more variable.

    ``patients`` has the entry times in its column ``entry_column``. They serve for rows that lack that column.
    """

    entry_column: str

    def __init__(self, inner: ModelPredictor, patients: pd.DataFrame, entry_column: str) -> None:
        self._inner = inner
        self._patients = patients
        self._estimator = inner.get_estimator()
        self.entry_column = entry_column
        self.label = inner.label
        self.notes = inner.notes
        self.provenance = inner.provenance
        self.training = inner.training
        self.causes = inner.causes
        self.design = inner.design
        self.strata = inner.strata
        self.unavailable_reason = inner.unavailable_reason
        self.has_competing_risks = inner.has_competing_risks
        self.prediction_budget = min(inner.prediction_budget, self.prediction_budget)
        self.feature_names = [*inner.feature_names, entry_column]
        self.blocks = [*inner.blocks, slice(inner.width, inner.width + 1)]

    @property
    def covariate_names(self) -> list[Hashable]:
        return self._inner.covariate_names

    def select_columns(self, rows: Covariates) -> pd.DataFrame:
        frame = self._inner.select_columns(rows).copy(deep=False)
        table = to_data_frame(rows)
        name = self.entry_column
        frame[name] = to_numbers(table[name] if name in table else self._look_up_entries(frame))
        if frame[name].isna().any():
            raise InputError(f"Curves count from each patient's entry. Give it in a column '{name}'.")
        return frame

    def _look_up_entries(self, frame: pd.DataFrame) -> pd.Series:
        """Match by id and values together, since ids may repeat, and another table's may be other people's."""
        candidates = self._patients[self._patients.index.isin(frame.index)]
        candidate_hashes = self._hash_rows(candidates[self._inner.feature_names])
        entries = candidates[self.entry_column].groupby(candidate_hashes.to_numpy())
        return entries.first().where(entries.nunique() == 1).reindex(self._hash_rows(frame))

    def _hash_rows(self, frame: pd.DataFrame) -> pd.Series:
        return pd.util.hash_pandas_object(
            pd.DataFrame(self._inner.encode(frame), frame.index, dtype=np.float32)
        )

    def encode_variable(self, index: int, values: pd.Series) -> np.ndarray:
        if index == len(self._inner.feature_names):
            return to_numbers(values)[:, None]
        return self._inner.encode_variable(index, values)

    def get_max_prediction_time(self, X: Covariates) -> np.ndarray:
        return self._inner.get_max_prediction_time(X) - self.select_columns(X)[self.entry_column].to_numpy()

    def make_prediction_function(self, times: np.ndarray, output: Output) -> PredictionFunction:
        if output == "risk":
            risk = self._inner.make_prediction_function(times, output)
            return PredictionFunction(lambda rows: risk.predict_batch(rows[:, :-1]), 1, risk.batch_elements)

        def predict_hazard(rows: np.ndarray) -> np.ndarray:
            return self._inner.predict_hazard_between(rows[:, :-1], rows[:, -1], rows[:, -1:] + times)

        return PredictionFunction.from_hazard(predict_hazard, times, output)


class CompetingRisksPredictor(ModelPredictor):
    """Combines external models of each cause's hazard. Its curves are the cumulative incidence of cause 1."""

    has_competing_risks = True

    def __init__(self, hazards: CauseSpecificHazards[ModelPredictor]) -> None:
        self._hazards = hazards
        self._event_predictor = hazards.models[1]
        self.label = self._event_predictor.label
        self.notes = self._event_predictor.notes
        self.feature_names = self._event_predictor.feature_names
        self.blocks = self._event_predictor.blocks
        self.follow_up = min(predictor.follow_up for predictor in hazards.models.values())
        self.min_entry = max(predictor.min_entry for predictor in hazards.models.values())

    def select_columns(self, rows: Covariates) -> pd.DataFrame:
        return self._event_predictor.select_columns(rows)

    def encode_variable(self, index: int, values: pd.Series) -> np.ndarray:
        # Every cause's codec must see every level, in order to decode it later.
        for predictor in self._hazards.competing_models.values():
            predictor.encode_variable(index, values)
        return self._event_predictor.encode_variable(index, values)

    def to_cause_specific(self) -> ModelPredictor:
        return self._event_predictor

    def predict_hazard_between(
        self, rows: np.ndarray, start: np.ndarray | None, times: np.ndarray
    ) -> np.ndarray:
        return self._hazards.predict_hazard_between(rows, start, times, EXTERNAL_BATCH_ELEMENTS)

    def make_prediction_function(self, times: np.ndarray, output: Output) -> PredictionFunction:
        if output == "risk":
            return self._event_predictor.make_prediction_function(times, output)
        return PredictionFunction.from_hazard(
            lambda rows: self.predict_hazard_between(rows, None, times), times, output
        )
