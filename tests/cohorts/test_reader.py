import numpy as np
import pandas as pd
import pytest

from tests.cohorts.tables import (
    assert_matches_table,
    make_clean_table,
    make_upload,
    read_source,
    replace_cell,
)
from yatsurv_core import CoxSurvival, InputError, read_cohort
from yatsurv_core.cohorts.io.formats import open_table
from yatsurv_core.cohorts.io.suggestions import ColumnSuggestion, suggest_columns
from yatsurv_core.cohorts.reader import read_covariates

TABLE = make_clean_table()
DIED = TABLE["status"] == 1
ROW_INDICES = np.arange(len(TABLE))


def format_csv(**columns):
    return TABLE.assign(**columns).to_csv(index=False)


def cycle_values(*values):
    return np.resize(np.array(values, dtype=object), len(TABLE))


def test_a_data_frame_keeps_its_index_and_level_order_and_is_not_mutated():
    table = TABLE.set_axis(ROW_INDICES[::-1] + 100).astype(
        {"site": pd.CategoricalDtype(["São Paulo", "unused", "Köln", "New York"])}
    )
    before = table.copy()
    cohort = read_source(table)
    assert_matches_table(cohort, TABLE)
    assert cohort.X.index.equals(table.index)
    assert cohort.X["site"].cat.categories.tolist() == ["São Paulo", "Köln", "New York"]
    assert (cohort.time_unit, cohort.is_builtin) == ("days", False)
    pd.testing.assert_frame_equal(table, before)
    table.loc[100, "cost"] = -1.0
    assert_matches_table(cohort, TABLE)


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
def test_nullable_column_types_read_alike(backend):
    assert_matches_table(read_source(TABLE.assign(status=DIED).convert_dtypes(dtype_backend=backend)), TABLE)


@pytest.mark.parametrize(
    ("yes", "no"),
    [
        (True, False),
        (1.0, 0.0),
        ("TRUE", "FALSE"),
        ("Yes", "no"),
        ("Y", "N"),
        (" Dead", "alive"),
        ("1:DECEASED", "0:LIVING"),
    ],
)
def test_plain_event_codes_need_no_declaration(yes, no):
    table = TABLE.assign(status=np.where(DIED, yes, no))
    assert_matches_table(read_source(table), TABLE)
    assert_matches_table(read_source(table.to_csv(index=False)), TABLE)


def test_one_two_coding_needs_the_event_value():
    content = format_csv(status=TABLE["status"] + 1)
    with pytest.raises(InputError, match="'1', '2'.*--event-value"):
        read_source(content)
    for value in (2, 2.0, "2", [2]):
        assert_matches_table(read_source(content, event_value=value), TABLE)
    assert not read_source(content, event_value=2).ignores_competing_event
    with pytest.raises(InputError, match="No patient has the event value '3'"):
        read_source(content, event_value=3)


@pytest.mark.parametrize("name", ["CNSR", "censored", "os_cens", "isAlive"])
def test_a_censoring_flag_needs_the_event_value(name):
    table = TABLE.assign(status=1 - TABLE["status"]).rename(columns={"status": name})
    with pytest.raises(InputError, match="censoring flag"):
        read_source(table, event=name)
    assert_matches_table(read_source(table, event=name, event_value=0), TABLE)


def test_a_competing_event_is_labelled_only_when_it_is_left_as_censoring():
    content = format_csv(status=ROW_INDICES % 3)
    with pytest.raises(InputError, match="--event-value"):
        read_source(content)
    one = read_source(content, event_value=2, censored_value=1)
    both = read_source(content, event_value=[1, 2])
    assert not read_source(content, event_value=2).ignores_competing_event
    assert (one.event.sum(), one.ignores_competing_event) == (20, True)
    assert (both.event.sum(), both.ignores_competing_event) == (40, False)


