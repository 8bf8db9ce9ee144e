"""The analytic gradients against autograd on the formulas."""

import numpy as np
import pytest
import torch

from yatsurv_core.models.deepsurv import Perceptron
from yatsurv_core.models.yat.configuration import (
    PUBLISHED_CONFIG,
    STUDENT_CONFIG,
    TEACHER_CONFIG,
    DistillationConfig,
)
from yatsurv_core.models.yat.kernel_gradient import KernelInputs
from yatsurv_core.models.yat.network import InitialState, YatNetwork
from yatsurv_core.models.yat.objectives import CoxObjective, DistillationObjective, compute_distillation_loss
from yatsurv_core.models.yat.projection import CentreBounds
from yatsurv_core.models.yat.prototypes import PrototypeSet

CONFIGS = {"teacher": TEACHER_CONFIG, "student": STUDENT_CONFIG, "published": PUBLISHED_CONFIG}
OBJECTIVES = {"cox": CoxObjective(), "distillation": DistillationObjective(DistillationConfig())}


def make_network(config, objective, centres):
    count, column_count = centres.shape
    signs = np.resize([1.0, -1.0], count)
    prototypes = PrototypeSet(
        centres, np.ones(column_count), np.full(count, 0.3), np.ones(count), 0.4 * signs[:, None]
    )
    state = InitialState(prototypes, CentreBounds(centres, centres), 0.5 * signs, np.ones(count))
    return YatNetwork(state, config, objective, device="cpu")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("config", CONFIGS)
def test_the_gradient_is_that_of_the_formula(config, objective, seed):
    generator = np.random.default_rng(seed)
    # Each patient occurs twice, as in a bootstrap sample, so that the largest activation is tied.
    rows = np.tile(generator.normal(size=(20, 4)), (2, 1))
    network = make_network(CONFIGS[config], OBJECTIVES[objective], generator.normal(size=(5, 4)))
    noise = generator.normal(0, 0.2, len(network.initial_parameters))
    parameters = network.initial_parameters + torch.tensor(noise, dtype=torch.float32)
    grad_risk = torch.tensor(generator.normal(0, 0.01, len(rows)))
    risk, backward = network.forward(parameters, network.prepare_inputs(rows))

    tracked_parameters = parameters.double().requires_grad_()
    columns = torch.tensor(rows.T)
    expected_risk, penalty = network.evaluate_formula(tracked_parameters, KernelInputs(columns, columns**2))
    (expected_gradient,) = torch.autograd.grad(expected_risk @ grad_risk + penalty, tracked_parameters)

    np.testing.assert_allclose(risk, expected_risk.detach(), rtol=1e-4, atol=1e-4)
    tolerance = 1e-5 * expected_gradient.abs().max().item()
    np.testing.assert_allclose(backward(grad_risk.float()), expected_gradient, rtol=1e-3, atol=tolerance)


def test_the_distillation_loss_is_the_weighted_variance_of_the_error():
    generator = np.random.default_rng(0)
    target, risk = generator.normal(size=(2, 30))
    sample_weight = generator.uniform(0.5, 2, 30)
    tracked_risk = torch.tensor(risk, requires_grad=True)
    expected = torch.cov(
        tracked_risk - torch.tensor(target), correction=0, aweights=torch.tensor(sample_weight)
    )
    loss, gradient = compute_distillation_loss(target, sample_weight, risk)
    assert loss == pytest.approx(expected.item())
    np.testing.assert_allclose(gradient, torch.autograd.grad(expected, tracked_risk)[0], atol=1e-12)


def test_deepsurvs_gradient_is_that_of_torchs_own_layers():
    generator = np.random.default_rng(0)
    network = Perceptron(4, 6, generator, torch.tensor)
    rows = torch.tensor(generator.normal(size=(30, 4)))
    grad_risk = torch.tensor(generator.normal(size=30))
    noise = torch.tensor(generator.normal(size=len(network.initial_parameters)))
    parameters = (network.initial_parameters + noise / 10).requires_grad_()
    first_weights, first_bias, second_weights, second_bias, readout = parameters.split([24, 6, 36, 6, 6])
    hidden = torch.nn.functional.linear(rows, first_weights.view(4, 6).T, first_bias).relu()
    risk = torch.nn.functional.linear(hidden, second_weights.view(6, 6).T, second_bias).relu() @ readout
    gradient = network.forward(parameters.detach(), rows)[1](grad_risk)
    np.testing.assert_allclose(gradient, torch.autograd.grad(risk @ grad_risk, parameters)[0], atol=1e-12)
