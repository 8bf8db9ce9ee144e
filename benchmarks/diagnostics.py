"""Calibration, sweeps, shift and plausibility: their accuracy and speed."""

import time
import tracemalloc
from collections.abc import Iterator

import numpy as np
import pandas as pd
from playwright.sync_api import Page
from sksurv.nonparametric import kaplan_meier_estimator

from benchmarks.clicks import time_chart_update
from benchmarks.harness import Row, measure_seconds
from tests.browser.driver import (
    find_chromium,
    launch_browser,
    open_client_page,
    run_server,
    time_page_load,
    wait_until_idle,
)
from tests.support import simulate
from tests.validation.truth import DISTORTIONS, compute_rejection_rates
from yatsurv_core import (
    Cohort,
    YatSurvival,
    assess_calibration,
    load_cohort,
    plausibility,
    probe_shift,
    run_sweep,
)
from yatsurv_core.cohorts.datasets.registry import TRIAL_COHORTS
from yatsurv_core.metrics import auroc
from yatsurv_core.models.yat.ood import OOD_ALPHA, fit_shift_detector
from yatsurv_core.prototypes.detectors import DETECTORS
from yatsurv_core.prototypes.probes import ShiftProbes
from yatsurv_core.runtime.cache import open_builtin_cache
from yatsurv_core.trial.fits import get_or_fit_model
from yatsurv_core.trial.model_spec import FitTask
from yatsurv_core.trial.splits import N_SPLITS, split_cohort

STANDARD_DETECTORS = ("mahalanobis", "neighbours", "isolation_forest")


_REDRAWN = """before => {
    const text = document.querySelector('.st-key-pushed .js-plotly-plot')?.textContent;
    return text?.includes('AUROC') && text !== before;
}"""


def measure() -> Iterator[Row]:
    yield from _measure_detection()
    yield from _measure_published_recipe()
    yield from _measure_other_cohort()
    yield from _measure_rejection_rates()
    yield from _measure_plausibility()
    yield from _measure_library_speed()
    yield from _measure_large_cohort()
    if find_chromium():
        yield from _measure_pages()


def _measure_detection() -> Iterator[Row]:
    shuffles = []
    for name in TRIAL_COHORTS:
        cohort = load_cohort(name)
        frames = []
        flagged = []
        for split in range(N_SPLITS):
            train, test = split_cohort(cohort, split)
            model = YatSurvival(random_state=split).fit(train.X, train.y)
            frames.append(probe_shift(model, train.X, test.X, random_state=split).to_frame())
            flagged.append(np.mean(model.shift_pvalue(test.X) < OOD_ALPHA))
        means = pd.concat(frames).groupby(["probe", "detector"])["auroc"].mean()
        shuffles.append(means["shuffle"])
        yield Row(f"{name}: far-tail AUROC, shift score", means["far_tail", "shift_score"], "", minimum=0.99)
        yield Row(f"{name}: far-tail AUROC, kernel-max", means["far_tail", "kernel_max"], "")
        yield Row(f"{name}: shuffle AUROC, shift score", means["shuffle", "shift_score"], "")
        yield Row(
            f"{name}: shuffle AUROC, best standard detector",
            means["shuffle"][list(STANDARD_DETECTORS)].max(),
            "",
        )
        yield Row(f"{name}: held-out patients flagged", 100 * np.mean(flagged), "%", minimum=3, maximum=7)
    mean = pd.DataFrame(shuffles).mean()
    for detector, label in DETECTORS.items():
        yield Row(
            f"Mean shuffle AUROC, {label}",
            mean[detector],
            "",
            minimum=0.71 if detector == "shift_score" else None,
        )
    difference = mean["shift_score"] - mean[list(STANDARD_DETECTORS)].max()
    yield Row(
        "Mean shuffle AUROC, shift score minus the best standard detector", difference, "", minimum=-0.01
    )


def _measure_published_recipe() -> Iterator[Row]:
    for name in TRIAL_COHORTS:
        train, test = split_cohort(load_cohort(name, as_published=True), 0)
        result = ShiftProbes(
            YatSurvival(recipe="published").fit(train.X, train.y), train.X, test.X
        ).far_tail()
        work = f"{name} as published, split 0: far-tail AUROC"
        yield Row(f"{work}, shift score", result.auroc().value, "", minimum=0.99)
        yield Row(f"{work}, kernel-max", result.auroc("kernel_max").value, "")


def _measure_other_cohort() -> Iterator[Row]:
    names = ("gbsg-rotterdam", "gbsg-german")
    for source, target in (names, names[::-1]):
        train, test = split_cohort(load_cohort(source), 0)
        probes = ShiftProbes(YatSurvival().fit(train.X, train.y), train.X, test.X)
        yield Row(
            f"AUROC of {target} against {source}, split 0",
            probes.other_cohort(load_cohort(target).X).auroc().value,
            "",
        )


def _measure_rejection_rates() -> Iterator[Row]:
    small = compute_rejection_rates("true", patients=120, repeats=400)[0]
    yield Row("Simulations of 120 patients in which the calibration error rejects: true", 100 * small, "%")
    for name in DISTORTIONS:
        rates = compute_rejection_rates(name, patients=1000, repeats=100)
        for metric, rate in zip(("the calibration error", "D-calibration"), rates, strict=True):
            target = {"maximum": 10} if name == "true" else {"minimum": 90}
            yield Row(
                f"Simulations of 1,000 patients in which {metric} rejects: {name}", 100 * rate, "%", **target
            )


