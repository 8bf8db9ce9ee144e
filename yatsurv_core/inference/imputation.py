"""Multiple imputation by chained equations, and Rubin's rules."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import special
from scipy.spatial import KDTree

from yatsurv_core.survival import Outcome, RiskTable

# These two are the defaults of R's mice.
_CYCLE_COUNT = 5
_DONOR_COUNT = 5
# Each stratum is a further predictor in the imputation model, and many would overfit it.
_MAX_STRATA = 20
# With 40, the Monte Carlo error is under an eighth of the standard error. Rubin's rules allow for fewer.
_IMPUTATION_COUNT = 40
_LARGE_COHORT_IMPUTATION_COUNT = 8
_LARGE_COHORT_SIZE = 10_000


def choose_imputation_count(is_missing: np.ndarray) -> int:
    """Return the number of imputations for a mask of shape ``(patients, variables)``: 1 if nothing is missing."""
    if not is_missing.any():
        return 1
    return _IMPUTATION_COUNT if len(is_missing) <= _LARGE_COHORT_SIZE else _LARGE_COHORT_IMPUTATION_COUNT


def generate_imputations(
    encoded: np.ndarray, blocks: Sequence[slice], is_missing: np.ndarray, outcome: Outcome, n_imputations: int
) -> Iterator[np.ndarray]:
    """Yield completed copies of ``encoded``. ``is_missing`` has a row per patient and a column per block.

    A missing value is copied from a patient whose predicted value is close (predictive mean matching). Predictions
    use the other variables, the event and the Nelson-Aalen hazard, as White and Royston (2009) advise: without the
    outcome, effects are attenuated and residual confounding remains.
    """
    generator = np.random.default_rng(0)
    auxiliary_columns = _make_auxiliary_columns(outcome)
    incomplete_blocks = [
        (block, mask)
        for block, mask in zip(blocks, is_missing.T, strict=True)
        if mask.any() and not mask.all()
    ]
    n_cycles = _CYCLE_COUNT if len(incomplete_blocks) > 1 else 1
    for _ in range(n_imputations):
        design = np.column_stack([encoded, *auxiliary_columns])
        for _ in range(n_cycles):
            for block, mask in incomplete_blocks:
                predictors = np.delete(design, block, axis=1)
                design[mask, block] = _match_predictive_means(
                    predictors[~mask], design[~mask, block], predictors[mask], generator
                )
        yield design[:, : encoded.shape[1]]


def _make_auxiliary_columns(outcome: Outcome) -> list[np.ndarray]:
    """Return the imputation model's columns for the causes, the study design, the hazard and the intercept."""
    table = RiskTable(outcome)
    hazard = (table.events / np.maximum(table.at_risk, 1e-300))[:, 0].cumsum()[table.time_indices]
    causes = [outcome.cause == cause for cause in range(1, outcome.causes + 1)]
    design = [column for column in (outcome.entry, outcome.normalise_weights().weight) if column is not None]
    strata = [np.asarray(outcome.stratum) == code for code in range(1, min(len(outcome.strata), _MAX_STRATA))]
    return [*causes, *design, *strata, hazard, np.ones(len(outcome))]


def _match_predictive_means(
    donor_predictors: np.ndarray,
    donor_values: np.ndarray,
    recipient_predictors: np.ndarray,
    generator: np.random.Generator,
) -> np.ndarray:
    """Draw a donor's values for each recipient. The donors are bootstrapped, to propagate their sampling error."""
    n_donors, n_predictors = donor_predictors.shape
    n_recipients = len(recipient_predictors)
    rows = generator.integers(n_donors, size=n_donors)
    predictors = donor_predictors[rows]
    values = donor_values[rows]
    ridge = 1e-5 * n_donors * np.eye(n_predictors)
    slopes = np.linalg.solve(predictors.T @ predictors + ridge, predictors.T @ values)
    # The noise breaks ties at random.
    donor_means = predictors @ slopes + generator.normal(0, 1e-6, values.shape)
    recipient_means = recipient_predictors @ slopes + generator.normal(
        0, 1e-6, (n_recipients, values.shape[1])
    )
    # A k-d tree is fast only in few dimensions, so a category of many levels is matched on its principal axes.
    axes = np.linalg.eigh(donor_means.T @ donor_means).eigenvectors[:, -4:]
    ranks = range(1, min(_DONOR_COUNT, n_donors) + 1)
    _, neighbours = KDTree(donor_means @ axes).query(recipient_means @ axes, k=ranks)
    return values[neighbours[np.arange(n_recipients), generator.integers(len(ranks), size=n_recipients)]]


def pool_estimates(estimates: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Apply Rubin's rules along the first axis. Return the estimate, standard error and degrees of freedom."""
    n_imputations = len(estimates)
    within = variances.mean(axis=0)
    between = (1 + 1 / n_imputations) * estimates.var(axis=0, ddof=1) if n_imputations > 1 else 0 * within
    freedom = max(n_imputations - 1, 1) * (1 + within / np.maximum(between, 1e-100 * within)) ** 2
    return estimates.mean(axis=0), np.sqrt(within + between), np.minimum(freedom, 1e12)


def pool_pvalues(statistics: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """Pool the imputations' chi-squared ``statistics`` into p-values, by the D2 rule of Li et al. (1991)."""
    n_imputations = len(statistics)
    if n_imputations == 1:
        return special.chdtrc(freedom, statistics[0])
    inflation = np.maximum((1 + 1 / n_imputations) * np.sqrt(statistics).var(axis=0, ddof=1), 1e-6)
    correction = (n_imputations + 1) / (n_imputations - 1) * inflation
    f_statistic = (statistics.mean(axis=0) / freedom - correction) / (1 + inflation)
    denominator_freedom = freedom ** (-3 / n_imputations) * (n_imputations - 1) * (1 + 1 / inflation) ** 2
    return special.fdtrc(freedom, denominator_freedom, f_statistic.clip(0))
