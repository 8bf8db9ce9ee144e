"""The library's side of a model: its fitted state, and the private hooks that work on encoded rows."""

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from yatsurv_core.cohorts import Cohort
from yatsurv_core.exceptions import InputError
from yatsurv_core.frames import Covariates, has_column_names, select_columns
from yatsurv_core.preprocessing import CategoricalVariable, Encoder, Scaling
from yatsurv_core.runtime import Progress, evaluate_at_row_times, ignore_progress
from yatsurv_core.survival import COMPETING, ENTRY, WEIGHTS, BaselineHazard, Forecast, Outcome
from yatsurv_core.survival.incidence import Hazard, compute_event_hazard

from .competing_risks import CauseSpecificHazards
from .designs import get_stratum_codes
from .fingerprint import compute_rows_digest, hash_patients
from .forecasting import build_forecast, compute_end_times
from .prediction_functions.base import NATIVE_BATCH_ELEMENTS, Output, PredictionFunction
from .provenance import Provenance, TrainingRecord


@dataclass(frozen=True, eq=False)
class FitContext:
    """The circumstances of one call of ``_fit_parameters``.

    Attributes
    ----------
    table : DataFrame or None
        The covariates before encoding, with any strata column. It is None only where a ``Refitter`` reuses the
        encoded rows of an unpenalised model.
    cause : int
        The cause whose hazard is being fitted: 1 for the event of interest.
    is_resample : bool
        The rows are a bootstrap sample or a fold. The fit is used only to predict, so it may omit diagnostics.
    progress : function of (done, total)
    """

    table: pd.DataFrame | None = None
    cause: int = 1
    is_resample: bool = False
    progress: Progress = ignore_progress


