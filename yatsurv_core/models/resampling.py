"""The driver that fits a model to each of many samples of a cohort's rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import batched, chain

import numpy as np

from yatsurv_core.exceptions import InputError, UnsupportedDesignError
from yatsurv_core.runtime import WORKER_KILLED_MESSAGE, Progress, ignore_progress, run_jobs

# Every job pickles the cohort again, so a job holds several fits.
_JOB_BATCH_SIZE = 5


@dataclass(frozen=True, eq=False)
class ResampledFits[Model]:
    """The ``models`` that were fitted and the ``errors`` of those that were not, by ascending sample index."""

    models: dict[int, Model]
    errors: dict[int, Exception]

    @property
    def last_error(self) -> Exception:
        """The error of the last sample that failed. At least one must have failed."""
        return self.errors[max(self.errors)]


def fit_resamples[Model](
    fit_sample: Callable[[np.ndarray, int], Model],
    get_rows: Callable[[int], np.ndarray],
    sample_count: int,
    *,
    n_workers: int = 1,
    progress: Progress = ignore_progress,
) -> ResampledFits[Model]:
    """Call ``fit_sample(get_rows(index), index)`` for each sample index.

    Parameters
    ----------
    fit_sample : function of (rows, seed)
        Returns the model fitted to these rows, as ``Refitter.fit_sample`` does. A ``ValueError`` or
        ``ArithmeticError`` is recorded as that sample's failure, but an ``UnsupportedDesignError`` is raised.
    get_rows : function of (index)
        Returns a sample's row indices. With one worker it is called once per index, in ascending order.
    sample_count : int
        The number of samples.
    n_workers : int
        The number of worker processes. With 1, the fits run in this process.
    progress : function of (done, total)
        Called after each sample.

    Returns
    -------
    ResampledFits
    """

    def try_fit(index: int) -> tuple[int, Model | Exception]:
        try:
            return index, fit_sample(get_rows(index), index)
        except UnsupportedDesignError:
            raise
        except (ValueError, ArithmeticError) as error:
            return index, error

    results: Iterable[tuple[int, Model | Exception]]
    if n_workers == 1:
        results = map(try_fit, range(sample_count))
    else:
        batch_results: Iterable[list[tuple[int, Model | Exception]]] = run_jobs(
            lambda indices: [try_fit(index) for index in indices],
            batched(range(sample_count), _JOB_BATCH_SIZE, strict=False),
            n_jobs=n_workers,
            on_killed=lambda indices: [(index, InputError(WORKER_KILLED_MESSAGE)) for index in indices],
        )
        results = chain.from_iterable(batch_results)

    models = {}
    errors = {}
    for done, (index, result) in enumerate(results, start=1):
        if isinstance(result, Exception):
            errors[index] = result
        else:
            models[index] = result
        progress(done, sample_count)
    return ResampledFits(dict(sorted(models.items())), dict(sorted(errors.items())))
