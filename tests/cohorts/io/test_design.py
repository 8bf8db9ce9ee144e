"""A design from a file's columns."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.designs.truth import DESIGNS, simulate_design
from yatsurv_app.cli import main
from yatsurv_core import CoxSurvival, InputError, read_cohort, validate
from yatsurv_core.survival import kaplan_meier

COHORT = simulate_design(*DESIGNS, patients=600)[0]
TABLE = (
    COHORT.to_frame()
    .drop(columns="event")
    .rename(columns={"cause": "status", "weight": "w", "cluster": "patient"})
)
OPTIONS = {
    "time": "time",
    "event": "status",
    "event_value": 1,
    "entry": "entry",
    "weight": "w",
    "strata": "centre",
    "cluster": "patient",
}


def test_all_design_columns_are_read_and_none_becomes_a_covariate():
    cohort = read_cohort(TABLE, id="patient", separate_units=True, **OPTIONS)
    assert list(cohort.X) == ["age", "marker", "centre"]
    assert cohort.causes == ("status 1", "status 2")
    assert cohort.y.tolist() == COHORT.outcome.with_design(cluster=COHORT.y["cluster"]).to_array().tolist()


def test_a_saved_model_reads_a_validation_file_with_its_design(tmp_path, capsys):
    table = str(tmp_path / "t.csv")
    TABLE.to_csv(table, index=False)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in OPTIONS.items()]
    assert main(["fit", table, *flags, "--separate-units", "--model", "cox", "-o", str(tmp_path / "m")]) == 0
    capsys.readouterr()
    assert (
        main(["validate", str(tmp_path / "m"), table, "--horizon", "0.5", "--resamples", "5", "--json"]) == 0
    )
    result = json.loads(capsys.readouterr().out)
    assert len(result["design"]) == 5
    assert result["apparent"]


def read_simulated_statuses(*values, **options):
    generator = np.random.default_rng(0)
    table = pd.DataFrame(
        {"t": generator.random(600), "s": generator.choice(values, 600), "x": generator.random(600)}
    )
    return read_cohort(table, time="t", event="s", **options)


@pytest.mark.parametrize("values", [(1, 2), (1, 2, 3), ("died", "home"), ("died", "home", "moved")])
def test_a_cohort_without_censoring_has_its_fraction_of_events_as_its_incidence(values):
    cohort = read_simulated_statuses(*values, event_value=values[0], censored_value="None")
    assert len(cohort.causes) == len(values)
    assert (cohort.outcome.cause > 0).all()
    fraction = (cohort.event & (cohort.time <= 0.6)).mean()
    model = CoxSurvival().fit(cohort.X, cohort.y)
    result = validate(model, cohort, 0.6, n_bootstrap=20)
    assert result.observed == pytest.approx(fraction)
    assert result.expected == pytest.approx(fraction, abs=0.005)
    reread = read_simulated_statuses(*values, event_value=values[0], like=model)
    assert reread.causes == cohort.causes


def test_plain_censoring_stays_censoring_where_nobody_else_is_censored():
    assert read_simulated_statuses(0, 1, 2, event_value=1, censored_value="none").outcome.cause.min() == 0
    assert (
        read_simulated_statuses(
            "none", "relapse", "graft", event_value="relapse", censored_value="none"
        ).causes[1]
        == "graft"
    )


def test_many_rare_causes_share_one_model():
    assert read_simulated_statuses(
        *[0] * 20, *[1] * 10, *[2] * 5, *range(3, 9), event_value=1, competing_value=range(2, 9)
    ).causes[::2] == (
        "s 1",
        "other causes",
    )


def test_age_can_be_the_time_scale_and_a_copy_of_the_exit_age_still_leaks():
    generator = np.random.default_rng(0)
    entry = generator.uniform(40, 80, 800)
    followed = generator.exponential(3, 800)
    table = pd.DataFrame(
        {
            "in": entry,
            "out": entry + followed.clip(0, 4),
            "died": followed < 4,
            "born": 2000 - entry.round(),
            "x": generator.random(800),
        }
    )
    cohort = read_cohort(table, time="out", event="died", entry="in")
    assert list(cohort.X) == ["born", "x"]
    leaking = table.drop(columns="born").assign(last=table["out"].round(1))
    assert "last" in read_cohort(leaking, time="out", event="died", entry="in", covariates="all").excluded
    assert kaplan_meier(cohort.y).at_risk_at([60]) == ((entry < 60) & (table["out"] >= 60)).sum()


def test_entry_may_be_a_date():
    dates = pd.DataFrame(
        {
            "born": ["2000-01-01"] * 30,
            "joined": "2000-01-11",
            "x": np.arange(30) % 7,
            "died": np.arange(30) % 2,
        }
    )
    dates["left"] = pd.date_range("2000-02-01", periods=30).astype(str)
    assert (
        read_cohort(dates, start="born", end="left", entry="joined", event="died").outcome.entry == 10
    ).all()


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("entry", 99, "entry 'entry' is at or after the end of follow-up in row 3"),
        ("w", -1, "weight 'w' is empty or negative in row 3"),
        ("centre", "east", "no event at 'east'.*row 3.*Merge"),
        ("patient", np.nan, "cluster 'patient' is empty in row 3"),
    ],
)
def test_bad_input_names_the_rows_and_the_remedy(column, value, message):
    table = TABLE.astype({"centre": object, "patient": float}).assign(
        status=TABLE["status"].mask(TABLE.index == 3, 0)
    )
    table.loc[3, column] = value
    with pytest.raises(InputError, match=message):
        read_cohort(table, **OPTIONS)


def test_weights_that_leave_no_event_are_rejected():
    table = pd.DataFrame({"t": [1, 2, 3, 4], "e": [1, 0, 1, 0], "w": [0, 1, 0, 1], "age": [50, 71, 64, 58]})
    with pytest.raises(InputError, match="'w' is 0 for every event"):
        read_cohort(table, time="t", event="e", weight="w")
