import io
import json
import re

import numpy as np
import pandas as pd
import pytest

from tests.support import get_shared_path, simulate
from tests.validation.test_validate import STRATOS
from yatsurv_core import load_model, read_cohort

OUTCOME = ("--time", "time", "--event", "event")


def write_cohort(name, seed, **columns):
    X, y, _ = simulate(300, seed=seed)
    table = X.assign(grade=np.resize(["1-2", "3", "3"], 300), time=y["time"], event=y["event"].astype(int))
    table = table.assign(**columns)
    table.to_csv(name, index=False)
    return table


@pytest.fixture
def cox_path(run_command):
    write_cohort("train.csv", 0)
    run_command("fit", "train.csv", *OUTCOME, "--time-unit", "years", "--model", "cox", "-o", "cox.yatsurv")
    return "cox.yatsurv"


def test_fit_then_validate_reproduce_the_stratos_table(run_command):
    development, external = map(
        get_shared_path, ["reference/rotterdam_development.csv", "reference/gbsg_validation.csv"]
    )
    run_command("fit", development, *OUTCOME, "--model", "cox", "-o", "model")
    result = json.loads(
        run_command(
            "validate", "model", external, *OUTCOME, "--horizon", 5, "--threshold", 0.23, "--json"
        ).out
    )
    assert {name: estimate["value"] for name, estimate in result["metrics"].items()} == pytest.approx(
        STRATOS, abs=2e-4
    )
    assert all(
        estimate["low"] < estimate["value"] < estimate["high"] for estimate in result["metrics"].values()
    )


def test_predict_matches_columns_by_name_and_marks_late_times(run_command, cox_path):
    patients = write_cohort("unused.csv", 1).drop(columns=["time", "event"]).iloc[:5, ::-1]
    patients.assign(who=["a", "=1+1", "007", "d", "e"]).to_csv("new.csv", index=False)
    output, errors = run_command("predict", cox_path, "new.csv", "--times", "1, 500", "--id", "who")
    table = pd.read_csv(io.StringIO(output))
    assert table["who"].tolist() == ["a", "'=1+1", "007", "d", "e"]
    np.testing.assert_allclose(
        table["survival_at_1"], load_model(cox_path).predict_survival(patients, [1])[:, 0]
    )
    assert table["survival_at_500"].isna().all()
    assert "left empty at 500" in errors


@pytest.mark.parametrize("grade", ["3", "1-2"])
def test_one_patient_whose_level_looks_like_a_number_or_a_date_is_still_matched(run_command, cox_path, grade):
    patient = write_cohort("unused.csv", 1, grade=grade).dropna()[:1]
    patient.to_csv("one.csv", index=False)
    table = pd.read_csv(io.StringIO(run_command("predict", cox_path, "one.csv").out))
    assert table["risk"].to_numpy() == pytest.approx(load_model(cox_path).predict(patient))
    assert table["imputed"].isna().all()
    assert "grade" not in str(table["outside_training"][0])


def test_a_builtin_cohort_gives_prototypes_a_shift_flag_and_apparent_performance(run_command, whas500):
    run_command("fit", "whas500", "-o", "yat.yatsurv")
    whas500.X[:4].to_csv("new.csv", index=False)
    table = pd.read_csv(io.StringIO(run_command("predict", "yat.yatsurv", "new.csv", "--times", 365).out))
    assert {"risk", "survival_at_365", "prototype_1", "shift_flag"} <= set(table)
    output, errors = run_command("validate", "yat.yatsurv", "whas500", "--horizon", 365, "--resamples", 20)
    assert "Apparent performance" in output
    assert "apparent" in errors
    assert "Uno's C" in output


def test_the_leakage_guard_keeps_a_column_that_the_model_needs(run_command, cox_path):
    write_cohort("test.csv", 1, marker=lambda table: table["time"])
    output, _ = run_command("check", "test.csv", *OUTCOME, "--covariates", "all", "--json")
    assert "marker" in json.loads(output)["excluded"]
    result = json.loads(
        run_command(
            "validate", cox_path, "test.csv", *OUTCOME, "--horizon", 1, "--resamples", 0, "--json"
        ).out
    )
    assert result["patients"] == 300
    assert any("'marker' is kept" in note for note in result["notes"])


