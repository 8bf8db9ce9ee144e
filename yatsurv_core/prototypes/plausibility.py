"""Whether each prototype could be a patient."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from yatsurv_core.cohorts import sample_row_indices
from yatsurv_core.exceptions import InputError
from yatsurv_core.frames import Covariates
from yatsurv_core.models.yat import YatSurvival
from yatsurv_core.preprocessing import NumericVariable, Variable, to_numbers
from yatsurv_core.tables import make_long_frame

# Training is in single precision.
_TOLERANCE = 1e-4
# Enough to show how far apart real patients are.
_SPACING_SAMPLE_SIZE = 300


@dataclass(frozen=True, eq=False)
class Plausibility:
    """Tables have one row per prototype and one column per variable. Distances are between z-scores.

    Attributes
    ----------
    values : DataFrame
        The prototypes in their own units, a category at its nearest level.
    positions : DataFrame
        0 at the lowest observed value and 1 at the highest. For a category, the weight on one level: the second
        of two, and otherwise the one furthest outside 0 to 1 or, failing that, the largest.
    blended : DataFrame
        True where a category, or a number with two values, is not at one real level.
    nearest, distances : ndarray of shape (K,)
        The id of the nearest real patient, and how far away they are.
    spacing : float
        The median distance from a real patient to the nearest other one.
    """

    values: pd.DataFrame
    positions: pd.DataFrame
    blended: pd.DataFrame
    nearest: np.ndarray
    distances: np.ndarray
    spacing: float

    @property
    def outside(self) -> pd.DataFrame:
        return (self.positions - 0.5).abs() > 0.5 + _TOLERANCE

    @property
    def in_range(self) -> np.ndarray:
        """True for a prototype inside the observed range of every variable."""
        return ~self.outside.to_numpy().any(axis=1)

    @property
    def possible(self) -> np.ndarray:
        """True for a prototype that is in range and has real category levels."""
        return self.in_range & ~self.blended.to_numpy().any(axis=1)

    def summary(self) -> str:
        return (
            f"{self.in_range.sum()} of {len(self.distances)} prototypes are inside every observed range, and "
            f"{self.possible.sum()} also have real category levels. The median distance to a real patient is "
            f"{np.median(self.distances):.2f}."
        )

    def to_frame(self) -> pd.DataFrame:
        """Return one row per prototype."""
        names = self.values.columns.astype(str)
        columns = {
            "in_range": self.in_range,
            "possible": self.possible,
            "nearest_patient": self.nearest,
            "distance": self.distances,
            "out_of_range": [", ".join(names[row]) for row in self.outside.to_numpy()],
            "between_levels": [", ".join(names[row]) for row in self.blended.to_numpy()],
        }
        return pd.DataFrame(columns, index=self.values.index)

    def by_variable(self) -> pd.DataFrame:
        """Return one row per prototype and variable."""
        axes = {"prototype": self.values.index, "variable": self.values.columns}
        tables = {
            "value": self.values.astype(object),
            "position": self.positions,
            "out_of_range": self.outside,
        }
        return make_long_frame(axes, **{name: table.to_numpy() for name, table in tables.items()})


def plausibility(model: YatSurvival, X: Covariates) -> Plausibility:
    """Check each prototype against the training ranges, and find its nearest patient in ``X``, the training rows.

    What is checked is the point that the model computes with, before any rounding to a level. Distances do not
    use the model's own scaling, so they compare between recipes.

    Parameters
    ----------
    model : YatSurvival
        A fitted model.
    X : data frame
        The covariates of its training patients.

    Returns
    -------
    Plausibility
    """
    encoder = model.encoder_
    frame = encoder.select_columns(X)
    if len(frame) < 2:
        raise InputError("Plausibility needs at least two real patients to compare the prototypes with.")
    prototype_blocks = []
    positions = []
    blended = []
    for variable, block in zip(encoder.variables, encoder.blocks, strict=True):
        points = _decode_block(variable, model.bank_.centres[:, block])
        prototype_blocks.append(points)
        # A sample of the training rows would understate the range.
        if len(frame) == model.training_.patients:
            variable = _tighten_range(variable, frame[variable.name])
        position, is_blended = _locate_points(variable, points)
        positions.append(position)
        blended.append(is_blended)
    patients = np.hstack(
        [_decode_block(variable, variable.encode(frame[variable.name])) for variable in encoder.variables]
    )
    nearest_rows, distances, spacing = _find_nearest_rows(np.hstack(prototype_blocks), patients)
    values = model.prototypes_
    return Plausibility(
        values,
        positions=pd.DataFrame(np.column_stack(positions), values.index, values.columns),
        blended=pd.DataFrame(np.column_stack(blended), values.index, values.columns),
        nearest=frame.index.to_numpy()[nearest_rows],
        distances=distances,
        spacing=spacing,
    )


def _find_nearest_rows(prototypes: np.ndarray, patients: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Return each prototype's nearest row, its distance, and the spacing. Standardise ``patients`` in place."""
    from sklearn.neighbors import NearestNeighbors

    means = patients.mean(axis=0)
    stds = patients.std(axis=0)
    stds[stds <= 1e-12 * np.abs(means)] = np.inf
    patients -= means
    patients /= stds
    search = NearestNeighbors(n_neighbors=2, algorithm="brute").fit(patients)
    distances, rows = search.kneighbors((prototypes - means) / stds)
    sample = sample_row_indices(len(patients), _SPACING_SAMPLE_SIZE)
    spacing = float(np.median(search.kneighbors(patients[sample])[0][:, 1]))
    return rows[:, 0], distances[:, 0], spacing


def _tighten_range(variable: Variable, values: pd.Series) -> Variable:
    """Restore the exact range of a number from its training ``values``. A model stores it rounded outwards."""
    if not isinstance(variable, NumericVariable) or values.isna().all():
        return variable
    numbers = to_numbers(values).clip(variable.low, variable.high)
    return replace(variable, low=float(np.nanmin(numbers)), high=float(np.nanmax(numbers)))


def _decode_block(variable: Variable, columns: np.ndarray) -> np.ndarray:
    """Return a number in its own unit, or a category as the weight on each level but the first."""
    if isinstance(variable, NumericVariable):
        return variable.decode(columns)[:, None]
    weights = columns * variable.scale + variable.centre
    return weights[:, -max(len(variable.levels) - 1, 1) :]


def _locate_points(variable: Variable, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each prototype's position in the variable's range, and whether it is between levels."""
    if isinstance(variable, NumericVariable):
        position = (points[:, 0] - variable.low) / ((variable.high - variable.low) or 1.0)
        if len(variable.values) != 2:
            return position, np.zeros(len(points), dtype=bool)
        points = position[:, None]
    weights = np.column_stack([1 - points.sum(axis=1), points])
    blended = np.abs(weights - (weights == weights.max(axis=1, keepdims=True))).max(axis=1) > _TOLERANCE
    if points.shape[1] == 1:
        return points[:, 0], blended
    lowest = weights.min(axis=1)
    highest = weights.max(axis=1)
    return np.where(-lowest > np.maximum(highest - 1, _TOLERANCE), lowest, highest), blended
