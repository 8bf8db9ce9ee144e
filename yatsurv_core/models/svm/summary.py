"""The weights and concordances of the kernels and machines of a Random Machines fit."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class MachinesSummary:
    """Concordances that cannot be estimated are NaN.

    Attributes
    ----------
    kernels : tuple of str
        Names, in the order given.
    holdout_concordance, holdout_weights, probabilities : ndarray of shape (kernels,)
        Each kernel's C on the held-out rows, its normalised logit before cropping, and its probability of
        being drawn after cropping, which is 0 if it was dropped.
    machine_kernels, machine_concordance, machine_weights : ndarray of shape (machines,)
        Each machine's index into ``kernels``, its out-of-bag C and its weight in the ensemble.
    oob_concordance : float
        The ensemble's C when each training patient is scored only by the machines that did not draw them.
    """

    kernels: tuple[str, ...]
    holdout_concordance: np.ndarray
    holdout_weights: np.ndarray
    probabilities: np.ndarray
    machine_kernels: np.ndarray
    machine_concordance: np.ndarray
    machine_weights: np.ndarray
    oob_concordance: float

    @property
    def dropped(self) -> tuple[str, ...]:
        """The kernels whose weight was at or below ``crop``."""
        return tuple(compress(self.kernels, self.probabilities == 0))

    @property
    def mean_machine_concordance(self) -> float:
        """The mean out-of-bag C of the single machines."""
        return float(pd.Series(self.machine_concordance).mean())

    def machines(self) -> pd.DataFrame:
        """Return one row per machine.

        Returns
        -------
        DataFrame
            Columns kernel, oob_concordance and weight.
        """
        columns = {
            "kernel": np.array(self.kernels, dtype=object)[self.machine_kernels],
            "oob_concordance": self.machine_concordance,
            "weight": self.machine_weights,
        }
        return pd.DataFrame(columns).rename_axis("machine")

    def to_frame(self) -> pd.DataFrame:
        """Return one row per kernel. ``share`` is the summed weight of its machines."""
        n_kernels = len(self.kernels)
        names = pd.Index(self.kernels, name="kernel")
        columns = {
            "holdout_concordance": self.holdout_concordance,
            "weight": self.holdout_weights,
            "dropped": self.probabilities == 0,
            "probability": self.probabilities,
            "machines": np.bincount(self.machine_kernels, minlength=n_kernels),
            "oob_concordance": self.machines().groupby("kernel")["oob_concordance"].mean().reindex(names),
            "share": np.bincount(self.machine_kernels, self.machine_weights, minlength=n_kernels),
        }
        return pd.DataFrame(columns, index=names)

    def __repr__(self) -> str:
        return (
            f"Random Machines: {len(self.machine_kernels):,} machines\n"
            f"Out-of-bag concordance: {self.oob_concordance:.4f} for the ensemble, "
            f"{self.mean_machine_concordance:.4f} for the mean machine\n"
            f"Dropped: {', '.join(self.dropped) or 'none'}\n{self.to_frame().round(4).to_string()}"
        )
