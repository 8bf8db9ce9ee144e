import pytest
from numpy.testing import assert_allclose

from tests.designs.truth import DESIGNS, simulate_design
from tests.support import draw_resampling_counts
from yatsurv_core.survival import RiskTable


@pytest.mark.parametrize("designs", [(), DESIGNS], ids=["plain", "designed"])
def test_many_replicates_at_once_equal_each_alone(designs):
    outcome = simulate_design(*designs, patients=200)[0].outcome
    counts = draw_resampling_counts(len(outcome), 5, seed=0)
    batched = RiskTable(outcome, counts)
    for replicate in range(5):
        single = RiskTable(outcome, counts[:, [replicate]])
        for name in ("events", "at_risk", "survival", "incidence", "censoring_survival"):
            assert_allclose(getattr(batched, name)[:, [replicate]], getattr(single, name), atol=1e-12)
