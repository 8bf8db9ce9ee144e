"""Identifiers and codes are told from measurements by their values."""

import numpy as np
import pytest

from tests.cohorts.generators import get_question, read_table, seeds, simulate_table
from tests.cohorts.stored_files import FILES

IDENTIFIERS = {
    "social security number": lambda generator, n: generator.choice(8 * 10**8, n, replace=False) + 10**8,
    "phone number": lambda generator, n: (
        generator.choice([207, 617, 978], n) * 10**7 + generator.choice(10**7, n)
    ),
    "record number": lambda generator, n: generator.choice(10**6, n, replace=False),
    "numbers in blocks": lambda generator, n: (
        generator.choice([1, 2, 70], n) * 10**5 + generator.choice(9000, n)
    ),
    "surname": lambda generator, n: [
        f"Family{chr(97 + k % 26)}{chr(97 + k // 26)}" for k in generator.choice(130, n)
    ],
}
MEASUREMENTS = {
    "platelets": lambda generator, n: generator.normal(250_000, 60_000, n).round(),
    "cost": lambda generator, n: generator.lognormal(10, 1.2, n).round(),
    "viral load": lambda generator, n: (10 ** generator.normal(5, 1, n)).round(),
    "income": lambda generator, n: generator.gamma(3, 15_000, n).round(),
    "waiting time": lambda generator, n: generator.integers(0, 9000, n),
    "thirty centres": lambda generator, n: [f"Centre {k}" for k in generator.choice(30, n)],
}


@seeds
@pytest.mark.parametrize("simulate", IDENTIFIERS.values(), ids=IDENTIFIERS)
def test_an_identifier_is_asked_about_whatever_it_is_called(simulate, seed):
    table, generator = simulate_table(seed, 300)
    table["q"] = simulate(generator, len(table))
    for covariates in (None, "all", ["age", "q"]):
        assert list(get_question(table, covariates=covariates).doubts) == ["q"]
    assert "q" in read_table(table, keep="q").X
    assert "q" in read_table(table, drop="q").excluded


@pytest.mark.parametrize("patient_count", [100, 1000])
def test_measurements_in_whole_numbers_raise_no_question(patient_count):
    for seed in range(5):
        table, generator = simulate_table(seed, patient_count)
        columns = {name: simulate(generator, patient_count) for name, simulate in MEASUREMENTS.items()}
        if patient_count < 150:
            del columns["thirty centres"]
        assert read_table(table.assign(**columns)).excluded == {}


@pytest.mark.parametrize(("name", "column"), [("sparse_number_id.csv", "RNDID"), ("many_towns.csv", "town")])
def test_a_sparse_id_and_hundreds_of_levels_are_asked_about(name, column):
    assert list(get_question(FILES / name).doubts) == [column]


@seeds
@pytest.mark.parametrize(
    "codes", [(95, 96, 97, 98, 99), (997, 998, 999), (-9, -8, -1), (1_000_000,), (5555,)]
)
def test_all_codes_of_a_column_come_in_one_question(codes, seed):
    table, generator = simulate_table(seed)
    table["nodes"] = generator.poisson(20, len(table))
    rows = generator.choice(len(table), 20, replace=False)
    table.loc[rows, "nodes"] = np.resize(codes, 20)
    values = get_question(table).doubts["nodes"].values
    assert values == tuple(map(str, codes))
    assert read_table(table, missing={"nodes": values}).X["nodes"].isna().sum() == 20


def test_runs_of_codes_and_a_million_for_never_are_asked_about():
    doubts = get_question(FILES / "run_of_codes.csv").doubts
    assert doubts["nodes_hit"].values == ("97", "98", "99")
    assert doubts["nodes_seen"].values == ("95", "96", "97", "98", "99")
    assert get_question(FILES / "million_for_never.csv").doubts["recovery_day"].values == ("1000000",)


def test_ages_up_to_99_are_no_codes():
    table, generator = simulate_table(0)
    assert read_table(table.assign(age=generator.integers(65, 100, len(table)))).X["age"].max() == 99


@seeds
@pytest.mark.parametrize(
    "levels", [("504", "ALP"), ("21", "34", "47", "K4"), ("110.70.0", "128.66.0", "9.1.2")]
)
def test_codes_with_letters_or_several_points_are_categories(levels, seed):
    table, generator = simulate_table(seed)
    table["code"] = generator.choice(levels, len(table))
    assert read_table(table).X["code"].tolist() == table["code"].tolist()


def test_ordinary_files_read_without_a_question():
    X = read_table(FILES / "codes_with_letters.csv").X
    assert [len(X[name].cat.categories) for name in ("scheme", "run", "centre")] == [3, 24, 7]
    assert read_table(FILES / "spaces.txt").event.sum() == 34
    assert read_table(FILES / "twin_header.csv").event.sum() == 40
