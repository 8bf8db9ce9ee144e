"""One patient's log-risk under a Yat model, decomposed by prototype and by variable."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from yatsurv_core.exceptions import InputError
from yatsurv_core.frames import Covariates
from yatsurv_core.models.prediction_functions import NATIVE_BATCH_ELEMENTS, PredictionFunction
from yatsurv_core.models.yat import YatSurvival
from yatsurv_core.runtime import Progress, ignore_progress

from .explained_model import ExplainedModel
from .masked_prediction import MIN_COLUMN_SUMS_WIDTH
from .shapley import Method, compute_shapley_values


@dataclass(frozen=True, eq=False)
class PrototypeTable:
    """The Shapley values of each prototype's term.

    Attributes
    ----------
    values : DataFrame of shape (prototypes, variables)
        A row sums to that prototype's term minus its background mean, a column to that variable's Shapley value
        for the log-risk, and the table to ``risk - baseline``.
    standard_errors : DataFrame of the same shape, or None
        The sampling errors; None if the values are exact.
    risk, baseline : float
        The patient's log-risk, and the background's mean log-risk.
    background_rows : int
        The size of the background.
    """

    values: pd.DataFrame
    standard_errors: pd.DataFrame | None
    risk: float
    baseline: float
    background_rows: int

    def to_frame(self) -> pd.DataFrame:
        """Return the columns prototype, variable and value; and standard_error if the values are sampled."""
        columns = {"value": self.values.stack()}
        if self.standard_errors is not None:
            columns["standard_error"] = self.standard_errors.stack()
        return pd.DataFrame(columns).reset_index()


def compute_prototype_table(
    explained: ExplainedModel,
    patient: Covariates,
    *,
    background: Covariates | int = 100,
    method: Method = "auto",
    n_orderings: int = 800,
    progress: Progress = ignore_progress,
) -> PrototypeTable:
    """Compute the Shapley values of each prototype's term of a ``YatSurvival``.

    Parameters
    ----------
    patient : DataFrame of one row, or Series
        The patient to explain.
    background, method, n_orderings, progress
        As in ``survshap``.

    Returns
    -------
    PrototypeTable
    """
    model = explained.model
    if not isinstance(model, YatSurvival):
        raise InputError(
            "Only a Yat model is a sum over prototypes. For any other, use survshap(output='risk')."
        )
    row = explained.check_patient(patient)
    prototypes = model.bank_
    # The last columns of an encoded row may be a stratum and an entry time, which affect only the baseline hazard.
    width = model.encoder_.width
    function = PredictionFunction(
        lambda rows: prototypes.compute_terms(rows[:, :width]), len(prototypes), NATIVE_BATCH_ELEMENTS
    )
    can_use_sums = width == explained.predictor.width and width >= MIN_COLUMN_SUMS_WIDTH
    column_sums = model._make_column_sums() if can_use_sums else None
    attribution = compute_shapley_values(
        explained, function, row, background, method, n_orderings, progress, column_sums
    )

    def make_table(values: np.ndarray) -> pd.DataFrame:
        table = pd.DataFrame(values[0].T, columns=row.columns.rename("variable"))
        return table.iloc[:, : len(model.encoder_.names)].rename_axis("prototype")

    return PrototypeTable(
        values=make_table(attribution.values),
        standard_errors=None
        if attribution.standard_errors is None
        else make_table(attribution.standard_errors),
        risk=float(attribution.predictions.sum()),
        baseline=float(attribution.baseline.sum()),
        background_rows=attribution.background_rows,
    )
