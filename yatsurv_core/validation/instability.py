"""How much a patient's predicted risk depends on the training sample (Riley and Collins 2023)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from yatsurv_core.metrics import divide_or_nan
from yatsurv_core.survival import Outcome

# Enough groups for a smooth band, each large enough to disclose no single patient.
_MAX_BINS = 20
_MIN_BIN_SIZE = 10


@dataclass(frozen=True, eq=False)
class Instability:
    """``risk`` is the original model's by the ``horizon``, by patient; ``refitted`` has a column for each refit."""

    horizon: float
    risk: pd.Series
    refitted: np.ndarray
    outcome: Outcome

    @property
    def mean_change(self) -> float:
        """The mean absolute difference between a refit's risk and the original model's."""
        changes = self._average_over_refits(np.abs(self.refitted - self._risk_column))
        return float(self.outcome.compute_mean(changes))

    def crossing(self, threshold: float) -> pd.Series:
        """Return, for each patient, the fraction of refits that put them on the other side of ``threshold``."""
        fractions = self._average_over_refits((self.refitted > threshold) != (self._risk_column > threshold))
        return pd.Series(fractions, self.risk.index, name="crossing")

    def verdict(self, threshold: float | None = None) -> str:
        """Describe the mean change in risk, and the fraction of patients who cross any ``threshold``."""
        sentence = (
            f"Trained on another sample of this size, the model would move a patient's risk by "
            f"{100 * self.mean_change:.1f} percentage points on average."
        )
        if threshold is None:
            return sentence
        fraction = self.outcome.compute_mean(self.crossing(threshold).to_numpy())
        return f"{sentence} It would put {fraction:.0%} of patients on the other side of a {threshold:.3g} threshold."

    def to_frame(self, threshold: float | None = None) -> pd.DataFrame:
        """Return a row per bin of risk: its mean, the central 95% of its refits, and any ``threshold`` crossing."""
        bin_count = np.clip(len(self.risk) // _MIN_BIN_SIZE, 1, _MAX_BINS)
        bins = np.ceil(self.risk.rank(pct=True).to_numpy() * bin_count)
        changes = self.refitted - self._risk_column
        crossing = None if threshold is None else self.crossing(threshold).to_numpy()
        rows = []
        for bin_number in np.unique(bins):
            mask = bins == bin_number
            mean_risk = self._risk_column[mask].mean()
            low, high = (mean_risk + np.nanquantile(changes[mask], [0.025, 0.975])).clip(0, 1)
            row = {"risk": mean_risk, "low": low, "high": high, "patients": mask.sum()}
            if crossing is not None:
                row["crossing"] = crossing[mask].mean()
            rows.append(row)
        return pd.DataFrame(rows)

    @property
    def _risk_column(self) -> np.ndarray:
        return self.risk.to_numpy()[:, None]

    def _average_over_refits(self, values: np.ndarray) -> np.ndarray:
        is_finite = np.isfinite(self.refitted)
        return np.nan_to_num(divide_or_nan(np.where(is_finite, values, 0).sum(axis=1), is_finite.sum(axis=1)))