def test_no_censoring_is_fine_and_no_events_is_rejected():
    assert read_source(format_csv(status=1)).event.all()
    with pytest.raises(InputError, match="No patient has an event"):
        read_source(format_csv(status=0))


def test_time_zero_is_kept_and_negative_times_are_rejected_with_their_rows():
    assert read_source(replace_cell(TABLE, "days", 0, 0)).time[0] == 0
    with pytest.raises(InputError, match="negative time in rows 3, 7"):
        read_source(format_csv(days=TABLE["days"].mask(np.isin(ROW_INDICES, [1, 5]), -2)))


def test_rows_with_no_outcome_are_counted():
    cohort = read_source(
        format_csv(
            days=TABLE["days"].mask(ROW_INDICES < 2),
            status=TABLE["status"].mask(np.isin(ROW_INDICES, [1, 2]), "unknown"),
        )
    )
    assert_matches_table(cohort, TABLE.iloc[3:])
    assert cohort.dropped_rows == {"No follow-up time": 2, "No event status": 1}
    assert cohort.X.index[0] == 4
    assert "rows 2, 3, 4" in cohort.warnings[0]


@pytest.mark.parametrize("column", ["days", "status"])
def test_censored_patients_are_not_all_lost_to_empty_cells(column):
    with pytest.raises(InputError, match="everyone else had the event"):
        read_source(format_csv(**{column: TABLE[column].where(DIED)}))


def make_dated_table(date_format, *, step=11):
    entered = pd.Timestamp("2015-03-01") + pd.to_timedelta(ROW_INDICES * step, "D")
    left = entered + pd.to_timedelta(TABLE["days"].to_numpy(), "D")
    return TABLE.drop(columns="days").assign(
        entered=entered.strftime(date_format), left=left.strftime(date_format)
    )


@pytest.mark.parametrize(
    "date_format",
    [
        "%Y-%m-%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%Y",
        "%Y/%m/%d",
        "%Y%m%d",
        "%d%b%Y",
        "%d-%b-%y",
        "%B %d, %Y",
        "%m/%d/%Y 1:30 PM",
        "%Y-%m-%dT08:00:00+02:00",
    ],
)
def test_time_comes_from_two_dates_however_they_are_written(date_format):
    cohort = read_source(make_dated_table(date_format).to_csv(index=False), start="entered", end="left")
    assert_matches_table(cohort, TABLE)
    assert cohort.time_unit == "days"


def test_time_between_dates_takes_a_unit_and_day_numbers():
    years = read_source(make_dated_table("%Y-%m-%d"), start="entered", end="left", time_unit="Year")
    np.testing.assert_allclose(years.time, TABLE["days"] / 365.25)
    assert years.time_unit == "years"
    serial = TABLE.drop(columns="days").assign(
        entered=42000 + ROW_INDICES, left=42000 + ROW_INDICES + TABLE["days"]
    )
    assert_matches_table(read_source(serial, start="entered", end="left"), TABLE)


def test_day_and_month_are_never_guessed():
    content = "entered,left,status,age\n01/02/2020,03/02/2020,1,50\n01/02/2020,01/03/2020,0,60\n"
    with pytest.raises(InputError, match="01 February 2020 or 02 January 2020.*--date-order"):
        read_source(content, start="entered", end="left")
    assert read_source(content, start="entered", end="left", date_order="dmy").time.tolist() == [2, 29]
    assert read_source(content, start="entered", end="left", date_order="mdy").time.tolist() == [60, 1]
    assert read_source(content.replace("03/02", "13/02"), start="entered", end="left").time.tolist() == [
        12,
        29,
    ]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("02/28/2024", "'02/28/2024' in row 5"),
        ("soon", "'soon' in row 5"),
        ("01/01/1999", "before 'entered' in row 5"),
    ],
)
def test_a_date_that_does_not_fit_is_rejected(value, message):
    with pytest.raises(InputError, match=message):
        read_source(replace_cell(make_dated_table("%d/%m/%Y"), "left", 3, value), start="entered", end="left")


