"""Refit a model on samples of its cohort, for internal validation and for uncertainty bands."""

import math
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs

from yatsurv_core.arguments import check_choice, check_count
from yatsurv_core.cohorts import Cohort
from yatsurv_core.exceptions import InputError, UnsupportedDesignError
from yatsurv_core.models import Refitter, SurvivalModel, fit_resamples, match_causes, recalibrate_model
from yatsurv_core.models.predictors import (
    Predictor,
    can_refit,
    fit_any,
    make_predictor,
    select_fitted_columns,
)
from yatsurv_core.models.predictors.inspection import get_fitted_state
from yatsurv_core.runtime import Progress, ignore_progress
from yatsurv_core.survival import CLUSTERS, MAX_LABELLED_CLUSTERS, Outcome

from .checks import prepare_predictor
from .refits import FOLD_COUNT, METHODS, MIN_BAND_REFITS, Method, Refits, select_training_rows

# Harrell's bootstrap is optimistically biased for a model that can fit noise. With fewer events even Cox can.
_MIN_EVENTS_PER_TERM = 10
# Optimism and its noise both fall as a cohort grows, while each refit costs more. This total over all refits
# gives 200 refits up to 2,000 patients, and one round of folds above 20,000.
_REFIT_ROW_BUDGET = 400_000
_MAX_DEFAULT_REFITS = 200
# A worker takes about three seconds to import its libraries, so workers pay only for about eight seconds of
# fitting. These are the rows, over all refits, that take that long: for an unpenalised regression or an update,
# and for any other model, whose fit costs about as much on fewer than `_MIN_COST_ROWS` rows as on that many.
_MIN_PARALLEL_REGRESSION_ROWS = 2_000_000
_MIN_PARALLEL_ROWS = 30_000
_MIN_COST_ROWS = 750


def refit(
    model: Any,
    cohort: Cohort,
    n_refits: int = 200,
    *,
    method: Method = "bootstrap",
    random_state: int = 0,
    n_jobs: int | None = -1,
    progress: Progress = ignore_progress,
) -> Refits:
    """Repeat a model's whole fit on samples of its training cohort. Edits made after training are not repeated.

    Parameters
    ----------
    model : any model that can be fitted again
        Trained on ``cohort``, updated on it, or not yet fitted. An instance of your own class that does not
        derive from scikit-learn's ``BaseEstimator`` has no fitted state to read, so a copy is fitted to ``cohort``.
    cohort : Cohort
        The patients to resample.
    n_refits : int
        For ``"folds"``, rounded up to whole rounds of ten. ``"clusters"`` makes one for each cluster.
    method : {"bootstrap", "folds", "clusters"}
        Bands need ``"bootstrap"``. Clusters stay whole in all three.
    random_state : int
        Seeds the samples.
    n_jobs : int
        Worker processes, when called from the main thread; -1 is one per core, unless the refits are too few
        and small to pay for starting them. The results are the same.
    progress : function of (done, total)
        Called after each refit.

    Returns
    -------
    Refits

    Examples
    --------
    >>> from yatsurv_core import CoxSurvival, load_cohort
    >>> cohort = load_cohort("gbsg2")
    >>> low, high = refit(CoxSurvival(), cohort, 50).survival_interval(cohort.X[:3], [365, 1825])
    >>> low.shape
    (3, 2)
    """
    check_choice("method", method, METHODS)
    check_count("n_refits", n_refits)
    source, original = prepare_refit_source(model, cohort)
    sample_count = _count_samples(cohort.outcome, method, n_refits)
    updates_only = original.classify_overlap(cohort) == "baseline"
    is_regression = updates_only or original.term_count is not None
    fits = fit_resamples(
        _make_fit_function(source, cohort, updates_only=updates_only),
        partial(select_training_rows, cohort.outcome, method, seed=random_state),
        sample_count,
        n_workers=_count_workers(n_jobs, sample_count, len(cohort), is_regression=is_regression),
        progress=progress,
    )
    if 2 * len(fits.models) <= sample_count:
        raise InputError(
            f"Most refits failed, so this cohort is too small to validate in this way. {fits.last_error}"
        )
    return Refits(original, cohort, method, fits.models, sample_count, random_state, updates_only)


