"""One patient's predicted prognosis, beside the cohort's observed survival."""

from dataclasses import dataclass, replace

import numpy as np

from yatsurv_core.cohorts import Cohort
from yatsurv_core.exceptions import InputError
from yatsurv_core.metrics import Estimate
from yatsurv_core.models import SurvivalModel, median_survival, restricted_mean
from yatsurv_core.survival import KaplanMeier, Outcome, RiskTable, kaplan_meier
from yatsurv_core.survival.support import MIN_AT_RISK, find_supported_range, restrict_to_range
from yatsurv_core.tables import format_value

from .descriptions import format_duration, format_percent

# As many steps as a screen can show.
_MAX_CURVE_STEPS = 200


@dataclass(frozen=True, eq=False)
class ObservedSurvival:
    """A cohort's ``curve`` from one patient's entry, and the ``end`` of the time for which enough were followed."""

    curve: KaplanMeier
    end: float


@dataclass(frozen=True, eq=False)
class PatientPrognosis:
    """One patient's predicted curves. Every time counts from their entry.

    Attributes
    ----------
    times : ndarray
        From 0 until too few are at risk. The ``horizon`` is among them.
    incidences : ndarray of shape (causes, times)
        The probability of each cause, the event of interest first.
    cohort : KaplanMeier
    restricted_mean, median : float
        Of the time free of any event: up to the horizon, and NaN if it is not within ``times``.
    """

    times: np.ndarray
    incidences: np.ndarray
    cohort: KaplanMeier
    horizon: float
    restricted_mean: float
    median: float

    @property
    def horizon_index(self) -> int:
        return int(np.searchsorted(self.times, self.horizon))

    @property
    def incidence(self) -> np.ndarray:
        return self.incidences[0]

    @property
    def probability(self) -> float:
        return float(self.incidence[self.horizon_index])

    @property
    def observed(self) -> Estimate:
        """The cohort's probability of the event by the horizon."""
        low, high = self.cohort.band_at(self.horizon)
        return Estimate(1 - float(self.cohort.at(self.horizon)), 1 - float(high), 1 - float(low))

    def describe_risk(self, subject: str, patient: Cohort) -> str:
        """Return a sentence that begins with ``subject``, such as "Patient 12"."""
        entry = patient.outcome.entry
        causes = patient.causes
        condition = "" if entry is None else f", event-free at {format_value(entry[0])},"
        event = f"the event “{causes[0]}” before any competing event" if causes else "the event"
        return (
            f"{subject}{condition} has a probability of {format_percent(self.probability)} of {event} within "
            f"{format_duration(self.horizon, patient.time_unit)}, "
            f"against {format_percent(self.observed.value)} in the cohort."
        )


def estimate_observed_survival(train: Cohort, patient: Cohort) -> ObservedSurvival:
    """Estimate the training cohort's curve conditional on the patient's entry, while their stratum is followed."""
    outcome = train.outcome
    entry = patient.outcome.entry
    stratum_outcome = outcome
    if outcome.stratum is not None:
        stratum_outcome = outcome[np.array(outcome.strata)[outcome.stratum] == patient.outcome.strata[0]]
    if entry is not None and outcome.entry is not None and len(stratum_outcome):
        start, end = find_supported_range(stratum_outcome)
        if entry[0] < start:
            raise InputError(
                f"This patient entered at {entry[0]:g}, when too few training patients were at risk to estimate "
                f"a curve. The earliest supported entry is {start:g}."
            )
        outcome = _rebase_follow_up(outcome, entry[0], end)
        stratum_outcome = _rebase_follow_up(stratum_outcome, entry[0], end)
    end = _find_last_supported_time(stratum_outcome)
    if not end:
        raise InputError(
            "No training patient of this one's stratum and time of entry was followed any further."
        )
    return ObservedSurvival(kaplan_meier(outcome, start=0.0), end)


def _rebase_follow_up(outcome: Outcome, start: float, end: float) -> Outcome:
    """Return the follow-up within ``(start, end]``, with times counted from ``start``."""
    restricted = restrict_to_range(outcome, start, end)[1]
    return replace(restricted, time=restricted.time - start, entry=np.asarray(restricted.entry) - start)


def predict_prognosis(
    model: SurvivalModel, patient: Cohort, observed: ObservedSurvival, horizon: float
) -> PatientPrognosis:
    """Predict one patient's curves, for a ``horizon`` up to ``observed.end``. Of their outcome, only entry is used."""
    X = patient.X
    entry = patient.outcome.entry
    end = observed.end
    steps = model.steps_ - (0 if entry is None else entry[0])
    steps = steps[(steps > 0) & (steps < end)]
    times = np.unique([0, *steps[:: len(steps) // _MAX_CURVE_STEPS + 1], horizon, end])
    incidences = np.zeros((max(len(patient.causes), 1), len(times)))
    for cause in (1, *model.cause_models_):
        incidences[cause - 1] = model.for_cause(cause).forecast(X, times, entry).event_risk()[0]
    mean = restricted_mean(model, X, horizon, entry=entry)[0]
    median = median_survival(model, X, entry=entry)[0]
    return PatientPrognosis(
        times, incidences, observed.curve, horizon, mean, median if median <= end else np.nan
    )


def _find_last_supported_time(outcome: Outcome) -> float:
    """Return the last time with ten at risk, or with half of the maximum number at risk."""
    if not len(outcome):
        return 0.0
    table = RiskTable(replace(outcome, weight=None))
    at_risk = table.at_risk[:, 0]
    return float(table.times[at_risk >= min(MIN_AT_RISK, at_risk.max() / 2)][-1])
