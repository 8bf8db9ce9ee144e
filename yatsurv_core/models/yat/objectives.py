"""The two training objectives of the Yat network, each as a formula and as its analytic gradient.

An objective maps the kernel's activations and the readout coefficients to log-risks and a penalty. The loss on
those log-risks is computed in float64, outside the network: see ``models.cox_loss`` and
``compute_distillation_loss``.

Training calls ``forward``. ``evaluate_formula`` states the same function for autograd: the tests compare the two,
and a change to an objective starts there.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from .configuration import MIN_PATIENTS, DistillationConfig
from .kernel_gradient import KernelActivations


class ObjectiveGradient(NamedTuple):
    """The gradient of loss plus penalty with respect to an objective's inputs.

    ``peak_root`` (by ``|w_u|^2 + bias_u``) and ``log_epsilon`` hold only what does not pass through ``activations``.
    """

    activations: Tensor
    coefficients: Tensor
    peak_root: Tensor | float = 0.0
    log_epsilon: Tensor | float = 0.0


type ObjectiveBackward = Callable[[Tensor], ObjectiveGradient]
"""From the gradient of the loss with respect to the log-risks. Call it once."""


class Objective(Protocol):
    """The readout of the network, and any penalty on it. ``coefficients`` has shape ``(K,)``."""

    def evaluate_formula(self, activations: KernelActivations, coefficients: Tensor) -> tuple[Tensor, Tensor]:
        """Return the log-risks and the penalty, differentiable by autograd."""

    def forward(
        self, activations: KernelActivations, coefficients: Tensor
    ) -> tuple[Tensor, ObjectiveBackward]:
        """Return the log-risks, and the function that computes the gradient."""


class CoxObjective:
    """Maximum partial likelihood, for the default teacher and the published recipe.

    With the log-risk ``h(x) = sum_u a_u phi_u(x)`` and the risk set ``R_i`` of event ``i``, minimise

        -sum_i [h(x_i) - log sum_{j in R_i} exp h(x_j)]

    with the schedule's rule for ties and event weights.
    """

    def evaluate_formula(self, activations: KernelActivations, coefficients: Tensor) -> tuple[Tensor, Tensor]:
        return coefficients @ activations.values, coefficients.new_zeros(())

    def forward(
        self, activations: KernelActivations, coefficients: Tensor
    ) -> tuple[Tensor, ObjectiveBackward]:
        def backward(grad_risk: Tensor) -> ObjectiveGradient:
            return ObjectiveGradient(coefficients.outer(grad_risk), activations.values @ grad_risk)

        return coefficients @ activations.values, backward


class DistillationObjective:
    """Knowledge distillation: fit the teacher's standardised log-risk ``z`` with selective terms.

    Each term is ``t_u(x) = c_u (phi_u(x) - mean phi_u) / std phi_u`` over the batch, and ``h = sum_u t_u``. Minimise

        var(h - z)
        - sum_u (selectivity / K + weighted_selectivity * s_u / sum_v s_v) * log S_u
        + term_variance * sum_u c_u^2
        + term_size * sum_u s_u^2
        + overshoot * mean_u (c_u / std phi_u * max(phi_u(w_u) - max_x phi_u(x), 0))^2

    ``s_u`` is the mean of ``|t_u|``, and is held constant in the reward's weights. The selectivity ``S_u`` is the
    mean of ``|t_u|`` among the patients nearest to ``u`` over its mean among the rest. Both groups are smoothed
    with pseudo-counts, so that an empty one gives ``S_u = 1``.
    """

    def __init__(self, config: DistillationConfig) -> None:
        self._config = config

    def evaluate_formula(self, activations: KernelActivations, coefficients: Tensor) -> tuple[Tensor, Tensor]:
        config = self._config
        _, _, bias, epsilon = activations.parameters
        centred = activations.values - activations.values.mean(dim=1, keepdim=True)
        weights = coefficients / centred.std(dim=1, correction=0)

        distances = activations.denominators - epsilon
        is_near = distances == distances.amin(dim=0)
        magnitudes = centred.abs()
        far_sums = (magnitudes * ~is_near).sum(dim=1)
        far_means = (far_sums + magnitudes.mean(dim=1)) / ((~is_near).sum(dim=1) + 1) + 1e-6
        near_sums = (magnitudes * is_near).sum(dim=1)
        selectivities = (near_sums / far_means + MIN_PATIENTS) / (is_near.sum(dim=1) + MIN_PATIENTS)
        sizes = weights.abs() * magnitudes.mean(dim=1)
        rewards = config.selectivity / len(sizes) + config.weighted_selectivity * sizes / sizes.sum()

        peaks = ((activations.centre_norms + bias) ** 2 / epsilon).view(-1)
        excess = (peaks - activations.values.amax(dim=1)).relu()

        penalty = (
            -rewards.detach() @ selectivities.log()
            + config.term_variance * coefficients.square().sum()
            + config.term_size * sizes.square().sum()
            + config.overshoot * (weights * excess).square().mean()
        )
        return weights @ centred, penalty

    def forward(
        self, activations: KernelActivations, coefficients: Tensor
    ) -> tuple[Tensor, ObjectiveBackward]:
        config = self._config
        _, _, bias, epsilon = activations.parameters
        coefficients = coefficients[:, None]
        centred = activations.values - activations.values.mean(dim=1, keepdim=True)
        prototype_count, patient_count = centred.shape
        inverse_stds = (_sum_rows(centred * centred) / patient_count + 1e-12).rsqrt_()
        weights = coefficients * inverse_stds

        def backward(grad_risk: Tensor) -> ObjectiveGradient:
            distances = activations.denominators - epsilon
            grad_centred, grad_weights = self._compute_selectivity_gradient(centred, distances, weights)

            maxima = activations.values.amax(dim=1, keepdim=True)
            peak_roots = activations.centre_norms + bias
            peaks = peak_roots * peak_roots / epsilon
            excess = (peaks - maxima).relu_()
            grad_overshoot = (2 * config.overshoot / prototype_count) * weights * excess
            grad_peaks = grad_overshoot * weights
            grad_weights.addcmul_(grad_overshoot, excess)

            grad_weights.addmm_(centred, grad_risk[:, None])
            grad_centred.addcmul_(weights, grad_risk)

            # Backpropagate through the division by the standard deviation, and then through the centring.
            grad_coefficients = grad_weights * inverse_stds
            grad_centred.addcmul_(
                centred, grad_coefficients * weights * inverse_stds, value=-1 / patient_count
            )
            grad_values = grad_centred.sub_(grad_centred.mean(dim=1, keepdim=True))

            # Tied maxima, as in a bootstrap sample, divide the gradient equally.
            is_maximum = _compute_equality_mask(activations.values, maxima)
            grad_values.addcmul_(is_maximum, grad_peaks / _sum_rows(is_maximum), value=-1)
            grad_coefficients.add_(coefficients, alpha=2 * config.term_variance)
            return ObjectiveGradient(
                grad_values,
                grad_coefficients.view(-1),
                peak_root=2 * grad_peaks * peak_roots / epsilon,
                log_epsilon=-grad_peaks * peaks,
            )

        return weights.view(-1) @ centred, backward

    def _compute_selectivity_gradient(
        self, centred: Tensor, distances: Tensor, weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the gradients of the rewards and the size penalty, by ``centred`` and by ``weights``."""
        config = self._config
        prototype_count, patient_count = centred.shape
        is_near = _compute_equality_mask(distances, distances.amin(dim=0))
        magnitudes = centred.abs()
        totals = _sum_rows(magnitudes)
        near_sums = _sum_rows(magnitudes.mul_(is_near))
        far_counts = patient_count + 1 - _sum_rows(is_near)
        far_means = (totals * (1 + 1 / patient_count) - near_sums) / far_counts + 1e-6
        signed_sizes = weights * totals / patient_count
        sizes = signed_sizes.abs()
        rewards = config.weighted_selectivity / (sizes.sum() + 1e-12) * sizes
        rewards += config.selectivity / prototype_count

        near_gains = rewards / near_sums.add(far_means, alpha=MIN_PATIENTS)
        grad_far_sums = near_gains * near_sums / (far_means * far_counts)
        grad_weighted_totals = (2 * config.term_size / patient_count) * signed_sizes
        grad_totals = (grad_weighted_totals * weights).add_(grad_far_sums, alpha=1 + 1 / patient_count)
        grad_magnitudes = torch.addcmul(grad_totals, is_near, near_gains + grad_far_sums, value=-1)
        return grad_magnitudes.mul_(centred.sign()), grad_weighted_totals * totals


def compute_distillation_loss(
    target: np.ndarray, sample_weight: np.ndarray, risk: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the weighted ``var(risk - target)`` and its gradient. The baseline hazard absorbs the mean error."""
    fractions = sample_weight / sample_weight.sum()
    errors = risk - target
    errors -= fractions @ errors
    return float(fractions @ errors**2), 2 * fractions * errors


def _sum_rows(values: Tensor) -> Tensor:
    return values.sum(dim=1, keepdim=True)


def _compute_equality_mask(values: Tensor, other: Tensor) -> Tensor:
    """Return ``values == other`` as floats, which are much faster to sum and multiply than booleans."""
    return torch.eq(values, other, out=torch.empty_like(values))
