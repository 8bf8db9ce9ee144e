"""``YatSurvival``, the white-box survival model."""

import copy
from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from yatsurv_core.arguments import check_choice, check_count
from yatsurv_core.exceptions import InputError
from yatsurv_core.frames import Covariates, to_data_frame
from yatsurv_core.models.abstract import FitContext
from yatsurv_core.models.designs import check_training_data
from yatsurv_core.models.fingerprint import Fingerprint
from yatsurv_core.models.prediction_functions import ColumnSums
from yatsurv_core.models.predictors import FIXED_MODEL_WARNING, Predictor, can_refit
from yatsurv_core.models.proportional import ProportionalHazardsModel
from yatsurv_core.models.provenance import Update, get_current_date
from yatsurv_core.models.schedule import TrainingHistory
from yatsurv_core.preprocessing import Scaling
from yatsurv_core.serialization import schema
from yatsurv_core.survival import COMPETING, DESIGNS, Outcome, Ties

from .configuration import YatSettings
from .edited_prototypes import EditedPrototypeSet, find_patient
from .edits import Edit
from .masked_prediction import make_column_sums, predict_masked_risk
from .ood import OOD_ALPHA, ShiftDetector, fit_shift_detector
from .prototypes import PrototypeSet
from .serialization import deserialize_prototypes, deserialize_shift_detector, serialize_yat
from .teachers import Teacher, fit_teacher

if TYPE_CHECKING:
    from .training import TrainingResult

Rows = tuple[Covariates, np.ndarray]

# ``predict_patients`` reports this many of each patient's largest terms.
_LEADING_TERM_COUNT = 3


class EncodedRows(NamedTuple):
    """The rows on which an edited model's baseline hazard is estimated."""

    encoded: np.ndarray
    outcome: Outcome


