"""Descriptive statistics of a cohort."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from yatsurv_core.survival import COMPETING, STRATA, KaplanMeier, Outcome, kaplan_meier
from yatsurv_core.survival.support import find_supported_range

from .cohort import Cohort
from .messages import format_value

# More would fill a page with one covariate.
_MAX_LEVELS = 12
_UNAVAILABLE = "–"
_QUARTILES_LABEL = "median (quartiles)"


@dataclass(frozen=True, eq=False)
class FollowUp:
    """Survival and follow-up of a cohort. Under delayed entry, survival is conditional on ``survival.start``.

    Attributes
    ----------
    patients, events : int
    survival : KaplanMeier
        The Kaplan-Meier curve, or Aalen-Johansen's where events compete.
    observation : KaplanMeier
        The reverse Kaplan-Meier curve, with censoring as the event.
    median_survival : float
        The median time to any event; NaN if it is not reached.
    """

    patients: int
    events: int
    survival: KaplanMeier
    observation: KaplanMeier
    median_survival: float

    @property
    def median_follow_up(self) -> float:
        """The median of the reverse Kaplan-Meier curve; NaN if too few patients are censored."""
        return self.observation.median

    def to_frame(self) -> pd.DataFrame:
        return self.survival.to_frame().assign(still_followed=self.observation.at(self.survival.times))


def follow_up(cohort: Cohort) -> FollowUp:
    """Estimate the distributions of survival time and of follow-up time.

    Parameters
    ----------
    cohort : Cohort
        The patients to describe.

    Returns
    -------
    FollowUp
    """
    outcome = cohort.outcome
    reverse = replace(outcome.to_time_since_entry(), cause=(outcome.cause == 0).view(np.int8), causes=1)
    curve = kaplan_meier(outcome)
    median = kaplan_meier(outcome.merge_causes()).median if outcome.has_competing_events else curve.median
    return FollowUp(len(outcome), int(outcome.event.sum()), curve, kaplan_meier(reverse), median)


def format_design(design: Sequence[str], causes: Sequence[str], stratified_by: str) -> str:
    """List the features of a study's ``design`` in words. The text is empty for a plain cohort."""
    details = {
        COMPETING: f" ({causes[0]}, against {', '.join(causes[1:])})" if causes else "",
        STRATA: f" ({stratified_by})",
    }
    return ", ".join(feature + details.get(feature, "") for feature in design)


def describe_cohort(cohort: Cohort, summary: FollowUp) -> str:
    """Describe the counts, the medians and the design of ``cohort`` in a few sentences."""
    outcome = cohort.outcome
    sentences = [
        _describe_counts(outcome, summary),
        _describe_medians(cohort, summary),
        *_describe_supported_range(outcome),
    ]
    if design := format_design(outcome.design, cohort.causes, outcome.stratified_by):
        sentences.append(f"The design has {design}.")
    return " ".join(sentences)


def _describe_counts(outcome: Outcome, summary: FollowUp) -> str:
    fraction = summary.events / summary.patients
    percentage = f"{fraction:.0%}" if 0.01 < fraction < 0.99 else f"{100 * fraction:.4g}%"
    if outcome.weight is not None:
        percentage += ", unweighted"
    sentence = f"{summary.patients:,} patients, of whom {summary.events:,} ({percentage}) had the event"
    if outcome.has_competing_events:
        sentence += f" and {(outcome.cause > 1).sum():,} a competing one"
    return f"{sentence}."


def _describe_medians(cohort: Cohort, summary: FollowUp) -> str:
    def format_time(time: float) -> str:
        return f"{_format_number(time)} {cohort.time_unit}" if cohort.time_unit else _format_number(time)

    if np.isnan(summary.median_follow_up):
        follow_up_clause = f"Follow-up lasts up to {format_time(summary.observation.times[-1])}"
    else:
        follow_up_clause = f"Median follow-up is {format_time(summary.median_follow_up)}"
    quantity = "time to any event" if cohort.outcome.has_competing_events else "survival"
    if cohort.outcome.entry is not None:
        quantity += f", on the time scale and given survival to {format_time(summary.survival.start)},"
    median = "not reached" if np.isnan(summary.median_survival) else format_time(summary.median_survival)
    return f"{follow_up_clause}, and median {quantity} is {median}."


