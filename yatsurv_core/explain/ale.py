"""Accumulated local effects (Apley and Zhu 2020), which perturb each patient only within one bin of a variable."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.ndimage import distance_transform_edt
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist, squareform

from yatsurv_core.exceptions import InputError
from yatsurv_core.frames import Covariates
from yatsurv_core.models.prediction_functions import EXTERNAL_BATCH_ELEMENTS, Output, PredictionFunction
from yatsurv_core.preprocessing import to_numbers
from yatsurv_core.runtime import Progress, ignore_progress, make_batch_slices

from .dependence import get_pair_indices
from .explained_model import ExplainedModel, Variables
from .grids import Grid, make_grid
from .profiles import PairProfile, Profile, Profiles

# Ordering the levels needs only approximate distances.
_MAX_SIMILARITY_ROWS = 2000
_SIMILARITY_GRID_SIZE = 50


@dataclass(frozen=True, eq=False)
class _Axis:
    """A variable's grid, with its columns ``block`` in an encoded row and its ``encoded_values``.

    ``coordinates`` is each row's fractional index in the grid: 2.5 is midway between values 2 and 3, and NaN is a
    missing value or a level that the grid lacks. Bin ``k`` lies between values ``k`` and ``k + 1``.
    """

    grid: Grid
    block: slice
    encoded_values: np.ndarray
    coordinates: np.ndarray

    @property
    def bin_count(self) -> int:
        return len(self.encoded_values) - 1

    def assign_bins(self, row_indices: np.ndarray) -> list[np.ndarray]:
        """Return each row's bin, or -1. On a discrete grid, return two arrays: the bins below and above the row."""
        lower_bins = np.ceil(self.coordinates[row_indices]).astype(int) - 1
        if not self.grid.discrete:
            return [np.maximum(lower_bins, 0)]
        return [lower_bins, np.where(lower_bins + 1 < self.bin_count, lower_bins + 1, -1)]

    def compute_interpolation_weights(self, row_indices: np.ndarray) -> np.ndarray:
        """Return the weights, shape ``(rows, values)``, that linearly interpolate the grid at each row's value."""
        distances = np.abs(self.coordinates[row_indices, None] - np.arange(len(self.encoded_values)))
        return np.maximum(1 - distances, 0)


def compute_ale(
    explained: ExplainedModel,
    variables: Variables = None,
    *,
    times: ArrayLike | None = None,
    output: Output | None = None,
    grid_size: int = 25,
    rows: Covariates | None = None,
    max_rows: int | None = 10_000,
    progress: Progress = ignore_progress,
) -> Profiles:
    """Compute each variable's accumulated local effect, centred to a mean of 0 over the patients.

    A numeric variable is binned at quantiles. Unordered levels are ordered by the similarity of their patients.
    Patients whose value is missing do not contribute to that variable's effect.

    Parameters
    ----------
    variables, times, output, grid_size, rows, max_rows, progress
        As in ``partial_dependence``.

    Returns
    -------
    Profiles
    """
    output = explained.check_output(output)
    times, function = explained.make_prediction_function(times, output)
    frame = explained.sample_patients(rows, max_rows)
    encoded = explained.predictor.encode(frame)
    variable_indices = explained.get_variable_indices(variables)
    profiles = {}
    for done, variable_index in enumerate(variable_indices, start=1):
        axis = _make_axis(explained, frame, variable_index, grid_size)
        row_indices = np.flatnonzero(~np.isnan(axis.coordinates))
        curves = np.zeros((len(axis.encoded_values), len(times)))
        if axis.bin_count > 0:
            curves[1:] = _compute_local_effects(
                function, encoded, row_indices, [axis], ignore_progress
            ).cumsum(axis=0)
            curves -= axis.compute_interpolation_weights(row_indices).mean(axis=0) @ curves
        name = frame.columns[variable_index]
        profiles[name] = Profile("ale", axis.grid, times, output, curves, len(row_indices), relative=True)
        progress(done, len(variable_indices))
    return Profiles(profiles)


