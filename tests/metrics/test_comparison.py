import numpy as np
import pytest

from tests.support import simulate
from yatsurv_core.metrics.comparison import compare_risks
from yatsurv_core.metrics.concordance import concordance
from yatsurv_core.survival.outcome import Outcome

_, Y, RISK = simulate(300)
RISKS = {"true": RISK, "reversed": -RISK, "rounded": RISK.round(), "copy": RISK}


@pytest.fixture(scope="module")
def comparison():
    return compare_risks(Outcome.of(Y), RISKS, 100)


def test_each_estimate_equals_that_of_the_model_alone(comparison):
    expected = {
        name: concordance(Y["time"], Y["event"], risk, n_bootstrap=100) for name, risk in RISKS.items()
    }
    assert comparison.reference == "true"
    assert comparison.get_estimates("concordance") == expected


def test_differences_are_the_reference_minus_the_comparator_on_the_same_resamples(comparison):
    differences = comparison.get_differences("concordance")
    estimate = comparison.metrics["concordance"]
    assert list(differences) == ["reversed", "rounded", "copy"]
    assert differences["reversed"].value == pytest.approx(2 * estimate.value - 1)
    assert differences["reversed"].low == pytest.approx(2 * estimate.low - 1)
    assert (differences["copy"].low, differences["copy"].high) == (0, 0)


def test_the_best_comparator_follows_the_direction_and_the_candidates(comparison):
    assert comparison.find_best_comparator("concordance") == "copy"
    assert comparison.find_best_comparator("concordance", higher_is_better=False) == "reversed"
    assert comparison.find_best_comparator("concordance", candidates=["reversed", "rounded"]) == "rounded"


def test_without_comparable_pairs_there_is_no_best_comparator():
    censored = Outcome.of(Y["time"], np.zeros(len(Y), dtype=bool))
    assert compare_risks(censored, RISKS, 0).find_best_comparator("concordance") is None


@pytest.mark.parametrize(
    ("name", "relation"), [("reversed", "better than"), ("copy", "not distinguishable from")]
)
def test_the_description_follows_the_paired_interval(comparison, name, relation):
    value = comparison.comparators[name].metrics["concordance"].value
    assert comparison.describe_difference("concordance", name, "it") == f"{relation} it at {value:.3f}"
