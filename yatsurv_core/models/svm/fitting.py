"""Fitting SVMs with one kernel and loss to samples of the same patients."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import LinAlgError

from yatsurv_core.exceptions import InputError
from yatsurv_core.metrics import Concordance
from yatsurv_core.survival import Outcome

from .candidates import Candidate
from .embedding import Embedding
from .loss import Loss, compute_log_times
from .sampling import MAX_SAMPLE_SIZE
from .solver import Solution, minimise_objective

DEFAULT_TOLERANCE = 1e-8

# About eightfold apart, from strongly penalised to nearly unpenalised.
_STRENGTHS = (0.2, 1.5, 12.0, 100.0)
# Enough to choose among so few, and each costs a fit per strength.
_TUNING_FOLD_COUNT = 3
_TUNING_TOLERANCE = 1e-5
# A smaller gain in concordance is within the noise of the folds, so the smoother fit is preferred.
_MIN_CONCORDANCE_GAIN = 0.005
# Above this alpha times variance, directions that the embedding drops as rounding error would affect the fit.
_MAX_SCALED_ALPHA = 1e13


def compute_scored_concordance(outcome: Outcome, risk: np.ndarray) -> float:
    """Compute Harrell's C among the patients whose risk is not NaN; NaN if no pair of them is comparable."""
    rows = np.flatnonzero(~np.isnan(risk))
    # Rounding restores the ties between equal patients, which a matrix product does not preserve.
    return Concordance(outcome[rows], risk[rows].astype(np.float32)).value


@dataclass(frozen=True, eq=False)
class Fitter:
    """Fits one candidate. ``strength``, roughly a signal-to-noise ratio, determines an alpha of ``"auto"``."""

    candidate: Candidate
    embedding: Embedding
    outcome: Outcome
    strength: float = _STRENGTHS[0]

    def compute_alpha(self, n_patients: float) -> float:
        """Resolve alpha. ``"auto"`` weights each event equally against the penalty for any kernel, loss and size."""
        if self.candidate.alpha != "auto":
            return self.candidate.alpha
        rank_ratio = self.candidate.rank_ratio
        variance = self.embedding.variance if self.embedding.variance > 1e-12 else 1.0
        return self.strength / (1 - rank_ratio + rank_ratio * n_patients) / variance

    def fit_sample(self, counts: np.ndarray, *, tolerance: float = DEFAULT_TOLERANCE) -> Solution:
        """Fit one SVM to the sample that contains each patient ``counts`` times."""
        rows = np.flatnonzero(counts)
        alpha = self.compute_alpha(float(counts.sum()))
        if self.embedding.landmarks is not None and alpha * self.embedding.variance > _MAX_SCALED_ALPHA:
            raise self._make_precision_error(alpha)
        loss = Loss(
            compute_log_times(self.outcome.time)[rows],
            self.outcome.event[rows],
            counts[rows].astype(np.float64),
            alpha=alpha,
            rank_ratio=self.candidate.rank_ratio,
        )
        full_space = self.embedding.space
        space = full_space if len(rows) == len(counts) else full_space.select_rows(rows)
        try:
            with np.errstate(over="raise", invalid="raise"):
                solution = minimise_objective(space, loss, tolerance=tolerance)
        except LinAlgError, FloatingPointError:
            raise self._make_precision_error(alpha) from None
        return replace(solution, coefficients=full_space.expand_coefficients(solution.coefficients, rows))

    def predict_out_of_fold(
        self, rows: np.ndarray, n_folds: int, *, tolerance: float = DEFAULT_TOLERANCE
    ) -> np.ndarray:
        """Cross-validate the risks of ``rows``, which are assigned to folds round-robin. Other rows get NaN.

        Each fit is centred on its mean over all patients, because a ranking is defined only up to a constant.
        """
        risk = np.full(len(self.outcome), np.nan)
        for fold in range(n_folds):
            test_rows = rows[fold::n_folds]
            counts = np.bincount(np.setdiff1d(rows, test_rows), minlength=len(risk))
            if self.outcome.event[counts > 0].any():
                solution = self.fit_sample(counts, tolerance=tolerance)
                scores = self.embedding.space.compute_scores(solution.coefficients)
                risk[test_rows] = scores.mean() - scores[test_rows]
        return risk

    def tune_strength(self, rows: np.ndarray, generator: np.random.Generator) -> Fitter:
        """Increase ``strength`` for as long as that clearly raises the cross-validated C on ``rows``."""
        if self.candidate.alpha != "auto":
            return self
        rows = generator.permutation(rows)[:MAX_SAMPLE_SIZE]
        rows = rows[self.outcome[rows].make_stratified_order(generator)]
        best_fitter = self
        best_score = None
        for strength in _STRENGTHS:
            fitter = replace(self, strength=strength)
            risk = fitter.predict_out_of_fold(rows, _TUNING_FOLD_COUNT, tolerance=_TUNING_TOLERANCE)
            score = compute_scored_concordance(self.outcome, risk)
            if best_score is not None and not score > best_score + _MIN_CONCORDANCE_GAIN:
                break
            best_fitter = fitter
            best_score = score
        return best_fitter

    def _make_precision_error(self, alpha: float) -> InputError:
        return InputError(
            f"Kernel {self.candidate.kernel} with alpha={alpha:g} is too large to solve in double precision. "
            "Rescale the covariates, or lower alpha."
        )
