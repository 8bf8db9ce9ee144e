"""The result of a validation."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from yatsurv_core.metrics import MEASURES, ComparatorScores, Estimate
from yatsurv_core.models.predictors import Overlap
from yatsurv_core.notes import Note
from yatsurv_core.survival import ENTRY

REPORTED_METRICS = tuple(name for name, metric in MEASURES.items() if metric.aspect and name != "net_benefit")
"""The metrics of the STRATOS guide (McLernon et al. 2023), apart from that which needs a threshold."""
SUBGROUP_METRICS = ("harrell_c", "auc", "brier", "observed_expected", "calibration_slope")


@dataclass(frozen=True, eq=False)
class Band:
    """A curve ``value`` over ``x``, with its pointwise 95% interval."""

    x: np.ndarray
    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


@dataclass(frozen=True, eq=False)
class CalibrationCurve:
    """Observed against predicted risk by the horizon: ``smooth``, and Kaplan-Meier in ``groups`` of risk.

    ``counts`` is how many patients' predicted risks fall between each two ``edges``.
    """

    smooth: Band
    groups: Band
    edges: np.ndarray
    counts: np.ndarray

    def to_frame(self) -> pd.DataFrame:
        """Return one row per point of the smooth curve and per group."""
        bands = {"smooth": self.smooth, "group": self.groups}
        frame = pd.concat([pd.DataFrame({"kind": kind} | vars(band)) for kind, band in bands.items()])
        return frame.rename(columns={"x": "predicted", "value": "observed"}).reset_index(drop=True)


@dataclass(frozen=True, eq=False)
class DecisionCurve:
    """Net benefit by risk threshold: of the model, of each comparator, and of treating everyone."""

    model: Band
    treat_all: np.ndarray
    rivals: Mapping[str, np.ndarray]

    def to_frame(self) -> pd.DataFrame:
        """Return one row per threshold."""
        frame = pd.DataFrame(vars(self.model)).rename(columns={"x": "threshold", "value": "net_benefit"})
        comparator_columns = {f"rival {name}": benefit for name, benefit in self.rivals.items()}
        return frame.assign(treat_all=self.treat_all, **comparator_columns)


@dataclass(frozen=True)
class Subgroup:
    """The metrics of one ``group`` of a ``variable``. ``events`` counts those by the horizon."""

    variable: str
    group: str
    patients: int
    events: int
    metrics: Mapping[str, Estimate]


@dataclass(frozen=True)
class InternalValidation:
    """How the metrics were corrected. ``apparent`` has them uncorrected; ``centres`` each cluster, when left out.

    With ``unedited``, the corrected metrics are those of the model before its edits, and only ``apparent`` has them.
    """

    method: str
    refits: int
    updates_only: bool
    apparent: Mapping[str, Estimate]
    centres: tuple[Subgroup, ...]
    unedited: bool = False

    def __str__(self) -> str:
        description = {
            "bootstrap": f"the optimism of {self.refits:,} bootstrap refits",
            "folds": f"{self.refits:,} refits in repeated ten-fold cross-validation",
            "clusters": f"leaving out each of {self.refits} centres in turn",
        }[self.method]
        return f"{description} of the update" if self.updates_only else description


@dataclass(frozen=True, eq=False)
class Validation:
    """A model's performance at one horizon. It holds no individual patients.

    Attributes
    ----------
    metrics : mapping of Estimate
        Those ``REPORTED_METRICS``, and ``net_benefit`` if a ``threshold`` was given.
    events, lost, competing : int
        Patients with the event by the horizon, censored before it, and with a competing event by then.
    beyond_reach : int
        Further patients, left out because their entry or stratum puts the horizon past the model's follow-up, or
        because each of a few bootstrap refits saw them.
    before_start : int
        Further patients, left out because they entered before some scored model's curves start.
    observed, expected : float
        The Kaplan-Meier or Aalen-Johansen risk at the horizon, and the mean predicted risk.
    overlap : {"all", "part", "baseline", "none", "unknown"}
        How many of the patients trained the model, or whether they recalibrated it.
    internal : InternalValidation or None
        With it, ``metrics`` are corrected, and curves and subgroups come from refits that never saw the patient.
    calibration, decision : or None
        None for a model that only ranks patients.
    rivals : mapping of ComparatorScores
        Each comparator's ``metrics``, and the paired ``differences`` of the validated model minus it.
    drifting : tuple of str
        Variables whose hazards are clearly not proportional here, although the model assumes so.
    digest : str
        ``compute_rows_digest`` of the patients.
    """

    model: str
    cohort: str
    horizon: float
    time_unit: str | None
    threshold: float | None
    patients: int
    events: int
    lost: int
    competing: int
    beyond_reach: int
    before_start: int
    design: tuple[str, ...]
    causes: tuple[str, ...]
    observed: float
    expected: float
    overlap: Overlap
    internal: InternalValidation | None
    digest: str
    n_bootstrap: int
    metrics: Mapping[str, Estimate]
    calibration: CalibrationCurve | None
    decision: DecisionCurve | None
    subgroups: tuple[Subgroup, ...]
    rivals: Mapping[str, ComparatorScores]
    drifting: tuple[str, ...]
    notes: tuple[Note, ...]

    @property
    def apparent(self) -> bool:
        """Whether the metrics are of patients that the model was trained on, and uncorrected."""
        return self.internal is None and self.overlap not in ("none", "unknown")

    @property
    def left_out(self) -> dict[str, int]:
        """The number of patients left out for each reason that applies."""
        late_reason = "the horizon lies past the model's follow-up for them"
        if self.internal:
            late_reason = "no refit without them has a prediction at the horizon"
        elif ENTRY in self.design and self.rivals:
            late_reason = "the model or a comparator has no curve from their entry to the horizon"
        counts = {
            "they entered before the model's curves start": self.before_start,
            late_reason: self.beyond_reach,
        }
        return {reason: count for reason, count in counts.items() if count}

    @property
    def horizon_text(self) -> str:
        """The horizon in words, such as "5 years"."""
        time = f"{self.horizon:,.6g}"
        text = f"time {time}"
        if self.time_unit:
            unit = self.time_unit.removesuffix("s") if time == "1" else self.time_unit
            text = f"{time} {unit}"
        return f"{text} after entry" if ENTRY in self.design else text

    def get_metric_label(self, metric: str) -> str:
        """Return the display name of ``metric``."""
        return f"Net benefit at {self.threshold:g}" if metric == "net_benefit" else MEASURES[metric].label

    def to_frame(self) -> pd.DataFrame:
        """Return one row per metric."""
        frame = pd.DataFrame({"metric": name} | vars(estimate) for name, estimate in self.metrics.items())
        if self.internal:
            frame["apparent"] = [estimate.value for estimate in self.internal.apparent.values()]
        return frame

    def to_subgroup_frame(self) -> pd.DataFrame:
        """Return one row per subgroup and metric."""
        return pd.DataFrame(
            {name: value for name, value in vars(subgroup).items() if name != "metrics"}
            | {"metric": metric}
            | vars(estimate)
            for subgroup in (*self.subgroups, *(self.internal.centres if self.internal else ()))
            for metric, estimate in subgroup.metrics.items()
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the result as JSON-compatible values, with None for what cannot be estimated."""
        scalars = {
            name: value for name, value in vars(self).items() if isinstance(value, str | int | float | None)
        }
        return scalars | {
            "apparent": self.apparent,
            "observed": None if np.isnan(self.observed) else self.observed,
            "expected": None if np.isnan(self.expected) else self.expected,
            "design": list(self.design),
            "causes": list(self.causes),
            "drifting": list(self.drifting),
            "metrics": _serialize_estimates(self.metrics),
            "internal": _serialize_internal(self.internal) if self.internal else None,
            "subgroups": _serialize_groups(self.subgroups),
            "rivals": {
                name: {
                    "metrics": _serialize_estimates(comparator.metrics),
                    "differences": _serialize_estimates(comparator.differences),
                }
                for name, comparator in self.rivals.items()
            },
            "calibration_curve": _serialize_curve(self.calibration),
            "decision_curve": _serialize_curve(self.decision),
            "notes": list(self.notes),
        }


def _serialize_estimates(estimates: Mapping[str, Estimate]) -> dict[str, Any]:
    return {name: estimate.to_dict() for name, estimate in estimates.items()}


def _serialize_groups(groups: tuple[Subgroup, ...]) -> list[dict[str, Any]]:
    return [vars(group) | {"metrics": _serialize_estimates(group.metrics)} for group in groups]


def _serialize_internal(internal: InternalValidation) -> dict[str, Any]:
    return vars(internal) | {
        "apparent": _serialize_estimates(internal.apparent),
        "centres": _serialize_groups(internal.centres),
    }


def _serialize_curve(curve: CalibrationCurve | DecisionCurve | None) -> list[dict[str, Any]]:
    frame = curve.to_frame() if curve else pd.DataFrame()
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
