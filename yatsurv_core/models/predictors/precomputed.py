"""Predictions that were made elsewhere, matched to patients by id."""

import re
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from yatsurv_core.cohorts import Cohort, format_list, format_value, normalize_name
from yatsurv_core.exceptions import InputError
from yatsurv_core.frames import Covariates, to_data_frame
from yatsurv_core.models.cause_matching import CauseMismatchError
from yatsurv_core.models.forecasting import build_forecast
from yatsurv_core.survival import Forecast, convert_survival_to_hazard

from .base import Predictor
from .declaration import PredictionKind

_CURVE_COLUMN = re.compile(
    r"(survival|incidence|risk)[_ .]at[_ .](\d+(?:\.\d+)?(?:e[+-]?\d+)?)", re.IGNORECASE
)
_SCORE_COLUMNS: dict[str, PredictionKind] = {"risk": "risk", "predicted_time": "time"}


class _CurveColumn(NamedTuple):
    name: Hashable
    is_survival: bool


class PrecomputedPredictions(Predictor):
    """A table with a row per patient id.

    Columns ``survival_at_T`` or ``incidence_at_T`` are probabilities at time T, and ``risk`` beside them ranks
    the patients; failing that, ``predicted_time`` does. Any other single column holds times if ``kind`` says so;
    or the probability of the event by ``horizon``, if one is given and every value lies from 0 to 1; and
    otherwise a score, higher for an earlier event.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        label: str = "given",
        horizon: float | None = None,
        kind: PredictionKind | None = None,
    ) -> None:
        # A time past the model's follow-up leaves its whole column empty.
        self._table = table.loc[:, table.notna().any()]
        self.label = label
        self.feature_names = []
        self._ids = pd.Index(map(format_value, table.index))
        if self._ids.has_duplicates:
            raise InputError(
                f"{label} has two predictions for patient {self._ids[self._ids.duplicated()][0]}. Keep one."
            )
        self._curves = _find_curve_columns(self._table)
        score_columns = [
            name
            for name, dtype in self._table.dtypes.items()
            if dtype.kind in "iufb" and not _CURVE_COLUMN.fullmatch(str(name))
        ]
        self._score_column, named_kind = _find_score_column(score_columns)
        if kind and named_kind and kind != named_kind:
            raise InputError(
                f"The column '{self._score_column}' of {label} holds a {named_kind}, but was declared with "
                f'kind="{kind}". Rename the column, or pass it without declare_predictions.'
            )
        self._kind = kind or named_kind
        self.assumes_risk = not self._curves and self._kind is None
        if not self._curves:
            self._read_single_score(score_columns, horizon)
        elif any(str(name).startswith("incidence_of_") for name in self._table):
            # Its risk is one cause's hazard, which does not order the incidences.
            self._score_column = None
        self.has_competing_risks = {curve.is_survival for curve in self._curves.values()} != {True}
        if not self._curves:
            self.unavailable_reason = (
                f"{label} is a score, which only ranks patients. Probabilities lie from 0 to 1 and belong to a "
                "horizon."
            )

    def _read_single_score(self, score_columns: list[Hashable], horizon: float | None) -> None:
        """Choose the score of a table without curve columns, and read it as a probability if it can be one."""
        if self._score_column is None:
            if len(score_columns) != 1:
                raise InputError(
                    f"{self.label} must have one column of numbers, or columns named like survival_at_365 or "
                    f"incidence_at_365, but has {format_list(list(self._table.columns)) or 'none'}."
                )
            self._score_column = score_columns[0]
        scores = self._table[self._score_column].dropna().astype(float)
        if horizon is not None and self._kind != "time" and scores.between(0, 1).all():
            self._curves = {float(horizon): _CurveColumn(self._score_column, is_survival=False)}

    @property
    def times(self) -> np.ndarray:
        """The times at which it has probabilities."""
        return np.array(sorted(self._curves))

    def match_causes(self, cohort: Cohort, cause: int = 1) -> Predictor:
        super().match_causes(cohort, cause)
        if not cohort.causes:
            return self
        # A table from ``predict_patients`` names its competing causes in its columns.
        prefix = normalize_name(f"incidence_of_{cohort.causes[0]}_at_")
        if any(normalize_name(str(name)).startswith(prefix) for name in self._table):
            raise CauseMismatchError(
                f"This cohort's event is {cohort.causes[0]}, but in {self.label} that is a competing one. Choose "
                "the event that was predicted, or keep only this cause's columns and name them like incidence_at_365."
            )
        return self

    def with_horizon(self, horizon: float | None) -> PrecomputedPredictions:
        """Return the same predictions, with a single column of probabilities taken to be for ``horizon``."""
        if self._curves or horizon is None:
            return self
        return PrecomputedPredictions(self._table, self.label, horizon, self._kind)

    def with_kind(self, kind: PredictionKind | None) -> PrecomputedPredictions:
        """Return the same predictions with their score declared as ``kind``, unless that is None."""
        return self if kind is None else PrecomputedPredictions(self._table, self.label, kind=kind)

    def forecast(self, X: Covariates, times: np.ndarray, entry: np.ndarray | None = None) -> Forecast:
        # A time that is not requested may be empty for some patients, as it is after a late entry.
        is_complete = self._table.notna().all()
        usable_times = [
            time for time, curve in self._curves.items() if time in times or is_complete[curve.name]
        ]
        curve_times = sorted(usable_times or self._curves)
        columns = [self._curves[time].name for time in curve_times]
        if self._score_column is not None:
            columns.append(self._score_column)
        values = self._look_up_values(to_data_frame(X).index, columns)
        curves = values[:, : len(curve_times)]
        if ((curves < 0) | (curves > 1)).any():
            raise InputError(
                f"The probabilities in {self.label} must lie from 0 to 1. Divide percentages by 100."
            )
        is_survival = [self._curves[time].is_survival for time in curve_times]
        hazard = convert_survival_to_hazard(np.where(is_survival, curves, 1 - curves))
        sign = -1 if self._kind == "time" else 1
        risk = hazard.sum(axis=1) if self._score_column is None else sign * values[:, -1]
        if np.isin(times, curve_times).all():
            return build_forecast(times, risk, hazard[:, np.searchsorted(curve_times, times)])
        reason = f"{self.label} has probabilities only at {format_list(curve_times, quote='')}."
        return build_forecast(times, risk, None, unavailable_reason=self.unavailable_reason or reason)

    def _look_up_values(self, ids: pd.Index, columns: list[Hashable]) -> np.ndarray:
        rows = self._ids.get_indexer(list(map(format_value, ids)))
        values = self._table.iloc[rows][columns].to_numpy(float, na_value=np.nan)
        is_missing = (rows < 0) | ~np.isfinite(values).all(axis=1)
        if is_missing.any():
            raise InputError(
                f"{self.label} has no prediction for {is_missing.sum():,} of the {len(ids):,} patients: "
                f"{format_list(ids[is_missing].tolist())}. Give one for each, under the cohort's ids."
            )
        return values


def _find_curve_columns(table: pd.DataFrame) -> dict[float, _CurveColumn]:
    """Return the column of probabilities for each time that ``table`` names."""
    survival_columns: dict[float, _CurveColumn] = {}
    incidence_columns: dict[float, _CurveColumn] = {}
    for name in table:
        if match := _CURVE_COLUMN.fullmatch(str(name)):
            is_survival = match[1].lower() == "survival"
            columns = survival_columns if is_survival else incidence_columns
            columns[float(match[2])] = _CurveColumn(name, is_survival)
    # Where events compete, survival is free of any of them, so an incidence at the same time takes precedence.
    return survival_columns | incidence_columns


def _find_score_column(names: list[Hashable]) -> tuple[Hashable, PredictionKind | None]:
    """Return the first of ``risk`` and ``predicted_time`` among ``names`` and its kind, or None for both."""
    by_spelling = {re.sub(r"[ .]", "_", str(name).lower()): name for name in names}
    for spelling, kind in _SCORE_COLUMNS.items():
        if spelling in by_spelling:
            return by_spelling[spelling], kind
    return None, None


def make_precomputed_predictions(values: Any, X: pd.DataFrame) -> PrecomputedPredictions:
    """Wrap the name of a column of ``X``, a Series or DataFrame indexed by id, or an array in the order of ``X``."""
    if isinstance(values, str):
        if values not in X:
            raise InputError(
                f"There is no column of predictions '{values}'. The cohort has {format_list(list(X))}."
            )
        values = X[values]
    has_index = isinstance(values, pd.Series | pd.DataFrame)
    table = pd.DataFrame(values if has_index or np.ndim(values) == 1 else []).infer_objects()
    # pandas' own numbering from 0 is no id, unless it is the cohort's too.
    has_default_index = table.index.name is None and table.index.equals(pd.RangeIndex(len(table)))
    if not has_index or (has_default_index and not X.index.isin(table.index).all()):
        if len(table) != len(X):
            raise InputError(
                f"Give one prediction for each of the {len(X):,} patients, not shape {np.shape(values)}."
            )
        table.index = X.index
    name = values.name if isinstance(values, pd.Series) else None
    return PrecomputedPredictions(table, name if isinstance(name, str) else "given")


def read_predictions(source: Any, cohort: Cohort) -> PrecomputedPredictions:
    """Read predictions made elsewhere, such as in R, to use wherever a model is taken.

    Parameters
    ----------
    source : path, DataFrame or binary file
        A table with the cohort's id column, and either one column of numbers or columns named like
        ``survival_at_365`` or ``incidence_at_365``. What ``yatsurv predict`` prints is such a table.
        A column named ``predicted_time`` holds times, and any other single column holds risks.
    cohort : Cohort
        The patients. If it was read with no ``id``, their ids are row numbers from 1, under the name ``patient``.

    Returns
    -------
    PrecomputedPredictions
    """
    from yatsurv_core.cohorts import read_covariates
    from yatsurv_core.cohorts.io import open_table

    id_column = str(cohort.X.index.name or "patient")
    table = open_table(source)
    if table.find_column(id_column) is None:
        raise InputError(
            f"{table.name} has no column '{id_column}' by which to match the patients; it has "
            f"{format_list(table.columns)}. Name the id column when reading the cohort (id= or --id), and give it "
            "the same name here."
        )
    frame = read_covariates(table, id=id_column)
    # R writes its row numbers too, under no name.
    row_number_columns = [
        name for name in frame.columns[:1] if frame[name].tolist() == list(range(1, len(frame) + 1))
    ]
    return PrecomputedPredictions(frame.drop(columns=row_number_columns), table.name)
