"""The hazard ratios of a Cox model that is already fitted."""

import numpy as np
import pandas as pd
from scipy import special

from yatsurv_core.cohorts import Cohort
from yatsurv_core.models import CoxSurvival
from yatsurv_core.survival import compute_cox_covariance, fit_cox

from .terms import describe_terms

# On z-scored coefficients. Two converged fits to the same rows differ by far less.
_REFIT_TOLERANCE = 1e-4


def make_cox_table(model: CoxSurvival, training_cohort: Cohort) -> pd.DataFrame:
    """Tabulate the model's hazard ratios, with Wald's 95% intervals and p-values.

    The intervals are robust under weights or clusters. They are NaN unless an unpenalised fit to
    ``training_cohort`` reproduces the coefficients. A term that the model dropped as collinear is NaN throughout.

    Returns
    -------
    DataFrame
        A row per term: ``covariate``, ``contrast``, ``hazard_ratio``, ``low``, ``high`` and ``p``.
    """
    is_estimated = model.coef_ != 0
    coefficients = np.where(is_estimated, model.coefficients_, np.nan)
    errors = np.full(len(coefficients), np.nan)
    if is_estimated.any():
        errors[is_estimated] = _compute_standard_errors(model, training_cohort, is_estimated)
    errors /= model.encoder_.column_scales
    margins = special.ndtri(0.975) * errors
    terms = describe_terms(model.encoder_, training_cohort)
    with np.errstate(over="ignore"):
        return pd.DataFrame(
            {
                "covariate": [term.covariate for term in terms],
                "contrast": [term.contrast for term in terms],
                "hazard_ratio": np.exp(coefficients),
                "low": np.exp(coefficients - margins),
                "high": np.exp(coefficients + margins),
                "p": 2 * special.ndtr(-np.abs(coefficients / errors)),
            }
        )


def _compute_standard_errors(model: CoxSurvival, cohort: Cohort, columns: np.ndarray) -> np.ndarray:
    """Return the standard errors of the encoded ``columns``, or NaN if ``cohort`` does not give these coefficients."""
    encoded = model.encoder_.transform(cohort.X)[:, columns]
    coefficients = model.coef_[columns]
    refit = fit_cox(encoded, cohort.outcome, ties=model.ties, start=coefficients)
    if not (refit.converged and np.allclose(refit.coefficients, coefficients, rtol=0, atol=_REFIT_TOLERANCE)):
        return np.full(len(coefficients), np.nan)
    return np.sqrt(np.diag(compute_cox_covariance(encoded, coefficients, cohort.outcome, ties=model.ties)))
