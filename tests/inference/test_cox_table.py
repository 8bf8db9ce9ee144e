import numpy as np
import pytest
from lifelines import CoxPHFitter

from yatsurv_core import Cohort, CoxSurvival, hazard_ratios, load_cohort
from yatsurv_core.inference.cox_table import make_cox_table


@pytest.fixture(scope="module")
def cohort():
    return load_cohort("veterans")


def test_ratios_and_intervals_equal_those_of_lifelines(cohort):
    numeric = Cohort("numeric", cohort.X.select_dtypes("number"), cohort.y)
    table = make_cox_table(CoxSurvival().fit(numeric.X, numeric.y), numeric)
    frame = numeric.X.assign(time=numeric.time, event=numeric.event)
    summary = CoxPHFitter().fit(frame, "time", "event").summary
    expected = summary[["exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%", "p"]].to_numpy()
    assert table[["hazard_ratio", "low", "high", "p"]].to_numpy() == pytest.approx(expected, rel=1e-3)


def test_levels_are_contrasted_as_in_the_cohorts_table(cohort):
    table = make_cox_table(CoxSurvival().fit(cohort.X, cohort.y), cohort)
    expected = hazard_ratios(cohort).to_frame()
    assert table["contrast"].tolist() == expected["contrast"].tolist()
    assert table["low"].to_numpy() == pytest.approx(expected["low"].to_numpy(), rel=1e-4)


@pytest.mark.parametrize(("ridge", "row_count"), [(5.0, 137), (0.0, 100)])
def test_a_penalised_model_or_other_patients_give_ratios_without_intervals(cohort, ridge, row_count):
    model = CoxSurvival(ridge=ridge).fit(cohort.X, cohort.y)
    table = make_cox_table(model, cohort.subset(slice(row_count)))
    assert table["hazard_ratio"].to_numpy() == pytest.approx(np.exp(model.coefficients_.to_numpy()))
    assert table["low"].isna().all()


def test_a_collinear_term_has_no_ratio(cohort):
    doubled = Cohort("doubled", cohort.X.assign(age_again=2 * cohort.X["age"]), cohort.y)
    table = make_cox_table(CoxSurvival().fit(doubled.X, doubled.y), doubled)
    assert table["hazard_ratio"].isna().sum() == 1
    assert table["low"].isna().sum() == 1