class YatSurvival(ProportionalHazardsModel):
    """A Cox network whose log-risk is an exact sum of one term per prototype patient.

    The default fit is knowledge distillation: a teacher is fitted to the outcomes, and the prototypes, as the
    student, are trained to reproduce its log-risks.

    Parameters
    ----------
    n_prototypes : int
        The maximum number of prototypes. Training drops unused ones. A small cohort gets fewer, and ``notes_``
        says so.
    teacher : model or str, optional
        The model to distil: anything that ``run_trial`` takes. It is fitted on the same rows, unless it is a
        ``FrozenEstimator``, a function or a set of predictions. By default it is a set of broad prototypes, or a
        tuned ridge where columns outnumber events.
    locality : float from 0 to 1
        Higher values narrow the kernels: deleting a prototype then moves fewer other patients, at some
        cost in accuracy. The published recipe ignores it.
    recipe : {"default", "published"}
        The training configuration. ``"published"`` is that of Bouhsine (2026), which has no teacher. It holds out
        a fifth of the rows to choose the learning rate and step. Its prototypes need not be possible patients.
    seeding : {"kmeans", "random"}
        Initialise the centres by k-means, or at random patients.
    shuffle : bool
        Draw the published recipe's held-out rows at random. Otherwise they are the first rows.
    as_published : bool
        Keep the published trial's curves too. Otherwise the published recipe's weights are shrunk by their Cox
        slope, which leaves every ranking as it is, and the baseline hazard is Efron's.
    device : str
        The torch device to train on, such as ``"cuda"``. Prediction always runs on the CPU, in float64.
    random_state : int or None
        Seeds the initial centres, the synthetic samples and the batches.

    Attributes
    ----------
    state_ : EditedPrototypeSet
        The prototypes and their edits. ``bank_``, ``edits_`` and ``deleted_`` read from it.
    teacher_ : Teacher or None
        The fitted ``teacher``, for ``twin_fidelity``. A model file does not store it.
    history_ : TrainingHistory
    shift_ : ShiftDetector
        The density model behind ``shift_score``. Edits do not change it.

    References
    ----------
    Bouhsine (2026). The White-Box Survival Model on Trial.

    Hinton, Vinyals and Dean (2015). Distilling the Knowledge in a Neural Network.
    """

    state_: EditedPrototypeSet
    teacher_: Teacher | None
    history_: TrainingHistory
    shift_: ShiftDetector
    _label = "Yat"
    _supported_designs = DESIGNS
    _supports_wide_tables = True
    _prediction_budget = 2**22
    _patient_rows_reason = "An added prototype has nearly one real patient's covariates"

    def __init__(
        self,
        n_prototypes: int = 24,
        *,
        teacher: Any = None,
        locality: float = 0.0,
        recipe: str = "default",
        seeding: str = "kmeans",
        shuffle: bool = True,
        as_published: bool = False,
        device: str = "cpu",
        random_state: int | None = 0,
    ) -> None:
        self.n_prototypes = n_prototypes
        self.teacher = teacher
        self.locality = locality
        self.recipe = recipe
        self.seeding = seeding
        self.shuffle = shuffle
        self.as_published = as_published
        self.device = device
        self.random_state = random_state

    @property
    def bank_(self) -> PrototypeSet:
        """The prototypes and their weights, in encoded coordinates."""
        return self.state_.prototypes

    @property
    def mean_activations_(self) -> np.ndarray:
        """Each prototype's mean activation over the training patients, shape ``(K,)``."""
        return self.state_.mean_activations

    @property
    def edits_(self) -> tuple[Edit, ...]:
        """The edits since training, oldest first."""
        return self.state_.edits

    @property
    def deleted_(self) -> tuple[int, ...]:
        """The prototypes whose weight has been set to 0."""
        return self.state_.deleted

    @property
    def added_(self) -> tuple[int, ...]:
        """The prototypes that an edit put next to a real patient."""
        return tuple(
            self.state_.check_prototype(edit.prototype) for edit in self.edits_ if edit.kind == "add"
        )

    @property
    def holds_patient_rows(self) -> bool:  # type: ignore[override]
        return hasattr(self, "state_") and any(model.added_ for model in self._all_cause_models)

    @property
    def relevance_(self) -> pd.Series:
        """Each variable's fraction of the squared distance between two training patients, largest first.

        It says which variables decide who resembles a prototype. It is not an effect size, and has no sign.
        """
        variances = np.concatenate([variable.variances for variable in self.encoder_.variables])
        distances = np.bincount(self.encoder_.variable_indices, self.bank_.relevance**2 * variances)
        names = pd.Index(self.encoder_.names, name="variable")
        relevance = pd.Series(distances / (distances.sum() or 1.0), names, name="relevance")
        return relevance.sort_values(ascending=False, kind="stable")

    @property
    def prototypes_(self) -> pd.DataFrame:
        """One row per prototype, in the columns and units of ``X``."""
        return self.encoder_.inverse_transform(self.bank_.centres).rename_axis("prototype")

    @property
    def weights_(self) -> np.ndarray:
        """The weights, shape ``(K,)``. A positive one raises the risk of patients who resemble its prototype."""
        return self.bank_.average_weights

    @property
    def average_risk_(self) -> float:
        """The mean log-risk of the training patients."""
        return float(self.mean_activations_ @ self.weights_)

    def contributions(self, X: Covariates, *, centred: bool = False) -> pd.DataFrame:
        """Return each prototype's term. A row sums to ``predict``.

        Parameters
        ----------
        X : data frame or array
            The patients' covariates.
        centred : bool
            Subtract each term's training mean. A row then sums to ``predict - average_risk_``.

        Returns
        -------
        DataFrame of shape (patients, K)
        """
        encoded = self.encode(X)
        terms = self._compute_centred_terms(encoded) if centred else self.bank_.compute_terms(encoded)
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(terms, index=index).rename_axis(columns="prototype")

    def nearest_prototype(self, X: Covariates) -> np.ndarray:
        """Return the id of each patient's nearest prototype in the kernel's space, deleted ones included.

        Parameters
        ----------
        X : data frame or array
            The patients' covariates.

        Returns
        -------
        ndarray of shape (patients,)
            Ids from 0 to K - 1.
        """
        encoded = self.encode(X)
        return self.bank_.compute_squared_distances(encoded).argmin(axis=1)

    def shift_score(self, X: Covariates) -> np.ndarray:
        """Return each patient's out-of-distribution score. Higher is less like the training patients.

        It is the negative log density of a mixture with a Gaussian for the patients around each prototype. A
        level unseen in training scores above every training patient. A missing value counts as a typical one.

        Parameters
        ----------
        X : data frame or array
            The patients' covariates.

        Returns
        -------
        ndarray of shape (patients,)
        """
        check_is_fitted(self, "training_")
        return self.shift_.compute_scores(self.encoder_, X)

    def shift_pvalue(self, X: Covariates) -> np.ndarray:
        """Return the fraction of in-distribution patients whose ``shift_score`` is at least as high.

        It is below 0.05 for about 5% of new patients from the training population, and is never below
        ``1 / (1 + training patients)``.

        Parameters
        ----------
        X : data frame or array
            The patients' covariates.

        Returns
        -------
        ndarray of shape (patients,)
        """
        scores = self.shift_score(X)
        return self.shift_.compute_pvalues(scores)

    def shift_reasons(self, patient: Covariates) -> pd.DataFrame:
        """Return the variables that put one patient out of distribution, the most responsible first.

        Each row sets aside the variable that lowers the score most, until the p-value reaches 0.05 or five are
        named. The result is empty for a patient who is not flagged.

        Parameters
        ----------
        patient : data frame of one row
            The patient's covariates.

        Returns
        -------
        DataFrame
            ``unseen`` (a value absent from training), ``score_drop``, and ``pvalue_without`` this variable and
            those above it.
        """
        check_is_fitted(self, "training_")
        frame = self.encoder_.select_columns(patient)
        if len(frame) != 1:
            raise InputError(f"shift_reasons takes one patient, not {len(frame):,}. Pass X.iloc[[row]].")
        return self.shift_.find_reasons(self.encoder_, frame)

    def edited(
        self,
        edits: Edit | Iterable[Edit],
        *,
        recalibrate_on: Rows | None = None,
        patients: Covariates | None = None,
    ) -> Self:
        """Return a new model after ``edits``. The other terms, the ids and the shift scores stay the same.

        Parameters
        ----------
        edits : Edit or iterable of Edit
            Applied in order.
        recalibrate_on : (X, y), optional
            The training rows. An edit moves the mean score, so curves need the baseline hazard estimated
            again. Without them the new model gives risks only, and no prototype can be added.
        patients : data frame, optional
            Where to look up the patient of an added prototype, if not among those rows.

        Returns
        -------
        YatSurvival
        """
        check_is_fitted(self, "training_")
        rows = self._encode_recalibration_rows(recalibrate_on)
        tables = [] if patients is None else [to_data_frame(patients)]
        if recalibrate_on is not None:
            tables.append(to_data_frame(recalibrate_on[0]))
        state = self._apply_edits([edits] if isinstance(edits, Edit) else edits, rows, tables)
        return self._copy_with_recorded_state(state, rows)

    def without(self, prototypes: Iterable[int], *, recalibrate_on: Rows | None = None) -> Self:
        """Return a new model in which ``prototypes`` are deleted.

        Parameters
        ----------
        prototypes : iterable of int
            Ids. Any that is already deleted is skipped.
        recalibrate_on : (X, y), optional
            As in ``edited``.

        Returns
        -------
        YatSurvival
        """
        check_is_fitted(self, "training_")
        ids = map(
            self.state_.check_prototype, prototypes if isinstance(prototypes, Iterable) else [prototypes]
        )
        edits = [Edit.delete(prototype) for prototype in dict.fromkeys(ids) if prototype not in self.deleted_]
        return self.edited(edits, recalibrate_on=recalibrate_on)

    def undo(self, *, recalibrate_on: Rows | None = None) -> Self:
        """Return a new model as this one was before its last edit.

        Parameters
        ----------
        recalibrate_on : (X, y), optional
            As in ``edited``.

        Returns
        -------
        YatSurvival
        """
        check_is_fitted(self, "training_")
        state = self.state_.undo_edit()
        return self._copy_with_recorded_state(state, self._encode_recalibration_rows(recalibrate_on))

    def with_weights(self, weights: np.ndarray, *, recalibrate_on: Rows | None = None) -> Self:
        """Return a new model with other weights, for experiments. Unlike an ``Edit``, this leaves no record.

        Parameters
        ----------
        weights : array of shape (K,)
            The new ``weights_``.
        recalibrate_on : (X, y), optional
            As in ``edited``.

        Returns
        -------
        YatSurvival
        """
        prototypes = self.bank_.replace_weights(np.asarray(weights, dtype=np.float64))
        state = replace(self.state_, prototypes=prototypes)
        return self._copy_with_recorded_state(state, self._encode_recalibration_rows(recalibrate_on))

    def _apply_edits(
        self, edits: Iterable[Edit], rows: EncodedRows | None, tables: list[pd.DataFrame]
    ) -> EditedPrototypeSet:
        """Return ``state_`` after ``edits``. The patient of an added prototype is looked up in ``tables``."""
        state = self.state_
        for edit in edits:
            if not isinstance(edit, Edit):
                raise InputError(
                    f"{edit!r} is not an edit. Make one with Edit.delete, Edit.scale or Edit.add."
                )
            if edit.kind != "add":
                state = state.reweight_prototype(edit)
            elif rows is None:
                raise InputError(
                    "An added prototype is sized on the training rows. Pass recalibrate_on=(X, y)."
                )
            else:
                patient = self.encode(find_patient(edit.patient, tables))
                state = state.add_prototype(edit, patient, self.encoder_, rows.encoded, rows.outcome.weight)
        return state

    def _copy_with_state(self, state: EditedPrototypeSet, rows: EncodedRows | None) -> Self:
        """Return a copy with ``state``, and the baseline hazard that its prototypes give on ``rows``."""
        model = copy.copy(self)
        model.state_ = state
        if rows is not None:
            baseline = self._estimate_baseline(rows.outcome, state.prototypes.predict_risk(rows.encoded))
            model.baseline_ = baseline
            model.unique_times_ = np.unique(np.append(baseline.times, [0.0, baseline.follow_up]))
        elif not state.prototypes.has_same_weights(self.bank_):
            model.baseline_ = None
        return model

    def _copy_with_recorded_state(self, state: EditedPrototypeSet, rows: EncodedRows | None) -> Self:
        """Call ``_copy_with_state``, and record ``rows`` if they are not the training patients."""
        model = self._copy_with_state(state, rows)
        if rows is None:
            return model
        fingerprint = Fingerprint.from_hashes(self._hash_encoded_rows(rows.encoded, rows.outcome))
        previous_fingerprint = self.training_.baseline_rows or self.training_.rows
        updates = self.provenance_.updates
        if updates and fingerprint.digest != previous_fingerprint.digest:
            event_count = int(rows.outcome.event.sum())
            update = Update(
                get_current_date(), "the cohort given for an edit", len(rows.outcome), event_count, ()
            )
            model.provenance_ = replace(self.provenance_, updates=(*updates, update))
        is_training_cohort = fingerprint.digest == self.training_.digest
        model.training_ = replace(self.training_, baseline_rows=None if is_training_cohort else fingerprint)
        return model

    def _encode_recalibration_rows(self, rows: Rows | None) -> EncodedRows | None:
        if rows is None:
            return None
        frame, outcome = check_training_data(*rows, None)
        has_same_strata = outcome.stratified_by == self.provenance_.stratified_by
        has_same_causes = outcome.has_competing_events == (COMPETING in self.provenance_.design)
        if not (has_same_strata and has_same_causes):
            raise InputError(
                "recalibrate_on needs the y that the model was trained on, with its strata and causes."
            )
        encoded = self.encode(frame)
        self._check_training_outcome(encoded, outcome)
        return EncodedRows(encoded, outcome)

    @property
    def _has_edits(self) -> bool:
        return bool(self.edits_ or self.deleted_)

    @property
    def _teacher_predictor(self) -> Predictor | None:
        return self.teacher_.predictor if self.teacher_ else None

    @property
    def _has_fixed_teacher(self) -> bool:
        return not isinstance(self.teacher, str | None) and not can_refit(self.teacher)

    def _scale_risk(self, factor: float) -> None:
        self.state_ = self.state_.scale_weights(factor)

    def _predict_risk(self, encoded: np.ndarray) -> np.ndarray:
        return self.bank_.predict_risk(encoded)

    def _predict_masked(
        self, background: np.ndarray, masked_rows: np.ndarray, masks: np.ndarray
    ) -> np.ndarray:
        return predict_masked_risk(self.bank_, background, masked_rows, masks)

    def _make_column_sums(self) -> ColumnSums:
        return make_column_sums(self.bank_)

    def _compute_centred_terms(self, encoded: np.ndarray) -> np.ndarray:
        return self.bank_.compute_terms(encoded) - self.mean_activations_ * self.weights_

    def _make_prediction_columns(self, frame: pd.DataFrame, encoded: np.ndarray) -> dict[str, ArrayLike]:
        active_ids = np.flatnonzero(self.weights_)
        terms = self._compute_centred_terms(encoded)
        ranking = np.argsort(-np.abs(terms[:, active_ids]), axis=1, kind="stable")
        columns: dict[str, ArrayLike] = {}
        for rank, ids in enumerate(active_ids[ranking[:, :_LEADING_TERM_COUNT]].T, start=1):
            contributions = terms[np.arange(len(terms)), ids]
            columns[f"prototype_{rank}"] = ids
            columns[f"contribution_{rank}"] = contributions
            columns[f"resemblance_{rank}"] = np.where(
                contributions * self.weights_[ids] > 0, "like", "unlike"
            )
        pvalues = self.shift_pvalue(frame)
        return columns | {"shift_pvalue": pvalues, "shift_flag": pvalues < OOD_ALPHA}

    def _serialize_state(self) -> schema.Yat:
        return serialize_yat(self.state_, self.shift_)

    def _serialize_settings(self) -> dict[str, Any]:
        settings = super()._serialize_settings()
        if not isinstance(self.teacher, str | None):
            # A teacher's repr could list its predictions for every patient.
            settings["teacher"] = f"<{type(self.teacher).__name__}>"
        return settings

    def _deserialize_state(self, state: schema.Yat) -> None:
        self.state_ = deserialize_prototypes(state, self.encoder_.width)
        self.shift_ = deserialize_shift_detector(state.shift, self.encoder_.width)
        self.teacher_ = None

    def _get_scaling(self) -> Scaling:
        return "zscore" if self.recipe == "published" else "power"

    def _get_ties(self) -> Ties:
        return "breslow" if self.as_published else "efron"

    def _check_settings(self) -> None:
        check_count("n_prototypes", self.n_prototypes)
        check_choice("recipe", self.recipe, ("default", "published"))
        check_choice("seeding", self.seeding, ("kmeans", "random"))
        if not (isinstance(self.locality, Real) and 0 <= self.locality <= 1):
            raise InputError(f"locality must be a number from 0 to 1, not {self.locality!r}.")
        if self.teacher is not None and self.recipe == "published":
            raise InputError("The published recipe has no teacher. Leave out teacher= or recipe=.")

    def _fit_parameters(self, encoded: np.ndarray, outcome: Outcome, context: FitContext) -> None:
        generator = self._make_generator()
        result = self._train_prototypes(encoded, outcome, context, generator)
        prototypes = result.prototypes
        self.state_ = EditedPrototypeSet(
            prototypes, prototypes.compute_mean_activations(encoded, outcome.weight)
        )
        self.history_ = result.history
        self.teacher_ = result.teacher
        if result.initial_count < self.n_prototypes:
            self.notes_ += (
                f"Uses {len(prototypes)} prototypes, not {self.n_prototypes}: "
                "there are too few distinct patients for more.",
            )
        if result.teacher:
            note = f"The prototypes are distilled from another model: {result.teacher.predictor.label}."
            self.notes_ += (f"{note} {FIXED_MODEL_WARNING}" if self._has_fixed_teacher else note,)
        if not context.is_resample:
            self.shift_ = fit_shift_detector(self.encoder_, encoded, prototypes.centres, generator)
        self.baseline_ = self._estimate_baseline(outcome, prototypes.predict_risk(encoded))

    def _train_prototypes(
        self, encoded: np.ndarray, outcome: Outcome, context: FitContext, generator: np.random.Generator
    ) -> TrainingResult:
        # Only fitting needs torch, which is slow to import.
        from .training import fit_by_distillation, fit_published_recipe

        settings = YatSettings(
            self.n_prototypes, self.locality, self.seeding, self.shuffle, self.as_published, self.device
        )
        if self.recipe == "published":
            return fit_published_recipe(encoded, outcome, self.encoder_, settings, generator)
        # A fixed teacher predicts only the event of interest, so a competing cause gets the default teacher.
        if self.teacher is None or (self._has_fixed_teacher and context.cause != 1):
            return fit_by_distillation(encoded, outcome, self.encoder_, settings, generator)
        seed = int(generator.integers(2**31))
        teacher = fit_teacher(self.teacher, context.table, outcome, seed, is_resample=context.is_resample)
        return fit_by_distillation(
            encoded, outcome, self.encoder_, settings, generator, teacher, context.table
        )
