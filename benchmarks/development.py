"""Internal validation. ``python -m benchmarks.development`` checks its bias and coverage by simulation."""

import shutil
import subprocess
from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.coverage import EFFECTS, simulate_effects
from benchmarks.harness import Row, measure_seconds, print_table
from yatsurv_core import CoxSurvival, YatSurvival, load_cohort, make_model, refit, validate
from yatsurv_core.models.registry import MODEL_LABELS

QUICK = {"n_bootstrap": 0, "subgroups": []}
R_VALIDATE = """suppressMessages({library(survival); library(rms)}); d <- read.csv(file("stdin"))
fit <- cph(reformulate(setdiff(names(d), c("time", "event")), "Surv(time, event)"), d, x = TRUE, y = TRUE)
cat(system.time(validate(fit, B = 1000))[["elapsed"]])"""


def measure() -> Iterator[Row]:
    cohort = load_cohort("gbsg2")
    model = CoxSurvival().fit(cohort.X, cohort.y)
    run_validation = partial(validate, model, cohort, 1825, internal="bootstrap", n_refits=1000, **QUICK)
    peer_seconds = None
    if shutil.which("Rscript"):
        table = model.encoder_.transform_to_frame(cohort.X).assign(time=cohort.time, event=1 * cohort.event)
        process = subprocess.run(
            ["Rscript", "-e", R_VALIDATE], input=table.to_csv(index=False), text=True, capture_output=True
        )
        peer_seconds = None if process.returncode else float(process.stdout.split()[-1])
    work = "Optimism of Cox, GBSG2, 1,000 resamples"
    yield Row(
        work,
        measure_seconds(run_validation, repeats=1),
        peer="rms::validate",
        peer_value=peer_seconds,
        min_ratio=3,
    )

    cohort = load_cohort("whas500")
    model = YatSurvival().fit(cohort.X, cohort.y)
    refit_seconds = measure_seconds(partial(refit, model, cohort, 200), repeats=1, warm_up=False)
    samples = (
        cohort.subset(cohort.outcome.draw_bootstrap_rows(np.random.default_rng(seed))) for seed in range(40)
    )
    loop_seconds = 5 * measure_seconds(
        lambda: [YatSurvival().fit(sample.X, sample.y) for sample in samples], repeats=1, warm_up=False
    )
    yield Row(
        "200 Yat refits, WHAS500",
        refit_seconds,
        peer="a plain loop",
        peer_value=loop_seconds,
        min_ratio=3,
        maximum=10,
    )


def validate_on_noise(name: str, cohort_count: int = 16) -> list[str]:
    """Return the mean apparent and corrected concordance, for 300 patients with 20 uninformative covariates."""
    concordances = []
    for seed in range(cohort_count):
        cohort = simulate_effects(np.zeros(20), 300, seed)
        result = validate(make_model(name), cohort, 1, internal="auto", n_refits=10, **QUICK)
        concordances.append(
            [metrics["harrell_c"].value for metrics in (result.internal.apparent, result.metrics)]
        )
    return [name, *(f"{mean:.3f}" for mean in np.mean(concordances, axis=0))]


def measure_band_coverage(name: str, cohort_count: int = 30) -> list[str]:
    """Return how often the 95% band of 60 refits to 300 patients covers a new patient's true risk."""
    effects = EFFECTS["Signal"]
    covered = []
    for seed in range(cohort_count):
        cohort = simulate_effects(effects, 300, seed)
        new_patients = simulate_effects(effects, 200, 10**6 + seed).X
        low, high = refit(make_model(name), cohort, 60, n_jobs=1).incidence_interval(new_patients, [0.7])
        truth = -np.expm1(-0.7 * np.exp(new_patients.to_numpy() @ effects))[:, None]
        covered.append((low <= truth) & (truth <= high))
    return [name, f"{np.mean(covered):.1%}"]


if __name__ == "__main__":
    print_table(["Model", "True risks inside the band"], map(measure_band_coverage, ["cox", "yat"]))
    print_table(["Model", "Apparent concordance on noise", "Corrected"], map(validate_on_noise, MODEL_LABELS))
