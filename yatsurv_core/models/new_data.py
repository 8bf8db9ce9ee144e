"""The check of new data against a model, shared by prediction, validation and updating."""

from collections.abc import Hashable, Sequence

import pandas as pd

from yatsurv_core.cohorts import Cohort, ReadOptionError, format_list
from yatsurv_core.exceptions import InputError
from yatsurv_core.frames import Covariates
from yatsurv_core.preprocessing import (
    CategoricalVariable,
    describe_rescaled_columns,
    flag_extreme_values,
    flag_far_values,
)
from yatsurv_core.survival import ENTRY, WEIGHTS

from .base import SurvivalModel
from .time_unit import check_time_unit

# Fewer unusual values may be unusual patients, whom a prediction flags individually.
_MIN_RESCALED_COUNT = 5
# A longer list is no longer a sentence.
_MAX_LISTED_COLUMNS = 8
_MAX_DESCRIBED_COLUMNS = 3


def check_new_data(
    model: SurvivalModel, X: Covariates, *, same_units: bool = False, for_update: bool = False
) -> None:
    """Raise ``InputError`` if the columns, levels or units of ``X`` do not suit ``model``.

    Parameters
    ----------
    model : a fitted model of this library
    X : data frame
    same_units : bool
        Accept numbers that appear to be in another unit.
    for_update : bool
        Also reject what a prediction only flags, since an update would store it in the baseline hazard: unseen
        levels, empty columns and extreme numbers.
    """
    frame = model.encoder_.select_columns(X)
    model.encoder_.check_not_recoded(frame)
    if for_update:
        _check_nothing_is_substituted(model, frame)
    if not same_units and (evidence := find_unit_evidence(model, frame, for_update=for_update)):
        raise InputError(
            f"Some covariates do not look like the model's. {evidence} Convert them to the model's units and "
            "codes, and declare any code for missing. If the values are right, confirm that: tick the box on "
            "the page, or pass --same-units or same_units=True."
        )


def check_new_cohort(
    model: SurvivalModel,
    cohort: Cohort,
    *,
    same_units: bool = False,
    same_time_unit: bool = False,
    for_update: bool = False,
) -> None:
    """Apply ``check_new_data`` to the cohort's covariates, and check its design and time unit too."""
    check_excluded_columns(model.encoder_.names, cohort)
    check_new_data(model, cohort.X, same_units=same_units, for_update=for_update)
    if ENTRY in model.provenance_.design and cohort.outcome.entry is None:
        column = model.encoder_.reading.entry
        source = f" from the column '{column}'" if column else ""
        raise ReadOptionError(
            f"The model was fitted with delayed entry{source}, but this cohort has no entry times, so its "
            "patients would count as followed from time 0. Name a column of entry times, with 0 for a patient "
            "who was followed from the start.",
            "entry",
        )
    if for_update and WEIGHTS in model.provenance_.design and cohort.outcome.weight is None:
        raise ReadOptionError(
            "The model was fitted with case weights, but this cohort has none. If it was sampled in the same way, "
            "the new baseline hazard would be biased. Name a column of weights, with 1 for every patient if the "
            "cohort is not a weighted sample.",
            "weight",
        )
    check_time_unit(model, cohort, same_time_unit=same_time_unit)


def check_excluded_columns(names: Sequence[Hashable], cohort: Cohort) -> None:
    """Reject a cohort from which one of a model's columns ``names`` was excluded as it was read."""
    for name, reason in cohort.excluded.items():
        if name in names and name not in cohort.X:
            raise InputError(
                f"The model needs '{name}', which was left out of this cohort. {reason} "
                "Keep that column when reading the cohort."
            )


def find_unit_evidence(model: SurvivalModel, X: Covariates, *, for_update: bool = False) -> str:
    """Describe the covariates that need the confirmation ``same_units``, or return "" if none does."""
    frame = model.encoder_.select_columns(X)
    min_count = 1 if for_update else _MIN_RESCALED_COUNT
    sentences = describe_rescaled_columns(model.encoder_, frame, min_count=min_count)
    if len(sentences) > _MAX_DESCRIBED_COLUMNS:
        other_count = len(sentences) - _MAX_DESCRIBED_COLUMNS
        sentences[_MAX_DESCRIBED_COLUMNS:] = [f"Other columns that differ in this way: {other_count:,}."]
    if for_update and not sentences and (columns := _count_flags(flag_extreme_values(model.encoder_, frame))):
        return (
            f"Extreme values, or codes for missing such as 999, would distort the baseline hazard: {columns}."
        )
    return " ".join(sentences)


def describe_new_data(model: SurvivalModel, X: Covariates) -> list[str]:
    """Describe the values in ``X`` that the model replaces or extrapolates to."""
    frame = model.encoder_.select_columns(X)
    flags_by_problem = {
        "Missing values took the training median or most common level": frame.isna(),
        "Values never seen in training were treated as missing": model.encoder_.flag_unseen(frame),
        "Values far outside the training range, perhaps in another unit or codes for missing such as 999, "
        "were used as they are": flag_far_values(model.encoder_, frame),
    }
    notes = [
        f"{problem}: {columns}."
        for problem, flags in flags_by_problem.items()
        if (columns := _count_flags(flags))
    ]
    if evidence := find_unit_evidence(model, frame):
        notes.append(f"Check the units. {evidence}")
    return notes


def _count_flags(flags: pd.DataFrame) -> str:
    """List the columns of ``flags`` that have any true values, with how many."""
    counts = flags.sum().sort_values(ascending=False, kind="stable")
    columns = [f"{name} ({count:,} of {len(flags):,})" for name, count in counts[counts > 0].items()]
    text = ", ".join(columns[:_MAX_LISTED_COLUMNS])
    if len(columns) > _MAX_LISTED_COLUMNS:
        return f"{text} and {len(columns) - _MAX_LISTED_COLUMNS} more"
    return text


def _check_nothing_is_substituted(model: SurvivalModel, frame: pd.DataFrame) -> None:
    """Reject unseen levels and empty columns, for which the model would substitute a typical training value."""
    for variable in model.encoder_.variables:
        if not variable.variances.any():
            continue
        values = frame[variable.name]
        if values.isna().all():
            raise InputError(
                f"'{variable.name}' is empty for every patient, so the new baseline hazard would be wrong for "
                "patients who have a value. Fill it in, or fit a model without it."
            )
        if isinstance(variable, CategoricalVariable) and variable.has_new_levels(values):
            unseen = values[variable.flag_unseen(values)]
            raise InputError(
                f"'{variable.name}' has levels that the model has never seen, in {len(unseen):,} of "
                f"{len(values):,} patients: {format_list(unseen.unique().tolist())}. The new baseline hazard would "
                f"treat them as '{variable.levels[variable.fill]}'. Recode them to one of "
                f"{format_list(variable.levels, max_count=10)}, remove those patients, or fit the model again."
            )
