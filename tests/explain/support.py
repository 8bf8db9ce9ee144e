"""Models with known effects, and a reference implementation of Shapley values."""

from itertools import combinations
from math import factorial

import numpy as np
import pandas as pd

from tests.support import simulate
from yatsurv_core import Explainer

TIMES = np.array([0.1, 0.4, 1.0, 2.0])
STAGE_EFFECTS = {"I": 0.0, "II": 0.3, "III": 0.9}


def compute_additive_risk(rows):
    """Return a log-risk that is additive in the variables and ignores ``noise``."""
    stage = rows["stage"].astype(object).map(STAGE_EFFECTS)
    return (np.sin(rows["age"] / 8) + 0.4 * np.log(rows["marker"]) + stage - 0.5 * rows["treated"]).to_numpy()


def compute_interacting_risk(rows):
    return compute_additive_risk(rows) + (0.03 * (rows["age"] - 60) * rows["treated"]).to_numpy()


def make_survival_function(risk):
    return lambda rows, times: np.exp(-np.outer(np.exp(risk(rows)), times))


def make_explainer(risk, patients=300):
    X, y, _ = simulate(patients)
    return Explainer(make_survival_function(risk), X, y, times=TIMES, risk=risk)


def compute_reference_shapley(predict, patient, background):
    """Sum over all coalitions, on data frames. The result has shape (variables, outputs)."""
    names = list(background.columns)
    subsets = [frozenset(subset) for size in range(len(names) + 1) for subset in combinations(names, size)]
    patient_rows = patient.iloc[[0] * len(background)].set_axis(background.index)
    masked_rows = pd.concat(
        [background.assign(**{name: patient_rows[name] for name in subset}) for subset in subsets]
    )
    means = np.asarray(predict(masked_rows)).reshape(len(subsets), len(background), -1).mean(axis=1)
    values = dict(zip(subsets, means, strict=True))

    def compute_weight(subset):
        return factorial(len(subset)) * factorial(len(names) - len(subset) - 1) / factorial(len(names))

    return np.array(
        [
            sum(
                compute_weight(subset) * (values[subset | {name}] - values[subset])
                for subset in subsets
                if name not in subset
            )
            for name in names
        ]
    )
