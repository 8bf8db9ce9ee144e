"""A ``Refitter`` gives the fit that ``fit`` gives on the same rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.models.cohorts import FAST_SETTINGS, make_cohort, simulate_table
from yatsurv_core import CoxSurvival, make_model
from yatsurv_core.models.refitting import ForecastBatch, Refitter

COHORT = make_cohort(simulate_table(), "competing")
ROWS = np.arange(20, len(COHORT))
TIMES = np.array([0.3, 0.6])


@pytest.mark.parametrize("name", ["cox", "cox-spline", "coxnet", "forest", "yat"])
def test_a_refit_predicts_as_a_fit_to_the_same_rows_and_seed(name):
    settings = FAST_SETTINGS.get(name, {})
    refitted = Refitter(make_model(name, **settings), COHORT.X, COHORT.outcome).fit_sample(ROWS, 7)
    fitted = make_model(name, random_state=7, **settings).fit(COHORT.X.iloc[ROWS], COHORT.y[ROWS])
    forecast = ForecastBatch(COHORT.X, TIMES).forecast(refitted)
    assert_allclose(forecast.event_risk(), fitted.predict_incidence(COHORT.X, TIMES), atol=1e-7)


def test_a_subclass_that_overrides_fit_is_refitted_through_it():
    class CreatinineCox(CoxSurvival):
        def fit(self, X, y, sample_weight=None):
            return super().fit(X[["creatinine"]], y, sample_weight)

    refitted = Refitter(CreatinineCox(), COHORT.X, COHORT.outcome).fit_sample(ROWS, 0)
    assert refitted.feature_names_in_.tolist() == ["creatinine"]