def _describe_supported_range(outcome: Outcome) -> Iterator[str]:
    """Yield a sentence for each end of the time scale that the curve omits under delayed entry."""
    if outcome.entry is None:
        return
    start, end = find_supported_range(outcome)
    if early_count := int((outcome.entry < start).sum()):
        yield (
            f"The curve starts at {_format_number(start)}, since too few are at risk before then, and leaves out "
            f"the earlier follow-up of {early_count:,} of the {len(outcome):,} patients."
        )
    if late_count := int((outcome.time > end).sum()):
        yield (
            f"The curve ends at {_format_number(end)}, where too few are at risk to continue it, and leaves out "
            f"the later follow-up of {late_count:,} of the {len(outcome):,} patients."
        )


def format_curve_caption(cohort: Cohort) -> str:
    """Name the estimator of the observed curve of ``cohort``, and say how it allows for the design."""
    outcome = cohort.outcome
    estimator = "Kaplan-Meier survival"
    if cohort.causes:
        estimator = f"Cumulative incidence of {cohort.causes[0]}, by Aalen-Johansen"
    sentences = [f"{estimator}, with 95% bands."]
    if outcome.entry is not None:
        start, _ = find_supported_range(outcome)
        sentences.append(
            "Patients are at risk only from their entry, so a curve starts once enough are at risk, and is for "
            f"someone free of events at that time: {_format_number(start)} for all patients together."
        )
    if outcome.weight is not None:
        sentences.append("It is weighted, but numbers at risk count rows.")
    if outcome.cluster is not None:
        sentences.append("Bands allow for the clusters.")
    if outcome.stratum is not None:
        sentences.append("Strata are pooled.")
    return " ".join(sentences)


def estimate_group_curves(cohort: Cohort, groups: Mapping[str, np.ndarray]) -> dict[str, KaplanMeier]:
    """Estimate the observed curve of each named mask that has any rows.

    Under delayed entry, curves are comparable only if they start together. So all take the latest of their starts,
    unless one has ended by then.
    """
    outcomes = {name: cohort.outcome[rows] for name, rows in groups.items() if rows.any()}
    ranges = [find_supported_range(outcome) for outcome in outcomes.values()]
    latest_start = max((start for start, _ in ranges), default=0.0)
    common_start = latest_start if all(latest_start < end for _, end in ranges) else None
    return {name: kaplan_meier(outcome, start=common_start) for name, outcome in outcomes.items()}


def characteristics(cohort: Cohort, *, min_value_count: int = 1) -> pd.DataFrame:
    """Tabulate baseline characteristics by outcome, as text.

    A number has its median and quartiles. A category, or a number with two values, has a row per level with its
    count and its percentage of the non-missing values; above 12 levels, the rarest are pooled. Weights are ignored.

    Parameters
    ----------
    cohort : Cohort
        The patients to describe.
    min_value_count : int
        Quartiles of fewer values are shown as a dash, since they would be individual patients' values.

    Returns
    -------
    DataFrame
        Columns are ``Characteristic``, ``Level``, ``All``, ``Event``, ``Censored`` and ``Missing``. The first row
        counts patients. A design adds rows, and competing events add a column.
    """
    outcome = cohort.outcome
    groups = {"All": np.ones(len(cohort), dtype=bool), "Event": outcome.event, "Censored": outcome.cause == 0}
    if outcome.has_competing_events:
        groups["Competing event"] = outcome.cause > 1
    rows = [[*row, ""] for row in _summarize_design(outcome, list(groups.values()), min_value_count)]
    for name, column in cohort.X.items():
        is_observed = column.notna().to_numpy()
        masks = [mask & is_observed for mask in groups.values()]
        missing = "0" if is_observed.all() else _format_count(int((~is_observed).sum()), len(column))
        for index, row in enumerate(_summarize_covariate(column, masks, min_value_count)):
            rows.append([cohort.get_label(name), *row, "" if index else missing])
    return pd.DataFrame(rows, columns=["Characteristic", "Level", *groups, "Missing"])


