"""Bootstrap samples as row counts, so that the rows are sorted once for all replicates."""

from collections.abc import Iterator

import numpy as np

from yatsurv_core.runtime import jit_compile

from .outcome import Outcome

# Replicates per batch: enough to fill the CPU's vector registers, in about 30 MB at most.
_BATCH_SIZE = 64
_MAX_BATCH_ELEMENTS = 8_000_000
# A small cohort gets larger batches, or call overhead would dominate. This many still fit in the CPU cache.
_MIN_BATCH_ELEMENTS = 128_000


def generate_bootstrap_counts(
    outcome: Outcome, n_bootstrap: int, random_state: int | None
) -> Iterator[np.ndarray]:
    """Yield batches ``(rows, replicates)`` of how often each row is drawn with its resampling unit."""
    generator = np.random.default_rng(random_state)
    n_units = outcome.resampling_units.max(initial=0) + 1
    n_rows = max(len(outcome), 1)
    max_batch_size = max(_BATCH_SIZE, _MIN_BATCH_ELEMENTS // n_rows)
    batch_size = int(np.clip(_MAX_BATCH_ELEMENTS // n_rows, 1, max_batch_size))
    for start in range(0, n_bootstrap, batch_size):
        n_replicates = min(batch_size, n_bootstrap - start)
        draws = generator.integers(n_units, size=(n_replicates, n_units), dtype=np.int32)
        counts = np.zeros(draws.shape, np.float32)
        _count_draws(draws, counts)
        yield np.ascontiguousarray(
            counts.T if n_units == len(outcome) else counts.T[outcome.resampling_units]
        )


@jit_compile()
def _count_draws(draws: np.ndarray, counts: np.ndarray) -> None:
    for replicate in range(draws.shape[0]):
        for index in range(draws.shape[1]):
            counts[replicate, draws[replicate, index]] += np.float32(1)
