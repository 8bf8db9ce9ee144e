"""Any status outside the plain codings is declared by the user."""

import numpy as np
import pandas as pd
import pytest

from tests.cohorts.generators import get_question, read_table, seeds
from yatsurv_app.cli import main
from yatsurv_core import CoxSurvival, InputError, load_model
from yatsurv_core.survival import kaplan_meier

WORDS = [
    "alive with disease",
    "emigrated",
    "lost",
    "died in remission",
    "transplant",
    "discharged",
    "verzogen",
    "3",
]


def simulate_statuses(*values):
    generator = np.random.default_rng(0)
    columns = {"days": generator.random(600), "died": generator.choice(values, 600)}
    return pd.DataFrame(columns | {"x": generator.random(600)})


@pytest.mark.parametrize("word", WORDS)
@pytest.mark.parametrize("others", [(), ("alive",)])
def test_no_word_is_guessed_and_each_answer_is_taken(word, others):
    table = simulate_statuses("dead", word, *others)
    assert get_question(table, event_value="dead").doubts["died"].values == (word,)
    assert word in get_question(table).doubts["died"].values
    rows = (table["died"] == word).to_numpy()
    assert set(read_table(table, event_value="dead", censored_value=word).outcome.cause[rows]) == {0}
    assert set(read_table(table, event_value=["dead", word]).outcome.cause[rows]) == {1}
    assert set(read_table(table, competing_value=word).outcome.cause[rows]) == {2}


def test_declaring_one_value_does_not_settle_another():
    table = simulate_statuses("dead", "alive", "emigrated", "alive with disease")
    assert get_question(table, censored_value="emigrated", event_value="dead").doubts["died"].values == (
        "alive with disease",
    )


@seeds
def test_declared_statuses_give_the_true_survival_and_incidence(seed):
    generator = np.random.default_rng(seed)
    first, second = generator.exponential(5, (2, 4000))
    status = np.where(first < second, "relapse", generator.choice(WORDS[:2], 4000))
    table = pd.DataFrame({"days": np.minimum(first, second), "died": status, "x": generator.random(4000)})
    censored = read_table(table, event_value="relapse", censored_value=WORDS[:2])
    assert not censored.ignores_competing_event
    assert kaplan_meier(censored.y).at([3]) == pytest.approx(np.exp(-0.6), abs=0.03)
    competing = read_table(table, event_value="relapse", competing_value=WORDS[:2])
    incidence = CoxSurvival().fit(competing.X, competing.y).predict_incidence(competing.X, [3]).mean()
    assert incidence == pytest.approx(0.5 * (1 - np.exp(-1.2)), abs=0.03)


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        ((1, 2), {"event_value": 2}, [0, 1]),
        ((1, 2), {"event_value": 2, "competing_value": 1}, [2, 1]),
        ((0, 1, 2), {"event_value": 1}, [0, 1, 2]),
        ((0, 1, 2), {"event_value": 2}, [0, 2, 1]),
        ((0, 1, 2), {"competing_value": 2}, [0, 1, 2]),
        ((0, 1, 2), {"event_value": 1, "censored_value": 2}, [0, 1, 0]),
        (("0:LIVING", "1:RELAPSE", "2:OTHER"), {"event_value": 1}, [0, 1, 2]),
        ((1, 2, 3), {"event_value": 2, "censored_value": 1, "competing_value": 3}, [0, 1, 2]),
        (("yes", "no"), {"event_value": "no"}, [0, 1]),
        (("dead", "alive", "unknown"), {"censored_value": "unknown"}, [1, 0, 0]),
        (("0.0e+00", "1.000e+00"), {}, [0, 1]),
    ],
)
def test_a_plain_coding_needs_no_more_than_its_event(values, options, expected):
    table = simulate_statuses(*values)
    causes = table["died"].map(dict(zip(values, expected, strict=True)))
    assert read_table(table, **options).outcome.cause.tolist() == causes.tolist()


@pytest.mark.parametrize(("values", "undeclared"), [((0, 1, 9), ("9",)), ((1, 2, 3), ("2", "3"))])
def test_other_numbers_are_asked_about(values, undeclared):
    assert get_question(simulate_statuses(*values), event_value=1).doubts["died"].values == undeclared


def test_a_value_has_one_meaning_and_must_occur():
    table = simulate_statuses("dead", "alive", "moved")
    with pytest.raises(InputError, match="'moved' of 'died' is given two meanings"):
        read_table(table, censored_value="moved", competing_value="Moved")
    with pytest.raises(InputError, match="No patient has the competing value 'mvoed'"):
        read_table(table, competing_value="mvoed")


def test_a_saved_model_remembers_the_declaration_and_asks_about_a_new_value(tmp_path):
    table = simulate_statuses("relapse", "graft failure", "well")
    path = tmp_path / "cohort.csv"
    table.to_csv(path, index=False)
    flags = ["--event-value=relapse", "--censored-value=well", "--competing-value=graft failure"]
    saved = str(tmp_path / "model.yatsurv")
    assert main(["fit", str(path), "--time=days", "--event=died", *flags, "--model=cox", "-o", saved]) == 0
    model = load_model(saved)
    assert read_table(table.assign(died=table["died"].str.upper()), like=model).causes == (
        "RELAPSE",
        "GRAFT FAILURE",
    )
    assert read_table(table, like=model, event_value="graft failure").causes == ("graft failure", "relapse")
    table.loc[:9, "died"] = "moved"
    assert get_question(table, like=model).doubts["died"].values == ("moved",)
