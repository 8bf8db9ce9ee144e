"""Encode one covariate as numeric columns, and decode those to its original units."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Literal

import numpy as np
import pandas as pd

from yatsurv_core.cohorts import format_list, normalize_name
from yatsurv_core.exceptions import InputError

from .disclosure import DisclosureControl, replace_private_quantile, widen_private_bounds
from .power_transform import apply_yeo_johnson, estimate_power, invert_yeo_johnson

Scaling = Literal["none", "zscore", "power"]
"""``none``: numbers as given, and 0/1 dummies but the first. ``zscore``: those as z-scores.
``power``: Yeo-Johnson, and equidistant levels."""

Level = bool | int | float | str

# Stages, grades and scores rarely have more values.
_MAX_DISCRETE_VALUES = 12
# The mean and the standard deviation are two equations, which two unknown values could be solved from.
_MAX_SOLVABLE_VALUES = 2
# The probability with which rows from the training population may be mistaken for a recoded column.
_RECODING_ALPHA = 1e-3


@dataclass(frozen=True, eq=False)
class NumericVariable:
    """A number, encoded as ``(yeo_johnson((x - mean) / sd, power) - centre) / scale``.

    Missing values take ``fill``, the training median. ``low`` and ``high`` are the training range; if they are equal,
    the variable is encoded as 0 whatever its value. ``values`` lists the values of a discrete variable,
    such as a stage or a 0/1 flag, and is empty for a continuous one. A ``capped`` variable had outlying training
    values: its range leaves them out, and any value beyond the range is encoded as its nearer end.
    Where all values are whole numbers, as with a count, ``step`` is the largest that divides their differences.

    Under a ``DisclosureControl`` no field is a single patient's value: such a bound is rounded outwards, such a
    median moves halfway to the next value, and ``values`` is empty if it would list one.
    """

    name: str | int
    fill: float
    low: float
    high: float
    values: tuple[float, ...]
    mean: float
    sd: float
    power: float = 1.0
    centre: float = 0.0
    scale: float = 1.0
    capped: bool = False
    step: float = 0.0

    @property
    def width(self) -> int:
        return 1

    @property
    def column_names(self) -> list[str]:
        return [str(self.name)]

    @property
    def variances(self) -> np.ndarray:
        """The training variance of the encoded column: about 1, but less for a flag and 0 for a constant."""
        if self.low == self.high:
            return np.zeros(1)
        flag_variance = (self.mean - self.low) * (self.high - self.mean) / self.sd**2
        return np.array([flag_variance if len(self.values) == 2 else 1.0])

    def encode(self, values: pd.Series) -> np.ndarray:
        numbers = to_numbers(values)
        if self.low == self.high:
            return np.zeros((len(numbers), 1))
        return self.encode_numbers(np.where(np.isnan(numbers), self.fill, numbers))[:, None]

    def encode_numbers(self, numbers: np.ndarray) -> np.ndarray:
        """Encode ``numbers``, of any shape and with none missing."""
        if self.capped:
            numbers = numbers.clip(self.low, self.high)
        z_scores = (numbers - self.mean) / self.sd
        transformed = z_scores if self.power == 1 else apply_yeo_johnson(z_scores, self.power)
        return (transformed - self.centre) / self.scale

    def decode(self, columns: np.ndarray) -> np.ndarray:
        """Return encoded ``columns`` in original units, with rounding error removed from discrete values."""
        transformed = columns[:, 0] * self.scale + self.centre
        numbers = invert_yeo_johnson(transformed, self.power) * self.sd + self.mean
        if self.step:
            rounded = numbers.round() + 0.0
            numbers = np.where(np.abs(numbers - rounded) < 1e-9 * self.sd, rounded, numbers)
        for value in self.values:
            numbers[np.abs(numbers - value) < 1e-9 * self.sd] = value
        return numbers

    def flag_unseen(self, values: pd.Series) -> np.ndarray:
        numbers = to_numbers(values)
        return (self.low == self.high) & ~np.isnan(numbers) & (numbers != self.low)


@dataclass(frozen=True, eq=False)
class CategoricalVariable:
    """A category, encoded as ``(indicator - centre) / scale`` for its last ``len(centre)`` levels.

    Missing values and unseen levels take ``levels[fill]``, the most common one. Levels match whatever
    their letter case or spacing, and a number matches its spelling as text. Under a ``DisclosureControl``,
    ``levels`` omits those of a single patient. ``known_fraction`` of the training rows have one of ``levels``,
    and ``withheld_fraction`` have an omitted level.
    """

    name: str | int
    levels: tuple[Level, ...]
    fill: int
    centre: np.ndarray
    scale: np.ndarray
    known_fraction: float = 1.0
    withheld_fraction: float = 0.0

    @property
    def width(self) -> int:
        return len(self.centre)

    @property
    def column_names(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels[len(self.levels) - self.width :]]

    @property
    def variances(self) -> np.ndarray:
        """The training variance of each encoded column."""
        return self.centre * (1 - self.centre) / self.scale**2

    def get_codes(self, values: pd.Series) -> np.ndarray:
        """Return the index of each of ``values`` in ``levels``; -1 for a missing value or an unseen level."""
        value_codes, distinct = pd.factorize(values)
        exact_codes = {level: code for code, level in enumerate(self.levels)}
        normalized_codes: dict[str | float, int] = {}
        for code, spelling in enumerate(map(_normalize_level, self.levels)):
            # Among levels such as AA, Aa and aa, only the exact spelling says which is meant.
            normalized_codes[spelling] = -1 if spelling in normalized_codes else code
        level_codes = [
            exact_codes[value] if value in exact_codes else normalized_codes.get(_normalize_level(value), -1)
            for value in distinct
        ]
        # A missing value has the code -1, which selects the last entry.
        return np.array([*level_codes, -1])[value_codes]

    def encode(self, values: pd.Series) -> np.ndarray:
        codes = self.get_codes(values)
        return self.encode_codes(np.where(codes < 0, self.fill, codes))

    def encode_codes(self, codes: np.ndarray) -> np.ndarray:
        """Encode indices in ``levels``."""
        indicators = codes[:, None] == np.arange(len(self.levels) - self.width, len(self.levels))
        return (indicators - self.centre) / self.scale

    def decode(self, columns: np.ndarray) -> pd.Categorical:
        """Return the level nearest to each row of encoded ``columns``."""
        fractions = columns * self.scale + self.centre
        if self.width < len(self.levels):
            fractions = np.column_stack([1 - fractions.sum(axis=1), fractions])
        return pd.Categorical.from_codes(fractions.argmax(axis=1), pd.Index(self.levels, dtype=object))

    def flag_unseen(self, values: pd.Series) -> np.ndarray:
        return (self.get_codes(values) < 0) & values.notna().to_numpy()

    def has_new_levels(self, values: pd.Series) -> bool:
        """Return whether more of ``values`` are unseen than the levels withheld in training account for."""
        return bool(self.flag_unseen(values).sum() > np.ceil(self.withheld_fraction * len(values) - 1e-9))

    def is_recoded(self, values: pd.Series) -> bool:
        """Return whether ``values`` lack every known level, where that many training rows would have had one."""
        if len(self.levels) < 2 or (1 - self.known_fraction) ** len(values) > _RECODING_ALPHA:
            return False
        # The first row usually settles it, without a pass over the column.
        if (self.get_codes(values[:1]) >= 0).any():
            return False
        return bool(values.notna().any() and (self.get_codes(values) < 0).all())


class _UnscaledVariable(NumericVariable):
    """A number as it is, even if it never varied in training: a kernel still sees a constant column."""

    def encode(self, values: pd.Series) -> np.ndarray:
        numbers = to_numbers(values)
        return np.where(np.isnan(numbers), self.fill, numbers)[:, None]


Variable = NumericVariable | CategoricalVariable


class NumericBlock:
    """All numeric variables that vary, encoded together: ``NumericVariable``'s arithmetic for a wide table.

    ``variable_indices`` are their indices among ``variables``, and ``columns`` their encoded columns.
    """

    def __init__(self, variables: Sequence[Variable], blocks: Sequence[slice]) -> None:
        varying = {
            index: variable
            for index, variable in enumerate(variables)
            if isinstance(variable, NumericVariable) and variable.low < variable.high
        }
        self.variable_indices = np.array(list(varying), dtype=np.intp)
        self.columns = np.array([blocks[index].start for index in varying], dtype=np.intp)
        get_fields = attrgetter("fill", "low", "high", "capped", "mean", "sd", "power", "centre", "scale")
        table = np.array(list(map(get_fields, varying.values()))).reshape(-1, 9).T
        self._fill, low, high, capped, self._mean, self._sd, self._power, self._centre, self._scale = table
        self._low = np.where(capped, low, -np.inf)
        self._high = np.where(capped, high, np.inf)

    def encode(self, numbers: np.ndarray) -> np.ndarray:
        """Encode a matrix with one column per variable, in which NaN is missing."""
        filled = np.where(np.isnan(numbers), self._fill, numbers)
        values = (filled.clip(self._low, self._high) - self._mean) / self._sd
        is_transformed = self._power != 1
        values[:, is_transformed] = apply_yeo_johnson(values[:, is_transformed], self._power[is_transformed])
        return (values - self._centre) / self._scale

    def undo_power_transform(self, encoded: np.ndarray) -> np.ndarray:
        """Return ``encoded`` with each power-transformed column as a plain z-score."""
        z_scores = invert_yeo_johnson(encoded * self._scale + self._centre, self._power)
        return np.where(self._power == 1, encoded, z_scores)


def fit_variable(
    values: pd.Series, scaling: Scaling, disclosure: DisclosureControl | None = None
) -> Variable:
    """Learn one column's encoding. Numbers are numeric; text, booleans and categories are categorical.

    Pass ``disclosure`` for a fit that can be exported. Without it, levels and bounds are exactly those of the data.
    """
    if scaling == "none":
        variable = fit_variable(values, "zscore", disclosure)
        if isinstance(variable, NumericVariable):
            return _UnscaledVariable(**{**vars(variable), "mean": 0.0, "sd": 1.0})
        return replace(variable, centre=np.zeros(variable.width), scale=np.ones(variable.width))
    if values.dtype == object:
        values = _convert_numeric_objects(values.where(values.notna(), np.nan).infer_objects())
    if values.dtype.kind in "mMc":
        raise InputError(
            f"Column '{values.name}' holds {values.dtype} values, which a model cannot use. "
            "Turn it into a number, such as years, or drop it."
        )
    if values.dtype.kind in "iuf":
        return _fit_numeric(values.name, to_numbers(values), scaling, disclosure)
    if disclosure is None or pd.api.types.infer_dtype(values) == "boolean":
        return _fit_categorical(values, scaling)
    is_private = disclosure.find_private_rows(values)
    variable = _fit_categorical(values.mask(is_private), scaling)
    return replace(variable, withheld_fraction=float(is_private.mean()))


def describe_withheld(variables: Sequence[Variable], frame: pd.DataFrame) -> tuple[str, ...]:
    """Return a note on the columns of the training ``frame`` with values that ``variables`` treat as missing."""
    names = [variable.name for variable in variables if _has_withheld_values(variable, frame)]
    if not names:
        return ()
    return (
        f"Values of {format_list(names)} that only one patient has are treated as missing, so that the model does not "
        "hold them. To use such a level, merge it with another.",
    )


def _has_withheld_values(variable: Variable, frame: pd.DataFrame) -> bool:
    if isinstance(variable, CategoricalVariable):
        return variable.withheld_fraction > 0
    return variable.low == variable.high and bool(variable.flag_unseen(frame[variable.name]).any())


def to_numbers(values: pd.Series) -> np.ndarray:
    """Return a column as float64, with NaN for missing values."""
    try:
        numbers = values.to_numpy(dtype=np.float64, na_value=np.nan)
    except TypeError, ValueError:
        numbers = None
    if numbers is None or values.dtype.kind in "mM":
        raise InputError(
            f"Column '{values.name}' was a number in training but now holds something else. "
            "Give numbers, and leave unknown values empty."
        )
    if np.isinf(numbers).any():
        raise InputError(f"Column '{values.name}' holds an infinite value. Correct it or leave it empty.")
    return numbers


def is_discrete(distinct: np.ndarray, row_count: int) -> bool:
    """Return whether ``row_count`` numbers with these ``distinct`` values are a flag, stage or score."""
    return len(distinct) <= max(2, min(_MAX_DISCRETE_VALUES, row_count // 3))


def is_among(values: pd.Series, codes: tuple[str, ...]) -> np.ndarray:
    """Flag the ``values`` that spell one of ``codes``. Numbers are compared in float32, as files may store them."""
    spellings = set(map(_normalize_level, codes))
    if values.dtype.kind in "iuf":
        numbers = np.array([code for code in spellings if isinstance(code, float)])
        return np.isclose(to_numbers(values)[:, None], numbers, rtol=1e-7, atol=0).any(axis=1)
    value_codes, distinct = pd.factorize(values)
    return np.array([*(_normalize_level(value) in spellings for value in distinct), False])[value_codes]


def _convert_numeric_objects(values: pd.Series) -> pd.Series:
    """Convert decimals to floats, and also text that spells more distinct numbers than a set of codes would."""
    is_decimal = pd.api.types.infer_dtype(values) == "decimal"
    if values.dtype == object and (is_decimal or values.nunique() > _MAX_DISCRETE_VALUES):
        with suppress(TypeError, ValueError):
            return values.astype(np.float64)
    return values


def _compute_clip_bounds(sorted_numbers: np.ndarray) -> tuple[float, float]:
    """Return the range of the values that lie within ten times the span of the middle 98% from it."""
    trim_count = max(2, len(sorted_numbers) // 100)
    if len(sorted_numbers) < 10 * trim_count:
        return sorted_numbers[0], sorted_numbers[-1]
    low = sorted_numbers[trim_count]
    high = sorted_numbers[-1 - trim_count]
    span = high - low
    if span == 0:
        return sorted_numbers[0], sorted_numbers[-1]
    inliers = sorted_numbers[(sorted_numbers >= low - 10 * span) & (sorted_numbers <= high + 10 * span)]
    return inliers[0], inliers[-1]


def _drop_duplicates(sorted_numbers: np.ndarray) -> np.ndarray:
    return sorted_numbers[np.diff(sorted_numbers, prepend=np.nan) != 0]


def _find_step(distinct: np.ndarray) -> float:
    """Return the greatest common divisor of the differences of sorted whole numbers, or 0 for other numbers."""
    is_whole = max(-distinct[0], distinct[-1]) < 2**53 and (distinct == distinct.round()).all()
    return float(np.gcd.reduce(np.diff(distinct).astype(np.int64))) if is_whole else 0.0


def _fit_numeric(
    name: str | int, numbers: np.ndarray, scaling: Scaling, disclosure: DisclosureControl | None
) -> NumericVariable:
    observed = np.sort(numbers[~np.isnan(numbers)])
    distinct = _drop_duplicates(observed)
    # 0 and 1 are the codes of every flag, so they disclose nothing.
    is_flag = np.array_equal(distinct, [0, 1])
    private = disclosure.find_private_numbers(numbers) if disclosure and not is_flag else np.empty(0)
    if len(private) <= _MAX_SOLVABLE_VALUES and len(distinct) - len(private) <= 1:
        constant = float(next(iter(np.setdiff1d(distinct, private)), 0.0))
        return NumericVariable(name, constant, constant, constant, (constant,), constant, 1.0)
    # One typing error would otherwise compress all other patients to one point. Z-scores take values as given.
    low, high = map(
        float, _compute_clip_bounds(observed) if scaling == "power" else (observed[0], observed[-1])
    )
    step = _find_step(distinct[(distinct >= low) & (distinct <= high)])
    if len(private):
        low, high = widen_private_bounds(low, high, step, private)
    capped = bool(low > observed[0] or high < observed[-1])
    if capped:
        observed = observed.clip(low, high)
        distinct = _drop_duplicates(observed)
    has_few_values = is_discrete(distinct, len(observed))
    middle = observed[[(len(observed) - 1) // 2, len(observed) // 2]]
    # A discrete variable's median may fall between two values, where no patient can be.
    fill = replace_private_quantile(middle[0] if has_few_values else middle.mean(), distinct, private)
    values = tuple(distinct.tolist()) if has_few_values and not np.isin(distinct, private).any() else ()
    mean = float(observed.mean())
    sd = float(observed.std())
    variable = NumericVariable(name, float(fill), low, high, values, mean, sd, capped=capped, step=step)
    if scaling == "zscore":
        return variable
    if len(distinct) == 2:
        return replace(variable, sd=(high - low) / 2)
    z_scores = variable.encode_numbers(observed)
    power = estimate_power(z_scores)
    transformed = apply_yeo_johnson(z_scores, power)
    # A variable that is nearly always one value would otherwise put the other patients very far away.
    scale = max(float(transformed.std()), float(np.abs(transformed - transformed.mean()).max()) / 6)
    return replace(variable, power=power, centre=float(transformed.mean()), scale=scale)


def _fit_categorical(values: pd.Series, scaling: Scaling) -> CategoricalVariable:
    counts = values.value_counts(sort=False)
    counts = counts[counts > 0]
    if not isinstance(values.dtype, pd.CategoricalDtype):
        counts = counts.sort_index(key=lambda index: index.map(str))
    levels = tuple(level if isinstance(level, Level) else str(level) for level in counts.index.tolist())
    if len(levels) < 2:
        return CategoricalVariable(values.name, levels or ("unknown",), 0, np.ones(1), np.ones(1))
    fractions = counts.to_numpy(float)
    fill = int(counts.argmax())
    known_fraction = float(fractions.sum() / len(values))
    fractions[fill] += len(values) - fractions.sum()
    fractions /= len(values)
    if scaling == "power" and len(levels) > 2:
        scale = np.full(len(levels), np.sqrt(0.5))
        return CategoricalVariable(values.name, levels, fill, fractions, scale, known_fraction)
    scale = np.full(1, 0.5) if scaling == "power" else np.sqrt(fractions * (1 - fractions))[1:]
    return CategoricalVariable(values.name, levels, fill, fractions[1:], scale, known_fraction)


def _normalize_level(level: object) -> str | float:
    text = str(level).strip().casefold()
    try:
        return float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return normalize_name(text)