def _measure_plausibility() -> Iterator[Row]:
    train = split_cohort(load_cohort("metabric"), 0)[0]
    for recipe in ("default", "published"):
        result = plausibility(YatSurvival(recipe=recipe).fit(train.X, train.y), train.X)
        target = 100 if recipe == "default" else None
        yield Row(
            f"metabric, {recipe} recipe: prototypes in range",
            100 * result.in_range.mean(),
            "%",
            minimum=target,
        )
        yield Row(f"metabric, {recipe} recipe: median distance to a patient", np.median(result.distances), "")


def _measure_library_speed() -> Iterator[Row]:
    from sklearn.metrics import roc_auc_score
    from sklearn.mixture import GaussianMixture

    train, test = split_cohort(load_cohort("support"), 0)
    model = YatSurvival().fit(train.X, train.y)
    rows = model.encode(train.X)
    encoded_test = model.encode(test.X)
    generator = np.random.default_rng(0)
    peer = GaussianMixture(len(model.shift_.mixture.means), tol=1e300, random_state=0)
    elapsed = measure_seconds(
        lambda: fit_shift_detector(model.encoder_, rows, model.bank_.centres, generator)
    )
    peer_seconds = measure_seconds(lambda: peer.fit(rows))
    yield Row(
        "Build the shift detector, SUPPORT",
        elapsed,
        "s",
        "scikit-learn mixture, two steps",
        peer_seconds,
        2,
        0.02,
    )
    elapsed = measure_seconds(lambda: model.shift_.mixture.score_rows(encoded_test))
    peer_seconds = measure_seconds(lambda: peer.score_samples(encoded_test))
    yield Row("Shift scores of 2,662 encoded patients", elapsed, "s", "scikit-learn mixture", peer_seconds, 2)
    scores = generator.normal(size=(2, 100_000))
    elapsed = measure_seconds(lambda: auroc(*scores))
    peer_seconds = measure_seconds(lambda: roc_auc_score(np.repeat([0, 1], scores.shape[1]), scores.ravel()))
    yield Row(
        "AUROC with its interval, 200,000 scores", elapsed, "s", "scikit-learn, no interval", peer_seconds, 2
    )
    elapsed = measure_seconds(lambda: assess_calibration(model, test))
    peer_seconds = measure_seconds(
        lambda: _resample_peer_curves(test, model.predict(test.X)), repeats=1, warm_up=False
    )
    yield Row(
        "Calibration with 400 resamples, SUPPORT", elapsed, "s", "scikit-survival curves", peer_seconds, 2
    )
    yield Row(
        "Three probes, five detectors, SUPPORT",
        measure_seconds(lambda: probe_shift(model, train.X, test.X), repeats=3),
    )
    yield Row("Plausibility, SUPPORT", measure_seconds(lambda: plausibility(model, train.X)))


def _resample_peer_curves(cohort: Cohort, risk: np.ndarray) -> None:
    generator = np.random.default_rng(0)
    for tertile in np.array_split(np.argsort(risk), 3):
        for rows in generator.choice(tertile, (400, len(tertile))):
            kaplan_meier_estimator(cohort.event[rows], cohort.time[rows])


def _measure_large_cohort() -> Iterator[Row]:
    X, y, _ = simulate(1_000_000)
    train, test = split_cohort(Cohort("large", X, y), 0)
    model = YatSurvival().fit(train.X, train.y)
    work = {
        "Shift p-values of a million patients": lambda: model.shift_pvalue(X),
        "Calibration on 300,000 held-out patients": lambda: assess_calibration(model, test),
        "Three probes on a million patients": lambda: probe_shift(model, train.X, test.X),
        "Plausibility against 700,000 patients": lambda: plausibility(model, train.X),
    }
    for name, compute in work.items():
        yield Row(name, measure_seconds(compute, repeats=1, warm_up=False))
        tracemalloc.start()
        compute()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield Row(f"{name}, peak memory", peak / 1e6, "MB")


def _measure_pages() -> Iterator[Row]:
    """Time each page's first visit, with its models fitted but nothing else computed."""
    with run_server() as server, launch_browser() as browser:
        for name in ("whas500", "support"):
            _populate_cache(name)
            page = open_client_page(browser)
            page.goto(f"{server.url}/?cohort={name}")
            wait_until_idle(page)
            for title in ("Calibration", "Sweeps", "Shift"):
                yield Row(f"{title} page, {name}, first visit", time_page_load(page, title), maximum=2)
            time_chart_update(page, page.get_by_role("tab", name="Push the cohort"), "pushed")
            yield Row(f"Shift slider, {name}", _time_slider(page), maximum=2)
            time_page_load(page, "Prototypes")
            elapsed = time_chart_update(page, page.get_by_text("be a real patient?"), "nearest-patients")
            yield Row(f"Plausibility panel, {name}", elapsed, maximum=2)
            page.context.close()


def _populate_cache(name: str) -> None:
    cohort = load_cohort(name)
    run_sweep(cohort, n_jobs=-1)
    get_or_fit_model(cohort, FitTask("yat-published", 0), open_builtin_cache())


def _time_slider(page: Page) -> float:
    figure = page.locator(".st-key-pushed .js-plotly-plot").first
    before = figure.text_content()
    start = time.perf_counter()
    page.get_by_role("slider").press("ArrowRight")
    page.wait_for_function(_REDRAWN, arg=before)
    return time.perf_counter() - start
