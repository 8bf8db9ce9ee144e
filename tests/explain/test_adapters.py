import numpy as np
import pandas as pd
import pytest
from lifelines import AalenAdditiveFitter, CoxPHFitter, KaplanMeierFitter, WeibullAFTFitter
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sksurv import ensemble, linear_model, preprocessing, svm, tree

from tests.explain.support import (
    TIMES,
    compute_additive_risk,
    compute_reference_shapley,
    make_survival_function,
)
from tests.support import REFERENCE_TIMES, load_reference, load_veteran
from yatsurv_core import CoxSurvival, Explainer, InputError, make_model

NUMERIC_COLUMNS = ["age", "marker", "treated"]


def make_lifelines_table(X, y):
    return X.assign(time=y["time"], event=y["event"])


def test_curves_match_the_reference_for_native_cox_and_a_scikit_survival_pipeline(veteran_cox):
    X, y = load_veteran()
    expected = load_reference("survival").pivot(index="id", columns="time", values="survival")
    pipeline = make_pipeline(preprocessing.OneHotEncoder(), linear_model.CoxPHSurvivalAnalysis()).fit(X, y)
    for explainer in (veteran_cox, Explainer(pipeline, X, y)):
        assert_allclose(explainer.predict(times=REFERENCE_TIMES), expected, atol=1e-6)


