"""The predictor of this library's models."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from yatsurv_core.cohorts import Cohort
from yatsurv_core.frames import Covariates, select_columns
from yatsurv_core.models import cause_matching, entry, new_data, time_unit, updating
from yatsurv_core.models.base import SurvivalModel
from yatsurv_core.models.designs import get_stratum_codes
from yatsurv_core.models.fingerprint import compute_rows_digest
from yatsurv_core.models.prediction_functions import Output, PredictionFunction
from yatsurv_core.preprocessing import CategoricalVariable, to_numbers
from yatsurv_core.survival import Forecast

from .base import ModelPredictor, Overlap, Predictor
from .codec import make_unknown_level_error

# Under strata or competing risks each synthetic row needs a whole curve, for every cause.
_DESIGN_PREDICTION_BUDGET = 2**16


class NativePredictor(ModelPredictor):
    """Wraps a fitted ``SurvivalModel``. Its rows are the model's encoding, and then any stratum code."""

    _estimator: SurvivalModel

    def __init__(self, model: SurvivalModel) -> None:
        self._estimator = model
        self._encoder = model.encoder_
        self.label = model._display_name
        self.notes = model.notes_
        self.provenance = model.provenance_
        self.training = model.training_
        self.causes = model.provenance_.causes
        self.fitted_causes = (1, *model.cause_models_)
        self.design = model.provenance_.design
        self.strata = model.strata_
        self.entry_column = self._encoder.reading.entry

        self._variables = list(self._encoder.variables)
        self.blocks = list(self._encoder.blocks)
        if self.strata:
            self._variables.append(self.strata)
            self.blocks.append(slice(self._encoder.width, self._encoder.width + 1))
        self.feature_names = [variable.name for variable in self._variables]

        self.min_entry = min(start for start, _ in entry.list_supported_ranges(model))
        self.follow_up = float(model.unique_times_[-1])
        self.unavailable_reason = model._unavailable_reason
        self.has_competing_risks = bool(model.cause_models_)
        self.has_hazard_ratios = model._is_proportional
        self.is_proportional = model._is_proportional and not self.has_competing_risks
        self._has_fast_paths = not (self.has_competing_risks or self.strata)
        self.prediction_budget = (
            model._prediction_budget if self._has_fast_paths else _DESIGN_PREDICTION_BUDGET
        )

        self.term_count = model._term_count
        self.can_update = updating.can_update(model)
        self.has_edits = any(cause_model._has_edits for cause_model in model._all_cause_models)
        self.has_teacher = model._teacher_predictor is not None or model.training_.has_unrecorded_rows
        self.has_fixed_teacher = model._has_fixed_teacher

    @property
    def covariate_names(self) -> list[Hashable]:
        return list(self._encoder.names)

    @property
    def settings(self) -> dict[str, Any]:
        return self._estimator._serialize_settings()

    def forecast(self, X: Covariates, times: np.ndarray, entry: np.ndarray | None = None) -> Forecast:
        return self._estimator.forecast(X, times, entry)

    def predict_hazard_between(
        self, rows: np.ndarray, start: np.ndarray | None, times: np.ndarray
    ) -> np.ndarray:
        return self._estimator._predict_hazard_between(rows, start, times)

    def make_prediction_function(self, times: np.ndarray, output: Output) -> PredictionFunction:
        model = self._estimator
        if self._has_fast_paths:
            return model._make_prediction_function(times, output)
        if output == "risk":
            return PredictionFunction.from_risk(
                lambda rows: model._predict_risk(rows[:, : self._encoder.width])
            )
        return PredictionFunction.from_hazard(
            lambda rows: self.predict_hazard_between(rows, None, times), times, output
        )

    def get_max_prediction_time(self, X: Covariates) -> np.ndarray:
        return entry.get_supported_ranges(self._estimator, X)[:, 1]

    def get_min_entry(self, X: Covariates) -> np.ndarray:
        return entry.get_supported_ranges(self._estimator, X)[:, 0]

    def for_cause(self, cause: int) -> Predictor:
        return self._wrap_model(self._estimator.for_cause(cause))

    def match_causes(self, cohort: Cohort, cause: int = 1) -> Predictor:
        return self._wrap_model(cause_matching.match_causes(self._estimator, cohort, cause=cause))

    def to_cause_specific(self) -> ModelPredictor:
        return NativePredictor(self._estimator._to_cause_specific())

    def _wrap_model(self, model: SurvivalModel) -> Predictor:
        """Return the predictor of the same fit with its causes in another order."""
        if model is self._estimator:
            return self
        predictor = NativePredictor(model)
        predictor.label = self.label
        predictor.held_out_digest = self.held_out_digest
        return predictor

    def check_cohort(self, cohort: Cohort, *, same_time_unit: bool = True, same_units: bool = True) -> None:
        new_data.check_new_cohort(
            self._estimator, cohort, same_units=same_units, same_time_unit=same_time_unit
        )

    def describe_new_data(self, X: Covariates) -> list[str]:
        return new_data.describe_new_data(self._estimator, X)

    def find_time_unit_evidence(self, cohort: Cohort) -> str:
        return time_unit.find_time_unit_evidence(self._estimator, cohort)

    def find_unit_evidence(self, X: Covariates, *, for_update: bool = False) -> str:
        return new_data.find_unit_evidence(self._estimator, X, for_update=for_update)

    def compute_digest(self, cohort: Cohort) -> str:
        return self._estimator._compute_digest(cohort)

    def _classify_training_overlap(self, cohort: Cohort) -> Overlap:
        model = self._estimator
        hashes = model._hash_cohort(cohort)
        record = model.training_
        if fraction := record.rows.estimate_overlap(hashes):
            return "all" if fraction == 1 else "part"
        if compute_rows_digest(hashes) == model.provenance_.cohort_digest:
            return "part"
        if record.baseline_rows and record.baseline_rows.estimate_overlap(hashes):
            return "baseline"
        # Without a sketch, only the complete training set can be recognised. A teacher's rows are not saved.
        if not record.rows.cells or record.has_unrecorded_rows:
            return "unknown"
        if model._teacher_predictor is None:
            return "none"
        # A twin inherits the overlap of a teacher that was trained on other rows than itself.
        teacher_overlap = model._teacher_predictor.classify_overlap(cohort)
        return teacher_overlap if teacher_overlap in ("none", "unknown") else "part"

    def select_covariates(self, X: pd.DataFrame) -> pd.DataFrame:
        return self._encoder.select_columns(X)

    def merge_level_spellings(self, values: pd.Series) -> pd.Series:
        variable = next(
            (variable for variable in self._encoder.variables if variable.name == values.name), None
        )
        if not isinstance(variable, CategoricalVariable) or values.dtype != "category":
            return values
        level_codes = variable.get_codes(values.cat.categories.to_series())
        _, first_categories, inverse = np.unique(level_codes, return_index=True, return_inverse=True)
        merged_codes = np.where(level_codes < 0, np.arange(len(level_codes)), first_categories[inverse])
        # A missing value has the code -1, which selects the last entry.
        codes = np.append(merged_codes, -1)[values.cat.codes]
        return pd.Series(pd.Categorical.from_codes(codes, dtype=values.dtype))

    def select_columns(self, rows: Covariates) -> pd.DataFrame:
        frame = self._encoder.select_columns(rows).infer_objects()
        if self.strata:
            frame[self.strata.name] = select_columns(rows, [self.strata.name]).iloc[:, 0].astype("category")
        if len(frame) > 1:
            self._encoder.check_not_recoded(frame)
        for variable in self._encoder.variables:
            column = frame[variable.name]
            if isinstance(variable, CategoricalVariable) and column.dtype.kind in "iuf":
                frame[variable.name] = column.astype("category")
            elif not isinstance(variable, CategoricalVariable) and column.dtype.kind not in "iuf":
                frame[variable.name] = to_numbers(column)
        return frame

    def encode_variable(self, index: int, values: pd.Series) -> np.ndarray:
        if self.strata and index == len(self._encoder.variables):
            return get_stratum_codes(self.strata, values)[:, None].astype(np.float64)
        return self._variables[index].encode(values)

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        return super().encode(frame) if self.strata else self._encoder.transform(frame)

    def check_levels(self, index: int, values: pd.Series) -> None:
        variable = self._variables[index]
        if isinstance(variable, CategoricalVariable) and variable.has_new_levels(values):
            level = values[variable.flag_unseen(values)].iloc[0]
            raise make_unknown_level_error(level, variable.name, variable.levels)
