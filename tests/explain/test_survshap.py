import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.explain.support import TIMES, compute_interacting_risk, compute_reference_shapley, make_explainer
from tests.support import REFERENCE_TIMES, load_reference
from yatsurv_core import Explainer, InputError


def test_survshap_matches_the_reference(veteran_cox):
    X = veteran_cox.X
    actual = veteran_cox.survshap(X.loc[[1, 50, 100]], times=REFERENCE_TIMES, background=X).to_frame()
    assert actual.columns.tolist() == ["patient", "variable", "time", "value"]
    merged = actual.merge(load_reference("survshap").rename(columns={"id": "patient"}))
    assert len(merged) == 180
    assert_allclose(merged["value"], merged["shap"], atol=1e-6)


@pytest.mark.parametrize("output", ["survival", "cumulative_hazard", "risk"])
@pytest.mark.parametrize("name", ["cox", "yat", "forest"])
def test_exact_values_equal_the_sum_over_coalitions(sample, fitted, name, output):
    X, y = sample
    model = fitted[name]

    def predict(rows):
        return model.predict(rows) if output == "risk" else getattr(model, f"predict_{output}")(rows, TIMES)

    result = Explainer(model, X, y).survshap(X.iloc[7], times=TIMES, background=X[:70], output=output)
    assert result.exact
    assert_allclose(result.values[0], compute_reference_shapley(predict, X[7:8], X[:70]), atol=1e-9)


@pytest.mark.parametrize("method", ["exact", "sampled"])
@pytest.mark.parametrize("name", ["yat", "forest"])
def test_values_add_up_to_the_prediction_minus_the_background_mean(sample, fitted, name, method):
    X, y = sample
    model = fitted[name]
    background = pd.concat([X] * 8)[:2111]
    result = Explainer(model, X, y).survshap(X[:2], times=TIMES, background=background, method=method)
    difference = model.predict_survival(X[:2], TIMES) - model.predict_survival(background, TIMES).mean(axis=0)
    assert_allclose(result.values.sum(axis=1), difference, atol=1e-10)
    assert_allclose(result.predictions - result.baseline, difference, atol=1e-10)


def test_standard_errors_describe_the_distance_from_the_exact_values():
    explainer = make_explainer(compute_interacting_risk)
    patient = explainer.X[:1]
    background = explainer.X[:30]
    exact = explainer.survshap(patient, background=background).values[0, :4]
    z_scores = []
    for seed in range(60):
        explainer.random_state = seed
        sampled = explainer.survshap(patient, background=background, method="sampled", n_orderings=240)
        z_scores.append((sampled.values[0, :4] - exact) / sampled.standard_errors[0, :4])
    assert abs(np.mean(z_scores)) < 0.15
    assert 0.85 < np.std(z_scores) < 1.2
    assert "standard_error" in sampled.to_frame()


def test_many_variables_are_sampled_and_an_exact_request_is_rejected(sample):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 40))).add_prefix("x")
    beta = np.linspace(-0.2, 0.2, 40)
    explainer = Explainer(
        lambda rows, times: np.exp(-np.outer(np.exp(rows @ beta), times)),
        X,
        sample[1],
        risk=lambda rows: rows @ beta,
    )
    result = explainer.survshap(X[:1], background=X[:50], output="risk")
    assert not result.exact
    assert_allclose(result.values[0, :, 0], beta * (X.iloc[0] - X[:50].mean()), atol=1e-12)
    with pytest.raises(InputError, match="method='sampled'"):
        explainer.survshap(X[:1], method="exact")


def test_summaries_follow_their_definitions():
    explainer = make_explainer(compute_interacting_risk)
    result = explainer.survshap(explainer.X[:3], background=20)
    values = result.values
    span = np.ptp(TIMES)
    expected = {
        "integral": np.trapezoid(values, TIMES) / span,
        "absolute_integral": np.trapezoid(np.abs(values), TIMES) / span,
        "mean": np.abs(values).mean(axis=2),
        "max": np.abs(values).max(axis=2),
        "sum_of_squares": (values**2).sum(axis=2),
    }
    for how, summary in expected.items():
        assert_allclose(result.summary(how), summary)
    assert_allclose(result.importance(), np.sort(expected["absolute_integral"].mean(axis=0))[::-1])


@pytest.mark.parametrize("method", ["exact", "sampled"])
def test_the_prototype_table_has_correct_row_and_column_sums(sample, fitted, method):
    X, y = sample
    model = fitted["yat"].without([2])
    explainer = Explainer(model, X, y)
    options = {"background": X[:60], "method": method}
    table = explainer.prototype_table(X[5:6], **options)
    terms = model.contributions(X[5:6]).iloc[0] - model.contributions(X[:60]).mean()
    assert_allclose(table.values.sum(axis=1), terms, atol=1e-10)
    assert_allclose(
        table.values.sum(), explainer.survshap(X[5:6], output="risk", **options).values.ravel(), atol=1e-10
    )
    assert table.to_frame()["value"].sum() == pytest.approx(
        model.predict(X[5:6])[0] - model.predict(X[:60]).mean()
    )
    assert not table.values.loc[2].any()


def test_each_cell_of_the_prototype_table_is_a_shapley_value_of_one_term(sample, fitted):
    X, y = sample
    model = fitted["yat"]
    table = Explainer(model, X, y).prototype_table(X[5:6], background=X[:20])
    assert_allclose(
        table.values.T, compute_reference_shapley(model.contributions, X[5:6], X[:20]), atol=1e-10
    )
