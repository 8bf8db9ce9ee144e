"""Validating, saving and predicting: speed, memory, and agreement with the STRATOS guide's example."""

import shutil
import subprocess
import tempfile
import tracemalloc
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.harness import Row, measure_command_seconds, measure_seconds
from tests.support import SHARED, simulate
from tests.validation.test_validate import STRATOS
from yatsurv_core import (
    Cohort,
    CoxSurvival,
    YatSurvival,
    load_model,
    predict_patients,
    read_cohort,
    validate,
    validation_report,
)
from yatsurv_core.models.base import SurvivalModel

SUPPORT_SIZE = 8873
PEER_RESAMPLES = 50

# Less than `validate` does: no AUC, Brier score, decision curve or band.
R_BOOTSTRAP = """
library(survival); library(splines)
arguments <- commandArgs(TRUE)
all <- transform(read.csv(arguments[1]), event = event & time <= 1, time = pmin(time, 1))
cat(system.time(for (resample in seq_len(as.integer(arguments[2]))) {
  rows <- all[sample(nrow(all), replace = TRUE), ]
  concordance(Surv(time, event) ~ risk, rows, reverse = TRUE)
  concordance(Surv(time, event) ~ risk, rows, reverse = TRUE, timewt = "n/G2")
  summary(survfit(Surv(time, event) ~ 1, rows), times = 1)
  coxph(Surv(time, event) ~ risk, rows)
  survfit(coxph(Surv(time, event) ~ ns(risk, 2), rows), se.fit = FALSE)
})[["elapsed"]])
"""


def measure() -> Iterator[Row]:
    """Measure on simulated times, which are all distinct and so slower than SUPPORT's whole days."""
    development, cohort = (Cohort("simulated", *simulate(SUPPORT_SIZE, seed=seed)[:2]) for seed in (0, 1))
    model = YatSurvival().fit(development.X, development.y)
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        yield from _measure_stratos_agreement()
        yield from _measure_validation(model, cohort, directory)
        yield from _measure_model_files(model, cohort, directory)
    yield from _measure_large_cohort(model)


def _measure_stratos_agreement() -> Iterator[Row]:
    paths = [SHARED / f"reference/{name}.csv" for name in ("rotterdam_development", "gbsg_validation")]
    if all(path.exists() for path in paths):
        development, external = (read_cohort(path, time="time", event="event") for path in paths)
        result = validate(CoxSurvival().fit(development.X, development.y), external, 5, threshold=0.23)
        max_difference = max(abs(result.metrics[name].value - value) for name, value in STRATOS.items())
        yield Row(
            "STRATOS example: largest difference from R over 11 metrics", max_difference, "", maximum=0.003
        )


def _measure_validation(model: SurvivalModel, cohort: Cohort, directory: Path) -> Iterator[Row]:
    work = f"Validate {len(cohort):,} patients"
    elapsed = measure_seconds(lambda: validate(model, cohort, 1), repeats=3)
    yield Row(f"{work}, 1,000 resamples, two subgroup variables", elapsed, maximum=5)
    resampling_seconds = measure_seconds(
        lambda: validate(model, cohort, 1, n_bootstrap=PEER_RESAMPLES, subgroups=())
    )
    peer_seconds = None
    if rscript := shutil.which("Rscript"):
        scores = {"time": cohort.time, "event": cohort.event.astype(int), "risk": model.predict(cohort.X)}
        pd.DataFrame(scores).to_csv(directory / "scores.csv")
        (directory / "peer.R").write_text(R_BOOTSTRAP)
        command = [rscript, str(directory / "peer.R"), str(directory / "scores.csv"), str(PEER_RESAMPLES)]
        peer_seconds = float(subprocess.run(command, check=True, capture_output=True).stdout)
    yield Row(
        f"{work}, {PEER_RESAMPLES} resamples",
        resampling_seconds,
        peer="R survival",
        peer_value=peer_seconds,
        min_ratio=2,
    )
    small = cohort.subset(cohort.X.index < 150)
    yield Row("Validate 150 patients, 1,000 resamples", measure_seconds(lambda: validate(model, small, 1)))
    result = validate(model, cohort, 1, n_bootstrap=PEER_RESAMPLES)
    yield Row(
        "Build the report", measure_seconds(lambda: validation_report(result, model, cohort), repeats=3)
    )


def _measure_model_files(model: SurvivalModel, cohort: Cohort, directory: Path) -> Iterator[Row]:
    model_path = str(directory / "model")
    table = str(directory / "cohort.csv")
    cohort.to_frame().to_csv(table, index=False)
    outcome = ("--time", "time", "--event", "event")
    yield Row("Save a Yat model", measure_seconds(lambda: model.save(model_path)))
    yield Row("Load it", measure_seconds(lambda: load_model(model_path)))
    yield Row("Its file", Path(model_path).stat().st_size / 1e3, "kB")
    size = f"{len(cohort):,} patients"
    yield Row(f"`yatsurv fit`, {size}", measure_command_seconds("fit", table, *outcome, "-o", model_path))
    yield Row(
        f"`yatsurv predict`, {size}", measure_command_seconds("predict", model_path, table, "--times", "1,2")
    )
    elapsed = measure_command_seconds("validate", model_path, table, *outcome, "--horizon", "1", "--json")
    yield Row(f"`yatsurv validate`, {size}, 1,000 resamples", elapsed, maximum=5)


def _measure_large_cohort(model: SurvivalModel) -> Iterator[Row]:
    cohort = Cohort("simulated", *simulate(1_000_000, seed=2)[:2])
    single_run = {"repeats": 1, "warm_up": False}
    yield Row(
        "Predict for 1,000,000 patients",
        measure_seconds(lambda: predict_patients(model, cohort.X, [1, 2]), **single_run),
    )
    subset = cohort.subset(cohort.X.index < 200_000)
    tracemalloc.start()
    yield Row(
        "Validate 200,000 patients, 200 resamples",
        measure_seconds(lambda: validate(model, subset, 1), **single_run),
    )
    yield Row("Its peak memory", tracemalloc.get_traced_memory()[1] / 1e6, "MB")
    tracemalloc.stop()
