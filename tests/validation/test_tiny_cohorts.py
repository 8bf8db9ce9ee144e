import json

import numpy as np
import pytest

from tests.models.cohorts import fit_named, make_cohort, simulate_table
from yatsurv_core import CoxSurvival, InputError, split_cohort, validate, validation_report
from yatsurv_core.validation.checks import choose_default_horizon
from yatsurv_core.validation.summary import describe_validation

NEW_TABLE = simulate_table(seed=1).query("entry == 0 and years < 2")
CONFIRMED = {"same_time_unit": True, "same_units": True}


def make_tiny_cohort(event_count, censored_count, *designs):
    cohort = make_cohort(NEW_TABLE, *designs)
    rows = [*np.flatnonzero(cohort.event)[:event_count], *np.flatnonzero(~cohort.event)[:censored_count]]
    return cohort.subset(np.array(rows, dtype=int))


def fit_cox(*designs):
    return fit_named(CoxSurvival(), make_cohort(simulate_table(), *designs))


@pytest.mark.parametrize("designs", [(), ("competing", "entry", "weight", "strata", "cluster")])
@pytest.mark.parametrize(("event_count", "censored_count"), [(1, 0), (1, 2), (3, 0), (1, 20)])
def test_a_few_events_give_numbers_or_reasons_and_no_finding(designs, event_count, censored_count):
    model = fit_cox(*designs)
    cohort = make_tiny_cohort(event_count, censored_count, *designs)
    result = validate(
        model, cohort, choose_default_horizon(model, cohort), refit_cox=True, n_bootstrap=16, **CONFIRMED
    )
    assert all(np.isfinite(estimate.value) or estimate.reason for estimate in result.metrics.values())
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["patients"] == len(cohort)
    assert "too few events to judge its ranking" in describe_validation(result)
    assert "too low" not in describe_validation(result)


def test_three_patients_get_a_report():
    model = fit_cox()
    cohort = make_tiny_cohort(1, 2)
    result = validate(model, cohort, choose_default_horizon(model, cohort), n_bootstrap=16, **CONFIRMED)
    assert "too few events" in validation_report(result, model, cohort)


@pytest.mark.parametrize("censored_count", [0, 1, 3])
def test_a_cohort_with_no_event_is_rejected(censored_count):
    with pytest.raises(InputError, match=f"No patient has an event among the {censored_count} given"):
        validate(fit_cox(), make_tiny_cohort(0, censored_count), 1)


def test_a_horizon_before_the_only_event_is_rejected():
    cohort = make_tiny_cohort(1, 2)
    first_event = cohort.time[0]
    with pytest.raises(InputError, match=f"The first is at {first_event:g} years"):
        validate(fit_cox(), cohort, first_event / 2, **CONFIRMED)


@pytest.mark.parametrize("method", ["bootstrap", "folds"])
@pytest.mark.parametrize(("event_count", "censored_count"), [(2, 1), (1, 20)])
def test_internal_validation_of_too_few_patients_or_events_is_rejected(method, event_count, censored_count):
    cohort = make_tiny_cohort(event_count, censored_count)
    with pytest.raises(InputError, match="needs 10 patients and 2 events"):
        validate(CoxSurvival(), cohort, cohort.time.max(), internal=method, n_refits=10)


@pytest.mark.parametrize("censored_count", [1, 2])
def test_a_split_holds_out_at_least_one_patient(censored_count):
    training, test = split_cohort(make_tiny_cohort(1, censored_count), 0)
    assert (len(training), len(test)) == (censored_count, 1)
