"""Paired comparison of a reference model with comparators that were scored on the same patients."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from yatsurv_core.survival import Forecast, Outcome

from .bootstrap import Estimate
from .scoring import Scores, score


@dataclass(frozen=True)
class ComparatorScores:
    """A comparator's ``metrics``, and the paired ``differences`` of the reference model minus the comparator."""

    metrics: Mapping[str, Estimate]
    differences: Mapping[str, Estimate]


@dataclass(frozen=True, eq=False)
class Comparison:
    """Metrics of several models on the same patients and bootstrap resamples.

    Attributes
    ----------
    reference : str
        The name of the model with which the others are compared.
    metrics : mapping of str -> Estimate
        The reference model's estimates, by metric.
    comparators : mapping of str -> ComparatorScores
        The other models, by name.
    """

    reference: str
    metrics: Mapping[str, Estimate]
    comparators: Mapping[str, ComparatorScores]

    def get_estimates(self, metric: str) -> dict[str, Estimate]:
        """Return each model's estimate of ``metric``, starting with the reference."""
        estimates = {name: comparator.metrics[metric] for name, comparator in self.comparators.items()}
        return {self.reference: self.metrics[metric]} | estimates

    def get_differences(self, metric: str) -> dict[str, Estimate]:
        """Return the paired difference in ``metric`` of the reference minus each comparator."""
        return {name: comparator.differences[metric] for name, comparator in self.comparators.items()}

    def find_best_comparator(
        self, metric: str, *, higher_is_better: bool = True, candidates: Iterable[str] | None = None
    ) -> str | None:
        """Return the best of ``candidates``, by default all comparators, or None if none has an estimate."""
        names = self.comparators if candidates is None else candidates
        values = {name: self.comparators[name].metrics[metric].value for name in names}
        scored_names = [name for name, value in values.items() if np.isfinite(value)]
        select = max if higher_is_better else min
        return select(scored_names, key=values.__getitem__, default=None)

    def describe_difference(
        self, metric: str, comparator: str, label: str, *, higher_is_better: bool = True
    ) -> str:
        """Return a phrase such as "better than ``label`` at 0.712", decided by the paired interval."""
        scores = self.comparators[comparator]
        relation = scores.differences[metric].describe_difference(higher_is_better=higher_is_better)
        return f"{relation} {label} at {scores.metrics[metric].value:.3f}"


def compare_scores(
    scores: Scores, reference: str, metrics: Iterable[str], *, row_indices: Mapping[str, int] | None = None
) -> Comparison:
    """Compare ``reference`` with every other model in ``scores``.

    Parameters
    ----------
    scores : Scores
    reference : str
        The name of a model in ``scores``.
    metrics : iterable of str
        Names of metrics in ``scores``.
    row_indices : mapping of str -> int, optional
        For a metric with several times or thresholds, the index of the one to report. By default the last.

    Returns
    -------
    Comparison
    """
    indices = {metric: (row_indices or {}).get(metric, -1) for metric in metrics}
    estimates = {
        model: {metric: scores.estimate(model, metric, index) for metric, index in indices.items()}
        for model in dict.fromkeys(model for model, _ in scores.draws)
    }
    reference_estimates = estimates.pop(reference)
    comparators = {}
    for model, model_estimates in estimates.items():
        differences = {
            metric: scores.difference(reference, model, metric, index) for metric, index in indices.items()
        }
        comparators[model] = ComparatorScores(model_estimates, differences)
    return Comparison(reference, reference_estimates, comparators)


def compare_forecasts(
    outcome: Outcome,
    forecasts: Mapping[str, Forecast],
    metrics: Iterable[str],
    n_bootstrap: int,
    *,
    random_state: int | None = 0,
) -> Comparison:
    """Score ``forecasts`` on the same resamples, and compare the first with the others.

    Parameters
    ----------
    outcome : Outcome
    forecasts : mapping of str -> Forecast
        For the patients of ``outcome``, at the same times. The first is the reference.
    metrics : iterable of str
        Names from ``MEASURES``.
    n_bootstrap : int
        The number of resamples.
    random_state : int, optional
        Seeds the resamples.

    Returns
    -------
    Comparison
    """
    metric_names = list(metrics)
    scores = score(outcome, forecasts, metric_names, n_bootstrap, random_state=random_state)
    return compare_scores(scores, next(iter(forecasts)), metric_names)


def compare_risks(
    outcome: Outcome, risks: Mapping[str, np.ndarray], n_bootstrap: int, *, random_state: int | None = 0
) -> Comparison:
    """Compare risk scores by ``"concordance"``, treating competing events as censoring.

    Parameters
    ----------
    risks : mapping of str -> ndarray of shape (patients,)
        A higher risk means an earlier event. The first is the reference.
    outcome, n_bootstrap, random_state
        As in ``compare_forecasts``.

    Returns
    -------
    Comparison
    """
    forecasts = {name: Forecast(np.empty(0), None, risk) for name, risk in risks.items()}
    return compare_forecasts(
        outcome.censor_competing_events(), forecasts, ["concordance"], n_bootstrap, random_state=random_state
    )
