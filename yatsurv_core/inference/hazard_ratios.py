"""The table of a multivariable Cox model, with a test of proportional hazards."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from yatsurv_core.cohorts import Cohort, format_list, sample_cohort
from yatsurv_core.exceptions import InputError
from yatsurv_core.preprocessing import Encoder, NumericVariable, fit_encoder
from yatsurv_core.survival import Outcome, compute_cox_covariance, find_independent_columns, fit_cox

from .imputation import choose_imputation_count, generate_imputations, pool_estimates, pool_pvalues
from .ph_test import compute_score_statistics
from .terms import describe_terms

# More patients would narrow no interval visibly.
_MAX_PATIENTS = 200_000
# A longer table would not be read.
_MAX_TERMS = 100
# On z-scores, only a diverging coefficient has a standard error near this.
_MAX_STANDARD_ERROR = 30.0
# The conventional level, here for all the tests together.
_FAMILY_WISE_ALPHA = 0.05


@dataclass(frozen=True, eq=False)
class HazardRatios:
    """One entry per term: a number, or a level against its reference. What cannot be estimated is NaN.

    Attributes
    ----------
    covariates, contrasts : tuple of str
        The covariate's label, and what is compared: "per unit", or "III vs I".
    coefficients, errors : ndarray
        Log hazard ratios in the covariate's original units, and their standard errors.
    freedom : ndarray
        Rubin's degrees of freedom; very large where nothing was imputed.
    steps : ndarray
        A typical difference between two patients: a standard deviation, or the range of a binary variable.
    score_p : ndarray
        The p-value against proportional hazards of the whole covariate, repeated for each of its terms.
    notes : tuple of str
        The assumptions and limits of this fit.
    cause_specific : bool
        Whether competing events were treated as censoring.
    """

    covariates: tuple[str, ...]
    contrasts: tuple[str, ...]
    coefficients: np.ndarray
    errors: np.ndarray
    freedom: np.ndarray
    steps: np.ndarray
    score_p: np.ndarray
    notes: tuple[str, ...]
    cause_specific: bool = False

    @property
    def measure(self) -> str:
        """The heading of the ratios."""
        return "Cause-specific hazard ratio" if self.cause_specific else "Hazard ratio"

    @property
    def margins(self) -> np.ndarray:
        """Half the width of each coefficient's 95% interval."""
        return special.stdtrit(self.freedom, 0.975) * self.errors

    @property
    def ph_violations(self) -> list[str]:
        """Covariates that fail the score test at 5%, after Bonferroni's correction for their number."""
        pvalues = {name: p for name, p in zip(self.covariates, self.score_p, strict=True) if not np.isnan(p)}
        return [name for name, p in pvalues.items() if p * len(pvalues) < _FAMILY_WISE_ALPHA]

    def verdict(self) -> str:
        """Summarise the test of proportional hazards in a sentence."""
        if np.isnan(self.score_p).all():
            return "Proportional hazards could not be checked."
        if not self.ph_violations:
            return "No covariate shows clear evidence against proportional hazards, allowing for the number of tests."
        names = format_list(self.ph_violations, quote="")
        return (
            f"Hazards do not look proportional for {names}, even allowing for the number "
            "of tests. Read each of those ratios as an average over follow-up."
        )

    def as_text(self) -> pd.DataFrame:
        """Format ``to_frame`` for display. A ratio with a small standard error gets more digits."""
        rows = [
            [
                row.covariate,
                row.contrast,
                _format_ratio(row.hazard_ratio, row.low, row.high, error),
                _format_pvalue(row.p),
                _format_pvalue(row.score_p),
            ]
            for row, error in zip(self.to_frame().itertuples(index=False), self.errors, strict=True)
        ]
        headings = ["Covariate", "Contrast", self.measure, "p", "Proportional hazards p"]
        return pd.DataFrame(rows, columns=headings)

    def to_frame(self) -> pd.DataFrame:
        """Return the hazard ratios with Wald's 95% intervals and p-values, and the score test's p-value."""
        with np.errstate(over="ignore"):
            ratio, low, high = np.exp(
                [self.coefficients + shift for shift in (0, -self.margins, self.margins)]
            )
        return pd.DataFrame(
            {
                "covariate": self.covariates,
                "contrast": self.contrasts,
                "hazard_ratio": ratio,
                "low": low,
                "high": high,
                "p": 2 * special.stdtr(self.freedom, -np.abs(self.coefficients / self.errors)),
                "score_p": self.score_p,
            }
        )