def test_only_a_date_named_like_an_entry_is_a_covariate():
    dates = make_dated_table("%d/%m/%Y")
    cohort = read_source(format_csv(diagnosis_date=dates["entered"], visit=dates["left"]), covariates="all")
    assert cohort.X["diagnosis_date"].iloc[0] == pytest.approx(2015 + 59 / 365, abs=0.003)
    assert any("'diagnosis_date' is a date" in warning for warning in cohort.warnings)
    assert list(cohort.excluded) == ["visit"]
    with pytest.raises(InputError, match="holds dates.*--start"):
        read_source(dates, time="left")


@pytest.mark.parametrize("invalid_value", ["<5", "pending", "12 mg", "1,5", "(3)", "inf"])
def test_one_unexpected_cell_among_numbers_is_rejected_until_it_is_called_missing(invalid_value):
    content = replace_cell(TABLE, "cost", 7, invalid_value)
    with pytest.raises(InputError, match="'cost'.* row 9.*--missing"):
        read_source(content)
    cost = read_source(content, missing={"cost": invalid_value}).X["cost"]
    np.testing.assert_array_equal(cost, TABLE["cost"].mask(ROW_INDICES == 7))
    assert "cost" in read_source(content, drop="cost").excluded


def test_a_column_of_numbers_with_units_is_not_taken_for_a_category():
    with pytest.raises(InputError, match="'age' should hold numbers.*years"):
        read_source(format_csv(age=TABLE["age"].map("{} years".format)))


@pytest.mark.parametrize(("written", "separator"), [("1,234", ","), ("1.234", ";"), ("1,234", "\t")])
def test_a_number_that_could_be_read_in_two_ways_needs_the_decimal_mark(written, separator):
    content = (
        TABLE[["days", "status"]]
        .assign(count=cycle_values(written, 500, 700))
        .to_csv(index=False, sep=separator)
    )
    with pytest.raises(InputError, match="could be 1.234 or 1234.*--decimal"):
        read_source(content)
    readings = {mark: read_source(content, decimal=mark).X["count"].iloc[0] for mark in ".,"}
    assert readings == {mark: 1.234 if mark in written else 1234 for mark in ".,"}


@pytest.mark.parametrize(("column", "code"), [("age", 999), ("age", -9), ("marker", -99), ("days", 99999)])
def test_a_code_for_missing_is_not_taken_for_a_measurement(column, code):
    content = replace_cell(TABLE, column, 0, code)
    with pytest.raises(InputError, match=f"'{column}' holds {code}.*--missing"):
        read_source(content)
    assert code not in read_source(content, missing=code).to_frame().to_numpy()
    assert code in read_source(content, keep=column).to_frame().to_numpy()


def test_9_beside_a_flag_is_a_code_but_99_beside_saturations_is_not():
    with pytest.raises(InputError, match="'smoker' holds 9"):
        read_source(format_csv(smoker=cycle_values(0, 1, 0, 9)))
    assert read_source(format_csv(oxygen=cycle_values(95, 96, 97, 98, 99))).X["oxygen"].max() == 99


def test_999_among_values_of_its_own_size_is_a_measurement():
    assert (
        read_source(replace_cell(TABLE.assign(cost=TABLE["cost"] / 10), "cost", 0, 999)).X["cost"].iloc[0]
        == 999
    )


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        (("Male", "Male", "male ", "Female"), ["Female", "Male"]),
        (("none", "chemo", "unknown", "N/A"), ["chemo", "none", "unknown"]),
        (("+", "-"), ["+", "-"]),
        (("AA", "Aa", "aa"), ["AA", "Aa", "aa"]),
        (("10", "2", "2.0", "4a"), ["2", "4a", "10"]),
        (("5 mg", "10 mg", "placebo"), ["5 mg", "10 mg", "placebo"]),
        (("20-29", "30-39", "<20", "40+"), ["20-29", "30-39", "40+", "<20"]),
    ],
)
def test_levels_are_normalized_without_losing_any(values, levels):
    assert read_source(format_csv(group=cycle_values(*values))).X["group"].cat.categories.tolist() == levels


