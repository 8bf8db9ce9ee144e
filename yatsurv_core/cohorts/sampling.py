"""Reproducible subsamples of a large cohort."""

import numpy as np

from .cohort import Cohort


def sample_row_indices(row_count: int, max_count: int, random_state: int | None = 0) -> np.ndarray:
    """Return all indices below ``row_count``, or a random ``max_count`` of them, in ascending order."""
    if row_count <= max_count:
        return np.arange(row_count)
    return np.sort(np.random.default_rng(random_state).choice(row_count, max_count, replace=False))


def sample_cohort(cohort: Cohort, max_count: int) -> Cohort:
    """Return ``cohort`` itself, or a fixed sample of ``max_count`` of its rows."""
    return cohort if len(cohort) <= max_count else cohort.subset(sample_row_indices(len(cohort), max_count))
