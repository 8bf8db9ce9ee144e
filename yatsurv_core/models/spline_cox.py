"""Cox regression with a restricted cubic spline of each continuous variable."""

import numpy as np

from yatsurv_core.preprocessing import (
    DisclosureControl,
    NumericVariable,
    Scaling,
    is_discrete,
    replace_private_quantile,
)
from yatsurv_core.serialization import schema
from yatsurv_core.survival import DESIGNS, Outcome, Ties
from yatsurv_core.survival.splines import KNOT_LEVELS, compute_spline_terms

from .abstract import FitContext
from .cox import fit_cox_with_fallback
from .proportional import ProportionalHazardsModel

# Harrell's rule of thumb for how many terms a cohort can support.
_MIN_EVENTS_PER_TERM = 15


class SplineCoxSurvival(ProportionalHazardsModel):
    """Cox regression with a restricted cubic spline of each continuous variable.

    Splines have four knots at Harrell's quantiles if that leaves 15 events per term, and otherwise three.
    A knot at a single patient's value moves halfway to the next value. Categories, and numbers with at most 12
    values, enter as in ``CoxSurvival``.

    Parameters
    ----------
    ties : {"efron", "breslow"}
        The approximation of the partial likelihood at tied event times.

    Attributes
    ----------
    knots_ : dict
        Encoded column -> its knots, as z-scores.
    coef_ : ndarray
        For the encoded columns, then for each one's non-linear terms.
    """

    _label = "Spline Cox"
    _supported_designs = DESIGNS

    def __init__(self, *, ties: Ties = "efron") -> None:
        self.ties = ties

    def _predict_risk(self, encoded: np.ndarray) -> np.ndarray:
        return np.einsum("pc,c->p", self._make_design_matrix(encoded), self.coef_)

    def _serialize_state(self) -> schema.SplineCox:
        knots = tuple((column, schema.Array.from_values(values)) for column, values in self.knots_.items())
        return schema.SplineCox(schema.Array.from_values(self.coef_), knots)

    def _deserialize_state(self, state: schema.SplineCox) -> None:
        self.knots_ = {column: knots.to_numpy(None) for column, knots in state.knots}
        width = self.encoder_.width
        for column, knots in self.knots_.items():
            is_valid = column < width and len(knots) > 2 and (np.diff(knots) > 0).all()
            schema.check_consistency(is_valid, "a spline's knots are out of order")
        nonlinear_count = sum(len(knots) - 2 for knots in self.knots_.values())
        self.coef_ = state.coefficients.to_numpy(width + nonlinear_count)

    def _get_scaling(self) -> Scaling:
        return "zscore"

    def _is_penalised(self) -> bool:
        return False

    def _get_ties(self) -> Ties:
        return self.ties

    def _make_design_matrix(self, encoded: np.ndarray) -> np.ndarray:
        nonlinear = [compute_spline_terms(encoded[:, column], knots) for column, knots in self.knots_.items()]
        return np.hstack([encoded, *nonlinear])

    def _fit_parameters(self, encoded: np.ndarray, outcome: Outcome, context: FitContext) -> None:
        continuous_columns = [
            block.start
            for variable, block in zip(self.encoder_.variables, self.encoder_.blocks, strict=True)
            if isinstance(variable, NumericVariable)
            and not variable.values
            and not is_discrete(np.unique(encoded[:, block.start]), len(encoded))
        ]
        four_knot_term_count = encoded.shape[1] + 2 * len(continuous_columns)
        knot_count = 4 if outcome.event.sum() >= _MIN_EVENTS_PER_TERM * four_knot_term_count else 3
        self.knots_ = {}
        for column in continuous_columns:
            knots = _select_knots(encoded[:, column], outcome, knot_count)
            if len(knots) > 2:
                self.knots_[column] = knots
        fit, notes = fit_cox_with_fallback(self._make_design_matrix(encoded), outcome, self.ties)
        self.coef_ = fit.coefficients
        self.notes_ += notes
        self.baseline_ = self._estimate_baseline(outcome, self._predict_risk(encoded))


def _select_knots(column: np.ndarray, outcome: Outcome, knot_count: int) -> np.ndarray:
    """Return the distinct knots of one encoded column, none of them at a single patient's value."""
    distinct = np.unique(column)
    private = DisclosureControl.from_outcome(outcome).find_private_numbers(column)
    quantiles = outcome.compute_quantiles(column, KNOT_LEVELS[knot_count])
    return np.unique([replace_private_quantile(quantile, distinct, private) for quantile in quantiles])
