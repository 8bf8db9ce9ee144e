"""``python -m benchmarks.earlier CHECKOUT [WORD]`` times plain cohorts here and in another checkout of yatsurv.

Each has a process of its own. They alternate, and the minimum CPU time counts, so a busy machine treats them alike.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from time import process_time

ROOT = Path(__file__).parents[1]
ROUND_COUNT = 7
# Quicker work is repeated for this long, to outlast the clock's resolution.
MIN_SECONDS = 0.04


def generate_workloads() -> Iterator[tuple[str, Callable[[], object]]]:
    """Yield the library calls of the other benchmarks, by names that every release has."""
    import numpy as np

    import yatsurv_core as library
    from tests.support import simulate
    from yatsurv_core import metrics
    from yatsurv_core.trial.splits import split_cohort

    for patients, resamples in ((100_000, 0), (2662, 300), (100_000, 64)):
        _, y, risk = simulate(patients)
        work = partial(metrics.concordance, y["time"], y["event"], risk, n_bootstrap=resamples)
        yield f"Harrell's C, {patients:,} patients, {resamples} resamples", work
    _, y, risk = simulate(20_000)
    times = np.linspace(0.05, 1.5, 12)
    survival = np.exp(-np.outer(np.exp(risk), times))
    yield "Brier score, 20,000 patients", partial(metrics.brier_score, y["time"], y["event"], survival, times)
    yield "AUC, 20,000 patients", partial(metrics.time_dependent_auc, y["time"], y["event"], risk, times)
    train, test = split_cohort(library.load_cohort("support"), 0)
    cox = library.CoxSurvival()
    yield "Cox fit, SUPPORT", partial(cox.fit, train.X, train.y)
    cox.fit(train.X, train.y)
    yield "Cox curves, SUPPORT", partial(cox.predict_survival, test.X, np.arange(0.0, 1000, 20))
    yield "Calibration, SUPPORT", partial(library.assess_calibration, cox, test)
    small = library.Cohort("small", *simulate(700)[:2])
    yield "Trial of Cox, 700 patients", partial(library.run_trial, small, ["cox"], n_jobs=1)
    cox = library.CoxSurvival().fit(*simulate(8873)[:2])
    cohort = library.Cohort("new", *simulate(8873, seed=1)[:2])
    yield "Validate 8,873 patients, 100 resamples", partial(library.validate, cox, cohort, 1, n_bootstrap=100)
    yield "Validate 150 patients", partial(library.validate, cox, cohort.subset(np.arange(150)), 1)
    yield "Predict for 8,873 patients", partial(library.predict_patients, cox, cohort.X, [1, 2])
    train, test = split_cohort(library.load_cohort("metabric"), 0)
    for name in ("yat", "yat-published", "deepsurv", "coxnet"):
        yield f"Fit of {name}, METABRIC", partial(library.make_model(name).fit, train.X, train.y)
    # The published recipe never changes, so both checkouts explain a Yat model of one size.
    for name in ("cox", "yat-published", "forest"):
        explainer = library.Explainer(library.make_model(name).fit(train.X, train.y), test.X, test.y)
        yield f"SurvSHAP(t), {name}", partial(explainer.survshap, test.X[:1], background=train.X[:100])
        yield f"SurvLIME, {name}", partial(explainer.survlime, test.X[:1])
        for method in ("importance", "partial_dependence", "ale", "performance", "residuals"):
            yield f"Explainer.{method}, {name}", getattr(explainer, method)


def serve_timings() -> None:
    """Print each workload's name, and then its time for every "time" that is read before a "next"."""
    for name, work in generate_workloads():
        print(name, flush=True)
        while input() == "time":
            start = process_time()
            calls = 0
            while (elapsed := process_time() - start) < MIN_SECONDS:
                work()
                calls += 1
            print(elapsed / calls, flush=True)


def compare_checkouts(checkout: Path, word: str = "") -> None:
    from benchmarks.harness import Row, print_table

    def start_worker(root: Path) -> subprocess.Popen:
        command = [sys.executable, "-P", __file__]
        environment = os.environ | {"PYTHONPATH": str(root)}
        return subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def send_request(process: subprocess.Popen, request: str) -> str:
        print(request, file=process.stdin, flush=True)
        return process.stdout.readline().strip()

    def generate_rows() -> Iterator[Row]:
        name, _ = (process.stdout.readline().strip() for process in (current, earlier))
        while name:
            if word in name:
                rounds = [
                    [1000 * float(send_request(process, "time")) for process in (current, earlier)]
                    for _ in range(ROUND_COUNT)
                ]
                current_time, earlier_time = map(min, zip(*rounds, strict=True))
                yield Row(name, current_time, "ms", "earlier", earlier_time, min_ratio=0.91)
            name, _ = (send_request(process, "next") for process in (current, earlier))

    with start_worker(ROOT) as current, start_worker(checkout) as earlier:
        print_table(
            ["Work", "yatsurv", "Peer", "Ratio", "Target"], (row.format_cells() for row in generate_rows())
        )


if __name__ == "__main__":
    if sys.argv[1:]:
        compare_checkouts(Path(sys.argv[1]).resolve(), *sys.argv[2:])
    else:
        serve_timings()
