"""Weights have a period axis, and the model reports their average."""

import copy
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from yatsurv_core import Edit, prototype_readout


@pytest.fixture(scope="module")
def two_period_model(yat):
    model = copy.copy(yat)
    prototypes = replace(yat.bank_, weights=np.outer(yat.weights_, [0.5, 1.5]))
    model.state_ = replace(yat.state_, prototypes=prototypes)
    return model


def test_a_fit_has_one_period(yat):
    assert yat.bank_.weights.shape == (len(yat.prototypes_), 1)
    assert yat.weights_.shape == (len(yat.prototypes_),)


def test_weights_without_a_period_axis_raise_an_error(yat):
    with pytest.raises(ValueError, match=r"shape \(prototypes, periods\)"):
        replace(yat.bank_, weights=yat.weights_)


def test_results_are_averages_over_periods(yat, two_period_model, train):
    assert_allclose(two_period_model.weights_, yat.weights_)
    assert_allclose(two_period_model.predict(train.X), yat.predict(train.X), atol=1e-12)
    assert_allclose(two_period_model.contributions(train.X), yat.contributions(train.X))
    assert_allclose(
        prototype_readout(two_period_model, train).table["hazard_ratio"],
        prototype_readout(yat, train).table["hazard_ratio"],
    )


def test_edits_apply_to_every_period_and_are_undone_exactly(two_period_model, train):
    weights = two_period_model.bank_.weights
    edits = [Edit.delete(0), Edit.scale(1, 0.3), Edit.add(train.X.index[0], 2)]
    edited = two_period_model.edited(edits, recalibrate_on=(train.X, train.y))
    assert_array_equal(edited.bank_.weights[0], [0, 0])
    assert_array_equal(edited.bank_.weights[1], 0.3 * weights[1])
    assert_array_equal(edited.bank_.weights[-1], [edited.weights_[-1]] * 2)
    assert_array_equal(edited.undo().undo().undo().bank_.weights, weights)


def test_saving_never_drops_a_period(two_period_model, tmp_path):
    with pytest.raises(ValueError, match="one period of weights, not 2"):
        two_period_model.save(tmp_path / "model.yatsurv")
