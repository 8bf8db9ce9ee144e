"""Divide patients into a few groups by one covariate."""

import re
from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from yatsurv_core.cohorts import Cohort, format_list, format_value
from yatsurv_core.exceptions import InputError
from yatsurv_core.frames import to_list
from yatsurv_core.models.predictors import Predictor

# More curves than this cannot be told apart.
_MAX_LEVELS = 6
_DEMOGRAPHIC_PATTERN = re.compile(r"\b(age|sex|gender)\b", re.IGNORECASE)


def is_split_into_tertiles(values: pd.Series) -> bool:
    """Return whether ``values`` are numbers with too many levels for a group each."""
    return values.dtype.kind in "iuf" and values.nunique() > _MAX_LEVELS


def make_subgroup_masks(values: pd.Series) -> dict[str, np.ndarray]:
    """Return a row mask per level, or per tertile of a number, and one for missing values.

    Levels beyond the six most frequent are pooled into one group, whose name counts and lists them.
    """
    masks = _make_tertile_masks(values) if is_split_into_tertiles(values) else _make_level_masks(values)
    masks["(missing)"] = values.isna().to_numpy()
    return {name: mask for name, mask in masks.items() if mask.any()}


def read_subgroup_column(predictor: Predictor, cohort: Cohort, column: Hashable) -> pd.Series:
    """Return a covariate, merging the spellings that ``predictor`` reads as one level."""
    values = cohort.X[column]
    if predictor.provenance is None or column not in predictor.covariate_names or values.dtype.kind in "iuf":
        return values
    return predictor.merge_level_spellings(predictor.select_covariates(cohort.X)[column].astype("category"))


def choose_subgroups(cohort: Cohort, names: Iterable[Hashable] | None) -> list[Hashable]:
    """Return the columns in ``names``. By default two: age and sex where the cohort has them, or else its first."""
    if names is None:
        columns = sorted(
            cohort.X, key=lambda name: not _DEMOGRAPHIC_PATTERN.search(str(name).replace("_", " "))
        )
        return columns[:2]
    columns = list(dict.fromkeys(to_list(names)))
    for column in columns:
        if column not in cohort.X:
            raise InputError(
                f"There is no covariate '{column}' to form subgroups by. "
                f"Choose from {', '.join(map(str, cohort.X.columns[:30]))}."
            )
    return columns


def _make_tertile_masks(values: pd.Series) -> dict[str, np.ndarray]:
    numbers = values.to_numpy(float, na_value=np.nan)
    cut_points = np.nanquantile(numbers, [1 / 3, 2 / 3])
    # Rounded cut points are easier to read, and the groups are then exactly what their names say.
    decimals = 1 - int(np.floor(np.log10(np.ptp(cut_points) or np.nanstd(numbers))))
    low, high = cut_points.round(decimals).tolist()
    return {
        f"up to {format_value(low)}": numbers <= low,
        f"{format_value(low)} to {format_value(high)}": (numbers > low) & (numbers <= high),
        f"above {format_value(high)}": numbers > high,
    }


def _make_level_masks(values: pd.Series) -> dict[str, np.ndarray]:
    codes, levels = pd.factorize(values, sort=True)
    names = [format_value(level) for level in levels]
    codes_by_frequency = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")
    # Pooling a single level would only hide its name.
    separate_count = len(levels) if len(levels) <= _MAX_LEVELS + 1 else _MAX_LEVELS
    masks = {names[code]: codes == code for code in np.sort(codes_by_frequency[:separate_count])}
    pooled_codes = codes_by_frequency[separate_count:]
    if len(pooled_codes):
        pooled_names = format_list([names[code] for code in pooled_codes], quote="")
        masks[f"({len(pooled_codes):,} other levels: {pooled_names})"] = np.isin(codes, pooled_codes)
    return masks
