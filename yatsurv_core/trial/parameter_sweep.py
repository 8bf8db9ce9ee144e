"""Refit the Yat model under other settings, on the trial's splits and through its result cache."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from yatsurv_core.arguments import check_choice, check_count
from yatsurv_core.cohorts import Cohort
from yatsurv_core.exceptions import InputError
from yatsurv_core.models import make_model
from yatsurv_core.prototypes import legibility
from yatsurv_core.runtime import CacheLike, Progress, ResultCache, ignore_progress, open_cache
from yatsurv_core.survival import Forecast

from .fits import get_or_fit_model, run_fits
from .model_spec import FitTask
from .scoring import score_splits
from .splits import N_SPLITS, split_rows
from .sweep_result import SEEDINGS, Setting, Sweep

# Doublings that include the default of 24.
SIZES = (6, 12, 24, 48)
# The whole range, in few enough steps for interactive use.
LOCALITIES = (0.0, 0.25, 0.5, 0.75, 1.0)
# Ten times the default, and far more than anyone can read.
MAX_PROTOTYPES = 256

# A median over prototypes is stable long before this.
_MAX_INTERPRETABILITY_ROWS = 20_000
# Under case weights patients are drawn by weight, often enough that the draw adds little noise.
_DRAWS_PER_ROW = 20
# Fewer give so few comparable pairs that a concordance says nothing.
_MIN_TEST_SIZE = 5
# Each costs twelve fits, and more would crowd the axis.
_MAX_SIZE_COUNT = 12


def parse_sizes(text: str) -> list[int]:
    """Parse numbers of prototypes from text such as ``"4, 8, 16"``."""
    sizes = text.replace(",", " ").split()
    if invalid_sizes := [size for size in sizes if not (size.isdecimal() and len(size) < 9)]:
        raise InputError(
            f"'{invalid_sizes[0]}' is not a number of prototypes. Type whole numbers, such as 4, 8, 16."
        )
    if len(set(sizes)) > _MAX_SIZE_COUNT:
        raise InputError(
            f"A sweep takes up to {_MAX_SIZE_COUNT} numbers of prototypes, not {len(set(sizes))}."
        )
    return [int(size) for size in sizes]


def size_grid(
    cohort: Cohort, sizes: Iterable[int] = SIZES, seedings: Iterable[str] = SEEDINGS, *, locality: float = 0.0
) -> list[Setting]:
    """Return each number of prototypes with each seeding, in the training configuration of the cohort's trial.

    Parameters
    ----------
    cohort : Cohort
        One loaded with ``as_published=True`` gets ``recipe="published"``.
    sizes : iterable of int
        Values of ``n_prototypes``, up to 256.
    seedings : iterable of {"kmeans", "random"}
        How the initial centres are chosen.
    locality : float
        As in ``YatSurvival``, for every setting.

    Returns
    -------
    list of Setting
    """
    sizes = list(sizes)
    seedings = list(dict.fromkeys(seedings))
    for size in sizes:
        check_count("Each number of prototypes", size)
        if size > MAX_PROTOTYPES:
            raise InputError(f"A sweep takes up to {MAX_PROTOTYPES} prototypes, not {size:,}.")
    for seeding in seedings:
        check_choice("seeding", seeding, tuple(SEEDINGS))
    recipe = "published" if cohort.as_published else "default"
    sizes = sorted(set(map(int, sizes)))
    return [Setting(recipe, size, seeding, locality) for seeding in seedings for size in sizes]


def locality_grid(localities: Iterable[float] = LOCALITIES) -> list[Setting]:
    """Return the default training configuration at each locality, and then the published one.

    Parameters
    ----------
    localities : iterable of float
        From 0 to 1.

    Returns
    -------
    list of Setting

    Examples
    --------
    >>> [setting.locality for setting in locality_grid([1, 0.5])]
    [0.5, 1.0, 0.0]
    """
    return [*(Setting(locality=float(value)) for value in sorted(set(localities))), Setting("published")]


def make_yat_task(cohort: Cohort, setting: Setting, split: int, teacher: Any = None) -> FitTask:
    """Return the task for ``setting``, naming only non-default arguments so that the trial's fits are reused."""
    name = "yat-published" if setting.recipe == "published" and not cohort.as_published else "yat"
    defaults = make_model(name, as_published=cohort.as_published).get_params()
    arguments = {key: value for key, value in vars(setting).items() if value != defaults[key]}
    if teacher is not None and setting.recipe == "default":
        arguments["teacher"] = teacher
    return FitTask(name, split, arguments)


