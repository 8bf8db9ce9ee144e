"""Fit and predict with many copies of one model, sharing the encoding of the table where that changes nothing."""

import copy
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import clone

from yatsurv_core.frames import Covariates
from yatsurv_core.preprocessing import Encoder
from yatsurv_core.survival import CLUSTERS, Forecast, Outcome

from .abstract import FitContext
from .base import SurvivalModel
from .designs import check_design_support, check_training_data
from .predictors.base import Predictor


class Refitter[Model: SurvivalModel]:
    """Fits unfitted copies of ``model`` to samples of the rows of ``X`` and ``outcome``.

    The copies are for prediction only: they need not record their training rows or fit diagnostics.
    """

    def __init__(self, model: Model, X: pd.DataFrame, outcome: Outcome) -> None:
        frame = check_training_data(X, outcome.to_array(), None)[0]
        check_design_support(model._display_name, model._supported_designs, outcome)
        self._template: Model = clone(model)
        self._X = X
        self._outcome = outcome
        self._has_seed = "random_state" in model.get_params(deep=False)
        self._encoder = model._fit_encoder(frame, outcome)
        # Without a penalty or missing values, a fit does not depend on how its columns are scaled.
        is_complete = len(frame) == len(X) and frame.notna().all(axis=None)
        can_share_encoding = is_complete and outcome.stratum is None and not model._is_penalised()
        self._encoded = self._encoder.transform(frame) if can_share_encoding else None

    def fit_sample(self, rows: np.ndarray, seed: int) -> Model:
        """Return a copy fitted to the sorted row indices ``rows``, with ``random_state=seed`` if it has one.

        A sample that cannot be fitted raises ``InputError`` or ``ArithmeticError``.
        """
        model = copy.copy(self._template)
        if self._has_seed:
            model.random_state = seed
        sample = self._select_outcome(rows)
        if type(model).fit is not SurvivalModel.fit:
            # A subclass's own ``fit`` is part of the procedure that is being repeated.
            return model.fit(self._X.iloc[rows], sample.to_array())
        if self._encoded is None or not sample.event.any():
            return model._fit_table(self._X.iloc[rows], sample.to_array(), None, is_resample=True)
        return model._fit_encoded(self._encoder, self._encoded[rows], sample, FitContext(is_resample=True))

    def _select_outcome(self, rows: np.ndarray) -> Outcome:
        sample = self._outcome[rows]
        model = self._template
        can_mark_copies = sample.cluster is None and CLUSTERS in model._supported_designs
        if can_mark_copies and model._is_penalised() and (np.diff(rows) == 0).any():
            # Copies of one patient must not fall on both sides of a split that the fit makes for itself.
            return replace(sample, cluster=rows)
        return sample


class ForecastBatch:
    """Forecasts the same patients with many models, encoding ``X`` once for those that share an encoder."""

    def __init__(self, X: Covariates, times: np.ndarray, entry: np.ndarray | None = None) -> None:
        self._X = X
        self._times = times
        self._entry = entry
        self._encoder: Encoder | None = None
        self._rows = np.empty(0)

    def forecast(self, model: SurvivalModel | Predictor) -> Forecast:
        """Return ``model.forecast(X, times, entry)``."""
        if isinstance(model, Predictor):
            return model.forecast(self._X, self._times, self._entry)
        if model.encoder_ is not self._encoder or model.strata_:
            self._rows = model._encode_with_strata(self._X)
            self._encoder = model.encoder_
        return model._forecast_rows(self._rows, self._times, self._entry)
