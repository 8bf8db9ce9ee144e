"""Predictive performance over time, and ROC curves."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.metrics import roc_curve

from yatsurv_core.exceptions import InputError
from yatsurv_core.metrics import Estimate, Scorer, compare_risks, integrate
from yatsurv_core.models.prediction_functions import EXTERNAL_BATCH_ELEMENTS
from yatsurv_core.runtime import Progress, ignore_progress, make_batch_slices
from yatsurv_core.tables import make_long_frame

from .explained_model import ExplainedModel

_METRICS_BY_TIME = ("brier_by_time", "auc_by_time", "observed")


@dataclass(frozen=True, eq=False)
class Performance:
    """The performance of one or more models on the same patients.

    Attributes
    ----------
    models : tuple of str
        The models' names.
    times : ndarray of shape (times,)
        The evaluation times.
    brier, auc : ndarray of shape (models, times)
        The Brier score and the cumulative/dynamic AUC; NaN where they cannot be estimated.
    null_brier : ndarray of shape (times,)
        The Brier score of predicting the observed risk for every patient.
    integrated_brier, integrated_auc : ndarray of shape (models,)
        Their averages over time.
    concordance : tuple of Estimate
        Each model's Harrell's C.
    notes : tuple of str
        The reasons for any NaN.
    """

    models: tuple[str, ...]
    times: np.ndarray
    brier: np.ndarray
    auc: np.ndarray
    null_brier: np.ndarray
    integrated_brier: np.ndarray
    integrated_auc: np.ndarray
    concordance: tuple[Estimate, ...]
    notes: tuple[str, ...]

    def summary(self) -> pd.DataFrame:
        """Return one row per model: Harrell's C with its 95% interval, and both integrated metrics."""
        columns = {
            "concordance": [estimate.value for estimate in self.concordance],
            "concordance_low": [estimate.low for estimate in self.concordance],
            "concordance_high": [estimate.high for estimate in self.concordance],
            "integrated_auc": self.integrated_auc,
            "integrated_brier": self.integrated_brier,
        }
        return pd.DataFrame(columns, index=pd.Index(self.models, name="model"))

    def to_frame(self) -> pd.DataFrame:
        """Return the columns model, time, brier and auc."""
        return make_long_frame({"model": self.models, "time": self.times}, brier=self.brier, auc=self.auc)


@dataclass(frozen=True, eq=False)
class RocCurves:
    """Each model's false and true positive rates at ``time``, and the area ``auc`` under them."""

    time: float
    curves: Mapping[str, pd.DataFrame]
    auc: Mapping[str, float]

    def to_frame(self) -> pd.DataFrame:
        """Return the columns model, false_positive_rate and true_positive_rate."""
        return pd.concat(self.curves, names=["model"]).reset_index(level=0).reset_index(drop=True)


def compute_performance(
    explained: ExplainedModel,
    *,
    times: ArrayLike | None = None,
    n_bootstrap: int = 200,
    progress: Progress = ignore_progress,
) -> Performance:
    """Compute ``compare_performance`` for this model alone.

    Parameters
    ----------
    times, n_bootstrap, progress
        As in ``compare_performance``.

    Returns
    -------
    Performance
    """
    return compare_performance({"model": explained}, times=times, n_bootstrap=n_bootstrap, progress=progress)


def compute_roc(explained: ExplainedModel, time: float) -> RocCurves:
    """Compute ``compare_roc`` for this model alone.

    Parameters
    ----------
    time : float
        The horizon by which an event makes a patient a case.

    Returns
    -------
    RocCurves
    """
    return compare_roc({"model": explained}, time)


