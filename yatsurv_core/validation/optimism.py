"""Optimism correction: estimate a model's metrics in new patients from the same population."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from yatsurv_core.metrics import MEASURES, Scorer, Scores, divide_or_nan
from yatsurv_core.survival import Forecast

from .corrected_intervals import IntervalAdjustment, adjust_all_draws, compute_adjustments, compute_variance
from .refits import FOLD_COUNT, Refits
from .result import REPORTED_METRICS

_CORRECTED_METRICS = (*REPORTED_METRICS, "net_benefit")
_RANK_METRICS = [metric for metric in _CORRECTED_METRICS if MEASURES[metric].needs == "ranks"]


@dataclass(frozen=True, eq=False)
class Correction:
    """Each patient's ``forecast`` from refits that never saw them, and each metric's corrected value."""

    forecast: Forecast
    values: dict[str, np.ndarray]
    intervals: dict[str, IntervalAdjustment]

    def apply_to_scores(self, scores: Scores, model: str) -> Scores:
        """Return ``scores`` with the corrected values of ``model``, and intervals that allow for its fitting."""
        draws = dict(scores.draws)
        model_draws = {metric: draws[model, metric] for metric in self.values}
        for metric, adjusted in adjust_all_draws(model_draws, self.intervals).items():
            adjusted[..., 0] = self.values[metric]
            draws[model, metric] = adjusted.clip(0) if MEASURES[metric].is_absolute_error else adjusted
        return replace(scores, draws=draws)


def compute_correction(refits: Refits, horizon: float, thresholds: np.ndarray) -> Correction:
    """Correct the metrics at ``horizon``, by Harrell's bootstrap or by cross-validation as ``refits`` allow."""
    X = refits.cohort.X
    outcome = refits.cohort.outcome
    times = np.array([horizon])
    scorer = Scorer(outcome, times, thresholds)
    original = refits.original.forecast(X, times, outcome.entry)
    apparent = _compute_metrics(scorer, original)

    round_count = refits.count // FOLD_COUNT if refits.method == "folds" else 1
    prediction_sums = np.zeros((round_count, len(outcome)))
    prediction_counts = np.zeros((round_count, len(outcome)))
    bootstrap_scores = []
    fold_scores = defaultdict(list)
    for index, forecast in refits.iter_forecasts(X, times, outcome.entry):
        row_counts = np.bincount(refits.get_training_rows(index), minlength=len(outcome))
        is_test = (row_counts == 0) & forecast.complete_curve_mask
        round_index = index // FOLD_COUNT % round_count
        predictions = forecast.risk if original.unavailable_reason else forecast.event_risk()[:, 0]
        prediction_sums[round_index, is_test] += predictions[is_test]
        prediction_counts[round_index, is_test] += 1
        if refits.method == "bootstrap":
            bootstrap_scores.append(_score_sample_and_cohort(scorer, forecast, row_counts))
        elif event_count := outcome.event[is_test].sum():
            # Refits differ in calibration, so patients are ranked only against those of the same fold.
            values = Scorer(outcome[is_test], times).compute_values(forecast[is_test], *_RANK_METRICS)
            fold_scores[round_index].append(dict(zip(_RANK_METRICS, values, strict=True), weight=event_count))

    training_c = None
    if refits.method == "bootstrap":
        replicates = [
            {metric: apparent[metric] - scores[metric] @ [1, -1] for metric in _CORRECTED_METRICS}
            for scores in bootstrap_scores
        ]
        if bootstrap_scores:
            training_scores = [{"harrell_c": scores["harrell_c"][0]} for scores in bootstrap_scores]
            training_c = float(_average_metric(training_scores, "harrell_c"))
    else:
        replicates = [
            _compute_metrics(scorer, _make_forecast(original, predictions))
            for predictions in divide_or_nan(prediction_sums, prediction_counts)
        ]
        for round_index, folds in fold_scores.items():
            replicates[round_index] |= {metric: _average_metric(folds, metric) for metric in _RANK_METRICS}
    if refits.updates_only and original.proportional and not original.has_row_baselines:
        # An update never changes the ranking, so folds could only add noise.
        apparent_ranks = {metric: apparent[metric] for metric in _RANK_METRICS}
        replicates = [replicate | apparent_ranks for replicate in replicates]

    corrected = {metric: _average_metric(replicates, metric) for metric in _CORRECTED_METRICS}
    variances = {
        metric: compute_variance(_stack_metric(replicates, metric)) / len(replicates)
        for metric in _CORRECTED_METRICS
    }
    mean_predictions = divide_or_nan(prediction_sums.sum(axis=0), prediction_counts.sum(axis=0))
    return Correction(
        _make_forecast(original, mean_predictions),
        corrected,
        compute_adjustments(apparent, corrected, variances, training_c),
    )


def _score_weighted(scorer: Scorer, forecast: Forecast, counts: np.ndarray) -> dict[str, np.ndarray]:
    """Return each metric, with a last axis over the columns of ``counts``, which has shape (patients, samples)."""
    scores = scorer.make_statistic({"": forecast}, _CORRECTED_METRICS)(counts.astype(np.float32))
    return {metric: scores["", metric] for metric in _CORRECTED_METRICS}


def _score_sample_and_cohort(
    scorer: Scorer, forecast: Forecast, row_counts: np.ndarray
) -> dict[str, np.ndarray]:
    """Return each metric in a bootstrap sample and in the whole cohort. Their difference is the optimism."""
    return _score_weighted(scorer, forecast, np.column_stack([row_counts, np.ones(len(row_counts))]))


def _compute_metrics(scorer: Scorer, forecast: Forecast) -> dict[str, np.ndarray]:
    scores = _score_weighted(scorer, forecast, np.ones((len(forecast.risk), 1)))
    return {metric: values[..., 0] for metric, values in scores.items()}


def _stack_metric(replicates: list[dict[str, Any]], metric: str) -> np.ndarray:
    """Return ``metric`` with a last axis over ``replicates``."""
    return np.array([replicate[metric] for replicate in replicates]).T


def _average_metric(replicates: list[dict[str, Any]], metric: str) -> np.ndarray:
    """Average ``metric`` over the replicates in which it is defined, each by its ``weight`` if it has one."""
    values = _stack_metric(replicates, metric)
    weights = np.array([replicate.get("weight", 1) for replicate in replicates])
    return divide_or_nan(np.nan_to_num(values) @ weights, np.isfinite(values) @ weights)


def _make_forecast(original: Forecast, predictions: np.ndarray) -> Forecast:
    """Wrap event probabilities, or risk scores if ``original`` has no curves. NaN marks an unscored patient."""
    if original.unavailable_reason:
        return replace(original, risk=np.where(np.isnan(predictions), np.nanmean(predictions), predictions))
    hazard = -np.log1p(-np.minimum(predictions, 1 - 1e-12))
    return Forecast(original.times, hazard[:, None], np.nan_to_num(hazard))
