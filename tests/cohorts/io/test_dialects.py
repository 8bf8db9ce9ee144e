"""Separators, quoting and footnotes in text files."""

import csv
import io

import numpy as np
import pandas as pd
import pytest

from tests.cohorts.tables import assert_matches_table, make_clean_table, make_upload, read_source
from yatsurv_core import InputError
from yatsurv_core.cohorts.io.formats import open_table

SEEDS = range(4)


def format_rows(table, *, decimal="."):
    """Return the header and the rows as lists of strings, with text quoted as R quotes it."""

    def format_cell(cell):
        if isinstance(cell, str):
            return '"' + cell.replace('"', '""') + '"'
        return "NA" if pd.isna(cell) else str(cell).replace(".", decimal)

    return [list(map(format_cell, row)) for row in [table.columns, *table.itertuples(index=False)]]


def join_rows(rows, separator=" "):
    return "".join(separator.join(row) + "\n" for row in rows)


def read_cells(content):
    return open_table(make_upload(content)).frame


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("decimal", ".,")
def test_space_separated_text_gives_the_clean_values(seed, decimal):
    generator = np.random.default_rng(seed)
    table = make_clean_table(seed=seed).replace("Köln", "Bern, CH")
    rows = format_rows(table, decimal=decimal)
    padded = [[" " * generator.integers(seed + 1) + cell for cell in row] for row in rows]
    content = join_rows(padded).replace("\n", generator.choice(["\n", "\r\n", "  \n", "\r"]))
    assert_matches_table(read_source(content, "mine.dat"), table)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("align", [str.ljust, str.rjust])
def test_aligned_columns_are_read_between_titles_and_footnotes(seed, align):
    generator = np.random.default_rng(seed)
    table = make_clean_table(seed=seed)
    header, *rows = [[align(cell, 14) for cell in row] for row in format_rows(table)]
    titles = [["word"] * generator.integers(4, 12), ["Exported", "2024-03-01"], []]
    footnotes = [[], ["Note:", "1", *["dead"] * (seed + 2)], ["Source", "is", "the", "registry"]]
    rule = ["-" * 14] * 6
    assert_matches_table(
        read_source(join_rows([*titles, header, rule, *rows, *footnotes]), "mine.txt"), table
    )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("separator", " \t,")
@pytest.mark.parametrize("row_name_format", ['"{}"', '"P{}"'])
def test_row_names_of_a_subset_written_by_r_do_not_shift_the_columns(seed, separator, row_name_format):
    table = make_clean_table(seed=seed).rename(columns={"days": "id"})
    header, *rows = format_rows(table)
    numbers = np.random.default_rng(seed).choice(500, len(rows), replace=False)
    rows = [[row_name_format.format(number), *row] for number, row in zip(numbers, rows, strict=True)]
    cells = read_cells(join_rows([header, *rows], separator))
    assert cells["id"].astype(int).tolist() == table["id"].tolist()
    assert cells["site"].tolist() == table["site"].tolist()


def test_an_empty_last_column_written_by_r_does_not_shift_the_columns():
    cells = read_cells('"days" "note"\n"1" 5 ""\n"2" 6 ""\n')
    assert cells["days"].tolist() == ["5", "6"]
    with pytest.raises(InputError, match="Row 2 has 3 cells"):
        read_cells('"days","note"\n"1",5,\n"2",6,\n')


@pytest.mark.parametrize("word_count", range(3, 8))
def test_a_comment_between_space_separated_rows_is_skipped(word_count):
    rows = format_rows(make_clean_table())
    rows.insert(word_count, ["#", *["word"] * word_count])
    assert_matches_table(read_source(join_rows(rows)), make_clean_table())


def test_output_of_pandas_and_numpy_is_read():
    table = make_clean_table().replace({"São Paulo": "Lima", "New York": "Oslo"})
    assert_matches_table(read_source(table.to_string()), table)
    numbers = table[["days", "status", "age"]]
    buffer = io.StringIO()
    np.savetxt(buffer, numbers, header="days status age")
    assert read_cells(buffer.getvalue()).astype(float).to_dict("list") == numbers.to_dict("list")


def test_an_unquoted_timestamp_is_one_cell():
    table = make_clean_table()
    starts = pd.Timestamp("2015-03-01 10:30") + pd.to_timedelta(np.arange(60), "D")
    dated = table.drop(columns="days").assign(
        entered=starts, left=starts + pd.to_timedelta(table["days"], "D")
    )
    assert_matches_table(read_source(join_rows(format_rows(dated)), start="entered", end="left"), table)