def _format_ratio(ratio: float, low: float, high: float, error: float) -> str:
    if np.isnan(error):
        return "not estimable"
    digits = int(np.clip(np.ceil(-np.log10(error)), 2, 10))
    texts = [f"{value:.{digits}f}" if 0.01 < value < 1e4 else f"{value:.2g}" for value in (ratio, low, high)]
    return f"{texts[0]} ({texts[1]} to {texts[2]})"


def _format_pvalue(pvalue: float) -> str:
    if np.isnan(pvalue):
        return "–"
    return "<0.001" if pvalue < 0.001 else f"{pvalue:.3f}"


def hazard_ratios(cohort: Cohort, *, reference: Mapping[Hashable, object] | None = None) -> HazardRatios:
    """Fit all covariates together, with Efron's ties and multiple imputation of missing values.

    Parameters
    ----------
    cohort : Cohort
        The patients and their study design. Above 200,000, a random sample is fitted.
    reference : mapping of category -> level, optional
        What the other levels are compared with. By default it is the first level that has an event.

    Returns
    -------
    HazardRatios
    """
    sample = sample_cohort(cohort, _MAX_PATIENTS)
    outcome = sample.outcome
    X, notes = _set_reference_levels(sample, reference or {})
    encoder = fit_encoder(X, "zscore")
    n_events = int(outcome.event.sum())
    if encoder.width > min(_MAX_TERMS, n_events / 2):
        raise InputError(
            f"A Cox table needs at most {_MAX_TERMS} terms, and at least two events for each. "
            f"There are {encoder.width:,} terms and {n_events:,} events."
        )
    is_missing = X.isna().to_numpy()
    encoded = encoder.transform(X)
    fitted_columns, is_estimable = _find_estimable_columns(encoded, is_missing, encoder)
    blocks = [
        np.flatnonzero(encoder.variable_indices[fitted_columns] == index) for index in range(X.shape[1])
    ]
    n_imputations = choose_imputation_count(is_missing)
    fits = [
        _fit_imputation(completed[:, fitted_columns], outcome, blocks)
        for completed in generate_imputations(encoded, encoder.blocks, is_missing, outcome, n_imputations)
    ]
    estimates, variances, statistics, test_freedoms = map(np.array, zip(*fits, strict=True))
    pooled = np.full((3, encoder.width), np.nan)
    pooled[:, fitted_columns] = pool_estimates(estimates, variances)
    is_diverging = is_estimable & np.isnan(pooled[1])
    pooled[:, ~is_estimable | is_diverging] = np.nan
    coefficients, errors, freedom = pooled
    score_p = pool_pvalues(statistics, test_freedoms.max(axis=0).clip(1))[encoder.variable_indices]

    if len(sample) < len(cohort):
        notes.append(f"Fitted on a random {len(sample):,} of {len(cohort):,} patients.")
    if n_imputations > 1:
        notes.append(
            f"Missing values, which {is_missing.any(axis=1).mean():.0%} of patients have, were imputed "
            f"{n_imputations} times by chained equations, and the fits pooled by Rubin's rules. That assumes they "
            "are missing at random."
        )
    notes += _describe_omitted_terms(encoder, is_estimable, is_diverging)
    notes += _describe_design(sample)
    if n_events < 10 * encoder.width:
        notes.append("There are fewer than ten events per term, so estimates are unstable.")
    covariates, contrasts, scales, steps = zip(*describe_terms(encoder, cohort), strict=True)
    return HazardRatios(
        covariates=covariates,
        contrasts=contrasts,
        coefficients=coefficients / scales,
        errors=errors / scales,
        freedom=freedom,
        steps=np.array(steps),
        score_p=np.where(np.isnan(coefficients), np.nan, score_p),
        notes=tuple(notes),
        cause_specific=outcome.has_competing_events,
    )


def _describe_omitted_terms(
    encoder: Encoder, is_estimable: np.ndarray, is_diverging: np.ndarray
) -> list[str]:
    column_names = np.array(encoder.column_names)
    notes = []
    if not is_estimable.all():
        names = format_list(column_names[~is_estimable].tolist())
        notes.append(f"Constant, or a combination of other terms: {names}.")
    if is_diverging.any():
        names = format_list(column_names[is_diverging].tolist())
        notes.append(f"The ratio tends to 0 or infinity, as when a level has no events, for {names}.")
    return notes


def _describe_design(cohort: Cohort) -> list[str]:
    outcome = cohort.outcome
    notes = []
    if outcome.has_competing_events:
        notes.append(
            "These are cause-specific hazard ratios: a competing event ends a patient's time at risk."
        )
    if outcome.entry is not None:
        notes.append(
            "Patients are at risk from their entry, and are compared at the same point of the time scale."
        )
    if outcome.weight is not None:
        notes.append("The fit is weighted.")
    if not outcome.is_independent:
        notes.append("Standard errors are robust, allowing for the weights or clusters.")
    if outcome.strata:
        notes.append(
            f"The fit is stratified by {cohort.get_label(outcome.stratified_by)}, which so has no ratio."
        )
    return notes


