"""XGBoost's survival objectives, through its scikit-learn interface and as a native Booster."""

from dataclasses import replace

import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.models.predictors.cohorts import HORIZON, TEST, TRAIN, compute_concordance, run_one_split
from yatsurv_core import InputError, declare_predictions, fit_any, make_outcome, validate
from yatsurv_core.models.predictors import can_refit, make_predictor

OBJECTIVES = ["survival:cox", "survival:aft"]


def make_matrix(cohort, X=None):
    return xgboost.DMatrix(
        cohort.X if X is None else X,
        np.where(cohort.event, cohort.time, -cohort.time),
        label_lower_bound=cohort.time,
        label_upper_bound=np.where(cohort.event, cohort.time, np.inf),
    )


def train_booster(objective, X=None, **parameters):
    parameters |= {"objective": objective, "max_depth": 2, "nthread": 1}
    return xgboost.train(parameters, make_matrix(TRAIN, X), 15)


def make_regressor(objective, **parameters):
    return xgboost.XGBRegressor(objective=objective, n_estimators=15, max_depth=2, n_jobs=1, **parameters)


def load_estimator(estimator_class, booster):
    estimator = estimator_class()
    estimator.load_model(booster.save_raw())
    return estimator


def compute_expected_risk(booster, objective):
    margin = booster.predict(make_matrix(TEST), output_margin=True)
    return margin if objective == "survival:cox" else -margin


def predict_risk(model, X=TEST.X):
    return make_predictor(model, X).forecast(X, np.empty(0)).risk


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_every_form_of_one_model_gives_the_same_risks(objective):
    booster = train_booster(objective)
    expected = compute_expected_risk(booster, objective)
    reordered = TEST.X.assign(other=1.0)[["other", "noise", "age"]]
    for model in (
        booster,
        *(
            load_estimator(estimator_class, booster)
            for estimator_class in (xgboost.XGBModel, xgboost.XGBRegressor)
        ),
    ):
        assert_allclose(predict_risk(model, reordered), expected, atol=1e-6)
        assert compute_concordance(model) > 0.65
    assert_allclose(predict_risk(fit_any(make_regressor(objective), TRAIN)), expected, atol=1e-5)


@pytest.mark.parametrize("distribution", ["normal", "logistic", "extreme"])
def test_aft_curves_give_xgboosts_own_likelihood(distribution):
    parameters = {"aft_loss_distribution": distribution, "aft_loss_distribution_scale": 1.3}
    booster = train_booster("survival:aft", **parameters)
    loaded = load_estimator(xgboost.XGBRegressor, booster)
    # After training, XGBoost evaluates its metric with a scale of 1 until the parameters are set again.
    booster.set_param(parameters)
    censored = replace(TEST, y=make_outcome(np.full(len(TEST), HORIZON), np.zeros(len(TEST), bool)))
    expected = float(booster.eval(make_matrix(censored)).rpartition(":")[2])
    hazard = make_predictor(loaded, TEST.X).forecast(TEST.X, np.array([0.0, HORIZON])).cumulative_hazard
    assert not hazard[:, 0].any()
    assert hazard[:, 1].mean() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_brackets_in_a_column_name_do_not_change_a_trial(objective, in_pipeline):
    model = make_regressor(objective)
    if in_pipeline:
        model = make_pipeline(StandardScaler().set_output(transform="pandas"), model)
    renamed = replace(TRAIN, X=TRAIN.X.set_axis(["age [years]", "noise < 3"], axis=1))
    trial = run_one_split(model, renamed)
    assert trial.estimate("model").value == run_one_split(model).estimate("model").value
    assert trial.estimate("model", "integrated_brier").value < 0.25


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_a_search_chooses_by_concordance(objective, in_pipeline):
    model = make_regressor(objective)
    grid = {"learning_rate": [0.0, 0.3]}
    if in_pipeline:
        model = make_pipeline(StandardScaler(), model)
        grid = {"xgbregressor__learning_rate": [0.0, 0.3]}
    search = GridSearchCV(model, grid, cv=2)
    expected = compute_expected_risk(train_booster(objective), objective)
    assert np.corrcoef(predict_risk(fit_any(search, TRAIN)), expected)[0, 1] > 0.99
    assert search.scoring is None


def test_aft_takes_a_time_of_zero():
    cohort = replace(TRAIN, y=make_outcome(TRAIN.time - TRAIN.time.min(), TRAIN.event))
    assert compute_concordance(fit_any(make_regressor("survival:aft"), cohort)) > 0.65


def test_aft_can_be_validated_internally():
    result = validate(
        make_regressor("survival:aft"), TRAIN, HORIZON, internal="folds", n_refits=10, n_bootstrap=0
    )
    assert 0.65 < result.metrics["harrell_c"].value < result.internal.apparent["harrell_c"].value


def test_a_loaded_estimator_is_not_refitted_with_default_hyperparameters():
    booster = train_booster("survival:cox")
    loaded = load_estimator(xgboost.XGBRegressor, booster)
    assert_allclose(predict_risk(fit_any(loaded, TEST)), compute_expected_risk(booster, "survival:cox"))
    signed_times = np.where(TRAIN.event, TRAIN.time, -TRAIN.time)
    assert can_refit(xgboost.XGBRegressor(objective="survival:cox", n_jobs=1).fit(TRAIN.X, signed_times))


def test_a_booster_trained_on_an_array_needs_exactly_its_columns():
    booster = train_booster("survival:cox", TRAIN.X.to_numpy())
    assert compute_concordance(booster, replace(TEST, X=TEST.X.add_suffix(" [cm]"))) > 0.65
    with pytest.raises(InputError, match="trained on 2 columns, but the table has 1"):
        compute_concordance(booster, replace(TEST, X=TEST.X[["age"]]))


def test_another_objective_must_be_declared():
    parameters = {"objective": "reg:gamma", "max_depth": 2, "nthread": 1}
    booster = xgboost.train(parameters, xgboost.DMatrix(TRAIN.X, TRAIN.time), 10)
    with pytest.raises(InputError, match="could be risks or times"):
        compute_concordance(booster)
    assert compute_concordance(declare_predictions(booster, "time")) > 0.6
