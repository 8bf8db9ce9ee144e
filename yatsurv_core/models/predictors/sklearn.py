"""The predictor of anything with scikit-learn's ``predict``: scikit-survival, pipelines and searches."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator

from yatsurv_core.exceptions import InputError
from yatsurv_core.frames import Covariates, has_column_names, to_data_frame
from yatsurv_core.models.base import SurvivalModel
from yatsurv_core.models.entry import list_supported_ranges
from yatsurv_core.models.prediction_functions import (
    EXTERNAL_BATCH_ELEMENTS,
    Output,
    PredictionFunction,
    check_predictions,
)
from yatsurv_core.models.prediction_functions.forests import ExternalForest
from yatsurv_core.models.prediction_functions.hazards import make_proportional_function
from yatsurv_core.survival import BaselineHazard, convert_survival_to_hazard

from .declaration import PredictionKind
from .external import ExternalPredictor, evaluate_step_functions
from .inspection import Step, is_from_package, match_feature_names, require_fitted, unwrap_estimator

# By class name, so that recognising a model imports nothing, and a subclass keeps its own predictions.
_FOREST_CLASSES = {"RandomSurvivalForest", "ExtraSurvivalTrees"}
_TREE_CLASSES = {"SurvivalTree", "ExtraSurvivalTree"}
_PROPORTIONAL_CLASSES = {
    "CoxPHSurvivalAnalysis",
    "CoxnetSurvivalAnalysis",
    "GradientBoostingSurvivalAnalysis",
    "ComponentwiseGradientBoostingSurvivalAnalysis",
}


class SklearnPredictor(ExternalPredictor):
    """Wraps a fitted estimator. Predicted times are negated, so that a higher risk is an earlier event.

    Curves come from ``predict_survival(X, times)`` or scikit-survival's step functions; or, where ``predict``
    is a log-risk, from a baseline hazard estimated on the training rows.
    """

    _baseline: BaselineHazard | None = None
    _forest: ExternalForest | None = None

    def __init__(
        self, model: Any, X: Covariates, steps: Iterable[Step] = (), kind: PredictionKind | None = None
    ) -> None:
        pipeline_steps, final = unwrap_estimator(model)
        self._final = final
        self.label = type(final).__name__
        steps = list(steps)
        names = match_feature_names(model, to_data_frame(X)) if has_column_names(X) and not steps else None
        super().__init__(X, names, [*steps, *pipeline_steps])
        # By scikit-learn's protocol, an estimator that counts its features but has no names was fitted on an array.
        records_names = is_from_package(final, "xgboost", "lightgbm", "catboost") or (
            isinstance(final, BaseEstimator) and hasattr(final, "n_features_in_")
        )
        self._takes_array |= records_names and names is None and not self._steps
        self._set_direction(kind)
        self.is_proportional = self._has_log_hazard_score()
        first_row = self.encode(self.select_columns(X).iloc[:1])
        try:
            first_risk = float(super().make_prediction_function(np.empty(0), "risk")(first_row)[0, 0])
        except InputError, AttributeError:
            require_fitted(final)
            raise
        if isinstance(final, SurvivalModel):
            # The pipeline's steps hide each patient's stratum, so curves cover only the times that all strata share.
            ranges = list_supported_ranges(final)
            self.min_entry = max(start for start, _ in ranges)
            self.follow_up = min(end for _, end in ranges)
        elif not hasattr(final, "predict_survival"):
            self._find_curves(self._decode_rows(first_row), first_risk)

    def set_baseline(self, baseline: BaselineHazard) -> None:
        """Take the curves from ``baseline``, with the risk as a log relative hazard."""
        self._baseline = baseline
        self.min_entry = baseline.start
        self.follow_up = baseline.follow_up
        self.unavailable_reason = ""

    def make_prediction_function(self, times: np.ndarray, output: Output) -> PredictionFunction:
        if self._baseline and output != "risk":
            risk_function = super().make_prediction_function(times, "risk")
            return make_proportional_function(risk_function, self._baseline, times, output)
        if self._forest is None:
            return super().make_prediction_function(times, output)
        forest_function = self._forest.make_prediction_function(times, output)
        if not self._steps and all(codec.is_number for codec in self._codecs):
            return forest_function
        return PredictionFunction(
            partial(self._predict_decoded, forest_function), forest_function.width, EXTERNAL_BATCH_ELEMENTS
        )

    def make_hazard_function(self, times: np.ndarray) -> PredictionFunction:
        if self._baseline:
            return super().make_hazard_function(times)
        # A forest's mean cumulative hazard is not minus the logarithm of its mean survival.
        survival = self.make_prediction_function(times, "survival")
        return PredictionFunction(
            lambda rows: convert_survival_to_hazard(survival.predict_batch(rows)),
            len(times),
            survival.batch_elements,
        )

    def _set_direction(self, declared_kind: PredictionKind | None) -> None:
        known_kind = self._get_known_kind()
        if declared_kind and known_kind and declared_kind != known_kind:
            raise InputError(
                f'This {self.label} predicts a {known_kind}, but was declared with kind="{declared_kind}". '
                "Pass it without declare_predictions."
            )
        kind = declared_kind or known_kind
        self.assumes_risk = kind is None
        self._risk_sign = -1 if kind == "time" else 1

    def _get_known_kind(self) -> PredictionKind | None:
        """Return what the model's library says that ``predict`` gives, or None if it has no convention."""
        final = self._final
        if type(final).__module__ == "sksurv.meta.stacking":
            final = unwrap_estimator(final.final_estimator_)[1]
        if is_from_package(final, "sksurv"):
            # scikit-survival's own ``score`` reads this optional flag, with this default.
            return "risk" if getattr(final, "_predict_risk_score", True) else "time"
        return "risk" if isinstance(final, SurvivalModel) else None

    def _has_log_hazard_score(self) -> bool:
        if isinstance(self._final, SurvivalModel):
            return self._final._is_proportional and not self._final.strata_
        return (
            self.label in _PROPORTIONAL_CLASSES and self._final.get_params().get("loss", "coxph") == "coxph"
        )

    def _find_curves(self, first_row: Any, first_risk: float) -> None:
        """Choose the source of curves from the prediction for ``first_row``, or record why there is none."""
        reason = f"This {self.label} gives risks but no curves."
        try:
            curve = self._final.predict_survival_function(first_row)[0]
        except AttributeError:
            self.unavailable_reason = reason
            return
        except (NotImplementedError, ValueError) as error:
            self.unavailable_reason = f"{reason} {str(error).rstrip('.')}."
            return
        self._training_times = curve.x
        self.follow_up = float(curve.x[-1])
        if self.is_proportional:
            hazard = self._final.predict_cumulative_hazard_function(first_row)[0](curve.x)
            self.set_baseline(BaselineHazard(curve.x, hazard, first_risk, self.follow_up))
        elif self.label in _FOREST_CLASSES:
            self._forest = ExternalForest(self._final, self._final.estimators_)
        elif self.label in _TREE_CLASSES:
            self._forest = ExternalForest(self._final, [self._final])
        else:
            self._batch_elements = EXTERNAL_BATCH_ELEMENTS * 32 // max(len(curve.x), 32)

    def _predict_decoded(self, forest_function: PredictionFunction, rows: np.ndarray) -> np.ndarray:
        table = self._decode_rows(rows)
        return forest_function(np.asarray(table.toarray() if issparse(table) else table, dtype=np.float32))

    def _predict_score(self, table: Any) -> Any:
        return self._final.predict(table)

    def _predict_survival(self, table: Any, times: np.ndarray) -> Any:
        if hasattr(self._final, "predict_survival"):
            return self._final.predict_survival(table, times)
        return self._evaluate_curves(self._final.predict_survival_function(table), times, 1.0)

    def _predict_output(self, table: Any, times: np.ndarray, output: Output) -> np.ndarray:
        if output == "cumulative_hazard" and is_from_package(self._final, "sksurv"):
            hazard = self._evaluate_curves(self._final.predict_cumulative_hazard_function(table), times, 0.0)
            return check_predictions(hazard, table.shape[0], times, output)
        return super()._predict_output(table, times, output)

    def _evaluate_curves(self, functions: Iterable[Any], times: np.ndarray, start: float) -> np.ndarray:
        """Evaluate scikit-survival's step functions, which all have the training times as their knots."""
        curves = np.array([function.a * function.y + function.b for function in functions])
        return evaluate_step_functions(self._training_times, curves, times, start)