@pytest.mark.parametrize("use_pipeline", [False, True])
@pytest.mark.parametrize(
    "estimator",
    [
        linear_model.CoxPHSurvivalAnalysis(),
        linear_model.CoxnetSurvivalAnalysis(fit_baseline_model=True, n_alphas=5),
        ensemble.GradientBoostingSurvivalAnalysis(n_estimators=5),
        ensemble.ComponentwiseGradientBoostingSurvivalAnalysis(n_estimators=5),
        ensemble.RandomSurvivalForest(5, random_state=0),
        ensemble.ExtraSurvivalTrees(5, random_state=0),
        tree.SurvivalTree(min_samples_leaf=10),
        type("TreeSubclass", (tree.SurvivalTree,), {})(min_samples_leaf=10),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_scikit_survival_model_gives_its_library_predictions(sample, estimator, use_pipeline):
    X, y = sample
    X = X[[*NUMERIC_COLUMNS, "stage"] if use_pipeline else NUMERIC_COLUMNS]
    transformer = make_column_transformer(
        (OneHotEncoder(drop="first"), ["stage"]), remainder=StandardScaler()
    )
    model = (make_pipeline(transformer, estimator) if use_pipeline else estimator).fit(X, y)
    explainer = Explainer(model, X[X.columns[::-1]], y)
    for output in ("survival", "cumulative_hazard"):
        curves = getattr(model, f"predict_{output}_function")(X[:20])
        assert_allclose(
            explainer.predict(X[:20], times=TIMES, output=output),
            [curve(TIMES) for curve in curves],
            atol=1e-10,
        )
    assert_allclose(explainer.predict(output="risk"), model.predict(X), atol=1e-9)
    assert_allclose(explainer.predict(times=[0.0]), 1.0)


@pytest.mark.parametrize("output", ["survival", "cumulative_hazard", "risk"])
def test_masked_forest_predictions_match_single_rows_with_missing_values(sample, output):
    X = sample[0][[*NUMERIC_COLUMNS, "noise"]].astype({"treated": bool})
    y = sample[1]
    explainer = Explainer(ensemble.RandomSurvivalForest(6, random_state=0).fit(X, y), X, y, times=TIMES)
    patient = X[X["noise"].isna()][:1]
    expected = compute_reference_shapley(
        lambda rows: explainer.predict(rows, output=output), patient, X[:131]
    )
    assert_allclose(
        explainer.survshap(patient, background=X[:131], output=output).values[0], expected, atol=1e-9
    )
    assert_allclose(explainer.predict(output="risk"), explainer.model.predict(X))


@pytest.mark.parametrize("rank_ratio", [0.0, 1.0])
def test_an_svm_has_higher_risk_for_earlier_events_and_has_no_curves(sample, rank_ratio):
    X = sample[0][NUMERIC_COLUMNS]
    y = sample[1]
    machine = svm.FastSurvivalSVM(rank_ratio=rank_ratio, fit_intercept=rank_ratio < 1, random_state=0)
    explainer = Explainer(make_pipeline(StandardScaler(), machine).fit(X, y), X, y)
    result = explainer.performance(n_bootstrap=0)
    assert result.concordance[0].value > 0.65
    assert result.integrated_auc[0] > 0.65
    assert np.isnan(result.integrated_brier[0])
    assert "no Brier score" in result.notes[0]
    assert explainer.importance(loss="auc", n_rounds=2).summary().index[0] == "age"
    with pytest.raises(InputError, match="no curves.*output='risk'"):
        explainer.survshap(X[:1])


@pytest.mark.parametrize(
    ("fitter", "options"),
    [(CoxPHFitter, {}), (CoxPHFitter, {"strata": ["stage"]}), (WeibullAFTFitter, {})],
)
def test_a_lifelines_model_gives_its_library_predictions(sample, fitter, options):
    table = make_lifelines_table(sample[0].drop(columns="noise"), sample[1])
    formula = "age + marker + treated" + ("" if options else " + stage")
    model = fitter().fit(table, "time", "event", formula=formula, **options)
    explainer = Explainer(model, table, sample[1], times=TIMES)
    assert explainer.variables == ["age", "marker", "stage", "treated"]
    assert_allclose(explainer.predict(), model.predict_survival_function(table, times=TIMES)[table.index].T)
    assert explainer.performance(n_bootstrap=0).concordance[0].value > 0.65
    expected = compute_reference_shapley(explainer.predict, explainer.X[:1], explainer.X[:10])
    assert_allclose(explainer.survshap(table[:1], background=table[:10]).values[0], expected, atol=1e-12)


def test_aalens_curves_are_made_non_increasing(sample):
    X = sample[0][NUMERIC_COLUMNS]
    y = sample[1]
    model = AalenAdditiveFitter(coef_penalizer=0.1).fit(make_lifelines_table(X, y), "time", "event")
    raw_curves = model.predict_survival_function(X)
    assert (raw_curves.diff() > 0).any(axis=None)
    expected = [raw_curves.loc[:time].min().clip(upper=1) for time in TIMES]
    assert_allclose(Explainer(model, X, y).predict(times=TIMES), np.transpose(expected))


def test_arrays_and_a_fitted_search_are_accepted(sample):
    X = sample[0][NUMERIC_COLUMNS].to_numpy()
    y = sample[1]
    search = GridSearchCV(linear_model.CoxPHSurvivalAnalysis(), {"alpha": [0.1]}, cv=2).fit(X, y)
    native_model = CoxSurvival().fit(X, y)
    for model in (
        search,
        native_model,
        lambda rows, times: native_model.predict_survival(rows[:, :3], times),
    ):
        explainer = Explainer(model, X, y)
        assert explainer.survshap(X[:60]).importance().index[0] == 0
        assert explainer.survlime(X[:1]).coefficients.iloc[0] == pytest.approx(
            native_model.coefficients_.iloc[0], rel=0.02
        )


def test_a_function_sees_the_original_types_and_levels_that_x_lacks(sample):
    X = sample[0].assign(grade=pd.Categorical(sample[0]["stage"], ordered=True), flag=sample[0]["age"] > 60)
    inputs = []

    def predict_survival(rows, times):
        inputs.append(rows)
        return make_survival_function(compute_additive_risk)(rows, times)

    is_early_stage = (X["stage"] != "III").to_numpy()
    explainer = Explainer(predict_survival, X[is_early_stage], sample[1][is_early_stage], times=TIMES)
    explainer.predict(X)
    pd.testing.assert_frame_equal(inputs[-1], X)


def test_every_native_model_can_be_explained(sample):
    X = sample[0][:120]
    y = sample[1][:120]
    for name in ("coxnet", "machines"):
        model = make_model(name).fit(X, y)
        result = Explainer(model, X, y).survshap(X[:1], times=TIMES, background=X[:10])
        assert_allclose(
            result.values[0].sum(axis=0) + result.baseline, model.predict_survival(X[:1], TIMES)[0]
        )


def test_an_edited_model_is_explained_and_without_recalibration_gives_risk_only(sample, fitted):
    X, y = sample
    edited = fitted["yat"].without([0, 1], recalibrate_on=(X, y))
    assert_allclose(Explainer(edited, X, y).predict(times=TIMES), edited.predict_survival(X, TIMES))
    risk_only = Explainer(fitted["yat"].without([0, 1]), X, y)
    assert_allclose(risk_only.survshap(X[:2], output="risk").predictions[:, 0], edited.predict(X[:2]))
    with pytest.raises(InputError, match="recalibrate_on"):
        risk_only.partial_dependence()


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda curves: curves.T, "wrong shape"),
        (lambda curves: curves[:, 0], "wrong shape"),
        (lambda curves: curves * np.nan, "NaN"),
        (lambda curves: 1 - curves, "rising survival curve"),
        (lambda curves: 100 * curves, "between 0 and 1"),
        (lambda curves: "curves", "not an array of numbers"),
    ],
)
def test_invalid_model_output_raises_an_error_that_names_the_problem(sample, corrupt, message):
    for times in (TIMES, np.linspace(0.1, 2, 8)):
        with pytest.raises(InputError, match=message):
            Explainer(
                lambda rows, times: corrupt(make_survival_function(compute_additive_risk)(rows, times)),
                *sample,
                times=times,
            )


