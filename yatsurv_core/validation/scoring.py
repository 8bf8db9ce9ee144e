"""Bootstrap scoring of a validation's forecasts, overall and within groups of patients."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from yatsurv_core.metrics import THRESHOLDS, Comparison, Estimate, Scores, compare_scores, score
from yatsurv_core.runtime import Progress
from yatsurv_core.survival import Forecast, Outcome

from .result import REPORTED_METRICS, SUBGROUP_METRICS, Subgroup

# Fewer patients give intervals that span every possible value.
_MIN_SUBGROUP_SIZE = 20


@dataclass(eq=False)
class ValidationScorer:
    """Scores forecasts with one validation's settings, and reports all of its work as one percentage."""

    n_bootstrap: int
    threshold: float | None
    random_state: int
    progress: Progress
    _total_work: int = field(init=False, default=1)
    _completed_work: int = field(init=False, default=0)

    @property
    def thresholds(self) -> np.ndarray:
        """The risks at which the net benefit is computed."""
        return THRESHOLDS if self.threshold is None else np.union1d(THRESHOLDS, self.threshold)

    @property
    def reported_metrics(self) -> tuple[str, ...]:
        """The keys of ``Validation.metrics``."""
        return REPORTED_METRICS if self.threshold is None else (*REPORTED_METRICS, "net_benefit")

    def set_workload(self, patient_count: int, pass_count: int) -> None:
        """Set 100% of the progress to ``pass_count`` scorings of ``patient_count`` patients."""
        self._total_work = patient_count * (self.n_bootstrap + 1) * pass_count

    def score_forecasts(
        self, outcome: Outcome, forecasts: Mapping[str, Forecast], metrics: Iterable[str]
    ) -> Scores:
        """Return the bootstrap scores of ``forecasts``."""
        return score(
            outcome,
            forecasts,
            metrics,
            self.n_bootstrap,
            thresholds=self.thresholds,
            random_state=self.random_state,
            count=self._report_work,
        )

    def compare_models(self, scores: Scores, reference: str) -> Comparison:
        """Return the reported metrics of every model in ``scores``, with the net benefit at ``threshold``."""
        row_indices = {}
        if self.threshold is not None:
            row_indices["net_benefit"] = int(np.searchsorted(self.thresholds, self.threshold))
        return compare_scores(scores, reference, self.reported_metrics, row_indices=row_indices)

    def score_groups(
        self, variable: str, masks: Mapping[str, np.ndarray], outcome: Outcome, forecast: Forecast
    ) -> list[Subgroup]:
        """Score ``forecast`` within each group of ``masks``."""
        return [
            self._score_group(variable, group, outcome[mask], forecast[mask])
            for group, mask in masks.items()
            # A group of one patient would disclose that patient's value and outcome.
            if mask.sum() > 1
        ]

    def _score_group(self, variable: str, group: str, outcome: Outcome, forecast: Forecast) -> Subgroup:
        event_count = int(outcome.censor_at(forecast.times[0]).event.sum())
        if len(outcome) < _MIN_SUBGROUP_SIZE or not event_count:
            reason = f"A subgroup needs {_MIN_SUBGROUP_SIZE} patients and an event by the horizon."
            estimates = dict.fromkeys(SUBGROUP_METRICS, Estimate(np.nan, reason=reason))
        else:
            scores = self.score_forecasts(outcome, {group: forecast}, SUBGROUP_METRICS)
            estimates = {metric: scores.estimate(group, metric) for metric in SUBGROUP_METRICS}
        return Subgroup(variable, group, len(outcome), event_count, estimates)

    def _report_work(self, work: int) -> None:
        previous_percent = 100 * self._completed_work // self._total_work
        self._completed_work += work
        current_percent = min(100 * self._completed_work // self._total_work, 99)
        for percent in range(previous_percent + 1, current_percent + 1):
            self.progress(percent, 100)
