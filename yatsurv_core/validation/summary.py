"""A validation as text and tables, shared by the page, the terminal and the report."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from yatsurv_core.cohorts import format_list
from yatsurv_core.metrics import MEASURES, Estimate
from yatsurv_core.prototypes import format_percent

from .result import Subgroup, Validation

# "No clear error" is reported only when the interval rules out an error of this factor.
_MAX_UNDETECTED_ERROR = {"level": 1.5, "spread": 2.0}
# A very large cohort detects errors that are too small to change any decision.
_MAX_SLIGHT_ERROR = 1.05
# With fewer, resamples repeat the same few events, and their intervals are too narrow to support a finding.
_MIN_EVENTS = 5


def describe_validation(result: Validation) -> str:
    """Describe discrimination, and whether the intervals show miscalibration in level or in spread."""
    concordance = result.metrics["harrell_c"]
    qualifier = " before its edits" if result.internal and result.internal.unedited else ""
    sentences = [
        f"{_describe_basis(result)} {result.horizon_text}, the {result.model} model's concordance{qualifier} "
        f"is {concordance:.2f}."
    ]
    is_reversed = np.fmax(concordance.value, concordance.high) < 0.5
    if result.events < _MIN_EVENTS:
        sentences.append("There are too few events to judge its ranking.")
    elif is_reversed:
        finding = "It ranks patients backwards" if concordance.high < 0.5 else "That is no better than chance"
        sentences.append(f"{finding}: check how the event, the covariates and the score are coded.")
    elif concordance.low <= 0.5:
        sentences.append("That is not clearly better than chance.")
    if result.calibration is None:
        sentences.append("It gives no probabilities for that time, so only its ranking is judged.")
    else:
        assess_slope = not is_reversed and result.events >= _MIN_EVENTS
        sentences.append(_describe_calibration(result, assess_slope=assess_slope))
    if result.drifting:
        sentences.append(
            f"Hazards are clearly not proportional for {format_list(result.drifting, max_count=3, quote='')}, "
            "as this model assumes, so it may do differently at other horizons."
        )
    return " ".join(sentences)


def _describe_basis(result: Validation) -> str:
    """Return the words before the horizon, which say whether the figures are corrected or apparent."""
    if result.internal:
        return f"Corrected by {result.internal}: at"
    if result.overlap == "unknown":
        return "On patients who may have trained it: at"
    if not result.apparent:
        return "At"
    patients = "the patients it was recalibrated on" if result.overlap == "baseline" else "training patients"
    return f"Apparent performance, on {patients}: at"


def _describe_calibration(result: Validation, *, assess_slope: bool) -> str:
    level = result.metrics["observed_expected"]
    slope = result.metrics["calibration_slope"]
    subject = "It predicts a risk"
    if result.causes:
        subject = f"For “{result.causes[0]}”, it predicts a cumulative incidence"
    opening = (
        f"{subject} of {format_percent(result.expected)} where {format_percent(result.observed)} is observed"
    )
    if max(result.events, result.expected * result.patients) < _MIN_EVENTS:
        return f"{opening}. There are too few events to judge the level or spread of its risks."
    errors = _describe_error(level, above_one="too low on average", below_one="too high on average")
    if assess_slope:
        errors += _describe_error(slope, above_one="too alike", below_one="too extreme")
    if errors:
        return f"{opening}, and its risks are {' and '.join(errors)}."
    if not (assess_slope and result.n_bootstrap):
        return f"{opening}."
    imprecise_aspects = [
        aspect
        for aspect, ratio in {"level": level, "spread": slope}.items()
        if not _is_within_factor(ratio, _MAX_UNDETECTED_ERROR[aspect])
    ]
    if imprecise_aspects:
        return (
            f"{opening}. There are too few events to judge the {' or '.join(imprecise_aspects)} of its risks."
        )
    return f"{opening}, with no clear error in the level or spread of its risks."


def _describe_error(ratio: Estimate, *, above_one: str, below_one: str) -> list[str]:
    """Return the phrase for the side of 1 on which the interval of ``ratio`` lies, or none if it includes 1."""
    if not (ratio.low > 1 or ratio.high < 1):
        return []
    phrase = above_one if ratio.low > 1 else below_one
    return [f"slightly {phrase}" if _is_within_factor(ratio, _MAX_SLIGHT_ERROR) else phrase]


def _is_within_factor(ratio: Estimate, factor: float) -> bool:
    return 1 / factor < ratio.low and ratio.high < factor


def make_metrics_table(result: Validation) -> pd.DataFrame:
    """Return a row per metric, with its interval, its meaning and, if it was corrected, its apparent value."""
    rows = [
        (
            MEASURES[metric].aspect,
            result.get_metric_label(metric),
            f"{estimate}",
            estimate.reason or MEASURES[metric].meaning,
        )
        for metric, estimate in result.metrics.items()
    ]
    value_column = "Corrected (95% interval)" if result.internal else "Value (95% interval)"
    if result.internal and result.internal.unedited:
        value_column = "Corrected, before edits (95% interval)"
    table = pd.DataFrame(rows, columns=["Aspect", "Measure", value_column, "How to read it"])
    if result.internal:
        apparent_values = [f"{Estimate(estimate.value)}" for estimate in result.internal.apparent.values()]
        table.insert(2, "Apparent", apparent_values)
    return table


def make_horizons_table(results: Sequence[Validation]) -> pd.DataFrame:
    """Return a row per metric and a column per horizon. A cell is empty if that result lacks the metric."""
    columns = {}
    for result in results:
        cells = {
            result.get_metric_label(metric): f"{estimate}" for metric, estimate in result.metrics.items()
        }
        columns[f"At {result.horizon_text}"] = pd.Series({"Events by then": f"{result.events:,}"} | cells)
    return pd.concat(columns, axis=1, sort=False).fillna("").reset_index(names="Measure")


def make_subgroup_table(result: Validation, groups: Sequence[Subgroup] | None = None) -> pd.DataFrame:
    """Return a row for each of ``groups``, by default the result's subgroups."""
    rows = []
    for group in result.subgroups if groups is None else groups:
        row = {
            "Variable": group.variable,
            "Group": group.group,
            "Patients": group.patients,
            "Events": group.events,
        }
        for metric, estimate in group.metrics.items():
            row[result.get_metric_label(metric)] = format(estimate, ".3f" if metric == "brier" else ".2f")
        rows.append(row)
    return pd.DataFrame(rows)


def make_comparison_table(result: Validation) -> pd.DataFrame:
    """Return a row per metric: the model, then each comparator and the paired difference from it."""
    columns = {"Measure": list(map(result.get_metric_label, result.metrics))}
    columns[result.model] = list(map(format, result.metrics.values()))
    for name, comparator in result.rivals.items():
        columns[name] = list(map(format, comparator.metrics.values()))
        columns[f"Difference from {name}"] = [
            f"{difference:+.3f}" for difference in comparator.differences.values()
        ]
    return pd.DataFrame(columns)
