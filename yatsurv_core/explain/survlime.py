"""SurvLIME (Kovalev et al. 2020): a Cox surrogate of the model in the neighbourhood of one patient."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from yatsurv_core.arguments import check_count
from yatsurv_core.exceptions import InputError, UnsupportedDesignError
from yatsurv_core.frames import Covariates
from yatsurv_core.models.prediction_functions import PredictionFunction
from yatsurv_core.preprocessing import Encoder, fit_encoder, to_numbers
from yatsurv_core.runtime import Progress, ignore_progress

from .explained_model import ExplainedModel, check_result_size
from .grids import Grid, insert_grid_value, make_grid
from .shapley import compute_shapley_values, select_column_sums

# A numeric variable with no more distinct values is a count or a grade, for which a small perturbation is invalid.
_MAX_DISCRETE_VALUES = 12
# Enough to estimate the average patient to about 1% of a standard deviation.
_MAX_REFERENCE_ROWS = 5000
# The usual rule of ten observations per coefficient.
_MIN_NEIGHBOURS_PER_COLUMN = 10
# The cost of least squares is cubic in the variables, and more coefficients are too many to read.
_MAX_VARIABLES = 100
# Screening only has to rank the strong variables within those 100, so small samples suffice.
_SCREENING_BACKGROUND_SIZE = 20
_SCREENING_SAMPLE_SIZE = 1000
# Outside this range survival is 1 or 0 to within rounding, and the log cumulative hazard is noise.
_MIN_HAZARD = 1e-9
_MAX_HAZARD = 25.0
# This many neighbours detect most effects, which saves predicting them all.
_QUICK_CHECK_ROW_COUNT = 32


@dataclass(frozen=True, eq=False)
class SurvLime:
    """The surrogate model and its fidelity.

    Attributes
    ----------
    patient : DataFrame of one row
        The patient explained.
    coefficients : Series
        Log hazard ratios per unit of a numeric variable, and for each level (``name=level``) against the first.
        NaN for a variable that could not be perturbed.
    effects : Series
        By variable, the surrogate's log hazard ratio of this patient against the average one.
    times, model_survival, surrogate_survival : ndarray of shape (times,)
        The patient's curves under the model and under the surrogate.
    fidelity : float
        The surrogate's weighted R² for the neighbours' log cumulative hazard.
    variables : tuple
        The variable of each coefficient.
    notes : tuple of str
        The reasons that any variable has no coefficient.
    """

    patient: pd.DataFrame
    coefficients: pd.Series
    effects: pd.Series
    times: np.ndarray
    model_survival: np.ndarray
    surrogate_survival: np.ndarray
    fidelity: float
    variables: tuple[object, ...]
    notes: tuple[str, ...]

    @property
    def largest_gap(self) -> float:
        """The largest absolute difference between ``model_survival`` and ``surrogate_survival``."""
        return float(np.abs(self.model_survival - self.surrogate_survival).max())

    def curves(self) -> pd.DataFrame:
        """Return the patient's survival curves, in the columns time, model and surrogate."""
        return pd.DataFrame(
            {"time": self.times, "model": self.model_survival, "surrogate": self.surrogate_survival}
        )

    def to_frame(self) -> pd.DataFrame:
        """Return one row per coefficient, with its variable's effect."""
        return pd.DataFrame(
            {
                "variable": self.variables,
                "term": self.coefficients.index,
                "coefficient": self.coefficients.to_numpy(),
                "effect": self.effects.loc[list(self.variables)].to_numpy(),
            }
        )


