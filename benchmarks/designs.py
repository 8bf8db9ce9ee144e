"""Competing risks beside comprisk, hazardous and R's riskRegression, and a million rows with late entry.

Times are CPU seconds, so that a peer that takes every core is charged for them.
"""

import importlib.util
import multiprocessing
import shutil
import subprocess
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from time import process_time

import numpy as np
import pandas as pd

from benchmarks.harness import Row, measure_seconds, read_peak_gigabytes
from benchmarks.scale import simulate_yat_cohort
from tests.support import SHARED
from yatsurv_core import Cohort, CoxSurvival, load_cohort, make_model, make_outcome, read_cohort, validate
from yatsurv_core.metrics import score
from yatsurv_core.preprocessing.encoder import fit_encoder
from yatsurv_core.survival import Forecast, select_trial_horizons
from yatsurv_core.survival.forecast import convert_survival_to_hazard
from yatsurv_core.trial.splits import split_cohort

Method = Callable[[Cohort, Cohort, np.ndarray], np.ndarray]
"""From training patients, test patients and times to the incidence of cause 1."""

SPLITS = 3
RESAMPLES = 200
HORIZON = 5
FLCHAIN_COVARIATES = ["age", "sex", "kappa", "lambda", "creatinine", "mgus"]
BREAST_FILES = ("competing_development", "competing_validation")

# Less than `validate` does: no concordance, calibration or decision curve. The predictions are given.
R_SCORE = f"""
suppressMessages({{library(riskRegression); library(prodlim); library(survival)}})
all <- read.csv(file("stdin"))
once <- function(rows) Score(list(rows$risk), Hist(time, status) ~ 1, rows, times = {HORIZON}, cause = 1,
                             metrics = c("auc", "brier"), summary = "ipa", se.fit = FALSE)
brier <- tail(once(all)$Brier$score$Brier, 1)
taken <- system.time(for (resample in 1:{RESAMPLES}) once(all[sample(nrow(all), replace = TRUE), ]))
cat(taken[[1]] + taken[[2]], format(brier, digits = 12))
"""

measure_cpu_seconds = partial(measure_seconds, clock=process_time)


def measure() -> Iterator[Row]:
    for name, cohort in load_competing_cohorts():
        yield from compare_with_peers(name, cohort)
    if (SHARED / "reference").exists():
        yield from compare_with_r_score()
    yield from measure_million_rows()


def load_competing_cohorts() -> Iterator[tuple[str, Cohort]]:
    if (SHARED / "reference").exists():
        yield "both breast files", _read_reference_cohort(*BREAST_FILES)
        yield "mgus2", _read_reference_cohort("mgus2")
    flchain = load_cohort("flchain-causes")
    yield "FLCHAIN, circulatory death", replace(flchain, X=flchain.X[FLCHAIN_COVARIATES])


def _read_reference_cohort(*names: str) -> Cohort:
    table = pd.concat([pd.read_csv(SHARED / f"reference/{name}.csv") for name in names], ignore_index=True)
    return read_cohort(table, time="time", event="status", event_value=1)


def compare_with_peers(name: str, cohort: Cohort) -> Iterator[Row]:
    brier, elapsed = _evaluate_method(partial(_predict_with_yatsurv, "yat"), cohort)
    cox_brier, cox_elapsed = _evaluate_method(partial(_predict_with_yatsurv, "cox"), cohort)
    accuracy = f"Yat's integrated Brier score, {name}"
    speed = f"Yat's fit and prediction, {name}"
    yield Row(accuracy, brier, "", "Cox per cause", cox_brier)
    yield Row("Its excess over Cox's", 100 * (brier / cox_brier - 1), "%", maximum=1)
    yield Row(speed, elapsed, "s", "Cox per cause", cox_elapsed)
    for package, peer, method, min_ratio in (
        ("comprisk", "comprisk's forest", _predict_with_comprisk, 5),
        ("hazardous", "SurvivalBoost", _predict_with_hazardous, 50),
    ):
        installed = importlib.util.find_spec(package)
        peer_brier, peer_seconds = (
            _evaluate_method(method, cohort, package != "hazardous") if installed else (None, None)
        )
        yield Row(accuracy, brier, "", peer, peer_brier, min_ratio=1)
        yield Row(speed, elapsed, "s", peer, peer_seconds, min_ratio=min_ratio)


