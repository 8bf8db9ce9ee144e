import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sksurv.linear_model import CoxPHSurvivalAnalysis

from tests.explain.support import make_explainer
from yatsurv_core import CoxSurvival, Explainer


def test_survlime_recovers_a_cox_models_coefficients_and_curve(veteran_cox):
    model = veteran_cox.model
    X = veteran_cox.X
    for patient in (1, 50, 100):
        result = veteran_cox.survlime(X.loc[[patient]])
        pd.testing.assert_series_equal(result.coefficients, model.coefficients_, rtol=1e-6)
        assert result.fidelity == pytest.approx(1)
        assert result.largest_gap < 1e-9
        assert result.effects.sum() == pytest.approx(
            model.predict(X.loc[[patient]])[0] - model.predict(X).mean()
        )


@pytest.mark.parametrize("as_function", [False, True])
def test_survlime_recovers_coefficients_with_only_categorical_variables(sample, as_function):
    X, y = sample
    rare = np.where(np.arange(len(X)) < 6, "rare", "common")
    X = pd.DataFrame(
        {"stage": X["stage"], "old": X["age"] > 60, "arm": X["treated"].astype("category"), "site": rare}
    )
    model = CoxSurvival().fit(X, y)
    result = Explainer(model.predict_survival if as_function else model, X, y).survlime(X[10:11])
    pd.testing.assert_series_equal(result.coefficients, model.coefficients_, rtol=1e-6)


def test_survlime_recovers_a_scikit_survival_models_coefficients_for_integer_columns(sample):
    X = sample[0][["age", "marker", "treated"]].astype(int)
    y = sample[1]
    model = CoxPHSurvivalAnalysis().fit(X, y)
    assert_allclose(Explainer(model, X, y).survlime(X[:1]).coefficients, model.coef_, rtol=1e-6)


def test_the_slope_is_local_and_fidelity_falls_where_no_line_fits():
    explainer = make_explainer(lambda rows: ((rows["age"] - 60) / 20).to_numpy() ** 2)
    results = {age: explainer.survlime(explainer.X[:1].assign(age=age)) for age in (50.0, 60.0, 70.0)}
    assert [results[age].coefficients["age"] for age in (50, 70)] == pytest.approx([-0.05, 0.05], rel=0.05)
    assert results[70].fidelity > 0.9
    assert results[60].fidelity < 0.1


def test_a_missing_value_gets_no_coefficient_and_a_reason(sample, fitted):
    X, y = sample
    result = Explainer(fitted["cox"], X, y).survlime(X[:1].assign(noise=np.nan, stage=None))
    assert result.effects.isna().tolist() == [False, False, True, False, True]
    assert "stage, noise" in result.notes[0]
    assert result.largest_gap < 1e-9
    assert result.coefficients["age"] == pytest.approx(fitted["cox"].coefficients_["age"])
