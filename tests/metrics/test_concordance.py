import numpy as np
import pytest
from numpy.testing import assert_allclose
from sksurv.metrics import concordance_index_censored

from tests.support import (
    draw_resampling_counts,
    get_time_and_event,
    load_reference,
    load_veteran,
    simulate,
    simulate_tied_sample,
)
from yatsurv_core import CoxSurvival, InputError
from yatsurv_core.metrics import Concordance, concordance
from yatsurv_core.survival import Outcome


def compute_reference_concordance(time, event, risk):
    comparable = event[:, None] & ((time[:, None] < time) | ((time[:, None] == time) & ~event))
    return ((risk[:, None] > risk) + 0.5 * (risk[:, None] == risk))[comparable].mean()


@pytest.mark.parametrize("seed", range(10))
def test_matches_all_pairs_and_scikit_survival_under_ties(seed):
    time, event, risk = simulate_tied_sample(seed)
    value = concordance(time, event, risk).value
    assert value == pytest.approx(compute_reference_concordance(time, event, risk), abs=1e-12)
    assert value == pytest.approx(concordance_index_censored(event, time, risk)[0], abs=1e-12)


def test_value_and_standard_error_match_r():
    X, y = load_veteran()
    expected = load_reference("r_concordance").iloc[0]
    risk = CoxSurvival(ties="breslow").fit(X, y).predict(X)
    estimate = concordance(*get_time_and_event(y), risk, n_bootstrap=2000)
    assert estimate.value == pytest.approx(expected["concordance"], abs=1e-12)
    assert (estimate.high - estimate.low) / 3.92 == pytest.approx(expected["se"], rel=0.1)


def test_a_replicate_equals_the_statistic_on_repeated_rows():
    time, event, risk = simulate_tied_sample(0)
    weights = draw_resampling_counts(len(time), 70, 0)
    assert (weights.sum(axis=0) == len(time)).all()
    resamples = [np.repeat(np.arange(len(time)), column.astype(int)) for column in weights.T]
    expected = [compute_reference_concordance(time[rows], event[rows], risk[rows]) for rows in resamples]
    assert_allclose(Concordance(Outcome.of(time, event), risk)(weights), expected, atol=1e-12)


def test_intervals_cover_the_truth_about_95_percent_of_the_time():
    _, y, risk = simulate(60_000)
    time, event = get_time_and_event(y)
    truth = concordance(time, event, risk).value
    samples = np.arange(60_000).reshape(300, 200)
    estimates = [concordance(time[rows], event[rows], risk[rows], n_bootstrap=200) for rows in samples]
    assert 0.9 < np.mean([estimate.low < truth < estimate.high for estimate in estimates]) < 0.985


def test_no_comparable_pair_is_unavailable_with_a_reason():
    estimate = concordance([1, 2, 3], [0, 0, 1], [3, 2, 1], n_bootstrap=10)
    assert np.isnan(estimate.value)
    assert "No pair" in estimate.reason
    assert f"{estimate}" == "unavailable"


@pytest.mark.parametrize("risk", [[1, 2], [1, np.nan, 2]])
def test_invalid_risks_are_rejected(risk):
    with pytest.raises(InputError, match="risk"):
        concordance([1, 2, 3], [1, 1, 1], risk)