def test_validate_writes_a_report_and_compares_with_another_model(run_command, cox_path, tmp_path):
    write_cohort("test.csv", 1)
    run_command("fit", "train.csv", *OUTCOME, "--model", "coxnet", "-o", "comparator.yatsurv")
    arguments = (
        "validate",
        cox_path,
        "test.csv",
        *OUTCOME,
        "--horizon",
        1,
        "--resamples",
        20,
        "--report",
        "out.html",
    )
    assert (
        "Difference from comparator"
        in run_command(*arguments, "--against", "comparator.yatsurv", "--by", "stage").out
    )
    assert "Difference from comparator" in (tmp_path / "out.html").read_text(encoding="utf-8")
    assert "Cox refitted here" in run_command(*arguments).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("fit", "absent.csv", "--model", "forest", "-o", "new"), "forest cannot be saved"),
        (("fit", "absent.csv", "--model", "machines", "-o", "new"), "--include-patient-rows"),
        (("fit", "train.csv", *OUTCOME, "-o", "./train.csv"), "would be overwritten"),
        (("fit", "train.csv", *OUTCOME, "-o", "absent/new"), "does not exist"),
        (("predict", "train.csv", "train.csv"), "not a yatsurv model file"),
        (("predict", "cox.yatsurv", "train.csv", "--times", "1,soon"), "Times must be numbers"),
        (("predict", "cox.yatsurv", "narrow.csv"), "'stage'"),
        (("validate", "cox.yatsurv", "narrow.csv", *OUTCOME, "--horizon", 1), "'stage'"),
        (("validate", "cox.yatsurv", "days.csv", *OUTCOME, "--horizon", 365), "time unit looks different"),
        (
            ("validate", "cox.yatsurv", "days.csv", *OUTCOME, "--time-unit", "days", "--horizon", 1),
            "unit differs",
        ),
        (("validate", "cox.yatsurv", "whas500", "--horizon", 1, "--report", "cox.yatsurv"), "overwritten"),
    ],
)
def test_input_errors_exit_2_with_the_cause_and_write_nothing(
    run_command, cox_path, tmp_path, arguments, message
):
    write_cohort("days.csv", 1, time=lambda table: table["time"] * 365).drop(columns="stage").to_csv(
        "narrow.csv"
    )
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    output, errors = run_command(*arguments, status=2)
    assert not output
    assert re.search(message, errors)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_levels_that_differ_in_case_are_read_alike_whatever_the_other_rows(run_command):
    table = write_cohort("genes.csv", 1)
    table["gene"] = (
        table["stage"].map({"I": "AA", "II": "Aa", "III": "aa"}).mask(table.index % 9 == 0, "unknown")
    )
    table.drop(columns="stage").to_csv("genes.csv", index=False)
    run_command("fit", "genes.csv", *OUTCOME, "--model", "cox", "-o", "genes.yatsurv")
    subset = table[table["gene"] != "AA"]
    subset.to_csv("subset.csv", index=False)
    all_predictions, subset_predictions = (
        pd.read_csv(io.StringIO(run_command("predict", "genes.yatsurv", name).out))
        for name in ("genes.csv", "subset.csv")
    )
    np.testing.assert_allclose(subset_predictions["risk"], all_predictions["risk"][table["gene"] != "AA"])
    model = load_model("genes.yatsurv")
    assert set(model.encoder_.variables[-1].levels) == {"AA", "Aa", "aa", "unknown"}
    cohort = read_cohort("subset.csv", time="time", event="event", needed=model.feature_names_in_)
    np.testing.assert_allclose(model.predict(cohort.X), subset_predictions["risk"])


def test_a_code_for_missing_is_flagged_for_the_patient_and_on_standard_error(run_command, cox_path):
    patients = write_cohort("unused.csv", 1).dropna()[:4]
    max_age = load_model(cox_path).encoder_.variables[0].high
    patients.assign(age=[60, 999, max_age + 1, 60], marker=[1, 1, 1, -9]).to_csv("new.csv", index=False)
    output, errors = run_command("predict", cox_path, "new.csv")
    table = pd.read_csv(io.StringIO(output), keep_default_na=False)
    assert table["far_outside_training"].tolist() == ["", "age", "", "marker"]
    assert "far outside the training range" in errors
    assert "age (1 of 4), marker (1 of 4)" in errors
    output, errors = run_command("predict", cox_path, "new.csv", "--missing", "999", "--missing", "marker=-9")
    assert "far_outside" not in output
    assert "far outside" not in errors
