import numpy as np
import pytest

from tests.support import draw_resampling_counts, simulate_tied_sample
from yatsurv_core.metrics.recalibration import Recalibration, make_spline_columns, summarise_errors
from yatsurv_core.survival import Outcome, baseline_hazard, fit_cox
from yatsurv_core.survival.splines import compute_spline_terms


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize("weighted", [False, True])
def test_each_resample_equals_a_cox_fit_to_the_repeated_rows(seed, width, weighted):
    time, event, score = simulate_tied_sample(seed, 120)
    columns = make_spline_columns(score, np.quantile(score, [0.1, 0.5, 0.9]))[:, :width]
    weights = draw_resampling_counts(len(time), 6, seed)
    sampling_weights = 1.0 + weighted * (np.arange(len(time)) % 3)
    model = Recalibration(Outcome.of(time, event).with_design(weight=sampling_weights), columns)
    coefficients, hazard = model(weights)
    risks = model.predict_observed_risk(columns, coefficients, hazard)
    for replicate, counts in enumerate(weights.T):
        rows = np.repeat(np.arange(len(time)), counts.astype(int))
        resample = (time[rows], event[rows])
        beta = fit_cox(columns[rows], *resample, weights=sampling_weights[rows], tolerance=1e-10).coefficients
        baseline = baseline_hazard(
            *resample, columns[rows] @ beta, ties="efron", weights=sampling_weights[rows]
        )
        expected = 1 - np.exp(
            -baseline.cumulative_hazard(columns @ beta, time[rows].max(keepdims=True))[:, 0]
        )
        np.testing.assert_allclose(coefficients[:, replicate], beta, atol=1e-5)
        np.testing.assert_allclose(risks[replicate], expected, atol=1e-5)


def test_a_constant_score_has_no_slope_but_still_an_observed_risk():
    time, event, _ = simulate_tied_sample(0)
    constant = np.full((len(time), 1), 0.3)
    model = Recalibration(Outcome.of(time, event), constant)
    coefficients, hazard = model(np.ones((len(time), 1)))
    assert np.isnan(coefficients).all()
    assert hazard[0] == pytest.approx(baseline_hazard(time, event, 0 * time, ties="efron").values[-1])


def test_perfect_separation_gives_no_number():
    time = np.arange(1.0, 11.0)
    coefficients, hazard = Recalibration(Outcome.of(time, time < 9), -time[:, None])(np.ones((10, 1)))
    assert np.isnan(coefficients).all()
    assert np.isnan(hazard).all()


def test_the_spline_is_linear_outside_its_knots_and_curved_between_them():
    scores = np.linspace(-5, 5, 101)
    curvature = np.diff(compute_spline_terms(scores, np.array([-1.0, 0.5, 2.0]))[:, 0], 2)
    assert np.abs(curvature[np.abs(scores[1:-1] - 0.5) > 1.65]).max() < 1e-12 < curvature[55]


def test_error_summaries_are_those_of_the_resampled_patients():
    errors = np.random.default_rng(0).random((3, 50))
    weights = draw_resampling_counts(50, 3, 0)
    for actual, row, counts in zip(summarise_errors(errors, weights).T, errors, weights.T, strict=True):
        resampled_errors = [
            error for error, count in zip(row, counts, strict=True) for _ in range(int(count))
        ]
        np.testing.assert_allclose(
            actual,
            [np.mean(resampled_errors), np.median(resampled_errors), np.percentile(resampled_errors, 90)],
        )
