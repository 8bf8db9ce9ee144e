"""The Yat kernel on a training batch, with its analytic gradient. Autograd is slower on tensors this small."""

from typing import NamedTuple

import torch
from torch import Tensor

from .kernel import evaluate_kernel


class KernelInputs(NamedTuple):
    """Encoded rows and their squares, shape ``(columns, patients)``: elementwise operations are fastest so."""

    columns: Tensor
    squared_columns: Tensor


class KernelParameters(NamedTuple):
    """``centres`` has shape ``(K, columns)``. ``bias`` and ``epsilon`` have ``(K, 1)``, or ``(1, 1)`` if shared."""

    centres: Tensor
    squared_relevance: Tensor
    bias: Tensor
    epsilon: Tensor


class KernelGradient(NamedTuple):
    """The gradient of a loss with respect to the kernel's parameters. ``bias`` and ``epsilon`` are ``(K, 1)``."""

    centres: Tensor
    log_relevance: Tensor
    bias: Tensor
    epsilon: Tensor


class KernelActivations:
    """The forward pass of the kernel.

    Attributes
    ----------
    parameters : KernelParameters
    values, denominators : Tensor of shape (K, patients)
        ``phi_u(x)`` and ``|x - w_u|^2 + epsilon_u``.
    centre_norms : Tensor of shape (K, 1)
        ``|w_u|^2``.
    """

    def __init__(self, inputs: KernelInputs, parameters: KernelParameters) -> None:
        self.parameters = parameters
        self._inputs = inputs
        self._weighted_centres = parameters.centres * parameters.squared_relevance
        self.centre_norms = (self._weighted_centres * parameters.centres).sum(dim=1, keepdim=True)
        self.values, self._ratios, self.denominators = evaluate_kernel(
            self._weighted_centres @ inputs.columns,
            parameters.squared_relevance @ inputs.squared_columns,
            self.centre_norms,
            parameters.bias,
            parameters.epsilon,
        )

    def compute_gradient(self, grad_values: Tensor, grad_centre_norms: Tensor | float) -> KernelGradient:
        """Backpropagate the gradients with respect to ``values`` and ``centre_norms``. Overwrite ``grad_values``.

        With ``r = (x . w + bias) / denominator``, the derivative of ``phi`` is ``2 r`` by the bias, ``-r^2`` by
        epsilon and by either squared norm, and ``2 (r + r^2)`` by the product ``x . w``.
        """
        centres = self.parameters.centres
        squared_relevance = self.parameters.squared_relevance
        linear_terms = grad_values.mul_(self._ratios)
        quadratic_terms = linear_terms * self._ratios
        grad_bias = 2 * linear_terms.sum(dim=1, keepdim=True)
        grad_epsilon = -quadratic_terms.sum(dim=1, keepdim=True)
        grad_norms = grad_epsilon + grad_centre_norms
        half_grad_products = linear_terms.add_(quadratic_terms)
        grad_weighted = torch.addmm(grad_norms * centres, half_grad_products, self._inputs.columns.T, alpha=2)
        grad_centres = (grad_weighted * squared_relevance).addcmul_(grad_norms, self._weighted_centres)
        grad_squared_relevance = (grad_weighted * centres).sum(dim=0)
        grad_squared_relevance -= self._inputs.squared_columns @ quadratic_terms.sum(dim=0)
        grad_log_relevance = 2 * squared_relevance * grad_squared_relevance
        return KernelGradient(grad_centres, grad_log_relevance, grad_bias, grad_epsilon)
