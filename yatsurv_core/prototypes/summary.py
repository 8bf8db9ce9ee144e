"""The readout as a table: each prototype's description and effect, and the outcomes of its nearest patients."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from yatsurv_core.arguments import check_number
from yatsurv_core.cohorts import Cohort, sample_cohort
from yatsurv_core.metrics import Estimate
from yatsurv_core.models import match_causes
from yatsurv_core.models.yat import YatSurvival
from yatsurv_core.survival import Outcome, kaplan_meier
from yatsurv_core.tables import format_value

from .decomposition import compute_hazard_ratios
from .descriptions import describe_prototypes

LANDMARK_NOTE = (
    "Prototypes are landmarks that the model steers by, not subtypes that it discovered. "
    "Another sample of patients would put them elsewhere."
)

# Thousands are then near each prototype.
_MAX_PATIENTS = 50_000


@dataclass(frozen=True, eq=False)
class Readout:
    """One row of ``table`` per prototype, measured on ``patients``: a cohort, or a sample of 50,000 from it.

    Attributes
    ----------
    table : DataFrame
        ``description``; ``status`` ("trained", "scaled", "deleted" or "added"); ``weight``; ``hazard_ratio``, that
        of a patient with this profile against the average training patient, under the whole model; ``patients``
        and ``events`` among those nearest to it; their ``observed`` probability of the event by ``horizon``, with
        its 95% interval from ``low`` to ``high`` (NaN where nobody was followed so long); and ``share``, its
        fraction of the summed mean sizes of the centred terms.
    horizon : float
        Counted from each patient's entry.
    overall : Estimate
        ``observed`` among all the patients.
    competing : bool
        Hazard ratios are then cause-specific, and probabilities are cumulative incidences.
    """

    table: pd.DataFrame
    horizon: float
    overall: Estimate
    patients: int
    competing: bool

    def verdict(self) -> str:
        active = self.table[self.table["status"] != "deleted"]
        if active.empty:
            return "Every prototype is deleted, so all patients have the same score."
        count = f"{len(active)} of its {len(self.table)}" if len(active) < len(self.table) else len(active)
        low, high = (
            format_value(float(f"{ratio:.2g}")) for ratio in active["hazard_ratio"].agg(["min", "max"])
        )
        return (
            f"The score is a sum over {count} prototypes, whose hazards are {low} to {high} times the average "
            f"patient's. Number {active['share'].idxmax()} has the largest share, {active['share'].max():.0%}."
        )

    def to_frame(self) -> pd.DataFrame:
        return self.table


def prototype_readout(model: YatSurvival, cohort: Cohort, *, horizon: float | None = None) -> Readout:
    """Describe every prototype, after any edits.

    Parameters
    ----------
    model : YatSurvival
        A fitted model.
    cohort : Cohort
        Usually the training patients.
    horizon : float, optional
        The time of the observed probabilities. By default it is the median event time, to two digits.

    Returns
    -------
    Readout
    """
    model = match_causes(model, cohort)
    cohort = sample_cohort(cohort, _MAX_PATIENTS)
    prototypes = model.bank_
    encoded = model.encode(cohort.X)
    outcome = cohort.outcome.to_time_since_entry()
    if horizon is None:
        times = outcome.time[outcome.event] if outcome.event.any() else outcome.time
        horizon = float(f"{np.median(times):.2g}")
    check_number("horizon", horizon, 0, closed=True)
    outcome = outcome.align_to_horizons(horizon)
    nearest = prototypes.compute_squared_distances(encoded).argmin(axis=1)
    terms = prototypes.compute_terms(encoded)
    sizes = outcome.compute_mean(np.abs(terms - outcome.compute_mean(terms)))
    ids = range(len(prototypes))
    observed = [_estimate_observed_risk(outcome[nearest == prototype], horizon) for prototype in ids]
    labels = model.provenance_.labels
    columns = {
        "description": describe_prototypes(model, lambda name: labels.get(str(name), cohort.get_label(name))),
        "status": [_get_status(model, prototype) for prototype in ids],
        "weight": model.weights_,
        "hazard_ratio": compute_prototype_hazard_ratios(model),
        "patients": np.bincount(nearest, minlength=len(prototypes)),
        "events": np.bincount(nearest[outcome.event], minlength=len(prototypes)),
        "observed": [estimate.value for estimate in observed],
        "low": [estimate.low for estimate in observed],
        "high": [estimate.high for estimate in observed],
        "share": sizes / (sizes.sum() or 1.0),
    }
    table = pd.DataFrame(columns).rename_axis("prototype")
    overall = _estimate_observed_risk(outcome, horizon)
    return Readout(table, horizon, overall, len(cohort), outcome.has_competing_events)


def compute_prototype_hazard_ratios(model: YatSurvival) -> np.ndarray:
    """Return the hazard ratio of a patient with each prototype's values, against the average training patient."""
    return compute_hazard_ratios(model.bank_.predict_risk(model.bank_.centres) - model.average_risk_)


def _get_status(model: YatSurvival, prototype: int) -> str:
    if prototype in model.deleted_:
        return "deleted"
    if prototype in model.added_:
        return "added"
    return "scaled" if any(edit.prototype == prototype for edit in model.edits_) else "trained"


def _estimate_observed_risk(outcome: Outcome, horizon: float) -> Estimate:
    if not len(outcome):
        return Estimate(np.nan, reason="No patient is nearest to it.")
    curve = kaplan_meier(outcome)
    risk = 1 - float(curve.at(horizon))
    if np.isnan(risk):
        return Estimate(np.nan, reason="None of these patients was followed so long.")
    if risk in (0, 1):
        # Greenwood's interval has no width here, so use the exact binomial one for the patients with known status.
        known_units = outcome.resampling_units[(outcome.time >= horizon) | (outcome.cause > 0)]
        margin = 1 - 0.025 ** (1 / len(np.unique(known_units)))
        return Estimate(risk, 0.0, margin) if risk == 0 else Estimate(risk, 1 - margin, 1.0)
    survival_low, survival_high = curve.band_at(horizon)
    return Estimate(risk, 1 - float(survival_high), 1 - float(survival_low))
