"""Limits on sample sizes, and the choice of landmarks where a kernel matrix is too large."""

import numpy as np

from yatsurv_core.arguments import check_count
from yatsurv_core.exceptions import InputError

# A machine's time grows with its patients, and averaging machines compensates for smaller samples.
MAX_SAMPLE_SIZE = 20_000
"""The largest sample that one of many SVMs is fitted to."""

# Landmarks times patients, in float64: 320 MB by default, and 3.2 GB at most.
_DEFAULT_FEATURE_ELEMENTS = 40_000_000
_MAX_FEATURE_ELEMENTS = 400_000_000
# Fewer approximate a kernel poorly, and a fit's cost grows with the square of their number.
_DEFAULT_LANDMARK_RANGE = (64, 400)


def choose_landmarks(
    n_patients: int, n_landmarks: int | None, generator: np.random.Generator, *, max_exact_size: int
) -> np.ndarray | None:
    """Draw the landmarks' row indices. Return None if the exact kernel matrix is to be used."""
    if n_landmarks is None:
        if n_patients <= max_exact_size:
            return None
        n_landmarks = int(np.clip(_DEFAULT_FEATURE_ELEMENTS // n_patients, *_DEFAULT_LANDMARK_RANGE))
    else:
        check_count("n_landmarks", n_landmarks)
        if min(n_landmarks, n_patients) * n_patients > _MAX_FEATURE_ELEMENTS:
            raise InputError(
                f"n_landmarks={n_landmarks:,} needs too much memory for {n_patients:,} patients. "
                f"Use at most {_MAX_FEATURE_ELEMENTS // n_patients:,}."
            )
    if n_landmarks >= n_patients:
        return None
    return np.sort(generator.choice(n_patients, n_landmarks, replace=False))


def describe_landmarks(landmarks: np.ndarray | None) -> tuple[str, ...]:
    """Return a note on the approximation, or no note if there are no landmarks."""
    if landmarks is None:
        return ()
    return (f"Non-linear kernels are approximated through {len(landmarks):,} landmark patients (Nystroem).",)
