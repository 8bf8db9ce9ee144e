"""The values at which a variable's profile is evaluated."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from yatsurv_core.arguments import check_count
from yatsurv_core.preprocessing import to_numbers

# More levels cannot be distinguished on an axis.
MAX_LEVELS = 30


@dataclass(frozen=True, eq=False)
class Grid:
    """A variable's evaluation points. ``values`` has its name, and ``discrete`` means that none lie between them."""

    values: pd.Series
    discrete: bool

    @property
    def categorical(self) -> bool:
        """Whether the values are levels and not numbers."""
        return not is_numeric(self.values)


def is_numeric(column: pd.Series) -> bool:
    """Return whether ``column`` has an integer or floating-point type."""
    return column.dtype.kind in "iuf"


def make_grid(column: pd.Series, size: int) -> Grid:
    """Select observed values of ``column``: its 30 most frequent levels, or up to ``size`` quantiles.

    A numeric column with at most ``size`` distinct values gives all of them. Missing values are ignored.
    """
    check_count("grid_size", size, minimum=2)
    if not is_numeric(column):
        counts = column.value_counts(sort=False)
        if not isinstance(column.dtype, pd.CategoricalDtype):
            counts = counts.sort_index(key=lambda levels: levels.map(str))
        is_frequent = (counts > 0) & (counts.rank(method="first", ascending=False) <= MAX_LEVELS)
        return Grid(pd.Series(list(counts[is_frequent].index), name=column.name, dtype=object), discrete=True)
    numbers = to_numbers(column)
    numbers = numbers[~np.isnan(numbers)]
    distinct_values = np.unique(numbers)
    if len(distinct_values) <= size:
        return Grid(pd.Series(distinct_values, name=column.name), discrete=True)
    quantiles = np.quantile(numbers, np.linspace(0, 1, size), method="inverted_cdf")
    return Grid(pd.Series(np.unique(quantiles), name=column.name), discrete=False)


def insert_grid_value(grid: Grid, patient_value: pd.Series) -> Grid:
    """Return ``grid`` with the one value of ``patient_value`` added, unless it is missing or already present."""
    if patient_value.isna().all() or patient_value.isin(grid.values).all():
        return grid
    values = pd.Series([*grid.values, *patient_value], name=patient_value.name, dtype=grid.values.dtype)
    return Grid(values if grid.categorical else values.sort_values(ignore_index=True), grid.discrete)
