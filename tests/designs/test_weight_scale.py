"""Weights are sampling weights: multiplying all of them by one number changes nothing."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from tests.designs.truth import simulate_design
from yatsurv_core import CoxSurvival, hazard_ratios, make_model, refit, sample_size, updated, validate
from yatsurv_core.cohorts.summary import characteristics
from yatsurv_core.metrics import score
from yatsurv_core.survival import fit_cox, kaplan_meier

TIMES = np.array([0.4, 0.8])


def make_weighted_cohort(designs, seed, max_weight, scale):
    """Return a cohort with tied times, and whole weights up to ``max_weight`` multiplied by ``scale``."""
    cohort = simulate_design(*designs, patients=250, seed=seed)[0]
    weight = np.random.default_rng(seed).integers(1, max_weight + 1, len(cohort))
    outcome = replace(cohort.outcome, time=np.ceil(cohort.time * 20) / 20)
    return replace(cohort, y=outcome.with_design(weight=scale * weight).to_array())


def compute_results(cohort):
    model = CoxSurvival().fit(cohort.X, cohort.y)
    entry = cohort.outcome.entry
    table = hazard_ratios(cohort)
    curve = kaplan_meier(cohort.y)
    validation = validate(model, cohort, 0.8, threshold=0.3, n_bootstrap=20, subgroups=[])
    corrected = validate(model, cohort, 0.8, internal="folds", n_refits=10, n_bootstrap=20, subgroups=[])
    forecasts = {"": model.forecast(cohort.X, TIMES, entry)}
    metrics = ["concordance", "mean_auc", "integrated_brier", "log_likelihood"]
    return {
        "forecast": forecasts[""].cumulative_hazard,
        "ridge": fit_cox(cohort.X[["age"]], cohort.y, ridge=30).coefficients,
        "update": updated(model, cohort, slope=True).forecast(cohort.X, TIMES, entry).cumulative_hazard,
        "Cox table": [table.coefficients, table.errors, table.score_p],
        "curve": curve.to_frame().to_numpy(),
        # A band needs 20 refits, and the fit to a bootstrap sample of so few patients can fail.
        "bands": refit(model, cohort, 25).incidence_interval(cohort.X[:5], TIMES, entry=0.2),
        "validation": validation.to_frame()[["value", "low", "high"]].to_numpy(),
        "internal validation": corrected.to_frame()[["value", "low", "high"]].to_numpy(),
        "scores": list(score(cohort.outcome, forecasts, metrics, 5).draws.values()),
        "sample size": list(sample_size(cohort).needed.values()),
    }


@settings(max_examples=4, deadline=None, derandomize=True)
@given(
    designs=st.sets(st.sampled_from(["competing", "entry", "strata", "cluster"])),
    seed=st.integers(0, 100),
    max_weight=st.sampled_from([1, 3, 50]),
    scale=st.floats(1e-9, 1e9),
)
@example(designs=set(), seed=0, max_weight=1, scale=5)
@example(designs=set(), seed=1, max_weight=1, scale=0.1)
@example(designs={"entry", "strata"}, seed=2, max_weight=3, scale=1e-13)
@example(designs={"competing", "cluster"}, seed=3, max_weight=3, scale=1e12)
def test_no_result_depends_on_the_scale_of_the_weights(designs, seed, max_weight, scale):
    original = make_weighted_cohort(designs, seed, max_weight, 1)
    rescaled = make_weighted_cohort(designs, seed, max_weight, scale)
    actual = compute_results(rescaled)
    for name, expected in compute_results(original).items():
        assert_allclose(actual[name], expected, rtol=1e-6, atol=1e-8, err_msg=name)
    assert_frame_equal(characteristics(rescaled), characteristics(original))


@pytest.mark.parametrize("name", ["cox-spline", "deepsurv", "yat"])
def test_no_model_depends_on_the_scale_of_sample_weight(name):
    cohort = simulate_design(patients=150)[0]
    weight = 1 + np.arange(150) % 3
    expected = make_model(name).fit(cohort.X, cohort.y, weight).predict_survival(cohort.X, TIMES)
    actual = make_model(name).fit(cohort.X, cohort.y, 0.37 * weight).predict_survival(cohort.X, TIMES)
    assert_allclose(actual, expected, atol=1e-6)


def test_a_constant_weight_gives_the_unweighted_fit():
    cohort = make_weighted_cohort((), 0, 1, 5)
    unweighted = replace(cohort.outcome, weight=None).to_array()
    assert_allclose(
        CoxSurvival().fit(cohort.X, cohort.y).coef_, CoxSurvival().fit(cohort.X, unweighted).coef_
    )
