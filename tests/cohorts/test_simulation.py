import numpy as np
import pytest
from scipy.stats import kstest

from yatsurv_core import InputError, load_cohort
from yatsurv_core.cohorts.simulation import simulate_cohort, true_log_risk
from yatsurv_core.survival import kaplan_meier


def test_covariates_and_times_follow_the_stated_distributions():
    cohort = simulate_cohort(5000, censored=0)
    x1, x2, x3 = cohort.X.to_numpy().T
    eta = x1 * np.log(abs(x2)) + 2 * np.sin(x3 - x2) ** 2
    unit = (cohort.time * np.exp(eta) / 5) ** 2
    for values, distribution in ((x1 - 1, "norm"), ((x2 - 2) / 2, "norm"), (x3, "expon"), (unit, "expon")):
        assert kstest(values, distribution).pvalue > 0.001


@pytest.mark.parametrize(("censoring", "unbiased"), [("independent", True), ("informative", False)])
def test_only_independent_censoring_leaves_kaplan_meier_unbiased(censoring, unbiased):
    cohort = simulate_cohort(20_000, censored=0.4, censoring=censoring)
    truth = np.exp(-np.exp(true_log_risk(cohort.X)) / 25).mean()
    assert cohort.event.sum() == 12_000
    assert (abs(kaplan_meier(cohort.time, cohort.event).at(1.0) - truth) < 0.015) == unbiased


def test_the_builtin_cohort_is_the_simulator_at_its_defaults():
    cohort = load_cohort("simulated")
    assert cohort.is_builtin
    assert cohort.digest == simulate_cohort().digest
    assert cohort.event.sum() == 225


@pytest.mark.parametrize("settings", [{"patients": 0}, {"censored": 1}, {"censoring": "other"}])
def test_invalid_settings_are_rejected_by_name(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        simulate_cohort(**settings)
