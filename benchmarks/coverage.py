"""How often the trial's 95% intervals cover the truth: ``python -m benchmarks.coverage [COHORTS]``.

The truth is the concordance of the six fitted models in 20,000 new patients, averaged.
"""

import sys

import numpy as np
import pandas as pd

from benchmarks.harness import print_table
from yatsurv_core import Cohort, make_outcome
from yatsurv_core.metrics import Concordance, make_estimate
from yatsurv_core.runtime.cache import ResultCache
from yatsurv_core.trial.fits import get_or_fit_model
from yatsurv_core.trial.model_spec import FitTask
from yatsurv_core.trial.repeated_holdout import run_trial

EFFECTS = {"Noise": np.zeros(8), "Signal": np.array([0.6, 0.4, -0.3, 0.2, 0, 0, 0, 0])}


def simulate_effects(effects: np.ndarray, patients: int, seed: int) -> Cohort:
    """Return a cohort with exponential event times whose log-hazard is linear in normal covariates."""
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(patients, len(effects)))
    failure = generator.exponential(np.exp(-X @ effects))
    dropout = generator.exponential(2, patients)
    return Cohort(
        "simulated",
        pd.DataFrame(X).add_prefix("x"),
        make_outcome(np.minimum(failure, dropout), failure < dropout),
    )


def check_coverage(
    effects: np.ndarray, population: Cohort, seed: int, models: list[str]
) -> dict[str, tuple[bool, bool, float]]:
    """Return whether the interval covers, whether resampling held-out patients alone would, and the width ratio."""
    cohort = simulate_effects(effects, 300, seed)
    cache = ResultCache()
    trial = run_trial(cohort, models, n_bootstrap=400, n_jobs=1, store=cache)
    truth = {}
    draws = {}
    for name in models:
        models_by_split = (get_or_fit_model(cohort, FitTask(name, split), cache) for split in trial.splits)
        scores = (
            [Concordance(population.outcome, model.predict(population.X)).value for model in models_by_split]
            if effects.any()
            else [0.5]
        )
        truth[name] = np.mean(scores)
        draws[name] = np.mean(
            [trial.scores[name, split].draws[name, "concordance"] for split in trial.splits], axis=0
        )
    cases = {name: (trial.estimate(name), draws[name], truth[name]) for name in models}
    first = models[-1]
    second = models[0]
    cases[f"{first} - {second}"] = (
        trial.difference(first, second),
        draws[first] - draws[second],
        truth[first] - truth[second],
    )
    results = {}
    for name, (estimate, replicates, true_value) in cases.items():
        unadjusted = make_estimate(replicates)
        results[name] = (
            estimate.low <= true_value <= estimate.high,
            unadjusted.low <= true_value <= unadjusted.high,
            (estimate.high - estimate.low) / (unadjusted.high - unadjusted.low),
        )
    return results


def main() -> None:
    cohort_count = int(sys.argv[1]) if sys.argv[1:] else 400
    rows = []
    for title, effects in EFFECTS.items():
        population = simulate_effects(effects, 20_000, 10**6)
        results = [check_coverage(effects, population, seed, ["cox", "yat"]) for seed in range(cohort_count)]
        for name in results[0]:
            covered, unadjusted, width = np.mean([result[name] for result in results], axis=0)
            rows.append([title, name, f"{covered:.1%}", f"{unadjusted:.1%}", f"{width:.2f}"])
    print_table(["Cohorts", "Concordance of", "Covered", "By resampling alone", "Relative width"], rows)


if __name__ == "__main__":
    main()
