"""Data that tests share: outside reference files, and small simulations."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sksurv.datasets import load_veterans_lung_cancer

from yatsurv_core import make_outcome
from yatsurv_core.metrics import run_bootstrap
from yatsurv_core.survival import Outcome

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
REFERENCE_TIMES = np.array([7, 14, 30, 60, 90, 120, 180, 270, 365, 540], dtype=float)


def get_shared_path(name):
    """Return a file or directory in ../shared, and skip the test if it is absent."""
    if not (SHARED / name).exists():
        pytest.skip(f"needs ../shared/{name}, which is not part of the project")
    return SHARED / name


def load_reference(name):
    """Load a table of values computed with R or scikit-survival, or data that only ../shared has."""
    path = ROOT / "tests" / "reference" / f"{name}.csv"
    return pd.read_csv(path if path.exists() else get_shared_path(f"reference/{name}.csv"))


def load_veteran_table():
    """Load R's ``survival::veteran``, with the synthetic weights and entry times of the reference fits."""
    X, y = load_veterans_lung_cancer()
    ids = np.arange(1, 138)
    time = y["Survival_in_days"]
    columns = {
        "trt": np.where(X["Treatment"] == "test", 2, 1),
        "celltype": pd.Categorical(X["Celltype"].astype(str), ["squamous", "smallcell", "adeno", "large"]),
        "time": time,
        "status": y["Status"] * 1,
        "karno": X["Karnofsky_score"].to_numpy(),
        "diagtime": X["Months_from_Diagnosis"].to_numpy(),
        "age": X["Age_in_years"].to_numpy(),
        "prior": np.where(X["Prior_therapy"] == "yes", 10, 0),
        "weight": (1 + ids % 4) / 2,
        "entry": np.floor(time * (ids % 3) / 4),
    }
    return pd.DataFrame(columns, pd.Index(ids, name="id"))


def load_veteran(*, weighted=False, stratified=False, delayed_entry=False):
    """Return X and y as the reference values use them."""
    table = load_veteran_table()
    design = {
        "weight": weighted and "weight",
        "strata": stratified and "celltype",
        "entry": delayed_entry and "entry",
    }
    y = make_outcome(
        table["time"], table["status"], **{argument: table[name] for argument, name in design.items() if name}
    )
    return table[["trt", "celltype", "karno", "diagtime", "age", "prior"]], y


def simulate_tied_sample(seed, patients=60):
    """Simulate times, events and risks with many ties in each."""
    generator = np.random.default_rng(seed)
    time = generator.integers(0, 12, patients).astype(float)
    return time, generator.random(patients) < 0.6, generator.integers(-4, 5, patients) / 3


def simulate(patients=300, *, seed=0, censoring=0.5):
    """Simulate X with text and missing values, y from a Cox model with baseline hazard 1, and the true log-risk."""
    generator = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": generator.normal(60, 10, patients),
            "marker": generator.lognormal(0, 1, patients),
            "stage": generator.choice(["I", "II", "III"], patients),
            "treated": generator.integers(0, 2, patients),
            "noise": np.where(generator.random(patients) < 0.1, np.nan, generator.normal(size=patients)),
        }
    )
    risk = (
        0.07 * (X["age"] - 60) + 0.4 * np.log(X["marker"]) + 0.8 * (X["stage"] == "III") - 0.5 * X["treated"]
    ).to_numpy()
    failure = generator.exponential(np.exp(-risk))
    dropout = generator.exponential(1 / censoring, patients)
    return X, make_outcome(np.minimum(failure, dropout), failure <= dropout), risk


def get_time_and_event(y):
    return y["time"], y["event"]


def draw_resampling_counts(patients, resamples, seed):
    """Count how often each patient is drawn in each of the bootstrap's resamples."""
    outcome = Outcome.of(np.ones(patients), np.ones(patients))
    return run_bootstrap(lambda counts: {"counts": counts}, outcome, resamples, seed)["counts"][:, 1:]
