"""Cohorts of each design whose true probabilities are known."""

import numpy as np
import pandas as pd

from yatsurv_core import Cohort, make_outcome

DESIGNS = ("competing", "entry", "weight", "strata", "cluster")


def simulate_design(*designs, patients=3000, seed=0):
    """Return a cohort with these designs, and a function of times that gives each patient's true incidence."""
    generator = np.random.default_rng(seed)
    X = pd.DataFrame({"age": generator.normal(size=patients), "marker": generator.normal(size=patients)})
    X["centre"] = pd.Categorical(generator.choice(["north", "south"], patients))
    # Between the centres the hazards cross, as t^0.4 against t^2.5.
    shape = np.where(X["centre"] == "north", 0.4, 2.5) if "strata" in designs else np.ones(patients)
    event_hazard = 0.5 * np.exp(0.7 * X["age"] + 0.4 * X["marker"]).to_numpy()
    competing_hazard = np.exp(0.5 * X["age"]).to_numpy() if "competing" in designs else 0
    total_hazard = event_hazard + competing_hazard
    event_time = (generator.exponential(size=patients) / total_hazard) ** (1 / shape)
    # The entries are drawn under every design, so that later draws do not depend on it.
    entry = generator.uniform(0, 1, patients) * (generator.random(patients) < 0.8)
    if "entry" not in designs:
        entry = np.zeros(patients)
    censoring = entry + generator.uniform(0.5, 4, patients)
    cause = np.where(generator.random(patients) < event_hazard / total_hazard, 1, 2) * (
        event_time <= censoring
    )
    weight = np.where((cause == 1) | ("weight" not in designs), 1.0, 3.3)
    keep_mask = (event_time > entry) & (generator.random(patients) < 1 / weight)
    rows = np.flatnonzero(keep_mask).repeat(2 if "cluster" in designs else 1)
    columns = {
        "competing": cause == 2,
        "entry": entry,
        "weight": weight,
        "strata": X["centre"],
        "cluster": np.arange(patients),
    }
    y = make_outcome(
        np.minimum(event_time, censoring).clip(entry + 1e-9),
        cause == 1,
        **{name: columns[name] for name in designs},
    )

    def compute_incidence(times):
        any_event = -np.expm1(-total_hazard[:, None] * np.power.outer(times, shape).T)
        return ((event_hazard / total_hazard)[:, None] * any_event)[rows]

    return Cohort("designed", X.iloc[rows].reset_index(drop=True), y[rows]), compute_incidence
