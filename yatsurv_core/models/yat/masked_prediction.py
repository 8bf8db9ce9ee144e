"""The Yat model's fast paths for explanations, which use that products and norms are sums over columns."""

import numpy as np

from yatsurv_core.models.prediction_functions import ColumnSums
from yatsurv_core.runtime import jit_compile

from .kernel import evaluate_kernel
from .prototypes import PrototypeSet

# Numba's disk cache of the loop below does not notice a change to kernel.py: clear __pycache__ after one.
_evaluate_scalar_kernel = jit_compile(inline="always")(evaluate_kernel)


def make_column_sums(prototypes: PrototypeSet) -> ColumnSums:
    """Express the terms through K + 1 sums over columns: each ``x . w_u``, and then ``|x|^2``."""
    squared_relevance = prototypes.relevance**2
    linear, square = np.zeros((2, len(squared_relevance), len(prototypes) + 1))
    linear[:, :-1] = (prototypes.centres * squared_relevance).T
    square[:, -1] = squared_relevance

    def compute_terms(sums: np.ndarray) -> np.ndarray:
        return prototypes.compute_terms_from_products(sums[..., :-1], sums[..., -1:])

    return ColumnSums(linear, square, compute_terms)


def predict_masked_risk(
    prototypes: PrototypeSet, background: np.ndarray, masked_rows: np.ndarray, masks: np.ndarray
) -> np.ndarray:
    """Return the log-risk of each background row with the masked columns replaced, shape ``(masks, rows)``.

    The rows are never built, so the cost depends only on the masked columns: one, in partial dependence.
    """
    columns = np.ascontiguousarray((background * prototypes.relevance).T)
    centres = np.ascontiguousarray(prototypes.centres * prototypes.relevance)
    centre_norms = (centres**2).sum(axis=1)
    return _sum_masked_terms(
        columns,
        centres @ columns,
        (columns**2).sum(axis=0),
        np.ascontiguousarray(masked_rows * prototypes.relevance),
        np.ascontiguousarray(masks),
        centres,
        np.column_stack([prototypes.average_weights, prototypes.bias, prototypes.epsilon, centre_norms]),
    )


@jit_compile()
def _sum_masked_terms(
    columns: np.ndarray,
    background_products: np.ndarray,
    background_norms: np.ndarray,
    masked_rows: np.ndarray,
    masks: np.ndarray,
    centres: np.ndarray,
    parameters: np.ndarray,
) -> np.ndarray:
    row_count = len(background_norms)
    risks = np.zeros((len(masks), row_count))
    for mask_index in range(len(masks)):
        masked_columns = np.flatnonzero(masks[mask_index])
        norms = background_norms.copy()
        for column in masked_columns:
            value = masked_rows[mask_index, column]
            for row in range(row_count):
                norms[row] += value**2 - columns[column, row] ** 2
        products = np.empty(row_count)
        for prototype in range(len(centres)):
            for row in range(row_count):
                products[row] = background_products[prototype, row]
            for column in masked_columns:
                value = masked_rows[mask_index, column]
                coordinate = centres[prototype, column]
                for row in range(row_count):
                    products[row] += (value - columns[column, row]) * coordinate
            weight, bias, epsilon, centre_norm = parameters[prototype]
            for row in range(row_count):
                activation = _evaluate_scalar_kernel(products[row], norms[row], centre_norm, bias, epsilon)[0]
                risks[mask_index, row] += weight * activation
    return risks
