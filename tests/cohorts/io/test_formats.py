import io
import re
import sys

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from tests.cohorts.tables import (
    assert_matches_table,
    make_clean_table,
    make_upload,
    read_source,
    replace_cell,
)
from yatsurv_core import InputError
from yatsurv_core.cohorts import limits

TABLE = make_clean_table()
CSV = TABLE.to_csv(index=False)
HEADER, *LINES = CSV.splitlines()
FULL_WIDTH = str.maketrans("-0123456789", "－０１２３４５６７８９")


def join_lines(*rows):
    return "\n".join(rows) + "\n"


def format_with_thousands(separator, marks):
    formatted = TABLE.assign(
        **{
            name: TABLE[name].map(f"{{:,{number_format}}}".format)
            for name, number_format in (("days", "d"), ("cost", ".2f"))
        }
    )
    formatted["marker"] = TABLE["marker"].map(str)
    for name in ("days", "cost", "marker"):
        formatted[name] = formatted[name].str.translate(str.maketrans(",.", marks))
    return formatted.to_csv(index=False, sep=separator)


SPELLINGS = {
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "bars": TABLE.to_csv(index=False, sep="|"),
    "decimal comma": TABLE.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal comma": TABLE.to_csv(index=False, decimal=","),
    "thousands commas": format_with_thousands(",", ",."),
    "thousands points": format_with_thousands(";", ".,"),
    "thousands spaces": format_with_thousands(";", "\u202f,"),
    "byte-order mark": CSV.encode("utf-8-sig"),
    "utf-16": CSV.encode("utf-16"),
    "windows-1252": CSV.encode("cp1252"),
    "decomposed accents": CSV.replace("ö", "o\u0308", 3),
    "carriage returns": CSV.replace("\n", "\r\n"),
    "old carriage returns": CSV.replace("\n", "\r"),
    "title rows": join_lines("My study, final", "Exported,2024", "", HEADER, *LINES),
    "padded title": join_lines("My study,,,,,", ",,,,,", HEADER, *LINES),
    "separator line": "sep=;\n" + TABLE.to_csv(index=False, sep=";"),
    "blank rows": join_lines(
        HEADER, "", *LINES[:5], ",,,,,", "   ", "---,---,---,---,---,---", *LINES[5:], "", ""
    ),
    "footnote": join_lines(HEADER, *LINES, "", "Source: the registry"),
    "total row": join_lines(HEADER, *LINES, "Total,31,3900,,,"),
    "stray spaces": CSV.replace(",", " , ").replace("New York", "New\u00a0 York"),
    "rows that end in a separator": join_lines(HEADER, *(f"{line}," for line in LINES)),
    "row names from R": join_lines(
        HEADER, *(f"{number},{line}" for number, line in enumerate(LINES, start=1))
    ),
    "row numbers from pandas": TABLE.to_csv(),
    "header case": CSV.replace("days,status", "DAYS,Status"),
    "full-width digits": join_lines(
        HEADER, *(re.sub(r"^\d+|-\d", lambda match: match[0].translate(FULL_WIDTH), line) for line in LINES)
    ),
    "minus sign": CSV.replace("-", "−"),
    **{
        f"missing as {missing_value}": TABLE.to_csv(index=False, na_rep=missing_value)
        for missing_value in ("NA", "n/a", ".", "?", "-", "#N/A", "Unknown")
    },
}


@pytest.mark.parametrize("content", SPELLINGS.values(), ids=SPELLINGS)
def test_other_spellings_of_a_file_give_the_clean_values(content):
    assert_matches_table(read_source(content), TABLE)


def write_excel(table, path):
    with pd.ExcelWriter(path) as workbook:
        pd.DataFrame({"Notes": ["Read me"]}).to_excel(workbook, sheet_name="Notes", index=False)
        table.to_excel(workbook, sheet_name="Data", index=False, startrow=2, startcol=1)
        workbook.sheets["Data"]["B1"] = "A title"


