import numpy as np
import pytest
from lifelines import KaplanMeierFitter

from tests.support import simulate_tied_sample
from yatsurv_core.metrics import group_reliability, thirds_reliability


@pytest.mark.parametrize("patients", [400, 40_000])
def test_without_censoring_the_chance_calibration_error_is_that_of_a_binomial(patients):
    time = np.random.default_rng(0).exponential(size=patients)
    horizons = np.array([0.3, 0.7, 1.5])
    truth = np.exp(-horizons)
    everyone = np.ones(patients, dtype=bool)
    result = group_reliability(time, everyone, np.tile(truth, (patients, 1)), horizons, {"all": everyone})
    assert result.chance_gap == pytest.approx(
        np.sqrt(2 / np.pi * truth * (1 - truth) / patients).mean(), rel=0.1
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_groups_are_the_risk_tertiles_even_with_tied_risks(seed):
    time, event, risk = simulate_tied_sample(seed)
    horizons = np.array([1.0, 4.0, 11.0])
    survival = np.exp(-np.outer(np.exp(risk), horizons) / 10)
    result = thirds_reliability(time, event, risk, survival, horizons)
    low, high = np.quantile(risk, [1 / 3, 2 / 3])
    expected = [rows for rows in (risk <= low, (risk > low) & (risk <= high), risk > high) if rows.any()]
    assert result.by_group()["patients"].tolist() == [rows.sum() for rows in expected]
    for rows, predicted, observed in zip(
        expected, result.groups.predicted, result.groups.observed, strict=True
    ):
        np.testing.assert_allclose(predicted, survival[rows].mean(axis=0))
        np.testing.assert_allclose(
            observed[:2], KaplanMeierFitter().fit(time[rows], event[rows]).predict(horizons[:2])
        )


def test_horizons_past_a_groups_follow_up_count_in_neither_calibration_error():
    time = np.arange(1.0, 41)
    event = np.arange(40) % 2 == 0
    groups = {"early": time <= 20, "late": time > 20}
    result = group_reliability(time, event, np.ones((40, 2)), np.array([10.0, 30.0]), groups)
    assert np.isnan(result.noise[0, 1]).all()
    assert np.isfinite(result.noise[:, 0]).all()
    early = result.by_group().iloc[0]
    assert early["bias"] == early["gap"] == pytest.approx(1 - result.groups.observed[0, 0])
