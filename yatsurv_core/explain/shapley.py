"""Shapley values of any prediction function, with one player per original variable."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import comb

from yatsurv_core.arguments import check_choice, check_count
from yatsurv_core.exceptions import InputError
from yatsurv_core.frames import Covariates
from yatsurv_core.models.prediction_functions import EXTERNAL_BATCH_ELEMENTS, ColumnSums, PredictionFunction
from yatsurv_core.models.predictors import ModelPredictor
from yatsurv_core.runtime import Progress, make_batch_slices

from .explained_model import ExplainedModel, check_result_size
from .masked_prediction import MIN_COLUMN_SUMS_WIDTH, compute_contributions, compute_contributions_from_sums

Method = Literal["auto", "exact", "sampled"]

# Up to this many variables, enumerating the coalitions costs at most about ten times as much as sampling.
_MAX_CHEAP_EXACT_VARIABLES = 10
# A model with a smaller budget, such as a kernel machine, cannot enumerate them for many patients.
_DEFAULT_PREDICTION_BUDGET = ModelPredictor.prediction_budget
# 2^18 coalitions at 51 times take 100 MB.
_MAX_EXACT_VARIABLES = 18
# Small enough that progress is reported, and the job can be cancelled, about once a second.
_PREDICTION_BATCH_SIZE = 2**18


@dataclass(frozen=True, eq=False)
class Attribution:
    """Shapley values, which sum over the variables to ``predictions - baseline``.

    Attributes
    ----------
    values : ndarray of shape (patients, variables, outputs)
        The Shapley values.
    standard_errors : ndarray of the same shape, or None
        Their sampling errors; None if they are exact.
    predictions : ndarray of shape (patients, outputs)
        The patients' predictions.
    baseline : ndarray of shape (outputs,)
        The background's mean prediction.
    background_rows : int
        The size of the background.
    """

    values: np.ndarray
    standard_errors: np.ndarray | None
    predictions: np.ndarray
    baseline: np.ndarray
    background_rows: int


def select_column_sums(explained: ExplainedModel, function: PredictionFunction) -> ColumnSums | None:
    """Return ``function`` as column sums, if the model has that form and enough columns to gain from it."""
    return function.make_column_sums() if explained.predictor.width >= MIN_COLUMN_SUMS_WIDTH else None


def compute_shapley_values(
    explained: ExplainedModel,
    function: PredictionFunction,
    patients: pd.DataFrame,
    background: Covariates | int,
    method: Method,
    n_orderings: int,
    progress: Progress,
    column_sums: ColumnSums | None = None,
) -> Attribution:
    """Attribute each patient's prediction, minus the background's mean prediction, to the variables.

    ``column_sums`` is an optional equivalent of ``function`` that makes sampling faster. ``Explainer.survshap``
    describes the other arguments.
    """
    check_choice("method", method, ("auto", "exact", "sampled"))
    check_count("n_orderings", n_orderings)
    if isinstance(background, int | np.integer):
        background_frame = explained.sample_patients(None, int(background), "background")
    else:
        background_frame = explained.check_rows(background, "background")
    shape = (len(patients), len(explained.variables), function.width)
    check_result_size(math.prod(shape), "Explain fewer patients at once, or at fewer times.")
    is_exact = _resolve_method(explained, method, len(patients), len(background_frame)) == "exact"
    rows = explained.predictor.encode(patients)
    background_rows = explained.predictor.encode(background_frame)
    variable_indices = explained.predictor.variable_indices
    # A variance needs at least two pairs.
    pair_count = max(2, math.ceil(n_orderings / (2 * len(background_rows))))
    values = np.empty(shape)
    standard_errors = None if is_exact else np.empty(shape)
    for index, row in enumerate(rows):

        def report_progress(done: int, total: int, index: int = index) -> None:
            progress(index * total + done, len(rows) * total)

        if standard_errors is None:
            values[index] = _compute_exact_values(
                function, row, background_rows, variable_indices, report_progress
            )
        else:
            generator = explained.make_generator()
            values[index], standard_errors[index] = _estimate_values(
                function,
                row,
                background_rows,
                variable_indices,
                pair_count,
                generator,
                report_progress,
                column_sums,
            )
    empty_mask = np.zeros((1, len(variable_indices)), dtype=bool)
    baseline = function.predict_masked(background_rows, rows[:1], empty_mask)[0]
    return Attribution(values, standard_errors, function(rows), baseline, len(background_rows))


def _resolve_method(
    explained: ExplainedModel, method: Method, patient_count: int, background_count: int
) -> Method:
    """Return ``"exact"`` or ``"sampled"``. ``"auto"`` is exact where the prediction budget allows."""
    variable_count = len(explained.variables)
    if variable_count > _MAX_EXACT_VARIABLES:
        if method == "exact":
            raise InputError(
                f"method='exact' needs 2^{variable_count} coalitions for {variable_count} variables, and the limit "
                f"is {_MAX_EXACT_VARIABLES} variables. Use method='sampled'."
            )
        return "sampled"
    if method != "auto":
        return method
    budget = explained.predictor.prediction_budget
    if variable_count <= _MAX_CHEAP_EXACT_VARIABLES and (
        patient_count == 1 or budget >= _DEFAULT_PREDICTION_BUDGET
    ):
        return "exact"
    return "exact" if patient_count * background_count * 2**variable_count <= budget else "sampled"


def _compute_exact_values(
    function: PredictionFunction,
    patient: np.ndarray,
    background: np.ndarray,
    variable_indices: np.ndarray,
    progress: Progress,
) -> np.ndarray:
    """Evaluate every coalition once. Coalition ``c`` contains variable ``j`` if bit ``j`` of ``c`` is set."""
    variable_count = int(variable_indices[-1]) + 1
    coalition_count = 2**variable_count
    check_result_size(coalition_count * function.width, "Use fewer times, or method='sampled'.")
    coalitions = np.arange(coalition_count)
    coalition_values = np.empty((coalition_count, function.width))
    batch_size = min(
        _PREDICTION_BATCH_SIZE // len(background), EXTERNAL_BATCH_ELEMENTS // len(variable_indices)
    )
    batches = make_batch_slices(coalition_count, batch_size)
    for done, batch in enumerate(batches, start=1):
        masks = ((coalitions[batch, None] >> variable_indices) & 1).astype(bool)
        coalition_values[batch] = function.predict_masked(
            background, np.broadcast_to(patient, masks.shape), masks
        )
        progress(done, len(batches))
    weights_by_size = 1 / (variable_count * comb(variable_count - 1, np.arange(variable_count)))
    # Deleting bit j numbers the coalitions without variable j from 0, in the same way for every j.
    weights = weights_by_size[np.bitwise_count(coalitions[: coalition_count // 2])]
    values = np.empty((variable_count, function.width))
    for index in range(variable_count):
        by_membership = coalition_values.reshape(-1, 2, 2**index, function.width)
        values[index] = weights @ (by_membership[:, 1] - by_membership[:, 0]).reshape(-1, function.width)
    return values


def _estimate_values(
    function: PredictionFunction,
    patient: np.ndarray,
    background: np.ndarray,
    variable_indices: np.ndarray,
    pair_count: int,
    generator: np.random.Generator,
    progress: Progress,
    column_sums: ColumnSums | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return Shapley values and standard errors from ``pair_count`` antithetic permutations per background row.

    The contributions along one permutation sum to the full difference, and every row has the same number of
    permutations, so the estimates add up exactly. Rows are strata: the error is that of the permutations alone.
    """
    variable_count = int(variable_indices[-1]) + 1
    if column_sums is None:
        compute = partial(compute_contributions, function)
        row_width = len(variable_indices)
    else:
        compute = partial(compute_contributions_from_sums, column_sums)
        row_width = column_sums.width
    pair_elements = 2 * (variable_count + 1) * max(row_width, function.width)
    total = np.zeros((variable_count, function.width))
    variance = np.zeros_like(total)
    row_batches = make_batch_slices(len(background), EXTERNAL_BATCH_ELEMENTS // (pair_count * pair_elements))
    for done, row_batch in enumerate(row_batches, start=1):
        rows = background[row_batch]
        sums = np.zeros((len(rows), variable_count, function.width))
        sums_of_squares = np.zeros_like(sums)
        for pair_batch in make_batch_slices(
            pair_count, EXTERNAL_BATCH_ELEMENTS // (len(rows) * pair_elements)
        ):
            ranks = generator.random((len(rows), pair_batch.stop - pair_batch.start, variable_count)).argsort(
                axis=-1
            )
            contributions = compute(patient, rows, variable_indices, ranks)
            contributions += compute(patient, rows, variable_indices, variable_count - 1 - ranks)
            contributions /= 2
            sums += contributions.sum(axis=1)
            sums_of_squares += np.square(contributions).sum(axis=1)
        total += sums.sum(axis=0) / pair_count
        squared_deviations = np.maximum(sums_of_squares - sums**2 / pair_count, 0)
        variance += squared_deviations.sum(axis=0) / (pair_count * (pair_count - 1))
        progress(done, len(row_batches))
    return total / len(background), np.sqrt(variance) / len(background)
