"""The Yat network: the parameters that the training loop optimises, under any objective and configuration."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from yatsurv_core.models.optimizer import Backward, to_tensor

from .configuration import NetworkConfig
from .kernel_gradient import KernelActivations, KernelInputs, KernelParameters
from .objectives import Objective, ObjectiveGradient
from .projection import CentreBounds
from .prototypes import PrototypeSet

# Until this fraction of the steps a centre may lie between levels, so that it can reach a better one. The other
# parameters adjust to the rounding in the remaining steps.
_ROUNDING_PROGRESS = 0.45


@dataclass(frozen=True, eq=False)
class InitialState:
    """The data-dependent starting point of training.

    Attributes
    ----------
    prototypes : PrototypeSet
    centre_bounds : CentreBounds
    readout_unit, readout_precision : ndarray of shape (K,)
        Each coefficient is its readout parameter times its unit. The prior on the parameter has this precision.
    precision_factors : (float, float, float)
        These multiply the configuration's centre, relevance and shape precisions.
    """

    prototypes: PrototypeSet
    centre_bounds: CentreBounds
    readout_unit: np.ndarray
    readout_precision: np.ndarray
    precision_factors: tuple[float, float, float] = (1.0, 1.0, 1.0)


class YatNetwork:
    """A flat parameter vector: the centres, the log relevance, the shapes (bias, then epsilon) and the readout.

    ``round_centres``, if passed, is called once during training with the current prototypes, and returns the centre
    bounds for the remaining steps.
    """

    def __init__(
        self,
        state: InitialState,
        config: NetworkConfig,
        objective: Objective,
        *,
        device: str,
        round_centres: Callable[[PrototypeSet], CentreBounds] | None = None,
    ) -> None:
        self._config = config
        self._objective = objective
        self._device = device
        self._round_centres = round_centres
        self._readout_unit = to_tensor(state.readout_unit, device)

        prototypes = state.prototypes
        shapes = np.array([prototypes.bias, prototypes.epsilon])
        shapes = np.log(np.expm1(shapes[:, :1])) if config.has_shared_shape else np.log(shapes)
        readout = prototypes.average_weights / state.readout_unit
        blocks = [prototypes.centres.ravel(), np.log(prototypes.relevance), shapes.ravel(), readout]
        self._block_sizes = [len(block) for block in blocks]
        self.initial_parameters = to_tensor(np.concatenate(blocks), device)

        precisions = [config.centre_precision, config.relevance_precision, config.shape_precision]
        kernel_precision = np.repeat(np.multiply(precisions, state.precision_factors), self._block_sizes[:3])
        self.prior_precision = to_tensor(np.append(kernel_precision, state.readout_precision), device)
        self._set_bounds(state.centre_bounds)

    def prepare_inputs(self, encoded: np.ndarray) -> KernelInputs:
        columns = to_tensor(encoded.T, self._device)
        return KernelInputs(columns, columns**2)

    def evaluate_formula(self, parameters: Tensor, inputs: KernelInputs) -> tuple[Tensor, Tensor]:
        """Return the log-risks and the objective's penalty, differentiable by autograd."""
        kernel_parameters, coefficients = self._unpack_parameters(parameters)
        return self._objective.evaluate_formula(KernelActivations(inputs, kernel_parameters), coefficients)

    def forward(self, parameters: Tensor, inputs: KernelInputs) -> tuple[Tensor, Backward]:
        kernel_parameters, coefficients = self._unpack_parameters(parameters)
        activations = KernelActivations(inputs, kernel_parameters)
        risk, objective_backward = self._objective.forward(activations, coefficients)

        def backward(grad_risk: Tensor) -> Tensor:
            return self._compute_gradient(activations, objective_backward(grad_risk))

        return risk, backward

    def project_parameters(self, parameters: Tensor, progress: float) -> None:
        if self._round_centres is not None and progress >= _ROUNDING_PROGRESS:
            self._set_bounds(self._round_centres(self.to_prototypes(parameters.cpu().numpy())))
            self._round_centres = None
        parameters.clamp_(self._lower_bounds, self._upper_bounds)

    def to_prototypes(self, parameters: np.ndarray) -> PrototypeSet:
        """Convert ``parameters`` to float64 prototypes, whose weights are the objective's coefficients."""
        kernel_parameters, coefficients = self._unpack_parameters(to_tensor(parameters, self._device))
        centres, squared_relevance, bias, epsilon, weights = (
            tensor.cpu().double().numpy() for tensor in (*kernel_parameters, coefficients)
        )
        ones = np.ones(len(weights))
        # Clipping in float64 puts discrete coordinates exactly on their levels.
        return PrototypeSet(
            centres=centres.clip(self._centre_bounds.low, self._centre_bounds.high),
            relevance=np.sqrt(squared_relevance),
            bias=bias[:, 0] * ones,
            epsilon=epsilon[:, 0] * ones,
            weights=weights[:, None],
        )

    def _set_bounds(self, centre_bounds: CentreBounds) -> None:
        config = self._config
        block_bounds = [config.log_relevance_bounds, config.shape_bounds, config.readout_bounds]
        lower_bounds, upper_bounds = np.repeat(block_bounds, self._block_sizes[1:], axis=0).T
        self._centre_bounds = centre_bounds
        self._lower_bounds = to_tensor(np.append(centre_bounds.low, lower_bounds), self._device)
        self._upper_bounds = to_tensor(np.append(centre_bounds.high, upper_bounds), self._device)

    def _unpack_parameters(self, parameters: Tensor) -> tuple[KernelParameters, Tensor]:
        centres, log_relevance, shapes, readout = parameters.split(self._block_sizes)
        shapes = softplus(shapes) if self._config.has_shared_shape else shapes.exp()
        bias, epsilon = shapes.view(2, -1, 1)
        squared_relevance = (2 * log_relevance).exp()
        kernel_parameters = KernelParameters(centres.view(len(readout), -1), squared_relevance, bias, epsilon)
        return kernel_parameters, readout * self._readout_unit

    def _compute_gradient(self, activations: KernelActivations, gradient: ObjectiveGradient) -> Tensor:
        """Backpropagate the objective's ``gradient`` to the flat parameters."""
        kernel_gradient = activations.compute_gradient(gradient.activations, gradient.peak_root)
        grad_bias = kernel_gradient.bias + gradient.peak_root
        _, _, bias, epsilon = activations.parameters
        if self._config.has_shared_shape:
            grad_epsilon = kernel_gradient.epsilon + gradient.log_epsilon / epsilon
            # The derivative of softplus, in terms of its value.
            derivatives = -(-torch.stack([bias, epsilon])).expm1()
            grad_shapes = torch.stack([grad_bias, grad_epsilon]).sum(dim=1, keepdim=True) * derivatives
        else:
            grad_log_epsilon = kernel_gradient.epsilon * epsilon + gradient.log_epsilon
            grad_shapes = torch.cat([grad_bias * bias, grad_log_epsilon])
        return torch.cat(
            [
                kernel_gradient.centres.view(-1),
                kernel_gradient.log_relevance,
                grad_shapes.view(-1),
                gradient.coefficients * self._readout_unit,
            ]
        )
