"""The pages call patients held out only where the model is known not to have been trained on them."""

from dataclasses import replace

import numpy as np
import pytest
from lifelines import CoxPHFitter
from sklearn.frozen import FrozenEstimator
from xgboost import XGBRegressor

from tests.app.pages import get_page_text, open_page
from tests.models.predictors.cohorts import make_cohort
from yatsurv_app.state import model_registry
from yatsurv_core import CoxSurvival, InputError, YatSurvival, declare_predictions, fit_any, split_cohort

COHORT = make_cohort(0, 200)
TRAIN, TEST = split_cohort(COHORT, 0)


@pytest.fixture(autouse=True)
def reset_startup_config(monkeypatch):
    monkeypatch.setattr(model_registry, "startup_config", None)


def make_booster():
    return XGBRegressor(objective="survival:cox", n_estimators=10, max_depth=2, n_jobs=1)


def fit_booster_elsewhere(cohort):
    return make_booster().fit(cohort.X, np.where(cohort.event, cohort.time, -cohort.time))


def get_all_text(app):
    assert not app.error
    return get_page_text(app) + "".join(chart.proto.spec for chart in app.get("plotly_chart"))


MODELS = {
    "external, everyone": (lambda: fit_booster_elsewhere(COHORT), "unknown"),
    "external, training part": (lambda: fit_booster_elsewhere(TRAIN), "unknown"),
    "function": (lambda: lambda rows: rows["age"], "unknown"),
    "fit_any, everyone": (lambda: fit_any(make_booster(), COHORT), "part"),
    "fit_any, training part": (lambda: fit_any(make_booster(), TRAIN), "none"),
    "unfitted": (make_booster, "none"),
    "unfitted lifelines": (CoxPHFitter, "none"),
    "lifelines, everyone": (lambda: CoxPHFitter().fit(COHORT.to_frame(), "time", "event"), "all"),
    "lifelines, training part": (lambda: CoxPHFitter().fit(TRAIN.to_frame(), "time", "event"), "none"),
    "native, training part": (lambda: CoxSurvival().fit(TRAIN.X, TRAIN.y), "none"),
    "twin of an external model": (
        lambda: YatSurvival(4, teacher=FrozenEstimator(fit_booster_elsewhere(COHORT))).fit(TRAIN.X, TRAIN.y),
        "unknown",
    ),
    "native, another split": (lambda: CoxSurvival().fit(COHORT.X[:150], COHORT.y[:150]), "unknown"),
}


@pytest.mark.parametrize("name", MODELS)
def test_overlap_with_the_test_patients(name):
    make_model, expected = MODELS[name]
    model_registry.set_startup_config(COHORT, {"model": make_model()}, TEST)
    config = model_registry.startup_config
    (entry,) = config.models
    assert entry.classify_test_overlap(config.cohort, *config.train_test) == expected


@pytest.mark.parametrize("page", ["validate", "explain", "machines"])
def test_an_unknown_overlap_is_stated_and_never_called_held_out(page):
    model_registry.set_startup_config(COHORT, {"XGBoost": fit_booster_elsewhere(COHORT)}, TEST)
    text = get_all_text(open_page(page))
    assert "It is not known whether" in text
    assert "held-out patients" not in text


def test_a_twin_inherits_its_teachers_unknown_overlap():
    model_registry.set_startup_config(COHORT, {"XGBoost": fit_booster_elsewhere(COHORT)}, TEST)
    text = get_all_text(open_page("shift", twin="given-1"))
    assert "It is not known whether its teacher model was trained on them" in text
    assert "held-out patients" not in text


def test_a_model_that_show_trained_is_captioned_so():
    model_registry.set_startup_config(COHORT, {"XGBoost": make_booster()}, TEST)
    text = get_all_text(open_page("explain"))
    assert "XGBoost was trained here on 140 other patients" in text
    assert "as it was given" not in text


def test_a_column_of_times_must_be_declared_and_is_then_no_covariate():
    cohort = replace(COHORT, X=COHORT.X.assign(median=np.exp(-COHORT.X["age"])))
    with pytest.raises(InputError, match="in reverse"):
        model_registry.set_startup_config(cohort, {"model": "median"})
    model_registry.set_startup_config(cohort, {"model": declare_predictions("median", "time")})
    assert "median" not in model_registry.startup_config.cohort.X
