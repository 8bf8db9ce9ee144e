import numpy as np
import pytest
from numpy.testing import assert_allclose
from sksurv import metrics as peer

from tests.support import (
    REFERENCE_TIMES,
    draw_resampling_counts,
    get_time_and_event,
    load_reference,
    load_veteran,
    simulate,
    simulate_tied_sample,
)
from yatsurv_core import CoxSurvival
from yatsurv_core.metrics import brier_score, integrate, risk_thirds, time_dependent_auc
from yatsurv_core.metrics.horizons import CensoredSample, compute_log_likelihood
from yatsurv_core.survival import Outcome, partial_log_likelihood


def compute_true_survival(risk, horizons):
    return np.exp(-np.outer(np.exp(risk), horizons))


def test_curves_brier_and_auc_match_the_reference():
    X, y = load_veteran()
    model = CoxSurvival(ties="breslow").fit(X, y)
    survival = model.predict_survival(X, REFERENCE_TIMES)
    expected = load_reference("metrics_by_time")
    assert_allclose(
        survival, load_reference("survival").pivot(index="id", columns="time", values="survival"), atol=1e-7
    )
    assert_allclose(
        brier_score(*get_time_and_event(y), survival, REFERENCE_TIMES), expected["brier"], atol=1e-4
    )
    assert_allclose(
        time_dependent_auc(*get_time_and_event(y), model.predict(X), REFERENCE_TIMES),
        expected["cd_auc"],
        atol=1e-4,
    )


def test_summaries_match_scikit_survival_without_tied_times():
    _, y, risk = simulate(400)
    horizons = np.linspace(0.1, 1.5, 12)
    sample = CensoredSample(Outcome.of(y), horizons)
    survival = compute_true_survival(risk, horizons)
    auc, mean_auc = peer.cumulative_dynamic_auc(y, y, risk.round(1), horizons)
    assert_allclose(sample.compute_auc(risk.round(1))[:, 0], auc, atol=1e-10)
    assert sample.compute_mean_auc(sample.compute_auc(risk.round(1)))[0] == pytest.approx(mean_auc)
    assert_allclose(sample.compute_auc(-survival), sample.compute_auc(risk))
    assert integrate(sample.compute_brier(1 - survival), horizons)[0] == pytest.approx(
        peer.integrated_brier_score(y, y, survival, horizons)
    )


def test_weights_equal_repeated_rows():
    time, event, risk = simulate_tied_sample(0)
    horizons = np.array([2.0, 5, 8])
    weights = draw_resampling_counts(len(time), 8, 0)
    sample = CensoredSample(Outcome.of(time, event), horizons, weights)
    survival = compute_true_survival(risk, horizons / 8)
    for replicate, counts in enumerate(weights.T):
        rows = np.repeat(np.arange(len(time)), counts.astype(int))
        assert_allclose(
            sample.compute_brier(1 - survival)[:, replicate],
            brier_score(time[rows], event[rows], survival[rows], horizons),
        )
        assert_allclose(
            sample.compute_auc(risk)[:, replicate],
            time_dependent_auc(time[rows], event[rows], risk[rows], horizons),
        )
        likelihood = partial_log_likelihood(time[rows], event[rows], risk[rows]) / event[rows].sum()
        assert compute_log_likelihood(Outcome.of(time, event), sample.table, risk)[
            replicate
        ] == pytest.approx(likelihood)


def test_follow_up_that_ends_at_the_horizon_gives_the_limit_from_the_left():
    _, y, risk = simulate(300)
    time = np.minimum(y["time"], 1.0)
    event = y["event"] & (y["time"] < 1)
    horizons = [1 - 1e-9, 1.0, 1.5]
    survival = compute_true_survival(risk, [1, 1, 1])
    for before, at, after in (
        brier_score(time, event, survival, horizons),
        time_dependent_auc(time, event, risk, horizons),
    ):
        assert at == pytest.approx(before)
        assert np.isnan(after)


def test_the_true_model_scores_best_and_is_calibrated():
    _, y, risk = simulate(6000)
    time, event = get_time_and_event(y)
    horizons = np.linspace(0.1, 1.2, 12)
    curves = [
        compute_true_survival(distorted, horizons) for distorted in (risk, 2 * risk, risk / 2, risk + 0.5)
    ]
    briers = [integrate(brier_score(time, event, survival, horizons), horizons) for survival in curves]
    calibration_errors = [risk_thirds(time, event, risk, survival, horizons).gap for survival in curves]
    assert np.argmin(briers) == 0
    assert calibration_errors[0] < 0.02 < 0.06 < min(calibration_errors[1:])
