"""Scoring several forecasts by several metrics, on the same resamples."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np

from yatsurv_core.exceptions import InputError
from yatsurv_core.survival import Forecast, Outcome

from .bootstrap import Estimate, make_estimate, run_bootstrap
from .horizons import CensoredSample
from .inputs import BootstrapBatch, MetricInputs
from .measures import MEASURES

THRESHOLDS = np.arange(1, 100) / 100

ScoreKey = tuple[str, str]
"""A model's name and a metric's name."""


@dataclass(frozen=True, eq=False)
class Scores:
    """``draws`` holds each metric on the original sample, at index 0 of its last axis, and on each resample."""

    draws: Mapping[ScoreKey, np.ndarray]
    reasons: Mapping[ScoreKey, str]

    def value(self, model: str, measure: str) -> np.ndarray:
        """Return the metric ``measure`` of ``model`` on the original sample, at every time or threshold."""
        return self.draws[model, measure][..., 0]

    def estimate(self, model: str, measure: str, row: int = -1) -> Estimate:
        """Return a metric's value with its 95% percentile interval.

        Parameters
        ----------
        model : str
            The name of a forecast.
        measure : str
            The name of a metric that was scored.
        row : int
            The index of the time or threshold, for a metric that has several.

        Returns
        -------
        Estimate
        """
        estimate = make_estimate(self._get_draws(model, measure, row), reason=self.reasons[model, measure])
        if MEASURES[measure].is_absolute_error:
            # Percentiles of an absolute error never reach 0, even for a perfect model. The basic limit does.
            basic_low = 2 * estimate.value - estimate.high
            return replace(
                estimate, low=float(np.clip(np.minimum(basic_low, estimate.low), 0, estimate.value))
            )
        # An interval that is shifted for the bias of its estimate must still contain the estimate.
        low = np.minimum(estimate.low, estimate.value)
        high = np.maximum(estimate.high, estimate.value)
        return replace(estimate, low=float(low), high=float(high))

    def difference(self, model: str, other: str, measure: str, row: int = -1) -> Estimate:
        """Return ``model`` minus ``other``, paired on the same resamples.

        Parameters
        ----------
        model, other : str
            The names of two forecasts.
        measure : str
            The name of a metric that was scored.
        row : int
            The index of the time or threshold, for a metric that has several.

        Returns
        -------
        Estimate
        """
        draws = self._get_draws(model, measure, row)
        other_draws = self._get_draws(other, measure, row)
        reason = self.reasons[other if np.isfinite(draws[0]) else model, measure]
        return make_estimate(draws - other_draws, reason=reason)

    def _get_draws(self, model: str, measure: str, row: int) -> np.ndarray:
        draws = self.draws[model, measure]
        return draws[row] if draws.ndim > 1 else draws


class Scorer:
    """One set of patients, prepared for scoring any forecast at ``times``."""

    def __init__(self, outcome: Outcome, times: np.ndarray, thresholds: np.ndarray = THRESHOLDS) -> None:
        self._original_outcome = outcome
        self._thresholds = thresholds
        self.times = times
        self.outcome = outcome.align_to_horizons(times)

    def make_statistic(
        self, forecasts: Mapping[str, Forecast], measures: Iterable[str]
    ) -> Callable[[np.ndarray], dict[ScoreKey, np.ndarray]]:
        """Build a function from bootstrap counts ``(patients, replicates)`` to every model's metrics."""
        is_complete = np.all([forecast.complete_curve_mask for forecast in forecasts.values()], axis=0)
        if not is_complete.all() and is_complete.any():
            complete_forecasts = {model: forecast[is_complete] for model, forecast in forecasts.items()}
            subset_statistic = self._select_rows(is_complete).make_statistic(complete_forecasts, measures)
            return lambda counts: subset_statistic(counts[is_complete])
        inputs_by_model = {model: self._make_inputs(forecast) for model, forecast in forecasts.items()}
        metrics = {name: MEASURES[name] for name in measures}
        # Only the likelihood distinguishes times past the horizon, and fewer distinct times are faster.
        outcome = self.outcome if "log_likelihood" in metrics else self._truncated_outcome

        def compute_metrics(counts: np.ndarray) -> dict[ScoreKey, np.ndarray]:
            get_sample = cache(partial(CensoredSample, outcome, self.times, counts))
            values = {}
            for model, inputs in inputs_by_model.items():
                batch = BootstrapBatch(inputs, counts, get_sample)
                for name, metric in metrics.items():
                    if metric.get_unavailable_reason(inputs.forecast):
                        values[model, name] = np.full(counts.shape[1], np.nan)
                    else:
                        values[model, name] = metric.compute(batch)
            return values

        return compute_metrics

    def compute_values(self, forecast: Forecast, *measures: str) -> list[np.ndarray]:
        """Compute metrics without intervals. The censoring weights are cached between calls."""
        is_complete = forecast.complete_curve_mask
        if not is_complete.all() and is_complete.any():
            return self._select_rows(is_complete).compute_values(forecast[is_complete], *measures)
        counts = np.ones((len(self.outcome), 1))
        batch = BootstrapBatch(self._make_inputs(forecast), counts, lambda: self.sample)
        return [MEASURES[name].compute(batch)[..., 0] for name in measures]

    def _make_inputs(self, forecast: Forecast) -> MetricInputs:
        return MetricInputs(self._original_outcome, self.outcome, forecast, self._thresholds)

    def _select_rows(self, is_complete: np.ndarray) -> Scorer:
        """Drop the incomplete curves. That depends only on entry and stratum, so it does not select on outcome."""
        return Scorer(self._original_outcome[is_complete], self.times, self._thresholds)

    @cached_property
    def sample(self) -> CensoredSample:
        return CensoredSample(self.outcome, self.times)

    @cached_property
    def _truncated_outcome(self) -> Outcome:
        if not len(self.times):
            return self.outcome
        return self.outcome.censor_at(np.nextafter(self.times[-1], np.inf))


