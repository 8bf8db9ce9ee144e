"""A new file is read as a model's own was."""

import io

import numpy as np
import pandas as pd
import pytest

from tests.cohorts.tables import make_clean_table, make_upload, read_source
from yatsurv_app.cli import main
from yatsurv_core import CoxSurvival, InputError, read_cohort, read_covariates
from yatsurv_core.models.predictors import make_predictor
from yatsurv_core.report.tables import make_characteristics_table

BASE = make_clean_table(120)
SURGERY = pd.Series(pd.date_range("2015-03-01", periods=120, freq="11D"))
TABLE = BASE.drop(columns="days").assign(
    who=BASE.index.map("P{}".format),
    status=BASE["status"] + 1,
    age=BASE["age"].mask(BASE.index == 0, 999),
    centre=BASE.index % 3,
    smoker=np.where(BASE.index % 4 == 1, "Yes", None),
    surgery=SURGERY,
    seen=SURGERY + pd.to_timedelta(BASE["days"], "D"),
)
OPTIONS = {
    "start": "surgery",
    "end": "seen",
    "event_value": 2,
    "id": "who",
    "keep": "surgery",
    "time_unit": "years",
}


def format_csv(table, date_format="%d.%m.%Y"):
    return table.to_csv(index=False, sep=";", decimal=",", date_format=date_format)


@pytest.fixture(scope="module")
def cohort():
    return read_source(format_csv(TABLE), categorical="centre", missing={"age": 999}, **OPTIONS)


@pytest.fixture(scope="module")
def model(cohort):
    return CoxSurvival().fit(cohort.X, cohort.y).with_provenance(cohort)


def test_a_validation_file_needs_no_option(model, cohort):
    reread = read_cohort(make_upload(format_csv(TABLE)), like=model)
    assert (reread.digest, reread.time_unit) == (cohort.digest, "years")


def test_one_new_patient_is_read_as_in_the_cohort(model, cohort):
    X = read_covariates(make_upload(format_csv(TABLE.iloc[:1])), like=model)
    assert (X.index[0], X["smoker"].iloc[0], np.isnan(X["age"].iloc[0])) == ("P0", "(blank)", True)
    assert model.predict(X) == pytest.approx(model.predict(cohort.X)[:1])


def test_a_stored_mark_or_order_applies_only_where_the_file_is_ambiguous(model):
    def read_first_row(content, **options):
        return read_covariates(make_upload(content), like=model, **options).iloc[0].round(3).tolist()

    assert read_first_row("cost;surgery\n1.234;01.07.2015\n") == [1234, 2015.496]
    assert read_first_row("cost;surgery\n1.234;01.07.2015\n2.5;01.13.2015\n") == [1.234, 2015.017]
    assert read_first_row("cost;surgery\n1.234;01.07.2015\n", decimal=".", date_order="mdy") == [
        1.234,
        2015.017,
    ]


def test_arguments_override_stored_options_and_absent_stored_columns_are_ignored(model):
    other = TABLE.drop(columns="seen").assign(
        days=BASE["days"], status=np.where(BASE["status"], "dead", "alive")
    )
    with pytest.raises(InputError, match="Name either"):
        read_cohort(other, like=model)
    cohort = read_cohort(other, like=model, time="days", numeric="centre")
    assert (cohort.event.sum(), cohort.X["centre"].dtype) == (BASE["status"].sum(), float)
    assert read_cohort(TABLE, like=model, event_value=1).event.sum() == 120 - BASE["status"].sum()


def test_a_column_that_the_model_does_not_use_cannot_block_its_validation(model):
    table = TABLE.assign(
        height=BASE["age"].mask(BASE.index == 3, 9999), dose=BASE["cost"].mask(BASE.index == 3, "<5")
    )
    assert list(read_cohort(table, like=model).excluded) == ["who", "height", "dose"]


def test_the_report_joins_spellings_as_the_model_does(model):
    table = TABLE.assign(site=TABLE["site"].mask(BASE.index < 9, TABLE["site"].str.upper()))
    characteristics = make_characteristics_table(make_predictor(model, table), read_cohort(table, like=model))
    assert characteristics["Level"].str.lower().tolist().count("new york") == 1


def test_the_commands_read_with_a_saved_model_s_choices(model, cohort, tmp_path, capsys):
    saved = tmp_path / "model.yatsurv"
    model.save(saved)
    path = tmp_path / "new.csv"
    (path).write_text(format_csv(TABLE), encoding="utf-8")
    assert main(["predict", str(saved), str(path)]) == 0
    risks = pd.read_csv(io.StringIO(capsys.readouterr().out), index_col="who")["risk"]
    np.testing.assert_allclose(risks, model.predict(cohort.X), atol=1e-5)
    assert main(["validate", str(saved), str(path), "--horizon", "3", "--resamples", "20"]) == 0
    assert "120 patients" in capsys.readouterr().out
