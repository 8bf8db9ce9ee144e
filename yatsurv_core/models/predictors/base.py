"""The interface between a ``Cohort`` and a ``Forecast``, for this library's models and external ones alike."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Hashable
from functools import partial
from typing import Any, Literal, Self, overload

import numpy as np
import pandas as pd

from yatsurv_core.cohorts import Cohort
from yatsurv_core.exceptions import UnsupportedDesignError
from yatsurv_core.frames import Covariates, to_data_frame
from yatsurv_core.models.base import SurvivalModel
from yatsurv_core.models.cause_matching import CauseMismatchError
from yatsurv_core.models.forecasting import build_forecast, compute_end_times
from yatsurv_core.models.new_data import check_excluded_columns
from yatsurv_core.models.prediction_functions import EXTERNAL_BATCH_ELEMENTS, Output, PredictionFunction
from yatsurv_core.models.provenance import Provenance, TrainingRecord
from yatsurv_core.preprocessing import CategoricalVariable
from yatsurv_core.runtime import Progress, evaluate_at_row_times, ignore_progress, make_batch_slices
from yatsurv_core.survival import Forecast, grids
from yatsurv_core.survival.incidence import Hazard, compute_event_hazard

from .training_rows import TrainingRows

Overlap = Literal["all", "part", "baseline", "none", "unknown"]
"""How many of some patients trained a model. ``"baseline"`` means that they gave it its baseline hazard."""

# If ten training times are expected to be absent, chance gives none once in 20,000 times.
_MIN_EXPECTED_MISSES = 10


class Predictor(ABC):
    """A fitted model of any kind, or precomputed predictions.

    The defaults here describe a model from another library, of which little is known.

    Attributes
    ----------
    label : str
    notes : tuple of str
    feature_names : list
        The columns that it reads, any strata column included. Precomputed predictions have none.
    min_entry, follow_up : float
        The first and the last time at which it has curves. A stratum may have a shorter range.
    unavailable_reason : str
        The reason that it only ranks patients; empty if it has curves.
    is_proportional : bool
        Its risk is a log relative hazard, which orders its curves.
    assumes_risk : bool
        Its predictions are read as risks by convention: neither its library nor the user has declared that.
    has_competing_risks : bool
        It models competing events, and its curves are the cumulative incidence of the event of interest.
    causes : tuple of str
        The names of its causes, the event of interest first; empty if there is one, or if they are unknown.
    fitted_causes : tuple of int
        The arguments that ``for_cause`` accepts.
    design : tuple of str
        The designs of its training cohort, as in ``Outcome.design``; empty if there are none or they are unknown.
    strata : CategoricalVariable or None
        The strata column and its levels.
    entry_column : str or None
        The column of entry times in its training file.
    provenance : Provenance or None
    training : TrainingRecord or None
        Both are None for an external model.
    training_rows : TrainingRows or None
        The patients on whom ``fit_any`` trained an external model.
    held_out_digest : str
        The ``digest`` of any cohort that is known to have been kept from its training.
    term_count : int or None
        The number of coefficients of an unpenalised regression of this library.
    can_update, has_hazard_ratios : bool
        ``updated`` accepts its estimator; and that estimator's ``predict`` is a log relative hazard.
    has_edits : bool
        The model of some cause was edited after training.
    has_teacher, has_fixed_teacher : bool
        It was distilled from a teacher that the user chose; and that teacher cannot be refitted.
    """

    label: str
    notes: tuple[str, ...] = ()
    feature_names: list[Hashable]
    min_entry: float = 0.0
    follow_up: float = np.inf
    unavailable_reason: str = ""
    is_proportional: bool = False
    assumes_risk: bool = False
    has_competing_risks: bool = False
    causes: tuple[str, ...] = ()
    fitted_causes: tuple[int, ...] = (1,)
    design: tuple[str, ...] = ()
    strata: CategoricalVariable | None = None
    entry_column: str | None = None
    provenance: Provenance | None = None
    training: TrainingRecord | None = None
    training_rows: TrainingRows | None = None
    held_out_digest: str = ""
    term_count: int | None = None
    can_update: bool = False
    has_hazard_ratios: bool = False
    has_edits: bool = False
    has_teacher: bool = False
    has_fixed_teacher: bool = False
    _estimator: SurvivalModel | None = None
    _training_times: np.ndarray = np.empty(0)

    @abstractmethod
    def forecast(self, X: Covariates, times: np.ndarray, entry: np.ndarray | None = None) -> Forecast:
        """Predict at increasing ``times``, counted from any ``entry``. Past ``follow_up`` the curves are NaN."""

    @property
    def has_curves(self) -> bool:
        """Whether it predicts probabilities, and not only a ranking."""
        return not self.unavailable_reason

    @property
    def time_unit(self) -> str | None:
        """The unit of its training times, if that was recorded."""
        return self.provenance.time_unit if self.provenance else None

    @property
    def stratified_by(self) -> str:
        """The name of its strata column; empty if it has none, or if that is unknown."""
        return self.provenance.stratified_by if self.provenance else ""

    @property
    def covariate_names(self) -> list[Hashable]:
        """The columns on which its risk depends: ``feature_names`` without any stratum or entry time."""
        return self.feature_names

    @property
    def settings(self) -> dict[str, Any]:
        """The constructor's arguments, as a model file records them; empty for an external model."""
        return {}

    @overload
    def get_estimator(self) -> SurvivalModel | None: ...

    @overload
    def get_estimator[Model: SurvivalModel](self, kind: type[Model]) -> Model | None: ...

    def get_estimator(self, kind: type[SurvivalModel] = SurvivalModel) -> SurvivalModel | None:
        """Return the wrapped model of this library if it is a ``kind``, and otherwise None.

        It is for functions that take an estimator, such as those that save, refit or update one.
        """
        return self._estimator if isinstance(self._estimator, kind) else None

    def with_label(self, label: str) -> Self:
        """Return a copy named ``label``."""
        predictor = copy.copy(self)
        predictor.label = label
        return predictor

    def get_max_prediction_time(self, X: Covariates) -> np.ndarray:
        """Return each patient's ``follow_up``, which in a stratum may be shorter."""
        return np.full(len(to_data_frame(X)), self.follow_up)

    def get_min_entry(self, X: Covariates) -> np.ndarray:
        """Return each patient's ``min_entry``, which in a stratum may be later."""
        return np.full(len(to_data_frame(X)), self.min_entry)

    def get_usable_follow_up(self, cohort: Cohort) -> float:
        """Return how long after entry it has curves for nine in ten of these patients."""
        max_times = self.get_max_prediction_time(cohort.X)
        entry = cohort.outcome.entry
        return grids.get_usable_follow_up(max_times if entry is None else max_times - entry)

    def for_cause(self, cause: int) -> Predictor:
        """Return the predictor with ``cause`` and the event of interest swapped."""
        if cause != 1:
            raise UnsupportedDesignError(
                f"{self.label} predicts only the event of interest, and not cause={cause!r}."
            )
        return self

    def match_causes(self, cohort: Cohort, cause: int = 1) -> Predictor:
        """Return the predictor of the event in ``cohort.for_cause(cause)``, or raise ``CauseMismatchError``."""
        if cause != 1:
            raise CauseMismatchError(
                f"{self.label} predicts only the event of interest, and not cause={cause!r}."
            )
        return self

    def check_cohort(self, cohort: Cohort, *, same_time_unit: bool = True, same_units: bool = True) -> None:
        """Apply the check of new data. Of an external model, only the columns are known."""
        check_excluded_columns(self.feature_names, cohort)

    def describe_new_data(self, X: Covariates) -> list[str]:
        """Return warnings about its predictions for ``X``, such as values that it replaces."""
        return list(self.notes)

    def find_time_unit_evidence(self, cohort: Cohort) -> str:
        """Describe any evidence that the cohort's times are in another unit than its training times."""
        return ""

    def find_unit_evidence(self, X: Covariates, *, for_update: bool = False) -> str:
        """Describe any covariates that appear to be in other units than in training."""
        return ""

    def select_covariates(self, X: pd.DataFrame) -> pd.DataFrame:
        """Return the columns ``covariate_names``, with any known codes for missing values replaced by NaN."""
        return X[self.covariate_names]

    def merge_level_spellings(self, values: pd.Series) -> pd.Series:
        """Return a categorical column with the spellings that it reads as one level merged under the first."""
        return values

    def compute_digest(self, cohort: Cohort) -> str:
        """Return the SHA-256 of these patients; for a model of this library, as it encodes them."""
        return cohort.digest

    def classify_overlap(self, cohort: Cohort) -> Overlap:
        """Return how many of these patients trained the model, or "unknown" if that cannot be established."""
        if self.held_out_digest and self.held_out_digest == cohort.digest:
            return "none"
        return self._classify_training_overlap(cohort)

    def _classify_training_overlap(self, cohort: Cohort) -> Overlap:
        if self.training_rows:
            return self.training_rows.classify_overlap(cohort)
        # A model fitted elsewhere keeps at most its training times. Finding all of them here is no coincidence.
        training_times = np.unique(self._training_times.astype(np.float32))
        times, counts = np.unique(cohort.time.astype(np.float32), return_counts=True)
        expected_misses = len(training_times) * (counts == 1).sum() / len(cohort)
        if expected_misses < _MIN_EXPECTED_MISSES or not np.isin(training_times, times).all():
            return "unknown"
        return "all" if len(times) == len(training_times) else "part"


