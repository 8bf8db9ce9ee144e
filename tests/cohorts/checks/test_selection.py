"""Declaring the covariates, and the question that asks for them."""

import ast
import copy
import pickle
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from sksurv.metrics import concordance_index_censored

from tests.cohorts.generators import get_question, get_suspects, read_table, seeds, simulate_table
from tests.cohorts.stored_files import FILES, RandomizedFile
from yatsurv_app.cli import main
from yatsurv_core import CoxSurvival, InputError
from yatsurv_core.cohorts.messages import Question


def simulate_follow_up_table(seed):
    """Add a leak that the checks find, and a treatment during follow-up that they cannot."""
    table, generator = simulate_table(seed)
    treated = (table["days"] > generator.integers(30, 400, len(table))) & (generator.random(len(table)) < 0.5)
    return table.assign(treated=treated * 1, months=(table["days"] / 30.4).round(1))


@seeds
@pytest.mark.parametrize(
    ("name", "options", "suspects"),
    [
        ("cut_off_date.csv", {"time": "t", "event": "d"}, {"whole_years", "fate"}),
        ("basis_of_time.csv", {}, {"b1", "b2", "b3", "b4"}),
        ("flag_per_cause.csv", {"event": "out_heart"}, {"out_tumour", "out_rest"}),
        ("parallel_endpoint.csv", {"event": "clot"}, {"WHENKF", "RENAL"}),
        ("other_month_length.csv", {"time": "months"}, {"dm_months", "dm"}),
        ("other_month_length.csv", {"time": "months", "drop": "dm_months"}, {"dm"}),
        ("named_follow_up.csv", {}, {"tumour_at_last_followup", "response_at_followup"}),
        (
            "other_endpoint_status.tsv",
            {"time": "OS.time", "event": "OS"},
            {"DSS", "DSS.time", "PFI", "PFI.time"},
        ),
    ],
)
def test_follow_up_data_is_asked_about_once_and_never_as_an_entry_time(name, options, suspects, seed):
    file = RandomizedFile(name, seed, fixed_names=["tumour_at_last_followup", "response_at_followup"])
    with pytest.raises(Question) as raised:
        file.read_cohort(**options)
    question = raised.value
    assert file.get_original_names(get_suspects(question)) == suspects
    assert not any(doubt.role for doubt in question.doubts.values())
    cohort = file.read_cohort(covariates=question.suggested_covariates, **options)
    assert list(cohort.X) == question.suggested_covariates
    assert file.read_cohort(covariates="all", **options).digest == cohort.digest


@seeds
def test_the_question_lists_every_candidate_with_its_concordance(seed):
    table = simulate_follow_up_table(seed)
    question = get_question(table)
    assert next(iter(question.doubts)) == "months"
    assert set(question.doubts) == {"months", "treated", "age", "marker"}
    for name, doubt in question.doubts.items():
        expected = concordance_index_censored(table["died"] == 1, table["days"], table[name])[0]
        assert doubt.concordance == pytest.approx(max(expected, 1 - expected))
        assert f"C {doubt.concordance:.2f}  '{name}'" in str(question)


def test_a_dropped_leak_still_raises_the_question_and_keep_and_drop_answer_it():
    table = simulate_follow_up_table(0)
    assert set(get_question(table, drop="months").doubts) == {"treated", "age", "marker"}
    assert set(get_question(table, drop="months", keep="age").doubts) == {"treated", "marker"}
    assert list(read_table(table, drop=["months", "treated"], keep=["age", "marker"]).X) == ["age", "marker"]


def test_the_lists_in_the_message_can_be_pasted(tmp_path, capsys):
    table = simulate_follow_up_table(0).rename(columns={"age": 'âge, at "entry"', "marker": "-log $marker"})
    path = tmp_path / "cohort.csv"
    table.to_csv(path, index=False)
    expected = ['âge, at "entry"', "-log $marker", "treated"]
    command = ["check", str(path), "--time", "days", "--event", "died"]
    assert main(command) == 2
    message = capsys.readouterr().err
    names = ast.literal_eval(re.search(r"covariates=(\[.*\])", message)[1])
    assert list(read_table(path, covariates=names).X) == expected
    flags = shlex.split(re.search(r"^  (--covariates.*)$", message, re.MULTILINE)[1])
    assert main([*command, *flags, "--json"]) == 0
    assert '"treated"' in capsys.readouterr().out
    assert main([*command, "--covariates", "all"]) == 0


@pytest.mark.parametrize("covariates", [["marker", "AGE"], "marker + age", ("marker", "age", "marker")])
def test_other_columns_cannot_block_the_file(covariates):
    table = simulate_follow_up_table(0)
    table["dose"] = table["marker"].astype(object).mask(table.index == 3, "<5")
    table["height"] = table["age"].mask(table.index == 3, 999)
    table["seen"] = "01/02/2020"
    table["notes"] = [[1, 2]] * len(table)
    cohort = read_table(table, covariates=covariates)
    assert list(cohort.X) == ["marker", "age"]
    assert list(cohort.excluded) == ["treated", "months", "dose", "height", "seen", "notes"]
    assert cohort.warnings == ()


