"""Out-of-distribution detection, by a Gaussian mixture with one component around each prototype."""

from dataclasses import dataclass, replace
from typing import TypeGuard

import numpy as np
import pandas as pd

from yatsurv_core.frames import Covariates
from yatsurv_core.preprocessing import Encoder, NumericVariable, Variable, to_numbers

from .gaussian_mixture import GaussianMixture, fit_mixture

OOD_ALPHA = 0.05
"""A patient is flagged below this p-value, as is one in-distribution patient in twenty."""

# These two bound the time of a fit and the size of its file.
_MAX_ROWS = 4000
_MAX_ELEMENTS = 2_000_000
# Fewer patients give no usable covariance.
_MIN_CLUSTER_SIZE = 10
# A longer list would not be read.
_MAX_REASONS = 5
# The square of a coordinate must not overflow.
_MAX_COORDINATE = 1e12


@dataclass(frozen=True, eq=False)
class ShiftDetector:
    """A density model of the training patients. It holds no patient's row.

    Attributes
    ----------
    mixture : GaussianMixture
    reference_scores : ndarray
        The sorted, cross-fitted scores of training patients.
    uses_z_scores : bool
        Whether numbers are plain z-scores here, without the encoder's Yeo-Johnson transform.
    """

    mixture: GaussianMixture
    reference_scores: np.ndarray
    uses_z_scores: bool

    @property
    def threshold(self) -> float:
        """The score above which the p-value is below 0.05; infinite with fewer than 20 training patients."""
        pvalues = self.compute_pvalues(np.nextafter(self.reference_scores, np.inf))
        return float(self.reference_scores[pvalues < OOD_ALPHA].min(initial=np.inf))

    def compute_coordinates(self, encoder: Encoder, X: Covariates) -> np.ndarray:
        """Encode ``X``, and extend each number linearly from one standard deviation outside its training range.

        Yeo-Johnson compresses the long tail of a skewed variable, where an outlier would pass for a high value.
        """
        if self.uses_z_scores:
            encoder = _disable_power_transform(encoder)
        frame = encoder.select_columns(X)
        rows = encoder.transform(frame)
        for variable, block in zip(encoder.variables, encoder.blocks, strict=True):
            if isinstance(variable, NumericVariable) and (variable.capped or _is_power_transformed(variable)):
                numbers = to_numbers(frame[variable.name])
                clipped = numbers.clip(variable.low - variable.sd, variable.high + variable.sd)
                rows[:, block.start] += np.nan_to_num(numbers - clipped) / variable.sd
        return rows.clip(-_MAX_COORDINATE, _MAX_COORDINATE, out=rows)

    def compute_scores(self, encoder: Encoder, X: Covariates) -> np.ndarray:
        """Compute the negative log density. Each unseen level adds enough to exceed every reference score."""
        unseen_counts = encoder.flag_unseen(X).to_numpy().sum(axis=1)
        scores = self.mixture.score_rows(self.compute_coordinates(encoder, X))
        return scores + unseen_counts * self._unseen_penalty

    def compute_pvalues(self, scores: np.ndarray) -> np.ndarray:
        """Compute the fraction of reference scores that are at least as high, with the patient's among them."""
        reference_count = len(self.reference_scores)
        higher_counts = reference_count - np.searchsorted(self.reference_scores, scores, side="left")
        return (1 + higher_counts) / (1 + reference_count)

    def find_reasons(self, encoder: Encoder, patient: pd.DataFrame) -> pd.DataFrame:
        """Greedily set variables aside until ``patient`` is not flagged. See ``YatSurvival.shift_reasons``."""
        row = self.compute_coordinates(encoder, patient)[0]
        is_unseen = encoder.flag_unseen(patient).to_numpy()[0]
        blocks = [np.arange(block.start, block.stop) for block in encoder.blocks]

        def score_without(variables: list[int]) -> float:
            columns = np.concatenate([blocks[variable] for variable in variables])
            unseen_count = is_unseen.sum() - is_unseen[variables].sum()
            return self.mixture.score_without_columns(row, columns) + unseen_count * self._unseen_penalty

        removed: list[int] = []
        scores = [self.compute_scores(encoder, patient)[0]]
        threshold = self.threshold
        while scores[-1] > threshold and len(removed) < min(_MAX_REASONS, len(blocks)):
            candidates = [variable for variable in range(len(blocks)) if variable not in removed]
            score, variable = min(
                (score_without([*removed, candidate]), candidate) for candidate in candidates
            )
            removed.append(variable)
            scores.append(score)
        columns = {
            "unseen": is_unseen[removed],
            "score_drop": -np.diff(scores),
            "pvalue_without": self.compute_pvalues(np.array(scores[1:])),
        }
        return pd.DataFrame(columns, index=pd.Index(encoder.names, dtype=object, name="variable")[removed])

    @property
    def _unseen_penalty(self) -> float:
        return float(self.reference_scores[-1]) + 1.0


def fit_shift_detector(
    encoder: Encoder, encoded: np.ndarray, centres: np.ndarray, generator: np.random.Generator
) -> ShiftDetector:
    """Fit a Gaussian to the patients nearest to each of ``centres``, from at most 4,000 random rows."""
    sample_size = min(len(encoded), _MAX_ROWS, _MAX_ELEMENTS // encoded.shape[1])
    rows = encoded[generator.choice(len(encoded), sample_size, replace=False)]
    if sample_size == 1:
        rows = np.repeat(rows, 2, axis=0)
    # Powers estimated from few patients overfit them, in every fold alike. Summed over many columns, that would
    # flag new patients.
    uses_z_scores = sum(map(_is_power_transformed, encoder.variables)) > (len(encoded) / 25) ** 2
    if uses_z_scores:
        rows = encoder.undo_power_transform(rows)
        centres = encoder.undo_power_transform(centres)
    clusters = _assign_clusters(rows, centres)
    order = np.argsort(clusters, kind="stable")
    mixture, scores = fit_mixture(rows[order], clusters[order])
    return ShiftDetector(mixture, np.sort(scores), uses_z_scores)


def _disable_power_transform(encoder: Encoder) -> Encoder:
    variables = tuple(
        replace(variable, power=1.0, centre=0.0, scale=1.0) if _is_power_transformed(variable) else variable
        for variable in encoder.variables
    )
    return replace(encoder, variables=variables)


def _is_power_transformed(variable: Variable) -> TypeGuard[NumericVariable]:
    return isinstance(variable, NumericVariable) and variable.power != 1


def _assign_clusters(rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return each row's nearest centre, renumbered from 0, after merging clusters too small to be anonymous.

    Distances ignore the relevance: a variable with little effect on risk can still be out of distribution.
    """
    distances = (centres**2).sum(axis=1) - 2 * rows @ centres.T
    nearest = distances.argmin(axis=1)
    # Every fold helped to train the centres. That biases the scores of small clusters, more so with many columns.
    min_size = min(max(_MIN_CLUSTER_SIZE, rows.shape[1] // 2), len(rows))
    while True:
        counts = np.bincount(nearest, minlength=len(centres))
        smallest = np.where(counts > 0, counts, np.inf).argmin()
        if counts[smallest] >= min_size:
            return (np.cumsum(counts > 0) - 1)[nearest]
        counts[smallest] = 0
        is_reassigned = nearest == smallest
        nearest[is_reassigned] = np.where(counts > 0, distances[is_reassigned], np.inf).argmin(axis=1)