def missingness(cohort: Cohort) -> pd.DataFrame:
    """Count the missing values of each covariate that has any, overall and by outcome.

    Parameters
    ----------
    cohort : Cohort
        The patients to describe.

    Returns
    -------
    DataFrame
        A row per covariate, in descending order of the count ``missing``. ``share``, ``share_of_events`` and
        ``share_of_censored`` are fractions of rows, whatever their weights.
    """
    is_missing = cohort.X.isna()
    is_missing = is_missing.loc[:, is_missing.any()]
    table = pd.DataFrame(
        {
            "missing": is_missing.sum(),
            "share": is_missing.mean(),
            "share_of_events": is_missing[cohort.event].mean(),
            "share_of_censored": is_missing[cohort.outcome.cause == 0].mean(),
        }
    )
    table.index = pd.Index([cohort.get_label(name) for name in table.index], name="covariate")
    return table.sort_values("missing", ascending=False, kind="stable")


def _summarize_design(outcome: Outcome, masks: list[np.ndarray], min_value_count: int) -> Iterator[list[str]]:
    yield ["Patients" if outcome.is_independent else "Rows", "", *(f"{mask.sum():,}" for mask in masks)]
    if outcome.weight is not None:
        yield ["Weighted share", "", *(f"{outcome.compute_mean(mask):.1%}" for mask in masks)]
    if outcome.cluster is not None:
        yield ["Clusters", "", *(f"{len(np.unique(outcome.cluster[mask])):,}" for mask in masks)]
    if outcome.entry is not None:
        quartiles = (_format_quartiles(outcome.entry[mask], min_value_count) for mask in masks)
        yield ["Time of entry", _QUARTILES_LABEL, *quartiles]


def _summarize_covariate(column: pd.Series, masks: list[np.ndarray], min_value_count: int) -> list[list[str]]:
    """Return one row for a number or an empty column, or else a row per level."""
    # The first rows show most numeric columns to have over two values, without a full scan.
    if column.dtype.kind in "iuf" and (column.iloc[:100].nunique() > 2 or column.nunique() > 2):
        numbers = column.to_numpy(dtype=float, na_value=np.nan)
        return [[_QUARTILES_LABEL, *(_format_quartiles(numbers[mask], min_value_count) for mask in masks)]]
    levels = _pool_rare_levels(pd.Categorical(column))
    if not len(levels.categories):
        return [["", *(_UNAVAILABLE for _ in masks)]]
    group_counts = [np.bincount(levels.codes[mask], minlength=len(levels.categories)) for mask in masks]
    return [
        [format_value(level), *(_format_count(counts[index], int(counts.sum())) for counts in group_counts)]
        for index, level in enumerate(levels.categories)
    ]


def _pool_rare_levels(levels: pd.Categorical) -> pd.Categorical:
    """Reduce ``levels`` to at most ``_MAX_LEVELS``, by pooling the rarest in a last level."""
    if len(levels.categories) <= _MAX_LEVELS:
        return levels
    counts = np.bincount(levels.codes[levels.codes >= 0], minlength=len(levels.categories))
    common = np.sort(np.argsort(-counts, kind="stable")[: _MAX_LEVELS - 1])
    new_codes = np.full(len(counts) + 1, len(common))
    new_codes[common] = np.arange(len(common))
    new_codes[-1] = -1  # Missing values stay missing.
    names = [*levels.categories[common], f"({len(counts) - len(common):,} other levels)"]
    return pd.Categorical.from_codes(new_codes[levels.codes], names)


def _format_number(value: float) -> str:
    """Format ``value`` with at least three significant digits, and no comma in what may be a year."""
    if abs(value) >= 999.5:
        return f"{value:.0f}" if abs(value) < 10_000 else f"{value:,.0f}"
    return f"{value:.4g}" if abs(value) >= 100 else f"{value:.3g}"


def _format_quartiles(numbers: np.ndarray, min_value_count: int) -> str:
    if len(numbers) < min_value_count:
        return _UNAVAILABLE
    low, median, high = map(_format_number, np.percentile(numbers, [25, 50, 75]))
    return f"{median} ({low} to {high})"


def _format_count(count: int, total: int) -> str:
    return f"{count:,} ({count / total:.1%})" if total else _UNAVAILABLE
