import numpy as np
import pytest

from tests.support import simulate
from yatsurv_core import Cohort, CoxSurvival, run_trial
from yatsurv_core.models import cox
from yatsurv_core.trial import fits, scoring


def test_resampling_a_sample_of_a_large_cohort_gives_the_same_estimates_and_widths(monkeypatch):
    cohort = Cohort("large", *simulate(12_000)[:2])
    full_trial = run_trial(cohort, ["cox"], seeds=3, n_bootstrap=600, n_jobs=1)
    monkeypatch.setattr(scoring, "_MIN_RESAMPLED_UNITS", 3000)
    monkeypatch.setattr(scoring, "_MIN_RESAMPLED_EVENTS", 500)
    monkeypatch.setattr(fits, "MIN_LARGE_FIT_ROWS", 1000)
    sampled_trial = run_trial(cohort, ["cox"], seeds=3, n_bootstrap=600, n_jobs=None)
    for metric in scoring.METRICS:
        actual = sampled_trial.estimate("cox", metric)
        expected = full_trial.estimate("cox", metric)
        assert actual.value == pytest.approx(expected.value, rel=1e-9)
        # Other rows were resampled, so only the widths agree.
        assert actual.low != pytest.approx(expected.low, rel=1e-9)
        assert actual.high - actual.low == pytest.approx(expected.high - expected.low, rel=0.2)


def test_a_pilot_fit_leaves_the_cox_coefficients_as_they_were(monkeypatch):
    X, y, _ = simulate(3000)
    expected = CoxSurvival().fit(X, y)
    monkeypatch.setattr(cox, "_PILOT_ROW_COUNT", 200)
    np.testing.assert_allclose(CoxSurvival().fit(X, y).coef_, expected.coef_, atol=1e-8)