def _evaluate_method(method: Method, cohort: Cohort, compiles: bool = True) -> tuple[float, float]:
    """Return the means over the splits of the integrated Brier score and of the time, which leaves out compiling."""
    measurements = []
    for split in range(SPLITS):
        train, test = split_cohort(cohort, split)
        times = select_trial_horizons(test.outcome, follow_up=train.time.max())
        if compiles and not split:
            method(train, test, times)
        start = process_time()
        incidence = method(train, test, times)
        elapsed = process_time() - start
        forecast = Forecast(times, convert_survival_to_hazard(1 - incidence), incidence[:, -1])
        scores = score(test.outcome, {"": forecast}, ["integrated_brier"])
        measurements.append((scores.estimate("", "integrated_brier").value, elapsed))
    return tuple(np.mean(measurements, axis=0))


def _predict_with_yatsurv(name: str, train: Cohort, test: Cohort, times: np.ndarray) -> np.ndarray:
    return make_model(name).fit(train.X, train.y).predict_incidence(test.X, times)


def _predict_with_comprisk(train: Cohort, test: Cohort, times: np.ndarray) -> np.ndarray:
    from comprisk import CompetingRiskForest

    encode = fit_encoder(train.X, "none").transform
    forest = CompetingRiskForest(200, random_state=0, n_jobs=1)
    forest.fit(encode(train.X), train.time, train.outcome.cause.astype(int))
    return forest.predict_cif(encode(test.X), times)[:, 0]


def _predict_with_hazardous(train: Cohort, test: Cohort, times: np.ndarray) -> np.ndarray:
    from hazardous import SurvivalBoost

    encode = fit_encoder(train.X, "none").transform
    boost = SurvivalBoost(show_progressbar=False, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        boost.fit(encode(train.X), pd.DataFrame({"event": train.outcome.cause, "duration": train.time}))
        return boost.predict_cumulative_incidence(encode(test.X), times)[:, 1]


def compare_with_r_score() -> Iterator[Row]:
    development, external = map(_read_reference_cohort, BREAST_FILES)
    model = CoxSurvival().fit(development.X, development.y)
    run_validation = partial(validate, model, external, HORIZON, n_bootstrap=RESAMPLES, subgroups=())
    work = f"Validate {len(external):,} patients, two causes, {RESAMPLES} resamples"
    validation_seconds = measure_cpu_seconds(run_validation)
    check = ["Rscript", "-e", "library(riskRegression)"]
    if shutil.which("Rscript") is None or subprocess.run(check, capture_output=True).returncode:
        yield Row(
            work,
            validation_seconds,
            peer="R's Score needs Rscript on PATH, with riskRegression",
            min_ratio=10,
        )
        return
    risk = model.predict_incidence(external.X, [HORIZON])[:, 0]
    table = pd.DataFrame({"time": external.time, "status": external.outcome.cause, "risk": risk}).to_csv()
    peer_seconds, brier = map(
        float, subprocess.check_output(["Rscript", "-e", R_SCORE], input=table, text=True).split()
    )
    yield Row(work, validation_seconds, peer="R's Score", peer_value=peer_seconds, min_ratio=10)
    yield Row(
        "Its Brier score's difference from R's",
        abs(run_validation().metrics["brier"].value - brier),
        "",
        maximum=1e-6,
    )


def measure_million_rows() -> Iterator[Row]:
    for name in ("cox", "yat"):
        with multiprocessing.get_context("forkserver").Pool(1) as pool:
            elapsed, peak = pool.apply(_fit_million_rows, [name])
        yield Row(f"{name.capitalize()} fit, 1,000,000 × 30, two causes, delayed entry", elapsed, maximum=60)
        yield Row("Its peak memory, with the data", peak, "GB", maximum=3)


def _fit_million_rows(name: str) -> tuple[float, float]:
    cohort = simulate_yat_cohort(1_000_000, 1)[0]
    generator = np.random.default_rng(2)
    competing_time = generator.exponential(2 * np.exp(-0.5 * cohort.X["x0"].to_numpy()))
    # The hazards are constant, so follow-up can start at any age.
    entry = generator.uniform(0, 2, len(cohort))
    competing = competing_time < cohort.time
    time = entry + np.minimum(cohort.time, competing_time).clip(1e-9)
    y = make_outcome(time, cohort.event & ~competing, competing=competing, entry=entry)
    return measure_cpu_seconds(
        partial(make_model(name).fit, cohort.X, y), repeats=1, warm_up=False
    ), read_peak_gigabytes()
