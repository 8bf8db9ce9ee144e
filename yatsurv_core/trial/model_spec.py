"""Specify the models of a trial, and the fit of one model on one split."""

import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from yatsurv_core.cohorts import Cohort
from yatsurv_core.exceptions import InputError
from yatsurv_core.models import MODEL_LABELS, check_model_names
from yatsurv_core.runtime import CacheKey, ResultCache

Models = Mapping[str, Any] | Iterable[Any] | Any


@dataclass(frozen=True, eq=False)
class ModelSpec:
    """A user's model. Its code has no digest, so its fits are cached under a random ``token``, in memory only."""

    model: Any
    token: str = field(default_factory=lambda: uuid.uuid4().hex)


@dataclass(frozen=True)
class FitTask:
    """One fit on one split: of ``spec`` if given, or else of the registered ``model`` with any ``settings``.

    The seed is ``split``.
    """

    model: str
    split: int
    settings: Mapping[str, Any] = field(default_factory=dict, hash=False)
    spec: ModelSpec | None = field(default=None, compare=False)

    @property
    def source(self) -> Any:
        """The name of a registered model, or a user's model."""
        return self.spec.model if self.spec else self.model

    def make_cache_key(self, cohort: Cohort, result_kind: str) -> CacheKey:
        """Return the key of this fit's result of ``result_kind``, such as ``"model"``."""
        token = self.spec.token if self.spec else ""
        return result_kind, cohort.digest, self.model, self.split, tuple(sorted(self.settings.items())), token

    def select_cache(self, cache: ResultCache) -> ResultCache:
        """Return ``cache``, or only its in-memory part for a user's model."""
        return cache.in_memory if self.spec else cache


def resolve_model_specs(cohort: Cohort, models: Models) -> tuple[Cohort, list[FitTask]]:
    """Return ``cohort`` without the columns that hold a model's predictions, and each model's task on split 0."""
    tasks = []
    prediction_columns = []
    for name, model in _name_models(models).items():
        column = _find_prediction_column(model, cohort)
        if column:
            prediction_columns.append(column)
        if isinstance(model, FitTask):
            tasks.append(replace(model, model=name))
        elif isinstance(model, str) and not column:
            (kind,) = check_model_names([model])
            tasks.append(FitTask(name, 0, spec=None if kind == name else ModelSpec(kind)))
        else:
            tasks.append(FitTask(name, 0, spec=ModelSpec(_bind_fixed_model(model, cohort))))
    if prediction_columns:
        cohort = replace(cohort, X=cohort.X.drop(columns=prediction_columns))
    return cohort, tasks


def _find_prediction_column(model: Any, cohort: Cohort) -> str | None:
    """Return the column of ``cohort`` that ``model`` names, unless it is the name of a built-in model."""
    if isinstance(model, FitTask) or (isinstance(model, str) and model.strip().lower() in MODEL_LABELS):
        return None
    # The predictors load scikit-learn, which a trial of cached built-in models does not need.
    from yatsurv_core.models.predictors import get_prediction_column

    column = get_prediction_column(model)
    return column if column in cohort.X else None


def _name_models(models: Models) -> dict[str, Any]:
    if isinstance(models, Mapping):
        models_by_name = {str(name): model for name, model in models.items()}
    else:
        models_by_name = {}
        for model in _list_models(models):
            name = _get_model_name(model)
            if name in models_by_name and not isinstance(model, str):
                raise InputError(
                    f"Two models would be called {name}. Name them, as in {{'small': one, 'large': other}}."
                )
            models_by_name[name] = model
    if not models_by_name:
        raise InputError(f"A trial needs a model. Choose from {', '.join(MODEL_LABELS)}, or give your own.")
    return models_by_name


def _list_models(models: Models) -> list[Any]:
    if isinstance(models, str):
        return models.split(",")
    # An ensemble or an array of predictions is iterable, but is one model.
    is_one_model = hasattr(models, "fit") or isinstance(models, pd.Series | np.ndarray)
    return list(models) if isinstance(models, Iterable) and not is_one_model else [models]


def _get_model_name(model: Any) -> str:
    if isinstance(model, str):
        normalised_name = model.strip().lower()
        return normalised_name if normalised_name in MODEL_LABELS else model
    if isinstance(model, FitTask):
        return model.model
    from yatsurv_core.models.predictors import split_declaration

    model, _ = split_declaration(model)
    return model if isinstance(model, str) else getattr(model, "__name__", type(model).__name__)


def _bind_fixed_model(model: Any, cohort: Cohort) -> Any:
    """Return a model that cannot be refitted as a predictor of ``cohort``, so that errors precede any fit."""
    from yatsurv_core.models.predictors import can_refit, check_direction, make_predictor

    if can_refit(model):
        return model
    predictor = make_predictor(model, cohort.X).match_causes(cohort)
    if not predictor.feature_names:
        # This raises if precomputed predictions lack any patient.
        predictor.forecast(cohort.X, np.empty(0))
    check_direction(predictor, cohort)
    return predictor