def compute_survlime(
    explained: ExplainedModel,
    patient: Covariates,
    *,
    times: ArrayLike | None = None,
    n_neighbours: int = 1000,
    spread: float = 0.3,
    progress: Progress = ignore_progress,
) -> SurvLime:
    """Fit the log cumulative hazard of synthetic neighbours by weighted least squares, with an intercept per time.

    If there are more than 100 variables, only the 100 with the largest effect for this patient are perturbed.

    Parameters
    ----------
    patient : DataFrame of one row, or Series
        The patient to explain.
    times, progress
        As ``Explainer`` describes.
    n_neighbours : int
        The number of synthetic samples. It is raised to 10 per coefficient if that is more.
    spread : float above 0, at most 1
        The standard deviation of a continuous variable's perturbation, as a fraction of its standard deviation in
        ``X``; values are clipped to its range. A discrete variable is redrawn with this probability.

    Returns
    -------
    SurvLime
    """
    if explained.predictor.has_competing_risks:
        raise UnsupportedDesignError(
            "SurvLIME's surrogate is a Cox model of one cause, and these causes compete."
        )
    check_count("n_neighbours", n_neighbours, minimum=100)
    if not 0 < spread <= 1:
        raise InputError(f"spread must be above 0 and at most 1, not {spread!r}.")
    patient_row = explained.check_patient(patient)
    variable_indices = _screen_variables(explained, patient_row)
    times, function = explained.make_prediction_function(times, "cumulative_hazard")

    neighbours, weights = _sample_neighbours(
        explained, patient_row.iloc[:, variable_indices], n_neighbours, spread
    )
    names = patient_row.columns[variable_indices]
    blocks = [explained.predictor.blocks[index] for index in variable_indices]
    rows = np.repeat(explained.predictor.encode(patient_row), len(neighbours), axis=0)
    for index, block, (_, values) in zip(variable_indices, blocks, neighbours.items(), strict=True):
        rows[:, block] = explained.predictor.encode_variable(index, values)
    hazard = function(rows)

    encoder = fit_encoder(neighbours, "zscore")
    design = encoder.transform(neighbours)
    widths = [variable.width for variable in encoder.variables]
    is_perturbed = (neighbours.nunique() > 1).to_numpy()
    has_effect = _find_effective_variables(blocks, function, rows, hazard, progress)
    column_mask = np.repeat(is_perturbed & has_effect, widths)
    beta = np.zeros(len(column_mask))
    offsets = design[:, column_mask] - design[0, column_mask]
    beta[column_mask], surrogate_hazard, fidelity = _fit_surrogate(offsets, hazard, weights)

    reference = explained.sample_patients(None, _MAX_REFERENCE_ROWS)
    terms = beta * (design[0] - _compute_column_means(encoder, reference, is_perturbed))
    effects = pd.Series([terms[block].sum() for block in encoder.blocks], names)
    coefficients = pd.Series(beta / encoder.column_scales, encoder.column_names)
    return SurvLime(
        patient=patient_row,
        coefficients=coefficients.where(np.repeat(is_perturbed, widths)),
        effects=effects.where(is_perturbed),
        times=times,
        model_survival=explained.predict(patient_row, times=times)[0],
        surrogate_survival=np.exp(-surrogate_hazard),
        fidelity=fidelity,
        variables=tuple(names.repeat(widths)),
        notes=_make_notes(names, is_perturbed, patient_row.shape[1]),
    )


def _make_notes(names: pd.Index, is_perturbed: np.ndarray, variable_count: int) -> tuple[str, ...]:
    notes = []
    if not is_perturbed.all():
        constant_names = ", ".join(map(str, names[~is_perturbed]))
        notes.append(
            f"No coefficient, being missing for this patient or the same for everyone: {constant_names}."
        )
    if len(names) < variable_count:
        notes.append(
            f"Only the {len(names)} of {variable_count:,} variables that matter most to this patient were varied. "
            "The rest keep the patient's values, and may together matter more."
        )
    return tuple(notes)


def _screen_variables(explained: ExplainedModel, patient: pd.DataFrame) -> np.ndarray:
    """Return the sorted indices of the variables to perturb: those with the largest effect on this patient's risk."""
    variable_count = patient.shape[1]
    if variable_count <= _MAX_VARIABLES:
        return np.arange(variable_count)
    _, predict_risk = explained.make_prediction_function(None, "risk")
    if column_sums := select_column_sums(explained, predict_risk):
        attribution = compute_shapley_values(
            explained,
            predict_risk,
            patient,
            _SCREENING_BACKGROUND_SIZE,
            "sampled",
            1,
            ignore_progress,
            column_sums,
        )
        effects = attribution.values[0, :, 0]
    else:
        effects = _estimate_effects_by_masking(explained, predict_risk, patient)
    return np.sort(np.argsort(-np.abs(effects), kind="stable")[:_MAX_VARIABLES])


