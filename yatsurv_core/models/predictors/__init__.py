"""One interface for every kind of model. ``make_predictor`` wraps a fitted model, and ``fit_any`` trains any model."""

from .base import ModelPredictor, Overlap, Predictor
from .declaration import check_direction, declare_predictions, get_prediction_column, split_declaration
from .factory import make_predictor
from .fitting import FIXED_MODEL_WARNING, can_refit, fit_any, select_fitted_columns
from .precomputed import PrecomputedPredictions, read_predictions

__all__ = [
    "FIXED_MODEL_WARNING",
    "ModelPredictor",
    "Overlap",
    "PrecomputedPredictions",
    "Predictor",
    "can_refit",
    "check_direction",
    "declare_predictions",
    "fit_any",
    "get_prediction_column",
    "make_predictor",
    "read_predictions",
    "select_fitted_columns",
    "split_declaration",
]
