"""Loading a built-in cohort by name."""

from dataclasses import replace

import numpy as np
import pandas as pd

from yatsurv_core.cohorts.cohort import Cohort
from yatsurv_core.exceptions import InputError
from yatsurv_core.survival import make_outcome

from .codebooks import CODEBOOKS, Codebook, CodebookColumn

DEFAULT_COHORT = "whas500"
OTHER_CAUSE = "other death"
TRIAL_COHORTS = ("metabric", "support", "gbsg", "whas500", "flchain")
COHORT_TITLES = {name: codebook.title for name, codebook in CODEBOOKS.items()}


def load_cohort(name: str = DEFAULT_COHORT, *, as_published: bool = False) -> Cohort:
    """Load a built-in cohort by name, with readable columns and without known target leakage.

    METABRIC, GBSG and SUPPORT are read from the directory ``YATSURV_DATA``, or else downloaded once.

    Parameters
    ----------
    name : str
        Such as ``"whas500"`` or ``"gbsg2"``.
    as_published : bool
        Give the columns of the published trial: those that leak are included, and every column is numeric.

    Returns
    -------
    Cohort
    """
    name = name.strip().lower()
    if name not in CODEBOOKS:
        raise InputError(f"There is no built-in cohort '{name}'. Choose from {', '.join(COHORT_TITLES)}.")
    codebook = CODEBOOKS[name]
    table, time, event = codebook.load()
    is_complete = table[list(codebook.required)].notna().all(axis=1).to_numpy()
    keep_mask = (time > 0) & is_complete
    drop_masks = {
        "Follow-up time is 0": time == 0,
        f"No {', '.join(codebook.required)}": (time > 0) & ~is_complete,
    }
    table = table[keep_mask]
    leaks = {column.name: column.leak for column in codebook.columns if column.leak}
    warnings = []
    if as_published:
        columns = [_encode_as_numbers(table[column.source], column) for column in codebook.columns]
        warnings = [
            f"The published columns include '{leak}', a leak. {reason}" for leak, reason in leaks.items()
        ]
    else:
        columns = [
            _decode_levels(table[column.source], column) for column in codebook.columns if not column.leak
        ]
    covariates = pd.concat(columns, axis=1)
    covariates.index = pd.Index(covariates.index + 1, name="patient")
    y, causes = _make_outcome(codebook, table, time[keep_mask], event[keep_mask])
    cohort = Cohort(
        name,
        covariates,
        y,
        time_unit=codebook.time_unit,
        description=codebook.description,
        credit=codebook.credit,
        labels={column.name: column.label for column in codebook.columns},
        excluded={} if as_published else leaks,
        dropped_rows={reason: int(mask.sum()) for reason, mask in drop_masks.items() if mask.any()},
        warnings=tuple(warnings),
        as_published=as_published,
        causes=causes,
    )
    return replace(cohort, catalogue_digest=cohort.digest)


def _make_outcome(
    codebook: Codebook, table: pd.DataFrame, time: np.ndarray, event: np.ndarray
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return the outcome array, and the names of its causes if events compete."""
    if not codebook.causes:
        return make_outcome(time, event), ()
    source, cause_names = codebook.causes
    codes = {value: code for code, value in enumerate(cause_names, start=1)}
    cause = np.where(event, table[source].astype(object).map(codes).fillna(len(codes) + 1), 0)
    return make_outcome(time, cause == 1, competing=(cause - 1).clip(0)), (*cause_names.values(), OTHER_CAUSE)


def _decode_levels(values: pd.Series, column: CodebookColumn) -> pd.Series:
    if column.levels is None:
        return values.astype(float).rename(column.name)
    codes = values.astype(float) if isinstance(next(iter(column.levels)), int) else values.astype(str)
    levels = pd.CategoricalDtype(list(column.levels.values()))
    return codes.map(column.levels).astype(levels).rename(column.name)


def _encode_as_numbers(values: pd.Series, column: CodebookColumn) -> pd.Series | pd.DataFrame:
    """Keep numeric codes, and convert text to drop-first dummies, which are all 0 where it is missing."""
    if column.levels is None or any(isinstance(code, int) for code in column.levels):
        return values.astype(float).rename(column.name)
    dummies = pd.get_dummies(values, prefix=column.name, prefix_sep="=", drop_first=True, dtype=float)
    return dummies.iloc[:, 0].rename(column.name) if dummies.shape[1] == 1 else dummies