def test_a_declaration_that_cannot_hold_is_rejected():
    table = simulate_follow_up_table(0)
    with pytest.raises(InputError, match="'days' is the outcome"):
        read_table(table, covariates=["age", "days"])
    with pytest.raises(InputError, match="'age' is under both"):
        read_table(table, covariates=["age"], drop="age")
    with pytest.raises(InputError, match="Did you mean 'marker'"):
        read_table(table, covariates=["markr"])
    assert list(get_question(table, covariates=["age", "months"]).doubts) == ["months"]
    assert list(read_table(table, covariates=["age", "months"], keep="months").kept_leaks) == ["months"]


def test_listing_a_column_answers_what_only_its_name_suggested():
    table = simulate_table(0)[0].rename(columns={"marker": "follow_up_clinic"})
    assert get_suspects(get_question(table)) == {"follow_up_clinic"}
    assert list(read_table(table, covariates="follow_up_clinic").X) == ["follow_up_clinic"]


def test_an_unread_column_that_is_named_like_a_design_gives_a_warning():
    (warning,) = read_table(FILES / "delayed_entry.csv", covariates=["age"]).warnings
    assert warning.startswith("'entry' is named like the study's entry")


def test_beside_a_model_no_other_column_of_a_table_with_follow_up_data_is_trusted():
    table = simulate_follow_up_table(0)
    cohort = read_table(table, covariates=["age"])
    model = CoxSurvival().fit(cohort.X, cohort.y)
    assert list(read_table(table, like=model).X) == ["age"]
    assert list(read_table(table, like=model, keep="marker").X) == ["age", "marker"]
    assert list(read_table(table[["days", "died", "age", "marker"]], like=model).X) == ["age", "marker"]


@seeds
def test_all_questions_come_in_one_round(seed):
    table = simulate_follow_up_table(seed)
    table["died"] = np.where(table["died"], "dead", np.where(table.index % 3, "alive", "emigrated"))
    table["dose"] = table["marker"].astype(object).mask(table.index == 3, "pending")
    table["age"] = table["age"].mask(table.index < 9, table.index % 3 + 997).mask(table.index == 9, -9)
    table["iptw"] = np.linspace(0.5, 3, len(table))
    doubts = get_question(table, event_value="dead").doubts
    assert doubts["died"].values == ("emigrated",)
    assert doubts["dose"].values == ("pending",)
    assert doubts["age"].values == ("-9", "997", "998", "999")
    assert doubts["iptw"].role == "weight"
    missing = {name: doubts[name].values for name in ("dose", "age")}
    answers = {"censored_value": "emigrated", "missing": missing, "weight": "iptw"}
    cohort = read_table(table, event_value="dead", covariates=["age", "dose"], **answers)
    assert cohort.X.isna().sum().tolist() == [10, 1]


def test_a_question_survives_copying_and_pickling():
    question = get_question(simulate_follow_up_table(0))
    assert str(pickle.loads(pickle.dumps(copy.copy(question)))) == str(question)


@seeds
def test_an_enrolment_date_between_start_and_end_is_asked_about_as_the_entry(seed):
    table, generator = simulate_table(seed)
    diagnosis = pd.Timestamp("2010") + pd.to_timedelta(generator.integers(0, 900, len(table)), "D")
    delay = (table["days"] * generator.random(len(table))).astype(int)
    table = table.drop(columns="days").assign(
        diagnosis=diagnosis,
        enrolled=diagnosis + pd.to_timedelta(delay, "D"),
        left=diagnosis + pd.to_timedelta(table["days"], "D"),
    )
    dates = {"time": None, "start": "diagnosis", "end": "left"}
    assert {name: doubt.role for name, doubt in get_question(table, **dates).doubts.items()} == {
        "enrolled": "entry"
    }
    assert read_table(table, entry="enrolled", **dates).outcome.entry.tolist() == delay.tolist()
    partly_filled = table.assign(chemo=table["enrolled"].where(table.index % 2 == 0)).drop(columns="enrolled")
    doubt = get_question(partly_filled, **dates).doubts["chemo"]
    assert (doubt.suspect, doubt.role) == (True, "")


@seeds
def test_the_time_of_a_treatment_that_only_some_had_is_follow_up_data_and_no_entry(seed):
    table, generator = simulate_table(seed)
    wait = generator.integers(1, 600, len(table))
    doubt = get_question(table.assign(wait=np.where(wait < table["days"], wait, np.nan))).doubts["wait"]
    assert (doubt.suspect, doubt.role) == (True, "")


@seeds
def test_an_age_at_entry_is_asked_about_beside_the_length_of_follow_up(seed):
    table, _ = simulate_table(seed)
    table["exit"] = table["age"] + table["days"] / 365
    table.loc[0, "age"] = table["exit"][0] + 1
    doubts = get_question(table, time="exit").doubts
    assert doubts["age"].role == "entry"
    assert doubts["days"].suspect


@seeds
def test_a_finding_that_is_filled_in_with_a_later_time_is_suspect(seed):
    table, generator = simulate_table(seed)
    wait = generator.integers(1, 900, len(table))
    occurred = wait < table["days"]
    table["wait"] = np.where(occurred, wait, np.nan)
    table["subtype"] = np.where(occurred, generator.choice(["a", "b", "c", "d"], len(table)), None)
    assert get_suspects(get_question(table)) == {"wait", "subtype"}
