import numpy as np
import pytest
from numpy.testing import assert_allclose

from yatsurv_core.models.prediction_functions.hazards import sum_survival


@pytest.mark.parametrize("standard_deviation", [0.0, 0.01, 1.0, 5.0, 60.0])
@pytest.mark.parametrize("seed", range(3))
def test_power_sums_give_the_mean_of_the_exponentials(seed, standard_deviation):
    generator = np.random.default_rng(seed)
    risks = generator.normal(generator.normal(), standard_deviation, (7, 300))
    baseline = np.append(0.0, np.geomspace(1e-8, 1e6, 60))
    expected = np.exp(-np.exp(risks)[:, :, None] * baseline).mean(axis=1)
    assert_allclose(sum_survival(risks, baseline) / 300, expected, atol=1e-13, rtol=0)
