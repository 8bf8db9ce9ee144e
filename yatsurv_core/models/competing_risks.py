"""Competing risks for any model: one hazard per cause, combined into a cumulative incidence."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from yatsurv_core.runtime import make_batch_slices
from yatsurv_core.survival import Outcome
from yatsurv_core.survival.incidence import Hazard, compute_event_hazard, select_incidence_steps


class HazardModel(Protocol):
    """A fitted model of one cause: one of this library's, or the predictor of an external one."""

    def _make_hazard(self, rows: np.ndarray) -> Hazard: ...


@dataclass(frozen=True, eq=False)
class CauseSpecificHazards[Model: HazardModel]:
    """A model of each cause's hazard, fitted with the other causes as censoring (Prentice et al. 1978).

    Attributes
    ----------
    models : dict
        Cause -> its model, with the event of interest, cause 1, first. A cause with no event is absent.
    event_times : ndarray
        The sorted times at which any cause's hazard can step.
    """

    models: dict[int, Model]
    event_times: np.ndarray

    @classmethod
    def fit(cls, outcome: Outcome, fit_cause: Callable[[int, Outcome], Model]) -> Self:
        """Call ``fit_cause(cause, cause_outcome)`` for each cause that occurs in ``outcome``.

        In ``cause_outcome`` that cause is the event of interest. Cause 1 comes last, so that an estimator which
        fits it in place stays unfitted if another cause fails.
        """
        competing_models = {
            cause: fit_cause(cause, outcome.for_cause(cause))
            for cause in range(2, outcome.causes + 1)
            if (outcome.cause == cause).any()
        }
        models = {1: fit_cause(1, outcome), **competing_models}
        return cls(models, np.unique(outcome.time[outcome.cause > 0]))

    @property
    def competing_models(self) -> dict[int, Model]:
        """The models of every cause but the event of interest."""
        return {cause: model for cause, model in self.models.items() if cause != 1}

    def predict_hazard_between(
        self, rows: np.ndarray, start: np.ndarray | None, times: np.ndarray, batch_elements: int
    ) -> np.ndarray:
        """Return ``-log(1 - F)``, where ``F`` is the cumulative incidence of cause 1 from ``start`` to ``times``.

        ``times`` is shared, or has a row per patient. No batch has more than ``batch_elements`` hazard values.
        """
        steps = select_incidence_steps(self.event_times)
        hazard = np.empty((len(rows), times.shape[-1]))
        for batch in make_batch_slices(len(rows), batch_elements // len(steps)):
            cause_hazards = [model._make_hazard(rows[batch]) for model in self.models.values()]
            batch_times = times[batch] if times.ndim == 2 else times
            batch_start = None if start is None else start[batch]
            hazard[batch] = compute_event_hazard(cause_hazards, steps, batch_times, batch_start)
        return hazard
