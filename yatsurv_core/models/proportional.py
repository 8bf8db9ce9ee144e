"""Models whose curves are a baseline hazard, scaled by each patient's risk."""

import copy
from collections.abc import Iterator
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from yatsurv_core.exceptions import InputError
from yatsurv_core.preprocessing import CategoricalVariable, Encoder
from yatsurv_core.survival import BaselineHazard, Outcome, Ties
from yatsurv_core.survival.incidence import Hazard
from yatsurv_core.survival.proportional_incidence import compute_incidence_hazard

from .abstract import FitContext
from .base import SurvivalModel
from .prediction_functions.base import ColumnSums, Output, PredictionFunction
from .prediction_functions.hazards import make_proportional_function


class ProportionalHazardsModel(SurvivalModel):
    """A model whose curves are ``exp(-H0(t) exp(risk))``, with a nonparametric baseline hazard ``H0``.

    Attributes
    ----------
    baseline_ : BaselineHazard or None
        None for an edited model that has not been recalibrated.
    """

    baseline_: BaselineHazard | None = None

    @property
    def strata_(self) -> CategoricalVariable | None:
        """The column that the model is stratified by, and its levels."""
        if not (self.baseline_ and self.baseline_.strata):
            return None
        return CategoricalVariable(
            self.provenance_.stratified_by, tuple(self.baseline_.strata), 0, np.zeros(1), np.ones(1)
        )

    @property
    def _is_proportional(self) -> bool:
        return True

    @property
    def _unavailable_reason(self) -> str:
        if all(model.baseline_ for model in self._all_cause_models):
            return ""
        return (
            "This edited model gives risks but no curves: an edit moves the mean score, so the "
            "old baseline hazard no longer fits. Pass the training rows, as without(..., recalibrate_on=(X, y))."
        )

    @property
    def _term_count(self) -> int | None:
        return None if self._is_penalised() else len(self.coef_)

    def _get_ties(self) -> Ties:
        # Breslow's method understates risk where many events share a time.
        return "efron"

    def _fit_cause(
        self, encoder: Encoder, encoded: np.ndarray, outcome: Outcome, context: FitContext
    ) -> None:
        super()._fit_cause(encoder, encoded, outcome, context)
        if self.baseline_ is not None:
            # ``_fit_parameters`` sees competing events as censoring.
            self.baseline_ = self._correct_tied_causes(self.baseline_, outcome)
            # The baseline hazard has no step outside its supported range.
            self.unique_times_ = np.union1d(self.baseline_.times, [0.0, self.baseline_.follow_up])

    def _estimate_baseline(self, outcome: Outcome, risk: np.ndarray) -> BaselineHazard:
        """Return the baseline hazard for the log-risks ``risk``, under this model's method for ties.

        Leave any competing events in ``outcome``, since they matter where they are tied with the event of interest.
        """
        return self._correct_tied_causes(BaselineHazard.from_risk(outcome, risk, self._get_ties()), outcome)

    def _correct_tied_causes(self, baseline: BaselineHazard, outcome: Outcome) -> BaselineHazard:
        return baseline.correct_tied_causes(outcome) if self._get_ties() == "efron" else baseline

    def _copy_scaled(self, factor: float) -> Self:
        """Return a copy whose log-risks are ``factor`` times these. Its baseline must then be estimated again."""
        model = copy.copy(self)
        model._scale_risk(factor)
        return model

    def _scale_risk(self, factor: float) -> None:
        """Multiply the log-risk by ``factor``. Rebind attributes, since a shallow copy shares their arrays."""
        self.coef_: np.ndarray = factor * self.coef_

    def _predict_cumulative_hazard(self, encoded: np.ndarray, times: np.ndarray) -> np.ndarray:
        return self._make_hazard(encoded)(times)

    def _make_hazard(self, rows: np.ndarray, risk: np.ndarray | None = None) -> Hazard:
        if self.baseline_ is None:
            raise InputError(self._unavailable_reason)
        if risk is None:
            risk = self._predict_risk(rows[:, : self.encoder_.width])
        stratum = rows[:, self.encoder_.width].astype(np.intp) if self.baseline_.strata else None
        return partial(self.baseline_.cumulative_hazard, risk, stratum=stratum)

    def _predict_hazard_between(
        self, rows: np.ndarray, start: np.ndarray | None, times: np.ndarray, risk: np.ndarray | None = None
    ) -> np.ndarray:
        if not self.cause_models_:
            return super()._predict_hazard_between(rows, start, times, risk)
        # Baseline hazards give the incidence at each stratum's own steps, which ``CauseSpecificHazards`` thins.
        encoded = rows[:, : self.encoder_.width]
        risks = np.column_stack([model._predict_risk(encoded) for model in self._all_cause_models])
        times = np.broadcast_to(times, (len(rows), times.shape[-1]))
        hazard = np.empty(times.shape)
        for indices, baselines in self._group_by_stratum(rows):
            entry = None if start is None else start[indices]
            hazard[indices] = compute_incidence_hazard(baselines, risks[indices], entry, times[indices])
        return hazard

    def _group_by_stratum(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, list[BaselineHazard]]]:
        """Yield the indices of ``rows`` in each stratum, and the baseline hazard of each cause there."""
        if not self._has_curves:
            raise InputError(self._unavailable_reason)
        baselines = [model.baseline_ for model in self._all_cause_models if model.baseline_]
        levels = list(baselines[0].strata)
        if not levels:
            yield np.arange(len(rows)), baselines
            return
        codes = pd.Series(rows[:, self.encoder_.width].astype(np.intp))
        for code, indices in codes.groupby(codes).indices.items():
            yield indices, [baseline.strata[levels[code]] for baseline in baselines]

    def _make_prediction_function(self, times: np.ndarray, output: Output) -> PredictionFunction:
        if self.baseline_ is None:
            return super()._make_prediction_function(times, output)
        return make_proportional_function(
            PredictionFunction.from_risk(self._predict_risk),
            self.baseline_,
            times,
            output,
            predict_masked_risk=self._predict_masked,
            make_term_sums=self._make_column_sums,
        )

    def _predict_masked(
        self, background: np.ndarray, masked_rows: np.ndarray, masks: np.ndarray
    ) -> np.ndarray:
        """Return ``PredictionFunction.predict_masked_rows`` of the log-risk. Override it to avoid building the rows."""
        return PredictionFunction.from_risk(self._predict_risk).predict_masked_rows(
            background, masked_rows, masks
        )

    def _make_column_sums(self) -> ColumnSums | None:
        """Return the terms of the log-risk as a function of sums over columns, if they have that form."""
        return None

    def _export_baseline(self) -> BaselineHazard | None:
        return self.baseline_

    def _import_baseline(self, baseline: BaselineHazard | None) -> None:
        self.baseline_ = baseline
