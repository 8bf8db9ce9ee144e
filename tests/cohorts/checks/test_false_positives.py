import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.cohorts.tables import read_source
from tests.support import get_shared_path
from yatsurv_core import read_cohort
from yatsurv_core.cohorts.messages import Question


def simulate_baseline_table(seed):
    """Simulate hazard ratios up to 20 for a flag, a stage, a marker's range and a missing value."""
    generator = np.random.default_rng(seed)
    patient_count = int(generator.choice([40, 80, 150, 400, 1500]))
    flag = generator.random(patient_count) < generator.uniform(0.05, 0.6)
    stage = generator.integers(0, 4, patient_count)
    marker = generator.normal(size=patient_count)
    sick = generator.random(patient_count) < generator.uniform(0.05, 0.5)
    effects = np.log(generator.uniform(1, 20, 4)) * (generator.random(4) < 0.6)
    risk = np.column_stack([flag, stage / 3, marker / 2, sick]) @ effects
    failure = 1000 * generator.exponential(np.exp(np.median(risk) - risk)) ** generator.uniform(0.6, 1.4)
    scale = generator.choice([300, 1500, 6000])
    ends = [
        generator.exponential(scale, patient_count),
        generator.uniform(0, 2 * scale, patient_count),
        scale,
    ][seed % 3]
    return pd.DataFrame(
        {
            "days": np.ceil(np.minimum(failure, ends) / generator.choice([1, 30])),
            "status": failure <= ends,
            "age": generator.normal(60, 11, patient_count).round(),
            "flag": flag.astype(int),
            "stage": np.where(sick & (seed % 4 == 0), "unknown", np.array(["I", "II", "III", "IV"])[stage]),
            "marker": np.exp(marker).round(2),
            "lactate": np.where(
                sick == (seed % 2), generator.lognormal(1, 0.6, patient_count).round(1), np.nan
            ),
            "albumin": np.where(
                generator.random(patient_count) < expit(risk - risk.mean() - 1), np.nan, marker + 9
            ),
            "nodes": generator.negative_binomial(1, 0.25, patient_count),
        }
    )


def test_cohorts_without_leakage_lose_no_predictor_and_raise_no_question():
    question_count = 0
    for seed in range(200):
        table = simulate_baseline_table(seed)
        try:
            excluded = read_source(table).excluded
        except Question as question:
            question_count += 1
            excluded = read_source(table, keep=question.doubts).excluded
        assert [name for name in excluded if table[name].nunique() > 1] == [], seed
    assert question_count == 0


@pytest.mark.parametrize("name", ["AML_Bull", "DBCD", "NSBCD", "nki70", "wpbc"])
def test_wide_public_cohorts_lose_no_column(name):
    assert read_cohort(get_shared_path(f"wide/{name}.csv.gz"), time="time", event="event").excluded == {}


@pytest.mark.parametrize("seed", range(3))
def test_two_ages_in_whole_years_are_found_among_many_columns(seed):
    generator = np.random.default_rng(seed)
    table = pd.DataFrame(generator.normal(size=(200, 300))).add_prefix("gene_")
    days = generator.exponential(1500, 200)
    age = generator.normal(60, 11, 200)
    table = table.assign(
        days=days, status=generator.integers(0, 2, 200), a=age // 1, b=(age + days / 365) // 1
    )
    assert list(read_source(table, covariates="all").excluded) == ["b"]
