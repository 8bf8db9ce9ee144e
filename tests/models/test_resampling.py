import numpy as np
import pytest

from yatsurv_core.exceptions import InputError, UnsupportedDesignError
from yatsurv_core.models.resampling import fit_resamples


@pytest.mark.parametrize("n_workers", [1, 2])
def test_models_and_errors_are_returned_by_sample_index(n_workers):
    def fit_sample(rows, seed):
        if seed in (2, 9):
            raise InputError(f"Sample {seed} has no events.")
        return seed, len(rows)

    steps = []
    fits = fit_resamples(
        fit_sample, np.arange, 12, n_workers=n_workers, progress=lambda *step: steps.append(step)
    )
    assert list(fits.models.items()) == [
        (index, (index, index)) for index in range(12) if index not in (2, 9)
    ]
    assert list(fits.errors) == [2, 9]
    assert str(fits.last_error) == "Sample 9 has no events."
    assert steps == [(done, 12) for done in range(1, 13)]


@pytest.mark.parametrize("error_type", [UnsupportedDesignError, TypeError])
def test_an_error_that_no_other_sample_would_avoid_is_raised(error_type):
    def fit_sample(rows, seed):
        raise error_type("Always fails.")

    with pytest.raises(error_type, match="Always fails"):
        fit_resamples(fit_sample, np.arange, 3)
