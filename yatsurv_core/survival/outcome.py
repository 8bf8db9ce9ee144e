"""Follow-up times, event causes and the study design."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from yatsurv_core.exceptions import InputError

from .checks import check_events, check_numbers, check_rows, check_times
from .intervals import check_one_row_per_patient, check_one_row_per_subject
from .quantiles import compute_weighted_quantiles

COMPETING = "competing risks"
ENTRY = "delayed entry"
WEIGHTS = "case weights"
STRATA = "strata"
CLUSTERS = "clusters"
DESIGNS = (COMPETING, ENTRY, WEIGHTS, STRATA, CLUSTERS)

MAX_LABELLED_CLUSTERS = 100
"""More clusters than this are patients or families, whose labels are identifiers and are discarded."""

# A fraction of the horizon. The STRATOS guide scores 5 years at 4.99, which is 0.2% short.
_HORIZON_TOLERANCE = 0.002
# Causes are stored as int8.
_MAX_COMPETING_CAUSES = 99
_ROW_FIELDS = ("time", "cause", "entry", "weight", "stratum", "cluster", "subject")
_STRATUM_FIELD_PREFIX = "stratum:"


@dataclass(frozen=True, eq=False)
class Outcome:
    """The follow-up of each row. ``Outcome.of`` and ``with_design`` validate it, and all other code trusts it.

    Attributes
    ----------
    time : ndarray of float64
        The end of follow-up.
    cause : ndarray of int8
        0 for censoring, 1 for the event of interest, and from 2 to ``causes`` for competing events.
    entry : ndarray, optional
        A row is at risk in (entry, time].
    weight : ndarray, optional
        Sampling weights. Only their ratios matter.
    stratum : ndarray, optional
        Indices into ``strata``, the levels of the covariate column ``stratified_by``.
    cluster : ndarray, optional
        Equal for rows that are not independent. If ``clusters`` is not empty, indices into it.
    subject : ndarray of int, optional
        Equal for the rows of one patient. Without it, each row is one patient.
    """

    time: np.ndarray
    cause: np.ndarray
    entry: np.ndarray | None = None
    weight: np.ndarray | None = None
    stratum: np.ndarray | None = None
    cluster: np.ndarray | None = None
    subject: np.ndarray | None = None
    causes: int = 1
    stratified_by: str = ""
    strata: tuple[str, ...] = ()
    clusters: tuple[str, ...] = ()

    @classmethod
    def of(cls, time: Any, event: ArrayLike | None = None) -> Outcome:
        """Build from times and events, or from one argument: an ``Outcome`` or a result of ``make_outcome``."""
        if event is not None:
            times = check_times(time, "time")
            return cls(times, check_events(event, len(times)).view(np.int8))
        return time if isinstance(time, Outcome) else cls._from_array(time)

    @classmethod
    def _from_array(cls, y: Any) -> Outcome:
        names: Any = (y.dtype.names if isinstance(y, np.ndarray) else None) or ()
        if len(names) == 2 and y.dtype[0].kind == "b":
            return cls.of(y[names[1]], y[names[0]])
        if not {"event", "time"} <= set(names):
            raise InputError(
                "y must be a structured array of (event, time), the event true or false. "
                "Build it with make_outcome(time, event)."
            )
        design = {name: y[name] for name in ("entry", "weight", "cluster", "subject") if name in names}
        for name in names:
            if name.startswith(_STRATUM_FIELD_PREFIX):
                design["strata"] = pd.Series(y[name], name=name.removeprefix(_STRATUM_FIELD_PREFIX))
        competing = np.maximum(y["cause"] - 1, 0) if "cause" in names else None
        return cls.of(y["time"], y["event"]).with_design(competing=competing, **design)

    def with_design(
        self,
        *,
        competing: ArrayLike | None = None,
        entry: ArrayLike | None = None,
        weight: ArrayLike | None = None,
        strata: pd.Series | None = None,
        cluster: ArrayLike | None = None,
        subject: ArrayLike | None = None,
    ) -> Self:
        """Validate these design columns, and return a copy that has them.

        ``subject`` holds labels that are equal for the rows of one patient. Integer labels are stored unchanged,
        so that subsets of one cohort keep the same codes. ``make_outcome`` describes the other parameters.
        """
        fields: dict[str, Any] = {}
        if competing is not None:
            fields["cause"] = self._encode_causes(competing)
            fields["causes"] = int(fields["cause"].max(initial=2))
        if entry is not None:
            fields["entry"] = check_times(check_numbers(entry, "entry", len(self)), "entry")
            check_rows(fields["entry"] >= self.time, "Entry is at or after exit", "Correct or remove them.")
        if weight is not None:
            fields["weight"] = np.ascontiguousarray(check_numbers(weight, "weight", len(self)))
            check_rows(fields["weight"] < 0, "The weight is negative", "Give weights of at least 0.")
        if strata is not None:
            fields |= self._encode_strata(strata)
        if cluster is not None:
            fields["cluster"], levels = self._encode_labels(cluster, "cluster")
            fields["clusters"] = _format_levels(levels) if len(levels) <= MAX_LABELLED_CLUSTERS else ()
        if subject is not None:
            codes, levels = self._encode_labels(subject, "subject")
            fields["subject"] = levels.to_numpy()[codes] if levels.dtype.kind in "iu" else codes
        outcome = replace(self, **fields)
        outcome._check_subjects_within_clusters()
        return outcome

    def _encode_causes(self, competing: ArrayLike) -> np.ndarray:
        codes = check_numbers(competing, "competing", len(self))
        is_valid = np.isin(codes, np.arange(_MAX_COMPETING_CAUSES + 1))
        check_rows(~is_valid, "competing is not a small whole number", "Count from 1.")
        check_rows(self.event & (codes > 0), "There are two kinds of event", "Keep the one that came first.")
        return np.where(codes > 0, codes + 1, self.cause).astype(np.int8)

    def _encode_strata(self, strata: pd.Series) -> dict[str, Any]:
        if not isinstance(getattr(strata, "name", None), str):
            raise InputError(
                "strata must be a named column of X, such as X['centre'], which predictions need too."
            )
        codes, levels = self._encode_labels(strata, "stratum")
        return {"stratum": codes, "stratified_by": strata.name, "strata": _format_levels(levels)}

    def _encode_labels(self, labels: Any, name: str) -> tuple[np.ndarray, pd.Index]:
        if np.shape(labels) != (len(self),):
            raise InputError(f"Give one {name} for each of the {len(self):,} patients.")
        codes, levels = pd.factorize(pd.Series(labels), sort=True)
        check_rows(codes < 0, f"The {name} is missing", "Give every patient one.")
        return codes, levels

    def _check_subjects_within_clusters(self) -> None:
        """Raise ``InputError`` if resampling the clusters could separate the rows of one subject."""
        if self.subject is None or self.cluster is None:
            return
        _, first_rows, subject_indices = np.unique(self.subject, return_index=True, return_inverse=True)
        check_rows(
            self.cluster != self.cluster[first_rows[subject_indices]],
            "The cluster differs from that of the subject's first row",
            "Put all rows of a subject in one cluster.",
        )

    def to_array(self) -> np.ndarray:
        """Return scikit-survival's structured array of ``event`` and ``time``, with a field per design column."""
        columns = {
            "event": self.event,
            "time": self.time,
            "cause": self.cause if self.has_competing_events else None,
            "entry": self.entry,
            "weight": self.weight,
            _STRATUM_FIELD_PREFIX + self.stratified_by: (
                np.array(self.strata)[self.stratum] if self.strata else None
            ),
            "cluster": np.array(self.clusters)[self.cluster] if self.clusters else self.cluster,
            "subject": self.subject,
        }
        fields = {name: values for name, values in columns.items() if values is not None}
        y = np.empty(len(self), dtype=[(name, values.dtype) for name, values in fields.items()])
        for name, values in fields.items():
            y[name] = values
        return y

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        columns: dict[str, Any] = {name: getattr(self, name) for name in _ROW_FIELDS}
        return replace(self, **{name: values[rows] for name, values in columns.items() if values is not None})

    @property
    def n_rows(self) -> int:
        """The number of rows, which ``len`` returns too."""
        return len(self)

    @cached_property
    def n_subjects(self) -> int:
        """The number of distinct patients: ``n_rows`` unless ``subject`` repeats."""
        return self.n_rows if self.subject is None else len(np.unique(self.subject))

    @cached_property
    def event(self) -> np.ndarray:
        """True for the event of interest."""
        return self.cause == 1

    @property
    def has_competing_events(self) -> bool:
        return self.causes > 1

    @property
    def design(self) -> tuple[str, ...]:
        """The entries of ``DESIGNS`` that apply."""
        columns = (self.has_competing_events or None, self.entry, self.weight, self.stratum, self.cluster)
        return tuple(name for name, column in zip(DESIGNS, columns, strict=True) if column is not None)

    @property
    def is_independent(self) -> bool:
        """Whether model-based variances are valid, as they are for the disjoint intervals of one subject."""
        return self.weight is None and self.cluster is None

    @property
    def positive_weight_rows(self) -> np.ndarray | slice:
        """An index that excludes the rows of weight 0."""
        return slice(None) if self.weight is None or self.weight.all() else self.weight > 0

    @cached_property
    def timeline(self) -> tuple[np.ndarray, np.ndarray]:
        """The sorted distinct times, and each row's index into them."""
        return np.unique(self.time, return_inverse=True)

    @cached_property
    def resampling_units(self) -> np.ndarray:
        """Each row's unit in splits and resamples, numbered from 0: its cluster, else its subject, else itself.

        A single cluster is ignored, since it cannot be resampled.
        """
        if self.cluster is not None:
            cluster_indices = np.unique(self.cluster, return_inverse=True)[1]
            if cluster_indices.any():
                return cluster_indices
        if self.subject is not None:
            return np.unique(self.subject, return_inverse=True)[1]
        return np.arange(len(self))

    def apply_weights(self, counts: np.ndarray) -> np.ndarray:
        """Multiply bootstrap ``counts``, shape ``(rows, replicates)``, by the case weights."""
        return counts if self.weight is None else counts * self.weight[:, None]

    def compute_mean(self, values: np.ndarray) -> np.ndarray:
        """Compute the weighted mean of ``values`` over the rows, which are its first axis."""
        return np.average(values, axis=0, weights=self.weight)

    def compute_quantiles(self, values: np.ndarray, levels: ArrayLike) -> np.ndarray:
        """Compute NumPy's linear quantiles of ``values``, counting each row by its weight."""
        if self.weight is None:
            return np.quantile(values, np.asarray(levels))
        counts = self.to_row_counts(self.weight)
        quantiles = compute_weighted_quantiles(values[None], counts[None], np.ravel(levels))
        return quantiles.reshape(np.shape(levels))

    def to_row_counts(self, weights: np.ndarray) -> np.ndarray:
        """Divide ``weights`` by the mean case weight, so that they are on the scale of row counts."""
        return weights if self.weight is None else weights / self.weight.mean()

    def normalise_weights(self) -> Self:
        """Rescale the weights to mean 1, so that their scale cannot change the strength of a penalty."""
        return self if self.weight is None else replace(self, weight=self.weight / self.weight.mean())

    def for_cause(self, cause: int) -> Self:
        """Swap ``cause`` with the event of interest."""
        if cause not in range(1, self.causes + 1):
            raise InputError(f"There is no cause {cause!r}. Causes run from 1 to {self.causes}.")
        swapped = np.where(self.event, cause, np.where(self.cause == cause, 1, self.cause))
        return replace(self, cause=swapped.astype(np.int8))

    def censor_competing_events(self) -> Self:
        """Recode competing events as censoring, for a model of the cause-specific hazard."""
        return replace(self, cause=self.event.view(np.int8), causes=1) if self.has_competing_events else self

    def merge_causes(self) -> Self:
        """Recode every cause as the event of interest."""
        return replace(self, cause=self.cause.clip(0, 1), causes=1) if self.has_competing_events else self

    def to_time_since_entry(self) -> Self:
        """Convert to right-censored data: measure time from each row's entry, and pool the strata."""
        if self.entry is None and self.stratum is None:
            return self
        time = self.time if self.entry is None else self.time - self.entry
        return replace(self, time=time, entry=None, stratum=None, stratified_by="", strata=())

    def stack_strata(self) -> Self:
        """Map the strata to disjoint ranges of time ranks, so that delayed entry separates their risk sets."""
        if self.stratum is None:
            return self
        times, time_indices = self.timeline
        offset = self.stratum * (len(times) + 1.0)
        entry_rank = 0 if self.entry is None else np.searchsorted(times, self.entry, side="right")
        time = offset + time_indices + 1
        return replace(self, time=time, entry=offset + entry_rank, stratum=None, stratified_by="", strata=())

    def censor_at(self, horizon: float) -> Self:
        """Censor all follow-up at ``horizon``."""
        return replace(self, time=np.minimum(self.time, horizon), cause=self.cause * (self.time <= horizon))

    def align_to_horizons(self, horizons: ArrayLike) -> Self:
        """Apply ``to_time_since_entry``, and move administrative censoring at a horizon to just after it.

        Censoring is administrative if it falls in the last 0.2% before the horizon and ends most of the follow-up
        that lasted so long. Otherwise the few patients seen a day later would get very large censoring weights.
        """
        check_one_row_per_subject(self.subject, self.time)
        check_one_row_per_patient(self.entry, self.time, self.cluster)
        outcome = self.to_time_since_entry()
        horizons = np.atleast_1d(horizons)
        is_censored = outcome.cause == 0
        censoring_times = np.sort(outcome.time[is_censored])
        count_before_window, count_by_horizon = np.searchsorted(
            censoring_times, [horizons * (1 - _HORIZON_TOLERANCE), horizons], side="right"
        )
        # Counting rules out most horizons without a pass over the rows.
        min_count = len(censoring_times) - count_by_horizon if self.weight is None else 0
        time = outcome.time
        for horizon in horizons[count_by_horizon - count_before_window > min_count]:
            in_window = (outcome.time > horizon * (1 - _HORIZON_TOLERANCE)) & (outcome.time <= horizon)
            is_administrative = is_censored & in_window
            if outcome.compute_mean(is_administrative) > outcome.compute_mean(outcome.time > horizon):
                time = np.where(is_administrative, np.nextafter(horizon, np.inf), time)
        return outcome if time is outcome.time else replace(outcome, time=time)

    def make_stratified_order(self, generator: np.random.Generator) -> np.ndarray:
        """Shuffle the resampling units and sort them by event count, so that evenly spaced ones are stratified."""
        event_counts = np.bincount(self.resampling_units, self.event)
        permutation = generator.permutation(len(event_counts))
        return permutation[np.argsort(-event_counts[permutation], kind="stable")]

    def assign_folds(self, n_folds: int, generator: np.random.Generator) -> np.ndarray:
        """Return each row's fold, from 0. Folds are stratified by event, and never split a resampling unit."""
        return np.argsort(self.make_stratified_order(generator))[self.resampling_units] % n_folds

    def draw_bootstrap_rows(self, generator: np.random.Generator) -> np.ndarray:
        """Return the row indices of a bootstrap sample of the resampling units."""
        n_units = self.resampling_units.max() + 1
        counts = np.bincount(generator.integers(n_units, size=n_units), minlength=n_units)
        return np.repeat(np.arange(len(self)), counts[self.resampling_units])


