"""Refits: how they are made, and the bands and instability that they give."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator

from tests.designs.truth import simulate_design
from tests.support import load_reference, load_veteran, simulate
from tests.validation.truth import simulate_noise
from yatsurv_core import Cohort, CoxSurvival, median_survival, refit, restricted_mean, validate
from yatsurv_core.validation.resampling import choose_refit_count

QUICK = {"n_bootstrap": 0, "subgroups": []}


def test_bands_restricted_means_and_medians_are_close_to_r():
    cohort = Cohort("veteran", *load_veteran())
    model = CoxSurvival(ties="breslow")
    refits = refit(model.fit(cohort.X, cohort.y), cohort, 400)
    for patient_id, expected in load_reference("r_patient_bands").groupby("id"):
        patient = cohort.X.loc[[patient_id]]
        assert_allclose(
            np.vstack(refits.survival_interval(patient, expected["time"])),
            expected[["low", "high"]].T,
            atol=0.09,
        )
        assert restricted_mean(model, patient, 365) == pytest.approx(
            expected["restricted_mean_365"].iloc[0], rel=1e-6
        )
        assert median_survival(model, patient) == expected["median"].iloc[0]


def test_bands_cover_the_true_risks():
    covered = []
    for seed in range(25):
        cohort, truth = simulate_design("competing", patients=300, seed=seed)
        low, high = refit(CoxSurvival(), cohort, 60).incidence_interval(cohort.X[:40], [0.8])
        covered.append((low <= truth([0.8])[:40]) & (truth([0.8])[:40] <= high))
    assert 0.9 <= np.mean(covered) <= 0.985


def test_instability_falls_with_size_and_is_worst_at_the_threshold():
    small, large = (
        refit(CoxSurvival(), Cohort("", *simulate(size)[:2]), 30).instability(0.7) for size in (100, 1600)
    )
    assert small.mean_change == pytest.approx(4 * large.mean_change, rel=0.4)
    distance = (large.risk - 0.5).abs()
    assert large.crossing(0.5)[distance < 0.005].mean() > 0.3
    assert not large.crossing(0.5)[distance > 0.2].any()
    assert (large.to_frame(0.5).eval("low < risk < high")).all()
    assert "other side" in large.verdict(0.5)


def test_a_comparator_is_refitted_once_for_all_horizons():
    cohort = simulate_noise(0, columns=3)
    model = CoxSurvival(ridge=1).fit(cohort.X, cohort.y)
    comparators = {"shrunk": CoxSurvival(ridge=50).fit(cohort.X, cohort.y)}
    refits = refit(model, cohort, 10, method="folds")

    def count_reported_refits(horizon):
        totals = []
        validate(
            model,
            cohort,
            horizon,
            internal=refits,
            rivals=comparators,
            progress=lambda done, total: totals.append(total),
            **QUICK,
        )
        return totals.count(refits.count)

    assert count_reported_refits(0.3) == 10
    assert count_reported_refits(0.6) == 0


def test_refits_in_worker_processes_equal_those_made_in_this_one():
    cohort = simulate_noise(0, columns=3)
    expected = refit(CoxSurvival(), cohort, 24, n_jobs=1).survival_interval(cohort.X[:3], [1])
    actual = refit(CoxSurvival(), cohort, 24, n_jobs=2).survival_interval(cohort.X[:3], [1])
    assert_allclose(actual, expected, rtol=1e-12)


@pytest.mark.parametrize(("n_jobs", "uses_workers"), [(-1, False), (1, False), (2, True)])
def test_a_few_small_refits_use_worker_processes_only_on_request(n_jobs, uses_workers):
    class ProcessModel(BaseEstimator):
        def fit(self, X, y):
            self.process_id_ = os.getpid()
            return self

        def predict(self, X):
            return np.full(len(X), float(self.process_id_))

    cohort = simulate_noise(0, columns=2)
    refits = refit(ProcessModel(), cohort, 6, n_jobs=n_jobs)
    process_ids = {forecast.risk[0] for _, forecast in refits.iter_forecasts(cohort.X, np.array([1.0]))}
    assert (process_ids != {os.getpid()}) == uses_workers


def test_a_plain_class_is_fitted_whatever_its_attributes_are_called():
    class PlainModel:
        def __init__(self):
            self.lambda_ = 1.0

        def fit(self, X, y):
            self.cox = CoxSurvival(ridge=self.lambda_).fit(X, y)
            return self

        def predict(self, X):
            return self.cox.predict(X)

    cohort = simulate_noise(0, columns=2)
    actual = validate(PlainModel(), cohort, 1, internal="folds", n_refits=10, **QUICK)
    expected = validate(CoxSurvival(ridge=1), cohort, 1, internal="folds", n_refits=10, **QUICK)
    assert actual.metrics["harrell_c"].value == pytest.approx(expected.metrics["harrell_c"].value)


def test_refits_fall_to_one_round_of_folds_as_a_cohort_grows():
    assert [choose_refit_count(size) for size in (50, 2000, 9000, 20_000, 10**6)] == [200, 200, 40, 20, 10]
