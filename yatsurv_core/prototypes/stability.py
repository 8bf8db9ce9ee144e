"""The stability of prototypes under resampling of the training patients."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from yatsurv_core.arguments import check_count
from yatsurv_core.cohorts import Cohort, sample_row_indices
from yatsurv_core.exceptions import InputError
from yatsurv_core.frames import Covariates
from yatsurv_core.models import Refitter, fit_resamples
from yatsurv_core.models.yat import YatSurvival
from yatsurv_core.runtime import Progress, ignore_progress

from .summary import LANDMARK_NOTE

MIN_RECOVERED_OVERLAP = 0.5
"""Below this Jaccard index, a prototype and its match differ in more patients than they have in common."""

# Enough to estimate an overlap to two digits.
_MAX_MATCHED_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Stability:
    """One model's prototypes, each matched one to one with those of several refits.

    Attributes
    ----------
    overlap : ndarray of shape (K, refits)
        The Jaccard index of the patients nearest to the prototype and to its match: 1 for the same patients.
        It is 0 without a match, and NaN for a prototype that no patient is nearest to.
    same_sign : ndarray of shape (K, refits)
        Whether the match has patients in common with it and a weight of the same sign.
    risk_correlation : ndarray of shape (refits,)
        Spearman's correlation between the model's risks and each refit's.
    hazard_ratios : ndarray of shape (K, refits)
        Each refit's hazard ratio for a patient with the prototype's profile, against its own average patient.
    """

    overlap: np.ndarray
    same_sign: np.ndarray
    risk_correlation: np.ndarray
    hazard_ratios: np.ndarray

    def verdict(self) -> str:
        prototype_count, refit_count = self.overlap.shape
        recovered_count = int((self.overlap.mean(axis=1) >= MIN_RECOVERED_OVERLAP).sum())
        sentence = (
            f"Over {refit_count} refits, {recovered_count} of {prototype_count} prototypes are found again, "
            "with a mean overlap of at least one half."
        )
        if not np.isnan(self.risk_correlation).any():
            sentence += f" The risks have a rank correlation of {self.risk_correlation.min():.3f} or more."
        return f"{sentence} {LANDMARK_NOTE}"

    def to_frame(self) -> pd.DataFrame:
        columns = {
            "mean_overlap": self.overlap.mean(axis=1),
            "lowest_overlap": self.overlap.min(axis=1),
            "highest_overlap": self.overlap.max(axis=1),
            "same_sign": self.same_sign.mean(axis=1),
            "lowest_hazard_ratio": self.hazard_ratios.min(axis=1),
            "highest_hazard_ratio": self.hazard_ratios.max(axis=1),
        }
        return pd.DataFrame(columns).rename_axis("prototype")


def resampled_stability(
    model: YatSurvival,
    cohort: Cohort,
    *,
    refits: int = 20,
    random_state: int = 0,
    progress: Progress = ignore_progress,
) -> Stability:
    """Fit the model again on bootstrap samples of its patients, and match the prototypes.

    Parameters
    ----------
    model : YatSurvival
        The refits have its settings, and none of its edits.
    cohort : Cohort
        Its training patients. Clusters are resampled whole.
    refits : int
        The number of bootstrap samples. One that cannot be fitted, as where a stratum draws no event, is skipped.
    random_state : int
        Seeds the samples.
    progress : function of (done, total)
        Called as refits finish.

    Returns
    -------
    Stability
    """
    check_count("refits", refits)
    generator = np.random.default_rng(random_state)
    outcome = cohort.outcome.censor_competing_events()
    refitter = Refitter(model, cohort.X, outcome)
    fits = fit_resamples(
        refitter.fit_sample, lambda _: outcome.draw_bootstrap_rows(generator), refits, progress=progress
    )
    if not fits.models:
        raise fits.last_error
    return compute_stability(model, list(fits.models.values()), cohort.X)


def compute_stability(model: YatSurvival, refits: Sequence[YatSurvival], X: Covariates) -> Stability:
    """Match prototypes by their nearest patients among at most 20,000 random rows of ``X``."""
    if not refits:
        raise InputError("Stability needs at least one refit to compare the model with.")
    frame = model.encoder_.select_columns(X)
    frame = frame.iloc[sample_row_indices(len(frame), _MAX_MATCHED_ROWS)]
    nearest = model.nearest_prototype(frame)
    risk = model.predict(frame)
    profiles = model.prototypes_
    prototype_count = len(model.bank_)
    overlap = np.zeros((prototype_count, len(refits)))
    same_sign = np.zeros(overlap.shape, dtype=bool)
    hazard_ratios = np.zeros(overlap.shape)
    risk_correlation = np.zeros(len(refits))
    for index, refit in enumerate(refits):
        intersections = np.zeros((prototype_count, len(refit.bank_)))
        np.add.at(intersections, (nearest, refit.nearest_prototype(frame)), 1)
        unions = intersections.sum(axis=1)[:, None] + intersections.sum(axis=0) - intersections
        jaccard = intersections / np.maximum(unions, 1)
        ids, refit_ids = linear_sum_assignment(jaccard, maximize=True)
        overlap[ids, index] = jaccard[ids, refit_ids]
        has_same_sign = model.weights_[ids] * refit.weights_[refit_ids] > 0
        same_sign[ids, index] = has_same_sign & (intersections[ids, refit_ids] > 0)
        risks = pd.DataFrame({"model": risk, "refit": refit.predict(frame)})
        risk_correlation[index] = risks.corr("spearman").iloc[0, 1]
        profile_risks = refit.bank_.predict_risk(refit.encoder_.transform(profiles))
        hazard_ratios[:, index] = np.exp(profile_risks - refit.average_risk_)
    overlap[np.bincount(nearest, minlength=prototype_count) == 0] = np.nan
    return Stability(overlap, same_sign, risk_correlation, hazard_ratios)
