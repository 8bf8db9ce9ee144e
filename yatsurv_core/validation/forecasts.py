"""The forecasts that one validation scores: the model's and its comparators', apparent or out of sample."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import numpy as np

from yatsurv_core.cohorts import Cohort
from yatsurv_core.exceptions import InputError
from yatsurv_core.models.predictors import Predictor
from yatsurv_core.notes import Note
from yatsurv_core.runtime import Progress
from yatsurv_core.survival import Forecast

from .checks import check_remaining_events, flag_early_entries
from .comparators import REFITTED_COX, cross_validate_cox, make_comparator_warnings
from .optimism import Correction, compute_correction
from .refits import Refits
from .resampling import describe_training_mismatch, refit_comparator, select_validation_method
from .warnings import make_refit_warnings

_UNEQUAL_COMPARISON = "The refitted Cox model is cross-validated, so the comparison is biased against it."
_NO_REFITTED_COX = "This cohort has too few events, or too little follow-up, to refit a Cox model in it."


@dataclass(frozen=True, eq=False)
class PatientSelection:
    """The patients who have a prediction from every model, with their ``forecasts`` by model.

    The others are counted: in ``early_count`` if they entered before some model's curves start, and otherwise
    in ``late_count``.
    """

    cohort: Cohort
    forecasts: dict[str, Forecast]
    early_count: int
    late_count: int


@dataclass(eq=False)
class ForecastSet:
    """Collects each model's forecast of ``cohort`` at ``horizon``.

    Attributes
    ----------
    apparent : Forecast
        The forecast of ``predictor`` itself.
    forecasts : dict
        By model, starting with ``predictor``. Those with an entry in ``corrections`` are out of sample.
    """

    predictor: Predictor
    comparators: Mapping[str, Predictor]
    cohort: Cohort
    horizon: float
    apparent: Forecast = field(init=False)
    forecasts: dict[str, Forecast] = field(init=False)
    corrections: dict[str, Correction] = field(init=False, default_factory=dict)
    _refit_warnings: list[Note] = field(init=False, default_factory=list)
    _cox_warnings: list[Note] = field(init=False, default_factory=list)

    def __post_init__(self) -> None:
        predictors = {self.predictor.label: self.predictor, **self.comparators}
        self.forecasts = {
            name: predictor.forecast(self.cohort.X, np.array([self.horizon]), self.cohort.outcome.entry)
            for name, predictor in predictors.items()
        }
        self.apparent = self.forecasts[self.predictor.label]
        has_curve = self.apparent.complete_curve_mask
        if has_curve.any() and not self.apparent.event_risk()[has_curve].any():
            raise InputError(
                f"Every predicted risk by {self.horizon:g} is 0, as before the first training event. "
                "Choose a later horizon."
            )

    def correct_optimism(self, refits: Refits, thresholds: np.ndarray, progress: Progress) -> None:
        """Use out-of-sample forecasts for the model, and for each comparator that was trained on this cohort."""
        self.corrections[self.predictor.label] = compute_correction(refits, self.horizon, thresholds)
        for name, comparator in self.comparators.items():
            estimator = comparator.get_estimator()
            if estimator is None or comparator.classify_overlap(self.cohort) != "all":
                continue
            if describe_training_mismatch(comparator, self.cohort):
                continue
            # A comparator gets the same samples, unless the bootstrap would be optimistically biased for it.
            method = refits.method
            if method == "bootstrap":
                method = select_validation_method(comparator, self.cohort)
            comparator_refits = refit_comparator(refits, estimator, method, progress)
            self.corrections[name] = compute_correction(comparator_refits, self.horizon, thresholds)
            self._refit_warnings += [
                Note("caution", f"The comparator {name}: {warning}")
                for warning in make_refit_warnings(comparator_refits)
            ]
        self.forecasts |= {name: correction.forecast for name, correction in self.corrections.items()}

    def add_cross_validated_cox(self, columns: list[Hashable], *, is_model_apparent: bool) -> None:
        """Add the out-of-fold forecast of a Cox model of ``columns``, or a warning that there is none."""
        forecast = cross_validate_cox(self.cohort, columns, self.horizon)
        if forecast is None:
            self._cox_warnings.append(Note("caution", _NO_REFITTED_COX))
            return
        self.forecasts[REFITTED_COX] = forecast
        if is_model_apparent:
            self._cox_warnings.append(Note("caution", _UNEQUAL_COMPARISON))

    def make_warnings(self) -> list[Note]:
        """Return the warnings about the comparators."""
        uncorrected = {
            name: comparator for name, comparator in self.comparators.items() if name not in self.corrections
        }
        overlap_warnings = make_comparator_warnings(uncorrected, self.cohort)
        return [*self._refit_warnings, *overlap_warnings, *self._cox_warnings]

    def select_patients(self) -> PatientSelection:
        """Return the patients who have a prediction from every model."""
        predictors = (self.predictor, *self.comparators.values())
        is_early = np.any([flag_early_entries(predictor, self.cohort) for predictor in predictors], axis=0)
        masks = [forecast.complete_curve_mask for forecast in (self.apparent, *self.forecasts.values())]
        has_prediction = np.all(masks, axis=0) & ~is_early
        if has_prediction.all():
            return PatientSelection(self.cohort, self.forecasts, early_count=0, late_count=0)
        check_remaining_events(self.cohort, has_prediction, self.horizon)
        return PatientSelection(
            self.cohort.subset(has_prediction),
            {name: forecast[has_prediction] for name, forecast in self.forecasts.items()},
            early_count=int(is_early.sum()),
            late_count=int((~has_prediction & ~is_early).sum()),
        )
