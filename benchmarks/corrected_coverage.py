"""How often internal validation's 95% intervals cover the truth: ``python -m benchmarks.corrected_coverage``.

The truth is the metric of the fitted model in 10,000 new patients. On noise the concordance is exactly 0.5.
"""

import argparse

import numpy as np

from benchmarks.coverage import simulate_effects
from benchmarks.harness import print_table
from yatsurv_core import make_model, refit, validate
from yatsurv_core.metrics import MEASURES, Scorer

FIRST_SEED = 1000
HORIZON = 1.0
PATIENT_COUNT = 150
EFFECTS = {
    "Noise": np.zeros(6),
    "Weak signal": np.array([0.3, 0.2, 0, 0, 0, 0]),
    "Strong signal": np.array([0.6, 0.4, -0.3, 0.2, 0, 0]),
    "Noise, 20 covariates": np.zeros(20),
}
METRIC_NAMES = ("harrell_c", "auc", "calibration_slope", "brier", "scaled_brier", "observed_expected")


def compare_with_truth(model_name: str, method: str, effects: np.ndarray, seeds: range) -> np.ndarray:
    """Return shape (seeds, metrics): 1 where the interval lies above the truth, -1 below, 0 where it covers.

    Even seeds get 20 refits and odd seeds 40. An interval that is unavailable is NaN.
    """
    population = simulate_effects(effects, 10_000, 10**6)
    scorer = Scorer(population.outcome, np.array([HORIZON]))
    sides = []
    for seed in seeds:
        cohort = simulate_effects(effects, PATIENT_COUNT, seed)
        model = make_model(model_name).fit(cohort.X, cohort.y)
        refits = refit(model, cohort, 40 if seed % 2 else 20, method=method, n_jobs=1)
        metrics = validate(model, cohort, HORIZON, internal=refits, n_bootstrap=200, subgroups=[]).metrics
        truth = np.array(scorer.compute_values(model.forecast(population.X, [HORIZON]), *METRIC_NAMES))
        if not effects.any():
            truth[:2] = 0.5
        low, high = np.array([(metrics[name].low, metrics[name].high) for name in METRIC_NAMES]).T
        sides.append(np.sign(np.clip(truth, low, high) - truth))
    return np.array(sides)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="cox")
    parser.add_argument("--cohorts", type=int, default=150)
    parser.add_argument("--methods", nargs="+", default=["bootstrap", "folds"])
    parser.add_argument("--effects", nargs="+", default=list(EFFECTS), choices=list(EFFECTS))
    arguments = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + arguments.cohorts)
    rows = []
    for title in arguments.effects:
        for method in arguments.methods:
            sides = compare_with_truth(arguments.model, method, EFFECTS[title], seeds)
            fractions = [np.mean(sides[:, 0] > 0), *(sides == 0).sum(axis=0) / np.isfinite(sides).sum(axis=0)]
            rows.append([title, method, *(f"{fraction:.1%}" for fraction in fractions)])
    print_table(["Cohorts", "Method", "C too high", *(MEASURES[name].label for name in METRIC_NAMES)], rows)


if __name__ == "__main__":
    main()
