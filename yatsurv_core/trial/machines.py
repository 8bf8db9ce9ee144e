"""Compare Random Machines on held-out patients with each of its kernels alone and with other models."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from yatsurv_core.cohorts import Cohort, sample_cohort
from yatsurv_core.metrics import Comparison, Estimate, compare_risks
from yatsurv_core.models.predictors import ModelPredictor, make_predictor
from yatsurv_core.models.svm import (
    MAX_PATIENTS,
    KernelSurvivalSVM,
    MachinesSummary,
    RandomMachines,
    parse_mix,
)
from yatsurv_core.runtime import Progress, ignore_progress

ENSEMBLE = "machines"

# This many give a concordance to about 0.005, and each costs a kernel evaluation per landmark.
_MAX_TEST_PATIENTS = 20_000


@dataclass(frozen=True, eq=False)
class MachinesStudy:
    """An ensemble's summary, and the risks that it and each of its kernels alone give the ``test`` patients."""

    summary: MachinesSummary
    crop: float
    notes: tuple[str, ...]
    test: Cohort
    ensemble_risk: np.ndarray
    kernel_risks: Mapping[str, np.ndarray]

    def to_frame(self) -> pd.DataFrame:
        """Return one row per kernel."""
        return self.summary.to_frame()


@dataclass(frozen=True, eq=False)
class MachinesComparison(Comparison):
    """A comparison by ``"concordance"`` with ``ENSEMBLE`` as the reference.

    The comparators are ``format_single_kernel_name(kernel)`` for each of ``kernels``, and then any other models.
    """

    kernels: tuple[str, ...]

    def to_frame(self) -> pd.DataFrame:
        """Return one row per model. The ``gap_`` columns are the ensemble minus that model."""
        estimates = _tabulate_estimates(self.get_estimates("concordance"))
        differences = _tabulate_estimates(self.get_differences("concordance")).drop(columns="reason")
        return estimates.join(differences.add_prefix("gap_")).rename_axis("model")


def format_single_kernel_name(kernel: str) -> str:
    """Return the name of the SVM that uses only ``kernel``."""
    return f"{kernel} kernel alone"


def study_machines(
    ensemble: RandomMachines, train: Cohort, test: Cohort, *, progress: Progress = ignore_progress
) -> MachinesStudy:
    """Fit a copy of ``ensemble``, and one SVM per kernel with the same settings, to the cause-specific hazard."""
    mix = parse_mix(ensemble.kernels)
    train = replace(train, y=train.outcome.censor_competing_events().to_array(), causes=())
    ensemble_steps = ensemble.n_machines + len(mix)
    total_steps = ensemble_steps + len(mix)
    model = clone(ensemble).fit(train.X, train.y, progress=lambda done, _: progress(done, total_steps))
    notes = model.notes_
    if len(test) > _MAX_TEST_PATIENTS:
        notes += (f"Scored on a random {_MAX_TEST_PATIENTS:,} of the {len(test):,} held-out patients.",)
    train = sample_cohort(train, MAX_PATIENTS)
    test = sample_cohort(test, _MAX_TEST_PATIENTS)
    kernel_risks = {}
    for kernel, candidate in mix.items():
        svm = KernelSurvivalSVM(
            preprocess=True, n_landmarks=model.n_landmarks, random_state=model.random_state, **vars(candidate)
        )
        kernel_risks[kernel] = svm.fit(train.X, train.y).predict(test.X)
        progress(ensemble_steps + len(kernel_risks), total_steps)
    return MachinesStudy(model.summary_, model.crop, notes, test, model.predict(test.X), kernel_risks)


def compare_machines(
    study: MachinesStudy, others: Mapping[str, Any] | None = None, *, n_bootstrap: int = 1000
) -> MachinesComparison:
    """Compare by Harrell's C, censoring competing events. ``others`` must not have seen the held-out patients."""
    risks = {ENSEMBLE: study.ensemble_risk}
    for kernel, risk in study.kernel_risks.items():
        risks[format_single_kernel_name(kernel)] = risk
    for name, model in (others or {}).items():
        if name != ENSEMBLE:
            risks[name] = _predict_cause_specific_risk(model, study.test)
    comparison = compare_risks(study.test.outcome, risks, n_bootstrap)
    return MachinesComparison(**vars(comparison), kernels=tuple(study.kernel_risks))


def describe_machines(summary: MachinesSummary, comparison: MachinesComparison) -> str:
    """Describe the kernel weights, and compare the ensemble with the best single kernel."""
    opening = _describe_kernel_weights(summary)
    concordance = comparison.metrics["concordance"]
    kernel_by_name = {format_single_kernel_name(kernel): kernel for kernel in comparison.kernels}
    best_name = comparison.find_best_comparator("concordance", candidates=kernel_by_name)
    if best_name is None or np.isnan(concordance.value):
        return f"{opening} The ensemble has no test score. {concordance.reason}"
    label = f"its best single kernel, {kernel_by_name[best_name]}"
    difference = comparison.describe_difference("concordance", best_name, label)
    return f"{opening} The ensemble's held-out concordance is {concordance.value:.3f}: {difference}."


def _tabulate_estimates(estimates: Mapping[str, Estimate]) -> pd.DataFrame:
    return pd.DataFrame([vars(estimate) for estimate in estimates.values()], index=list(estimates))


def _predict_cause_specific_risk(model: Any, test: Cohort) -> np.ndarray:
    """Return the risk score of the event's own hazard, which is what the machines rank."""
    predictor = make_predictor(model, test.X)
    if isinstance(predictor, ModelPredictor):
        predictor = predictor.to_cause_specific()
    time = min(np.median(test.time), predictor.follow_up)
    return predictor.forecast(test.X, np.array([time])).risk


def _describe_kernel_weights(summary: MachinesSummary) -> str:
    weights = summary.holdout_weights
    best_kernel = summary.kernels[int(weights.argmax())]
    if len(weights) == 1:
        return f"Every machine uses the {best_kernel} kernel."
    if np.ptp(weights) < 0.1 * weights.mean() and not summary.dropped:
        return f"All {len(weights)} kernels earn about the same weight."
    dropped = ", ".join(summary.dropped) or "none"
    verb = "are" if len(summary.dropped) > 1 else "is"
    return f"The {best_kernel} kernel earns the most weight, {weights.max():.0%}; {dropped} {verb} dropped."
