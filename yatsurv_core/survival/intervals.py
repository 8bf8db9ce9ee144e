"""Recognising start/stop rows: several intervals of one patient's follow-up."""

import numpy as np

from yatsurv_core.exceptions import InputError

from .checks import check_rows

# Fewer consecutive intervals can be a coincidence among unrelated patients.
_MIN_CONTINUATIONS = 3


def find_continuations(entry: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Mask, for each row but the first, whether it starts where the previous row stopped or one whole unit later."""
    delay = entry[1:] - time[:-1]
    return (entry[1:] > 0) & ((delay == 0) | ((delay == 1) & (entry[1:] % 1 == 0)))


def has_interval_rows(entry: np.ndarray | None, time: np.ndarray, cluster: np.ndarray | None) -> bool:
    """Test whether most rows of a cluster continue the one before, as the intervals of one patient do."""
    if entry is None or cluster is None:
        return False
    order = np.lexsort((entry, cluster))
    is_same_cluster = cluster[order][1:] == cluster[order][:-1]
    continues = find_continuations(entry[order], time[order])[is_same_cluster]
    return bool(continues.sum() >= max(_MIN_CONTINUATIONS, len(continues) / 2))


def check_one_row_per_subject(subject: np.ndarray | None, time: np.ndarray) -> None:
    """Raise ``InputError`` if a subject has rows with different times. A bootstrap sample's copies are allowed."""
    if subject is None:
        return
    _, first_rows, subject_indices = np.unique(subject, return_index=True, return_inverse=True)
    check_rows(
        time != time[first_rows[subject_indices]],
        "A subject has a further interval of follow-up",
        "A metric at a horizon would count it as a patient. Give one row per subject.",
    )


def check_one_row_per_patient(entry: np.ndarray | None, time: np.ndarray, cluster: np.ndarray | None) -> None:
    """Raise ``InputError`` for start/stop rows, which a metric at a horizon would count as separate patients."""
    if has_interval_rows(entry, time, cluster):
        raise InputError(
            "These are start/stop rows: within a cluster, each entry is the previous row's time. A model can be "
            "fitted to them but not evaluated, since every row would count as a patient. Give one row per "
            "patient, with the values known at time 0."
        )
