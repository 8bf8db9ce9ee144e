"""Explanations: speed beside survshap and R's kernelshap, accuracy, memory at scale, and the pages."""

import importlib.util
import shutil
import subprocess
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis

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
from tests.explain.support import compute_additive_risk, make_explainer
from tests.support import REFERENCE_TIMES, SHARED, load_reference, load_veteran, simulate
from yatsurv_core import CoxSurvival, Explainer, load_cohort, make_model
from yatsurv_core.trial.splits import split_cohort

# R gets the fitted models as plain matrix arithmetic, which is their fastest form in R.
R_KERNELSHAP = """
setwd(commandArgs(TRUE)[1])
read <- function(name) as.matrix(read.table(name))
rows <- read("rows"); baseline <- c(read("baseline")); p <- read("parameters"); columns <- ncol(rows)
risk <- if (ncol(p) == 1) function(x) c(x %*% p) else function(x) {
  w <- p[, 1:columns]; x <- x %*% diag(c(relevance))
  dot <- w %*% t(x)
  colSums(p[, columns + 3] * (dot + p[, columns + 1])^2 /
          (outer(rowSums(w^2), rowSums(x^2), "+") - 2 * dot + p[, columns + 2]))
}
if (ncol(p) > 1) relevance <- read("relevance")
run <- function() kernelshap::kernelshap(NULL, rows[1, , drop = FALSE], rows[-1, ], exact = TRUE, verbose = FALSE,
                                         pred_fun = function(model, x) exp(-outer(exp(risk(x)), baseline)))
write.table(sapply(run()$S, c), "values", row.names = FALSE, col.names = FALSE)
cat(median(replicate(3, system.time(run())[["elapsed"]])))
"""


def measure() -> Iterator[Row]:
    yield from _measure_accuracy()
    yield from _measure_metabric()
    yield from _measure_large_cohort()
    if find_chromium():
        yield from _measure_pages()


def _measure_accuracy() -> Iterator[Row]:
    if (SHARED / "reference").exists():
        X, y = load_veteran()
        explainer = Explainer(CoxSurvival(ties="breslow").fit(X, y), X, y, times=REFERENCE_TIMES)
        shap = explainer.survshap(X.loc[[1, 50, 100]], background=X).to_frame()
        merged = shap.merge(load_reference("survshap").rename(columns={"id": "patient"}))
        kinds = ["cox_snell", "martingale", "deviance"]
        errors = {
            "SurvSHAP(t)": merged["value"] - merged["shap"],
            "Survival curves": explainer.predict()
            - load_reference("survival").pivot(index="id", columns="time"),
            "Residuals": explainer.residuals().to_frame()[kinds] - load_reference("r_residuals")[kinds],
        }
        for name, error in errors.items():
            yield Row(
                f"{name}, largest error against the reference",
                np.abs(np.asarray(error)).max(),
                "",
                maximum=1e-6,
            )
    cohort = load_cohort("whas500")
    for name, X in (("all", cohort.X), ("only categorical", cohort.X.select_dtypes("category"))):
        cox = CoxSurvival().fit(X, cohort.y)
        ratios = Explainer(cox.predict_survival, X, cohort.y).survlime(X[:1]).coefficients / cox.coefficients_
        error = 100 * np.abs(ratios.to_numpy() - 1).max()
        yield Row(f"SurvLIME against Cox's coefficients, WHAS500, {name} variables", error, "%", maximum=2)
    profiles = make_explainer(compute_additive_risk, 1000).ale(output="risk")
    for name, effect in (("age", lambda age: np.sin(age / 8)), ("treated", lambda treated: -0.5 * treated)):
        error = np.ptp(profiles[name].curves[:, 0] - effect(profiles[name].values))
        yield Row(f"ALE against the known effect of {name}, up to a constant", error, "", maximum=1e-6)


def _measure_metabric() -> Iterator[Row]:
    train, test = split_cohort(load_cohort("metabric"), 0)
    # survshap takes numbers only.
    X, held_out = (
        cohort.X.apply(lambda column: column.cat.codes if column.dtype == "category" else column).astype(
            float
        )
        for cohort in (train, test)
    )
    times = np.quantile(train.time[train.event], np.linspace(0.02, 0.98, 50))
    patient = held_out[:1]
    background = X[:100]
    models = {
        "Cox": (make_model("cox"), 50),
        "Yat": (make_model("yat"), 50),
        "forest": (make_model("forest"), 5),
        "scikit-survival Cox": (CoxPHSurvivalAnalysis(), 50),
        "scikit-survival forest": (RandomSurvivalForest(100, min_samples_leaf=15, random_state=0), 5),
    }
    for name, (model, min_ratio) in models.items():
        model.fit(X, train.y)

        explainer = Explainer(model, held_out, test.y)
        explain = partial(explainer.survshap, patient, times=times, background=background)

        description = f"Exact SurvSHAP(t), {name}, 9 variables, 100 background rows, 50 times"
        elapsed = measure_seconds(explain)
        peer_elapsed = _time_python_survshap(model, patient, background, train.y[:100], times)
        yield Row(description, elapsed, peer="survshap", peer_value=peer_elapsed, min_ratio=min_ratio)
        if name in ("Cox", "Yat"):
            peer_elapsed, values = _run_r_kernelshap(model, pd.concat([patient, background]), times)
            yield Row(description, elapsed, peer="R kernelshap", peer_value=peer_elapsed, min_ratio=10)
            if values is not None:
                yield Row(
                    "Its largest difference from kernelshap",
                    np.abs(explain().values[0] - values).max(),
                    "",
                    maximum=1e-6,
                )
        if name in ("Cox", "Yat", "forest"):
            calls = {
                "Importance": explainer.importance,
                "Nine partial-dependence profiles": explainer.partial_dependence,
                "Nine ALE profiles": explainer.ale,
                "SurvLIME": partial(explainer.survlime, patient),
            }
            for call, compute in calls.items():
                yield Row(
                    f"{call}, {name}, METABRIC test rows", measure_seconds(compute, repeats=3), maximum=0.3
                )
    full_explainer = Explainer(models["Yat"][0], pd.concat([X, held_out]), np.concatenate([train.y, test.y]))
    yield Row("Importance, Yat, all of METABRIC", measure_seconds(full_explainer.importance), maximum=0.3)
    yield Row(
        "Nine partial-dependence profiles, Yat, all of METABRIC",
        measure_seconds(full_explainer.partial_dependence),
        maximum=0.3,
    )


