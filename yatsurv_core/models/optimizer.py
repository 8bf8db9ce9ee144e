"""The training loop of every Yat configuration and of DeepSurv."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch.optim.adamw import adamw

from yatsurv_core.exceptions import InputError

from .schedule import Schedule, TrainingHistory

type Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""From a batch's log-risks to the loss to record, and the gradient of the loss to minimise."""
type Backward = Callable[[torch.Tensor], torch.Tensor]
"""From the loss's gradient by the log-risks to its gradient by the parameters, penalties included. Call it once."""


class Network(Protocol):
    """A log-risk as a function of one flat parameter vector.

    ``prior_precision`` is that of a Gaussian prior around ``initial_parameters``.
    """

    initial_parameters: torch.Tensor
    prior_precision: torch.Tensor

    def prepare_inputs(self, encoded: np.ndarray) -> Any:
        """Convert encoded rows to the ``inputs`` of ``forward``."""

    def forward(self, parameters: torch.Tensor, inputs: Any) -> tuple[torch.Tensor, Backward]:
        """Return the log-risks, and the function that backpropagates from them."""

    def project_parameters(self, parameters: torch.Tensor, progress: float) -> None:
        """Move ``parameters`` to feasible values, in place. ``progress`` rises to 1 at the last step."""


class Batch(NamedTuple):
    """Encoded rows, and the loss on their log-risks."""

    encoded: np.ndarray
    loss: Loss


class ValidationSet(NamedTuple):
    """Encoded rows, and the function from their log-risks to a score to maximise and their concordance."""

    encoded: np.ndarray
    evaluate_risk: Callable[[np.ndarray], tuple[float, float]]


def train_network(
    network: Network,
    batches: Iterable[Batch],
    schedule: Schedule,
    validation: ValidationSet | None = None,
) -> tuple[np.ndarray, TrainingHistory]:
    """Minimise the loss by AdamW, taking ``batches`` in turn, and return the chosen parameters and the history.

    The checkpoint with the best ``validation`` score is chosen, or without validation the last finite one.
    Raise ``ArithmeticError`` if no checkpoint is finite.
    """
    learning_rates = schedule.learning_rates if validation else schedule.learning_rates[:1]
    checkpoints = []
    chosen = None
    best_score = -np.inf
    with _limit_torch_threads(), torch.inference_mode():
        prepared_batches = [(network.prepare_inputs(encoded), loss) for encoded, loss in batches]
        validation_inputs = network.prepare_inputs(validation.encoded) if validation else None
        for learning_rate in learning_rates:
            scores = []
            for step, loss, parameters in _run_steps(network, prepared_batches, schedule, learning_rate):
                score = np.nan
                concordance = np.nan
                if validation:
                    risk = network.forward(parameters, validation_inputs)[0]
                    score, concordance = validation.evaluate_risk(risk.cpu().numpy())
                checkpoints.append((learning_rate, step, loss, concordance))
                scores.append(score)
                # A NaN score passes this test, so without validation each checkpoint replaces the previous one.
                if not score <= best_score:
                    chosen = (parameters.cpu().numpy().astype(np.float64), learning_rate, step)
                    best_score = score
                if len(scores) - 1 - np.argmax(scores) >= schedule.early_stopping_checks:
                    break
    if chosen is None:
        raise ArithmeticError(f"Training diverged at every learning rate in {learning_rates}.")
    chosen_parameters, chosen_rate, chosen_step = chosen
    rates, steps, losses, concordances = map(np.array, zip(*checkpoints, strict=True))
    return chosen_parameters, TrainingHistory(rates, steps, losses, concordances, chosen_rate, chosen_step)


def to_tensor(values: np.ndarray, device: str) -> torch.Tensor:
    """Convert ``values`` to float32 on ``device``. Raise ``InputError`` if this machine lacks that device."""
    try:
        target = torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise InputError(
            f"The device {device!r} is not available. Use 'cpu', or install a build of torch for that GPU."
        ) from error
    return torch.from_numpy(np.array(values, dtype=np.float32, order="C")).to(target)


def _run_steps(
    network: Network, batches: Sequence[tuple[Any, Loss]], schedule: Schedule, learning_rate: float
) -> Iterator[tuple[int, float, torch.Tensor]]:
    """Yield the step, loss and parameters at each checkpoint, until the last step or divergence."""
    parameters = network.initial_parameters.clone()
    first_moment = torch.zeros_like(parameters)
    second_moment = torch.zeros_like(parameters)
    step_count = parameters.new_zeros(())
    for step, (inputs, compute_loss) in zip(range(1, schedule.steps + 1), itertools.cycle(batches)):
        risk, backward = network.forward(parameters, inputs)
        loss, grad_risk = compute_loss(risk.cpu().numpy())
        gradient = backward(torch.from_numpy(grad_risk).to(risk))
        gradient.addcmul_(network.prior_precision, parameters - network.initial_parameters)
        lr_factor = 0.5 + 0.5 * math.cos(math.pi * (step - 1) / schedule.steps) if schedule.anneal else 1.0
        # The functional form avoids importing torch's compiler, which takes longer than most fits.
        adamw(
            [parameters],
            [gradient],
            [first_moment],
            [second_moment],
            [],
            [step_count],
            lr=learning_rate * lr_factor,
            beta1=schedule.adam_betas[0],
            beta2=schedule.adam_betas[1],
            weight_decay=schedule.weight_decay,
            eps=schedule.adam_epsilon,
            fused=True,
            amsgrad=False,
            maximize=False,
        )
        network.project_parameters(parameters, step / schedule.steps)
        if step % schedule.check_every == 0 or step == schedule.steps:
            if not (math.isfinite(loss) and parameters.isfinite().all()):
                return
            yield step, loss, parameters


@contextmanager
def _limit_torch_threads() -> Iterator[None]:
    """Use one thread: sums split over threads round differently, and at these sizes more threads are no faster."""
    previous_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(previous_count)