def test_invalid_output_on_synthetic_samples_is_detected(sample):
    def predict_risk(rows):
        return np.where(rows["age"] > 150, np.nan, 0.0)

    explainer = Explainer(make_survival_function(predict_risk), *sample)
    with pytest.raises(InputError, match="NaN"):
        explainer.partial_dependence("age", values={"age": [60, 200]})


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (CoxSurvival(), "not fitted"),
        (linear_model.CoxPHSurvivalAnalysis(), "not fitted"),
        (CoxPHFitter(), "fitted lifelines regression"),
        (KaplanMeierFitter(), "fitted lifelines regression"),
        (LinearRegression().fit([[0], [1]], [0, 1]), "not a survival model"),
        ("cox", "no column of predictions"),
    ],
)
def test_what_is_not_a_fitted_survival_model_is_rejected(sample, model, message):
    with pytest.raises(InputError, match=message):
        Explainer(model, *sample)


def test_default_times_are_kaplan_meier_steps_inside_the_models_follow_up(sample):
    X, y = sample
    short = y["time"] < 1
    explainer = Explainer(CoxSurvival().fit(X[short], y[short]), X, y)
    assert len(explainer.times) == 51
    assert explainer.times[-1] < 1
    assert np.isin(explainer.times, y["time"][y["event"]]).all()
    with pytest.raises(InputError, match="follow-up ends at"):
        explainer.survshap(X[:1], times=[0.5, 2.0])


@pytest.mark.parametrize(("patients", "remaining"), [(200, 10), (30, 10), (8, 4), (1, 0)])
def test_default_times_stop_while_enough_patients_remain(sample, patients, remaining):
    X, y = sample
    deaths = y[:patients].copy()
    deaths["event"] = True
    explainer = Explainer(CoxSurvival().fit(X, y), X[:patients], deaths)
    assert (deaths["time"] > explainer.times[-1]).sum() == remaining


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda explainer: explainer.importance("height"), "no variable 'height'"),
        (lambda explainer: explainer.importance(loss="mse"), "loss must be"),
        (lambda explainer: explainer.importance(n_rounds=0), "n_rounds"),
        (lambda explainer: explainer.partial_dependence(output="hazard"), "output must be"),
        (
            lambda explainer: explainer.partial_dependence("stage", values={"stage": ["IV"]}),
            "'IV' is not a level",
        ),
        (lambda explainer: explainer.partial_dependence_pair("age", "age"), "two different"),
        (lambda explainer: explainer.survlime(explainer.X[:2]), "one patient"),
        (lambda explainer: explainer.survshap(explainer.X[:0]), "patients is empty"),
        (lambda explainer: explainer.survshap(explainer.X[:1].drop(columns="age")), "'age'"),
        (lambda explainer: explainer.survshap(explainer.X[:1], times=[]), "times is empty"),
        (lambda explainer: explainer.prototype_table(explainer.X[:1]), "Only a Yat model"),
        (lambda explainer: explainer.roc(0.0), "needs an event"),
        (
            lambda explainer: Explainer(explainer.model, explainer.X[:5], np.zeros(4, dtype="?,f8")),
            "5 rows but y has 4",
        ),
    ],
)
def test_invalid_arguments_are_rejected(sample, fitted, call, message):
    with pytest.raises(InputError, match=message):
        call(Explainer(fitted["cox"], *sample))
