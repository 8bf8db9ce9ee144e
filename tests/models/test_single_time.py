"""Every event at one time, as where a yes/no outcome at 30 days is given as survival data."""

import numpy as np
import pandas as pd
import pytest

from yatsurv_core import Cohort, CoxSurvival, InputError, YatSurvival, make_model, make_outcome, updated
from yatsurv_core.models.registry import MODEL_LABELS

generator = np.random.default_rng(0)
X = pd.DataFrame({"x": generator.normal(size=200)})
EVENT = generator.random(200) < 1 / (1 + np.exp(0.9 - X["x"].to_numpy()))
COMPETING = ~EVENT & (generator.random(200) < 0.4)
SETTINGS = {"forest": {"n_trees": 20}}


@pytest.mark.parametrize("censoring_time", [30, 60])
@pytest.mark.parametrize("name", sorted(set(MODEL_LABELS) - {"weibull", "yat-published"}))
def test_the_mean_risk_is_the_observed_fraction(name, censoring_time):
    y = make_outcome(np.where(EVENT, 30, censoring_time), EVENT)
    model = make_model(name, **SETTINGS.get(name, {})).fit(X, y)
    before, after = model.predict_incidence(X, [29, 30]).T
    assert not before.any()
    assert after.mean() == pytest.approx(EVENT.mean(), abs=0.02)
    assert np.corrcoef(after, X["x"])[0, 1] > 0.8


@pytest.mark.parametrize("censoring_time", [30, 60])
def test_weibull_is_rejected_with_a_remedy(censoring_time):
    with pytest.raises(InputError, match=r"Every event has the time 30.*use the Cox model"):
        make_model("weibull").fit(X, make_outcome(np.where(EVENT, 30, censoring_time), EVENT))


@pytest.mark.parametrize("stratified", [False, True])
def test_tied_causes_get_their_observed_fractions(stratified):
    table = X.assign(centre=np.resize(["north", "south"], 200))
    strata = table["centre"] if stratified else None
    y = make_outcome(np.full(200, 30), EVENT, competing=COMPETING, strata=strata)
    model = CoxSurvival(ridge=1e9).fit(table, y)
    assert model.predict_incidence(table, [30]).mean() == pytest.approx(EVENT.mean(), abs=0.003)
    assert model.predict_incidence(table, [30], cause=2).mean() == pytest.approx(COMPETING.mean(), abs=0.003)


def test_edits_and_updates_treat_tied_causes_as_the_fit_does():
    y = make_outcome(np.full(200, 30), EVENT, competing=COMPETING)
    model = YatSurvival(4).fit(X, y)
    expected = pytest.approx(model.predict_incidence(X, [30]))
    assert updated(model, Cohort("same", X, y)).predict_incidence(X, [30]) == expected
    assert model.with_weights(model.weights_, recalibrate_on=(X, y)).predict_incidence(X, [30]) == expected
