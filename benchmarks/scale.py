"""A million patients by 30 covariates, and 250 by 20,000."""

import multiprocessing
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.harness import Row, measure_seconds, read_peak_gigabytes
from yatsurv_core import Cohort, Explainer, YatSurvival, make_outcome
from yatsurv_core.metrics import concordance
from yatsurv_core.models.yat.prototypes import PrototypeSet

COVARIATE_COUNT = 30
ONCE = {"repeats": 1, "warm_up": False}


def simulate_yat_cohort(patients: int, seed: int) -> tuple[Cohort, np.ndarray]:
    """Simulate normal covariates, and a true log-risk that is itself a Yat model of eight prototypes."""
    model_generator = np.random.default_rng(0)
    relevance = np.geomspace(1, 0.1, COVARIATE_COUNT)
    relevance /= np.linalg.norm(relevance)
    weights = np.array([1.0, -1.0] * 4) * model_generator.uniform(0.3, 0.7, 8)
    prototypes = PrototypeSet(
        model_generator.normal(size=(8, COVARIATE_COUNT)), relevance, np.ones(8), np.ones(8), weights[:, None]
    )
    generator = np.random.default_rng(seed)
    covariates = generator.normal(size=(patients, COVARIATE_COUNT))
    risk = prototypes.predict_risk(covariates)
    failure = generator.exponential(np.exp(-risk))
    dropout = generator.exponential(2, patients)
    outcome = make_outcome(np.minimum(failure, dropout), failure <= dropout)
    return Cohort(
        "simulated", pd.DataFrame(covariates, columns=[f"x{n}" for n in range(COVARIATE_COUNT)]), outcome
    ), risk


def measure_long_fit(patients: int) -> tuple[float, float, float]:
    """Measure, in a new process, the fit's seconds, peak gigabytes with the data, and loss of concordance."""
    train = simulate_yat_cohort(patients, 1)[0]
    model = YatSurvival()
    elapsed = measure_seconds(lambda: model.fit(train.X, train.y), repeats=3)
    peak = read_peak_gigabytes()
    test, risk = simulate_yat_cohort(200_000, 2)
    return elapsed, peak, concordance(test.time, test.event, risk).value - model.score(test.X, test.y)


def measure_wide_fit(columns: int) -> tuple[float, float, float, float]:
    """Measure, in a new process, the fit's seconds and peak gigabytes, and one patient's SurvSHAP and SurvLIME."""
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.normal(size=(250, columns)))
    risk = generator.normal(size=250)
    X.iloc[:, : columns // 10] += 0.4 * risk[:, None]
    y = make_outcome(generator.exponential(np.exp(-risk)), generator.random(250) < 0.6)
    model = YatSurvival().fit(X.iloc[:, :5], y)
    elapsed = measure_seconds(lambda: model.fit(X, y), **ONCE)
    peak = read_peak_gigabytes()
    explainer = Explainer(model, X, y)
    shap, lime = (
        measure_seconds(partial(explain, X[:1]), **ONCE)
        for explain in (explainer.survshap, explainer.survlime)
    )
    return elapsed, peak, shap, lime


def measure() -> Iterator[Row]:
    with multiprocessing.get_context("forkserver").Pool(1, maxtasksperchild=1) as pool:
        small, (elapsed, peak, concordance_loss) = pool.map(
            measure_long_fit, [100_000, 1_000_000], chunksize=1
        )
        narrow, wide = pool.map(measure_wide_fit, [2000, 20_000], chunksize=1)
    yield Row("Yat fit, 100,000 × 30", small[0])
    yield Row("Yat fit, 1,000,000 × 30", elapsed, maximum=15)
    yield Row("Its peak memory, with the data", peak, "GB", maximum=2)
    yield Row("Growth in time for ten times the rows", elapsed / small[0], "×", maximum=12)
    yield Row("Held-out concordance short of the true model's", concordance_loss, "", maximum=0.005)
    yield Row("Yat fit, 250 × 20,000", wide[0], maximum=10)
    yield Row("Its peak memory, with the data", wide[1], "GB", maximum=2)
    for name, narrow_seconds, wide_seconds in zip(
        ("SurvSHAP", "SurvLIME"), narrow[2:], wide[2:], strict=True
    ):
        yield Row(f"{name} of one patient, 2,000 columns", narrow_seconds)
        yield Row("Its growth for ten times the columns", wide_seconds / narrow_seconds, "×", maximum=15)
