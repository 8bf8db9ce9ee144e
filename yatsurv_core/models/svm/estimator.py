"""One kernel survival SVM."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from yatsurv_core.models.abstract import FitContext
from yatsurv_core.models.base import SurvivalModel
from yatsurv_core.preprocessing import Scaling
from yatsurv_core.runtime import limit_to_one_thread
from yatsurv_core.survival import BaselineHazard, Outcome

from .candidates import Alpha, Candidate, make_candidate
from .embedding import Embedding, make_embedding
from .expansion import Expansion, build_expansion
from .fitting import Fitter
from .kernels import KernelLike
from .link import fit_cox_link
from .loss import TIME_ZERO_NOTE
from .sampling import choose_landmarks, describe_landmarks

# An exact fit takes time cubic in the number of patients. One SVM can afford more than an ensemble.
_MAX_EXACT_SIZE = 3000
# Below rounding error: a single SVM is solved to the precision of float64.
_TOLERANCE = 1e-18
# Each fit then has four fifths of the patients, so its risks have nearly the variance of the full fit's.
_FOLD_COUNT = 5


class KernelSurvivalSVM(SurvivalModel):
    """The survival SVM of Pölsterl, Navab and Katouzian, solved to convergence.

    It minimises ``|f|^2 / 2 + alpha / 2 * (rank_ratio * ranking + (1 - rank_ratio) * regression)``.
    Regression is the squared error in log time, with an intercept; a censored patient counts only when
    the predicted time is too short. Ranking is a squared hinge on the pairs that Harrell's C compares.

    ``predict`` is always a risk, ``-f``: for regression, minus the predicted log time. Curves come from a Cox
    fit on cross-validated risks, which is made on first use.

    Parameters
    ----------
    kernel : {"linear", "rbf", "polynomial", "wavelet", "yat"}, function or Kernel
        See ``make_kernel`` for functions.
    gamma : float, optional
        Larger is more local, for every built-in kernel but the linear. By default 1 / encoded columns.
    degree, coef0 : optional
        Of the polynomial kernel; by default 3 and 1.
    kernel_params : mapping, optional
        Any other parameters of the kernel.
    alpha : float or "auto"
        The weight of the loss, so larger means less smoothing. ``"auto"`` chooses by cross-validation.
    rank_ratio : float
        0 for regression, 1 for ranking, or a mixture.
    preprocess : bool
        If false, numbers reach the kernel as they are, with missing values at the median, and categories as 0/1
        dummies. If true, they are transformed and scaled as in ``RandomMachines``.
    n_landmarks : int, optional
        Patients in the Nystroem approximation. By default the kernel is exact up to 3,000 patients.
    random_state : int, optional
        Chooses the landmarks and the folds for curves.

    Attributes
    ----------
    expansion_ : Expansion
        The risk. It holds rows of training patients.
    alpha_ : float
        ``alpha``, or the value chosen for ``"auto"``.
    objective_ : float
        The objective at the solution.
    converged_ : bool
        Whether the solver reached the minimum.
    """

    expansion_: Expansion
    alpha_: float
    objective_: float
    converged_: bool

    def __init__(
        self,
        kernel: KernelLike = "rbf",
        *,
        gamma: float | None = None,
        degree: int | None = None,
        coef0: float | None = None,
        kernel_params: Mapping[str, Any] | None = None,
        alpha: Alpha = 1.0,
        rank_ratio: float = 0.0,
        preprocess: bool = False,
        n_landmarks: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.alpha = alpha
        self.rank_ratio = rank_ratio
        self.preprocess = preprocess
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def to_candidate(self) -> Candidate:
        """Validate and return the kernel and loss. This is what ``RandomMachines`` takes from an SVM in its mix."""
        names = ("alpha", "rank_ratio", "kernel_params", "gamma", "degree", "coef0")
        return make_candidate(self.kernel, **{name: getattr(self, name) for name in names})

    def _predict_risk(self, encoded: np.ndarray) -> np.ndarray:
        return self.expansion_(encoded)

    def _predict_cumulative_hazard(self, encoded: np.ndarray, times: np.ndarray) -> np.ndarray:
        slope, baseline = self._lazy_link.slope_and_baseline
        return baseline.cumulative_hazard(slope * self._predict_risk(encoded), times)

    def _check_settings(self) -> None:
        self.to_candidate()

    def _get_scaling(self) -> Scaling:
        return "power" if self.preprocess else "none"

    def _fit_parameters(self, encoded: np.ndarray, outcome: Outcome, context: FitContext) -> None:
        n_rows, n_columns = encoded.shape
        candidate = self.to_candidate()
        generator = self._make_generator()
        landmarks = choose_landmarks(n_rows, self.n_landmarks, generator, max_exact_size=_MAX_EXACT_SIZE)
        embed_rows = partial(make_embedding, candidate.kernel, encoded, np.arange(n_columns), landmarks)
        embedding = embed_rows()
        fitter = Fitter(candidate, embedding, outcome).tune_strength(np.arange(n_rows), generator)
        solution = fitter.fit_sample(np.ones(n_rows), tolerance=_TOLERANCE)
        component = embedding.make_component(solution.coefficients, encoded)
        self.expansion_ = build_expansion(encoded, solution.intercept, [component]).scale_by(-1.0)
        self.alpha_ = fitter.compute_alpha(n_rows)
        self.objective_ = solution.objective
        self.converged_ = solution.converged
        mean_risk = -float(embedding.space.compute_scores(solution.coefficients).mean()) - solution.intercept
        row_order = outcome.make_stratified_order(generator)
        self._lazy_link = _LazyLink(candidate, embed_rows, outcome, fitter.strength, mean_risk, row_order)
        if embedding.landmarks is not None:
            self.notes_ += describe_landmarks(landmarks)
        if self.rank_ratio < 1 and (outcome.time == 0).any():
            self.notes_ += (TIME_ZERO_NOTE,)
        if not solution.converged:
            self.notes_ += ("The fit did not converge. Rescale the covariates, or lower alpha.",)


@dataclass(frozen=True, eq=False)
class _LazyLink:
    """The inputs for fitting the Cox link on first use. It recomputes the kernel matrix rather than storing it."""

    candidate: Candidate
    embed_rows: Callable[[], Embedding]
    outcome: Outcome
    strength: float
    mean_risk: float
    row_order: np.ndarray

    @cached_property
    def slope_and_baseline(self) -> tuple[float, BaselineHazard]:
        with limit_to_one_thread():
            fitter = Fitter(self.candidate, self.embed_rows(), self.outcome, self.strength)
            risk = fitter.predict_out_of_fold(self.row_order, _FOLD_COUNT) + self.mean_risk
        return fit_cox_link(risk, self.outcome)
