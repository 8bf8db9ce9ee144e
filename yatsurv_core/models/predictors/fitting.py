"""Train a fresh copy of any model on a cohort."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder
from sklearn.utils import get_tags

from yatsurv_core.cohorts import Cohort
from yatsurv_core.exceptions import UnsupportedDesignError
from yatsurv_core.models.base import SurvivalModel
from yatsurv_core.models.competing_risks import CauseSpecificHazards
from yatsurv_core.models.designs import check_design_support
from yatsurv_core.preprocessing import fit_encoder
from yatsurv_core.survival import CLUSTERS, COMPETING, BaselineHazard, Outcome, make_outcome

from .base import Predictor
from .boosters import BoosterPredictor, fit_booster, get_survival_objective, has_lost_parameters
from .declaration import DeclaredModel, PredictionKind, check_direction, split_declaration
from .designs import CompetingRisksPredictor
from .factory import is_general_estimator, make_estimator_predictor, make_predictor
from .inspection import (
    Step,
    get_final_estimator,
    get_fitted_state,
    is_from_package,
    is_meta_estimator,
    match_feature_names,
)
from .sklearn import SklearnPredictor
from .training_rows import TrainingRows

FIXED_MODEL_WARNING = (
    "It cannot be fitted again, so it is used as it came. If it was trained on these patients, its metrics are "
    "optimistically biased."
)
# These steps select columns by name or encode text, so they are written for the original table.
_TABLE_TRANSFORMERS = (
    ColumnTransformer,
    FeatureUnion,
    FunctionTransformer,
    OneHotEncoder,
    OrdinalEncoder,
    TargetEncoder,
)


def can_refit(model: Any) -> bool:
    """Return whether ``fit_any`` trains ``model``. If not, it returns the predictor of ``model`` as it is."""
    model = split_declaration(model)[0]
    if not hasattr(model, "fit") or isinstance(model, FrozenEstimator | type):
        return False
    final = get_final_estimator(model)
    return not (is_general_estimator(final) or has_lost_parameters(final))


def fit_any(model: Any, cohort: Cohort, seed: int = 0) -> Predictor:
    """Train a fresh copy of ``model`` on these patients, and record them so that they are recognised later.

    A bare external estimator is given numbers: missing values filled and categories as dummies, learned from
    these rows. So is a pipeline that has no step for the table's text or missing values. Any other pipeline,
    and a lifelines formula, gets the original columns. A fitted model keeps the columns of its earlier fit.

    Parameters
    ----------
    model : estimator, pipeline, search or lifelines fitter
        It is not modified. One that cannot be refitted, such as a function, is used as it is.
    cohort : Cohort
        The training patients.
    seed : int
        Replaces any ``random_state`` that is None.

    Returns
    -------
    Predictor
        What ``validate``, ``Explainer`` and ``show`` take.
    """
    if not can_refit(model):
        return make_predictor(model, cohort.X)
    estimator, kind = split_declaration(model)
    cohort = select_fitted_columns(estimator, cohort)
    if cohort.outcome.design and not _is_native(estimator):
        predictor = _fit_per_cause(model, cohort, seed)
    elif is_from_package(estimator, "lifelines"):
        from .lifelines_refit import fit_lifelines

        predictor = fit_lifelines(estimator, cohort)
    else:
        predictor = _fit_estimator(_clone_with_seed(estimator, seed), cohort, kind)
    if predictor.training is None:
        predictor.causes = cohort.causes if predictor.has_competing_risks else ()
        predictor.design = cohort.outcome.design
        predictor.training_rows = TrainingRows.from_cohort(cohort, predictor.feature_names)
    return predictor


def select_fitted_columns(model: Any, cohort: Cohort) -> Cohort:
    """Return ``cohort`` with only its strata and the columns of the model's earlier fit, if it has all of those."""
    names = match_feature_names(model, cohort.X) if get_fitted_state(model) else None
    if names is None or not set(names) <= set(cohort.X):
        return cohort
    strata = [cohort.outcome.stratified_by] if cohort.outcome.stratified_by else []
    return replace(cohort, X=cohort.X[list(dict.fromkeys([*names, *strata]))])


def _is_native(model: Any) -> bool:
    """Return whether ``model`` is one of this library's, or a search over one."""
    return isinstance(model.estimator if is_meta_estimator(model) else model, SurvivalModel)


def _clone_with_seed(model: Any, seed: int) -> Any:
    model = clone(model, safe=False)
    parameters = model.get_params() if hasattr(model, "get_params") else {}
    unseeded = [name for name, value in parameters.items() if name.endswith("random_state") and value is None]
    if unseeded:
        model.set_params(**dict.fromkeys(unseeded, seed))
    return model