def refit_comparator(refits: Refits, comparator: SurvivalModel, method: Method, progress: Progress) -> Refits:
    """Return refits of ``comparator`` with the count and seed of ``refits``, cached for other horizons."""
    # Fitting the same object again gives it a new encoder.
    key = (comparator, comparator.encoder_)
    if key not in refits.comparator_cache:
        refits.comparator_cache[key] = refit(
            comparator,
            refits.cohort,
            refits.count,
            method=method,
            random_state=refits.random_state,
            progress=progress,
        )
    return refits.comparator_cache[key]


def prepare_refit_source(model: Any, cohort: Cohort) -> tuple[Any, Predictor]:
    """Return the estimator to refit, and its fit to all of ``cohort``, which is made now unless known to exist."""
    source = model
    if isinstance(model, Predictor):
        source = model.get_estimator() or model
    if not can_refit(source):
        raise UnsupportedDesignError(
            "A function, a frozen model or a column of predictions cannot be fitted again."
        )
    if not get_fitted_state(source):
        return source, fit_any(source, cohort)
    if isinstance(source, SurvivalModel):
        source = match_causes(source, cohort)
    original = make_predictor(source, cohort.X)
    overlap = original.classify_overlap(cohort)
    if original.provenance and overlap not in ("all", "baseline"):
        quantity = {"none": "None", "part": "Only some", "unknown": "Not all"}[overlap]
        raise InputError(
            f"{quantity} of these patients trained this model, and refits must start from the same ones. "
            "Give its training cohort, or an unfitted model."
        )
    if mismatch := describe_training_mismatch(original, cohort):
        raise InputError(
            f"{mismatch}, so refits would be of another model. Give its own cohort, or an unfitted model."
        )
    return source, original


def describe_training_mismatch(original: Predictor, cohort: Cohort) -> str:
    """Describe why training on ``cohort`` would not reproduce ``original``, or return "" if it would."""
    outcome = cohort.outcome
    if original.provenance is None or original.training is None:
        ignores_competing = outcome.has_competing_events and not original.has_competing_risks
        return "This model ignores the competing event" if ignores_competing else ""
    if original.classify_overlap(cohort) != "all":
        return ""
    baseline_rows = original.training.baseline_rows
    if original.provenance.updates and baseline_rows and baseline_rows.digest != original.training.digest:
        return "This model has since been updated on other patients"
    differences = sorted((set(original.design) ^ set(outcome.design)) - {CLUSTERS})
    return f"This model's fit and this cohort differ in {' and '.join(differences)}" if differences else ""


def choose_refit_count(patient_count: int) -> int:
    """Return the default number of refits for a cohort of this size: from 10 to 200, in whole rounds of folds."""
    round_count = _REFIT_ROW_BUDGET // patient_count // FOLD_COUNT
    return int(np.clip(round_count * FOLD_COUNT, FOLD_COUNT, _MAX_DEFAULT_REFITS))


def select_validation_method(model: Any, cohort: Cohort) -> Method:
    """Select Harrell's bootstrap for an unpenalised regression with ample events, and otherwise repeated folds."""
    _, original = prepare_refit_source(model, cohort)
    if not original.term_count or original.classify_overlap(cohort) != "all":
        return "folds"
    return "bootstrap" if cohort.event.sum() >= _MIN_EVENTS_PER_TERM * original.term_count else "folds"


def resolve_refits(
    model: Any, cohort: Cohort, internal: Any, n_refits: int, seed: int, progress: Progress
) -> Refits:
    """Return the refits that ``validate``'s argument ``internal`` specifies."""
    if isinstance(internal, Refits):
        internal.check_origin(model, cohort)
        return internal
    method = select_validation_method(model, cohort) if internal in (True, "auto") else internal
    return refit(model, cohort, n_refits, method=method, random_state=seed, progress=progress)