class ModelPredictor(Predictor):
    """A predictor that can predict synthetic rows too, and so can be explained.

    Its rows form a float matrix in which each variable has one of ``blocks``, so that a variable's values can be
    swapped between rows. ``prediction_budget`` is the number of rows that it can predict in interactive time.
    """

    blocks: list[slice]
    prediction_budget: int = 2**18
    _has_risk: bool = True

    @abstractmethod
    def select_columns(self, rows: Covariates) -> pd.DataFrame:
        """Return the columns ``feature_names`` of ``rows``, in that order."""

    @abstractmethod
    def encode_variable(self, index: int, values: pd.Series) -> np.ndarray:
        """Encode ``values`` of variable ``index``, with shape ``(values, columns of its block)``."""

    @abstractmethod
    def make_prediction_function(self, times: np.ndarray, output: Output) -> PredictionFunction:
        """Return ``output`` at increasing ``times``. A model with no risk score derives one from its curves there."""

    @property
    def ranks_by_risk(self) -> bool:
        """Whether its order of patients is the same at every time, so that its risk gives that order."""
        return not self.has_curves or (self.is_proportional and not self.strata)

    @property
    def width(self) -> int:
        """The number of columns in a row."""
        return self.blocks[-1].stop

    @property
    def variable_indices(self) -> np.ndarray:
        """For each column, the index of its variable."""
        return np.repeat(np.arange(len(self.blocks)), [block.stop - block.start for block in self.blocks])

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        """Return the result of ``select_columns`` as a matrix."""
        return np.hstack(
            [self.encode_variable(index, frame[name]) for index, name in enumerate(self.feature_names)]
        )

    def check_levels(self, index: int, values: pd.Series) -> None:
        """Reject levels of variable ``index`` that the model would silently read as another."""
        self.encode_variable(index, values)

    def forecast(self, X: Covariates, times: np.ndarray, entry: np.ndarray | None = None) -> Forecast:
        frame = self.select_columns(X)
        risk = None
        hazard = None
        if self._has_risk:
            risk = self.predict_frame(frame, self.make_prediction_function(times, "risk"))[:, 0]
        if self.has_curves:
            hazard = self.predict_hazard_between(self.encode(frame), entry, compute_end_times(times, entry))
        return build_forecast(
            times,
            risk,
            hazard,
            is_proportional=self.is_proportional,
            has_competing_risks=self.has_competing_risks,
            has_row_baselines=entry is not None,
            unavailable_reason=self.unavailable_reason,
        )

    def predict_frame(
        self, frame: pd.DataFrame, function: PredictionFunction, progress: Progress = ignore_progress
    ) -> np.ndarray:
        """Apply ``function`` to the result of ``select_columns``, encoding one batch at a time."""
        values = np.empty((len(frame), function.width))
        for batch in make_batch_slices(len(frame), EXTERNAL_BATCH_ELEMENTS // max(self.width, 64)):
            values[batch] = function(self.encode(frame.iloc[batch]))
            progress(batch.stop, len(frame))
        return values

    def predict_hazard_between(
        self, rows: np.ndarray, start: np.ndarray | None, times: np.ndarray
    ) -> np.ndarray:
        """Return ``Forecast.cumulative_hazard`` from ``start`` to ``times``, which are shared or per row."""
        return compute_event_hazard([self._make_hazard(rows)], times[:0], times, start)

    def predict_cumulative_hazard(self, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Return the cumulative hazard from time 0, which is NaN before ``min_entry`` and past ``follow_up``."""
        if not times.size:
            return np.empty((len(rows), 0))
        clipped_times = np.clip(times, self.min_entry, self.follow_up)
        hazard = evaluate_at_row_times(
            lambda batch, grid: self.make_hazard_function(grid)(batch), rows, clipped_times
        )
        return np.where((times < self.min_entry) | (times > self.follow_up), np.nan, np.abs(hazard))

    def make_hazard_function(self, times: np.ndarray) -> PredictionFunction:
        """Return minus the log of survival at ``times``, which is the cumulative hazard that is scored."""
        return self.make_prediction_function(times, "cumulative_hazard")

    def to_cause_specific(self) -> ModelPredictor:
        """Return the predictor of the hazard of the event of interest alone, without competing causes."""
        return self

    def _make_hazard(self, rows: np.ndarray) -> Hazard:
        return partial(self.predict_cumulative_hazard, rows)
