"""One-sentence summaries of explanation results."""

from collections.abc import Callable, Hashable
from itertools import takewhile

import numpy as np

from yatsurv_core.tables import format_value

from .permutation import Importance
from .prototype_table import PrototypeTable
from .survlime import SurvLime
from .survshap import SurvShap

Label = Callable[[Hashable], str]

# Below this R², the surrogate misses over a fifth of the model's local variation.
_MIN_FIDELITY = 0.8
# Comparing the first and last third of the times needs two times in each.
_MIN_TIMES_FOR_PERIODS = 6


def describe_importance(
    result: Importance, model: str, label: Label = str, time_unit: str | None = None
) -> str:
    """Name the top variables whose importance exceeds two standard errors, and any that ranks first early or late."""
    increases = result.integrated_shuffled - result.integrated_intact
    means = increases.mean(axis=1)
    is_significant = means > 2 * increases.std(axis=1) / np.sqrt(increases.shape[1]) + 1e-12
    order = list(takewhile(lambda index: is_significant[index], np.argsort(-means, kind="stable")))
    if not order:
        return f"No variable clearly helps the {model} model on these {result.rows:,} patients."
    names = [label(result.variables[index]) for index in order]
    sentence = f"The {model} model relies most on {names[0]}"
    if len(names) > 1:
        sentence += f", then {' and '.join(names[1:3])}"
    sentence += "."
    if len(result.times) < _MIN_TIMES_FOR_PERIODS:
        return sentence
    increases_by_time = np.nan_to_num(result.shuffled - result.intact)[order]
    early, _, late = np.array_split(np.arange(len(result.times)), 3)
    for preposition, period, boundary in (("Up to", early, early[-1]), ("From", late, late[0])):
        period_increases = increases_by_time[:, :, period].mean(axis=2)
        top_index = period_increases.mean(axis=1).argmax()
        # It must exceed the overall top variable in every round.
        if (period_increases[top_index] > period_increases[0]).all():
            time = format_value(result.times[boundary])
            time_text = f"{time} {time_unit}" if time_unit else f"time {time}"
            sentence += f" {preposition} {time_text}, {names[top_index]} matters more."
    return sentence


def describe_survshap(result: SurvShap) -> str:
    """State whether the Shapley values are exact or sampled, and the size of their background."""
    background_text = f"against {result.background_rows:,} background patients"
    if result.standard_errors is None:
        return f"Exact values, {background_text}."
    max_error = result.standard_errors.max()
    return f"Sampled values, {background_text}. They add up exactly; the largest standard error is {max_error:.2g}."


def describe_fidelity(result: SurvLime) -> str:
    """State how closely SurvLIME's surrogate matches the model."""
    sentence = (
        f"The surrogate explains {result.fidelity:.0%} of how the model varies near this patient, and the two curves "
        f"differ by at most {result.largest_gap:.3f}."
    )
    if result.fidelity >= _MIN_FIDELITY:
        return sentence
    return f"{sentence} That is a poor fit, so prefer SurvSHAP(t) here."


def describe_prototype_table(result: PrototypeTable) -> str:
    """State what the table's total is, and the largest standard error if it is sampled."""
    sentence = (
        f"The total is this patient's score, {result.risk:.3f}, minus the mean score of {result.background_rows:,} "
        f"background patients, {result.baseline:.3f}."
    )
    if result.standard_errors is None:
        return sentence
    return f"{sentence} Cells are sampled; the largest standard error is {result.standard_errors.max(axis=None):.2g}."
