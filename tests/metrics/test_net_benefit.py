import numpy as np
import pytest

from tests.support import draw_resampling_counts, simulate_tied_sample
from yatsurv_core.metrics import NetBenefit, treat_all
from yatsurv_core.survival import kaplan_meier

THRESHOLDS = np.arange(1, 20) / 20


def compute_reference_net_benefit(time, event, risk, horizon, threshold):
    treated = risk > threshold
    if not treated.any():
        return 0.0
    survival = kaplan_meier(time[treated], event[treated]).at(horizon)
    return treated.mean() * ((1 - survival) - survival * threshold / (1 - threshold))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("horizon", [0.5, 6, 10.5, 11])
def test_net_benefit_equals_kaplan_meier_among_the_treated_in_each_resample(seed, horizon):
    time, event, _ = simulate_tied_sample(seed, 40)
    risk = np.random.default_rng(seed).integers(0, 19, 40) / 20
    weights = draw_resampling_counts(40, 3, seed)
    actual = NetBenefit(time, event, risk, horizon, THRESHOLDS)(weights)
    for replicate, counts in enumerate(weights.T):
        rows = np.repeat(np.arange(40), counts.astype(int))
        expected = [
            compute_reference_net_benefit(time[rows], event[rows], risk[rows], horizon, p) for p in THRESHOLDS
        ]
        np.testing.assert_allclose(actual[:, replicate], expected, atol=1e-12)


def test_a_model_that_treats_everyone_equals_treat_all():
    time, event, _ = simulate_tied_sample(0)
    actual = NetBenefit(time, event, np.ones(60), 6, THRESHOLDS)(np.ones((60, 1)))[:, 0]
    np.testing.assert_allclose(actual, treat_all(1 - kaplan_meier(time, event).at(6), THRESHOLDS))


def test_events_may_be_0_and_1_and_weights_may_be_fractions():
    time, event, score = simulate_tied_sample(0)
    risk = 1 / (1 + np.exp(-score))
    thresholds = np.array([0.5, 0.2, 0.4])
    counts = np.arange(60) % 3 + 1
    rows = np.repeat(np.arange(60), counts)
    expected = [
        NetBenefit(time[rows], event[rows], risk[rows], 6, [threshold])()[0] for threshold in thresholds
    ]
    np.testing.assert_allclose(NetBenefit(time, event * 1, risk, 6, thresholds)(counts / 1000), expected)
