import numpy as np
import pytest

from yatsurv_core.metrics import Estimate, run_bootstrap
from yatsurv_core.survival import Outcome
from yatsurv_core.survival.resampling import generate_bootstrap_counts


@pytest.mark.parametrize(
    ("low", "high", "if_higher_is_better", "if_lower_is_better"),
    [
        (0.01, 0.03, "better than", "worse than"),
        (-0.03, -0.01, "worse than", "better than"),
        (0.0, 0.03, "not distinguishable from", "not distinguishable from"),
        (np.nan, np.nan, "not distinguishable from", "not distinguishable from"),
    ],
)
def test_a_difference_is_described_by_its_interval(low, high, if_higher_is_better, if_lower_is_better):
    difference = Estimate((low + high) / 2, low, high)
    assert difference.describe_difference() == if_higher_is_better
    assert difference.describe_difference(higher_is_better=False) == if_lower_is_better


def test_a_large_cohorts_batches_stay_in_order_though_two_run_at_once():
    outcome = Outcome.of(np.ones(60_000), np.ones(60_000))
    values = np.arange(60_000.0)
    draws = run_bootstrap(lambda counts: {"sum": values @ counts}, outcome, 140, 3)["sum"]
    sequential = [values @ counts for counts in generate_bootstrap_counts(outcome, 140, 3)]
    np.testing.assert_array_equal(draws, np.concatenate([[values.sum()], *sequential]))
