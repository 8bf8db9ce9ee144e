"""SurvSHAP(t) (Krzyzinski et al. 2023)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from yatsurv_core.arguments import check_choice
from yatsurv_core.frames import Covariates
from yatsurv_core.metrics import integrate
from yatsurv_core.models.prediction_functions import Output
from yatsurv_core.runtime import Progress, ignore_progress
from yatsurv_core.tables import make_long_frame

from .explained_model import ExplainedModel
from .shapley import Attribution, Method, compute_shapley_values, select_column_sums

_SUMMARIES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "integral": integrate,
    "absolute_integral": lambda values, times: integrate(np.abs(values), times),
    "mean": lambda values, times: np.abs(values).mean(axis=0),
    "max": lambda values, times: np.abs(values).max(axis=0),
    "sum_of_squares": lambda values, times: np.square(values).sum(axis=0),
}


@dataclass(frozen=True, eq=False)
class SurvShap(Attribution):
    """Time-dependent Shapley values.

    ``values`` has shape ``(patients, variables, times)``, and sums over the variables to ``predictions - baseline``.
    ``standard_errors`` has the same shape, or is None if the values are exact. ``patients`` is the rows explained.
    If ``output`` is ``"risk"``, ``times`` is one NaN.
    """

    patients: pd.DataFrame
    times: np.ndarray
    output: Output

    @property
    def exact(self) -> bool:
        """Whether the values are exact and not sampled."""
        return self.standard_errors is None

    def summary(self, how: str = "integral") -> pd.DataFrame:
        """Aggregate the values over time, to one number per patient and variable.

        Parameters
        ----------
        how : str
            ``"integral"`` (signed) or ``"absolute_integral"``, both divided by the span of the times; the
            ``"mean"`` or ``"max"`` of the absolute values; or ``"sum_of_squares"``.

        Returns
        -------
        DataFrame
        """
        check_choice("how", how, tuple(_SUMMARIES))
        summaries = _SUMMARIES[how](np.moveaxis(self.values, -1, 0), self.times)
        return pd.DataFrame(summaries, self.patients.index, self.patients.columns)

    def importance(self, how: str = "absolute_integral") -> pd.Series:
        """Return the mean absolute ``summary`` over the patients, largest first.

        Parameters
        ----------
        how : str
            As in ``summary``.

        Returns
        -------
        Series
        """
        means = self.summary(how).abs().mean().sort_values(ascending=False, kind="stable")
        return means.rename("importance").rename_axis("variable")

    def to_frame(self) -> pd.DataFrame:
        """Return the columns patient, variable, time and value; and standard_error if the values are sampled."""
        axes = {"patient": self.patients.index, "variable": self.patients.columns, "time": self.times}
        errors = {} if self.standard_errors is None else {"standard_error": self.standard_errors}
        return make_long_frame(axes, value=self.values, **errors)


def compute_survshap(
    explained: ExplainedModel,
    patients: Covariates,
    *,
    times: ArrayLike | None = None,
    background: Covariates | int = 100,
    output: Output | None = None,
    method: Method = "auto",
    n_orderings: int = 800,
    progress: Progress = ignore_progress,
) -> SurvShap:
    """Attribute each patient's prediction, minus the background's mean prediction, to the variables.

    Parameters
    ----------
    patients : DataFrame, or a Series for one patient
        The patients to explain.
    background : DataFrame or int
        The rows that supply the values of masked variables, or the number to sample from ``X``.
    method : {"auto", "exact", "sampled"}
        ``"auto"`` is exact up to 10 variables, and beyond while the call needs at most 2^18 predictions
        (2^22 for this library's Cox and Yat models). Where predictions are costly, as under Random Machines,
        competing risks or strata, that limit is lower, and holds for any number of variables if there are several
        patients.
    n_orderings : int
        The number of permutations of the variables to sample per patient, rounded up to an even number of at
        least 4 per background row. The standard error covers this sampling, not the choice of background.
    times, output, progress
        As ``Explainer`` describes.

    Returns
    -------
    SurvShap
    """
    rows = explained.check_rows(patients, "patients")
    output = explained.check_output(output)
    times, function = explained.make_prediction_function(times, output)
    column_sums = select_column_sums(explained, function)
    attribution = compute_shapley_values(
        explained, function, rows, background, method, n_orderings, progress, column_sums
    )
    return SurvShap(**vars(attribution), patients=rows, times=times, output=output)