def _format_levels(levels: pd.Index) -> tuple[str, ...]:
    return tuple(
        str(level).removesuffix(".0") if isinstance(level, float) else str(level) for level in levels
    )


def make_outcome(
    time: ArrayLike,
    event: ArrayLike,
    *,
    competing: ArrayLike | None = None,
    entry: ArrayLike | None = None,
    weight: ArrayLike | None = None,
    strata: pd.Series | None = None,
    cluster: ArrayLike | None = None,
) -> np.ndarray:
    """Build the ``y`` that models are fitted to. Every argument has one value per patient.

    Parameters
    ----------
    time : array-like
        When follow-up ended, at least 0.
    event : array-like
        True or 1 for the event of interest.
    competing : array-like, optional
        True where another event ended follow-up; or 1, 2, ... for several causes, and otherwise 0.
    entry : array-like, optional
        When follow-up began, on the same scale as ``time`` and before it.
    weight : array-like, optional
        Sampling weights, at least 0. Their scale changes nothing: repeat a row to count it several times.
    strata : Series, optional
        A column of ``X``. Each level gets a separate baseline hazard, and the column is not a covariate.
    cluster : array-like, optional
        Labels that are equal for rows that are not independent.

    Returns
    -------
    ndarray
        scikit-survival's structured array of ``event`` and ``time``. A design adds fields.

    Examples
    --------
    >>> make_outcome([5, 8, 2], [1, 0, 0], competing=[0, 0, 1])["cause"].tolist()
    [1, 0, 2]
    """
    outcome = Outcome.of(time, event).with_design(
        competing=competing, entry=entry, weight=weight, strata=strata, cluster=cluster
    )
    return outcome.to_array()