WRITERS = {
    "csv.gz": lambda table, path: table.to_csv(path, index=False),
    "xlsx": write_excel,
    "parquet": lambda table, path: table.to_parquet(path),
    "sav": pyreadstat.write_sav,
    "zsav": lambda table, path: pyreadstat.write_sav(table, path, compress=True),
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
}


@pytest.mark.parametrize("extension", WRITERS)
def test_every_format_gives_the_clean_values_without_writing_a_file(extension, tmp_path):
    path = tmp_path / f"mine.{extension}"
    WRITERS[extension](TABLE, str(path))
    assert_matches_table(read_source(path), TABLE)
    content = path.read_bytes()
    opened = []
    watching = [True]
    sys.addaudithook(lambda event, details: watching and event == "open" and opened.append(details[0]))
    try:
        cohort = read_source(content, path.name.upper())
    finally:
        watching.clear()
    assert_matches_table(cohort, TABLE)
    assert opened == []


@pytest.mark.parametrize("extension", ["xlsx", "parquet", "sav", "dta", "xpt"])
def test_dates_survive_every_format(extension, tmp_path):
    entered = pd.Timestamp("2015-03-01") + pd.to_timedelta(np.arange(len(TABLE)) * 7, "D")
    left = entered + pd.to_timedelta(TABLE["days"].to_numpy(), "D")
    dated = TABLE.drop(columns="days").assign(entered=entered.date, left=left.date)
    path = tmp_path / f"mine.{extension}"
    WRITERS[extension](dated, str(path))
    assert_matches_table(read_source(path, start="entered", end="left"), TABLE)


@pytest.mark.parametrize("extension", ["sav", "dta"])
def test_labelled_values_are_levels_only_where_every_value_has_a_label(extension, tmp_path):
    table = TABLE.assign(status=2 - TABLE["status"], grade=np.arange(60) % 3 + 1, pain=np.arange(60) % 7)
    table.loc[0, "age"] = 999
    meanings = {
        "status": {1: "Dead", 2: "Alive"},
        "grade": {1: "low", 2: "middle", 3: "high"},
        "pain": {0: "None", 6: "Worst"},
        "age": {999: "Not recorded"},
    }
    path = tmp_path / f"mine.{extension}"
    WRITERS[extension](
        table, str(path), variable_value_labels=meanings, column_labels={"age": "Age at entry"}
    )
    cohort = read_source(path)
    assert cohort.event.tolist() == (TABLE["status"] == 1).tolist()
    assert cohort.X["grade"].cat.categories.tolist() == ["low", "middle", "high"]
    assert cohort.X["grade"].cat.codes.tolist() == (table["grade"] - 1).tolist()
    assert cohort.X["pain"].tolist() == table["pain"].tolist()
    assert cohort.X["age"].isna().tolist() == [True] + [False] * 59
    assert cohort.get_label("age") == "Age at entry"
    coded = read_source(path, event_value=2, censored_value=1, numeric="grade")
    assert coded.event.tolist() == (TABLE["status"] == 0).tolist()
    assert coded.X["grade"].tolist() == table["grade"].tolist()


def test_a_workbook_with_two_cohorts_asks_for_the_sheet(tmp_path):
    path = tmp_path / "mine.xlsx"
    with pd.ExcelWriter(path) as workbook:
        TABLE.iloc[:30].to_excel(workbook, sheet_name="Train", index=False)
        TABLE.to_excel(workbook, sheet_name="All", index=False)
    with pytest.raises(InputError, match="'Train', 'All'.*--sheet"):
        read_source(path)
    assert_matches_table(read_source(path, sheet="All"), TABLE)


def test_a_number_that_excel_turned_into_a_date_is_rejected_with_its_row(tmp_path):
    table = TABLE.astype({"cost": object})
    table.loc[2, "cost"] = pd.Timestamp("2024-02-01")
    path = tmp_path / "mine.xlsx"
    write_excel(table, path)
    with pytest.raises(InputError, match="'cost'.*2024-02-01.*row 6"):
        read_source(path)