class AbstractModel(BaseEstimator, ABC):
    """The state and hooks behind ``SurvivalModel``, which adds the public methods.

    A hook's argument ``encoded`` is the result of ``encode``. An argument ``rows`` is that of
    ``_encode_with_strata``, which for a stratified model has one more column.
    """

    encoder_: Encoder
    training_: TrainingRecord
    provenance_: Provenance
    unique_times_: np.ndarray
    notes_: tuple[str, ...]
    cause_models_: dict[int, Self] = {}

    _label: ClassVar[str]
    """The display name of a class in the registry. A subclass does not inherit it: see ``_is_registered``."""
    _supported_designs: ClassVar[tuple[str, ...]] = (COMPETING,)
    _supports_wide_tables: ClassVar[bool] = False
    """Whether it can be fitted to more than ``MAX_ENCODED_COLUMNS`` columns."""
    _prediction_budget: ClassVar[int] = 2**18
    """The number of synthetic rows that it can predict in interactive time."""
    _unsaveable_reason: ClassVar[str] = ""
    _patient_rows_reason: ClassVar[str] = "Random Machines predicts from training patients' covariates"
    holds_patient_rows: ClassVar[bool] = False

    def encode(self, X: Covariates) -> np.ndarray:
        """Return ``X`` as the numeric matrix that the model reads.

        Parameters
        ----------
        X : data frame or array
            A data frame's columns are matched by name.

        Returns
        -------
        ndarray of shape (patients, encoded columns)
        """
        check_is_fitted(self, "training_")
        frame = self.encoder_.select_columns(X)
        # One patient's unknown level may just be rare. A whole column of them has been recoded.
        if len(frame) > 1:
            self.encoder_.check_not_recoded(frame)
        return self.encoder_.transform(frame)

    @property
    def steps_(self) -> np.ndarray:
        """The union of every cause's ``unique_times_``."""
        return reduce(np.union1d, (model.unique_times_ for model in self._all_cause_models))

    @property
    def strata_(self) -> CategoricalVariable | None:
        """The column that the model is stratified by, and its levels."""
        return None

    # Fitting

    @abstractmethod
    def _fit_parameters(self, encoded: np.ndarray, outcome: Outcome, context: FitContext) -> None:
        """Fit the hazard of one cause to checked input. ``encoder_`` and ``unique_times_`` are already set."""

    def _check_settings(self) -> None:
        """Raise ``InputError`` for an invalid constructor argument."""

    def _get_scaling(self) -> Scaling:
        return "power"

    def _is_penalised(self) -> bool:
        """Return whether the objective has a penalty, so that case weights must be normalised to mean 1."""
        return True

    def _make_generator(self) -> np.random.Generator:
        """Return a generator from ``random_state``: an integer, None, a ``RandomState`` or a ``Generator``."""
        seed = self.random_state
        return np.random.default_rng(seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed)

    # Properties of the fitted model

    @property
    def _is_registered(self) -> bool:
        """Whether the class itself, and not just a base class, is in the registry."""
        return "_label" in vars(type(self))

    @property
    def _display_name(self) -> str:
        return self._label if self._is_registered else type(self).__name__

    @property
    def _is_proportional(self) -> bool:
        """Whether ``predict`` is a log relative hazard that holds at every time."""
        return False

    @property
    def _unavailable_reason(self) -> str:
        """The reason that the model has no curves; empty if it has them."""
        return ""

    @property
    def _has_curves(self) -> bool:
        return not self._unavailable_reason

    @property
    def _term_count(self) -> int | None:
        """The number of coefficients of an unpenalised regression; None for any other model."""
        return None

    @property
    def _has_edits(self) -> bool:
        """Whether the parameters of this cause's model were edited after training."""
        return False

    @property
    def _teacher_predictor(self) -> Any:
        """The ``Predictor`` from which the model was distilled, if the user chose one and it is in memory."""
        return None

    @property
    def _has_fixed_teacher(self) -> bool:
        """Whether the model is set to be distilled from a teacher that cannot be refitted."""
        return False

    @property
    def _all_cause_models(self) -> list[Self]:
        return [self, *self.cause_models_.values()]

    def _to_cause_specific(self) -> Self:
        """Return a copy without the models of competing causes."""
        model = copy.copy(self)
        model.cause_models_ = {}
        return model

    # Prediction

    @abstractmethod
    def _predict_risk(self, encoded: np.ndarray) -> np.ndarray:
        """Return one risk per row. Higher means an earlier event."""

    @abstractmethod
    def _predict_cumulative_hazard(self, encoded: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Return the cumulative hazard of the event of interest, with shape ``(rows, times)``."""

    def _encode_with_strata(self, X: Covariates) -> np.ndarray:
        """Return ``encode(X)``, and for a stratified model a last column with each patient's stratum code."""
        encoded = self.encode(X)
        strata = self.strata_
        if strata is None:
            return encoded
        if not has_column_names(X):
            raise InputError(f"A stratified model needs X as a data frame, with the column '{strata.name}'.")
        values = select_columns(X, [strata.name]).iloc[:, 0]
        return np.column_stack([encoded, get_stratum_codes(strata, values)])

    def _predict_survival(self, encoded: np.ndarray, times: np.ndarray) -> np.ndarray:
        hazard = self._predict_cumulative_hazard(encoded, times)
        return np.exp(np.negative(hazard, out=hazard), out=hazard)

    def _make_hazard(self, rows: np.ndarray, risk: np.ndarray | None = None) -> Hazard:
        """Return the cumulative hazard of the event of interest as a function of times.

        ``risk``, if known, saves predicting it again.
        """
        return partial(evaluate_at_row_times, self._predict_cumulative_hazard, rows)

    def _predict_hazard_between(
        self, rows: np.ndarray, start: np.ndarray | None, times: np.ndarray, risk: np.ndarray | None = None
    ) -> np.ndarray:
        """Return ``Forecast.cumulative_hazard`` from ``start`` to ``times``, which are shared or per row."""
        if not self.cause_models_:
            return compute_event_hazard([self._make_hazard(rows, risk)], times[:0], times, start)
        models: dict[int, AbstractModel] = {1: self, **self.cause_models_}
        hazards = CauseSpecificHazards(models, self.steps_)
        return hazards.predict_hazard_between(rows, start, times, NATIVE_BATCH_ELEMENTS)

    def _predict_risk_and_hazard(
        self, rows: np.ndarray, start: np.ndarray | None, times: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the risk and ``_predict_hazard_between``. Override it if one pass gives both."""
        risk = self._predict_risk(rows[:, : self.encoder_.width])
        return risk, self._predict_hazard_between(rows, start, times, risk)

    def _forecast_rows(self, rows: np.ndarray, times: np.ndarray, entry: np.ndarray | None) -> Forecast:
        if self._has_curves:
            risk, hazard = self._predict_risk_and_hazard(rows, entry, compute_end_times(times, entry))
        else:
            risk = self._predict_risk(rows[:, : self.encoder_.width])
            hazard = None
        return build_forecast(
            times,
            risk,
            hazard,
            is_proportional=self._is_proportional,
            has_competing_risks=bool(self.cause_models_),
            has_row_baselines=entry is not None or self.strata_ is not None,
            unavailable_reason=self._unavailable_reason,
        )

    def _make_prediction_function(self, times: np.ndarray, output: Output) -> PredictionFunction:
        """Return ``output`` at ``times`` as a function of encoded rows. Override it to add a fast path."""
        if output == "risk":
            return PredictionFunction.from_risk(self._predict_risk)
        predict = self._predict_survival if output == "survival" else self._predict_cumulative_hazard
        return PredictionFunction(partial(predict, times=times), len(times), NATIVE_BATCH_ELEMENTS)

    def _make_prediction_columns(self, frame: pd.DataFrame, encoded: np.ndarray) -> dict[str, ArrayLike]:
        """Return the columns that this kind of model adds to the table of ``predict_patients``."""
        return {}

    # Recognition of training patients

    def _hash_encoded_rows(self, encoded: np.ndarray, outcome: Outcome) -> np.ndarray:
        """Return the row hashes of encoded patients, in the version that ``training_`` records."""
        return hash_patients(self.encoder_, encoded, outcome, self.training_.hash_version)

    def _hash_cohort(self, cohort: Cohort) -> np.ndarray:
        return self._hash_encoded_rows(self.encode(cohort.X), cohort.outcome)

    def _compute_digest(self, cohort: Cohort) -> str:
        """Return the SHA-256 of these patients, which is ``training_.digest`` if they are the training rows."""
        return compute_rows_digest(self._hash_cohort(cohort))

    def _check_training_outcome(self, encoded: np.ndarray, outcome: Outcome) -> None:
        """Reject the training patients under another event of interest, or without their entry or weights."""
        competing_digests = {model.training_.digest for model in self.cause_models_.values()}
        missing_designs = [
            design
            for design in (ENTRY, WEIGHTS)
            if design in self.provenance_.design and design not in outcome.design
        ]
        if not (competing_digests or missing_designs):
            return
        digest = compute_rows_digest(self._hash_encoded_rows(encoded, outcome))
        if missing_designs and digest == self.training_.digest:
            raise InputError(
                f"The model was fitted with {' and '.join(missing_designs)}. Put the same in y, with make_outcome."
            )
        if digest in competing_digests:
            raise InputError(
                "These patients' event of interest is a competing one for this model. "
                "With model.for_cause(k), use cohort.for_cause(k)."
            )

    # Serialization

    def _serialize_state(self) -> Any:
        """Return what a model file must hold, beyond the encoder and baseline, to give this model's risks."""
        raise InputError(f"A {type(self).__name__} cannot be saved.")

    def _deserialize_state(self, state: Any) -> None:
        """Set the fitted attributes from the result of ``_serialize_state``."""
        raise InputError(f"A {type(self).__name__} cannot be loaded.")

    def _serialize_settings(self) -> dict[str, Any]:
        """Return the constructor's arguments, in a form from which a loaded model can be refitted."""
        return self.get_params(deep=False)

    def _export_baseline(self) -> BaselineHazard | None:
        """Return the baseline hazard for a model file, whose times become ``unique_times_`` on loading."""
        return None

    def _import_baseline(self, baseline: BaselineHazard | None) -> None:
        """Keep the baseline hazard of a model file, if the model predicts from it."""
