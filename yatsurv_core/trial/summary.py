"""A trial's result in a sentence."""

from collections.abc import Mapping

import numpy as np

from .result import TrialResult
from .scoring import METRICS

Labels = Mapping[str, str] | None
"""Labels for some of a trial's models, where their settings make the default label wrong."""


def get_trial_label(trial: TrialResult, model: str, labels: Labels) -> str:
    """Return the label of ``model`` from ``labels``, or else its default."""
    return (labels or {}).get(model) or trial.get_label(model)


def describe_trial(trial: TrialResult, metric: str = "concordance", labels: Labels = None) -> str:
    """Compare the reference model with its best comparator, by their paired interval."""
    if trial.reference is None:
        return "This trial has no Yat model."
    label = get_trial_label(trial, trial.reference, labels)
    comparison = trial.compare_models(trial.reference, metric)
    estimate = comparison.metrics[metric]
    if trial.reference in trial.pending:
        return f"The {label} model is being fitted on {len(trial.splits)} splits."
    if np.isnan(estimate.value):
        return f"The {label} model has no score here. {estimate.reason}"
    metric_label = METRICS[metric].label.partition(" (")[0]
    opening = f"The {label} model's {metric_label[0].lower()}{metric_label[1:]} is {estimate.value:.3f}"
    if trial.pending:
        return f"{opening}. Its comparators are still being fitted."
    higher_is_better = METRICS[metric].higher_is_better
    best = comparison.find_best_comparator(metric, higher_is_better=higher_is_better)
    if best is None:
        return f"{opening}."
    best_label = f"its best comparator, {get_trial_label(trial, best, labels)}"
    relation = comparison.describe_difference(metric, best, best_label, higher_is_better=higher_is_better)
    return f"{opening}: {relation}, a difference of {comparison.get_differences(metric)[best]:+.3f}."
