import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.special import logsumexp

from tests.support import (
    get_time_and_event,
    load_reference,
    load_veteran,
    load_veteran_table,
    simulate_tied_sample,
)
from yatsurv_core import InputError
from yatsurv_core.survival import RiskSets, baseline_hazard, fit_cox, partial_log_likelihood

TIES = pytest.mark.parametrize("ties", ["breslow", "efron"])


def compute_reference_log_likelihood(time, event, risk, ties):
    total = risk[event].sum()
    for event_time in np.unique(time[event]):
        tied_hazards = np.exp(risk[event & (time == event_time)])
        for step in range(len(tied_hazards)):
            correction = step / len(tied_hazards) * tied_hazards.sum() if ties == "efron" else 0
            total -= np.log(np.exp(risk[time >= event_time]).sum() - correction)
    return total


def load_r_values(name, ties, weighted):
    return load_reference(name).query(
        "ties == @ties and weighted == @weighted and not stratified and not delayed_entry"
    )


@TIES
@pytest.mark.parametrize("seed", range(5))
def test_likelihood_matches_the_definition_in_any_row_order(ties, seed):
    time, event, risk = simulate_tied_sample(seed)
    expected = compute_reference_log_likelihood(time, event, risk, ties)
    order = np.random.default_rng(seed).permutation(len(time))
    assert partial_log_likelihood(time, event, risk, ties=ties) == pytest.approx(expected, abs=1e-10)
    assert partial_log_likelihood(time[order], event[order], risk[order] + 900, ties=ties) == pytest.approx(
        expected
    )


@TIES
def test_derivatives_match_finite_differences(ties):
    time, event, _ = simulate_tied_sample(0)
    generator = np.random.default_rng(0)
    covariates = generator.normal(size=(len(time), 3))
    beta = np.array([0.3, -0.2, 0.5])
    weights, event_weights = generator.uniform(0.5, 2, (2, len(time)))
    risk_sets = RiskSets(time, event, ties=ties, weights=weights, event_weights=event_weights)
    risk = covariates @ beta
    assert_allclose(
        risk_sets.compute_value_and_gradient(risk)[1],
        approx_fprime(risk, risk_sets.compute_log_likelihood, 1e-7),
        atol=1e-5,
    )
    hessian = approx_fprime(
        beta, lambda b: risk_sets.compute_value_and_gradient(covariates @ b)[1] @ covariates, 1e-7
    )
    assert_allclose(risk_sets.compute_information(risk, covariates), -hessian, atol=1e-4)


def test_event_weights_scale_each_events_term_and_not_the_risk_sets():
    time, event, risk = simulate_tied_sample(1)
    weights = 1 / (1 + time)
    expected = sum(weights[i] * (risk[i] - logsumexp(risk[time >= time[i]])) for i in np.flatnonzero(event))
    assert RiskSets(time, event, event_weights=weights).compute_log_likelihood(risk) == pytest.approx(
        expected
    )


@TIES
@pytest.mark.parametrize("weighted", [False, True])
def test_fit_likelihood_and_baseline_hazard_match_r(ties, weighted):
    X, y = load_veteran()
    time, event = get_time_and_event(y)
    design = pd.get_dummies(X, prefix_sep="", drop_first=True, dtype=float)
    weights = load_veteran_table().reset_index()["weight"].to_numpy() if weighted else None
    fit = fit_cox(design.to_numpy(), time, event, ties=ties, weights=weights)

    coefficients = load_r_values("r_coefficients", ties, weighted).set_index("term")["coef"]
    assert fit.converged
    assert_allclose(fit.coefficients, coefficients[design.columns], atol=1e-7)
    assert fit.log_likelihood == pytest.approx(
        load_r_values("r_loglik", ties, weighted)["loglik"].item(), abs=1e-7
    )
    hazard = load_r_values("r_baseline_hazard", ties, weighted)
    baseline = baseline_hazard(time, event, design.to_numpy() @ fit.coefficients, ties=ties, weights=weights)
    assert_allclose(
        baseline.cumulative_hazard(np.zeros(1), hazard["time"].to_numpy())[0], hazard["cumhaz"], rtol=1e-6
    )


def test_a_collinear_column_is_aliased_and_changes_nothing():
    time, event, risk = simulate_tied_sample(2)
    single_column_fit = fit_cox(risk[:, None], time, event)
    fit = fit_cox(np.column_stack([risk, 2 * risk + 1, np.full_like(risk, 0.1)]), time, event)
    assert fit.aliased.sum() == 2
    assert fit.log_likelihood == pytest.approx(single_column_fit.log_likelihood)


def test_separation_is_reported_as_no_convergence():
    time = np.arange(1.0, 41)
    assert not fit_cox((time <= 10)[:, None].astype(float), time, np.ones(40, dtype=bool)).converged


def test_ridge_with_more_columns_than_patients_reaches_the_optimum():
    time, event, _ = simulate_tied_sample(3)
    covariates = np.random.default_rng(3).normal(size=(len(time), 200))
    beta = fit_cox(covariates, time, event, ridge=5.0).coefficients
    gradient = (
        RiskSets(time, event, ties="efron").compute_value_and_gradient(covariates @ beta)[1] @ covariates
    )
    assert_allclose(gradient, 5.0 * beta, atol=1e-7)


ENTRY_POINTS = {
    "fit_cox": lambda time, event, risk, **options: (
        fit_cox(pd.DataFrame(risk), time, event, **options).coefficients
    ),
    "baseline_hazard": lambda *arguments, **options: baseline_hazard(*arguments, **options).cumulative_hazard(
        arguments[2], [3, 8]
    ),
    "partial_log_likelihood": partial_log_likelihood,
}


@pytest.mark.parametrize("compute", ENTRY_POINTS.values(), ids=ENTRY_POINTS)
def test_unsigned_times_lists_and_pandas_give_the_same_answers(compute):
    time, event, risk = simulate_tied_sample(0)
    assert time.min() == 0
    index = np.arange(len(time))[::-1]
    for arguments in (
        (time.astype(np.uint16), event.astype(np.uint8), risk),
        (time.tolist(), event.tolist(), risk.tolist()),
        [pd.Series(values, index) for values in (time, event, risk)],
    ):
        assert_allclose(compute(*arguments), compute(time, event, risk))


@pytest.mark.parametrize("compute", ENTRY_POINTS.values(), ids=ENTRY_POINTS)
def test_input_that_would_give_a_wrong_number_is_rejected(compute):
    time, event, risk = simulate_tied_sample(0)
    missing = np.where(np.arange(len(time)) == 7, np.nan, 0)
    for arguments, options, message in (
        ((time, event + 1, risk), {}, "status == 2"),
        ((time + missing, event, risk), {}, "position 7"),
        ((time, event, risk + missing), {}, "missing or infinite at position 7"),
        ((time, event, risk[1:]), {}, "must have shape"),
        ((time, event, ["high"] * len(time)), {}, "must be numbers"),
        ((time, event, risk), {"ties": "Efron"}, "ties must be 'breslow' or 'efron'"),
    ):
        with pytest.raises(InputError, match=message):
            compute(*arguments, **options)


@pytest.mark.parametrize("options", [{"ridge": -1}, {"weights": [-1] * 60}, {"weights": [np.nan] * 60}])
def test_invalid_penalties_and_weights_are_rejected(options):
    with pytest.raises(InputError, match=next(iter(options))):
        ENTRY_POINTS["fit_cox"](*simulate_tied_sample(0), **options)
