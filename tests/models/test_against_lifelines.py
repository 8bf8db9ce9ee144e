"""The spline Cox and Weibull models against lifelines."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, WeibullAFTFitter

from yatsurv_core import SplineCoxSurvival, WeibullSurvival, load_cohort, make_outcome


def test_spline_cox_spans_the_natural_splines_of_formulaic():
    cohort = load_cohort("gbsg2")
    X = cohort.X.select_dtypes(float).iloc[:, :2].set_axis(["a", "b"], axis=1)
    knots = {name: np.quantile(X[name], [0.05, 0.35, 0.65, 0.95]).tolist() for name in X}
    formula = " + ".join(
        f"cr({name}, knots={k[1:-1]}, lower_bound={k[0]}, upper_bound={k[-1]}, constraints='center')"
        for name, k in knots.items()
    )
    reference = CoxPHFitter().fit(X.assign(t=cohort.time, e=cohort.event), "t", "e", formula=formula)
    risk = SplineCoxSurvival().fit(X, cohort.y).predict(X)
    expected = reference.predict_log_partial_hazard(X)
    np.testing.assert_allclose(risk - risk.mean(), expected - expected.mean(), atol=1e-3)


def test_spline_cox_finds_a_u_shape():
    generator = np.random.default_rng(0)
    X = pd.DataFrame({"x": generator.normal(size=800)})
    y = make_outcome(generator.exponential(np.exp(-np.abs(X["x"]))), np.ones(800))
    assert np.corrcoef(SplineCoxSurvival().fit(X, y).predict(X), np.abs(X["x"]))[0, 1] > 0.95


def test_weibull_curves_are_lifelines_own():
    cohort = load_cohort("gbsg2")
    table = pd.get_dummies(cohort.X, drop_first=True, dtype=float)
    reference = WeibullAFTFitter().fit(table.assign(t=cohort.time, e=cohort.event), "t", "e")
    model = WeibullSurvival().fit(cohort.X, cohort.y)
    expected = reference.predict_survival_function(table, times=[300, 1500]).T
    np.testing.assert_allclose(model.predict_survival(cohort.X, [300, 1500]), expected, atol=0.003)
    assert model.shape_ == pytest.approx(np.exp(reference.params_["rho_", "Intercept"]), rel=1e-3)


def test_weibull_does_not_depend_on_the_unit_of_time_where_some_times_are_0():
    cohort = load_cohort("gbsg2")
    days = np.where(np.arange(len(cohort)) < 20, 0, cohort.time)
    curves = [
        WeibullSurvival()
        .fit(cohort.X, make_outcome(days / unit, cohort.event))
        .predict_survival(cohort.X, [900 / unit])
        for unit in (1, 365)
    ]
    np.testing.assert_allclose(*curves, atol=1e-4)