def make_development_refits(
    model: Any,
    cohort: Cohort,
    horizons: list[float],
    method: str,
    n_refits: int,
    *,
    is_requested: bool = False,
    bands: bool = True,
    progress: Progress = ignore_progress,
) -> tuple[Refits | None, Refits | None]:
    """Return refits for ``validate``, and bootstrap refits for ``bands``, which are the same where possible.

    Unless ``is_requested``, there are none for a model that was not trained or updated on these patients.
    Each horizon is checked before any fit.
    """
    predictor = prepare_predictor(model, cohort, horizons[0])
    for horizon in horizons[1:]:
        prepare_predictor(model, cohort, horizon)
    if method == "none" or not (is_requested or _is_developed_on(predictor, cohort)):
        return None, None
    refits = resolve_refits(model, cohort, method, n_refits, 0, progress)
    if not (bands and has_bands(refits, n_refits)):
        return refits, None
    return refits, ensure_bootstrap_refits(model, refits, n_refits, progress)


def has_bands(refits: Refits, n_refits: int) -> bool:
    """Return whether ``n_refits`` bootstrap refits would give bands for this model's probabilities."""
    return n_refits >= MIN_BAND_REFITS and refits.original.has_curves and not refits.updates_only


def ensure_bootstrap_refits(
    model: Any, refits: Refits, n_refits: int, progress: Progress = ignore_progress
) -> Refits:
    """Return ``refits`` if they are on bootstrap samples, and otherwise new refits that are."""
    if refits.method == "bootstrap":
        return refits
    return refit(model, refits.cohort, n_refits, progress=progress)


def _is_developed_on(predictor: Predictor, cohort: Cohort) -> bool:
    return (
        predictor.provenance is not None
        and predictor.classify_overlap(cohort) in ("all", "baseline")
        and not describe_training_mismatch(predictor, cohort)
    )


def _make_fit_function(
    source: Any, cohort: Cohort, *, updates_only: bool
) -> Callable[[np.ndarray, int], Any]:
    """Return a function of row indices and a seed that repeats the fit, or the last update, of ``source``."""
    if updates_only:
        updates = source.provenance_.updates
        slope = bool(updates and updates[-1].slopes)
        return lambda rows, _: recalibrate_model(source, cohort.subset(rows), slope=slope)
    if isinstance(source, SurvivalModel):
        return Refitter(source, select_fitted_columns(source, cohort).X, cohort.outcome).fit_sample
    return lambda rows, seed: fit_any(source, cohort.subset(rows), seed)


def _count_workers(n_jobs: int | None, sample_count: int, row_count: int, *, is_regression: bool) -> int:
    # A background thread belongs to a program, such as the dashboard, that needs the other cores.
    if threading.current_thread() is not threading.main_thread():
        return 1
    if is_regression:
        is_small = sample_count * row_count < _MIN_PARALLEL_REGRESSION_ROWS
    else:
        is_small = sample_count * max(row_count, _MIN_COST_ROWS) < _MIN_PARALLEL_ROWS
    return 1 if n_jobs == -1 and is_small else int(effective_n_jobs(n_jobs))


def _count_samples(outcome: Outcome, method: Method, n_refits: int) -> int:
    if method == "bootstrap":
        return n_refits
    if method == "folds":
        return math.ceil(n_refits / FOLD_COUNT) * FOLD_COUNT
    if not outcome.clusters:
        raise InputError(
            f"To leave out one centre at a time, name a cluster column with 2 to {MAX_LABELLED_CLUSTERS} levels."
        )
    if outcome.stratum is not None:
        centres_per_stratum = pd.Series(outcome.resampling_units).groupby(outcome.stratum).nunique()
        if (centres_per_stratum == 1).any():
            raise InputError(
                "A centre that is its own stratum has no baseline hazard once left out. Do not stratify by it."
            )
    return int(outcome.resampling_units.max()) + 1
