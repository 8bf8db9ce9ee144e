"""A model's refits on samples of its cohort, and the uncertainty bands that they give."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from yatsurv_core.cohorts import Cohort, sample_cohort
from yatsurv_core.exceptions import InputError, UnsupportedDesignError
from yatsurv_core.frames import Covariates, to_data_frame
from yatsurv_core.models import ForecastBatch, check_conditioning_time
from yatsurv_core.models.predictors import Predictor, make_predictor
from yatsurv_core.survival import Forecast, Outcome, check_times

from .instability import Instability

Method = Literal["bootstrap", "folds", "clusters"]
METHODS = ("bootstrap", "folds", "clusters")
# Each refit then has nine tenths of the patients, and so is almost as accurate as the original model.
FOLD_COUNT = 10
# With fewer refits, a 2.5% quantile is the most extreme one or two of them.
MIN_BAND_REFITS = 20

# Enough for a mean over patients to two significant figures.
_MAX_SAMPLED_PATIENTS = 3000


def select_training_rows(outcome: Outcome, method: Method, index: int, seed: int) -> np.ndarray:
    """Return the row indices of sample ``index``. Clusters stay whole under every method."""
    if method == "bootstrap":
        return outcome.draw_bootstrap_rows(np.random.default_rng([seed, index]))
    if method == "clusters":
        return np.flatnonzero(outcome.resampling_units != index)
    repeat, fold = divmod(index, FOLD_COUNT)
    folds = outcome.assign_folds(FOLD_COUNT, np.random.default_rng([seed, repeat]))
    return np.flatnonzero(folds != fold)


@dataclass(frozen=True, eq=False)
class Refits:
    """Models fitted as the original was, preprocessing included. ``refit`` returns them.

    Attributes
    ----------
    original : Predictor
        The model fitted to all of ``cohort``.
    models : mapping
        A sample's index -> its model. A sample on which the fit failed is absent.
    count : int
        The number of samples.
    updates_only : bool
        The original was trained on other patients, so only its update on these was repeated.
    comparator_cache : dict
        Refits of comparators on the same cohort, which validations at several horizons reuse.
    """

    original: Predictor
    cohort: Cohort
    method: Method
    models: dict[int, Any]
    count: int
    random_state: int
    updates_only: bool = False
    comparator_cache: dict[Any, Refits] = field(default_factory=dict, init=False, repr=False)

    def check_origin(self, model: Any, cohort: Cohort) -> None:
        """Raise ``InputError`` unless these are refits of ``model`` on ``cohort``."""
        if cohort.y.tobytes() == self.cohort.y.tobytes():
            sample = sample_cohort(cohort, _MAX_SAMPLED_PATIENTS)
            times = np.median(sample.outcome.to_time_since_entry().time, keepdims=True)
            predictor = make_predictor(model, cohort.X).match_causes(cohort)
            expected = self.original.forecast(sample.X, times, sample.outcome.entry)
            actual = predictor.forecast(sample.X, times, sample.outcome.entry)
            if np.allclose(expected.final_score, actual.final_score):
                return
        raise InputError(
            "These refits are of another model or cohort. Refit this one; or for another cause, use refits.for_cause."
        )

    def get_training_rows(self, index: int) -> np.ndarray:
        """Return the row indices of sample ``index``."""
        return select_training_rows(self.cohort.outcome, self.method, index, self.random_state)

    def iter_forecasts(
        self, X: Covariates, times: np.ndarray, entry: np.ndarray | None = None
    ) -> Iterator[tuple[int, Forecast]]:
        """Yield each refit's index and forecast, skipping a refit whose sample lacks a patient's stratum."""
        batch = ForecastBatch(X, times, entry)
        for index, model in self.models.items():
            try:
                yield index, batch.forecast(model)
            except InputError:
                if not self.cohort.outcome.design:
                    raise

    def incidence_interval(
        self, X: Covariates, times: ArrayLike, *, entry: ArrayLike | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return a 95% band for each patient's probability of the event.

        Parameters
        ----------
        X : data frame
            The patients' covariates.
        times : array-like
            In the cohort's time unit.
        entry : number or array-like, optional
            Each patient's entry time, from which ``times`` then count.

        Returns
        -------
        low, high : ndarray of shape (patients, times)
            Percentiles over the refits; NaN where most of their curves have ended.
        """
        grid = check_times(times)
        entry_times = check_conditioning_time(entry, len(to_data_frame(X)))
        return _compute_band(self._predict_risks(X, grid, entry_times))

    def survival_interval(
        self, X: Covariates, times: ArrayLike, *, entry: ArrayLike | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return a 95% band for the probability of no event of any cause.

        Parameters
        ----------
        X, times, entry
            As in ``incidence_interval``.

        Returns
        -------
        low, high : ndarray of shape (patients, times)
        """
        grid = check_times(times)
        entry_times = check_conditioning_time(entry, len(to_data_frame(X)))
        causes = np.union1d(1, self.cohort.outcome.cause.clip(1)).tolist()
        incidences = [self.for_cause(cause)._predict_risks(X, grid, entry_times) for cause in causes]
        return _compute_band(1 - np.sum(incidences, axis=0))

    def hazard_ratio_interval(self, X: Covariates) -> tuple[np.ndarray, np.ndarray]:
        """Return a 95% interval for each row's hazard ratio against the average patient.

        Parameters
        ----------
        X : data frame
            The covariates of patients or prototypes.

        Returns
        -------
        low, high : ndarray of shape (rows,)
        """
        self._check_bootstrap()
        if not self.original.has_hazard_ratios:
            raise UnsupportedDesignError(
                "Only a proportional-hazards model of this library has hazard ratios."
            )
        sample = sample_cohort(self.cohort, _MAX_SAMPLED_PATIENTS)
        log_ratios = [
            model.predict(X) - sample.outcome.compute_mean(model.predict(sample.X))
            for model in self.models.values()
        ]
        low, high = _compute_band(np.array(log_ratios))
        return np.exp(low), np.exp(high)

    def instability(self, horizon: float, patients: Cohort | None = None) -> Instability:
        """Measure how far each patient's risk by ``horizon`` varies between refits.

        Parameters
        ----------
        horizon : float
            In the cohort's time unit.
        patients : Cohort, optional
            By default the training cohort. At most 3,000 are sampled.

        Returns
        -------
        Instability
        """
        sample = sample_cohort(patients or self.cohort, _MAX_SAMPLED_PATIENTS)
        times = check_times([horizon])
        forecast = self.original.forecast(sample.X, times, sample.outcome.entry)
        sample = sample.subset(forecast.complete_curve_mask)
        risk = forecast.event_risk()[forecast.complete_curve_mask, 0]
        refitted = self._predict_risks(sample.X, times, sample.outcome.entry)[:, :, 0].T
        return Instability(float(horizon), pd.Series(risk, sample.X.index), refitted, sample.outcome)

    def for_cause(self, cause: int) -> Refits:
        """Return these refits with ``cause`` and the event of interest exchanged."""
        if cause == 1:
            return self
        if self.original.provenance is None:
            raise UnsupportedDesignError(
                "An external model has bands only for the event of interest. Use incidence_interval."
            )
        models = {
            index: model.for_cause(cause)
            for index, model in self.models.items()
            if cause in model.cause_models_
        }
        return replace(
            self, original=self.original.for_cause(cause), cohort=self.cohort.for_cause(cause), models=models
        )

    def _predict_risks(self, X: Covariates, times: np.ndarray, entry: np.ndarray | None) -> np.ndarray:
        """Return event probabilities of shape (samples, patients, times), with NaN for a failed refit."""
        self._check_bootstrap()
        if not self.original.has_curves:
            raise InputError(self.original.unavailable_reason)
        risks = np.full((self.count, len(to_data_frame(X)), len(times)), np.nan)
        is_unsupported = np.isnan(self.original.forecast(X, times, entry).event_risk())
        for index, forecast in self.iter_forecasts(X, times, entry):
            risks[index] = forecast.event_risk()
        # A refit's curves may start earlier than the original's.
        risks[:, is_unsupported] = np.nan
        return risks

    def _check_bootstrap(self) -> None:
        if self.method != "bootstrap" or len(self.models) < MIN_BAND_REFITS:
            raise InputError(
                f"A band needs at least {MIN_BAND_REFITS} bootstrap refits. "
                f"There are {len(self.models)}, with method={self.method!r}."
            )


def _compute_band(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return 95% limits along the first axis, or NaN where at least half of the values are missing."""
    sorted_values = np.sort(values, axis=0)
    finite_count = np.isfinite(values).sum(axis=0)
    limits = []
    for level in (0.025, 0.975):
        # The rank (B + 1) p keeps the coverage of a band made from few refits.
        rank = ((finite_count + 1) * level - 1).clip(0, (finite_count - 1).clip(0))
        below = np.take_along_axis(sorted_values, np.floor(rank).astype(int)[None], 0)[0]
        above = np.take_along_axis(sorted_values, np.ceil(rank).astype(int)[None], 0)[0]
        limits.append(np.where(2 * finite_count > len(values), below + rank % 1 * (above - below), np.nan))
    return limits[0], limits[1]
