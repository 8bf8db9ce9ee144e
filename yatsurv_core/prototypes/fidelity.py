"""The fidelity of a distilled Yat model to its teacher on other patients, and the cost in accuracy."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from yatsurv_core.cohorts import Cohort
from yatsurv_core.exceptions import InputError
from yatsurv_core.metrics import Estimate, compare_forecasts, divide_or_nan, make_estimate, run_bootstrap
from yatsurv_core.models import match_causes
from yatsurv_core.models.predictors.native import NativePredictor
from yatsurv_core.models.yat import YatSurvival
from yatsurv_core.survival import Outcome, select_trial_horizons

_METRICS = ("concordance", "integrated_brier")


@dataclass(frozen=True, eq=False)
class Fidelity:
    """A twin, or surrogate model, beside its teacher. Every figure has a 95% bootstrap interval.

    Attributes
    ----------
    label : str
        The teacher's label.
    r_squared : Estimate
        The fraction of the variance of the teacher's log-risks that the twin's reproduce, up to a constant.
    teacher, twin, change : mapping of str -> Estimate
        ``"concordance"`` and ``"integrated_brier"`` of each, and the paired difference, twin minus teacher.
        Where events compete, both are evaluated on the cause-specific hazard, with other events as censoring.
    patients : int
    held_out : bool
        Whether these patients are known to have trained neither model.
    overlap_unknown : bool
        Neither model recognises them, but one has no record of its training patients.
    """

    label: str
    r_squared: Estimate
    teacher: Mapping[str, Estimate]
    twin: Mapping[str, Estimate]
    change: Mapping[str, Estimate]
    patients: int
    held_out: bool
    overlap_unknown: bool = False

    def verdict(self) -> str:
        if self.overlap_unknown:
            population = f"{self.patients:,} patients who may have trained it or its teacher"
        elif self.held_out:
            population = f"{self.patients:,} held-out patients"
        else:
            population = "patients who helped to train it"
        return (
            f"On {population}, the twin follows {self.label} with an R² of {self.r_squared:.3f}. Its concordance is "
            f"{self.twin['concordance'].value:.3f} against {self.teacher['concordance'].value:.3f}, "
            f"a change of {self.change['concordance']:+.3f}."
        )

    def to_frame(self) -> pd.DataFrame:
        rows = {("r_squared", "twin"): self.r_squared}
        for metric in _METRICS:
            rows[metric, "teacher"] = self.teacher[metric]
            rows[metric, "twin"] = self.twin[metric]
            rows[metric, "change"] = self.change[metric]
        index = pd.MultiIndex.from_tuples(rows, names=["measure", "of"])
        return pd.DataFrame(map(vars, rows.values()), index).drop(columns="reason")


def twin_fidelity(twin: YatSurvival, cohort: Cohort, *, n_bootstrap: int = 500) -> Fidelity:
    """Compare a ``YatSurvival(teacher=...)`` with the teacher from which it was distilled.

    Parameters
    ----------
    twin : YatSurvival
        Fitted, and not loaded from a file, which holds no teacher.
    cohort : Cohort
        Patients who trained neither model.
    n_bootstrap : int
        The number of resamples of these patients.

    Returns
    -------
    Fidelity
    """
    check_is_fitted(twin, "training_")
    twin = match_causes(twin, cohort)
    teacher = twin.teacher_
    if teacher is None:
        raise InputError(
            "This model has no teacher to compare it with. Fit YatSurvival(teacher=model) first."
        )
    twin_predictor = NativePredictor(twin)
    outcome = cohort.outcome.censor_competing_events()
    predictors = {"twin": twin_predictor.to_cause_specific(), "teacher": teacher.predictor}
    follow_up = np.minimum(
        *(predictor.get_max_prediction_time(cohort.X) for predictor in predictors.values())
    )
    if outcome.entry is not None:
        follow_up = follow_up - outcome.entry
    times = select_trial_horizons(outcome, follow_up=follow_up)
    forecasts = {
        name: predictor.forecast(cohort.X, times, outcome.entry) for name, predictor in predictors.items()
    }
    comparison = compare_forecasts(outcome, forecasts, _METRICS, n_bootstrap)
    teacher_risk = teacher.predict_log_risk(cohort.X)
    overlap = twin_predictor.classify_overlap(cohort)
    return Fidelity(
        teacher.predictor.label,
        _estimate_r_squared(forecasts["twin"].risk, teacher_risk, outcome, n_bootstrap),
        teacher=comparison.comparators["teacher"].metrics,
        twin=comparison.metrics,
        change=comparison.comparators["teacher"].differences,
        patients=len(cohort),
        held_out=overlap == "none",
        overlap_unknown=overlap == "unknown",
    )


def _estimate_r_squared(
    twin_risk: np.ndarray, teacher_risk: np.ndarray, outcome: Outcome, n_bootstrap: int
) -> Estimate:
    deviations = np.array([twin_risk - teacher_risk, teacher_risk])
    deviations -= deviations.mean(axis=1, keepdims=True)

    def compute_r_squared(counts: np.ndarray) -> dict[str, np.ndarray]:
        weights = outcome.apply_weights(counts)
        residual_sum, total_sum = deviations**2 @ weights - (deviations @ weights) ** 2 / weights.sum(axis=0)
        return {"r_squared": 1 - divide_or_nan(residual_sum, total_sum)}

    draws = run_bootstrap(compute_r_squared, outcome, n_bootstrap, 0)["r_squared"]
    return make_estimate(draws, reason="The teacher gives all these patients the same score.")
