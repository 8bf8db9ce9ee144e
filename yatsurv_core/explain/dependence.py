"""Predictions with a variable set to fixed values: partial dependence, ICE and ceteris paribus."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from yatsurv_core.exceptions import InputError
from yatsurv_core.frames import Covariates
from yatsurv_core.models.prediction_functions import EXTERNAL_BATCH_ELEMENTS, Output, PredictionFunction
from yatsurv_core.preprocessing import to_numbers
from yatsurv_core.runtime import Progress, ignore_progress, make_batch_slices

from .explained_model import ExplainedModel, Variables, check_result_size
from .grids import Grid, insert_grid_value, is_numeric, make_grid
from .profiles import PairProfile, Profile, ProfileKind, Profiles

Values = Mapping[Hashable, Sequence[object]] | None

# Small enough that progress is reported, and the job can be cancelled, about once a second.
_PREDICTION_BATCH_SIZE = 2**19


def compute_partial_dependence(
    explained: ExplainedModel,
    variables: Variables = None,
    *,
    times: ArrayLike | None = None,
    output: Output | None = None,
    grid_size: int = 25,
    values: Values = None,
    rows: Covariates | None = None,
    max_rows: int | None = 2000,
    progress: Progress = ignore_progress,
) -> Profiles:
    """Compute the mean prediction with a variable set to the same value in every patient.

    Parameters
    ----------
    variables : name or list of names
        The variables to profile, one at a time; by default all.
    grid_size : int
        The maximum number of quantiles of a numeric variable. A categorical one takes its 30 most frequent levels.
    values : mapping of name to sequence
        The values to use for a variable, in place of that grid.
    rows : DataFrame
        The patients to average over, such as a subgroup; by default ``X``.
    max_rows : int or None
        More patients than this are subsampled. None uses all.
    times, output, progress
        As ``Explainer`` describes.

    Returns
    -------
    Profiles
    """
    output = explained.check_output(output)
    times, function = explained.make_prediction_function(times, output)
    background = explained.predictor.encode(explained.sample_patients(rows, max_rows))
    grids = _make_grids(explained, variables, grid_size, values)
    profiles = {}
    for done, (variable_index, grid) in enumerate(grids.items(), start=1):
        curves = _predict_means(
            explained, function, background, {variable_index: grid.values}, ignore_progress
        )
        profiles[grid.values.name] = Profile(
            "partial_dependence", grid, times, output, curves, len(background)
        )
        progress(done, len(grids))
    return Profiles(profiles)


def compute_ice(
    explained: ExplainedModel,
    variables: Variables = None,
    *,
    times: ArrayLike | None = None,
    output: Output | None = None,
    grid_size: int = 25,
    values: Values = None,
    rows: Covariates | None = None,
    max_rows: int | None = 100,
    progress: Progress = ignore_progress,
) -> Profiles:
    """Compute individual conditional expectation: the patients' curves whose mean is ``partial_dependence``.

    Parameters
    ----------
    variables, times, output, grid_size, values, rows, max_rows, progress
        As in ``partial_dependence``.

    Returns
    -------
    Profiles
        Each ``Profile`` has the patients' curves as ``individual``.
    """
    grids = _make_grids(explained, variables, grid_size, values)
    patients = explained.sample_patients(rows, max_rows)
    return _compute_individual_profiles(explained, "ice", patients, grids, times, output, progress)


def compute_ceteris_paribus(
    explained: ExplainedModel,
    patient: Covariates,
    variables: Variables = None,
    *,
    times: ArrayLike | None = None,
    output: Output | None = None,
    grid_size: int = 51,
    values: Values = None,
    progress: Progress = ignore_progress,
) -> Profiles:
    """Compute one patient's prediction as a function of each variable, with the others held fixed.

    Parameters
    ----------
    patient : DataFrame of one row, or Series
        The patient. Each of their values is added to its variable's grid.
    variables, times, output, grid_size, values, progress
        As in ``partial_dependence``.

    Returns
    -------
    Profiles
    """
    row = explained.check_patient(patient)
    grids = _make_grids(explained, variables, grid_size, values)
    grids = {index: insert_grid_value(grid, row.iloc[:, index]) for index, grid in grids.items()}
    return _compute_individual_profiles(explained, "ceteris_paribus", row, grids, times, output, progress)


def compute_pair_partial_dependence(
    explained: ExplainedModel,
    first: Hashable,
    second: Hashable,
    *,
    times: ArrayLike | None = None,
    output: Output | None = None,
    grid_size: int = 15,
    values: Values = None,
    rows: Covariates | None = None,
    max_rows: int | None = 1000,
    progress: Progress = ignore_progress,
) -> PairProfile:
    """Compute ``partial_dependence`` at every combination of two variables' values.

    Parameters
    ----------
    first, second : name
        Two different variables.
    times, output, grid_size, values, rows, max_rows, progress
        As in ``partial_dependence``.

    Returns
    -------
    PairProfile
    """
    first_index, second_index = get_pair_indices(explained, first, second)
    output = explained.check_output(output)
    times, function = explained.make_prediction_function(times, output)
    first_grid, second_grid = _make_grids(explained, [first, second], grid_size, values).values()
    shape = (len(first_grid.values), len(second_grid.values))
    check_result_size(shape[0] * shape[1] * max(len(times), explained.predictor.width), "Lower grid_size.")
    background = explained.predictor.encode(explained.sample_patients(rows, max_rows))
    first_cells, second_cells = np.indices(shape).reshape(2, -1)
    values_by_index = {
        first_index: first_grid.values.iloc[first_cells],
        second_index: second_grid.values.iloc[second_cells],
    }
    surface = _predict_means(explained, function, background, values_by_index, progress).reshape(
        *shape, len(times)
    )
    return PairProfile("partial_dependence", first_grid, second_grid, times, output, surface, len(background))


def get_pair_indices(explained: ExplainedModel, first: Hashable, second: Hashable) -> list[int]:
    """Return the indices of the variables ``first`` and ``second``, which must differ."""
    if first == second:
        raise InputError(f"A pair needs two different variables, but first and second are both '{first}'.")
    return explained.get_variable_indices([first, second])


def _make_grids(
    explained: ExplainedModel, variables: Variables, size: int, values: Values
) -> dict[int, Grid]:
    """Return the grids by variable index. Default grids come from all of ``X``, so that subgroups share them."""
    values_by_index = {}
    if values:
        values_by_index = dict(
            zip(explained.get_variable_indices(list(values)), values.values(), strict=True)
        )
    grids = {}
    for index in explained.get_variable_indices(variables):
        column = explained.X.iloc[:, index]
        if index not in values_by_index:
            grids[index] = make_grid(column, size)
            continue
        grid_values = pd.Series(list(values_by_index[index]), name=column.name, dtype=object)
        explained.predictor.check_levels(index, grid_values)
        if is_numeric(column):
            grid_values = pd.Series(np.unique(to_numbers(grid_values)), name=column.name)
        grids[index] = Grid(grid_values, discrete=not is_numeric(column))
    return grids


def _predict_means(
    explained: ExplainedModel,
    function: PredictionFunction,
    background: np.ndarray,
    values_by_index: dict[int, pd.Series],
    progress: Progress,
) -> np.ndarray:
    """Return the mean prediction over ``background`` at each grid point. Each series has one value per point."""
    point_count = len(next(iter(values_by_index.values())))
    masked_rows = np.zeros((point_count, background.shape[1]))
    masks = np.zeros(masked_rows.shape, dtype=bool)
    for index, values in values_by_index.items():
        block = explained.predictor.blocks[index]
        masked_rows[:, block] = explained.predictor.encode_variable(index, values)
        masks[:, block] = True
    means = np.empty((point_count, function.width))
    for batch in make_batch_slices(point_count, _PREDICTION_BATCH_SIZE // len(background)):
        means[batch] = function.predict_masked(background, masked_rows[batch], masks[batch])
        progress(batch.stop, point_count)
    return means


def _compute_individual_profiles(
    explained: ExplainedModel,
    kind: ProfileKind,
    patients: pd.DataFrame,
    grids: dict[int, Grid],
    times: ArrayLike | None,
    output: Output | None,
    progress: Progress,
) -> Profiles:
    output = explained.check_output(output)
    times, function = explained.make_prediction_function(times, output)
    element_count = len(patients) * sum(len(grid.values) for grid in grids.values()) * len(times)
    check_result_size(element_count, "Lower max_rows, or pass fewer variables or times.")
    rows = explained.predictor.encode(patients)
    column_count = rows.shape[1]
    profiles = {}
    for done, (index, grid) in enumerate(grids.items(), start=1):
        encoded_values = explained.predictor.encode_variable(index, grid.values)
        curves = np.empty((len(rows), len(encoded_values), len(times)))
        batch_size = EXTERNAL_BATCH_ELEMENTS // max(len(encoded_values) * column_count, 1)
        for batch in make_batch_slices(len(rows), batch_size):
            samples = np.repeat(rows[batch, None], len(encoded_values), axis=1)
            samples[:, :, explained.predictor.blocks[index]] = encoded_values
            curves[batch] = function(samples.reshape(-1, column_count)).reshape(curves[batch].shape)
        column = patients.iloc[:, index]
        profiles[column.name] = Profile(
            kind, grid, times, output, curves.mean(axis=0), len(rows), curves, column
        )
        progress(done, len(grids))
    return Profiles(profiles)
