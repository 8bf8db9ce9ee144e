"""Choose the predictor for a fitted model. A new kind of model is added here."""

import inspect
from annotationlib import Format
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier, is_regressor

from yatsurv_core.exceptions import InputError
from yatsurv_core.frames import Covariates, select_columns, to_data_frame
from yatsurv_core.models.base import SurvivalModel
from yatsurv_core.models.competing_risks import CauseSpecificHazards

from .base import ModelPredictor, Predictor
from .boosters import BoosterPredictor, get_survival_objective
from .declaration import DECLARATION_REMEDY, PredictionKind, split_declaration
from .designs import CompetingRisksPredictor
from .function import FUNCTION_REMEDY, FunctionPredictor
from .inspection import (
    Step,
    get_final_estimator,
    get_fitted_state,
    is_from_package,
    match_feature_names,
    require_fitted,
    unwrap_estimator,
)
from .lifelines import LifelinesPredictor
from .native import NativePredictor
from .precomputed import PrecomputedPredictions, make_precomputed_predictions
from .sklearn import SklearnPredictor

_PRECOMPUTED_TYPES = str | np.ndarray | list | tuple | pd.Series | pd.DataFrame


def make_predictor(model: Any, X: Covariates, *, horizon: float | None = None, risk: Any = None) -> Predictor:
    """Return the predictor of a fitted model, a function or precomputed predictions, for tables like ``X``.

    ``horizon`` is the time to which a bare column of probabilities belongs. ``risk`` goes with a function.
    """
    model, kind = split_declaration(model)
    is_function = callable(model) and not isinstance(model, type) and not hasattr(model, "fit")
    if risk is not None and (kind or not is_function):
        raise InputError(
            "risk= goes with a function of (rows, times). This model has a risk score of its own."
        )
    if isinstance(model, PrecomputedPredictions):
        return model.with_kind(kind).with_horizon(horizon)
    if isinstance(model, Predictor):
        return model
    if isinstance(model, _PRECOMPUTED_TYPES):
        return make_precomputed_predictions(model, to_data_frame(X)).with_kind(kind).with_horizon(horizon)
    if is_function:
        if kind is None and _takes_times(model):
            return FunctionPredictor(X, model, risk)
        return FunctionPredictor(X, None, model, kind)
    if is_from_package(model, "lifelines"):
        return LifelinesPredictor(model, X)
    steps, final = unwrap_estimator(model)
    if isinstance(final, SurvivalModel) and not steps:
        require_fitted(final)
        return NativePredictor(final)
    if isinstance(final, SurvivalModel) and final.cause_models_:
        return _make_competing_pipeline_predictor(model, X)
    return make_estimator_predictor(model, X, [], kind)


def _make_competing_pipeline_predictor(pipeline: Any, X: Covariates) -> CompetingRisksPredictor:
    """Combine the hazards of the pipeline's last step, whose own survival curve is free of any event."""
    steps, final = unwrap_estimator(pipeline)
    names = match_feature_names(pipeline, to_data_frame(X))
    table = X if names is None else select_columns(X, names)
    cause_models = {1: final._to_cause_specific(), **final.cause_models_}
    predictors: dict[int, ModelPredictor] = {
        cause: SklearnPredictor(model, table, steps) for cause, model in cause_models.items()
    }
    return CompetingRisksPredictor(CauseSpecificHazards(predictors, final.steps_))


def make_estimator_predictor(
    model: Any, X: Covariates, steps: Iterable[Step], kind: PredictionKind | None
) -> SklearnPredictor:
    """Return the predictor of a fitted estimator that reads ``X`` after ``steps`` and predicts a ``kind``."""
    final = unwrap_estimator(model)[1]
    label = type(final).__name__
    if get_survival_objective(final):
        return BoosterPredictor(model, X, steps, kind)
    has_predict = not isinstance(final, type) and hasattr(final, "predict")
    if not has_predict:
        require_fitted(model)
    is_general = has_predict and is_general_estimator(final)
    # A classifier predicts labels, and pycox predicts from tensors, so no declaration would make them usable.
    if not has_predict or is_from_package(final, "pycox") or (is_general and _is_classifier(final)):
        raise InputError(
            f"A {label} is not a survival model that yatsurv can read. Give a fitted yatsurv, scikit-survival, "
            f"lifelines or XGBoost model, or a column of predictions. {FUNCTION_REMEDY}"
        )
    if is_general:
        if get_fitted_state(final) is False:
            raise InputError(
                f"A {type(get_final_estimator(final)).__name__} is not a survival model that yatsurv can train, "
                f"since it has no known label for a censored time. Fit it yourself. {DECLARATION_REMEDY}"
            )
        if kind is None:
            raise InputError(
                f"A {label} is not a survival model that yatsurv knows, so its predictions could be risks or "
                f"times. {DECLARATION_REMEDY}"
            )
    if is_from_package(final, "xgboost"):
        return BoosterPredictor(model, X, steps, kind)
    return SklearnPredictor(model, X, steps, kind)


def is_general_estimator(final: Any) -> bool:
    """Return whether ``final`` follows no survival convention, so that its labels and direction are unknown."""
    if is_from_package(final, "sksurv") or get_survival_objective(final):
        return False
    if is_from_package(final, "xgboost", "lightgbm", "catboost", "pycox") or not hasattr(final, "fit"):
        return True
    return isinstance(final, BaseEstimator) and (is_regressor(final) or is_classifier(final))


def _is_classifier(final: Any) -> bool:
    has_tags = isinstance(final, BaseEstimator) or is_from_package(final, "catboost")
    return has_tags and is_classifier(final)


def _takes_times(function: Any) -> bool:
    """Return whether ``function`` accepts ``(rows, times)``, the documented form of a survival function."""
    try:
        inspect.signature(function, annotation_format=Format.STRING).bind(None, None)
    except TypeError:
        return False
    return True
