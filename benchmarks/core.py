"""Fitting, metrics and the trial, each compared with other software."""

import importlib.util
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter
from lifelines.utils import concordance_index
from sksurv import metrics as peer_metrics
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis

from benchmarks.harness import Row, measure_command_seconds, measure_seconds
from yatsurv_core import Cohort, CoxSurvival, YatSurvival, load_cohort, make_model, run_trial
from yatsurv_core.cohorts.datasets.registry import TRIAL_COHORTS
from yatsurv_core.metrics import brier_score, concordance, time_dependent_auc
from yatsurv_core.preprocessing.encoder import fit_encoder
from yatsurv_core.prototypes.edit_evaluation import EditBench
from yatsurv_core.survival import Outcome, make_outcome, select_trial_horizons
from yatsurv_core.trial.splits import split_cohort


def measure() -> Iterator[Row]:
    yield Row("`yatsurv --help`", measure_command_seconds("--help", repeats=7), maximum=0.3)
    yield from measure_fits()
    yield from measure_metrics()
    yield from measure_trial()


def measure_fits() -> Iterator[Row]:
    for name, min_ratio in (("metabric", 1), ("support", 2)):
        train, test = split_cohort(load_cohort(name), 0)
        elapsed = measure_seconds(lambda train=train: YatSurvival().fit(train.X, train.y), repeats=7)
        yield Row(
            f"Yat fit with preprocessing, {name}",
            elapsed,
            peer="pycox DeepSurv",
            peer_value=time_pycox(train),
            min_ratio=min_ratio,
        )
    table = pd.get_dummies(train.to_frame(), drop_first=True, dtype=float)
    elapsed = measure_seconds(lambda: CoxSurvival().fit(train.X, train.y))
    peer_elapsed = measure_seconds(lambda: CoxPHFitter().fit(table, "time", "event"), repeats=3)
    yield Row(
        "Cox fit with preprocessing, support", elapsed, peer="lifelines", peer_value=peer_elapsed, min_ratio=2
    )
    model = YatSurvival().fit(train.X, train.y)
    bench = EditBench(model, train, test)
    yield Row(
        "An edit recomputed, support",
        1000 * measure_seconds(lambda: bench.effect([1, 5]).selectivity, repeats=15),
        "ms",
        maximum=30,
    )


def time_pycox(train: Cohort) -> float | None:
    """Time two layers of 24 with batch norm and dropout 0.1, Adam at 0.01, batches of 256 and patience 10."""
    if importlib.util.find_spec("pycox") is None:
        return None
    import torch
    import torchtuples as tt
    from pycox.models import CoxPH

    rows = fit_encoder(train.X, "zscore").transform(train.X).astype("float32")
    time = train.time.astype("float32")
    event = train.event.astype("float32")
    n_validation = len(train) // 5
    seeds = iter(range(100))

    def fit_network() -> None:
        torch.manual_seed(next(seeds))
        network = tt.practical.MLPVanilla(rows.shape[1], [24, 24], 1, True, 0.1, output_bias=False)
        with tempfile.TemporaryDirectory() as directory:
            CoxPH(network, tt.optim.Adam(0.01)).fit(
                rows[n_validation:],
                (time[n_validation:], event[n_validation:]),
                256,
                512,
                [tt.callbacks.EarlyStopping(patience=10, file_path=f"{directory}/best.pt")],
                verbose=False,
                val_data=(rows[:n_validation], (time[:n_validation], event[:n_validation])),
            )

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with warnings.catch_warnings(action="ignore"):
        elapsed = measure_seconds(fit_network, repeats=7)
    torch.set_num_threads(threads)
    return elapsed


