"""Run fits of one model on one split: the unit of work that is cached, resumed and run in parallel."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from yatsurv_core.cohorts import Cohort
from yatsurv_core.exceptions import InputError, UnsupportedDesignError
from yatsurv_core.models import make_model
from yatsurv_core.notes import Note
from yatsurv_core.runtime import WORKER_KILLED_MESSAGE, ResultCache, run_jobs
from yatsurv_core.survival import Forecast, Outcome, select_trial_horizons

from .dask_backend import run_on_cluster
from .model_spec import FitTask
from .splits import split_rows

if TYPE_CHECKING:
    from yatsurv_core.models.predictors import Predictor

# Fits this large release the GIL, so two run in threads. A third would pass 3 GB on a million rows.
MIN_LARGE_FIT_ROWS = 100_000

# Built-in models finish on a smaller table before worker processes have imported their libraries.
_MIN_PARALLEL_ELEMENTS = 10_000
_UNSCORED_PATIENTS_WARNING = (
    "Some held-out patients are not scored: they entered before enough training patients were at risk, "
    "or their curves end before the last horizon."
)

FitOutput = tuple[Forecast | None, tuple[Note, ...]]
"""A fit's forecast for its test patients, and its warnings. A fit that failed has only the reason."""


def get_or_fit_model(cohort: Cohort, task: FitTask, cache: ResultCache) -> Any:
    """Return the model fitted on the split's training rows, cached. A user's model comes as a ``Predictor``."""

    def fit_model() -> Any:
        train = cohort.subset(split_rows(cohort.outcome, task.split)[0])
        if isinstance(task.source, str):
            settings = {"random_state": task.split, **task.settings}
            return make_model(task.source, as_published=cohort.as_published, **settings).fit(train.X, train.y)
        # The predictors load scikit-learn, which a trial of cached built-in models does not need.
        from yatsurv_core.models.predictors import fit_any

        return fit_any(task.source, train, task.split)

    return task.select_cache(cache).get_or_compute(task.make_cache_key(cohort, "model"), fit_model)


def forecast_held_out(predictor: Predictor, test: Cohort, follow_up: float | np.ndarray) -> Forecast:
    """Return risks, and curves at the trial's horizons, which end within each patient's training ``follow_up``."""
    entry = test.outcome.entry
    remaining_follow_up = follow_up if entry is None else follow_up - entry
    horizons = select_trial_horizons(test.outcome, follow_up=remaining_follow_up)
    forecast = predictor.forecast(test.X, horizons, entry)
    if forecast.times[-1] > predictor.follow_up:
        reason = "Its curves end before the trial's horizons."
        return replace(forecast, cumulative_hazard=None, unavailable_reason=reason)
    if not np.isfinite(forecast.risk).all():
        raise ArithmeticError("The model's predictions are not finite.")
    return forecast


def run_fits(
    cohort: Cohort,
    tasks: Iterable[FitTask],
    cache: ResultCache,
    *,
    n_jobs: int | None = None,
    scheduler: str | None = None,
) -> Iterator[tuple[FitTask, FitOutput]]:
    """Yield each task with its output: first those in ``cache``, then the rest as they finish.

    They run in ``n_jobs`` local processes, or on the Dask cluster at ``scheduler``. Failures are not cached.
    """
    if n_jobs == 0:
        raise InputError("The number of jobs must be at least 1, or -1 for one per core, not 0.")
    pending_tasks = []
    for task in tasks:
        cached_output = task.select_cache(cache).get(task.make_cache_key(cohort, "held out"))
        if cached_output is None:
            pending_tasks.append(task)
        else:
            yield task, cached_output
    if not pending_tasks:
        return
    if scheduler is None:
        outputs = _run_locally(cohort, pending_tasks, cache, n_jobs)
    else:
        outputs = run_on_cluster(attempt_fit, cohort, pending_tasks, scheduler)
    for task, (forecast, notes) in outputs:
        if forecast is not None:
            task.select_cache(cache).put(task.make_cache_key(cohort, "held out"), (forecast, notes))
        yield task, (forecast, notes)


def attempt_fit(cohort: Cohort, task: FitTask, cache: ResultCache) -> tuple[FitTask, FitOutput]:
    """Fit and predict. Any exception becomes a note, so that the other fits can finish."""
    from yatsurv_core.models.predictors import FIXED_MODEL_WARNING, can_refit, make_predictor

    try:
        train_rows, test_rows = split_rows(cohort.outcome, task.split)
        predictor = make_predictor(get_or_fit_model(cohort, task, cache), cohort.X)
        follow_up = _get_training_follow_up(cohort.outcome, train_rows, test_rows)
        forecast = forecast_held_out(predictor, cohort.subset(test_rows), follow_up)
    except UnsupportedDesignError as error:
        return task, (None, (Note("left out", f"Left out. {error}"),))
    except InputError as error:
        return task, _make_failure(str(error))
    except Exception as error:
        return task, _make_failure(f"{type(error).__name__}: {error}")
    warnings = list(predictor.notes)
    if not (isinstance(task.source, str) or can_refit(task.source)):
        warnings.append(FIXED_MODEL_WARNING)
    if not forecast.complete_curve_mask.all():
        warnings.append(_UNSCORED_PATIENTS_WARNING)
    return task, (forecast, tuple(Note("caution", warning) for warning in warnings if warning))


def _run_locally(
    cohort: Cohort, tasks: list[FitTask], cache: ResultCache, n_jobs: int | None
) -> Iterator[tuple[FitTask, FitOutput]]:
    if n_jobs == -1 and cohort.X.size < _MIN_PARALLEL_ELEMENTS and not any(task.spec for task in tasks):
        n_jobs = 1
    return run_jobs(
        lambda task: attempt_fit(cohort, task, cache),
        tasks,
        n_jobs=n_jobs,
        threads=2 if len(cohort) > MIN_LARGE_FIT_ROWS else 1,
        on_killed=lambda task: (task, _make_failure(WORKER_KILLED_MESSAGE)),
    )


def _get_training_follow_up(outcome: Outcome, train_rows: np.ndarray, test_rows: np.ndarray) -> np.ndarray:
    """Return, for each test patient, the last training time in their stratum."""
    stratum = np.zeros(len(outcome), np.intp) if outcome.stratum is None else outcome.stratum
    last_times = np.zeros(stratum.max() + 1)
    np.maximum.at(last_times, stratum[train_rows], outcome.time[train_rows])
    return last_times[stratum[test_rows]]


def _make_failure(reason: str) -> FitOutput:
    return None, (Note("failure", reason),)