def run_sweep(
    cohort: Cohort,
    settings: Sequence[Setting] | None = None,
    *,
    teacher: Any = None,
    seeds: int = N_SPLITS,
    n_jobs: int | None = None,
    store: CacheLike = None,
    progress: Progress = ignore_progress,
) -> Sweep:
    """Fit and score the Yat model under each setting, on each split.

    Parameters
    ----------
    cohort : Cohort
        Its design applies to the splits, the fits and the scores.
    settings : sequence of Setting, optional
        By default ``size_grid(cohort)``.
    teacher : optional
        As in ``YatSurvival``: every fit with ``recipe="default"`` is then distilled from it.
    seeds, store
        As in ``run_trial``.
    n_jobs : int, optional
        Worker processes. They need a cache directory, through which they return their models.
    progress : function of (done, total)
        Called after each fit.

    Returns
    -------
    Sweep
    """
    cohort = cohort.copy()
    settings = size_grid(cohort) if settings is None else settings
    cache = open_cache(cohort, store)
    stream = stream_sweep(
        cohort, settings, store=cache, teacher=teacher, seeds=seeds, n_jobs=n_jobs, progress=progress
    )
    return deque(stream, maxlen=1)[0]


def stream_sweep(
    cohort: Cohort,
    settings: Sequence[Setting],
    *,
    store: ResultCache,
    teacher: Any = None,
    seeds: int = N_SPLITS,
    n_jobs: int | None = None,
    progress: Progress = ignore_progress,
) -> Iterator[Sweep]:
    """Run as ``run_sweep`` does, but yield the result so far after each fit.

    Parameters
    ----------
    cohort, settings, teacher, seeds, n_jobs, progress
        As in ``run_sweep``.
    store : ResultCache
        An open result cache.

    Returns
    -------
    iterator of Sweep
    """
    check_count("seeds", seeds)
    if not settings:
        raise InputError("A sweep needs at least one number of prototypes and one seeding.")
    test_size = len(split_rows(cohort.outcome, 0)[1])
    if test_size < _MIN_TEST_SIZE:
        raise InputError(
            f"A sweep needs {_MIN_TEST_SIZE} held-out patients to score, and a split has {test_size}."
        )
    sweep = Sweep(tuple(dict.fromkeys(settings)), seeds, {}, {})
    keys_by_task = {
        make_yat_task(cohort, setting, split, teacher): (setting, split)
        for setting, split in product(sweep.settings, range(seeds))
    }
    outputs = run_fits(cohort, keys_by_task, store, n_jobs=n_jobs if store.directory else None)
    for done, (task, (forecast, notes)) in enumerate(outputs, start=1):
        key = keys_by_task[task]
        if forecast is None:
            sweep = replace(sweep, failures={**sweep.failures, key: notes[0]})
        else:
            compute = partial(_compute_metrics, cohort, task, forecast, store)
            metrics = store.get_or_compute(task.make_cache_key(cohort, "sweep point"), compute)
            sweep = replace(sweep, points={**sweep.points, key: metrics})
        yield sweep
        progress(done, len(keys_by_task))


def _compute_metrics(
    cohort: Cohort, task: FitTask, forecast: Forecast, cache: ResultCache
) -> dict[str, float]:
    """Return the accuracy and the interpretability metrics of one fit on its held-out patients."""
    scores = score_splits(cohort, task.model, {task.split: forecast}, 0)[task.split]
    model = get_or_fit_model(cohort, task, cache)
    _, rows = split_rows(cohort.outcome, task.split)
    weight = cohort.outcome[rows].weight
    if weight is not None:
        rows = np.random.default_rng(0).choice(rows, _DRAWS_PER_ROW * len(rows), p=weight / weight.sum())
    interpretability = legibility(model, cohort.X.iloc[rows[:_MAX_INTERPRETABILITY_ROWS]])
    return {
        "prototypes": len(model.weights_),
        "concordance": float(scores.value(task.model, "concordance")),
        "integrated_brier": float(scores.value(task.model, "integrated_brier")),
        "selectivity": interpretability.selectivity,
        "cancellation": interpretability.cancellation,
    }
