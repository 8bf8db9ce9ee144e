"""Properties that every model must have, on generated cohorts."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sksurv.linear_model import CoxPHSurvivalAnalysis

from tests.models.cohorts import FAST_SETTINGS, fit_named, make_cohort, simulate_table
from yatsurv_core import fit_any, make_model, predict_patients
from yatsurv_core.models.loading import deserialize_model
from yatsurv_core.models.registry import MODEL_LABELS
from yatsurv_core.models.state import serialize_model

TIMES = np.array([0.2, 0.45, 0.8])
SEEDS = st.integers(0, 1000)
# The published recipe gives the same class as "yat", and takes many times as long to fit.
MODELS = [name for name in MODEL_LABELS if name != "yat-published"]
ALL_DESIGN_MODELS = ("cox", "cox-spline", "deepsurv", "yat")
SAVEABLE_MODELS = [name for name in MODELS if name != "forest"]
FEW_EXAMPLES = settings(max_examples=3, deadline=None, derandomize=True)


def draw_designs(data, name):
    """Draw a set of designs that the model ``name`` supports."""
    designs = ["competing", "entry", "weight", "strata", "cluster"]
    return data.draw(st.sets(st.sampled_from(designs if name in ALL_DESIGN_MODELS else designs[:1])))


def fit_model(name, cohort):
    return fit_named(make_model(name, **FAST_SETTINGS.get(name, {})), cohort)


@pytest.mark.parametrize("name", MODELS)
@FEW_EXAMPLES
@given(data=st.data(), seed=SEEDS, scale=st.floats(1e-3, 0.5) | st.floats(2, 1e4))
def test_rescaling_time_changes_no_risk_and_rescales_the_curves(name, data, seed, scale):
    designs = draw_designs(data, name)
    table = simulate_table(seed=seed)
    cohort = make_cohort(table, *designs)
    rescaled_table = table.assign(years=scale * table["years"], entry=scale * table["entry"])
    model = fit_model(name, cohort)
    rescaled_model = fit_model(name, make_cohort(rescaled_table, *designs))
    # The Weibull log-risk includes an intercept, which takes the unit of time.
    offset = -model.shape_ * np.log(scale) if name == "weibull" else 0
    assert_allclose(rescaled_model.predict(cohort.X), model.predict(cohort.X) + offset, atol=1e-5)
    # The simulated times have four decimals, so rounding cannot move a step across one of these.
    times = TIMES + 5e-5
    start = 0.10005
    expected = model.predict_incidence(cohort.X, times, given=start)
    assert np.isfinite(expected).all()
    incidence = rescaled_model.predict_incidence(cohort.X, scale * times, given=scale * start)
    assert_allclose(incidence, expected, atol=1e-5)


@pytest.mark.parametrize("name", MODELS)
@FEW_EXAMPLES
@given(data=st.data(), seed=SEEDS, start=st.floats(0.05, 0.19))
def test_incidences_and_survival_sum_to_one(name, data, seed, start):
    cohort = make_cohort(simulate_table(seed=seed), "competing", *draw_designs(data, name))
    model = fit_model(name, cohort)
    incidences = np.array(
        [model.predict_incidence(cohort.X, TIMES, cause=cause, given=start) for cause in (1, 2, 3)]
    )
    assert (incidences >= 0).all()
    assert (incidences[:, :, -1].mean(axis=1) > 0.01).all()
    survival = model.predict_survival(cohort.X, TIMES, given=start)
    assert_allclose(incidences.sum(axis=0) + survival, 1, atol=1e-9)


@FEW_EXAMPLES
@given(seed=SEEDS)
def test_an_external_models_incidences_sum_to_one_minus_its_survival_from_every_cause(seed):
    cohort = make_cohort(simulate_table(seed=seed), "competing")
    total = 0
    survival = 1
    for cause in (1, 2, 3):
        predictor = fit_any(CoxPHSurvivalAnalysis(alpha=1), cohort.for_cause(cause))
        total += predictor.forecast(cohort.X, TIMES).event_risk()
        survival *= predictor.to_cause_specific().forecast(cohort.X, TIMES).survival()
    assert_allclose(total + survival, 1, atol=1e-9)


@pytest.mark.parametrize("name", SAVEABLE_MODELS)
@FEW_EXAMPLES
@given(data=st.data(), seed=SEEDS, column=st.text(min_size=1).map("x {}".format))
def test_a_model_file_round_trips(name, data, seed, column):
    table = simulate_table(seed=seed)
    cohort = make_cohort(table, *draw_designs(data, name))
    X = cohort.X.rename(columns={"creatinine": column})
    model = make_model(name, **FAST_SETTINGS.get(name, {})).fit(X, cohort.y)
    content = serialize_model(model, include_patient_rows=True)
    loaded = deserialize_model(content)
    assert serialize_model(loaded, include_patient_rows=True) == content
    assert_array_equal(loaded.feature_names_in_, model.feature_names_in_)
    patients = X.assign(entry=table["entry"])
    pd.testing.assert_frame_equal(
        predict_patients(loaded, patients, TIMES).table,
        predict_patients(model, patients, TIMES).table,
        check_exact=True,
    )
