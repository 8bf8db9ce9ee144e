"""Inspect an external estimator: its library, its wrappers, its columns and whether it is fitted."""

from collections.abc import Callable, Hashable
from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from yatsurv_core.exceptions import InputError

from .declaration import split_declaration

type Step = Callable[[Any], Any]
"""Converts a table to the input of the next step, or of the model."""


def is_from_package(model: Any, *packages: str) -> bool:
    """Return whether the class of ``model``, or a base class, is from one of ``packages``. Imports nothing."""
    return any(cls.__module__.partition(".")[0] in packages for cls in type(model).__mro__)


def unwrap_estimator(model: Any) -> tuple[list[Step], Any]:
    """Return the transforms of every pipeline, and the model inside all fitted pipelines, searches and wrappers."""
    steps: list[Step] = []
    while True:
        if isinstance(model, Pipeline):
            if len(model) > 1:
                steps.append(model[:-1].transform)
            model = model[-1]
        elif isinstance(model, FrozenEstimator):
            model = model.estimator
        elif type(model).__module__ == "sksurv.metrics" and is_sklearn_fitted(model):
            model = model.estimator_
        elif is_meta_estimator(model) and hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        else:
            return steps, model


def is_meta_estimator(model: Any) -> bool:
    """Return whether ``model`` is a search or another scikit-learn wrapper with an ``estimator`` parameter."""
    return isinstance(model, BaseEstimator) and model.get_params(deep=False).get("estimator") is not None


def get_final_estimator(model: Any) -> Any:
    """Return the estimator that ``model.fit`` would copy or fit last, inside all pipelines and meta-estimators."""
    while isinstance(model, Pipeline) or is_meta_estimator(model):
        model = model[-1] if isinstance(model, Pipeline) else model.estimator
    return model


def is_sklearn_fitted(estimator: BaseEstimator) -> bool:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def get_fitted_state(model: Any) -> bool | None:
    """Return whether ``model`` is fitted, or None if its library has no way to tell."""
    final = unwrap_estimator(split_declaration(model)[0])[1]
    if isinstance(final, BaseEstimator):
        return is_sklearn_fitted(final)
    if is_from_package(final, "catboost"):
        return bool(final.is_fitted())
    if is_from_package(final, "lifelines"):
        from lifelines.utils import CovariateParameterMappings

        return isinstance(getattr(final, "regressors", None), CovariateParameterMappings)
    return None


def require_fitted(model: Any) -> None:
    """Raise ``InputError`` if ``model`` is known to be unfitted."""
    if get_fitted_state(model) is False:
        raise InputError(f"This {type(split_declaration(model)[0]).__name__} is not fitted. Call fit first.")


def match_feature_names(model: Any, table: pd.DataFrame) -> list[Hashable] | None:
    """Return the training columns of ``model`` as ``table`` spells them, or None if it was fitted on an array."""
    recorded = _get_feature_names(model)
    if recorded is None:
        return None
    # Boosting libraries store names as text, and LightGBM replaces their spaces.
    columns = {str(column): column for column in table}
    if is_from_package(unwrap_estimator(model)[1], "lightgbm"):
        columns = {name.replace(" ", "_"): column for name, column in columns.items()} | columns
    return [name if name in table else columns.get(str(name), name) for name in recorded]


def _get_feature_names(model: Any) -> list[Hashable] | None:
    steps, final = unwrap_estimator(model)
    if steps or not is_from_package(final, "xgboost", "lightgbm", "catboost"):
        names = getattr(model, "feature_names_in_", None)
        return None if names is None else list(names)
    require_fitted(final)
    is_wrapper = isinstance(final, BaseEstimator)
    if is_from_package(final, "xgboost"):
        return (final.get_booster() if is_wrapper else final).feature_names
    if is_from_package(final, "catboost"):
        names = final.feature_names_
        placeholder = "{}"
    else:
        names = (final.booster_ if is_wrapper else final).feature_name()
        placeholder = "Column_{}"
    return None if names == [placeholder.format(index) for index in range(len(names))] else names
