import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from yatsurv_core import InputError
from yatsurv_core.times import parse_times


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        ("1825", [1825]),
        ("365,1825", [365, 1825]),
        ("365,730", [365, 730]),
        ("30,90,180,365", [30, 90, 180, 365]),
        ("1, 825", [1, 825]),
        ("0,365", [0, 365]),
        ("0.5,1,", [0.5, 1]),
        ("2,1", [2, 1]),
    ],
)
def test_unambiguous_lists_are_parsed(text, expected):
    assert parse_times(text).tolist() == expected


@pytest.mark.parametrize(
    "text", ["1,825", "1,095", "1,826.25", "30,365", "365, 1,825", "365,1,825", "1,825,3,650", "100,000"]
)
def test_a_possible_thousands_separator_is_rejected(text):
    with pytest.raises(InputError, match="ambiguous"):
        parse_times(text)


@pytest.mark.parametrize("text", ["1 825", "1,soon", "-1", "nan", "1;2"])
def test_invalid_times_are_rejected(text):
    with pytest.raises(InputError, match="Times must be numbers"):
        parse_times(text)


@settings(derandomize=True, max_examples=50)
@given(st.integers(1_000, 99_999))
def test_a_time_with_a_thousands_separator_is_never_split(time):
    with pytest.raises(InputError, match=f"Write {time} for one time"):
        parse_times(f"{time:,}")


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.integers(0, 99_999), max_size=5))
def test_a_comma_and_a_space_always_separate_times(times):
    assert parse_times(", ".join(map(str, times))).tolist() == times
