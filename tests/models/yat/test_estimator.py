from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import threadpoolctl
import torch
from numpy.testing import assert_allclose, assert_array_equal

from tests.support import get_time_and_event, simulate
from yatsurv_core import CoxnetSurvival, InputError, YatSurvival, make_outcome
from yatsurv_core.metrics import concordance
from yatsurv_core.models.yat.configuration import TEACHER_CONFIG
from yatsurv_core.models.yat.network import InitialState, YatNetwork
from yatsurv_core.models.yat.objectives import CoxObjective
from yatsurv_core.models.yat.projection import CentreBounds
from yatsurv_core.prototypes.interpretability import legibility
from yatsurv_core.survival import fit_cox, kaplan_meier


def simulate_outcomes(risk, *, seed=0, censoring=0.3):
    generator = np.random.default_rng(seed)
    failure = generator.exponential(np.exp(-risk))
    dropout = generator.exponential(1 / censoring, len(risk))
    return make_outcome(np.minimum(failure, dropout), failure <= dropout)


def assert_feasible_and_anonymous(model, X):
    prototypes = model.prototypes_
    assert list(prototypes.columns) == list(X.columns)
    for name, column in X.items():
        if column.dtype.kind in "if" and column.nunique() > 2:
            assert prototypes[name].between(column.min(), column.max()).all()
        else:
            assert prototypes[name].isin(column.dropna().unique()).all()
    assert_allclose(model.encode(prototypes), model.bank_.centres, atol=1e-9)
    match_counts = (np.abs(model.encode(X)[:, None] - model.bank_.centres).max(axis=2) < 1e-6).sum(axis=0)
    assert not np.isin(match_counts, [1, 2]).any()


def test_the_score_is_the_stated_sum_over_the_profiles_shown(yat, held_out):
    prototypes = yat.bank_
    rows = yat.encode(held_out.X) * prototypes.relevance
    centres = yat.encode(yat.prototypes_) * prototypes.relevance
    terms = [
        [
            a * (x @ w + b) ** 2 / (((x - w) ** 2).sum() + e)
            for w, a, b, e in zip(centres, yat.weights_, prototypes.bias, prototypes.epsilon, strict=True)
        ]
        for x in rows
    ]
    contributions = yat.contributions(held_out.X)
    assert contributions.shape == (150, len(prototypes))
    assert contributions.index.equals(held_out.X.index)
    assert_allclose(contributions, terms, atol=1e-9, rtol=0)
    assert_allclose(contributions.sum(axis=1), yat.predict(held_out.X), atol=1e-9, rtol=0)
    assert_array_equal(
        yat.nearest_prototype(held_out.X), np.linalg.norm(rows[:, None] - centres, axis=2).argmin(axis=1)
    )


def test_training_optimises_the_same_function_that_predicts(yat, held_out):
    prototypes = yat.bank_
    encoded = yat.encode(held_out.X)
    ones = np.ones(len(prototypes))
    state = InitialState(prototypes, CentreBounds(prototypes.centres, prototypes.centres), ones, ones)
    network = YatNetwork(state, TEACHER_CONFIG, CoxObjective(), device="cpu")
    risk, _ = network.forward(network.initial_parameters, network.prepare_inputs(encoded))
    assert_allclose(risk, yat.predict(held_out.X), atol=1e-4)


def test_a_deletion_removes_exactly_its_terms_and_nothing_else(yat, held_out):
    before = yat.predict(held_out.X)
    edited = yat.without([3]).without([7])
    removed = yat.contributions(held_out.X)[[3, 7]].sum(axis=1)
    assert_allclose(edited.predict(held_out.X), before - removed, atol=1e-9, rtol=0)
    assert edited.deleted_ == (3, 7)
    pd.testing.assert_frame_equal(edited.prototypes_, yat.prototypes_)
    assert_array_equal(edited.shift_score(held_out.X), yat.shift_score(held_out.X))
    assert_array_equal(yat.predict(held_out.X), before)


def test_an_edit_gives_curves_only_once_recalibrated(yat, train):
    deleted = np.flatnonzero(yat.weights_ > 0)
    times = [30, 365, 1000]
    with pytest.raises(InputError, match="recalibrate_on"):
        yat.without(deleted).predict_survival(train.X, times)
    for ids in (deleted, range(len(yat.bank_))):
        edited = yat.without(ids, recalibrate_on=(train.X, train.y))
        observed = kaplan_meier(train.time, train.event).at(times)
        assert_allclose(edited.predict_survival(train.X, times).mean(axis=0), observed, atol=0.02)


@pytest.mark.parametrize("prototype", [24, -1, 1.5, True, "3"])
def test_unknown_prototypes_raise_an_error(yat, prototype):
    with pytest.raises(InputError, match=f"0 to {len(yat.bank_) - 1}"):
        yat.without([prototype])


