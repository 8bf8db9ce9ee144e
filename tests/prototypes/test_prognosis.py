import numpy as np
import pytest
from lifelines import KaplanMeierFitter

from tests.designs.truth import simulate_design
from yatsurv_core import CoxSurvival
from yatsurv_core.prototypes.descriptions import format_duration, format_percent
from yatsurv_core.prototypes.prognosis import estimate_observed_survival, predict_prognosis


def test_the_cohorts_curve_is_conditional_on_the_patients_entry():
    cohort = simulate_design("entry", patients=600)[0]
    patient = cohort.subset(np.flatnonzero(cohort.outcome.entry > 0.5)[:1])
    outcome = cohort.outcome
    entry = patient.outcome.entry[0]
    observed = estimate_observed_survival(cohort, patient)
    at_entry, at_horizon = (
        KaplanMeierFitter().fit(outcome.time, outcome.event, entry=outcome.entry).predict([entry, entry + 1])
    )
    prognosis = predict_prognosis(CoxSurvival().fit(cohort.X, cohort.y), patient, observed, 1.0)
    assert prognosis.observed.value == pytest.approx(1 - at_horizon / at_entry)
    assert prognosis.times[-1] == pytest.approx(np.sort(outcome.time)[-10] - entry)


def test_causes_and_survival_sum_to_one_until_few_of_the_stratum_are_left():
    cohort = simulate_design("competing", "strata", patients=600)[0]
    south = np.flatnonzero(cohort.X["centre"] == "south")
    model = CoxSurvival().fit(cohort.X, cohort.y)
    patient = cohort.subset(south[:1])
    prognosis = predict_prognosis(model, patient, estimate_observed_survival(cohort, patient), 0.5)
    assert prognosis.times[-1] == np.sort(cohort.time[south])[-10]
    assert prognosis.incidences.sum(axis=0) == pytest.approx(
        1 - model.predict_survival(patient.X, prognosis.times)[0]
    )


def test_rounding_never_claims_a_certainty():
    formatted = [format_percent(probability) for probability in (0, 1e-5, 0.004, 0.456, 0.996, 0.99999, 1)]
    assert formatted == ["0%", "under 0.1%", "0.4%", "46%", "99.6%", "over 99.9%", "100%"]


def test_one_year_is_singular():
    assert [format_duration(time, "years") for time in (1, 1.5)] == ["1 year", "1.5 years"]
