"""Newton's method for ``|f|^2 / 2 + loss(f + intercept)``.

Each step is found by conjugate gradients, preconditioned with the kernel ridge regression that has the
loss's diagonal as its weights. For the regression loss that is the step itself; for the ranking loss it
is close. Parameter vectors are coefficients followed by the intercept.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .loss import Loss, Quadratic
from .spaces import Space

# These three make an ill-conditioned fit stop and report that it has not converged.
_MAX_NEWTON_STEPS = 200
_MAX_CG_ITERATIONS = 25
_MAX_FAILED_STEPS = 12
# Sixty halvings exhaust float64.
_MAX_BISECTIONS = 60
# The preconditioner is the main cost, so it is reused until its weights have changed by this fraction.
_MAX_DIAGONAL_CHANGE = 0.15


@dataclass(frozen=True, eq=False)
class Solution:
    coefficients: np.ndarray
    intercept: float
    objective: float
    converged: bool


@dataclass(frozen=True, eq=False)
class _Vector:
    """Parameters with two linear images: their ``scores``, and the ``dual`` that inner products are taken with."""

    parameters: np.ndarray
    scores: np.ndarray
    dual: np.ndarray

    def add_scaled(self, other: _Vector, factor: float) -> _Vector:
        return _Vector(
            self.parameters + factor * other.parameters,
            self.scores + factor * other.scores,
            self.dual + factor * other.dual,
        )


@dataclass(frozen=True, eq=False)
class _Point:
    vector: _Vector
    quadratic: Quadratic
    objective: float


def minimise_objective(space: Space, loss: Loss, *, tolerance: float) -> Solution:
    """Take Newton steps until the predicted decrease is below ``tolerance`` times the objective.

    Full steps nearly always reach the minimum soonest, even if the objective rises at some of them. They can
    cycle, so after ``_MAX_FAILED_STEPS`` without improvement every step comes from a line search.
    """
    n_rows, n_coefficients = space.matrix.shape
    origin = _make_vector(space, np.zeros(n_coefficients), np.zeros(n_rows), loss.initial_intercept)
    point = _evaluate_point(loss, origin)
    best = point
    preconditioner_diagonal = point.quadratic.diagonal
    needs_preconditioner = True
    n_failed_steps = 0
    for _ in range(_MAX_NEWTON_STEPS):
        diagonal = point.quadratic.diagonal
        diagonal_change = np.abs(diagonal - preconditioner_diagonal).sum()
        if needs_preconditioner or diagonal_change > _MAX_DIAGONAL_CHANGE * diagonal.sum():
            preconditioner_diagonal = diagonal
            precondition = _make_preconditioner(space, diagonal)
        step, decrease, needs_preconditioner = _find_newton_step(
            space, point, precondition, tolerance * point.objective
        )
        if step is None:
            best = point
            break
        uses_line_search = n_failed_steps >= _MAX_FAILED_STEPS
        if uses_line_search:
            point = _run_line_search(loss, point, step)
        else:
            point = _evaluate_point(loss, point.vector.add_scaled(step, 1.0))
        if point.objective < best.objective:
            best = point
            continue
        if uses_line_search:
            break
        n_failed_steps += 1
        if n_failed_steps == _MAX_FAILED_STEPS:
            point = best
            needs_preconditioner = True
    intercept = float(best.vector.parameters[-1]) if loss.has_intercept else 0.0
    converged = bool(decrease <= max(tolerance, 1e-7) * best.objective + 1e-20)
    return Solution(best.vector.parameters[:-1], intercept, best.objective, converged)


def _evaluate_point(loss: Loss, vector: _Vector) -> _Point:
    quadratic = loss.compute_quadratic(vector.scores)
    return _Point(vector, quadratic, float(vector.parameters[:-1] @ vector.dual[:-1]) / 2 + quadratic.value)


def _make_vector(space: Space, coefficients: np.ndarray, scores: np.ndarray, intercept: float) -> _Vector:
    dual = np.concatenate([space.get_dual(coefficients, scores), [intercept]])
    return _Vector(np.concatenate([coefficients, [intercept]]), scores + intercept, dual)


def _compute_derivative(space: Space, vector: _Vector, score_derivative: np.ndarray) -> np.ndarray:
    """Add the penalty's derivative at ``vector`` to a derivative of the loss with respect to the scores."""
    coefficient_derivative = vector.parameters[:-1] + space.backpropagate_gradient(score_derivative)
    return np.concatenate([coefficient_derivative, [score_derivative.sum()]])


def _make_preconditioner(space: Space, diagonal: np.ndarray) -> Callable[[np.ndarray], _Vector]:
    """Factorise a weighted ridge regression, eliminating its unpenalised intercept by the Schur complement."""
    solve_ridge = space.make_ridge_solver(diagonal)
    offset = solve_ridge(space.backpropagate_gradient(diagonal))
    offset_scores = space.compute_scores(offset)
    schur_complement = max(float(diagonal @ (1 - offset_scores)), 1e-14 * float(diagonal.sum()))

    def precondition_residual(residual: np.ndarray) -> _Vector:
        coefficients = solve_ridge(residual[:-1])
        scores = space.compute_scores(coefficients)
        intercept = (residual[-1] - diagonal @ scores) / schur_complement if schur_complement else 0.0
        return _make_vector(
            space, coefficients - intercept * offset, scores - intercept * offset_scores, intercept
        )

    return precondition_residual


def _find_newton_step(
    space: Space, point: _Point, precondition: Callable[[np.ndarray], _Vector], min_decrease: float
) -> tuple[_Vector | None, float, bool]:
    """Return the step (None at the minimum), its predicted decrease, and whether conjugate gradients stalled."""
    residual = -_compute_derivative(space, point.vector, point.quadratic.gradient)
    direction = precondition(residual)
    decrease = float(residual @ direction.dual)
    if decrease <= min_decrease:
        return None, decrease, False
    squared_norm = decrease
    # The zero vector.
    step = direction.add_scaled(direction, -1.0)
    for _ in range(_MAX_CG_ITERATIONS):
        hessian_product = _compute_derivative(
            space, direction, point.quadratic.multiply_hessian(direction.scores)
        )
        curvature = float(hessian_product @ direction.dual)
        if curvature <= 0:
            break
        step_size = squared_norm / curvature
        step = step.add_scaled(direction, step_size)
        residual = residual - step_size * hessian_product
        preconditioned = precondition(residual)
        previous_squared_norm = squared_norm
        squared_norm = float(residual @ preconditioned.dual)
        if squared_norm <= max(1e-3 * decrease, min_decrease / 4):
            return step, decrease, False
        direction = preconditioned.add_scaled(direction, squared_norm / previous_squared_norm)
    return step, decrease, True


def _run_line_search(loss: Loss, start: _Point, step: _Vector) -> _Point:
    """Bisect for the minimum along ``step``. Stop just past it, so that the blocking hinge terms become active."""

    def compute_slope(point: _Point) -> float:
        return float(point.vector.parameters[:-1] @ step.dual[:-1] + point.quadratic.gradient @ step.scores)

    low = 0.0
    high = 1.0
    high_point = _evaluate_point(loss, start.vector.add_scaled(step, high))
    for _ in range(_MAX_BISECTIONS):
        if high_point.objective < start.objective and compute_slope(high_point) <= -0.1 * compute_slope(
            start
        ):
            break
        middle = (low + high) / 2
        point = _evaluate_point(loss, start.vector.add_scaled(step, middle))
        if compute_slope(point) < 0:
            low = middle
        else:
            high = middle
            high_point = point
    return high_point
