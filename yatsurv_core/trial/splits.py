"""The trial's train and test splits."""

import numpy as np

from yatsurv_core.cohorts import Cohort
from yatsurv_core.survival import Outcome

# Both as in the published trial.
N_SPLITS = 6
TEST_FRACTION = 0.3


def split_rows(outcome: Outcome, split: int) -> tuple[np.ndarray, np.ndarray]:
    """Return training and test row indices. The test set is the first 30% of a permutation seeded ``1000 + split``.

    Clusters are permuted whole, and as many are held out as come closest to that fraction from below. At least one
    cluster or patient is held out.
    """
    unit_sizes = np.bincount(outcome.resampling_units)
    permutation = np.random.RandomState(1000 + split).permutation(len(unit_sizes))
    cumulative_sizes = unit_sizes[permutation].cumsum()
    rows = permutation
    if len(unit_sizes) < len(outcome):
        rows = np.argsort(np.argsort(permutation)[outcome.resampling_units], kind="stable")
    min_test_size = cumulative_sizes[0] if len(unit_sizes) > 1 else 0
    test_size = cumulative_sizes[cumulative_sizes <= TEST_FRACTION * len(outcome)].max(initial=min_test_size)
    return rows[test_size:], rows[:test_size]


def split_cohort(cohort: Cohort, split: int) -> tuple[Cohort, Cohort]:
    """Return the training and test patients of one split.

    Parameters
    ----------
    cohort : Cohort
        Its clusters stay whole.
    split : int
        The trial uses 0 to 5.

    Returns
    -------
    train, test : Cohort
    """
    train, test = split_rows(cohort.outcome, split)
    return cohort.subset(train), cohort.subset(test)
