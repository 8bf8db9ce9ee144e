"""A small clean table, and helpers that pass it to the reader."""

import io

import numpy as np
import pandas as pd

from yatsurv_core import read_cohort


def make_clean_table(patient_count=60, seed=0):
    generator = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "days": generator.integers(1, 3000, patient_count),
            "status": generator.integers(0, 2, patient_count),
            "age": generator.integers(40, 90, patient_count),
            "marker": np.where(
                np.arange(patient_count) % 9 == 4, np.nan, generator.normal(0, 3, patient_count).round(2)
            ),
            "cost": (generator.random(patient_count) * 9000).round(2),
            "site": generator.choice(["Köln", "São Paulo", "New York"], patient_count),
        }
    )


def make_upload(content, name="mine.csv"):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    file.name = name
    return file


def read_source(source, name="mine.csv", **options):
    """Read ``source`` as a cohort. Text and bytes are read as an uploaded file."""
    source = make_upload(source, name) if isinstance(source, str | bytes) else source
    timing = {} if "start" in options else {"time": "days"}
    return read_cohort(source, **timing | {"event": "status"} | options)


def replace_cell(table, column, row_index, value):
    """Return the table as CSV with one cell replaced. Index 0 is row 2 of the file."""
    changed = table.astype({column: object})
    changed.loc[row_index, column] = value
    return changed.to_csv(index=False)


def assert_matches_table(cohort, table):
    """Assert that the cohort has exactly the values of a table made by ``make_clean_table``."""
    assert cohort.time.tolist() == table["days"].tolist()
    assert cohort.event.tolist() == (table["status"] == 1).tolist()
    assert cohort.X.columns.tolist() == ["age", "marker", "cost", "site"]
    np.testing.assert_allclose(cohort.X.iloc[:, :3], table[["age", "marker", "cost"]], rtol=1e-14)
    assert cohort.X["site"].tolist() == table["site"].tolist()
