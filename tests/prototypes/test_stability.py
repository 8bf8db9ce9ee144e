import copy
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import spearmanr

from yatsurv_core import YatSurvival, resampled_stability
from yatsurv_core.prototypes.stability import compute_stability


def test_renumbered_prototypes_are_all_recovered(yat, train):
    prototypes = yat.bank_
    renumbered = copy.copy(yat)
    renumbered.state_ = replace(yat.state_, prototypes=prototypes[::-1])
    result = compute_stability(yat, [renumbered, yat.with_weights(-yat.weights_)], train.X)
    used = np.unique(yat.nearest_prototype(train.X))
    assert (result.overlap[used] == 1).all()
    assert result.same_sign[used].mean(axis=0).tolist() == [1, 0]
    assert result.risk_correlation == pytest.approx([1, -1])
    assert f"{len(used)} of {len(prototypes)} prototypes are found again" in result.verdict()


def test_overlap_is_the_jaccard_index_of_a_one_to_one_match(yat, train):
    refit = YatSurvival(8, random_state=1).fit(train.X, train.y)
    result = compute_stability(yat, [refit], train.X)
    nearest = yat.nearest_prototype(train.X)
    refit_nearest = refit.nearest_prototype(train.X)
    matched = np.flatnonzero(result.overlap[:, 0] > 0)
    assert 0 < len(matched) <= 8
    for prototype in matched:
        pairs = [(nearest == prototype, refit_nearest == other) for other in range(8)]
        assert result.overlap[prototype, 0] in [(one & two).sum() / (one | two).sum() for one, two in pairs]
    assert result.risk_correlation[0] == pytest.approx(
        spearmanr(yat.predict(train.X), refit.predict(train.X))[0]
    )


def test_resampling_patients_moves_the_prototypes_but_keeps_the_sign_of_the_strongest(yat, train):
    result = resampled_stability(yat, train, refits=5)
    assert result.overlap.shape == (len(yat.bank_), 5)
    assert np.nanmean(result.overlap) < 0.7
    assert (result.risk_correlation > 0.8).all()
    assert "landmarks" in result.verdict()
    assert ((result.hazard_ratios[:3] > 1) == (yat.weights_[:3, None] > 0)).all()
