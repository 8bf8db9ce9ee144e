import json

import pytest

from tests.cohorts.tables import make_clean_table
from yatsurv_app.cli import main

TABLE = make_clean_table()
OUTCOME = ("--time", "days", "--event", "status")


@pytest.fixture
def run_check(tmp_path, capsys):
    def run_check(table, *flags):
        source = table
        if not isinstance(table, str):
            source = tmp_path / "mine.csv"
            table.to_csv(source, index=False)
        return main(["check", str(source), *flags]), *capsys.readouterr()

    return run_check


def test_json_reports_counts_covariates_and_exclusions(run_check):
    table = TABLE.assign(copy=TABLE["days"], status=TABLE["status"].mask(TABLE.index == 0))
    status, output, errors = run_check(table, *OUTCOME, "--covariates", "all", "--json")
    report = json.loads(output)
    assert (status, report["patients"], report["events"]) == (0, 59, TABLE["status"][1:].sum())
    assert report["covariates"] == ["age", "marker", "cost", "site"]
    assert list(report["excluded"]) == ["copy"]
    assert report["dropped_rows"] == {"No event status": 1}
    assert errors == f"yatsurv: {report['warnings'][0]}\n"


def test_flags_take_lists_and_names_that_hold_commas(run_check):
    table = TABLE.assign(status=TABLE.index % 3, copy=TABLE["days"], grade=TABLE.index % 4).rename(
        columns={"cost": "cost, net"}
    )
    table.loc[0, "age"] = 999
    flags = ["--event-value", "1,2", "--drop", "cost, net", "--drop", "site,marker", "--keep", "copy"]
    flags += ["--categorical", "grade", "--missing", "age=999", "--time-unit", "week"]
    report = json.loads(run_check(table, *OUTCOME, *flags, "--json")[1])
    assert (report["events"], report["time_unit"], report["missing"]) == (40, "weeks", {"age": 1})
    assert report["covariates"] == ["age", "copy", "grade"]
    assert report["levels"] == {"grade": ["0", "1", "2", "3"]}


def test_plain_output_describes_a_built_in_cohort(run_check):
    status, output, _ = run_check("whas500")
    assert status == 0
    assert "500 patients, of whom 215 (43%) had the event" in output
    assert "Length of stay is unknown at admission" in output


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        (TABLE, (), "Perhaps: --time days --event status"),
        (TABLE, ("--time", "day", "--event", "status"), "Did you mean 'days'"),
        (TABLE, (*OUTCOME, "--as-published"), "for a built-in cohort"),
        (TABLE, (*OUTCOME, "--encoding", "nonsense"), "nonsense"),
        ("whas500", ("--drop", "age"), "--drop is for a file"),
        ("absent.csv", OUTCOME, "no file or built-in cohort 'absent.csv'"),
    ],
)
def test_invalid_input_exits_2_with_one_line(run_check, source, flags, message):
    status, output, errors = run_check(source, *flags)
    assert (status, output, errors.count("\n")) == (2, "", 1)
    assert message in errors


def test_other_commands_take_a_file_and_report_excluded_columns(tmp_path, capsys):
    path = tmp_path / "mine.csv"
    TABLE.assign(copy=TABLE["days"]).to_csv(path, index=False)
    flags = ["--covariates", "all", "--models", "cox", "--seeds", "1", "--jobs", "1", "--json"]
    assert main(["trial", str(path), *OUTCOME, *flags]) == 0
    output, errors = capsys.readouterr()
    assert json.loads(output)["models"]["cox"]["concordance"]["value"] < 0.8
    assert "Left out 'copy'" in errors