def _set_reference_levels(
    cohort: Cohort, reference: Mapping[Hashable, object]
) -> tuple[pd.DataFrame, list[str]]:
    """Return the covariates with each category's reference as its first level, and notes on levels with no event."""
    stratified_by = cohort.outcome.stratified_by
    X = cohort.X.drop(columns=[stratified_by] if stratified_by else [])
    categories = {
        variable.name: variable
        for variable in fit_encoder(X, "zscore").variables
        if not isinstance(variable, NumericVariable)
    }
    for name in reference:
        if name not in categories:
            raise InputError(
                f"'{name}' is not a category, so it has no reference. Choose from {format_list(list(categories))}."
            )
    notes = []
    for name, variable in categories.items():
        codes = variable.get_codes(X[name])
        levels = pd.Index(variable.levels, dtype=object)
        has_event = np.isin(np.arange(len(levels)), codes[cohort.event])
        reference_code = has_event.argmax()
        if name in reference:
            reference_code = variable.get_codes(pd.Series([reference[name]]))[0]
            if reference_code < 0 or not has_event[reference_code]:
                raise InputError(
                    f"The reference of '{name}' must be a level with an event, not '{reference[name]}'. "
                    f"Choose from {format_list(levels[has_event])}."
                )
        if len(levels) > 1 and not has_event.all():
            level_list = format_list(levels[~has_event])
            notes.append(
                f"Nobody with {cohort.get_label(name)} {level_list} had the event, so that has no ratio."
            )
        order = [levels[reference_code], *levels.delete(reference_code)]
        X[name] = pd.Categorical.from_codes(codes, levels).reorder_categories(order)
    return X, notes


def _find_estimable_columns(
    encoded: np.ndarray, is_missing: np.ndarray, encoder: Encoder
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the columns to fit, and a mask of the columns whose contrast is identifiable.

    A variable that others determine, such as a category's numeric code, is omitted entirely. Where only some
    levels coincide, omitting one would change what the rest compare, so none of those has an estimate.
    """
    is_complete = ~is_missing.any(axis=1)
    # Imputed values would hide that two columns are collinear, but a few complete rows can be so by chance.
    rows = encoded[is_complete] if is_complete.sum() > 10 * encoder.width else encoded
    if (np.ptp(rows, axis=0) > 0).sum() != (np.ptp(encoded, axis=0) > 0).sum():
        rows = encoded
    centred = rows - rows.mean(axis=0)
    order = encoder.columns_by_width
    is_independent = find_independent_columns(centred[:, order])[np.argsort(order)]
    fitted_columns = np.flatnonzero(is_independent)
    is_in_fitted_variable = np.isin(encoder.variable_indices, encoder.variable_indices[is_independent])
    is_aliased_level = is_in_fitted_variable & ~is_independent
    is_estimable = is_independent.copy()
    if is_aliased_level.any():
        loadings = np.linalg.lstsq(centred[:, fitted_columns], centred[:, is_aliased_level])[0]
        is_estimable[fitted_columns] = np.abs(loadings).max(axis=1) < 1e-6
    return fitted_columns, is_estimable


def _fit_imputation(
    encoded: np.ndarray, outcome: Outcome, blocks: list[np.ndarray]
) -> tuple[np.ndarray, ...]:
    """Return coefficients, variances (NaN if diverging), and each block's score statistic and degrees of freedom."""
    fit = fit_cox(encoded, outcome)
    variances = np.diag(compute_cox_covariance(encoded, fit.coefficients, outcome))
    # A robust variance stays small as a coefficient diverges, so divergence is judged by the model-based one.
    model_variances = variances
    if not (fit.converged or outcome.is_independent):
        unweighted = replace(outcome, weight=None, cluster=None)
        model_variances = np.diag(compute_cox_covariance(encoded, fit.coefficients, unweighted))
    is_finite = ~fit.aliased & (fit.converged | (model_variances < _MAX_STANDARD_ERROR**2))
    tested_blocks = [block[is_finite[block]] for block in blocks]
    statistics = compute_score_statistics(encoded, fit.coefficients, outcome, tested_blocks)
    freedom = np.array([len(block) for block in tested_blocks])
    return fit.coefficients, np.where(is_finite, variances, np.nan), statistics, freedom