def test_thousands_points_stored_as_text_in_a_workbook_are_not_taken_for_decimals(tmp_path):
    formatted = pd.read_csv(io.StringIO(SPELLINGS["thousands points"]), sep=";", dtype=str)
    path = tmp_path / "mine.xlsx"
    write_excel(formatted, path)
    with pytest.raises(InputError, match="'days'.*--decimal"):
        read_source(path)
    assert_matches_table(read_source(path, decimal=","), TABLE)


def test_a_superscript_is_not_read_as_a_digit():
    with pytest.raises(InputError, match="10²"):
        read_source(replace_cell(TABLE, "days", 3, "10²"))


def test_another_encoding_can_be_named():
    content = CSV.replace("Köln", "Москва").replace("São", "Sao").encode("cp1251")
    assert "Москва" in read_source(content, encoding="cp1251").X["site"].cat.categories
    assert "Ìîñêâà" in read_source(content, encoding="cp1252").X["site"].cat.categories
    assert "read as Windows-1251" in read_source(content).warnings[0]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "mine.csv", "empty"),
        (HEADER, "mine.csv", "no rows"),
        (CSV.replace("cost", "age"), "mine.csv", "More than one column is called 'age'"),
        ("1,2,3\n4,5,6\n", "mine.csv", "Row 1 holds numbers"),
        (join_lines(HEADER, *LINES[:3], "", "5,1,60", *LINES[3:]), "mine.csv", "Row 6 has 3 cells"),
        (
            join_lines(HEADER, *LINES[:50], '5,1,60,1,1,"Bonn', *LINES[50:]),
            "mine.csv",
            "row 52, a quotation mark",
        ),
        (
            join_lines("Title", HEADER, "a remark", "-" + LINES[0], *LINES[1:]),
            "mine.csv",
            "negative time in row 4",
        ),
        (CSV.encode("utf-16-le"), "mine.csv", "--encoding"),
        (bytes(range(256)), "mine.csv", "not (plain )?text"),
        (CSV, "mine.rds", "cannot be read"),
        *(
            (CSV, f"mine.{extension}", "damaged")
            for extension in ("xlsx", "parquet", "sav", "dta", "sas7bdat", "gz")
        ),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_broken_file_is_rejected_with_the_cause(content, name, message):
    with pytest.raises(InputError, match=message):
        read_source(content, name)


def test_a_line_break_inside_a_quoted_cell_is_one_patient():
    assert read_source(replace_cell(TABLE, "site", 3, "New\nYork")).X["site"].iloc[3] == "New York"


@pytest.mark.parametrize("extension", ["csv", *WRITERS])
@pytest.mark.parametrize(("limit", "value"), [("MAX_ROWS", 59), ("MAX_COLUMNS", 5), ("MAX_ELEMENTS", 300)])
def test_every_format_respects_the_limits_on_shape(extension, limit, value, tmp_path, monkeypatch):
    path = tmp_path / f"mine.{extension}"
    WRITERS.get(extension, WRITERS["csv.gz"])(TABLE, str(path))
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match="limit"):
        read_source(path)


def test_a_file_past_the_size_limit_is_rejected_unread(tmp_path):
    path = tmp_path / "mine.csv"
    with (path).open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(InputError, match="limit of 500 MB"):
        read_source(path)


@pytest.mark.parametrize("extension", ["csv.gz", "xlsx", "zsav"])
def test_a_compressed_file_is_limited_by_its_uncompressed_size(extension, tmp_path, monkeypatch):
    path = tmp_path / f"mine.{extension}"
    WRITERS[extension](pd.concat([TABLE] * 20, ignore_index=True), str(path))
    monkeypatch.setattr(limits, "MAX_BYTES", path.stat().st_size + 1)
    with pytest.raises(InputError, match="unpacks to"):
        read_source(path)


def test_an_unexpected_cell_in_the_far_corner_of_a_sheet_is_rejected():
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = "days"
    workbook.active["ZZ100000"] = "unexpected"
    content = io.BytesIO()
    workbook.save(content)
    with pytest.raises(InputError, match="reaches to cell ZZ100000"):
        read_source(make_upload(content.getvalue(), "mine.xlsx"))