def test_column_types_can_be_overridden():
    content = format_csv(centre=cycle_values(10, 2, 1), grade=cycle_values(1, 2, "x"))
    assert read_source(content, categorical="centre").X["centre"].tolist()[:3] == ["10", "2", "1"]
    with pytest.raises(InputError, match="'grade' should hold numbers"):
        read_source(content, numeric="grade")


def test_ids_row_numbers_and_constants_are_left_out_visibly_and_can_be_kept():
    shuffled = np.random.default_rng(0).permutation(len(TABLE))
    non_covariates = {
        "row": ROW_INDICES,
        "order": shuffled,
        "Patient No": shuffled * 7,
        "note": [f"seen by {n}x" for n in shuffled],
        "same": 1,
        "blank": None,
    }
    content = format_csv(**non_covariates)
    cohort = read_source(content)
    assert_matches_table(cohort, TABLE)
    assert list(cohort.excluded) == list(non_covariates)
    assert read_source(content, keep=non_covariates).X.columns.tolist()[4:] == list(non_covariates)


def test_a_model_s_columns_are_never_left_out_and_take_its_spelling():
    cohort = read_source(format_csv(Copy=TABLE["days"], same=1), needed=["copy", "same", "absent"])
    assert cohort.X.columns.tolist()[4:] == ["copy", "same"]
    assert "may make metrics optimistically biased" in cohort.warnings[0]
    with pytest.raises(InputError, match="no column 'agee'. Did you mean 'age'"):
        read_source(TABLE, keep="agee")


def test_ids_become_the_index_as_they_are_written():
    assert read_source(format_csv(who=[f"{n:03}" for n in ROW_INDICES]), id="who").X.index[7] == "007"
    assert read_source(format_csv(who=ROW_INDICES + 2**60), id="who").X.index.astype(str)[1] == str(2**60 + 1)
    assert read_source(TABLE.rename_axis("who"), id="who").X.index.name == "who"
    with pytest.raises(InputError, match="'who' is empty in row 4"):
        read_source(replace_cell(TABLE.assign(who=ROW_INDICES), "who", 2, None), id="who")


