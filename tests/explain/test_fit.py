"""Performance, importance and residuals."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.explain.support import TIMES, make_survival_function
from tests.support import REFERENCE_TIMES, load_reference, simulate
from yatsurv_core import CoxSurvival, Explainer, InputError
from yatsurv_core.explain.descriptions import describe_importance
from yatsurv_core.explain.performance import compare_performance, compare_roc
from yatsurv_core.metrics import brier_score, concordance, time_dependent_auc
from yatsurv_core.survival import kaplan_meier


def test_performance_matches_the_reference(veteran_cox):
    expected = load_reference("metrics_by_time")
    result = veteran_cox.performance(times=REFERENCE_TIMES)
    assert_allclose(result.brier[0], expected["brier"], atol=1e-4)
    assert_allclose(result.auc[0], expected["cd_auc"], atol=1e-4)
    assert result.integrated_brier[0] == pytest.approx(
        np.trapezoid(expected["brier"], REFERENCE_TIMES) / 533, abs=1e-4
    )
    harrell = result.concordance[0]
    assert (
        harrell.low
        < harrell.value
        == pytest.approx(load_reference("r_concordance")["concordance"][0], abs=1e-6)
    )


def test_several_models_are_scored_on_their_own_curves_and_roc_areas_agree(sample, fitted):
    X, y = sample
    explainers = {name: Explainer(model, X, y, times=TIMES) for name, model in fitted.items()}
    result = compare_performance(explainers, n_bootstrap=0)
    roc = compare_roc(explainers, TIMES[2])
    for row, (name, model) in enumerate(fitted.items()):
        curves = model.predict_survival(X, TIMES)
        assert_allclose(result.brier[row], brier_score(y["time"], y["event"], curves, TIMES))
        assert_allclose(result.auc[row], time_dependent_auc(y["time"], y["event"], -curves, TIMES))
        points = roc.to_frame().query("model == @name")
        area = np.trapezoid(points["true_positive_rate"], points["false_positive_rate"])
        assert area == pytest.approx(result.auc[row, 2]) == roc.auc[name]
    with pytest.raises(InputError, match="other patients"):
        compare_performance(explainers | {"fewer": Explainer(fitted["cox"], X[:99], y[:99])})


def test_the_null_brier_score_is_that_of_kaplan_meier(sample):
    curve = kaplan_meier(sample[1]["time"], sample[1]["event"])
    result = Explainer(lambda rows, times: np.tile(curve.at(times), (len(rows), 1)), *sample).performance(
        times=TIMES
    )
    assert_allclose(result.null_brier, result.brier[0])


@pytest.mark.parametrize("loss", ["brier", "auc", "concordance"])
@pytest.mark.parametrize("name", ["yat", "forest"])
def test_importance_equals_permuting_the_data_frame(sample, fitted, name, loss):
    X, y = sample
    model = fitted[name]
    groups = {"pair": ["age", "stage"]}
    result = Explainer(model, X, y).importance("marker", groups=groups, loss=loss, times=TIMES, n_rounds=3)

    def compute_loss(rows):
        curves = model.predict_survival(rows, TIMES)
        outcome = (y["time"], y["event"])
        if loss == "concordance":
            return np.array([1 - concordance(*outcome, model.predict(rows)).value])
        return (
            brier_score(*outcome, curves, TIMES)
            if loss == "brier"
            else 1 - time_dependent_auc(*outcome, -curves, TIMES)
        )

    generator = np.random.default_rng(0)
    for round_index in range(3):
        order = generator.permutation(len(X))
        for group_index, columns in enumerate([["marker"], groups["pair"]]):
            shuffled = X.assign(**{column: X[column].to_numpy()[order] for column in columns})
            assert_allclose(
                result.values[group_index, round_index], compute_loss(shuffled) - compute_loss(X), atol=1e-12
            )
    summary = result.summary()
    assert summary.index[0] == "pair"
    assert (summary["low"] < summary["high"]).all()
    assert (summary["sd"] > 0).all()


def test_ratio_and_raw_importance_are_the_same_losses(sample, fitted):
    explainer = Explainer(fitted["cox"], *sample, times=TIMES)
    raw, ratio = (explainer.importance(kind=kind, n_rounds=2) for kind in ("raw", "ratio"))
    assert_allclose(ratio.values * explainer.performance().brier[0], raw.values)


def test_importance_finds_when_each_variable_matters():
    X, y, _ = simulate(1500)
    early = np.exp(2.0 * X["treated"].to_numpy())
    late = np.exp(0.2 * (X["age"].to_numpy() - 60))
    draws = np.random.default_rng(1).exponential(size=len(X))
    y["time"] = np.where(draws < 0.1 * early, draws / early, 0.1 + (draws - 0.1 * early) / late)
    y["event"] = True

    def predict_survival(rows, times):
        first = np.outer(np.exp(2.0 * rows["treated"]), np.minimum(times, 0.1))
        return np.exp(-first - np.outer(np.exp(0.2 * (rows["age"] - 60)), np.maximum(times - 0.1, 0)))

    sentence = describe_importance(Explainer(predict_survival, X, y).importance(), "true", time_unit="years")
    assert sentence.startswith("The true model relies most on age, then treated. Up to")
    assert sentence.endswith("years, treated matters more.")


def test_a_constant_model_is_described_as_using_no_variable(sample):
    result = Explainer(make_survival_function(lambda rows: np.zeros(len(rows))), *sample).importance(
        n_rounds=2
    )
    assert describe_importance(result, "flat").startswith("No variable clearly helps")


def test_residuals_match_r(veteran_cox):
    expected = load_reference("r_residuals")
    actual = veteran_cox.residuals().to_frame()
    assert actual["patient"].tolist() == expected["id"].tolist()
    for kind in ("cox_snell", "martingale", "deviance"):
        assert_allclose(actual[kind], expected[kind], atol=1e-6)


def test_residuals_stay_finite_before_and_after_the_models_follow_up(sample):
    X, y = sample
    middle = (y["time"] > 0.05) & (y["time"] < 2)
    result = Explainer(CoxSurvival().fit(X[middle], y[middle]), X, y).residuals()
    assert np.isfinite(result.deviance).all()
    assert len(result.notes) == 2
    assert not result.event[y["time"] > 2].any()
    assert (result.deviance[y["event"] & (y["time"] < 0.05)] > 2).all()


def test_the_martingale_trend_shows_an_effect_that_the_model_missed():
    X, y, _ = simulate(2000)
    trend = Explainer(CoxSurvival().fit(X[["marker"]], y), X, y).residuals().trend(X["age"])
    assert len(trend) == 10
    assert trend.iloc[0] < -0.2 < 0.2 < trend.iloc[-1]
