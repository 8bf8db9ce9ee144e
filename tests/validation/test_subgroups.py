import numpy as np
import pandas as pd
import pytest

from yatsurv_core.validation.subgroups import make_subgroup_masks


@pytest.mark.parametrize(("start", "step"), [(1990, 1), (7.35, 0.001), (-3e6, 1e5), (0, 1e-7)])
def test_tertiles_are_even_and_hold_what_their_names_say_at_any_scale(start, step):
    values = pd.Series(start + step * np.arange(30))
    (first, low), (_, middle), (last, high) = make_subgroup_masks(values).items()
    assert all(9 <= mask.sum() <= 11 for mask in (low, middle, high))
    assert low.tolist() == (values <= float(first.removeprefix("up to "))).tolist()
    assert high.tolist() == (values > float(last.removeprefix("above "))).tolist()


@pytest.mark.parametrize(
    "values",
    [[*"aabbccddeeffgh", None], [1.0, 2.0, np.nan], [0] * 50 + [*range(9)], [np.nan] * 3, [True, False]],
)
def test_every_patient_is_in_exactly_one_of_a_few_groups(values):
    masks = make_subgroup_masks(pd.Series(values))
    assert len(masks) <= 8
    assert (np.sum(list(masks.values()), axis=0) == 1).all()


def test_a_pooled_group_counts_and_names_its_levels():
    masks = make_subgroup_masks(pd.Series([*"aabbccddeeffgh"]))
    assert masks["(2 other levels: g, h)"].sum() == 2


def test_a_single_rare_level_keeps_its_name():
    assert list(make_subgroup_masks(pd.Series([*"aabbccddeeffg"]))) == [*"abcdefg"]