@pytest.mark.parametrize("index", [0, 7, 59])
@pytest.mark.parametrize(("column", "cell", "width"), [(3, "", 5), (5, "New York", 7)])
def test_a_space_separated_row_of_another_width_is_an_error(index, column, cell, width):
    rows = format_rows(make_clean_table())
    rows[index + 1][column] = cell
    with pytest.raises(
        InputError, match=f"Row {index + 2} has {width} cells, but the header has 6. Write NA"
    ):
        read_source(join_rows(rows))


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_an_extra_cell_in_every_row_is_not_taken_for_a_row_name(quoting):
    table = make_clean_table().assign(days=np.arange(60) * 7 + 3, extra="II")
    content = table.to_csv(index=False, quoting=quoting).replace(',"extra"', "").replace(",extra", "")
    with pytest.raises(InputError, match="Row 2 has 7 cells"):
        read_source(content)


@pytest.mark.parametrize("separator", [",", ", ", "\t", ";", " | "])
@pytest.mark.parametrize("title", ["", "My study\n", "My study\nVersion 2\n"])
def test_spaces_inside_cells_do_not_become_the_separator(separator, title):
    rows = [["days", "status", "dose 1 or 2"], *([str(days), "1", "stage 2 at entry"] for days in range(9))]
    assert read_cells(title + join_rows(rows, separator)).columns.tolist() == rows[0]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("separator", ",;\t|")
def test_spaces_before_a_quoted_cell_are_skipped(seed, separator):
    generator = np.random.default_rng(seed)
    table = make_clean_table(seed=seed).replace(
        {"Köln": f"Bern{separator} CH", "New York": f'a{separator} "b" c'}
    )
    rows = format_rows(table[generator.permutation(table.columns)])
    padded = [[" " * generator.integers(3) + cell for cell in row] for row in rows]
    cohort = read_source(join_rows(padded, separator))
    assert cohort.time.tolist() == table["days"].tolist()
    assert cohort.X["site"].tolist() == table["site"].str.replace("\t", "").tolist()


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("escape", ['""', '\\"'])
def test_quotation_marks_in_cells_survive_either_escape(seed, escape):
    generator = np.random.default_rng(seed)
    separator = generator.choice(list(",; \t"))
    fragments = ['"', separator, "a", " b", "5", "\\x"]
    texts = ["".join(generator.choice(fragments, generator.integers(1, 6))) for _ in range(12)]
    if escape == '""':
        texts += ["C:\\data\\", 'a\\"b']
    texts = [f"x{text}" for text in texts]
    rows = [[str(index), '"' + text.replace('"', escape) + '"', "\\N"] for index, text in enumerate(texts)]
    cells = read_cells(join_rows([["days", "text", "other"], *rows], separator))
    assert cells["text"].tolist() == texts
    assert set(cells["other"]) == {"\\N"}


def test_an_escaped_quotation_mark_outside_a_quoted_cell_is_an_error():
    with pytest.raises(InputError, match="Line 3 has a backslash before a quotation mark"):
        read_source('days,status,site\n1,1,a\n2,0,\\"b\\" c\n')


FOOTNOTES = [
    ["Abbreviations"],
    ["Source: registry", "2024"],
    ["*", "censored at the last visit"],
    ["", "Status is 1 for a death"],
    ["Stage: 1", "2", "3"],
    ["one", "two", "three", "four", "five", "six"],
    ["Exported:", "2024-03-01"],
]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["ragged", "padded", "xlsx"])
def test_footnotes_after_a_blank_row_are_skipped_with_a_warning(seed, kind):
    generator = np.random.default_rng(seed)
    table = make_clean_table(seed=seed)
    footer = [[], *(FOOTNOTES[index] for index in generator.permutation(len(FOOTNOTES)))]
    if kind == "xlsx":
        rows = [table.columns.tolist(), *table.to_numpy().tolist(), *footer]
        buffer = io.BytesIO()
        pd.DataFrame(rows).to_excel(buffer, header=False, index=False)
        cohort = read_source(buffer.getvalue(), "mine.xlsx")
    else:
        footer = [[*row, *[""] * (6 - len(row))] for row in footer] if kind == "padded" else footer
        cohort = read_source(table.to_csv(index=False) + join_rows(footer, ","))
    assert_matches_table(cohort, table)
    assert cohort.dropped_rows == {}
    assert any("outside the table" in warning for warning in cohort.warnings)


def test_patients_after_a_blank_row_are_not_footnotes():
    table = make_clean_table()
    *lines, last = table.to_csv(index=False).splitlines()
    assert_matches_table(read_source("\n".join([*lines, "", last])), table)
    assert len(read_cells("start,status,age\n01MAR2020,dead,50\n\n02MAR2020,dead,\n")) == 2
    assert len(read_cells("sex,stage\nF,II\nM,I\nF,I\n\nM,III\n")) == 4


@pytest.mark.parametrize(("last_lines", "row_number"), [("\n5,1,60\n", 63), ("P61,F\n", 62)])
def test_a_truncated_last_row_is_not_a_footnote(last_lines, row_number):
    with pytest.raises(InputError, match=f"Row {row_number} has . cells"):
        read_source(make_clean_table().to_csv(index=False) + last_lines)
