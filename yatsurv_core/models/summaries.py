"""Summarise each patient's survival curve in one number."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from yatsurv_core.arguments import check_number
from yatsurv_core.frames import Covariates, has_column_names, to_data_frame
from yatsurv_core.runtime import make_batch_slices

from .base import SurvivalModel
from .designs import check_conditioning_time
from .proportional import ProportionalHazardsModel
from .weibull import WeibullSurvival

type CurveSummary = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""A function of the interval edges, each patient's survival in each interval, and each patient's entry."""

# With more steps than this, a thousandth of follow-up is precise enough.
_MAX_STEPS = 4000
# 32 MB.
_BATCH_ELEMENTS = 2**22


def restricted_mean(
    model: SurvivalModel, X: Covariates, horizon: float, *, entry: ArrayLike | None = None
) -> np.ndarray:
    """Return the expected time free of any event, up to ``horizon``.

    Parameters
    ----------
    model : SurvivalModel
        A fitted model of this library.
    X : data frame
        The patients. Columns are matched by name.
    horizon : float
        The upper limit of the area under each curve, in the model's time unit.
    entry : number or array-like, optional
        The time already survived. The horizon and the result then count from there. A model fitted under delayed
        entry needs it, unless its curves start at 0.

    Returns
    -------
    ndarray of shape (patients,)
        NaN where the horizon is past the training follow-up, or ``entry`` is before the earliest supported one.
    """
    check_number("horizon", horizon, 0)

    def compute_area(edges: np.ndarray, survival: np.ndarray, start: np.ndarray) -> np.ndarray:
        widths = np.diff(edges.clip(start[:, None], start[:, None] + horizon))
        areas = np.where(widths > 0, survival * widths, 0).sum(axis=1)
        return np.where(start + horizon > edges[-1], np.nan, areas)

    return _summarise_curves(model, X, entry, compute_area)


def median_survival(model: SurvivalModel, X: Covariates, *, entry: ArrayLike | None = None) -> np.ndarray:
    """Return the first time at which survival is at most one half.

    Parameters
    ----------
    model, X, entry
        As in ``restricted_mean``.

    Returns
    -------
    ndarray of shape (patients,)
        NaN where survival stays above one half to the end of follow-up.
    """
    return _summarise_curves(model, X, entry, _find_median)


def _find_median(edges: np.ndarray, survival: np.ndarray, start: np.ndarray) -> np.ndarray:
    is_past_median = survival <= 0.5
    return np.where(is_past_median.any(axis=1), edges[is_past_median.argmax(axis=1)] - start, np.nan)


def _summarise_curves(
    model: SurvivalModel, X: Covariates, entry: ArrayLike | None, summary: CurveSummary
) -> np.ndarray:
    """Apply ``summary``. Each interval takes the survival at its midpoint, which is exact for a step function."""
    frame = to_data_frame(X)
    start = check_conditioning_time(entry, len(frame))
    values = np.empty(len(frame))
    for indices, edges in _group_by_edges(model, X):
        midpoints = (edges[:-1] + edges[1:]) / 2
        for batch in make_batch_slices(len(indices), _BATCH_ELEMENTS // len(edges)):
            rows = indices[batch]
            patients = frame.iloc[rows] if has_column_names(X) else frame.to_numpy()[rows]
            batch_start = None if start is None else start[rows]
            survival = model.predict_survival(patients, midpoints, given=batch_start)
            values[rows] = summary(
                edges, survival, np.zeros(len(rows)) if batch_start is None else batch_start
            )
    return values


def _group_by_edges(model: SurvivalModel, X: Covariates) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the row indices of each stratum, and the times at which its curves step.

    The end of follow-up comes twice, since a step there has no interval after it.
    """
    all_rows = np.arange(len(to_data_frame(X)))
    if isinstance(model, WeibullSurvival):
        # Its curves are smooth, and a short median needs the finer grid.
        yield all_rows, model.steps_[-1] * np.append(np.linspace(0, 1, _MAX_STEPS) ** 2, 1)
    elif isinstance(model, ProportionalHazardsModel) and model.strata_:
        for indices, baselines in model._group_by_stratum(model._encode_with_strata(X)):
            cause_steps = [[0.0, baseline.follow_up, *baseline.times] for baseline in baselines]
            yield indices, _thin_edges(np.unique(np.concatenate(cause_steps)))
    else:
        yield all_rows, _thin_edges(model.steps_)


def _thin_edges(steps: np.ndarray) -> np.ndarray:
    indices = np.unique(np.linspace(0, len(steps) - 1, _MAX_STEPS).astype(int))
    return np.append(steps[indices], steps[-1])
