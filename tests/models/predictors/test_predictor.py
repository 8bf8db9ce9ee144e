"""What a ``Predictor`` states about its model, whichever library fitted it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sksurv.linear_model import CoxPHSurvivalAnalysis

from tests.models.cohorts import CAUSES, FAST_SETTINGS, fit_named, make_cohort, simulate_table
from yatsurv_core import CoxSurvival, InputError, KernelSurvivalSVM, YatSurvival, fit_any, make_model, updated
from yatsurv_core.models.cause_matching import CauseMismatchError
from yatsurv_core.models.predictors import make_predictor
from yatsurv_core.models.registry import MODEL_LABELS
from yatsurv_core.survival.outcome import COMPETING

TABLE = simulate_table()
TIMES = np.array([0.3, 0.6])


def test_a_native_predictor_states_its_causes_design_and_training_patients():
    cohort = make_cohort(TABLE, "competing", "strata")
    predictor = make_predictor(fit_named(CoxSurvival(), cohort), cohort.X)
    assert predictor.causes == CAUSES
    assert predictor.design == cohort.outcome.design
    assert predictor.time_unit == "years"
    assert predictor.stratified_by == "centre"
    assert predictor.covariate_names == ["creatinine", "stage"]
    assert predictor.feature_names == ["creatinine", "stage", "centre"]
    assert predictor.training.patients == len(cohort)
    assert predictor.classify_overlap(cohort) == "all"


def test_curves_exist_exactly_within_each_patients_stated_time_range():
    table = TABLE.assign(entry=TABLE["entry"] + 5, years=TABLE["years"] + 5)
    cohort = make_cohort(table, "entry", "strata")
    predictor = make_predictor(CoxSurvival().fit(cohort.X, cohort.y), cohort.X)
    for _, patients in cohort.X.groupby("centre"):
        start = predictor.get_min_entry(patients)
        duration = predictor.get_max_prediction_time(patients)[0] - start[0]
        risks = predictor.forecast(patients, duration * np.array([0.999, 1.001]), start).event_risk()
        assert start[0] >= predictor.min_entry >= 5
        assert np.isfinite(risks[:, 0]).all()
        assert np.isnan(risks[:, 1]).all()
        assert np.isnan(predictor.forecast(patients, TIMES, start - 0.01).event_risk()).all()


def test_an_external_predictor_states_only_what_is_known():
    cohort = make_cohort(TABLE, "competing")
    fitted_here = fit_any(CoxPHSurvivalAnalysis(), cohort)
    assert fitted_here.causes == CAUSES
    assert fitted_here.design == (COMPETING,)
    assert fitted_here.classify_overlap(cohort) == "all"
    function = make_predictor(lambda rows: rows["creatinine"], cohort.X)
    assert function.provenance is None
    assert function.causes == ()
    assert function.classify_overlap(cohort) == "unknown"
    assert not function.has_curves
    with pytest.raises(CauseMismatchError, match="cause=2"):
        fitted_here.match_causes(cohort, 2)


def test_matching_causes_keeps_the_label_and_predicts_the_cohorts_event():
    cohort = make_cohort(TABLE, "competing")
    model = fit_named(CoxSurvival(), cohort)
    predictor = make_predictor(model, cohort.X).with_label("registry model")
    assert predictor.match_causes(cohort) is predictor
    matched = predictor.match_causes(make_cohort(TABLE, "competing", causes=CAUSES[::-1]))
    assert matched.label == "registry model"
    assert matched.causes == CAUSES[::-1]
    expected = model.predict_incidence(cohort.X, TIMES, cause=3)
    assert_allclose(matched.forecast(cohort.X, TIMES).event_risk(), expected)


def test_the_estimator_is_returned_only_for_its_own_class():
    cohort = make_cohort(TABLE)
    model = CoxSurvival().fit(cohort.X, cohort.y)
    predictor = make_predictor(model, cohort.X)
    assert predictor.get_estimator() is model
    assert predictor.get_estimator(YatSurvival) is None
    assert fit_any(CoxPHSurvivalAnalysis(), cohort).get_estimator() is None


@pytest.mark.parametrize("name", [*MODEL_LABELS, "svm"])
def test_a_model_is_offered_for_updating_exactly_if_it_can_be_updated(name):
    model = KernelSurvivalSVM(preprocess=True) if name == "svm" else make_model(name)
    model = fit_named(model.set_params(**FAST_SETTINGS.get(name, {})), make_cohort(TABLE))
    new_cohort = make_cohort(simulate_table(seed=1))
    predictor = make_predictor(model, new_cohort.X)
    assert predictor.can_update == (name not in ("forest", "weibull", "svm"))
    if not predictor.can_update:
        with pytest.raises(InputError, match="no baseline hazard to update"):
            updated(model, new_cohort)
        return
    new_model = updated(model, new_cohort, slope=True)
    (slope,) = new_model.provenance_.updates[0].slopes
    assert_allclose(new_model.predict(new_cohort.X), slope * model.predict(new_cohort.X), atol=1e-9)


@pytest.mark.parametrize("name", MODEL_LABELS)
def test_a_predictor_is_proportional_exactly_if_its_hazard_ratios_are_constant(name):
    cohort = make_cohort(TABLE)
    predictor = fit_any(make_model(name, **FAST_SETTINGS.get(name, {})), cohort)
    forecast = predictor.forecast(cohort.X, TIMES)
    baseline = forecast.cumulative_hazard / np.exp(forecast.risk)[:, None]
    assert predictor.is_proportional == np.allclose(baseline, baseline[0], rtol=1e-9, atol=0)
    assert_array_equal(forecast.risk, predictor.get_estimator().predict(cohort.X))
    assert MODEL_LABELS[name].startswith(predictor.label)
