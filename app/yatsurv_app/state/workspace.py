"""What pages work with: the selected cohort and split, and their labelled models."""

import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import streamlit as st

from yatsurv_app.jobs import JobArgument, JobRunner, Scheduler
from yatsurv_app.state import edits, model_registry
from yatsurv_app.state.links import OPENED_COHORT
from yatsurv_app.state.model_entry import ModelEntry, make_labelled_predictor
from yatsurv_app.state.session import Session, get_session
from yatsurv_core.cohorts import Cohort
from yatsurv_core.cohorts.datasets import load_cohort
from yatsurv_core.models import MODEL_LABELS, SurvivalModel, has_same_causes, make_model
from yatsurv_core.models.yat import Edit, YatSurvival, edits_from_text
from yatsurv_core.plots.theme import ModelLabel, get_model_colour
from yatsurv_core.trial import MIN_LARGE_FIT_ROWS, FitTask, ModelSpec, get_or_fit_model, split_cohort

_cohort_loading_lock = threading.Lock()


@dataclass(frozen=True)
class Workspace(JobRunner):
    """The sidebar's selection. Models are requested by name, and shown in figures and downloads by label.

    Attributes
    ----------
    session : Session
        The tab's parameters.
    cohort : Cohort
        The selected cohort.
    user_models : mapping of name -> ModelEntry
        The user's models that are compatible with the cohort.
    user_split : tuple of Cohort, optional
        The user's training and test patients, which replace the selected split.
    cause : int
        The selected event of interest. It is swapped with cause 1 in the cohort and in every model.
    first_cause_workspace : Workspace, optional
        The workspace without that swap, if ``cause`` is not 1.
    """

    session: Session
    cohort: Cohort
    user_models: Mapping[str, ModelEntry] = field(default_factory=dict)
    user_split: tuple[Cohort, Cohort] | None = None
    cause: int = 1
    first_cause_workspace: Workspace | None = None

    @property
    def private_scheduler(self) -> Scheduler:
        return self.session.client.scheduler

    @property
    def train(self) -> Cohort:
        return self._train_test[0]

    @property
    def test(self) -> Cohort:
        return self._train_test[1]

    @cached_property
    def _train_test(self) -> tuple[Cohort, Cohort]:
        return self.user_split or self.run_sync(split_cohort, self.cohort, self.split)

    @cached_property
    def split(self) -> int:
        return 0 if self.user_split else self.session.split

    @cached_property
    def yat_name(self) -> str:
        """The name of the Yat model that is explored and edited: the built-in one, or one of the user's."""
        return self.session.parse_option("yat", self.yat_names, "yat")

    @property
    def yat_names(self) -> list[str]:
        """The names of the Yat models that can be explored and edited."""
        # An edit re-estimates the baseline hazard, which needs the model's own causes and strata.
        editable_names = (
            name
            for name, entry in self.user_models.items()
            if entry.is_yat
            and entry.predictor.stratified_by == self.cohort.outcome.stratified_by
            and self.run_sync(has_same_causes, entry.model, self.cohort)
        )
        return ["yat", *editable_names]

    @property
    def teacher_names(self) -> list[str]:
        """The names of the models that can be distilled into a twin. The published recipe supports none."""
        if self.cohort.as_published:
            return []
        builtin_names = [name for name in MODEL_LABELS if name not in ("yat", "yat-published")]
        # A fitted model can teach only one cause's prototypes, so with competing risks it has no twin.
        if self.cohort.causes:
            return builtin_names
        return [name for name, entry in self.user_models.items() if not entry.is_yat] + builtin_names

    @property
    def model_names(self) -> list[str]:
        """The names of the Yat model, the user's models, then the built-in ones. As published, Yat has one recipe."""
        names = dict.fromkeys([self.yat_name, *self.user_models, "yat", *MODEL_LABELS])
        return [name for name in names if not (self.cohort.as_published and name == "yat-published")]

    def get_teacher_name(self, name: str) -> str | None:
        """Return the name of the teacher, if ``name`` is the built-in Yat model and that is a twin."""
        if name != "yat":
            return None
        return self.session.parse_option("twin", self.teacher_names, "") or None

    def get_label(self, name: str, *, edited: bool = True) -> ModelLabel:
        """Return a label that distinguishes the model ``name`` from the others."""
        if name in self.user_models:
            text: str = self.user_models[name].label
            colour = get_model_colour(name, list(self.user_models).index(name))
        else:
            text = MODEL_LABELS[name]
            colour = get_model_colour(name)
        details = []
        if locality := self.make_fit_task(name).settings.get("locality"):
            details.append(f"locality {locality:g}")
        if name == "yat" and self.cohort.as_published:
            details.append("published recipe")
        if teacher_name := self.get_teacher_name(name):
            details.append(f"twin of {self.get_label(teacher_name)}")
        if edited and name == self.yat_name and self._has_edits():
            details.append("edited")
        if details:
            text = f"{text} ({', '.join(details)})"
        return ModelLabel(text, name, colour)

    def get_labels(self, names: Iterable[str], *, edited: bool = True) -> dict[str, ModelLabel]:
        """Return ``get_label`` for each of ``names``."""
        return {name: self.get_label(name, edited=edited) for name in names}

    def _has_edits(self) -> bool:
        # The name of the first cause's parameter is a prefix of the others'.
        return bool(self.session.list_parameters(edits.get_parameter_name(1)))

    def describe_cohort(self) -> dict[str, object]:
        """Return the selected cohort and event, as constant columns for a download."""
        columns: dict[str, object] = {"cohort name": self.cohort.name}
        if self.cohort.as_published:
            columns["as published"] = True
        if self.cohort.causes:
            columns["event of interest"] = self.cohort.causes[0]
        return columns

    def describe_split(self) -> dict[str, object]:
        """Return ``describe_cohort`` with the selected split."""
        return self.describe_cohort() | {"split": "given as test" if self.user_split else self.split}

    def describe_edits(self, names: Iterable[str]) -> dict[str, object]:
        """Return a column of the Yat model's edits and their reasons, if it is among ``names`` and has any."""
        if self.yat_name not in names or not self._has_edits():
            return {}
        return edits.describe_history(self.get_model(self.yat_name))

    def describe_model(self, name: str, *, edited: bool = True) -> dict[str, object]:
        """Return the model's label and any edits, as constant columns for a download."""
        return {"model": self.get_label(name, edited=edited)} | self.describe_edits([name] if edited else [])

    def make_fit_task(self, name: str, *, split: int | None = None) -> FitTask:
        """Return the task that fits the model ``name`` on ``split``, by default the selected one."""
        if split is None:
            split = self.split
        if name in self.user_models:
            entry = self.user_models[name]
            # The slice is a plain string: a trial assigns its own colours.
            return FitTask(entry.label[:], split, spec=entry.spec)
        settings: dict[str, Any] = {}
        if name == "yat" and self.session.locality and not self.cohort.as_published:
            settings["locality"] = self.session.locality
        if teacher_name := self.get_teacher_name(name):
            teacher = self.user_models.get(teacher_name)
            settings["teacher"] = teacher_name if teacher is None else teacher.spec.model
        return FitTask(name, split, settings)

    def fit_model(self, task: FitTask, *, on: Cohort | None = None) -> Any | None:
        """Return a built-in model fitted on the training patients or ``on`` others, or None while it is fitted."""
        run_job = partial(
            self.run,
            progress_label=f"Fitting {MODEL_LABELS[task.model]}",
            is_long=len(self.cohort) > MIN_LARGE_FIT_ROWS,
        )
        if on is None and self.user_split is None:
            return run_job(get_or_fit_model, self.cohort, task, cache=JobArgument.STORE)
        return run_job(_fit_builtin_model, self.train if on is None else on, task.model, task.settings)

    def get_model(self, name: str, *, edited: bool = True) -> Any | None:
        """Return the model ``name`` with any edits, or None while it is fitted."""
        if name != self.yat_name:
            return self._get_unedited_model(name)
        return self._get_yat_model(range(1, self.cohort.outcome.causes + 1) if edited else ())

    def get_models(self, names: Iterable[str], *, edited: bool = True) -> dict[ModelLabel, Any]:
        """Return the models among ``names`` that are ready, by label. The page reruns as the others finish."""
        models = {name: self.get_model(name, edited=edited) for name in names}
        return {
            self.get_label(name, edited=edited): model for name, model in models.items() if model is not None
        }

    def get_model_with_provenance(self, name: str, *, train_on_all: bool) -> Any | None:
        """Return ``get_model``, where a built-in model also records its cohort, causes and time unit.

        With ``train_on_all``, a built-in model is fitted on the whole cohort, and has no edits.
        """
        if name in self.user_models:
            return self.get_model(name)
        model = (
            self.fit_model(self.make_fit_task(name), on=self.cohort) if train_on_all else self.get_model(name)
        )
        return None if model is None else self.run_sync(model.with_provenance, self.cohort)

    def require_model_entry(self, label: ModelLabel, *, train_on_all: bool) -> ModelEntry:
        """Return the entry of the model ``label.name``, and stop the script run while that is fitted.

        The name may also be that of the tab's saved model, when this is incompatible with the cohort.
        See ``get_model_with_provenance`` for ``train_on_all``.
        """
        name = label.name
        saved_model = self.session.saved_model
        if name not in self.model_names and saved_model:
            predictor = self.run_sync(make_labelled_predictor, saved_model.model, label, self.cohort)
            return replace(saved_model, label=label, predictor=predictor, is_compatible=False)
        model = self.get_model_with_provenance(name, train_on_all=train_on_all)
        if model is None:
            st.stop()
        if name in self.user_models:
            predictor = self.run_sync(make_labelled_predictor, model, label, self.cohort)
            return replace(self.user_models[name], label=label, predictor=predictor)
        # A twin of a user's model has seen whatever that model was trained on.
        is_held_out = not train_on_all and self.get_teacher_name(name) not in self.user_models
        held_out_digest = self.test.digest if is_held_out else ""
        predictor = self.run_sync(make_labelled_predictor, model, label, self.cohort, held_out_digest)
        return ModelEntry(label, predictor, ModelSpec(model), "cohort" if train_on_all else "split")

    def require_yat_model(self, *, edited: bool = True) -> YatSurvival:
        """Return the selected Yat model, and stop the script run while it is fitted."""
        model = self.get_model(self.yat_name, edited=edited)
        if model is None:
            st.stop()
        return model

    def require_editable_yat_model(self) -> YatSurvival:
        """Return ``require_yat_model`` with only the edits of the causes that are not selected."""
        self.require_yat_model()
        causes = range(1, len(self.cohort.causes) + 1)
        model = self._get_yat_model(cause for cause in causes if cause != self.cause)
        assert model is not None
        return model

    def _get_unedited_model(self, name: str) -> Any | None:
        if name in self.user_models:
            return self.user_models[name].model
        task = self.make_fit_task(name)
        teacher = self.user_models.get(self.get_teacher_name(name) or "")
        if teacher is not None:
            task = replace(task, settings={**task.settings, "teacher": teacher.predictor})
        return self.fit_model(task)

    def _get_yat_model(self, edited_causes: Iterable[int]) -> YatSurvival | None:
        """Apply the edits of ``edited_causes`` to the one model that serves every cause, then select the cause."""
        workspace = self.first_cause_workspace or self
        model = workspace._get_unedited_model(self.yat_name)
        if model is None:
            return None

        def parse_history(cause: int, text: str) -> list[Edit]:
            """Parse ``text``, and raise ``InputError`` unless the edits can be applied."""
            history = list(edits_from_text(text))
            self.run_sync(edits.apply_histories, model, {cause: history}, workspace.train, workspace.test)
            return history

        histories = {}
        for cause in edited_causes:
            name = edits.get_parameter_name(cause)
            if history := self.session.parse_parameter(name, partial(parse_history, cause), list[Edit]()):
                histories[cause] = history
        if histories:
            model = self.run_sync(edits.apply_histories, model, histories, workspace.train, workspace.test)
        return self.run_sync(model.for_cause, self.cause) if self.first_cause_workspace else model

    def run_per_model[Result](
        self,
        function: Callable[..., Result],
        models: Mapping[ModelLabel, Any],
        /,
        *arguments: Any,
        progress_label: str,
        **options: Any,
    ) -> dict[ModelLabel, Result]:
        """Return ``function(model, ...)`` where it is ready. Each model has its own job, so an edit reruns one."""
        results = {
            label: self.run(
                function, model, *arguments, progress_label=f"{progress_label}: {label}", **options
            )
            for label, model in models.items()
        }
        return {label: result for label, result in results.items() if result is not None}


