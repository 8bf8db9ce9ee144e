"""The non-linear simulator of the R package FastSurvivalSVM."""

from typing import Literal

import numpy as np
import pandas as pd

from yatsurv_core.arguments import check_choice, check_count
from yatsurv_core.exceptions import InputError
from yatsurv_core.survival import make_outcome

from .cohort import Cohort

Censoring = Literal["informative", "independent"]


def simulate_cohort(
    patients: int = 300,
    *,
    censored: float = 0.25,
    censoring: Censoring = "informative",
    random_state: int | None = 0,
) -> Cohort:
    """Simulate a cohort whose log-risk is far from linear in its three covariates.

    ``x1 ~ N(1, 1)``, ``x2 ~ N(2, sd 2)`` and ``x3 ~ Exp(1)``. The event time is ``5 sqrt(Exp(1)) exp(-eta)`` with
    ``eta = x1 log|x2| + 2 sin^2(x3 - x2)``, so hazards are proportional, with log-risk ``2 eta``.

    Parameters
    ----------
    patients : int
        The number of rows.
    censored : float
        The fraction of patients who are censored.
    censoring : {"informative", "independent"}
        ``informative`` is the R package's: random patients are censored uniformly below their own event
        time. That biases any survival curve, so test calibration with ``independent`` exponential censoring.
    random_state : int or None
        The seed. None gives a different cohort on each call.

    Returns
    -------
    Cohort
    """
    table, time, event = simulate_raw_table(patients, censored, censoring, random_state)
    table.index = pd.Index(table.index + 1, name="patient")
    return Cohort("simulation", table, make_outcome(time, event))


def true_log_risk(X: pd.DataFrame) -> np.ndarray:
    """Compute the log relative hazard of the rows of ``X``. Survival is ``exp(-(t / 5)^2 exp(log_risk))``."""
    x1, x2, x3 = X[["x1", "x2", "x3"]].to_numpy().T
    return 2 * (x1 * np.log(np.abs(x2)) + 2 * np.sin(x3 - x2) ** 2)


def simulate_raw_table(
    patients: int, censored: float = 0.25, censoring: Censoring = "informative", random_state: int | None = 0
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Simulate covariates, times and events. The parameters are those of ``simulate_cohort``."""
    check_count("patients", patients)
    if not 0 <= censored < 1:
        raise InputError(f"censored is a fraction, at least 0 and below 1, not {censored!r}.")
    check_choice("censoring", censoring, ("informative", "independent"))
    generator = np.random.default_rng(random_state)
    table = pd.DataFrame(
        {
            "x1": generator.normal(1, 1, patients),
            "x2": generator.normal(2, 2, patients),
            "x3": generator.exponential(1, patients),
        }
    )
    event_time = 5 * np.sqrt(generator.exponential(1, patients) * np.exp(-true_log_risk(table)))
    if censoring == "informative":
        is_censored = generator.permutation(patients) < round(censored * patients)
        censoring_time = np.where(is_censored, event_time * generator.random(patients), np.inf)
    else:
        # Exponential times, at the one rate that censors the requested fraction.
        censoring_time = generator.exponential(1, patients)
        censoring_time *= np.quantile(event_time / censoring_time, 1 - censored) if censored else np.inf
    return table, np.minimum(event_time, censoring_time), event_time <= censoring_time
