"""The trial's metrics on each split, and their intervals."""

from collections.abc import Mapping

import numpy as np

from yatsurv_core.cohorts import Cohort, sample_row_indices
from yatsurv_core.metrics import MEASURES, Scorer, Scores, get_unavailable_reasons, run_bootstrap
from yatsurv_core.survival import Forecast, Outcome

from .splits import TEST_FRACTION, split_rows

METRIC_KEYS = {
    "concordance": "concordance",
    "auc": "mean_auc",
    "integrated_brier": "integrated_brier",
    "log_likelihood": "log_likelihood",
}
"""The trial's name for each of its metrics -> its key in ``MEASURES``."""
METRICS = {metric: MEASURES[key] for metric, key in METRIC_KEYS.items()}

# This many give a standard error to about 2%, which is finer than 200 resamples can estimate it.
_MIN_RESAMPLED_UNITS = 25_000
_MIN_RESAMPLED_EVENTS = 5000


def score_splits(
    cohort: Cohort, model: str, forecasts: Mapping[int, Forecast], n_bootstrap: int
) -> dict[int, Scores]:
    """Score one model's ``forecasts`` on the held-out patients of each split.

    A replicate resamples the whole cohort once, and those counts serve every split. They depend only on the
    cohort, so the results of separate calls are paired too.
    """
    if not forecasts:
        return {}
    keep_mask = _select_resampled_rows(cohort.outcome)
    draws = _bootstrap_splits(cohort.outcome, forecasts, keep_mask, n_bootstrap)
    if not keep_mask.all():
        # The value comes from all rows. Standard errors scale with the square root of the sampled fraction.
        for split, forecast in forecasts.items():
            values = _bootstrap_splits(cohort.outcome, {split: forecast}, np.ones_like(keep_mask), 0)[split]
            draws[split] = values + (draws[split] - draws[split][:, :1]) * np.sqrt(keep_mask.mean())
    keys = [(model, key) for key in METRIC_KEYS.values()]
    return {
        split: Scores(
            dict(zip(keys, split_draws, strict=True)),
            get_unavailable_reasons({model: forecasts[split]}, METRIC_KEYS.values()),
        )
        for split, split_draws in draws.items()
    }


def average_over_splits(draws: np.ndarray) -> np.ndarray:
    """Average ``draws`` of shape (splits, 1 + resamples), inflating the replicates' variance for refitting.

    Resampling the held-out patients captures that two splits share test patients and training patients, which
    correlates their scores by ``f * (1 - f)`` for a test fraction ``f`` where a model learns mostly noise. It
    misses that each split's test patients also train the other, which adds as much again (Bates et al. 2023).
    """
    mean = draws.mean(axis=0)
    total_correlation = (len(draws) - 1) * TEST_FRACTION * (1 - TEST_FRACTION)
    return mean[0] + (mean - mean[0]) * np.sqrt((1 + 2 * total_correlation) / (1 + total_correlation))


def _bootstrap_splits(
    outcome: Outcome, forecasts: Mapping[int, Forecast], keep_mask: np.ndarray, n_bootstrap: int
) -> dict[int, np.ndarray]:
    """Return each split's draws, of shape (metrics, 1 + resamples), among the rows of ``keep_mask``."""
    count_indices = {}
    statistics = {}
    for split, forecast in forecasts.items():
        _, test_rows = split_rows(outcome, split)
        test_mask = keep_mask[test_rows]
        rows = test_rows[test_mask]
        count_indices[split] = keep_mask.cumsum()[rows] - 1
        scorer = Scorer(outcome[rows], forecast.times)
        statistics[split] = scorer.make_statistic({"": forecast[test_mask]}, METRIC_KEYS.values())

    def compute_metrics(counts: np.ndarray) -> dict[int, np.ndarray]:
        return {
            split: np.array(list(statistics[split](counts[indices]).values()))
            for split, indices in count_indices.items()
        }

    return run_bootstrap(compute_metrics, outcome[keep_mask], n_bootstrap, 0)


def _select_resampled_rows(outcome: Outcome) -> np.ndarray:
    """Return a mask of all rows, or in a very large cohort of whole clusters drawn at random."""
    unit_count = outcome.resampling_units.max() + 1
    fraction = max(_MIN_RESAMPLED_UNITS / unit_count, _MIN_RESAMPLED_EVENTS / max(outcome.event.sum(), 1))
    # Case weights can put most of the variance in a few rows, which a sample might miss.
    if fraction > 0.5 or outcome.weight is not None:
        return np.ones(len(outcome), bool)
    return np.isin(outcome.resampling_units, sample_row_indices(unit_count, round(fraction * unit_count)))
