"""No exported file holds a level or a bound of a single patient."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tests.support import simulate
from yatsurv_core import (
    Cohort,
    CoxSurvival,
    InputError,
    SplineCoxSurvival,
    calculator,
    make_model,
    make_outcome,
    predict_patients,
    updated,
    validate,
    validation_report,
)
from yatsurv_core.models.loading import deserialize_model
from yatsurv_core.models.state import serialize_model
from yatsurv_core.preprocessing.disclosure import DisclosureControl
from yatsurv_core.preprocessing.variables import fit_variable

# Odd, so that the median and the deciles are order statistics.
PATIENT_COUNT = 201


def make_identified_cohort():
    X, y, _ = simulate(PATIENT_COUNT)
    generator = np.random.default_rng(0)
    identifiers = {
        "surname": ["Common"] * 100
        + ["Frequent"] * 81
        + [f"Unique{letter}" for letter in "ABCDEFGHIJKLMNOPQRST"],
        "ssn": generator.choice(9 * 10**8, PATIENT_COUNT, replace=False) + 10**8,
        "badge": [7654321] + [0] * (PATIENT_COUNT - 1),
        "remark": ["UniqueRemark"] + [None] * (PATIENT_COUNT - 1),
    }
    return Cohort("identified", pd.DataFrame(identifiers).join(X), y)


@pytest.mark.parametrize("name", ["cox", "cox-spline", "coxnet", "weibull", "yat"])
def test_exports_hold_no_identifier_and_the_saved_model_predicts_as_before(name):
    cohort = make_identified_cohort()
    model = make_model(name).fit(cohort.X, cohort.y).with_provenance(cohort)
    content = serialize_model(model)
    exports = content.decode() + calculator(model)
    identifiers = ["Unique", "7654321", *map(str, cohort.X["ssn"])]
    assert [identifier for identifier in identifiers if identifier in exports] == []
    assert "Frequent" in content.decode()
    expected = predict_patients(model, cohort.X, [0.5]).table
    pd.testing.assert_frame_equal(
        predict_patients(deserialize_model(content), cohort.X, [0.5]).table, expected
    )


def test_the_report_holds_no_identifier():
    cohort = make_identified_cohort()
    model = CoxSurvival().fit(cohort.X, cohort.y)
    result = validate(model, cohort, 0.5, n_bootstrap=0, subgroups=["surname", "ssn", "badge", "remark"])
    page = validation_report(result, model, cohort)
    surnames = [surname for surname in cohort.X["surname"] if surname.startswith("Unique")]
    numbers = [text for number in (7654321, *cohort.X["ssn"]) for text in (str(number), f"{number:,}")]
    assert [text for text in (*surnames, "UniqueRemark", *numbers) if text in page] == []
    assert "Frequent" in page


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    integers=st.lists(st.integers(-12, 12) | st.integers(-(10**6), 10**6), min_size=1, max_size=60),
    unit=st.sampled_from([1.0, 10.0, 0.1, 1e-7]),
    offset=st.sampled_from([0.0, 3.0, 4e9]),
    scaling=st.sampled_from(["zscore", "power"]),
)
def test_no_field_of_a_number_is_one_patients_value(integers, unit, offset, scaling):
    column = pd.Series(integers, name="x") * unit + offset * unit
    variable = fit_variable(column, scaling, DisclosureControl())
    private = set(column.drop_duplicates(keep=False))
    assert np.isfinite(variable.encode(column)).all()
    # The exceptions: the codes of a flag, and the placeholder of a variable that is withheld entirely.
    if set(column) != {0, 1} and variable.values != (0,):
        assert private.isdisjoint([variable.low, variable.high, variable.fill, *variable.values])
    if variable.low < variable.high and not variable.capped:
        assert column.between(variable.low, variable.high).all()
        assert variable.high - variable.low <= 1.1 * np.ptp(column) + 6 * variable.step + 1e-5 * unit


def test_shared_values_and_flags_are_kept_exactly():
    ages = fit_variable(pd.Series([31, 31, 47, 58, 58, 58, 70, 89, 89]), "zscore", DisclosureControl())
    assert (ages.low, ages.fill, ages.high) == (31, 58, 89)
    assert fit_variable(pd.Series([0] * 30 + [1]), "zscore", DisclosureControl()).values == (0, 1)


def test_the_minimum_of_a_skewed_measurement_stays_positive():
    bilirubin = fit_variable(pd.Series([5.3, 8.1, 12.0, 19.4, 47.2, 512.7]), "zscore", DisclosureControl())
    assert (bilirubin.low, bilirubin.high) == (5, 520)


def test_range_flags_spare_training_patients_and_catch_values_just_outside():
    X, y, _ = simulate(PATIENT_COUNT)
    model = CoxSurvival().fit(X, y)
    assert set(predict_patients(model, X).table["outside_training"]) == {""}
    extreme = X[:2].assign(age=[X["age"].min() - 4, X["age"].max() + 4])
    assert predict_patients(model, extreme).table["outside_training"].tolist() == ["age", "age"]


def test_a_withheld_level_is_fitted_as_missing_and_noted():
    X, y, _ = simulate(PATIENT_COUNT)
    is_first = np.arange(PATIENT_COUNT) == 0
    model = CoxSurvival().fit(X.assign(stage=X["stage"].mask(is_first, "IV")), y)
    expected = CoxSurvival().fit(X.assign(stage=X["stage"].mask(is_first)), y)
    assert_array_equal(model.coefficients_, expected.coefficients_)
    assert "'stage' that only one patient has" in model.notes_[-1]


def test_a_model_with_withheld_levels_can_be_updated_on_its_own_population():
    cohort = make_identified_cohort()
    cohort = Cohort(cohort.name, cohort.X[["surname", "age"]], cohort.y)
    model = deserialize_model(serialize_model(CoxSurvival().fit(cohort.X, cohort.y)))
    expected = model.predict_survival(cohort.X, [0.5])
    assert_allclose(updated(model, cohort).predict_survival(cohort.X, [0.5]), expected)


@pytest.mark.parametrize(("cluster_size", "is_stored"), [(2, False), (50, True)], ids=["eyes", "centres"])
def test_a_level_of_one_cluster_is_withheld_unless_the_cluster_is_a_centre(cluster_size, is_stored):
    X, y, _ = simulate(200)
    cluster = np.arange(200) // cluster_size
    X["origin"] = np.where(cluster == 0, "Outpost", "City")
    model = CoxSurvival().fit(X, make_outcome(y["time"], y["event"], cluster=cluster))
    assert (b"Outpost" in serialize_model(model)) == is_stored


def test_no_spline_knot_is_a_patients_value():
    X, y, _ = simulate(PATIENT_COUNT)
    model = SplineCoxSurvival().fit(X[["age"]], y)
    ages = model.encode(X)[:, 0]
    assert np.abs(ages[:, None] - model.knots_[0]).min() > 1e-6
    assert_allclose(model.knots_[0], np.quantile(ages, [0.05, 0.35, 0.65, 0.95]), atol=0.05)


def test_a_stratum_of_one_patient_is_rejected():
    X, y, _ = simulate(60)
    X["site"] = np.where(np.arange(60) == y["event"].argmax(), "Outpost", "City")
    with pytest.raises(InputError, match="one patient"):
        CoxSurvival().fit(X, make_outcome(y["time"], y["event"], strata=X["site"]))


@pytest.mark.parametrize(("filled_count", "is_recoded"), [(4, False), (100, True), (200, True)])
def test_unknown_levels_mean_recoding_only_where_training_rows_usually_had_a_known_one(
    filled_count, is_recoded
):
    column = pd.Series(["liver", "bone"] * (filled_count // 2) + [None] * (200 - filled_count), name="site")
    variable = fit_variable(column, "zscore", DisclosureControl())
    assert variable.is_recoded(pd.Series(["skin"] * 2 + [None] * 48)) == is_recoded
