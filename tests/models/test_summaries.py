from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs
from scipy.special import gamma, gammainc

from tests.designs.truth import simulate_design
from yatsurv_core import (
    CoxSurvival,
    WeibullSurvival,
    load_cohort,
    make_outcome,
    median_survival,
    restricted_mean,
)
from yatsurv_core.models.loading import deserialize_model
from yatsurv_core.models.state import serialize_model
from yatsurv_core.serialization.model_file import decode_document, encode_document


def drop_event_times(model):
    """Return the model as it opens from a file that lists no event times."""
    record = decode_document(serialize_model(model))
    competitors = {
        cause: structs.replace(competitor, baseline=None) for cause, competitor in record.competitors.items()
    }
    return deserialize_model(encode_document(structs.replace(record, baseline=None, competitors=competitors)))


def test_weibull_summaries_have_their_closed_form_before_and_after_saving():
    cohort = load_cohort("veterans")
    model = WeibullSurvival().fit(cohort.X, cohort.y)
    shape = model.shape_
    scale = np.exp(-model.predict(cohort.X) / shape)
    mean = scale * gamma(1 + 1 / shape) * gammainc(1 / shape, (900 / scale) ** shape)
    for candidate in (model, deserialize_model(serialize_model(model)), drop_event_times(model)):
        assert median_survival(candidate, cohort.X) == pytest.approx(
            scale * np.log(2) ** (1 / shape), rel=0.005
        )
        assert restricted_mean(candidate, cohort.X, 900) == pytest.approx(mean, rel=1e-4)


def test_a_saved_weibull_model_keeps_its_incidences():
    cohort = simulate_design("competing", patients=300)[0]
    model = WeibullSurvival().fit(cohort.X, cohort.y)
    incidence, loaded, older = (
        candidate.predict_incidence(cohort.X, [0.3, 1.5])
        for candidate in (model, deserialize_model(serialize_model(model)), drop_event_times(model))
    )
    assert (loaded == incidence).all()
    assert older == pytest.approx(incidence, abs=1e-3)


def test_a_restricted_mean_reaches_the_end_of_its_own_stratum_and_no_further():
    cohort = load_cohort("gbsg2")
    cohort = replace(cohort, y=make_outcome(cohort.time, cohort.event, strata=cohort.X["tumour_grade"]))
    model = CoxSurvival().fit(cohort.X, cohort.y)
    for grade, baseline in model.baseline_.strata.items():
        X = cohort.X[cohort.X["tumour_grade"] == grade][:3]
        end = baseline.follow_up
        by_day = model.predict_survival(X, np.arange(end)).sum(axis=1)
        assert restricted_mean(model, X, end) == pytest.approx(by_day)
        assert np.isnan(restricted_mean(model, X, end + 0.1)).all()
