"""Repeated and unreadable columns, data frames of other libraries, and the encodings of statistical files."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from pyarrow import parquet

from tests.cohorts.tables import assert_matches_table, make_clean_table, make_upload, read_source
from yatsurv_core import InputError
from yatsurv_core.cohorts.io.formats import open_table

SEEDS = range(3)
STATISTICAL_WRITERS = {
    "xpt": pyreadstat.write_xport,
    "sav": pyreadstat.write_sav,
    "dta": pyreadstat.write_dta,
}
KINDS = ["csv", "xlsx", "parquet", "xpt", "pandas", "arrow"]


def convert_to_arrow(frame):
    return pa.table([pa.array(column) for _, column in frame.items()], names=frame.columns.tolist())


def write_parquet(table):
    buffer = io.BytesIO()
    parquet.write_table(table, buffer)
    return make_upload(buffer.getvalue(), "mine.parquet")


def write_statistical(frame, path, **options):
    STATISTICAL_WRITERS[path.suffix[1:]](frame, str(path), **options)
    return path.read_bytes()


def append_duplicate(frame, name, values, kind, directory):
    """Return a source of this ``kind`` in which ``values`` is a second column called ``name``."""
    if kind == "xpt":
        placeholder = "Z" * len(name)
        content = write_statistical(frame.assign(**{placeholder: values}), directory / "mine.xpt")
        return make_upload(content.replace(placeholder.encode(), name.encode()), "mine.xpt")
    frame = pd.concat([frame, values.rename(name)], axis=1)
    match kind:
        case "csv":
            return make_upload(frame.to_csv(index=False))
        case "xlsx":
            buffer = io.BytesIO()
            frame.to_excel(buffer, index=False)
            return make_upload(buffer.getvalue(), "mine.xlsx")
        case "parquet":
            return write_parquet(convert_to_arrow(frame))
        case "arrow":
            return convert_to_arrow(frame)
    return frame


@pytest.mark.filterwarnings("ignore:column .* is duplicated")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("seed", "name"), [(0, "days"), (1, "marker"), (2, "site")])
def test_a_column_repeated_with_the_same_values_is_read_once(kind, seed, name, tmp_path):
    table = make_clean_table(seed=seed)
    assert_matches_table(read_source(append_duplicate(table, name, table[name], kind, tmp_path)), table)


@pytest.mark.filterwarnings("ignore:column .* is duplicated")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", SEEDS)
def test_different_columns_with_one_name_are_an_error_only_when_read(kind, seed, tmp_path):
    frame = make_clean_table(seed=seed)
    changed = frame["cost"].copy()
    changed[np.random.default_rng(seed).integers(60)] = [np.nan, 0.5, -1][seed]
    table = open_table(append_duplicate(frame, "cost", changed, kind, tmp_path))
    assert sorted(table.columns) == sorted(frame.columns)
    assert table.get_column("age").astype(float).tolist() == frame["age"].tolist()
    with pytest.raises(InputError, match="More than one column is called 'cost', and their values differ"):
        table.get_column(table.require_column("COST"))


@pytest.mark.parametrize("convert", [write_parquet, lambda table: table], ids=["parquet", "arrow"])
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (pa.array([["a", "b"]] * 60), "lists or records"),
        (pa.array([{"dose": 1, "unit": "mg"}] * 60), "lists or records"),
        (pa.array([2**31 - 1] * 60, pa.date32()), "out of range"),
        (pa.array([1] * 60, pa.time64("ns")), "cannot be converted"),
        (pa.array([1] * 60, pa.timestamp("ms", "Mars/Olympus")), "cannot be converted"),
    ],
)
def test_an_unconvertible_arrow_column_is_an_error_only_when_read(convert, cells, message):
    frame = make_clean_table()
    table = open_table(convert(convert_to_arrow(frame).add_column(2, "extra", cells)))
    assert_matches_table(read_source(table, drop="extra"), frame)
    with pytest.raises(InputError, match=f"'extra' .*{message}"):
        table.get_column("extra")


@pytest.mark.parametrize(("extension", "display_format"), [("sav", "DATE11"), ("dta", "%td"), ("dta", "%tm")])
def test_a_date_out_of_range_is_an_error_only_when_read(extension, display_format, tmp_path):
    frame = make_clean_table()
    path = tmp_path / f"mine.{extension}"
    write_statistical(frame.assign(extra=1e30), path, variable_format={"extra": display_format})
    assert_matches_table(read_source(path, drop="extra"), frame)
    with pytest.raises(InputError, match="'extra' .*out of range"):
        open_table(path).get_column("extra")


def test_a_pandas_column_of_lists_is_not_a_category():
    table = open_table(make_clean_table().assign(extra=[[1, 2]] * 60))
    with pytest.raises(InputError, match="'extra' holds lists"):
        table.get_column("extra")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("convert", [pl.from_pandas, pl.LazyFrame, pa.Table.from_pandas])
def test_a_data_frame_of_another_library_gives_the_clean_values(seed, convert):
    table = make_clean_table(seed=seed)
    assert_matches_table(read_source(convert(table)), table)


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [
        (pl.Categorical, ["Köln", "New York", "São Paulo"]),
        (pl.Enum(["São Paulo", "Köln", "New York"]), ["São Paulo", "Köln", "New York"]),
    ],
)
def test_only_a_polars_enum_sets_the_order_of_levels(dtype, expected):
    frame = pl.from_pandas(make_clean_table()).sort("site", descending=True).cast({"site": dtype})
    assert read_source(frame).X["site"].cat.categories.tolist() == expected


@pytest.mark.parametrize("source", [[1, 2], np.zeros((3, 3)), None])
def test_another_kind_of_source_is_an_error(source):
    with pytest.raises(InputError, match="a path, a data frame or a file"):
        read_source(source)


def write_encoded(frame, path, encoding):
    """Write a statistical file whose sites, and the label of age, are in ``encoding``."""
    sites = frame["site"].unique()
    placeholders = {
        site: chr(ord("Q") + index) * len(site.encode(encoding)) for index, site in enumerate(sites)
    }
    labels = {"age": f"Age in {placeholders[sites[0]]}"}
    content = write_statistical(frame.replace(placeholders), path, column_labels=labels)
    for site, placeholder in placeholders.items():
        content = content.replace(placeholder.encode(), site.encode(encoding))
    path.write_bytes(content)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_latin_1_transport_file_is_read_with_a_warning(seed, tmp_path):
    table = make_clean_table(seed=seed).replace("Köln", ["Zürich", "Besançon", "Málaga"][seed])
    path = tmp_path / "mine.xpt"
    write_encoded(table, path, "latin-1")
    cohort = read_source(path)
    assert_matches_table(cohort, table)
    assert "name its encoding" in cohort.warnings[0]


@pytest.mark.parametrize("extension", STATISTICAL_WRITERS)
@pytest.mark.parametrize(
    ("encoding", "site"),
    [
        ("latin-1", "Zürich"),
        ("L1", "Zürich"),
        ("mac_roman", "Genève"),
        ("euc_jp", "東京都"),
        ("u8", "Kraków"),
    ],
)
def test_a_statistical_file_takes_any_python_name_of_an_encoding(extension, encoding, site, tmp_path):
    table = make_clean_table().replace({"Köln": site, "São Paulo": "Santiago"})
    path = tmp_path / f"mine.{extension}"
    write_encoded(table, path, encoding)
    cohort = read_source(path, encoding=encoding)
    assert_matches_table(cohort, table)
    assert cohort.get_label("age") == f"Age in {table['site'][0]}"


@pytest.mark.parametrize("extension", ["sav", "dta"])
@pytest.mark.parametrize("encoding", [None, "utf-8", "no-such-codec"])
def test_a_wrong_encoding_names_the_option(extension, encoding, tmp_path):
    path = tmp_path / f"mine.{extension}"
    write_encoded(make_clean_table().replace("Köln", "Zürich"), path, "latin-1")
    with pytest.raises(InputError, match="--encoding"):
        read_source(path, encoding=encoding)
