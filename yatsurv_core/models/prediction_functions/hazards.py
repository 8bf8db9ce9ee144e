"""The fast path of proportional hazards: one log-risk per synthetic row determines its whole curve."""

from collections.abc import Callable

import numpy as np

from yatsurv_core.runtime import jit_compile, make_batch_slices
from yatsurv_core.survival import BaselineHazard

from .base import ColumnSums, MaskedPrediction, Output, PredictionFunction, check_finite

# These keep the work in the CPU cache.
_BACKGROUND_BATCH_SIZE = 1024
_RISK_BATCH_SIZE = 2**16

# On log-risk bins this wide, a polynomial through ten Chebyshev nodes gives survival to within 1e-13.
_BIN_WIDTH = 0.25
_NODE_COUNT = 10
_NODES = np.polynomial.chebyshev.chebpts1(_NODE_COUNT)
_INVERSE_VANDERMONDE = np.linalg.inv(np.vander(_NODES, increasing=True))


def make_proportional_function(
    risk_function: PredictionFunction,
    baseline: BaselineHazard,
    times: np.ndarray,
    output: Output,
    *,
    predict_masked_risk: MaskedPrediction | None = None,
    make_term_sums: Callable[[], ColumnSums | None] = lambda: None,
) -> PredictionFunction:
    """Return ``output`` at ``times`` for a model with the log-risk ``risk_function`` and ``baseline``.

    ``predict_masked_risk`` is a faster ``risk_function.predict_masked_rows``. ``make_term_sums`` returns terms
    whose total is the log-risk, if they are a function of sums over columns.
    """
    baseline_values = baseline.at(times)
    width = 1 if output == "risk" else len(times)
    predict_risks = predict_masked_risk or risk_function.predict_masked_rows

    def convert_risk(risk: np.ndarray) -> np.ndarray:
        # ``risk`` may have any shape whose last axis has length 1.
        if output == "risk":
            return risk
        hazard = baseline.compute_relative_hazard(risk) * baseline_values
        return np.exp(np.negative(hazard, out=hazard), out=hazard) if output == "survival" else hazard

    def predict_masked(background: np.ndarray, masked_rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        totals = np.zeros((len(masks), width))
        for row_batch in make_batch_slices(len(background), _BACKGROUND_BATCH_SIZE):
            rows = background[row_batch]
            for mask_batch in make_batch_slices(len(masks), _RISK_BATCH_SIZE // len(rows)):
                risks = check_finite(predict_risks(rows, masked_rows[mask_batch], masks[mask_batch]))
                totals[mask_batch] += _sum_output(risks, baseline.reference_risk, baseline_values, output)
        return totals / len(background)

    def make_column_sums() -> ColumnSums | None:
        term_sums = make_term_sums()
        if term_sums is None:
            return None
        return term_sums.compose(lambda terms: convert_risk(terms.sum(axis=-1, keepdims=True)))

    return PredictionFunction(
        lambda rows: convert_risk(risk_function.predict_batch(rows)),
        width,
        risk_function.batch_elements,
        predict_masked,
        make_column_sums,
    )


def _sum_output(risks: np.ndarray, reference_risk: float, baseline: np.ndarray, output: Output) -> np.ndarray:
    """Return ``output`` summed along each row of ``risks``. ``baseline`` is the hazard at ``reference_risk``."""
    if output == "risk":
        return risks.sum(axis=1, keepdims=True)
    relative_risks = np.clip(risks - reference_risk, -300.0, 300.0)
    if output == "cumulative_hazard":
        return np.outer(np.exp(relative_risks).sum(axis=1), baseline)
    return sum_survival(relative_risks, baseline)


def sum_survival(risks: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """Return ``exp(-baseline * exp(risks))`` summed along each row of ``risks``, with shape ``(rows, times)``.

    Survival is a polynomial in the log-risk within a bin, so power sums per bin replace an exponential
    per patient and time.
    """
    first_bin = np.floor(risks.min() / _BIN_WIDTH)
    bin_count = int(np.floor(risks.max() / _BIN_WIDTH) - first_bin) + 1
    if bin_count * _NODE_COUNT > 8 * risks.shape[1]:
        return np.array([np.exp(-np.outer(np.exp(row), baseline)).sum(axis=0) for row in risks])
    nodes = (first_bin + np.arange(bin_count)[:, None] + (_NODES + 1) / 2) * _BIN_WIDTH
    coefficients = _INVERSE_VANDERMONDE @ np.exp(-np.multiply.outer(np.exp(nodes), baseline))
    sums = _compute_power_sums(risks, first_bin, bin_count)
    return np.clip(sums.reshape(len(risks), -1) @ coefficients.reshape(-1, len(baseline)), 0, risks.shape[1])


@jit_compile()
def _compute_power_sums(risks: np.ndarray, first_bin: float, bin_count: int) -> np.ndarray:
    sums = np.zeros((len(risks), bin_count, _NODE_COUNT))
    for row in range(len(risks)):
        for risk in risks[row]:
            edge = np.floor(risk / _BIN_WIDTH)
            bin_index = np.uint64(edge - first_bin)
            offset = 2 * (risk / _BIN_WIDTH - edge) - 1
            power = 1.0
            for degree in range(_NODE_COUNT):
                sums[row, bin_index, degree] += power
                power *= offset
    return sums