@pytest.mark.parametrize("options", [{"id": "patient_id"}, {}])
def test_repeated_ids_are_rejected_even_if_the_column_is_not_named(options):
    with pytest.raises(InputError, match="'0' in column 'patient_id' is repeated, in rows 2, 3"):
        read_source(format_csv(patient_id=ROW_INDICES // 2), **options)
    assert len(read_source(format_csv(site_id=ROW_INDICES // 20))) == len(TABLE)


@pytest.mark.parametrize("options", [{"time": "tstop"}, {"start": "tstart", "end": "tstop"}])
def test_start_stop_rows_are_rejected(options):
    with pytest.raises(InputError, match="(?i)start/stop rows"):
        read_source(TABLE.rename(columns={"days": "tstop"}).assign(tstart=TABLE["days"] // 2), **options)


def test_missing_values_and_collinear_columns_do_not_break_a_fit():
    cohort = read_source(
        format_csv(age_in_months=12 * TABLE["age"], site=TABLE["site"].mask(ROW_INDICES < 3))
    )
    assert cohort.X.isna().sum().to_dict() == {
        "age": 0,
        "marker": 7,
        "cost": 0,
        "site": 3,
        "age_in_months": 0,
    }
    assert np.isfinite(CoxSurvival().fit(cohort.X, cohort.y).predict(cohort.X)).all()


def test_too_many_encoded_columns_are_rejected():
    table = make_clean_table(11_000)
    with pytest.raises(InputError, match="5,000. 'code' has 5,200 levels"):
        read_source(table.assign(code=[f"c{number % 5200}" for number in table.index]), keep="code")


@pytest.mark.parametrize(
    "options", [{}, {"start": "days"}, {"time": "days", "start": "age", "end": "cost"}, {"time": "status"}]
)
def test_the_outcome_must_be_named_once(options):
    with pytest.raises(InputError, match="Name either|column of their own"):
        read_cohort(TABLE, event="status", **options)


def test_covariates_read_the_same_from_one_row_as_from_many():
    table = TABLE.assign(
        stage=cycle_values("01", "3", "4a"), surgery_date=make_dated_table("%Y-%m-%d")["entered"], same=1
    )
    kinds = {"numeric": ["AGE", "marker", "surgery_date", "absent"], "categorical": ["stage", "site"]}
    all_rows = read_covariates(make_upload(table.to_csv(index=False)), **kinds)
    assert all_rows.shape == table.shape
    assert all_rows.index.tolist() == list(range(1, 61))
    named = ["AGE", "marker", "surgery_date", "stage", "site"]
    for row_index in range(6):
        one = read_covariates(make_upload(table.iloc[[row_index]].to_csv(index=False)), **kinds)
        assert one[named].iloc[0].astype(str).tolist() == all_rows[named].iloc[row_index].astype(str).tolist()
    assert all_rows["stage"].tolist()[:3] == ["01", "3", "4a"]


def test_one_row_keeps_a_dash_as_a_level_and_skipped_rows_are_reported():
    assert read_covariates(make_upload("receptor,age\n-,50\n"), categorical="receptor")[
        "receptor"
    ].tolist() == ["-"]
    spaced = read_covariates(make_upload("receptor,age\nNA,NA\n\n+,50\n"), numeric="age")
    assert len(spaced) == 2
    assert "Empty rows" in spaced.attrs["warnings"][0]


def test_only_a_named_covariate_can_stop_a_prediction():
    content = replace_cell(TABLE, "cost", 0, "<5")
    assert read_covariates(make_upload(content), numeric="age")["cost"].iloc[0] == "<5"
    with pytest.raises(InputError, match="'<5' in row 2"):
        read_covariates(make_upload(content), numeric="cost")


def test_columns_are_suggested_by_name_and_content():
    trial = TABLE.rename(columns={"days": "AVAL", "status": "CNSR"}).assign(
        USUBJID=ROW_INDICES, time_zone="CET"
    )
    assert suggest_columns(open_table(trial)) == ColumnSuggestion("AVAL", "CNSR", "USUBJID", None, None)
    registry = make_dated_table("%d/%m/%Y").rename(
        columns={"entered": "Surgery", "left": "Last seen", "status": "Vital status"}
    )
    registry.insert(0, "Smoking status", cycle_values("never", "former"))
    assert suggest_columns(open_table(registry)) == ColumnSuggestion(
        None, "Vital status", None, "Surgery", "Last seen"
    )


@pytest.mark.parametrize("levels", [("-", "1+", "2+", "3+"), ("-", "pos"), ("--", "-", "+", "++")])
def test_a_dash_beside_a_positive_result_is_a_level(levels):
    cohort = read_source(format_csv(stain=cycle_values(*levels)))
    assert cohort.X["stain"].tolist() == list(cycle_values(*levels))
    assert cohort.warnings == ()


def test_no_other_dash_is_read_silently():
    content = format_csv(stain=cycle_values("-", "weak", "strong"), dose=cycle_values("-", "1.5", "20"))
    cohort = read_source(content)
    assert (cohort.X["stain"] == "-").sum() == cohort.X["dose"].isna().sum() == 20
    assert "'stain', '-' was read as a level" in cohort.warnings[0]
    assert "'dose', '-' was read as missing" in cohort.warnings[1]
    assert read_source(content, missing="-").X["stain"].isna().sum() == 20
