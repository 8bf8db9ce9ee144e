"""The settings of the training loop and the record of a run. Neither needs torch, which is slow to import."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from yatsurv_core.survival import Ties

MAX_FULL_BATCH_ROWS = 20_000
"""With more rows than this, a step on all of them takes too long."""


@dataclass(frozen=True)
class Schedule:
    """Settings of the training loop.

    Attributes
    ----------
    learning_rates : tuple of float
        Each is tried from the same initial parameters. Without validation rows only the first is used.
    steps, check_every : int
        The number of steps per learning rate, and the interval between checkpoints.
    weight_decay, adam_betas, adam_epsilon
        AdamW's settings. A parameter whose gradient is far below ``adam_epsilon`` hardly moves.
    validation_fraction : float
        The fraction of rows held out to choose the learning rate and the checkpoint. At 0 the last is chosen.
    shuffle : bool
        Draw the validation rows at random. Otherwise they are the first rows.
    anneal : bool
        Lower the learning rate to 0 along a cosine.
    weight_by_survival : bool
        Weight each event by the Kaplan-Meier survival just before it, unless entry is delayed.
    ties : {"efron", "breslow"}
    select_by_concordance : bool
        Choose by the validation rows' concordance instead of their partial likelihood.
    early_stopping_checks : float
        Abandon a learning rate after this many checkpoints without improvement.
    """

    learning_rates: tuple[float, ...]
    steps: int
    check_every: int
    weight_decay: float = 0.0
    adam_betas: tuple[float, float] = (0.9, 0.999)
    adam_epsilon: float = 1e-4
    validation_fraction: float = 0.0
    shuffle: bool = True
    anneal: bool = False
    weight_by_survival: bool = False
    ties: Ties = "efron"
    select_by_concordance: bool = False
    early_stopping_checks: float = np.inf


PUBLISHED_SCHEDULE = Schedule(
    (0.003, 0.01, 0.03),
    steps=800,
    check_every=25,
    weight_decay=1e-4,
    validation_fraction=0.2,
    ties="breslow",
    select_by_concordance=True,
)


@dataclass(frozen=True, eq=False)
class TrainingHistory:
    """One entry per checkpoint, and the learning rate and step that were chosen.

    ``loss`` is the negative partial log-likelihood per event on that step's batch, without the priors. Under
    distillation it is the fraction of the teacher's variance that the student does not explain.
    ``concordance`` is that of the validation rows, and NaN where there are none.
    """

    learning_rate: np.ndarray
    step: np.ndarray
    loss: np.ndarray
    concordance: np.ndarray
    chosen_rate: float
    chosen_step: int

    def to_frame(self) -> pd.DataFrame:
        is_chosen = (self.learning_rate == self.chosen_rate) & (self.step == self.chosen_step)
        return pd.DataFrame(
            {
                "learning_rate": self.learning_rate,
                "step": self.step,
                "loss": self.loss,
                "concordance": self.concordance,
                "chosen": is_chosen,
            }
        )
