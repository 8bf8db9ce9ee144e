"""The model that ``simulate`` draws from, distortions of it, and cohorts without signal."""

import numpy as np
import pandas as pd

from tests.support import simulate
from yatsurv_core import Cohort, make_outcome
from yatsurv_core.metrics import d_calibration, thirds_reliability
from yatsurv_core.survival import Outcome, select_trial_horizons

DISTORTIONS = {
    "true": lambda risk, time: np.exp(-time * np.exp(risk)),
    "hazard too high by half": lambda risk, time: np.exp(-1.5 * time * np.exp(risk)),
    "log-risks doubled": lambda risk, time: np.exp(-time * np.exp(2 * risk)),
    "wrong shape in time": lambda risk, time: np.exp(-(time**1.5) * np.exp(risk)),
}


def compute_pvalues(distortion, patients, seed):
    """Return the p-values of the calibration error and of D-calibration on one simulated cohort."""
    survival = DISTORTIONS[distortion]
    (_, y, risk) = simulate(patients, seed=seed)
    time = y["time"]
    event = y["event"]
    horizons = select_trial_horizons(Outcome.of(time, event), follow_up=np.inf)
    reliability = thirds_reliability(
        time, event, risk, survival(risk[:, None], horizons), horizons, random_state=seed
    )
    return reliability.pvalue, d_calibration(event, survival(risk, time)).pvalue


def compute_rejection_rates(distortion, *, patients, repeats):
    """Return how often each of the two tests gives p < 0.05."""
    return np.mean(
        [np.less(compute_pvalues(distortion, patients, seed), 0.05) for seed in range(repeats)], axis=0
    )


def simulate_noise(seed, patients=150, columns=20):
    """Return a cohort whose covariates are independent of its outcome."""
    generator = np.random.default_rng(seed)
    y = make_outcome(generator.exponential(size=patients), generator.random(patients) < 0.6)
    return Cohort("noise", pd.DataFrame(generator.normal(size=(patients, columns))).add_prefix("x"), y)
