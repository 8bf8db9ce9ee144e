import pytest

from tests.support import load_veteran, simulate
from yatsurv_core import CoxSurvival, Explainer, make_model


@pytest.fixture(scope="session")
def sample():
    return simulate(300)[:2]


@pytest.fixture(scope="session")
def fitted(sample):
    settings = {"cox": {}, "yat": {"n_prototypes": 8}, "forest": {"n_trees": 12}}
    return {name: make_model(name, **parameters).fit(*sample) for name, parameters in settings.items()}


@pytest.fixture
def veteran_cox():
    X, y = load_veteran()
    return Explainer(CoxSurvival(ties="breslow").fit(X, y), X, y)
