"""Simulated cohorts for the tests of external models. A high ``age`` means an early event; ``noise`` has no effect."""

import numpy as np
import pandas as pd

from yatsurv_core import Cohort, make_outcome, run_trial, validate

HORIZON = 50.0


def make_cohort(seed, patient_count=240):
    generator = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"age": generator.normal(size=patient_count), "noise": generator.integers(0, 3, patient_count) * 1.0}
    )
    event_time = generator.exponential(100 * np.exp(-X["age"]))
    censoring_time = generator.exponential(200, patient_count)
    y = make_outcome(np.minimum(event_time, censoring_time) + 1, event_time <= censoring_time)
    return Cohort("simulated", X, y)


TRAIN = make_cohort(0)
TEST = make_cohort(1)


def compute_concordance(model, cohort=TEST):
    return validate(model, cohort, HORIZON, n_bootstrap=0, subgroups=[]).metrics["harrell_c"].value


def run_one_split(model, cohort=TRAIN):
    trial = run_trial(cohort, {"model": model}, seeds=1, n_bootstrap=0, n_jobs=1)
    assert not trial.failures
    return trial
