import numpy as np
import pandas as pd
import pytest

from yatsurv_core import Cohort, make_outcome
from yatsurv_core.cohorts.summary import characteristics, describe_cohort, follow_up, missingness
from yatsurv_core.plots.cohort import plot_follow_up, plot_missingness

X = pd.DataFrame(
    {
        "age": [40, 50, 60, 70, np.nan, 80],
        "treated": [1, 0, 0, 1, 1, 1],
        "<b>site</b>": pd.Categorical(["b", None, "a", None, "a", "a"], ["b", "a"]),
    }
)
COHORT = Cohort(
    "six", X, make_outcome([1, 2, 3, 4, 5, 6], [1, 1, 1, 0, 0, 0]), "years", labels={"age": "Age"}
)


def test_characteristics_match_a_manual_count():
    assert characteristics(COHORT).to_numpy().tolist() == [
        ["Patients", "", "6", "3", "3", ""],
        ["Age", "median (quartiles)", "60 (50 to 70)", "50 (45 to 55)", "75 (72.5 to 77.5)", "1 (16.7%)"],
        ["treated", "0", "2 (33.3%)", "2 (66.7%)", "0 (0.0%)", "0"],
        ["treated", "1", "4 (66.7%)", "1 (33.3%)", "3 (100.0%)", ""],
        ["<b>site</b>", "b", "1 (25.0%)", "1 (50.0%)", "0 (0.0%)", "2 (33.3%)"],
        ["<b>site</b>", "a", "3 (75.0%)", "1 (50.0%)", "2 (100.0%)", ""],
    ]


def test_quartiles_of_too_few_values_can_be_withheld():
    age = characteristics(COHORT, min_value_count=3).iloc[1]
    assert age[["Event", "Censored"]].tolist() == ["50 (45 to 55)", "–"]


def test_rare_levels_are_pooled_and_empty_groups_are_dashes():
    X = pd.DataFrame({"centre": pd.Categorical([*"aaa", *"bcdefghijklmn"]), "blank": np.nan})
    table = characteristics(Cohort("pooled", X, make_outcome(np.arange(16), np.ones(16))))
    assert table.iloc[12].tolist()[1:5] == ["(3 other levels)", "3 (18.8%)", "3 (18.8%)", "–"]
    assert table.iloc[13].tolist() == ["blank", "", "–", "–", "–", "16 (100.0%)"]


def test_median_follow_up_is_by_the_reverse_kaplan_meier_method():
    summary = follow_up(COHORT)
    assert describe_cohort(COHORT, summary) == (
        "6 patients, of whom 3 (50%) had the event. Median follow-up is 5 years, and median survival is 3 years."
    )
    assert plot_follow_up(summary).data[0].y == pytest.approx([1, 2 / 3, 1 / 3, 0, 0])
    uncensored = COHORT.subset(np.arange(3))
    assert "Follow-up lasts up to 3 years" in describe_cohort(uncensored, follow_up(uncensored))


def test_missingness_lists_the_worst_first_by_outcome_with_names_as_text():
    table = missingness(COHORT)
    assert table["missing"].to_dict() == {"<b>site</b>": 2, "Age": 1}
    figure = plot_missingness(table)
    assert [list(bar.x) for bar in figure.data] == [[1 / 3, 0], [1 / 3, 1 / 3]]
    assert figure.layout.yaxis.ticktext == ("&lt;b&gt;site&lt;/b&gt;", "Age")
