import numpy as np
import pandas as pd
import pytest

from tests.support import simulate
from yatsurv_core import CoxSurvival, InputError, make_outcome, read_cohort, read_covariates
from yatsurv_core.models import prediction
from yatsurv_core.models.prediction import predict_patients


def test_columns_are_matched_by_name_and_late_times_are_marked(yat, held_out):
    result = predict_patients(yat, held_out.X.iloc[:, ::-1].assign(extra=1), [365, 9999])
    table = result.to_frame()
    np.testing.assert_array_equal(table["risk"], yat.predict(held_out.X))
    np.testing.assert_array_equal(table["survival_at_365"], yat.predict_survival(held_out.X, [365])[:, 0])
    assert table["survival_at_9999"].isna().all()
    assert (table["past_follow_up"] == "9999").all()
    assert table.index.equals(held_out.X.index)
    assert "left empty at 9999" in result.notes[-1]


def test_leading_prototypes_are_the_largest_centred_terms_and_never_deleted_ones(yat, held_out):
    edited = yat.without([predict_patients(yat, held_out.X).table["prototype_1"].mode()[0]])
    table = predict_patients(edited, held_out.X).table
    terms = edited.contributions(held_out.X, centred=True)
    np.testing.assert_array_equal(table["prototype_1"], terms.abs().idxmax(axis=1))
    np.testing.assert_allclose(table["contribution_2"].abs(), np.sort(terms.abs())[:, -2])
    assert not table.filter(like="prototype_").isin(edited.deleted_).any(axis=None)


def test_an_impossible_patient_gets_the_shift_flag(yat, held_out):
    table = predict_patients(yat, pd.concat([held_out.X, held_out.X[:1].assign(age=400.0)])).table
    assert table["shift_flag"].iloc[-1]
    assert table["shift_flag"].mean() < 0.15


def test_a_model_with_no_numbers_has_none_far_outside_training():
    X, y, _ = simulate()
    result = predict_patients(CoxSurvival().fit(X[["stage"]], y), X)
    assert "far_outside_training" not in result.table
    assert result.notes == ()


def test_each_patient_is_told_what_was_imputed_or_never_seen(monkeypatch):
    X, y, _ = simulate()
    new = X.dropna()[:3].assign(stage=["I", "IV", None], age=[60, 500, np.nan])
    monkeypatch.setattr(prediction, "_BATCH_ELEMENTS", 200)
    result = predict_patients(CoxSurvival().fit(X, y), new)
    assert result.table["imputed"].tolist() == ["", "", "age; stage"]
    assert result.table["outside_training"].tolist() == ["", "age; stage", ""]
    assert "stage (1 of 3)" in result.notes[1]


def test_every_design_reaches_the_table():
    X, y, _ = simulate(400)
    X = X.assign(ward=np.resize(["a", "b", "b"], 400))
    other = ~y["event"] & (np.arange(400) % 2 == 0)
    entry = y["time"] * np.resize([0, 0.2, 0.4, 0.1], 400)
    y = make_outcome(y["time"], y["event"], competing=other, entry=entry, strata=X["ward"])
    model = CoxSurvival().fit(X, y)
    new = X[:3].assign(entry=[0.2, 0.2, 1e3])
    table = predict_patients(model, new, [0.5], summaries=True).table
    assert table["stratum"].tolist() == ["a", "b", "b"]
    assert table["past_follow_up"].tolist() == [
        "",
        "",
        "0.5",
    ]
    expected = {
        "survival_at_0.5": model.predict_survival(X[:2], [0.7], given=0.2)[:, 0],
        "incidence_at_0.5": model.predict_incidence(X[:2], [0.7], given=0.2)[:, 0],
        "incidence_of_cause 2_at_0.5": model.predict_incidence(X[:2], [0.7], cause=2, given=0.2)[:, 0],
        "restricted_mean_to_0.5": model.predict_survival(X[:2], np.linspace(0.2, 0.7, 5000), given=0.2).mean(
            1
        )
        / 2,
    }
    np.testing.assert_allclose(table[list(expected)][:2], pd.DataFrame(expected), atol=1e-4)
    for wrong, message in (
        (X, "no column 'entry'"),
        (new.assign(entry=np.nan), "not a time"),
        (new.assign(ward="z"), "stratum 'z'"),
    ):
        with pytest.raises(InputError, match=message):
            predict_patients(model, wrong, [0.5])


def test_a_date_of_entry_counts_from_the_start_date():
    X, y, _ = simulate(200)
    start = pd.Timestamp("2010-01-01")
    days = np.ceil(y["time"] * 300) + 40
    entry = np.arange(200) % 30
    dates = {
        name: start + pd.to_timedelta(offset, "D") for name, offset in {"seen": entry, "last": days}.items()
    }
    table = X[["age"]].assign(diagnosed=start, died=y["event"], **dates)
    cohort = read_cohort(table, start="diagnosed", end="last", event="died", entry="seen")
    model = CoxSurvival().fit(cohort.X, cohort.y)
    assert predict_patients(model, read_covariates(table, like=model), [50]).table["entry"].tolist() == [
        *entry
    ]


def test_an_empty_tick_box_is_a_level_and_not_missing():
    X, y, _ = simulate(200)
    table = X[["age"]].assign(diabetes=np.resize(["Yes", "Yes", None], 200), days=y["time"], died=y["event"])
    cohort = read_cohort(table, time="days", event="died")
    model = CoxSurvival().fit(cohort.X, cohort.y)
    result = predict_patients(model, table).table
    np.testing.assert_allclose(result["risk"], model.predict(cohort.X))
    np.testing.assert_allclose(model.predict(table), model.predict(cohort.X))
    assert not result["imputed"].str.contains("diabetes").any()
