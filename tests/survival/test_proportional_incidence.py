"""Incidences from merged steps, against the sum over every step."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from yatsurv_core import CoxSurvival, make_outcome, median_survival
from yatsurv_core.survival import BaselineHazard
from yatsurv_core.survival.proportional_incidence import compute_incidence_hazard


def sum_every_step(hazards):
    """Return the first cause's incidence from each cause's hazard steps, shape (causes, steps)."""
    survival = 1.0
    incidence = 0.0
    for step in hazards.T[hazards.any(axis=0)]:
        decrease = survival * (1 - np.exp(-step.sum()))
        incidence += decrease * step[0] / step.sum()
        survival -= decrease
    return incidence


@pytest.mark.parametrize(("step_count", "tolerance"), [(1000, 1e-12), (6000, 1e-3)])
@pytest.mark.parametrize("run_length", [1, 8, 64])
def test_the_error_is_bounded_for_any_risk_and_entry(step_count, tolerance, run_length):
    """The causes alternate in runs, which is the worst case for merged steps."""
    generator = np.random.default_rng(run_length)
    times = np.arange(1.0, step_count + 1)
    causes = np.arange(step_count) // run_length % 2
    hazards = np.array([causes == 0, causes == 1]) * generator.exponential(3 / step_count, step_count)
    baselines = [BaselineHazard(times, steps.cumsum(), 0.0, step_count) for steps in hazards]
    risks = generator.uniform(-2, 5, (8, 2))
    entry = generator.integers(step_count // 2, size=8)
    exits = entry + generator.integers(step_count // 2, size=8)
    incidence = 1 - np.exp(-compute_incidence_hazard(baselines, risks, entry, exits[:, None])[:, 0])
    expected = [
        sum_every_step(np.exp(risk)[:, None] * hazards[:, first:last])
        for risk, first, last in zip(risks, entry, exits, strict=True)
    ]
    assert_allclose(incidence, expected, atol=tolerance, rtol=0)


@pytest.fixture(scope="module")
def stratified_model():
    generator = np.random.default_rng(0)
    X = pd.DataFrame(
        {"x": generator.normal(size=20_000), "kind": np.repeat(["rare", "common"], [60, 19_940])}
    )
    scale = np.where(X["kind"] == "rare", 30, 1)
    first = scale * generator.weibull(3, len(X)) * np.exp(-0.2 * X["x"])
    second = scale * generator.weibull(0.8, len(X)) * 1.5
    y = make_outcome(np.minimum(first, second), first < second, competing=second < first, strata=X["kind"])
    return CoxSurvival().fit(X, y)


def compute_cause_hazard(model, patient, times):
    """Return the cause-specific cumulative hazard of one patient, from the baseline of their stratum."""
    baseline = model.baseline_.strata[patient["kind"].item()]
    return baseline.cumulative_hazard(model.encode(patient) @ model.coef_, times)[0]


def test_a_small_stratum_keeps_all_its_steps(stratified_model):
    model = stratified_model
    patient = pd.DataFrame({"x": [2.0], "kind": "rare"})
    steps = model.steps_[model.steps_ <= 30]
    hazards = [compute_cause_hazard(model.for_cause(cause), patient, steps) for cause in (1, 2)]
    expected = sum_every_step(np.diff(hazards, prepend=0))
    assert model.predict_incidence(patient, [30])[0, 0] == pytest.approx(expected)
    assert median_survival(model, patient)[0] == steps[np.argmax(np.sum(hazards, axis=0) >= np.log(2))]


def test_merged_incidences_and_survival_sum_to_one(stratified_model):
    patients = pd.DataFrame({"x": np.linspace(-3, 3, 7), "kind": "common"})
    times = [1.2, 0.1, 0.7]
    total = stratified_model.predict_survival(patients, times, given=0.3)
    for cause in (1, 2):
        total += stratified_model.predict_incidence(patients, times, cause=cause, given=0.3)
    assert_allclose(total, 1, atol=1e-9)
