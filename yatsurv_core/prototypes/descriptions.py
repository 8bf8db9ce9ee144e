"""Text descriptions of prototypes and patients: which values to name, and when two values count as similar."""

import re
from collections.abc import Callable, Hashable

import numpy as np

from yatsurv_core.cohorts import Cohort
from yatsurv_core.models.yat import YatSurvival
from yatsurv_core.tables import format_value

LabelFunction = Callable[[Hashable], str]

# Half a standard deviation, squared. Levels are 2 apart, so two levels are never similar.
_MAX_SIMILAR_DISTANCE = 0.25
# Two values are quick to read. More are added only to distinguish prototypes.
_MIN_NAMED_VARIABLES = 2
_MAX_NAMED_VARIABLES = 4


def format_labelled_value(label: str, value: object) -> str:
    """Return a phrase such as "Age 61 years" or "Sex: female"."""
    match = re.fullmatch(r"(.+) \((\D[^()]*)\)", label)
    if isinstance(value, float) and match:
        name, unit = match.groups()
        return f"{name} {format_value(value)} {unit}"
    return f"{label}: {format_value(value)}"


def compute_variable_distances(model: YatSurvival, offsets: np.ndarray) -> np.ndarray:
    """Return each variable's squared distance in the kernel's space, for differences between encoded rows."""
    return _sum_by_variable(model, offsets**2 * model.bank_.relevance**2)


def flag_similar_variables(model: YatSurvival, offsets: np.ndarray) -> np.ndarray:
    """Return whether each variable is the same level or a close number, for differences between encoded rows."""
    return _sum_by_variable(model, offsets**2) < _MAX_SIMILAR_DISTANCE


def describe_prototypes(model: YatSurvival, label: LabelFunction = str) -> list[str]:
    """Describe each prototype by the two values furthest from the average patient, and more if needed.

    Values are added, up to four, until every other prototype clearly differs in one of them, and beyond that
    only if two descriptions would be the same. An added prototype does not change the others' descriptions.
    """
    centres = model.bank_.centres
    labels = [label(name) for name in model.encoder_.names]
    trained_count = len(centres) - len(model.added_)
    # Every encoded column has a training mean of 0.
    distinctiveness = compute_variable_distances(model, centres)
    descriptions: list[str] = []
    for prototype, values in enumerate(model.prototypes_.to_numpy(object)):
        other_centres = np.delete(centres[: max(trained_count, prototype + 1)], prototype, axis=0)
        ranking = np.argsort(-distinctiveness[prototype], kind="stable").tolist()
        variables = _select_variables(model, ranking, other_centres - centres[prototype])
        text = ", ".join(format_labelled_value(labels[index], values[index]) for index in variables)
        for index in ranking:
            if text not in descriptions:
                break
            if index not in variables:
                text += f", {format_labelled_value(labels[index], values[index])}"
        descriptions.append(text)
    return descriptions


def format_percent(probability: float) -> str:
    """Round to a whole percentage, but keep a decimal near 0 and 1, where rounding would claim certainty."""
    if np.isnan(probability):
        return "–"
    if 0 < probability < 0.001:
        return "under 0.1%"
    if 0.999 < probability < 1:
        return "over 99.9%"
    is_extreme = 0 < probability < 0.0995 or 0.99 < probability < 1
    return f"{probability:.1%}" if is_extreme else f"{probability:.0%}"


def format_duration(time: float, unit: str | None) -> str:
    """Return a phrase such as "1 year" or "412 days"."""
    number = format_value(float(time))
    unit = unit or "time units"
    return f"{number} {unit.removesuffix('s') if number == '1' else unit}"


def describe_outcome(cohort: Cohort, row: int) -> str:
    """Describe how a patient's follow-up ended, such as "censored at 412 days"."""
    statuses = ("censored", *(cohort.causes or ["event"]))
    return f"{statuses[cohort.outcome.cause[row]]} at {format_duration(cohort.time[row], cohort.time_unit)}"


def _select_variables(model: YatSurvival, ranking: list[int], offsets: np.ndarray) -> list[int]:
    """Return the top variables of ``ranking``, and those that best separate the prototypes at ``offsets``."""
    is_similar = flag_similar_variables(model, offsets)
    clear_distances = np.where(is_similar, 0.0, compute_variable_distances(model, offsets))
    variables = ranking[:_MIN_NAMED_VARIABLES]
    while len(variables) < _MAX_NAMED_VARIABLES:
        is_ambiguous = is_similar[:, variables].all(axis=1)
        separation = clear_distances[is_ambiguous].sum(axis=0)
        if not separation.any():
            break
        variables.append(int(separation.argmax()))
    return variables


def _sum_by_variable(model: YatSurvival, values: np.ndarray) -> np.ndarray:
    return np.add.reduceat(values, [block.start for block in model.encoder_.blocks], axis=-1)
