"""Kernel SVMs against scikit-survival, and Random Machines from the guide's example to a million rows.

``python -m benchmarks.machines`` prints the accuracy tables of docs/random-machines.md.
"""

import multiprocessing
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from benchmarks.harness import Row, measure_command_seconds, measure_seconds, print_table, read_peak_gigabytes
from yatsurv_core import (
    Cohort,
    CoxSurvival,
    KernelSurvivalSVM,
    RandomMachines,
    load_cohort,
    make_kernel,
    simulate_cohort,
)
from yatsurv_core.models.svm.candidates import GUIDE_MIX
from yatsurv_core.trial.machines import compare_machines, format_single_kernel_name, study_machines

PUBLISHED_RUN = 0.795


def measure() -> Iterator[Row]:
    yield from _compare_with_scikit_survival()
    yield from _measure_guide_example()
    for work, name, limits in (("SUPPORT", "support", (30, 1.5)), ("1,000,000 rows", "", (None, None))):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
            elapsed, gigabytes = executor.submit(_fit_whole_cohort, name).result()
        yield Row(f"Random Machines, 50 machines, {work}", elapsed, maximum=limits[0])
        yield Row(f"Random Machines, {work}, peak memory of the process", gigabytes, "GB", maximum=limits[1])
    command = ("trial", "simulated", "--models", "machines")
    yield Row(f"`yatsurv {' '.join(command)}`, first run", measure_command_seconds(*command, repeats=1))


def _simulate_split(patients: int, seed: int = 0) -> tuple[Cohort, Cohort]:
    cohort = simulate_cohort(patients + 100, random_state=seed)
    return cohort.subset(np.arange(patients)), cohort.subset(np.arange(patients, patients + 100))


def _compare_with_scikit_survival() -> Iterator[Row]:
    """Time the peer at its defaults, which stop it sooner than convergence would."""
    from sksurv.svm import FastKernelSurvivalSVM

    for patients, rank_ratio in ((200, 0), (400, 0), (200, 1), (400, 1)):
        train = _simulate_split(patients)[0]
        settings = {"kernel": "rbf", "gamma": 0.1, "rank_ratio": rank_ratio}
        model = KernelSurvivalSVM(**settings)
        peer = FastKernelSurvivalSVM(**settings, fit_intercept=not rank_ratio)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            peer_elapsed = measure_seconds(partial(peer.fit, train.X, train.y), repeats=1, warm_up=False)
        work = f"SVM, RBF, {'ranking' if rank_ratio else 'regression'}, n = {patients}"
        elapsed = measure_seconds(partial(model.fit, train.X, train.y), repeats=15)
        yield Row(
            work, elapsed, peer="scikit-survival", peer_value=peer_elapsed, min_ratio=2 if rank_ratio else 100
        )
        yield Row(
            f"{work}, objective over the peer's", model.objective_ / peer.optimizer_result_.fun, "", maximum=1
        )
    # With the wider kernel the peer stalls above the minimum, so that difference is its error and has no target.
    train, test = _simulate_split(100)
    for gamma, state, limit in ((0.5, "converges", 1e-5), (0.1, "stalls", None)):
        peer = FastKernelSurvivalSVM(gamma=gamma, rank_ratio=0, fit_intercept=True, max_iter=200, tol=1e-12)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            log_time = np.log(peer.fit(train.X, train.y).predict(test.X))
        model = KernelSurvivalSVM(gamma=gamma).fit(train.X, train.y)
        work = f"SVM, regression, n = 100, gamma = {gamma}, where scikit-survival {state}"
        yield Row(
            f"{work}: largest difference", np.abs(model.predict(test.X) + log_time).max(), "", maximum=limit
        )
        yield Row(f"{work}: its excess objective", peer.optimizer_result_.fun - model.objective_, "")


def _compute_wavelet(x: np.ndarray, z: np.ndarray, A: float) -> float:
    u = (x - z) / A
    return np.prod(np.cos(1.75 * u) * np.exp(-0.5 * u**2))


def _compute_polynomial(x: np.ndarray, z: np.ndarray, degree: int, coef0: float) -> float:
    return (x @ z + coef0) ** degree


def _measure_guide_example() -> Iterator[Row]:
    train, test = _simulate_split(200)
    functions = {
        "wavelet": make_kernel(_compute_wavelet, A=1),
        "polynomial": make_kernel(_compute_polynomial, degree=2, coef0=1),
    }
    custom_mix = {
        name: {"kernel": kernel, "alpha": 1.0, "rank_ratio": 0.0} for name, kernel in functions.items()
    }
    for work, mix in (
        ("built-in kernels", GUIDE_MIX),
        ("two functions of two patients", GUIDE_MIX | custom_mix),
    ):
        elapsed = measure_seconds(
            lambda mix=mix: RandomMachines(mix).fit(train.X, train.y).predict(test.X), repeats=3
        )
        yield Row(f"Guide's example, fit and predict, {work}", elapsed, maximum=1)
    means = {name: float(np.mean(values)) for name, values in _compute_guide_scores().items()}
    ensemble = means["Guide's example"]
    yield Row(f"Guide's example, mean test C of 20 data sets (its one run: {PUBLISHED_RUN})", ensemble, "")
    yield Row("Guide's example minus Cox", ensemble - means["Cox"], "", minimum=0.04)
    yield Row(
        "Guide's example minus its single kernels", ensemble - means["Mean of its kernels"], "", minimum=0
    )


def _compute_guide_scores() -> dict[str, list[float]]:
    scores: dict[str, list[float]] = {}
    for seed in range(20):
        train, test = _simulate_split(200, seed)
        study = study_machines(RandomMachines(GUIDE_MIX, random_state=seed), train, test)
        value = compare_machines(study, n_bootstrap=0).to_frame()["value"]
        row = {
            "Guide's example": value["machines"],
            "Mean of its kernels": value[list(map(format_single_kernel_name, GUIDE_MIX))].mean(),
            "Cox": CoxSurvival().fit(train.X, train.y).score(test.X, test.y),
            "Default mix": RandomMachines(random_state=seed).fit(train.X, train.y).score(test.X, test.y),
        }
        for name, score in row.items():
            scores.setdefault(name, []).append(score)
    return scores


def _fit_whole_cohort(name: str) -> tuple[float, float]:
    cohort = load_cohort(name) if name else simulate_cohort(1_000_000)
    elapsed = measure_seconds(lambda: RandomMachines().fit(cohort.X, cohort.y), repeats=1, warm_up=False)
    return elapsed, read_peak_gigabytes()


def _print_accuracy() -> None:
    print_table(
        ["Model", "Mean", "Lowest", "Highest"],
        (
            [name, *(f"{f(values):.3f}" for f in (np.mean, min, max))]
            for name, values in _compute_guide_scores().items()
        ),
    )


if __name__ == "__main__":
    _print_accuracy()
