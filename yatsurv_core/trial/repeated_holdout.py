"""Run a trial: fit and score each model on repeated holdout splits."""

from collections.abc import Iterator
from dataclasses import replace

from yatsurv_core.arguments import check_count
from yatsurv_core.cohorts import Cohort
from yatsurv_core.cohorts.datasets import load_cohort
from yatsurv_core.metrics import get_default_resample_count
from yatsurv_core.models import TRIAL_MODELS
from yatsurv_core.runtime import CacheLike, Progress, ResultCache, ignore_progress, open_cache

from .fits import FitOutput, run_fits
from .model_spec import FitTask, Models, resolve_model_specs
from .result import TrialResult
from .scoreboard import record_trial
from .scoring import score_splits
from .splits import N_SPLITS


def run_trial(
    cohort: Cohort | str,
    models: Models = TRIAL_MODELS,
    *,
    seeds: int = N_SPLITS,
    n_bootstrap: int | None = None,
    n_jobs: int | None = -1,
    scheduler: str | None = None,
    store: CacheLike = None,
    progress: Progress = ignore_progress,
) -> TrialResult:
    """Fit each model on each split and score it on the held-out patients.

    Parameters
    ----------
    cohort : Cohort or the name of a built-in one
        One loaded with ``as_published=True`` gets the published versions of the models.
    models : list, or mapping of name -> model
        Each is a built-in model's name, such as ``"cox"``; an estimator, pipeline, search or lifelines fitter,
        of which a fresh copy is fitted on each split; or, used as it is, a function, predictions or their column.
    seeds : int
        The number of splits.
    n_bootstrap : int, optional
        Resamples for the intervals: by default 1,000, or 200 above 50,000 patients.
    n_jobs : int
        Worker processes; -1 is one per core, unless the work is too little to pay for starting them.
    scheduler : str, optional
        The address of a Dask scheduler. The cohort is sent to that cluster, and the fits run there.
    store : path, optional
        A directory in which to cache finished fits, so that an interrupted run resumes. Without it a built-in
        cohort uses the default cache, and any other stays in memory, as the fits of your own models always do.
    progress : function of (done, total)
        Called after each fit.

    Returns
    -------
    TrialResult
    """
    cohort = load_cohort(cohort) if isinstance(cohort, str) else cohort.copy()
    *_, result = stream_trial(
        cohort,
        models,
        seeds=seeds,
        n_bootstrap=n_bootstrap,
        n_jobs=n_jobs,
        scheduler=scheduler,
        store=open_cache(cohort, store),
        progress=progress,
    )
    return result


def stream_trial(
    cohort: Cohort,
    models: Models,
    *,
    store: ResultCache,
    seeds: int = N_SPLITS,
    n_bootstrap: int | None = None,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = ignore_progress,
) -> Iterator[TrialResult]:
    """Run as ``run_trial`` does, but yield the result so far each time a model has finished all its splits."""
    check_count("seeds, the number of splits,", seeds)
    cohort, first_tasks = resolve_model_specs(cohort, models)
    if n_bootstrap is None:
        n_bootstrap = get_default_resample_count(len(cohort))
    tasks = [replace(task, split=split) for task in first_tasks for split in range(seeds)]
    result = TrialResult.from_tasks(cohort, first_tasks, seeds)
    outputs_by_model: dict[str, dict[FitTask, FitOutput]] = {task.model: {} for task in first_tasks}
    outputs = run_fits(cohort, tasks, store, n_jobs=n_jobs, scheduler=scheduler)
    for done, (task, output) in enumerate(outputs, start=1):
        outputs_by_model[task.model][task] = output
        if len(outputs_by_model[task.model]) == seeds:
            result = _add_model_scores(result, cohort, outputs_by_model.pop(task.model), n_bootstrap, store)
            yield result
        progress(done, len(tasks))
    if not any(task.spec or task.settings for task in first_tasks):
        record_trial(result, store)


def _add_model_scores(
    result: TrialResult,
    cohort: Cohort,
    outputs: dict[FitTask, FitOutput],
    n_bootstrap: int,
    cache: ResultCache,
) -> TrialResult:
    """Return ``result`` with the scores and notes of one model's ``outputs`` on all splits."""
    first_task = replace(next(iter(outputs)), split=0)
    model = first_task.model
    forecasts = {task.split: forecast for task, (forecast, _) in outputs.items() if forecast is not None}
    key = (*first_task.make_cache_key(cohort, "scores"), n_bootstrap, *sorted(forecasts))
    scores_by_split = first_task.select_cache(cache).get_or_compute(
        key, lambda: score_splits(cohort, model, forecasts, n_bootstrap)
    )
    model_scores = {(model, split): scores for split, scores in scores_by_split.items()}
    model_notes = {(model, task.split): notes for task, (_, notes) in outputs.items()}
    return replace(result, scores={**result.scores, **model_scores}, notes={**result.notes, **model_notes})
