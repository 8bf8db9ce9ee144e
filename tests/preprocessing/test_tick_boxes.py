import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from yatsurv_core import (
    CoxSurvival,
    Explainer,
    load_model,
    make_outcome,
    predict_patients,
    read_cohort,
    read_covariates,
    updated,
    validate,
)

UNTICKED = [
    "",
    "  ",
    "\xa0",
    None,
    np.nan,
    pd.NA,
    "NA",
    "No",
    " no ",
    "N",
    0,
    0.0,
    "0",
    False,
    "FALSE",
    "Unchecked",
]
TICKED = ["Yes", " YES", "y", 1, 1.0, "1", True, "x", "Checked"]


def simulate_table(ticked="Yes", unticked="", patient_count=300):
    """Most boxes are ticked, so that a box that is taken for missing gets the wrong level."""
    generator = np.random.default_rng(0)
    is_ticked = generator.random(patient_count) < 0.6
    survival = generator.exponential(5 * np.exp(-1.2 * is_ticked))
    censoring = generator.uniform(1, 8, patient_count)
    columns = {
        "age": generator.integers(40, 80, patient_count),
        "smoker": [ticked if value else unticked for value in is_ticked],
        "years": np.minimum(survival, censoring),
        "died": (survival < censoring).astype(int),
    }
    return pd.DataFrame(columns)


def fit_table(table):
    cohort = read_cohort(table, time="years", event="died", covariates=["age", "smoker"])
    return CoxSurvival().fit(cohort.X, cohort.y), cohort


def read_as_csv(table, model):
    file = io.BytesIO(table.to_csv(index=False).encode())
    file.name = "new.csv"
    return read_covariates(file, like=model)


ROUTES = {
    "predict": lambda model, table: model.predict(table),
    "one row at a time": lambda model, table: [model.predict(table[row : row + 1])[0] for row in table.index],
    "predict_patients": lambda model, table: predict_patients(model, table).table["risk"],
    "read_covariates": lambda model, table: model.predict(read_covariates(table, like=model)),
    "file": lambda model, table: model.predict(read_as_csv(table, model)),
}


@pytest.fixture(scope="module", params=[("Yes", ""), ("x", None), (1.0, np.nan)], ids=repr)
def model(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("tick-box") / "model.yatsurv"
    fit_table(simulate_table(*request.param))[0].save(path)
    return load_model(path)


@pytest.mark.parametrize("route", ROUTES)
def test_every_spelling_of_a_box_gets_its_level(model, route):
    levels = model.encoder_.variables[1].levels
    unticked_risk, ticked_risk = model.predict(pd.DataFrame({"age": 60, "smoker": levels}))
    assert ticked_risk - unticked_risk == pytest.approx(1.2, abs=0.3)
    for values, expected in ((UNTICKED, unticked_risk), (TICKED, ticked_risk)):
        table = pd.DataFrame({"age": 60, "smoker": pd.Series(values, dtype=object)})
        assert_allclose(ROUTES[route](model, table), expected)


@pytest.mark.parametrize("dtype", [bool, "boolean", int, float, "category"])
def test_a_typed_column_gets_its_levels(model, dtype):
    table = pd.DataFrame({"age": 60, "smoker": pd.Series([0, 1]).astype(dtype)})
    assert_allclose(model.predict(table), model.predict(table.assign(smoker=[None, "yes"])))


def test_the_training_table_gets_the_training_predictions():
    table = simulate_table()
    model, cohort = fit_table(table)
    assert_allclose(model.predict_survival(table, [2]), model.predict_survival(cohort.X, [2]))
    assert predict_patients(model, table).notes == ()
    explained = Explainer(model, table[["age", "smoker"]], cohort.y, times=[2]).predict()
    assert_allclose(explained, model.predict_survival(cohort.X, [2]))


def test_a_file_that_says_no_is_validated_and_updated_as_one_with_empty_cells():
    model, cohort = fit_table(simulate_table())
    spelled_out = read_cohort(simulate_table(unticked="No"), like=model)
    result = validate(model, spelled_out, 2, subgroups=["smoker"], n_bootstrap=0)
    assert result.overlap == "all"
    assert [group.group for group in result.subgroups] == ["(blank)", "Yes"]
    assert_allclose(updated(model, spelled_out).baseline_.values, updated(model, cohort).baseline_.values)


def test_a_model_fitted_to_empty_strings_reads_a_missing_value_as_unticked():
    table = simulate_table()
    model = CoxSurvival().fit(table[["age", "smoker"]], make_outcome(table["years"], table["died"]))
    assert_allclose(model.predict(read_as_csv(table, model)), model.predict(table))


def test_a_value_that_says_neither_is_flagged(model):
    table = predict_patients(model, pd.DataFrame({"age": 60, "smoker": ["No", "former"]})).table
    assert table["outside_training"].tolist() == ["", "smoker"]


def test_a_box_that_is_ticked_with_no_keeps_that_level():
    table = simulate_table(ticked="No")
    cohort = read_cohort(table, time="years", event="died", covariates=["age", "smoker"], keep="smoker")
    model = CoxSurvival().fit(cohort.X, cohort.y)
    empty_risk, no_risk = model.predict(pd.DataFrame({"age": 60, "smoker": ["", "no"]}))
    assert no_risk - empty_risk == pytest.approx(1.2, abs=0.3)
