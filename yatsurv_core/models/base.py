"""The public interface that every model shares."""

from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Tags

from yatsurv_core.cohorts import Cohort, swap_causes
from yatsurv_core.exceptions import InputError
from yatsurv_core.frames import Covariates, to_data_frame
from yatsurv_core.metrics import Concordance
from yatsurv_core.preprocessing import DisclosureControl, Encoder, describe_withheld, fit_encoder
from yatsurv_core.runtime import MODEL_FILE, Progress, ignore_progress, limit_to_one_thread, write_file
from yatsurv_core.survival import Forecast, Outcome, check_numbers, check_times, compute_event_risk
from yatsurv_core.survival.incidence import compute_event_hazard

from .abstract import AbstractModel, FitContext
from .cause_matching import record_cohort, reorder_causes
from .competing_risks import CauseSpecificHazards
from .designs import (
    apply_sample_weight,
    check_conditioning_time,
    check_design_support,
    check_stratum_sizes,
    check_training_data,
)
from .fingerprint import Fingerprint, hash_patients
from .provenance import TrainingRecord, make_provenance
from .state import serialize_model


class SurvivalModel(AbstractModel):
    """A scikit-learn estimator of right-censored survival. Higher risk means an earlier event.

    ``X`` may hold numbers, text and missing values; ``y`` is scikit-survival's structured array. A subclass
    implements the hooks of ``AbstractModel``.

    Attributes
    ----------
    encoder_ : Encoder
    training_ : TrainingRecord
    provenance_ : Provenance
    unique_times_ : ndarray
        0, the training event times and the end of follow-up: the only times at which a curve steps.
    notes_ : tuple of str
        Warnings about this fit, for a reader of its results.
    cause_models_ : dict
        Competing cause -> the model of its hazard. This model is that of cause 1, the event of interest.
    """

    def fit(self, X: Covariates, y: np.ndarray, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the preprocessing and the model from these rows.

        Parameters
        ----------
        X : data frame or array
            One row per patient.
        y : structured array
            From ``make_outcome``, or a cohort's. A design that this model does not support raises ``InputError``.
        sample_weight : array-like, optional
            Case weights, which multiply any that ``y`` has.

        Returns
        -------
        self
        """
        return self._fit_table(X, y, sample_weight)

    def predict(self, X: Covariates) -> np.ndarray:
        """Predict the risk, which for a proportional-hazards model is the log relative hazard.

        Parameters
        ----------
        X : data frame or array
            A data frame's columns are matched by name.

        Returns
        -------
        ndarray of shape (patients,)
        """
        return self._predict_risk(self.encode(X))

    def predict_survival(
        self, X: Covariates, times: ArrayLike, *, given: ArrayLike | None = None
    ) -> np.ndarray:
        """Predict the probability of no event of any cause by each time.

        Parameters
        ----------
        X : data frame or array
            As in ``predict``. A stratified model also needs its strata column.
        times : array-like
            On the model's time scale.
        given : number or array-like of shape (patients,), optional
            The conditioning time: the time already survived, such as the age at entry. Under delayed entry it is
            by default the earliest that the model supports, and the curve is NaN for an earlier one.

        Returns
        -------
        ndarray of shape (patients, times)
            NaN past the training follow-up.
        """
        return np.exp(-self.predict_cumulative_hazard(X, times, given=given))

    def predict_cumulative_hazard(
        self, X: Covariates, times: ArrayLike, *, given: ArrayLike | None = None
    ) -> np.ndarray:
        """Predict the cumulative hazard of any cause, which is minus the log of ``predict_survival``.

        Parameters
        ----------
        X, times, given
            As in ``predict_survival``.

        Returns
        -------
        ndarray of shape (patients, times)
        """
        rows = self._encode_with_strata(X)
        grid = check_times(times)
        start = check_conditioning_time(given, len(rows))
        event_of_interest, *competing = (
            compute_event_hazard([model._make_hazard(rows)], grid[:0], grid, start)
            for model in self._all_cause_models
        )
        return sum(competing, event_of_interest)

    def predict_incidence(
        self, X: Covariates, times: ArrayLike, *, cause: int = 1, given: ArrayLike | None = None
    ) -> np.ndarray:
        """Predict the probability of ``cause`` by each time. Without competing risks it is 1 minus survival.

        Parameters
        ----------
        X, times, given
            As in ``predict_survival``.
        cause : int
            1 for the event of interest, and 2 or more for a competing cause.

        Returns
        -------
        ndarray of shape (patients, times)
        """
        rows = self._encode_with_strata(X)
        model = self.for_cause(cause)
        start = check_conditioning_time(given, len(rows))
        return compute_event_risk(model._predict_hazard_between(rows, start, check_times(times)))

    def predict_survival_function(self, X: Covariates, return_array: bool = False) -> np.ndarray:
        """Return ``predict_survival`` in scikit-survival's form.

        Parameters
        ----------
        X : data frame or array
            As in ``predict_survival``.
        return_array : bool
            Return the values at ``steps_``, with shape ``(patients, steps)``.

        Returns
        -------
        ndarray
            By default, a step function per patient.
        """
        return self._predict_step_functions(self.predict_survival, X, return_array)

    def predict_cumulative_hazard_function(self, X: Covariates, return_array: bool = False) -> np.ndarray:
        """Return ``predict_cumulative_hazard`` in scikit-survival's form.

        Parameters
        ----------
        X, return_array
            As in ``predict_survival_function``.

        Returns
        -------
        ndarray
            By default, a step function per patient.
        """
        return self._predict_step_functions(self.predict_cumulative_hazard, X, return_array)

    def forecast(self, X: Covariates, times: ArrayLike, entry: np.ndarray | None = None) -> Forecast:
        """Predict risks and curves together, in the form that ``metrics.score`` takes.

        Parameters
        ----------
        X, times
            As in ``predict_survival``.
        entry : ndarray of shape (patients,), optional
            Each patient's entry time, from which ``times`` then count.

        Returns
        -------
        Forecast
        """
        return self._forecast_rows(self._encode_with_strata(X), check_times(times), entry)

    def score(self, X: Covariates, y: np.ndarray, sample_weight: ArrayLike | None = None) -> float:
        """Return Harrell's C of ``predict``, with any competing event as censoring.

        Parameters
        ----------
        X, y, sample_weight
            As in ``fit``.

        Returns
        -------
        float
        """
        outcome = apply_sample_weight(Outcome.of(y), sample_weight).censor_competing_events()
        return Concordance(outcome, check_numbers(self.predict(X), "X", len(outcome))).value

    def for_cause(self, cause: int) -> Self:
        """Return the model with ``cause`` and the event of interest swapped, to go with ``cohort.for_cause``.

        Parameters
        ----------
        cause : int
            The cause that becomes the event of interest.

        Returns
        -------
        A model of the same kind, which shares its fits with this one.
        """
        if cause == 1:
            return self
        if cause not in self.cause_models_:
            raise InputError(f"This model has no cause {cause!r}. Its causes are {[1, *self.cause_models_]}.")
        cause_numbers = tuple(range(1, len(self.provenance_.causes) + 1))
        return reorder_causes(self, swap_causes(cause_numbers, cause))

    def with_provenance(self, cohort: Cohort) -> Self:
        """Return a copy that records the name, time unit, causes and labels of its training cohort.

        A saved model and its validation use the record.

        Parameters
        ----------
        cohort : Cohort
            The training rows may be all of it or a subset.

        Returns
        -------
        A model of the same kind.
        """
        return record_cohort(self, cohort)

    def save(self, path: str | PathLike[str], *, include_patient_rows: bool = False) -> None:
        """Write the model to one file, atomically, for ``load_model``.

        Parameters
        ----------
        path : str or path
            Only another model file is ever replaced.
        include_patient_rows : bool
            Required for a model that holds patient rows. Its file is then private.
        """
        content = serialize_model(self, include_patient_rows=include_patient_rows)
        write_file(path, content, MODEL_FILE, private=self.holds_patient_rows)

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the model reads."""
        return len(self.feature_names_in_)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the covariates, and last that of any strata column."""
        strata_names = [self.strata_.name] if self.strata_ else []
        return np.array(self.encoder_.names + strata_names, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.input_tags.categorical = True
        tags.input_tags.sparse = True
        return tags

    def _fit_table(
        self,
        X: Covariates,
        y: np.ndarray,
        sample_weight: ArrayLike | None,
        *,
        is_resample: bool = False,
        progress: Progress = ignore_progress,
    ) -> Self:
        """Check, encode and fit. A fit with ``is_resample`` is never exported, so it omits disclosure checks."""
        self._check_settings()
        frame, outcome = check_training_data(X, y, sample_weight)
        check_design_support(self._display_name, self._supported_designs, outcome)
        if not is_resample:
            check_stratum_sizes(outcome)
        table = frame
        if outcome.stratum is not None:
            table = to_data_frame(X).iloc[
                apply_sample_weight(Outcome.of(y), sample_weight).positive_weight_rows
            ]
        encoder = self._fit_encoder(frame, outcome)
        context = FitContext(table, is_resample=is_resample, progress=progress)
        self._fit_encoded(encoder, encoder.transform(frame), outcome, context)
        self.notes_ += describe_withheld(encoder.variables, frame)
        return self

    def _fit_encoder(self, frame: pd.DataFrame, outcome: Outcome) -> Encoder:
        disclosure = DisclosureControl.from_outcome(outcome[outcome.positive_weight_rows])
        return fit_encoder(frame, self._get_scaling(), wide=self._supports_wide_tables, disclosure=disclosure)

    def _fit_encoded(
        self, encoder: Encoder, encoded: np.ndarray, outcome: Outcome, context: FitContext
    ) -> Self:
        """Fit this model to the event of interest, and a clone to each competing cause."""

        def fit_cause(cause: int, cause_outcome: Outcome) -> Any:
            model = self if cause == 1 else clone(self)
            model.cause_models_ = {}
            model._fit_cause(encoder, encoded, cause_outcome, replace(context, cause=cause))
            return model

        self.cause_models_ = CauseSpecificHazards.fit(outcome, fit_cause).competing_models
        competing_notes = dict.fromkeys(
            note for model in self.cause_models_.values() for note in model.notes_ if note not in self.notes_
        )
        self.notes_ += tuple(f"For a competing cause: {note}" for note in competing_notes)
        if len(self.cause_models_) < outcome.causes - 1:
            self.notes_ += (
                "A competing cause has no event among the training patients, and is taken never to occur.",
            )
        return self

    def _fit_cause(
        self, encoder: Encoder, encoded: np.ndarray, outcome: Outcome, context: FitContext
    ) -> None:
        """Fit the hazard of the event of interest in ``outcome``, with any other cause as censoring."""
        event_times = outcome.time[outcome.event]
        follow_up = float(outcome.time.max())
        self.encoder_ = encoder
        self.notes_ = encoder.notes
        self.provenance_ = make_provenance(outcome)
        self.unique_times_ = np.unique(np.concatenate([[0.0, follow_up], event_times]))
        cause_outcome = outcome.censor_competing_events()
        if self._is_penalised():
            cause_outcome = cause_outcome.normalise_weights()
        with limit_to_one_thread():
            self._fit_parameters(encoded, cause_outcome, context)
        if context.is_resample:
            fingerprint = Fingerprint("")
        else:
            fingerprint = Fingerprint.from_hashes(hash_patients(encoder, encoded, outcome))
        self.training_ = TrainingRecord(
            len(outcome), len(event_times), follow_up, float(np.median(event_times)), fingerprint
        )

    def _predict_step_functions(
        self, predict: Callable[[Covariates, np.ndarray], np.ndarray], X: Covariates, return_array: bool
    ) -> np.ndarray:
        from sksurv.functions import StepFunction

        steps = self.steps_
        values = predict(X, steps)
        return values if return_array else np.array([StepFunction(steps, row) for row in values])
