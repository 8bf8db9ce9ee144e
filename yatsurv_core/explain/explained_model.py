"""A model with the patients on whom it is explained, and the validation of every explanation's arguments."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from yatsurv_core.arguments import check_choice, check_count
from yatsurv_core.cohorts import Cohort, sample_row_indices
from yatsurv_core.exceptions import InputError, UnsupportedDesignError
from yatsurv_core.frames import Covariates, to_data_frame, to_list
from yatsurv_core.models.prediction_functions import (
    OUTPUT_LABELS,
    Output,
    PredictionFunction,
    check_predictions,
)
from yatsurv_core.models.predictors import ModelPredictor, check_direction, make_predictor
from yatsurv_core.models.predictors.designs import DelayedEntryPredictor
from yatsurv_core.runtime import Progress, ignore_progress
from yatsurv_core.survival import Outcome, check_times, get_usable_follow_up, make_kaplan_meier_grid

Variables = Hashable | Iterable[Hashable] | None

# 200 MB in float64, and several times that as a data frame.
MAX_RESULT_ELEMENTS = 25_000_000

# A weighted sample has no natural size. This many draws estimate a mean to 1% of a standard deviation.
_MAX_WEIGHTED_DRAWS = 10_000
# As at the end of follow-up, up to a tenth of the patients are excluded so that their strata do not limit the rest.
_SHARED_START_QUANTILE = 0.9
_MAX_LISTED_VARIABLES = 20


class ExplainedModel:
    """A model with the patients on whom it is explained. ``Explainer`` documents the arguments.

    ``predictor`` counts time from each patient's entry, which it takes as one more variable. ``base_predictor`` uses
    the model's time scale. Without delayed entry they are the same object.
    """

    def __init__(
        self,
        model: Any,
        X: Covariates,
        y: np.ndarray,
        *,
        times: ArrayLike | None = None,
        risk: Callable[[Any], ArrayLike] | None = None,
        random_state: int | None = 0,
    ) -> None:
        outcome = Outcome.of(y)
        predictor = _make_checked_predictor(model, X, outcome, risk)
        self.model = predictor.get_estimator() or model
        self.base_predictor = predictor
        if outcome.entry is not None:
            entry_name = predictor.entry_column or "entry"
            if entry_name in predictor.feature_names:
                entry_name += " (entry)"
            X = predictor.select_columns(X).assign(**{entry_name: outcome.entry})
            predictor = DelayedEntryPredictor(predictor, X, entry_name)
        self.predictor = predictor
        self.random_state = random_state
        self.X = predictor.select_columns(X).iloc[outcome.positive_weight_rows]
        self.outcome = outcome[outcome.positive_weight_rows]
        max_times = self._get_max_prediction_times()
        self.follow_up = get_usable_follow_up(max_times[max_times > -np.inf])
        self.times = self.check_times(self._make_default_times() if times is None else times)
        self.left_out = 0
        if self.has_curves:
            self._exclude_unsupported_patients(max_times)
        self._check_model_output()

    @property
    def has_curves(self) -> bool:
        """Whether the model predicts survival curves, and not only a risk."""
        return self.predictor.has_curves

    @property
    def unavailable_reason(self) -> str:
        """The reason that the model has no curves, or an empty string."""
        return self.predictor.unavailable_reason

    @property
    def outputs(self) -> tuple[Output, ...]:
        """The valid values of ``output``, the default first."""
        if not self.has_curves:
            return ("risk",)
        return ("incidence", "risk") if self.predictor.has_competing_risks else tuple(OUTPUT_LABELS)

    @property
    def variables(self) -> list[Hashable]:
        """The model's variables, by their original names."""
        return list(self.predictor.feature_names)

    def predict(
        self,
        rows: Covariates | None = None,
        *,
        times: ArrayLike | None = None,
        output: Output | None = None,
        progress: Progress = ignore_progress,
    ) -> np.ndarray:
        """Predict ``output`` for ``rows``.

        Parameters
        ----------
        rows : data frame or array, optional
            The patients; by default ``X``.
        times, output, progress
            As ``Explainer`` describes.

        Returns
        -------
        ndarray
            Of shape ``(patients, times)``, or ``(patients,)`` for risk.
        """
        _, function = self.make_prediction_function(times, self.check_output(output))
        values = self.predictor.predict_frame(self.check_rows(rows), function, progress)
        return values[:, 0] if output == "risk" else values

    def make_prediction_function(
        self, times: ArrayLike | None, output: Output
    ) -> tuple[np.ndarray, PredictionFunction]:
        """Return the validated ``times`` (one NaN for risk), and the function that predicts ``output`` at them."""
        if output == "risk":
            return np.array([np.nan]), self.predictor.make_prediction_function(self.times, output)
        if not self.has_curves:
            raise InputError(
                f"{self.unavailable_reason.rstrip('.')}. Its risk can be explained, with output='risk'."
            )
        times = self.check_times(times)
        if output == "incidence":
            return times, self.predictor.make_prediction_function(times, "survival").complement()
        return times, self.predictor.make_prediction_function(times, output)

    def check_output(self, output: Output | None) -> Output:
        """Validate ``output``, or return the default if it is None."""
        if output is None:
            return "incidence" if self.predictor.has_competing_risks else "survival"
        check_choice("output", output, tuple(OUTPUT_LABELS))
        if self.predictor.has_competing_risks and output not in ("incidence", "risk"):
            raise UnsupportedDesignError(
                f"output={output!r} is not available under competing risks. Use output='incidence'."
            )
        return output

    def check_times(self, times: ArrayLike | None) -> np.ndarray:
        """Return ``times`` sorted and distinct, if within the model's follow-up; by default ``self.times``."""
        if times is None:
            return self.times
        sorted_times = np.unique(check_times(times))
        if not len(sorted_times):
            raise InputError("times is empty. Give at least one time.")
        if sorted_times[-1] > self.follow_up and self.has_curves:
            raise InputError(
                f"The model's follow-up ends at {self.follow_up:g}, so it has no prediction at "
                f"{sorted_times[-1]:g}. Pass earlier times."
            )
        return sorted_times

    def check_rows(self, rows: Covariates | None, parameter_name: str = "rows") -> pd.DataFrame:
        """Return the model's variables from ``rows``, which must not be empty; by default ``X``."""
        if rows is None:
            return self.X
        frame = self.predictor.select_columns(rows)
        if not len(frame):
            raise InputError(f"{parameter_name} is empty. Give at least one row.")
        return frame

    def check_patient(self, patient: Covariates) -> pd.DataFrame:
        """Return the model's variables from ``patient``, which must have one row."""
        frame = self.check_rows(patient, "patient")
        if len(frame) != 1:
            raise InputError(
                f"This explains one patient, but patient has {len(frame):,} rows. Pass X.iloc[[row]]."
            )
        return frame

    def get_variable_indices(self, variables: Variables) -> list[int]:
        """Return the index of each distinct name in ``variables``; by default, of every variable."""
        index_by_name = {name: index for index, name in enumerate(self.variables)}
        if variables is None:
            return list(index_by_name.values())
        names = to_list(variables)
        # An empty list is reported as an unknown name, with the valid ones.
        for name in names or [""]:
            if name not in index_by_name:
                choices = ", ".join(map(str, self.variables[:_MAX_LISTED_VARIABLES]))
                raise InputError(f"The model has no variable '{name}'. Choose from {choices}.")
        return [index_by_name[name] for name in dict.fromkeys(names)]

    def make_generator(self) -> np.random.Generator:
        """Return a newly seeded generator, so that no result depends on earlier calls."""
        return np.random.default_rng(self.random_state)

    def sample_indices(
        self, row_count: int, max_count: int | None, parameter_name: str = "max_rows"
    ) -> np.ndarray:
        """Return at most ``max_count`` random row indices, sorted; all of them if it is None."""
        if max_count is None:
            return np.arange(row_count)
        check_count(parameter_name, max_count)
        return sample_row_indices(row_count, max_count, self.random_state)

    def sample_patients(
        self, rows: Covariates | None, max_count: int | None, parameter_name: str = "max_rows"
    ) -> pd.DataFrame:
        """Sample at most ``max_count`` of ``rows``. By default sample ``X``, in proportion to any case weights."""
        frame = self.check_rows(rows)
        if rows is None and self.outcome.weight is not None:
            count = len(self.sample_indices(_MAX_WEIGHTED_DRAWS, max_count, parameter_name))
            return frame.iloc[np.sort(sample_by_weight(self.outcome.weight, count, self.make_generator()))]
        return frame.iloc[self.sample_indices(len(frame), max_count, parameter_name)]

    def _get_max_prediction_times(self) -> np.ndarray:
        """Return each patient's last horizon, valid also in another patient's stratum; -inf if there is none."""
        ends = self.base_predictor.get_max_prediction_time(self.X)
        if self.outcome.entry is None:
            return ends
        shared_end = get_usable_follow_up(ends)
        starts = self.base_predictor.get_min_entry(self.X)
        shared_start = np.quantile(starts, _SHARED_START_QUANTILE, method="higher")
        is_supported = (ends >= shared_end) & (starts <= shared_start) & (self.outcome.entry >= shared_start)
        if not is_supported.any():
            raise InputError(
                f"The model's curves start at {shared_start:g}, and all these patients entered earlier. "
                "Check that the entry times in y are on the model's time scale."
            )
        return np.where(is_supported, shared_end - self.outcome.entry, -np.inf)

    def _make_default_times(self) -> np.ndarray:
        outcome = self.outcome.to_time_since_entry()
        is_within_follow_up = outcome.time <= self.follow_up
        if not (outcome.event & is_within_follow_up).any():
            raise InputError(
                "None of these patients has an event within the model's follow-up, so there are no default times. "
                "Give more patients, or pass times=."
            )
        return make_kaplan_meier_grid(replace(outcome, cause=np.where(is_within_follow_up, outcome.cause, 0)))

    def _exclude_unsupported_patients(self, max_times: np.ndarray) -> None:
        """Drop the patients whose late entry or short stratum leaves no curve at the last time."""
        keep_mask = max_times >= self.times[-1]
        if not keep_mask.all():
            self.X = self.X[keep_mask]
            self.outcome = self.outcome[keep_mask]
            self.left_out = int((~keep_mask).sum())
        self.follow_up = float(max_times[keep_mask].min())

    def _check_model_output(self) -> None:
        """Raise ``InputError`` now if the model's predictions for a few rows are invalid."""
        # The row count differs from the time count, so that a transposed result is detected.
        row_count = 9 if len(self.times) == 8 else 8
        rows = self.X.iloc[np.arange(row_count) % len(self.X)]
        output: Output = "survival" if self.has_curves else "risk"
        # Under competing risks this library sums the incidence on thinned steps, between which it may decrease by
        # far less than 0.001. One time avoids the check that it is monotonic.
        times = self.times[-1:] if self.predictor.has_competing_risks else self.times
        _, function = self.make_prediction_function(times, output)
        values = self.predictor.predict_frame(rows, function)
        check_predictions(values[:, 0] if output == "risk" else values, row_count, times, output)


