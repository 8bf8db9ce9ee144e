"""Elastic-net Cox regression, with the penalty and its L1 ratio chosen by cross-validation."""

import threading
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from sksurv.linear_model import CoxnetSurvivalAnalysis

from yatsurv_core.arguments import check_choice, check_count
from yatsurv_core.preprocessing import Scaling
from yatsurv_core.serialization import schema
from yatsurv_core.survival import CLUSTERS, COMPETING, Outcome, RiskSets, Ties, fit_cox, make_outcome

from .abstract import FitContext
from .cox import LinearHazardsModel

# From ridge to lasso. The ratio matters most near 0.
_L1_RATIOS = (0.0, 0.1, 0.5, 1.0)
# The likelihood is flat near the best penalty, so a coarse path is enough.
_PATH_LENGTH = 12
# With more rows the best penalty hardly shrinks anything.
_MAX_TUNING_ROWS = 20_000
# The solver makes three copies of its table and holds the GIL, so concurrent calls would only take more memory.
_solver_lock = threading.Lock()


class CoxnetSurvival(LinearHazardsModel):
    """Elastic-net Cox regression on the Yat model's preprocessing: a strong linear comparator.

    Each L1 ratio from ridge to lasso gets a path of penalties, and the pair with the best cross-validated
    partial likelihood (Verweij and van Houwelingen) is chosen. Tuning uses at most 20,000 rows.

    Parameters
    ----------
    recipe : {"tuned", "published"}
        ``"published"`` takes z-scores, an L1 ratio of 0.5, and the end of a path to 0.01 of the largest penalty.
    n_folds : int
        The number of cross-validation folds.
    random_state : int or None
        Seeds the folds.

    Attributes
    ----------
    l1_ratio_, alpha_ : float
        The chosen ratio and penalty, on glmnet's scale (against the log-likelihood per patient).
    """

    _label = "Coxnet"
    _supported_designs = (COMPETING, CLUSTERS)
    _supports_wide_tables = True

    def __init__(self, *, recipe: str = "tuned", n_folds: int = 5, random_state: int | None = 0) -> None:
        self.recipe = recipe
        self.n_folds = n_folds
        self.random_state = random_state

    def _serialize_state(self) -> schema.Coxnet:
        return schema.Coxnet(schema.Array.from_values(self.coef_), self.l1_ratio_, self.alpha_)

    def _deserialize_state(self, state: schema.Coxnet) -> None:  # type: ignore[override]
        super()._deserialize_state(state)
        self.l1_ratio_ = state.l1_ratio
        self.alpha_ = state.alpha

    def _get_scaling(self) -> Scaling:
        return "zscore" if self.recipe == "published" else "power"

    def _get_ties(self) -> Ties:
        return "breslow" if self.recipe == "published" else "efron"

    def _check_settings(self) -> None:
        check_choice("recipe", self.recipe, ("tuned", "published"))
        check_count("n_folds", self.n_folds, minimum=2)

    def _fit_parameters(self, encoded: np.ndarray, outcome: Outcome, context: FitContext) -> None:
        if self.recipe == "published":
            self.l1_ratio_ = 0.5
            solver = CoxnetSurvivalAnalysis(l1_ratio=self.l1_ratio_, alpha_min_ratio=0.01)
            solver.fit(encoded, make_outcome(outcome.time, outcome.event))
            self.alpha_ = float(solver.alphas_[-1])
            self.coef_ = solver.coef_[:, -1]
        else:
            untied_outcome = _break_ties(outcome, self._make_generator())
            self.l1_ratio_, alphas = self._tune_penalty(encoded, untied_outcome)
            self.alpha_ = float(alphas[-1])
            *_, self.coef_ = _fit_path(encoded, untied_outcome, self.l1_ratio_, alphas)
        self.baseline_ = self._estimate_baseline(outcome, self._predict_risk(encoded))

    def _tune_penalty(self, encoded: np.ndarray, outcome: Outcome) -> tuple[float, np.ndarray]:
        """Return the best L1 ratio, and the path of penalties that ends at the best one."""
        generator = self._make_generator()
        rows = generator.permutation(len(outcome))[:_MAX_TUNING_ROWS]
        sampled_fraction = len(rows) / len(outcome)
        encoded = encoded[rows]
        outcome = outcome[rows]
        risk_sets = RiskSets(outcome)
        folds = outcome.assign_folds(self.n_folds, generator)
        null_gradient = risk_sets.compute_value_and_gradient(np.zeros(len(outcome)))[1] @ encoded
        max_gradient = np.abs(null_gradient).max() / len(outcome)
        if outcome.event.sum() < 2 or max_gradient < 1e-12:
            return 0.0, np.ones(1)
        paths = [_make_penalties(l1_ratio, max_gradient, encoded.shape) for l1_ratio in _L1_RATIOS]
        scores = np.zeros((len(paths), _PATH_LENGTH))
        for fold in range(self.n_folds):
            is_training = folds != fold
            training_sets = RiskSets(outcome[is_training])
            for path_scores, l1_ratio, alphas in zip(scores, _L1_RATIOS, paths, strict=True):
                path = _fit_path(encoded[is_training], outcome[is_training], l1_ratio, alphas)
                risks = [encoded @ coefficients for coefficients in path]
                path_scores[: len(risks)] += [
                    risk_sets.compute_log_likelihood(risk)
                    - training_sets.compute_log_likelihood(risk[is_training])
                    for risk in risks
                ]
                path_scores[len(risks) :] = -np.inf
        ratio_index, alpha_index = np.unravel_index(np.nanargmax(scores), scores.shape)
        return _L1_RATIOS[ratio_index], paths[ratio_index][: alpha_index + 1] * sampled_fraction


def _break_ties(outcome: Outcome, generator: np.random.Generator) -> Outcome:
    """Put tied events in a random order. The solver has only Breslow's method, which shrinks effects under ties."""
    order = np.lexsort((generator.random(len(outcome)), ~outcome.event, outcome.time))
    return replace(outcome, time=np.argsort(order) + 1.0)


def _make_penalties(l1_ratio: float, max_gradient: float, shape: tuple[int, ...]) -> np.ndarray:
    """Return decreasing penalties. A lasso path starts with a covariate already active, so that it can rank."""
    row_count, column_count = shape
    if l1_ratio == 0:
        return np.geomspace(max(2000.0, 10.0 * column_count), 1.0, _PATH_LENGTH) / row_count
    end = 0.005 if row_count > 4 * column_count else 0.1
    return np.geomspace(0.6, end, _PATH_LENGTH) * max_gradient / l1_ratio


def _fit_path(
    encoded: np.ndarray, outcome: Outcome, l1_ratio: float, alphas: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield the coefficients for each of ``alphas``. The path ends early if the solver fails."""
    if l1_ratio == 0:
        coefficients = None
        for alpha in alphas:
            ridge = alpha * len(outcome)
            fit = fit_cox(encoded, outcome, ties="breslow", ridge=ridge, start=coefficients, tolerance=1e-2)
            coefficients = fit.coefficients
            yield coefficients
        return
    solver = CoxnetSurvivalAnalysis(l1_ratio=l1_ratio, alphas=alphas)
    try:
        with _solver_lock:
            solver.fit(encoded, make_outcome(outcome.time, outcome.event))
    except ArithmeticError:
        return
    yield from solver.coef_.T
