"""The entry times of new patients, and the range of times that a model supports."""

import numpy as np
import pandas as pd

from yatsurv_core.cohorts import ReadOptionError, format_list
from yatsurv_core.exceptions import InputError
from yatsurv_core.frames import Covariates, select_columns, to_data_frame
from yatsurv_core.survival import ENTRY

from .base import SurvivalModel
from .designs import get_stratum_codes
from .proportional import ProportionalHazardsModel


def list_supported_ranges(model: SurvivalModel) -> list[tuple[float, float]]:
    """Return the first and last time of the model's curves, for each stratum or else as one pair.

    The first time is 0 unless the model was fitted with delayed entry.
    """
    follow_up = float(model.unique_times_[-1])
    if not isinstance(model, ProportionalHazardsModel) or model.baseline_ is None:
        return [(0.0, follow_up)]
    if model.strata_ is None:
        return [(model.baseline_.start, follow_up)]
    return [(baseline.start, baseline.follow_up) for baseline in model.baseline_.strata.values()]


def get_supported_ranges(model: SurvivalModel, X: Covariates) -> np.ndarray:
    """Return the first and last time of the curve of each row of ``X``, with shape ``(patients, 2)``."""
    strata = model.strata_
    if strata is None:
        codes = np.zeros(len(to_data_frame(X)), dtype=np.intp)
    else:
        codes = get_stratum_codes(strata, select_columns(X, [strata.name]).iloc[:, 0])
    return np.array(list_supported_ranges(model))[codes]


def get_min_entry(model: SurvivalModel, X: Covariates) -> np.ndarray:
    """Return the earliest entry from which ``model`` has a curve, for each row of ``X``."""
    return get_supported_ranges(model, X)[:, 0]


def describe_min_entry(min_entry: np.ndarray) -> str:
    """Describe the earliest supported entries ``min_entry`` of the patients who entered before them."""
    earliest = f"{min_entry.min():.6g}"
    latest = f"{min_entry.max():.6g}"
    return earliest if earliest == latest else f"{earliest} to {latest}, depending on the stratum"


def read_entry_times(model: SurvivalModel, X: Covariates, column: str | None) -> np.ndarray | None:
    """Return the entry times in ``column``, by default that of the training file; None if none are needed."""
    if column is None and ENTRY not in model.provenance_.design:
        return None
    column = column or model.encoder_.reading.entry or "entry"
    frame = to_data_frame(X)
    if column not in frame:
        raise ReadOptionError(
            f"Probabilities count from each patient's entry, and the table has no column '{column}'. Add it, with "
            "the time already survived on the model's time scale, or name another column as the entry.",
            "entry",
        )
    entry = pd.to_numeric(frame[column], errors="coerce").to_numpy(float, na_value=np.nan)
    is_invalid = ~(np.isfinite(entry) & (entry >= 0)) | (frame[column].dtype.kind in "mM")
    if is_invalid.any():
        raise InputError(
            f"The entry '{column}' is not a time of at least 0 for {format_list(frame.index[is_invalid].tolist())}. "
            "Give every patient one, in the model's time unit."
        )
    return entry
