"""The initial relevance and centres of the Yat network."""

import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics.pairwise import euclidean_distances

from yatsurv_core.models.schedule import MAX_FULL_BATCH_ROWS
from yatsurv_core.survival import Outcome

from .configuration import MIN_PATIENTS

# A sample of a large cohort includes this many events, however rare they are.
_MIN_SAMPLED_EVENTS = 500
# Training moves the centres anyway, so a sample of this size initialises them well enough.
_MAX_CLUSTERED_ROWS = 2000
# KMeans lowers the process's BLAS thread count while it runs, and two concurrent runs can leave it lowered.
_kmeans_lock = threading.Lock()


class CentreGroup(NamedTuple):
    """A request for ``centre_count`` centres among ``points``, which have these k-means weights."""

    points: np.ndarray
    centre_count: int
    sample_weight: np.ndarray | None = None


def limit_prototype_count(n_prototypes: int, patient_count: int) -> int:
    """Return how many centres to initialise: ``n_prototypes``, or fewer for a small cohort."""
    return max(1, min(n_prototypes, patient_count // (MIN_PATIENTS + 1)))


def sample_training_rows(encoded: np.ndarray, outcome: Outcome, generator: np.random.Generator) -> np.ndarray:
    """Return all row indices in an order independent of the input's, or a sample of a large cohort's."""
    if len(outcome) <= MAX_FULL_BATCH_ROWS:
        projections = _project_randomly(encoded, generator)
        return np.lexsort((projections.round(6), outcome.event, -outcome.time))
    event_rows = generator.permutation(np.flatnonzero(outcome.event))[:_MIN_SAMPLED_EVENTS]
    other_rows = generator.choice(len(outcome), MAX_FULL_BATCH_ROWS - len(event_rows), replace=False)
    return np.union1d(other_rows, event_rows)


def estimate_effect_sizes(
    rows: np.ndarray, has_quadratic_term: np.ndarray, fit_coefficients: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's effect size and its linear coefficient, by ``fit_coefficients(design)``.

    The size is the norm of the linear and the quadratic coefficient, so that a U-shaped effect counts.
    """
    design = np.hstack([rows, rows[:, has_quadratic_term] ** 2 / 2])
    linear, quadratic = np.split(fit_coefficients(design), [rows.shape[1]])
    sizes = np.abs(linear)
    sizes[has_quadratic_term] = np.hypot(sizes[has_quadratic_term], quadratic)
    return sizes, linear


def initialize_relevance(importance: np.ndarray, floor: float) -> np.ndarray:
    """Return the unit vector whose squares are proportional to ``importance + floor``.

    The floor lets training find a column that acts only through interactions.
    """
    squared_relevance = importance + floor
    return np.sqrt(squared_relevance / squared_relevance.sum())


def initialize_centres(
    groups: Sequence[CentreGroup], seeding: str, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return centres for all ``groups``, and each centre's group index.

    A centre that represents too few patients, or repeats an earlier one, moves to the mean of its nearest points.
    """
    centres: list[np.ndarray] = []
    group_indices: list[int] = []
    for group_index, group in enumerate(groups):
        if not group.centre_count:
            continue
        candidates = choose_centres(group, seeding, generator)
        distances = euclidean_distances(candidates, group.points, squared=True)
        member_counts = np.bincount(distances.argmin(axis=0), minlength=len(candidates))
        # A centre on a patient was drawn at random, or was a cluster of one in the sample that k-means saw.
        is_small_cluster = (member_counts < MIN_PATIENTS) | (distances.min(axis=1) < 1e-10)
        for index, centre in enumerate(candidates):
            if is_small_cluster[index] or _is_duplicate(centre, centres):
                centre = _average_neighbours(group.points, distances[index], centres)
            centres.append(centre)
            group_indices.append(group_index)
    return np.array(centres), np.array(group_indices)


def choose_centres(group: CentreGroup, seeding: str, generator: np.random.Generator) -> np.ndarray:
    """Return k-means centres or random points, according to ``seeding``; fewer if few points are distinct."""
    points, centre_count, sample_weight = group
    max_rows = max(_MAX_CLUSTERED_ROWS, 20 * centre_count)
    if len(points) > max_rows:
        rows = generator.choice(len(points), max_rows, replace=False)
        points = points[rows]
        sample_weight = None if sample_weight is None else sample_weight[rows]
    projections = _project_randomly(points, generator)
    distinct_rows = np.sort(np.unique(projections.round(9), return_index=True)[1])
    if len(distinct_rows) <= centre_count:
        return points[distinct_rows]
    if seeding == "random":
        return points[generator.choice(distinct_rows, centre_count, replace=False)]
    kmeans = KMeans(centre_count, n_init=1, max_iter=15, random_state=int(generator.integers(2**31)))
    with _kmeans_lock:
        return kmeans.fit(points, sample_weight=sample_weight).cluster_centers_


def _project_randomly(rows: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Return one number per row. Unlike a BLAS product, ``einsum`` gives equal rows equal numbers."""
    return np.einsum("pc,c->p", rows, generator.normal(size=rows.shape[1]))


def _average_neighbours(points: np.ndarray, distances: np.ndarray, centres: list[np.ndarray]) -> np.ndarray:
    """Return the mean of the nearest ``points``, adding a few more while it duplicates one of ``centres``."""
    order = np.argsort(distances, kind="stable")
    for neighbour_count in range(MIN_PATIENTS, 3 * MIN_PATIENTS):
        mean = points[order[:neighbour_count]].mean(axis=0)
        if not _is_duplicate(mean, centres):
            break
    return mean


def _is_duplicate(centre: np.ndarray, centres: list[np.ndarray]) -> bool:
    return bool(centres) and bool(np.abs(np.array(centres) - centre).max(axis=1).min() <= 1e-9)
