"""Every kind of model goes through every entry point."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lifelines import AalenAdditiveFitter, CoxPHFitter, LogNormalAFTFitter, WeibullAFTFitter
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv import ensemble, linear_model, meta, svm, tree
from sksurv.metrics import as_concordance_index_ipcw_scorer, as_integrated_brier_score_scorer
from sksurv.preprocessing import OneHotEncoder
from xgboost import XGBRegressor

from tests.support import simulate
from yatsurv_core import (
    Cohort,
    CoxSurvival,
    Explainer,
    InputError,
    YatSurvival,
    assess_calibration,
    predict_patients,
    read_predictions,
    run_trial,
    validate,
    validation_report,
)
from yatsurv_core.models.predictors import fit_any
from yatsurv_core.runtime.files import get_cache_directory
from yatsurv_core.tables import to_csv
from yatsurv_core.validation.summary import describe_validation

pytestmark = pytest.mark.filterwarnings("ignore:::sksurv", "ignore:::lifelines", "ignore:::sklearn")


def make_numeric_cohort(patient_count, seed):
    X, y, _ = simulate(patient_count, seed=seed)
    y["time"] = 1 + 100 * y["time"]
    X = pd.DataFrame({"age": X["age"] / 10 - 6, "marker": np.log(X["marker"]), "treated": X["treated"] * 1.0})
    return Cohort("numbers", X.set_axis(pd.RangeIndex(1000, 1000 + patient_count, name="id")), y)


TRAIN = make_numeric_cohort(140, 0)
TEST = make_numeric_cohort(150, 1)
HORIZON = 50.0
COX = linear_model.CoxPHSurvivalAnalysis(ties="efron")
WITH_CURVES = {
    "yat": YatSurvival(6),
    "native in a pipeline": make_pipeline(StandardScaler(), CoxSurvival()),
    "native in a search": GridSearchCV(CoxSurvival(), {"ridge": [0, 1]}, cv=2),
    "cox": COX,
    "coxnet with a baseline": linear_model.CoxnetSurvivalAnalysis(fit_baseline_model=True, n_alphas=5),
    "forest": ensemble.RandomSurvivalForest(10, min_samples_leaf=10),
    "extra trees": ensemble.ExtraSurvivalTrees(10, min_samples_leaf=10),
    "tree": tree.SurvivalTree(min_samples_leaf=20),
    "boosting": ensemble.GradientBoostingSurvivalAnalysis(n_estimators=20, max_depth=1),
    "componentwise": ensemble.ComponentwiseGradientBoostingSurvivalAnalysis(n_estimators=20),
    "pipeline": make_pipeline(StandardScaler(), COX),
    "search": GridSearchCV(
        make_pipeline(StandardScaler(), COX), {"coxphsurvivalanalysis__alpha": [0, 1]}, cv=2
    ),
    "stacking": meta.Stacking(COX, [("cox", COX), ("svm", svm.FastSurvivalSVM())], probabilities=False),
    "ipcw wrapper": as_concordance_index_ipcw_scorer(COX, tau=50),
    "brier search": GridSearchCV(
        as_integrated_brier_score_scorer(COX, [20, 40]), {"estimator__alpha": [0, 1]}, cv=2, error_score=0
    ),
    "lifelines cox": CoxPHFitter(),
    "lifelines piecewise": CoxPHFitter(baseline_estimation_method="piecewise", breakpoints=[30]),
    "weibull": WeibullAFTFitter(),
    "log-normal": LogNormalAFTFitter(),
    "aalen": AalenAdditiveFitter(),
}
RANKING_ONLY = {
    "coxnet": linear_model.CoxnetSurvivalAnalysis(),
    "ranking svm": svm.FastSurvivalSVM(),
    "regression svm": svm.FastSurvivalSVM(rank_ratio=0, fit_intercept=True),
    "kernel svm": svm.FastKernelSurvivalSVM(kernel="linear", max_iter=5),
    "naive svm": svm.NaiveSurvivalSVM(),
    "hinge svm": svm.HingeLossSurvivalSVM(solver="osqp", pairs="nearest"),
    "minlip": svm.MinlipSurvivalAnalysis(solver="osqp"),
    "ipc ridge": linear_model.IPCRidge(),
    "squared boosting": ensemble.GradientBoostingSurvivalAnalysis(
        loss="ipcwls", n_estimators=20, max_depth=1
    ),
    "xgboost": XGBRegressor(objective="survival:cox", n_estimators=30, max_depth=1, n_jobs=1),
}
FUNCTIONS = {
    "function": lambda rows, times: np.exp(
        -np.outer(np.exp(0.7 * rows["age"] + 0.4 * rows["marker"]), times / 100)
    ),
    "risk function": lambda rows: rows["age"] + rows["marker"] / 2,
}
MODELS = WITH_CURVES | RANKING_ONLY | FUNCTIONS


def fit_model(model):
    if not hasattr(model, "fit"):
        return model
    if type(model).__module__.startswith("lifelines"):
        return clone(model, safe=False).fit(TRAIN.to_frame(), "time", "event")
    signed = np.where(TRAIN.event, TRAIN.time, -TRAIN.time)
    seeds = {name: 0 for name in model.get_params() if name.endswith("random_state")}
    return (
        clone(model).set_params(**seeds).fit(TRAIN.X, signed if isinstance(model, XGBRegressor) else TRAIN.y)
    )


@pytest.mark.parametrize("name", MODELS)
def test_every_entry_point_takes_it(name):
    model = fit_model(MODELS[name])
    has_curves = name in WITH_CURVES or name == "function"
    trial = run_trial(TEST, {name: MODELS[name]}, seeds=1, n_bootstrap=5, n_jobs=1)
    assert not trial.failures
    assert trial.estimate(name).value > 0.55
    assert np.isfinite(trial.estimate(name, "integrated_brier").value) == (
        has_curves or name in ("coxnet", "xgboost")
    )

    result = validate(model, TEST, HORIZON, n_bootstrap=5, subgroups=["treated"], threshold=0.3)
    assert min(result.metrics[metric].value for metric in ("harrell_c", "uno_c", "auc")) > 0.58
    assert result.metrics["brier"].value < 0.27 if has_curves else "curves" in result.metrics["brier"].reason
    assert ("<h2>Calibration</h2>" in validation_report(result, model, TEST)) == has_curves
    assert result.to_dict()["apparent"] is False

    explainer = Explainer(model, TEST.X, TEST.y)
    assert explainer.survshap(TEST.X[:4], output="risk", background=10).importance()["age"] > 0
    assert explainer.performance(times=[HORIZON], n_bootstrap=0).auc[0, 0] == pytest.approx(
        result.metrics["auc"].value, abs=1e-3
    )
    if has_curves:
        assert assess_calibration(model, TEST).thirds.gap < 0.2
    else:
        with pytest.raises(InputError, match="no curves"):
            assess_calibration(model, TEST)


def test_one_cox_model_gets_the_same_figures_however_it_is_given(tmp_path):
    native_model = fit_model(CoxSurvival())
    column = pd.Series(1 - native_model.predict_survival(TEST.X, [HORIZON])[:, 0], TEST.X.index)
    (tmp_path / "p.csv").write_text(
        to_csv(predict_patients(native_model, TEST.X[::-1], [10, HORIZON]).to_frame())
    )
    cohort = replace(TEST, X=TEST.X.assign(published=column))
    forms = [
        fit_model(COX),
        fit_model(CoxPHFitter()),
        "published",
        column[::-1],
        column.to_numpy(),
        read_predictions(tmp_path / "p.csv", TEST),
    ]
    expected = (
        validate(native_model, cohort, HORIZON, threshold=0.3, n_bootstrap=20).to_frame().set_index("metric")
    )
    for form in forms:
        actual = validate(form, cohort, HORIZON, threshold=0.3, n_bootstrap=20).to_frame().set_index("metric")
        pd.testing.assert_frame_equal(actual, expected, atol=1e-4)
    trial = run_trial(
        TEST, {"cox": "cox", "sksurv": COX, "lifelines": CoxPHFitter()}, seeds=2, n_bootstrap=20, n_jobs=1
    )
    table = trial.to_frame().set_index(["model", "metric"])
    for other in ("sksurv", "lifelines"):
        pd.testing.assert_frame_equal(table.loc[other], table.loc["cox"], atol=1e-4)


def test_a_model_under_a_registered_name_is_the_one_that_is_fitted_and_stays_off_the_disk(
    whas500, tmp_path, monkeypatch
):
    monkeypatch.setenv("YATSURV_CACHE", str(tmp_path))
    trial = run_trial(whas500, {"cox": tree.SurvivalTree(max_depth=1)}, seeds=2, n_bootstrap=0, n_jobs=2)
    assert 0.55 < trial.estimate("cox").value < 0.72
    assert trial.envelope() is None
    assert not get_cache_directory().joinpath("fits").exists()


def test_text_and_missing_values_are_encoded_for_a_bare_estimator_and_left_to_a_pipeline_that_can():
    X, y, _ = simulate(200)
    cohort = Cohort("mixed", X.astype({"stage": "category"}), y)
    models = {
        "cox": "cox",
        "bare": COX,
        "lifelines": CoxPHFitter(),
        "scaler": make_pipeline(StandardScaler(), COX),
    }
    trial = run_trial(cohort, models, seeds=1, n_bootstrap=0, n_jobs=1)
    assert trial.by_split()["concordance"].std() < 1e-9
    assert len(trial.scores) == 4
    complete = replace(cohort, X=cohort.X.drop(columns="noise"))
    pipeline = make_pipeline(OneHotEncoder(), clone(COX).set_params(alpha=50))
    risk = fit_any(pipeline, complete).forecast(complete.X, np.empty(0)).risk
    np.testing.assert_allclose(risk, clone(pipeline).fit(complete.X, complete.y).predict(complete.X))
    # A step that selects a column by name works only on the original table.
    by_name = make_column_transformer((OneHotEncoder(), ["stage"]))
    risk = fit_any(make_pipeline(by_name, COX), complete).forecast(complete.X, np.empty(0)).risk
    assert len(np.unique(risk)) == 3


def test_a_lifelines_formula_survives_refitting():
    fitter = CoxPHFitter().fit(TRAIN.to_frame(), "time", "event", formula="treated")
    assert len(np.unique(fit_any(fitter, TEST).forecast(TEST.X, np.array([HORIZON])).risk)) == 2


def test_a_column_of_predictions_is_no_covariate_of_its_comparators():
    oracle = replace(TEST, X=TEST.X.assign(oracle=-TEST.time))
    trial = run_trial(oracle, ["cox", "oracle"], seeds=2, n_bootstrap=0, n_jobs=1)
    assert trial.estimate("oracle").value == 1
    assert "cannot be fitted again" in trial.remarks()[0][2]
    assert (
        trial.estimate("cox").value
        == run_trial(TEST, ["cox"], seeds=2, n_bootstrap=0, n_jobs=1).estimate("cox").value
    )
    assert (
        validate("oracle", oracle, HORIZON, refit_cox=True, n_bootstrap=0)
        .rivals["Cox refitted here"]
        .metrics["auc"]
        .value
        < 0.85
    )


def test_a_frozen_model_is_not_fitted_again():
    frozen = FrozenEstimator(fit_model(CoxSurvival()))
    assert fit_any(frozen, TEST).get_estimator() is frozen.estimator


def test_a_bare_score_gets_the_ranking_metrics_as_the_model_or_as_a_comparator():
    result = validate(TEST.X["age"], TEST, HORIZON, rivals={"cox": fit_model(COX)}, n_bootstrap=20)
    assert result.calibration is None
    assert "only its ranking" in describe_validation(result)
    differences = result.rivals["cox"].differences
    assert np.isfinite(differences["auc"].low)
    assert "score" in differences["brier"].reason


def test_an_external_model_is_never_said_to_be_held_out_and_its_training_rows_are_recognised():
    for model in (fit_model(COX), fit_model(CoxPHFitter())):
        assert validate(model, TRAIN, HORIZON, n_bootstrap=0).overlap == "all"
        assert "not known" in validate(model, TEST, HORIZON, n_bootstrap=0).notes[0]


@pytest.mark.parametrize(
    ("make_argument", "message"),
    [
        (lambda: TEST.X["age"][1:], "no prediction for 1 of the 150 patients: '1000'"),
        (lambda: np.zeros(7), "each of the 150"),
        (lambda: "absent", "no column of predictions 'absent'"),
        (lambda: pd.concat([TEST.X["age"]] * 2), "two predictions for patient 1000"),
        (lambda: TEST.X, "one column of numbers"),
        (lambda: pd.DataFrame({"survival_at_50": 80.0}, TEST.X.index), "Divide percentages"),
        (lambda: COX, "not fitted"),
        (lambda: LinearRegression().fit(TRAIN.X, TRAIN.time), "not a survival model"),
        (lambda: object(), "not a survival model"),
    ],
)
def test_mistakes_are_named(make_argument, message):
    with pytest.raises(InputError, match=message):
        validate(make_argument(), TEST, HORIZON, n_bootstrap=0)