def _fit_per_cause(model: Any, cohort: Cohort, seed: int) -> Predictor:
    outcome = cohort.outcome
    label = type(get_final_estimator(split_declaration(model)[0])).__name__
    check_design_support(label, (COMPETING, CLUSTERS), outcome)

    def fit_cause(cause: int, cause_outcome: Outcome) -> Any:
        y = make_outcome(cause_outcome.time, cause_outcome.event)
        return fit_any(model, replace(cohort, y=y, causes=()), seed)

    hazards = CauseSpecificHazards.fit(outcome, fit_cause)
    if not hazards.competing_models:
        return hazards.models[1]
    if not hazards.models[1].has_curves:
        raise UnsupportedDesignError(
            f"The {label} model has no hazards, from which a cumulative incidence could be made."
        )
    return CompetingRisksPredictor(hazards)


def _fit_estimator(model: Any, cohort: Cohort, kind: PredictionKind | None) -> Predictor:
    steps: list[Step] = []
    table = cohort.X
    if _needs_encoding(model, table):
        steps.append(fit_encoder(table, "none", wide=True).transform_to_frame)
        table = steps[0](table)
    label = type(get_final_estimator(model)).__name__
    if get_survival_objective(get_final_estimator(model)):
        model = fit_booster(model, table, cohort.outcome)
    else:
        model.fit(table, cohort.y)
    if steps:
        predictor: Predictor = make_estimator_predictor(model, cohort.X, steps, kind)
    else:
        predictor = make_predictor(DeclaredModel(model, kind) if kind else model, cohort.X)
    if isinstance(predictor, BoosterPredictor):
        predictor.label = label
        predictor.follow_up = float(cohort.time.max())
    if isinstance(predictor, SklearnPredictor) and predictor.is_proportional and not predictor.has_curves:
        risk = predictor.forecast(cohort.X, np.empty(0)).risk
        predictor.set_baseline(BaselineHazard.from_risk(cohort.outcome, risk, "efron"))
    check_direction(predictor, cohort)
    return predictor


def _needs_encoding(model: Any, table: pd.DataFrame) -> bool:
    """Return whether ``model`` must be given ``table`` as complete numeric columns named by position."""
    if _is_native(model):
        return False
    steps = _list_steps(model)
    if len(steps) > 1:
        return _needs_pipeline_encoding(steps, table)
    if is_from_package(steps[0], "catboost") and steps[0].get_params().get("cat_features"):
        return False
    has_text = any(dtype.kind not in "iuf" for dtype in table.dtypes)
    return has_text or bool(table.isna().any(axis=None)) or is_from_package(steps[0], "xgboost")


def _needs_pipeline_encoding(steps: list[Any], table: pd.DataFrame) -> bool:
    """Return whether text or missing values in ``table`` would reach one of ``steps`` that cannot read them."""
    has_text = any(dtype.kind not in "iufb" for dtype in table.dtypes)
    has_missing = bool(table.isna().any(axis=None))
    for step in steps:
        if isinstance(step, (SurvivalModel, *_TABLE_TRANSFORMERS)) or not _has_reliable_tags(step):
            return False
        if is_from_package(step, "xgboost") and step.enable_categorical:
            return any(dtype.kind not in "iufb" and dtype != "category" for dtype in table.dtypes)
        if type(step).__module__ == "sksurv.preprocessing":
            has_text = False
        elif isinstance(step, SimpleImputer) and step.strategy in ("most_frequent", "constant"):
            has_missing = False
        elif has_text or (has_missing and not get_tags(step).input_tags.allow_nan):
            return True
        elif type(step).__module__.startswith("sklearn.impute."):
            has_missing = False
    return False


def _has_reliable_tags(step: Any) -> bool:
    """Return whether ``step`` is a library's own estimator. A user's class inherits tags that may not describe it."""
    package = type(step).__module__.partition(".")[0]
    return isinstance(step, BaseEstimator) and package in ("sklearn", "sksurv", "xgboost")


def _list_steps(model: Any) -> list[Any]:
    """Return the estimators that a table passes through, in order, inside all pipelines and searches."""
    if isinstance(model, Pipeline):
        return [
            inner
            for _, step in model.steps
            if step not in (None, "passthrough")
            for inner in _list_steps(step)
        ]
    if is_meta_estimator(model) and not hasattr(model, "transform"):
        return _list_steps(model.estimator)
    return [model]
