"""Read the values of a tick box: a category in which an empty cell is a level, and not a missing value."""

import numpy as np
import pandas as pd

from yatsurv_core.cohorts import format_value, normalize_name
from yatsurv_core.cohorts.io import BLANK_LEVEL, normalize_dtype, normalize_text_column

from .variables import CategoricalVariable, Level

_TICKED_VALUES = frozenset({"1", "true", "t", "yes", "y", "x", "checked", "ticked", "present"})
_UNTICKED_VALUES = frozenset({"0", "false", "f", "no", "n", "none", "unchecked", "unticked", "absent"})


def find_blank_level(variable: CategoricalVariable) -> Level | None:
    """Return the level of an empty cell if ``variable`` is a tick box, and otherwise None."""
    if BLANK_LEVEL in variable.levels:
        return BLANK_LEVEL
    # A table that did not pass through ``read_cohort`` keeps its empty strings as a level.
    blank_levels = [level for level in variable.levels if not str(level).strip()]
    return blank_levels[0] if len(blank_levels) == 1 and len(variable.levels) == 2 else None


def normalise_tick_box(variable: CategoricalVariable, values: pd.Series) -> pd.Series:
    """Replace each spelling of an empty or a ticked box in ``values`` by its level. Other values are unchanged."""
    blank_level = find_blank_level(variable)
    ticked_level = next((level for level in variable.levels if level != blank_level), blank_level)
    # If the filled cells of the training table said "No", an empty cell cannot mean that too.
    is_plain = len(variable.levels) == 2 and _normalise_text(ticked_level) not in _UNTICKED_VALUES
    has_plain_tick = is_plain and _normalise_text(ticked_level) in _TICKED_VALUES
    codes, distinct = pd.factorize(values)
    distinct_values = pd.Series(distinct.tolist(), dtype=object)
    texts = normalize_text_column(normalize_dtype(distinct_values))
    is_empty = ~texts.is_present[texts.codes]
    is_known = variable.get_codes(distinct_values) >= 0
    levels = []
    for index, value in enumerate(distinct_values):
        text = _normalise_text(value)
        if is_known[index]:
            levels.append(value)
        elif is_empty[index] or (is_plain and text in _UNTICKED_VALUES):
            levels.append(blank_level)
        elif has_plain_tick and text in _TICKED_VALUES:
            levels.append(ticked_level)
        else:
            levels.append(value)
    # A missing value has the code -1, which selects the last entry.
    return pd.Series(np.array([*levels, blank_level], dtype=object)[codes], values.index, dtype=object)


def _normalise_text(value: object) -> str:
    return normalize_name(format_value(value)).removesuffix(".0")
