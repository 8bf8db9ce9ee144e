"""The results of the shift probes."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from yatsurv_core.metrics import Estimate, auroc

from .detectors import DETECTORS, DetectorScores

PROBES = {
    "shuffle": "Shuffled",
    "far_tail": "Far tail",
    "top_decile": "Top decile",
    "other_cohort": "Other cohort",
    "pushed": "Pushed outwards",
}


def is_inverted(estimate: Estimate) -> bool:
    """Return whether the whole interval of an AUROC is below 0.5: shifted patients then score as less outlying."""
    return bool(estimate.high < 0.5)


@dataclass(frozen=True, eq=False)
class ProbeResult:
    """Each detector's scores for ``ordinary`` (in-distribution) and ``shifted`` patients.

    Both are empty if the probe could not be run, and ``reason`` then explains that.

    A shift score above ``threshold`` has a p-value below 0.05. ``matched`` names the variables that another
    cohort shares.
    """

    probe: str
    ordinary: DetectorScores
    shifted: DetectorScores
    threshold: float
    reason: str = ""
    matched: tuple[Hashable, ...] = ()

    def auroc(self, detector: str = "shift_score") -> Estimate:
        """Return the probability that a shifted patient scores higher than an in-distribution one."""
        if self.reason:
            return Estimate(np.nan, reason=self.reason)
        return auroc(self.ordinary[detector], self.shifted[detector])

    @property
    def flagged(self) -> tuple[float, float]:
        """The fractions of in-distribution and of shifted patients whose shift p-value is below 0.05."""
        if self.reason or np.isinf(self.threshold):
            return np.nan, np.nan
        ordinary = np.mean(self.ordinary["shift_score"] > self.threshold)
        shifted = np.mean(self.shifted["shift_score"] > self.threshold)
        return float(ordinary), float(shifted)

    def values(self, detector: str) -> tuple[np.ndarray, np.ndarray]:
        """Return both groups' scores for display: kernel-max is the activation, so a low value is outlying."""
        sign = -1 if detector == "kernel_max" else 1
        return sign * self.ordinary[detector], sign * self.shifted[detector]

    def to_frame(self) -> pd.DataFrame:
        """Return one row per patient, with a column of ``values`` per detector."""
        sizes = [len(group.get("shift_score", ())) for group in (self.ordinary, self.shifted)]
        scores = {detector: np.concatenate(self.values(detector)) for detector in self.ordinary}
        patients = np.repeat(["ordinary", "shifted"], sizes)
        return pd.DataFrame({"probe": self.probe, "patients": patients, **scores})


@dataclass(frozen=True, eq=False)
class ShiftReport:
    """Several probes of one model."""

    results: tuple[ProbeResult, ...]

    @property
    def available(self) -> list[ProbeResult]:
        return [result for result in self.results if not result.reason]

    def verdict(self) -> str:
        """Summarise the shift score and kernel-max on the far tail, or on the first probe that could be run."""
        if not self.available:
            return f"No probe can be run on this cohort. {self.results[0].reason}"
        result = min(self.available, key=lambda result: result.probe != "far_tail")
        group = {"far_tail": "far-tail", "shuffle": "shuffled"}.get(result.probe, "shifted")
        ordinary, shifted = result.flagged
        kernel_auroc = result.auroc("kernel_max")
        inverted = ", which is inverted" if is_inverted(kernel_auroc) else ""
        aurocs = f"Its AUROC is {result.auroc().value:.2f}, against {kernel_auroc.value:.2f} for kernel-max{inverted}."
        if np.isnan(ordinary):
            return f"With under 20 training patients the shift score can rank {group} patients, but flag none. {aurocs}"
        return f"The shift score flags {shifted:.0%} of {group} patients and {ordinary:.0%} of ordinary ones. {aurocs}"

    def scores(self) -> pd.DataFrame:
        """Return one row per probe and patient."""
        return pd.concat([result.to_frame() for result in self.available or self.results], ignore_index=True)

    def to_frame(self) -> pd.DataFrame:
        """Return one AUROC per probe and detector."""
        rows = []
        for result in self.results:
            for detector in result.ordinary or DETECTORS:
                estimate = result.auroc(detector)
                row = {"probe": result.probe, "detector": detector, **vars(estimate)}
                rows.append(row | {"inverted": is_inverted(estimate)})
        return pd.DataFrame(rows).rename(columns={"value": "auroc"})
