"""The survival objectives of XGBoost and CatBoost: their direction, labels and curves."""

import json
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from yatsurv_core.exceptions import InputError
from yatsurv_core.frames import Covariates, has_column_names, to_data_frame
from yatsurv_core.metrics import Concordance
from yatsurv_core.survival import Outcome

from .declaration import PredictionKind
from .inspection import (
    Step,
    get_final_estimator,
    get_fitted_state,
    is_from_package,
    is_meta_estimator,
    unwrap_estimator,
)
from .sklearn import SklearnPredictor

type Objective = Literal["cox", "aft"]

_OBJECTIVES: dict[str, Objective] = {
    "survival:cox": "cox",
    "survival:aft": "aft",
    "Cox": "cox",
    "SurvivalAft": "aft",
}
# XGBoost's name for the distribution of the error in log time.
_AFT_DISTRIBUTIONS = {"normal": stats.norm, "logistic": stats.logistic, "extreme": stats.gumbel_l}


def get_survival_objective(model: Any) -> Objective | None:
    """Return the objective of an XGBoost or CatBoost model, fitted or not, or None if it is not one of survival."""
    name = ""
    if is_from_package(model, "xgboost"):
        is_unfitted = get_fitted_state(model) is False
        name = str(model.objective) if is_unfitted else _get_xgboost_objective(model)["name"]
    elif is_from_package(model, "catboost"):
        parameters = model.get_all_params() if model.is_fitted() else model.get_params()
        name = str(parameters.get("loss_function") or parameters.get("objective")).partition(":")[0]
    return _OBJECTIVES.get(name)


def has_lost_parameters(model: Any) -> bool:
    """Return whether ``model`` is an XGBoost estimator whose trees, but not hyperparameters, came from a file."""
    if not (is_from_package(model, "xgboost") and get_fitted_state(model)):
        return False
    # Only ``load_model`` sets ``base_score`` to a list.
    return model.n_estimators is None and isinstance(model.base_score, list)


class BoosterPredictor(SklearnPredictor):
    """Risk is the margin, negated if it increases with time, as under AFT. XGBoost's AFT has curves."""

    def __init__(
        self, model: Any, X: Covariates, steps: Iterable[Step] = (), kind: PredictionKind | None = None
    ) -> None:
        self._objective = get_survival_objective(unwrap_estimator(model)[1])
        super().__init__(model, X, steps, kind)

    def _get_known_kind(self) -> PredictionKind | None:
        if self._objective is None:
            return None
        return "risk" if self._objective == "cox" else "time"

    def _has_log_hazard_score(self) -> bool:
        return self._objective == "cox"

    def _find_curves(self, first_row: Any, first_risk: float) -> None:
        if self._objective == "aft" and is_from_package(self._final, "xgboost"):
            parameters = _get_xgboost_objective(self._final)["aft_loss_param"]
            self._distribution = parameters["aft_loss_distribution"]
            self._scale = float(parameters["aft_loss_distribution_scale"])
        else:
            self.unavailable_reason = f"This {self.label} gives risks but no curves."

    def _predict_score(self, table: Any) -> np.ndarray:
        return _predict_margin(self._final, table)

    def _predict_survival(self, table: Any, times: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore", over="ignore"):
            errors = (np.log(times) - self._predict_score(table)[:, None]) / self._scale
            return _AFT_DISTRIBUTIONS[self._distribution].sf(errors)


def fit_booster(model: Any, table: Any, outcome: Outcome) -> Any:
    """Fit an unfitted booster, or a pipeline or search around one, and return it. ``model`` is modified."""
    labels = _make_labels(get_final_estimator(model), outcome)
    model = _adapt_for_fit(model)
    model.fit(table, labels)
    return model


def _make_labels(booster: Any, outcome: Outcome) -> np.ndarray:
    """Return times that are negative if censored; for CatBoost's AFT, lower and upper bounds."""
    if get_survival_objective(booster) == "cox":
        # Ranks are positive, so they can carry a sign, and they stay distinct in float32.
        ranks = outcome.timeline[1] + 1.0
        return np.where(outcome.event, ranks, -ranks)
    # A time of 0 has no logarithm.
    times = np.maximum(outcome.time, outcome.time[outcome.time > 0].min(initial=np.inf) / 2)
    if is_from_package(booster, "catboost"):
        return np.column_stack([times, np.where(outcome.event, times, -1)])
    return np.where(outcome.event, times, -times)


def _adapt_for_fit(model: Any) -> Any:
    if isinstance(model, Pipeline):
        *transforms, (name, last) = model.steps
        if is_from_package(get_final_estimator(last), "xgboost"):
            transforms.append(("rename_columns_for_xgboost", FunctionTransformer(_rename_columns)))
        model.steps = [*transforms, (name, _adapt_for_fit(last))]
    elif is_meta_estimator(model):
        model.estimator = _adapt_for_fit(model.estimator)
        # The default score of a regressor is the R² of the signed times, which says nothing of its ranking.
        if model.get_params(deep=False).get("scoring", "") is None:
            model.scoring = _score_concordance
    elif is_from_package(model, "catboost"):
        model.set_params(allow_writing_files=False)
    elif get_survival_objective(model) == "aft":
        from .xgboost_aft import AftRegressor

        return AftRegressor.from_estimator(model)
    return model


def _rename_columns(table: Any) -> Any:
    """Return ``table`` with names by position. XGBoost rejects a name that contains ``[``, ``]`` or ``<``."""
    if not has_column_names(table):
        return table
    frame = to_data_frame(table)
    return frame.set_axis([f"x{index}" for index in range(frame.shape[1])], axis=1)


def _score_concordance(estimator: Any, table: Any, labels: np.ndarray) -> float:
    """Return Harrell's C of a fitted candidate of a search, on labels from ``_make_labels``."""
    steps, booster = unwrap_estimator(estimator)
    for step in steps:
        table = step(table)
    margin = _predict_margin(booster, table)
    risk = margin if get_survival_objective(booster) == "cox" else -margin
    columns = labels.reshape(len(labels), -1)
    return Concordance(Outcome.of(np.abs(columns[:, 0]), columns[:, -1] > 0), risk).value


def _predict_margin(booster: Any, table: Any) -> np.ndarray:
    """Return the log relative hazard of a Cox objective, or the log time of an AFT one."""
    if is_from_package(booster, "catboost"):
        margin = booster.predict(table, prediction_type="RawFormulaVal")
    elif isinstance(booster, BaseEstimator):
        margin = booster.predict(table, output_margin=True)
    else:
        margin = booster.predict(_make_dmatrix(booster, table), output_margin=True)
    return np.asarray(margin, dtype=np.float64)


def _make_dmatrix(booster: Any, table: Any) -> Any:
    """Return ``table`` as the input of a native XGBoost ``Booster``."""
    from xgboost import DMatrix

    # A Booster would treat absent trailing columns as missing values.
    if table.shape[1] != booster.num_features():
        raise InputError(
            f"This Booster was trained on {booster.num_features()} columns, but the table has {table.shape[1]}. "
            "Give it the training columns in their order, or train it on a DataFrame, whose names it records."
        )
    return DMatrix(table, feature_names=booster.feature_names, enable_categorical=True)


def _get_xgboost_objective(model: Any) -> dict[str, Any]:
    booster = model.get_booster() if isinstance(model, BaseEstimator) else model
    return json.loads(booster.save_config())["learner"]["objective"]
