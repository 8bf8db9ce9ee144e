"""A row is a patient, unless the user says what else it is."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter

from tests.cohorts.generators import get_question, read_table, seeds, simulate_table
from tests.cohorts.stored_files import FILES
from tests.support import load_reference
from yatsurv_core import CoxSurvival, InputError, hazard_ratios, validate
from yatsurv_core.metrics import concordance
from yatsurv_core.survival import kaplan_meier


def simulate_visits(seed):
    """Repeat each patient's outcome and age over their visits, with a new laboratory value at each."""
    table, generator = simulate_table(seed, 150)
    table["centre"] = generator.integers(0, 4, len(table))
    visits = table.loc[table.index.repeat(generator.integers(1, 7, len(table)))].reset_index(names="id")
    return visits.assign(marker=(visits["marker"] + generator.normal(0, 0.4, len(visits))).round(2))


def simulate_intervals(seed):
    table, generator = simulate_table(seed, 150)
    table = table[table["days"] > 1].reset_index(names="id")
    cut = np.ceil(table["days"] * generator.uniform(0.1, 0.4, len(table)))
    intervals = [table.assign(start=0, days=cut, died=0), table.assign(start=cut)]
    return pd.concat(intervals).sort_values("id", kind="stable").reset_index(drop=True)


@seeds
def test_visits_are_rejected_however_they_are_declared(seed):
    visits = simulate_visits(seed)
    with pytest.raises(InputError, match="one row per patient") as raised:
        read_table(visits)
    assert "cluster" not in str(raised.value)
    for options in (
        {"cluster": "id"},
        {"cluster": "centre", "id": "id"},
        {"cluster": "centre", "drop": "id"},
        {"covariates": ["age", "marker"], "drop": "id"},
    ):
        with pytest.raises(InputError, match="one row per patient.*--separate-units"):
            read_table(visits.sample(frac=1, random_state=seed), **options)
    assert len(read_table(visits, cluster="id", separate_units=True)) == len(visits)


def test_the_visits_of_pbcseq_are_rejected_as_clusters():
    with pytest.raises(InputError, match="'id' share one outcome"):
        read_table(load_reference("pbc_visits"), time="futime", cluster="id")


def test_an_id_that_is_merged_over_a_patient_s_rows_is_rejected():
    with pytest.raises(InputError, match="is repeated"):
        read_table(FILES / "merged_id.xlsx")


@seeds
def test_two_eyes_that_are_censored_together_are_clusters(seed):
    table, generator = simulate_table(seed, 200)
    eyes = table.loc[table.index.repeat(2)].reset_index(names="id")
    blindness = np.ceil(generator.exponential(4000, len(eyes)))
    eyes = eyes.assign(died=blindness < eyes["days"], days=np.minimum(blindness, eyes["days"]))
    with pytest.raises(InputError, match="name the ids as the cluster"):
        read_table(eyes)
    assert len(read_table(eyes, cluster="id")) == 400


@seeds
def test_start_stop_rows_are_fitted_but_not_validated(seed):
    intervals = simulate_intervals(seed)
    cohort = read_table(intervals, entry="start", cluster="id")
    model = CoxSurvival().fit(cohort.X, cohort.y)
    patients = read_table(intervals.groupby("id").last(), covariates=["age", "marker"])
    np.testing.assert_allclose(hazard_ratios(cohort).coefficients, hazard_ratios(patients).coefficients)
    with pytest.raises(InputError, match="start/stop rows"):
        validate(model, cohort, 365)
    with pytest.raises(InputError, match="start/stop rows"):
        read_table(intervals, entry="start", drop="id")
    with pytest.raises(InputError, match="event only in the last"):
        read_table(intervals, cluster="id", covariates=["age", "marker"])


@seeds
def test_an_hour_of_arrival_that_fixes_the_fraction_of_a_day_repeats_nobody(seed):
    table, generator = simulate_table(seed, 900)
    hour = generator.integers(0, 24, len(table))
    table = table.assign(hour=hour, days=(table["days"] // 60 + 1 - hour / 24).round(2))
    assert len(read_table(table)) == 900
    cohort = read_table(FILES / "clock_hour.csv")
    assert (len(cohort), cohort.event.sum()) == (900, 863)


@seeds
def test_counted_rows_equal_the_patients_that_they_count(seed):
    table, generator = simulate_table(seed, 1500)
    patients = pd.DataFrame(
        {"days": table["days"] // 200 + 1, "died": table["died"], "old": table["age"] > 60},
    ).assign(area=generator.integers(0, 3, len(table)))
    counted = patients.value_counts().reset_index(name="k")
    assert {name: doubt.role for name, doubt in get_question(counted).doubts.items()} == {"k": "frequency"}
    cohort = read_table(counted, frequency="k")
    assert (len(cohort), cohort.event.sum()) == (1500, patients["died"].sum())
    expected = CoxPHFitter().fit(patients, "days", "died")
    np.testing.assert_allclose(hazard_ratios(cohort).coefficients, expected.params_, atol=1e-5)


def test_a_table_of_counts_gives_the_interval_of_its_patients():
    assert get_question(FILES / "counted_rows.csv").doubts["count"].role == "frequency"
    cohort = read_table(FILES / "counted_rows.csv", frequency="count")
    assert len(cohort) == 5000
    high = hazard_ratios(cohort).to_frame().iloc[0]
    assert high[["hazard_ratio", "low", "high"]].astype(float).round(2).tolist() == [2.11, 1.97, 2.27]


@pytest.mark.parametrize(
    ("count", "message"),
    [(1.5, "not a whole number .* in row 3"), (np.nan, "in row 3"), (10**9, "counts 1,000,000,399 patients")],
)
def test_a_frequency_that_is_no_count_is_rejected(count, message):
    table = simulate_table(0)[0].assign(count=1.0)
    table.loc[3, "count"] = count
    with pytest.raises(InputError, match=message):
        read_table(table, frequency="count")


def test_rows_of_frequency_zero_are_counted_as_left_out():
    cohort = read_table(simulate_table(0)[0].assign(count=np.arange(400) % 4), frequency="count")
    assert (len(cohort), cohort.dropped_rows) == (600, {"Frequency 0": 100})


@seeds
def test_times_that_differ_only_by_rounding_are_tied(seed):
    table, generator = simulate_table(seed)
    origin = generator.uniform(40, 80, len(table)).round(1)
    exact = (table["days"] // 300 + 1) / 10
    subtracted = (origin + exact) - origin
    assert subtracted.nunique() > exact.nunique()
    cohort = read_table(table.assign(days=subtracted))
    assert pd.factorize(cohort.time)[0].tolist() == pd.factorize(exact)[0].tolist()
    np.testing.assert_allclose(cohort.time, exact, rtol=1e-12)


def test_tied_times_give_the_figures_of_r():
    cohort = read_table(FILES / "near_ties.csv", time="years")
    risk = CoxSurvival().fit(cohort.X, cohort.y).predict(cohort.X)
    assert concordance(cohort.time, cohort.event, risk).value == pytest.approx(0.767, abs=5e-4)
    assert kaplan_meier(cohort.y).at([3.5]) == pytest.approx(0.375, abs=5e-4)