@pytest.mark.parametrize(
    "settings", [{"n_prototypes": 0}, {"locality": 2}, {"recipe": "best"}, {"seeding": "grid"}]
)
def test_bad_settings_are_named(train, settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        YatSurvival(**settings).fit(train.X, train.y)


@pytest.mark.parametrize(
    "settings", [{}, {"locality": 1.0}, {"seeding": "random"}, {"n_prototypes": 1}, {"n_prototypes": 500}]
)
def test_prototypes_are_feasible_and_anonymous(train, settings):
    assert_feasible_and_anonymous(YatSurvival(**settings).fit(train.X, train.y), train.X)


@pytest.mark.parametrize("seeding", ["kmeans", "random"])
def test_a_large_enough_cohort_gets_most_of_its_prototypes(train, seeding):
    for seed in range(4):
        model = YatSurvival(60, seeding=seeding, random_state=seed).fit(train.X, train.y)
        assert 45 < len(model.prototypes_.drop_duplicates()) == len(model.weights_) <= 60


def test_locality_increases_selectivity(yat, train, held_out):
    local = YatSurvival(locality=1.0).fit(train.X, train.y)
    assert legibility(local, held_out.X).selectivity > 1.3 * legibility(yat, held_out.X).selectivity


def test_units_and_row_order_do_not_matter(yat, train, held_out):
    def convert_units(X):
        return X.assign(age=X["age"] * 12, bmi=X["bmi"] / 1000 + 5)

    order = np.random.default_rng(0).permutation(len(train))
    other = YatSurvival().fit(
        convert_units(train.X).iloc[order], make_outcome(train.time / 365.25, train.event)[order]
    )
    assert_allclose(other.predict(convert_units(held_out.X)), yat.predict(held_out.X), atol=1e-3)


def test_fits_in_threads_agree_and_leave_global_state_alone(yat, train):
    before = torch.get_num_threads(), threadpoolctl.threadpool_info(), torch.random.get_rng_state()
    with ThreadPoolExecutor(3) as pool:
        for model in pool.map(lambda _: YatSurvival().fit(train.X, train.y), range(3)):
            assert_array_equal(model.weights_, yat.weights_)
    assert (torch.get_num_threads(), threadpoolctl.threadpool_info()) == before[:2]
    assert torch.random.get_rng_state().equal(before[2])


def simulate_hard_case(name):
    """Return covariates, the true log-risk, outcomes, and how many rows to train on."""
    generator = np.random.default_rng(1)
    X, y, risk = simulate(3000, censoring=40 if name == "95% censored" else 0.5)
    if name == "more covariates than patients":
        factor = generator.normal(size=3000)
        X = pd.DataFrame(generator.normal(size=(3000, 200)) + np.outer(factor, np.arange(200) < 20))
        return X, factor, simulate_outcomes(factor), 80
    if name == "only categories":
        X = pd.DataFrame(generator.choice(list("abc"), (3000, 7)))
        risk = (1.0 * (X[0] == "a") - 0.8 * (X[1] == "b") + 0.6 * (X[2] == "c")).to_numpy()
        return X, risk, simulate_outcomes(risk), 300
    if name == "five distinct patients":
        group = generator.integers(5, size=3000)
        X = pd.DataFrame(
            {"dose": np.array([1.0, 2.5, 3, 7, 9])[group], "arm": np.array(list("ababb"))[group]}
        )
        return X, group / 2, simulate_outcomes(group / 2), 200
    if name == "heavy ties":
        y = make_outcome(np.minimum(np.ceil(y["time"] * 2), 4), y["event"])
    return X, risk, y, {"50 patients": 50, "95% censored": 1000}.get(name, 300)


@pytest.mark.parametrize(
    "name",
    [
        "50 patients",
        "more covariates than patients",
        "only categories",
        "95% censored",
        "heavy ties",
        "five distinct patients",
    ],
)
def test_hard_cohorts_fit_sensibly(name):
    X, risk, y, rows = simulate_hard_case(name)
    model = YatSurvival().fit(X[:rows], y[:rows])
    score = model.score(X[rows:], y[rows:])
    assert score > CoxnetSurvival().fit(X[:rows], y[:rows]).score(X[rows:], y[rows:]) - 0.025
    assert score > concordance(*get_time_and_event(y[rows:]), risk[rows:]).value - 0.07
    assert (
        0.5 < fit_cox(model.predict(X[rows:])[:, None], *get_time_and_event(y[rows:])).coefficients[0] < 1.6
    )
    assert_feasible_and_anonymous(model, X[:rows])
    assert len(model.weights_) <= rows / 3
    assert bool(model.notes_) == (rows < 96 or name == "five distinct patients")


def test_minibatches_recover_the_true_risk():
    X, y, risk = simulate(32_000)
    model = YatSurvival().fit(X[:25_000], y[:25_000])
    assert (
        model.score(X[25_000:], y[25_000:])
        > concordance(*get_time_and_event(y[25_000:]), risk[25_000:]).value - 0.003
    )
    assert np.polyfit(risk[25_000:], model.predict(X[25_000:]), 1)[0] == pytest.approx(1, abs=0.05)
