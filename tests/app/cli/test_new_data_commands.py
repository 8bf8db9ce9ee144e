import io
import json

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.models.cohorts import CAUSES, fit_named, read_table, simulate_table
from yatsurv_core import CoxSurvival, load_model, updated

NEW_TABLE = simulate_table(300, seed=1)


@pytest.fixture
def model(run_command):
    """Return the model in ``death.yatsurv``, which is saved for its second cause."""
    cohort = read_table(simulate_table(300), "relapse", entry="entry")
    model = fit_named(CoxSurvival(), cohort).for_cause(1 + cohort.causes.index("cardiac death"))
    model.save("death.yatsurv")
    return model


def write_table(table):
    table.drop(columns=["weight", "family"]).to_csv("new.csv", index=False)


def get_validated_event(run_command, *flags):
    output, _ = run_command(
        "validate", "death.yatsurv", "new.csv", "--horizon", 1, "--resamples", 0, "--json", *flags
    )
    result = json.loads(output)
    return result["causes"][0], result["expected"] / result["observed"]


def test_validate_scores_the_model_s_event_unless_another_is_chosen(run_command, model):
    write_table(NEW_TABLE.assign(status=NEW_TABLE["status"].str.upper()))
    assert get_validated_event(run_command) == ("CARDIAC DEATH", pytest.approx(1, abs=0.3))
    flags = ("--event-value", "relapse", "--competing-value", "cardiac death,transplant")
    assert get_validated_event(run_command, *flags) == ("RELAPSE", pytest.approx(1, abs=0.3))


def test_an_event_under_another_name_needs_model_cause(run_command, model):
    write_table(NEW_TABLE.replace({"status": {"relapse": "recurrence"}}))
    flags = ("--event-value", "recurrence", "--competing-value", "cardiac death,transplant")
    assert (
        "--model-cause"
        in run_command("validate", "death.yatsurv", "new.csv", "--horizon", 1, *flags, status=2).err
    )
    assert get_validated_event(run_command, *flags, "--model-cause", "relapse")[1] == pytest.approx(
        1, abs=0.3
    )


def test_update_keeps_each_cause_when_the_file_respells_them(run_command, model):
    write_table(NEW_TABLE.assign(status=NEW_TABLE["status"].str.title()))
    flags = ("--event-value", "Transplant", "--competing-value", "Relapse,Cardiac Death")
    run_command("update", "death.yatsurv", "new.csv", *flags, "-o", "new.yatsurv")
    expected = updated(model, read_table(NEW_TABLE, "relapse", entry="entry"))
    result = load_model("new.yatsurv")
    assert result.provenance_.causes == model.provenance_.causes
    for cause in range(1, len(CAUSES) + 1):
        assert_allclose(
            *(estimator.predict_incidence(NEW_TABLE, [1], cause=cause) for estimator in (result, expected))
        )


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (NEW_TABLE.assign(creatinine=NEW_TABLE["creatinine"] / 88.4), "--same-units"),
        (NEW_TABLE.replace({"stage": {"stage III": "stage IV"}}), "never seen"),
        (NEW_TABLE.drop(columns="entry"), "from the column 'entry'"),
    ],
)
def test_update_writes_no_model_from_unsuitable_data(run_command, model, tmp_path, table, message):
    write_table(table)
    assert message in run_command("update", "death.yatsurv", "new.csv", "-o", "new.yatsurv", status=2).err
    assert not (tmp_path / "new.yatsurv").exists()


def test_same_units_lets_predict_and_validate_continue(run_command, model):
    write_table(NEW_TABLE.assign(creatinine=NEW_TABLE["creatinine"] / 3))
    assert "--same-units" in run_command("predict", "death.yatsurv", "new.csv", status=2).err
    assert "--same-units" in run_command("validate", "death.yatsurv", "new.csv", "--horizon", 1, status=2).err
    output, _ = run_command("predict", "death.yatsurv", "new.csv", "--same-units")
    assert len(pd.read_csv(io.StringIO(output))) == len(NEW_TABLE)
    assert get_validated_event(run_command, "--same-units")[0] == "cardiac death"


def test_validate_does_not_warn_about_columns_that_the_model_does_not_use(run_command, model):
    write_table(
        NEW_TABLE.assign(days_to_exit=NEW_TABLE["years"] * 365, remark="none", ward=["A", "a", "B"] * 100)
    )
    _, errors = run_command("validate", "death.yatsurv", "new.csv", "--horizon", 1, "--resamples", 0)
    assert [name for name in ("days_to_exit", "remark", "ward") if name in errors] == []