def get_unavailable_reasons(
    forecasts: Mapping[str, Forecast], measures: Iterable[str]
) -> dict[ScoreKey, str]:
    """Return, for each model and metric, the reason to show if its value is NaN."""
    return {
        (model, name): MEASURES[name].get_unavailable_reason(forecast) or MEASURES[name].undefined_reason
        for name in measures
        for model, forecast in forecasts.items()
    }


def score(
    outcome: Outcome,
    forecasts: Mapping[str, Forecast],
    measures: Iterable[str],
    n_bootstrap: int = 0,
    *,
    thresholds: np.ndarray = THRESHOLDS,
    random_state: int | None = 0,
    count: Callable[[int], None] | None = None,
) -> Scores:
    """Score forecasts of the same patients at the same times.

    Parameters
    ----------
    outcome : Outcome
        The patients' follow-up, such as ``cohort.outcome``.
    forecasts : mapping of str to Forecast
        Each model's name and predictions.
    measures : iterable of str
        The metrics, as keys of ``MEASURES``.
    n_bootstrap : int
        Resamples of the patients. They depend only on the outcome and the seed, so separate calls are paired.
    thresholds : ndarray
        Risks at which to compute the net benefit.
    random_state : int or None
        The seed of the resamples.
    count : callable, optional
        Called after each batch of resamples, with its patients times its resamples.

    Returns
    -------
    Scores
        ``estimate(model, measure)`` and ``difference(model, other, measure)`` give intervals.
    """
    names = list(measures)
    for name in names:
        if name not in MEASURES:
            raise InputError(f"There is no metric '{name}'. Choose measures from {', '.join(MEASURES)}.")
    grids = [forecast.times for forecast in forecasts.values()]
    has_same_times = all(np.array_equal(grid, grids[0]) for grid in grids)
    has_all_rows = all(len(forecast.risk) == len(outcome) for forecast in forecasts.values())
    if not (grids and has_same_times and has_all_rows):
        raise InputError("Give at least one forecast, each of every patient and all at the same times.")
    statistic = Scorer(outcome, grids[0], thresholds).make_statistic(forecasts, names)
    draws = run_bootstrap(statistic, outcome, n_bootstrap, random_state, count)
    return Scores(draws, get_unavailable_reasons(forecasts, names))
