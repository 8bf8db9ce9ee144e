"""Files shaped like real exports. Each runs as it is, and again under seeded names, units and orders of rows."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from tests.cohorts.stored_files import FILES, RandomizedFile
from tests.cohorts.tables import assert_matches_table, make_clean_table, make_upload, read_source
from yatsurv_core import InputError, read_cohort
from yatsurv_core.cohorts.io.formats import open_table
from yatsurv_core.cohorts.io.suggestions import suggest_columns
from yatsurv_core.cohorts.messages import Question

STANDARD_COLUMNS = ["age", "bmi", "sex", "grade"]
OS = {"time": "OS_MONTHS", "event": "OS_STATUS"}
GDC = {"time": "diagnoses.days_to_last_follow_up", "event": "demographic.vital_status"}


def read_stored_file(name, **options):
    timing = {} if "start" in options else {"time": "days"}
    return read_cohort(FILES / name, **timing | {"event": "died"} | options)


seeds = pytest.mark.parametrize("seed", range(4))


@seeds
@pytest.mark.parametrize(
    ("name", "options", "expected_excluded"),
    [
        (
            "other_endpoint_status.tsv",
            {"time": "OS.time", "event": "OS"},
            {"DSS", "DSS.time", "PFI", "PFI.time"},
        ),
        ("in_hospital_death.csv", {}, {"function_at_day_200", "stay_days", "died_in_hospital"}),
        ("cause_of_death_partial.tsv", {}, {"cause_of_death"}),
        ("age_at_last_contact.csv", {}, {"age_at_last_contact"}),
        ("day_number_dates.csv", {}, {"last_seen_date"}),
        ("codes_taken_for_numbers.csv", {}, {"customerID"}),
        *((name, {}, set()) for name in ("tick_box.csv", "unknown_stage.csv", "lab_for_the_sick.csv")),
        *((name, {}, set()) for name in ("sorted_by_cost.csv", "weight_not_id.csv", "apostrophe_dashes.tsv")),
    ],
)
def test_leaks_are_excluded_and_baseline_predictors_are_included_whatever_they_are_called(
    name, options, expected_excluded, seed
):
    file = RandomizedFile(name, seed)
    assert (
        file.get_original_names(file.read_cohort(covariates="all", **options).excluded) == expected_excluded
    )


@seeds
@pytest.mark.parametrize(
    ("name", "options", "doubtful_column"),
    [
        ("minus_one.csv", {}, "age"),
        ("delayed_entry.csv", {}, "entry"),
        ("age_scale.csv", {"time": "age_exit"}, "age_entry"),
        ("case_weights.csv", {}, "sample_weight"),
    ],
)
def test_what_the_data_cannot_settle_is_asked_and_either_answer_is_taken(
    name, options, doubtful_column, seed
):
    file = RandomizedFile(name, seed, fixed_names=["sample_weight"])
    options = options | {"covariates": "all"}
    with pytest.raises(Question, match="keep= or --keep; drop= or --drop") as question:
        file.read_cohort(**options)
    assert file.get_original_names(question.value.doubts) == {doubtful_column}
    assert doubtful_column in file.get_original_names(file.read_cohort(keep=doubtful_column, **options).X)
    assert doubtful_column in file.get_original_names(
        file.read_cohort(drop=doubtful_column, **options).excluded
    )


@seeds
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("repeated_prefixed_id.tsv", GDC),
        ("repeated_prefixed_id.tsv", GDC | {"drop": "cases.case_id"}),
        ("repeated_rows.csv", {}),
        ("repeated_rows.csv", {"drop": "study_id"}),
    ],
)
def test_repeated_patients_are_rejected_whatever_the_id_is_called(name, options, seed):
    with pytest.raises(InputError, match="one row per patient"):
        RandomizedFile(name, seed).read_cohort(**options)


def test_repeated_patients_are_rejected_with_the_id_as_an_index():
    with pytest.raises(InputError, match="one row per patient"):
        read_source(pd.read_csv(FILES / "repeated_rows.csv", index_col="study_id"), event="died")


def test_visits_under_an_unusual_id_raise_a_question():
    with pytest.raises(Question, match="'who' has 40 levels, like .* a repeated id.*--cluster"):
        read_source(make_clean_table(120).assign(who=[f"AB-{1000 + row // 3}" for row in range(120)]))


def test_every_doubt_is_in_one_question():
    table = pd.read_csv(FILES / "delayed_entry.csv").assign(iptw=np.linspace(0.5, 3, 250))
    table.loc[4, "age"] = 999
    with pytest.raises(Question) as question:
        read_source(table, event="died")
    doubts = {name: doubt.values for name, doubt in question.value.doubts.items()}
    assert doubts == {"entry": (), "age": ("999",), "iptw": ()}


@seeds
def test_a_typing_error_is_named_with_its_row(seed):
    table = pd.read_csv(FILES / "one_typo.csv")
    column = ["age", "bmi"][seed % 2]
    if seed:
        table.loc[0, "age"] = 62
        table.loc[seed, column] *= [100, 1000, -100][seed - 1]
    with pytest.raises(Question, match=f"'{column}' holds .* in row {seed + 2}, .* typing error"):
        read_source(table.to_csv(index=False), event="died")


@seeds
def test_deaths_are_not_lost_to_a_second_column_of_times(seed):
    file = RandomizedFile("two_time_columns.tsv", seed)
    time_columns = ["days_to_death", "days_to_last_follow_up"]
    for time_column in time_columns:
        with pytest.raises(InputError, match="second column"):
            file.read_cohort(time_column, "vital_status")
    cohort = file.read_cohort(time_columns, "vital_status")
    assert len(cohort) == (180 if seed else 200)
    if seed == 0:
        assert (cohort.event.sum(), cohort.time[1]) == (114, 138)


@pytest.mark.parametrize("date_format", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y"])
def test_two_end_dates_are_suggested_and_needed(date_format):
    table = pd.read_csv(FILES / "two_end_dates.csv", parse_dates=["surgery", "death_date", "last_contact"])
    content = table.to_csv(index=False, date_format=date_format)
    with pytest.raises(InputError, match="second column"):
        read_source(content, event="died", start="surgery", end="last_contact")
    suggestion = suggest_columns(open_table(make_upload(content)))
    assert suggestion.time is None
    cohort = read_source(
        content, event=suggestion.event, start=suggestion.start, end=[suggestion.end, suggestion.fallback]
    )
    assert (len(cohort), cohort.event.sum(), cohort.time[0]) == (120, 76, 283)


@seeds
def test_the_suggested_outcome_is_a_pair_that_fits(seed):
    table = pd.read_csv(FILES / "suggested_outcome.tsv", sep="\t").assign(SMOKING_YEARS=np.arange(60))
    table = table.assign(DFS_MONTHS=table["OS_MONTHS"] / 2, DFS_STATUS=table["OS_STATUS"])
    suggestion = suggest_columns(open_table(table[np.random.default_rng(seed).permutation(table.columns)]))
    assert (suggestion.time, suggestion.event, suggestion.fallback) == ("OS_MONTHS", "OS_STATUS", None)


@pytest.mark.parametrize("name", ["Survival", "survived", "5-year survival"])
def test_yes_under_survival_is_not_taken_for_a_death(name):
    table = pd.read_csv(FILES / "event_named_survival.csv").rename(columns={"Survival": name})
    with pytest.raises(InputError, match="--event-value"):
        read_source(table, event=name)
    assert read_source(table, event=name, event_value="No").event.sum() == 76


@pytest.mark.parametrize("tick", ["Yes", "x", 1, "Ja"])
def test_a_tick_box_has_two_levels(tick):
    table = pd.read_csv(FILES / "tick_box.csv")
    table["diabetes"] = table["diabetes"].map({"Yes": tick})
    if tick == "Ja":
        with pytest.raises(Question, match="tick box"):
            read_source(table, event="died")
    cohort = read_source(table, event="died", keep=["diabetes"] if tick == "Ja" else [])
    assert cohort.X["diabetes"].cat.categories.tolist() == ["(blank)", str(tick)]
    assert cohort.X["diabetes"].cat.codes.tolist() == table["diabetes"].notna().tolist()


def test_cbioportal_files_need_no_preprocessing():
    for name in ("hash_header.txt", "bracket_missing.tsv"):
        cohort = read_stored_file(name, **OS)
        assert (len(cohort), cohort.event.sum(), list(cohort.X)) == (40, 30, ["AGE", "STAGE"])
    assert cohort.X["AGE"].dtype == float
    assert cohort.X["STAGE"].cat.categories.tolist() == ["I", "II", "III"]
    for value in (None, 1, "progression", "1:PROGRESSION"):
        assert (
            read_stored_file(
                "pfs_labels.tsv", time="PFS_MONTHS", event="PFS_STATUS", event_value=value
            ).event.sum()
            == 30
        )


@pytest.mark.parametrize("above", ["", "#One remark\n", "#a,b,c,d,e,f\n#1,1,1,1,1,1\n"])
@pytest.mark.parametrize("mark", ["", "#"])
def test_comments_are_skipped_but_a_header_may_begin_with_a_hash(above, mark):
    assert_matches_table(
        read_source(above + mark + make_clean_table().to_csv(index=False), time=f"{mark}days"),
        make_clean_table(),
    )


@pytest.mark.parametrize("missing_value", ["'--", "--", "[Not Applicable]", "[Unknown]", "Blank(s)"])
def test_registries_spellings_of_a_missing_value_are_recognised(missing_value):
    table = make_clean_table()
    table.loc[:4, "site"] = None
    cohort = read_source(table.to_csv(index=False, na_rep=missing_value))
    assert cohort.X.isna().sum().to_dict() == {"age": 0, "marker": 7, "cost": 0, "site": 5}


def test_codes_that_look_like_numbers_are_categories():
    X = read_stored_file("codes_taken_for_numbers.csv").X
    assert [len(X[name].cat.categories) for name in ("morphology", "cluster")] == [16, 11]


def read_suggested_columns(table, **options):
    opened = open_table(make_upload(table.to_csv(index=False)))
    suggestion = suggest_columns(opened)
    return read_cohort(opened, time=suggestion.time, event=suggestion.event, id=suggestion.id, **options)


def test_a_seer_case_listing_needs_no_preprocessing():
    table = make_clean_table(300)
    dead = table["status"] == 1
    listing = {
        "Patient ID": table.index * 37 + 10**6,
        "Age recode with single ages and 85+": [
            "85+ years" if age >= 85 else f"{age} years" for age in table["age"]
        ],
        "Survival months": (table["days"] // 30).map("{:04}".format).mask(table.index == 0, "Unknown"),
        "Vital status recode (study cutoff used)": np.where(dead, "Dead", "Alive"),
        "COD to site recode": np.where(dead, np.where(table["age"] % 2, "Breast", "Heart"), "Alive"),
    }
    cohort = read_suggested_columns(pd.DataFrame(listing), covariates="all")
    assert (cohort.time_unit, cohort.event.tolist()) == ("months", dead[1:].tolist())
    assert cohort.X.to_numpy().ravel().tolist() == table["age"].clip(upper=85)[1:].tolist()


def test_an_adam_table_reads_for_one_parameter_and_is_rejected_for_two():
    table = make_clean_table(200)
    reason = np.where(table["status"], 0, 1 + table["age"] % 2)
    adtte = pd.DataFrame({"STUDYID": "A1", "USUBJID": table.index.map("A1-{:03}".format), "PARAMCD": "OS"})
    adtte = adtte.assign(AGE=table["age"], AVAL=table["days"], CNSR=reason, SAFFL="Y")
    adtte["EVNTDESC"] = np.array(["Death", "Completed", "Withdrew"])[reason]
    cohort = read_suggested_columns(adtte, event_value=0, covariates="all")
    assert (list(cohort.X), cohort.event.sum(), cohort.ignores_competing_event) == (
        ["AGE"],
        table["status"].sum(),
        False,
    )
    with pytest.raises(InputError, match="row for each .* endpoint"):
        read_suggested_columns(pd.concat([adtte, adtte.assign(PARAMCD="PFS")]), event_value=0)


def test_a_redcap_export_reads_with_its_repeating_rows():
    table = make_clean_table().assign(
        record_id=range(1, 61), redcap_repeat_instrument=None, redcap_repeat_instance=None
    )
    visits = pd.DataFrame(
        {"record_id": range(1, 61), "redcap_repeat_instrument": "visit", "redcap_repeat_instance": 1}
    )
    export = table.assign(status=np.where(table["status"], "Checked", "Unchecked")).astype(object)
    assert_matches_table(
        read_suggested_columns(pd.concat([export, visits.astype(object)]).sort_values("record_id")), table
    )


def test_a_code_for_every_column_does_not_mask_a_real_follow_up_time():
    table = make_clean_table()
    table.loc[0, ["days", "age"]] = 999
    cohort = read_source(table, missing=999)
    assert (len(cohort), cohort.time[0], cohort.X["age"].isna().sum()) == (60, 999, 1)
    assert len(read_source(table, missing={None: 999, "days": 999})) == 59


@pytest.mark.parametrize("mark", ["/", ".", "-"])
def test_two_digit_years_are_never_in_the_future(mark):
    content = (FILES / "two_digit_years.csv").read_text().replace("/", mark)
    X = read_source(content, event="died", date_order="dmy").X
    assert (X["birth_date"].min() // 1, X["birth_date"].median() // 1, X["birth_date"].max() // 1) == (
        1927,
        1950,
        1981,
    )
    assert (
        X["surgery_date"].iloc[0]
        == read_stored_file("dotted_dates.csv").X["surgery_date"].iloc[0]
        == pytest.approx(2013.16, abs=0.01)
    )


def test_statistical_files_need_no_preprocessing():
    assert list(read_stored_file("display_format.dta", covariates="all").excluded) == ["date_last"]
    assert read_stored_file("float32_code.dta", missing={"hb": 99.9}).X["hb"].isna().sum() == 10
    with pytest.raises(Question, match="'hb' holds 99.9 in"):
        read_stored_file("float32_code.dta")
    assert sorted(set(read_stored_file("durations.sav").X["wait"] * 24)) == [12, 24, 36, 48, 60]
    assert list(read_stored_file("far_date.sav", drop="other").X) == STANDARD_COLUMNS
    assert read_stored_file("far_date.sav", numeric="other", keep="other").X["other"].max() < 2016


SPSS_DAY = (pd.Timestamp("2015-04-01") - pd.Timestamp("1970")).days * 86400 + 12_219_379_200
FORMATS = [
    *(
        ("dta", date_format, 20179, "2015-04-01")
        for date_format in ("%td", "%tdDD/NN/CCYY", "%-tdMon_dd,_CCYY", "%dD_m_Y")
    ),
    *(
        ("dta", date_format, 20179 * 86_400_000, "2015-04-01")
        for date_format in ("%tc", "%tCDDmonCCYY_HH:MM")
    ),
    *(
        ("dta", date_format, count, "2015-07-01")
        for date_format, count in (("%tm", 666), ("%tq", 222), ("%th", 111))
    ),
    ("dta", "%tw", 55 * 52 + 1, "2015-01-08"),
    ("dta", "%tcHH:MM", 5_400_000, 90),
    *(
        ("xpt", date_format, 20179, "2015-04-01")
        for date_format in ("WORDDATE18", "MONYY7", "YYMMDDN8", "E8601DA", "JULIAN")
    ),
    *(
        ("xpt", date_format, 20179 * 86400, "2015-04-01")
        for date_format in ("DATETIME20", "DTDATE9", "E8601DT")
    ),
    *(("xpt", date_format, 30 * 3600, 30 * 60) for date_format in ("TIME8", "HHMM")),
    *(
        ("sav", date_format, SPSS_DAY, "2015-04-01")
        for date_format in ("ADATE10", "EDATE10", "MOYR8", "QYR8", "YMDHMS19")
    ),
    *(("sav", date_format, 30 * 3600, 30 * 60) for date_format in ("TIME8", "DTIME11", "MTIME8")),
]


@pytest.mark.parametrize(("extension", "date_format", "stored", "expected"), FORMATS)
def test_every_display_format_gives_its_date_or_duration(extension, date_format, stored, expected, tmp_path):
    write = {"dta": pyreadstat.write_dta, "xpt": pyreadstat.write_xport, "sav": pyreadstat.write_sav}[
        extension
    ]
    path = tmp_path / f"a.{extension}"
    write(pd.DataFrame({"x": [stored, np.nan], "n": 1.0}), str(path), variable_format={"x": date_format})
    first, missing_value = open_table(path).frame["x"]
    assert first == (pd.Timestamp(expected) if isinstance(expected, str) else pd.Timedelta(expected, "min"))
    assert missing_value is pd.NaT


@pytest.mark.parametrize("extension", ["xls", "xlsb", "ods", "sas7bdat"])
def test_formats_that_python_cannot_write_give_the_clean_values(extension):
    options = {"start": "entered", "end": "left", "covariates": "all"} if extension == "sas7bdat" else {}
    assert_matches_table(read_source(FILES / f"clean.{extension}", **options), make_clean_table())


@pytest.mark.parametrize("note", ["Note: 1 is a death.", "* measured at the first visit", "Source: registry"])
def test_a_footnote_is_no_patient(note):
    cohort = read_stored_file("footnote.xlsx")
    assert (len(cohort), cohort.dropped_rows) == (40, {})
    assert len(open_table(make_upload(make_clean_table().to_csv(index=False) + f"{note},,,,,\n")).frame) == 60


@pytest.mark.parametrize(
    ("encoding", "texts"),
    [
        ("cp1252", ["Größe", "männlich"]),
        ("cp1252", ["âge", "décès"]),
        ("cp1252", ["diagnóstico", "España"]),
        ("cp1252", ["µg/l", "other"]),
        ("cp1250", ["płeć", "mężczyzna"]),
        ("cp1251", ["Возраст", "мужской"]),
        ("shift_jis", ["年齢", "男性です"]),
        ("gbk", ["年龄", "男性患者"]),
        ("utf-32", ["Größe", "Москва"]),
    ],
)
def test_text_is_read_as_it_was_written(encoding, texts):
    table = make_clean_table().assign(site=[texts[1], "x"] * 30).rename(columns={"age": texts[0]})
    X = read_source(table.to_csv(index=False).encode(encoding)).X
    assert [X.columns[0], X["site"].iloc[0]] == texts
    assert read_stored_file("windows_1251.csv").X.columns[0] == "Возраст"


@pytest.mark.parametrize("seed", range(4))
def test_a_corrupt_table_gives_a_cohort_or_an_input_error(seed):
    generator = np.random.default_rng(seed)
    fragments = [
        b"",
        b",",
        b"\n",
        b'"',
        b"\0",
        b"\xff",
        b"-",
        b"1e999",
        b"1e300",
        b"NA",
        b"31/02/20",
        b"#",
        b";",
        b"9" * 30,
    ]
    dated = make_clean_table(40).assign(
        surgery=pd.date_range("2015", periods=40, freq="17D").strftime("%d.%m.%Y")
    )
    outcomes = set()
    for _ in range(40):
        table = dated.iloc[: generator.choice([1, 2, 5, 40, 40])].astype(object)
        for name in generator.choice(table.columns, generator.integers(3)):
            rows = generator.random(len(table)) < generator.choice([0.05, 0.5, 1])
            table.loc[rows, name] = generator.choice(
                [None, 0, -1, 999, 1e300, "x", "", True, pd.Timestamp("2020")]
            )
        content = table.to_csv(index=False).encode()
        for offset in generator.integers(len(content), size=generator.integers(3)):
            content = (
                content[:offset]
                + fragments[generator.integers(len(fragments))]
                + content[offset + generator.integers(9) :]
            )
        for source in (table, make_upload(content)):
            try:
                opened = open_table(source)
                suggest_columns(opened)
                outcomes.add(type(read_source(opened)).__name__)
            except InputError:
                outcomes.add("InputError")
    assert outcomes == {"Cohort", "InputError"}


def simulate_two_endpoints(seed, patient_count=400):
    generator = np.random.default_rng(seed)
    relapse = np.ceil(generator.exponential(1500, patient_count))
    censoring = generator.integers(99, 3500, patient_count)
    death = relapse + np.ceil(generator.exponential(600, patient_count))
    table = {"days": np.minimum(death, censoring), "status": death <= censoring, "a": relapse <= censoring}
    return pd.DataFrame(table).assign(
        b=np.minimum(relapse, censoring), age=generator.integers(40, 90, patient_count)
    )


@seeds
def test_another_endpoint_is_found_in_another_unit_when_it_is_later_and_when_it_is_partly_filled(seed):
    table = simulate_two_endpoints(seed)
    in_months = table.assign(b=(table["b"] / 30.44).round(2))
    assert list(read_source(in_months, covariates="all").excluded) == ["a", "b"]
    later = table.assign(status=table["status"] | (table.index % 4 == 0))
    with pytest.raises(Question, match="'status' is the status that goes with 'days'"):
        read_source(later, time="b", event="a")
    partly_filled = table.assign(b=table["b"].where(table["a"]))
    assert list(read_source(partly_filled, covariates="all").excluded) == ["a", "b"]


@seeds
def test_age_at_entry_in_whole_years_is_not_dropped_as_a_leak(seed):
    table = simulate_two_endpoints(seed).drop(columns=["a", "b"])
    with pytest.raises(Question, match="'age' never exceeds"):
        read_source(table.assign(days=table["age"] + table["days"] // 365))


def test_samples_ids_do_not_hide_repeated_patients():
    table = pd.read_csv(FILES / "repeated_rows.csv").assign(sample_id=range(180))
    with pytest.raises(InputError, match="one row per patient"):
        read_source(table, event="died", id="sample_id")
