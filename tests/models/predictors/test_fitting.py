"""``fit_any`` prepares a model's input, and records its patients."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.preprocessing import OneHotEncoder
from xgboost import XGBRegressor

from tests.models.predictors.cohorts import HORIZON, TEST, TRAIN, compute_concordance, make_cohort
from yatsurv_core import (
    Cohort,
    CoxSurvival,
    YatSurvival,
    fit_any,
    make_outcome,
    twin_fidelity,
    validate,
    validation_report,
)
from yatsurv_core.models.loading import deserialize_model
from yatsurv_core.models.state import serialize_model

BOOSTER = XGBRegressor(objective="survival:cox", n_estimators=5, max_depth=2, n_jobs=1)
MIXED = replace(
    TRAIN,
    X=TRAIN.X.assign(
        noise=TRAIN.X["noise"].mask(TRAIN.X.index % 7 == 0),
        stage=pd.Categorical(np.resize(["I", "II", None], len(TRAIN))),
        grade=pd.Categorical(np.resize([1, 2, 3, 4], len(TRAIN))),
    ),
)


def test_the_training_patients_are_recognised_in_whole_or_in_part():
    predictor = fit_any(BOOSTER, TRAIN)
    assert validate(predictor, TRAIN, HORIZON, n_bootstrap=0).overlap == "all"
    assert predictor.classify_overlap(TRAIN.subset(slice(20))) == "part"
    assert predictor.classify_overlap(TEST) == "none"


def test_they_are_recognised_after_float32_and_csv_storage():
    table = MIXED.to_frame()[::-1].astype({"age": "float32", "time": "float32"})
    table = pd.read_csv(io.StringIO(table.to_csv(index=False)))
    stored = Cohort("stored", table[MIXED.X.columns[::-1]], make_outcome(table["time"], table["event"]))
    assert fit_any(BOOSTER, MIXED).classify_overlap(stored) == "all"


def test_they_are_recognised_where_events_compete():
    competing = TRAIN.event & (TRAIN.X.index % 3 == 0)
    cohort = replace(TRAIN, y=make_outcome(TRAIN.time, TRAIN.event & ~competing, competing=competing))
    assert fit_any(BOOSTER, cohort).classify_overlap(cohort.subset(slice(100))) == "part"


def test_overlap_is_unknown_where_new_patients_often_repeat_a_record():
    train, test = (
        Cohort("discrete", cohort.X.round(), make_outcome(np.ceil(cohort.time / 100), cohort.event))
        for cohort in (make_cohort(2), make_cohort(3))
    )
    assert fit_any(BOOSTER, train).classify_overlap(test) == "unknown"


def test_a_model_fitted_elsewhere_has_an_unknown_overlap_in_the_report_and_for_its_twin():
    model = XGBRegressor(**BOOSTER.get_params()).fit(TEST.X, np.where(TEST.event, TEST.time, -TEST.time))
    result = validate(model, TEST, HORIZON, n_bootstrap=0)
    assert result.overlap == "unknown"
    assert "It is not known whether these patients trained" in validation_report(result, model, TEST)
    twin = YatSurvival(4, teacher=FrozenEstimator(model)).fit(TRAIN.X, TRAIN.y)
    assert "may have trained it or its teacher" in twin_fidelity(twin, TEST, n_bootstrap=0).verdict()
    assert validate(twin, TEST, HORIZON, n_bootstrap=0).overlap == "unknown"
    loaded = deserialize_model(serialize_model(deserialize_model(serialize_model(twin))))
    assert validate(loaded, TEST, HORIZON, n_bootstrap=0).overlap == "unknown"


def test_a_twin_is_apparent_on_patients_who_trained_only_its_teacher():
    twin = YatSurvival(4, teacher=fit_any(BOOSTER, TEST)).fit(TRAIN.X, TRAIN.y)
    assert validate(twin, TEST, HORIZON, n_bootstrap=0).apparent
    assert validate(twin, make_cohort(2), HORIZON, n_bootstrap=0).overlap == "none"


@pytest.mark.parametrize(
    "model",
    [CoxSurvival(), CoxPHSurvivalAnalysis(), make_pipeline(StandardScaler(), CoxPHSurvivalAnalysis())],
    ids=["native", "scikit-survival", "pipeline"],
)
def test_a_refit_uses_only_the_columns_of_the_earlier_fit(model):
    model.fit(TRAIN.X[["noise"]], TRAIN.y)
    assert fit_any(model, TRAIN).feature_names == ["noise"]
    result = validate(model, TRAIN, HORIZON, internal="folds", n_refits=10, n_bootstrap=0, subgroups=[])
    assert result.metrics["harrell_c"].value < 0.6


@pytest.mark.parametrize("step", [StandardScaler(), SimpleImputer(), OneHotEncoder()], ids=str)
def test_a_pipeline_with_no_step_for_text_or_missing_values_is_given_numbers(step):
    expected = compute_concordance(fit_any(CoxPHSurvivalAnalysis(), MIXED), MIXED)
    predictor = fit_any(make_pipeline(step, CoxPHSurvivalAnalysis()), MIXED)
    assert compute_concordance(predictor, MIXED) == pytest.approx(expected)


def test_a_pipelines_own_imputer_sees_the_missing_values():
    cohort = replace(MIXED, X=MIXED.X[["age", "noise"]])
    pipeline = make_pipeline(SimpleImputer(strategy="constant", fill_value=9), CoxPHSurvivalAnalysis())
    risk = fit_any(pipeline, cohort).forecast(cohort.X, np.empty(0)).risk
    np.testing.assert_allclose(risk, pipeline.fit(cohort.X, cohort.y).predict(cohort.X))


def test_a_pipelines_error_is_raised_and_not_retried_on_other_columns():
    pipeline = make_pipeline(make_column_transformer((StandardScaler(), [0, 1])), CoxPHSurvivalAnalysis())
    with pytest.raises(ValueError, match="NaN"):
        fit_any(pipeline, MIXED)