def compute_pair_ale(
    explained: ExplainedModel,
    first: Hashable,
    second: Hashable,
    *,
    times: ArrayLike | None = None,
    output: Output | None = None,
    grid_size: int = 11,
    rows: Covariates | None = None,
    max_rows: int | None = 10_000,
    progress: Progress = ignore_progress,
) -> PairProfile:
    """Compute the second-order ALE of two variables: their interaction, which is 0 if their effects are additive.

    A cell without patients takes the local effect of the nearest cell that has some.

    Parameters
    ----------
    first, second : name
        Two different variables.
    times, output, grid_size, rows, max_rows, progress
        As in ``partial_dependence``.

    Returns
    -------
    PairProfile
    """
    variable_indices = get_pair_indices(explained, first, second)
    output = explained.check_output(output)
    times, function = explained.make_prediction_function(times, output)
    frame = explained.sample_patients(rows, max_rows)
    frame = frame[frame.iloc[:, variable_indices].notna().all(axis=1).to_numpy()]
    axes = [_make_axis(explained, frame, index, grid_size) for index in variable_indices]
    first_axis, second_axis = axes
    row_indices = np.flatnonzero(~np.isnan(first_axis.coordinates + second_axis.coordinates))
    if min(first_axis.bin_count, second_axis.bin_count, len(row_indices)) < 1:
        raise InputError(f"'{first}' and '{second}' must each take two values among patients who have both.")
    surface = np.zeros((first_axis.bin_count + 1, second_axis.bin_count + 1, len(times)))
    local_effects = _compute_local_effects(
        function, explained.predictor.encode(frame), row_indices, axes, progress
    )
    surface[1:, 1:] = local_effects.cumsum(axis=0).cumsum(axis=1)
    first_effect = _compute_main_effect(surface, row_indices, first_axis, second_axis)
    second_effect = _compute_main_effect(surface.swapaxes(0, 1), row_indices, second_axis, first_axis)
    surface -= first_effect[:, None] + second_effect
    first_weights = first_axis.compute_interpolation_weights(row_indices)
    second_weights = second_axis.compute_interpolation_weights(row_indices)
    surface -= np.einsum("ab,abt->t", first_weights.T @ second_weights, surface) / len(row_indices)
    return PairProfile("ale", first_axis.grid, second_axis.grid, times, output, surface, len(row_indices))


def _make_axis(explained: ExplainedModel, frame: pd.DataFrame, variable_index: int, grid_size: int) -> _Axis:
    column = frame.iloc[:, variable_index]
    grid = make_grid(column, grid_size)
    is_ordered = isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered
    if grid.categorical and len(grid.values) > 2 and not is_ordered:
        order = _order_levels_by_similarity(frame, variable_index, grid)
        grid = Grid(grid.values.iloc[order].reset_index(drop=True), discrete=True)
    encoded_values = explained.predictor.encode_variable(variable_index, grid.values)
    block = explained.predictor.blocks[variable_index]
    return _Axis(grid, block, encoded_values, _compute_coordinates(column, grid))


def _compute_coordinates(column: pd.Series, grid: Grid) -> np.ndarray:
    if grid.discrete:
        values = column.astype(object) if grid.categorical else to_numbers(column)
        indices = pd.Index(grid.values).get_indexer(values)
        return np.where(indices < 0, np.nan, indices)
    return np.interp(to_numbers(column), grid.values, np.arange(len(grid.values)))


