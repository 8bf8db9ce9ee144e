"""Seeded tables for the reader's tests."""

import numpy as np
import pandas as pd
import pytest

from yatsurv_core import read_cohort
from yatsurv_core.cohorts.messages import Question

seeds = pytest.mark.parametrize("seed", range(3))


def simulate_table(seed, patient_count=400):
    """Return a table with ``days``, ``died``, ``age`` and ``marker``, and the generator for further columns."""
    generator = np.random.default_rng(seed)
    age = generator.normal(60, 10, patient_count).round()
    marker = generator.normal(size=patient_count).round(2)
    death = np.ceil(generator.exponential(900 * np.exp(-0.03 * (age - 60) - 0.4 * marker)))
    censoring = generator.integers(200, 2500, patient_count)
    columns = {"days": np.minimum(death, censoring), "died": (death <= censoring) * 1}
    return pd.DataFrame(columns | {"age": age, "marker": marker}), generator


def read_table(table, **options):
    return read_cohort(table, **{"time": "days", "event": "died"} | options)


def get_question(table, **options):
    with pytest.raises(Question) as raised:
        read_table(table, **options)
    return raised.value


def get_suspects(question):
    return {name for name, doubt in question.doubts.items() if doubt.suspect}
