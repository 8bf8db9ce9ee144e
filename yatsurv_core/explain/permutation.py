"""Permutation importance: the increase in a model's loss when a variable is permuted."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from yatsurv_core.arguments import check_choice, check_count
from yatsurv_core.exceptions import InputError
from yatsurv_core.metrics import Scorer, divide_or_nan
from yatsurv_core.runtime import Progress, ignore_progress
from yatsurv_core.survival import Forecast
from yatsurv_core.tables import make_long_frame

from .explained_model import ExplainedModel, Variables, check_result_size, sample_by_weight

Loss = Literal["brier", "auc", "concordance"]
Kind = Literal["difference", "ratio", "raw"]
LOSS_LABELS = {"brier": "Brier score", "auc": "1 − AUC", "concordance": "1 − C"}

# Enough to separate the strong variables from the rest, and each variable costs one prediction of these rows.
_SCREENING_ROW_COUNT = 40
# For each loss, the scorer's integrated metric and its metric by time.
_LOSS_METRICS = {
    "brier": ("integrated_brier", "brier_by_time"),
    "auc": ("mean_auc", "auc_by_time"),
    "concordance": ("concordance", "concordance"),
}


@dataclass(frozen=True, eq=False)
class Importance:
    """The losses of a model with and without permuted variables.

    Attributes
    ----------
    variables : tuple
        The names of the permuted variables and groups.
    loss, kind
        As in ``Explainer.importance``.
    times : ndarray of shape (times,)
        One NaN if ``loss`` is ``"concordance"``.
    shuffled : ndarray of shape (variables, rounds, times)
        The loss after each permutation.
    intact : ndarray of shape (times,)
        The loss without permutation.
    integrated_shuffled, integrated_intact
        Their averages over time.
    rows, patients : int
        The number of patients used, and the number available.
    """

    variables: tuple[Hashable, ...]
    loss: Loss
    kind: Kind
    times: np.ndarray
    shuffled: np.ndarray
    intact: np.ndarray
    integrated_shuffled: np.ndarray
    integrated_intact: float
    rows: int
    patients: int

    @property
    def values(self) -> np.ndarray:
        """The importance, as ``kind`` defines it, with shape ``(variables, rounds, times)``."""
        return self._compare_losses(self.shuffled, self.intact)

    def summary(self) -> pd.DataFrame:
        """Return the mean, standard deviation and range of the integrated importance over the rounds.

        Returns
        -------
        DataFrame
            One row per variable, largest first, with columns importance, sd, low and high.
        """
        values = self._compare_losses(self.integrated_shuffled, np.asarray(self.integrated_intact))
        index = pd.Index(self.variables, name="variable", tupleize_cols=False)
        return pd.DataFrame(_summarise_rounds(values), index).sort_values(
            "importance", ascending=False, kind="stable"
        )

    def to_frame(self) -> pd.DataFrame:
        """Return the columns of ``summary`` for every variable and time."""
        return make_long_frame(
            {"variable": self.variables, "time": self.times}, **_summarise_rounds(self.values)
        )

    def _compare_losses(self, shuffled: np.ndarray, intact: np.ndarray) -> np.ndarray:
        if self.kind == "raw":
            return shuffled
        return shuffled - intact if self.kind == "difference" else divide_or_nan(shuffled, intact)


def compute_importance(
    explained: ExplainedModel,
    variables: Variables = None,
    *,
    groups: Mapping[str, Variables] | None = None,
    loss: Loss = "brier",
    kind: Kind = "difference",
    times: ArrayLike | None = None,
    n_rounds: int = 10,
    max_rows: int | None = 10_000,
    progress: Progress = ignore_progress,
) -> Importance:
    """Compute the loss after permuting each variable among the patients, who should be held out from training.

    Parameters
    ----------
    variables : name or list of names
        The variables to permute, one at a time. By default all, or none if ``groups`` is given.
    groups : mapping of name to variables
        Each group's variables are permuted together, so that their values stay paired.
    loss : {"brier", "auc", "concordance"}
        The Brier score, 1 - AUC (each at every time, and integrated) or 1 - C.
    kind : {"difference", "ratio", "raw"}
        The permuted loss minus the original loss, divided by it, or by itself.
    n_rounds : int
        The number of permutations. Within a round, every variable gets the same one.
    max_rows : int or None
        More patients than this are subsampled. None uses all.
    times, progress
        As ``Explainer`` describes.

    Returns
    -------
    Importance
    """
    check_choice("loss", loss, tuple(LOSS_LABELS))
    check_choice("kind", kind, ("difference", "ratio", "raw"))
    check_count("n_rounds", n_rounds)
    indices_by_name = _resolve_groups(explained, variables, groups)
    row_indices = explained.sample_indices(len(explained.X), max_rows)
    times, compute_loss = _make_loss_function(explained, loss, times, row_indices)
    rows = explained.predictor.encode(explained.X.iloc[row_indices])
    integrated_intact, intact = compute_loss(rows)
    if np.isnan(integrated_intact):
        raise InputError(
            f"{LOSS_LABELS[loss]} cannot be estimated from these patients at these times. It needs an event, "
            "and a patient followed for longer."
        )
    group_count = len(indices_by_name)
    shuffled = np.empty((group_count, n_rounds, len(times)))
    integrated_shuffled = np.empty((group_count, n_rounds))
    weight = explained.outcome[row_indices].weight
    generator = explained.make_generator()
    column_variables = explained.predictor.variable_indices
    group_columns = [
        np.flatnonzero(np.isin(column_variables, indices)) for indices in indices_by_name.values()
    ]
    for round_index in range(n_rounds):
        order = (
            generator.permutation(len(rows))
            if weight is None
            else sample_by_weight(weight, len(rows), generator)
        )
        for group_index, columns in enumerate(group_columns):
            original = rows[:, columns]
            rows[:, columns] = original[order]
            integrated_shuffled[group_index, round_index], shuffled[group_index, round_index] = compute_loss(
                rows
            )
            rows[:, columns] = original
            progress(round_index * group_count + group_index + 1, n_rounds * group_count)
    return Importance(
        variables=tuple(indices_by_name),
        loss=loss,
        kind=kind,
        times=times,
        shuffled=shuffled,
        intact=intact,
        integrated_shuffled=integrated_shuffled,
        integrated_intact=integrated_intact,
        rows=len(rows),
        patients=len(explained.X),
    )


def find_leading_variables(
    explained: ExplainedModel, count: int, *, progress: Progress = ignore_progress
) -> list[Hashable]:
    """Screen a wide table for the variables whose permutation changes the risk most. Outcomes are not used.

    Parameters
    ----------
    count : int
        The maximum number of covariates to return.
    progress : callable
        Called as ``progress(done, total)``.

    Returns
    -------
    list
        Up to ``count`` names, the strongest first, followed by any stratum and entry time, which affect only curves.
    """
    check_count("count", count)
    rows = explained.predictor.encode(explained.sample_patients(None, _SCREENING_ROW_COUNT))
    _, predict_risk = explained.make_prediction_function(None, "risk")
    original_risk = predict_risk(rows)
    permuted_rows = np.roll(rows, 1, axis=0)
    blocks = explained.predictor.blocks
    mean_changes = np.empty(len(blocks))
    for index, block in enumerate(blocks):
        original = rows[:, block].copy()
        rows[:, block] = permuted_rows[:, block]
        mean_changes[index] = np.abs(predict_risk(rows) - original_risk).mean()
        rows[:, block] = original
        progress(index + 1, len(blocks))
    names = explained.variables
    covariate_count = len(explained.predictor.covariate_names)
    order = np.argsort(-mean_changes[:covariate_count], kind="stable")
    return [names[index] for index in order[:count]] + names[covariate_count:]


def _resolve_groups(
    explained: ExplainedModel, variables: Variables, groups: Mapping[str, Variables] | None
) -> dict[Hashable, list[int]]:
    """Return the variable indices to permute together, by the name of the variable or group."""
    single_indices = [] if groups and variables is None else explained.get_variable_indices(variables)
    names = explained.variables
    indices_by_name: dict[Hashable, list[int]] = {names[index]: [index] for index in single_indices}
    for name, group in (groups or {}).items():
        if name in indices_by_name:
            raise InputError(f"The group '{name}' has the name of a variable. Rename it in groups.")
        indices_by_name[name] = explained.get_variable_indices(group)
    return indices_by_name


def _make_loss_function(
    explained: ExplainedModel, loss: Loss, times: ArrayLike | None, row_indices: np.ndarray
) -> tuple[np.ndarray, Callable[[np.ndarray], tuple[float, np.ndarray]]]:
    """Return the result's times, and a function from encoded rows to the integrated loss and the loss by time."""
    if loss == "brier" and not explained.has_curves:
        raise InputError(f"{explained.unavailable_reason.rstrip('.')}. Use loss='auc' or loss='concordance'.")
    time_grid = explained.check_times(times)
    check_result_size(len(row_indices) * len(time_grid), "Lower max_rows, or use fewer times.")
    uses_risk = loss == "concordance" or (loss == "auc" and explained.predictor.ranks_by_risk)
    if uses_risk:
        _, function = explained.make_prediction_function(time_grid, "risk")
    else:
        function = explained.predictor.make_hazard_function(time_grid)
    outcome = explained.outcome[row_indices]
    if loss == "concordance":
        scorer = Scorer(outcome.censor_competing_events(), time_grid[:0])
        result_times = np.array([np.nan])
    else:
        scorer = Scorer(outcome, time_grid)
        result_times = time_grid

    def compute_loss(rows: np.ndarray) -> tuple[float, np.ndarray]:
        predictions = function(rows)
        forecast = Forecast(time_grid, None if uses_risk else predictions, predictions[:, -1])
        integrated, by_time = scorer.compute_values(forecast, *_LOSS_METRICS[loss])
        if loss == "brier":
            return float(integrated), by_time
        return 1 - float(integrated), 1 - by_time

    return result_times, compute_loss


def _summarise_rounds(values: np.ndarray) -> dict[str, np.ndarray]:
    """Return the mean, standard deviation and range of ``values`` over the rounds, on axis 1."""
    mean = values.mean(axis=1)
    sd = values.std(axis=1, ddof=1) if values.shape[1] > 1 else np.full_like(mean, np.nan)
    return {"importance": mean, "sd": sd, "low": values.min(axis=1), "high": values.max(axis=1)}