def build_workspace() -> Workspace:
    """Return the workspace for the sidebar's selection, or raise ``InputError`` if its cohort cannot be loaded."""
    session = get_session()
    cohort = get_cohort(session.cohort)
    config = model_registry.startup_config if session.cohort == OPENED_COHORT else None
    workspace = Workspace(session, cohort, user_split=config.train_test if config else None)
    entries = list(config.models) if config else []
    saved_model = session.saved_model
    if saved_model and not workspace.run_sync(saved_model.find_incompatibility, cohort):
        entries.append(saved_model)
    cause = session.parse_option("cause", range(1, len(cohort.causes) + 1), 1)

    def match_models(cause: int) -> dict[str, ModelEntry]:
        """Return the models that have a hazard for ``cause``, with their causes matched by name."""
        matches = (workspace.run_sync(entry.match_cause, cohort, cause) for entry in entries)
        return {entry.name: entry for entry in matches if entry is not None}

    workspace = replace(workspace, user_models=match_models(1))
    if cause == 1:
        return workspace
    user_split = None
    if workspace.user_split:
        train, test = workspace.user_split
        user_split = (workspace.run_sync(train.for_cause, cause), workspace.run_sync(test.for_cause, cause))
    cause_cohort = workspace.run_sync(cohort.for_cause, cause)
    return Workspace(session, cause_cohort, match_models(cause), user_split, cause, workspace)


def get_cohort(name: str) -> Cohort:
    """Return the user's cohort or the built-in cohort that a link calls ``name``."""
    session = get_session()
    user_cohorts = session.user_cohorts
    return user_cohorts[name] if name in user_cohorts else _load_builtin_cohort(name, session.as_published)


@st.cache_resource(show_spinner="Loading the cohort")
def _load_builtin_cohort(name: str, as_published: bool) -> Cohort:
    with _cohort_loading_lock:
        return load_cohort(name, as_published=as_published)


def _fit_builtin_model(train: Cohort, name: str, settings: Mapping[str, Any]) -> SurvivalModel:
    return make_model(name, as_published=train.as_published, **settings).fit(train.X, train.y)
