"""A model's predictions at fixed times as a function of encoded rows, with fast paths for explanations."""

from .base import (
    EXTERNAL_BATCH_ELEMENTS,
    NATIVE_BATCH_ELEMENTS,
    OUTPUT_LABELS,
    ColumnSums,
    Output,
    PredictionFunction,
    check_predictions,
)

__all__ = [
    "ColumnSums",
    "EXTERNAL_BATCH_ELEMENTS",
    "NATIVE_BATCH_ELEMENTS",
    "OUTPUT_LABELS",
    "Output",
    "PredictionFunction",
    "check_predictions",
]
