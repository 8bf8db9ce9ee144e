"""The rows of a Cox table: each encoded column in the terms of its original variable."""

from typing import NamedTuple

from yatsurv_core.cohorts import Cohort
from yatsurv_core.preprocessing import Encoder, NumericVariable


class TermDescription(NamedTuple):
    """``scale`` is the divisor of the encoded column, and ``step`` a typical difference between two patients."""

    covariate: str
    contrast: str
    scale: float
    step: float


def describe_terms(encoder: Encoder, cohort: Cohort) -> list[TermDescription]:
    """Describe each encoded column, using the cohort's labels."""
    terms = []
    for variable in encoder.variables:
        label = cohort.get_label(variable.name)
        if isinstance(variable, NumericVariable):
            step = variable.high - variable.low if len(variable.values) == 2 else variable.sd
            terms.append(TermDescription(label, "per unit", variable.sd, step))
            continue
        for level, scale in zip(variable.levels[-variable.width :], variable.scale, strict=True):
            terms.append(TermDescription(label, f"{level} vs {variable.levels[0]}", scale, 1.0))
    return terms
