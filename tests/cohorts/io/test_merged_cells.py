"""Merged ranges in workbooks."""

import io
import zipfile

import numpy as np
import openpyxl
import pytest

from tests.cohorts.stored_files import FILES
from tests.cohorts.tables import assert_matches_table, make_clean_table, make_upload, read_source
from yatsurv_core import InputError
from yatsurv_core.cohorts.io.formats import open_table

SEEDS = range(4)


def write_xlsx(rows, ranges, offset=0):
    """Return a workbook of ``rows``, with each zero-based (top, left, bottom, right) in ``ranges`` merged."""
    workbook = openpyxl.Workbook()
    for row_index, row in enumerate(rows):
        for column_index, cell in enumerate(row):
            workbook.active.cell(row_index + offset + 1, column_index + offset + 1, cell)
    for corners in ranges:
        workbook.active.merge_cells(None, *(index + offset + 1 for index in corners))
    buffer = io.BytesIO()
    workbook.save(buffer)
    return make_upload(buffer.getvalue(), "mine.xlsx")


def write_ods(rows, ranges, offset=0):
    spans = {(top, left): (bottom - top + 1, right - left + 1) for top, left, bottom, right in ranges}
    covered = {
        (row, column)
        for top, left, bottom, right in ranges
        for row in range(top, bottom + 1)
        for column in range(left, right + 1)
    }

    def format_cell(position, cell):
        if position in covered and position not in spans:
            return "<table:covered-table-cell/>"
        height, width = spans.get(position, (1, 1))
        start = (
            f'<table:table-cell table:number-rows-spanned="{height}" table:number-columns-spanned="{width}"'
        )
        if isinstance(cell, str):
            return f'{start} office:value-type="string"><text:p>{cell}</text:p></table:table-cell>'
        return f"{start}/>" if cell is None else f'{start} office:value-type="float" office:value="{cell}"/>'

    margin = f'<table:table-cell table:number-columns-repeated="{offset}"/>' if offset else ""
    body = (
        f'<table:table-row table:number-rows-repeated="{offset}">{margin}</table:table-row>' if offset else ""
    )
    for row_index, row in enumerate(rows):
        cells = "".join(format_cell((row_index, index), cell) for index, cell in enumerate(row))
        body += f"<table:table-row>{margin}{cells}</table:table-row>"
    buffer = io.BytesIO()
    with (
        zipfile.ZipFile(FILES / "clean.ods") as template,
        zipfile.ZipFile(buffer, "w") as archive,
    ):
        for name in template.namelist():
            content = template.read(name).decode()
            if name == "content.xml":
                start = content[: content.index("<table:table-row")]
                content = start + body + content[content.index("</table:table>") :]
            archive.writestr(name, content)
    return make_upload(buffer.getvalue(), "mine.ods")


def make_rows(table):
    return [table.columns.tolist(), *table.astype(object).where(table.notna(), None).to_numpy().tolist()]


def find_runs(values, column):
    """Return a range for each run of equal ``values`` in a column that begins below a one-row header."""
    groups = values.index.groupby((values != values.shift()).cumsum()).values()
    return [(int(run[0]) + 1, column, int(run[-1]) + 1, column) for run in groups if len(run) > 1]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("write", [write_xlsx, write_ods])
def test_a_value_merged_down_a_column_belongs_to_every_row(seed, write):
    table = make_clean_table(seed=seed)
    ranges = [*find_runs(table["site"], 5), *find_runs(table["status"], 1)]
    assert_matches_table(read_source(write(make_rows(table), ranges, offset=seed)), table)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("write", [write_xlsx, write_ods])
def test_an_id_merged_over_visits_is_a_repeated_patient(seed, write):
    generator = np.random.default_rng(seed)
    patients = make_clean_table(20, seed).assign(patient_id=np.arange(20) + 1)
    visits = patients.loc[patients.index.repeat(generator.integers(1, 5, 20))].reset_index(drop=True)
    visits["marker"] = generator.normal(size=len(visits))
    with pytest.raises(InputError, match="'patient_id'"):
        read_source(write(make_rows(visits), find_runs(visits["patient_id"], 6), offset=seed))


@pytest.mark.parametrize("seed", SEEDS)
def test_merged_titles_and_footnotes_are_not_rows(seed):
    table = make_clean_table(seed=seed)
    rows = [["My study"], *[[]] * seed, *make_rows(table), ["Note: 1 is a death"]]
    ranges = [(0, 0, seed, 3 + seed), (len(rows) - 1, 0, len(rows) + 1, 40)]
    cohort = read_source(write_xlsx(rows, ranges, offset=seed))
    assert_matches_table(cohort, table)
    assert cohort.dropped_rows == {}


@pytest.mark.parametrize("write", [write_xlsx, write_ods])
@pytest.mark.parametrize(
    ("header", "ranges"),
    [
        (
            [["Outcome", None, "Covariates"], ["days", "status", "age", "marker", "cost", "site"]],
            [(0, 0, 0, 1), (0, 2, 0, 5)],
        ),
        (
            [["Outcome", None, "age", "marker", "cost", "site"], ["days", "status"]],
            [(0, 0, 0, 1), *((0, column, 1, column) for column in range(2, 6))],
        ),
        ([["Outcome", None, "age", "marker", "cost", "site"], ["days", "status"]], [(0, 0, 0, 1)]),
        (
            [["days", "status", "age", "marker", "cost", "site"], []],
            [(0, column, 1, column) for column in range(6)],
        ),
    ],
)
def test_a_header_of_two_rows_gives_its_lowest_names(write, header, ranges):
    table = make_clean_table()
    assert_matches_table(read_source(write([*header, *make_rows(table)[1:]], ranges)), table)


def test_group_labels_distinguish_repeated_names():
    rows = [
        ["id", "Baseline", None, "Week 4"],
        [None, "weight", "pulse", "weight", "dose"],
        [1, 70, 60, 72, 5],
    ]
    table = open_table(write_xlsx(rows, [(0, 0, 1, 0), (0, 1, 0, 2), (0, 3, 0, 4)]))
    assert table.frame.to_dict("index") == {
        3: {"id": 1, "Baseline weight": 70, "pulse": 60, "Week 4 weight": 72, "dose": 5}
    }


def test_a_value_merged_across_columns_belongs_to_each():
    rows = [["id", "first", "second"], [1, "a", "b"], [2, "none"], [3, "b", "a"]]
    assert open_table(write_xlsx(rows, [(2, 1, 2, 2)])).frame["second"].tolist() == ["b", "none", "a"]


def test_cells_merged_only_for_size_add_no_rows_or_columns():
    table = make_clean_table()
    rows = []
    for row in make_rows(table):
        rows += [[row[0], None, *row[1:]], []]
    ranges = [(top, 0, top + 1, 1) for top in range(0, len(rows), 2)]
    ranges += [(top, column, top + 1, column) for top in range(0, len(rows), 2) for column in range(2, 7)]
    assert_matches_table(read_source(write_xlsx(rows, ranges)), table)