def simulate_scored_sample(patients: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    generator = np.random.default_rng(patients)
    risk = generator.normal(size=patients)
    failure = generator.exponential(np.exp(-risk))
    dropout = generator.exponential(2, patients)
    return np.minimum(failure, dropout), failure <= dropout, risk


def time_r_concordance(time: np.ndarray, event: np.ndarray, risk: np.ndarray) -> float | None:
    if shutil.which("Rscript") is None:
        return None
    program = """d <- read.csv(file("stdin")); y <- survival::Surv(d$time, d$event)
        cat(median(replicate(5, system.time(survival::concordancefit(y, d$risk, reverse=TRUE, std.err=FALSE))[[3]])))"""
    table = pd.DataFrame({"time": time, "event": event.astype(int), "risk": risk}).to_csv()
    return float(subprocess.check_output(["Rscript", "-e", program], input=table, text=True))


def measure_metrics() -> Iterator[Row]:
    time, event, risk = simulate_scored_sample(100_000)
    elapsed = measure_seconds(lambda: concordance(time, event, risk))
    peer_elapsed = measure_seconds(lambda: concordance_index(time, -risk, event), repeats=3)
    yield Row(
        "Harrell's C, 100,000 patients", elapsed, peer="lifelines", peer_value=peer_elapsed, min_ratio=15
    )
    yield Row(
        "The same", elapsed, peer="R survival", peer_value=time_r_concordance(time, event, risk), min_ratio=2
    )
    for patients, resamples in ((2662, 300), (100_000, 64)):
        sample = simulate_scored_sample(patients)
        elapsed = measure_seconds(partial(concordance, *sample, n_bootstrap=resamples), repeats=3)
        peer_elapsed = resamples * measure_seconds(partial(score_lifelines_resample, *sample), repeats=5)
        yield Row(
            f"{resamples} resamples of C, {patients:,} patients",
            elapsed,
            peer="lifelines",
            peer_value=peer_elapsed,
            min_ratio=60,
        )
    time, event, risk = simulate_scored_sample(20_000)
    y = make_outcome(time, event)
    horizons = select_trial_horizons(Outcome.of(time, event), follow_up=time.max())
    survival = np.exp(-np.outer(np.exp(risk), horizons))
    elapsed = measure_seconds(
        lambda: (
            brier_score(time, event, survival, horizons),
            time_dependent_auc(time, event, risk, horizons),
        )
    )
    peer_elapsed = measure_seconds(
        lambda: (
            peer_metrics.brier_score(y, y, survival, horizons),
            peer_metrics.cumulative_dynamic_auc(y, y, risk, horizons),
        )
    )
    yield Row(
        "Brier score and AUC at 12 horizons, 20,000 patients",
        elapsed,
        peer="scikit-survival",
        peer_value=peer_elapsed,
        min_ratio=2,
    )


def score_lifelines_resample(time: np.ndarray, event: np.ndarray, risk: np.ndarray) -> float:
    rows = np.random.default_rng().integers(len(time), size=len(time))
    return concordance_index(time[rows], -risk[rows], event[rows])


def measure_trial() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as store:

        def run_all_trials() -> None:
            for name in TRIAL_COHORTS:
                run_trial(load_cohort(name, as_published=True), store=store)

        first_run_seconds = measure_seconds(run_all_trials, repeats=1, warm_up=False)
        fitting, resampling = np.sum(
            [time_plain_script(load_cohort(name, as_published=True)) for name in TRIAL_COHORTS], axis=0
        )
        work = "The published trial: 5 cohorts, 6 splits, 5 models, 1,000 resamples"
        yield Row(
            work,
            first_run_seconds,
            peer="plain script",
            peer_value=6 * (fitting + 1000 * resampling),
            min_ratio=5,
        )
        yield Row(
            "The same", first_run_seconds, peer="plain script with no intervals", peer_value=6 * fitting
        )
        yield Row(
            "The same again, from the result cache",
            measure_seconds(run_all_trials, repeats=3, warm_up=False),
            maximum=2,
        )
        arguments = ("trial", "support", "--as-published", "--store", store)
        yield Row(
            "`yatsurv trial support` from the result cache, with start-up",
            measure_command_seconds(*arguments),
            maximum=2,
        )
    yield Row("`yatsurv trial gbsg2`, empty cache", measure_command_seconds("trial", "gbsg2", repeats=1))


def time_plain_script(cohort: Cohort) -> tuple[float, float]:
    """Time one split with scikit-survival's defaults, and one resample of its concordances.

    The two networks are yatsurv's, since scikit-survival has none.
    """
    train, test = split_cohort(cohort, 0)
    encoder = fit_encoder(train.X, "zscore")
    rows = encoder.transform(train.X)
    new_rows = encoder.transform(test.X)
    horizons = select_trial_horizons(test.outcome, follow_up=train.time.max())
    models = [
        CoxPHSurvivalAnalysis(alpha=0.01),
        CoxnetSurvivalAnalysis(l1_ratio=0.5, alpha_min_ratio=0.01, fit_baseline_model=True),
        RandomSurvivalForest(200, min_samples_leaf=15, random_state=0),
        make_model("deepsurv"),
        make_model("yat-published"),
    ]
    risks = []

    def fit_and_score() -> None:
        while models:
            model = models.pop().fit(rows, train.y)
            risks.append(model.predict(new_rows))
            survival = np.array([curve(horizons) for curve in model.predict_survival_function(new_rows)])
            peer_metrics.concordance_index_censored(test.event, test.time, risks[-1])
            peer_metrics.cumulative_dynamic_auc(test.y, test.y, risks[-1], horizons)
            peer_metrics.integrated_brier_score(test.y, test.y, survival, horizons)

    with warnings.catch_warnings(action="ignore"):
        fitting = measure_seconds(fit_and_score, repeats=1, warm_up=False)
    return fitting, measure_seconds(
        lambda: [peer_metrics.concordance_index_censored(test.event, test.time, r) for r in risks], repeats=3
    )
