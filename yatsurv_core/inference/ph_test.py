"""The score test of proportional hazards."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from yatsurv_core.cohorts import Cohort, sample_row_indices
from yatsurv_core.preprocessing import fit_encoder
from yatsurv_core.survival import Outcome, RiskSets, RiskTable, compute_robust_variance, fit_cox

# No real hazards are exactly proportional, so a warning needs a strict level and a bounded sample size.
_VIOLATION_ALPHA = 0.001
_MAX_TESTED_ROWS = 3000
# More would make the test slower than the validation that it accompanies.
_MAX_VARIABLES = 50


def compute_score_statistics(
    covariates: np.ndarray, coefficients: np.ndarray, outcome: Outcome, blocks: Sequence[np.ndarray]
) -> np.ndarray:
    """Compute, for each block of columns, the chi-squared score statistic for adding their products with time.

    This is R's ``cox.zph``, on the Kaplan-Meier scale of time. ``coefficients`` must maximise Efron's likelihood.
    Under weights or clusters the score's variance is the robust one, which R's is not.
    """
    outcome = outcome.normalise_weights()
    table = RiskTable(replace(outcome.censor_competing_events(), weight=None))
    scaled_time = 1 - table.survival[table.time_indices, 0]
    centred = covariates - covariates.mean(axis=0)
    risk = centred @ coefficients
    risk_sets = [RiskSets(outcome, ties="efron", event_weights=scaled_time**power) for power in range(3)]
    # The blocks of the extended model's information matrix.
    main_block, cross_block, interaction_block = (
        sets.compute_information(risk, centred) for sets in risk_sets
    )
    score = risk_sets[1].compute_value_and_gradient(risk)[1] @ centred
    projection = np.linalg.pinv(main_block, hermitian=True) @ cross_block
    variance = interaction_block - cross_block @ projection
    if not outcome.is_independent:
        main_residuals = risk_sets[0].compute_score_residuals(risk, centred)
        interaction_residuals = risk_sets[1].compute_score_residuals(risk, centred)
        variance = compute_robust_variance(interaction_residuals - main_residuals @ projection, outcome)
    statistics = np.full(len(blocks), np.nan)
    for index, block in enumerate(blocks):
        block_variance = variance[np.ix_(block, block)]
        if len(block) and np.linalg.eigvalsh(block_variance)[0] > 1e-9:
            statistics[index] = score[block] @ np.linalg.solve(block_variance, score[block])
    return statistics


def find_ph_violations(cohort: Cohort, X: pd.DataFrame, risk: np.ndarray) -> tuple[str, ...]:
    """Return the labels of the columns of ``X`` that fail the score test. If none does, test ``risk`` instead."""
    rows = sample_row_indices(len(cohort), _MAX_TESTED_ROWS)
    outcome = cohort.outcome[rows]
    for table in (X.iloc[rows], pd.DataFrame({"the model's score": risk[rows]})):
        if not 0 < table.shape[1] <= _MAX_VARIABLES:
            continue
        encoder = fit_encoder(table, "zscore")
        if encoder.width > min(2 * _MAX_VARIABLES, outcome.event.sum() / 5):
            continue
        encoded = encoder.transform(table)
        fit = fit_cox(encoded, outcome)
        blocks = [np.arange(encoder.width)[block][~fit.aliased[block]] for block in encoder.blocks]
        statistics = compute_score_statistics(encoded, fit.coefficients, outcome, blocks)
        pvalues = special.chdtrc([len(block) for block in blocks], statistics)
        is_violation = pvalues * len(blocks) < _VIOLATION_ALPHA
        if fit.converged and is_violation.any():
            return tuple(map(cohort.get_label, table.columns[is_violation]))
    return ()
