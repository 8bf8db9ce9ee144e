"""Whether a cohort is large enough to develop a model on, by the criteria of Riley et al. (2019)."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from yatsurv_core.arguments import check_number
from yatsurv_core.cohorts import Cohort, sample_cohort
from yatsurv_core.preprocessing import fit_encoder
from yatsurv_core.survival import RiskSets, fit_cox

# Riley's criteria: the shrinkage factor, the optimism in Nagelkerke's R², and the margin on the overall risk.
_MIN_SHRINKAGE_FACTOR = 0.9
_MAX_OPTIMISM = 0.05
_RISK_MARGIN = 0.05
# Riley's assumption where nothing better is known.
_DEFAULT_NAGELKERKE_R_SQUARED = 0.15
# With fewer events the cohort's R² is mostly sampling error, and a high one would understate the requirement.
_MIN_EVENTS = 100
_MIN_EVENTS_PER_TERM = 5
# Enough for an R² accurate to two decimals.
_MAX_PATIENTS = 20_000
# A larger model is too slow to fit interactively.
_MAX_TERMS = 300


@dataclass(frozen=True)
class SampleSize:
    """``needed`` maps each criterion to its number of patients. ``r_squared`` is Cox and Snell's."""

    patients: int
    events: int
    terms: int
    r_squared: float
    source: str
    needed: dict[str, int]
    independent: bool = True

    @property
    def enough(self) -> bool:
        """Whether the cohort meets every criterion."""
        return self.patients >= max(self.needed.values())

    def verdict(self) -> str:
        """Summarise the result in a sentence."""
        counts = f"{self.events:,} events for {self.terms:,} terms"
        requirement = f"Riley's criteria ask for {max(self.needed.values()):,} patients, given {self.source}"
        caveat = "" if self.independent else " Under weights or clusters the true need is greater."
        if self.enough:
            return f"With {counts}, the cohort is large enough to develop a regression model: {requirement}.{caveat}"
        return (
            f"With {counts}, the cohort is too small to develop a model without overfitting: {requirement}, "
            f"and it has {self.patients:,}. Use fewer covariates, and validate internally.{caveat}"
        )

    def to_frame(self) -> pd.DataFrame:
        """Return one row per criterion."""
        rows = [
            (name, count, "yes" if self.patients >= count else "no") for name, count in self.needed.items()
        ]
        return pd.DataFrame(rows, columns=["Criterion", "Patients needed", "Met"])


def sample_size(
    cohort: Cohort, *, horizon: float | None = None, r_squared: float | None = None
) -> SampleSize:
    """Compute the patients needed for a Cox model of all the covariates, as R's ``pmsampsize`` does.

    Parameters
    ----------
    cohort : Cohort
        Rows count once each, whatever their weights or clusters, so under those the need is understated.
    horizon : float, optional
        The time at which the overall risk should be precise. By default the mean follow-up.
    r_squared : float, optional
        The Cox-Snell R² expected of the model. By default the cohort's, adjusted for optimism; or where
        there are too few events to estimate that, 15% of the largest possible.

    Returns
    -------
    SampleSize

    Examples
    --------
    >>> from yatsurv_core import load_cohort
    >>> sample_size(load_cohort("gbsg2")).enough
    True
    """
    if horizon is not None:
        check_number("horizon", horizon, 0)
    sample = sample_cohort(cohort, _MAX_PATIENTS)
    X = sample.X.drop(columns=[name for name in sample.X if name == cohort.outcome.stratified_by])
    n_terms = _count_terms(X)
    event_fraction = max(float(cohort.event.mean()), 0.5 / len(cohort))
    max_r_squared = -np.expm1(2 * event_fraction * (np.log(event_fraction) - 1))
    source = "the R² that you expect"
    if r_squared is None:
        estimate = _estimate_adjusted_r_squared(X, sample, n_terms)
        if estimate > 0:
            r_squared = min(estimate, 0.8 * max_r_squared)
            source = "the cohort's own R²"
        else:
            r_squared = _DEFAULT_NAGELKERKE_R_SQUARED * max_r_squared
            source = "an assumed R² of 15% of the largest possible"
    check_number("r_squared", r_squared, 0, min(_MIN_SHRINKAGE_FACTOR, max_r_squared))
    mean_follow_up = float(cohort.outcome.to_time_since_entry().time.mean())
    hazard = event_fraction * (1.0 if horizon is None else horizon / mean_follow_up)
    optimism_shrinkage = r_squared / (r_squared + _MAX_OPTIMISM * max_r_squared)
    n_for_precise_risk = (1.96 * hazard * np.exp(-hazard) / _RISK_MARGIN) ** 2 / event_fraction
    needed = {
        "Coefficients shrink by at most 10%": compute_required_patients(
            n_terms, r_squared, _MIN_SHRINKAGE_FACTOR
        ),
        "R² is at most 0.05 too high": compute_required_patients(n_terms, r_squared, optimism_shrinkage),
        "The overall risk is known to ±5 points": int(np.ceil(n_for_precise_risk)),
    }
    return SampleSize(
        patients=len(cohort),
        events=int(cohort.event.sum()),
        terms=n_terms,
        r_squared=float(r_squared),
        source=source,
        needed=needed,
        independent=cohort.outcome.is_independent,
    )


def compute_required_patients(n_terms: int, r_squared: float, shrinkage: float) -> int:
    """Compute the number of patients that gives this expected ``shrinkage``, by van Houwelingen's formula."""
    return int(np.ceil(n_terms / ((shrinkage - 1) * np.log1p(-r_squared / shrinkage))))


def _count_terms(X: pd.DataFrame) -> int:
    widths = (1 if column.dtype.kind in "iuf" else max(column.nunique() - 1, 0) for _, column in X.items())
    return max(sum(widths), 1)


def _estimate_adjusted_r_squared(X: pd.DataFrame, cohort: Cohort, n_terms: int) -> float:
    """Return the Cox-Snell R² adjusted for optimism, or 0 if it cannot be estimated."""
    if n_terms > _MAX_TERMS or cohort.event.sum() < max(_MIN_EVENTS, _MIN_EVENTS_PER_TERM * n_terms):
        return 0.0
    outcome = replace(cohort.outcome, weight=None)
    fit = fit_cox(fit_encoder(X, "zscore").transform(X), outcome)
    null_log_likelihood = RiskSets(outcome, ties="efron").compute_log_likelihood(np.zeros(len(cohort)))
    likelihood_ratio = 2 * (fit.log_likelihood - null_log_likelihood)
    if likelihood_ratio > 2 * n_terms:
        return float(-np.expm1(-likelihood_ratio / len(cohort)) * (1 - n_terms / likelihood_ratio))
    return 0.0
