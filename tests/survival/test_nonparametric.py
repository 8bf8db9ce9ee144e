import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sksurv.nonparametric import kaplan_meier_estimator

from tests.support import simulate_tied_sample
from yatsurv_core.survival import kaplan_meier, make_kaplan_meier_grid, select_trial_horizons


@pytest.mark.parametrize("seed", range(4))
def test_curve_and_band_match_scikit_survival(seed):
    time, event, _ = simulate_tied_sample(seed)
    times, survival, band = kaplan_meier_estimator(event, time, conf_type="log-log")
    curve = kaplan_meier(time, event)
    assert_allclose(curve.at(times), survival)
    assert_allclose(curve.band_at(times), band, atol=1e-12)
    assert_array_equal(curve.at_risk_at(times + 0.5), [(time > cutoff).sum() for cutoff in times])


def test_survival_past_follow_up_is_unknown_unless_everyone_has_died():
    assert np.isnan(kaplan_meier([1, 2], [1, 0]).at([3])[0])
    assert kaplan_meier([1, 2], [1, 1]).at([0.5, 3]).tolist() == [1, 0]


def test_grids_stay_inside_follow_up(whas500):
    horizons = select_trial_horizons(whas500.outcome, follow_up=400)
    assert len(horizons) == 12
    assert (horizons[0], horizons[-1]) == (np.percentile(whas500.time[whas500.event], 10), 400)
    grid = make_kaplan_meier_grid(whas500.outcome)
    assert 20 < len(grid) <= 51
    assert np.isin(grid, whas500.time[whas500.event]).all()
