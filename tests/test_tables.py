import csv
import io

import pandas as pd
import pyarrow as pa
import pytest

from yatsurv_core.tables import format_value, to_csv


def test_text_never_becomes_a_formula_and_numbers_are_untouched():
    frame = pd.DataFrame(
        {"=SUM(A1)": pd.Categorical(["@cmd", "fine"]), "change": [-1.5, 2.0]},
        pd.Index(["+1", "b"], name="id"),
    )
    rows = list(csv.reader(io.StringIO(to_csv(frame))))
    assert rows == [["id", "'=SUM(A1)", "change"], ["'+1", "'@cmd", "-1.5"], ["b", "fine", "2.0"]]


@pytest.mark.parametrize(
    ("value", "expected"), [(1996.4, "1996"), (0.012345, "0.0123"), (None, "missing"), ("II", "II")]
)
def test_values_are_formatted_to_a_readable_precision(value, expected):
    assert format_value(value) == expected


def test_text_held_by_arrow_is_escaped_too():
    assert to_csv(pd.DataFrame({"id": pd.array(["=1"], pd.ArrowDtype(pa.string()))})) == "id\n'=1\n"
