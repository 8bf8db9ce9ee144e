"""Cox-Snell, martingale and deviance residuals."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from yatsurv_core.preprocessing import to_numbers
from yatsurv_core.runtime import Progress, ignore_progress
from yatsurv_core.survival import KaplanMeier, Outcome, kaplan_meier

from .explained_model import ExplainedModel


@dataclass(frozen=True, eq=False)
class Residuals:
    """The residuals of each patient of ``X``, in its order. A positive martingale residual is an early event."""

    patients: pd.Index
    time: np.ndarray
    event: np.ndarray
    cox_snell: np.ndarray
    martingale: np.ndarray
    deviance: np.ndarray
    notes: tuple[str, ...]
    outcome: Outcome

    def cox_snell_curve(self) -> KaplanMeier:
        """Return the Kaplan-Meier curve of the Cox-Snell residuals: ``exp(-residual)`` under a correct model."""
        outcome = self.outcome.to_time_since_entry()
        return kaplan_meier(replace(outcome, time=self.cox_snell, cause=self.event.view(np.int8)))

    def trend(self, against: pd.Series, kind: str = "martingale") -> pd.Series:
        """Return the mean residual in each decile of a numeric column.

        Parameters
        ----------
        against : Series
            One number per patient, in the order of ``patients``.
        kind : {"martingale", "deviance", "cox_snell"}
            The residual to average.

        Returns
        -------
        Series
            Indexed by the column's mean in each decile.
        """
        table = pd.DataFrame({"value": to_numbers(against), kind: getattr(self, kind)})
        weight = pd.Series(1.0 if self.outcome.weight is None else self.outcome.weight, table.index)
        decile = np.ceil(table["value"].rank(pct=True) * 10)
        means = table.mul(weight, axis=0).groupby(decile).sum().div(weight.groupby(decile).sum(), axis=0)
        return means.set_index("value")[kind]

    def to_frame(self) -> pd.DataFrame:
        """Return one row per patient, with the time, the event and the three residuals."""
        return pd.DataFrame(
            {
                "patient": self.patients.to_numpy(),
                "time": self.time,
                "event": self.event,
                "cox_snell": self.cox_snell,
                "martingale": self.martingale,
                "deviance": self.deviance,
            }
        )


def compute_residuals(explained: ExplainedModel, *, progress: Progress = ignore_progress) -> Residuals:
    """Compute residuals from each patient's cause-specific cumulative hazard between entry and observed time.

    Follow-up beyond the model's is censored where the model's ends. For an event with a predicted hazard of 0, the
    deviance uses half the smallest positive hazard, so that it is finite.

    Parameters
    ----------
    progress : callable
        Called as ``progress(done, total)``.

    Returns
    -------
    Residuals
    """
    # This raises InputError for a model without curves.
    explained.make_prediction_function(None, "cumulative_hazard")
    predictor = explained.base_predictor.to_cause_specific()
    outcome = explained.outcome.censor_competing_events()
    time = np.minimum(outcome.time, predictor.get_max_prediction_time(explained.X))
    is_beyond_follow_up = time < outcome.time
    event = outcome.event & ~is_beyond_follow_up
    rows = predictor.encode(predictor.select_columns(explained.X))
    hazard = predictor.predict_hazard_between(rows, outcome.entry, time[:, None])[:, 0]
    progress(1, 1)
    min_hazard = hazard[hazard > 0].min(initial=1 / len(time)) / 2
    martingale = event - hazard
    squared_deviance = -2 * (martingale + event * np.log(np.maximum(hazard, min_hazard)))
    deviance = np.sign(martingale) * np.sqrt(np.maximum(squared_deviance, 0))
    masks = {
        f"Censored at {predictor.follow_up:g}, where the model's follow-up ends": is_beyond_follow_up,
        "Events at a time when the model gives no hazard, whose deviance is a lower bound": event
        & (hazard == 0),
    }
    notes = tuple(f"{description}: {mask.sum():,}." for description, mask in masks.items() if mask.any())
    return Residuals(explained.X.index, time, event, hazard, martingale, deviance, notes, outcome)
