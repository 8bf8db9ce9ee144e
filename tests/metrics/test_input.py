"""Every public metric validates its input."""

from inspect import signature

import numpy as np
import pytest

from tests.support import simulate_tied_sample
from yatsurv_core import InputError, metrics

TIME, EVENT, RISK = simulate_tied_sample(0)
HORIZONS = np.array([2.0, 6.0])
SURVIVAL = np.exp(-np.outer(np.exp(RISK), HORIZONS) / 10)
VALID_ARGUMENTS = {
    "time": TIME,
    "event": EVENT,
    "risk": 1 - SURVIVAL[:, 1],
    "survival": SURVIVAL,
    "horizons": HORIZONS,
}
METRICS = {
    "concordance": lambda time, event, risk: metrics.concordance(time, event, risk).value,
    "brier": lambda time, event, survival, horizons: metrics.brier_score(time, event, survival, horizons),
    "auc": lambda time, event, risk, horizons: metrics.time_dependent_auc(time, event, risk, horizons),
    "thirds": lambda time, event, risk, survival, horizons: (
        metrics.risk_thirds(time, event, risk, survival, horizons).gap
    ),
    "reliability": lambda time, event, risk, survival, horizons: (
        metrics.thirds_reliability(time, event, risk, survival, horizons, n_bootstrap=5).chance_gap
    ),
    "groups": lambda time, event, survival, horizons: (
        metrics.group_reliability(time, event, survival, horizons, {"all": TIME >= 0}, n_bootstrap=5).gap
    ),
    "d": lambda event, survival: metrics.d_calibration(event, np.asarray(survival)[:, 0]).statistic,
    "benefit": lambda time, event, risk: metrics.NetBenefit(time, event, risk, 6, [0.3])(),
}
INVALID_ARGUMENTS = [
    ("time", -TIME),
    ("time", TIME[1:]),
    ("event", EVENT + 1),
    ("risk", np.where(EVENT, np.nan, 0.5)),
    ("risk", ["high"] * 60),
    ("survival", 100 * SURVIVAL),
    ("survival", SURVIVAL[1:]),
    ("horizons", [np.nan, 1]),
]


def call_metric(metric, arguments):
    return metric(*(arguments[name] for name in signature(metric).parameters))


@pytest.mark.parametrize("name", METRICS)
def test_lists_and_whole_number_events_give_the_same_and_invalid_input_is_rejected(name):
    metric = METRICS[name]
    lists = {key: (value * 1).tolist() for key, value in VALID_ARGUMENTS.items()}
    np.testing.assert_array_equal(call_metric(metric, lists), call_metric(metric, VALID_ARGUMENTS))
    for argument, value in INVALID_ARGUMENTS:
        if argument in signature(metric).parameters:
            with pytest.raises(InputError):
                call_metric(metric, VALID_ARGUMENTS | {argument: value})


@pytest.mark.parametrize(
    "invalid_call",
    [
        lambda: metrics.treat_all(0.3, [20]),
        lambda: metrics.treat_all(30, [0.2]),
        lambda: metrics.integrate([1, 2], [2, 1]),
        lambda: metrics.auroc([1, np.nan], [1, 2]),
        lambda: metrics.NetBenefit(TIME, EVENT, VALID_ARGUMENTS["risk"], 6, [0.3])(-np.ones(60)),
    ],
)
def test_the_other_functions_reject_invalid_input(invalid_call):
    with pytest.raises(InputError):
        invalid_call()