def _compute_local_effects(
    function: PredictionFunction,
    encoded: np.ndarray,
    row_indices: np.ndarray,
    axes: Sequence[_Axis],
    progress: Progress,
) -> np.ndarray:
    """Return the mean finite difference across each cell of the grid, of second order if there are two ``axes``."""
    shape = tuple(axis.bin_count for axis in axes)
    cell_count = math.prod(shape)
    totals = np.zeros((cell_count, function.width))
    counts = np.zeros(cell_count)
    batch_size = EXTERNAL_BATCH_ELEMENTS // max(encoded.shape[1], function.width)
    for batch in make_batch_slices(len(row_indices), batch_size):
        batch_indices = row_indices[batch]
        for bins_by_axis in product(*(axis.assign_bins(batch_indices) for axis in axes)):
            is_in_grid = np.min(bins_by_axis, axis=0) >= 0
            rows = encoded[batch_indices[is_in_grid]]
            valid_bins = [bins[is_in_grid] for bins in bins_by_axis]
            cells = np.ravel_multi_index(valid_bins, shape)
            membership = csr_array(
                (np.ones(len(rows)), (cells, np.arange(len(rows)))), (cell_count, len(rows))
            )
            totals += membership @ _compute_finite_difference(function, rows, axes, valid_bins)
            counts += np.bincount(cells, minlength=cell_count)
        progress(batch.stop, len(row_indices))
    means = (totals / np.maximum(counts, 1)[:, None]).reshape(*shape, -1)
    nearest_cells = distance_transform_edt(
        counts.reshape(shape) == 0, return_distances=False, return_indices=True
    )
    return means[tuple(nearest_cells)]


def _compute_finite_difference(
    function: PredictionFunction, rows: np.ndarray, axes: Sequence[_Axis], bins_by_axis: list[np.ndarray]
) -> np.ndarray:
    """Return the difference between each bin's edges, recursively over ``axes``. This overwrites ``rows``."""
    if not axes:
        return function(rows)
    predictions = []
    for edges in (bins_by_axis[0], bins_by_axis[0] + 1):
        rows[:, axes[0].block] = axes[0].encoded_values[edges]
        predictions.append(_compute_finite_difference(function, rows, axes[1:], bins_by_axis[1:]))
    return predictions[1] - predictions[0]


def _compute_main_effect(
    surface: np.ndarray, row_indices: np.ndarray, axis: _Axis, other_axis: _Axis
) -> np.ndarray:
    """Return the first-order ALE of ``surface`` along its first dimension, ``axis``; shape ``(values, times)``."""
    weights = np.zeros((axis.bin_count, other_axis.bin_count + 1))
    row_weights = other_axis.compute_interpolation_weights(row_indices)
    for bins in axis.assign_bins(row_indices):
        np.add.at(weights, bins[bins >= 0], row_weights[bins >= 0])
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
    local_effects = np.einsum("ab,abt->at", weights, np.diff(surface, axis=0))
    return np.vstack([np.zeros(surface.shape[-1]), local_effects.cumsum(axis=0)])


def _order_levels_by_similarity(frame: pd.DataFrame, variable_index: int, grid: Grid) -> np.ndarray:
    """Order the levels along the first axis of classical multidimensional scaling.

    The distance between two levels is a sum over the other variables: the earth mover's distance between their
    patients' ranks for a numeric one, and the total variation distance for a categorical one.
    """
    frame = frame.iloc[:: math.ceil(len(frame) / _MAX_SIMILARITY_ROWS)]
    level_count = len(grid.values)
    membership = _compute_coordinates(frame.iloc[:, variable_index], grid) == np.arange(level_count)[:, None]
    row_weights = membership / np.maximum(membership.sum(axis=1, keepdims=True), 1)
    distances = np.zeros((level_count, level_count))
    for _, column in frame.drop(columns=frame.columns[variable_index]).items():
        column_grid = make_grid(column, _SIMILARITY_GRID_SIZE)
        coordinates = _compute_coordinates(column, column_grid)[:, None]
        grid_indices = np.arange(len(column_grid.values))
        if column_grid.categorical:
            frequencies = row_weights @ (coordinates == grid_indices)
            distances += squareform(pdist(frequencies, "cityblock")) / 2
        elif len(grid_indices):
            cumulative_frequencies = row_weights @ (coordinates <= grid_indices)
            distances += squareform(pdist(cumulative_frequencies, "cityblock")) / len(grid_indices)
    centring = np.eye(level_count) - 1 / level_count
    embedding = np.linalg.eigh(-centring @ distances**2 @ centring).eigenvectors[:, -1]
    order = np.argsort(embedding, kind="stable")
    # An eigenvector's sign is arbitrary.
    return order if order[0] < order[-1] else order[::-1]
