import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from numpy.testing import assert_allclose
from sksurv.ensemble import RandomSurvivalForest

from tests.support import simulate
from yatsurv_core import CoxnetSurvival, CoxSurvival, DeepSurv, InputError, SurvivalForest, make_outcome
from yatsurv_core.survival import kaplan_meier, partial_log_likelihood


def test_cox_coefficients_are_in_original_units_and_match_lifelines(whas500):
    table = pd.get_dummies(whas500.to_frame(), prefix_sep="=", drop_first=True, dtype=float)
    expected = (
        CoxPHFitter()
        .fit(table, "time", "event", fit_options={"precision": 1e-12, "r_precision": 1e-14})
        .params_
    )
    model = CoxSurvival().fit(whas500.X, whas500.y)
    assert_allclose(model.coefficients_[expected.index], expected, atol=1e-5)
    assert model.notes_ == ()


def test_cox_says_when_it_needs_a_penalty():
    X, y, _ = simulate(200)
    model = CoxSurvival().fit(X.assign(immune=~y["event"] & (X["age"] < 55)), y)
    assert "ridge penalty" in model.notes_[0]
    assert np.abs(model.coefficients_).max() < 10


def test_coxnet_finds_a_sparse_signal_among_many_columns():
    X, y, _ = simulate(500)
    wide = X.join(pd.DataFrame(np.random.default_rng(5).normal(size=(500, 150))).add_prefix("noise"))
    model = CoxnetSurvival().fit(wide[:150], y[:150])
    assert model.l1_ratio_ > 0
    assert (
        model.score(wide[150:], y[150:])
        > CoxSurvival().fit(wide[:150], y[:150]).score(wide[150:], y[150:]) + 0.03
    )


def test_without_binning_the_forest_is_exactly_scikit_survivals():
    X, y, _ = simulate(300)
    y = make_outcome(np.ceil(np.minimum(y["time"], 3) * 5), y["event"])
    model = SurvivalForest(n_trees=20, n_cuts=300, random_state=3).fit(X, y)
    reference = RandomSurvivalForest(20, min_samples_leaf=15, random_state=3).fit(model.encode(X), y)
    expected = reference.predict_survival_function(model.encode(X), return_array=True)
    assert_allclose(model.predict_survival(X, reference.unique_times_), expected, atol=1e-6)
    assert_allclose(model.predict(X), reference.predict(model.encode(X)), rtol=1e-6)


def test_binning_keeps_the_forests_curves_unbiased():
    X, y, _ = simulate(1500, censoring=1.5)
    times = np.quantile(y["time"][y["event"]], np.linspace(0.02, 0.95, 25))
    stumps = SurvivalForest(n_trees=100, min_leaf=1000).fit(X, y)
    assert_allclose(
        stumps.predict_survival(X[:1], times)[0], kaplan_meier(y["time"], y["event"]).at(times), atol=0.006
    )


def test_a_subsampled_forest_says_so():
    X, y, _ = simulate(300)
    assert "20 draws from 200 of the 300" in SurvivalForest(n_trees=2, max_draws=20).fit(X, y).notes_[0]


def test_deepsurv_keeps_the_best_validation_check():
    X, y, _ = simulate(200)
    by_rank, model = (DeepSurv(shuffle=False, as_published=flag).fit(X, y) for flag in (True, False))
    assert by_rank.score(X[:40], y[:40]) == pytest.approx(by_rank.history_.concordance.max())
    likelihoods = [
        partial_log_likelihood(y["time"][:40], y["event"][:40], candidate.predict(X[:40]))
        for candidate in (model, by_rank)
    ]
    assert likelihoods[0] > likelihoods[1]


def test_deepsurv_does_not_suffer_from_a_sorted_file():
    X, y, _ = simulate(400)
    order = np.argsort(y["event"], kind="stable")
    history = DeepSurv().fit(X.iloc[order], y[order]).history_
    assert history.concordance.max() > 0.65


def test_a_forest_too_small_to_split_says_so():
    X, y, _ = simulate(30)
    assert "never split" in SurvivalForest().fit(X, y).notes_[0]


def test_an_absent_device_is_rejected():
    X, y, _ = simulate(50)
    with pytest.raises(InputError, match="cuda:99"):
        DeepSurv(device="cuda:99").fit(X, y)