def _make_checked_predictor(
    model: Any, X: Covariates, outcome: Outcome, risk: Callable[[Any], ArrayLike] | None
) -> ModelPredictor:
    """Return the predictor of ``model``, or raise ``InputError`` if it cannot be explained on these patients."""
    row_count = len(to_data_frame(X))
    if row_count != len(outcome):
        raise InputError(f"X has {row_count:,} rows but y has {len(outcome):,}.")
    if not row_count:
        raise InputError("X has no rows. Give the patients on whom to explain the model.")
    predictor = make_predictor(model, X, risk=risk)
    if not isinstance(predictor, ModelPredictor):
        raise InputError(
            "Predictions alone cannot be explained, since explanations predict synthetic samples. Pass the model."
        )
    if predictor.assumes_risk:
        check_direction(predictor, Cohort("explained", predictor.select_columns(X), outcome.to_array()))
    if outcome.has_competing_events and predictor.has_curves and not predictor.has_competing_risks:
        raise UnsupportedDesignError(
            "This model was fitted without the competing event, so its curves are not cumulative incidences. "
            "Fit it per cause, as run_trial does, or give y with the competing event as censoring."
        )
    if len(set(predictor.feature_names)) < len(predictor.feature_names):
        raise UnsupportedDesignError(
            "This model was updated within strata of its own covariate. Explain the original."
        )
    return predictor


def sample_by_weight(weight: np.ndarray, count: int, generator: np.random.Generator) -> np.ndarray:
    """Draw ``count`` shuffled indices by systematic sampling: each occurs within one of its expected count."""
    order = generator.permutation(len(weight))
    points = (np.arange(count) + generator.random()) / count * weight.sum()
    indices = np.searchsorted(weight[order].cumsum(), points).clip(0, len(order) - 1)
    return generator.permutation(order[indices])


def check_result_size(element_count: int, remedy: str) -> None:
    """Raise ``InputError`` if a result of ``element_count`` numbers would use too much memory."""
    if element_count > MAX_RESULT_ELEMENTS:
        raise InputError(
            f"That result would hold {element_count:,} numbers, and the limit is {MAX_RESULT_ELEMENTS:,}. {remedy}"
        )
