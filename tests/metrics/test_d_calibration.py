import numpy as np
import pytest
from scipy.stats import chisquare

from yatsurv_core.exceptions import InputError
from yatsurv_core.metrics import d_calibration


def compute_reference_counts(event, survival):
    """Compute the counts of Haider et al. (2020), one patient at a time."""
    counts = np.zeros(10)
    for has_event, value in zip(event, survival, strict=True):
        bin_index = min(int(value * 10), 9)
        if has_event or value == 0:
            counts[bin_index] += 1
        else:
            counts[bin_index] += 1 - bin_index / 10 / value
            counts[:bin_index] += 0.1 / value
    return counts


@pytest.mark.parametrize("seed", range(4))
def test_counts_and_test_match_the_definition(seed):
    generator = np.random.default_rng(seed)
    survival = np.append(generator.beta(1.3, 1, 196), [0, 0, 1, 1])
    event = np.append(generator.random(196) < 0.6, [True, False, True, False])
    result = d_calibration(event, survival)
    counts = compute_reference_counts(event, survival)
    assert result.events + result.censored == pytest.approx(counts)
    assert (result.statistic, result.pvalue) == pytest.approx(tuple(chisquare(counts)))
    assert result.to_frame()["share"].sum() == pytest.approx(1)


def test_a_true_model_of_whole_years_passes_only_if_events_are_distributed_over_the_step():
    years = np.ceil(np.random.default_rng(0).exponential(size=2000))
    event = np.ones(2000, dtype=bool)
    assert d_calibration(event, np.exp(-years)).pvalue < 1e-10
    assert d_calibration(event, np.exp(-years), survival_before=np.exp(1 - years)).pvalue > 0.05


def test_under_fifty_patients_there_is_a_histogram_but_no_pvalue():
    result = d_calibration([True] * 49, np.linspace(0, 1, 49))
    assert np.isnan(result.pvalue)
    assert "needs 50 patients" in result.reason
    assert result.events.sum() == pytest.approx(49)


@pytest.mark.parametrize("survival", [[0.5], [0.5, 1.2], [0.5, np.nan]])
def test_values_that_are_not_one_probability_each_are_rejected(survival):
    with pytest.raises(InputError, match="survival"):
        d_calibration([True, False], survival)
