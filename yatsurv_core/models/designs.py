"""Validate weights, strata, entry times and competing events for ``fit`` and ``predict``."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from yatsurv_core.cohorts import format_list
from yatsurv_core.exceptions import InputError, UnsupportedDesignError
from yatsurv_core.frames import Covariates, to_data_frame
from yatsurv_core.preprocessing import CategoricalVariable
from yatsurv_core.survival import Outcome, check_times


def check_training_data(
    X: Covariates, y: np.ndarray, sample_weight: ArrayLike | None
) -> tuple[pd.DataFrame, Outcome]:
    """Return the covariates without any strata column, and the outcome, both without rows of weight 0."""
    frame = to_data_frame(X)
    outcome = apply_sample_weight(Outcome.of(y), sample_weight)
    if len(frame) != len(outcome):
        raise InputError(f"X has {len(frame):,} rows but y has {len(outcome):,}.")
    frame = frame.iloc[outcome.positive_weight_rows]
    outcome = outcome[outcome.positive_weight_rows]
    if not outcome.event.any():
        raise InputError("No patient has an event, so there is nothing to learn. Check the event coding.")
    if outcome.stratum is None:
        return frame, outcome
    if outcome.stratified_by not in frame:
        raise InputError(
            f"y is stratified by '{outcome.stratified_by}', so X needs that column to predict from."
        )
    strata_without_events = [
        outcome.strata[code] for code in np.setdiff1d(outcome.stratum, outcome.stratum[outcome.event])
    ]
    if strata_without_events:
        raise InputError(
            f"No patient in stratum {format_list(strata_without_events)} has an event. Merge it with another."
        )
    return frame.drop(columns=outcome.stratified_by), outcome


def check_stratum_sizes(outcome: Outcome) -> None:
    """Reject a stratum of one patient, whose name and outcome the saved baseline hazard would disclose."""
    if outcome.stratum is None:
        return
    if names := [outcome.strata[code] for code in np.flatnonzero(np.bincount(outcome.stratum) == 1)]:
        raise InputError(
            f"Stratum {format_list(names)} of '{outcome.stratified_by}' has one patient. Merge it with another."
        )


def apply_sample_weight(outcome: Outcome, sample_weight: ArrayLike | None) -> Outcome:
    """Return ``outcome`` with its case weights, if any, multiplied by ``sample_weight``."""
    if sample_weight is None:
        return outcome
    weighted_outcome = outcome.with_design(weight=sample_weight)
    if outcome.weight is None:
        return weighted_outcome
    return outcome.with_design(weight=weighted_outcome.weight * outcome.weight)


def check_design_support(label: str, supported_designs: Collection[str], outcome: Outcome) -> None:
    """Raise ``UnsupportedDesignError`` if ``outcome`` has a design that is not in ``supported_designs``."""
    if unsupported := [design for design in outcome.design if design not in supported_designs]:
        raise UnsupportedDesignError(
            f"The {label} model does not support {' or '.join(unsupported)}. "
            "The Cox, spline Cox, DeepSurv and Yat models support every design."
        )


def get_stratum_codes(strata: CategoricalVariable, values: pd.Series) -> np.ndarray:
    """Return the indices of ``values`` among the training strata. No other has a baseline, so none is imputed."""
    codes = strata.get_codes(values)
    if (codes < 0).any():
        unknown = values[codes < 0].astype(object).fillna("(empty)").unique().tolist()
        raise InputError(
            f"The stratum {format_list(unknown)} of '{strata.name}' was not seen in training, so it has no "
            f"baseline hazard. The strata are {format_list(strata.levels, max_count=12)}. For others, update the "
            "model on their patients."
        )
    return codes


def check_conditioning_time(given: ArrayLike | None, patient_count: int) -> np.ndarray | None:
    """Return the argument ``given``, the time already survived, as one time per patient."""
    if given is None:
        return None
    times = check_times(given, "given")
    if len(times) not in (1, patient_count):
        raise InputError(
            f"given must be one time, or one for each of the {patient_count:,} patients, not {len(times):,} times."
        )
    return np.broadcast_to(times, patient_count)
