"""Corrected intervals allow for the fitting. ``benchmarks/corrected_coverage.py`` measures them on real fits."""

import numpy as np
import pytest
from scipy.special import ndtri

from tests.validation.truth import simulate_noise
from yatsurv_core import CoxSurvival, validate
from yatsurv_core.validation.corrected_intervals import IntervalAdjustment, compute_adjustments

STANDARD_ERROR = 0.03
REFIT_COUNT = 20
DRAWS = STANDARD_ERROR * np.append(0, ndtri((np.arange(400) + 0.5) / 400))


def simulate_linear_score(generator, direction_count, signal):
    """Return normal approximations of the true, apparent and out-of-bag C, and each refit's training and test C."""
    association = generator.normal(size=direction_count)
    association[0] += signal
    resampled = association + generator.normal(size=(REFIT_COUNT, direction_count))
    length = np.linalg.norm(association)
    training = np.linalg.norm(resampled, axis=1)
    out_of_bag = length - (direction_count - 1) / length
    excesses = (
        signal * association[0] / length,
        length,
        out_of_bag,
        training,
        resampled @ association / training,
    )
    return [0.5 + STANDARD_ERROR * excess for excess in excesses]


@pytest.mark.parametrize(("direction_count", "signal"), [(6, 0), (20, 0), (6, 3), (6, 8)])
def test_the_bootstrap_interval_covers_the_true_concordance(direction_count, signal):
    generator = np.random.default_rng(0)
    covered = []
    for _ in range(600):
        truth, apparent, out_of_bag, training, test = simulate_linear_score(
            generator, direction_count, signal
        )
        corrected = apparent - (training - test)
        inputs = apparent, corrected.mean(), corrected.var(ddof=1) / REFIT_COUNT
        adjustment = compute_adjustments(*({"harrell_c": value} for value in inputs), training.mean())
        low, high = np.percentile(adjustment["harrell_c"].adjust_draws(out_of_bag + DRAWS)[1:], [2.5, 97.5])
        covered.append(low <= truth <= high)
    assert 0.93 <= np.mean(covered) <= 0.98


def test_the_shift_for_bias_stops_at_the_out_of_bag_score():
    adjustment = IntervalAdjustment(np.array(0.6), np.array(0.05), 1.0, np.array(0.0))
    centres = [adjustment.adjust_draws(out_of_bag + DRAWS).mean() for out_of_bag in (0.5, 0.58, 0.7)]
    assert centres == pytest.approx([0.55, 0.58, 0.6])


def test_the_variance_from_few_refits_is_added():
    adjusted = IntervalAdjustment(np.array(0.7), np.array(0.0), 2.0, np.array(0.02**2)).adjust_draws(DRAWS)
    assert adjusted.mean() == pytest.approx(0.7)
    assert adjusted.var(ddof=1) == pytest.approx(2 * DRAWS.var(ddof=1) + 0.02**2)


@pytest.mark.parametrize("method", ["bootstrap", "folds"])
def test_on_noise_the_interval_is_wider_than_the_apparent_one_and_holds_the_value(method):
    result = validate(
        CoxSurvival(), simulate_noise(0), 1, internal=method, n_refits=20, n_bootstrap=200, subgroups=[]
    )
    corrected = result.metrics["harrell_c"]
    apparent = result.internal.apparent["harrell_c"]
    assert corrected.low < 0.5 < corrected.high
    assert corrected.low <= corrected.value <= corrected.high
    assert corrected.high - corrected.low > 1.25 * (apparent.high - apparent.low)
