"""A user's model as the teacher in knowledge distillation, with its predictions as log relative hazards."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from yatsurv_core.cohorts import Cohort
from yatsurv_core.exceptions import InputError
from yatsurv_core.frames import Covariates, to_data_frame
from yatsurv_core.models.base import SurvivalModel
from yatsurv_core.models.predictors import (
    ModelPredictor,
    PrecomputedPredictions,
    Predictor,
    can_refit,
    fit_any,
)
from yatsurv_core.models.registry import make_model
from yatsurv_core.survival import CLUSTERS, Outcome, RiskSets, fit_cox_slope

# Curves are read at this quantile of the event times: a forest's have left 1, and many patients are still at risk.
_EVENT_TIME_QUANTILE = 0.75
_KNOT_PROBABILITIES = (np.arange(200) + 0.5) / 200


@dataclass(frozen=True, eq=False)
class Teacher:
    """Any fitted model, with its scores on the log-hazard scale.

    Attributes
    ----------
    predictor : Predictor
    times : ndarray
        For a model with curves but no proportional hazards, the one time whose log cumulative hazard is its score.
    slope : float or None
        For a model that only ranks, the multiplier of its scores.
    knots : ndarray, optional
        Quantiles of its training scores, if these are first converted to normal scores.
    stratum : mapping
        Where the model lacks a stratum: the column, and a level that it has. A log-risk is the same in any.
    """

    predictor: Predictor
    times: np.ndarray
    slope: float | None = None
    knots: np.ndarray | None = None
    stratum: Mapping[str, Any] = field(default_factory=dict)

    def predict_log_risk(self, X: Covariates) -> np.ndarray:
        """Return the log-risk up to a constant, shape ``(patients,)``."""
        if self.stratum:
            X = to_data_frame(X).assign(**self.stratum)
        forecast = self.predictor.forecast(X, self.times)
        scores = forecast.final_score if len(self.times) and self.slope is None else forecast.risk
        if self.knots is not None:
            scores = _compute_normal_scores(scores, self.knots)
        return (self.slope or 1.0) * scores


def fit_teacher(
    model: Any, table: pd.DataFrame, outcome: Outcome, seed: int, *, is_resample: bool
) -> Teacher:
    """Fit ``model``, an estimator or a name in the registry. A model that cannot be refitted is used as it is."""
    if isinstance(model, str):
        if model.startswith("<"):
            raise InputError(
                f"A model file holds no code, so its teacher {model} is gone. Set teacher= again."
            )
        model = make_model(model, random_state=seed)
    if is_resample and isinstance(model, SurvivalModel) and CLUSTERS not in model._supported_designs:
        # A bootstrap marks the copies of each patient as a cluster, which this model would reject.
        outcome = replace(outcome, cluster=None)
    stratum = {}
    if outcome.stratum is not None and can_refit(model):
        # A competing cause may have no event in a stratum, whose patients then add nothing to its likelihood.
        keep_mask = np.isin(outcome.stratum, outcome.stratum[outcome.event])
        if not keep_mask.all():
            table = table[keep_mask]
            outcome = outcome[keep_mask]
            stratum = {outcome.stratified_by: table[outcome.stratified_by].iloc[0]}
    predictor = fit_any(model, Cohort("training", table, outcome.to_array()), seed)
    if isinstance(predictor, ModelPredictor):
        predictor = predictor.to_cause_specific()
    if predictor.is_proportional:
        return Teacher(predictor, np.empty(0), stratum=stratum)
    return _make_nonproportional_teacher(predictor, table, outcome)


def _make_nonproportional_teacher(predictor: Predictor, table: pd.DataFrame, outcome: Outcome) -> Teacher:
    """Use the log cumulative hazard at one time or, without curves, the score scaled by its Cox slope."""
    if isinstance(predictor, PrecomputedPredictions):
        times = predictor.times[-1:]
    else:
        event_time = np.quantile(outcome.time[outcome.event], _EVENT_TIME_QUANTILE)
        times = np.array([min(event_time, predictor.follow_up)])
    forecast = predictor.forecast(table, times)
    if forecast.cumulative_hazard is not None:
        return Teacher(predictor, times)
    # A score may be a log-hazard, a hazard or a negated time. Its normal scores are used if they fit better.
    knots = np.quantile(forecast.risk, _KNOT_PROBABILITIES)
    normal_scores = _compute_normal_scores(forecast.risk, knots)
    raw_slope = fit_cox_slope(forecast.risk, outcome)
    normal_slope = fit_cox_slope(normal_scores, outcome)
    risk_sets = RiskSets(outcome, ties="efron")
    raw_log_likelihood = risk_sets.compute_log_likelihood(raw_slope * forecast.risk)
    if raw_log_likelihood >= risk_sets.compute_log_likelihood(normal_slope * normal_scores):
        return Teacher(predictor, times, raw_slope)
    return Teacher(predictor, times, normal_slope, knots)


def _compute_normal_scores(scores: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Map ``scores`` to standard normal quantiles, by interpolation between their quantiles ``knots``."""
    distinct_knots, indices = np.unique(knots, return_inverse=True)
    probabilities = np.bincount(indices, _KNOT_PROBABILITIES) / np.bincount(indices)
    return np.interp(scores, distinct_knots, ndtri(probabilities))
