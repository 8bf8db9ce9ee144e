"""Shift probes: in-distribution held-out patients against patients made or known to be out of distribution."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from yatsurv_core.arguments import check_number
from yatsurv_core.cohorts import sample_row_indices
from yatsurv_core.exceptions import InputError
from yatsurv_core.frames import Covariates, to_data_frame
from yatsurv_core.models.yat import YatSurvival
from yatsurv_core.preprocessing import NumericVariable, Variable, to_numbers

from .detectors import DetectorScores, StandardDetectors, compute_prototype_scores
from .probe_result import ProbeResult, ShiftReport

# This many patients in each group give an AUROC to about 0.02.
MAX_PROBED_PATIENTS = 2000

# The neighbour search is by brute force, so its input is capped to keep a probe to about a second.
_MAX_TRAINING_ROWS = 10_000
_MAX_ELEMENTS = 2_000_000
# With fewer, the interval of an AUROC spans nearly everything.
_MIN_PATIENTS = 5
_NO_CONTINUOUS_REASON = "This probe needs a continuous variable, and the cohort has none."


class ShiftProbes:
    """The five detectors, ready to be tried on any probe. They see covariates only: no entry time, stratum or weight.

    Parameters
    ----------
    model : YatSurvival
        A fitted model.
    train : data frame or array
        The training rows of ``model``. The standard detectors are fitted to up to 10,000 of them, in the shift
        score's coordinates.
    held_out : data frame or array
        The in-distribution patients. A probe uses at most 2,000 random rows of each group, and counts each once.
    random_state : int
        Seeds the perturbations and the isolation forest.
    """

    def __init__(
        self, model: YatSurvival, train: Covariates, held_out: Covariates, *, random_state: int = 0
    ) -> None:
        self._model = model
        self._seed = random_state
        self._held_out = self._sample_rows(model.encoder_.select_columns(held_out), MAX_PROBED_PATIENTS)
        if len(self._held_out) < _MIN_PATIENTS:
            raise InputError(
                f"The shift probes need {_MIN_PATIENTS} held-out patients, and there are {len(self._held_out)}."
            )
        training_sample = self._sample_rows(model.encoder_.select_columns(train), _MAX_TRAINING_ROWS)
        coordinates = model.shift_.compute_coordinates(model.encoder_, training_sample)
        self._standard_detectors = StandardDetectors(coordinates, random_state)
        self._held_out_scores = self._compute_scores(self._held_out)

    @property
    def continuous(self) -> dict[Hashable, NumericVariable]:
        """The continuous variables, which the probes can move, by name."""
        return {
            variable.name: variable
            for variable in self._model.encoder_.variables
            if isinstance(variable, NumericVariable) and not variable.values
        }

    def shuffle(self) -> ProbeResult:
        """Permute every variable independently: each value is real, but the combinations are not.

        Returns
        -------
        ProbeResult
        """
        if self._held_out.shape[1] < 2:
            reason = "Shuffling changes nothing when there is only one variable."
            return self._make_result("shuffle", reason=reason)
        generator = np.random.default_rng(self._seed)
        columns = {
            name: values.array[generator.permutation(len(values))] for name, values in self._held_out.items()
        }
        return self._make_result(
            "shuffle", self._held_out_scores, self._compute_scores(pd.DataFrame(columns))
        )

    def far_tail(self) -> ProbeResult:
        """Move every continuous variable 3 to 5 standard deviations, up or down at random, if down is possible.

        Returns
        -------
        ProbeResult
        """
        if not self.continuous:
            return self._make_result("far_tail", reason=_NO_CONTINUOUS_REASON)
        generator = np.random.default_rng(self._seed)
        numbers = self._get_continuous_values()
        z_shifts = generator.uniform(3, 5, numbers.shape) * generator.choice([-1, 1], numbers.shape)
        is_impossible = numbers + z_shifts * self._stds < self._lower_bounds
        z_shifts = np.where(is_impossible, np.abs(z_shifts), z_shifts)
        return self._make_result(
            "far_tail", self._held_out_scores, self._compute_scores(self._shift_values(z_shifts))
        )

    def pushed(self, distance: float) -> ProbeResult:
        """Move every continuous variable ``distance`` standard deviations away from its mean, as far as is possible.

        The result has only the shift score and kernel-max, which are fast enough to follow a slider.

        Parameters
        ----------
        distance : float
            At least 0.

        Returns
        -------
        ProbeResult
        """
        check_number("distance", distance, 0, closed=True)
        if not self.continuous:
            return self._make_result("pushed", reason=_NO_CONTINUOUS_REASON)
        means = [variable.mean for variable in self.continuous.values()]
        directions = np.where(self._get_continuous_values() < means, -1.0, 1.0)
        scores = compute_prototype_scores(self._model, self._shift_values(distance * directions))
        return self._make_result("pushed", {name: self._held_out_scores[name] for name in scores}, scores)

    def top_decile(self, variable: Hashable | None = None) -> ProbeResult:
        """Compare the real patients in the top decile of a continuous variable with the rest.

        Parameters
        ----------
        variable : name, optional
            One of ``continuous``, by default the first.

        Returns
        -------
        ProbeResult
        """
        if variable is None and not self.continuous:
            return self._make_result("top_decile", reason=_NO_CONTINUOUS_REASON)
        variable = next(iter(self.continuous)) if variable is None else variable
        if variable not in self.continuous:
            names = ", ".join(map(str, self.continuous)) or "none"
            raise InputError(f"'{variable}' is not a continuous variable. The model has: {names}.")
        values = pd.Series(to_numbers(self._held_out[variable]))
        is_top = (values.rank(pct=True) > 0.9).to_numpy()
        if is_top.sum() < _MIN_PATIENTS:
            reason = f"The top decile needs {_MIN_PATIENTS} held-out patients, and has {is_top.sum()}."
            return self._make_result("top_decile", reason=reason)
        ordinary = {name: scores[~is_top] for name, scores in self._held_out_scores.items()}
        shifted = {name: scores[is_top] for name, scores in self._held_out_scores.items()}
        return self._make_result("top_decile", ordinary, shifted)

    def other_cohort(self, X: pd.DataFrame) -> ProbeResult:
        """Compare with another cohort, on the variables that have the same name and kind. Units must agree.

        Variables without a match are set to missing in both cohorts. Imputing typical values in the other
        cohort alone would make it look more in-distribution than it is.

        Parameters
        ----------
        X : data frame
            The other cohort's covariates.

        Returns
        -------
        ProbeResult
        """
        other = self._sample_rows(to_data_frame(X), MAX_PROBED_PATIENTS)
        columns = {_normalise_name(name): values for name, values in other.items()}
        matched = {}
        for variable in self._model.encoder_.variables:
            values = columns.get(_normalise_name(variable.name))
            if values is not None and _is_compatible(variable, values):
                matched[variable.name] = values
        if not matched:
            return self._make_result(
                "other_cohort", reason="The two cohorts share no variable by name and kind."
            )
        if len(other) < _MIN_PATIENTS:
            reason = f"The other cohort needs {_MIN_PATIENTS} patients, and has {len(other)}."
            return self._make_result("other_cohort", reason=reason)
        names = self._model.encoder_.names
        ordinary = self._compute_scores(self._held_out[list(matched)].reindex(columns=names))
        shifted = self._compute_scores(pd.DataFrame(matched).reindex(columns=names))
        return replace(self._make_result("other_cohort", ordinary, shifted), matched=tuple(matched))

    def _make_result(
        self,
        probe: str,
        ordinary: DetectorScores | None = None,
        shifted: DetectorScores | None = None,
        reason: str = "",
    ) -> ProbeResult:
        return ProbeResult(probe, ordinary or {}, shifted or {}, self._model.shift_.threshold, reason)

    def _compute_scores(self, X: pd.DataFrame) -> DetectorScores:
        rows = self._model.shift_.compute_coordinates(self._model.encoder_, X)
        return compute_prototype_scores(self._model, X) | self._standard_detectors.compute_scores(rows)

    def _get_continuous_values(self) -> np.ndarray:
        """Return the held-out patients' continuous variables, with missing values imputed."""
        columns = [
            np.nan_to_num(to_numbers(self._held_out[name]), nan=variable.fill)
            for name, variable in self.continuous.items()
        ]
        return np.column_stack(columns)

    @property
    def _stds(self) -> np.ndarray:
        return np.array([variable.sd for variable in self.continuous.values()])

    @property
    def _lower_bounds(self) -> np.ndarray:
        """0 for a variable that was never negative in training, such as a count or an age."""
        return np.array([0.0 if variable.low >= 0 else -np.inf for variable in self.continuous.values()])

    def _shift_values(self, z_shifts: np.ndarray) -> pd.DataFrame:
        """Return the held-out patients with continuous variables moved by ``z_shifts`` standard deviations."""
        numbers = self._get_continuous_values()
        shifted = np.maximum(numbers + z_shifts * self._stds, np.minimum(numbers, self._lower_bounds))
        return pd.DataFrame(dict(self._held_out.items()) | dict(zip(self.continuous, shifted.T, strict=True)))

    def _sample_rows(self, X: pd.DataFrame, max_count: int) -> pd.DataFrame:
        size = min(max_count, _MAX_ELEMENTS // self._model.encoder_.width)
        return X.iloc[sample_row_indices(len(X), size)].reset_index(drop=True)


def probe_shift(
    model: YatSurvival,
    train: Covariates,
    held_out: Covariates,
    *,
    variable: Hashable | None = None,
    other: pd.DataFrame | None = None,
    random_state: int = 0,
) -> ShiftReport:
    """Run the shuffle, far-tail and top-decile probes and, if ``other`` is passed, the other-cohort probe.

    Parameters
    ----------
    model, train, held_out, random_state
        As in ``ShiftProbes``.
    variable : name, optional
        The variable of the top-decile probe, by default the first continuous one.
    other : data frame, optional
        The covariates of another cohort.

    Returns
    -------
    ShiftReport
        ``to_frame()`` has an AUROC per probe and detector.
    """
    probes = ShiftProbes(model, train, held_out, random_state=random_state)
    results = (probes.shuffle(), probes.far_tail(), probes.top_decile(variable))
    return ShiftReport(results if other is None else (*results, probes.other_cohort(other)))


def _normalise_name(name: Hashable) -> str:
    return " ".join(str(name).replace("_", " ").casefold().split())


def _is_compatible(variable: Variable, values: pd.Series) -> bool:
    """Return whether ``values`` can be ``variable``: numbers for a number, some known level for a category."""
    if values.isna().all():
        return False
    if isinstance(variable, NumericVariable):
        return values.dtype.kind in "iuf"
    return bool((variable.get_codes(values) >= 0).any())
