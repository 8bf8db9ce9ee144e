"""The validated covariates and outcomes of a study."""

import hashlib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from yatsurv_core.exceptions import InputError
from yatsurv_core.frames import to_data_frame
from yatsurv_core.survival import Outcome


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """Patients, their covariates and their outcomes. Treat ``X`` and ``y`` as read-only.

    Attributes
    ----------
    name : str
        For display.
    X : DataFrame
        One row per patient, indexed by patient id. Columns are numeric or categorical and may have missing values.
    y : structured array
        The event (true for one), then the time, as in scikit-survival. The fields become ``event`` and ``time``.
        A study's design adds fields: see ``make_outcome``.
    time_unit : str or None
        Plural, such as ``"days"``; None when it is not known.
    description, credit : str
        What the study is, and whom to cite for its data.
    labels : mapping
        Column -> name with its unit, for display. Columns not listed show their own name.
    excluded : mapping
        Column left out -> the reason.
    kept_leaks : mapping
        Covariate that may be target leakage -> the reason, which quotes no patient's row.
    dropped_rows : mapping
        Reason -> how many rows of the source were left out for it. Rows of case weight 0 always are.
    warnings : tuple of str
        Warnings from reading and checking the source.
    ignores_competing_event : bool
        Another kind of event was treated as censoring, and probabilities must be labelled so.
    causes : tuple of str
        Where events compete, the name of each, the event of interest first.
    catalogue_digest : str
        For a built-in cohort, its ``digest`` when it was loaded.
    as_published : bool
        A built-in cohort has the columns of the published trial.
    """

    name: str
    X: pd.DataFrame
    y: np.ndarray
    time_unit: str | None = None
    description: str = ""
    credit: str = ""
    labels: Mapping[Hashable, str] = field(default_factory=dict)
    excluded: Mapping[str, str] = field(default_factory=dict)
    dropped_rows: Mapping[str, int] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    ignores_competing_event: bool = False
    catalogue_digest: str = ""
    as_published: bool = False
    causes: tuple[str, ...] = ()
    kept_leaks: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        X = to_data_frame(self.X)
        outcome = Outcome.of(self.y)
        if len(X) != len(outcome):
            raise InputError(f"X has {len(X):,} rows but y has {len(outcome):,}.")
        rows = outcome.positive_weight_rows
        outcome = outcome[rows]
        if zero_weight_count := len(X) - len(outcome):
            X = X.iloc[rows]
            object.__setattr__(self, "dropped_rows", {**self.dropped_rows, "Weight 0": zero_weight_count})
        object.__setattr__(self, "y", outcome.to_array())
        object.__setattr__(self, "causes", self.causes or make_cause_names(outcome))
        object.__setattr__(self, "X", X)

    def __len__(self) -> int:
        return len(self.y)

    def __repr__(self) -> str:
        counts = f"{len(self):,} patients, {self.event.sum():,} events, {self.X.shape[1]} covariates"
        return f"<Cohort {self.name}: {counts}>"

    @cached_property
    def outcome(self) -> Outcome:
        outcome = Outcome.of(self.y)
        return replace(outcome, causes=len(self.causes)) if 1 < outcome.causes < len(self.causes) else outcome

    @property
    def time(self) -> np.ndarray:
        return self.outcome.time

    @property
    def event(self) -> np.ndarray:
        return self.outcome.event

    @property
    def is_builtin(self) -> bool:
        """Whether this is a built-in cohort, unchanged. Only then are its fits cached on disk by default."""
        return bool(self.catalogue_digest) and self.catalogue_digest == self.digest

    @property
    def time_label(self) -> str:
        return f"Time ({self.time_unit})" if self.time_unit else "Time"

    def get_label(self, column: Hashable) -> str:
        """Return the display name of ``column``. It may be a user's text, so escape it where markup is read."""
        return self.labels.get(column, str(column))

    @cached_property
    def digest(self) -> str:
        """SHA-256 of every id, value, column name, type and level order. Results are cached under it."""
        dtypes = [(name, repr(column.dtype)) for name, column in self.X.items()]
        digest = hashlib.sha256(repr((dtypes, self.y.dtype, self.as_published)).encode())
        for values in (pd.util.hash_pandas_object(self.X).to_numpy(), self.y):
            digest.update(values.tobytes())
        return digest.hexdigest()

    def copy(self) -> Self:
        """Return a shallow copy that recomputes its digest, in case a caller has changed the table in place."""
        return replace(self)

    def subset(self, rows: np.ndarray) -> Self:
        """Return the cohort with only ``rows``, which are indices, a slice or a mask."""
        return replace(self, X=self.X.iloc[rows], y=self.y[rows])

    def for_cause(self, cause: int) -> Self:
        """Return the cohort with ``cause``, numbered from 1, swapped with the event of interest."""
        if cause == 1:
            return self
        other = replace(
            self, y=self.outcome.for_cause(cause).to_array(), causes=swap_causes(self.causes, cause)
        )
        return replace(other, catalogue_digest=other.digest) if self.is_builtin else other

    def to_frame(self) -> pd.DataFrame:
        """Return the time, the event, any design and the covariates in one table."""
        # The field ``stratum:<column>`` repeats a column of ``X``.
        design_fields = [name for name in (self.y.dtype.names or ())[2:] if ":" not in name]
        outcome = pd.DataFrame(self.y, self.X.index)[["time", "event", *design_fields]]
        return pd.concat([outcome, self.X], axis=1)


def make_cause_names(outcome: Outcome) -> tuple[str, ...]:
    """Name the causes of ``outcome`` by their numbers. A single cause has no name."""
    if not outcome.has_competing_events:
        return ()
    return tuple(f"cause {cause}" for cause in range(1, outcome.causes + 1))


def swap_causes(causes: tuple[Any, ...], cause: int) -> tuple[Any, ...]:
    """Swap the first of ``causes`` with number ``cause``, which is at least 2."""
    return causes[cause - 1], *causes[1 : cause - 1], causes[0], *causes[cause:]
