"""The Cox proportional-hazards model."""

import numpy as np
import pandas as pd

from yatsurv_core.arguments import check_choice
from yatsurv_core.cohorts import sample_row_indices
from yatsurv_core.exceptions import InputError
from yatsurv_core.preprocessing import Scaling
from yatsurv_core.serialization import schema
from yatsurv_core.survival import DESIGNS, FALLBACK_RIDGE, CoxFit, Outcome, Ties, fit_cox

from .abstract import FitContext
from .prediction_functions.base import ColumnSums
from .proportional import ProportionalHazardsModel

# Starting from a fit to this many rows of a very large cohort saves about two passes over all of it.
_PILOT_ROW_COUNT = 20_000


class LinearHazardsModel(ProportionalHazardsModel):
    """A log-risk that is linear in the encoded columns, with coefficients ``coef_``."""

    coef_: np.ndarray
    _prediction_budget = 2**22

    def _predict_risk(self, encoded: np.ndarray) -> np.ndarray:
        # einsum treats every row alike, so equal patients get exactly equal risks; BLAS does not promise that.
        return np.einsum("pc,c->p", encoded, self.coef_)

    def _predict_masked(
        self, background: np.ndarray, masked_rows: np.ndarray, masks: np.ndarray
    ) -> np.ndarray:
        return ((masked_rows * masks) @ self.coef_)[:, None] + (~masks * self.coef_) @ background.T

    def _make_column_sums(self) -> ColumnSums:
        return ColumnSums(self.coef_[:, None], np.zeros((len(self.coef_), 1)), np.asarray)

    def _deserialize_state(self, state: schema.Cox | schema.Coxnet) -> None:
        self.coef_ = state.coefficients.to_numpy(self.encoder_.width)


class CoxSurvival(LinearHazardsModel):
    """Cox regression on the covariates as given.

    Collinear columns get coefficient 0. If the unpenalised likelihood has no maximum, the fit
    takes a small ridge penalty. ``notes_`` reports both.

    Parameters
    ----------
    ties : {"efron", "breslow"}
        The approximation of the partial likelihood at tied event times.
    ridge : float
        Penalty ``ridge / 2 * |beta|^2`` on z-scored coefficients, against the summed log-likelihood.
    """

    _label = "Cox"
    _supported_designs = DESIGNS

    def __init__(self, *, ties: Ties = "efron", ridge: float = 0.0) -> None:
        self.ties = ties
        self.ridge = ridge

    @property
    def coefficients_(self) -> pd.Series:
        """Log hazard ratios per unit of each number, and for each level against the first."""
        return pd.Series(self.coef_ / self.encoder_.column_scales, index=self.encoder_.column_names)

    def _get_scaling(self) -> Scaling:
        return "zscore"

    def _is_penalised(self) -> bool:
        return self.ridge > 0

    def _get_ties(self) -> Ties:
        return self.ties

    def _check_settings(self) -> None:
        check_choice("ties", self.ties, ("efron", "breslow"))
        if not self.ridge >= 0:
            raise InputError(f"ridge must be at least 0, not {self.ridge!r}.")

    def _serialize_state(self) -> schema.Cox:
        return schema.Cox(schema.Array.from_values(self.coef_))

    def _fit_parameters(self, encoded: np.ndarray, outcome: Outcome, context: FitContext) -> None:
        order = self.encoder_.columns_by_width
        design = encoded.take(order, axis=1) if (np.diff(order) < 0).any() else encoded
        fit, notes = fit_cox_with_fallback(design, outcome, self.ties, self.ridge)
        if fit.aliased.any():
            names = ", ".join(np.array(self.encoder_.column_names)[order[fit.aliased]])
            notes += (f"Given coefficient 0, being constant or a combination of other columns: {names}.",)
        self.coef_ = fit.coefficients[np.argsort(order)]
        self.notes_ += notes
        self.baseline_ = self._estimate_baseline(outcome, self._predict_risk(encoded))


def fit_cox_with_fallback(
    design: np.ndarray, outcome: Outcome, ties: Ties, ridge: float = 0.0
) -> tuple[CoxFit, tuple[str, ...]]:
    """Return the Cox fit and its notes. If the likelihood has no maximum, add a small penalty and a note."""
    fallback_ridge = ridge + FALLBACK_RIDGE
    start = None
    if len(design) > 10 * _PILOT_ROW_COUNT:
        rows = sample_row_indices(len(design), _PILOT_ROW_COUNT)
        pilot = fit_cox(design[rows], outcome[rows], ties=ties, ridge=fallback_ridge)
        start = pilot.coefficients if pilot.converged else None
    if ridge > 0 or design.shape[1] < len(design):
        fit = fit_cox(design, outcome, ties=ties, ridge=ridge, start=start)
        if fit.converged:
            return fit, ()
    note = (
        f"Fitted with a ridge penalty of {fallback_ridge:g} on z-scores, because the plain fit does not "
        "converge: a level has no events, there are too few events for the covariates, or a value is an outlier."
    )
    return fit_cox(design, outcome, ties=ties, ridge=fallback_ridge), (note,)
