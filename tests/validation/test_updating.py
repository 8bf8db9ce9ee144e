"""Validation of a model that was updated for a new population."""

from dataclasses import replace

import numpy as np
import pytest

from tests.designs.truth import DESIGNS, simulate_design
from tests.support import simulate
from yatsurv_core import Cohort, CoxSurvival, load_model, make_model, make_outcome, updated, validate
from yatsurv_core.validation.summary import describe_validation

QUICK = {"n_bootstrap": 0, "subgroups": []}


def simulate_new_population(seed, slope=0.5):
    """Return a population with twice the baseline hazard, in which the log-risk is multiplied by ``slope``."""
    X, _, risk = simulate(1500, seed=seed)
    time = np.random.default_rng(seed + 99).exponential(np.exp(-slope * risk) / 2)
    return Cohort("elsewhere", X, make_outcome(time.clip(0, 1.5), time < 1.5))


@pytest.mark.parametrize("name", ["cox", "cox-spline", "coxnet", "machines"])
def test_an_update_corrects_a_population_that_differs_in_level(name):
    model = make_model(name).fit(*simulate(600)[:2])
    later = simulate_new_population(2, slope=1)
    before = validate(model, later, 0.4, **QUICK).metrics
    after = validate(updated(model, simulate_new_population(1, slope=1)), later, 0.4, **QUICK).metrics
    assert before["observed_expected"].value > 1.3
    assert after["observed_expected"].value == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize("name", ["cox", "cox-spline", "coxnet", "machines"])
def test_an_update_with_the_slope_corrects_both_and_is_recorded(name, tmp_path):
    model = make_model(name).fit(*simulate(600)[:2])
    updated(model, simulate_new_population(1), slope=True).save(tmp_path / "m", include_patient_rows=True)
    loaded = load_model(tmp_path / "m")
    metrics = validate(loaded, simulate_new_population(2), 0.4, **QUICK).metrics
    assert metrics["observed_expected"].value == pytest.approx(1, abs=0.08)
    assert metrics["calibration_slope"].value == pytest.approx(1, abs=0.2)
    assert "1,500 patients of elsewhere" in str(loaded.provenance_.updates[0])
    assert not model.provenance_.updates


def test_an_update_without_the_slope_matches_the_total_hazard_and_keeps_a_wrong_slope():
    """Under a wrong slope the mean risk at a horizon stays biased, since risk is concave in the hazard."""
    new = simulate_new_population(1)
    model = updated(CoxSurvival().fit(*simulate(600)[:2]), new)
    expected_events = np.trace(model.predict_cumulative_hazard(new.X, new.time))
    assert expected_events == pytest.approx(new.event.sum())
    assert validate(model, simulate_new_population(2), 0.4, **QUICK).metrics["calibration_slope"].value < 0.7


def test_an_update_is_apparent_on_its_own_patients_until_cross_validated():
    new = simulate_new_population(1).subset(np.arange(200))
    model = updated(CoxSurvival().fit(*simulate(600)[:2]), new, slope=True)
    assert validate(model, new, 0.4, **QUICK).apparent
    result = validate(model, new, 0.4, internal="auto", n_refits=10, **QUICK)
    assert "cross-validation of the update" in describe_validation(result)
    assert result.metrics["brier"].value > result.internal.apparent["brier"].value
    assert result.metrics["harrell_c"].value == pytest.approx(result.internal.apparent["harrell_c"].value)


def test_every_cause_and_stratum_is_updated():
    old, new = (simulate_design(*DESIGNS, patients=3000, seed=seed)[0] for seed in (0, 1))
    new = replace(new, y=replace(new.outcome, time=new.time / 2, entry=new.outcome.entry / 2).to_array())
    result = validate(
        updated(CoxSurvival().fit(old.X, old.y), new).for_cause(2), new.for_cause(2), 0.3, **QUICK
    )
    assert result.metrics["observed_expected"].value == pytest.approx(1, abs=0.08)
