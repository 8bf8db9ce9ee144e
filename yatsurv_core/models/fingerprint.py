"""Recognise a model's training patients later, without keeping anything that identifies one."""

import hashlib
from dataclasses import dataclass
from typing import Final

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from yatsurv_core.preprocessing import Encoder, NumericVariable, invert_yeo_johnson
from yatsurv_core.runtime import make_batch_slices
from yatsurv_core.survival import Outcome

HASH_VERSION: Final = 2
"""Version 1 hashes encoded values. Version 2 first rounds the original values to float32."""

# With four patients to a cell, one patient moves the sketch by half a standard deviation of its noise.
_PATIENTS_PER_CELL = 4
# This keeps a model file small.
_MAX_CELLS = 4096
# Fewer could never show an overlap clearly.
_MIN_CELLS = 5
# A report that wrongly calls an external validation apparent is costly, so chance must all but never do it.
FALSE_ALARM_RATE = 1e-5
# Fewer shared patients than this hardly move any metric.
MIN_OVERLAP_FRACTION = 0.05
# Columns are hashed in turn, so the rows should stay in the processor's cache.
_ROW_BATCH_SIZE = 16_384
# Far coarser than the error of decoding, and far finer than any difference between two measurements.
_Z_SCORE_DECIMALS = 7


def hash_rows(encoded: np.ndarray, outcome: Outcome) -> np.ndarray:
    """Return one hash per patient, sorted, which does not depend on dtypes or digits beyond float32."""
    hashes = np.empty(len(encoded), np.uint64)
    for rows in make_batch_slices(len(encoded), _ROW_BATCH_SIZE):
        table = np.column_stack([encoded[rows], outcome.time[rows], outcome.event[rows]]).astype(np.float32)
        hashes[rows] = pd.util.hash_pandas_object(pd.DataFrame(table), index=False)
    return np.sort(hashes)


def hash_patients(
    encoder: Encoder, encoded: np.ndarray, outcome: Outcome, version: int = HASH_VERSION
) -> np.ndarray:
    """Return ``hash_rows`` of encoded patients, as hash ``version`` defines them."""
    if version == 1:
        return hash_rows(encoded, outcome)
    hashes = [
        hash_rows(_round_original_values(encoder, encoded[rows]), outcome[rows])
        for rows in make_batch_slices(len(encoded), _ROW_BATCH_SIZE)
    ]
    return np.sort(np.concatenate([np.empty(0, np.uint64), *hashes]))


def _round_original_values(encoder: Encoder, encoded: np.ndarray) -> np.ndarray:
    """Return ``encoded`` with each numeric column as the z-score of its original value rounded to float32.

    A value and its float32 copy have different encodings, even in float32, so rounding must precede encoding.
    """
    numeric = {
        block.start: (variable.mean, variable.sd, variable.power, variable.centre, variable.scale)
        for variable, block in zip(encoder.variables, encoder.blocks, strict=True)
        if isinstance(variable, NumericVariable)
    }
    columns = list(numeric)
    mean, sd, power, centre, scale = np.reshape(list(numeric.values()), (-1, 5)).T
    # In place, since temporary arrays would double the cost of hashing, which every fit pays.
    values = encoded[:, columns]
    values *= scale
    values += centre
    is_transformed = power != 1
    values[:, is_transformed] = invert_yeo_johnson(values[:, is_transformed], power[is_transformed])
    values *= sd
    values += mean
    with np.errstate(over="ignore"):
        np.subtract(values.astype(np.float32), mean, out=values)
    values /= sd
    # Decoding leaves an error of about 1e-16 standard deviations, which at an original value of 0 survives rounding.
    values.round(_Z_SCORE_DECIMALS, out=values)
    # This turns -0.0, which has another hash, into 0.0.
    values += 0.0
    rounded = encoded.astype(np.float32, order="F")
    rounded[:, columns] = values
    return rounded


def compute_rows_digest(hashes: np.ndarray) -> str:
    """Return the SHA-256 of a set of patients, from their sorted ``hashes``."""
    return hashlib.sha256(hashes.tobytes()).hexdigest()


@dataclass(frozen=True)
class Fingerprint:
    """A count sketch (Charikar et al. 2002): each patient adds 1 or -1 to one cell that others share.

    Two sketches correlate in proportion to the patients in both, while any one patient is lost in the noise.
    Only records that nobody else has are counted. ``chance`` is the Good-Turing estimate of how often a new
    patient would repeat one of those by coincidence, as happens where every variable takes few values.
    """

    digest: str
    cells: tuple[int, ...] = ()
    chance: float = 0.0

    @classmethod
    def from_hashes(cls, hashes: np.ndarray) -> Fingerprint:
        """Return the fingerprint of the patients with these sorted ``hashes``."""
        distinct, counts = np.unique(hashes, return_counts=True)
        cell_count = min((counts == 1).sum() // _PATIENTS_PER_CELL, _MAX_CELLS)
        cells = compute_sketch(distinct[counts == 1], cell_count).tolist() if cell_count >= _MIN_CELLS else []
        return cls(compute_rows_digest(hashes), tuple(cells), 2 * int((counts == 2).sum()) / len(hashes))

    def estimate_overlap(self, hashes: np.ndarray) -> float:
        """Estimate the fraction of these patients who are in the fingerprint: 0 unless significant, 1 only if exact."""
        if compute_rows_digest(hashes) == self.digest:
            return 1.0
        recorded = np.array(self.cells)
        if not recorded.any():
            return 0.0
        queried = compute_sketch(np.unique(hashes), len(recorded))
        shared_count = recorded @ queried
        residual = max(queried @ queried - shared_count**2 / (recorded @ recorded), 0.0)
        standard_error = np.sqrt(residual * (recorded @ recorded) / (len(recorded) - 1))
        lower_bound = shared_count + stdtrit(len(recorded) - 1, FALSE_ALARM_RATE) * standard_error
        # The estimate of coincidences is itself noisy, so it is doubled.
        is_significant = lower_bound > 2 * self.chance * len(hashes)
        if is_significant and shared_count > MIN_OVERLAP_FRACTION * len(hashes):
            return min(shared_count / len(hashes), 0.99)
        return 0.0


def compute_sketch(hashes: np.ndarray, cell_count: int) -> np.ndarray:
    """Return the count sketch of ``hashes``, with ``cell_count`` integer cells."""
    rehashed = pd.util.hash_array(hashes)
    cell_indices = (rehashed >> 1) % np.uint64(cell_count)
    signs = (rehashed & 1) * 2.0 - 1
    return np.bincount(cell_indices.astype(np.intp), signs, cell_count).astype(np.int64)