def compare_performance(
    explainers: Mapping[str, ExplainedModel],
    *,
    times: ArrayLike | None = None,
    n_bootstrap: int = 200,
    progress: Progress = ignore_progress,
) -> Performance:
    """Compute each model's Brier score and cumulative/dynamic AUC over time, their integrals, and Harrell's C.

    Parameters
    ----------
    explainers : mapping of name to Explainer
        The models, all explained on the same patients.
    times : array-like, optional
        The evaluation times; by default those of the model whose follow-up ends first.
    n_bootstrap : int
        The number of resamples for C's interval. Under competing risks, C is that of the cause-specific hazard.
    progress : callable
        Called as ``progress(done, total)``.

    Returns
    -------
    Performance
    """
    reference = _select_reference(explainers)
    outcome = reference.outcome
    times = reference.check_times(times)
    brier = np.full((len(explainers), len(times)), np.nan)
    auc = np.full_like(brier, np.nan)
    observed = np.empty(len(times))
    risks = {}
    batches = make_batch_slices(len(times), 2 * EXTERNAL_BATCH_ELEMENTS // len(outcome))
    for index, (name, explained) in enumerate(explainers.items()):
        explained.check_times(times)
        predictor = explained.predictor
        for done, batch in enumerate(batches, start=1):
            forecast = predictor.forecast(explained.X, times[batch])
            scorer = Scorer(outcome, times[batch])
            brier[index, batch], auc[index, batch], observed[batch] = scorer.compute_values(
                forecast, *_METRICS_BY_TIME
            )
            progress(index * len(batches) + done, len(explainers) * len(batches))
        # For other models, a forecast's risk may depend on its times, or rank by incidence instead of by hazard.
        can_reuse_risk = predictor.provenance is not None and not predictor.has_competing_risks
        risks[name] = forecast.risk if can_reuse_risk else explained.predict(output="risk")
    comparison = compare_risks(outcome, risks, n_bootstrap, random_state=reference.random_state)
    notes = [
        f"{name} has no Brier score. {explained.unavailable_reason}"
        for name, explained in explainers.items()
        if not explained.has_curves
    ]
    if np.isnan(auc).any():
        notes.append(
            "The AUC needs an event by that time and a patient followed past it; other times are left out."
        )
    return Performance(
        models=tuple(explainers),
        times=times,
        brier=brier,
        auc=auc,
        null_brier=observed * (1 - observed),
        integrated_brier=integrate(brier.T, times),
        integrated_auc=Scorer(outcome, times).sample.compute_mean_auc(auc.T),
        concordance=tuple(comparison.get_estimates("concordance").values()),
        notes=tuple(notes),
    )


def compare_roc(explainers: Mapping[str, ExplainedModel], time: float) -> RocCurves:
    """Compute each model's ROC curve at ``time``, with inverse probability of censoring weights (IPCW).

    Parameters
    ----------
    explainers : mapping of name to Explainer
        The models, all explained on the same patients.
    time : float
        The horizon by which an event makes a patient a case. A patient with a competing event by then is a control.

    Returns
    -------
    RocCurves
    """
    reference = _select_reference(explainers)
    horizon = reference.check_times([time])
    sample = Scorer(reference.outcome, horizon).sample
    is_case = sample.cases[0]
    if not (is_case.any() and sample.controls.any()):
        raise InputError(
            f"A ROC curve at time={time:g} needs an event by then and a patient followed past it."
        )
    is_uncensored = is_case | sample.controls[0]
    if sample.competing_controls.size:
        is_uncensored |= sample.competing_controls[0]
    control_weights = sample.weights[:, 0] / sample.censoring_survival_at_horizons[0, 0]
    weights = np.where(sample.controls[0], control_weights, sample.case_weights[:, 0])
    curves = {}
    areas = {}
    for name, explained in explainers.items():
        scores = explained.predictor.forecast(explained.X, horizon).ranking.ravel()
        false_positive_rate, true_positive_rate, _ = roc_curve(
            is_case[is_uncensored], scores[is_uncensored], sample_weight=weights[is_uncensored]
        )
        curves[name] = pd.DataFrame(
            {"false_positive_rate": false_positive_rate, "true_positive_rate": true_positive_rate}
        )
        areas[name] = float(sample.compute_auc(scores)[0, 0])
    return RocCurves(float(time), curves, areas)


def _select_reference(explainers: Mapping[str, ExplainedModel]) -> ExplainedModel:
    """Check that ``explainers`` have the same patients, and return the one with the shortest follow-up."""
    if not isinstance(explainers, Mapping) or not explainers:
        raise InputError("explainers must map names to explainers, as in {'Cox': Explainer(cox, X, y)}.")
    reference = min(explainers.values(), key=lambda explained: explained.follow_up)
    for name, explained in explainers.items():
        if not np.array_equal(explained.outcome.to_array(), reference.outcome.to_array()):
            raise InputError(
                f"'{name}' has other patients than the rest. Build every explainer on the same y."
            )
    return reference
