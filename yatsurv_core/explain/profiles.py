"""The results of the profile methods: a prediction as a function of one or two variables."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from yatsurv_core.models.prediction_functions import Output
from yatsurv_core.tables import make_long_frame

from .grids import Grid

ProfileKind = Literal["partial_dependence", "ice", "ale", "ceteris_paribus"]


@dataclass(frozen=True, eq=False)
class Profile:
    """A prediction as a function of one variable.

    Attributes
    ----------
    kind, output
        The method that computed it, and the quantity predicted.
    grid : Grid
        The variable's values.
    times : ndarray of shape (times,)
        One NaN if ``output`` is ``"risk"``.
    curves : ndarray of shape (values, times)
        The mean over the patients.
    rows : int
        The number of patients.
    individual : ndarray of shape (patients, values, times), or None
        For ICE and ceteris paribus, each patient's curves.
    own : Series or None
        For ICE and ceteris paribus, each patient's observed value of the variable.
    relative : bool
        Whether the curves are differences, as ALE's are.
    """

    kind: ProfileKind
    grid: Grid
    times: np.ndarray
    output: Output
    curves: np.ndarray
    rows: int
    individual: np.ndarray | None = None
    own: pd.Series | None = None
    relative: bool = False

    @property
    def variable(self) -> Hashable:
        """The variable's name."""
        return self.grid.values.name

    @property
    def values(self) -> pd.Series:
        """The values at which the variable was evaluated."""
        return self.grid.values

    def centred(self) -> Profile:
        """Return the profile as differences from its first value, which makes ICE curves easier to compare."""
        individual = None if self.individual is None else self.individual - self.individual[:, :1]
        return replace(self, curves=self.curves - self.curves[:1], individual=individual, relative=True)

    def to_frame(self) -> pd.DataFrame:
        """Return the columns variable, level (its value), time and value, after patient for individual curves."""
        axes = {"variable": [self.variable], "level": self.values, "time": self.times}
        if self.individual is None or self.own is None:
            return make_long_frame(axes, value=self.curves)
        return make_long_frame({"patient": self.own.index} | axes, value=self.individual)


@dataclass(frozen=True, eq=False)
class Profiles(Mapping[Hashable, Profile]):
    """A ``Profile`` for each variable, by name."""

    by_variable: Mapping[Hashable, Profile]

    def __getitem__(self, variable: Hashable) -> Profile:
        return self.by_variable[variable]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.by_variable)

    def __len__(self) -> int:
        return len(self.by_variable)

    def to_frame(self) -> pd.DataFrame:
        """Concatenate the frames of all the profiles."""
        frames = [profile.to_frame().astype({"level": object}) for profile in self.values()]
        return pd.concat([frame for frame in frames if len(frame)] or frames[:1], ignore_index=True)


@dataclass(frozen=True, eq=False)
class PairProfile:
    """A prediction as a function of two variables, whose grids are ``first`` and ``second``.

    ``surface`` has shape ``(first values, second values, times)``. For ALE it is the interaction alone.
    """

    kind: ProfileKind
    first: Grid
    second: Grid
    times: np.ndarray
    output: Output
    surface: np.ndarray
    rows: int

    def to_frame(self) -> pd.DataFrame:
        """Return one row per pair of values and time."""
        axes = {
            "first_variable": [self.first.values.name],
            "first_level": self.first.values,
            "second_variable": [self.second.values.name],
            "second_level": self.second.values,
            "time": self.times,
        }
        return make_long_frame(axes, value=self.surface)
