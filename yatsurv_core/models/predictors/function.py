"""The predictor of plain functions."""

from typing import Any

import numpy as np

from yatsurv_core.frames import Covariates

from .declaration import PredictionKind
from .external import ExternalPredictor

FUNCTION_REMEDY = (
    "Any model can be wrapped in a function: function(rows, times) that returns survival with shape "
    '(patients, times), or declare_predictions(function, "risk") or "time" for a function(rows).'
)


class FunctionPredictor(ExternalPredictor):
    """Wraps ``survival(rows, times)``, ``risk(rows)`` or both. Risk is by default the summed cumulative hazard."""

    def __init__(self, X: Covariates, survival: Any, risk: Any, kind: PredictionKind | None = None) -> None:
        super().__init__(X)
        self._survival_function = survival
        self._risk_function = risk
        self._has_risk = risk is not None
        self._risk_sign = -1 if kind == "time" else 1
        self.assumes_risk = survival is None and kind is None
        name = getattr(survival or risk, "__name__", "")
        self.label = name if name.isidentifier() else "function"
        if not survival:
            self.unavailable_reason = "This function gives a risk score and no curves."

    def _predict_score(self, table: Any) -> Any:
        return self._risk_function(table)

    def _predict_survival(self, table: Any, times: np.ndarray) -> Any:
        return self._survival_function(table, times)
