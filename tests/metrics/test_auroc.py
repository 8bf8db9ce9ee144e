import numpy as np
import pytest
from scipy.special import logit, ndtr
from sklearn.metrics import roc_auc_score

from yatsurv_core.exceptions import InputError
from yatsurv_core.metrics import auroc


@pytest.mark.parametrize("seed", range(5))
def test_value_and_interval_match_delong_over_all_pairs(seed):
    generator = np.random.default_rng(seed)
    ordinary = generator.integers(0, 8, 40)
    shifted = generator.integers(1, 10, 25)
    wins = (shifted[:, None] > ordinary) + 0.5 * (shifted[:, None] == ordinary)
    error = np.sqrt(wins.mean(axis=1).var(ddof=1) / 25 + wins.mean(axis=0).var(ddof=1) / 40)
    result = auroc(ordinary, shifted)
    assert result.value == pytest.approx(roc_auc_score([0] * 40 + [1] * 25, [*ordinary, *shifted]))
    width = 2 * 1.959964 * error / (wins.mean() * (1 - wins.mean()))
    assert logit(result.high) - logit(result.low) == pytest.approx(width)


def test_the_interval_covers_the_truth():
    samples = np.random.default_rng(0).normal(size=(600, 2, 80))
    results = [auroc(ordinary, shifted + 1) for ordinary, shifted in samples]
    assert 0.93 < np.mean([result.low < ndtr(0.5**0.5) < result.high for result in results]) < 0.975


def test_an_inverted_score_is_not_flipped():
    assert auroc([2, 3, 4], [0, 1, 2.5]).value == pytest.approx(1 / 9)


def test_perfect_separation_of_a_few_patients_is_not_certain():
    up = auroc(range(5), range(10, 20))
    down = auroc(range(10, 20), range(5))
    assert (up.value, up.low, up.high) == pytest.approx((1, 0.025**0.2, 1))
    assert (down.value, down.low, down.high) == pytest.approx((0, 0, 1 - 0.025**0.2))


def test_too_few_or_missing_scores_give_no_number():
    assert "two or more" in auroc([1], [2, 3]).reason
    with pytest.raises(InputError, match="missing"):
        auroc([1, np.nan], [2, 3])
