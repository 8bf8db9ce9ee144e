"""DeepSurv (Katzman et al. 2018): the black box of the same size as the Yat model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from yatsurv_core.arguments import check_count
from yatsurv_core.preprocessing import Scaling
from yatsurv_core.runtime import split_into_batches
from yatsurv_core.serialization import schema
from yatsurv_core.survival import DESIGNS, Outcome, Ties

from .abstract import FitContext
from .proportional import ProportionalHazardsModel
from .schedule import PUBLISHED_SCHEDULE, Schedule

if TYPE_CHECKING:
    import torch

    from .optimizer import Backward


# On a small cohort the validation likelihood peaks within a few dozen steps, and then only falls.
_DEFAULT_SCHEDULE = replace(
    PUBLISHED_SCHEDULE, ties="efron", select_by_concordance=False, check_every=5, early_stopping_checks=10
)
# The layers of a batch of this many rows stay in the CPU cache.
_ROW_BATCH_SIZE = 2048


class DeepSurv(ProportionalHazardsModel):
    """Two ReLU layers on z-scores, trained on the Cox loss.

    A fifth of the training rows is held out, and their partial likelihood chooses the learning rate and the step.

    Parameters
    ----------
    width : int
        The number of units in each layer.
    shuffle : bool
        Draw the validation rows at random. Otherwise they are the first rows, as in the published trial.
    as_published : bool
        Choose by concordance, and use Breslow's ties, as the published trial did. Concordance does not
        detect risks that are far too extreme, so the curves are then poorly calibrated.
    device : str
        The torch device to train on, such as ``"cuda"``. Prediction always runs on the CPU.
    random_state : int or None
        Seeds the initial weights and the validation split.

    Attributes
    ----------
    parameters_ : ndarray
        Each hidden layer's weights and then its biases, then the readout, concatenated.
    history_ : TrainingHistory
    """

    parameters_: np.ndarray
    _label = "DeepSurv"
    _supported_designs = DESIGNS

    def __init__(
        self,
        *,
        width: int = 24,
        shuffle: bool = True,
        as_published: bool = False,
        device: str = "cpu",
        random_state: int | None = 0,
    ) -> None:
        self.width = width
        self.shuffle = shuffle
        self.as_published = as_published
        self.device = device
        self.random_state = random_state

    def _predict_risk(self, encoded: np.ndarray) -> np.ndarray:
        risks = [
            _run_layers(self.parameters_, batch, self.width)[0]
            for batch in split_into_batches(encoded, _ROW_BATCH_SIZE)
        ]
        # BLAS can round equal rows differently, which would turn tied risks into ordered ones.
        return np.concatenate(risks).round(11)

    def _scale_risk(self, factor: float) -> None:
        hidden_parameters, readout = np.split(self.parameters_, [-self.width])
        self.parameters_ = np.append(hidden_parameters, factor * readout)

    def _serialize_state(self) -> schema.DeepSurv:
        return schema.DeepSurv(int(self.width), schema.Array.from_values(self.parameters_))

    def _deserialize_state(self, state: schema.DeepSurv) -> None:
        self.width = state.width
        self.parameters_ = state.parameters.to_numpy((self.encoder_.width + state.width + 3) * state.width)

    def _get_scaling(self) -> Scaling:
        return "zscore"

    def _make_schedule(self) -> Schedule:
        return replace(PUBLISHED_SCHEDULE if self.as_published else _DEFAULT_SCHEDULE, shuffle=self.shuffle)

    def _get_ties(self) -> Ties:
        return self._make_schedule().ties

    def _check_settings(self) -> None:
        check_count("width", self.width)

    def _fit_parameters(self, encoded: np.ndarray, outcome: Outcome, context: FitContext) -> None:
        # Only fitting needs torch, which is slow to import.
        from .cox_loss import train_on_cox_loss
        from .optimizer import to_tensor

        generator = self._make_generator()
        network = Perceptron(encoded.shape[1], self.width, generator, partial(to_tensor, device=self.device))
        self.parameters_, self.history_ = train_on_cox_loss(
            network, encoded, outcome, self._make_schedule(), generator
        )
        self.baseline_ = self._estimate_baseline(outcome, self._predict_risk(encoded))


class Perceptron:
    """DeepSurv's network for the training loop. It has no priors and no bounds."""

    def __init__(
        self,
        column_count: int,
        width: int,
        generator: np.random.Generator,
        to_tensor: Callable[[np.ndarray], torch.Tensor],
    ) -> None:
        blocks = []
        for fan_in, fan_out in pairwise((column_count, width, width)):
            blocks.append(generator.normal(0, fan_in**-0.5, fan_in * fan_out))
            blocks.append(np.zeros(fan_out))
        blocks.append(generator.normal(0, width**-0.5, width))
        self.initial_parameters = to_tensor(np.concatenate(blocks))
        self.prior_precision = 0 * self.initial_parameters
        self._width = width
        self._to_tensor = to_tensor

    def prepare_inputs(self, encoded: np.ndarray) -> torch.Tensor:
        return self._to_tensor(encoded)

    def forward(self, parameters: torch.Tensor, inputs: torch.Tensor) -> tuple[torch.Tensor, Backward]:
        import torch

        risk, layers = _run_layers(parameters, inputs, self._width)

        # Written by hand, because autograd's overhead is large for layers this small.
        def backward(grad_risk: torch.Tensor) -> torch.Tensor:
            _, _, last_output = layers[-1]
            gradients = [grad_risk @ last_output]
            grad_output = grad_risk.outer(parameters[-self._width :])
            for layer_input, weights, output in reversed(layers):
                grad_output *= output.sign()
                gradients.append(grad_output.sum(dim=0))
                gradients.append((layer_input.T @ grad_output).view(-1))
                if layer_input is not inputs:
                    grad_output = grad_output @ weights.T
            return torch.cat(gradients[::-1])

        return risk, backward

    def project_parameters(self, parameters: torch.Tensor, progress: float) -> None:
        pass


def _run_layers[Array: (np.ndarray, torch.Tensor)](
    parameters: Array, rows: Array, width: int
) -> tuple[Array, list[tuple[Array, Array, Array]]]:
    """Return the log-risks, and each hidden layer's input, weights and output."""
    layer_input: Any = rows
    layers = []
    for _ in range(2):
        weight_count = layer_input.shape[1] * width
        weights = parameters[:weight_count].reshape(-1, width)
        output: Any = layer_input @ weights
        output += parameters[weight_count : weight_count + width]
        output = np.maximum(output, 0) if isinstance(output, np.ndarray) else output.relu_()
        layers.append((layer_input, weights, output))
        parameters = parameters[weight_count + width :]
        layer_input = output
    return layer_input @ parameters, layers
