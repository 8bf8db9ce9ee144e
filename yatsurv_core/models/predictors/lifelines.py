"""The predictor of lifelines' regression fitters."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from yatsurv_core.exceptions import InputError
from yatsurv_core.frames import Covariates, to_data_frame, to_list
from yatsurv_core.models.prediction_functions import PredictionFunction
from yatsurv_core.survival import Outcome
from yatsurv_core.survival.support import find_supported_range

from .external import ExternalPredictor, evaluate_step_functions
from .inspection import Step, get_fitted_state


class LifelinesPredictor(ExternalPredictor):
    """Wraps a fitted fitter. Only an unstratified Cox model with Breslow's baseline has its own risk score."""

    def __init__(self, fitter: Any, X: Covariates, steps: Iterable[Step] = ()) -> None:
        from lifelines import AalenAdditiveFitter, CoxPHFitter, CoxTimeVaryingFitter
        from lifelines.utils import CensoringType

        self._fitter = fitter
        self.label = type(fitter).__name__
        is_usable = get_fitted_state(fitter) and not isinstance(fitter, CoxTimeVaryingFitter)
        if not is_usable or CensoringType.is_interval_censoring(fitter):
            raise InputError(
                f"This {self.label} cannot be used. Give a fitted lifelines regression model "
                "that predicts survival curves, such as CoxPHFitter or WeibullAFTFitter."
            )
        outcome_columns = (fitter.duration_col, fitter.event_col)
        super().__init__(X, [name for name in to_data_frame(X).columns if name not in outcome_columns], steps)
        self._takes_array = False
        is_cox = isinstance(fitter, CoxPHFitter)
        self._strata_columns = to_list(fitter.strata) if is_cox else []
        self._has_breslow_baseline = is_cox and fitter.baseline_estimation_method == "breslow"
        self._is_additive = isinstance(fitter, AalenAdditiveFitter)
        self.is_proportional = self._has_breslow_baseline and not self._strata_columns
        self._has_risk = self.is_proportional
        self._training_times = np.unique(fitter.durations)
        self.follow_up = float(self._training_times[-1])
        if self._is_additive:
            self.notes = ("Aalen's hazards can be negative. A curve that would rise is held level instead.",)
        if self._has_breslow_baseline and fitter.entry_col:
            self.notes = ("lifelines' baseline hazard ignores delayed entry, so its risks are too low.",)
            outcome = Outcome.of(fitter.durations, fitter.event_observed).with_design(entry=fitter.entries)
            self.min_entry = find_supported_range(outcome)[0]

    def make_hazard_function(self, times: np.ndarray) -> PredictionFunction:
        if not self._has_breslow_baseline:
            return super().make_hazard_function(times)
        # lifelines interpolates linearly between the steps of Breslow's estimator. As steps, it agrees with R.
        step_indices = np.searchsorted(self._training_times, times, "right") - 1
        steps = np.unique(self._training_times[step_indices.clip(0)])
        step_hazard = super().make_hazard_function(steps)
        return PredictionFunction(
            lambda rows: evaluate_step_functions(steps, step_hazard.predict_batch(rows), times, 0.0),
            len(times),
            step_hazard.batch_elements,
        )

    def _predict_score(self, table: Any) -> Any:
        return self._fitter.predict_log_partial_hazard(table)

    def _predict_survival(self, table: Any, times: np.ndarray) -> Any:
        if self._is_additive:
            curves = self._fitter.predict_survival_function(table).clip(upper=1).cummin()
            return evaluate_step_functions(curves.index.to_numpy(), curves.to_numpy().T, times)
        # A stratified fit fails on a category that no row has, and returns its patients stratum by stratum.
        dtypes = dict.fromkeys(self._strata_columns, object)
        curves = self._fitter.predict_survival_function(table.astype(dtypes), times=times)
        if self._strata_columns:
            curves = curves[table.index]
        return curves.to_numpy().T
