"""A refit of a lifelines fitter on its own training rows must reproduce it."""

from dataclasses import replace

import lifelines
import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.models.predictors.cohorts import TEST, TRAIN, run_one_split
from yatsurv_core import InputError, fit_any
from yatsurv_core.models.predictors import make_predictor

pytestmark = pytest.mark.filterwarnings("ignore:::lifelines", "ignore:::autograd")

TIMES = np.array([20.0, 50.0])


def add_columns(cohort):
    row_count = len(cohort)
    extra = {
        "sex": np.resize(["f", "m"], row_count),
        "size [mm]": np.resize([1.0, 5, 2, 7, 3], row_count),
        "weight": np.resize([1, 1, 4], row_count),
        "start": np.where(cohort.time > 20, np.resize([0.0, 5, 10], row_count), 0),
    }
    return replace(cohort, X=cohort.X.assign(**extra))


COHORT = add_columns(TRAIN)
NEW_PATIENTS = add_columns(TEST).X


def make_spline_cox():
    return lifelines.CoxPHFitter(baseline_estimation_method="spline", n_baseline_knots=2)


# Fitter, its columns (None for all), and the other arguments of its fit.
CASES = {
    "cox formula": (lifelines.CoxPHFitter, None, {"formula": "noise * sex + I(`size [mm]` ** 2)"}),
    "cox columns": (lifelines.CoxPHFitter, ["noise", "size [mm]"], {}),
    "cox strata": (lifelines.CoxPHFitter, ["noise", "sex"], {"strata": "sex"}),
    "cox weights": (lifelines.CoxPHFitter, ["age", "weight"], {"weights_col": "weight"}),
    "cox entry": (lifelines.CoxPHFitter, ["age", "start"], {"entry_col": "start"}),
    "cox clusters": (lifelines.CoxPHFitter, ["age", "noise"], {"cluster_col": "noise"}),
    "spline cox": (make_spline_cox, None, {"formula": "noise"}),
    "weibull formula": (lifelines.WeibullAFTFitter, None, {"formula": "`size [mm]` + C(noise)"}),
    "weibull columns": (lifelines.WeibullAFTFitter, ["noise"], {}),
    "weibull entry": (lifelines.WeibullAFTFitter, ["age", "start"], {"entry_col": "start"}),
    "no intercept": (
        lambda: lifelines.LogNormalAFTFitter(fit_intercept=False),
        None,
        {"formula": "noise - 1"},
    ),
    "ancillary formula": (lifelines.LogNormalAFTFitter, None, {"formula": "age", "ancillary": "sex"}),
    "ancillary columns": (lifelines.LogLogisticAFTFitter, ["noise"], {"ancillary": True}),
    "ancillary table": (lifelines.WeibullAFTFitter, ["noise"], {"ancillary": COHORT.X[["age"]]}),
    "piecewise": (lambda: lifelines.PiecewiseExponentialRegressionFitter([30]), ["noise"], {}),
    "aalen": (lifelines.AalenAdditiveFitter, None, {"formula": "noise"}),
}


@pytest.mark.parametrize("name", CASES)
def test_a_refit_on_the_same_rows_gives_the_same_curves(name):
    make_fitter, columns, arguments = CASES[name]
    table = COHORT.to_frame()
    if columns:
        table = table[["time", "event", *columns]]
    fitter = make_fitter().fit(table, "time", "event", **arguments)
    expected = make_predictor(fitter, COHORT.X).forecast(NEW_PATIENTS, TIMES).cumulative_hazard
    assert np.isfinite(expected).all()
    assert_allclose(
        fit_any(fitter, COHORT).forecast(NEW_PATIENTS, TIMES).cumulative_hazard, expected, rtol=2e-3
    )


def test_a_cox_fitter_has_no_curve_before_enough_patients_have_entered():
    table = TRAIN.to_frame().assign(time=TRAIN.time + 40, start=40.0)
    predictor = make_predictor(
        lifelines.CoxPHFitter().fit(table, "time", "event", entry_col="start"), TRAIN.X
    )
    hazard = predictor.forecast(TEST.X[:2], TIMES, np.array([30.0, 45.0])).cumulative_hazard
    assert np.isnan(hazard[0]).all()
    assert np.isfinite(hazard[1]).all()


def test_text_beside_strata_is_encoded():
    cohort = replace(COHORT, X=COHORT.X[["age", "noise", "sex"]])
    by_hand = replace(cohort, X=cohort.X.assign(sex=(cohort.X["sex"] == "m") * 1.0))
    actual, expected = (
        run_one_split(lifelines.CoxPHFitter(strata=["noise"]), candidate) for candidate in (cohort, by_hand)
    )
    assert actual.estimate("model").value == pytest.approx(expected.estimate("model").value)


def test_a_column_that_the_cohort_lacks_is_named():
    fitter = lifelines.CoxPHFitter().fit(
        COHORT.to_frame(), "time", "event", formula="age", weights_col="weight"
    )
    with pytest.raises(InputError, match="uses 'weight', which the cohort's covariates lack"):
        fit_any(fitter, TRAIN)


@pytest.mark.parametrize("fitter", [lifelines.CoxTimeVaryingFitter(), lifelines.KaplanMeierFitter()])
def test_a_fitter_without_one_curve_per_patient_is_rejected(fitter):
    with pytest.raises(InputError, match="such as CoxPHFitter"):
        fit_any(fitter, TRAIN)