def _estimate_effects_by_masking(
    explained: ExplainedModel, predict_risk: PredictionFunction, patient: pd.DataFrame
) -> np.ndarray:
    """Return the unscaled covariance of the risk with each variable's mask, over random masks of half the variables."""
    predictor = explained.predictor
    generator = explained.make_generator()
    background = predictor.encode(explained.sample_patients(None, _SCREENING_BACKGROUND_SIZE))
    encoded_patient = predictor.encode(patient)
    effects = np.zeros(patient.shape[1])
    for background_row in background:
        masks = generator.random((_SCREENING_SAMPLE_SIZE // len(background), len(effects))) < 0.5
        risk = predict_risk(np.where(masks[:, predictor.variable_indices], background_row, encoded_patient))[
            :, 0
        ]
        effects += (risk - risk.mean()) @ masks
    return effects


def _sample_neighbours(
    explained: ExplainedModel, patient: pd.DataFrame, count: int, spread: float
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return synthetic samples, of which the first is ``patient``, and weights that decrease with distance from it."""
    generator = explained.make_generator()
    grids = [
        insert_grid_value(make_grid(explained.X[name], _MAX_DISCRETE_VALUES), value)
        for name, value in patient.items()
    ]
    width = sum(len(grid.values) if grid.categorical else 1 for grid in grids)
    count = max(count, _MIN_NEIGHBOURS_PER_COLUMN * width)
    check_result_size(
        count * max(width, explained.predictor.width // 2), "Use fewer neighbours or variables."
    )
    columns = {}
    squared_distances = np.zeros(count)
    for grid, (name, value) in zip(grids, patient.items(), strict=True):
        if value.isna().all():
            columns[name] = value.repeat(count).to_numpy()
        elif grid.discrete:
            columns[name], is_changed = _perturb_discrete(grid, value, count, spread, generator)
            squared_distances += is_changed / spread
        else:
            z_scores = np.append(0.0, generator.normal(size=count - 1))
            values = to_numbers(value) + z_scores * spread * np.nanstd(to_numbers(explained.X[name]))
            if explained.X[name].dtype.kind != "f":
                # Stochastic rounding keeps an integer variable integer, without bias.
                values[1:] = np.floor(values[1:] + generator.random(count - 1))
            columns[name] = np.clip(values, grid.values.min(), grid.values.max())
            squared_distances += z_scores**2
    return pd.DataFrame(columns), np.exp(-squared_distances / (2 * len(grids)))


def _perturb_discrete(
    grid: Grid, value: pd.Series, count: int, spread: float, generator: np.random.Generator
) -> tuple[ArrayLike, np.ndarray]:
    """Return ``count`` copies of ``value``, each redrawn with probability ``spread``, and which of them differ."""
    levels = pd.Index(grid.values)
    patient_code = levels.get_indexer(value.astype(grid.values.dtype))[0]
    is_redrawn = generator.random(count) < spread
    codes = np.where(is_redrawn, generator.integers(len(levels), size=count), patient_code)
    # Every level must occur, so that it has a coefficient.
    codes[generator.choice(count - 1, len(levels), replace=False) + 1] = np.arange(len(levels))
    codes[0] = patient_code
    values = pd.Categorical.from_codes(codes, levels) if grid.categorical else grid.values.to_numpy()[codes]
    return values, codes != patient_code


def _find_effective_variables(
    blocks: list[slice],
    function: PredictionFunction,
    rows: np.ndarray,
    hazard: np.ndarray,
    progress: Progress,
) -> np.ndarray:
    """Return whether permuting each variable among the neighbours changes any prediction.

    Least squares would otherwise give a variable that the model ignores a coefficient, fitted to the residuals.
    """
    has_effect = np.zeros(len(blocks), dtype=bool)
    for index, block in enumerate(blocks):
        for row_count in (_QUICK_CHECK_ROW_COUNT, len(rows)):
            permuted = rows[:row_count].copy()
            permuted[:, block] = np.roll(permuted[:, block], 1, axis=0)
            if not np.allclose(function(permuted), hazard[:row_count], rtol=1e-11, atol=0):
                has_effect[index] = True
                break
        progress(index + 1, len(blocks))
    return has_effect


def _fit_surrogate(
    offsets: np.ndarray, hazard: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Fit ``log(hazard[i, t]) = intercept[t] + offsets[i] @ beta``.

    Return ``beta``, the fitted cumulative hazard at offset 0, and the weighted R².
    """
    is_usable = (hazard > _MIN_HAZARD) & (hazard < _MAX_HAZARD)
    time_mask = is_usable.any(axis=0)
    if not time_mask.any():
        raise InputError("Near this patient the model's survival is 0 or 1 at every time. Pass other times.")
    cell_weights = (weights[:, None] * is_usable)[:, time_mask]
    time_weights = cell_weights.sum(axis=0)
    log_hazard = np.log(np.where(is_usable, hazard, 1.0))[:, time_mask]
    # Centring within each time eliminates the intercepts.
    mean_log_hazard = (cell_weights * log_hazard).sum(axis=0) / time_weights
    mean_offsets = cell_weights.T @ offsets / time_weights[:, None]
    log_hazard -= mean_log_hazard
    gram = (offsets.T * cell_weights.sum(axis=1)) @ offsets - (mean_offsets.T * time_weights) @ mean_offsets
    beta = np.linalg.lstsq(gram, (cell_weights * log_hazard).sum(axis=1) @ offsets)[0]
    residuals = log_hazard - (offsets @ beta)[:, None] + mean_offsets @ beta
    residual_squares = (cell_weights * residuals**2).sum()
    total_squares = (cell_weights * log_hazard**2).sum()
    surrogate_hazard = hazard[0].copy()
    surrogate_hazard[time_mask] = np.exp(mean_log_hazard - mean_offsets @ beta)
    fidelity = 1 - residual_squares / total_squares if total_squares > 1e-20 * time_weights.sum() else 1.0
    return beta, np.maximum.accumulate(surrogate_hazard), float(fidelity)


def _compute_column_means(encoder: Encoder, reference: pd.DataFrame, variable_mask: np.ndarray) -> np.ndarray:
    """Return the mean of each encoded column over its non-missing values; 0 outside ``variable_mask``."""
    means = np.zeros(encoder.width)
    for variable, block in compress(zip(encoder.variables, encoder.blocks, strict=True), variable_mask):
        values = reference[variable.name].dropna()
        means[block] = variable.encode(values).sum(axis=0) / max(len(values), 1)
    return means
