"""A fitted model as the pages use it: its label, its predictor, and what it was trained on."""

import copy
from dataclasses import dataclass, replace
from typing import Any, Literal

import pandas as pd

from yatsurv_core.cohorts import Cohort
from yatsurv_core.exceptions import InputError
from yatsurv_core.models import MODEL_LABELS, CauseMismatchError
from yatsurv_core.models.predictors import Overlap, Predictor, can_refit, fit_any, make_predictor
from yatsurv_core.models.predictors.inspection import require_fitted
from yatsurv_core.models.yat import YatSurvival
from yatsurv_core.plots.theme import ModelLabel, get_model_colour
from yatsurv_core.trial import ModelSpec

type TrainingSource = Literal["external", "outside test", "split", "cohort"]


@dataclass(frozen=True, eq=False)
class ModelEntry:
    """A fitted model or precomputed predictions, whether the user's or built in.

    Attributes
    ----------
    label : ModelLabel
        The text and colour under which it is shown, and its ``name`` in a link.
    predictor : Predictor
        Its predictions.
    spec : ModelSpec
        What a trial fits on each split, or uses unchanged if it cannot be refitted.
    training_source : {"external", "outside test", "split", "cohort"}
        A user's model arrived fitted, or was fitted on the patients outside ``test``. A built-in model was
        fitted on the split's training patients, or on the whole cohort.
    is_compatible : bool
        Whether it can be evaluated on the selected cohort.
    """

    label: ModelLabel
    predictor: Predictor
    spec: ModelSpec
    training_source: TrainingSource = "external"
    is_compatible: bool = True

    @classmethod
    def from_model(
        cls, name: str, label: str, model: Any, X: pd.DataFrame, train: Cohort | None = None
    ) -> ModelEntry:
        """Wrap a user's ``model``, whose covariates are in ``X``. An unfitted one is fitted on ``train``."""
        training_source: TrainingSource
        try:
            require_fitted(model)
        except InputError as error:
            if train is None and can_refit(model):
                raise InputError(f"{error} Or give test=, and it is fitted on the other patients.") from None
            predictor = make_predictor(model, X) if train is None else fit_any(model, train)
            training_source = "outside test"
        else:
            # A copy, since ``set_startup_config`` sets ``held_out_digest``, and ``model`` may be a Predictor.
            predictor = copy.copy(make_predictor(model, X))
            training_source = "external"
        if label in MODEL_LABELS or label.partition(",")[0] in MODEL_LABELS.values():
            label = f"Your {label}"
        spec = ModelSpec(model if can_refit(model) else predictor)
        return cls(ModelLabel(label, name, get_model_colour(name)), predictor, spec, training_source)

    @property
    def name(self) -> str:
        """Its name in a link."""
        return self.label.name

    @property
    def model(self) -> Any:
        """The object to pass to the library's functions: a yatsurv estimator, or else the predictor."""
        return self.predictor.get_estimator() or self.predictor

    @property
    def is_fitted_by_app(self) -> bool:
        """Whether it is a user's model that arrived unfitted."""
        return self.training_source == "outside test"

    @property
    def is_fixed(self) -> bool:
        """Whether it cannot be refitted, so that a trial would use it unchanged."""
        return self.spec.model is self.predictor

    @property
    def is_yat(self) -> bool:
        return self.predictor.get_estimator(YatSurvival) is not None

    def match_cause(self, cohort: Cohort, cause: int) -> ModelEntry | None:
        """Return the model with the causes of ``cohort.for_cause(cause)``, or None if it lacks that cause."""
        try:
            predictor = self.predictor.match_causes(cohort, cause)
        except CauseMismatchError:
            return None
        if predictor is self.predictor:
            return self
        spec = ModelSpec(predictor if self.is_fixed else predictor.get_estimator())
        return replace(self, predictor=predictor, spec=spec)

    def find_incompatibility(self, cohort: Cohort) -> str:
        """Return why the model cannot be evaluated on ``cohort``, or "" if it can."""
        try:
            self.predictor.check_cohort(cohort)
        except InputError as error:
            return str(error)
        return ""

    def select_evaluation_cohort(self, cohort: Cohort, test: Cohort) -> Cohort:
        """Return ``test`` if only the rest of ``cohort`` is known to have trained the model, and else ``cohort``."""
        if self.predictor.classify_overlap(cohort) in ("none", "unknown"):
            return cohort
        train = cohort.subset(~cohort.X.index.isin(test.X.index))
        return test if self.classify_test_overlap(cohort, train, test) == "none" else cohort

    def classify_test_overlap(self, cohort: Cohort, train: Cohort, test: Cohort) -> Overlap:
        """Return how many patients of ``test`` trained the model, where ``train`` is the rest of ``cohort``.

        A model recognises its complete training set far more reliably than a subset, so both other sets count.
        """
        predictor = self.predictor
        if self.is_fitted_by_app:
            return "none"
        test_overlap = predictor.classify_overlap(test)
        if test_overlap not in ("none", "unknown"):
            return test_overlap
        cohort_overlap = predictor.classify_overlap(cohort)
        if cohort_overlap == "all":
            return "all"
        if predictor.classify_overlap(train) == "all":
            # A twin's training rows say nothing of its teacher's.
            return test_overlap if predictor.has_teacher else "none"
        if predictor.training is None or cohort_overlap == "none":
            return test_overlap
        # Some of the cohort trained or updated the model, and its sketch can miss those among a few test patients.
        baseline_rows = predictor.training.baseline_rows
        if cohort_overlap == "baseline" and baseline_rows:
            if baseline_rows.digest == predictor.compute_digest(cohort):
                return "baseline"
            if baseline_rows.digest == predictor.compute_digest(train):
                return "none"
        return "unknown"


def make_labelled_predictor(model: Any, label: str, cohort: Cohort, held_out_digest: str = "") -> Predictor:
    """Return ``model`` as a predictor named ``label``. ``held_out_digest`` identifies a cohort that it never saw."""
    predictor = make_predictor(model, cohort.X).with_label(label)
    predictor.held_out_digest = held_out_digest or predictor.held_out_digest
    return predictor
