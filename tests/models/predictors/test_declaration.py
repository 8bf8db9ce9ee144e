"""Predictions are scored in their true direction, or the user is asked for it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.linear_model import IPCRidge

from tests.models.predictors.cohorts import HORIZON, TEST, TRAIN, compute_concordance, run_one_split
from yatsurv_app.cli import main
from yatsurv_core import (
    Explainer,
    InputError,
    YatSurvival,
    declare_predictions,
    fit_any,
    read_predictions,
    run_trial,
    validate,
)

EXPECTED = compute_concordance(TEST.X["age"])


def predict_time(rows):
    return 100 * np.exp(-rows["age"])


class TimeEstimator:
    def fit(self, X, y):
        self.slope_ = np.polyfit(X["age"], np.log(y["time"]), 1)[0]
        return self

    def predict(self, X):
        return np.exp(self.slope_ * X["age"])


class RiskEstimator(TimeEstimator):
    def predict(self, X):
        return -super().predict(X)


def fit_regression():
    return make_pipeline(StandardScaler(), LinearRegression()).fit(TRAIN.X[["age"]], np.log(TRAIN.time))


TIME_MODELS = {
    "function": lambda: predict_time,
    "series": lambda: predict_time(TEST.X),
    "array": lambda: predict_time(TEST.X).to_numpy(),
    "times below 1": lambda: predict_time(TEST.X) / 1e6,
    "plain class": lambda: TimeEstimator().fit(TRAIN.X, TRAIN.y),
    "regressor": fit_regression,
}


@pytest.mark.parametrize("name", TIME_MODELS)
def test_undeclared_times_are_rejected_and_declared_ones_are_scored_as_their_risk(name):
    model = TIME_MODELS[name]()
    with pytest.raises(InputError, match=r'declare_predictions\(\w+, "time"\)'):
        compute_concordance(model)
    declared = declare_predictions(model, "time")
    assert compute_concordance(declared) == pytest.approx(EXPECTED)
    assert validate(declared, TEST, HORIZON, n_bootstrap=0).calibration is None
    expected_in_trial = run_one_split(TEST.X["age"], TEST).estimate("model").value
    assert run_one_split(declared, TEST).estimate("model").value == pytest.approx(expected_in_trial)


def test_a_trial_rejects_undeclared_times():
    with pytest.raises(InputError, match="in reverse"):
        run_one_split(predict_time)
    with pytest.raises(InputError, match="in reverse"):
        fit_any(TimeEstimator(), TRAIN)


def test_a_plain_class_that_predicts_risks_needs_no_declaration():
    assert compute_concordance(RiskEstimator().fit(TRAIN.X, TRAIN.y)) == pytest.approx(EXPECTED)
    assert run_one_split(RiskEstimator()).estimate("model").value > 0.7


def test_a_declared_risk_is_scored_even_if_it_ranks_in_reverse():
    assert compute_concordance(declare_predictions(predict_time, "risk")) == pytest.approx(1 - EXPECTED)


def test_a_random_score_is_not_taken_for_a_time():
    generator = np.random.default_rng(0)
    concordances = [compute_concordance(generator.normal(size=len(TEST))) for _ in range(20)]
    assert min(concordances) < 0.5


def test_a_declared_column_is_no_covariate_of_the_other_models():
    cohort = replace(TEST, X=TEST.X.assign(oracle=TEST.time))
    oracle = declare_predictions("oracle", "time")
    trial = run_trial(cohort, ["cox", oracle], seeds=1, n_bootstrap=0, n_jobs=1)
    assert trial.estimate("oracle").value == 1
    assert trial.estimate("cox").value == run_one_split("cox", TEST).estimate("model").value
    options = {"refit_cox": True, "n_bootstrap": 0}
    results = [
        validate(oracle, cohort, HORIZON, **options),
        validate(TEST.X["age"], TEST, HORIZON, **options),
    ]
    rival_aucs = [result.rivals["Cox refitted here"].metrics["auc"].value for result in results]
    assert rival_aucs[0] == rival_aucs[1]


def test_a_declared_estimator_can_be_validated_internally_explained_and_mimicked():
    model = declare_predictions(TimeEstimator(), "time")
    result = validate(model, TRAIN, HORIZON, internal="folds", n_refits=10, n_bootstrap=0, subgroups=[])
    assert result.metrics["harrell_c"].value > 0.7
    assert (
        Explainer(fit_any(model, TRAIN), TEST.X, TEST.y).performance(n_bootstrap=0).concordance[0].value > 0.7
    )
    assert YatSurvival(4, teacher=model).fit(TRAIN.X, TRAIN.y).score(TEST.X, TEST.y) > 0.7


def test_a_declaration_that_contradicts_the_library_or_the_column_name_is_rejected():
    with pytest.raises(InputError, match="predicts a time"):
        compute_concordance(declare_predictions(IPCRidge().fit(TRAIN.X, TRAIN.y), "risk"))
    with pytest.raises(InputError, match="holds a risk"):
        compute_concordance(declare_predictions(TEST.X["age"].rename("risk"), "time"))
    with pytest.raises(InputError, match="kind must be"):
        declare_predictions(predict_time, "hazard")


def test_an_unfitted_regressor_is_rejected_before_a_trial_starts():
    with pytest.raises(InputError, match="Fit it yourself"):
        run_one_split(LinearRegression())


def test_a_classifier_is_rejected_and_works_inside_a_function():
    classifier = LogisticRegression().fit(TRAIN.X[["age"]], TRAIN.time < HORIZON)
    with pytest.raises(InputError, match="wrapped in a function"):
        compute_concordance(classifier)
    function = declare_predictions(lambda rows: classifier.predict_proba(rows[["age"]])[:, 1], "risk")
    assert compute_concordance(function) == pytest.approx(EXPECTED)


def test_a_file_states_its_direction_in_its_header(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    TEST.to_frame().rename_axis("id").to_csv("cohort.csv")
    arguments = ["validate", "times.csv", "cohort.csv", "--time", "time", "--event", "event", "--id", "id"]
    arguments += ["--horizon", "50", "--resamples", "0"]
    times = predict_time(TEST.X).rename_axis("id")

    times.rename("median").to_csv("times.csv")
    assert main(arguments) != 0
    assert "Name the column predicted_time" in capsys.readouterr().err
    cohort = replace(TEST, X=TEST.X.rename_axis("id"))
    declared = declare_predictions(read_predictions("times.csv", cohort), "time")
    assert compute_concordance(declared, cohort) == pytest.approx(EXPECTED)

    times.rename("Predicted time").to_csv("times.csv")
    assert main(arguments) == 0
    assert f"concordance is {EXPECTED:.2f}" in " ".join(capsys.readouterr().out.split())


def test_a_survival_probability_is_rejected_until_its_column_says_so():
    survival = np.exp(-HORIZON / predict_time(TEST.X))
    with pytest.raises(InputError, match="survival_at_365"):
        compute_concordance(survival)
    assert compute_concordance(pd.DataFrame({"survival_at_50": survival})) == pytest.approx(EXPECTED)