def _time_python_survshap(model, patient, background, y, times) -> float | None:
    if importlib.util.find_spec("survshap") is None:
        return None
    from survshap import PredictSurvSHAP, SurvivalModelExplainer

    peer = SurvivalModelExplainer(model, background, y)
    return measure_seconds(
        lambda: PredictSurvSHAP().fit(peer, patient, timestamps=times), repeats=1, warm_up=False
    )


def _run_r_kernelshap(model, rows, times) -> tuple[float | None, np.ndarray | None]:
    check = ["Rscript", "-e", "library(kernelshap)"]
    if shutil.which("Rscript") is None or subprocess.run(check, capture_output=True).returncode:
        return None, None
    arrays = {"rows": model.encode(rows), "baseline": model.baseline_.cumulative_hazard(np.zeros(1), times)}
    if isinstance(model, CoxSurvival):
        arrays["parameters"] = model.coef_
    else:
        prototypes = model.bank_
        arrays["parameters"] = np.column_stack(
            [
                prototypes.centres * prototypes.relevance,
                prototypes.bias,
                prototypes.epsilon,
                model.weights_,
            ]
        )
        arrays["relevance"] = prototypes.relevance
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        for file, array in arrays.items():
            np.savetxt(directory / file, array)
        (directory / "run.R").write_text(R_KERNELSHAP)
        output = subprocess.run(
            ["Rscript", directory / "run.R", directory], check=True, capture_output=True, text=True
        )
        return float(output.stdout), np.loadtxt(directory / "values")


def _measure_large_cohort() -> Iterator[Row]:
    X, y, _ = simulate(100_000)
    X = X.join(pd.DataFrame(np.random.default_rng(0).normal(size=(len(X), 95))).add_prefix("x"))
    explainer = Explainer(make_model("yat").fit(X[:3000], y[:3000]), X, y)
    calls: dict[str, Callable[[], object]] = {
        "Performance": explainer.performance,
        "Importance (10,000 rows)": explainer.importance,
        "Importance of one variable on every row": partial(explainer.importance, "age", max_rows=None),
        "Partial dependence (2,000 rows)": explainer.partial_dependence,
        "ALE (10,000 rows)": explainer.ale,
        "ALE of a pair on every row": partial(explainer.ale_pair, "age", "stage", max_rows=None),
        "Sampled SurvSHAP(t), 10 patients": partial(explainer.survshap, X[:10]),
        "SurvLIME": partial(explainer.survlime, X[:1]),
        "Residuals": explainer.residuals,
    }
    for name, compute in calls.items():
        tracemalloc.start()
        elapsed = measure_seconds(compute, repeats=1, warm_up=False)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield Row(f"{name}, Yat, 100,000 rows of 100 variables", elapsed)
        yield Row("Its peak memory", peak / 1e6, "MB", maximum=1000)


def _measure_pages() -> Iterator[Row]:
    """Time each page from the click to its last chart, with the model fitted and no explanation cached."""
    with run_server() as server, launch_browser() as browser:
        for name in ("whas500", "support"):
            page = open_client_page(browser)
            page.goto(f"{server.url}/patient?cohort={name}")
            wait_until_idle(page)
            elapsed = time_chart_update(
                page, page.get_by_text("SurvSHAP(t)", exact=True), "survshap-over-time"
            )
            yield Row(f"One patient's SurvSHAP(t), {name}, in the browser", elapsed)
            elapsed = time_chart_update(
                page, page.get_by_text("Prototype by variable"), "prototype-by-variable"
            )
            yield Row(f"Prototype by variable, {name}, in the browser", elapsed)
            yield Row(f"Explain page, {name}, first visit", time_page_load(page, "Explain"), maximum=1)
            for tab, chart in (("Profiles", "profile-over-time-yat"), ("SurvSHAP(t)", "shap-curves-yat")):
                elapsed = time_chart_update(page, page.get_by_role("tab", name=tab), chart)
                yield Row(f"Its {tab} tab, {name}", elapsed)
            page.context.close()
